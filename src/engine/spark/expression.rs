//! Users' SQL in Spark's dialect.
//!
//! The SQL stays as it was written, inside lambdas that give the columns their names. So
//! `upper(name)` becomes, in effect, `transform(array(a0), name -> upper(name))[0]`.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::{Error, Result, names};
use crate::connect::spark::{Session, quoted};
use crate::engine::{Expression, Parsed, ScopeColumn};
use crate::sql::{Dialect, Expr, SqlType};
use crate::stage::Layout;
use crate::value::{Digits, Type};

/// Matches one token of Spark's SQL.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        // A raw string, in which a backslash escapes nothing.
        r#"(?s)[rR]'[^']*'|[rR]"[^"]*""#,
        // A string.
        r#"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*""#,
        // A quoted name.
        r"|`(?:[^`]|``)*`",
        // A number.
        r"|\d+\.?\d*(?:[eE][-+]?\d+)?",
        // A word, the start of a comment, or any other character.
        r"|\w+|--|/\*|\S",
    );
    Regex::new(pattern).expect("the pattern is a constant, and tests run it")
});

/// Words that reach beyond the row. Spark itself would let them pass: it calls them deterministic,
/// since they hold still for one query or it cannot see into them.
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

/// Checks that `text` is one expression of the row, and wraps it so that it reads the scope's
/// column `i` from `a{i}`.
///
/// `value_column` is the column that the name `value` stands for, if there is one.
pub fn parse(text: &str, scope: &[ScopeColumn], value_column: Option<usize>) -> Result<Parsed> {
    let tokens: Vec<&str> = TOKEN.find_iter(text).map(|token| token.as_str()).collect();
    // Each name that stands for a column, in lower case, with that column's position in the scope.
    let mut column_names: Vec<(String, usize)> = Vec::new();
    let mut literals = Vec::new();
    let mut depth = 0;
    for (position, &token) in tokens.iter().enumerate() {
        match token {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ => {}
        }
        if breaks_out(token, depth) {
            return Err(Error::new(
                "the SQL is not one expression, or holds a comment",
            ));
        }
        if token.ends_with(['\'', '"']) || token.starts_with(|c: char| c.is_ascii_digit()) {
            literals.push(token.trim_matches(['\'', '"']).to_owned());
            continue;
        }

        let following = &tokens[position + 1..];
        let name = token.trim_matches('`').replace("``", "`");
        let word = name.to_lowercase();
        let column = if !may_name_column(token, following) {
            None
        } else if word == "value" && value_column.is_some() {
            value_column
        } else {
            names::find(&name, scope.iter().map(|column| column.name))
        };
        if column.is_none() && is_refused(&word, following) {
            return Err(Error::new(format!(
                "`{name}` is refused: a setting may use only its own row's columns"
            )));
        }
        if let Some(index) = column
            && !column_names.iter().any(|(known, _)| *known == word)
        {
            column_names.push((word, index));
        }
    }

    let mut sql = format!("({text}\n)");
    for (name, index) in &column_names {
        sql = format!("transform(array(a{index}), {} -> {sql})[0]", quoted(name));
    }
    let mut columns: Vec<usize> = column_names.iter().map(|(_, index)| *index).collect();
    columns.sort_unstable();
    columns.dedup();
    Ok(Parsed {
        sql: format!("({sql})"),
        columns,
        literals,
    })
}

/// Whether `token` would end the expression, or swallow the SQL that is put around it.
///
/// `depth` is the number of brackets that are open after the token. A quote is a token of its own
/// only if it is never closed.
fn breaks_out(token: &str, depth: i32) -> bool {
    depth < 0
        || matches!(token, ";" | "--" | "/*" | "'" | "\"" | "`")
        || (token == "," && depth == 0)
}

/// Whether `token` is a name, and neither that of a function nor the start of a subquery.
fn may_name_column(token: &str, following: &[&str]) -> bool {
    let is_name = token.starts_with(|c: char| c.is_alphabetic() || "_`".contains(c));
    let is_call = following.first() == Some(&"(");
    is_name && !is_call && token != "select"
}

