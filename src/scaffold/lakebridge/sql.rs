//! Databricks SQL to DuckDB's. A function that is not known to mean the same in both is refused by name.

use std::sync::LazyLock;

use regex::Regex;

use crate::engine::{Dialect, literal};
use crate::scaffold::draft::identifier;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.)*"|`[^`]*`|\d+\.?\d*(?:[eE][-+]?\d+)?|\w+|<=>|<=|>=|<>|!=|==|\|\||::|\S"#;
    Regex::new(pattern).expect("the pattern is a constant, and tests run it")
});

const ALIKE: [&str; 25] = [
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
/// These may stand before a bracket without being a function.
const KEYWORDS: [&str; 10] = [
    "and", "or", "not", "in", "when", "then", "else", "case", "between", "like",
];
const MAX_DEPTH: usize = 32;

type Translated = Result<String, String>;

/// `column` gives the config's name for a name in the SQL, if that is a column.
pub fn translate(sql: &str, column: &dyn Fn(&str) -> Option<String>) -> Translated {
    let tokens: Vec<&str> = TOKEN.find_iter(sql).map(|token| token.as_str()).collect();
    Translator { column }.sequence(&tokens, 0)
}

/// SQL of an unknown dialect, with its names and text quoted as Databricks quotes them.
///
/// Snowflake, Oracle and SQL Server read `"status"` or `[status]` as a column, where Databricks reads text.
pub fn with_databricks_quotes(sql: &str, column: &dyn Fn(&str) -> Option<String>) -> Translated {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"'[^']*'|`[^`]*`|"([^"]*)"|\[([^\]]*)\]"#)
            .expect("the pattern is a constant, and tests run it")
    });
    if sql.contains('\\') {
        return Err(
            "a backslash in the source's SQL, which is an escape in some dialects only".to_owned(),
        );
    }
    let requote =
        |found: &regex::Captures| match found.get(1).or(found.get(2)).map(|name| name.as_str()) {
            Some(name) if column(name).is_some() => Dialect::Spark.quoted(name),
            _ => found[0].to_owned(),
        };
    Ok(QUOTED.replace_all(sql, requote).into_owned())
}

/// For Spark: the SQL as it was written, but for columns that the config calls by another name.
pub fn renamed(sql: &str, column: &dyn Fn(&str) -> Option<String>) -> String {
    let rename = |found: &regex::Captures| {
        let token = &found[0];
        let other = column(token.trim_matches('`'))
            .filter(|name| !name.eq_ignore_ascii_case(token.trim_matches('`')));
        other.map_or(token.to_owned(), |name| Dialect::Spark.quoted(&name))
    };
    TOKEN.replace_all(sql, rename).into_owned()
}

struct Translator<'a> {
    column: &'a dyn Fn(&str) -> Option<String>,
}

/// The positions in `tokens` that are outside all brackets.
fn outermost<'a>(tokens: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    let mut depth = 0;
    (0..tokens.len()).filter(move |&place| {
        depth += i32::from(tokens[place] == "(") - i32::from(tokens[place] == ")");
        depth == 0
    })
}

/// The text of a string literal. Databricks takes either quote, and backslash escapes. `None` for any other token.
fn string(token: &str) -> Option<Translated> {
    let quote = token
        .chars()
        .next()
        .filter(|first| matches!(first, '\'' | '"'))?;
    let (mut chars, mut text) = (token[1..].strip_suffix(quote)?.chars(), String::new());
    while let Some(c) = chars.next() {
        if c != '\\' && c != quote {
            text.push(c);
            continue;
        }
        match chars.next()? {
            'n' => text.push('\n'),
            't' => text.push('\t'),
            'r' => text.push('\r'),
            // These stand for other characters, or keep their backslash for LIKE.
            other @ ('0'..='7' | 'b' | 'u' | 'U' | 'Z' | '%' | '_') => {
                return Some(Err(format!("the escape \\{other}")));
            }
            plain => text.push(plain),
        }
    }
    Some(Ok(text))
}

