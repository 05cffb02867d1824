//! Translating Databricks SQL to DuckDB's.
//!
//! A function that is not known to mean the same in both is refused by name.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::date_pattern::to_strftime;
use super::tokens::{TOKEN, closing_bracket, split_arguments, string_value, top_level};
use crate::engine::literal;
use crate::scaffold::syntax::identifier;
use crate::sql::Dialect;

/// Functions that have the same name and meaning in Databricks and in DuckDB.
const SAME_IN_BOTH: [&str; 25] = [
    "abs",
    "ceil",
    "ceiling",
    "coalesce",
    "concat_ws",
    "date_trunc",
    "day",
    "floor",
    "greatest",
    "hour",
    "if",
    "ifnull",
    "lcase",
    "least",
    "length",
    "lower",
    "lpad",
    "md5",
    "month",
    "nullif",
    "round",
    "rpad",
    "ucase",
    "upper",
    "year",
];

/// Words that may stand before a bracket without being a function.
const KEYWORDS: [&str; 10] = [
    "and", "or", "not", "in", "when", "then", "else", "case", "between", "like",
];

/// How deeply brackets may be nested.
const MAX_DEPTH: usize = 32;

/// Translated SQL, or a phrase that names what cannot be translated, such as "the operator ^".
pub type Translated = Result<String, String>;

/// Translates an expression for DuckDB.
///
/// `column` gives the config's name for a name in the SQL, if that is a column.
pub fn translate(sql: &str, column: &dyn Fn(&str) -> Option<String>) -> Translated {
    let tokens: Vec<&str> = TOKEN.find_iter(sql).map(|token| token.as_str()).collect();
    Translator { column }.expression(&tokens, 0)
}

/// Requotes SQL of an unknown dialect, so that Databricks reads its names and text as meant.
///
/// Snowflake, Oracle and SQL Server read `"status"` or `[status]` as a column, where Databricks
/// reads text.
pub fn with_databricks_quotes(sql: &str, column: &dyn Fn(&str) -> Option<String>) -> Translated {
    // Strings and names in backticks are matched only so that their insides are passed over.
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"'[^']*'|`[^`]*`|"([^"]*)"|\[([^\]]*)\]"#)
            .expect("the pattern is a constant, and tests run it")
    });
    if sql.contains('\\') {
        let what = "a backslash in the source's SQL, which is an escape in some dialects only";
        return Err(what.to_owned());
    }
    let requote = |found: &Captures| match found.get(1).or(found.get(2)) {
        Some(name) if column(name.as_str()).is_some() => Dialect::Spark.quoted(name.as_str()),
        _ => found[0].to_owned(),
    };
    Ok(QUOTED.replace_all(sql, requote).into_owned())
}

/// Prepares an expression for Spark, which needs no translation. Only the columns that the config
/// calls by another name are replaced.
pub fn renamed(sql: &str, column: &dyn Fn(&str) -> Option<String>) -> String {
    let rename = |found: &Captures| {
        let token = &found[0];
        let written = token.trim_matches('`');
        match column(written) {
            Some(name) if !name.eq_ignore_ascii_case(written) => Dialect::Spark.quoted(&name),
            _ => token.to_owned(),
        }
    };
    TOKEN.replace_all(sql, rename).into_owned()
}

/// Translates tokens from left to right. It parses only brackets, calls and casts.
struct Translator<'a> {
    column: &'a dyn Fn(&str) -> Option<String>,
}

