//! `reconcile verify`: is the evidence intact, and are the config and data still the ones audited?

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::evidence::{EVIDENCE, MANIFEST, digests, sha256};
use super::result::{EVIDENCE_FORMAT, WrittenFile};
use super::sequences::Sequences;
use super::{GateName, Input, digest, format_1};
use crate::base::{Error, Result, Side, count};
use crate::compare::{StagedTable, Verdict};
use crate::config::Config;
use crate::connect::Role;
use crate::engine::Engine;
use crate::plan::{self, Account, Entry, Locations};

/// The part of `evidence.json` that is checked again.
#[derive(Deserialize)]
struct Recorded {
    format: u32,
    verdict: Verdict,
    gates: Vec<RecordedGate>,
    redacted: bool,
    engine: String,
    config: WrittenFile,
    tables: Vec<RecordedTable>,
    uncompared: Vec<String>,
}

#[derive(Deserialize)]
struct RecordedGate {
    name: String,
    verdict: Verdict,
}

#[derive(Deserialize)]
struct RecordedTable {
    name: String,
    inputs: Vec<Input>,
}

#[derive(Serialize)]
pub struct Verification {
    pub format: u32,
    /// PASS says that nothing changed, whatever the audit's own verdict was.
    pub verdict: Verdict,
    pub audit_verdict: Option<Verdict>,
    pub sha256: Option<String>,
    /// Which of "evidence", "config" and "data" were looked at.
    pub checked: Vec<&'static str>,
    pub changes: Vec<String>,
    /// What the source holds that evidence of format 1 never listed, and so says nothing of.
    pub not_covered: Vec<String>,
}

pub type StartEngine<'a> = dyn FnMut(&mut Config) -> Result<Engine> + 'a;

/// With no `engine`, only the evidence is checked. `config` stands in for a config that has moved.
pub fn verify(
    folder: &Path,
    quoted: Option<&str>,
    config: Option<&Path>,
    engine: Option<&mut StartEngine>,
) -> Result<Verification> {
    let mut result = Verification {
        format: 1,
        verdict: Verdict::Hold,
        audit_verdict: None,
        sha256: None,
        checked: vec!["evidence"],
        changes: Vec::new(),
        not_covered: Vec::new(),
    };
    check_folder(folder, quoted, &mut result)?;
    // Evidence that was altered cannot say what the config and data were.
    if result.changes.is_empty() {
        let recorded = read_evidence(&folder.join(EVIDENCE))?;
        result.audit_verdict = Some(recorded.verdict);
        if let Some(engine) = engine {
            result.checked.push("config");
            if let Some(mut config) = check_config(folder, config, &recorded, &mut result.changes) {
                result.checked.push("data");
                config.redact = recorded.redacted;
                check_data(&engine(&mut config)?, &config, &recorded, &mut result)?;
            }
        }
    }
    result.verdict = Verdict::pass_if(result.changes.is_empty());
    Ok(result)
}

fn check_folder(folder: &Path, quoted: Option<&str>, result: &mut Verification) -> Result<()> {
    let mut found = digests(folder)?;
    let Ok(manifest) = std::fs::read(folder.join(MANIFEST)) else {
        result
            .changes
            .push(format!("{MANIFEST} is gone from the evidence."));
        return found
            .contains_key(EVIDENCE)
            .then_some(())
            .ok_or_else(|| Error::file(folder, "this is not the evidence of an audit"));
    };
    let (digest, text) = (
        result.sha256.insert(sha256(&manifest)),
        String::from_utf8_lossy(&manifest),
    );
    if quoted.is_some_and(|quoted| !quoted.eq_ignore_ascii_case(digest)) {
        result
            .changes
            .push("The evidence's SHA-256 is not the one given.".to_owned());
    }
    let listed: BTreeMap<&str, &str> = text
        .lines()
        .filter_map(|line| line.split_once("  "))
        .map(|(digest, name)| (name, digest))
        .collect();
    if !listed.contains_key(EVIDENCE)
        || listed
            .iter()
            .map(|(name, digest)| format!("{digest}  {name}\n"))
            .collect::<String>()
            != text
    {
        result.changes.push(format!("{MANIFEST} was changed."));
    }
    for (name, digest) in listed {
        match found.remove(name) {
            None => result
                .changes
                .push(format!("{name} is gone from the evidence.")),
            Some(now) => result
                .changes
                .extend((now != digest).then(|| format!("{name} was changed."))),
        }
    }
    result.changes.extend(
        found
            .into_keys()
            .map(|name| format!("{name} was added to the evidence.")),
    );
    Ok(())
}

