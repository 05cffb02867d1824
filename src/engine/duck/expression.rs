//! Users' SQL: checked by the engine's own parser to be one scalar of the row, then bound to staged columns.

use std::collections::HashSet;
use std::sync::OnceLock;

use serde_json::{Value as Json, json};

use super::{Duck, failed, literal};
use crate::base::{Error, Result, names};
use crate::engine::{Expression, Parsed, ScopeColumn};
use crate::stage::{Layout, SqlType};
use crate::value::{Digits, Kind, Type};

/// The catalog calls these stable, since they hold still for one query.
const CLOCKS_AND_SESSION: [&str; 17] = [
    "now",
    "today",
    "ago",
    "get_current_time",
    "get_current_timestamp",
    "transaction_timestamp",
    "localtime",
    "localtimestamp",
    "getvariable",
    "getenv",
    "txid_current",
    "user",
    "session_user",
    "format_type",
    "get_block_size",
    "unnest",
    "unlist",
];

/// What a setting sees of the native part `native`.
pub fn view(layout: &Layout, native: &str) -> String {
    match (&layout.value_type, layout.sql) {
        // Arithmetic keeps a narrow decimal's width, and overflows it.
        (_, SqlType::Decimal { scale, .. }) => format!("CAST({native} AS DECIMAL(38,{scale}))"),
        (_, SqlType::TimestampNanos) => format!("CAST({native} AS TIMESTAMPTZ_NS)"),
        (_, SqlType::Interval) => format!("CAST({native} AS INTERVAL)"),
        // Through JSON, a number would pass through a double.
        (Type::Array(element), _) if Kind::NUMBERS.has(element.kind()) => {
            format!("CAST({native} AS {}[])", SqlType::of(element))
        }
        (Type::Array(element), _) if SqlType::of(element) != SqlType::Json => {
            format!("CAST(CAST({native} AS JSON) AS {}[])", SqlType::of(element))
        }
        (_, SqlType::Json) => format!("CAST({native} AS JSON)"),
        _ => native.to_owned(),
    }
}

impl Duck {
    fn text(&self, query: &str) -> Result<String> {
        self.with(|connection| {
            connection
                .query_row(query, [], |row| row.get(0))
                .map_err(failed)
        })
    }

    /// One column of a small result.
    pub fn texts(&self, query: &str, column: usize) -> Result<Vec<String>> {
        let all = |connection: &duckdb::Connection| {
            connection
                .prepare(query)?
                .query_map([], |row| row.get(column))?
                .collect()
        };
        self.with(|connection| Result::<_, duckdb::Error>::map_err(all(connection), failed))
    }

