//! Whether the target's sequences will give numbers that are still free.

use std::cmp::Ordering;
use std::sync::Arc;

use bigdecimal::BigDecimal;

use crate::base::{RedactableText, Result, Sides, names};
use crate::compare::StagedTable;
use crate::config::Config;
use crate::connect::{Connection, Position, Sequence};
use crate::plan::Locations;
use crate::value::{Kind, Value};

pub struct Sequences {
    connections: Sides<Arc<dyn Connection>>,
    listed: Sides<Vec<Sequence>>,
    /// The entries of `unchecked`, as they are written.
    unchecked: Vec<String>,
}

const EXCUSE: &str = " If it does not matter, list the sequence in `unchecked`.";

/// How a sequence stands to a number that it must not give.
#[derive(Debug, PartialEq)]
enum Standing {
    Past,
    Behind,
    /// The server does not show it exactly enough to tell.
    Unsure,
}

/// `taken` is the last number that is not free.
fn standing(position: &Position, taken: &BigDecimal) -> Standing {
    let ahead = if position.step > 0 {
        Ordering::Greater
    } else {
        Ordering::Less
    };
    let is_free = |next: i128| BigDecimal::from(next).cmp(taken) == ahead;
    match (is_free(position.earliest), is_free(position.latest)) {
        (true, _) => Standing::Past,
        (false, true) => Standing::Unsure,
        (false, false) => Standing::Behind,
    }
}

/// Why the sequence holds the audit, if it does. `taker` says what has reached `taken`.
fn check(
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
    let start = RedactableText::from(format!("the sequence {} {verb} ", sequence.name))
        .any_data(next.to_string());
    Some(
        start
            .words(format!(" next, but {taker} already reaches "))
            .any_data(taken.to_plain_string())
            .words(ending),
    )
}

/// Whether the values of the target's columns are all that a sequence of the source has to be held against.
fn is_judged_by_columns(source: &Sequence, target: Option<&Sequence>) -> bool {
    match target {
        // The target numbers those columns in a way of its own, such as AUTO_INCREMENT.
        None => !source.columns.is_empty(),
        Some(target) => source.is_private && !target.columns.is_empty(),
    }
}

fn unreadable(sequence: &Sequence) -> RedactableText {
    format!(
        "the sequence {} cannot be read, so it may be behind. Grant SELECT on it.",
        sequence.name
    )
    .into()
}

impl Sequences {
    pub fn list(locations: &Locations) -> Result<Sequences> {
        let connections = Sides::try_new(|side| locations.connection(side))?;
        let listed = Sides::concurrently(|side| connections[side].sequences()).transpose()?;
        let unchecked = locations
            .config
            .unchecked
            .iter()
            .flat_map(|each| each.patterns.clone())
            .collect();
        Ok(Sequences {
            connections,
            listed,
            unchecked,
        })
    }

    /// A reason for each of the table's columns whose sequence may give a number that the column holds.
    pub fn behind_columns(&self, table: &StagedTable) -> Result<Vec<RedactableText>> {
        let (name, mut reasons) = (&table.plan.inputs.target.table.name, Vec::new());
        for sequence in &self.listed.target {
            // A pattern such as `*` speaks of the source, so only the very name excuses a sequence of the target.
            if self.unchecked.contains(&sequence.name) {
                continue;
            }
            for (_, column) in sequence
                .columns
                .iter()
                .filter(|(own, _)| Some(own) == name.as_ref())
            {
                let reason = self.behind_column(table, sequence, column)?;
                reasons.extend(reason.map(|reason| {
                    RedactableText::from(format!("{column}: "))
                        .then(reason)
                        .words(EXCUSE)
                }));
            }
        }
        Ok(reasons)
    }

    fn behind_column(
        &self,
        table: &StagedTable,
        sequence: &Sequence,
        column: &str,
    ) -> Result<Option<RedactableText>> {
        let mut fields = table.plan.fields(crate::base::Side::Target);
        let Some(field) = fields.find(|field| {
            field.column.name == column && Kind::NUMBERS.has(field.layout.value_type.kind())
        }) else {
            return Ok(None);
        };
        let query = format!(
            "SELECT min(v{0}), max(v{0}) FROM {1}",
            field.index, table.rows.target.from
        );
        let ends: Vec<BigDecimal> = table
            .engine
            .rows(&query)?
            .concat()
            .iter()
            .filter_map(Value::decimal)
            .collect();
        // A column with no number yet cannot collide.
        let [least, most] = &ends[..] else {
            return Ok(None);
        };
        Ok(match self.connections.target.position(sequence)? {
            Some(position) => check(
                sequence,
                &position,
                "the column",
                if position.step > 0 { most } else { least },
            ),
            None => Some(unreadable(sequence)),
        })
    }

    /// A reason for each sequence that no column vouches for, as when a program calls it itself, and that is not as
    /// far in the target as in the source.
    pub fn behind_source(&self, config: &Config) -> Result<Vec<RedactableText>> {
        let mut reasons = Vec::new();
        for source in &self.listed.source {
            let target = self.namesake(source);
            if is_judged_by_columns(source, target)
                || config
                    .why_unchecked(&[&source.name, &source.bare])
                    .is_some()
            {
                continue;
            }
            let Some(reason) = self.behind_its_source(source, target)? else {
                continue;
            };
            let mut reason = reason.words(EXCUSE);
            reason.redact(|_| config.redacts_anything());
            reasons.push(RedactableText::from(format!("{}: ", source.bare)).then(reason));
        }
        Ok(reasons)
    }

    fn namesake(&self, source: &Sequence) -> Option<&Sequence> {
        let all = &self.listed.target;
        if let Some(exact) = all.iter().find(|each| each.name == source.name) {
            return Some(exact);
        }
        // `a.ids` does not stand for `b.ids` if the source has both.
        let is_free = |target: &&Sequence| {
            self.listed
                .source
                .iter()
                .all(|other| other.name != target.name)
        };
        let free: Vec<&Sequence> = all.iter().filter(is_free).collect();
        names::find(&source.bare, free.iter().map(|each| each.bare.as_str()))
            .map(|index| free[index])
    }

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
            return Ok(Some(
                "the source's sequence has given out numbers, and the target has no such sequence."
                    .into(),
            ));
        };
        let taken = BigDecimal::from(reached.latest - reached.step);
        Ok(match self.connections.target.position(target)? {
            Some(position) => check(target, &position, "the source's", &taken),
            None => Some(unreadable(target)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
