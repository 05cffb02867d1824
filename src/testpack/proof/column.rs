//! The proof for one column's transforms and tolerance, or for its `convert`.

use chrono_tz::Tz;

use super::domain::{Domain, Values};
use super::flow::{Argument, Flow, Gap, Step};
use super::ranges::Ranges;
use super::trace::{Subject, Tracer};
use super::{finite, tolerance};
use crate::base::{Side, Sides};
use crate::compare::{Setting, StagedTable, compared_field};
use crate::engine::Node;
use crate::plan::ColumnPlan;
use crate::testpack::cells::planted_type;
use crate::value::{Kind, Leeway, Type, moment};

pub fn tree(table: &StagedTable, setting: &Setting, side: Side) -> Result<Node, Gap> {
    setting
        .tree(&table.engine, &table.plan, side)
        .map_err(|_| Gap("The SQL is too large or unusual to be taken apart.".to_owned()))
}

/// The domains of some columns on a side.
pub fn ranges<'a>(
    table: &StagedTable,
    side: Side,
    columns: impl IntoIterator<Item = &'a usize>,
) -> Ranges {
    let mut ranges = Ranges {
        dialect: table.engine.dialect(),
        columns: Default::default(),
    };
    for &index in columns {
        ranges.columns.insert(index, domain(table, side, index));
    }
    ranges
}

fn domain(table: &StagedTable, side: Side, index: usize) -> Domain {
    let column = &table.plan.columns[index];
    let Some(field) = compared_field(column, side) else {
        return Domain {
            values: Values::Unknown,
            nullable: true,
        };
    };
    let mut domain = Domain::of_field(field);
    let is_looked_up = column.lookups[side].is_some();
    domain.nullable |= is_looked_up;
    // No type says how deep its arrays are, and a setting would see an inner one as text.
    let is_flat = || {
        let rows = table.every_row(side, &[field]);
        rows.is_ok_and(|rows| !rows.columns[field.index].stats.nested.has(Kind::Array))
    };
    if domain.values == Values::Array && (is_looked_up || table.narrowed.is_some() || !is_flat()) {
        domain.values = Values::Unknown;
    }
    domain
}

/// Shows that the column's settings pass no pair of cells that its agreement would not.
pub fn prove_settings(table: &StagedTable, index: usize) -> Result<Argument, Gap> {
    let column = &table.plan.columns[index];
    let has_transform = Side::BOTH
        .into_iter()
        .any(|side| table.transform(index, side).is_some());
    if has_transform && column.rule.documents && table.convert(index).is_none() {
        let kinds = Sides::new(|side| {
            compared_field(column, side).map(|field| field.layout.value_type.kind())
        });
        if !column.rule.leeway.null_is_empty || kinds.source != kinds.target {
            return Err(Gap(
                "SQL cannot tell a document's absent field from a null one.".to_owned(),
            ));
        }
    }
    let trees = Sides::try_new(|side| {
        table
            .transform(index, side)
            .map(|setting| tree(table, setting, side))
            .transpose()
    })?;
    let convert = table
        .convert(index)
        .map(|convert| tree(table, convert, Side::Source))
        .transpose()?;
    Transforms::new(table, index, trees, convert)
        .prove()
        .or_else(|gap| finite::prove_settings(table, index).ok_or(gap))
}

/// Shows that a `convert` gives different results for different values, and NULL for none.
pub fn prove_convert(
    table: &StagedTable,
    index: usize,
    convert: &Setting,
) -> Result<Argument, Gap> {
    let convert = tree(table, convert, Side::Source)?;
    let leeway = table.plan.columns[index].rule.leeway.among_sources();
    let tracer = Tracer {
        subject: Subject::Column(index),
        side: Side::Source,
        ranges: ranges(table, Side::Source, &convert.columns),
        leeway: &leeway,
        days_are_utc: false,
        partner: &Values::Unknown,
        // Its results are held only against each other, as those of a transform on both sides are.
        is_shared: true,
    };
    let argument = |flow: Flow| Argument {
        reasons: flow.reasons,
        context: tracer.subject.context(&convert),
    };
    let traced = if domain(table, Side::Source, index).values == Values::Unknown {
        Err(unknown_type())
    } else {
        tracer.trace(&convert)
    };
    traced
        .map(argument)
        .or_else(|gap| finite::prove_convert(table, index).ok_or(gap))
}

