//! Values to plant: hard ones of each type, and ones around the literals of a setting.

use bigdecimal::BigDecimal;

use crate::testpack::kinds::{LONG_TEXT, shifted};
use crate::value::{Digits, Kind, Spelling, Type, Value, moment, number, read};

/// What is planted where a type sets no limit.
const OPEN_DIGITS: Digits = Digits {
    precision: 27,
    scale: 9,
};
const OPEN_TIME_DIGITS: u8 = 6;

/// The smallest step between numbers that is planted.
pub fn step(value_type: &Type) -> BigDecimal {
    number::scaled(1, digits(value_type).scale)
}

pub fn tick(value_type: &Type) -> i128 {
    match value_type {
        Type::Date => moment::DAY,
        Type::Timestamp { digits, .. } | Type::Time { digits } => {
            moment::tick(digits.or(Some(OPEN_TIME_DIGITS)))
        }
        _ => moment::MICROSECOND,
    }
}

fn digits(value_type: &Type) -> Digits {
    match value_type {
        Type::Decimal(Some(digits)) => *digits,
        Type::Integer { most, .. } => Digits {
            precision: i64::from(most.max(&1).ilog10()).clamp(1, 18),
            scale: 0,
        },
        Type::Real => Digits {
            precision: 6,
            scale: 4,
        },
        Type::Float => Digits {
            precision: 15,
            scale: 9,
        },
        _ => OPEN_DIGITS,
    }
}

fn random_digits(count: i64, random: &mut fastrand::Rng) -> String {
    (0..count).map(|_| random.char('1'..='8')).collect()
}

/// Values that each suit some kind of error. Those that a column cannot hold are dropped later.
pub fn hard(value_type: &Type, random: &mut fastrand::Rng) -> Vec<Value> {
    let spelled = |texts: &[&str]| -> Vec<Value> {
        texts
            .iter()
            .filter_map(|text| read(text, &value_type.opened(), Spelling::Cell))
            .collect()
    };
    let mut values = match value_type {
        Type::Integer { .. } | Type::Decimal(_) | Type::Real | Type::Float => {
            let Digits { precision, scale } = digits(value_type);
            let mut digits = |whole: i64| {
                format!(
                    "{}e{}",
                    random_digits((whole + scale).clamp(1, precision), random),
                    -scale
                )
            };
            let (small, wide) = (digits(2), digits(precision - scale));
            spelled(&[
                &small,
                &format!("-{small}"),
                &wide,
                &format!("-{wide}"),
                "7",
                "0",
                "-1",
                "1.5",
                "12.345",
                "16777217",
                "3000000019",
                "9007199254740993",
                "NaN",
                "Infinity",
            ])
        }
        Type::Date | Type::Timestamp { .. } | Type::Time { .. } | Type::Interval => {
            let texts = match value_type {
                Type::Date => &["2024-03-07", "1969-12-31", "9999-12-31", "infinity"][..],
                Type::Time { .. } => &["09:41:27.638214", "23:59:30", "00:00:00"],
                Type::Interval => &["1 mon 2 days 09:41:27.638214", "00:00:00"],
                _ => &[
                    "2024-03-07T09:41:27.638214Z",
                    "2024-11-02T23:59:30Z",
                    "2024-03-07",
                    "1969-12-31T18:20:05.25Z",
                    "9999-12-31",
                    "infinity",
                ],
            };
            let fitted = |value: Value| {
                shifted(
                    &value,
                    -crate::testpack::kinds::nanos(&value)
                        .unwrap_or(0)
                        .rem_euclid(tick(value_type)),
                )
                .unwrap_or(value)
            };
            spelled(texts).into_iter().map(fitted).collect()
        }
        Type::Enum(labels) => labels.iter().take(8).map(Value::text).collect(),
        Type::ServerText => Vec::new(),
        Type::Text { .. } | Type::Untyped | Type::Any => {
            let length = if let Type::Text {
                length: Some(length),
                ..
            } = value_type
            {
                LONG_TEXT.min(*length as usize)
            } else {
                LONG_TEXT
            };
            let long: String = "Long text. "
                .chars()
                .cycle()
                .take(length.saturating_sub(1))
                .chain(['Z'])
                .collect();
            let code = format!("k{}", random_digits(4, random));
            spelled(&[
                &code, "Ab", " a ", "Zoë", "é", "a🙂", "a\r\nb", "a  b", "a\u{a0}b", "'a\"",
                "a\\b", "1-2.3", "007", "0", "", "NULL", "N/A", &long,
            ])
        }
        Type::Boolean => spelled(&["false", "true"]),
        Type::Uuid => vec![Value::Uuid(random.u128(..)), Value::Uuid(0)],
        Type::ObjectId => vec![Value::ObjectId(std::array::from_fn(|_| random.u8(..)))],
        Type::Binary => spelled(&["\\xc3280aff0041", "\\x"]),
        Type::Json => spelled(&[
            r#"{"id":12345678901234567891,"note":null,"Name":" Zoë"}"#,
            "[3,1,1,2.5]",
            "[]",
            "{}",
        ]),
        Type::Array(element) => {
            let items: Vec<Value> = hard(element, random)
                .iter()
                .filter_map(|item| element.store(item))
                .filter(|item| !item.is_null())
                .take(2)
                .collect();
            let repeated = items.iter().chain(items.last()).cloned().collect();
            vec![Value::Array(repeated), Value::Array(Vec::new())]
        }
    };
    values.extend([Value::Null, Value::Absent]);
    values
}

