//! Checks that the target's sequences will give numbers that are still free.
//!
//! A migration that copies rows but not their sequence looks right until an insert collides.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use bigdecimal::BigDecimal;

use crate::base::{RedactableText, Result, Side, Sides, names};
use crate::compare::StagedTable;
use crate::config::Config;
use crate::connect::{Connection, Position, Sequence};
use crate::plan::{Field, Locations, TablePlan};
use crate::rows::RowWriter;
use crate::stage::names::native;
use crate::value::{Kind, Type, Value};

/// The end of every reason that a sequence gives.
const HOW_TO_EXCUSE: &str = " If it does not matter, list the sequence in `unchecked`.";

/// The sequences of both sides.
pub struct Sequences {
    connections: Sides<Arc<dyn Connection>>,
    listed: Sides<Vec<Sequence>>,
    /// The target's columns whose sequences have to be checked, by the name of their table.
    numbered_columns: HashMap<String, Vec<NumberedColumn>>,
}

/// A column of the target that owns a sequence or draws from one.
struct NumberedColumn {
    name: String,
    /// The sequence's position among the target's.
    sequence: usize,
}

/// How a sequence stands to a number that it must not give.
#[derive(Debug, PartialEq)]
enum Standing {
    /// Its next number lies beyond that one.
    Past,
    Behind,
    /// The server does not show the sequence exactly enough to tell.
    Unsure,
}

/// `taken` is the last number that is not free.
fn standing(position: &Position, taken: &BigDecimal) -> Standing {
    let is_free = |next: i128| {
        let next = BigDecimal::from(next);
        if position.step > 0 {
            next > *taken
        } else {
            next < *taken
        }
    };
    if is_free(position.earliest) {
        Standing::Past
    } else if is_free(position.latest) {
        Standing::Unsure
    } else {
        Standing::Behind
    }
}

/// The reason that the sequence holds the audit, unless it is past the number `taken`.
///
/// `taker` says what has reached that number, such as "the column".
fn reason_if_behind(
    sequence: &Sequence,
    position: &Position,
    taker: &str,
    taken: &BigDecimal,
) -> Option<RedactableText> {
    let (verb, next, ending) = match standing(position, taken) {
        Standing::Past => return None,
        Standing::Behind => (
            "gives",
            position.latest,
            ", so new rows will collide.".to_owned(),
        ),
        Standing::Unsure => (
            "may give",
            position.earliest,
            format!(". {}", position.remedy),
        ),
    };
    let reason = RedactableText::from(format!("the sequence {} {verb} ", sequence.name))
        .any_data(next.to_string())
        .words(format!(" next, but {taker} already reaches "))
        .any_data(taken.to_plain_string())
        .words(ending);
    Some(reason)
}

/// Whether checking the target's columns is enough for a sequence of the source, so that the two
/// sequences need not be held against each other.
fn is_judged_by_columns(source: &Sequence, target: Option<&Sequence>) -> bool {
    match target {
        // The target numbers those columns in a way of its own, such as AUTO_INCREMENT.
        None => !source.columns.is_empty(),
        Some(target) => source.is_private && !target.columns.is_empty(),
    }
}

/// The least and the greatest number in a column of the target, or neither if it has none.
fn extremes(table: &StagedTable, field: &Field) -> Result<Vec<BigDecimal>> {
    if table.narrowed.is_none() {
        let rows = table.every_row(Side::Target, &[field])?;
        let ends = ["min", "max"].map(|end| native(field.index).expr().apply(end));
        let cells = table.engine.rows(rows.table.select().columns(ends))?;
        return Ok(cells.concat().iter().filter_map(Value::decimal).collect());
    }
    let mut ends: Vec<BigDecimal> = Vec::new();
    let mut add = |cell: &Value| match (cell.decimal(), &mut ends[..]) {
        (Some(number), [least, _]) if number < *least => *least = number,
        (Some(number), [_, most]) if number > *most => *most = number,
        (Some(number), []) => ends.extend([number.clone(), number]),
        _ => {}
    };
    // The server's greatest float or decimal could be NaN, which says nothing of the others.
    if let Some(server) = table.plan.inputs.target.digests()
        && let (Some(column), Type::Integer { .. }) =
            (field.origin.pick(), &field.column.value_type)
    {
        let mut out = RowWriter::new(2, 0, |chunk| {
            let cells = chunk.rows().flat_map(|(_, row)| row);
            cells.for_each(|cell| add(&cell.to_value()));
            Ok(())
        });
        server.extremes(column, &mut out)?;
        out.finish()?;
    } else {
        table.for_each_cell(Side::Target, field, |cell| {
            add(&field.layout.interpret(cell));
            ControlFlow::Continue(())
        })?;
    }
    Ok(ends)
}

