//! Reads a relation of a cluster as a table: the types of its columns, and its rows.

use std::sync::Arc;

use super::{InCluster, Session, literal, quoted};
use crate::base::{Error, Result};
use crate::connect::{
    Column, Content, Counted, Resolution, ScanRequest, ServerChecks, Table, TableSource,
};
use crate::rows::{RowWriter, write_rows};
use crate::value::{Digits, Type, Value};

/// A column of a relation, and how to select it.
pub struct SparkColumn {
    pub column: Column,
    /// SQL for its exact values, or why there is none.
    pub sql: Result<String, String>,
    /// Spark's name for the column's type, such as `decimal(15,2)`.
    spark_type: String,
}

/// The type of the values of a column whose type Spark calls `name`.
fn value_type(name: &str) -> Type {
    // Arrow would give these as their inner encoding. A name with a `:` holds a struct, in which
    // such a word may be just a member's name.
    const ENCODED: [&str; 4] = ["variant", "geometry", "geography", "udt"];
    if ENCODED.iter().any(|word| name.contains(word)) && !name.contains(':') {
        return Type::ServerText;
    }
    // `array<int>` has the outer part `array` and the inner part `int`.
    let (outer, inner) = match name.split_once(['(', '<']) {
        Some((outer, rest)) => (outer, rest.strip_suffix([')', '>']).unwrap_or(rest)),
        None => (name, ""),
    };
    match outer.split(" collate").next().unwrap_or(outer) {
        "boolean" => Type::Boolean,
        "tinyint" => Type::signed(8),
        "smallint" => Type::signed(16),
        "int" => Type::signed(32),
        "bigint" => Type::BIGINT,
        "float" => Type::Real,
        "double" => Type::Float,
        "decimal" => Type::Decimal(parse_digits(inner)),
        "string" | "void" => Type::TEXT,
        "varchar" | "char" => Type::Text {
            length: inner
                .split(')')
                .next()
                .and_then(|length| length.parse().ok()),
            padded: outer == "char",
        },
        "binary" => Type::Binary,
        "date" => Type::Date,
        "timestamp" | "timestamp_ntz" if inner.is_empty() => Type::Timestamp {
            digits: Some(6),
            zoned: outer == "timestamp",
        },
        "array" => Type::Array(Box::new(value_type(inner))),
        "struct" | "map" => Type::Json,
        _ if outer.starts_with("interval ") => Type::Interval,
        _ => Type::ServerText,
    }
}

/// Parses the `15,2` of `decimal(15,2)`.
fn parse_digits(text: &str) -> Option<Digits> {
    let (precision, scale) = text.split_once(',')?;
    Some(Digits {
        precision: precision.parse().ok()?,
        scale: scale.parse().ok()?,
    })
}

impl SparkColumn {
    /// Describes the column `name`, which `sql` selects in the type `spark_type`.
    pub fn new(name: &str, sql: String, spark_type: &str) -> SparkColumn {
        let value_type = value_type(spark_type);
        let sql = match value_type {
            Type::Text { padded: true, .. } => format!("rtrim(CAST({sql} AS STRING))"),
            Type::Text { .. } | Type::ServerText => format!("CAST({sql} AS STRING)"),
            _ => sql,
        };
        // The last word of `interval day to hour` is its smallest field.
        let field = spark_type
            .strip_prefix("interval ")
            .and_then(|fields| fields.split(' ').next_back());
        let resolution = field.and_then(Resolution::of_interval_field);
        let column = Column {
            declared: spark_type.to_owned(),
            resolution,
            ..Column::new(name, value_type)
        };
        SparkColumn {
            column,
            sql: Ok(sql),
            spark_type: spark_type.to_owned(),
        }
    }

    /// The columns of a relation, from the names and types that [`Session::describe`] gives.
    pub fn all(described: &[(String, String)]) -> Vec<SparkColumn> {
        described
            .iter()
            .map(|(name, spark_type)| SparkColumn::new(name, quoted(name), spark_type))
            .collect()
    }

    /// The SQL for the column's exact values. It fails if there is none.
    fn sql(&self) -> Result<&str> {
        self.sql
            .as_deref()
            .map_err(|why| Error::new(format!("column {}: {why}", self.column.name)))
    }

    /// The values to echo for this column, each with the SQL that makes it.
    ///
    /// For an array, struct or map, one fixed value stands in for `values`. The nesting is what is
    /// on trial, and no other value would fit this column's own members. An interval has a fixed
    /// value too.
    fn echo_values(&self, values: &[Value]) -> Vec<(Value, String)> {
        let array = Value::Array(vec![Value::integer(i64::MAX), Value::Null]);
        let array_sql = format!("array({}, NULL)", i64::MAX);
        match self.column.value_type {
            Type::Array(_) => vec![(array, array_sql)],
            Type::Json => {
                let object = Value::Object(vec![("a".to_owned(), array)]);
                vec![(object, format!("named_struct('a', {array_sql})"))]
            }
            Type::Interval => {
                let interval = Value::Interval {
                    months: 0,
                    days: 0,
                    nanos: -1000,
                };
                vec![(interval, "INTERVAL -1 MICROSECOND".to_owned())]
            }
            Type::Text { .. } | Type::ServerText => typed_literals(values, "STRING"),
            _ => typed_literals(values, &self.spark_type),
        }
    }
}

