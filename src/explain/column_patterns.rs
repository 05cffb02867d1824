//! What holds for every difference in a column.

use std::ops::ControlFlow;

use bigdecimal::{BigDecimal, Signed};

use super::differing_cells::DifferingCells;
use crate::base::{RedactableText, Result, Side, Sides, grouped};
use crate::compare::Diff;
use crate::plan::Field;
use crate::value::{Kind, Reading, Rule, Type, Value, moment, number};

/// The types that text is tried as, in this order.
const TYPES: [&str; 7] = [
    "decimal",
    "boolean",
    "date",
    "timestamp",
    "time",
    "uuid",
    "json",
];
/// What exports commonly write for NULL.
const NULL_MARKS: [&str; 6] = ["\\N", "NULL", "null", "NA", "N/A", "None"];
const ZONE_ADVICE: &str =
    ", as when a time zone is applied wrongly; `zone` says how timestamps with none are read.";

/// Something that may be true of all the differing pairs of a column.
enum Pattern {
    /// Only spaces at the ends of the text differ.
    Padding,
    NullAgainstEmpty,
    /// The cells are the same once text is read in this way.
    SameAsType(Reading),
    /// This side has this text where the other has NULL.
    NullMark(Side, &'static str),
    /// This side has NULL, and the other has a value.
    NullIn(Side),
    /// The target is always equally far from the source. It is `None` until a pair is seen.
    ConstantOffset(Option<Offset>),
    /// The target is off by some time zone's offset, which need not always be the same.
    ZoneOffsets,
}

/// How far a target's value is from its source's.
#[derive(Debug, PartialEq)]
enum Offset {
    Amount(BigDecimal),
    Nanos(i128),
}

/// The note of the first pattern that fits every differing pair of the column `index`.
pub fn note(
    diff: &Diff,
    cells: &DifferingCells,
    index: usize,
    fields: Sides<&Field>,
) -> Result<Option<RedactableText>> {
    let column = &diff.table.plan.columns[index];
    if column.has_lookup() || column.convert().is_some() {
        return Ok(None);
    }
    let mut patterns = candidates(fields, diff.differing(index));
    let saw_all = cells.for_each(diff, index, |cells| {
        let pair = Sides::new(|side| fields[side].layout.interpret(&cells[side]).into_owned());
        patterns.retain_mut(|pattern| pattern.observe(&pair, &column.rule));
        if patterns.is_empty() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    let pattern = patterns.first().filter(|_| saw_all);
    Ok(pattern.and_then(|pattern| pattern.note(&column.name, diff.differing(index))))
}

/// The patterns that could fit a column, with the most telling first.
fn candidates(fields: Sides<&Field>, differences: u64) -> Vec<Pattern> {
    let mut patterns = vec![Pattern::Padding, Pattern::NullAgainstEmpty];
    if fields
        .iter()
        .any(|field| field.layout.value_type.kind() == Kind::Text)
    {
        let types = TYPES.into_iter().filter_map(Type::named);
        patterns.extend(types.map(|as_type| Pattern::SameAsType(Reading::new(as_type))));
    }
    for side in Side::BOTH {
        if fields[side].column.value_type == Type::Untyped {
            patterns.extend(NULL_MARKS.map(|mark| Pattern::NullMark(side, mark)));
        }
    }
    patterns.extend(Side::BOTH.map(Pattern::NullIn));
    // Any single pair of numbers is off by some amount.
    if differences > 1 {
        patterns.extend([Pattern::ConstantOffset(None), Pattern::ZoneOffsets]);
    }
    patterns
}

impl Pattern {
    /// Gives false if this differing pair rules the pattern out.
    fn observe(&mut self, pair: &Sides<Value>, rule: &Rule) -> bool {
        match self {
            Pattern::Padding => match (&pair.source, &pair.target) {
                (Value::Text(source), Value::Text(target)) => {
                    source != target && source.trim_matches(' ') == target.trim_matches(' ')
                }
                _ => false,
            },
            Pattern::NullAgainstEmpty => {
                pair.iter().any(Value::is_null)
                    && pair.iter().any(|value| *value == Value::text(""))
            }
            Pattern::SameAsType(reading) => is_same_as_type(pair, reading, rule),
            Pattern::NullMark(side, mark) => {
                pair[side.other()].is_null() && pair[*side] == Value::text(*mark)
            }
            Pattern::NullIn(side) => pair[*side].is_null() && !pair[side.other()].is_null(),
            Pattern::ConstantOffset(first) => match Offset::between(pair, rule) {
                Some(offset) if first.is_none() => {
                    *first = Some(offset);
                    true
                }
                Some(offset) => *first == Some(offset),
                None => false,
            },
            Pattern::ZoneOffsets => {
                matches!(Offset::between(pair, rule), Some(Offset::Nanos(nanos)) if is_zone_offset(nanos))
            }
        }
    }

    fn note(&self, name: &str, differences: u64) -> Option<RedactableText> {
        let every = RedactableText::from(format!("Every difference in {name} "));
        let every_cell =
            RedactableText::from(format!("Every cell of {name} that differs is NULL in the "));
        let in_all = RedactableText::from(format!(
            "In all {} differences in {name}, the target is ",
            grouped(differences)
        ));
        Some(match self {
            Pattern::Padding => every.words(
                "is in spaces at the ends of its text. If those do not matter, agree to `trim`.",
            ),
            Pattern::NullAgainstEmpty => every.words(
                "is NULL against empty text, which a CSV file writes as \"\". If they mean the \
                 same, agree to `null_is_empty`.",
            ),
            Pattern::SameAsType(reading) => every.words(format!(
                "would vanish under type = \"{}\".",
                reading.as_type.name()
            )),
            Pattern::NullMark(side, mark) => every
                .words(format!("is NULL against the {side}'s text "))
                .data(name, *mark)
                .words(format!(
                    ". If that file marks NULL so, list the mark in {side}_null."
                )),
            Pattern::NullIn(Side::Target) => every_cell.words("target: values were lost."),
            Pattern::NullIn(Side::Source) => {
                every_cell.words("source: the target kept an old value, or filled in a default.")
            }
            Pattern::ConstantOffset(offset) => in_all.then(offset.as_ref()?.describe(name)),
            Pattern::ZoneOffsets => in_all
                .words("off by whole hours or quarters of one")
                .words(ZONE_ADVICE),
        })
    }
}

fn is_same_as_type(pair: &Sides<Value>, reading: &Reading, rule: &Rule) -> bool {
    let read = pair.each_ref().map(|value| match value {
        Value::Text(text) => reading.read(text),
        other => Some(other.clone()),
    });
    let Some(read) = read.both() else {
        return false;
    };
    // Text of a date equals a timestamp at midnight, but such a column is not one of dates.
    if reading.as_type == Type::Date && !read.iter().all(|value| matches!(value, Value::Date(_))) {
        return false;
    }
    rule.same(&read.source, &read.target)
}

fn is_zone_offset(nanos: i128) -> bool {
    nanos % (15 * moment::MINUTE) == 0 && nanos.abs() <= 14 * moment::HOUR
}

impl Offset {
    fn between(pair: &Sides<Value>, rule: &Rule) -> Option<Offset> {
        let instants = Sides::new(|side| moment::instant(&pair[side], rule.sides[side].zone));
        if let Some(instants) = instants.both() {
            return Some(Offset::Nanos(instants.target - instants.source));
        }
        let numbers = pair.each_ref().map(Value::decimal).both()?;
        Some(Offset::Amount(numbers.target - numbers.source))
    }

    /// The end of a sentence, such as `0.01 higher.`
    fn describe(&self, column: &str) -> RedactableText {
        let text = RedactableText::default();
        match self {
            Offset::Amount(amount) => text
                .data(column, number::minimal(&amount.abs()).to_plain_string())
                .words(if amount.is_positive() {
                    " higher."
                } else {
                    " lower."
                }),
            Offset::Nanos(nanos) => text
                .data(column, moment::spell_duration(nanos.abs()))
                .words(if *nanos > 0 { " later" } else { " earlier" })
                .words(if is_zone_offset(*nanos) {
                    ZONE_ADVICE
                } else {
                    "."
                }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fits(mut pattern: Pattern, pairs: &[(Value, Value)]) -> Option<String> {
        for (source, target) in pairs.iter().cloned() {
            if !pattern.observe(&Sides { source, target }, &Rule::default()) {
                return None;
            }
        }
        pattern
            .note("c", pairs.len() as u64)
            .map(|note| note.to_string())
    }

    fn whole(number: i64) -> Value {
        Value::Number(number.into())
    }

    #[test]
    fn padding_is_only_spaces_at_the_ends() {
        let pair = |source, target| [(Value::text(source), Value::text(target))];
        assert!(fits(Pattern::Padding, &pair("a", " a  ")).is_some());
        assert!(fits(Pattern::Padding, &pair("a", "a\t")).is_none());
        assert!(fits(Pattern::Padding, &pair("a b", "a  b")).is_none());
    }

    #[test]
    fn one_other_offset_rules_out_a_constant_one() {
        let mut pairs = vec![(whole(1), whole(3)), (whole(5), whole(7))];
        let note = fits(Pattern::ConstantOffset(None), &pairs);
        assert_eq!(
            note.as_deref(),
            Some("In all 2 differences in c, the target is 2 higher.")
        );
        pairs.push((whole(5), whole(8)));
        assert_eq!(fits(Pattern::ConstantOffset(None), &pairs), None);
    }

    #[test]
    fn zone_offsets_may_vary_as_with_daylight_saving() {
        let off_by = |nanos| (Value::Instant(0), Value::Instant(nanos));
        assert!(
            fits(
                Pattern::ZoneOffsets,
                &[off_by(moment::HOUR), off_by(2 * moment::HOUR)]
            )
            .is_some()
        );
        assert!(
            fits(
                Pattern::ZoneOffsets,
                &[off_by(moment::HOUR), off_by(moment::MINUTE)]
            )
            .is_none()
        );
        assert!(fits(Pattern::ZoneOffsets, &[off_by(15 * moment::HOUR)]).is_none());
    }

    #[test]
    fn null_against_absent_is_no_lost_value() {
        assert!(fits(Pattern::NullIn(Side::Target), &[(whole(1), Value::Null)]).is_some());
        assert!(
            fits(
                Pattern::NullIn(Side::Target),
                &[(Value::Absent, Value::Null)]
            )
            .is_none()
        );
    }
}
