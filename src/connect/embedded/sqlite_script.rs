//! Repair scripts for `sqlite3`.
//!
//! Without `-bail`, that program goes on after an error. So each guard only records a failure, and the
//! last statement rolls everything back if there was any. That cannot help once a trigger or a full
//! disk has ended the transaction, which is why the script asks for `-bail` too.

use bigdecimal::{BigDecimal, ToPrimitive};
use rusqlite::Connection;

use crate::connect::script::{
    Cascade, DatabaseScript, Obstacle, TableScript, WrittenColumn, WrittenTable,
};
use crate::connect::{Column, quoted};
use crate::value::{Value, number};

pub struct SqliteScript;

impl DatabaseScript for SqliteScript {
    /// The guard is a view, since an insert into that leaves `changes()` at 0. After an insert into a
    /// table, a statement that failed to compile would seem to have changed one row.
    fn opening(&self) -> String {
        "PRAGMA foreign_keys = ON;\n\
         BEGIN;\n\
         PRAGMA defer_foreign_keys = ON;\n\
         CREATE TEMP TABLE proofload_failures\n  \
         (is_final CONSTRAINT the_target_is_not_as_it_was_seen CHECK (NOT is_final));\n\
         CREATE TEMP VIEW proofload_guard (expected_rows, found_rows) AS SELECT 0, 0;\n\
         CREATE TEMP TRIGGER proofload_check INSTEAD OF INSERT ON proofload_guard\n  \
         WHEN NEW.expected_rows <> NEW.found_rows BEGIN INSERT INTO proofload_failures VALUES (0); END;\n"
            .to_owned()
    }

    fn closing(&self) -> &'static str {
        "UPDATE OR ROLLBACK proofload_failures SET is_final = 1;\nCOMMIT;\n"
    }

    fn client(&self) -> &'static str {
        "sqlite3 -bail"
    }
}

/// What a column makes of the values that are written to it.
#[derive(Clone, Copy, PartialEq)]
enum Affinity {
    /// It turns numbers into text.
    Text,
    /// It changes nothing.
    Blob,
    /// It turns text that spells a number into that, and integers into doubles.
    Real,
    /// It turns text that spells a number into that.
    Numeric,
}

impl Affinity {
    fn of(declared: &str) -> Affinity {
        let declared = declared.to_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
        if has(&["INT"]) {
            Affinity::Numeric
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Affinity::Text
        } else if has(&["BLOB"]) || declared.is_empty() {
            Affinity::Blob
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Affinity::Real
        } else {
            Affinity::Numeric
        }
    }
}

pub struct Script {
    table: WrittenTable,
    /// Whether the table may have an `ON CONFLICT` of its own, such as one that replaces other rows.
    resolves_conflicts: bool,
    /// For each column: its affinity, and whether it refuses NULL.
    columns: Vec<(Affinity, bool)>,
}

impl Script {
    /// Returns `None` for a database in UTF-16, in which a text's bytes would mean something else.
    pub fn new(
        connection: &Connection,
        name: &str,
        columns: &[Column],
    ) -> rusqlite::Result<Option<Script>> {
        // An INTEGER PRIMARY KEY makes up a number, both for a NULL and if it is given nothing.
        const COLUMN: &str = r#"
            SELECT type, "notnull" OR is_numbered, hidden > 1,
                "notnull" AND dflt_value IS NULL AND NOT is_numbered
            FROM (SELECT *, pk > 0 AND max(pk) OVER () = 1 AND upper(type) = 'INTEGER' AS is_numbered
                  FROM pragma_table_xinfo(?))
            WHERE name = ?"#;
        const CONFLICTS: &str = "SELECT count(*) > 0 FROM sqlite_schema
            WHERE type = 'table' AND name = ? AND sql LIKE '%conflict%'";
        let encoding: String = connection.query_row("PRAGMA encoding", [], |row| row.get(0))?;
        if encoding != "UTF-8" {
            return Ok(None);
        }
        let mut script = Script {
            table: WrittenTable {
                name: quoted(name),
                columns: Vec::new(),
                cascades: cascades(connection, name)?,
            },
            resolves_conflicts: connection.query_row(CONFLICTS, [name], |row| row.get(0))?,
            columns: Vec::new(),
        };
        let mut query = connection.prepare(COLUMN)?;
        for column in columns {
            let (declared, refuses_null, is_generated, is_required): (String, bool, bool, bool) =
                query.query_row([name, &column.name], |row| row.try_into())?;
            script.columns.push((Affinity::of(&declared), refuses_null));
            script.table.columns.push(WrittenColumn {
                name: quoted(&column.name),
                is_generated,
                is_required,
                ..WrittenColumn::default()
            });
        }
        Ok(Some(script))
    }

    /// With its table's name, since SQLite takes an unknown name in quotes for a text.
    fn cell(&self, column: usize) -> String {
        format!("{}.{}", self.table.name, self.table.columns[column].name)
    }
}

