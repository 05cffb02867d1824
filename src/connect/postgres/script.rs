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
use crate::connect::script::{Cells, Change, DatabaseScript, Obstacle, TableScript, Taken};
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

    fn advance(&self, sequence: &Sequence, step: i128, taken: Taken) -> Result<String> {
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
        Ok(format!(
            "SELECT pg_catalog.setval({}, taken::bigint)\n  FROM {name}, (SELECT {last}) AS used (taken)\n  \
             WHERE taken {beyond} last_value OR taken = last_value AND NOT is_called;\n",
            literal(&Value::text(&name))
        ))
    }

    fn closing(&self) -> &'static str {
        "COMMIT;\n"
    }

    fn command(&self, file: &str) -> String {
        format!("psql -qX -f {file} postgres://{}", self.session.label())
    }
}

/// What the catalog says about writing a column.
struct Writing {
    is_generated: bool,
    /// Whether it is `GENERATED ALWAYS AS IDENTITY`.
    is_identity: bool,
    /// Whether a row cannot be inserted without it.
    is_required: bool,
}

/// A foreign key by which deleting a row would also delete or change rows of `table`.
struct Cascade {
    table: String,
    columns: Vec<String>,
    referenced: Vec<String>,
}

pub struct Script<'a> {
    server_columns: &'a [(Column, ServerType)],
    name: String,
    columns: Vec<Writing>,
    cascades: Vec<Cascade>,
}

impl<'a> Script<'a> {
    pub fn new(
        session: &Session,
        relation: &Relation,
        server_columns: &'a [(Column, ServerType)],
    ) -> Result<Script<'a>> {
        // Older servers lack some of these columns, which as members of JSON are only NULL.
        const COLUMNS: &str = "
            SELECT coalesce(j->>'attgenerated', '') <> '', coalesce(j->>'attidentity', '') = 'a',
                attnotnull AND NOT atthasdef AND coalesce(j->>'attidentity', '') = ''
            FROM pg_catalog.pg_attribute a, pg_catalog.to_jsonb(a) j
            WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
        const CASCADES: &str = "
            SELECT pg_catalog.format('%I.%I', nspname, relname),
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
            WHERE confrelid = $1 AND contype = 'f' AND confdeltype IN ('c', 'n', 'd')
            ORDER BY conname";

