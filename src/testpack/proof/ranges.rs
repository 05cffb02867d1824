//! The domain of an expression, from those of its columns. Whatever is not known here gets all of
//! its type.

use std::collections::BTreeMap;

use super::domain::{Domain, Form, HEX, Numbers, Texts, Values, common_tick};
use super::formats::DateFormat;
use crate::engine::{Node, Operation};
use crate::sql::Dialect;
use crate::value::{Type, Value, moment, number};

/// These give NULL only if an argument is NULL.
const NULL_ONLY_FOR_NULL: [&str; 32] = [
    "cast", "+", "-", "*", "||", "concat", "abs", "round", "lower", "upper", "trim", "ltrim",
    "rtrim", "left", "replace", "reverse", "length", "hex", "md5", "sha1", "sha256", "strftime",
    "epoch_us", "not", "and", "or", "=", "<>", "<", "<=", ">", ">=",
];
const NEVER_NULL: [&str; 4] = [
    "is null",
    "is not null",
    "is distinct from",
    "is not distinct from",
];
pub const COALESCE: [&str; 3] = ["coalesce", "ifnull", "nvl"];

/// The domains of the columns that some SQL reads.
#[derive(Clone)]
pub struct Ranges {
    pub dialect: Dialect,
    pub columns: BTreeMap<usize, Domain>,
}

impl Ranges {
    pub fn of(&self, node: &Node) -> Domain {
        let by_type = Values::of_type(node.value_type.as_ref());
        let known = match (&node.operation, &node.constant) {
            (_, Some(constant)) => return Domain::of_constant(constant, node.value_type.as_ref()),
            (Operation::Column(index), _) => self.columns.get(index).cloned(),
            (Operation::Call(_), _) => {
                let arguments: Vec<Domain> = node
                    .arguments
                    .iter()
                    .map(|argument| self.of(argument))
                    .collect();
                let values = self.values(node, &arguments).unwrap_or(by_type.clone());
                Some(Domain {
                    values,
                    nullable: self.is_nullable(node.name(), &arguments),
                })
            }
            (Operation::Opaque, _) => None,
        };
        match known {
            Some(domain) if domain.values.is_like(&by_type) => domain,
            Some(Domain { nullable, .. }) => Domain {
                values: by_type,
                nullable,
            },
            None => Domain {
                values: by_type,
                nullable: true,
            },
        }
    }

    fn is_nullable(&self, name: &str, arguments: &[Domain]) -> bool {
        let mut nullable = arguments.iter().map(|argument| argument.nullable);
        match name {
            _ if NEVER_NULL.contains(&name) => false,
            _ if COALESCE.contains(&name) => nullable.all(|is_nullable| is_nullable),
            "concat" if self.dialect == Dialect::DuckDb => false,
            "concat_ws" => nullable.next().unwrap_or(true),
            "case" | "if" => results(arguments).any(|result| result.nullable),
            // Some casts of JSON's null give NULL.
            "cast"
                if arguments
                    .iter()
                    .any(|argument| matches!(argument.values, Values::Json | Values::Unknown)) =>
            {
                true
            }
            _ => !NULL_ONLY_FOR_NULL.contains(&name) || nullable.any(|is_nullable| is_nullable),
        }
    }

    fn values(&self, node: &Node, arguments: &[Domain]) -> Option<Values> {
        let first = &arguments.first()?.values;
        match (node.name(), node.value_type.as_ref()?) {
            (name, _) if COALESCE.contains(&name) => either(node, arguments.iter()),
            ("case" | "if", _) => either(node, results(arguments)),
            ("nullif", _) => either(node, arguments.iter().take(1)),
            (_, Type::Text { .. }) => self.texts(node, arguments).map(Values::Text),
            ("cast" | "try_cast", _) if is_kept(first, node) => Some(first.clone()),
            (_, Type::Integer { .. } | Type::Decimal(_)) => {
                numbers(node, arguments).map(Values::Exact)
            }
            (_, Type::Timestamp { .. }) => tick(node, arguments).map(Values::Timestamp),
            _ => None,
        }
    }

