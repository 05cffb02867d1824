//! Recognising that the two sides only write one value in different ways.

use std::sync::LazyLock;

use super::hypothesis::{Hypothesis, Pair, Strength, Term};
use crate::base::{Side, Sides};
use crate::value::{Reading, Type, Value};

/// The century in which a year of two digits is tried.
pub const FIRST_YEAR: i32 = 1950;

/// No number or date is written in more bytes.
const MAX_FORMATTED_BYTES: usize = 99;

/// The types that text is tried as. The first that fits is named.
const TYPES: [&str; 7] = [
    "decimal",
    "boolean",
    "date",
    "timestamp",
    "time",
    "uuid",
    "json",
];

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
struct Format {
    type_name: &'static str,
    written: String,
    reading: Reading,
    usual: Reading,
}

static FORMATS: LazyLock<Vec<Format>> = LazyLock::new(|| {
    let mut formats = Vec::new();
    formats.extend(NUMBERS.map(|format| ("decimal", format.to_owned())));
    formats.extend(BOOLEANS.map(|format| ("boolean", format.to_owned())));
    formats.extend(["hex", "base64"].map(|format| ("binary", format.to_owned())));
    formats.extend(DAYS.map(|format| ("date", format.to_owned())));
    for day in DAYS {
        formats.extend(CLOCKS.map(|clock| ("timestamp", format!("{day}{clock}"))));
    }
    let format = |(type_name, written): (&'static str, String)| {
        let as_type = Type::named(type_name)?;
        let reading = Reading::with_format(as_type.clone(), &written, Some(FIRST_YEAR)).ok()?;
        Some(Format {
            type_name,
            written,
            reading,
            usual: Reading::new(as_type),
        })
    };
    formats.into_iter().filter_map(format).collect()
});

/// `value`, read in the usual way if it is text.
fn read(value: &Value, usual: &Reading) -> Option<Value> {
    match value {
        Value::Text(text) => usual.read(text),
        typed => Some(typed.clone()),
    }
}

impl Format {
    /// Whether the pair would be the same, were this declared as the format of `side`.
    fn accounts_for(&self, pair: &Pair, side: Side) -> bool {
        let Value::Text(text) = pair.stored[side] else {
            return false;
        };
        let compared = Sides {
            source: pair.source,
            target: pair.target,
        };
        let Some(formatted) = self.reading.read(text) else {
            return false;
        };
        // Text that reads the same with no format says nothing for this one.
        if self.usual.read(text).as_ref() == Some(&formatted) {
            return false;
        }
        let Some(other) = read(compared[side.other()], &self.usual) else {
            return false;
        };
        match side {
            Side::Source => pair.rule.same(&formatted, &other),
            Side::Target => pair.rule.same(&other, &formatted),
        }
    }
}

fn is_same_as_type(pair: &Pair, usual: &Reading) -> bool {
    let (Some(source), Some(target)) = (read(pair.source, usual), read(pair.target, usual)) else {
        return false;
    };
    // Text of a date equals a timestamp at midnight, but such a column is not one of dates.
    let are_dates = matches!((&source, &target), (Value::Date(_), Value::Date(_)));
    // A number with a space before it is JSON too.
    let is_nested = matches!(source.without_json(), Value::Array(_) | Value::Object(_));
    let suits = match usual.as_type {
        Type::Date => are_dates,
        Type::Json => is_nested,
        _ => true,
    };
    suits && pair.rule.same(&source, &target)
}

pub(super) fn fit(pair: &Pair) -> Vec<Hypothesis> {
    let mut hypotheses = Vec::new();
    if pair.source.is_null() || pair.target.is_null() {
        return hypotheses;
    }
    for type_name in TYPES {
        if let Some(usual) = Type::named(type_name).map(Reading::new)
            && is_same_as_type(pair, &usual)
        {
            let summary = format!("The sides write the same {type_name} value in different ways");
            let hypothesis =
                Hypothesis::relation(summary, move |pair| is_same_as_type(pair, &usual));
            hypotheses.push(hypothesis.allowed_by([Term::ReadAs(type_name, None)]));
        }
    }
    for side in Side::BOTH {
        if !matches!(pair.stored[side], Value::Text(text) if text.len() <= MAX_FORMATTED_BYTES) {
            continue;
        }
        for format in FORMATS
            .iter()
            .filter(|format| format.accounts_for(pair, side))
        {
            let summary = format!(
                "The {side} writes the same {} value as {}",
                format.type_name, format.written
            );
            let term = Term::ReadAs(format.type_name, Some((side, format.written.clone())));
            let hypothesis =
                Hypothesis::relation(summary, move |pair| format.accounts_for(pair, side));
            hypotheses.push(
                hypothesis
                    .with_strength(Strength::Plausible)
                    .allowed_by([term]),
            );
        }
    }
    hypotheses.push(
        Hypothesis::relation(
            "The value became text",
            |pair| matches!(pair.target, Value::Text(text) if *text == pair.source.to_string()),
        )
        .allowed_by([Term::ReadAs("text", None)]),
    );
    hypotheses
}
