//! Reading text as a type, strictly. Text that does not read as the type stays text.

use super::{Type, Value, json, moment, number};

/// Which spellings of a value are read as that value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// A CSV cell, which has to spell its value somehow: `1.10` is 1.1.
    Cell,
    /// A text column, where the spelling is data: `1.10` is not 1.1.
    Exact,
}

/// Reads `text` as a value of `as_type`, or gives `None` if it does not spell one.
///
/// Nothing is rounded or cut to fit, and the type's limits are not checked: [`Type::store`] does
/// that. So a date type may give a timestamp, and a float type may give an exact number.
pub fn read(text: &str, as_type: &Type, spelling: Spelling) -> Option<Value> {
    match as_type {
        Type::Text { .. } | Type::Enum(_) | Type::ServerText | Type::Untyped | Type::Any => {
            Some(Value::text(text))
        }
        Type::Integer { .. } => read_number(text, spelling)
            .filter(|value| matches!(value, Value::Number(number) if number.is_integer())),
        Type::Decimal(_) => read_number(text, spelling),
        Type::Real | Type::Float => read_float(text, as_type, spelling),
        Type::Boolean => read_boolean(text),
        Type::Date | Type::Timestamp { .. } => moment::parse_moment(text),
        Type::Time { .. } => moment::parse_time(text)?.try_into().ok().map(Value::Time),
        Type::Interval => moment::parse_interval(text),
        Type::Uuid => {
            let value = Value::Uuid(uuid::Uuid::try_parse(text).ok()?.as_u128());
            check_spelling(value, text, spelling)
        }
        Type::ObjectId => {
            let value = Value::ObjectId(hex::FromHex::from_hex(object_id_digits(text)).ok()?);
            check_spelling(value, text, spelling)
        }
        Type::Binary => {
            let digits = text.strip_prefix("\\x").or(text.strip_prefix("0x"))?;
            hex::decode(digits).ok().map(Value::Binary)
        }
        Type::Json => Some(Value::Json(Box::new(json::parse(text).ok()?))),
        Type::Array(element) => read_array(text, element, spelling),
    }
}

/// Takes off the `ObjectId(…)` that `mongoexport` writes around the digits, and the shell's quotes.
fn object_id_digits(text: &str) -> &str {
    let wrapped = [
        ("ObjectId('", "')"),
        ("ObjectId(\"", "\")"),
        ("ObjectId(", ")"),
    ];
    let inside = |(before, after): (&str, &str)| text.strip_prefix(before)?.strip_suffix(after);
    wrapped.into_iter().find_map(inside).unwrap_or(text)
}

/// Gives `value`, which was read from `text`, unless only its usual spelling counts and `text` is
/// another.
fn check_spelling(value: Value, text: &str, spelling: Spelling) -> Option<Value> {
    (spelling == Spelling::Cell || value.to_string() == text).then_some(value)
}

/// Reads an exact number, NaN or an infinity.
fn read_number(text: &str, spelling: Spelling) -> Option<Value> {
    let Some(number) = number::parse(text) else {
        return read_non_finite(text, spelling);
    };
    let is_accepted = spelling == Spelling::Cell
        || (number::is_plain(text) && number::minimal(&number).to_plain_string() == text);
    is_accepted.then_some(Value::Number(number))
}

fn read_non_finite(text: &str, spelling: Spelling) -> Option<Value> {
    let is_accepted = match text {
        "NaN" | "Infinity" | "-Infinity" => true,
        "nan" | "inf" | "-inf" | "Inf" | "-Inf" => spelling == Spelling::Cell,
        _ => false,
    };
    if !is_accepted {
        return None;
    }
    text.parse().ok().map(Value::Float)
}

/// Reads a real or a double, as `as_type` says.
fn read_float(text: &str, as_type: &Type, spelling: Spelling) -> Option<Value> {
    let exact = read_number(text, Spelling::Cell)?;
    // A number that no float of this width stands for is not rounded, so it equals none of them.
    let value = match exact.decimal() {
        Some(number)
            if *as_type == Type::Real
                && let Some(real) = number::as_printed_float(&number) =>
        {
            Value::Real(real)
        }
        Some(number) => number::as_printed_float(&number).map_or(exact, Value::Float),
        None => as_type.store(&exact)?,
    };
    // A float has two usual spellings: that of its decimal, and its own, such as `1e+20`.
    if read_number(text, spelling).is_some() {
        Some(value)
    } else {
        check_spelling(value, text, spelling)
    }
}

