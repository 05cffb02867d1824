//! What a database holds: its tables, sequences and history, and whether the user is shown all of it.

use super::session::{Session, quoted};
use crate::base::{RedactableText, Result};
use crate::connect::{Listed, Object, Position, Sequence};

/// The catalog compares names without case, though two tables may differ by case alone.
pub const OF_TABLE: &str = "table_schema = DATABASE() AND table_name = ? AND CAST(table_name AS BINARY) = CAST(? AS BINARY)";
/// These engines store nothing, and read other tables.
const FOREIGN_ENGINES: [&str; 5] = ["FEDERATED", "CONNECT", "SPIDER", "MRG_MYISAM", "SPHINX"];
const AUTO_INCREMENT: &str = "AUTO_INCREMENT of ";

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

    /// As [`crate::connect::Table::computed`].
    pub fn computed(&self) -> Option<&'static str> {
        let engine = self.engine.as_deref().unwrap_or_default().to_uppercase();
        if self.is_view() {
            Some("a view")
        } else {
            FOREIGN_ENGINES
                .contains(&engine.as_str())
                .then_some("a foreign table")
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

/// Whether the user may read the whole database. If not, the catalog leaves out what the user has no right on.
///
/// Grants come through roles, patterns and partial revokes, so the server is asked: it says that a table does not
/// exist only to a user who could read it.
pub fn shows_everything(session: &Session) -> Result<bool> {
    Ok(!session.is_denied(&format!(
        "SELECT 1 FROM {} LIMIT 0",
        quoted("proofload: is there such a table?")
    ))?)
}

fn grant(session: &Session) -> String {
    format!(
        "GRANT SELECT ON {}.* to this user",
        quoted(&session.database)
    )
}

pub fn hidden_tables(session: &Session) -> Object {
    let reason = format!(
        "The server lists only the tables that this user has a grant on. {}",
        grant(session)
    );
    Object::unreadable("(hidden tables)", reason)
}

/// For a user who is not shown everything: why the table may have more columns than are listed.
///
/// `SELECT *` leaves out invisible columns, so grants on the others satisfy it. Only a user with a right on the
/// whole table, who is shown them all, may see its definition.
pub fn hidden_columns(session: &Session, table: &CatalogTable) -> Result<Option<RedactableText>> {
    let is_hidden = !table.is_view()
        && session.is_denied(&format!("SHOW CREATE TABLE {}", quoted(&table.name)))?;
    let reason = || {
        format!(
            "This user has grants on columns of {} only, so others may be hidden. {}.",
            table.name,
            grant(session)
        )
    };
    Ok(is_hidden.then(|| reason().into()))
}

/// The old versions of a MariaDB table's rows, if it has any.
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
    let reason = "The table is system-versioned, and the old versions of its rows cannot be compared. Drop them";
    Ok(Some(Object {
        table: Some(listed.clone()),
        ..Object::unreadable(format!("{}@history", table.name), reason)
    }))
}

/// Each AUTO_INCREMENT, and MariaDB's sequences.
pub fn sequences(session: &Session) -> Result<Vec<Sequence>> {
    const COLUMNS: &str = "SELECT table_name, column_name, IF(extra LIKE '%auto_increment%', NULL, column_default)
        FROM information_schema.columns WHERE table_schema = DATABASE() AND numeric_precision IS NOT NULL
            AND (extra LIKE '%auto_increment%' OR column_default LIKE '%nextval(%') ORDER BY 1, 2";
    const SEQUENCES: &str = "SELECT table_name FROM information_schema.tables
        WHERE table_schema = DATABASE() AND table_type = 'SEQUENCE' ORDER BY 1";
    let sequence = |name: String, columns| {
        let is_private = name.starts_with(AUTO_INCREMENT);
        Sequence {
            bare: name.clone(),
            name,
            columns,
            is_private,
        }
    };
    let mut sequences: Vec<Sequence> = session
        .query(SEQUENCES, ())?
        .into_iter()
        .map(|name| sequence(name, Vec::new()))
        .collect();
    for (table, column, default) in
        session.query::<(String, String, Option<String>)>(COLUMNS, ())?
    {
        let Some(default) = default else {
            sequences.push(sequence(
                format!("{AUTO_INCREMENT}{table}"),
                vec![(table, column)],
            ));
            continue;
        };
        for drawn in sequences
            .iter_mut()
            .filter(|each| default.contains(&format!("{})", quoted(&each.name))))
        {
            drawn.columns.push((table.clone(), column.clone()));
        }
    }
    Ok(sequences)
}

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
