//! Small pieces of a config's text: TOML values, names in SQL, and paths into documents.

use crate::config::section::{bare, quoted};

/// Writes a TOML array of strings, such as `["id", "name"]`.
pub fn string_array(items: &[String]) -> String {
    let items: Vec<String> = items.iter().map(|item| quoted(item)).collect();
    format!("[{}]", items.join(", "))
}

/// Writes a TOML inline table of strings, such as `{ from = "users", match = "id" }`.
pub fn inline_table<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let entries: Vec<String> = entries
        .into_iter()
        .map(|(key, text)| format!("{} = {}", bare(key), quoted(text)))
        .collect();
    format!("{{ {} }}", entries.join(", "))
}

/// Quotes a column's name for use in a setting's SQL.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Rewrites `path`, which starts at an element at `level`, for rows at `row_level`.
///
/// A level counts arrays, so the document itself is at level 0. For rows at level 2, the
/// document's `code` is `$.code`, their parent's is `^.code`, and their own is `code`.
pub fn path_from_row(path: &str, level: usize, row_level: usize) -> String {
    let levels_up = row_level - level;
    if level == 0 && levels_up > 0 {
        format!("$.{path}")
    } else {
        "^.".repeat(levels_up) + path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inline_table_quotes_only_the_keys_that_need_it() {
        assert_eq!(
            inline_table([("from", "users"), ("a b", "c")]),
            r#"{ from = "users", "a b" = "c" }"#
        );
    }

    #[test]
    fn a_path_climbs_from_the_row_to_its_element() {
        assert_eq!(path_from_row("code", 0, 0), "code");
        assert_eq!(path_from_row("code", 2, 2), "code");
        assert_eq!(path_from_row("code", 0, 2), "$.code");
        assert_eq!(path_from_row("code", 1, 3), "^.^.code");
    }
}