    fn texts(&self, node: &Node, arguments: &[Domain]) -> Option<Texts> {
        let part = |place: usize| spelled(&node.arguments[place], &arguments[place].values);
        let hex = |length: u64| Texts::spelled_with(HEX, length, Some(length));
        Some(match node.name() {
            "cast" | "try_cast" => part(0),
            "||" | "concat" => {
                let mut joined = Texts::of("");
                for (place, argument) in arguments.iter().enumerate() {
                    let is_skipped = argument.nullable
                        && node.name() == "concat"
                        && self.dialect == Dialect::DuckDb;
                    joined = joined.then(&if is_skipped {
                        part(place).union(&Texts::of(""))
                    } else {
                        part(place)
                    });
                }
                joined
            }
            "md5" => hex(32),
            "sha1" => hex(40),
            "sha256" => hex(64),
            "sha2" => Texts::spelled_with(HEX, 56, Some(128)),
            "hex" | "to_hex" => Texts::spelled_with(&HEX.to_uppercase(), 0, None),
            "trim" | "ltrim" | "rtrim" | "left" | "right" | "substr" | "substring"
                if node.arguments[0].value_type == Some(Type::TEXT) =>
            {
                part(0).parts()
            }
            "replace" if arguments.len() == 3 => {
                let alphabet = part(0)
                    .alphabet
                    .zip(part(2).alphabet)
                    .map(|(own, added)| &own | &added);
                Texts {
                    alphabet,
                    ..Texts::default()
                }
            }
            "lower" | "lcase" => with_case(&part(0), |character| character.to_ascii_lowercase())?,
            "upper" | "ucase" => with_case(&part(0), |character| character.to_ascii_uppercase())?,
            "strftime" | "date_format" => {
                let Some(Value::Text(format)) = &node.arguments.get(1)?.constant else {
                    return None;
                };
                DateFormat::parse(format, self.dialect)?.texts()
            }
            _ => return None,
        })
    }
}

/// The arguments of `case` or `if` that are results, and not conditions.
pub fn results<T>(arguments: &[T]) -> impl Iterator<Item = &T> {
    arguments.iter().skip(1).step_by(2).chain(arguments.last())
}

/// Whether each of `values` stays what it is when the engine casts it to the type of `node`, unless
/// that fails.
pub fn is_kept(values: &Values, node: &Node) -> bool {
    match (values, Values::of_type(node.value_type.as_ref())) {
        (Values::Nothing, _) => true,
        (Values::Exact(own), Values::Exact(wanted)) => {
            wanted.scale.is_some_and(|scale| own.has_at_most(scale))
        }
        (Values::Timestamp(own), Values::Timestamp(wanted))
        | (Values::Time(own), Values::Time(wanted)) => own % wanted == 0,
        // The type of the elements may differ.
        (Values::Array, _) => false,
        (_, wanted) => values.is_like(&wanted),
    }
}

/// Whether the engine gives `argument` the type of `node` with no change to any value.
///
/// A decimal with no declared scale is staged with enough digits for the data at hand, so it may
/// keep its SQL type.
pub fn arrives_whole(argument: &Node, values: &Values, node: &Node) -> bool {
    argument.value_type.is_some() && argument.value_type == node.value_type || is_kept(values, node)
}

/// The value that a constant has once the engine gives it the type of `beside`, if that is sure and
/// `=` is exact in that type. A moment comes back as a date or an instant, as `beside` is.
pub fn constant_beside(constant: &Node, beside: &Node) -> Option<Value> {
    let (value, wanted) = (constant.constant.as_ref()?, beside.value_type.as_ref()?);
    match (value, wanted) {
        (Value::Null, _) | (Value::Boolean(_), Type::Boolean) => Some(value.clone()),
        (Value::Text(_), Type::Text { .. }) if constant.value_type == Some(Type::TEXT) => {
            Some(value.clone())
        }
        (Value::Number(exact), _) => {
            (number::fraction_digits(exact) <= type_scale(beside)?).then(|| value.clone())
        }
        (
            _,
            Type::Timestamp {
                digits: Some(9), ..
            },
        ) => None,
        (Value::Text(text), Type::Date | Type::Timestamp { .. }) => {
            let moment = moment::parse_moment(text)
                .filter(|moment| *wanted != Type::Date || matches!(moment, Value::Date(_)))?;
            wanted
                .store(&moment)
                .filter(|moment| moment.wall_nanos().is_some())
        }
        (
            Value::Date(_) | Value::Local(_) | Value::Instant(_),
            Type::Date | Type::Timestamp { .. },
        ) => wanted.store(value),
        _ => None,
    }
}

