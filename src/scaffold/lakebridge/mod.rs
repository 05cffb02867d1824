//! Importing Lakebridge Reconcile's table config, as settings that compare what Lakebridge 0.15
//! compares.

mod date_pattern;
mod file;
mod settings;
mod sql;
mod threshold;
mod tokens;

use std::collections::HashMap;

use super::draft::{Draft, TableDraft};
use super::survey::Survey;
use super::tool_file;
use crate::base::{Result, Side, TextFile};
use crate::plan::TablePlan;
use file::{File, Table, unquoted};

/// The comments at the top of an imported config.
const ABOUT: [&str; 2] = [
    "Imported from Lakebridge. Its comparison is written here as settings, with nothing agreed: \
     run `testpack check` to see what it cannot see.",
    "Lakebridge joins a row's cells into one text and hashes that. Here each cell is compared \
     apart and by value, so text that moves between neighbouring columns is found, and 1.0 equals \
     1.00.",
];

/// Drafts a config from a Lakebridge table config.
///
/// The tables are paired first and planned, because their settings depend on the columns' types.
pub fn draft(survey: &Survey, file: &TextFile) -> Result<Draft> {
    let file: File = tool_file::parse(file)?;
    let mut draft = Draft {
        comments: ABOUT.map(String::from).to_vec(),
        ..Draft::default()
    };
    if let Some(version) = file.version
        && !(1..=2).contains(&version)
    {
        draft.refused.push(format!("version {version}"));
    }
    if file.tables.is_empty() {
        return Ok(draft);
    }

    let mut section_names = Vec::new();
    for table in &file.tables {
        let section = pair(survey, &file, table);
        section_names.push(draft.add(unquoted(&table.source_name), section));
    }
    survey.propose_from_data(&mut draft, false)?;
    let plans = survey.plans(&draft)?;
    let plans: HashMap<&String, &TablePlan> = plans.iter().map(|plan| (&plan.name, plan)).collect();
    for (table, name) in file.tables.iter().zip(&section_names) {
        let Some(plan) = plans.get(name) else {
            draft.refused.push(format!(
                "{name}: its settings, since a side has no such collection"
            ));
            continue;
        };
        let refused = settings::import(survey, table, plan, &mut draft.tables[name])?;
        for what in refused {
            draft.refused.push(format!("{name}: {what}"));
        }
    }
    Ok(draft)
}

/// A section that pairs the two tables and their renamed columns, and has their key.
fn pair(survey: &Survey, file: &File, table: &Table) -> TableDraft {
    let mut section = TableDraft::between(
        &stored_name(
            survey,
            Side::Source,
            file.source_schema.as_deref(),
            &table.source_name,
        ),
        &stored_name(
            survey,
            Side::Target,
            file.target_schema.as_deref(),
            &table.target_name,
        ),
    );
    for renamed in table.column_mapping.iter().flatten() {
        let column = section.column(unquoted(&renamed.source_name));
        column.stored.target = Some(unquoted(&renamed.target_name).to_owned());
    }
    let join_columns = table.join_columns.iter().flatten();
    section.key = Some(join_columns.map(|name| unquoted(name).to_owned()).collect());
    if table.jdbc_reader_options.is_some() || table.sampling_options.is_some() {
        let comment = "Its reader and sampling options change no verdict, and are left out.";
        section.comments.push(comment.to_owned());
    }
    if table.aggregates.is_some() {
        let comment = "Its aggregates are covered by comparing every row.";
        section.comments.push(comment.to_owned());
    }
    section
}

/// A table's name, with its schema if the file gives one and the location has schemas.
fn stored_name(survey: &Survey, side: Side, schema: Option<&str>, table: &str) -> String {
    let table = unquoted(table);
    match schema {
        Some(schema) if survey.connections[side].has_schemas() => format!("{schema}.{table}"),
        _ => table.to_owned(),
    }
}
