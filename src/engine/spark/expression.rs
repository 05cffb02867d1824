//! Users' SQL in Spark's dialect. It stays as it was written, inside lambdas that give the columns their names.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::{Error, Result, names};
use crate::connect::spark::{Session, quoted};
use crate::engine::{Dialect, Expression, Parsed, ScopeColumn};
use crate::stage::{Layout, SqlType};
use crate::value::{Digits, Type};

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)[rR]'[^']*'|[rR]"[^"]*"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`(?:[^`]|``)*`|\d+\.?\d*(?:[eE][-+]?\d+)?|\w+|--|/\*|\S"#;
    Regex::new(pattern).expect("the pattern is a constant, and tests run it")
});

/// Spark calls these deterministic, since they hold still for one query or it cannot see into them.
const NOT_OF_THE_ROW: [&str; 14] = [
    "select",
    "now",
    "curdate",
    "getdate",
    "localtimestamp",
    "reflect",
    "try_reflect",
    "java_method",
    "user",
    "session_user",
    "secret",
    "try_secret",
    "identifier",
    "version",
];

pub fn parse(text: &str, scope: &[ScopeColumn], own: Option<usize>) -> Result<Parsed> {
    let tokens: Vec<&str> = TOKEN.find_iter(text).map(|token| token.as_str()).collect();
    let (mut named, mut literals, mut depth) = (Vec::<(String, usize)>::new(), Vec::new(), 0);
    for (place, token) in tokens.iter().enumerate() {
        depth += i32::from(*token == "(") - i32::from(*token == ")");
        if depth < 0
            || matches!(*token, ";" | "--" | "/*" | "'" | "\"" | "`")
            || *token == "," && depth == 0
        {
            return Err(Error::new(
                "the SQL is not one expression, or holds a comment",
            ));
        } else if token.ends_with(['\'', '"']) || token.starts_with(|c: char| c.is_ascii_digit()) {
            literals.push(token.trim_matches(['\'', '"']).to_owned());
            continue;
        }
        let (name, after) = (
            token.trim_matches('`').replace("``", "`"),
            tokens.get(place + 1..).unwrap_or_default(),
        );
        let (word, is_call) = (name.to_lowercase(), after.first() == Some(&"("));
        let found = own
            .filter(|_| word == "value")
            .or_else(|| names::find(&name, scope.iter().map(|column| column.name)));
        let is_clock = word.starts_with("current_")
            || word == "unix_timestamp" && after.starts_with(&["(", ")"]);
        match found.filter(|_| {
            !is_call
                && *token != "select"
                && token.starts_with(|c: char| c.is_alphabetic() || "_`".contains(c))
        }) {
            Some(index) if !named.iter().any(|(known, _)| *known == word) => {
                named.push((word, index))
            }
            None if is_clock
                || NOT_OF_THE_ROW.contains(&word.as_str())
                || matches!(&*word, "collate" | "table") =>
            {
                return Err(Error::new(format!(
                    "`{name}` is refused: a setting may use only its own row's columns"
                )));
            }
            _ => {}
        }
    }
    let wrap = |sql: String, (name, index): &(String, usize)| {
        format!("transform(array(a{index}), {} -> {sql})[0]", quoted(name))
    };
    let mut columns: Vec<usize> = named.iter().map(|(_, index)| *index).collect();
    columns.sort_unstable();
    columns.dedup();
    Ok(Parsed {
        sql: format!("({})", named.iter().fold(format!("({text}\n)"), wrap)),
        columns,
        literals,
    })
}

/// Gives `None` if the expression names a column that this side lacks.
pub fn bind(
    session: &Session,
    parsed: &Parsed,
    scope: &[ScopeColumn],
) -> Result<Option<Expression>> {
    let mut columns = String::new();
    for &index in &parsed.columns {
        let Some(layout) = scope[index].layout else {
            return Ok(None);
        };
        let unknown = || Error::new(format!("Spark has no exact type for {}", scope[index].name));
        columns += &format!(
            ", CAST(NULL AS {}) AS a{index}",
            Dialect::Spark.type_name(layout.sql).ok_or_else(unknown)?
        );
    }
    // A join's condition may hold no aggregate, window, generator or volatile function.
    let query = format!(
        "SELECT {0} FROM (SELECT 1{columns}) JOIN (SELECT 2) ON {0} IS NULL",
        parsed.sql
    );
    let name = session
        .describe(&query)?
        .pop()
        .map(|(_, name)| name)
        .unwrap_or_default();
    let digits = name
        .strip_prefix("decimal(")
        .and_then(|rest| rest.strip_suffix(')')?.split_once(','));
    let value_type = match name.as_str() {
        _ if let Some((Ok(precision), Ok(scale))) =
            digits.map(|(all, scale)| (all.parse(), scale.parse())) =>
        {
            Type::Decimal(Some(Digits { precision, scale }))
        }
        "tinyint" | "smallint" | "int" | "bigint" => Type::BIGINT,
        "float" => Type::Real,
        "double" => Type::Float,
        "boolean" => Type::Boolean,
        "binary" => Type::Binary,
        "date" => Type::Date,
        "timestamp" | "timestamp_ntz" => Type::Timestamp {
            digits: None,
            zoned: name == "timestamp",
        },
        "string" | "void" => Type::TEXT,
        _ => {
            return Err(Error::new(format!(
                "it gives {name}, which Spark cannot compare exactly"
            ))
            .help("cast it to a plain type"));
        }
    };
    let result = Layout::of(value_type);
    let sql = format!(
        "CAST({} AS {})",
        parsed.sql,
        Dialect::Spark
            .type_name(result.sql)
            .unwrap_or_else(|| SqlType::Text.to_string())
    );
    Ok(Some(Expression {
        sql,
        columns: parsed.columns.clone(),
        literals: parsed.literals.clone(),
        result,
    }))
}

/// The rows of a small relation on which `sql` fails. Spark has no TRY, so they are found by halving.
/// `inputs` are the columns that it names: one row stands for all that have the same.
pub fn failing_rows(
    session: &Session,
    from: &str,
    sql: &str,
    inputs: &[String],
) -> Result<Vec<String>> {
    let fails = |condition: &str| match session.stream(
        &format!("SELECT {sql} FROM {from} WHERE {condition}"),
        &mut |_| Ok(true),
    ) {
        Err(error) if session.is_lost() => Err(error),
        outcome => Ok(outcome.is_err()),
    };
    if !fails("true")? {
        return Ok(Vec::new());
    }
    let mut groups: indexmap::IndexMap<Vec<String>, Vec<String>> = Default::default();
    let cells: String = inputs
        .iter()
        .map(|input| format!(", {input}, {input} IS NULL"))
        .collect();
    for mut row in session.texts(&format!("SELECT row_no{cells} FROM {from}"))? {
        groups.entry(row.split_off(1)).or_default().extend(row);
    }
    let groups: Vec<Vec<String>> = groups.into_values().collect();
    let (mut waiting, mut failing) = (vec![&groups[..]], Vec::new());
    while let Some(some) = waiting.pop() {
        let firsts: Vec<&str> = some.iter().map(|rows| rows[0].as_str()).collect();
        match some {
            _ if some.is_empty() || !fails(&format!("row_no IN ({})", firsts.join(", ")))? => {}
            [rows] => failing.extend_from_slice(rows),
            _ => waiting.extend(<[_; 2]>::from(some.split_at(some.len() / 2))),
        }
    }
    Ok(failing)
}
