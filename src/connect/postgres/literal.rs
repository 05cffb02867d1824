//! Values as PostgreSQL's literals.

use crate::value::{Value, moment};

/// A literal of no type, which the server reads as whatever type it is compared with or cast to.
pub fn literal(value: &Value) -> String {
    if value.is_null() {
        return "NULL".to_owned();
    }
    let mut sql = "E'".to_owned();
    for c in input_text(value).chars() {
        match c {
            '\\' => sql += "\\\\",
            '\'' => sql += "''",
            '\n' => sql += "\\n",
            // An editor may change these, and a terminal may obey them.
            _ if c.is_ascii_control() => sql += &format!("\\x{:02x}", u32::from(c)),
            _ => sql.push(c),
        }
    }
    sql + "'"
}

/// A value that is no array. The server has no year 0, and calls the year before 1 `0001 BC`.
fn scalar_text(value: &Value) -> String {
    let (days, time) = match value {
        Value::Date(days) => (*days, String::new()),
        Value::Local(nanos) | Value::Instant(nanos) => {
            let time = moment::spell_time(nanos.rem_euclid(moment::DAY));
            let zone = if matches!(value, Value::Instant(_)) {
                "+00"
            } else {
                ""
            };
            (
                nanos.div_euclid(moment::DAY) as i64,
                format!(" {time}{zone}"),
            )
        }
        _ => return value.to_string(),
    };
    match moment::civil(days) {
        (year @ 1.., month, day) => format!("{year:04}-{month:02}-{day:02}{time}"),
        (year, month, day) => format!("{:04}-{month:02}-{day:02}{time} BC", 1 - year),
    }
}

/// A value as the input function of its type takes it.
fn input_text(value: &Value) -> String {
    let Value::Array(items) = value else {
        return scalar_text(value);
    };
    let element = |item: &Value| match item {
        Value::Null | Value::Array(_) => input_text(item),
        _ => format!(
            "\"{}\"",
            scalar_text(item).replace('\\', "\\\\").replace('"', "\\\"")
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
        assert_eq!(literal(&Value::text("\r\n1")), r"E'\x0d\n1'");
    }

    #[test]
    fn the_year_0_is_1_bc() {
        let days = moment::days_from(0, 12, 31).unwrap();
        assert_eq!(literal(&Value::Date(days)), "E'0001-12-31 BC'");
        assert_eq!(literal(&Value::Date(days + 1)), "E'0001-01-01'");
    }
}