/// Whether a word that names no column is refused. `word` is in lower case.
fn is_refused(word: &str, following: &[&str]) -> bool {
    // `unix_timestamp` reads the clock only when it has no argument.
    let is_clock = word.starts_with("current_")
        || (word == "unix_timestamp" && following.starts_with(&["(", ")"]));
    is_clock || NOT_OF_THE_ROW.contains(&word) || matches!(word, "collate" | "table")
}

/// Checks an expression against the types of one side's columns, and finds its own type.
///
/// Returns `None` if the expression names a column that this side lacks.
pub fn bind(
    session: &dyn Session,
    parsed: &Parsed,
    scope: &[ScopeColumn],
) -> Result<Option<Expression>> {
    let mut columns = String::new();
    for &index in &parsed.columns {
        let Some(layout) = scope[index].layout else {
            return Ok(None);
        };
        let Some(type_name) = Dialect::Spark.type_name(layout.sql) else {
            let name = scope[index].name;
            return Err(Error::new(format!("Spark has no exact type for {name}")));
        };
        columns += &format!(", CAST(NULL AS {type_name}) AS a{index}");
    }
    // The expression is also the condition of a join, since Spark allows no aggregate, window,
    // generator or volatile function there.
    let query = format!(
        "SELECT {0} FROM (SELECT 1{columns}) JOIN (SELECT 2) ON {0} IS NULL",
        parsed.sql
    );
    let (_, spark_type) = session.describe(&query)?.pop().unwrap_or_default();
    let result = Layout::of(result_type(&spark_type)?);
    let staged_type = Dialect::Spark
        .type_name(result.sql)
        .unwrap_or_else(|| SqlType::Text.to_string());
    Ok(Some(Expression {
        sql: Expr::raw(format!("CAST({} AS {staged_type})", parsed.sql)),
        columns: parsed.columns.clone(),
        literals: parsed.literals.clone(),
        result,
    }))
}

/// The type of a result whose type Spark calls `name`. It fails for any but a plain type.
fn result_type(name: &str) -> Result<Type> {
    if let Some(rest) = name.strip_prefix("decimal(")
        && let Some(digits) = rest.strip_suffix(')')
        && let Some((precision, scale)) = digits.split_once(',')
        && let (Ok(precision), Ok(scale)) = (precision.parse(), scale.parse())
    {
        return Ok(Type::Decimal(Some(Digits { precision, scale })));
    }
    match name {
        "tinyint" | "smallint" | "int" | "bigint" => Ok(Type::BIGINT),
        "float" => Ok(Type::Real),
        "double" => Ok(Type::Float),
        "boolean" => Ok(Type::Boolean),
        "binary" => Ok(Type::Binary),
        "date" => Ok(Type::Date),
        "timestamp" | "timestamp_ntz" => Ok(Type::Timestamp {
            digits: None,
            zoned: name == "timestamp",
        }),
        "string" | "void" => Ok(Type::TEXT),
        _ => {
            let cause = format!("it gives {name}, which Spark cannot compare exactly");
            Err(Error::new(cause).help("cast it to a plain type"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Parsed> {
        let scope = ["id", "user"].map(|name| ScopeColumn { name, layout: None });
        parse(text, &scope, None)
    }

    #[test]
    fn each_column_gets_one_lambda() {
        let sum = parsed("ID + id + 1").unwrap();
        assert_eq!(
            sum.sql,
            "(transform(array(a0), `id` -> (ID + id + 1\n))[0])"
        );
        assert_eq!(sum.columns, [0]);
        assert_eq!(sum.literals, ["1"]);
    }

    #[test]
    fn a_column_may_have_the_name_of_a_refused_function() {
        assert!(parsed("user").is_ok());
        assert!(parsed("user()").is_err());
    }

    #[test]
    fn only_one_expression_is_taken() {
        for text in ["id, id", "id) + (id", "id -- note", "id; id", "'open"] {
            assert!(parsed(text).is_err(), "{text}");
        }
        assert!(parsed("concat(id, '; --')").is_ok());
    }
}
