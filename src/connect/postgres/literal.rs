//! Values as PostgreSQL's literals.

use crate::value::Value;

/// A literal of no type, which the server reads as whatever type it is compared with or cast to.
pub fn literal(value: &Value) -> String {
    if value.is_null() {
        return "NULL".to_owned();
    }
    format!(
        "E'{}'",
        input_text(value).replace('\\', "\\\\").replace('\'', "''")
    )
}

/// A value as the input function of its type takes it.
fn input_text(value: &Value) -> String {
    let Value::Array(items) = value else {
        return value.to_string();
    };
    let element = |item: &Value| match item {
        Value::Null | Value::Array(_) => input_text(item),
        _ => format!(
            "\"{}\"",
            item.to_string().replace('\\', "\\\\").replace('"', "\\\"")
        ),
    };
    format!(
        "{{{}}}",
        items.iter().map(element).collect::<Vec<_>>().join(",")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_stay_text() {
        assert_eq!(literal(&Value::text(r"a'b\")), r"E'a''b\\'");
        let array = Value::Array(vec![Value::text("\""), Value::Null]);
        assert_eq!(literal(&array), r#"E'{"\\"",NULL}'"#);
    }
}
