//! A relation of a cluster as a table: its types, and its rows.

use std::sync::Arc;

use super::{InCluster, Session, literal, quoted};
use crate::base::{Error, Result};
use crate::connect::{Column, Content, Counted, Reader, Resolution, Table};
use crate::stage::{BatchWriter, value_at};
use crate::value::{Digits, Type, Value};

pub struct SparkColumn {
    pub column: Column,
    /// SQL for its exact values, or why there is none.
    pub sql: Result<String, String>,
    /// The type of that SQL.
    spark_type: String,
}

fn value_type(name: &str) -> Type {
    let (outer, inner) = name
        .split_once(['(', '<'])
        .map_or((name, ""), |(outer, inner)| {
            (outer, inner.strip_suffix([')', '>']).unwrap_or(inner))
        });
    let digits = || {
        inner.split_once(',').and_then(|(precision, scale)| {
            Some(Digits {
                precision: precision.parse().ok()?,
                scale: scale.parse().ok()?,
            })
        })
    };
    match outer.split(" collate").next().unwrap_or(outer) {
        // Arrow would give these as their inner encoding.
        _ if ["variant", "geometry", "geography", "udt"]
            .iter()
            .any(|word| name.contains(word))
            && !name.contains(':') =>
        {
            Type::ServerText
        }
        "boolean" => Type::Boolean,
        "tinyint" => Type::signed(8),
        "smallint" => Type::signed(16),
        "int" => Type::signed(32),
        "bigint" => Type::BIGINT,
        "float" => Type::Real,
        "double" => Type::Float,
        "decimal" => Type::Decimal(digits()),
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

impl SparkColumn {
    /// `sql` has the type `spark_type`.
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

    pub fn all(described: &[(String, String)]) -> Vec<SparkColumn> {
        described
            .iter()
            .map(|(name, spark_type)| SparkColumn::new(name, quoted(name), spark_type))
            .collect()
    }

    fn sql(&self) -> Result<&str> {
        self.sql
            .as_deref()
            .map_err(|why| Error::new(format!("column {}: {why}", self.column.name)))
    }
}

pub struct Select {
    pub session: Arc<Session>,
    pub from: String,
    pub columns: Vec<SparkColumn>,
}

impl Select {
    /// `name` is `None` for a query.
    pub fn table(self, name: Option<&str>, place: &str, identity: String) -> Table {
        let label = name.map_or(format!("a query in {place}"), |name| {
            format!("{name} in {place}")
        });
        let (server, columns) = (
            Some(self.session.name()),
            self.columns
                .iter()
                .map(|each| each.column.clone())
                .collect(),
        );
        Table {
            name: name.map(str::to_owned),
            server,
            columns,
            as_of: format!("read from {}", crate::value::moment::now()),
            ..Table::new(label, identity, Content::Rows(Box::new(self)))
        }
    }

    fn copy(&self, query: &str, out: &mut BatchWriter) -> Result<()> {
        self.session.stream(query, &mut |batch| {
            for row in 0..batch.num_rows() {
                for (array, column) in batch.columns().iter().zip(&mut out.columns) {
                    column.value(&value_at(array, row)?);
                }
                out.end_row()?;
            }
            Ok(true)
        })
    }
}

/// SQL for `value` in a type, if it can be written.
fn made(value: &Value, spark_type: &str) -> Option<String> {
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

impl Reader for Select {
    fn read(&self, picks: &[usize], out: &mut BatchWriter) -> Result<()> {
        let selected: Result<String> = picks
            .iter()
            .map(|&pick| Ok(format!("{}, ", self.columns[pick].sql()?)))
            .collect();
        self.copy(&format!("SELECT {}true FROM {}", selected?, self.from), out)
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
            columns,
        })
    }

    fn has_rows(&self) -> Result<bool> {
        Ok(!self
            .session
            .texts(&format!("SELECT 1 FROM {} LIMIT 1", self.from))?
            .is_empty())
    }

    fn counts(&self, picks: &[usize]) -> Result<Option<Counted>> {
        let counts: String = picks
            .iter()
            .map(|&pick| format!(", count({})", quoted(&self.columns[pick].column.name)))
            .collect();
        let row = self
            .session
            .texts(&format!("SELECT count(*){counts} FROM {}", self.from))?
            .concat();
        let counts: Option<Vec<u64>> = row.iter().map(|count| count.parse().ok()).collect();
        match counts.as_deref() {
            Some([rows, filled @ ..]) => Ok(Some(Counted {
                rows: *rows,
                filled: filled.to_vec(),
            })),
            _ => Err(Error::new("the server gave no count")),
        }
    }

    fn echo(&self, pick: usize, values: &[Value], out: &mut BatchWriter) -> Result<Vec<Value>> {
        let SparkColumn {
            column, spark_type, ..
        } = &self.columns[pick];
        let nested = || Value::Array(vec![Value::integer(i64::MAX), Value::Null]);
        let sent: Vec<(Value, String)> = match column.value_type {
            // The nesting is what is on trial, and no other value would fit this column's own members.
            Type::Array(_) => vec![(nested(), format!("array({}, NULL)", i64::MAX))],
            Type::Json => vec![(
                Value::Object(vec![("a".to_owned(), nested())]),
                format!("named_struct('a', array({}, NULL))", i64::MAX),
            )],
            Type::Interval => {
                vec![(
                    Value::Interval {
                        months: 0,
                        days: 0,
                        nanos: -1000,
                    },
                    "INTERVAL -1 MICROSECOND".to_owned(),
                )]
            }
            Type::Text { .. } | Type::ServerText => values
                .iter()
                .filter_map(|value| Some((value.clone(), made(value, "STRING")?)))
                .collect(),
            _ => values
                .iter()
                .filter_map(|value| Some((value.clone(), made(value, spark_type)?)))
                .collect(),
        };
        let (taken, made): (Vec<Value>, Vec<String>) = sent.into_iter().unzip();
        self.copy(
            &format!("SELECT * FROM VALUES ({})", made.join("), (")),
            out,
        )
        .map(|()| taken)
    }
}
