//! A value finding, made ready for the kinds to look at.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::sample::size_of_value;
use super::source_rows::SourceRows;
use crate::base::{Side, Sides};
use crate::compare::{Compared, RawFinding, compared_field};
use crate::kinds::{Neighbour, Neighbours, Pair, Reference};
use crate::plan::{ColumnPlan, TablePlan};
use crate::value::{Kind, Rule, Spelling, Type, Value, read};

/// The types that text is tried as, in this order.
const TYPES: [&str; 6] = ["decimal", "timestamp", "time", "boolean", "uuid", "json"];

/// A cell is looked for in no more than this many other columns on either side of its own.
const MAX_COLUMNS_AWAY: usize = 50;

/// A value that differs in more places than this is not explained by its parts.
const MAX_PLACES: usize = 1000;

/// A way of looking at two cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct View {
    /// The type that their text is read as, although no `type` says so.
    pub read_as: Option<&'static str>,
    /// Whether it is of the parts that differ inside two nested values.
    pub is_inside: bool,
}

/// What all the findings of one column share.
pub struct Column<'a> {
    pub plan: &'a TablePlan,
    pub index: usize,
    /// The column's rule, for values to which any `map` has been applied.
    pub rule: Rule,
}

impl<'a> Column<'a> {
    pub fn new(plan: &'a TablePlan, index: usize) -> Column<'a> {
        let mut rule = plan.columns[index].rule.clone();
        rule.leeway.map.clear();
        Column { plan, index, rule }
    }

    pub fn own(&self) -> &'a ColumnPlan {
        &self.plan.columns[self.index]
    }

    /// Whether something else is compared in place of its stored cells.
    pub fn is_reshaped(&self) -> bool {
        let column = self.own();
        column.settings.any() || column.convert().is_some() || column.has_lookup()
    }
}

/// What a stored cell means, by the `type` of its column on `side`.
pub fn interpreted<'v>(column: &ColumnPlan, side: Side, stored: &'v Value) -> Cow<'v, Value> {
    match &column.fields[side] {
        Some(field) => field.layout.interpret(stored),
        None => Cow::Borrowed(stored),
    }
}

/// `value`, read as the type called `type_name` if it is text.
pub fn read_as(value: &Value, type_name: &str) -> Option<Value> {
    let Value::Text(text) = value else {
        return Some(value.clone());
    };
    match read(text, &Type::named(type_name)?, Spelling::Cell)? {
        // A hash such as `12e45678` is no number to compute with.
        Value::Number(number) if number.fractional_digit_count().abs() > 400 => None,
        typed => Some(typed),
    }
}

pub struct Cell<'a> {
    column: &'a Column<'a>,
    finding: &'a RawFinding,
    rows: &'a SourceRows,
    stored: Sides<&'a Value>,
    values: Sides<Cow<'a, Value>>,
    /// The first type that its text reads as, and the values then.
    typed: OnceCell<Option<(&'static str, Sides<Value>)>>,
}