fn read_evidence(path: &Path) -> Result<Recorded> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
    match serde_json::from_str::<Versioned>(&text)
        .map_err(|cause| Error::file(path, cause))?
        .format
    {
        1..=EVIDENCE_FORMAT => {
            serde_json::from_str(&text).map_err(|cause| Error::file(path, cause))
        }
        other => Err(
            Error::file(path, format!("this is evidence of format {other}"))
                .help("use a newer Proofload"),
        ),
    }
}

/// The config, if it is the one that was audited.
fn check_config(
    folder: &Path,
    given: Option<&Path>,
    recorded: &Recorded,
    changes: &mut Vec<String>,
) -> Option<Config> {
    let text = if recorded.format == 1 {
        format_1::config_text
    } else {
        Config::text_without_secrets
    };
    let recorded = &recorded.config;
    let beside = Some(folder.join(&recorded.path)).filter(|path| path.exists());
    let path = given
        .map(Path::to_owned)
        .or(beside)
        .unwrap_or_else(|| PathBuf::from(&recorded.absolute_path));
    let config = Config::load(&path)
        .ok()
        .filter(|config| sha256(text(config)) == recorded.sha256);
    changes.extend(config.is_none().then(|| match path.exists() {
        true => format!(
            "The config {} was changed: config.toml in the evidence is the one audited.",
            path.display()
        ),
        false => format!(
            "The config {} is gone. If it has moved, name it with --config.",
            path.display()
        ),
    }));
    config
}

fn check_data(
    engine: &Engine,
    config: &Config,
    recorded: &Recorded,
    result: &mut Verification,
) -> Result<()> {
    // Each engine takes its digests in its own way.
    if engine.version()?.split(' ').next() != recorded.engine.split(' ').next() {
        return Err(Error::new(format!("the audit ran on {}", recorded.engine))
            .help("verify with the same kind of --engine"));
    }
    let locations = Locations::new(config);
    // A location that cannot be reached says nothing about its data.
    crate::base::Sides::concurrently(|side| locations.connection(side)).transpose()?;
    let planned = plan::plan(&locations, &[])
        .and_then(|entries| StagedTable::check_all(engine, &entries).map(|()| entries));
    let entries = match planned {
        Ok(entries) => entries,
        // The config is unchanged, so a name that it no longer finds is a change in the data.
        Err(mut error) if error.place.is_some() => {
            if config.redacts_anything() {
                error.redact();
            }
            result
                .changes
                .push(format!("The data no longer fits the config: {error}"));
            return Ok(());
        }
        Err(error) => return Err(error),
    };
    check_tables(engine, &locations, &entries, recorded, result)?;
    check_account(&locations, &entries, recorded, result)
}

