//! The constants of some SQL, which show where its behaviour may change.

use bigdecimal::{BigDecimal, ToPrimitive};
use indexmap::IndexSet;

use crate::compare::Setting;
use crate::engine::Node;
use crate::value::{Value, moment, number};

/// How many hints of each sort are kept. A longer list, as in `IN (…)`, is well served by its first
/// items.
const MAX_HINTS: usize = 150;
const MAX_TEXT_BYTES: usize = 2000;
/// How many numbers are tried as a length or a position.
const MAX_COUNTS: usize = 8;
/// Parts of the names of functions that would fill the memory if they were given a large count.
const GROWING_FUNCTIONS: [&str; 8] = [
    "repeat", "pad", "range", "series", "resize", "space", "sequence", "bar(",
];

/// The constants found so far, by their sort.
///
/// A constant may play any part, so each is tried as a value, a length, a pattern and a path.
#[derive(Default)]
pub struct Hints {
    pub texts: IndexSet<String>,
    pub numbers: IndexSet<BigDecimal>,
    /// Nanoseconds from 1970.
    pub moments: IndexSet<i128>,
    /// Lengths of time and times of day, in nanoseconds.
    pub durations: IndexSet<i128>,
    /// Whether a number may be how often the SQL repeats something.
    pub numbers_must_be_small: bool,
}

impl Hints {
    /// Adds the constants of a setting.
    ///
    /// Both its tree and its literals are read. Only `tree` has the values of constant calls, such
    /// as `chr(9)`, and only the literals include those inside lambdas.
    pub fn add_setting(&mut self, setting: &Setting, tree: Option<&Node>) {
        for node in tree.into_iter().flat_map(Node::all) {
            if let Some(constant) = &node.constant {
                self.add(constant);
            }
        }
        let sql = setting.written.text.to_lowercase();
        let may_use_codes = sql.contains("chr") || sql.contains("char");
        for literal in &setting.expression.literals {
            let Some(exact) = number::parse(literal) else {
                self.add(&Value::text(literal));
                continue;
            };
            // The number may be the code of a character.
            if may_use_codes && let Some(character) = exact.to_u32().and_then(char::from_u32) {
                self.add_text(&String::from(character));
            }
            self.add(&Value::Number(exact));
        }
        self.numbers_must_be_small |= GROWING_FUNCTIONS.iter().any(|name| sql.contains(name));
    }

    /// Adds a value, any values inside it, and the number or time that a text spells.
    pub fn add(&mut self, value: &Value) {
        match value {
            Value::Text(text) => {
                self.add_text(text);
                let typed = number::parse(text)
                    .map(Value::Number)
                    .or_else(|| moment::parse_moment(text))
                    .or_else(|| moment::parse_interval(text));
                if let Some(typed) = typed {
                    self.add(&typed);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.add(item);
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    self.add_text(name);
                    self.add(member);
                }
            }
            Value::Json(inner) => {
                self.add_text(&value.to_string());
                self.add(inner);
            }
            &Value::Interval {
                months,
                days,
                nanos,
            } if self.durations.len() < MAX_HINTS => {
                self.durations
                    .insert((i128::from(months) * 30 + i128::from(days)) * moment::DAY + nanos);
            }
            Value::Time(nanos) if self.durations.len() < MAX_HINTS => {
                self.durations.insert((*nanos).into());
            }
            Value::Uuid(_) => self.add_text(&value.to_string()),
            _ => {
                if let Some(exact) = value.decimal()
                    && is_usable(&exact)
                    && self.numbers.len() < MAX_HINTS
                {
                    self.numbers.insert(exact);
                }
                if let Some(nanos) = value.wall_nanos()
                    && self.moments.len() < MAX_HINTS
                {
                    self.moments.insert(nanos);
                }
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        if !text.is_empty() && text.len() <= MAX_TEXT_BYTES && self.texts.len() < MAX_HINTS {
            self.texts.insert(text.to_owned());
        }
    }

    /// The first few numbers that could be a length or a position, and are at most `limit`.
    pub fn counts(&self, limit: usize) -> Vec<usize> {
        self.numbers
            .iter()
            .filter(|exact| exact.is_integer())
            .filter_map(|exact| exact.abs().to_usize())
            .filter(|count| (1..=limit).contains(count))
            .take(MAX_COUNTS)
            .collect()
    }
}

/// Whether a number is of a size worth trying. Arithmetic on one such as 1e100000 would take long,
/// and no column could hold it.
fn is_usable(exact: &BigDecimal) -> bool {
    let (_, exponent) = number::significant(exact);
    exponent.abs() <= 310 && exact.digits() <= 80
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_the_size_of_a_whole_number_within_the_limit() {
        let mut hints = Hints::default();
        for text in ["3", "-4", "2.5", "0", "11"] {
            hints.add(&Value::text(text));
        }
        assert_eq!(hints.counts(10), [3, 4]);
    }
}
