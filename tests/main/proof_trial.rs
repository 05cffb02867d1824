//! Holding a proof against the real engine. The tests of Spark use it too.

use std::ops::ControlFlow;

use proofload::internals::base::{Side, Sides};
use proofload::internals::compare::{CaseColumns, Diff, Mark, Mode, Purpose, StagedTable};
use proofload::internals::config::Config;
use proofload::internals::engine::{Engine, Options};
use proofload::internals::plan::{self, Locations};
use proofload::internals::testpack::proof::{Topic, prove};
use proofload::internals::value::Value;

use crate::work::Work;

#[derive(Default)]
pub struct Trial {
    engine: Option<Engine>,
    pub proved: usize,
    pub unproved: usize,
    /// The sentences of the proofs.
    pub reasons: String,
}

impl std::fmt::Debug for Trial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} proved, {} unproved", self.proved, self.unproved)
    }
}

impl Trial {
    /// Takes a config of one table, which has `id`, `v` and `w`. If the settings of `v` are proved,
    /// every `v` of the source is put beside every `v` of the target, and no cell may be hidden.
    ///
    /// It gives whether they are proved, or `None` for a config that is refused, as random ones
    /// often are.
    pub fn run(&mut self, work: &Work) -> Option<bool> {
        let config = Config::load(&work.path("reconcile.toml")).unwrap();
        let start = || {
            Engine::start(Options {
                cluster: proofload::internals::connect::cluster(&config).unwrap(),
                ..Options::default()
            })
            .unwrap()
        };
        let engine = self.engine.get_or_insert_with(start);
        let entries = plan::plan(&Locations::new(&config), &[]).ok()?;
        let table = StagedTable::load(engine, entries.first()?.plan()?, Purpose::Search).ok()?;
        let claim = prove(&table)
            .into_iter()
            .find(|claim| claim.topic == Topic::Column(1))?;
        if !claim.is_proved {
            self.unproved += 1;
            return Some(false);
        }
        let rows = Sides::new(|side: Side| {
            let field = table.plan.columns[1].fields[side].as_ref().unwrap();
            let mut cells = Vec::new();
            table
                .for_each_cell(side, field, |cell| {
                    cells.push(cell.clone());
                    ControlFlow::Continue(())
                })
                .unwrap();
            cells
        });
        let others = if claim.reason.contains("compared exactly") {
            vec![Value::Null, Value::integer(0), Value::integer(1)]
        } else {
            vec![Value::Null]
        };
        let mut pairs = Vec::new();
        for other in &others {
            for source in &rows.source {
                pairs.extend(rows.target.iter().map(|target| {
                    Sides { source, target }
                        .map(|cell| [Value::integer(1), cell.clone(), other.clone()])
                }));
            }
        }
        // As cases, the rows on which the SQL fails are set aside, where real ones would stop the
        // table.
        let cases = Sides::new(|side| {
            table
                .cases(
                    side,
                    CaseColumns::All,
                    pairs.iter().map(|pair| &pair[side]).enumerate(),
                )
                .unwrap()
        });
        let diff = Diff::of_cases(&table, cases.each_ref(), Mode::Settings).unwrap();
        let hidden = diff
            .first_marked(1, Mark::Hidden)
            .unwrap()
            .map(|found| found.cells);
        assert!(
            hidden.is_none(),
            "{}\n{}\nhides {hidden:?}",
            work.read("reconcile.toml"),
            claim.reason
        );
        self.proved += 1;
        self.reasons += &claim.reason.to_lowercase();
        Some(true)
    }
}
