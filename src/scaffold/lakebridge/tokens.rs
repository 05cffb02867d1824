//! The tokens of Databricks SQL: finding them, following their brackets, and reading strings.

use std::sync::LazyLock;

use regex::Regex;

/// Matches one token.
pub static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?s)'(?:[^'\\]|\\.|'')*'",       // a string in single quotes
        r#"|"(?:[^"\\]|\\.)*""#,           // a string in double quotes
        r"|`[^`]*`",                       // a quoted name
        r"|\d+\.?\d*(?:[eE][-+]?\d+)?",    // a number
        r"|\w+",                           // a word
        r"|<=>|<=|>=|<>|!=|==|\|\||::|\S", // an operator, or any other character
    );
    Regex::new(pattern).expect("the pattern is a constant, and tests run it")
});

/// The positions of the tokens after which no bracket is open.
///
/// In `f ( a , b ) , c`, those are `f`, `)`, the second comma and `c`. So if `tokens` starts with
/// a bracket, the first position is that of the bracket that closes it.
pub fn top_level(tokens: &[&str]) -> Vec<usize> {
    let mut positions = Vec::new();
    let mut depth = 0_i32;
    for (position, token) in tokens.iter().enumerate() {
        match *token {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            positions.push(position);
        }
    }
    positions
}

/// The position of the bracket that closes the one that `tokens` starts with.
pub fn closing_bracket(tokens: &[&str]) -> Option<usize> {
    top_level(tokens).first().copied()
}

/// Splits what is inside a call's brackets at its own commas. There is always at least one part.
pub fn split_arguments<'a, 'b>(inside: &'a [&'b str]) -> Vec<&'a [&'b str]> {
    let mut arguments = Vec::new();
    let mut start = 0;
    for position in top_level(inside) {
        if inside[position] == "," {
            arguments.push(&inside[start..position]);
            start = position + 1;
        }
    }
    arguments.push(&inside[start..]);
    arguments
}

/// The text of a string literal, or `None` for any other token.
///
/// Databricks takes either kind of quote, and backslash escapes. The error names an escape that
/// is not translated.
pub fn string_value(token: &str) -> Option<Result<String, String>> {
    let quote = token.chars().next()?;
    if quote != '\'' && quote != '"' {
        return None;
    }
    let mut chars = token[1..].strip_suffix(quote)?.chars();
    let mut text = String::new();
    while let Some(c) = chars.next() {
        // A quote inside the string is the first of a doubled pair, and so acts as an escape.
        if c != '\\' && c != quote {
            text.push(c);
            continue;
        }
        match chars.next()? {
            'n' => text.push('\n'),
            't' => text.push('\t'),
            'r' => text.push('\r'),
            // These escapes stand for other characters, or keep their backslash for LIKE.
            other @ ('0'..='7' | 'b' | 'u' | 'U' | 'Z' | '%' | '_') => {
                return Some(Err(format!("the escape \\{other}")));
            }
            plain => text.push(plain),
        }
    }
    Some(Ok(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_inside_brackets_splits_nothing() {
        let tokens = ["f", "(", "a", ",", "b", ")", ",", "c"];
        assert_eq!(split_arguments(&tokens), [&tokens[..6], &tokens[7..]]);
        assert_eq!(closing_bracket(&tokens[1..]), Some(4));
    }
}
