//! Pairing rows: a selection to the query of what differs. Pure SQL building.
//!
//! Each query gives `kind`, `s_row`, `t_row`, `s_rows`, `t_rows`, `weight` (differing rows), `marks`, and the
//! identity under its own names.

use super::FindingKind;
use super::matching::{any, same_in};
use super::sides::{Mark, Selection};
use crate::base::Sides;

/// The `kind` of a pair that has marks but no finding.
pub const NO_FINDING: u8 = 9;

fn code(kind: FindingKind) -> u8 {
    kind as u8
}

fn listed(names: &[String]) -> String {
    names.join(", ")
}

/// The identities that repeat on a side. They are set apart first, since joining them would take quadratic time.
pub fn repeated(selection: &Selection) -> String {
    let identity = listed(&selection.identity);
    let of = |from: &String| format!("SELECT {identity} FROM {from} GROUP BY ALL HAVING count(*) > 1");
    format!("{} UNION {}", of(&selection.matched.from.source), of(&selection.matched.from.target))
}

fn pairs(selection: &Selection, from: Sides<String>, on: &[String], only_marked: bool) -> String {
    let Selection { identity, marks, in_scope, .. } = selection;
    let differs = any(marks.iter().filter(|(_, mark, _)| *mark == Mark::Differs).map(|(.., sql)| sql.clone()));
    let marked: Vec<String> =
        marks.iter().map(|(column, mark, sql)| format!("CASE WHEN {sql} THEN {} END", mark.on(*column))).collect();
    let identity: Vec<String> = identity
        .iter()
        .map(|name| format!("CASE WHEN s.row_no IS NULL THEN t.{name} ELSE s.{name} END AS {name}"))
        .collect();
    let unpaired = ["s.row_no IS NULL".to_owned(), "t.row_no IS NULL".to_owned()];
    let filter = if only_marked {
        format!("WHERE {in_scope} AND {}", any(unpaired.into_iter().chain(marks.iter().map(|(.., sql)| sql.clone()))))
    } else {
        String::new()
    };
    format!(
        "SELECT CASE WHEN t.row_no IS NULL THEN {missing} WHEN s.row_no IS NULL THEN {extra} WHEN {differs} THEN {value} ELSE {NO_FINDING} END AS kind,
                s.row_no AS s_row, t.row_no AS t_row, {in_scope} AS in_scope,
                CASE WHEN s.row_no IS NULL OR t.row_no IS NULL THEN []::INTEGER[]
                     ELSE list_filter([{marked}]::INTEGER[], lambda mark: mark IS NOT NULL) END AS marks, {identity}
         FROM {source} s FULL JOIN {target} t ON {on} {filter}",
        missing = code(FindingKind::Missing),
        extra = code(FindingKind::Extra),
        value = code(FindingKind::Value),
        marked = listed(&marked),
        identity = listed(&identity),
        source = from.source,
        target = from.target,
        on = same_in(on, "s", "t"),
    )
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
        repeated.map_or(from.clone(), |repeated| format!("(SELECT b.* FROM {from} b ANTI JOIN {repeated} r ON {on})"))
    });
    one_each(selection, &format!("({})", pairs(selection, from, &selection.identity, true)))
}

/// Pairs the rows of each repeated identity one to one, in a common order. Two sides that pair up hold the same rows.
pub fn lined_up(selection: &Selection, repeated: &str) -> String {
    let identity = listed(&selection.identity);
    let order = listed(&[&selection.order[..], &["row_no".to_owned()]].concat());
    let numbered = |from: String| {
        let rows =
            format!("SELECT b.* FROM {from} b SEMI JOIN {repeated} r ON {}", same_in(&selection.identity, "b", "r"));
        format!("(SELECT *, row_number() OVER (PARTITION BY {identity} ORDER BY {order}) AS place FROM ({rows}))")
    };
    pairs(
        selection,
        selection.matched.from.clone().map(numbered),
        &[&selection.identity[..], &["place".to_owned()]].concat(),
        false,
    )
}

/// What differs among `lined_up` pairs. With a key, each key gives one finding at most.
pub fn repeats(selection: &Selection, lined_up: &str, has_key: bool) -> String {
    let identity = listed(&selection.identity);
    let groups = format!(
        "(SELECT {identity}, min(s_row) AS s_row, min(t_row) AS t_row, count(s_row) AS s_rows, count(t_row) AS t_rows, count_if(kind <> {NO_FINDING})::BIGINT AS weight
          FROM {lined_up} GROUP BY ALL HAVING bool_or(in_scope))"
    );
    let wanted = if has_key {
        format!("kind = {NO_FINDING} AND len(marks) > 0")
    } else {
        format!("kind <> {NO_FINDING} OR len(marks) > 0")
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
            "{each} UNION ALL SELECT {}, s_row, t_row, s_rows, t_rows, weight, [], {identity} FROM {groups} WHERE weight > 0",
            code(FindingKind::Duplicate)
        ),
        false => each,
    }
}
