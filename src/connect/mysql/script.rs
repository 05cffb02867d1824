//! Repair scripts for the `mysql` client.
//!
//! The client may go on after an error, as its `source` does. So each guard only clears a variable,
//! and the script commits only if that is still set.

use bigdecimal::{BigDecimal, ToPrimitive};
use indexmap::IndexMap;

use super::catalog::OF_TABLE;
use super::session::{Session, quoted};
use super::types::{ServerType, text_literal};
use crate::base::Result;
use crate::connect::script::{
    Cascade, DatabaseScript, Obstacle, TableScript, Taken, WrittenColumn, WrittenTable,
};
use crate::connect::{Column, Sequence};
use crate::value::{Type, Value, moment};

impl DatabaseScript for Session {
    fn opening(&self) -> String {
        "SET NAMES utf8mb4;\n\
         SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO';\n\
         SET sql_safe_updates = 0, sql_auto_is_null = 0, autocommit = 0;\n\
         START TRANSACTION;\n\
         SET @is_as_seen = TRUE;\n"
            .to_owned()
    }

    /// InnoDB moves an AUTO_INCREMENT past each row that is inserted.
    fn advance(&self, sequence: &Sequence, _: i128, taken: Taken) -> Result<Option<String>> {
        let moves_itself = sequence.is_private && matches!(taken, Taken::InColumn { .. });
        Ok(moves_itself.then(String::new))
    }

    /// Preparing the sentence fails, which shows it and makes the client's exit code an error.
    fn closing(&self) -> &'static str {
        "SET @ending = IF(@is_as_seen, 'COMMIT', 'Nothing was changed: the target is not as it was seen');\n\
         PREPARE ending FROM @ending;\n\
         EXECUTE ending;\n\
         ROLLBACK;\n"
    }

    fn client(&self) -> &'static str {
        "mysql --skip-reconnect"
    }
}

pub struct Script<'a> {
    table: WrittenTable,
    columns: &'a [(Column, ServerType)],
}

impl<'a> Script<'a> {
    /// Returns `None` if a name holds a character that some clients would take for a command.
    pub fn new(
        session: &Session,
        name: &str,
        columns: &'a [(Column, ServerType)],
    ) -> Result<Option<Script<'a>>> {
        let query = format!(
            "SELECT column_name, UPPER(extra), is_nullable = 'NO' AND column_default IS NULL \
             FROM information_schema.columns WHERE {OF_TABLE}"
        );
        let listed: Vec<(String, String, bool)> = session.query(&query, (name, name))?;
        let mut table = WrittenTable {
            name: quoted(name),
            columns: Vec::new(),
            cascades: cascades(session, name)?,
        };
        for (column, _) in columns {
            let Some((_, extra, lacks_default)) = listed.iter().find(|row| row.0 == column.name)
            else {
                return Ok(None);
            };
            table.columns.push(WrittenColumn {
                name: quoted(&column.name),
                // A default that is an expression shows as `DEFAULT_GENERATED`.
                is_generated: extra.contains("VIRTUAL GENERATED")
                    || extra.contains("STORED GENERATED"),
                is_required: *lacks_default && !extra.contains("AUTO_INCREMENT"),
                follows_updates: extra.contains("ON UPDATE"),
                ..WrittenColumn::default()
            });
        }
        let mut names = Vec::from_iter(table.columns.iter().map(|column| &column.name));
        names.push(&table.name);
        for cascade in &table.cascades {
            names.extend(cascade.columns.iter().chain([&cascade.table]));
        }
        let is_safe = names.into_iter().all(|name| is_plain(name));
        Ok(is_safe.then_some(Script { table, columns }))
    }
}

fn cascades(session: &Session, table: &str) -> Result<Vec<Cascade>> {
    const CASCADES: &str = "
        SELECT NULLIF(k.table_schema, DATABASE()), k.table_name, k.constraint_name, k.column_name,
            k.referenced_column_name
        FROM information_schema.key_column_usage k JOIN information_schema.referential_constraints r
            ON r.constraint_schema = k.constraint_schema AND r.table_name = k.table_name
                AND r.constraint_name = k.constraint_name
        WHERE k.referenced_table_schema = DATABASE() AND k.referenced_table_name = ?
            AND (r.delete_rule NOT IN ('RESTRICT', 'NO ACTION')
                OR r.update_rule NOT IN ('RESTRICT', 'NO ACTION'))
        ORDER BY k.ordinal_position";
    let rows: Vec<(Option<String>, String, String, String, String)> =
        session.query(CASCADES, (table,))?;
    let mut keys: IndexMap<(String, String), Cascade> = IndexMap::new();
    for (database, child, constraint, column, referenced) in rows {
        let parts = database.iter().chain([&child]).map(|part| quoted(part));
        let table = Vec::from_iter(parts).join(".");
        let key = keys.entry((table.clone(), constraint)).or_insert(Cascade {
            table,
            columns: Vec::new(),
            referenced: Vec::new(),
        });
        key.columns.push(quoted(&column));
        key.referenced.push(quoted(&referenced));
    }
    Ok(keys.into_values().collect())
}

