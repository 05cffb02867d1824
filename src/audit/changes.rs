//! Reads the data again for `reconcile verify`, and says how it differs from what was audited.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::recorded::Recorded;
use super::sequences::Sequences;
use super::{GateName, Input, digest, format_1};
use crate::base::{Error, ErrorKind, Result, Side, Sides, count};
use crate::compare::{Purpose, StagedTable};
use crate::config::Config;
use crate::connect::Role;
use crate::engine::Engine;
use crate::plan::{self, Account, Entry, Locations, TablePlan};

/// How the data differs from what an audit recorded.
#[derive(Default)]
pub struct DataChanges {
    /// One sentence for each change.
    pub changes: Vec<String>,
    /// What the source holds that evidence of format 1 never listed, and so says nothing of.
    pub not_covered: Vec<String>,
}

/// Holds the data against `recorded`. `config` has to be the one that was audited.
pub fn find(engine: &Engine, config: &Config, recorded: &Recorded) -> Result<DataChanges> {
    // Each kind of engine takes its digests in its own way.
    if engine_kind(&engine.version()) != engine_kind(&recorded.engine) {
        return Err(Error::new(format!("the audit ran on {}", recorded.engine))
            .help("verify with the same kind of --engine"));
    }
    let locations = Locations::new(config);
    // A location that cannot be reached says nothing about its data.
    Sides::concurrently(|side| locations.connection(side)).transpose()?;

    let mut check = DataCheck {
        engine,
        locations: &locations,
        recorded,
        found: DataChanges::default(),
    };
    match plan_and_check(engine, &locations) {
        Ok(entries) => {
            check.tables(&entries)?;
            check.account(&entries)?;
        }
        // The config is unchanged, so a name that it no longer finds is a change in the data.
        Err(mut error) if error.kind == ErrorKind::Config => {
            if config.redacts_anything() {
                error.redact();
            }
            check.add(format!("The data no longer fits the config: {error}"));
        }
        Err(error) => return Err(error),
    }
    Ok(check.found)
}

/// The first word of an engine's version, which is its name.
fn engine_kind(version: &str) -> Option<&str> {
    version.split(' ').next()
}

fn plan_and_check(engine: &Engine, locations: &Locations) -> Result<Vec<Entry>> {
    let entries = plan::plan(locations, &[])?;
    StagedTable::check_all(engine, &entries)?;
    Ok(entries)
}

/// A check of the data in progress.
struct DataCheck<'a> {
    engine: &'a Engine,
    locations: &'a Locations<'a>,
    recorded: &'a Recorded,
    found: DataChanges,
}