/// The values of a node that gives one of `choices`.
fn either<'a>(node: &Node, choices: impl Iterator<Item = &'a Domain>) -> Option<Values> {
    let all = choices.fold(
        Domain {
            values: Values::Nothing,
            nullable: false,
        },
        |all, each| all.union(each),
    );
    let is_open = all
        .values
        .numbers()
        .is_some_and(|numbers| numbers.scale.is_none());
    (is_open || is_kept(&all.values, node)).then_some(all.values)
}

/// The text that a cast makes of `values`, which are those of `node`.
fn spelled(node: &Node, values: &Values) -> Texts {
    match values {
        Values::Text(texts) => texts.clone(),
        Values::Exact(numbers) if is_integer(node) => {
            let longest =
                number::whole_digits(&numbers.largest()).max(1) + i64::from(numbers.least < 0);
            Texts {
                form: Form::Integer,
                ..Texts::spelled_with("-0123456789", 1, Some(longest.unsigned_abs()))
            }
        }
        Values::Exact(_) => Texts::spelled_with("+-.0123456789E", 1, None),
        Values::Real | Values::Float => Texts::spelled_with("+-.0123456789EeINafinty", 1, None),
        Values::Boolean => Texts::spelled_with("truefals", 4, Some(5)),
        Values::Date | Values::Timestamp(_) | Values::Time(_) => {
            Texts::spelled_with("+-.0123456789: (BC)", 8, None)
        }
        Values::Uuid => Texts {
            form: Form::Uuid,
            ..Texts::spelled_with(&format!("{HEX}-"), 36, Some(36))
        },
        _ => Texts::default(),
    }
}

/// Whether the engine writes it with no point.
pub fn is_integer(node: &Node) -> bool {
    type_scale(node) == Some(0)
}

fn type_scale(node: &Node) -> Option<i64> {
    Values::of_type(node.value_type.as_ref()).numbers()?.scale
}

/// Outside ASCII, a change of case may change the length.
fn with_case(texts: &Texts, change: fn(&char) -> char) -> Option<Texts> {
    let alphabet = texts
        .alphabet
        .as_ref()
        .filter(|alphabet| alphabet.iter().all(char::is_ascii))?;
    let alphabet = Some(alphabet.iter().map(change).collect());
    Some(Texts {
        alphabet,
        prefix: String::new(),
        suffix: String::new(),
        ..texts.clone()
    })
}

/// Whether a sum, difference or product is of exact numbers, and its type has room for every digit.
/// Both engines fail on overflow, but Spark drops fraction digits from a decimal that would pass
/// 38.
pub fn is_exact_arithmetic(node: &Node, arguments: &[Domain]) -> bool {
    let mut scales = Vec::new();
    for (argument, domain) in node.arguments.iter().zip(arguments) {
        let (Some(numbers), Some(of_type)) = (domain.values.numbers(), type_scale(argument)) else {
            return false;
        };
        scales.push(numbers.scale.map_or(of_type, |own| own.min(of_type)));
    }
    let needed = if node.name() == "*" {
        scales.iter().sum()
    } else {
        scales.into_iter().max().unwrap_or(0)
    };
    type_scale(node).is_some_and(|scale| scale >= needed)
}