    fn refused_functions(&self) -> Result<&'static HashSet<String>> {
        static REFUSED: OnceLock<HashSet<String>> = OnceLock::new();
        if let Some(refused) = REFUSED.get() {
            return Ok(refused);
        }
        let query = "SELECT function_name FROM duckdb_functions() GROUP BY ALL
                     HAVING bool_or(stability = 'VOLATILE' OR macro_definition ILIKE '%duckdb_%')";
        let volatile = self.texts(query, 0)?.into_iter();
        Ok(REFUSED.get_or_init(|| {
            volatile
                .chain(CLOCKS_AND_SESSION.map(String::from))
                .collect()
        }))
    }

    /// The engine's own tree of a query.
    pub(super) fn syntax(&self, query: &str) -> Result<Json> {
        let tree = self.text(&format!(
            "SELECT json_serialize_sql({})::VARCHAR",
            literal(query)
        ))?;
        let tree: Json = serde_json::from_str(&tree)
            .map_err(|_| Error::new("the SQL is nested deeper than the limit of 40 calls"))?;
        match tree["error_message"].as_str() {
            Some(cause) => Err(Error::new(format!("the SQL cannot be parsed: {cause}"))),
            None => Ok(tree),
        }
    }

    /// DuckDB's `reverse` keeps an accent behind its letter, and so gives one result for some different texts. This
    /// one goes by code points, as PostgreSQL's, MySQL's and Spark's do.
    fn replace_reverse(&self) -> Result<()> {
        const MACRO: &str = "CREATE MACRO reverse(text) AS array_to_string(list_reverse(string_split(text, '')), '')";
        self.reverse.get_or_init(|| self.execute(MACRO)).clone()
    }

    pub fn parse(&self, text: &str, scope: &[ScopeColumn], own: Option<usize>) -> Result<Parsed> {
        let tree = |query: String| self.syntax(&query);
        if text.to_lowercase().contains("reverse") {
            self.replace_reverse()?;
        }
        // Whole without brackets, it cannot close them. Whole within them, it has no clause of its own.
        if tree(format!("SELECT {text}"))?
            .pointer("/statements/0/node/select_list/1")
            .is_some()
        {
            return Err(Error::new("the SQL is not one expression"));
        }
        let mut tree = tree(format!("SELECT ({text}\n)"))?;
        let mut walk = Walk {
            scope,
            own,
            refused: self.refused_functions()?,
            parameters: Vec::new(),
            columns: Vec::new(),
            literals: Vec::new(),
        };
        let node = tree
            .pointer_mut("/statements/0/node/select_list/0")
            .ok_or_else(|| Error::new("the SQL is not one expression"))?;
        walk.node(node)?;
        let expression = self.text(&format!(
            "SELECT json_deserialize_sql({})",
            literal(&tree.to_string())
        ))?;
        let sql = expression
            .strip_prefix("SELECT ")
            .ok_or_else(|| Error::new("the SQL is not one expression"))?;
        Ok(Parsed {
            sql: format!("({sql})"),
            columns: walk.columns,
            literals: walk.literals,
        })
    }

    /// Gives `None` if the expression names a column that this side lacks.
    pub fn bind(&self, parsed: &Parsed, scope: &[ScopeColumn]) -> Result<Option<Expression>> {
        let typed = |&index: &usize| {
            scope[index].layout.map(|layout| {
                format!(
                    ", {} AS a{index}",
                    view(layout, &format!("NULL::{}", layout.sql))
                )
            })
        };
        let Some(columns) = parsed.columns.iter().map(typed).collect::<Option<String>>() else {
            return Ok(None);
        };
        let named = |mut error: Error| {
            let mut said = error.cause.to_string();
            parsed.columns.iter().for_each(|&index| {
                said = said.replace(&format!("\"a{index}\""), scope[index].name)
            });
            error.cause = match said.contains("WHERE clause cannot contain") {
                true => {
                    "an aggregate or window is refused: a setting sees one row at a time".into()
                }
                false => said
                    .trim_start_matches("Binder Error: ")
                    .trim_start_matches("Catalog Error: ")
                    .replace('\n', " ")
                    .into(),
            };
            error
        };
        // The engine allows no aggregate in a WHERE, however a macro hides it.
        let described = format!(
            "DESCRIBE SELECT {0} FROM (SELECT 1{columns}) WHERE {0} IS NULL",
            parsed.sql
        );
        let type_name = self.texts(&described, 1).map_err(named)?.concat();
        let (result, cast) = result_layout(&type_name);
        let sql = if cast {
            format!("CAST({} AS {})", parsed.sql, result.sql)
        } else {
            parsed.sql.clone()
        };
        Ok(Some(Expression {
            sql,
            columns: parsed.columns.clone(),
            literals: parsed.literals.clone(),
            result,
        }))
    }
}

/// The layout of a result, and whether to cast it to that layout's type. No cast here loses anything.
fn result_layout(name: &str) -> (Layout, bool) {
    let decimal = name
        .strip_prefix("DECIMAL(")
        .and_then(|rest| rest.strip_suffix(')')?.split_once(','));
    let digits = decimal.and_then(|(precision, scale)| {
        Some(Digits {
            precision: precision.parse().ok()?,
            scale: scale.trim().parse().ok()?,
        })
    });
    let timestamp = |zoned| Type::Timestamp {
        digits: None,
        zoned,
    };
    let value_type = match name {
        _ if name.ends_with(']') => {
            return (
                Layout::of(Type::Array(Box::new(
                    result_layout(name.split('[').next().unwrap_or(name))
                        .0
                        .value_type,
                ))),
                false,
            );
        }
        _ if name.starts_with("STRUCT") || name.starts_with("MAP") || name.starts_with("TUPLE") => {
            return (Layout::of(Type::Json), false);
        }
        _ if digits.is_some() => Type::Decimal(digits),
        "TIMESTAMP_NS" | "TIMESTAMPTZ_NS" => {
            return (
                Layout {
                    sql: SqlType::TimestampNanos,
                    ..Layout::of(timestamp(name.contains("TZ")))
                },
                true,
            );
        }
        "TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT" | "UTINYINT" | "USMALLINT" | "UINTEGER" => {
            Type::BIGINT
        }
        // A value past 38 digits fails the cast.
        "UBIGINT" | "HUGEINT" | "UHUGEINT" => Type::Decimal(Some(Digits {
            precision: 38,
            scale: 0,
        })),
        "FLOAT" => Type::Real,
        "DOUBLE" => Type::Float,
        "BLOB" => Type::Binary,
        "INTERVAL" => Type::Interval,
        "TIMESTAMP" | "TIMESTAMP_S" | "TIMESTAMP_MS" => timestamp(false),
        "TIMESTAMP WITH TIME ZONE" => timestamp(true),
        "BOOLEAN" | "DATE" | "TIME" | "UUID" | "JSON" => {
            Type::named(&name.to_lowercase()).unwrap_or(Type::TEXT)
        }
        _ => Type::TEXT,
    };
    (Layout::of(value_type), true)
}