impl DataCheck<'_> {
    fn add(&mut self, change: String) {
        self.found.changes.push(change);
    }

    /// Adds something that the evidence does not name.
    ///
    /// Format 1 listed only plain tables and data files. Anything else may have been there all
    /// along, and so is no change.
    fn add_unlisted(&mut self, name: &str, change: &str) -> Result<()> {
        if self.recorded.is_format_1() && !format_1_would_list(self.locations, name)? {
            self.found.not_covered.push(name.to_owned());
        } else {
            self.add(format!("{name}: {change}."));
        }
        Ok(())
    }

    /// Looks for tables that are new, changed or gone, and for sequences that have fallen behind.
    fn tables(&mut self, entries: &[Entry]) -> Result<()> {
        let recorded = self.recorded;
        // A sequence is no part of any digest, since it may move on. But if the audit found none
        // behind, then none may be now.
        let sequences = if recorded.passed(GateName::Types) {
            Some(Sequences::list(self.locations)?)
        } else {
            None
        };
        let mut unseen: BTreeMap<&str, &[Input]> = recorded
            .tables
            .iter()
            .map(|table| (table.name.as_str(), &table.inputs[..]))
            .collect();
        for entry in entries.iter().filter(|entry| entry.note().is_none()) {
            match unseen.remove(entry.name()) {
                Some(audited) => self.table(entry, audited, sequences.as_ref())?,
                None => self.add_unlisted(entry.name(), "this table was not there at the audit")?,
            }
        }
        for (name, inputs) in unseen {
            // In format 1, a table with no inputs was unread then, and the account speaks for it.
            if !inputs.is_empty() || !recorded.is_format_1() {
                self.add(format!("{name}: this table is gone."));
            }
        }
        // Audits that wrote format 1 did not hold the target's sequences against the source's.
        if let Some(sequences) = &sequences
            && !recorded.is_format_1()
        {
            for reason in sequences.behind_source(self.locations.config)? {
                self.add(reason.to_string());
            }
        }
        Ok(())
    }

    /// Reads one table again, and holds it against the inputs that were `audited`.
    fn table(
        &mut self,
        entry: &Entry,
        audited: &[Input],
        sequences: Option<&Sequences>,
    ) -> Result<()> {
        let name = entry.name();
        if let Entry::Unreadable { error, .. } = entry {
            return Err(error.clone());
        }
        let Some(plan) = entry.plan() else {
            self.compare_inputs(name, audited, &[]);
            return Ok(());
        };
        let (table, current) = self.read_again(plan, audited)?;
        table.check_unchanged()?;
        self.compare_inputs(name, audited, &current);

        // Audits that wrote format 1 let a view pass.
        if let Some(what) = plan.unagreed_view()
            && !self.recorded.is_format_1()
            && self.recorded.passed(GateName::Settings)
        {
            self.add(format!("{name}: the target is now {what}."));
        }
        if let Some(sequences) = sequences {
            for mut reason in sequences.behind_columns(&table)? {
                table.plan.redact(&mut reason);
                self.add(format!("{name}.{reason}"));
            }
        }
        Ok(())
    }

    /// Takes each digest of a table in the way in which the audit took it.
    fn read_again(&self, plan: &TablePlan, audited: &[Input]) -> Result<(StagedTable, Vec<Input>)> {
        let engine = &self.engine.without_digests();
        if self.recorded.is_format_1() {
            let table = StagedTable::load(engine, plan, Purpose::Query)?;
            return digest::inputs(&table, format_1::digest).map(|inputs| (table, inputs));
        }
        let schemes = Sides::new(|side| {
            let input = audited.iter().find(|input| input.side == side)?;
            digest::scheme_of(&input.digest)
        });
        let table = if schemes.iter().any(Option::is_some) {
            StagedTable::load_totals(engine, plan)?
        } else {
            StagedTable::load(engine, plan, Purpose::CompareAndReplay)?
        };
        let inputs = digest::inputs(&table, |reading| match schemes[reading.side] {
            Some(scheme) => digest::by_server(reading, scheme),
            None => digest::of_rows(reading),
        })?;
        Ok((table, inputs))
    }

    fn compare_inputs(&mut self, name: &str, audited: &[Input], current: &[Input]) {
        if audited.len() != current.len() {
            self.add(format!(
                "{name}: it has appeared on a side, or gone from one."
            ));
            return;
        }
        for (then, now) in audited.iter().zip(current) {
            if let Some(change) = describe_change(name, then, now) {
                self.add(change);
            }
        }
    }

    /// Looks for objects of the source that are unread now, and were not at the audit.
    fn account(&mut self, entries: &[Entry]) -> Result<()> {
        let recorded = self.recorded;
        let mut was_unread: HashSet<&str> =
            recorded.uncompared.iter().map(String::as_str).collect();
        for table in &recorded.tables {
            if table.inputs.is_empty() {
                was_unread.insert(table.name.as_str());
            }
        }
        let account = Account::take(self.locations, entries)?;
        for (name, _) in account.unreported(entries) {
            if !was_unread.contains(name) {
                self.add_unlisted(name, "this was not in the source at the audit")?;
            }
        }
        Ok(())
    }
}

/// Whether `path` is a folder, or a file in a format that was not read then.
fn format_1_passed_over(path: &Path) -> bool {
    const UNREAD: [&str; 9] = [
        "xlsx", "xlsm", "avro", "arrow", "arrows", "feather", "ipc", "bz2", "xz",
    ];
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    path.is_dir()
        || name
            .split('.')
            .skip(1)
            .any(|ending| UNREAD.contains(&ending))
}

/// Whether `name` is a plain table or a data file of either side.
fn format_1_would_list(locations: &Locations, name: &str) -> Result<bool> {
    for side in Side::BOTH {
        for table in locations.connection(side)?.tables()? {
            let was_passed_over = table.path.as_deref().is_some_and(format_1_passed_over);
            if table.role == Role::Table && !was_passed_over && table.spellings().contains(&name) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Says how one input of `table` has changed, if it has.
fn describe_change(table: &str, then: &Input, now: &Input) -> Option<String> {
    // Only a server's labels are compared. A file's depends on the folder that the command runs in.
    if then.server.is_some() && then.object != now.object {
        return Some(format!(
            "{table}: the {} was {}, and is now {}.",
            now.side, then.object, now.object
        ));
    }
    if then.digest == now.digest {
        return None;
    }
    let how = if then.rows == now.rows {
        "its values or columns".to_owned()
    } else {
        format!("from {} to {}", count(then.rows, "row"), now.rows)
    };
    let mut change = format!(
        "{table}: the {}, {}, has changed ({how}).",
        now.side, now.object
    );
    if now.is_version && now.as_of != then.as_of {
        change += &format!(" It was {}, and is now {}.", then.as_of, now.as_of);
    }
    Some(change)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(object: &str, rows: u64, digest: &str) -> Input {
        Input {
            side: Side::Source,
            looked_up_by: None,
            object: object.to_owned(),
            server: None,
            as_of: String::new(),
            is_version: false,
            rows,
            digest: digest.to_owned(),
        }
    }

    #[test]
    fn a_file_has_changed_only_if_its_digest_has() {
        let then = file("a.csv", 2, "aa");
        assert_eq!(
            describe_change("a", &then, &file("../a.csv", 2, "aa")),
            None
        );
        assert_eq!(
            describe_change("a", &then, &file("a.csv", 3, "bb")).as_deref(),
            Some("a: the source, a.csv, has changed (from 2 rows to 3).")
        );
    }
}
