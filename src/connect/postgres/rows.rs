//! Reading the rows of a table or query by binary COPY.

use std::sync::Arc;

use super::decode::Decoder;
use super::literal::literal;
use super::relation::Relation;
use super::script::Script;
use super::server::Server;
use super::session::{Text, get};
use super::types::{ServerType, Wire};
use crate::base::Result;
use crate::connect::digests::Digests;
use crate::connect::scan::Size;
use crate::connect::script::TableScript;
use crate::connect::{
    Column, Counted, Partition, Role, ScanRequest, ServerChecks, TableSource, quoted,
};
use crate::rows::RowWriter;
use crate::value::{Value, number};

/// 64 MB. A smaller partition would not pay for its connection.
const MIN_PARTITION_PAGES: u64 = 8192;

pub struct Copy {
    pub server: Arc<Server>,
    /// `None` for a query.
    pub relation: Option<Relation>,
    /// What stands after FROM.
    pub from: String,
    pub columns: Vec<(Column, ServerType)>,
    /// How the config says to read the text of a SQL_ASCII database, which the server passes on as
    /// bytes. Nothing is then asked of the server that rests on what those bytes mean.
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// What a recheck narrows it to.
    pub conditions: Vec<String>,
    /// Its size, where the server can read a range of its pages without reading the rest.
    pub pages: u64,
    pub size: Size,
}

impl Copy {
    /// What stands after FROM to read `partition`, with any conditions.
    pub fn rows_of(&self, partition: Partition) -> String {
        let mut conditions = self.conditions.clone();
        let pages = partition.range_of(self.pages);
        if partition.count > 1 {
            conditions.push(format!("ctid >= '({},0)'::pg_catalog.tid", pages.start));
        }
        // The last has no end, so that the partitions cover the table whatever its size really is.
        if partition.index + 1 < partition.count {
            conditions.push(format!("ctid < '({},0)'::pg_catalog.tid", pages.end));
        }
        if conditions.is_empty() {
            return self.from.clone();
        }
        format!("{} WHERE {}", self.from, conditions.join(" AND "))
    }

    /// What selects each of `columns`, and the name and form by which each is decoded.
    pub fn selection(&self, columns: &[usize]) -> (Vec<String>, Vec<(&str, &Wire)>) {
        let (mut selected, mut wires) = (Vec::new(), Vec::new());
        for &index in columns {
            let (column, sent) = &self.columns[index];
            selected.push(sent.select(&quoted(&column.name)));
            wires.push((column.name.as_str(), &sent.wire));
        }
        (selected, wires)
    }

    /// Writes the rows of `query`, which reads no other table than this.
    pub fn copy_query(
        &self,
        query: &str,
        wires: &[(&str, &Wire)],
        out: &mut RowWriter,
    ) -> Result<()> {
        self.copy_as(Text::Utf8, query, wires, out)
    }

    fn copy_as(
        &self,
        text: Text,
        query: &str,
        wires: &[(&str, &Wire)],
        out: &mut RowWriter,
    ) -> Result<()> {
        let mut decoder = Decoder::new(wires);
        let session = &self.server.session;
        session.copy(query, &self.from, text, |message| {
            decoder.message(message, out)
        })?;
        decoder.finish()
    }
}

