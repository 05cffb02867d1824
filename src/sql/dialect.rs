//! The words in which the two engines' SQL differs.

use super::condition::Condition;
use super::expr::{Expr, listed};
use super::types::SqlType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    DuckDb,
    Spark,
}

impl Dialect {
    /// `None` if the engine has no such type.
    pub fn type_name(self, sql: SqlType) -> Option<String> {
        let name = match (self, sql) {
            (Dialect::Spark, SqlType::Text | SqlType::Json | SqlType::Interval | SqlType::Uuid) => {
                "STRING"
            }
            (Dialect::Spark, SqlType::Binary) => "BINARY",
            (Dialect::Spark, SqlType::Timestamp) => "TIMESTAMP",
            (Dialect::Spark, SqlType::Time | SqlType::TimestampNanos) => return None,
            _ => return Some(sql.to_string()),
        };
        Some(name.to_owned())
    }

    /// A column's name in a setting.
    pub fn quoted(self, name: &str) -> String {
        match self {
            Dialect::DuckDb => format!("\"{}\"", name.replace('"', "\"\"")),
            Dialect::Spark => format!("`{}`", name.replace('`', "``")),
        }
    }

    pub fn list(self, items: impl IntoIterator<Item = Expr>) -> Expr {
        match self {
            Dialect::DuckDb => Expr::call("list_value", items),
            Dialect::Spark => Expr::call("array", items),
        }
    }

    /// The items of `list` for which `keeps` is true.
    pub fn filtered(self, list: Expr, keeps: impl FnOnce(Expr) -> Condition) -> Expr {
        let condition = keeps(Expr::raw("item"));
        Expr::raw(match self {
            Dialect::DuckDb => format!("filter({list}, lambda item: {condition})"),
            Dialect::Spark => format!("filter({list}, item -> {condition})"),
        })
    }

    pub fn has_items(self, list: Expr) -> Condition {
        let length = match self {
            Dialect::DuckDb => list.apply("len"),
            Dialect::Spark => list.apply("array_size"),
        };
        length.compare(">", Expr::integer(0))
    }

    /// A row for each item of `list`.
    pub fn items(self, list: Expr) -> Expr {
        match self {
            Dialect::DuckDb => list.apply("unnest"),
            Dialect::Spark => list.apply("explode"),
        }
    }

    /// A number that shuffles rows by their `cells`, the same way for the same `seed`.
    pub fn hash(self, seed: u64, cells: impl IntoIterator<Item = Expr>) -> Expr {
        let (function, seed) = match self {
            Dialect::DuckDb => ("hash", format!("{seed}::UBIGINT")),
            Dialect::Spark => ("xxhash64", format!("'{seed}'")),
        };
        Expr::call(function, std::iter::once(Expr::raw(seed)).chain(cells))
    }

    pub fn is_among(self, value: Expr, numbers: impl IntoIterator<Item = u64>) -> Condition {
        let numbers = listed(numbers);
        Condition::Sql(match self {
            // DuckDB parses a long list faster as text.
            Dialect::DuckDb => format!("({value} IN (SELECT unnest('[{numbers}]'::BIGINT[])))"),
            Dialect::Spark => format!("({value} IN ({numbers}))"),
        })
    }
}