/// Whether every client passes the text on as it is, between quotes.
fn is_plain(text: &str) -> bool {
    !text.contains(|c: char| c == '\\' || c.is_control())
}

/// A literal that a reviewer can read, where that is safe.
fn readable(text: &str) -> String {
    if is_plain(text) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        text_literal(text)
    }
}

/// Whether a JSON cell keeps its numbers. The server holds each in 64 bits.
fn keeps_numbers(value: &Value) -> bool {
    let is_whole =
        |number: &BigDecimal| number.fractional_digit_count() == 0 && number.to_i64().is_some();
    match value {
        Value::Number(number) => is_whole(number) || Type::Float.store(value).is_some(),
        Value::Json(inner) => keeps_numbers(inner),
        Value::Array(items) => items.iter().all(keeps_numbers),
        Value::Object(members) => members.iter().all(|(_, member)| keeps_numbers(member)),
        _ => true,
    }
}

/// Whether a SET keeps `members` as they are. It stores each once, in the order of its declaration.
fn is_in_set_order(members: &[Value], set: &Type) -> bool {
    let Type::Array(element) = set else {
        return false;
    };
    let Type::Enum(labels) = element.as_ref() else {
        return false;
    };
    let mut later = labels.iter();
    members
        .iter()
        .all(|member| later.any(|label| *label == member.to_string()))
}

impl TableScript for Script<'_> {
    fn table(&self) -> &WrittenTable {
        &self.table
    }

    fn obstacle(&self, column: usize, value: &Value) -> Option<Obstacle> {
        let (Column { declared, .. }, server_type) = &self.columns[column];
        let has_year = |days: i64| (0..=9999).contains(&moment::civil(days).0);
        let fits = match value {
            Value::Other { .. } => return Some("the value could not be decoded".to_owned()),
            Value::Date(days) => has_year(*days),
            Value::Local(nanos) => has_year(nanos.div_euclid(moment::DAY) as i64),
            Value::Instant(nanos) => (moment::SECOND..moment::SECOND << 31).contains(nanos),
            Value::Json(_) => keeps_numbers(value),
            Value::Array(members) => is_in_set_order(members, &server_type.value_type),
            // MySQL's latin1 is Windows-1252.
            Value::Text(text) if declared.ends_with(" in latin1") => {
                !encoding_rs::WINDOWS_1252.encode(text).2
            }
            // The server would pad a shorter one.
            Value::Binary(bytes) if declared.starts_with("binary(") => {
                *declared == format!("binary({})", bytes.len())
            }
            _ => {
                server_type.literal(value).is_some()
                    || matches!(value, Value::Text(text) if text.is_ascii())
            }
        };
        (!fits).then(|| format!("{declared} cannot hold the value"))
    }

    fn obstacle_to_guard(&self, column: usize, value: &Value) -> Option<Obstacle> {
        self.obstacle(column, value)
            .filter(|_| matches!(value, Value::Other { .. }))
    }

    fn literal(&self, _: usize, value: &Value) -> String {
        match value {
            Value::Null => "NULL".to_owned(),
            Value::Number(number) => number.to_plain_string(),
            // A FLOAT is compared as the double that it widens to.
            Value::Real(real) => format!("{:e}", f64::from(*real)),
            Value::Float(float) => format!("{float:e}"),
            Value::Binary(bytes) => format!("X'{}'", hex::encode(bytes)),
            Value::Local(nanos) | Value::Instant(nanos) => {
                readable(&moment::spell_timestamp(*nanos).replace('T', " "))
            }
            Value::Json(_) => format!("CAST({} AS JSON)", readable(&value.to_string())),
            Value::Array(members) => {
                readable(&Vec::from_iter(members.iter().map(Value::to_string)).join(","))
            }
            _ => readable(&value.to_string()),
        }
    }

    fn holds(&self, column: usize, value: &Value) -> String {
        let (name, literal) = (
            &self.table.columns[column].name,
            self.literal(column, value),
        );
        match self.columns[column].0.value_type {
            _ if value.is_null() => format!("{name} IS NULL"),
            Type::Text { .. } | Type::Enum(_) | Type::Array(_) => {
                format!("CAST(CONVERT({name} USING utf8mb4) AS BINARY) = {literal}")
            }
            Type::Time { .. } => format!("{name} = CAST({literal} AS TIME(6))"),
            _ => format!("{name} = {literal}"),
        }
    }

    fn any_one(&self, condition: &str) -> String {
        format!("{condition} LIMIT 1")
    }

    fn of_one_row(&self, statement: &str) -> String {
        format!("{statement};\nSET @is_as_seen = @is_as_seen AND ROW_COUNT() = 1;\n")
    }

    fn expect_rows(&self, rows: u64, from: &str) -> String {
        format!("SET @is_as_seen = @is_as_seen AND {rows} = (SELECT COUNT(*) FROM {from});\n")
    }
}
