//! Users' SQL in DuckDB's dialect.
//!
//! [`Duck::parse`] has the engine's own parser check that the SQL is one scalar of the row.
//! [`Duck::bind`] then fits it to the staged columns of one side, and finds its type.

use std::collections::HashSet;
use std::sync::OnceLock;

use serde_json::{Value as Json, json};

use super::database::{Duck, failed, literal};
use crate::base::{Error, Result, names};
use crate::engine::{Expression, Guarded, Parsed, ScopeColumn};
use crate::sql::{Expr, SqlType};
use crate::stage::Layout;
use crate::value::{Digits, Kind, Type};

/// Functions that are refused although the catalog does not call them volatile. It calls them
/// stable because they hold still for one query, but they are not scalars of the row alone.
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

/// Casts `native`, the native part of a staged column, to the type that users' SQL sees.
pub fn view(layout: &Layout, native: Expr) -> Expr {
    match (&layout.value_type, layout.sql) {
        // Arithmetic keeps a narrow decimal's width, and overflows it.
        (_, SqlType::Decimal { scale, .. }) => native.cast(&format!("DECIMAL(38,{scale})")),
        (_, SqlType::TimestampNanos) => native.cast("TIMESTAMPTZ_NS"),
        (_, SqlType::Interval) => native.cast("INTERVAL"),
        // Through JSON, a number would pass through a double.
        (Type::Array(element), _) if Kind::NUMBERS.has(element.kind()) => {
            native.cast(&format!("{}[]", SqlType::of(element)))
        }
        (Type::Array(element), _) if SqlType::of(element) != SqlType::Json => native
            .cast("JSON")
            .cast(&format!("{}[]", SqlType::of(element))),
        (_, SqlType::Json) => native.cast("JSON"),
        _ => native,
    }
}

/// Wraps `sql` so that a row on which it fails does not fail the whole query.
pub fn guarded(sql: &Expr) -> Guarded {
    // TRY gives NULL for a failure. `x IS NULL` is never NULL itself, so `TRY(x IS NULL)` is NULL
    // only where `x` fails.
    Guarded {
        value: sql.clone().apply("TRY"),
        fails: Expr::from(sql.is_null()).apply("TRY").is_null(),
    }
}

impl Duck {
    /// Runs a query whose result is one text.
    fn text(&self, query: &str) -> Result<String> {
        self.with(|connection| {
            connection
                .query_row(query, [], |row| row.get(0))
                .map_err(failed)
        })
    }

    /// Runs a query with a small result, and returns one column of it.
    pub fn texts(&self, query: &str, column: usize) -> Result<Vec<String>> {
        self.with(|connection| {
            let mut statement = connection.prepare(query).map_err(failed)?;
            let rows = statement
                .query_map([], |row| row.get(column))
                .map_err(failed)?;
            rows.collect::<duckdb::Result<Vec<String>>>()
                .map_err(failed)
        })
    }

