//! `reconcile verify`: is the evidence intact, and are the config and data still the ones audited?

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::evidence::{EVIDENCE, EXCEPTIONS, MANIFEST, digests, manifest_line, sha256};
use super::recorded::Recorded;
use super::result::WrittenFile;
use super::{changes, format_1};
use crate::base::{Error, Result, TextFile};
use crate::compare::Verdict;
use crate::config::Config;
use crate::engine::Engine;

/// What `reconcile verify` found.
#[derive(Serialize)]
pub struct Verification {
    pub format: u32,
    /// PASS says that nothing changed, whatever the audit's own verdict was.
    pub verdict: Verdict,
    /// The audit's own verdict, if its evidence is intact.
    pub audit_verdict: Option<Verdict>,
    /// The digest of the folder, unless its manifest is gone.
    pub sha256: Option<String>,
    /// Which of "evidence", "config" and "data" were looked at.
    pub checked: Vec<&'static str>,
    pub changes: Vec<String>,
    /// What the source holds that evidence of format 1 never listed, and so says nothing of.
    pub not_covered: Vec<String>,
}

/// Starts the engine for a config. It is called only once the config is known to be unchanged.
pub type StartEngine<'a> = dyn FnMut(&mut Config) -> Result<Engine> + 'a;

/// Checks the evidence in `folder`, then the config that it names, and then the data.
///
/// `quoted_digest` is the folder's SHA-256 as an approval gives it. `moved_config` stands in for a
/// config that has moved. With no `start_engine`, only the evidence is checked.
pub fn verify(
    folder: &Path,
    quoted_digest: Option<&str>,
    moved_config: Option<&Path>,
    start_engine: Option<&mut StartEngine>,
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
    check_folder(folder, quoted_digest, &mut result)?;
    // Evidence that was altered cannot say what the config and data were.
    if result.changes.is_empty() {
        let recorded = Recorded::read(&folder.join(EVIDENCE))?;
        result.audit_verdict = Some(recorded.verdict);
        if let Some(start_engine) = start_engine {
            let path = config_path(folder, moved_config, &recorded.config);
            check_config_and_data(&path, &recorded, start_engine, &mut result)?;
        }
    }
    result.verdict = Verdict::pass_if(result.changes.is_empty());
    Ok(result)
}

/// Holds the folder's files against its manifest, and the manifest against `quoted_digest`.
fn check_folder(
    folder: &Path,
    quoted_digest: Option<&str>,
    result: &mut Verification,
) -> Result<()> {
    let found = digests(folder)?;
    let changes = &mut result.changes;
    let Ok(manifest) = std::fs::read(folder.join(MANIFEST)) else {
        if !found.contains_key(EVIDENCE) {
            return Err(Error::file(folder, "this is not the evidence of an audit"));
        }
        changes.push(format!("{MANIFEST} is gone from the evidence."));
        return Ok(());
    };
    let digest = sha256(&manifest);
    if quoted_digest.is_some_and(|quoted| !quoted.eq_ignore_ascii_case(&digest)) {
        changes.push("The evidence's SHA-256 is not the one given.".to_owned());
    }
    changes.extend(changes_in_folder(
        &String::from_utf8_lossy(&manifest),
        found,
    ));
    result.sha256 = Some(digest);
    Ok(())
}

/// Says how a folder differs from its `manifest`. `found` has the digest of each file in it.
fn changes_in_folder(manifest: &str, mut found: BTreeMap<String, String>) -> Vec<String> {
    let mut changes = Vec::new();
    let listed: BTreeMap<&str, &str> = manifest
        .lines()
        .filter_map(|line| line.split_once("  "))
        .map(|(digest, name)| (name, digest))
        .collect();
    // Writing the manifest again shows up any line that is malformed, repeated or out of order.
    let rewritten: String = listed
        .iter()
        .map(|(name, digest)| manifest_line(name, digest))
        .collect();
    if !listed.contains_key(EVIDENCE) || rewritten != manifest {
        changes.push(format!("{MANIFEST} was changed."));
    }
    for (name, digest) in listed {
        match found.remove(name) {
            None => changes.push(format!("{name} is gone from the evidence.")),
            Some(now) if now != digest => changes.push(format!("{name} was changed.")),
            Some(_) => {}
        }
    }
    for name in found.into_keys() {
        changes.push(format!("{name} was added to the evidence."));
    }
    changes
}

/// Where the config is: where the user says, or else at its recorded path from the evidence folder,
/// or else at its recorded absolute path.
fn config_path(folder: &Path, moved: Option<&Path>, recorded: &WrittenFile) -> PathBuf {
    if let Some(path) = moved {
        return path.to_owned();
    }
    let from_folder = folder.join(&recorded.path);
    if from_folder.exists() {
        return from_folder;
    }
    PathBuf::from(&recorded.absolute_path)
}

/// Checks the config at `path`, and then the data if that config is the one that was audited.
fn check_config_and_data(
    path: &Path,
    recorded: &Recorded,
    start_engine: &mut StartEngine,
    result: &mut Verification,
) -> Result<()> {
    result.checked.push("config");
    let Some(mut config) = load_if_unchanged(path, recorded) else {
        result.changes.push(describe_config_change(path));
        return Ok(());
    };
    if let Some(file) = &mut config.accepted {
        let audited = recorded.accepted.as_ref().map(|audited| &audited.sha256);
        if file.read().is_err() || audited != Some(&file.sha256) {
            result.changes.push(format!(
                "The exceptions in {} were changed: {EXCEPTIONS} in the evidence has those audited.",
                file.path.display()
            ));
        }
    }
    result.checked.push("data");
    config.redact = recorded.redacted;
    let engine = start_engine(&mut config)?;
    let found = changes::find(&engine, &config, recorded)?;
    result.changes.extend(found.changes);
    result.not_covered.extend(found.not_covered);
    Ok(())
}

/// Loads the config at `path`, if it is the one that was audited. Its exceptions are not read yet.
fn load_if_unchanged(path: &Path, recorded: &Recorded) -> Option<Config> {
    let config = Config::parse(TextFile::read(path).ok()?, path.parent()?).ok()?;
    let text = if recorded.is_format_1() {
        format_1::config_text(&config)
    } else {
        config.text_without_secrets()
    };
    if sha256(text) != recorded.config.sha256 {
        return None;
    }
    Some(config)
}

fn describe_config_change(path: &Path) -> String {
    let shown = path.display();
    if path.exists() {
        format!("The config {shown} was changed: config.toml in the evidence is the one audited.")
    } else {
        format!("The config {shown} is gone. If it has moved, name it with --config.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(files: &[(&str, &str)]) -> BTreeMap<String, String> {
        files
            .iter()
            .map(|&(name, digest)| (name.to_owned(), digest.to_owned()))
            .collect()
    }

    #[test]
    fn changed_missing_and_added_files_are_each_reported() {
        let manifest = "aa  evidence.json\nbb  report.html\n";
        let found = folder(&[("evidence.json", "cc"), ("notes.txt", "dd")]);
        let expected = [
            "evidence.json was changed.",
            "report.html is gone from the evidence.",
            "notes.txt was added to the evidence.",
        ];
        assert_eq!(changes_in_folder(manifest, found), expected);
    }

    #[test]
    fn a_repeated_line_is_a_change_to_the_manifest() {
        let found = folder(&[("evidence.json", "aa")]);
        let line = "aa  evidence.json\n";
        assert!(changes_in_folder(line, found.clone()).is_empty());
        assert_eq!(
            changes_in_folder(&line.repeat(2), found),
            ["SHA256SUMS was changed."]
        );
    }
}
