//! Reading the rows of a table or query.

use std::sync::Arc;

use super::script::Script;
use super::session::{Session, quoted};
use super::types::ServerType;
use crate::base::{Error, Result};
use crate::connect::digests::Digests;
use crate::connect::scan::Size;
use crate::connect::script::TableScript;
use crate::connect::{Column, Counted, ScanRequest, ServerChecks, TableSource};
use crate::rows::RowWriter;
use crate::value::Value;

pub struct Select {
    pub session: Arc<Session>,
    /// `None` for a query.
    pub name: Option<String>,
    /// What stands after FROM.
    pub from: String,
    /// The table's name, if a transaction can undo changes to it.
    pub transactional: Option<String>,
    pub columns: Vec<(Column, ServerType)>,
    /// What a recheck narrows it to, each part after an AND.
    pub condition: String,
    pub size: Size,
}

impl Select {
    #[inline]
    fn write(&self, column: usize, sent: mysql_async::Value, out: &mut RowWriter) -> Result<()> {
        let (Column { name, .. }, server_type) = &self.columns[column];
        server_type.write(sent, out).ok_or_else(|| {
            Error::new(format!(
                "column {name}: the server sent a value that cannot be read"
            ))
        })
    }

    /// What selects `columns`. A last NULL keeps it from being empty.
    pub fn selection(&self, columns: &[usize]) -> String {
        let mut selected = String::new();
        for &index in columns {
            let (column, server_type) = &self.columns[index];
            selected += &format!("{}, ", server_type.select(&quoted(&column.name)));
        }
        selected + "NULL"
    }

    /// Writes what was `sent` for `columns`, and ends the row.
    #[inline]
    pub fn write_row(
        &self,
        columns: &[usize],
        sent: impl IntoIterator<Item = mysql_async::Value>,
        out: &mut RowWriter,
    ) -> Result<()> {
        for (&column, sent) in columns.iter().zip(sent) {
            self.write(column, sent, out)?;
        }
        out.end_row()
    }
}

impl TableSource for Select {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        let selected = self.selection(request.columns);
        let query = format!(
            "SELECT {selected} FROM {} WHERE TRUE{}",
            self.from, self.condition
        );
        self.session
            .stream(&query, |row| self.write_row(request.columns, row, out))
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.size.rows
    }

    fn revision(&self) -> Result<String> {
        const REVISION: &str = "
            SELECT CONCAT_WS(' ', create_time, update_time) FROM information_schema.tables
            WHERE table_schema = DATABASE() AND table_name = ?
            UNION ALL SELECT SHA2(view_definition, 256) FROM information_schema.views
            WHERE table_schema = DATABASE() AND table_name = ?";
        let facts: Vec<Option<String>> = self.session.query(REVISION, (&self.name, &self.name))?;
        Ok(format!("{facts:?}"))
    }

    fn digests(&self) -> Option<&dyn Digests> {
        Some(self)
    }

    fn narrow(&mut self, column: usize, values: &[Value]) {
        let (column, server_type) = &self.columns[column];
        let literal = |value| Some(server_type.key_literal(value)? + ", ");
        // If one value has no literal, all rows are read.
        if let Some(literals) = values.iter().map(literal).collect::<Option<String>>() {
            self.condition += &format!(" AND {} IN ({literals}NULL)", quoted(&column.name));
        }
    }

    fn has_rows(&self) -> Result<bool> {
        let query = format!("SELECT 1 FROM {} LIMIT 1", self.from);
        Ok(!self.session.query::<u8>(&query, ())?.is_empty())
    }

    fn script(&self) -> Result<Option<Box<dyn TableScript + '_>>> {
        let Some(name) = &self.transactional else {
            return Ok(None);
        };
        let script = Script::new(&self.session, name, &self.columns)?;
        Ok(script.map(|script| Box::new(script) as _))
    }

    fn server_checks(&self) -> Option<&dyn ServerChecks> {
        Some(self)
    }
}

impl ServerChecks for Select {
    fn counts(&self, columns: &[usize]) -> Result<Counted> {
        let mut selected = "COUNT(*)".to_owned();
        for &index in columns {
            selected += &format!(", COUNT({})", quoted(&self.columns[index].0.name));
        }
        let query = format!("SELECT {selected} FROM {}", self.from);
        let rows: Vec<mysql_async::Row> = self.session.query(&query, ())?;
        let count = |index: usize| {
            let count = rows.first().and_then(|row| row.get_opt(index)?.ok());
            count.ok_or_else(|| Error::new("the server gave no count"))
        };
        Ok(Counted {
            rows: count(0)?,
            filled: (1..=columns.len()).map(count).collect::<Result<_>>()?,
        })
    }

    fn echo(&self, column: usize, values: &[Value], out: &mut RowWriter) -> Result<Vec<Value>> {
        let mut taken = Vec::new();
        let mut literals = Vec::new();
        let makes_reals = self.session.can_cast_to_float();
        for value in values {
            if (makes_reals || !matches!(value, Value::Real(_)))
                && let Some(literal) = self.columns[column].1.literal(value)
            {
                taken.push(value.clone());
                literals.push(literal);
            }
        }
        self.session
            .stream(&format!("SELECT {}", literals.join(", ")), |row| {
                for sent in row {
                    self.write(column, sent, out)?;
                    out.end_row()?;
                }
                Ok(())
            })?;
        Ok(taken)
    }
}