/// The source's transform, if it stands alone and loses nothing. It then says what the migration
/// did, which is the job of a `convert`.
pub fn would_be_convert(table: &StagedTable, index: usize) -> Option<&Setting> {
    let transform = table.transform(index, Side::Source)?;
    let is_alone = table.transform(index, Side::Target).is_none()
        && table.plan.columns[index].agreement.is_none();
    (is_alone && prove_convert(table, index, transform).is_ok()).then_some(transform)
}

/// The narrowest type that holds all that a `convert` can give, as far as the source's declared
/// types tell.
///
/// The engine's own type says less: `numeric(5,2) * 100` is a decimal with two places to it, yet
/// always whole.
pub fn converted_type(table: &StagedTable, index: usize) -> Option<Type> {
    let convert = table.convert(index)?;
    let by_engine = convert.expression.result.value_type.clone();
    let Ok(tree) = tree(table, convert, Side::Source) else {
        return Some(by_engine);
    };
    let source = compared_field(&table.plan.columns[index], Side::Source).map(planted_type);
    Some(
        match (
            ranges(table, Side::Source, &tree.columns).of(&tree).values,
            &by_engine,
        ) {
            (Values::Exact(numbers), Type::Decimal(_)) => numbers.as_type(),
            (Values::Timestamp(tick), &Type::Timestamp { zoned, .. })
                if matches!(
                    source,
                    Some(Type::Timestamp {
                        digits: Some(_),
                        ..
                    })
                ) && prove_convert(table, index, convert).is_ok() =>
            {
                Type::Timestamp {
                    digits: (0..=9).find(|digits| tick % moment::tick(Some(*digits)) == 0),
                    zoned,
                }
            }
            _ => by_engine,
        },
    )
}

fn unknown_type() -> Gap {
    Gap("SQL may not see the values of this type as they are.".to_owned())
}

/// One column's SQL, taken apart.
struct Transforms<'a> {
    table: &'a StagedTable,
    index: usize,
    column: &'a ColumnPlan,
    trees: Sides<Option<Node>>,
    convert: Option<Node>,
    ranges: Sides<Ranges>,
    is_shared: bool,
}