    /// The names of the functions that users' SQL may not call. The catalog is asked only once.
    fn refused_functions(&self) -> Result<&'static HashSet<String>> {
        static REFUSED: OnceLock<HashSet<String>> = OnceLock::new();
        if let Some(refused) = REFUSED.get() {
            return Ok(refused);
        }
        let query = "SELECT function_name FROM duckdb_functions() GROUP BY ALL
                     HAVING bool_or(stability = 'VOLATILE' OR macro_definition ILIKE '%duckdb_%')";
        let mut refused: HashSet<String> = self.texts(query, 0)?.into_iter().collect();
        refused.extend(CLOCKS_AND_SESSION.map(String::from));
        Ok(REFUSED.get_or_init(|| refused))
    }

    /// Parses a query into the engine's own syntax tree.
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

    /// Replaces `reverse` with one that goes by code points, as PostgreSQL's, MySQL's and Spark's
    /// do.
    ///
    /// DuckDB's own keeps an accent behind its letter, and so gives one result for some different
    /// texts.
    fn replace_reverse(&self) -> Result<()> {
        const MACRO: &str = "CREATE MACRO reverse(text) AS \
                             array_to_string(list_reverse(string_split(text, '')), '')";
        self.reverse.get_or_init(|| self.execute(MACRO)).clone()
    }

    /// Checks that `text` is one scalar of the row, and renames the scope's column `i` to `a{i}`.
    ///
    /// `value_column` is the column that the name `value` stands for, if there is one.
    pub fn parse(
        &self,
        text: &str,
        scope: &[ScopeColumn],
        value_column: Option<usize>,
    ) -> Result<Parsed> {
        if text.to_lowercase().contains("reverse") {
            self.replace_reverse()?;
        }
        // The text has to parse both with and without brackets around it. Without them, it cannot
        // close ours, as `1) + (2` would. Within them, it cannot have a clause, as `1 FROM t` does.
        let bare = self.syntax(&format!("SELECT {text}"))?;
        if bare.pointer("/statements/0/node/select_list/1").is_some() {
            return Err(not_one_expression());
        }
        let mut tree = self.syntax(&format!("SELECT ({text}\n)"))?;
        let mut checker = Checker {
            scope,
            value_column,
            refused: self.refused_functions()?,
            lambda_parameters: Vec::new(),
            columns: Vec::new(),
            literals: Vec::new(),
        };
        let root = tree
            .pointer_mut("/statements/0/node/select_list/0")
            .ok_or_else(not_one_expression)?;
        checker.visit(root)?;

        let tree_text = literal(&tree.to_string());
        let statement = self.text(&format!("SELECT json_deserialize_sql({tree_text})"))?;
        let sql = statement
            .strip_prefix("SELECT ")
            .ok_or_else(not_one_expression)?;
        Ok(Parsed {
            sql: format!("({sql})"),
            columns: checker.columns,
            literals: checker.literals,
        })
    }

    /// Checks an expression against the types of one side's columns, and finds its own type.
    ///
    /// Returns `None` if the expression names a column that this side lacks.
    pub fn bind(&self, parsed: &Parsed, scope: &[ScopeColumn]) -> Result<Option<Expression>> {
        let mut columns = String::new();
        for &index in &parsed.columns {
            let Some(layout) = scope[index].layout else {
                return Ok(None);
            };
            let typed_null = view(layout, Expr::null().cast(&layout.sql.to_string()));
            columns += &format!(", {typed_null} AS a{index}");
        }
        // The engine allows no aggregate in a WHERE, however a macro hides it.
        let query = format!(
            "DESCRIBE SELECT {0} FROM (SELECT 1{columns}) WHERE {0} IS NULL",
            parsed.sql
        );
        let type_name = self
            .texts(&query, 1)
            .map_err(|error| explain_bind_error(error, parsed, scope))?
            .concat();
        let (result, needs_cast) = result_layout(&type_name);
        let mut sql = Expr::raw(&parsed.sql);
        if needs_cast {
            sql = sql.cast(&result.sql.to_string());
        }
        Ok(Some(Expression {
            sql,
            columns: parsed.columns.clone(),
            literals: parsed.literals.clone(),
            result,
        }))
    }
}

fn not_one_expression() -> Error {
    Error::new("the SQL is not one expression")
}

/// The error for SQL that reaches beyond its row by means of `what`.
fn refusal(what: &str) -> Error {
    Error::new(format!(
        "{what} is refused: a setting may use only its own row's columns"
    ))
}

/// Rewords the engine's error for the user, who knows the columns by their names and not as `a0`.
fn explain_bind_error(mut error: Error, parsed: &Parsed, scope: &[ScopeColumn]) -> Error {
    let mut message = error.cause.to_string();
    for &index in &parsed.columns {
        message = message.replace(&format!("\"a{index}\""), scope[index].name);
    }
    error.cause = if message.contains("WHERE clause cannot contain") {
        "an aggregate or window is refused: a setting sees one row at a time".into()
    } else {
        message
            .trim_start_matches("Binder Error: ")
            .trim_start_matches("Catalog Error: ")
            .replace('\n', " ")
            .into()
    };
    error
}

