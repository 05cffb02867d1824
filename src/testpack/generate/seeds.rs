//! Values to plant: hard ones of each type, and ones around the literals of a setting.

use bigdecimal::BigDecimal;

use crate::kinds::{LONG_TEXT, nanos, shifted};
use crate::value::{Digits, Kind, Spelling, Type, Value, moment, number, read};

/// The digits of a planted number whose type sets no limit.
const OPEN_DIGITS: Digits = Digits {
    precision: 27,
    scale: 9,
};
/// The digits after the second of a planted time whose type sets no limit.
const OPEN_TIME_DIGITS: u8 = 6;
/// The largest literal that is tried as the length of a text.
const MAX_LENGTH: usize = 1_000_000;
/// The largest literal that is tried as a number of digits.
const MAX_SCALE: usize = 38;

/// The smallest step between numbers that is planted.
pub fn step(value_type: &Type) -> BigDecimal {
    number::scaled(1, digits(value_type).scale)
}

/// The smallest step in time that is planted, in nanoseconds.
pub fn tick(value_type: &Type) -> i128 {
    match value_type {
        Type::Date => moment::DAY,
        Type::Timestamp { digits, .. } | Type::Time { digits } => {
            moment::tick(digits.or(Some(OPEN_TIME_DIGITS)))
        }
        _ => moment::MICROSECOND,
    }
}

/// How many digits a planted number of this type may have.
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

/// Reads `text` as a value of the type, without the type's limits.
fn read_open(text: &str, value_type: &Type) -> Option<Value> {
    read(text, &value_type.opened(), Spelling::Cell)
}

/// Reads those of `texts` that are values of the type.
fn read_all(texts: &[&str], value_type: &Type) -> Vec<Value> {
    texts
        .iter()
        .filter_map(|text| read_open(text, value_type))
        .collect()
}

/// Values that each suit some kind of error. Those that a column cannot hold are dropped later.
pub fn hard(value_type: &Type, random: &mut fastrand::Rng) -> Vec<Value> {
    let mut values = match value_type {
        Type::Integer { .. } | Type::Decimal(_) | Type::Real | Type::Float => {
            hard_numbers(value_type, random)
        }
        Type::Date | Type::Timestamp { .. } | Type::Time { .. } | Type::Interval => {
            hard_moments(value_type)
        }
        Type::Enum(labels) => labels.iter().take(8).map(Value::text).collect(),
        Type::ServerText => Vec::new(),
        Type::Text { .. } | Type::Untyped | Type::Any => hard_texts(value_type, random),
        Type::Boolean => read_all(&["false", "true"], value_type),
        Type::Uuid => vec![Value::Uuid(random.u128(..)), Value::Uuid(0)],
        Type::ObjectId => vec![Value::ObjectId(std::array::from_fn(|_| random.u8(..)))],
        Type::Binary => read_all(&["\\xc3280aff0041", "\\x"], value_type),
        Type::Json => {
            let object = r#"{"id":12345678901234567891,"note":null,"Name":" Zoë"}"#;
            read_all(&[object, "[3,1,1,2.5]", "[]", "{}"], value_type)
        }
        Type::Array(element) => hard_arrays(element, random),
    };
    values.extend([Value::Null, Value::Absent]);
    values
}

fn hard_numbers(value_type: &Type, random: &mut fastrand::Rng) -> Vec<Value> {
    let Digits { precision, scale } = digits(value_type);
    let mut with_whole_digits = |whole: i64| {
        let count = (whole + scale).clamp(1, precision);
        format!("{}e{}", random_digits(count, random), -scale)
    };
    let small = with_whole_digits(2);
    let wide = with_whole_digits(precision - scale);
    read_all(
        &[
            &small,
            &format!("-{small}"),
            &wide,
            &format!("-{wide}"),
            "7",
            "0",
            "-1",
            "1.5",
            "12.345",
            "16777217",         // 2^24 + 1, which a 32-bit float cannot hold.
            "3000000019",       // Past a signed 32-bit integer.
            "9007199254740993", // 2^53 + 1, which a 64-bit float cannot hold.
            "NaN",
            "Infinity",
        ],
        value_type,
    )
}

