//! The columns and tables that common loaders add to a target for their own bookkeeping.

use wildmatch::WildMatch;

use crate::base::{Result, Side};
use crate::config::section::quoted;
use crate::connect::{Column, Listed};
use crate::plan::TablePlan;
use crate::scaffold::draft::{Draft, TableDraft};
use crate::scaffold::survey::Survey;
use crate::scaffold::syntax::string_array;
use crate::value::Type;

/// The patterns of the columns that dlt, Airbyte and Fivetran add.
const OWN_COLUMNS: [&str; 4] = ["_dlt_*", "_airbyte_*", "_ab_*", "_fivetran_*"];

const OWN_TABLES: [&str; 4] = ["_dlt_*", "_airbyte_*", "*_raw__stream_*", "fivetran_audit*"];

/// How a loader shows that the source no longer has a row, which it keeps.
enum Mark {
    True,
    False,
    Set,
}

const MARKS: [(&str, Mark, &str); 3] = [
    (
        "_fivetran_active",
        Mark::False,
        "Fivetran keeps the old versions of rows",
    ),
    (
        "_fivetran_deleted",
        Mark::True,
        "Fivetran keeps the rows that were deleted",
    ),
    (
        "_ab_cdc_deleted_at",
        Mark::Set,
        "Airbyte keeps the rows that were deleted",
    ),
];

fn matches_any(patterns: &[&str], name: &str) -> bool {
    let name = name.to_lowercase();
    let mut patterns = patterns.iter();
    patterns.any(|pattern| WildMatch::new(pattern).matches(&name))
}

pub fn is_own_column(name: &str) -> bool {
    matches_any(&OWN_COLUMNS, name)
}

pub fn is_own_table(table: &Listed) -> bool {
    matches_any(&OWN_TABLES, &table.bare)
}

/// Ignores the loaders' columns, and sets aside the rows that they mark as gone.
pub fn propose(survey: &Survey, draft: &mut Draft) -> Result<()> {
    let plans = survey.plans(draft)?;
    let mut patterns = Vec::new();
    for lower in OWN_COLUMNS {
        // Some warehouses write every name in capitals.
        for pattern in [lower.to_owned(), lower.to_uppercase()] {
            let wildcards = WildMatch::new(&pattern);
            let is_on = |side: Side| {
                let mut fields = plans.iter().flat_map(|plan| plan.fields(side));
                fields.any(|field| wildcards.matches(&field.column.name))
            };
            // If the source has such columns too, they are data like any other.
            if is_on(Side::Target) && !is_on(Side::Source) {
                patterns.push(pattern);
            }
        }
    }
    if patterns.is_empty() {
        return Ok(());
    }
    let ignore = string_array(&patterns);
    draft
        .lines
        .push(format!("ignore = {ignore}  # the loader's own columns"));
    for plan in &plans {
        if let Some(table) = draft.tables.get_mut(&plan.name) {
            set_marked_rows_aside(plan, table);
        }
    }
    Ok(())
}

/// If the mark were only ignored, a row that is wrongly marked would pass for one that is there.
fn set_marked_rows_aside(plan: &TablePlan, table: &mut TableDraft) {
    let mut conditions = Vec::new();
    let mut reasons = Vec::new();
    for (name, mark, why) in &MARKS {
        for column in plan.columns.iter().filter(|own| !own.is_paired()) {
            if let Some(field) = &column.fields.target
                && column.name.eq_ignore_ascii_case(name)
            {
                conditions.push(is_unmarked(&field.column, mark));
                reasons.push(*why);
            }
        }
    }
    if !conditions.is_empty() {
        let filter = quoted(&conditions.join(" and "));
        let terms = format!("where = {filter}, others = \"unchecked\"");
        table.agree.add(terms, reasons.join("; "));
    }
}

/// SQL that is false for a row that has the mark. The column's name needs no quotes.
fn is_unmarked(column: &Column, mark: &Mark) -> String {
    let name = &column.name;
    let flag = match column.value_type {
        Type::Boolean => name.clone(),
        _ => format!("cast({name} as boolean)"),
    };
    match mark {
        Mark::True => format!("not {flag}"),
        Mark::False => flag,
        Mark::Set => format!("{name} is null"),
    }
}
