//! Pairing rows: a selection to the query of what differs. Pure SQL building.
//!
//! Each query gives `kind`, `s_row`, `t_row`, `s_rows`, `t_rows`, `weight` (differing rows), `marks`, and the
//! identity under its own names.

use super::FindingKind;
use super::matching::{any, same_in};
use super::sides::{Mark, Selection};
use crate::base::{Side, Sides};

/// The `kind` of a pair that has marks but no finding.
pub const NO_FINDING: u8 = 9;

fn code(kind: FindingKind) -> u8 {
    kind as u8
}

fn listed(names: &[String]) -> String {
    names.join(", ")
}

/// The identities that repeat on a side. They are set apart first, since joining them would take quadratic time.
pub fn repeated(selection: &Selection, side: Side) -> String {
    format!(
        "SELECT {} FROM {} GROUP BY ALL HAVING count(*) > 1",
        listed(&selection.identity),
        selection.matched.from[side]
    )
}

const UNPAIRED: &str = "(s.row_no IS NULL OR t.row_no IS NULL)";

/// Each mark's number where it applies, and NULL elsewhere.
fn mark_numbers(selection: &Selection) -> String {
    let number = |(column, mark, sql): &(usize, Mark, String)| {
        format!(", CASE WHEN {sql} THEN {} END", mark.on(*column))
    };
    format!(
        "CAST(NULL AS INTEGER){}",
        selection.marks.iter().map(number).collect::<String>()
    )
}

fn is_marked(selection: &Selection) -> String {
    any(selection.marks.iter().map(|(.., sql)| sql.clone()))
}

fn either_identity(selection: &Selection) -> String {
    let either = |name: &String| {
        format!("CASE WHEN s.row_no IS NULL THEN t.{name} ELSE s.{name} END AS {name}")
    };
    listed(&selection.identity.iter().map(either).collect::<Vec<_>>())
}

/// Adds `kind` to a relation that has `s_row`, `t_row` and `marks`.
fn with_kind(Selection { dialect, .. }: &Selection, from: &str) -> String {
    let differing = dialect.filtered(
        "marks",
        &format!("item % {} = {}", Mark::COUNT, Mark::Differs.on(0)),
    );
    format!(
        "(SELECT CASE WHEN t_row IS NULL THEN {} WHEN s_row IS NULL THEN {}
                      WHEN {} > 0 THEN {} ELSE {NO_FINDING} END AS kind, * FROM {from})",
        code(FindingKind::Missing),
        code(FindingKind::Extra),
        dialect.length(&differing),
        code(FindingKind::Value),
    )
}

fn pairs(selection: &Selection, from: Sides<String>, on: &[String], only_marked: bool) -> String {
    let (Sides { source, target }, in_scope) = (from, &selection.in_scope);
    let filter = if only_marked {
        format!(
            "WHERE {in_scope} AND ({UNPAIRED} OR {})",
            is_marked(selection)
        )
    } else {
        String::new()
    };
    let marks = selection.dialect.list(&mark_numbers(selection));
    with_kind(
        selection,
        &format!(
            "(SELECT s.row_no AS s_row, t.row_no AS t_row, {in_scope} AS in_scope,
                 {} AS marks, {}
          FROM {source} s FULL JOIN {target} t ON {} {filter})",
            selection
                .dialect
                .filtered(&marks, &format!("item IS NOT NULL AND NOT {UNPAIRED}")),
            either_identity(selection),
            same_in(on, "s", "t"),
        ),
    )
}

/// The pairs that are marked or lack a side, and one row that stands for all others. Each has the number of
/// rows of each side that went into it. No more than `most` pairs are made, however often an identity repeats.
pub fn counted(selection: &Selection, most: u64) -> String {
    let (Sides { source, target }, in_scope) = (&selection.matched.from, &selection.in_scope);
    let names = ["s_row", "t_row", "in_scope"]
        .into_iter()
        .chain(selection.identity.iter().map(String::as_str));
    let kept: String = names
        .map(|name| format!("CASE WHEN listed IS NOT NULL THEN p.{name} END AS {name}, "))
        .collect();
    // The marks are text here, since a list for every pair would double the time.
    format!(
        "SELECT {kept}listed, count(p.s_row) AS s_rows, count(p.t_row) AS t_rows FROM (
             SELECT s.row_no AS s_row, t.row_no AS t_row, {in_scope} AS in_scope, {},
                    CASE WHEN {UNPAIRED} THEN '' WHEN {in_scope} AND {} THEN concat_ws(',', {}) END AS listed
             FROM {source} s FULL JOIN {target} t ON {} LIMIT {most}) p GROUP BY ALL",
        either_identity(selection),
        is_marked(selection),
        mark_numbers(selection),
        same_in(&selection.identity, "s", "t"),
    )
}

