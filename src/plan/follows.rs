//! Binds `agree.follows`, by which a row is promised when its parent is.

use std::sync::Arc;

use super::key::{find_column, find_stored};
use super::{ColumnPlan, Follows, TablePlan};
use crate::base::{Error, Located, Result, Side, names};
use crate::config::{ColumnSettings, FollowsConfig, TableSettings};
use crate::connect::{ForeignKey, Table};

/// A column of the child, and the column of the parent that it refers to.
type Link = (usize, usize);

/// What the table's agreement follows, if anything. `plans` are all tables that could be opened.
pub(super) fn bind(child: &TablePlan, plans: &[TablePlan]) -> Result<Option<Follows>> {
    bind_below(child, plans, &[])
}

/// `descendants` are the names of the tables that follow `child`, at any remove.
fn bind_below(
    child: &TablePlan,
    plans: &[TablePlan],
    descendants: &[&str],
) -> Result<Option<Follows>> {
    let Some(written) = child.follows_config() else {
        return Ok(None);
    };
    let name = &written.parent;
    let descendants = [descendants, &[child.name.as_str()]].concat();
    if descendants.contains(&name.as_str()) {
        return Err(name.error(format!("`follows` leads from {name} back to itself")));
    }
    let Some(parent) = plans.iter().find(|plan| plan.name == name.value) else {
        return Err(Error::new(format!(
            "it follows {name}, which could not be compared"
        )));
    };
    let links = match &written.by {
        Some(by) => named_links(child, parent, written, by)?,
        None => declared_links(child, parent, name)?,
    };
    for &(column, _) in &links {
        let column = &child.columns[column];
        if !column.is_stored_on(Side::Source) {
            let cause = format!("the source has no column `{}` to follow by", column.name);
            return Err(name.error(cause));
        }
    }
    let mut parent = TablePlan {
        follows: bind_below(parent, plans, &descendants)?,
        key: links.iter().map(|&(_, referred)| referred).collect(),
        ..parent.clone()
    };
    keep_only_the_promise(&mut parent);
    Ok(Some(Follows {
        columns: links.iter().map(|&(column, _)| column).collect(),
        parent: Arc::new(parent),
    }))
}

/// Pairs the columns of `by` with those of the parent's key, in their order.
fn named_links(
    child: &TablePlan,
    parent: &TablePlan,
    written: &FollowsConfig,
    by: &[Located<String>],
) -> Result<Vec<Link>> {
    if by.is_empty() || by.len() != parent.key.len() {
        let key = parent.key.iter();
        let key: Vec<&str> = key.map(|&index| &*parent.columns[index].name).collect();
        return Err(written.parent.error(format!(
            "`by` needs one column for each in the key of {}, which is [{}]",
            parent.name,
            key.join(", ")
        )));
    }
    let mut links = Vec::new();
    for (name, &referred) in by.iter().zip(&parent.key) {
        let Some(column) = find_column(&child.columns, name) else {
            let cause = format!("{} has no column `{name}`", child.name);
            return Err(name.blame(Error::unknown(cause, name, child.column_names())));
        };
        links.push((column, referred));
    }
    Ok(links)
}

/// The links of the one foreign key from `child` to `parent`: in the source, or else in the target.
fn declared_links(
    child: &TablePlan,
    parent: &TablePlan,
    name: &Located<String>,
) -> Result<Vec<Link>> {
    let mut found: Vec<Vec<Link>> = Vec::new();
    for side in Side::BOTH {
        for key in &child.inputs[side].table.foreign_keys {
            if refers_to(key, &parent.inputs[side].table)
                && let Some(links) = links_of_key(child, parent, side, key)
                && !found.contains(&links)
            {
                found.push(links);
            }
        }
        if !found.is_empty() {
            break;
        }
    }
    if found.len() != 1 {
        let how_many = if found.is_empty() {
            "no"
        } else {
            "more than one"
        };
        let cause = format!("{} has {how_many} foreign key to {name}", child.name);
        let help = "name the columns that hold the parent's key: by = [\"…\"]";
        return Err(name.error(cause).help(help));
    }
    let mut links = found.remove(0);
    // Ids repeat between merged sources, so a row's parent is one with the same constants.
    for constant in parent.inputs.source.table.constants() {
        if let Some(column) = find_stored(&child.columns, Side::Source, &constant.column)
            && let Some(referred) = find_stored(&parent.columns, Side::Source, &constant.column)
            && !links.contains(&(column, referred))
        {
            links.push((column, referred));
        }
    }
    Ok(links)
}

fn refers_to(key: &ForeignKey, table: &Table) -> bool {
    let mut stored = table.stored_tables();
    stored.any(|table| table.name.as_ref() == Some(&key.table))
}

fn links_of_key(
    child: &TablePlan,
    parent: &TablePlan,
    side: Side,
    key: &ForeignKey,
) -> Option<Vec<Link>> {
    let mut links = Vec::new();
    for (column, referred) in key.columns.iter().zip(&key.referenced) {
        links.push((
            find_stored(&child.columns, side, column)?,
            find_stored(&parent.columns, side, referred)?,
        ));
    }
    (!links.is_empty()).then_some(links)
}

/// Cuts the parent's plan down to what says which of its rows are promised.
fn keep_only_the_promise(parent: &mut TablePlan) {
    let promise = parent.promised_rows().map(|sql| sql.text.value.clone());
    parent.retain_columns(|column: &ColumnPlan| {
        let promise = promise.as_ref();
        promise.is_some_and(|sql| names::is_mentioned(&column.name, sql))
    });
    parent.settings = TableSettings::default();
    parent.exceptions = None;
    for column in &mut parent.columns {
        column.agreement = None;
        column.settings = ColumnSettings::default();
        column.references = None;
    }
}