impl<'a> Cell<'a> {
    /// `None` for a finding on a whole row.
    pub fn new(
        column: &'a Column,
        finding: &'a RawFinding,
        rows: &'a SourceRows,
    ) -> Option<Cell<'a>> {
        let (own, stored) = (column.own(), finding.cells.as_ref()?.each_ref());
        let mut values =
            Sides::new(
                |side| match (&finding.compared[side], compared_field(own, side)) {
                    (Compared::Made(made), Some(taken)) if own.lookups[side].is_some() => {
                        taken.layout.interpret(made)
                    }
                    (Compared::Made(made), _) => Cow::Borrowed(made),
                    (Compared::AsStored, _) => interpreted(own, side, stored[side]),
                    // No change gives this value, and none takes it.
                    (Compared::Nothing, _) => Cow::Owned(Value::Other {
                        kind: format!("nothing in the {side}"),
                        text: String::new(),
                    }),
                },
            );
        if !own.rule.leeway.map.is_empty() {
            values.source = Cow::Owned(own.rule.mapped(&values.source).clone());
        }
        Some(Cell {
            column,
            finding,
            rows,
            stored,
            values,
            typed: OnceCell::new(),
        })
    }

    pub fn bytes(&self) -> usize {
        self.stored.iter().map(|value| size_of_value(value)).sum()
    }

    fn typed(&self) -> Option<&(&'static str, Sides<Value>)> {
        let read_both = || {
            if !self.values.iter().any(|value| value.kind() == Kind::Text) {
                return None;
            }
            TYPES.into_iter().find_map(|name| {
                let values = self
                    .values
                    .each_ref()
                    .map(|value| read_as(value, name))
                    .both()?;
                Some((name, values))
            })
        };
        self.typed.get_or_init(read_both).as_ref()
    }

    /// The views that it may have.
    pub fn views(&self) -> Vec<View> {
        let mut views = Vec::new();
        for read_as in std::iter::once(None).chain(self.typed().map(|(name, _)| Some(*name))) {
            views.extend([false, true].map(|is_inside| View { read_as, is_inside }));
        }
        views
    }

    /// Whether it has any pair of values in `view`, and `test` holds for them all.
    pub fn all(&self, view: View, mut test: impl FnMut(&Pair) -> bool) -> bool {
        let values = match view.read_as {
            None => self.values.each_ref().map(AsRef::as_ref),
            Some(wanted) => match self.typed() {
                Some((name, values)) if *name == wanted => values.each_ref(),
                _ => return false,
            },
        };
        let rule = &self.column.rule;
        // Any change that leaves a value alone would explain two values that are the same. The
        // engine has shown that they are not, unless it compared others.
        let is_known_to_differ = view == View::default() && !self.column.is_reshaped();
        let mut differs_and_passes = |values: Sides<&Value>| {
            (is_known_to_differ || !rule.same(values.source, values.target))
                && test(&self.pair(values, view))
        };
        if !view.is_inside {
            return differs_and_passes(values);
        }
        let parts = rule.differences(values, MAX_PLACES);
        (1..MAX_PLACES).contains(&parts.len())
            && parts.iter().all(|part| differs_and_passes(part.values))
    }

    fn pair<'p>(&'p self, values: Sides<&'p Value>, view: View) -> Pair<'p> {
        Pair {
            column: &self.column.own().name,
            source: values.source,
            target: values.target,
            stored: if view.is_inside { values } else { self.stored },
            rule: &self.column.rule,
            reference: self.reference(),
            neighbours: if view == View::default() {
                self
            } else {
                &NoNeighbours
            },
        }
    }

    fn reference(&self) -> Option<Reference> {
        let column = self.column.own();
        match self.finding.compared.target {
            Compared::Nothing if column.lookups.target.is_some() => Some(Reference::FindsNothing),
            _ if column.lookups.target.is_some() => Some(Reference::FindsRow),
            _ if column.has_lookup() || column.references.is_some() => Some(Reference::Unknown),
            _ => None,
        }
    }
}

impl Neighbours for Cell<'_> {
    fn candidates(&self) -> Vec<(Neighbour, &str)> {
        let Column { plan, index, .. } = *self.column;
        let mut candidates = Vec::new();
        // The rows of a finding that was not sampled are at hand only by chance.
        if !self
            .finding
            .rows
            .source
            .is_some_and(|number| self.rows.rows.contains_key(&number))
        {
            return candidates;
        }
        for column in
            index.saturating_sub(MAX_COLUMNS_AWAY)..plan.columns.len().min(index + MAX_COLUMNS_AWAY)
        {
            let other = &plan.columns[column];
            // To say that a redacted cell equals one that is shown would show it too.
            if column != index
                && other.fields.source.is_some()
                && other.redact == self.column.own().redact
            {
                candidates.push((
                    Neighbour {
                        column,
                        rows_later: 0,
                    },
                    other.name.as_str(),
                ));
            }
        }
        if self.rows.cutoff > 0 {
            candidates.extend([-1, 1].map(|rows_later| {
                (
                    Neighbour {
                        column: index,
                        rows_later,
                    },
                    "",
                )
            }));
        }
        candidates
    }

    fn cell(&self, neighbour: Neighbour) -> Option<Value> {
        let plan = self.column.plan;
        let stored = match self
            .finding
            .neighbours
            .iter()
            .find(|(fetched, _)| *fetched == neighbour)
        {
            Some((_, cell)) => cell.clone(),
            None => {
                let number = self
                    .finding
                    .rows
                    .source?
                    .checked_add_signed(neighbour.rows_later)?;
                self.rows.cell(plan, number, neighbour.column)?
            }
        };
        // A row that does not exist is fetched as NULL.
        if stored.is_null() && neighbour.rows_later != 0 {
            return None;
        }
        Some(interpreted(&plan.columns[neighbour.column], Side::Source, &stored).into_owned())
    }
}

struct NoNeighbours;

impl Neighbours for NoNeighbours {
    fn candidates(&self) -> Vec<(Neighbour, &str)> {
        Vec::new()
    }

    fn cell(&self, _: Neighbour) -> Option<Value> {
        None
    }
}
