//! Repair scripts for `psql`.
//!
//! Each statement puts the number of rows that it expected, and the number that it found, into a
//! temporary table. That table's constraint aborts the transaction if the two differ.

use super::literal::literal;
use super::relation::Relation;

use super::server::Server;
use super::session::{FORMATS, Session, get};
use super::types::{ServerType, Wire};
use crate::base::Result;
use crate::connect::script::{
    Cascade, DatabaseScript, Obstacle, TableScript, Taken, WrittenColumn, WrittenTable,
};
use crate::connect::{Column, Sequence, quoted};
use crate::value::{Type, Value, moment};

const GUARD: &str = "pg_temp.proofload_guard";

impl DatabaseScript for Server {
    fn opening(&self) -> String {
        let formats: Vec<&str> = FORMATS.trim().lines().map(str::trim).collect();
        // A user's `.psqlrc` may have psql go on after an error, which would apply half the script.
        format!(
            "\\set ON_ERROR_STOP on\n\\set ON_ERROR_ROLLBACK off\n\\encoding UTF8\nBEGIN;\n{};\n\
             SET LOCAL row_security = off;\nSET LOCAL array_nulls = on;\n\
             SET CONSTRAINTS ALL DEFERRED;\n\
             CREATE TEMPORARY TABLE {GUARD} (expected_rows bigint, found_rows bigint,\n  \
             CONSTRAINT the_target_is_not_as_it_was_seen CHECK (expected_rows = found_rows)) \
             ON COMMIT DROP;\n",
            formats.join("\n")
        )
    }

    /// No rollback undoes a change to a sequence, so all else has to have been checked by then.
    fn after_rows(&self) -> &'static str {
        "SET CONSTRAINTS ALL IMMEDIATE;\n"
    }

    fn advance(&self, sequence: &Sequence, step: i128, taken: Taken) -> Result<Option<String>> {
        // The listed name depends on the search path, which may be another for whoever applies this.
        const FULL_NAME: &str = "
            SELECT pg_catalog.format('%I.%I', nspname, relname)
            FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
            WHERE c.oid = $1::text::pg_catalog.regclass";
        let name: String = get(&self.session.one(FULL_NAME, &[&sequence.name])?, 0)?;
        let (end, beyond) = if step > 0 { ("max", ">") } else { ("min", "<") };
        let last = match taken {
            Taken::InColumn { table, column } => {
                format!("pg_catalog.{end}({}) FROM {table}", quoted(column))
            }
            Taken::UpTo(number) => number.to_string(),
        };
        // `\gset` keeps psql from printing the result, which may be a redacted key.
        Ok(Some(format!(
            "SELECT count(pg_catalog.setval({}, taken::bigint)) AS moved\n  \
             FROM {name}, (SELECT {last}) AS used (taken)\n  \
             WHERE taken {beyond} last_value OR taken = last_value AND NOT is_called \\gset\n",
            literal(&Value::text(&name))
        )))
    }

    fn closing(&self) -> &'static str {
        "COMMIT;\n"
    }

    fn client(&self) -> &'static str {
        "psql"
    }
}

pub struct Script<'a> {
    table: WrittenTable,
    columns: &'a [(Column, ServerType)],
}

impl<'a> Script<'a> {
    /// Returns `None` for a table that others inherit from, since an insert cannot tell in which of
    /// them a row belongs.
    pub fn new(
        session: &Session,
        relation: &Relation,
        columns: &'a [(Column, ServerType)],
    ) -> Result<Option<Script<'a>>> {
        // Older servers lack some of these columns, which as members of JSON are only NULL.
        const COLUMNS: &str = "
            SELECT coalesce(j->>'attgenerated', '') <> '', coalesce(j->>'attidentity', '') = 'a',
                attnotnull AND NOT atthasdef AND coalesce(j->>'attidentity', '') = ''
            FROM pg_catalog.pg_attribute a, pg_catalog.to_jsonb(a) j
            WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
        const CASCADES: &str = "
            WITH RECURSIVE family (oid) AS (SELECT $1::pg_catalog.oid
                UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = oid)
            SELECT DISTINCT ARRAY[nspname::text, relname::text],
                ARRAY(SELECT attname::text
                      FROM pg_catalog.unnest(conkey) WITH ORDINALITY k (number, place)
                      JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = number
                      ORDER BY place),
                ARRAY(SELECT attname::text
                      FROM pg_catalog.unnest(confkey) WITH ORDINALITY k (number, place)
                      JOIN pg_catalog.pg_attribute ON attrelid = confrelid AND attnum = number
                      ORDER BY place)
            FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_class c ON c.oid = conrelid
                JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
            WHERE confrelid IN (SELECT oid FROM family) AND contype = 'f'
                AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))
            ORDER BY 1, 2";
        const IS_INHERITED: &str = "
            SELECT FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class c ON c.oid = inhparent
            WHERE inhparent = $1 AND relkind <> 'p' LIMIT 1";
        if !session.query(IS_INHERITED, &[&relation.oid])?.is_empty() {
            return Ok(None);
        }

        let mut table = WrittenTable {
            name: relation.sql(),
            columns: Vec::new(),
            cascades: Vec::new(),
        };
        for (row, (column, _)) in session
            .query(COLUMNS, &[&relation.oid])?
            .iter()
            .zip(columns)
        {
            table.columns.push(WrittenColumn {
                name: quoted(&column.name),
                is_generated: get(row, 0)?,
                is_identity: get(row, 1)?,
                is_required: get(row, 2)?,
                follows_updates: false,
            });
        }
        let all_quoted = |names: Vec<String>| Vec::from_iter(names.iter().map(|name| quoted(name)));
        for row in session.query(CASCADES, &[&relation.oid])? {
            table.cascades.push(Cascade {
                table: all_quoted(get(&row, 0)?).join("."),
                columns: all_quoted(get(&row, 1)?),
                referenced: all_quoted(get(&row, 2)?),
            });
        }
        Ok(Some(Script { table, columns }))
    }
}