struct Walk<'a> {
    scope: &'a [ScopeColumn<'a>],
    own: Option<usize>,
    refused: &'a HashSet<String>,
    /// Of the lambdas around the node.
    parameters: Vec<String>,
    columns: Vec<usize>,
    literals: Vec<String>,
}

impl Walk<'_> {
    fn node(&mut self, node: &mut Json) -> Result<()> {
        let refuse = |what: &str| {
            Err(Error::new(format!(
                "{what} is refused: a setting may use only its own row's columns"
            )))
        };
        let outer = self.parameters.len();
        match node["class"].as_str().unwrap_or_default() {
            "SUBQUERY" => return refuse("a subquery"),
            "WINDOW" => return refuse("a window"),
            "STAR" | "POSITIONAL_REFERENCE" | "PARAMETER" | "DEFAULT" => {
                return refuse("`*`, a position or a parameter");
            }
            "COLLATE" => {
                return Err(Error::new("no collation applies to a comparison")
                    .help("use lower() or strip_accents()"));
            }
            "COLUMN_REF" => return self.column(node),
            "CONSTANT" => self
                .literals
                .extend(node["literal"]["text"].as_str().map(str::to_owned)),
            "LAMBDA" if node["syntax_type"] == "LAMBDA_KEYWORD" => {
                parameters(&node["lhs"], &mut self.parameters)
            }
            "FUNCTION" => {
                let name = node["function_name"]
                    .as_str()
                    .unwrap_or_default()
                    .to_lowercase();
                // `age(x)` and `x.age()` measure from today.
                let arguments = node["arguments"].as_array().map_or(0, Vec::len);
                if self.is_refused(&name) || name == "age" && arguments < 2 {
                    return refuse(&format!(
                        "{name}(), which does not depend on the row alone,"
                    ));
                }
            }
            _ => {}
        }
        match node {
            Json::Array(items) => items.iter_mut().try_for_each(|item| self.node(item))?,
            Json::Object(members) => members
                .iter_mut()
                .filter(|(name, _)| *name != "type_expr")
                .try_for_each(|(_, member)| self.node(member))?,
            _ => {}
        }
        self.parameters.truncate(outer);
        Ok(())
    }

    fn is_refused(&self, name: &str) -> bool {
        self.refused.contains(name) || name.starts_with("current_") || name.starts_with("pg_")
    }

    fn column(&mut self, node: &mut Json) -> Result<()> {
        let parts: Vec<&str> = node["column_names"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Json::as_str)
            .collect();
        let (whole, known) = (parts.join("."), self.scope.iter().map(|column| column.name));
        if parts.first().is_some_and(|first| {
            self.parameters
                .iter()
                .any(|each| each.eq_ignore_ascii_case(first))
        }) {
            return Ok(());
        }
        let own = self.own.filter(|_| whole.eq_ignore_ascii_case("value"));
        // `address.city` is a path's own column, or else a member of the column `address`.
        let found = (1..=parts.len()).rev().find_map(|length| {
            Some((
                own.or_else(|| names::find(&parts[..length].join("."), known.clone()))?,
                length,
            ))
        });
        let Some((index, length)) = found else {
            return Err(match self.is_refused(&whole.to_lowercase()) {
                true => Error::new(format!(
                    "{whole}, which does not depend on the row alone, is refused"
                )),
                false => Error::unknown(format!("there is no column `{whole}`"), &whole, known),
            });
        };
        let renamed: Vec<String> = [format!("a{index}")]
            .into_iter()
            .chain(parts[length..].iter().map(|part| (*part).to_owned()))
            .collect();
        node["column_names"] = json!(renamed);
        self.columns
            .extend((!self.columns.contains(&index)).then_some(index));
        Ok(())
    }
}

fn parameters(node: &Json, found: &mut Vec<String>) {
    match node {
        Json::Array(items) => items.iter().for_each(|item| parameters(item, found)),
        Json::Object(members) => {
            found.extend(node["column_names"][0].as_str().map(str::to_owned));
            members
                .values()
                .for_each(|member| parameters(member, found));
        }
        _ => {}
    }
}
