//! The quantities of a column that rows may be told apart by, and how a test of each is written.

use super::split::{Forms, Key, Keys, Range, Test};
use crate::base::RedactableText;
use crate::sql::Dialect;
use crate::value::moment::{self, DAY};
use crate::value::{Kind, Value, number};

/// Longer text is told apart only by its length.
const MAX_TEXT_CHARS: usize = 60;

/// The words that DuckDB, PostgreSQL or MySQL would not take for a column's name.
const RESERVED: &str = "all analyse analyze and anti any array as asc asof asymmetric at between binary both by case \
    cast check collate collation column condition constraint create cross default deferrable desc describe distinct do \
    else end except false fetch for foreign from full glob grant group having ilike in index initially inner intersect \
    interval into is isnull join key lambda lateral leading left like limit natural not notnull null offset on only or \
    order outer overlaps pivot placing positional primary qualify range rank references returning right select semi show \
    similar some summarize symmetric table tablesample then to trailing true union unique unpack unpivot user using values \
    variadic verbose when where window with";

/// A column's name in SQL, in quotes only if it needs them.
pub fn sql_name(name: &str, dialect: Dialect) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_word && !RESERVED.split(' ').any(|word| word == name) {
        name.to_owned()
    } else {
        dialect.quoted(name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Value,
    /// Only whether there is a value.
    Presence,
    Length,
    Year,
    Month,
    Day,
}

impl Quantity {
    /// Those that a column with these `values` has, with the plainest first.
    pub fn all_of(values: &[Value]) -> &'static [Quantity] {
        let filled = || values.iter().filter(|value| !value.is_null());
        let is_short = |value: &Value| match value {
            Value::Text(text) => text.chars().nth(MAX_TEXT_CHARS).is_none(),
            _ => true,
        };
        if filled().all(|value| value.wall_nanos().is_some()) {
            &[
                Quantity::Year,
                Quantity::Month,
                Quantity::Day,
                Quantity::Value,
            ]
        } else if filled().all(|value| value.kind() == Kind::Text) {
            if filled().all(is_short) {
                &[Quantity::Value, Quantity::Length]
            } else {
                &[Quantity::Length]
            }
        } else if filled().all(is_finite_number)
            || [Kind::Boolean, Kind::Uuid, Kind::ObjectId, Kind::Time]
                .iter()
                .any(|kind| filled().all(|value| value.kind() == *kind))
        {
            &[Quantity::Value]
        } else {
            &[Quantity::Presence]
        }
    }

    pub fn forms(self) -> Forms {
        match self {
            Quantity::Value | Quantity::Length | Quantity::Year => Forms {
                values: true,
                ranges: true,
            },
            Quantity::Month | Quantity::Day => Forms {
                values: false,
                ranges: true,
            },
            Quantity::Presence => Forms {
                values: false,
                ranges: false,
            },
        }
    }

    /// `None` for NULL. `value` is one of those that [`Quantity::all_of`] gave this for.
    pub fn key(self, value: &Value) -> Option<Key> {
        if value.is_null() {
            return None;
        }
        let civil = || {
            Some(moment::civil(
                i64::try_from(value.wall_nanos()?.div_euclid(DAY)).ok()?,
            ))
        };
        Some(match (self, value) {
            (Quantity::Presence, _) => Key::Flag(true),
            (Quantity::Length, Value::Text(text)) => {
                Key::Number((text.chars().count() as u64).into())
            }
            (Quantity::Year, _) => Key::Number(civil()?.0.into()),
            (Quantity::Month, _) => {
                let (year, month, _) = civil()?;
                Key::Moment(i128::from(moment::days_from(year, month, 1)?) * DAY)
            }
            (Quantity::Day, _) => Key::Moment(moment::floor(value.wall_nanos()?, DAY)),
            (_, Value::Boolean(truth)) => Key::Flag(*truth),
            _ if let Some(nanos) = value.wall_nanos() => Key::Moment(nanos),
            _ if let Some(number) = value.decimal() => Key::Number(number),
            _ => Key::Text(value.to_string()),
        })
    }
}

fn is_finite_number(value: &Value) -> bool {
    match value {
        Value::Real(real) => real.is_finite(),
        Value::Float(float) => float.is_finite(),
        other => other.kind() == Kind::Number,
    }
}

/// Writes tests on one quantity of one column.
pub struct Writer<'a> {
    pub column: &'a str,
    pub quantity: Quantity,
    pub dialect: Dialect,
}

