//! What an audit says nothing about, which its report lists even beside a PASS.

use super::AuditedTable;
use crate::base::{Place, RedactableText, Side};
use crate::compare::StagedTable;
use crate::config::Config;
use crate::config::section::quoted;
use crate::plan::{TablePlan, Term};
use crate::testpack::Status;

/// What no audit checks.
pub const ALWAYS: [&str; 2] = [
    "Indexes, defaults, triggers, views, routines and privileges are not compared.",
    "Changes made to either side after it was read are not covered.",
];

/// What the audit of one table leaves out. Each sentence starts with the table's name.
pub fn in_table(table: &StagedTable, audited: &AuditedTable) -> Vec<RedactableText> {
    let mut gaps = Vec::new();

    for setting in &audited.settings {
        if setting.status == Status::Vouched {
            let text = &setting.term.text;
            gaps.push(format!(
                "{text} is vouched for. Nothing proves that it hides no error."
            ));
        }
    }
    gaps.extend(gaps_in_plan(&table.plan));

    let name = &table.plan.name;
    gaps.iter()
        .map(|gap| RedactableText::from(format!("{name}: {gap}")))
        .collect()
}

/// The columns and rows that are not promised, and the sides that were not read in a snapshot.
fn gaps_in_plan(plan: &TablePlan) -> Vec<String> {
    let mut gaps = Vec::new();
    let unpromised: Vec<&str> = plan
        .columns
        .iter()
        .filter(|column| !column.is_promised())
        .map(|column| column.name.as_str())
        .collect();
    if !unpromised.is_empty() {
        gaps.push(format!(
            "these columns are not promised, and were not compared: {}.",
            unpromised.join(", ")
        ));
    }
    if let Some(filter) = plan.promised_rows() {
        gaps.push(format!("only rows where {} were compared.", filter.text));
    }
    if let Some(follows) = plan.follows_config() {
        let parent = &follows.parent;
        gaps.push(format!(
            "rows whose parent in {parent} is not promised were not compared."
        ));
    }
    for column in plan.columns.iter().filter(|own| own.derive().is_some()) {
        gaps.push(format!(
            "{} is derived, and what its `derive` drops of the source was not compared.",
            column.name
        ));
    }
    for side in Side::BOTH {
        let input = &plan.inputs[side];
        if input.is_documents() && input.table.server.is_some() {
            gaps.push(format!(
                "the {side} was not read in a snapshot, so writes to it have to be stopped."
            ));
        }
    }
    gaps
}

/// The agreements that leave out whole tables: first the config's patterns, and then its sections.
pub fn unchecked_tables(config: &Config) -> Vec<Term> {
    let mut terms = Vec::new();
    for entry in &config.unchecked {
        terms.push(unchecked_term(
            &entry.patterns,
            &entry.why,
            &entry.why.place,
        ));
    }
    for table in &config.tables {
        if let Some(agreement) = &table.agreement
            && agreement.unchecked
        {
            let names = std::slice::from_ref(&table.name.value);
            terms.push(unchecked_term(
                names,
                &agreement.why,
                &agreement.written.place,
            ));
        }
    }
    terms
}

fn unchecked_term(names: &[String], why: &str, place: &Option<Place>) -> Term {
    let names: Vec<String> = names.iter().map(|name| quoted(name)).collect();
    Term {
        column: None,
        text: format!("unchecked = [{}]", names.join(", ")),
        place: place.as_ref().map(ToString::to_string),
        why: Some(why.to_owned()),
    }
}