impl Translator<'_> {
    /// Translates `tokens`, which are inside `depth` brackets.
    fn expression(&self, mut tokens: &[&str], depth: usize) -> Translated {
        let mut parts: Vec<String> = Vec::new();
        while let [first, rest @ ..] = tokens {
            if rest.first() == Some(&"(") && is_function_name(first) {
                let end = group_end(rest, depth)?;
                parts.push(self.call(&first.to_lowercase(), &rest[1..end], depth + 1)?);
                tokens = &rest[end + 1..];
            } else if *first == "(" {
                let end = group_end(tokens, depth)?;
                let inside = self.expression(&tokens[1..end], depth + 1)?;
                parts.push(format!("({inside})"));
                tokens = &tokens[end + 1..];
            } else if *first == "::" {
                let operand = parts.pop();
                let split = rest.split_at_checked(type_length(rest));
                let (Some(operand), Some((to, after))) = (operand, split) else {
                    return Err("`::` with nothing beside it".to_owned());
                };
                parts.push(cast("cast", &operand, to)?);
                tokens = after;
            } else {
                parts.push(self.token(first)?);
                tokens = rest;
            }
        }
        Ok(parts.join(" ").replace(" , ", ", "))
    }

    /// Translates a token that stands by itself: an operator, a literal, a column or a keyword.
    fn token(&self, token: &str) -> Translated {
        match token {
            "<=>" => Ok("is not distinct from".to_owned()),
            "^" => Err("the operator ^".to_owned()),
            _ if let Some(text) = string_value(token) => Ok(literal(&text?)),
            _ => match (self.column)(token.trim_matches('`')) {
                Some(name) => Ok(identifier(&name)),
                None => Ok(token.to_owned()),
            },
        }
    }

    /// Translates a call of the function `name`. `inside` is what stands between its brackets.
    fn call(&self, name: &str, inside: &[&str], depth: usize) -> Translated {
        if matches!(name, "cast" | "try_cast")
            && let Some(position) = top_level(inside)
                .into_iter()
                .rfind(|&position| inside[position].eq_ignore_ascii_case("as"))
        {
            let operand = self.expression(&inside[..position], depth)?;
            return cast(name, &operand, &inside[position + 1..]);
        }
        let raw = split_arguments(inside);
        let mut arguments = Vec::new();
        for tokens in &raw {
            arguments.push(self.expression(tokens, depth)?);
        }
        let all = arguments.join(", ");
        if SAME_IN_BOTH.contains(&name) {
            return Ok(format!("{name}({all})"));
        }
        let has_from = inside
            .iter()
            .any(|token| token.eq_ignore_ascii_case("from"));
        Ok(match (name, &arguments[..]) {
            ("trim" | "ltrim" | "rtrim", [text]) if !has_from => format!("{name}({text}, ' ')"),
            ("substr" | "substring", [text, start]) => {
                format!("{name}({text}, {})", substring_start(start))
            }
            ("substr" | "substring", [text, start, count]) => {
                let start = substring_start(start);
                format!("{name}({text}, {start}, {})", substring_length(count))
            }
            ("substr" | "substring", [_]) if let Some(tokens) = with_commas(inside) => {
                self.call(name, &tokens, depth)?
            }
            ("left" | "right", [text, count]) => {
                format!("{name}({text}, {})", substring_length(count))
            }
            ("replace", [_, _, _]) => format!("{name}({all})"),
            ("nvl", _) => format!("coalesce({all})"),
            ("iff", _) => format!("if({all})"),
            ("nvl2", [tested, filled, null]) => {
                format!("if({tested} is not null, {filled}, {null})")
            }
            ("string", [value]) => format!("cast({value} as varchar)"),
            ("to_date" | "date", [value]) => format!("cast({value} as date)"),
            ("to_timestamp", [value]) => format!("cast({value} as timestamptz)"),
            ("to_date", [text, _]) => format!("cast({} as date)", strptime(name, text, raw[1])?),
            ("to_timestamp", [text, _]) => strptime(name, text, raw[1])?,
            ("date_format", [value, _]) => {
                format!("strftime({value}, {})", date_pattern(name, raw[1])?)
            }
            ("unix_timestamp", [value]) => format!("cast(floor(epoch({value})) as bigint)"),
            ("concat", _) => concatenation(&arguments),
            ("regexp_replace", [text, pattern, _]) => {
                // Databricks writes a group as `$1`, and DuckDB as `\1`.
                let replacement = literal(&literal_argument(name, raw[2])?.replace('$', "\\"));
                format!("regexp_replace({text}, {pattern}, {replacement}, 'g')")
            }
            ("sort_array", [array]) => format!("list_sort({array}, 'ASC', 'NULLS FIRST')"),
            ("array_join", [_, _]) => format!("array_to_string({all})"),
            _ => return Err(format!("the function {name}()")),
        })
    }
}

fn is_function_name(token: &str) -> bool {
    token.starts_with(char::is_alphabetic) && !KEYWORDS.contains(&token.to_lowercase().as_str())
}

/// The position of the bracket that closes `group`, which is itself inside `depth` brackets.
fn group_end(group: &[&str], depth: usize) -> Result<usize, String> {
    match closing_bracket(group) {
        Some(end) if depth < MAX_DEPTH => Ok(end),
        _ => Err("a bracket that is not closed, or too many".to_owned()),
    }
}

/// How many tokens the type at the start of `tokens` takes: 1 for `int`, 4 for `char(3)`.
fn type_length(tokens: &[&str]) -> usize {
    if tokens.get(1) == Some(&"(")
        && let Some(end) = closing_bracket(&tokens[1..])
    {
        return end + 2;
    }
    1
}