/// The rows of one table, view or query of a cluster.
pub struct Select {
    pub session: Arc<dyn Session>,
    /// The relation as it is written after FROM.
    pub from: String,
    pub columns: Vec<SparkColumn>,
    /// As [`InCluster::is_fixed`].
    pub is_fixed: bool,
}

impl Select {
    /// Makes a table of these rows. `name` is `None` for a query, and `place` is the label of the
    /// location.
    pub fn table(self, name: Option<&str>, place: &str, identity: String) -> Table {
        let label = match name {
            Some(name) => format!("{name} in {place}"),
            None => format!("a query in {place}"),
        };
        let server = Some(self.session.name().to_owned());
        let columns = self
            .columns
            .iter()
            .map(|selected| selected.column.clone())
            .collect();
        Table {
            name: name.map(str::to_owned),
            server,
            columns,
            as_of: format!("read from {}", crate::value::moment::now()),
            ..Table::new(label, identity, Content::Rows(Box::new(self)))
        }
    }

    /// Writes the first `width` columns of a query's result.
    fn copy(&self, query: &str, width: usize, out: &mut RowWriter) -> Result<()> {
        self.session.stream(query, &mut |batch| {
            let arrays = batch.columns().get(..width).unwrap_or_default();
            write_rows(arrays, 0..batch.num_rows(), out)?;
            Ok(true)
        })
    }
}

/// SQL that makes `value` in the type `spark_type`, if it can be written.
fn typed_literal(value: &Value, spark_type: &str) -> Option<String> {
    let text = match value {
        Value::Null => "NULL".to_owned(),
        Value::Binary(bytes) => format!("X'{}'", hex::encode(bytes)),
        Value::Float(_) if spark_type.starts_with("decimal") => return None,
        Value::Forever { .. } | Value::Array(_) | Value::Json(_) | Value::Interval { .. } => {
            return None;
        }
        other => literal(&other.to_string()),
    };
    Some(format!("CAST({text} AS {spark_type})"))
}

/// Pairs each of `values` that can be written in `spark_type` with the SQL that makes it.
fn typed_literals(values: &[Value], spark_type: &str) -> Vec<(Value, String)> {
    values
        .iter()
        .filter_map(|value| Some((value.clone(), typed_literal(value, spark_type)?)))
        .collect()
}

impl TableSource for Select {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        let mut selected = String::new();
        for &column in request.columns {
            selected += &format!("{}, ", self.columns[column].sql()?);
        }
        // The final `true` keeps the query valid when no column is asked for.
        let query = format!("SELECT {selected}true FROM {}", self.from);
        self.copy(&query, request.columns.len(), out)
    }

    fn server_checks(&self) -> Option<&dyn ServerChecks> {
        Some(self)
    }

    fn in_cluster(&self) -> Option<InCluster<'_>> {
        let columns = self
            .columns
            .iter()
            .map(|column| column.sql.as_deref().map_err(String::as_str))
            .collect();
        Some(InCluster {
            session: &self.session,
            from: &self.from,
            is_fixed: self.is_fixed,
            columns,
        })
    }

    fn has_rows(&self) -> Result<bool> {
        let query = format!("SELECT 1 FROM {} LIMIT 1", self.from);
        Ok(!self.session.texts(&query)?.is_empty())
    }
}

impl ServerChecks for Select {
    fn counts(&self, columns: &[usize]) -> Result<Counted> {
        let mut query = "SELECT count(*)".to_owned();
        for &index in columns {
            query += &format!(", count({})", quoted(&self.columns[index].column.name));
        }
        query += &format!(" FROM {}", self.from);
        let row = self.session.texts(&query)?.concat();
        let counts: Option<Vec<u64>> = row.iter().map(|count| count.parse().ok()).collect();
        match counts.as_deref() {
            Some([rows, filled @ ..]) => Ok(Counted {
                rows: *rows,
                filled: filled.to_vec(),
            }),
            _ => Err(Error::new("the server gave no count")),
        }
    }

    fn echo(&self, column: usize, values: &[Value], out: &mut RowWriter) -> Result<Vec<Value>> {
        let sent = self.columns[column].echo_values(values);
        let (taken, literals): (Vec<Value>, Vec<String>) = sent.into_iter().unzip();
        let query = format!("SELECT * FROM VALUES ({})", literals.join("), ("));
        self.copy(&query, 1, out)?;
        Ok(taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_read_with_its_limits() {
        let decimal = Type::Decimal(Some(Digits {
            precision: 15,
            scale: 2,
        }));
        assert_eq!(
            value_type("array<decimal(15,2)>"),
            Type::Array(Box::new(decimal))
        );
        assert_eq!(
            value_type("char(3)"),
            Type::Text {
                length: Some(3),
                padded: true
            }
        );
        assert_eq!(value_type("string collate UTF8_LCASE"), Type::TEXT);
    }

    #[test]
    fn a_variant_is_text_but_a_member_of_that_name_is_not() {
        assert_eq!(value_type("array<variant>"), Type::ServerText);
        assert_eq!(value_type("struct<variant:int>"), Type::Json);
    }
}
