//! The constants of some SQL, which show where its behaviour may change.

use bigdecimal::{BigDecimal, ToPrimitive};
use indexmap::IndexSet;

use crate::compare::Setting;
use crate::engine::Node;
use crate::value::{Value, moment, number};

/// Of each sort. A longer list, as in `IN (…)`, is well served by its first items.
const MAX_HINTS: usize = 150;
const MAX_TEXT_BYTES: usize = 2000;
/// With a large count, these would fill the memory.
const GROWING: [&str; 8] = [
    "repeat", "pad", "range", "series", "resize", "space", "sequence", "bar(",
];

/// A constant may play any part, so each is tried as a value, a length, a pattern and a path.
#[derive(Default)]
pub struct Hints {
    pub texts: IndexSet<String>,
    pub numbers: IndexSet<BigDecimal>,
    /// Nanoseconds from 1970.
    pub moments: IndexSet<i128>,
    pub durations: IndexSet<i128>,
    /// A number may be how often the SQL repeats something.
    pub numbers_must_be_small: bool,
}

impl Hints {
    /// `tree` has the values of constant calls, such as `chr(9)`. The setting has the literals inside lambdas too.
    pub fn add_setting(&mut self, setting: &Setting, tree: Option<&Node>) {
        for node in tree.into_iter().flat_map(Node::all) {
            node.constant.iter().for_each(|constant| self.add(constant));
        }
        let sql = setting.written.text.to_lowercase();
        for literal in &setting.expression.literals {
            match number::parse(literal) {
                Some(exact) => {
                    let character = exact
                        .to_u32()
                        .and_then(char::from_u32)
                        .filter(|_| sql.contains("chr") || sql.contains("char"));
                    self.add_text(&String::from_iter(character));
                    self.add(&Value::Number(exact));
                }
                None => self.add(&Value::text(literal)),
            }
        }
        self.numbers_must_be_small |= GROWING.iter().any(|name| sql.contains(name));
    }

    pub fn add(&mut self, value: &Value) {
        match value {
            Value::Text(text) => {
                self.add_text(text);
                let typed = number::parse(text)
                    .map(Value::Number)
                    .or_else(|| moment::parse_moment(text));
                typed
                    .or_else(|| moment::parse_interval(text))
                    .inspect(|typed| self.add(typed));
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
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
                _ = self.durations.insert((*nanos).into())
            }
            Value::Uuid(_) => self.add_text(&value.to_string()),
            _ => {
                // Arithmetic on a number such as 1e100000 would take long, and no column could hold it.
                let is_usable = |exact: &BigDecimal| {
                    number::significant(exact).1.abs() <= 310 && exact.digits() <= 80
                };
                self.numbers.extend(
                    value
                        .decimal()
                        .filter(is_usable)
                        .filter(|_| self.numbers.len() < MAX_HINTS),
                );
                self.moments.extend(
                    value
                        .wall_nanos()
                        .filter(|_| self.moments.len() < MAX_HINTS),
                );
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        if !text.is_empty() && text.len() <= MAX_TEXT_BYTES && self.texts.len() < MAX_HINTS {
            self.texts.insert(text.to_owned());
        }
    }

    /// The numbers that could be a length or a position, up to `most`.
    pub fn counts(&self, most: usize) -> Vec<usize> {
        let counts = self
            .numbers
            .iter()
            .filter(|exact| exact.is_integer())
            .filter_map(|exact| exact.abs().to_usize());
        counts
            .filter(|count| (1..=most).contains(count))
            .take(8)
            .collect()
    }
}