/// Dates, times, timestamps or intervals, each rounded down to the type's tick.
fn hard_moments(value_type: &Type) -> Vec<Value> {
    let texts: &[&str] = match value_type {
        Type::Date => &["2024-03-07", "1969-12-31", "9999-12-31", "infinity"],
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
    let mut values = Vec::new();
    for value in read_all(texts, value_type) {
        let excess = nanos(&value).unwrap_or(0).rem_euclid(tick(value_type));
        values.push(shifted(&value, -excess).unwrap_or(value));
    }
    values
}

fn hard_texts(value_type: &Type, random: &mut fastrand::Rng) -> Vec<Value> {
    let length = match value_type {
        Type::Text {
            length: Some(length),
            ..
        } => LONG_TEXT.min(*length as usize),
        _ => LONG_TEXT,
    };
    let long: String = "Long text. "
        .chars()
        .cycle()
        .take(length.saturating_sub(1))
        .chain(['Z'])
        .collect();
    let code = format!("k{}", random_digits(4, random));
    read_all(
        &[
            &code, "Ab", " a ", "Zoë", "é", "a🙂", "a\r\nb", "a  b", "a\u{a0}b", "'a\"", "a\\b",
            "1-2.3", "007", "0", "", "NULL", "N/A", &long,
        ],
        value_type,
    )
}

/// An array whose last item is repeated, and an empty one.
fn hard_arrays(element: &Type, random: &mut fastrand::Rng) -> Vec<Value> {
    let items: Vec<Value> = hard(element, random)
        .iter()
        .filter_map(|item| element.store(item))
        .filter(|item| !item.is_null())
        .take(2)
        .collect();
    let repeated = items.iter().chain(items.last()).cloned().collect();
    vec![Value::Array(repeated), Value::Array(Vec::new())]
}

/// Values at and past a literal of some SQL, whatever part it plays there: a value, a length or a
/// number of digits.
pub fn around(literal: &str, value_type: &Type) -> Vec<Value> {
    let as_value = read_open(literal, value_type);
    let as_count = literal.parse::<usize>().ok();
    let mut values: Vec<Value> = as_value.iter().cloned().collect();
    if value_type.kind() == Kind::Text {
        values.extend(texts_around(literal, as_count).into_iter().map(Value::Text));
    } else if let Some(value) = &as_value {
        if let Some(exact) = value.decimal() {
            let numbers = numbers_around(&exact, as_count, value_type);
            values.extend(numbers.into_iter().map(Value::Number));
        } else {
            for distance in [tick(value_type), moment::DAY] {
                values.extend(shifted(value, distance));
                values.extend(shifted(value, -distance));
            }
        }
    } else if literal.len() == 4 && as_count.is_some() {
        // The literal may be a year, as in `year(placed) >= 2020`.
        return around(&format!("{literal}-01-01"), value_type);
    }
    values
}

/// Texts that contain `literal`, and texts of about `count` characters that differ in the last.
fn texts_around(literal: &str, count: Option<usize>) -> Vec<String> {
    let plain = literal.replace(['%', '^', '$'], "");
    let mut texts = vec![
        format!("a{literal}b"),
        format!("{plain}a"),
        format!("a{plain}"),
        plain,
        "ab".to_owned(),
        "a".to_owned(),
    ];
    if let Some(count) = count
        && (1..=MAX_LENGTH).contains(&count)
    {
        for length in [count - 1, count, count + 1] {
            texts.extend(["a", "b"].map(|last| "a".repeat(length) + last));
        }
    }
    texts
}

/// Numbers on both sides of `exact`, and numbers with one digit more than `count` after the point.
fn numbers_around(exact: &BigDecimal, count: Option<usize>, value_type: &Type) -> Vec<BigDecimal> {
    let mut numbers: Vec<BigDecimal> = Vec::new();
    for distance in [step(value_type), BigDecimal::from(1), exact.clone()] {
        numbers.push(exact + &distance);
        numbers.push(exact - &distance);
        numbers.push(-exact - distance);
    }
    if let Some(count) = count
        && count <= MAX_SCALE
    {
        for last_digit in [1, 4] {
            numbers.push(number::scaled(last_digit, count as i64 + 1) + 1);
        }
    }
    numbers
}

/// What a column of this type can store of the hard values and of its own extremes. They serve to
/// test a connection.
pub fn hard_values(value_type: &Type) -> Vec<Value> {
    let mut values = hard(value_type, &mut fastrand::Rng::with_seed(1));
    for text in extremes(value_type) {
        if let Some(value) = read_open(&text, value_type)
            && value.kind() != Kind::Text
        {
            values.push(value);
        }
    }
    values
        .iter()
        .filter_map(|value| value_type.store(value))
        .collect()
}

/// The extremes of a type of number. Any other type gets dates, which it may not be able to read.
fn extremes(value_type: &Type) -> Vec<String> {
    match value_type {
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
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_is_tried_as_the_length_of_a_text() {
        let texts = texts_around("2", Some(2));
        assert_eq!(texts[6..], ["aa", "ab", "aaa", "aab", "aaaa", "aaab"]);
    }

    #[test]
    fn a_pattern_is_tried_without_its_wildcards() {
        let texts = texts_around("x%", None);
        assert_eq!(texts, ["ax%b", "xa", "ax", "x", "ab", "a"]);
    }
}
