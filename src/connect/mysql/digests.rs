//! The SQL by which MySQL digests a table's rows. `connect/digests.rs` says what it computes.

use mysql_async::Value as Sent;

use super::rows::Select;
use super::session::quoted;
use super::types::ServerType;
use crate::base::{Error, Result};
use crate::connect::digests::{
    BucketBy, Digests, Encoded, Form, MAX_SMALL_BYTES, Question, Recipe, bitmap_in_hex,
};
use crate::connect::patiently;
use crate::rows::RowWriter;
use crate::value::{Digits, Kind, Type, Value};

/// SQL for the bytes of a cell as a scan would read it.
fn native(cell: &str, server_type: &ServerType) -> String {
    match &server_type.value_type {
        // The server would show a FLOAT in six digits, and pad a ZEROFILL.
        Type::Real | Type::Float => format!("{cell} + 0e0"),
        Type::Integer { .. } | Type::Decimal(_) => format!("{cell} + 0"),
        Type::Text { padded: true, .. } => server_type.utf8(&format!("RTRIM({cell})")),
        Type::Binary | Type::Date | Type::Timestamp { .. } | Type::Time { .. } => cell.to_owned(),
        _ => server_type.utf8(cell),
    }
}

/// SQL for the encoding of one cell.
fn cell_encoding(cell: &str, server_type: &ServerType, form: Form) -> String {
    let bytes = format!("CAST({} AS BINARY)", native(cell, server_type));
    // A test value may have more digits than its column's type, so the text itself is looked at.
    let has_fraction = match server_type.value_type {
        Type::Decimal(Some(Digits { scale, .. })) => scale > 0,
        Type::Timestamp { digits, .. } | Type::Time { digits } => digits != Some(0),
        _ => false,
    };
    let (encoded, null) = match form {
        Form::Native | Form::Text => (format!("CONCAT(LENGTH({bytes}), ':', {bytes})"), "N:"),
        Form::Bytes => (format!("CONCAT(LOWER(HEX({cell})), ';')"), "N;"),
        _ if has_fraction => {
            let trimmed = format!("TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {bytes}))");
            (
                format!("CONCAT(IF(LOCATE('.', {bytes}), {trimmed}, {bytes}), ';')"),
                "N;",
            )
        }
        _ => (format!("CONCAT({bytes}, ';')"), "N;"),
    };
    // In a WHERE, `IS NULL` is also true of a zero date.
    format!("IF({cell} <=> NULL, '{null}', {encoded})")
}

/// SQL for the bytes that encode a row. Each cell is SQL, with its type and its form.
fn encoding(cells: &[(String, &ServerType, Form)]) -> String {
    let mut cells = Vec::from_iter(cells);
    cells.sort_by_key(|(_, _, form)| *form == Form::Native);
    let mut parts = vec!["_binary ''".to_owned()];
    for (cell, server_type, form) in cells {
        parts.push(cell_encoding(cell, server_type, *form));
    }
    format!("CONCAT({})", parts.join(", "))
}

fn digest(salt: &[u8], encoded: &str) -> String {
    format!(
        "UNHEX(SHA2(CONCAT(X'{}', {encoded}), 256))",
        hex::encode(salt)
    )
}

/// The query for [`Question::Buckets`]. A row whose encoding is NULL is not counted, and so is missed
/// when the counts are added up.
fn buckets_query(salt: &[u8], bucket: &str, encoding: &str, from: &str) -> String {
    format!(
        "SELECT b, COUNT(e), {} FROM (SELECT {bucket} AS b, {encoding} AS e FROM {from}) AS encoded \
         GROUP BY b",
        digest(salt, "GROUP_CONCAT(e ORDER BY e SEPARATOR '')")
    )
}

impl Select {
    fn encoding(&self, cells: &[Encoded]) -> String {
        let mut selected = Vec::new();
        for &(index, form) in cells {
            let (column, server_type) = &self.columns[index];
            selected.push((quoted(&column.name), server_type, form));
        }
        encoding(&selected)
    }

