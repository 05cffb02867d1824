//! What a database holds: its tables, sequences and history, and whether the user is shown all of
//! it.

use super::session::{Session, quoted};
use crate::base::{RedactableText, Result};
use crate::connect::{Listed, Object, Position, Sequence};

/// A condition that selects one table in `information_schema`. It takes the table's name twice.
///
/// The catalog compares names without case, though two tables may differ by case alone.
pub const OF_TABLE: &str = "table_schema = DATABASE() AND table_name = ? \
     AND CAST(table_name AS BINARY) = CAST(? AS BINARY)";
/// These engines store nothing, and read other tables.
const FOREIGN_ENGINES: [&str; 5] = ["FEDERATED", "CONNECT", "SPIDER", "MRG_MYISAM", "SPHINX"];
/// A table's counter is listed as a sequence whose name is this, followed by the table's name.
const AUTO_INCREMENT: &str = "AUTO_INCREMENT of ";

/// A table or a view, as `information_schema.tables` describes it.
pub struct CatalogTable {
    pub name: String,
    /// Such as `BASE TABLE` or `VIEW`.
    kind: String,
    pub engine: Option<String>,
}

impl CatalogTable {
    pub fn is_view(&self) -> bool {
        self.kind.ends_with("VIEW")
    }

    /// What the table is, if its rows come from elsewhere. See [`crate::connect::Table::computed`].
    pub fn computed(&self) -> Option<&'static str> {
        let engine = self.engine.as_deref().unwrap_or_default().to_uppercase();
        if self.is_view() {
            Some("a view")
        } else if FOREIGN_ENGINES.contains(&engine.as_str()) {
            Some("a foreign table")
        } else {
            None
        }
    }
}

pub fn tables(session: &Session) -> Result<Vec<CatalogTable>> {
    const TABLES: &str = "SELECT table_name, table_type, engine FROM information_schema.tables
        WHERE table_schema = DATABASE() AND table_type <> 'SEQUENCE' ORDER BY 1";
    Ok(session
        .query(TABLES, ())?
        .into_iter()
        .map(|(name, kind, engine)| CatalogTable { name, kind, engine })
        .collect())
}

/// Whether the user may read the whole database. If not, the catalog leaves out what the user has
/// no right on.
///
/// Grants come through roles, patterns and partial revokes, so the server is asked for a table that
/// does not exist. It says so only to a user who could have read that table.
pub fn shows_everything(session: &Session) -> Result<bool> {
    let absent_table = quoted("proofload: is there such a table?");
    let is_denied = session.is_denied(&format!("SELECT 1 FROM {absent_table} LIMIT 0"))?;
    Ok(!is_denied)
}

fn grant_advice(session: &Session) -> String {
    format!(
        "GRANT SELECT ON {}.* to this user",
        quoted(&session.database)
    )
}

/// The inventory's entry for the tables that the server may be hiding from this user.
pub fn hidden_tables(session: &Session) -> Object {
    let reason = format!(
        "The server lists only the tables that this user has a grant on. {}",
        grant_advice(session)
    );
    Object::unreadable("(hidden tables)", reason)
}

/// Says why a table may have more columns than are listed, for a user who is not shown everything.
/// Returns `None` if no column can be hidden.
///
/// `SELECT *` leaves out invisible columns, so grants on the others satisfy it. But only a user
/// with a right on the whole table, who is shown every column, may see its definition.
pub fn hidden_columns(session: &Session, table: &CatalogTable) -> Result<Option<RedactableText>> {
    let show_definition = format!("SHOW CREATE TABLE {}", quoted(&table.name));
    if table.is_view() || !session.is_denied(&show_definition)? {
        return Ok(None);
    }
    let reason = format!(
        "This user has grants on columns of {} only, so others may be hidden. {}.",
        table.name,
        grant_advice(session)
    );
    Ok(Some(reason.into()))
}

