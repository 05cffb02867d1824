//! `reconcile init`: a config from both catalogs.

mod nested;

use super::Survey;
use super::draft::{Draft, TableDraft};
use crate::base::{Result, Side, Sides, names};
use crate::connect::Listed;
use crate::plan::{Pairing, pair_tables};

/// A name without its case, separators, a `tbl` before it or a plural's ending.
fn stem(name: &str) -> String {
    let lower = name.to_lowercase();
    let name = names::folded(&lower.strip_prefix("tbl").unwrap_or(&lower).replace('-', ""));
    let singular = [
        ("ies", "y"),
        ("sses", "ss"),
        ("ches", "ch"),
        ("xes", "x"),
        ("ss", "ss"),
        ("s", ""),
    ]
    .into_iter()
    .find_map(|(plural, one)| Some(format!("{}{one}", name.strip_suffix(plural)?)));
    singular.unwrap_or(name)
}

pub fn draft(survey: &Survey) -> Result<Draft> {
    let mut draft = Draft::default();
    draft.comments.push(
        "Written by `reconcile init`. Columns with no line here are compared too, paired by name."
            .to_owned(),
    );
    let mut alone = Sides::<Vec<Listed>>::default();
    for Pairing { name, listed } in pair_tables(survey.locations)? {
        match listed.clone().both() {
            Some(both) => _ = draft.add(&name, between(&name, &both)),
            None => Side::BOTH
                .into_iter()
                .for_each(|side| alone[side].extend(listed[side].clone())),
        }
    }
    let bare = alone.each_ref().map(|tables| {
        tables
            .iter()
            .map(|table| table.bare.as_str())
            .collect::<Vec<_>>()
    });
    let mut partners = names::pair(&bare.source, &bare.target);
    names::pair_rest(&bare.source, &bare.target, &mut partners, stem);
    let guessed: Vec<Sides<Listed>> = partners
        .iter()
        .zip(&alone.source)
        .filter_map(|(partner, source)| {
            Some(Sides {
                source: source.clone(),
                target: alone.target[(*partner)?].clone(),
            })
        })
        .collect();
    for both in guessed {
        let mut table = between(&both.source.short, &both);
        table
            .comments
            .push("The names or schemas differ: check that these two belong together.".to_owned());
        draft.add(&both.source.short, table);
        Side::BOTH
            .into_iter()
            .for_each(|side| alone[side].retain(|table| table.name != both[side].name));
    }
    for side in Side::BOTH {
        nested::propose(survey, &mut draft, side, &mut alone[side.other()])?;
    }
    for side in Side::BOTH
        .into_iter()
        .filter(|side| !alone[*side].is_empty())
    {
        let names: Vec<&str> = alone[side]
            .iter()
            .map(|table| table.short.as_str())
            .collect();
        draft.open_points.push(format!(
            "Only the {side} has these tables: {}. Pair each in a section, or agree them `unchecked`.",
            names.join(", ")
        ));
    }
    if !draft.tables.is_empty() {
        survey.propose_from_data(&mut draft, true)?;
        draft
            .lines
            .push("every_source_table = true  # one with no section here is a finding".to_owned());
    }
    Ok(draft)
}

fn between(name: &str, listed: &Sides<Listed>) -> TableDraft {
    // A schema is always written, so that another search path cannot change what is read.
    let stored = listed.each_ref().map(|table| {
        if table.path.is_some() && table.short == name {
            name
        } else {
            table.name.as_str()
        }
    });
    TableDraft::between(stored.source, stored.target)
}
