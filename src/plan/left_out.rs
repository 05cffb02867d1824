//! Which of the source's tables a config leaves out.

use std::collections::HashSet;

use super::{Entry, Locations};
use crate::base::{Result, Side};
use crate::connect::Listed;

#[derive(Default)]
pub struct LeftOut {
    /// With no agreement.
    pub uncompared: Vec<String>,
    /// By the config's `unchecked`.
    pub agreed: Vec<String>,
}

pub fn left_out(locations: &Locations, entries: &[Entry]) -> Result<LeftOut> {
    let (config, source) = (locations.config, locations.connection(Side::Source)?);
    // With no sections, every table has an entry of its own.
    if config.tables.is_empty() {
        return Ok(LeftOut::default());
    }
    let (mut names, mut files) = (HashSet::new(), HashSet::new());
    for plan in entries.iter().filter_map(Entry::plan) {
        names.extend(plan.inputs.source.table.name.clone());
        let lookups = plan
            .columns
            .iter()
            .flat_map(|column| column.lookups.iter().flatten())
            .filter(|lookup| lookup.on == Side::Target);
        let inputs = plan.inputs.iter().chain(lookups.map(|lookup| &lookup.input));
        files.extend(inputs.flat_map(|input| input.table.identity.split(';')));
    }
    let listed = source.tables()?;
    let is_reported = |table: &Listed| {
        entries
            .iter()
            .any(|entry| matches!(entry, Entry::Unpaired { name, side: Side::Source, .. } if *name == table.name))
    };
    // A section that reads a query, or is agreed unchecked, speaks for the table of its name.
    for section in &config.tables {
        let wanted = section.stored_name(Side::Source);
        let named = listed.iter().find(|table| table.name == wanted.value || table.short == wanted.value);
        let planned = entries
            .iter()
            .filter_map(Entry::plan)
            .any(|plan| plan.name == section.name.value && plan.inputs.source.table.name.is_some());
        names.extend(named.filter(|_| !planned).map(|table| table.name.clone()));
    }
    // A subfolder may be anything. It counts as a table only where the source keeps tables so.
    let folders_count = listed.iter().any(|table| table.is_folder && names.contains(&table.name));
    let is_read = |table: &Listed| {
        names.contains(&table.name) || table.identity.as_ref().is_some_and(|identity| files.contains(identity.as_str()))
    };
    let left = listed
        .iter()
        .filter(|table| !table.view && !is_read(table) && !is_reported(table) && (folders_count || !table.is_folder));
    let (agreed, uncompared): (Vec<_>, Vec<_>) =
        left.partition(|table| config.why_unchecked(&table.spellings()).is_some());
    let names = |tables: Vec<&Listed>| tables.into_iter().map(|table| table.name.clone()).collect();
    Ok(LeftOut { uncompared: names(uncompared), agreed: names(agreed) })
}
