//! What the two sides select so that their rows can be paired and compared, in one mode.

use std::collections::{BTreeMap, HashSet};

use super::column::{ColumnBuilder, Marking};
use super::mark::{Excuse, Mark};
use super::matcher::Matched;
use super::mode::{Mode, identifying, is_compared};
use super::settings::{Compiled, Setting, picks_in_target};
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
    /// Whether it can leave out any row of a side.
    applies_to: Sides<bool>,
    /// As [`picks_in_target`].
    picks_in_target: bool,
}

/// The last column of the identity, if any row can be a namesake. See [`is_namesake`].
const IS_NAMESAKE: Name = Name::new("is_namesake");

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
    let from = builder.views.each_ref().map(|view| &view.from);
    let mut matched = builder.matcher.finish(from)?;
    let is_namesake = Sides::new(|side| is_namesake(table, &scope, &identity, side, has_cases));
    if !is_namesake.iter().all(Condition::is_never) {
        matched.add_column(IS_NAMESAKE, is_namesake.map(Expr::from));
        identity.push(IS_NAMESAKE);
    }
    Ok(Selection {
        dialect: table.engine.dialect(),
        matched,
        identity,
        order,
        markings: suppress_parent_findings(&table.plan.columns, builder.markings),
        in_scope: pair_is_in_scope(&scope),
        scope,
        failures: builder.failures,
        views: builder.views,
    })
}

/// True where a row has the key of a row in scope, but is none of its own. That happens in a table
/// that was merged from several sources, or is merged into one with others. Such a row pairs with no
/// row in scope, and is no repeat of one.
///
/// A row that a filter leaves out is a namesake if the filter goes by what only the target has, or if
/// another row of its side with its key is not left out.
fn is_namesake(
    table: &StagedTable,
    scope: &ScopeFlags,
    identity: &[Name],
    side: Side,
    has_cases: bool,
) -> Condition {
    let mut is_namesake = Condition::Never;
    for filter in [scope.promise, scope.in_effect].into_iter().flatten() {
        if side == Side::Target && filter.picks_in_target {
            is_namesake = is_namesake.or(!filter.meets.is_set());
        }
    }
    let keys_may_repeat = has_cases || !table.rows[side].has_distinct_keys;
    if let Some(filter) = scope.promise.or(scope.in_effect)
        && filter.applies_to[side]
        && keys_may_repeat
        && !table.plan.key.is_empty()
        && !(side == Side::Target && filter.picks_in_target)
    {
        let key = identity.iter().map(|name| name.expr());
        let any_meets = filter.meets.expr().apply("bool_or").over(key);
        is_namesake = is_namesake.or((!filter.meets.is_set()).and(any_meets.as_condition()));
    }
    is_namesake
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
    let Compiled {
        promised, filters, ..
    } = &table.compiled;
    let (mut promise, mut of_settings) = (None, None);
    if table.plan.limits_rows() {
        promise = Some(filter_flags(table, builder, promised)?);
    }
    if mode == Mode::Settings && filters.iter().any(Option::is_some) {
        of_settings = Some(filter_flags(table, builder, filters)?);
    }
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

/// The flags for `filters`. A setting replaces the agreed `where`, but not what the table follows.
fn filter_flags<'a>(
    table: &StagedTable,
    builder: &mut ColumnBuilder<'a>,
    filters: &'a Sides<Option<Setting>>,
) -> Result<Filter> {
    let mut is_null = Sides::<Condition>::default();
    for side in Side::BOTH {
        let mut meets = builder.views[side].has_promised_parent.clone();
        if let Some(filter) = &filters[side] {
            let applied = builder.apply(filter, side, Condition::Always)?;
            is_null[side] = applied.value.is_null().and(!applied.skipped_when.clone());
            meets = meets.and(applied.is_not_false());
        }
        builder.meets_filter[side] = meets;
    }
    Ok(Filter {
        meets: builder.matcher.select(builder.meets_filter.clone()),
        is_null: builder.matcher.select(is_null),
        applies_to: Sides::new(|side| builder.meets_filter[side] != Condition::Always),
        picks_in_target: picks_in_target(&table.plan, filters),
    })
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