/// The inventory's entry for the old versions of a MariaDB table's rows, if it has any.
pub fn history(session: &Session, table: &CatalogTable, listed: &Listed) -> Result<Option<Object>> {
    if table.kind != "SYSTEM VERSIONED" {
        return Ok(None);
    }
    let name = quoted(&table.name);
    let query = format!(
        "SELECT (SELECT COUNT(*) FROM {name} FOR SYSTEM_TIME ALL) > (SELECT COUNT(*) FROM {name})"
    );
    if session.query::<bool>(&query, ())? == [false] {
        return Ok(None);
    }
    let reason = "The table is system-versioned, \
         and the old versions of its rows cannot be compared. Drop them";
    Ok(Some(Object {
        table: Some(listed.clone()),
        ..Object::unreadable(format!("{}@history", table.name), reason)
    }))
}

/// Lists MariaDB's sequences, and the counter of each AUTO_INCREMENT column.
pub fn sequences(session: &Session) -> Result<Vec<Sequence>> {
    const COLUMNS: &str =
        "SELECT table_name, column_name, IF(extra LIKE '%auto_increment%', NULL, column_default)
        FROM information_schema.columns WHERE table_schema = DATABASE() \
            AND numeric_precision IS NOT NULL
            AND (extra LIKE '%auto_increment%' OR column_default LIKE '%nextval(%') ORDER BY 1, 2";
    const SEQUENCES: &str = "SELECT table_name FROM information_schema.tables
        WHERE table_schema = DATABASE() AND table_type = 'SEQUENCE' ORDER BY 1";
    let mut sequences: Vec<Sequence> = session
        .query(SEQUENCES, ())?
        .into_iter()
        .map(|name| new_sequence(name, Vec::new()))
        .collect();
    let columns: Vec<(String, String, Option<String>)> = session.query(COLUMNS, ())?;
    for (table, column, default) in columns {
        // The query gives no default for an AUTO_INCREMENT column.
        let Some(default) = default else {
            let name = format!("{AUTO_INCREMENT}{table}");
            sequences.push(new_sequence(name, vec![(table, column)]));
            continue;
        };
        // Any other default calls a sequence, as in nextval(`shop`.`ids`).
        for sequence in &mut sequences {
            let name = quoted(&sequence.name);
            let calls = [
                format!("({name})"),
                format!("({}.{name})", quoted(&session.database)),
            ];
            if calls.iter().any(|call| default.contains(call)) {
                sequence.columns.push((table.clone(), column.clone()));
            }
        }
    }
    Ok(sequences)
}

fn new_sequence(name: String, columns: Vec<(String, String)>) -> Sequence {
    Sequence {
        is_private: name.starts_with(AUTO_INCREMENT),
        bare: name.clone(),
        name,
        columns,
    }
}

/// Asks what a sequence or an AUTO_INCREMENT gives next. Returns `None` if the server does not say.
pub fn position(session: &Session, sequence: &Sequence) -> Result<Option<Position>> {
    if let Some(table) = sequence.name.strip_prefix(AUTO_INCREMENT) {
        let query =
            format!("SELECT auto_increment FROM information_schema.tables WHERE {OF_TABLE}");
        let next = session
            .query::<Option<u64>>(&query, (table, table))?
            .pop()
            .flatten();
        return Ok(next.map(|next| Position::exactly(next.into(), 1, next > 1)));
    }
    let query = format!(
        "SELECT next_not_cached_value, start_value, increment, cache_size FROM {}",
        quoted(&sequence.name)
    );
    let Some((next, start, step, cache)) =
        session.query::<(i128, i128, i128, i128)>(&query, ())?.pop()
    else {
        return Ok(None);
    };
    // An increment of 0 stands for the server's own, which is at least 1.
    let step = if step == 0 { 1 } else { step };
    let mut position = Position::exactly(next, step, next != start);
    if position.is_used && cache > 1 {
        position.earliest = next - (cache - 1) * step;
        position.remedy =
            "MariaDB shows only the end of a sequence's cache: ALTER SEQUENCE … NOCACHE.";
    }
    Ok(Some(position))
}