/// Databricks counts a start of 0 as 1, where DuckDB starts before the text and so gives one character less.
fn substring_start(start: &str) -> String {
    match start.parse::<u32>() {
        Ok(start) => start.max(1).to_string(),
        Err(_) => format!("if(({start}) = 0, 1, {start})"),
    }
}

/// Databricks gives no characters for a negative length, where DuckDB counts from the other end.
fn length(length: &str) -> String {
    if length.parse::<u32>().is_ok() {
        length.to_owned()
    } else {
        format!("if(({length}) < 0, 0, {length})")
    }
}

impl Translator<'_> {
    fn sequence(&self, mut tokens: &[&str], depth: usize) -> Translated {
        let mut parts: Vec<String> = Vec::new();
        while let [first, rest @ ..] = tokens {
            let is_call = rest.first() == Some(&"(")
                && first.starts_with(char::is_alphabetic)
                && !KEYWORDS.contains(&first.to_lowercase().as_str());
            if is_call || *first == "(" {
                let group = if is_call { rest } else { tokens };
                let end = outermost(group)
                    .next()
                    .filter(|_| depth < MAX_DEPTH)
                    .ok_or("a bracket that is not closed, or too many")?;
                parts.push(if is_call {
                    self.call(&first.to_lowercase(), &group[1..end], depth + 1)?
                } else {
                    format!("({})", self.sequence(&group[1..end], depth + 1)?)
                });
                tokens = &group[end + 1..];
                continue;
            } else if *first == "::" {
                let length = if rest.get(1) == Some(&"(") {
                    outermost(&rest[1..]).next().map_or(1, |end| end + 2)
                } else {
                    1
                };
                let (operand, (to, after)) = parts
                    .pop()
                    .zip(rest.split_at_checked(length))
                    .ok_or("`::` with nothing beside it")?;
                parts.push(cast("cast", &operand, to)?);
                tokens = after;
                continue;
            }
            parts.push(match *first {
                "<=>" => "is not distinct from".to_owned(),
                "^" => return Err("the operator ^".to_owned()),
                token if let Some(text) = string(token) => literal(&text?),
                token => (self.column)(token.trim_matches('`'))
                    .map_or(token.to_owned(), |name| identifier(&name)),
            });
            tokens = rest;
        }
        Ok(parts.join(" ").replace(" , ", ", "))
    }

    fn call(&self, name: &str, inside: &[&str], depth: usize) -> Translated {
        if let ("cast" | "try_cast", Some(place)) = (
            name,
            outermost(inside)
                .filter(|place| inside[*place].eq_ignore_ascii_case("as"))
                .last(),
        ) {
            return cast(
                name,
                &self.sequence(&inside[..place], depth)?,
                &inside[place + 1..],
            );
        }
        let (mut raw, mut start) = (Vec::new(), 0);
        for end in outermost(inside)
            .filter(|place| inside[*place] == ",")
            .chain([inside.len()])
        {
            raw.push(&inside[std::mem::replace(&mut start, end + 1)..end]);
        }
        let arguments = raw
            .iter()
            .map(|tokens| self.sequence(tokens, depth))
            .collect::<Result<Vec<_>, _>>()?;
        let text = |place: usize| {
            Some(raw[place])
                .filter(|tokens| tokens.len() == 1)
                .and_then(|tokens| string(tokens[0]))
                .ok_or(format!("{name}() with a pattern that is not a literal"))?
        };
        let pattern = |place: usize| strftime(&text(place)?).map(|pattern| literal(&pattern));
        let all = arguments.join(", ");
        Ok(match (name, &arguments[..]) {
            _ if ALIKE.contains(&name) => format!("{name}({all})"),
            ("trim" | "ltrim" | "rtrim", [one])
                if !inside
                    .iter()
                    .any(|token| token.eq_ignore_ascii_case("from")) =>
            {
                format!("{name}({one}, ' ')")
            }
            ("substr" | "substring", [text, start]) => {
                format!("{name}({text}, {})", substring_start(start))
            }
            ("substr" | "substring", [text, start, count]) => {
                format!(
                    "{name}({text}, {}, {})",
                    substring_start(start),
                    length(count)
                )
            }
            ("substr" | "substring", [_]) if let Some(arguments) = with_commas(inside) => {
                self.call(name, &arguments, depth)?
            }
            ("left" | "right", [text, count]) => format!("{name}({text}, {})", length(count)),
            ("replace", [_, _, _]) => format!("{name}({all})"),
            // Databricks puts every two-digit year after 2000, and DuckDB some before it.
            ("to_date" | "to_timestamp", [_, _]) if pattern(1)?.contains("%y") => {
                return Err("the date pattern yy".to_owned());
            }
            ("nvl", _) => format!("coalesce({all})"),
            ("iff", _) => format!("if({all})"),
            ("nvl2", [tested, filled, null]) => {
                format!("if({tested} is not null, {filled}, {null})")
            }
            ("string", [one]) => format!("cast({one} as varchar)"),
            ("to_date" | "date", [one]) => format!("cast({one} as date)"),
            ("to_timestamp", [one]) => format!("cast({one} as timestamptz)"),
            ("to_date", [one, _]) => format!("cast(strptime({one}, {}) as date)", pattern(1)?),
            ("to_timestamp", [one, _]) => format!("strptime({one}, {})", pattern(1)?),
            ("date_format", [one, _]) => format!("strftime({one}, {})", pattern(1)?),
            ("unix_timestamp", [one]) => format!("cast(floor(epoch({one})) as bigint)"),
            // DuckDB's own concat skips NULL.
            ("concat", _) => format!(
                "({})",
                arguments
                    .iter()
                    .map(|each| format!("cast({each} as varchar)"))
                    .collect::<Vec<_>>()
                    .join(" || ")
            ),
            ("regexp_replace", [one, found, _]) => {
                format!(
                    "regexp_replace({one}, {found}, {}, 'g')",
                    literal(&text(2)?.replace('$', "\\"))
                )
            }
            ("sort_array", [one]) => format!("list_sort({one}, 'ASC', 'NULLS FIRST')"),
            ("array_join", [_, _]) => format!("array_to_string({all})"),
            _ => return Err(format!("the function {name}()")),
        })
    }
}

