//! Reading a field's `transform`, such as `trim|default:none`, and the agreements that it implies.

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

use crate::config::section::quoted;
use crate::engine::literal;
use crate::scaffold::syntax::{identifier, inline_table};

const CASTS: [&str; 5] = [
    "cast_timestamptz",
    "cast_int",
    "cast_float",
    "cast_text",
    "cast_bool",
];

/// The steps of a transform that choose to change a value, which are all but its casts.
pub fn explicit_steps(transform: Option<&str>) -> Vec<&str> {
    let mut explicit = steps(transform.unwrap_or_default());
    explicit.retain(|step| !is_cast(step));
    explicit
}

/// Whether the step is meant only to make a value fit its column. Such a step is not agreed.
fn is_cast(step: &str) -> bool {
    CASTS.contains(&step) || step.starts_with("truncate:") || step.starts_with("json_extract:")
}

/// Splits a transform into its steps at each `|` that is not inside an enum's JSON.
fn steps(transform: &str) -> Vec<&str> {
    let mut steps = Vec::new();
    let mut rest = transform.trim();
    while !rest.is_empty() {
        let skipped = enum_length(rest);
        let end = match rest[skipped..].find('|') {
            Some(offset) => skipped + offset,
            None => rest.len(),
        };
        let (step, after) = rest.split_at(end);
        let step = step.trim();
        if !step.is_empty() {
            steps.push(step);
        }
        rest = after.strip_prefix('|').unwrap_or(after).trim_start();
    }
    steps
}

/// The length of the `enum:` and its JSON that `text` starts with, or 0 if it has none.
fn enum_length(text: &str) -> usize {
    let Some(json) = text.strip_prefix("enum:") else {
        return 0;
    };
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
    match values.next() {
        Some(_) => "enum:".len() + values.byte_offset(),
        None => 0,
    }
}

/// The term that agrees to `step` on `column`, or `None` if the step cannot be carried over.
pub fn agreement_term(step: &str, column: &str) -> Option<String> {
    match step.split_once(':').unwrap_or((step, "")) {
        ("default", default) => Some(format!("null_is = {}", quoted(default))),
        ("trim", "") => Some("trim = true".to_owned()),
        ("split", separator) => {
            let sql = format!(
                "string_split({}, {})",
                identifier(column),
                literal(separator)
            );
            Some(format!("convert = {}", quoted(&sql)))
        }
        ("enum", json) => Some(format!("map = {}", enum_map(json)?)),
        _ => None,
    }
}

/// An enum's JSON object as a TOML table.
///
/// Returns `None` if it maps a value to null, or has a `*`, which would agree to losing values
/// that nobody has listed.
fn enum_map(json: &str) -> Option<String> {
    let map: IndexMap<String, Json> = serde_json::from_str(json).ok()?;
    let mut entries = Vec::new();
    for (from, to) in map {
        if from == "*" || to.is_null() {
            return None;
        }
        let text = match to {
            Json::String(text) => text,
            other => other.to_string(),
        };
        entries.push((from, text));
    }
    let entries = entries
        .iter()
        .map(|(from, to)| (from.as_str(), to.as_str()));
    Some(inline_table(entries))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_inside_an_enum_splits_nothing() {
        assert_eq!(
            explicit_steps(Some(r#"trim | enum:{"a|b": "c"} | cast_text"#)),
            ["trim", r#"enum:{"a|b": "c"}"#]
        );
    }

    #[test]
    fn an_enum_must_list_every_value() {
        assert_eq!(enum_map(r#"{"a": 1}"#).unwrap(), r#"{ a = "1" }"#);
        assert_eq!(enum_map(r#"{"a": 1, "*": 2}"#), None);
        assert_eq!(enum_map(r#"{"a": null}"#), None);
    }
}