/// The text of an argument of `function` that has to be a single string literal.
fn literal_argument(function: &str, tokens: &[&str]) -> Translated {
    if let [token] = tokens
        && let Some(text) = string_value(token)
    {
        return text;
    }
    Err(format!("{function}() with a pattern that is not a literal"))
}

/// Translates the argument of `function` that is a date pattern, into a string literal.
fn date_pattern(function: &str, tokens: &[&str]) -> Translated {
    let java_pattern = literal_argument(function, tokens)?;
    Ok(literal(&to_strftime(&java_pattern)?))
}

/// The SQL that parses `text` by the date pattern that `function` was given.
fn strptime(function: &str, text: &str, pattern: &[&str]) -> Translated {
    let pattern = date_pattern(function, pattern)?;
    // Databricks puts every two-digit year after 2000, and DuckDB puts some before it.
    if pattern.contains("%y") {
        return Err("the date pattern yy".to_owned());
    }
    Ok(format!("strptime({text}, {pattern})"))
}

/// Joins the arguments with `||`, because DuckDB's own `concat` skips NULL.
fn concatenation(arguments: &[String]) -> String {
    let texts: Vec<String> = arguments
        .iter()
        .map(|argument| format!("cast({argument} as varchar)"))
        .collect();
    format!("({})", texts.join(" || "))
}

/// Databricks counts a start of 0 as 1. DuckDB would start before the text, and so give one
/// character less.
fn substring_start(start: &str) -> String {
    match start.parse::<u32>() {
        Ok(start) => start.max(1).to_string(),
        Err(_) => format!("if(({start}) = 0, 1, {start})"),
    }
}

/// Databricks gives no characters for a negative length. DuckDB would count from the other end.
fn substring_length(length: &str) -> String {
    if length.parse::<u32>().is_ok() {
        length.to_owned()
    } else {
        format!("if(({length}) < 0, 0, {length})")
    }
}

/// Rewrites the arguments `v from 1 for 3` as `v, 1, 3`. Returns `None` if they have neither word.
fn with_commas<'a>(inside: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut tokens = inside.to_vec();
    for position in top_level(inside) {
        if matches!(inside[position].to_lowercase().as_str(), "from" | "for") {
            tokens[position] = ",";
        }
    }
    if tokens == inside { None } else { Some(tokens) }
}

/// Translates a cast to the type in the tokens `to`. `function` is `cast` or `try_cast`.
fn cast(function: &str, operand: &str, to: &[&str]) -> Translated {
    let to = to.concat().to_lowercase();
    let duckdb_type = match to.split('(').next().unwrap_or_default() {
        "string" | "varchar" | "char" => "varchar",
        "timestamp" => "timestamptz",
        "timestamp_ntz" => "timestamp",
        "decimal" | "numeric" if !to.contains('(') => "decimal(10,0)",
        "decimal" | "numeric" | "date" | "double" | "float" | "boolean" => &to,
        // Databricks cuts the fraction, where DuckDB would round it.
        "int" | "integer" | "bigint" | "long" | "smallint" | "tinyint" => {
            return Ok(format!(
                "{function}(trunc({function}({operand} as decimal(38,18))) as bigint)"
            ));
        }
        _ => return Err(format!("a cast to {to}")),
    };
    Ok(format!("{function}({operand} as {duckdb_type})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(name: &str) -> Option<String> {
        (name == "status").then(|| name.to_owned())
    }

    #[test]
    fn a_quoted_column_of_another_dialect_stays_a_column() {
        let requoted = |sql| with_databricks_quotes(sql, &column);
        assert_eq!(
            requoted(r#""status" = 'A "status"'"#).unwrap(),
            r#"`status` = 'A "status"'"#
        );
        assert_eq!(
            requoted(r#"[status] <> "draft""#).unwrap(),
            r#"`status` <> "draft""#
        );
        assert!(requoted(r"status = 'C:\new'").is_err());
    }

    #[test]
    fn positions_and_lengths_keep_their_meaning() {
        for (sql, expected) in [
            ("substr(status, 0, 3)", r#"substr("status", 1, 3)"#),
            (
                "substring(status from 0 for 3)",
                r#"substring("status", 1, 3)"#,
            ),
            (
                "left(status, -1)",
                r#"left("status", if((- 1) < 0, 0, - 1))"#,
            ),
            ("status = 'it''s'", r#""status" = 'it''s'"#),
        ] {
            assert_eq!(translate(sql, &column).unwrap(), expected);
        }
        assert!(translate("to_date(status, 'dd-MM-yy')", &column).is_err());
    }
}
