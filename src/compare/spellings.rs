//! Recognising that one side only spells its values differently. It gives advice, and never changes a verdict.

use super::Diff;
use crate::base::{RedactableText, Result, Side, Sides, grouped};
use crate::plan::Field;
use crate::value::{Kind, Reading, Type, Value};

const MAX_EXAMINED: usize = 200;
/// What a year of two digits is tried under.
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

/// Each a `type` and a `format`.
fn candidates() -> impl Iterator<Item = (&'static str, String)> {
    let of = |name, formats: &'static [&str]| {
        formats
            .iter()
            .map(move |format| (name, (*format).to_owned()))
    };
    let moments = DAYS
        .into_iter()
        .flat_map(|day| CLOCKS.map(|clock| ("timestamp", format!("{day}{clock}"))));
    of("decimal", &NUMBERS)
        .chain(of("boolean", &BOOLEANS))
        .chain(of("date", &DAYS))
        .chain(moments)
}

/// The keys under which most of a column's differences would vanish.
pub fn other_format(
    diff: &Diff,
    index: usize,
    fields: Sides<&Field>,
) -> Result<Option<RedactableText>> {
    let column = &diff.table.plan.columns[index];
    let is_text = |side: &Side| fields[*side].column.value_type.kind() == Kind::Text;
    if !Side::BOTH.iter().any(is_text) || column.lookups.iter().any(Option::is_some) {
        return Ok(None);
    }
    let mut pairs = Vec::new();
    diff.each_of(index, |cells| {
        let is_short = cells
            .iter()
            .all(|cell| !matches!(cell, Value::Text(text) if text.len() > 99));
        pairs.extend(is_short.then_some(cells));
        pairs.len() < MAX_EXAMINED
    })?;
    let mut scores = Vec::new();
    for (side, (name, format)) in Side::BOTH
        .into_iter()
        .filter(is_text)
        .flat_map(|side| candidates().map(move |each| (side, each)))
    {
        let Some(Ok(reading)) = Type::named(name)
            .map(|as_type| Reading::with_format(as_type, &format, Some(FIRST_YEAR)))
        else {
            continue;
        };
        let plain = Reading::new(reading.as_type.clone());
        let vanishes = |cells: &&Sides<Value>| {
            let read = |own: Side| match fields[own].layout.interpret(&cells[own]).into_owned() {
                _ if own == side
                    && let Value::Text(text) = &cells[own] =>
                {
                    reading
                        .read(text)
                        .filter(|read| plain.read(text).as_ref() != Some(read))
                }
                Value::Text(text) => plain.read(&text),
                other => Some(other).filter(|_| own != side),
            };
            Sides::new(read)
                .both()
                .is_some_and(|read| column.rule.same(&read.source, &read.target))
        };
        scores.push((pairs.iter().filter(vanishes).count(), side, name, format));
    }
    let Some(best) = scores
        .iter()
        .map(|(score, ..)| *score)
        .max()
        .filter(|best| *best > 0 && 2 * best >= pairs.len())
    else {
        return Ok(None);
    };
    scores.retain(|(score, ..)| *score == best);
    let (_, side, name, _) = scores[0];
    let formats: Vec<String> = scores
        .iter()
        .filter(|each| each.1 == side)
        .take(2)
        .map(|(.., format)| format!("\"{format}\""))
        .collect();
    let century = if formats.concat().contains("%y") {
        format!(" and first_year = {FIRST_YEAR}")
    } else {
        String::new()
    };
    Ok(Some(
        format!(
            "{} of {} differences examined in {} would vanish under type = \"{name}\" with {side}_format = {}{century}. Check that the {side} is really written so.",
            grouped(best as u64),
            grouped(pairs.len() as u64),
            column.name,
            formats.join(" or ")
        )
        .into(),
    ))
}
