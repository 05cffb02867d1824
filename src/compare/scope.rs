//! The rows that a `where` or an agreement on dangling references keeps out of a comparison.

use std::collections::BTreeMap;

use super::FindingKind;
use super::join::NO_FINDING;
use super::matching::{all, same_in};
use super::sides::Selection;
use crate::base::{Result, Side, Sides};
use crate::engine::{Engine, Relation};

/// A `where`, as the names of two flags that both sides select.
#[derive(Clone)]
pub struct Filter {
    /// The row's own answer is not false.
    pub meets: String,
    /// Its answer is NULL.
    pub is_null: String,
}

/// What a selection has for the rows that it leaves out.
#[derive(Default)]
pub struct ScopeFlags {
    pub promise: Option<Filter>,
    /// The one that the comparison goes by: the settings' own, or else the promise.
    pub in_effect: Option<Filter>,
    /// Each column under `dangling_is_dropped`, and the flag that its reference dangles.
    pub dangling: Vec<(usize, String)>,
}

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

/// What stands after FROM for a side's rows whose key no row of either side brings into scope. It calls them `b`.
fn outside(selection: &Selection, filter: &Filter, side: Side) -> String {
    let (from, identity, meets) = (
        &selection.matched.from,
        selection.identity.join(", "),
        &filter.meets,
    );
    let inside = |side: Side| format!("SELECT {identity} FROM {} WHERE {meets}", from[side]);
    format!(
        "(SELECT * FROM {} WHERE NOT {meets}) b ANTI JOIN ({} UNION ALL {}) i ON {}",
        from[side],
        inside(Side::Source),
        inside(Side::Target),
        same_in(&selection.identity, "b", "i")
    )
}

/// `differing`, and an `extra` for each row of the target outside the promise, as `others = "absent"` asks.
pub fn with_others(
    engine: &Engine,
    selection: &Selection,
    differing: Relation,
) -> Result<Relation> {
    let Some(promise) = &selection.scope.promise else {
        return Ok(differing);
    };
    let (name, extra) = (&differing.name, FindingKind::Extra as u8);
    // A setting's `where` may have brought the row into scope, and found it extra already.
    engine.materialize(&format!(
        "SELECT * FROM {name} UNION ALL
         SELECT {extra}, NULL, b.row_no, 1, 1, 1, {}, {} FROM {}
         WHERE b.row_no NOT IN (SELECT t_row FROM {name} WHERE kind = {extra})",
        selection.dialect.list(""),
        selection
            .identity
            .iter()
            .map(|name| format!("b.{name}"))
            .collect::<Vec<_>>()
            .join(", "),
        outside(selection, promise, Side::Target),
    ))
}

impl Scope {
    /// `differing` is what the comparison of `selection` found.
    pub fn count(
        engine: &Engine,
        selection: &Selection,
        differing: &Relation,
        source_rows: u64,
    ) -> Result<Scope> {
        let (flags, from) = (&selection.scope, &selection.matched.from);
        let mut scope = Scope {
            compared: source_rows,
            ..Scope::default()
        };
        if let Some(promise) = &flags.promise {
            scope.unpromised =
                Sides::try_new(|side| engine.count(&outside(selection, promise, side)))?;
        }
        let mut not_yet_counted = Vec::new();
        if let Some(filter @ Filter { meets, is_null }) = &flags.in_effect {
            scope.compared -= match &flags.promise {
                Some(promise) if promise.meets == *meets => scope.unpromised.source,
                _ => engine.count(&outside(selection, filter, Side::Source))?,
            };
            let nulls = |side: Side| format!("(SELECT row_no FROM {} WHERE {is_null})", from[side]);
            scope.null_findings = engine.count(&format!(
                "{} WHERE kind <> {NO_FINDING} AND (s_row IN {} OR t_row IN {})",
                differing.name,
                nulls(Side::Source),
                nulls(Side::Target)
            ))?;
            not_yet_counted.push(meets.clone());
        }
        for (column, dangles) in &flags.dangling {
            let dropped = engine.count(&format!(
                "(SELECT * FROM {} WHERE {dangles} AND {}) b ANTI JOIN {} t ON {}",
                from.source,
                all(not_yet_counted.clone()),
                from.target,
                same_in(&selection.identity, "b", "t")
            ))?;
            scope.dropped.insert(*column, dropped);
            scope.compared -= dropped;
            not_yet_counted.push(format!("NOT {dangles}"));
        }
        Ok(scope)
    }
}
