//! What the two sides select so that their rows can be paired and compared, in one mode.

use std::collections::{BTreeMap, HashSet};

use super::column::{ColumnBuilder, Marking};
use super::mark::{Excuse, Mark};
use super::matcher::Matched;
use super::mode::{Mode, identifying, is_compared};
use super::settings::Setting;
use super::side_view::SideView;
use super::table::StagedTable;
use crate::base::{Result, Side, Sides};
use crate::engine::Staged;
use crate::plan::ColumnPlan;
use crate::sql::{Condition, Dialect, Expr, Name};
use crate::stage::Presence;
use crate::stage::names::{CASE_NO, ROW_NO};
use crate::value::Use;

/// Its names are columns of [`Matched::sides`], and its conditions are on [`Matched::pairs`].
pub struct Selection<'a> {
    pub dialect: Dialect,
    pub matched: Matched,
    /// Rows pair when these are the same. The first is the case's number, if there are cases.
    pub identity: Vec<Name>,
    /// These line up the rows of a repeated key, so that equal rows meet.
    pub order: Vec<Name>,
    pub markings: Vec<Marking>,
    pub in_scope: Condition,
    pub scope: ScopeFlags,
    /// As [`ColumnBuilder::failures`]. These conditions are on the rows of `views`.
    pub failures: Sides<Vec<(&'a Setting, Condition)>>,
    pub views: Sides<SideView<'a>>,
}

/// A `where`, as two flags that both sides select.
#[derive(Clone, Copy, PartialEq)]
pub struct Filter {
    /// The row's own answer is not false.
    pub meets: Name,
    /// Its answer is NULL.
    pub is_null: Name,
}

/// What a selection has for the rows that it leaves out.
#[derive(Default)]
pub struct ScopeFlags {
    pub promise: Option<Filter>,
    /// The one that the comparison goes by: the settings' own, or else the promise.
    pub in_effect: Option<Filter>,
    /// Each column under `dangling_is_dropped`, and the flag that its reference dangles.
    pub dangling: Vec<(usize, Name)>,
}

/// How much of a selection is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Only what says which rows pair.
    Identity,
    Whole,
}

pub fn select<'a>(
    table: &'a StagedTable,
    rows: Sides<&'a Staged>,
    mode: Mode,
    extent: Extent,
) -> Result<Selection<'a>> {
    let views = Sides::try_new(|side| SideView::new(table, rows[side], side))?;
    let has_cases = rows.source.has_cases;
    let mut builder = ColumnBuilder::new(table, views, extent == Extent::Whole && !has_cases);
    let mut identity = Vec::new();
    if has_cases {
        identity.push(builder.matcher.select(Sides::new(|_| CASE_NO)));
    }
    let scope = match extent {
        Extent::Whole => scope_flags(table, &mut builder, mode)?,
        Extent::Identity => ScopeFlags::default(),
    };
    let is_promised = pair_meets(scope.promise);

    let key = identifying(&table.plan, mode);
    for &index in &key {
        identity.extend(compare_column(
            table,
            &mut builder,
            index,
            Use::Candidate,
            mode,
            &is_promised,
        )?);
    }
    if identity.is_empty() {
        // With no column in common, only the numbers of rows can be compared.
        identity.push(builder.matcher.select(Sides::new(|_| Expr::integer(0))));
    }
    let mut order = Vec::new();
    if extent == Extent::Whole {
        let key: HashSet<usize> = key.into_iter().collect();
        for (index, column) in table.plan.columns.iter().enumerate() {
            if key.contains(&index) || is_identical(column, rows) {
                continue;
            }
            if is_compared(column, mode) {
                order.extend(compare_column(
                    table,
                    &mut builder,
                    index,
                    Use::Cell,
                    mode,
                    &is_promised,
                )?);
            }
            // A cluster does not even read a column that it has no exact type for.
            if column.is_paired()
                && !column.is_promised()
                && builder.counts_excuses
                && !table.is_remote()
            {
                let differs = !builder.same_exactly(index)?;
                builder.mark(index, Mark::Excused(Excuse::Unchecked), differs);
            }
        }
    }
    order.append(&mut builder.tie_breakers);
    Ok(Selection {
        dialect: table.engine.dialect(),
        matched: builder
            .matcher
            .finish(builder.views.each_ref().map(|view| &view.from))?,
        identity,
        order,
        markings: suppress_parent_findings(&table.plan.columns, builder.markings),
        in_scope: pair_is_in_scope(&scope),
        scope,
        failures: builder.failures,
        views: builder.views,
    })
}

/// Whether pairing showed that the column has no difference in any pair of `rows`.
fn is_identical(column: &ColumnPlan, rows: Sides<&Staged>) -> bool {
    Side::BOTH.into_iter().all(|side| {
        let field = column.fields[side].as_ref();
        field.is_some_and(|field| rows[side].columns[field.index].presence == Presence::Identical)
    })
}