/// The layout of a result whose type DuckDB calls `name`, and whether to cast the result to that
/// layout's type. No cast here loses anything.
fn result_layout(name: &str) -> (Layout, bool) {
    if name.ends_with(']') {
        let element_name = name.split('[').next().unwrap_or(name);
        let (element, _) = result_layout(element_name);
        return (Layout::of(Type::Array(Box::new(element.value_type))), false);
    }
    if name.starts_with("STRUCT") || name.starts_with("MAP") || name.starts_with("TUPLE") {
        return (Layout::of(Type::Json), false);
    }
    let mut layout = Layout::of(scalar_type(name));
    if matches!(name, "TIMESTAMP_NS" | "TIMESTAMPTZ_NS") {
        layout.sql = SqlType::TimestampNanos;
    }
    (layout, true)
}

/// The type that holds every value of DuckDB's scalar type `name`. An unknown one becomes text.
fn scalar_type(name: &str) -> Type {
    if let Some(digits) = decimal_digits(name) {
        return Type::Decimal(Some(digits));
    }
    let timestamp = |zoned| Type::Timestamp {
        digits: None,
        zoned,
    };
    match name {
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
        "TIMESTAMP" | "TIMESTAMP_S" | "TIMESTAMP_MS" | "TIMESTAMP_NS" => timestamp(false),
        "TIMESTAMP WITH TIME ZONE" | "TIMESTAMPTZ_NS" => timestamp(true),
        "BOOLEAN" | "DATE" | "TIME" | "UUID" | "JSON" => {
            Type::named(&name.to_lowercase()).unwrap_or(Type::TEXT)
        }
        _ => Type::TEXT,
    }
}

/// The digits in a type's name such as `DECIMAL(15,2)`.
fn decimal_digits(name: &str) -> Option<Digits> {
    let (precision, scale) = name
        .strip_prefix("DECIMAL(")?
        .strip_suffix(')')?
        .split_once(',')?;
    Some(Digits {
        precision: precision.parse().ok()?,
        scale: scale.trim().parse().ok()?,
    })
}

/// A walk over the syntax tree of an expression. It refuses whatever is not a scalar of the row,
/// renames the columns, and collects the columns and constants that it meets.
struct Checker<'a> {
    scope: &'a [ScopeColumn<'a>],
    /// The column that the name `value` stands for.
    value_column: Option<usize>,
    refused: &'a HashSet<String>,
    /// The parameters of the lambdas around the current node. They hide columns of the same name.
    lambda_parameters: Vec<String>,
    columns: Vec<usize>,
    literals: Vec<String>,
}

