//! JSON to values and back, keeping every digit and every repeated member.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{MAX_DEPTH, Value, number};

/// Why text is not JSON that can be compared.
#[derive(Debug)]
pub enum JsonError {
    Syntax(serde_json::Error),
    TooDeep,
    LongNumber,
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            JsonError::Syntax(cause) => cause.fmt(f),
            JsonError::TooDeep => {
                write!(f, "nesting is deeper than the limit of {MAX_DEPTH} levels")
            }
            JsonError::LongNumber => write!(
                f,
                "a number is past the limit of {} digits",
                number::MAX_DIGITS
            ),
        }
    }
}

impl From<serde_json::Error> for JsonError {
    fn from(cause: serde_json::Error) -> Self {
        JsonError::Syntax(cause)
    }
}

pub fn parse(text: &str) -> Result<Value, JsonError> {
    from_raw(serde_json::from_str(text)?)
}

pub fn from_raw(raw: &RawValue) -> Result<Value, JsonError> {
    nested(raw, 0)
}

/// Takes one level at a time, since serde hands over a number only after rounding it to a double.
fn nested(raw: &RawValue, depth: usize) -> Result<Value, JsonError> {
    let text = raw.get();
    Ok(match text.as_bytes().first() {
        Some(b'[' | b'{') if depth >= MAX_DEPTH => return Err(JsonError::TooDeep),
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            Value::Array(
                items
                    .into_iter()
                    .map(|item| nested(item, depth + 1))
                    .collect::<Result<_, _>>()?,
            )
        }
        Some(b'{') => {
            let members = serde_json::Deserializer::from_str(text)
                .deserialize_map(Members)?
                .into_iter();
            let member = |(name, raw)| Ok((name, nested(raw, depth + 1)?));
            Value::Object(members.map(member).collect::<Result<_, JsonError>>()?)
        }
        Some(b'"') => Value::Text(serde_json::from_str(text)?),
        Some(b't' | b'f') => Value::Boolean(text == "true"),
        Some(b'n') => Value::Null,
        _ => Value::Number(number::parse(text).ok_or(JsonError::LongNumber)?),
    })
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// JSON for `value`. What JSON has no type for is written as a string of its usual spelling.
pub fn spell(value: &Value) -> String {
    spell_with(value, &|_| None)
}

/// As [`spell`], but `special` may give the JSON for a value first.
pub fn spell_with(value: &Value, special: &dyn Fn(&Value) -> Option<String>) -> String {
    let mut out = String::new();
    write(value, special, &mut out);
    out
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn write(value: &Value, special: &dyn Fn(&Value) -> Option<String>, out: &mut String) {
    if let Some(text) = special(value) {
        return out.push_str(&text);
    }
    match value {
        Value::Null | Value::Absent => out.push_str("null"),
        Value::Json(inner) => write(inner, special, out),
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                write(item, special, out);
            }
            out.push(']');
        }
        Value::Object(members) => {
            out.push('{');
            for (index, (name, member)) in members.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                out.push_str(&quoted(name));
                out.push(':');
                write(member, special, out);
            }
            out.push('}');
        }
        Value::Boolean(_) | Value::Number(_) => out.push_str(&value.to_string()),
        Value::Real(real) if real.is_finite() => out.push_str(&value.to_string()),
        Value::Float(float) if float.is_finite() => out.push_str(&value.to_string()),
        other => out.push_str(&quoted(&other.to_string())),
    }
}