/// A row goes into one pair for each partner. So no identity repeats exactly if the first two numbers are those of
/// each side's rows, and the third, which counts repeats among rows with no partner, is 0.
pub fn uniqueness(selection: &Selection, counted: &str) -> String {
    format!(
        "SELECT sum(s_rows), sum(t_rows),
                (SELECT count(*) FROM (SELECT 1 FROM {counted} WHERE listed = '' GROUP BY {} HAVING count(*) > 1))
         FROM {counted}",
        listed(&selection.identity)
    )
}

/// What differs among [`counted`] pairs.
pub fn of_counted(selection: &Selection, counted: &str) -> String {
    let marked = format!(
        "(SELECT *, ('[' || listed || ']')::INTEGER[] AS marks FROM {counted} WHERE in_scope)"
    );
    one_each(selection, &with_kind(selection, &marked))
}

fn one_each(selection: &Selection, from: &str) -> String {
    format!(
        "SELECT kind, s_row, t_row, 1::BIGINT AS s_rows, 1::BIGINT AS t_rows, (kind <> {NO_FINDING})::BIGINT AS weight, marks, {} FROM {from}",
        listed(&selection.identity)
    )
}

/// The rows whose identity is not in `repeated`.
pub fn singles(selection: &Selection, repeated: Option<&str>) -> String {
    let on = same_in(&selection.identity, "b", "r");
    let from = selection.matched.from.clone().map(|from| {
        repeated.map_or(from.clone(), |repeated| {
            format!("(SELECT b.* FROM {from} b ANTI JOIN {repeated} r ON {on})")
        })
    });
    one_each(
        selection,
        &pairs(selection, from, &selection.identity, true),
    )
}

/// A side's rows of each repeated identity, with their `place` in an order that both sides share.
pub fn numbered(selection: &Selection, side: Side, repeated: &str) -> String {
    let (identity, from) = (listed(&selection.identity), &selection.matched.from[side]);
    let order = listed(&[&selection.order[..], &["row_no".to_owned()]].concat());
    let rows = format!(
        "SELECT b.* FROM {from} b SEMI JOIN {repeated} r ON {}",
        same_in(&selection.identity, "b", "r")
    );
    format!(
        "SELECT *, row_number() OVER (PARTITION BY {identity} ORDER BY {order}) AS place FROM ({rows})"
    )
}

/// Pairs [`numbered`] rows one to one. Two sides that pair up hold the same rows.
pub fn lined_up(selection: &Selection, numbered: Sides<String>) -> String {
    let on = [&selection.identity[..], &["place".to_owned()]].concat();
    format!("SELECT * FROM {}", pairs(selection, numbered, &on, false))
}

/// What differs among `lined_up` pairs. With a key, each key gives one finding at most.
pub fn repeats(selection: &Selection, lined_up: &str, has_key: bool) -> String {
    let identity = listed(&selection.identity);
    let groups = format!(
        "(SELECT {identity}, min(s_row) AS s_row, min(t_row) AS t_row, count(s_row) AS s_rows, count(t_row) AS t_rows, count_if(kind <> {NO_FINDING})::BIGINT AS weight
          FROM {lined_up} GROUP BY ALL HAVING bool_or(in_scope))"
    );
    let (dialect, marked) = (
        selection.dialect,
        format!("{} > 0", selection.dialect.length("marks")),
    );
    let wanted = if has_key {
        format!("kind = {NO_FINDING} AND {marked}")
    } else {
        format!("kind <> {NO_FINDING} OR {marked}")
    };
    let each = one_each(
        selection,
        &format!(
            "(SELECT b.* FROM {lined_up} b SEMI JOIN {groups} r ON {}) WHERE {wanted}",
            same_in(&selection.identity, "b", "r")
        ),
    );
    match has_key {
        true => format!(
            "{each} UNION ALL SELECT {}, s_row, t_row, s_rows, t_rows, weight, {}, {identity} FROM {groups} WHERE weight > 0",
            code(FindingKind::Duplicate),
            dialect.list("")
        ),
        false => each,
    }
}
