//! The portable forms of cells, as a server would spell them. `connect/digests.rs` defines them.

use sha2::{Digest, Sha256};

use crate::connect::digests::Form;
use crate::rows::Cell;
use crate::stage::Layout;
use crate::value::{Value, moment, number};

/// Appends the encoding of a stored cell. Returns `None` if it has none in `form`.
pub fn write_cell(cell: Cell, layout: &Layout, form: Form, out: &mut Vec<u8>) -> Option<()> {
    match cell.as_text() {
        Some(text) if form == Form::Text && layout.reading.is_none() => {
            write_text(text.as_bytes(), out);
            Some(())
        }
        _ => write_value(&layout.interpret(&cell.to_value()), form, out),
    }
}

/// The digest of a bucket with one row of `values`, if they have an encoding in `form`.
pub fn digest_of_values(salt: &[u8], values: &[&Value], form: Form) -> Option<[u8; 32]> {
    let mut encoded = salt.to_vec();
    for value in values {
        write_value(value, form, &mut encoded)?;
    }
    Some(Sha256::digest(encoded).into())
}

fn write_text(text: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(text.len().to_string().as_bytes());
    out.push(b':');
    out.extend_from_slice(text);
}

fn write_value(value: &Value, form: Form, out: &mut Vec<u8>) -> Option<()> {
    match (form, value) {
        (Form::Native, _) => return None,
        (Form::Text, Value::Null) => out.extend_from_slice(b"N:"),
        (Form::Text, Value::Text(_) | Value::Uuid(_)) => {
            write_text(value.to_string().as_bytes(), out)
        }
        _ => {
            out.extend_from_slice(spelled(value, form)?.as_bytes());
            out.push(b';');
        }
    }
    Some(())
}

fn spelled(value: &Value, form: Form) -> Option<String> {
    /// A number such as 1e100000 is short only with its exponent.
    const MAX_ZEROS: u64 = 1000;
    Some(match (form, value) {
        (_, Value::Null) => "N".to_owned(),
        (Form::Number, Value::Boolean(truth)) => u8::from(*truth).to_string(),
        (Form::Number, Value::Number(exact))
            if exact.fractional_digit_count().unsigned_abs() <= MAX_ZEROS =>
        {
            number::minimal(exact).to_plain_string()
        }
        (Form::Bytes, Value::Binary(bytes)) => hex::encode(bytes),
        (Form::Date, Value::Date(days)) => date(*days)?,
        (Form::Timestamp, Value::Local(nanos) | Value::Instant(nanos)) => {
            let days = nanos.div_euclid(moment::DAY).try_into().ok()?;
            format!("{} {}", date(days)?, time(nanos.rem_euclid(moment::DAY)))
        }
        (Form::Time, Value::Time(nanos)) => time((*nanos).into()),
        _ => return None,
    })
}

/// Servers differ in how they count and spell the years before 1.
fn date(days: i64) -> Option<String> {
    let (year, ..) = moment::civil(days);
    (year >= 1).then(|| moment::spell_date(days))
}

fn time(nanos: i128) -> String {
    let text = moment::spell_time(nanos);
    if text.contains('.') {
        text.trim_end_matches('0').to_owned()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(value: Value, form: Form) -> Option<String> {
        let mut out = Vec::new();
        write_value(&value, form, &mut out).map(|()| String::from_utf8(out).unwrap())
    }

    #[test]
    fn each_cell_shows_where_it_ends_and_whether_it_is_null() {
        let cases = [
            (Value::text("N"), Form::Text, "1:N"),
            (Value::text("é"), Form::Text, "2:é"),
            (Value::Null, Form::Text, "N:"),
            (Value::Null, Form::Bytes, "N;"),
            (
                Value::Number(number::scaled(-10_500, 3)),
                Form::Number,
                "-10.5;",
            ),
            (Value::Number(number::scaled(1, -2)), Form::Number, "100;"),
            (
                Value::Instant(-moment::SECOND / 2),
                Form::Timestamp,
                "1969-12-31 23:59:59.5;",
            ),
        ];
        for (value, form, expected) in cases {
            assert_eq!(encoded(value, form).as_deref(), Some(expected));
        }
        assert_eq!(encoded(Value::text("5"), Form::Number), None);
    }
}
