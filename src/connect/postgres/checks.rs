//! Values as literals, and hard values that the server sends back for the connection gate.

use super::decode::Decoder;
use super::rows::Copy;
use crate::base::Result;
use crate::stage::BatchWriter;
use crate::value::Value;

/// A value as the input function of its type takes it.
fn input_text(value: &Value) -> String {
    let element = |item: &Value| match item {
        Value::Null | Value::Array(_) => input_text(item),
        _ => format!(
            "\"{}\"",
            item.to_string().replace('\\', "\\\\").replace('"', "\\\"")
        ),
    };
    match value {
        Value::Array(items) => format!(
            "{{{}}}",
            items.iter().map(element).collect::<Vec<_>>().join(",")
        ),
        other => other.to_string(),
    }
}

pub fn literal(value: &Value) -> String {
    if value.is_null() {
        "NULL".to_owned()
    } else {
        format!(
            "E'{}'",
            input_text(value).replace('\\', "\\\\").replace('\'', "''")
        )
    }
}

impl Copy {
    pub(super) fn send_back(
        &self,
        pick: usize,
        values: &[Value],
        out: &mut BatchWriter,
    ) -> Result<Vec<Value>> {
        let (session, (column, sent)) = (&self.server.session, &self.columns[pick]);
        let cast = |value: &Value| format!("{}::{}", literal(value), sent.base_name);
        // A server's encoding or version may have no room for a value, and then no row holds it either.
        let is_taken = |values: &[Value]| {
            session
                .query(
                    &format!(
                        "SELECT {} IS NULL",
                        values
                            .iter()
                            .map(cast)
                            .collect::<Vec<_>>()
                            .join(" IS NULL, ")
                    ),
                    &[],
                )
                .is_ok()
        };
        let taken: Vec<Value> = if is_taken(values) {
            values.to_vec()
        } else {
            values
                .chunks(1)
                .filter(|one| is_taken(one))
                .flatten()
                .cloned()
                .collect()
        };
        let rows: Vec<String> = taken
            .iter()
            .enumerate()
            .map(|(place, value)| format!("({place}, {})", cast(value)))
            .collect();
        let wires = [(column.name.as_str(), &sent.wire)];
        let mut decoder = Decoder::new(&wires);
        let from = format!(
            "(VALUES {}) AS sent (place, v) ORDER BY place",
            rows.join(", ")
        );
        session.copy(&sent.select_made_up("v"), &from, |message| {
            decoder.message(message, out)
        })?;
        decoder.finish().map(|()| taken)
    }
}