fn unreadable(sequence: &Sequence) -> RedactableText {
    format!(
        "the sequence {} cannot be read, so it may be behind. Grant SELECT on it.",
        sequence.name
    )
    .into()
}

/// Groups the columns of the target's `sequences` by table, without those of excused sequences.
fn columns_by_table(
    config: &Config,
    sequences: &[Sequence],
) -> HashMap<String, Vec<NumberedColumn>> {
    let mut by_table: HashMap<String, Vec<NumberedColumn>> = HashMap::new();
    for (index, sequence) in sequences.iter().enumerate() {
        // A pattern such as `*` speaks of the source, so only its exact name excuses a sequence of
        // the target.
        if config
            .unchecked
            .iter()
            .any(|entry| entry.patterns.contains(&sequence.name))
        {
            continue;
        }
        for (table, column) in &sequence.columns {
            let columns = by_table.entry(table.clone()).or_default();
            columns.push(NumberedColumn {
                name: column.clone(),
                sequence: index,
            });
        }
    }
    by_table
}

/// For each of `sources`, the target's sequence of the same name, or else of the same name without
/// its schema.
fn namesakes<'a>(sources: &[Sequence], targets: &'a [Sequence]) -> Vec<Option<&'a Sequence>> {
    let source_names: HashSet<&str> = sources.iter().map(|source| source.name.as_str()).collect();
    let mut exact: HashMap<&str, &Sequence> = HashMap::new();
    // `a.ids` does not stand for `b.ids` if the source has both.
    let mut unclaimed: Vec<&Sequence> = Vec::new();
    for target in targets {
        if source_names.contains(target.name.as_str()) {
            exact.entry(target.name.as_str()).or_insert(target);
        } else {
            unclaimed.push(target);
        }
    }
    let mut found = Vec::new();
    for source in sources {
        if let Some(&target) = exact.get(source.name.as_str()) {
            found.push(Some(target));
        } else {
            let bare_names = unclaimed.iter().map(|target| target.bare.as_str());
            found.push(names::find(&source.bare, bare_names).map(|index| unclaimed[index]));
        }
    }
    found
}

impl Sequences {
    pub fn list(locations: &Locations) -> Result<Sequences> {
        let connections = Sides::try_new(|side| locations.connection(side))?;
        let listed = Sides::concurrently(|side| connections[side].sequences()).transpose()?;
        let numbered_columns = columns_by_table(locations.config, &listed.target);
        Ok(Sequences {
            connections,
            listed,
            numbered_columns,
        })
    }

    /// Each column of the target's `table` that a sequence numbers, with that sequence.
    pub fn of_table(&self, table: &str) -> impl Iterator<Item = (&Sequence, &str)> {
        let columns = self.numbered_columns.get(table).into_iter().flatten();
        columns.map(|column| (&self.listed.target[column.sequence], column.name.as_str()))
    }

    /// Text that changes with the sequences that number the target of `plan`.
    pub fn fingerprint(&self, plan: &TablePlan) -> Result<String> {
        let table = plan.inputs.target.table.name.as_deref().unwrap_or_default();
        let mut positions = Vec::new();
        for (sequence, column) in self.of_table(table) {
            positions.push((column, self.connections.target.position(sequence)?));
        }
        Ok(format!("{positions:?}"))
    }

    /// Each of the source's sequences that no column's values can vouch for, such as one that a
    /// program calls itself, with its namesake in the target.
    fn standing_alone(&self, config: &Config) -> Vec<(&Sequence, Option<&Sequence>)> {
        let targets = namesakes(&self.listed.source, &self.listed.target);
        let mut pairs = Vec::from_iter(self.listed.source.iter().zip(targets));
        pairs.retain(|(source, target)| {
            let is_excused = config
                .why_unchecked(&[&source.name, &source.bare])
                .is_some();
            !is_judged_by_columns(source, *target) && !is_excused
        });
        pairs
    }

    /// The target's sequences that stand alone, each with the last number that the source's gave.
    pub fn reached_in_source(&self, config: &Config) -> Result<Vec<(&Sequence, i128)>> {
        let mut reached = Vec::new();
        for (source, target) in self.standing_alone(config) {
            if let Some(target) = target
                && let Some(position) = self.connections.source.position(source)?
                && position.is_used
            {
                reached.push((target, position.latest - position.step));
            }
        }
        Ok(reached)
    }

