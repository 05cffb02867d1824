//! The SQL by which PostgreSQL digests a table's rows. `connect/digests.rs` says what it computes.

use super::rows::Copy;
use super::types::{ServerType, Wire};
use crate::base::Result;
use crate::connect::digests::{
    BucketBy, Digests, Encoded, Form, MAX_SMALL_BYTES, Question, Recipe, bitmap_in_hex,
};
use crate::connect::{Partition, patiently, quoted};
use crate::rows::RowWriter;
use crate::value::Value;

/// A function takes at most 100 arguments.
const MAX_ARGUMENTS: usize = 99;

const BUCKET: (&str, &Wire) = ("bucket", &Wire::Integer);
const COUNT: (&str, &Wire) = ("count", &Wire::Integer);
const DIGEST: (&str, &Wire) = ("digest", &Wire::Bytes);

/// A cell in SQL as a scan would select it, with its type and the form that it is to get.
type Selected<'a> = (String, &'a ServerType, Form);

/// The type that a native cell is cast to. The server writes that type's number before each cell,
/// and only those of built-in types are the same in every database.
fn native_type(sent: &ServerType) -> &str {
    match &sent.wire {
        Wire::Text | Wire::Padded => "pg_catalog.text",
        Wire::Integer => "pg_catalog.int8",
        Wire::Numeric => "pg_catalog.numeric",
        Wire::Array(element) if **element == Wire::Text => "pg_catalog.text[]",
        _ => &sent.base_name,
    }
}

/// The arguments of `concat` for a cell of a portable form. That function leaves out a NULL.
fn portable(cell: &str, sent: &ServerType, form: Form) -> [String; 3] {
    let text = format!("({cell})::pg_catalog.text");
    let spelled = match (form, &sent.wire) {
        (Form::Text, _) => {
            let length = format!("coalesce(pg_catalog.octet_length({text})::pg_catalog.text, 'N')");
            return [length, "':'".to_owned(), text];
        }
        (Form::Number, Wire::Boolean) => format!("({cell})::pg_catalog.int4::pg_catalog.text"),
        (Form::Number, Wire::Numeric) => format!(
            "CASE WHEN pg_catalog.scale({cell}) > 0 \
             THEN pg_catalog.rtrim(pg_catalog.rtrim({text}, '0'), '.') ELSE {text} END"
        ),
        (Form::Bytes, _) => format!("pg_catalog.encode({cell}, 'hex')"),
        // The session's zone is UTC.
        (Form::Timestamp, _) => format!("({cell})::pg_catalog.timestamp::pg_catalog.text"),
        _ => text,
    };
    [
        format!("coalesce({spelled}, 'N')"),
        "';'".to_owned(),
        "NULL".to_owned(),
    ]
}

/// SQL for the bytes that encode a row of `cells`.
fn encoding(cells: &[Selected]) -> String {
    let (mut texts, mut natives) = (Vec::new(), Vec::new());
    for (cell, sent, form) in cells {
        match form {
            Form::Native => natives.push(format!("({cell})::{}", native_type(sent))),
            _ => texts.extend(portable(cell, sent, *form)),
        }
    }
    texts.retain(|text| text != "NULL");
    let mut parts = Vec::new();
    for arguments in texts.chunks(MAX_ARGUMENTS) {
        let text = format!("pg_catalog.concat({})", arguments.join(", "));
        parts.push(format!("pg_catalog.convert_to({text}, 'UTF8')"));
    }
    if !natives.is_empty() {
        parts.push(format!(
            "pg_catalog.record_send(ROW({}))",
            natives.join(", ")
        ));
    }
    if parts.is_empty() {
        return bytes(&[]);
    }
    parts.join(" OPERATOR(pg_catalog.||) ")
}

fn bytes(bytes: &[u8]) -> String {
    format!("pg_catalog.decode('{}', 'hex')", hex::encode(bytes))
}

fn digest(salt: &[u8], encoded: &str) -> String {
    format!(
        "pg_catalog.sha256({} OPERATOR(pg_catalog.||) ({encoded}))",
        bytes(salt)
    )
}

/// The query for [`Question::Buckets`].
///
/// Sorting all rows once is quicker than having the aggregate sort each bucket. If the server did not
/// keep that order, equal buckets would only seem to differ.
fn buckets_query(salt: &[u8], bucket: &str, encoding: &str, from: &str) -> String {
    format!(
        "SELECT b, pg_catalog.count(e), {} \
         FROM (SELECT {bucket} AS b, {encoding} AS e FROM {from} ORDER BY 1, 2) AS encoded GROUP BY b",
        digest(salt, "pg_catalog.string_agg(e, '')")
    )
}

