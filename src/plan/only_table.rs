//! A location that is one file is its table, whatever a section calls it. These checks keep it from
//! standing in for a second table, which was lost.

use std::collections::HashMap;

use super::TablePlan;
use crate::base::{Error, Result, Side, names};
use crate::config::{Config, TableConfig};
use crate::connect::Connection;

/// Whether `name` is that of a sheet which a workbook lacks. That shows if the workbook has only one
/// left, and another section names it.
pub(super) fn names_lost_sheet(
    config: &Config,
    connection: &dyn Connection,
    side: Side,
    name: &str,
) -> Result<bool> {
    if !connection.is_one_table() {
        return Ok(false);
    }
    let tables = connection.tables()?;
    let [only] = &tables[..] else {
        return Ok(false);
    };
    let Some(sheet) = only.only_sheet.as_deref() else {
        return Ok(false);
    };
    let is_sheet = |name: &str| names::find(name, [sheet]).is_some();
    let is_own = is_sheet(name) || only.spellings().contains(&name);
    Ok(!is_own
        && config
            .tables
            .iter()
            .any(|section| is_sheet(section.stored_name(side))))
}

/// Refuses two sources that are each compared with all the same cells of one target, under two names.
pub(super) fn check_target_answers_once(
    plans: &[TablePlan],
    sections: &[TableConfig],
) -> Result<()> {
    let mut first_reader = HashMap::new();
    for plan in plans {
        let target = &plan.inputs.target;
        if target.table.files.is_empty() || !plan.filter_terms().is_empty() {
            continue;
        }
        let paired = plan
            .columns
            .iter()
            .filter(|column| column.is_paired() && column.ignored.is_none());
        let mut columns = Vec::from_iter(
            paired.filter_map(|column| Some(&column.fields.target.as_ref()?.column.name)),
        );
        columns.sort();
        let each = target.nested.as_ref().map(|nested| nested.each.to_string());
        let first = *first_reader
            .entry((&target.table.identity, each, columns))
            .or_insert(plan);
        if first.inputs.source.table.identity == plan.inputs.source.table.identity {
            continue;
        }
        let section = |plan: &TablePlan| {
            sections
                .iter()
                .find(|section| section.name.value == plan.name)
        };
        if let (Some(one), Some(other)) = (section(first), section(plan))
            && one.stored_name(Side::Target).value != other.stored_name(Side::Target).value
        {
            let cause = format!(
                "{} would be the target of both {} and {}",
                target.table.label, first.name, plan.name
            );
            let help = "a target that is one file has one table. If it really is the target of both, \
                        give both sections the same `target`";
            return Err(other.name.blame(Error::new(cause).help(help)));
        }
    }
    Ok(())
}
