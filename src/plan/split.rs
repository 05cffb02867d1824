//! Shares the columns of one source among the sections that have `split = true`.

use std::collections::HashMap;

use super::{ColumnPlan, TablePlan};
use crate::base::{Result, Side, names};
use crate::config::TableConfig;

/// Takes from each split section the columns that only the source has there, and that another
/// section accounts for. What no section accounts for stays, and is a finding in each.
pub(super) fn share_columns(plans: &mut [TablePlan], sections: &[TableConfig]) -> Result<()> {
    let sections: HashMap<&str, &TableConfig> = sections
        .iter()
        .map(|section| (section.name.as_str(), section))
        .collect();
    let mut groups: HashMap<(&str, Option<&str>), Vec<usize>> = HashMap::new();
    let identities: Vec<String> = plans
        .iter()
        .map(|plan| plan.inputs.source.table.identity.clone())
        .collect();
    for (index, plan) in plans.iter().enumerate() {
        let Some(section) = sections.get(plan.name.as_str()).filter(|own| own.split) else {
            continue;
        };
        if plan.key.is_empty() {
            let cause = "a split table needs a `key`, or nothing would tie its rows together";
            return Err(section.name.error(cause));
        }
        let each = section.each.source.as_ref().map(|each| each.as_str());
        groups
            .entry((&identities[index], each))
            .or_default()
            .push(index);
    }
    for group in groups.values() {
        // The section is chosen by name, since `--table` changes their order.
        let members = group.iter().map(|&index| &plans[index]);
        let first = members.min_by_key(|plan| &plan.name);
        let ties = first.map(ties_of).unwrap_or_default();
        for &index in group {
            let plan = &plans[index];
            check_tied(plan, sections[plan.name.as_str()], &ties)?;
        }
        share_in_group(plans, group, &ties);
    }
    Ok(())
}

/// A value of the source that every section has to compare. Without a common key, every value could
/// arrive and yet belong to the wrong row.
#[derive(PartialEq)]
enum Tie {
    /// A column, by its name in the source.
    Stored(String),
    /// The SQL of a `derive`.
    Derived(String),
}

impl Tie {
    /// `None` for a column that only the target has.
    fn of(column: &ColumnPlan) -> Option<Tie> {
        if let Some(sql) = column.derive() {
            return Some(Tie::Derived(sql.text.value.clone()));
        }
        Some(Tie::Stored(column.stored_name(Side::Source)?.to_owned()))
    }
}

/// Fails unless the section compares each tie, or else has it as a column with no partner. That is a
/// finding unless the section answers for it, and no `derive` may do so.
fn check_tied(plan: &TablePlan, section: &TableConfig, ties: &[Tie]) -> Result<()> {
    for tie in ties {
        let is_tied = |column: &ColumnPlan| {
            Tie::of(column).as_ref() == Some(tie)
                && (column.is_paired() || !plan.may_derive_from(column))
        };
        if !plan.columns.iter().any(is_tied) {
            let (Tie::Stored(what) | Tie::Derived(what)) = tie;
            let cause = format!(
                "{} needs a partner for `{what}`, which ties the parts of a split table together",
                plan.name
            );
            let help = "pair it by `source`, with a `convert` if it changes: a `derive` may lose \
                        what tells the rows apart";
            return Err(section.name.error(cause).help(help));
        }
    }
    Ok(())
}

/// `group` has the positions of the sections that read the same rows.
fn share_in_group(plans: &mut [TablePlan], group: &[usize], ties: &[Tie]) {
    // For each stored column: the section that accounts for it, and whether for some rows only.
    let mut owners: HashMap<String, (String, bool)> = HashMap::new();
    for &index in group {
        let plan = &plans[index];
        let is_limited = plan.limits_rows();
        for column in &plan.columns {
            if let Some(stored) = column.stored_name(Side::Source)
                && is_accounted_for(plan, column)
                && owners.get(stored).is_none_or(|(_, limited)| *limited)
            {
                owners.insert(stored.to_owned(), (plan.name.clone(), is_limited));
            }
        }
    }
    for tie in ties {
        if let Tie::Stored(name) = tie {
            owners.remove(name);
        }
    }

    for &index in group {
        let plan = &mut plans[index];
        let mut shared = Vec::new();
        let mut notes = Vec::new();
        for column in &plan.columns {
            if let Some(stored) = column.stored_name(Side::Source)
                && let Some((owner, is_limited)) = owners.get(stored)
                && !is_accounted_for(plan, column)
            {
                shared.push(column.name.clone());
                if *is_limited {
                    notes.push(format!(
                        "{} is compared in {owner}, and so only in the rows that are promised \
                         there.",
                        column.name
                    ));
                }
            }
        }
        plan.notes.extend(notes.into_iter().map(Into::into));
        for column in &mut plan.columns {
            column.is_in_other_section = shared.contains(&column.name);
        }
        let sql = plan.all_sql();
        plan.retain_columns(|column| {
            !column.is_in_other_section
                || sql.iter().any(|sql| names::is_mentioned(&column.name, sql))
        });
    }
}

/// The source's primary key, or else the key of `plan`.
fn ties_of(plan: &TablePlan) -> Vec<Tie> {
    let declared = &plan.inputs.source.table.primary_key;
    let nested = plan.inputs.source.nested.as_ref();
    if !declared.is_empty() && nested.is_none_or(|nested| nested.each.levels() == 0) {
        return declared.iter().cloned().map(Tie::Stored).collect();
    }
    let key = plan.key.iter().map(|&index| &plan.columns[index]);
    key.filter_map(Tie::of).collect()
}

/// Whether the section compares the column, or else answers for leaving it out. One that a `derive`
/// only seems to read is a finding in that section.
fn is_accounted_for(plan: &TablePlan, column: &ColumnPlan) -> bool {
    column.is_paired()
        || column.ignored.is_some()
        || !column.is_promised()
        || plan.may_derive_from(column)
}