fn check_tables(
    engine: &Engine,
    locations: &Locations,
    entries: &[Entry],
    recorded: &Recorded,
    result: &mut Verification,
) -> Result<()> {
    let digest = if recorded.format == 1 {
        format_1::digest
    } else {
        digest::digest
    };
    // A sequence is no part of any digest, since it may move on. If the audit found none behind, none may be now.
    let passed = |name: GateName| {
        recorded
            .gates
            .iter()
            .any(|gate| gate.name == name.name() && gate.verdict == Verdict::Pass)
    };
    let sequences = passed(GateName::Types)
        .then(|| Sequences::list(locations))
        .transpose()?;
    let mut before: BTreeMap<&str, &[Input]> = recorded
        .tables
        .iter()
        .map(|table| (table.name.as_str(), &table.inputs[..]))
        .collect();
    for entry in entries.iter().filter(|entry| entry.note().is_none()) {
        let name = entry.name();
        let Some(then) = before.remove(name) else {
            result.add_new(
                locations,
                recorded,
                name,
                "this table was not there at the audit",
            )?;
            continue;
        };
        let table = match entry {
            Entry::Unreadable { error, .. } => return Err(error.clone()),
            other => other
                .plan()
                .map(|plan| StagedTable::load(engine, plan))
                .transpose()?,
        };
        let now = table
            .as_ref()
            .map_or(Ok(Vec::new()), |table| digest::inputs(table, digest))?;
        if then.len() == now.len() {
            result.changes.extend(
                then.iter()
                    .zip(&now)
                    .filter_map(|(then, now)| change(name, then, now)),
            );
        } else {
            result.changes.push(format!(
                "{name}: it has appeared on a side, or gone from one."
            ));
        }
        // Audits that wrote format 1 let a view pass.
        if let Some(what) = entry.plan().and_then(|plan| plan.unagreed_view())
            && recorded.format > 1
            && passed(GateName::Settings)
        {
            result
                .changes
                .push(format!("{name}: the target is now {what}."));
        }
        if let Some((table, sequences)) = table.as_ref().zip(sequences.as_ref()) {
            for mut reason in sequences.behind_columns(table)? {
                table.plan.redact(&mut reason);
                result.changes.push(format!("{name}.{reason}"));
            }
        }
    }
    // A table with no inputs was unread then, and the account speaks for it.
    let gone = before
        .into_iter()
        .filter(|(_, inputs)| !inputs.is_empty() || recorded.format > 1);
    result
        .changes
        .extend(gone.map(|(name, _)| format!("{name}: this table is gone.")));
    // Audits that wrote format 1 did not look at these.
    if let Some(sequences) = sequences.filter(|_| recorded.format > 1) {
        result.changes.extend(
            sequences
                .behind_source(locations.config)?
                .iter()
                .map(ToString::to_string),
        );
    }
    Ok(())
}

fn check_account(
    locations: &Locations,
    entries: &[Entry],
    recorded: &Recorded,
    result: &mut Verification,
) -> Result<()> {
    let was_unread = |name: &str| {
        recorded.uncompared.iter().any(|each| each == name)
            || recorded
                .tables
                .iter()
                .any(|table| table.name == name && table.inputs.is_empty())
    };
    for (name, _) in Account::take(locations, entries)?
        .unreported(entries)
        .filter(|(name, _)| !was_unread(name))
    {
        result.add_new(
            locations,
            recorded,
            name,
            "this was not in the source at the audit",
        )?;
    }
    Ok(())
}

impl Verification {
    /// Takes something that the evidence does not name. Format 1 listed only plain tables and data files, so
    /// anything else may have been there all along.
    fn add_new(
        &mut self,
        locations: &Locations,
        recorded: &Recorded,
        name: &str,
        change: &str,
    ) -> Result<()> {
        if recorded.format > 1 || format_1_would_list(locations, name)? {
            self.changes.push(format!("{name}: {change}."));
        } else {
            self.not_covered.push(name.to_owned());
        }
        Ok(())
    }
}

/// Whether `name` is a plain table or a data file of either side.
fn format_1_would_list(locations: &Locations, name: &str) -> Result<bool> {
    for side in Side::BOTH {
        for table in locations.connection(side)?.tables()? {
            let is_folder = table.path.as_ref().is_some_and(|path| path.is_dir());
            if table.role == Role::Table && !is_folder && table.spellings().contains(&name) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn change(table: &str, then: &Input, now: &Input) -> Option<String> {
    // A file's label depends on the folder that the command runs in.
    if then.server.is_some() && then.object != now.object {
        return Some(format!(
            "{table}: the {} was {}, and is now {}.",
            now.side, then.object, now.object
        ));
    }
    let how = if then.rows == now.rows {
        "its values or columns".to_owned()
    } else {
        format!("from {} to {}", count(then.rows, "row"), now.rows)
    };
    (then.digest != now.digest).then(|| {
        format!(
            "{table}: the {}, {}, has changed ({how}).",
            now.side, now.object
        )
    })
}
