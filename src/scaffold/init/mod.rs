//! `reconcile init`: drafting a config from both catalogs.

mod columns;
mod dlt;
mod loaders;
mod nested;
mod packed;
mod section;
mod stem;

use std::collections::HashSet;

use super::draft::{Draft, TableDraft};
use super::survey::Survey;
use crate::base::{Result, Side, Sides, names};
use crate::connect::Listed;
use crate::plan::{Pairing, pair_tables};
use stem::stem;

/// Drafts a section for each table that can be paired, and lists the others as open points.
pub fn draft(survey: &Survey) -> Result<Draft> {
    let mut draft = Draft::default();
    let about = "Written by `reconcile init`. \
                 Columns with no line here are compared too, paired by name.";
    draft.comments.push(about.to_owned());

    let mut unpaired = pair_by_name(survey, &mut draft)?;
    unpaired
        .target
        .retain(|table| !loaders::is_own_table(table));
    let mut of_arrays = dlt::take_child_tables(survey, &mut unpaired.target)?;
    pair_by_similar_name(&mut draft, &mut unpaired);
    for side in Side::BOTH {
        nested::propose(survey, &mut draft, side, &mut unpaired[side.other()])?;
    }
    if !draft.tables.is_empty() {
        survey.propose_from_data(&mut draft, true)?;
        dlt::propose(survey, &mut draft, &mut of_arrays)?;
        loaders::propose(survey, &mut draft)?;
        let line = "every_source_table = true  # one with no section here is a finding";
        draft.lines.push(line.to_owned());
    }
    unpaired.target.append(&mut of_arrays);
    list_unpaired(&mut draft, &unpaired);
    Ok(draft)
}

/// Adds the tables that a run with no config would pair, and returns the rest.
fn pair_by_name(survey: &Survey, draft: &mut Draft) -> Result<Sides<Vec<Listed>>> {
    let mut unpaired = Sides::<Vec<Listed>>::default();
    for Pairing { name, listed } in pair_tables(survey.locations)? {
        match (listed.source, listed.target) {
            (Some(source), Some(target)) => {
                draft.add(&name, table_between(&name, &source, &target));
            }
            (Some(source), None) => unpaired.source.push(source),
            (None, Some(target)) => unpaired.target.push(target),
            (None, None) => {}
        }
    }
    Ok(unpaired)
}

/// Adds the tables whose names agree but for their schema or their style, and takes them out of
/// `unpaired`. These pairs are guesses, so each gets a comment that asks for a check.
fn pair_by_similar_name(draft: &mut Draft, unpaired: &mut Sides<Vec<Listed>>) {
    let source_names = bare_names(&unpaired.source);
    let target_names = bare_names(&unpaired.target);
    let mut partners = names::pair(&source_names, &target_names);
    names::pair_rest(&source_names, &target_names, &mut partners, stem);

    let mut paired = Sides::<HashSet<String>>::default();
    for (source, partner) in unpaired.source.iter().zip(partners) {
        let Some(index) = partner else {
            continue;
        };
        let target = &unpaired.target[index];
        let mut table = table_between(&source.short, source, target);
        let warning = "The names or schemas differ: check that these two belong together.";
        table.comments.push(warning.to_owned());
        draft.add(&source.short, table);
        paired.source.insert(source.name.clone());
        paired.target.insert(target.name.clone());
    }
    for side in Side::BOTH {
        unpaired[side].retain(|table| !paired[side].contains(&table.name));
    }
}

fn bare_names(tables: &[Listed]) -> Vec<&str> {
    tables.iter().map(|table| table.bare.as_str()).collect()
}

fn list_unpaired(draft: &mut Draft, unpaired: &Sides<Vec<Listed>>) {
    for side in Side::BOTH {
        if unpaired[side].is_empty() {
            continue;
        }
        let names: Vec<&str> = unpaired[side]
            .iter()
            .map(|table| table.short.as_str())
            .collect();
        draft.open_points.push(format!(
            "Only the {side} has these tables: {}. \
             Pair each in a section, or agree them `unchecked`.",
            names.join(", ")
        ));
    }
}

fn table_between(section_name: &str, source: &Listed, target: &Listed) -> TableDraft {
    TableDraft::between(
        stored_name(section_name, source),
        stored_name(section_name, target),
    )
}

/// The name by which a section reads `table`.
///
/// A file that is named like its section needs no extension. A schema is always written, so that
/// another search path cannot change what is read.
fn stored_name<'a>(section_name: &str, table: &'a Listed) -> &'a str {
    if table.path.is_some() && table.short == section_name {
        &table.short
    } else {
        &table.name
    }
}