fn cascades(connection: &Connection, table: &str) -> rusqlite::Result<Vec<Cascade>> {
    // A key that names no column refers to the primary key.
    const CASCADES: &str = r#"
        SELECT f.seq, child.name, f."from",
            coalesce(f."to", (SELECT name FROM pragma_table_info(?1) WHERE pk = f.seq + 1))
        FROM sqlite_schema child, pragma_foreign_key_list(child.name) f
        WHERE child.type = 'table' AND f."table" = ?1 COLLATE NOCASE
            AND (f.on_delete NOT IN ('NO ACTION', 'RESTRICT')
                OR f.on_update NOT IN ('NO ACTION', 'RESTRICT'))
        ORDER BY child.name, f.id, f.seq"#;
    let mut query = connection.prepare(CASCADES)?;
    let rows = query
        .query_map([table], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let all_quoted = |names: &[String]| names.iter().map(|name| quoted(name)).collect();
    let mut cascades = Vec::new();
    for key in super::gather_foreign_keys(rows) {
        cascades.push(Cascade {
            table: quoted(&key.table),
            columns: all_quoted(&key.columns),
            referenced: all_quoted(&key.referenced),
        });
    }
    Ok(cascades)
}

/// An expression for just this double. Some versions of SQLite misread the last bit of a literal, so
/// it is made of integers by arithmetic that is exact, or that rounds only once.
fn exact_double(float: f64) -> String {
    let Some(decimal) = number::shortest(&float) else {
        return if float < 0.0 { "-9e999" } else { "9e999" }.to_owned();
    };
    let scale = number::fraction_digits(&decimal).max(0);
    let digits = decimal.with_scale(scale).into_bigint_and_exponent().0;
    if let Some(digits) = digits
        .to_i64()
        .filter(|digits| digits.unsigned_abs() < 1 << 53 && scale <= 15)
    {
        return format!("({digits} / 1{}.0)", "0".repeat(scale as usize));
    }
    // A double is its significand times a power of two.
    let (biased, fraction) = (
        (float.to_bits() >> 52) & 0x7ff,
        float.to_bits() & ((1 << 52) - 1),
    );
    let significand = if biased == 0 {
        fraction
    } else {
        fraction | 1 << 52
    };
    let exponent = biased.max(1) as i64 - 1075;
    let (sign, operator) = (
        if float < 0.0 { "-" } else { "" },
        if exponent < 0 { '/' } else { '*' },
    );
    let mut sql = format!("/* {float:e} */ ({sign}{significand} * 1.0");
    let mut left = exponent.abs();
    while left > 0 {
        sql += &format!(" {operator} (1 << {})", left.min(62));
        left -= 62;
    }
    sql + ")"
}

fn is_integer(number: &BigDecimal) -> bool {
    number.is_integer() && number.to_i64().is_some()
}

impl TableScript for Script {
    fn table(&self) -> &WrittenTable {
        &self.table
    }

    fn keeps(&self, column: usize, value: &Value) -> bool {
        let affinity = self.columns[column].0;
        match value {
            Value::Number(number) => {
                is_integer(number) && matches!(affinity, Affinity::Blob | Affinity::Numeric)
            }
            Value::Float(float) => !float.is_nan() && affinity != Affinity::Text,
            Value::Text(text) => {
                let is_number = text.trim().parse::<f64>().is_ok()
                    && text.contains(|c: char| c.is_ascii_digit());
                !is_number || matches!(affinity, Affinity::Text | Affinity::Blob)
            }
            Value::Binary(_) => true,
            _ => false,
        }
    }

    fn obstacle(&self, column: usize, value: &Value) -> Option<Obstacle> {
        let obstacle = match value {
            Value::Null if self.columns[column].1 => "the target allows no NULL",
            Value::Other { .. } => "the value could not be decoded",
            _ if value.is_null() || self.keeps(column, value) => return None,
            _ => "SQLite would change the value",
        };
        Some(obstacle.to_owned())
    }

    fn literal(&self, _: usize, value: &Value) -> String {
        match value {
            Value::Number(number) => number.with_scale(0).to_plain_string(),
            Value::Float(float) => exact_double(*float),
            Value::Binary(bytes) => format!("X'{}'", hex::encode(bytes)),
            // The program drops a carriage return, and stops at a NUL.
            Value::Text(text) if text.contains(char::is_control) => {
                format!("CAST(X'{}' AS TEXT)", hex::encode(text))
            }
            Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
            _ => "NULL".to_owned(),
        }
    }

    fn holds(&self, column: usize, value: &Value) -> String {
        let collation = if matches!(value, Value::Text(_)) {
            " COLLATE BINARY"
        } else {
            ""
        };
        format!(
            "{} IS {}{collation}",
            self.cell(column),
            self.literal(column, value)
        )
    }

    /// This overrules the statements of triggers too, so it is said only where it is needed.
    fn on_conflict(&self) -> &'static str {
        if self.resolves_conflicts {
            " OR ABORT"
        } else {
            ""
        }
    }

    fn any_one(&self, condition: &str) -> String {
        format!(
            "_rowid_ = (SELECT _rowid_ FROM {} WHERE {condition} LIMIT 1)",
            self.table.name
        )
    }

    fn of_one_row(&self, statement: &str) -> String {
        format!("{statement};\nINSERT INTO proofload_guard VALUES (1, changes());\n")
    }

    fn expect_rows(&self, rows: u64, from: &str) -> String {
        format!("INSERT INTO proofload_guard SELECT {rows}, count(*) FROM {from};\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sqlite_computes_just_the_double_that_was_meant() {
        let connection = Connection::open_in_memory().unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut floats = vec![
            0.0,
            10.05,
            -0.1 - 0.2,
            5e-324,
            f64::MAX,
            f64::NEG_INFINITY,
            1e22,
        ];
        floats.extend((0..500).map(|_| f64::from_bits(random.u64(..))));
        floats.extend((0..500).map(|_| f64::from(random.i32(..)) / 1000.0));
        for float in floats.into_iter().filter(|float| !float.is_nan()) {
            let sql = format!("SELECT {}", exact_double(float));
            let computed: f64 = connection.query_row(&sql, [], |row| row.get(0)).unwrap();
            assert_eq!(computed.to_bits(), float.to_bits(), "{sql}");
        }
    }
}
