//! What the audit asks of the server itself: hard values sent back, and sequences.

use super::decode::Decoder;
use super::rows::Copy;
use super::session::get;
use crate::base::Result;
use crate::connect::Sequence;
use crate::stage::BatchWriter;
use crate::value::Value;

/// A value as the input function of its type takes it.
fn input_text(value: &Value) -> String {
    let element = |item: &Value| match item {
        Value::Null | Value::Array(_) => input_text(item),
        _ => format!("\"{}\"", item.to_string().replace('\\', "\\\\").replace('"', "\\\"")),
    };
    match value {
        Value::Array(items) => format!("{{{}}}", items.iter().map(element).collect::<Vec<_>>().join(",")),
        other => other.to_string(),
    }
}

pub fn literal(value: &Value) -> String {
    if value.is_null() {
        "NULL".to_owned()
    } else {
        format!("E'{}'", input_text(value).replace('\\', "\\\\").replace('\'', "''"))
    }
}

impl Copy {
    pub(super) fn send_back(&self, pick: usize, values: &[Value], out: &mut BatchWriter) -> Result<Vec<Value>> {
        let (session, (column, sent)) = (&self.server.session, &self.columns[pick]);
        let cast = |value: &Value| format!("{}::{}", literal(value), sent.base_name);
        // A server's encoding or version may have no room for a value, and then no row holds it either.
        let is_taken = |values: &[Value]| {
            session
                .query(
                    &format!("SELECT {} IS NULL", values.iter().map(cast).collect::<Vec<_>>().join(" IS NULL, ")),
                    &[],
                )
                .is_ok()
        };
        let taken: Vec<Value> = if is_taken(values) {
            values.to_vec()
        } else {
            values.chunks(1).filter(|one| is_taken(one)).flatten().cloned().collect()
        };
        let rows: Vec<String> =
            taken.iter().enumerate().map(|(place, value)| format!("({place}, {})", cast(value))).collect();
        let wires = [(column.name.as_str(), &sent.wire)];
        let mut decoder = Decoder::new(&wires);
        let from = format!("(VALUES {}) AS sent (place, v) ORDER BY place", rows.join(", "));
        session.copy(&sent.select("v"), &from, |message| decoder.message(message, out))?;
        decoder.finish().map(|()| taken)
    }

    pub(super) fn find_sequences(&self) -> Result<Vec<Sequence>> {
        // Those that a column's default draws from, and those of identity columns.
        const USED: &str = "
            SELECT DISTINCT a.attname::text, s.seqrelid::pg_catalog.regclass::text, s.seqincrement,
                   pg_catalog.has_sequence_privilege(s.seqrelid, 'SELECT')
            FROM pg_catalog.pg_attribute a
            LEFT JOIN pg_catalog.pg_attrdef f ON f.adrelid = a.attrelid AND f.adnum = a.attnum
            JOIN pg_catalog.pg_depend d ON d.classid = 'pg_catalog.pg_attrdef'::pg_catalog.regclass AND d.objid = f.oid
                 OR d.classid = 'pg_catalog.pg_class'::pg_catalog.regclass AND d.deptype = 'i'
                    AND d.refobjid = a.attrelid AND d.refobjsubid = a.attnum
            JOIN pg_catalog.pg_sequence s ON s.seqrelid = CASE d.deptype WHEN 'i' THEN d.objid ELSE d.refobjid END
            WHERE a.attrelid = $1 AND (f.oid IS NOT NULL OR a.attidentity <> '')";
        let (session, mut sequences) = (&self.server.session, Vec::new());
        for row in self.relation.as_ref().map_or(Ok(Vec::new()), |relation| session.query(USED, &[&relation.oid]))? {
            let (name, step): (String, i64) = (get(&row, 1)?, get(&row, 2)?);
            let state = get::<bool>(&row, 3)?
                .then(|| session.one(&format!("SELECT last_value, is_called FROM {name}"), &[]))
                .transpose()?;
            let next = state
                .map(|state| Ok(i128::from(get::<i64>(&state, 0)?) + if get(&state, 1)? { step.into() } else { 0 }));
            sequences.push(Sequence { column: get(&row, 0)?, name, next: next.transpose()?, ascends: step > 0 });
        }
        Ok(sequences)
    }
}