    fn bucket(&self, recipe: &Recipe) -> String {
        let (buckets, run) = (recipe.scheme.buckets, recipe.scheme.run);
        let bucket = match &recipe.bucket_by {
            BucketBy::Integer(index) => {
                let column = quoted(&self.columns[*index].0.name);
                format!("ABS(({column} + 0) DIV {run} MOD {buckets})")
            }
            BucketBy::Hash(cells) => format!(
                "CAST(CONV(LEFT(SHA2({}, 256), 7), 16, 10) AS SIGNED) MOD {buckets}",
                self.encoding(cells)
            ),
        };
        format!("CAST(COALESCE({bucket}, 0) AS SIGNED)")
    }

    /// Writes the rows of a query that selects `computed` numbers or digests, and then `columns`.
    fn write_answer(
        &self,
        query: &str,
        computed: usize,
        columns: &[usize],
        out: &mut RowWriter,
    ) -> Result<()> {
        // Any warning may mean that a bucket's rows were cut short.
        let write = |row: Vec<Sent>| {
            let mut cells = row.into_iter();
            for sent in cells.by_ref().take(computed) {
                match sent {
                    Sent::Int(number) => out.filled().integer(number),
                    Sent::UInt(number) => out.filled().decimal(number.into(), 0),
                    Sent::Bytes(digest) => out.filled().binary(&digest),
                    _ => {
                        let cause = "the server could not make a digest, as when a row's encoding \
                                     is larger than its max_allowed_packet";
                        return Err(Error::new(cause).help("run again with --digests never"));
                    }
                }
            }
            self.write_row(columns, cells, out)
        };
        patiently(|| self.session.stream_with_no_warning(query, write))
    }
}

impl Digests for Select {
    fn native_type(&self, column: usize) -> String {
        let value_type = &self.columns[column].1.value_type;
        match value_type.kind() {
            Kind::Text => "MySQL text".to_owned(),
            _ => format!("MySQL {value_type:?}"),
        }
    }

    fn ask(&self, recipe: &Recipe, question: Question, out: &mut RowWriter) -> Result<()> {
        let (bucket, salt, from) = (self.bucket(recipe), &recipe.scheme.salt, &self.from);
        match question {
            Question::Buckets => {
                let query = buckets_query(salt, &bucket, &self.encoding(&recipe.cells), from);
                self.write_answer(&query, 3, &[], out)
            }
            Question::Rows(columns) => {
                let digest = digest(salt, &self.encoding(&recipe.cells));
                let selected = self.selection(columns);
                let query = format!("SELECT {bucket}, {digest}, {selected} FROM {from}");
                self.write_answer(&query, 2, columns, out)
            }
            Question::Chosen(buckets, columns) => {
                let (selected, bitmap) = (self.selection(columns), bitmap_in_hex(buckets));
                let query = format!(
                    "SELECT {selected} FROM {from} \
                     WHERE ASCII(SUBSTRING(X'{bitmap}', {bucket} DIV 8 + 1, 1)) >> ({bucket} MOD 8) & 1"
                );
                self.write_answer(&query, 0, columns, out)
            }
        }
    }

    fn extremes(&self, column: usize, out: &mut RowWriter) -> Result<()> {
        let name = quoted(&self.columns[column].0.name);
        let query = format!("SELECT MIN({name}), MAX({name}) FROM {}", self.from);
        self.write_answer(&query, 0, &[column, column], out)
    }

    fn try_encoding(
        &self,
        salt: &[u8],
        (column, form): Encoded,
        rows: &[[&Value; 2]],
        out: &mut RowWriter,
    ) -> Result<()> {
        let server_type = &self.columns[column].1;
        // Each row is encoded by itself, since a UNION would give its cells a type of its own choice.
        let mut selects = Vec::new();
        for (place, values) in rows.iter().enumerate() {
            let mut cells = Vec::new();
            for value in values {
                let made = server_type.stored_literal(value);
                let made =
                    made.ok_or_else(|| Error::bug("a value was tried that has no literal"))?;
                cells.push((made, server_type, form));
            }
            selects.push(format!(
                "SELECT {place} AS place, {} AS made",
                encoding(&cells)
            ));
        }
        let from = format!("({}) AS sent", selects.join(" UNION ALL "));
        self.write_answer(&buckets_query(salt, "place", "made", &from), 3, &[], out)
    }

    fn is_small(&self) -> bool {
        self.size
            .bytes
            .is_some_and(|bytes| bytes <= MAX_SMALL_BYTES)
    }

    fn is_link_slow(&self) -> bool {
        self.session.is_link_slow()
    }
}
