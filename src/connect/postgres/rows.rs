//! Reading the rows of a table or query.

use std::sync::Arc;

use super::decode::Decoder;
use super::relation::Relation;
use super::session::get;
use super::types::ServerType;
use super::{Server, checks, quoted};
use crate::base::Result;
use crate::connect::{Column, Counted, Reader, Role};
use crate::stage::BatchWriter;
use crate::value::Value;

/// 64 MB. A smaller range would not pay for its connection.
const MIN_RANGE_PAGES: i64 = 8192;

#[derive(Clone)]
pub struct Copy {
    pub server: Arc<Server>,
    pub relation: Option<Relation>,
    pub from: String,
    pub columns: Vec<(Column, ServerType)>,
    /// What a range or a recheck narrows it to.
    pub conditions: Vec<String>,
    /// Its size, where the server can read a range of its pages without reading the rest.
    pub pages: i64,
}

impl Copy {
    /// What follows FROM, with any conditions.
    pub fn narrowed_from(&self) -> String {
        match self.conditions.is_empty() {
            true => self.from.clone(),
            false => format!("{} WHERE {}", self.from, self.conditions.join(" AND ")),
        }
    }
}

impl Reader for Copy {
    fn read(&self, picks: &[usize], out: &mut BatchWriter) -> Result<()> {
        let picked = picks.iter().map(|&index| &self.columns[index]);
        let selected: Vec<String> = picked
            .clone()
            .map(|(column, sent)| sent.select(&quoted(&column.name)))
            .collect();
        let wires: Vec<_> = picked
            .map(|(column, sent)| (column.name.as_str(), &sent.wire))
            .collect();
        let mut decoder = Decoder::new(&wires);
        self.server
            .session
            .copy(&selected.join(", "), &self.narrowed_from(), |message| {
                decoder.message(message, out)
            })?;
        decoder.finish()
    }

    fn ranges(&self, most: usize) -> Vec<Box<dyn Reader>> {
        let count = if self.conditions.is_empty() {
            (self.pages / MIN_RANGE_PAGES).min(most as i64)
        } else {
            0
        };
        let start = |range: i64| format!("'({},0)'::pg_catalog.tid", self.pages * range / count);
        let range = |range: i64| {
            // The last has no end, so that the ranges cover the table whatever its size really is.
            let end = (range + 1 < count).then(|| format!("ctid < {}", start(range + 1)));
            let conditions = [format!("ctid >= {}", start(range))]
                .into_iter()
                .chain(end)
                .collect();
            Box::new(Copy {
                conditions,
                ..self.clone()
            }) as Box<dyn Reader>
        };
        (0..count).filter(|_| count > 1).map(range).collect()
    }

    fn narrow(&mut self, pick: usize, values: &[Value]) {
        let (column, sent) = &self.columns[pick];
        let literals: String = values
            .iter()
            .map(|value| checks::literal(value) + ", ")
            .collect();
        self.conditions.push(format!(
            "{} IN ({literals}NULL)",
            sent.select(&quoted(&column.name))
        ));
    }

    fn counts(&self, picks: &[usize]) -> Result<Option<Counted>> {
        let counts: String = picks
            .iter()
            .map(|&pick| format!(", pg_catalog.count({})", quoted(&self.columns[pick].0.name)))
            .collect();
        let row = self.server.session.totals(
            &format!("pg_catalog.count(*){counts}"),
            &self.narrowed_from(),
        )?;
        let count = |index: usize| get::<i64>(&row, index).map(i64::unsigned_abs);
        Ok(Some(Counted {
            rows: count(0)?,
            filled: (1..=picks.len()).map(count).collect::<Result<_>>()?,
        }))
    }

    fn echo(&self, pick: usize, values: &[Value], out: &mut BatchWriter) -> Result<Vec<Value>> {
        self.send_back(pick, values, out)
    }

    fn has_rows(&self) -> Result<bool> {
        self.server.session.any_row(&self.from)
    }

    fn namesakes(&self) -> Result<Vec<String>> {
        let Some(own) = &self.relation else {
            return Ok(Vec::new());
        };
        let others =
            self.server.relations.iter().filter(|each| {
                each.name == own.name && each.oid != own.oid && each.role != Role::View
            });
        // One that this user may not read is no evidence either way.
        let holds_rows =
            |each: &&Relation| self.server.session.any_row(&each.sql()).unwrap_or(false);
        Ok(others.filter(holds_rows).map(Relation::qualified).collect())
    }
}