/// Marks what there is to say of one column, and gives its [`ColumnComparison::identity`].
///
/// [`ColumnComparison::identity`]: super::column::ColumnComparison::identity
fn compare_column(
    table: &StagedTable,
    builder: &mut ColumnBuilder,
    index: usize,
    used_as: Use,
    mode: Mode,
    is_promised: &Condition,
) -> Result<Vec<Name>> {
    let column = &table.plan.columns[index];
    let mut comparison = builder.agreed(index, used_as)?;
    if mode != Mode::Agreement && column.settings.any() {
        let agreed = comparison;
        comparison = builder.by_settings(index, used_as, &agreed)?;
        if column.is_promised() {
            let is_hidden = comparison
                .same
                .clone()
                .and(!agreed.same)
                .and(is_promised.clone());
            builder.mark(index, Mark::Hidden, is_hidden);
        }
        builder.tie_breakers.extend(agreed.identity);
    }
    // Rows pair by the forms of their keys, so those need no second look if the forms decide.
    if used_as == Use::Cell || !comparison.form_decides {
        builder.mark(index, Mark::Differs, !comparison.same);
    }
    Ok(comparison.identity)
}

fn scope_flags<'a>(
    table: &'a StagedTable,
    builder: &mut ColumnBuilder<'a>,
    mode: Mode,
) -> Result<ScopeFlags> {
    let promise = filter_flags(builder, &table.compiled.promised)?;
    let of_settings = match mode {
        Mode::Settings => filter_flags(builder, &table.compiled.filters)?,
        Mode::Unfiltered | Mode::Agreement => None,
    };
    let mut dangling = Vec::new();
    for index in table.dropping_columns()? {
        let dangles = Sides {
            source: builder.views.source.dangles(index),
            target: Condition::Never,
        };
        if let Some(flag) = builder.flag(dangles) {
            dangling.push((index, flag));
        }
    }
    Ok(ScopeFlags {
        promise,
        in_effect: of_settings.or(promise),
        dangling,
    })
}

/// A row meets a filter unless that is false for it. So a row does for which the filter is NULL, or
/// which it cannot see.
fn filter_flags<'a>(
    builder: &mut ColumnBuilder<'a>,
    filters: &'a Sides<Option<Setting>>,
) -> Result<Option<Filter>> {
    if filters.iter().all(Option::is_none) {
        return Ok(None);
    }
    let mut is_null = Sides::<Condition>::default();
    for side in Side::BOTH {
        builder.meets_filter[side] = Condition::Always;
        if let Some(filter) = &filters[side] {
            let applied = builder.apply(filter, side, Condition::Always)?;
            is_null[side] = applied.value.is_null().and(!applied.skipped_when.clone());
            let is_not_false = applied.value.as_condition().or_if_null(Condition::Always);
            builder.meets_filter[side] = is_not_false.or(applied.skipped_when);
        }
    }
    Ok(Some(Filter {
        meets: builder.matcher.select(builder.meets_filter.clone()),
        is_null: builder.matcher.select(is_null),
    }))
}

/// A pair meets a filter when either of its rows does.
fn pair_meets(filter: Option<Filter>) -> Condition {
    let Some(filter) = filter else {
        return Condition::Always;
    };
    Condition::any(
        Side::BOTH.map(|side| filter.meets.on(side).is_set().or_if_null(Condition::Never)),
    )
}

/// A pair is in scope if it meets the filter, unless it is a missing row that may be dropped.
fn pair_is_in_scope(scope: &ScopeFlags) -> Condition {
    let dangles = Condition::any(
        scope
            .dangling
            .iter()
            .map(|(_, flag)| flag.on(Side::Source).is_set()),
    );
    let has_target = ROW_NO.on(Side::Target).expr().is_not_null();
    pair_meets(scope.in_effect).and(has_target.or(!dangles))
}

/// Drops a finding on an object's column when one of its members' columns differs too.
///
/// If the target lost `address`, the user sees `address.city` and `address.zip`, and not `address`
/// as well.
fn suppress_parent_findings(columns: &[ColumnPlan], mut markings: Vec<Marking>) -> Vec<Marking> {
    let differs: BTreeMap<usize, Condition> = markings
        .iter()
        .filter(|marking| marking.mark == Mark::Differs)
        .map(|marking| (marking.column, marking.applies.clone()))
        .collect();
    for marking in &mut markings {
        let column = &columns[marking.column];
        if marking.mark != Mark::Differs || !column.is_container() {
            continue;
        }
        let members = differs
            .iter()
            .filter(|(other, _)| column.encloses(&columns[**other]));
        let member_differs = Condition::any(members.map(|(_, differs)| differs.clone()));
        marking.applies = marking.applies.clone().and(!member_differs);
    }
    markings
}
