//! Pairs the tables of the two locations by name, for a config that has no section for any table.

use std::collections::HashSet;
use std::sync::Arc;

use super::Locations;
use crate::base::{Result, Sides, names};
use crate::connect::{Connection, Listed, Role};

/// A table's listing on each side that has it.
pub struct Pairing {
    /// What reports call the table.
    pub name: String,
    pub listed: Sides<Option<Listed>>,
}

/// Pairs all tables of both locations by name.
///
/// The source's tables come first, and then those that only the target has.
pub fn pair_tables(locations: &Locations) -> Result<Vec<Pairing>> {
    let connections = Sides::concurrently(|side| locations.connection(side)).transpose()?;
    let mut tables = Sides::try_new(|side| connections[side].tables())?;
    if let Some(target) = locations.target_inside_source()? {
        tables
            .source
            .retain(|table| target.as_os_str() != table.name.as_str());
    }
    let partners = find_partners(&tables, &connections);

    let mut pairings = Vec::new();
    let mut taken: HashSet<String> = HashSet::new();
    for listed in side_by_side(&tables, &partners) {
        // One source file against a whole location asks about that file's table alone.
        let is_asked = listed.source.is_some() || !connections.source.is_one_table();
        if !is_asked || !needs_partner(&listed) {
            continue;
        }
        let Some(first) = listed.source.as_ref().or(listed.target.as_ref()) else {
            continue;
        };
        let name = if taken.contains(&first.short) {
            first.name.clone()
        } else {
            first.short.clone()
        };
        taken.insert(name.clone());
        pairings.push(Pairing { name, listed });
    }
    Ok(pairings)
}

/// For each of the source's tables, the position of its partner among the target's.
fn find_partners(
    tables: &Sides<Vec<Listed>>,
    connections: &Sides<Arc<dyn Connection>>,
) -> Vec<Option<usize>> {
    // A single file pairs with the other side's only table, whatever the two are called.
    let has_single_file = connections
        .iter()
        .any(|connection| connection.is_one_table());
    if has_single_file && tables.source.len() == 1 && tables.target.len() == 1 {
        return vec![Some(0)];
    }
    let short = tables.each_ref().map(|tables| short_names(tables));
    let mut partners = names::pair(&short.source, &short.target);
    // Between two servers with schemas, a table in another schema is in the wrong place. Otherwise
    // the tables that are left may still pair without their schemas.
    if !connections
        .iter()
        .all(|connection| connection.has_schemas())
    {
        let bare = tables.each_ref().map(|tables| bare_names(tables));
        names::pair_rest(&bare.source, &bare.target, &mut partners, names::folded);
        let sheets = tables.each_ref().map(|tables| sheet_names(tables));
        names::pair_rest(&sheets.source, &sheets.target, &mut partners, names::folded);
    }
    partners
}

fn short_names(tables: &[Listed]) -> Vec<&str> {
    tables.iter().map(|table| table.short.as_str()).collect()
}

fn bare_names(tables: &[Listed]) -> Vec<&str> {
    tables.iter().map(|table| table.bare.as_str()).collect()
}

/// As [`bare_names`], but a workbook with one sheet goes by that sheet's name.
fn sheet_names(tables: &[Listed]) -> Vec<&str> {
    tables
        .iter()
        .map(|table| table.only_sheet.as_deref().unwrap_or(&table.bare))
        .collect()
}

/// Puts each of the source's tables beside its partner, and then adds the target's other tables.
fn side_by_side(
    tables: &Sides<Vec<Listed>>,
    partners: &[Option<usize>],
) -> Vec<Sides<Option<Listed>>> {
    let mut rows = Vec::new();
    for (table, partner) in tables.source.iter().zip(partners) {
        rows.push(Sides {
            source: Some(table.clone()),
            target: partner.map(|index| tables.target[index].clone()),
        });
    }
    let paired: HashSet<usize> = partners.iter().flatten().copied().collect();
    for (index, table) in tables.target.iter().enumerate() {
        if !paired.contains(&index) {
            rows.push(Sides {
                source: None,
                target: Some(table.clone()),
            });
        }
    }
    rows
}

/// Whether a side holds data here that the other side has to have too. A view does not, and nor
/// does an auxiliary table in the target alone.
fn needs_partner(listed: &Sides<Option<Listed>>) -> bool {
    let source = listed.source.as_ref().map(|table| table.role);
    let target = listed.target.as_ref().map(|table| table.role);
    let are_heirs = source == Some(Role::Heir) && target == Some(Role::Heir);
    are_heirs
        || matches!(source, Some(Role::Table | Role::Auxiliary))
        || target == Some(Role::Table)
}
