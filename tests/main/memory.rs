//! A location that holds one table `t` of any values, for testing what lies above the connectors.

use std::sync::Arc;

use proofload::base::{Result, Sides, TextFile};
use proofload::compare::StagedTable;
use proofload::config::{Config, FileFormat};
use proofload::connect::{Column, Connection, Content, Listed, Object, Reader, Table};
use proofload::engine::{Engine, Options};
use proofload::plan::{Entry, Locations, plan};
use proofload::stage::BatchWriter;
use proofload::value::Value;

#[derive(Clone)]
pub struct Memory {
    pub columns: Vec<Column>,
    pub rows: Arc<Vec<Vec<Value>>>,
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
        let content = Content::Rows(Box::new(self.clone()));
        Ok(Some(Arc::new(Table {
            columns: self.columns.clone(),
            ..Table::new(self.label(), format!("{:p}", self), content)
        })))
    }
}

impl Reader for Memory {
    fn read(&self, picks: &[usize], out: &mut BatchWriter) -> Result<()> {
        self.rows
            .iter()
            .try_for_each(|row| out.row(None, picks.iter().map(|&pick| &row[pick])))
    }
}

pub fn config(text: &str) -> Config {
    Config::parse(TextFile::new("reconcile.toml", text), ".".as_ref()).unwrap()
}

pub fn staged(sides: Sides<Memory>, config_text: &str) -> StagedTable {
    let config = config(config_text);
    let locations = Locations::with_connections(
        &config,
        sides.map(|side| Arc::new(side) as Arc<dyn Connection>),
    );
    let Entry::Paired(plan) = plan(&locations, &[]).unwrap().remove(0) else {
        panic!("t was not paired")
    };
    StagedTable::load(&Engine::start(Options::default()).unwrap(), &plan).unwrap()
}