/// The arguments of `substring(v from 1 for 3)`, between commas. `None` if it has neither word.
fn with_commas<'a>(inside: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut tokens = inside.to_vec();
    for place in outermost(inside)
        .filter(|place| ["from", "for"].contains(&inside[*place].to_lowercase().as_str()))
    {
        tokens[place] = ",";
    }
    (tokens != inside).then_some(tokens)
}

fn cast(function: &str, operand: &str, to: &[&str]) -> Translated {
    let to = to.concat().to_lowercase();
    let own = match to.split('(').next().unwrap_or_default() {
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
    Ok(format!("{function}({operand} as {own})"))
}

/// A Java date pattern as strftime's.
fn strftime(pattern: &str) -> Translated {
    #[rustfmt::skip]
    const FIELDS: [(&str, &str); 19] = [
        ("yyyy", "%Y"), ("yy", "%y"), ("MMMM", "%B"), ("MMM", "%b"), ("MM", "%m"), ("M", "%-m"), ("dd", "%d"), ("d", "%-d"),
        ("HH", "%H"), ("H", "%-H"), ("hh", "%I"), ("h", "%-I"), ("mm", "%M"), ("ss", "%S"), ("SSS", "%g"), ("SSSSSS", "%f"),
        ("SSSSSSSSS", "%n"), ("a", "%p"), ("EEE", "%a"),
    ];
    let mut out = String::new();
    for (place, part) in pattern.split('\'').enumerate() {
        for run in part
            .as_bytes()
            .chunk_by(|one, other| one == other || !one.is_ascii() && !other.is_ascii())
            .map(String::from_utf8_lossy)
        {
            match run.starts_with(|c: char| c.is_ascii_alphabetic()) && place % 2 == 0 {
                true => {
                    out += FIELDS
                        .iter()
                        .find(|(java, _)| *java == run)
                        .ok_or(format!("the date pattern {run}"))?
                        .1
                }
                false => out += &run.replace('%', "%%"),
            }
        }
    }
    Ok(out)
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
