//! Holding a proof against the real engine. The tests of Spark use it too.

use proofload::base::{Side, Sides};
use proofload::compare::{Diff, Mode, StagedTable};
use proofload::config::Config;
use proofload::engine::{Engine, Options};
use proofload::plan::{self, Locations};
use proofload::testpack::proof::{Topic, prove};
use proofload::value::Value;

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
    /// Takes a config of one table, which has `id`, `v` and `w`. If the settings of `v` are proved, every `v` of the
    /// source is put beside every `v` of the target, and no cell may be hidden.
    ///
    /// It gives whether they are proved, or `None` for a config that is refused, as random ones often are.
    pub fn run(&mut self, work: &Work) -> Option<bool> {
        let config = Config::load(&work.path("reconcile.toml")).unwrap();
        let start = || {
            Engine::start(Options {
                cluster: proofload::connect::cluster(&config).unwrap(),
                ..Options::default()
            })
            .unwrap()
        };
        let engine = self.engine.get_or_insert_with(start);
        let entries = plan::plan(&Locations::new(&config), &[]).ok()?;
        let table = StagedTable::load(engine, entries.first()?.plan()?).ok()?;
        let claim = prove(&table)
            .into_iter()
            .find(|claim| claim.topic == Topic::Column(1))?;
        if !claim.is_proved {
            self.unproved += 1;
            return Some(false);
        }
        let rows = Sides::new(|side: Side| {
            let (mut rows, staged) = (Vec::new(), &table.rows[side]);
            staged
                .each(engine, &[1], "", |_, mut cells| {
                    Ok(cells.pop().map(|cell| rows.push(cell)).is_some())
                })
                .unwrap();
            rows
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
        // As cases, the rows on which the SQL fails are set aside, where real ones would stop the table.
        let cases = Sides::new(|side| {
            table.rows[side]
                .cases(engine, pairs.iter().map(|pair| &pair[side]).enumerate())
                .unwrap()
        });
        let diff = Diff::new(&table, cases.each_ref(), Mode::Settings).unwrap();
        let hidden = diff.first_hidden(1).unwrap().map(|found| found.cells);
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
