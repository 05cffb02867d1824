//! Recognising that one side only spells its values in another format.

use super::differing_cells::DifferingCells;

use crate::base::{RedactableText, Result, Side, Sides, grouped};
use crate::compare::Diff;
use crate::plan::Field;
use crate::value::{Kind, Reading, Rule, Type, Value};

const MAX_EXAMINED: usize = 200;
/// No number or date is written in more bytes.
const MAX_TEXT_BYTES: usize = 99;
/// The century in which a year of two digits is tried.
const FIRST_YEAR: i32 = 1950;
const NUMBERS: [&str; 5] = ["1.234,56", "1,234.56", "1 234,56", "1 234.56", "1'234.56"];
const BOOLEANS: [&str; 8] = [
    "Y/N",
    "y/n",
    "Yes/No",
    "yes/no",
    "YES/NO",
    "on/off",
    "WAHR/FALSCH",
    "VRAI/FAUX",
];
const DAYS: [&str; 12] = [
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y/%m/%d",
    "%Y%m%d",
    "%d-%b-%Y",
    "%d %B %Y",
    "%B %d, %Y",
];
const CLOCKS: [&str; 5] = [
    " %H:%M",
    " %H:%M:%S%.f",
    " %H:%M:%S%.f%#z",
    " %I:%M %p",
    " %I:%M:%S %p",
];

/// A guess at how one side's text is written.
struct Guess {
    side: Side,
    type_name: &'static str,
    format: String,
}

fn guesses(side: Side) -> Vec<Guess> {
    let mut formats = Vec::new();
    formats.extend(NUMBERS.map(|format| ("decimal", format.to_owned())));
    formats.extend(BOOLEANS.map(|format| ("boolean", format.to_owned())));
    formats.extend(DAYS.map(|format| ("date", format.to_owned())));
    for day in DAYS {
        formats.extend(CLOCKS.map(|clock| ("timestamp", format!("{day}{clock}"))));
    }
    formats
        .into_iter()
        .map(|(type_name, format)| Guess {
            side,
            type_name,
            format,
        })
        .collect()
}

impl Guess {
    /// How many of the differing `pairs` would be the same, if the guess were declared.
    fn score(&self, pairs: &[Sides<Value>], fields: Sides<&Field>, rule: &Rule) -> usize {
        let Some(as_type) = Type::named(self.type_name) else {
            return 0;
        };
        let Ok(guessed) = Reading::with_format(as_type.clone(), &self.format, Some(FIRST_YEAR))
        else {
            return 0;
        };
        let usual = Reading::new(as_type);
        let read = |side: Side, cell: &Value| {
            if side != self.side {
                return match fields[side].layout.interpret(cell).into_owned() {
                    Value::Text(text) => usual.read(&text),
                    typed => Some(typed),
                };
            }
            let Value::Text(text) = cell else { return None };
            // Text that reads the same with no format says nothing for this one.
            guessed
                .read(text)
                .filter(|value| usual.read(text).as_ref() != Some(value))
        };
        let vanishes = |cells: &&Sides<Value>| {
            let values = Sides::new(|side| read(side, &cells[side])).both();
            values.is_some_and(|values| rule.same(&values.source, &values.target))
        };
        pairs.iter().filter(vanishes).count()
    }
}

/// Names the `type` and format under which most of a column's differences would vanish.
pub fn note(
    diff: &Diff,
    cells: &DifferingCells,
    index: usize,
    fields: Sides<&Field>,
) -> Result<Option<RedactableText>> {
    let column = &diff.table.plan.columns[index];
    let text_sides = Side::BOTH
        .into_iter()
        .filter(|side| fields[*side].column.value_type.kind() == Kind::Text);
    let guesses: Vec<Guess> = text_sides.flat_map(guesses).collect();
    if guesses.is_empty() || column.has_lookup() {
        return Ok(None);
    }
    let is_long = |cell: &Value| matches!(cell, Value::Text(text) if text.len() > MAX_TEXT_BYTES);
    let mut pairs = cells.some(diff, index, MAX_EXAMINED)?;
    pairs.retain(|pair| !pair.iter().any(is_long));
    let scores: Vec<usize> = guesses
        .iter()
        .map(|guess| guess.score(&pairs, fields, &column.rule))
        .collect();
    let best_score = scores.iter().copied().max().unwrap_or(0);
    if best_score == 0 || 2 * best_score < pairs.len() {
        return Ok(None);
    }
    let best: Vec<&Guess> = guesses
        .iter()
        .zip(scores)
        .filter(|(_, score)| *score == best_score)
        .map(|(guess, _)| guess)
        .collect();
    let Guess {
        side, type_name, ..
    } = *best[0];
    // Days up to the twelfth read equally well with the day first and with the month first.
    let formats: Vec<String> = best
        .iter()
        .filter(|guess| guess.side == side)
        .take(2)
        .map(|guess| format!("\"{}\"", guess.format))
        .collect();
    let mut formats = formats.join(" or ");
    if formats.contains("%y") {
        formats += &format!(" and first_year = {FIRST_YEAR}");
    }
    let note = format!(
        "{} of {} differences examined in {} would vanish under type = \"{type_name}\" with \
         {side}_format = {formats}. Check that the {side} is really written so.",
        grouped(best_score as u64),
        grouped(pairs.len() as u64),
        column.name
    );
    Ok(Some(note.into()))
}