    /// Gives a reason for each of the table's columns whose sequence may give a number that the
    /// column already reaches.
    pub fn behind_columns(&self, table: &StagedTable) -> Result<Vec<RedactableText>> {
        let name = table.plan.inputs.target.table.name.as_ref();
        let Some(columns) = name.and_then(|name| self.numbered_columns.get(name)) else {
            return Ok(Vec::new());
        };
        let mut reasons = Vec::new();
        for column in columns {
            let sequence = &self.listed.target[column.sequence];
            if let Some(reason) = self.behind_column(table, sequence, &column.name)? {
                let subject = RedactableText::from(format!("{}: ", column.name));
                reasons.push(subject.then(reason).words(HOW_TO_EXCUSE));
            }
        }
        Ok(reasons)
    }

    /// Holds a sequence of the target against the staged values of one of its columns.
    fn behind_column(
        &self,
        table: &StagedTable,
        sequence: &Sequence,
        column: &str,
    ) -> Result<Option<RedactableText>> {
        let mut fields = table.plan.fields(Side::Target);
        let Some(field) = fields.find(|field| {
            field.column.name == column && Kind::NUMBERS.has(field.layout.value_type.kind())
        }) else {
            return Ok(None);
        };
        let ends = extremes(table, field)?;
        // A column with no number yet cannot collide.
        let [least, most] = &ends[..] else {
            return Ok(None);
        };
        let Some(position) = self.connections.target.position(sequence)? else {
            return Ok(Some(unreadable(sequence)));
        };
        let taken = if position.step > 0 { most } else { least };
        Ok(reason_if_behind(sequence, &position, "the column", taken))
    }

    /// Gives a reason for each sequence that stands alone, and is not as far in the target as in the
    /// source.
    pub fn behind_source(&self, config: &Config) -> Result<Vec<RedactableText>> {
        let mut reasons = Vec::new();
        for (source, target) in self.standing_alone(config) {
            let Some(reason) = self.behind_its_source(source, target)? else {
                continue;
            };
            let mut reason = reason.words(HOW_TO_EXCUSE);
            reason.redact(|_| config.redacts_anything());
            reasons.push(RedactableText::from(format!("{}: ", source.bare)).then(reason));
        }
        Ok(reasons)
    }

    /// Holds the target's sequence against the last number that the source's has given out.
    fn behind_its_source(
        &self,
        source: &Sequence,
        target: Option<&Sequence>,
    ) -> Result<Option<RedactableText>> {
        let Some(reached) = self.connections.source.position(source)? else {
            return Ok(Some(
                "the source's sequence cannot be read. Grant SELECT on it.".into(),
            ));
        };
        if !reached.is_used {
            return Ok(None);
        }
        let Some(target) = target else {
            let reason = "the source's sequence has given out numbers, and the target has no such \
                          sequence.";
            return Ok(Some(reason.into()));
        };
        let taken = BigDecimal::from(reached.latest - reached.step);
        Ok(match self.connections.target.position(target)? {
            Some(position) => reason_if_behind(target, &position, "the source's", &taken),
            None => Some(unreadable(target)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids_in(schema: &str) -> Sequence {
        Sequence {
            name: format!("{schema}.ids"),
            bare: "ids".to_owned(),
            columns: Vec::new(),
            is_private: false,
        }
    }

    #[test]
    fn a_sequence_in_another_schema_is_a_namesake_only_if_the_source_lacks_it() {
        let targets = [ids_in("a")];
        assert!(namesakes(&[ids_in("b")], &targets)[0].is_some());
        let found = namesakes(&[ids_in("a"), ids_in("b")], &targets);
        assert!(found[0].is_some());
        assert!(found[1].is_none());
    }

    #[test]
    fn a_sequence_is_past_only_if_every_number_that_it_may_give_is_free() {
        let between = |earliest, latest| Position {
            earliest,
            ..Position::exactly(latest, 1, true)
        };
        assert_eq!(standing(&between(11, 11), &10.into()), Standing::Past);
        assert_eq!(standing(&between(10, 10), &10.into()), Standing::Behind);
        assert_eq!(standing(&between(2, 34), &10.into()), Standing::Unsure);
        assert_eq!(
            standing(&Position::exactly(-11, -1, true), &(-10).into()),
            Standing::Past
        );
    }
}
