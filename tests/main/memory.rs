//! A location that holds tables of any values, for testing what lies above the connectors.

use std::sync::Arc;

use proofload::internals::base::{Result, Sides, TextFile};
use proofload::internals::compare::{Purpose, StagedTable};
use proofload::internals::config::{Config, FileFormat};
use proofload::internals::connect::documents::{Documents, DocumentsBuilder, Encoding};
use proofload::internals::connect::{
    Collection, Column, Connection, Content, DocumentSource, Listed, Object, ScanRequest, Table,
    TableSource,
};
use proofload::internals::engine::{Engine, Options};
use proofload::internals::plan::{Entry, Locations, plan};
use proofload::internals::rows::RowWriter;
use proofload::internals::value::Value;

/// One table, which has every name that is asked for.
#[derive(Clone, Default)]
pub struct Memory {
    pub columns: Vec<Column>,
    pub rows: Arc<Vec<Vec<Value>>>,
    /// Columns that no two rows share, as a server would guarantee.
    pub primary_key: Vec<String>,
    pub can_rescan: bool,
    /// Whether each row is given as a document, which lacks its absent cells.
    pub is_documents: bool,
}

impl Memory {
    pub fn new(columns: Vec<Column>, rows: Vec<Vec<Value>>) -> Memory {
        Memory {
            columns,
            rows: Arc::new(rows),
            ..Memory::default()
        }
    }
}

impl Connection for Memory {
    fn label(&self) -> String {
        "memory".to_owned()
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        Ok(vec![Listed::named("t", format!("{:p}", self))])
    }

    fn inventory(&self) -> Result<Vec<Object>> {
        Ok(self.tables()?.into_iter().map(Object::from).collect())
    }

    fn open(&self, _: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let table = |content| Table::new(self.label(), format!("{:p}", self), content);
        if self.is_documents {
            return Ok(Some(Arc::new(table(Content::Documents(Collection::new(
                self.clone(),
            ))))));
        }
        Ok(Some(Arc::new(Table {
            columns: self.columns.clone(),
            primary_key: self.primary_key.clone(),
            enforces_primary_key: true,
            ..table(Content::Rows(Box::new(self.clone())))
        })))
    }
}

impl TableSource for Memory {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        for index in request.partition.range_of(self.rows.len() as u64) {
            let row = &self.rows[index as usize];
            out.row(request.columns.iter().map(|&column| &row[column]))?;
        }
        Ok(())
    }

    fn max_partitions(&self, _: usize) -> usize {
        1 + self.rows.len() % 3
    }

    fn can_rescan(&self) -> bool {
        self.can_rescan
    }
}

impl DocumentSource for Memory {
    fn read(&self) -> Result<Documents> {
        let mut documents = DocumentsBuilder::new(Encoding::Cells);
        for row in self.rows.iter() {
            let members = self
                .columns
                .iter()
                .map(|column| column.name.clone())
                .zip(row.clone());
            documents.add_value(&Value::Object(
                members.filter(|(_, cell)| *cell != Value::Absent).collect(),
            ))?;
        }
        documents.finish()
    }
}

pub fn config(text: &str) -> Config {
    Config::parse(TextFile::new("reconcile.toml", text), ".".as_ref()).unwrap()
}

pub fn locations(config: &Config, sides: Sides<Memory>) -> Locations<'_> {
    Locations::with_connections(
        config,
        sides.map(|side| Arc::new(side) as Arc<dyn Connection>),
    )
}

/// With `None`, rows are paired as usual. With 0 bytes, none is.
pub fn engine(pairing_memory: Option<usize>) -> Engine {
    Engine::start(Options {
        pairing_memory,
        ..Options::default()
    })
    .unwrap()
}

pub fn load(
    engine: &Engine,
    sides: Sides<Memory>,
    config_text: &str,
    purpose: Purpose,
) -> Result<StagedTable> {
    let config = config(config_text);
    match plan(&locations(&config, sides), &[])?.remove(0) {
        Entry::Paired(plan) => StagedTable::load(engine, &plan, purpose),
        Entry::Unreadable { error, .. } => Err(error),
        _ => panic!("t was not paired"),
    }
}

/// An engine that pairs by digests wherever it can.
pub fn digesting_engine() -> Engine {
    let options = Options {
        digests: proofload::internals::pair::UseDigests::Always,
        ..Options::default()
    };
    Engine::start(options).unwrap()
}