/// The wire of a type, or of its elements, and the brackets that make an array of a type's name.
fn element_of(wire: &Wire) -> (&Wire, &'static str) {
    match wire {
        Wire::Array(element) => (element, "[]"),
        other => (other, ""),
    }
}

/// What keeps a value out of any column of PostgreSQL's.
fn obstacle_in(value: &Value) -> Option<&'static str> {
    const NUL: &str = "PostgreSQL cannot hold the character NUL";
    match value {
        Value::Text(text) => text.contains('\0').then_some(NUL),
        Value::Time(nanos) if !(0..=moment::DAY).contains(&i128::from(*nanos)) => {
            Some("the time lies outside a day")
        }
        Value::Other { .. } => Some("the value could not be decoded"),
        Value::Json(inner) => obstacle_in(inner),
        Value::Array(items) => items.iter().find_map(obstacle_in),
        Value::Object(members) => members.iter().find_map(|(name, value)| {
            name.contains('\0')
                .then_some(NUL)
                .or_else(|| obstacle_in(value))
        }),
        _ => None,
    }
}

impl TableScript for Script<'_> {
    fn table(&self) -> &WrittenTable {
        &self.table
    }

    fn obstacle(&self, column: usize, value: &Value) -> Option<Obstacle> {
        let sent = &self.columns[column].1;
        let obstacle = if sent.wire == Wire::LargeObject {
            Some("large objects are not written")
        } else if sent.base_name == "money[]" || matches!(element_of(&sent.wire).0, Wire::Array(_))
        {
            Some("arrays of this type are not written")
        } else {
            obstacle_in(value)
        };
        obstacle.map(str::to_owned)
    }

    fn literal(&self, column: usize, value: &Value) -> String {
        // Money's own input depends on the session's locale.
        if self.columns[column].1.base_name == "money" {
            return format!("{}::pg_catalog.numeric", literal(value));
        }
        literal(value)
    }

    fn holds(&self, column: usize, value: &Value) -> String {
        let sent = &self.columns[column].1;
        let cell = sent.select(&self.table.columns[column].name);
        if value.is_null() {
            return format!("{cell} IS NULL");
        }
        let (value, (wire, array)) = (literal(value), element_of(&sent.wire));
        match wire {
            Wire::Text | Wire::Padded => format!("{cell}::text{array} COLLATE \"C\" = {value}"),
            Wire::Json => format!("{cell}::jsonb{array} = {value}"),
            Wire::Interval => format!("{cell}::text = {value}::interval{array}::text"),
            _ => format!("{cell} = {value}"),
        }
    }

    fn has_equality(&self, column: usize) -> bool {
        self.columns[column].1.value_type != Type::ServerText
    }

    fn any_one(&self, condition: &str) -> String {
        let table = &self.table.name;
        format!("(tableoid, ctid) = (SELECT tableoid, ctid FROM {table} WHERE {condition} LIMIT 1)")
    }

    fn of_one_row(&self, statement: &str) -> String {
        format!("WITH changed AS (\n  {statement}\n  RETURNING 1) ")
            + &self.expect_rows(1, "changed")
    }

    fn expect_rows(&self, rows: u64, from: &str) -> String {
        format!("INSERT INTO {GUARD} SELECT {rows}, count(*) FROM {from};\n")
    }
}