impl<'a> Transforms<'a> {
    fn new(
        table: &'a StagedTable,
        index: usize,
        trees: Sides<Option<Node>>,
        convert: Option<Node>,
    ) -> Transforms<'a> {
        let mut ranges = Sides::new(|side| {
            let read = trees[side]
                .iter()
                .chain(convert.iter().filter(|_| side == Side::Source));
            ranges(
                table,
                side,
                read.flat_map(|tree| &tree.columns).chain([&index]),
            )
        });
        let own = ranges
            .each_ref()
            .map(|ranges| ranges.columns[&index].clone());
        let is_same_sql = trees
            .each_ref()
            .map(Option::as_ref)
            .both()
            .is_some_and(|trees| trees.source.sql == trees.target.sql);
        let is_shared =
            is_same_sql && convert.is_none() && own.source.values.is_like(&own.target.values);
        if is_shared {
            // A result of one side must not be what the other side gives for some value that only
            // it can hold.
            for side in Side::BOTH {
                ranges[side]
                    .columns
                    .insert(index, own.source.union(&own.target));
            }
        }
        Transforms {
            table,
            index,
            column: &table.plan.columns[index],
            trees,
            convert,
            ranges,
            is_shared,
        }
    }

    fn prove(&self) -> Result<Argument, Gap> {
        if self.trees.iter().any(Option::is_some) || self.convert.is_some() {
            self.check_types()?;
        }
        let target = self.flow(Side::Target, Subject::Column(self.index))?;
        let (source, subject) = match (&self.convert, &self.trees.source) {
            (None, _) => (
                self.flow(Side::Source, Subject::Column(self.index))?,
                Subject::Column(self.index),
            ),
            (Some(convert), Some(tree)) if Subject::Converted(convert).is_in(tree) => {
                let mut flow = self.flow(Side::Source, Subject::Converted(convert))?;
                flow.reasons
                    .shift_insert(0, "it applies the agreed `convert`");
                (flow, Subject::Converted(convert))
            }
            (Some(convert), _) => (
                self.flow_beside(convert, &target)?,
                Subject::Column(self.index),
            ),
        };
        if !self.column.rule.leeway.map.is_empty() && !source.is_mapped {
            return Err(Gap(
                "The setting takes the place of the agreed `map`, and no rule shows that it \
                 applies it."
                    .to_owned(),
            ));
        } else if source.steps != target.steps {
            return Err(Gap(
                "No rule shows that the two sides' results mean the same.".to_owned(),
            ));
        }
        let flows = Sides { source, target };
        let nearness = tolerance::prove(
            self.column,
            &flows,
            &Sides::new(|side| self.compared_values(side)),
        )?;
        let mut argument = Argument::default();
        for (side, subject) in [
            (Side::Source, subject),
            (Side::Target, Subject::Column(self.index)),
        ] {
            argument.context.extend(
                self.trees[side]
                    .iter()
                    .flat_map(|tree| subject.context(tree)),
            );
            argument.reasons.extend(&flows[side].reasons);
        }
        argument.reasons.extend(nearness);
        Ok(argument)
    }

    /// The values that the agreement compares on a side.
    fn agreed_values(&self, side: Side) -> Values {
        match self.convert.as_ref().filter(|_| side == Side::Source) {
            Some(convert) => self.ranges.source.of(convert).values,
            None => self.ranges[side].columns[&self.index].values.clone(),
        }
    }

    /// The values that the settings compare on a side. With no transform, no cell skips a
    /// tolerance.
    fn compared_values(&self, side: Side) -> Values {
        match (&self.trees[side], compared_field(self.column, side)) {
            (Some(tree), _) => self.ranges[side].of(tree).values,
            (None, Some(field)) if field.column.value_type != Type::Any => {
                Values::of_type(Some(planted_type(field)))
            }
            (None, _) => Values::Unknown,
        }
    }

    /// Results are compared with no regard to the zones and spellings of their columns, so a proof
    /// needs types whose equality does not depend on those.
    fn check_types(&self) -> Result<(), Gap> {
        use Values::*;
        let Sides { source, target } = Sides::new(|side| self.agreed_values(side));
        let is_number = |values: &Values| matches!(values, Exact(_) | Real | Float | Boolean);
        let is_utc = self
            .column
            .rule
            .sides
            .iter()
            .all(|side| side.zone == Tz::UTC);
        let are_comparable = match (&source, &target) {
            (Unknown, _) | (_, Unknown) => return Err(unknown_type()),
            (Date, Timestamp(_)) | (Timestamp(_), Date) => is_utc,
            (Text(_), Exact(_) | Uuid) | (Exact(_) | Uuid, Text(_)) => true,
            _ => source.is_like(&target) || is_number(&source) && is_number(&target),
        };
        match are_comparable {
            true => Ok(()),
            false => Err(Gap(format!(
                "No rule covers a setting between {} and {}.",
                source.name(),
                target.name()
            ))),
        }
    }

    fn trace(
        &self,
        side: Side,
        tree: &Node,
        subject: Subject,
        leeway: &Leeway,
    ) -> Result<Flow, Gap> {
        let tracer = Tracer {
            subject,
            side,
            ranges: self.ranges[side].clone(),
            leeway,
            days_are_utc: self.column.rule.day_zone == Tz::UTC,
            partner: &self.agreed_values(side.other()),
            is_shared: self.is_shared,
        };
        tracer.trace(tree)
    }

    fn flow(&self, side: Side, subject: Subject) -> Result<Flow, Gap> {
        match &self.trees[side] {
            Some(tree) => self.trace(side, tree, subject, &self.column.rule.leeway),
            None => Ok(Flow::default()),
        }
    }

    /// The source's flow from the converted value, where its SQL does not hold the `convert`
    /// itself. With `convert = "v * 0.01"`, the stored value is the converted one times 100.
    fn flow_beside(&self, convert: &Node, target: &Flow) -> Result<Flow, Gap> {
        let gap = || {
            let reason = "The setting takes the place of the agreed `convert`, and no rule shows \
                that it does the same.";
            Gap(reason.to_owned())
        };
        let (subject, exact) = (Subject::Column(self.index), Leeway::default());
        let own = match &self.trees.source {
            Some(tree) => self.trace(Side::Source, tree, subject, &exact)?,
            None => Flow::default(),
        };
        let converted = self
            .trace(Side::Source, convert, subject, &exact)
            .map_err(|_| gap())?;
        let (Some(own_line), Some(converted), Some(wanted)) =
            (own.linear(), converted.linear(), target.linear())
        else {
            return Err(gap());
        };
        let is_alike = domain(self.table, Side::Source, self.index)
            .values
            .is_like(&self.agreed_values(Side::Source));
        if own_line != converted.then(&wanted) || !is_alike || !subject.context(convert).is_empty()
        {
            return Err(gap());
        }
        let mut flow = Flow {
            reasons: own.reasons,
            ..Flow::default()
        };
        flow.push(Step::Linear(wanted));
        flow.reasons
            .insert("the two sides come to what the agreed `convert` says");
        Ok(flow)
    }
}