fn read_boolean(text: &str) -> Option<Value> {
    // Six bytes are enough to tell `false` from any longer text, which then need not be copied.
    let start = text.get(..text.len().min(6))?;
    match start.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(Value::Boolean(true)),
        "false" | "f" | "0" => Some(Value::Boolean(false)),
        _ => None,
    }
}

/// Reads an array as JSON spells it, or else as PostgreSQL does.
fn read_array(text: &str, element: &Type, spelling: Spelling) -> Option<Value> {
    if let Ok(array @ Value::Array(_)) = json::parse(text) {
        return Some(typed_elements(array, element));
    }
    let (array, rest) = read_braces(text, element, spelling, 0)?;
    rest.is_empty().then_some(array)
}

/// Gives the elements of a JSON array the type `element`, where they read as it.
///
/// JSON has only strings for dates, UUIDs and the like, so those are read. It has numbers of its
/// own, so `"1"` stays text.
fn typed_elements(value: Value, element: &Type) -> Value {
    match (value, element) {
        (Value::Array(items), _) => Value::Array(
            items
                .into_iter()
                .map(|item| typed_elements(item, element))
                .collect(),
        ),
        (Value::Text(text), Type::Json | Type::Array(_) | Type::Boolean) => Value::Text(text),
        (Value::Text(text), _) if number::parse(&text).is_none() => {
            read(&text, element, Spelling::Cell).unwrap_or(Value::Text(text))
        }
        (Value::Number(number), Type::Real | Type::Float) => {
            let number = Value::Number(number);
            element.store(&number).unwrap_or(number)
        }
        (other, _) => other,
    }
}

/// Reads PostgreSQL's `{1,NULL,"a b"}` from the start of `text`, and also gives the text after it.
fn read_braces<'a>(
    text: &'a str,
    element: &Type,
    spelling: Spelling,
    depth: usize,
) -> Option<(Value, &'a str)> {
    const MAX_DIMENSIONS: usize = 6;
    if depth >= MAX_DIMENSIONS {
        return None;
    }
    let mut rest = text.strip_prefix('{')?;
    let mut items = Vec::new();
    while !rest.starts_with('}') {
        if !items.is_empty() {
            rest = rest.strip_prefix(',')?;
        }
        let (item, after) = if rest.starts_with('{') {
            read_braces(rest, element, spelling, depth + 1)?
        } else if let Some(quoted) = rest.strip_prefix('"') {
            let (item, after) = read_until_quote(quoted)?;
            (read(&item, element, spelling)?, after)
        } else {
            match rest.split_at(rest.find([',', '}'])?) {
                ("", _) => return None,
                ("NULL", after) => (Value::Null, after),
                (item, after) => (read(item, element, spelling)?, after),
            }
        };
        items.push(item);
        rest = after;
    }
    Some((Value::Array(items), &rest[1..]))
}

/// Unescapes `text` up to its closing `"`, and also gives the text after that quote.
fn read_until_quote(text: &str) -> Option<(String, &str)> {
    let mut unescaped = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some((unescaped, chars.as_str())),
            '\\' => unescaped.push(chars.next()?),
            other => unescaped.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Spelling, read};
    use crate::value::{Type, Value};

    #[test]
    fn only_a_csv_cell_may_have_trailing_zeros() {
        let decimal = Type::Decimal(None);
        assert!(read("1.10", &decimal, Spelling::Cell).is_some());
        assert!(read("1.10", &decimal, Spelling::Exact).is_none());
        assert!(read("1.1", &decimal, Spelling::Exact).is_some());
    }

    #[test]
    fn a_quoted_null_in_a_postgres_array_is_text() {
        let texts = Type::Array(Box::new(Type::TEXT));
        let items = vec![Value::Null, Value::text("NULL"), Value::text("a\",b")];
        assert_eq!(
            read(r#"{NULL,"NULL","a\",b"}"#, &texts, Spelling::Cell),
            Some(Value::Array(items))
        );
        assert_eq!(read("{a}b", &texts, Spelling::Cell), None);
    }
}
