//! Keeping an expression's failures from failing a query. Spark has no TRY.

use indexmap::IndexMap;

use crate::base::{Error, Result};
use crate::connect::spark::Session;
use crate::engine::expression::{Expression, Guarded};
use crate::sql::{Condition, Dialect, Expr, Select, Table};
use crate::stage::names::{self, ROW_NO};

/// As [`crate::engine::Engine::guarded`].
pub fn guarded(
    session: &dyn Session,
    expression: &Expression,
    from: &Table,
    is_remote: bool,
) -> Result<Guarded> {
    let failing = if is_remote {
        let all = from
            .select()
            .column(expression.sql.clone().apply("hash").apply("max"));
        run(session, all)?;
        Vec::new()
    } else {
        failing_rows(session, expression, from)?
    };
    let fails = if failing.is_empty() {
        Condition::Never
    } else {
        is_among(failing)
    };
    Ok(Guarded {
        value: expression.sql.clone().only_if(!fails.clone()),
        fails,
    })
}

fn run(session: &dyn Session, query: Select) -> Result<()> {
    session.stream(query.query().as_str(), &mut |_| Ok(true))
}

fn is_among(rows: impl IntoIterator<Item = u64>) -> Condition {
    Dialect::Spark.is_among(ROW_NO.expr(), rows)
}

/// The rows of a small relation on which `expression` fails, found by halving.
fn failing_rows(session: &dyn Session, expression: &Expression, from: &Table) -> Result<Vec<u64>> {
    let fails_among = |rows: Condition| match run(
        session,
        from.select().column(expression.sql.clone()).filter(rows),
    ) {
        Err(error) if session.is_lost() => Err(error),
        outcome => Ok(outcome.is_err()),
    };
    if !fails_among(Condition::Always)? {
        return Ok(Vec::new());
    }
    let groups = rows_by_inputs(session, expression, from)?;
    let mut failing = Vec::new();
    let mut waiting = vec![&groups[..]];
    while let Some(groups) = waiting.pop() {
        if groups.is_empty() || !fails_among(is_among(groups.iter().map(|rows| rows[0])))? {
            continue;
        }
        if let [rows] = groups {
            failing.extend_from_slice(rows);
        } else {
            let (first, second) = groups.split_at(groups.len() / 2);
            waiting.extend([first, second]);
        }
    }
    Ok(failing)
}

/// The rows, in groups that give `expression` the same inputs. One row can stand for its group.
fn rows_by_inputs(
    session: &dyn Session,
    expression: &Expression,
    from: &Table,
) -> Result<Vec<Vec<u64>>> {
    let mut query = from.select().column(ROW_NO);
    for &index in &expression.columns {
        let input: Expr = names::argument(index).expr();
        query = query.column(input.clone()).column(input.is_null());
    }
    let mut groups: IndexMap<Vec<String>, Vec<u64>> = IndexMap::new();
    for mut row in session.texts(query.query().as_str())? {
        let inputs = row.split_off(1);
        let number = row
            .concat()
            .parse()
            .map_err(|_| Error::bug("a staged row has no number"))?;
        groups.entry(inputs).or_default().push(number);
    }
    Ok(groups.into_values().collect())
}