impl TableSource for Copy {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        let (selected, wires) = self.selection(request.columns);
        let from = self.rows_of(request.partition);
        let query = format!("SELECT {} FROM {from}", selected.join(", "));
        let Some(encoding) = self.encoding else {
            return self.copy_query(&query, &wires, out);
        };
        let encoded = Vec::from_iter(wires.iter().map(|(_, wire)| wire.in_encoding(encoding)));
        let wires = Vec::from_iter(wires.iter().map(|(name, _)| *name).zip(&encoded));
        self.copy_as(Text::AsStored, &query, &wires, out)
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.size.rows
    }

    fn revision(&self) -> Result<String> {
        // A view's rule leads to the tables that it reads, and a parent to those below it.
        const REVISION: &str = "
            WITH RECURSIVE leads (above, below) AS (
                SELECT inhparent, inhrelid FROM pg_catalog.pg_inherits
                UNION ALL
                SELECT r.ev_class, d.refobjid FROM pg_catalog.pg_rewrite r
                JOIN pg_catalog.pg_depend d ON d.objid = r.oid
                WHERE d.classid = 'pg_catalog.pg_rewrite'::regclass
                  AND d.refclassid = 'pg_catalog.pg_class'::regclass
            ), reached (oid) AS (
                SELECT pg_catalog.unnest($1)
                UNION SELECT below FROM leads JOIN reached ON above = reached.oid
            )
            SELECT coalesce(pg_catalog.string_agg(pg_catalog.concat_ws(' ', oid, relfilenode,
                       pg_catalog.pg_stat_get_tuples_inserted(oid),
                       pg_catalog.pg_stat_get_tuples_updated(oid),
                       pg_catalog.pg_stat_get_tuples_deleted(oid),
                       (SELECT pg_catalog.string_agg(r.xmin::text, ' ' ORDER BY r.oid)
                        FROM pg_catalog.pg_rewrite r WHERE r.ev_class = reached.oid)),
                   ';' ORDER BY oid), '')
            FROM reached JOIN (SELECT oid AS id, relfilenode FROM pg_catalog.pg_class) c ON id = oid";
        let oids = Vec::from_iter(self.relation.iter().map(|relation| relation.oid));
        get(&self.server.session.one(REVISION, &[&oids])?, 0)
    }

    /// `sha256` came with PostgreSQL 11.
    fn digests(&self) -> Option<&dyn Digests> {
        (self.server.version_number >= 110_000 && self.encoding.is_none()).then_some(self)
    }

    fn max_partitions(&self, jobs: usize) -> usize {
        if !self.conditions.is_empty() {
            return 1;
        }
        (self.pages / MIN_PARTITION_PAGES).min(jobs as u64) as usize
    }

    fn narrow(&mut self, column: usize, values: &[Value]) {
        if self.encoding.is_some() && !values.iter().all(|value| value.to_string().is_ascii()) {
            return;
        }
        let (column, sent) = &self.columns[column];
        let literals: String = values.iter().map(|value| literal(value) + ", ").collect();
        let cell = sent.select(&quoted(&column.name));
        self.conditions.push(format!("{cell} IN ({literals}NULL)"));
    }

    fn has_rows(&self) -> Result<bool> {
        self.server.session.any_row(&self.from)
    }

    fn server_checks(&self) -> Option<&dyn ServerChecks> {
        Some(self)
    }

    fn script(&self) -> Result<Option<Box<dyn TableScript + '_>>> {
        match &self.relation {
            Some(relation) if relation.dump_condition.is_none() && self.encoding.is_none() => {
                let script = Script::new(&self.server.session, relation, &self.columns)?;
                Ok(script.map(|script| Box::new(script) as _))
            }
            _ => Ok(None),
        }
    }

    fn namesakes(&self) -> Result<Vec<String>> {
        let Some(own) = &self.relation else {
            return Ok(Vec::new());
        };
        let mut namesakes = Vec::new();
        for other in &self.server.relations {
            let is_namesake =
                other.name == own.name && other.oid != own.oid && other.role != Role::View;
            // One that this user may not read is no evidence either way.
            if is_namesake && self.server.session.any_row(&other.sql()).unwrap_or(false) {
                namesakes.push(other.qualified());
            }
        }
        Ok(namesakes)
    }
}

impl ServerChecks for Copy {
    fn counts(&self, columns: &[usize]) -> Result<Counted> {
        let mut selected = "pg_catalog.count(*)".to_owned();
        for &index in columns {
            selected += &format!(
                ", pg_catalog.count({})",
                quoted(&self.columns[index].0.name)
            );
        }
        let row = self
            .server
            .session
            .totals(&selected, &self.rows_of(Partition::WHOLE))?;
        let count = |index: usize| get::<i64>(&row, index).map(i64::unsigned_abs);
        Ok(Counted {
            rows: count(0)?,
            filled: (1..=columns.len()).map(count).collect::<Result<_>>()?,
        })
    }

    fn echo(&self, column: usize, values: &[Value], out: &mut RowWriter) -> Result<Vec<Value>> {
        let session = &self.server.session;
        let (column, sent) = &self.columns[column];
        let cast = |value: &Value| sent.make(value);
        // A server's encoding or version may have no room for a value, and then no row holds it
        // either.
        let are_taken = |values: &[Value]| {
            let tests: Vec<String> = values
                .iter()
                .map(|value| cast(value) + " IS NULL")
                .collect();
            session
                .query(&format!("SELECT {}", tests.join(", ")), &[])
                .is_ok()
        };
        let mut taken = values.to_vec();
        // Such a database counts a length in bytes, and a cast would cut a character in half.
        if self.server.encoding == "SQL_ASCII" && sent.base_name.contains('(') {
            taken.retain(|value| value.to_string().is_ascii());
        }
        // Old servers wrap an amount around where it is past 64 bits of cents, and give no error.
        if sent.base_name == "money" {
            taken.retain(|value| {
                value
                    .decimal()
                    .is_some_and(|amount| number::whole_digits(&amount) < 17)
            });
        }
        if !are_taken(&taken) {
            taken.retain(|value| are_taken(std::slice::from_ref(value)));
        }
        let rows: Vec<String> = taken
            .iter()
            .enumerate()
            .map(|(place, value)| format!("({place}, {})", cast(value)))
            .collect();
        let query = format!(
            "SELECT {} FROM (VALUES {}) AS sent (place, v) ORDER BY place",
            sent.select_made_up("v"),
            rows.join(", ")
        );
        self.copy_query(&query, &[(column.name.as_str(), &sent.wire)], out)?;
        Ok(taken)
    }
}