impl Copy {
    fn encoding(&self, cells: &[Encoded]) -> String {
        let mut selected = Vec::new();
        for &(index, form) in cells {
            let (column, sent) = &self.columns[index];
            selected.push((sent.select(&quoted(&column.name)), sent, form));
        }
        encoding(&selected)
    }

    fn bucket(&self, recipe: &Recipe) -> String {
        let (buckets, run) = (recipe.scheme.buckets, recipe.scheme.run);
        match &recipe.bucket_by {
            BucketBy::Integer(index) => format!(
                "coalesce(pg_catalog.abs({}::pg_catalog.int8 / {run} % {buckets}), 0)::pg_catalog.int4",
                quoted(&self.columns[*index].0.name)
            ),
            BucketBy::Hash(cells) => format!(
                "(('x' || pg_catalog.left(pg_catalog.encode(pg_catalog.sha256({}), 'hex'), 7))::bit(28)::pg_catalog.int4 % {buckets})",
                self.encoding(cells)
            ),
        }
    }
}

impl Digests for Copy {
    fn native_type(&self, column: usize) -> String {
        let sent = &self.columns[column].1;
        // A large object's cell has a mark before its bytes.
        let marked = if sent.wire == Wire::LargeObject {
            " with a mark"
        } else {
            ""
        };
        format!("PostgreSQL {}{marked}", native_type(sent))
    }

    /// In any other encoding, the length of text in bytes is not that of its UTF-8.
    fn has_portable_forms(&self) -> bool {
        self.server.encoding == "UTF8"
    }

    fn ask(&self, recipe: &Recipe, question: Question, out: &mut RowWriter) -> Result<()> {
        let (bucket, salt) = (self.bucket(recipe), &recipe.scheme.salt);
        let from = &self.rows_of(Partition::WHOLE);
        patiently(|| match question {
            Question::Buckets => {
                let query = buckets_query(salt, &bucket, &self.encoding(&recipe.cells), from);
                self.copy_query(&query, &[BUCKET, COUNT, DIGEST], out)
            }
            Question::Rows(columns) => {
                let (mut selected, mut wires) = self.selection(columns);
                selected.splice(..0, [bucket, digest(salt, &self.encoding(&recipe.cells))]);
                wires.splice(..0, [BUCKET, DIGEST]);
                self.copy_query(
                    &format!("SELECT {} FROM {from}", selected.join(", ")),
                    &wires,
                    out,
                )
            }
            Question::Chosen(buckets, columns) => {
                let (selected, wires) = self.selection(columns);
                let query = format!(
                    "SELECT {} FROM {} WHERE pg_catalog.get_bit(pg_catalog.decode('{}', 'hex'), {bucket}) = 1",
                    selected.join(", "),
                    self.from,
                    bitmap_in_hex(buckets)
                );
                self.copy_query(&query, &wires, out)
            }
        })
    }

    fn extremes(&self, column: usize, out: &mut RowWriter) -> Result<()> {
        let (selected, wires) = self.selection(&[column, column]);
        let (cell, from) = (&selected[0], &self.from);
        let query = format!("SELECT pg_catalog.min({cell}), pg_catalog.max({cell}) FROM {from}");
        patiently(|| self.copy_query(&query, &wires, out))
    }

    fn try_encoding(
        &self,
        salt: &[u8],
        (column, form): Encoded,
        rows: &[[&Value; 2]],
        out: &mut RowWriter,
    ) -> Result<()> {
        let sent = &self.columns[column].1;
        let mut values = Vec::new();
        for (place, cells) in rows.iter().enumerate() {
            let [one, other] = cells.map(|value| sent.make(value));
            values.push(format!("({place}, {one}, {other})"));
        }
        let from = format!("(VALUES {}) AS sent (place, v, w)", values.join(", "));
        let cells = ["v", "w"].map(|name| (sent.select_made_up(name), sent, form));
        let query = buckets_query(salt, "place", &encoding(&cells), &from);
        self.copy_query(&query, &[BUCKET, COUNT, DIGEST], out)
    }

    fn is_small(&self) -> bool {
        self.size
            .bytes
            .is_some_and(|bytes| bytes <= MAX_SMALL_BYTES)
    }

    fn is_link_slow(&self) -> bool {
        self.server.session.is_link_slow()
    }
}