fn numbers(node: &Node, arguments: &[Domain]) -> Option<Numbers> {
    let between = |least: i64, most: i64| Numbers {
        least: least.into(),
        most: most.into(),
        scale: Some(0),
    };
    let first = match (node.name(), &arguments[0].values) {
        ("cast" | "try_cast", Values::Boolean) => return Some(between(0, 1)),
        ("length" | "len", Values::Text(texts)) => {
            return Some(between(
                0,
                texts
                    .longest
                    .and_then(|longest| longest.try_into().ok())
                    .unwrap_or(i64::MAX),
            ));
        }
        (_, values) => values.numbers()?,
    };
    match (node.name(), arguments) {
        ("+" | "-" | "*", _) if !is_exact_arithmetic(node, arguments) => None,
        ("+", [_]) => Some(first.clone()),
        ("-", [_]) => Some(Numbers {
            least: -first.most.clone(),
            most: -first.least.clone(),
            scale: first.scale,
        }),
        (operator @ ("+" | "-" | "*"), [_, second]) => {
            Some(arithmetic(operator, first, second.values.numbers()?))
        }
        ("abs", [_]) => Some(Numbers {
            least: 0.into(),
            most: first.largest(),
            scale: first.scale,
        }),
        ("round" | "trunc" | "bround" | "round_even", _) => {
            let digits = node
                .arguments
                .get(1)
                .map_or(Some(0), whole_number)
                .filter(|digits| *digits >= 0)?;
            let scale = Some(first.scale.map_or(digits, |own| own.min(digits)));
            Some(Numbers {
                least: &first.least - 1,
                most: &first.most + 1,
                scale,
            })
        }
        _ => None,
    }
}

fn arithmetic(operator: &str, left: &Numbers, right: &Numbers) -> Numbers {
    let mut corners = Vec::new();
    for one in [&left.least, &left.most] {
        for other in [&right.least, &right.most] {
            corners.push(match operator {
                "+" => one + other,
                "-" => one - other,
                _ => one * other,
            });
        }
    }
    corners.sort();
    // Multiplying by 100 takes two digits from behind the point.
    let scale_of = |numbers: &Numbers| match numbers.least == numbers.most && operator == "*" {
        true => Some(numbers.least.normalized().fractional_digit_count()),
        false => numbers.scale,
    };
    let scale = scale_of(left).zip(scale_of(right)).map(|(left, right)| {
        if operator == "*" {
            left + right
        } else {
            left.max(right)
        }
    });
    Numbers {
        least: corners[0].clone(),
        most: corners[3].clone(),
        scale,
    }
}

/// The value of a constant that is a whole number of a size that a count or a number of digits can
/// have.
pub fn whole_number(node: &Node) -> Option<i64> {
    let Some(Value::Number(exact)) = node.constant.as_ref().filter(|_| is_integer(node)) else {
        return None;
    };
    bigdecimal::ToPrimitive::to_i32(exact).map(i64::from)
}

/// The nanoseconds of a unit of `date_trunc` that is a day or less.
pub fn unit(node: &Node) -> Option<i128> {
    let Some(Value::Text(name)) = &node.constant else {
        return None;
    };
    Some(match name.to_lowercase().trim_end_matches('s') {
        "microsecond" => moment::MICROSECOND,
        "millisecond" => moment::MILLISECOND,
        "second" => moment::SECOND,
        "minute" => moment::MINUTE,
        "hour" => moment::HOUR,
        "day" => moment::DAY,
        _ => return None,
    })
}

/// The nanoseconds of a constant interval that has no months. In UTC, every day is as long.
pub fn duration(node: &Node) -> Option<i128> {
    match node.constant {
        Some(Value::Interval {
            months: 0,
            days,
            nanos,
        }) => Some(i128::from(days) * moment::DAY + nanos),
        _ => None,
    }
}

fn tick(node: &Node, arguments: &[Domain]) -> Option<i128> {
    match (node.name(), &node.arguments[..]) {
        ("cast" | "try_cast", _) if arguments[0].values == Values::Date => Some(moment::DAY),
        ("date_trunc", [name, _]) => unit(name),
        ("+" | "-", [_, shift]) => Some(common_tick(arguments[0].values.tick()?, duration(shift)?)),
        // The offset of every zone is in whole seconds.
        ("timezone", [_, _]) => Some(common_tick(arguments[1].values.tick()?, moment::SECOND)),
        _ => None,
    }
}