impl Checker<'_> {
    /// Checks `node` and everything below it.
    fn visit(&mut self, node: &mut Json) -> Result<()> {
        let outer_parameters = self.lambda_parameters.len();
        match node["class"].as_str().unwrap_or_default() {
            "SUBQUERY" => return Err(refusal("a subquery")),
            "WINDOW" => return Err(refusal("a window")),
            "STAR" | "POSITIONAL_REFERENCE" | "PARAMETER" | "DEFAULT" => {
                return Err(refusal("`*`, a position or a parameter"));
            }
            "COLLATE" => {
                return Err(Error::new("no collation applies to a comparison")
                    .help("use lower() or strip_accents()"));
            }
            "COLUMN_REF" => return self.rename_column(node),
            "CONSTANT" => {
                if let Some(text) = node["literal"]["text"].as_str() {
                    self.literals.push(text.to_owned());
                }
            }
            "LAMBDA" if node["syntax_type"] == "LAMBDA_KEYWORD" => {
                add_parameters(&node["lhs"], &mut self.lambda_parameters);
            }
            "FUNCTION" => self.check_function(node)?,
            _ => {}
        }
        match node {
            Json::Array(items) => {
                for item in items {
                    self.visit(item)?;
                }
            }
            Json::Object(members) => {
                for (name, member) in members {
                    if name != "type_expr" {
                        self.visit(member)?;
                    }
                }
            }
            _ => {}
        }
        self.lambda_parameters.truncate(outer_parameters);
        Ok(())
    }

    /// Fails if `call` is of a function whose result depends on more than its arguments.
    fn check_function(&self, call: &Json) -> Result<()> {
        let name = call["function_name"]
            .as_str()
            .unwrap_or_default()
            .to_lowercase();
        // `age(x)` and `x.age()` measure from today.
        let arguments = call["arguments"].as_array().map_or(0, Vec::len);
        if self.is_refused(&name) || (name == "age" && arguments < 2) {
            return Err(refusal(&format!(
                "{name}(), which does not depend on the row alone,"
            )));
        }
        Ok(())
    }

    fn is_refused(&self, name: &str) -> bool {
        self.refused.contains(name) || name.starts_with("current_") || name.starts_with("pg_")
    }

    /// Rewrites a reference to the scope's column `i` as `a{i}`. A lambda's parameter stays.
    fn rename_column(&mut self, node: &mut Json) -> Result<()> {
        let parts: Vec<&str> = match node["column_names"].as_array() {
            Some(parts) => parts.iter().filter_map(Json::as_str).collect(),
            None => Vec::new(),
        };
        if let Some(first) = parts.first()
            && self
                .lambda_parameters
                .iter()
                .any(|name| name.eq_ignore_ascii_case(first))
        {
            return Ok(());
        }
        let (index, length) = self.find_column(&parts)?;
        let mut renamed = vec![format!("a{index}")];
        renamed.extend(parts[length..].iter().map(|part| (*part).to_owned()));
        node["column_names"] = json!(renamed);
        if !self.columns.contains(&index) {
            self.columns.push(index);
        }
        Ok(())
    }

    /// Finds the column that a dotted name starts with. Returns its position in the scope, and how
    /// many of `parts` make up its name.
    ///
    /// The longest name wins: `address.city` is the column of that path if there is one, and
    /// otherwise a member of the column `address`.
    fn find_column(&self, parts: &[&str]) -> Result<(usize, usize)> {
        let whole = parts.join(".");
        if let Some(index) = self.value_column
            && whole.eq_ignore_ascii_case("value")
        {
            return Ok((index, parts.len()));
        }
        let known = self.scope.iter().map(|column| column.name);
        for length in (1..=parts.len()).rev() {
            if let Some(index) = names::find(&parts[..length].join("."), known.clone()) {
                return Ok((index, length));
            }
        }
        // The parser takes a function with no brackets, such as `current_date`, for a column.
        if self.is_refused(&whole.to_lowercase()) {
            return Err(Error::new(format!(
                "{whole}, which does not depend on the row alone, is refused"
            )));
        }
        Err(Error::unknown(
            format!("there is no column `{whole}`"),
            &whole,
            known,
        ))
    }
}

/// Adds to `parameters` each name in `node`, which is the left side of a lambda.
fn add_parameters(node: &Json, parameters: &mut Vec<String>) {
    match node {
        Json::Array(items) => {
            for item in items {
                add_parameters(item, parameters);
            }
        }
        Json::Object(members) => {
            if let Some(name) = node["column_names"][0].as_str() {
                parameters.push(name.to_owned());
            }
            for member in members.values() {
                add_parameters(member, parameters);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_takes_the_type_of_its_elements_and_is_not_cast() {
        let (layout, needs_cast) = result_layout("INTEGER[]");
        assert_eq!(layout.value_type, Type::Array(Box::new(Type::BIGINT)));
        assert!(!needs_cast);
    }

    #[test]
    fn a_timestamp_keeps_its_nanoseconds_and_its_zone() {
        let (layout, _) = result_layout("TIMESTAMPTZ_NS");
        assert!(matches!(layout.sql, SqlType::TimestampNanos));
        assert!(matches!(
            layout.value_type,
            Type::Timestamp { zoned: true, .. }
        ));
    }
}
