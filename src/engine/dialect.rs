//! The few words in which the two engines' SQL differs. All other SQL is written so that both read it.

use crate::connect::spark;
use crate::stage::SqlType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    DuckDb,
    Spark,
}

impl Dialect {
    fn pick<T>(self, duckdb: T, spark: T) -> T {
        if self == Dialect::DuckDb {
            duckdb
        } else {
            spark
        }
    }

    /// `None` if the engine has no such type.
    pub fn type_name(self, sql: SqlType) -> Option<String> {
        Some(match (self, sql) {
            (Dialect::Spark, SqlType::Text | SqlType::Json | SqlType::Interval | SqlType::Uuid) => {
                "STRING".to_owned()
            }
            (Dialect::Spark, SqlType::Binary) => "BINARY".to_owned(),
            (Dialect::Spark, SqlType::Timestamp) => "TIMESTAMP".to_owned(),
            (Dialect::Spark, SqlType::Time | SqlType::TimestampNanos) => return None,
            _ => sql.to_string(),
        })
    }

    /// A column's name in a setting.
    pub fn quoted(self, name: &str) -> String {
        self.pick(
            format!("\"{}\"", name.replace('"', "\"\"")),
            spark::quoted(name),
        )
    }

    pub fn list(self, items: &str) -> String {
        format!("{}({items})", self.pick("list_value", "array"))
    }

    /// The items of `list` for which `condition` holds. It calls each `item`.
    pub fn filtered(self, list: &str, condition: &str) -> String {
        format!(
            "filter({list}, {} {condition})",
            self.pick("lambda item:", "item ->")
        )
    }

    pub fn length(self, list: &str) -> String {
        format!("{}({list})", self.pick("len", "array_size"))
    }

    /// A row for each item.
    pub fn items(self, list: &str) -> String {
        format!("{}({list})", self.pick("unnest", "explode"))
    }

    /// `cells` each follow a comma.
    pub fn hash(self, seed: u64, cells: &str) -> String {
        self.pick(
            format!("hash({seed}::UBIGINT{cells})"),
            format!("xxhash64('{seed}'{cells})"),
        )
    }

    /// `numbers` are separated by commas. DuckDB parses a long list faster as text.
    pub fn is_among(self, column: &str, numbers: &str) -> String {
        self.pick(
            format!("{column} IN (SELECT unnest('[{numbers}]'::BIGINT[]))"),
            format!("{column} IN ({numbers})"),
        )
    }
}