/// Values at and past a literal of some SQL, whatever part it plays there: a value, a length or a number of digits.
pub fn around(literal: &str, value_type: &Type) -> Vec<Value> {
    let own = read(literal, &value_type.opened(), Spelling::Cell);
    let count = literal.parse::<usize>().ok();
    let mut values: Vec<Value> = own.iter().cloned().collect();
    match (&own, value_type.kind()) {
        (_, Kind::Text) => {
            let plain = literal.replace(['%', '^', '$'], "");
            values.extend(
                [
                    format!("a{literal}b"),
                    format!("{plain}a"),
                    format!("a{plain}"),
                    plain,
                    "ab".to_owned(),
                    "a".to_owned(),
                ]
                .map(Value::Text),
            );
            let lengths = count
                .filter(|count| (1..=1_000_000).contains(count))
                .into_iter()
                .flat_map(|count| [count - 1, count, count + 1]);
            values.extend(
                lengths.flat_map(|length| {
                    ["a", "b"].map(|last| Value::Text("a".repeat(length) + last))
                }),
            );
        }
        (Some(value), _) if let Some(number) = value.decimal() => {
            let steps = [step(value_type), 1.into(), number.clone()];
            values.extend(
                steps
                    .into_iter()
                    .flat_map(|step| [&number + &step, &number - &step, -&number - step])
                    .map(Value::Number),
            );
            values.extend(
                count
                    .filter(|count| *count <= 38)
                    .into_iter()
                    .flat_map(|count| {
                        [1, 4].map(|last| Value::Number(number::scaled(last, count as i64 + 1) + 1))
                    }),
            );
        }
        (Some(value), _) => values.extend(
            [tick(value_type), moment::DAY]
                .into_iter()
                .flat_map(|far| [far, -far])
                .filter_map(|far| shifted(value, far)),
        ),
        // A year, as in `year(placed) >= 2020`.
        (None, _) if literal.len() == 4 && count.is_some() => {
            values = around(&format!("{literal}-01-01"), value_type)
        }
        _ => {}
    }
    values
}

/// What a column of this type can store of the hard values and of its own extremes, for testing a connection.
pub fn hard_values(value_type: &Type) -> Vec<Value> {
    let extremes = match value_type {
        Type::Integer { least, most } => vec![least.to_string(), most.to_string()],
        Type::Decimal(Some(Digits { precision, scale })) => {
            vec![
                format!("-{}e{}", "9".repeat(*precision as usize), -scale),
                format!("1e{}", -scale),
            ]
        }
        Type::Decimal(None) => vec![format!("{0}.{0}", "1234567890".repeat(5))],
        Type::Real | Type::Float => [
            "3.4028235e38",
            "1e-45",
            "1234567.9",
            "0.30000000000000004",
            "1.7976931348623157e308",
            "5e-324",
        ]
        .map(String::from)
        .to_vec(),
        _ => ["0001-01-01", "1582-10-10", "2038-01-19T03:14:07"]
            .map(String::from)
            .to_vec(),
    };
    let extremes = extremes
        .iter()
        .filter_map(|text| read(text, &value_type.opened(), Spelling::Cell))
        .filter(|value| value.kind() != Kind::Text);
    let all = hard(value_type, &mut fastrand::Rng::with_seed(1))
        .into_iter()
        .chain(extremes);
    all.filter_map(|value| value_type.store(&value)).collect()
}