impl Writer<'_> {
    /// The test as SQL that needs no brackets beside an AND. Its literals can be redacted.
    pub fn sql(&self, test: &Test) -> RedactableText {
        let name = sql_name(self.column, self.dialect);
        let mut alternatives = match &test.keys {
            Keys::Among(keys) if keys.is_empty() => Vec::new(),
            Keys::AllBut(keys) if keys.is_empty() => vec![format!("{name} IS NOT NULL").into()],
            Keys::Among(keys) => vec![self.listed("=", "IN", keys)],
            Keys::AllBut(keys) => vec![self.listed("<>", "NOT IN", keys)],
            Keys::Within(ranges) => ranges.iter().map(|range| self.within(range)).collect(),
        };
        if test.passes_null {
            alternatives.push(format!("{name} IS NULL").into());
        }
        if alternatives.len() == 1 {
            return joined(alternatives, "");
        }
        RedactableText::from("(")
            .then(joined(alternatives, " OR "))
            .words(")")
    }

    fn compared(&self, operator: &str) -> RedactableText {
        let name = sql_name(self.column, self.dialect);
        RedactableText::from(match self.quantity {
            Quantity::Length => format!("length({name}) {operator} "),
            Quantity::Year => format!("extract(year from {name}) {operator} "),
            _ => format!("{name} {operator} "),
        })
    }

    fn literal(&self, key: &Key) -> RedactableText {
        let text = match key {
            Key::Flag(truth) => truth.to_string(),
            Key::Number(exact) => number::minimal(exact).to_plain_string(),
            Key::Moment(nanos) if nanos % DAY == 0 => {
                format!("'{}'", moment::spell_date((nanos / DAY) as i64))
            }
            Key::Moment(nanos) => {
                format!("'{}'", moment::spell_timestamp(*nanos).replace('T', " "))
            }
            Key::Text(text) => format!("'{}'", text.replace('\'', "''")),
        };
        RedactableText::default().data(self.column, text)
    }

    fn listed(&self, for_one: &str, for_several: &str, keys: &[Key]) -> RedactableText {
        let literals = joined(keys.iter().map(|key| self.literal(key)).collect(), ", ");
        if keys.len() == 1 {
            return self.compared(for_one).then(literals);
        }
        self.compared(for_several)
            .words("(")
            .then(literals)
            .words(")")
    }

    fn within(&self, (least, greatest): &Range) -> RedactableText {
        let is_period = matches!(self.quantity, Quantity::Month | Quantity::Day);
        if let (Some(least), Some(greatest), false) = (least, greatest, is_period) {
            if least == greatest {
                return self.compared("=").then(self.literal(least));
            }
            return self
                .compared("BETWEEN")
                .then(self.literal(least))
                .words(" AND ")
                .then(self.literal(greatest));
        }
        let from = least
            .as_ref()
            .map(|least| self.compared(">=").then(self.literal(least)));
        let to = greatest.as_ref().map(|greatest| match greatest {
            Key::Moment(start) if is_period => self
                .compared("<")
                .then(self.literal(&self.period_after(*start))),
            _ => self.compared("<=").then(self.literal(greatest)),
        });
        joined(from.into_iter().chain(to).collect(), " AND ")
    }

    /// The start of the month or day after the one that starts at `start`.
    fn period_after(&self, start: i128) -> Key {
        let days = if self.quantity == Quantity::Month {
            31
        } else {
            1
        };
        self.quantity
            .key(&Value::Local(start + days * DAY))
            .unwrap_or(Key::Moment(start))
    }
}

pub fn joined(parts: Vec<RedactableText>, separator: &str) -> RedactableText {
    parts
        .into_iter()
        .reduce(|all, part| all.words(separator).then(part))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sql(column: &str, quantity: Quantity, keys: Keys, passes_null: bool) -> String {
        Writer {
            column,
            quantity,
            dialect: Dialect::DuckDb,
        }
        .sql(&Test { keys, passes_null })
        .to_string()
    }

    #[test]
    fn names_and_text_are_quoted_where_they_need_it() {
        let keys = ["a", "it's"].map(|text| Key::Text(text.into())).to_vec();
        assert_eq!(
            sql(
                "region",
                Quantity::Value,
                Keys::Among(keys[..1].to_vec()),
                false
            ),
            "region = 'a'"
        );
        assert_eq!(
            sql("order", Quantity::Value, Keys::AllBut(keys), true),
            r#"("order" NOT IN ('a', 'it''s') OR "order" IS NULL)"#
        );
    }

    #[test]
    fn a_month_ends_before_the_next_one_starts() {
        let february = Quantity::Month.key(&moment::parse_moment("2024-02-17 10:00").unwrap());
        assert_eq!(
            sql(
                "paid",
                Quantity::Month,
                Keys::Within(vec![(february.clone(), february)]),
                false
            ),
            "paid >= '2024-02-01' AND paid < '2024-03-01'"
        );
    }
}