        let (mut columns, mut cascades) = (Vec::new(), Vec::new());
        for row in session.query(COLUMNS, &[&relation.oid])? {
            columns.push(Writing {
                is_generated: get(&row, 0)?,
                is_identity: get(&row, 1)?,
                is_required: get(&row, 2)?,
            });
        }
        for row in session.query(CASCADES, &[&relation.oid])? {
            cascades.push(Cascade {
                table: get(&row, 0)?,
                columns: get(&row, 1)?,
                referenced: get(&row, 2)?,
            });
        }
        Ok(Script {
            server_columns,
            name: relation.sql(),
            columns,
            cascades,
        })
    }

    fn column(&self, index: usize) -> (String, &ServerType) {
        let (column, sent) = &self.server_columns[index];
        (quoted(&column.name), sent)
    }

    /// What is assigned to a column to have it hold `value`.
    fn assigned(&self, index: usize, value: &Value) -> String {
        // Money's own input depends on the session's locale.
        if self.column(index).1.base_name == "money" {
            return format!("{}::pg_catalog.numeric", literal(value));
        }
        literal(value)
    }

    /// A condition that is true only if the column holds just `value`. The server's own `=` is looser
    /// for some types: it may ignore case, and takes a day for 24 hours.
    fn holds(&self, index: usize, value: &Value) -> String {
        let (name, sent) = self.column(index);
        let (cell, value_sql) = (sent.select(&name), literal(value));
        if value.is_null() {
            return format!("{cell} IS NULL");
        }
        let (wire, array) = element_of(&sent.wire);
        match wire {
            Wire::Text | Wire::Padded => format!("{cell}::text{array} COLLATE \"C\" = {value_sql}"),
            Wire::Json => format!("{cell}::jsonb{array} = {value_sql}"),
            Wire::Interval => format!("{cell}::text = {value_sql}::interval{array}::text"),
            _ => format!("{cell} = {value_sql}"),
        }
    }

    /// Finds a row by its key, in a way that an index can serve. If that finds a second row too, the
    /// guard aborts.
    fn has_key(&self, key: &Cells) -> Vec<String> {
        let mut conditions = Vec::new();
        for (index, value) in key {
            let (name, sent) = self.column(*index);
            let is_text = matches!(sent.value_type, Type::Text { .. } | Type::Enum(_));
            conditions.push(if is_text && !value.is_null() {
                format!("{name} = {}", literal(value))
            } else {
                self.holds(*index, value)
            });
        }
        conditions
    }

    fn is_row(&self, key: &Cells, cells: &Cells) -> String {
        let mut conditions = self.has_key(key);
        conditions.extend(cells.iter().map(|(index, value)| self.holds(*index, value)));
        conditions.join("\n    AND ")
    }

    fn insert(&self, key: &Cells, others: &Cells) -> Result<String, Obstacle> {
        let mut cells: Vec<&(usize, Value)> = key.iter().chain(others).collect();
        cells.retain(|(index, _)| !self.is_generated(*index));
        cells.sort_by_key(|(index, _)| *index);
        for (index, column) in self.columns.iter().enumerate() {
            if column.is_required && cells.binary_search_by_key(&index, |cell| cell.0).is_err() {
                let name = self.column(index).0;
                return Err(format!(
                    "{name} needs a value, and is compared with nothing"
                ));
            }
        }
        let names: Vec<String> = cells.iter().map(|cell| self.column(cell.0).0).collect();
        let values: Vec<String> = cells
            .iter()
            .map(|cell| self.assigned(cell.0, &cell.1))
            .collect();
        let overriding = if cells.iter().any(|cell| self.columns[cell.0].is_identity) {
            " OVERRIDING SYSTEM VALUE"
        } else {
            ""
        };
        let mut sql = String::new();
        if !key.is_empty() {
            let has_key = self.has_key(key).join(" AND ");
            sql += &format!(
                "INSERT INTO {GUARD} SELECT 0, count(*) FROM {} WHERE {has_key};\n",
                self.name
            );
        }
        let insert = format!(
            "INSERT INTO {} ({}){overriding}\n  VALUES ({})",
            self.name,
            names.join(", "),
            values.join(", ")
        );
        Ok(sql + &of_one_row(&insert))
    }

    fn update(&self, key: &Cells, seen: &Cells, wanted: &Cells) -> Result<String, Obstacle> {
        let mut assignments = Vec::new();
        for (index, value) in wanted {
            let name = self.column(*index).0;
            if self.columns[*index].is_identity {
                return Err(format!(
                    "{name} is an identity column, which cannot be updated"
                ));
            }
            assignments.push(format!("{name} = {}", self.assigned(*index, value)));
        }
        Ok(of_one_row(&format!(
            "UPDATE {} SET {}\n  WHERE {}",
            self.name,
            assignments.join(", "),
            self.is_row(key, seen)
        )))
    }

    fn delete(&self, key: &Cells, others: &Cells) -> String {
        let mut condition = self.is_row(key, others);
        if key.is_empty() {
            // Of several equal rows, only one is to go.
            condition = format!(
                "(tableoid, ctid) = (SELECT tableoid, ctid FROM {} WHERE {condition} LIMIT 1)",
                self.name
            );
        }
        // A cascade would take rows with it that no one has seen, so the delete then finds nothing.
        for cascade in &self.cascades {
            let of = |alias: &str, columns: &[String]| {
                let names = columns
                    .iter()
                    .map(|name| format!("{alias}.{}", quoted(name)));
                Vec::from_iter(names).join(", ")
            };
            condition += &format!(
                "\n    AND NOT EXISTS (SELECT FROM {} AS child WHERE ({}) = ({})\n      \
                 AND (child.tableoid, child.ctid) <> (extra.tableoid, extra.ctid))",
                cascade.table,
                of("child", &cascade.columns),
                of("extra", &cascade.referenced)
            );
        }
        of_one_row(&format!(
            "DELETE FROM {} AS extra\n  WHERE {condition}",
            self.name
        ))
    }
}

/// The wire of a type, or of its elements, and the brackets that make an array of a type's name.
fn element_of(wire: &Wire) -> (&Wire, &'static str) {
    match wire {
        Wire::Array(element) => (element, "[]"),
        other => (other, ""),
    }
}

/// Has `statement` abort the script unless it changes exactly one row.
fn of_one_row(statement: &str) -> String {
    format!(
        "WITH changed AS (\n  {statement}\n  RETURNING 1) INSERT INTO {GUARD} SELECT 1, count(*) FROM changed;\n"
    )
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
    fn is_generated(&self, column: usize) -> bool {
        self.columns[column].is_generated
    }

    fn obstacle(&self, column: usize, value: &Value) -> Option<Obstacle> {
        let sent = self.column(column).1;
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

    fn statement(&self, change: &Change) -> Result<String, Obstacle> {
        match change {
            Change::Insert { key, others } => self.insert(key, others),
            Change::Update { key, seen, wanted } => self.update(key, seen, wanted),
            Change::Delete { key, others } => Ok(self.delete(key, others)),
        }
    }

    fn expect_rows(&self, rows: u64) -> String {
        format!(
            "INSERT INTO {GUARD} SELECT {rows}, count(*) FROM {};\n",
            self.name
        )
    }
}
