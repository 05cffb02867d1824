//! Spark's SQL for rows that never leave the cluster.

use crate::base::{Error, Result};
use crate::sql::{Dialect, Expr, Name, Query, SqlType, Table};
use crate::stage::Layout;
use crate::stage::names::{self, ROW_NO};

/// Builds the query that gives the rows of `from` as a staged relation, each with a number.
///
/// Each of `columns` is the SQL for a column's exact values, and that column's layout.
///
/// Unless the result `is_kept`, the query runs again for each use, and has to number its rows alike
/// every time. That takes a sort by all columns, in which only equal rows can change places.
pub fn numbered_rows(from: &str, columns: &[(String, Layout)], is_kept: bool) -> Result<Query> {
    // The constants here and below keep the query valid if there is no column.
    let (mut values, mut order) = (Vec::new(), vec!["0 = 0".to_owned()]);
    for (index, (sql, layout)) in columns.iter().enumerate() {
        let mut value = Expr::raw(sql);
        if layout.sql == SqlType::Text {
            // Text goes through bytes, so that no collation of the column applies.
            value = value.cast("BINARY");
        }
        let Some(type_name) = Dialect::Spark.type_name(layout.sql) else {
            return Err(Error::new(format!(
                "Spark has no exact type for {}",
                layout.sql
            )));
        };
        values.push((names::native(index), value.cast(&type_name)));
        order.push(names::native(index).to_string());
    }
    let natives: Vec<Name> = values.iter().map(|(name, _)| *name).collect();
    let rows = Table::raw(from)
        .select()
        .column(Expr::raw("true"))
        .all_named(values);
    let number = if is_kept {
        Expr::call("monotonically_increasing_id", [])
    } else {
        // Unlike `row_number`, this counts in 64 bits.
        let order = order.join(", ");
        Expr::raw(format!(
            "count(*) OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING)"
        ))
    };
    Ok(rows
        .table()
        .select()
        .named(ROW_NO, number)
        .columns(natives)
        .query())
}

/// Builds the query that hashes `columns` of each row with SHA-256, and sums each quarter of the
/// hashes. The sums do not depend on the order of rows.
///
/// Evidence holds these sums, so the text that is hashed must never change.
pub fn hash_sums(rows: &Table, columns: impl Iterator<Item = (usize, SqlType)>) -> Query {
    const HASH: Name = Name::new("hash");
    let mut cells = vec![Expr::raw("''")];
    for (index, sql_type) in columns {
        let native = names::native(index).expr();
        cells.push(match sql_type {
            SqlType::Text | SqlType::Binary => native.apply("hex"),
            _ => native.cast("STRING"),
        });
    }
    let row_text = Dialect::Spark.list(cells).apply("to_json");
    let hash = Expr::call("sha2", [row_text, Expr::integer(256)]);
    // A quarter is the 16 hexadecimal digits from `start`, which counts from 1.
    let sum_of_quarter = |start: usize| {
        Expr::raw(format!("conv(substr({HASH}, {start}, 16), 16, 10)"))
            .cast("DECIMAL(28,0)")
            .apply("sum")
    };
    rows.select()
        .named(HASH, hash)
        .table()
        .select()
        .columns([1, 17, 33, 49].map(sum_of_quarter))
        .query()
}
