//! All findings as a query, so that the cluster can write them without sending them here.

use crate::base::{REDACTED, Result, Side, Sides};
use crate::compare::diff::Diff;
use crate::compare::finding::FindingKind;
use crate::compare::join::{KIND, MARKS, has_finding, is_kind, is_value_finding, row_of};
use crate::compare::mark::Mark;
use crate::connect::spark::literal;
use crate::plan::ColumnPlan;
use crate::sql::{Alias, Dialect, Expr, Join, Name, Query, SqlType};
use crate::stage::names::{self, ROW_NO};
use crate::value::Kind;

const MARK: Name = Name::new("mark");

fn text(text: &str) -> Expr {
    Expr::raw(literal(text))
}

/// A query with the columns of a findings file.
pub fn findings_query(diff: &Diff) -> Result<Query> {
    let plan = &diff.table.plan;
    let differing_marks = Dialect::Spark.filtered(MARKS.expr(), is_value_finding);
    let mark = differing_marks
        .only_if(is_kind(FindingKind::Value))
        .apply("explode_outer");
    let findings = diff.found()?.select().filter(has_finding());
    let mut from = findings
        .column(KIND)
        .columns(Side::BOTH.map(row_of))
        .named(MARK, mark)
        .table();
    for side in Side::BOTH {
        let alias = Alias::of(side);
        from = from.join(
            Join::Left,
            diff.rows[side].table.called(alias),
            ROW_NO.of(alias).equals(row_of(side).expr()),
        );
    }

    let mut key = Vec::new();
    for column in diff.key.iter().map(|&index| &plan.columns[index]) {
        let cells = Sides::new(|side| spelled(column, side));
        key.push(text(&column.name));
        key.push(Expr::case(
            row_of(Side::Source).expr().is_null(),
            cells.target,
            cells.source,
        ));
    }
    let by_column = |value: &dyn Fn(&ColumnPlan) -> Expr| {
        let mut cases = format!("CASE {MARK} WHEN -1 THEN CAST(NULL AS STRING)");
        for (index, column) in plan.columns.iter().enumerate() {
            if diff.differing(index) > 0 {
                cases += &format!(" WHEN {} THEN {}", Mark::Differs.on(index), value(column));
            }
        }
        Expr::raw(cases + " END")
    };
    let kinds = Dialect::Spark.list(FindingKind::ALL.map(|kind| text(kind.name())));
    Ok(from
        .select()
        .named(Name::new("`table`"), text(&plan.name))
        .named(KIND, Expr::raw(format!("{kinds}[{KIND}]")))
        .named(Name::new("key"), Expr::call("map", key).apply("to_json"))
        .named(
            Name::new("`column`"),
            by_column(&|column| text(&column.name)),
        )
        .named(
            Name::new("source"),
            by_column(&|column| spelled(column, Side::Source)),
        )
        .named(
            Name::new("target"),
            by_column(&|column| spelled(column, Side::Target)),
        )
        .all_named(
            ["detail", "cause", "path", "cells"]
                .map(|name| (Name::new(name), Expr::null().cast("STRING"))),
        )
        .query())
}

/// One side's cell as reports spell it.
fn spelled(column: &ColumnPlan, side: Side) -> Expr {
    let Some(field) = &column.fields[side] else {
        return Expr::null();
    };
    let cell = names::native(field.index).of(Alias::of(side));
    match field.layout.sql {
        _ if column.redact => text(REDACTED),
        SqlType::Binary => text("\\x").operate("||", cell.apply("hex").apply("lower")),
        SqlType::Timestamp => {
            let zone = if field.layout.value_type.kind() == Kind::Instant {
                "Z"
            } else {
                ""
            };
            Expr::call("replace", [cell.cast("STRING"), text(" "), text("T")])
                .operate("||", text(zone))
        }
        _ => cell.cast("STRING"),
    }
}
