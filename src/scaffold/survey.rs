//! Checking a draft against the real catalogs and data, and completing it from them.

use std::sync::Arc;

use super::draft::{Draft, TableDraft};
use super::infer;
use crate::audit::narrowing;
use crate::base::{Limits, Located, Result, Side, Sides, TextFile, parallel};
use crate::compare::StagedTable;
use crate::config::Config;
use crate::config::section::quoted;
use crate::connect::{Connection, Holds, Table};
use crate::engine::Engine;
use crate::plan::{self, ColumnPlan, Entry, Field, Locations, TablePlan};

/// Unreadable objects are listed only until there are this many open points, because a folder may
/// hold any number of other files. The audit names them all.
const MAX_OPEN_POINTS: usize = 40;

/// The source and target that a config is being written for.
pub struct Survey<'a> {
    pub engine: &'a Engine,
    pub locations: &'a Locations<'a>,
    pub connections: Sides<Arc<dyn Connection>>,
}

impl<'a> Survey<'a> {
    /// Connects to both locations.
    pub fn new(engine: &'a Engine, locations: &'a Locations<'a>) -> Result<Survey<'a>> {
        Ok(Survey {
            engine,
            locations,
            connections: Sides::concurrently(|side| locations.connection(side)).transpose()?,
        })
    }

    /// Opens a table, or returns `None` if there is no such table.
    pub fn find(&self, side: Side, name: &str) -> Result<Option<Arc<Table>>> {
        self.locations.open(side, name, name, &Default::default())
    }

    /// Opens a table that has to exist.
    pub fn open(&self, side: Side, name: &str) -> Result<Arc<Table>> {
        self.find(side, name)?.ok_or_else(|| {
            self.locations
                .unknown_table(side, &Located::nowhere(name.to_owned()))
        })
    }

    /// Parses the draft's text and plans it as a run would. Any unreadable table is an error.
    pub fn plans(&self, draft: &Draft) -> Result<Vec<TablePlan>> {
        // The locations can stay empty, because planning reuses the open connections.
        let text = draft.text(&Sides::default());
        let mut config = Config::parse(TextFile::new("the new config", text), ".".as_ref())?;
        config.engine = self.locations.config.engine.clone();
        let entries = plan::plan(&self.locations.under(&config), &[])?;
        StagedTable::check_all(self.engine, &entries)?;
        let mut plans = Vec::new();
        for entry in entries {
            match entry {
                Entry::Paired(plan) => plans.push(*plan),
                Entry::Unreadable { error, .. } => return Err(error),
                _ => {}
            }
        }
        Ok(plans)
    }

    /// Lists what is still unpaired, and proposes an agreement for each type that narrows.
    pub fn finish(&self, draft: &mut Draft) -> Result<()> {
        for plan in self.plans(draft)? {
            let Some(table) = draft.tables.get_mut(&plan.name) else {
                continue;
            };
            let unpaired = review_columns(table, &plan);
            for side in Side::BOTH {
                if !unpaired[side].is_empty() {
                    let names = unpaired[side].join(", ");
                    let point = format!("{}: only the {side} has {names}.", plan.name);
                    draft.open_points.push(point);
                }
            }
        }
        // The review may have changed the draft, so check that it still plans.
        self.plans(draft)?;
        self.list_unreadable(draft)
    }

    /// Lists the source's objects that would block an audit, although they are not tables that
    /// the draft could have paired.
    fn list_unreadable(&self, draft: &mut Draft) -> Result<()> {
        for object in self.connections.source.inventory()? {
            if let Holds::Unreadable(reason) = object.holds
                && draft.open_points.len() < MAX_OPEN_POINTS
            {
                let point = format!("{}: {reason}, or agree it `unchecked`.", object.name);
                draft.open_points.push(point);
            }
        }
        Ok(())
    }

    /// Proposes a type for each untyped column, such as a CSV file's, from the source's rows.
    ///
    /// With `find_keys`, each table also gets a key: the declared one, or else one that is found
    /// in its rows. A table is read only if it needs a type or a key.
    pub fn propose_from_data(&self, draft: &mut Draft, find_keys: bool) -> Result<()> {
        let mut work = Vec::new();
        for plan in self.plans(draft)? {
            let Some(table) = draft.tables.get_mut(&plan.name) else {
                continue;
            };
            if find_keys && !plan.key.is_empty() {
                let key_columns = plan.key.iter().map(|&index| &plan.columns[index]);
                table.key = Some(key_columns.map(|column| column.name.clone()).collect());
            }
            let needs_key = find_keys && table.key.is_none();
            if needs_key || plan.columns.iter().any(infer::is_untyped) {
                work.push((plan, needs_key));
            }
        }
        let engine = self.engine;
        let examine = |(plan, needs_key): (TablePlan, bool)| {
            (infer::examine(engine, &plan, needs_key), plan.name)
        };
        parallel::in_order(work, Limits::get().jobs, examine, |(inferred, name)| {
            let inferred = inferred?;
            let table = &mut draft.tables[&name];
            for (column, type_name) in inferred.types {
                table.column(&column).set("type", quoted(type_name));
            }
            if let Some(key) = inferred.key {
                let comment = if key.is_empty() {
                    "No key was found, so whole rows are compared."
                } else {
                    "No primary key is declared. This key is unique in the source."
                };
                table.comments.push(comment.to_owned());
                table.key = Some(key);
            }
            Ok(())
        })
    }
}

/// Proposes agreements for a table's paired columns, and ignores the target's added columns where
/// the draft asks for that. Returns the other columns and paths that only one side has.
fn review_columns<'p>(table: &mut TableDraft, plan: &'p TablePlan) -> Sides<Vec<&'p str>> {
    let mut unpaired = Sides::<Vec<&str>>::default();
    for column in &plan.columns {
        if !column.is_promised() || column.ignored.is_some() {
            continue;
        }
        match (&column.fields.source, &column.fields.target) {
            (Some(source), Some(target)) => propose_agreement(table, column, source, target),
            (Some(_), None) => unpaired.source.push(&column.name),
            (None, _) if table.ignores_additions => table.ignore.push(column.name.clone()),
            (None, _) => unpaired.target.push(&column.name),
        }
    }
    for uncompared in &plan.uncompared_paths {
        unpaired[uncompared.side].push(&uncompared.path);
    }
    unpaired
}

/// Adds a commented-out agreement if the target's type cannot keep all that the source's can, as
/// when a timestamp goes into a date. A column with an agreement or a lookup is left alone.
fn propose_agreement(table: &mut TableDraft, column: &ColumnPlan, source: &Field, target: &Field) {
    if column.agreement.is_some() || column.has_lookup() {
        return;
    }
    let stored = narrowing::stored_as(target);
    let Some(loss) = narrowing::limits(&stored)
        .into_iter()
        .find(|loss| loss.befalls(&source.column) == Some(true))
    else {
        return;
    };
    let column_draft = table.column(&column.name);
    column_draft.comments.push(format!(
        "{}: {} drops {} from {}. To accept that, give a reason here:",
        column.name,
        stored.declared,
        loss.what(),
        source.column.declared
    ));
    column_draft.proposed = Some(loss.terms());
}
