//! The rows that a `where`, or an agreement on dangling references, keeps out of a comparison.

use std::collections::BTreeMap;

use super::finding::FindingKind;
use super::join::{FindingColumns, by_identity, has_finding, is_kind, kind_number, row_of};
use super::selection::{Filter, Selection};
use crate::base::{Result, Side, Sides};
use crate::engine::{Engine, Relation};
use crate::sql::{Condition, Expr, Join, Query, Table};
use crate::stage::names::ROW_NO;

#[derive(Default)]
pub struct Scope {
    /// The source's rows that were looked for in the target.
    pub compared: u64,
    /// Each side's rows outside the promise.
    pub unpromised: Sides<u64>,
    /// By column, the source's rows that are missing as `dangling_is_dropped` allows.
    pub dropped: BTreeMap<usize, u64>,
    /// The differing rows that are in scope although their `where` is NULL.
    pub null_findings: u64,
}

/// A side's rows whose key no row of either side brings into scope.
fn outside(selection: &Selection, filter: Filter, side: Side) -> Table {
    let sides = &selection.matched.sides;
    let keys_inside = |side: Side| {
        sides[side]
            .select()
            .columns(selection.identity.clone())
            .filter(filter.meets.is_set())
    };
    let keys_inside = Query::union_all(Side::BOTH.map(keys_inside)).table();
    by_identity(
        selection,
        &sides[side].filtered(!filter.meets.is_set()),
        Join::Anti,
        &keys_inside,
    )
}

/// `found`, and an `extra` for each row of the target outside the promise, as `others = "absent"`
/// asks.
pub fn with_others(engine: &Engine, selection: &Selection, found: Relation) -> Result<Relation> {
    let Some(promise) = selection.scope.promise else {
        return Ok(found);
    };
    let one = || Expr::integer(1).bigint();
    let extra = FindingColumns {
        kind: kind_number(FindingKind::Extra),
        rows: Sides {
            source: Expr::null().bigint(),
            target: ROW_NO.expr(),
        },
        row_counts: Sides::new(|_| one()),
        weight: one(),
        marks: selection.dialect.list([]),
    };
    // A setting's `where` may have brought the row into scope, and found it extra already.
    let known = found
        .table
        .select()
        .column(row_of(Side::Target))
        .filter(is_kind(FindingKind::Extra));
    let others = extra
        .select(
            &outside(selection, promise, Side::Target),
            &selection.identity,
        )
        .filter(!known.query().contains(ROW_NO));
    engine.materialize(Query::union_all([found.table.select(), others]))
}

impl Scope {
    /// `found` is the relation of findings of `selection`. `source_rows` counts those that pairing
    /// dropped too, which no filter can have left out, since pairing drops none under a filter.
    pub fn count(
        engine: &Engine,
        selection: &Selection,
        found: &Table,
        source_rows: u64,
    ) -> Result<Scope> {
        let flags = &selection.scope;
        let sides = &selection.matched.sides;
        let mut scope = Scope {
            compared: source_rows,
            ..Scope::default()
        };
        if let Some(promise) = flags.promise {
            scope.unpromised =
                Sides::try_new(|side| engine.count(&outside(selection, promise, side)))?;
        }
        let mut is_uncounted = Condition::Always;
        if let Some(filter) = flags.in_effect {
            scope.compared -= if flags.promise == Some(filter) {
                scope.unpromised.source
            } else {
                engine.count(&outside(selection, filter, Side::Source))?
            };
            let is_null = |side: Side| {
                let rows = sides[side]
                    .select()
                    .column(ROW_NO)
                    .filter(filter.is_null.is_set());
                rows.query().contains(row_of(side))
            };
            let has_null = Condition::any(Side::BOTH.map(is_null));
            scope.null_findings = engine.count(&found.filtered(has_finding().and(has_null)))?;
            is_uncounted = filter.meets.is_set();
        }
        for (column, dangles) in &flags.dangling {
            let dangling = sides
                .source
                .filtered(dangles.is_set().and(is_uncounted.clone()));
            let dropped = engine.count(&by_identity(
                selection,
                &dangling,
                Join::Anti,
                &sides.target,
            ))?;
            scope.dropped.insert(*column, dropped);
            scope.compared -= dropped;
            is_uncounted = is_uncounted.and(!dangles.is_set());
        }
        Ok(scope)
    }
}
