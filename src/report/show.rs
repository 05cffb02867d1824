//! Shows users' text so that it stays text, and so that two different values never look alike.

use indexmap::IndexMap;
use unicode_general_category::{GeneralCategory as Category, get_general_category};

use crate::base::{REDACTED, Sides};
use crate::compare::Finding;

/// How many characters of a value are shown. Longer values are shown around their first difference.
const MAX_SHOWN: usize = 48;
/// How many characters of a long value are shown before its first difference.
const CONTEXT: usize = MAX_SHOWN / 3;

/// Whether a character moves the cursor, changes direction or cannot be seen.
fn is_invisible(c: char) -> bool {
    match c {
        ' ' => false,
        // The Hangul fillers and the empty Braille pattern are blank, whatever their category.
        '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' | '\u{2800}' => true,
        // So are the combining grapheme joiner and the variation selectors.
        '\u{34f}' | '\u{fe00}'..='\u{fe0f}' => true,
        _ => matches!(
            get_general_category(c),
            Category::Control
                | Category::Format
                | Category::SpaceSeparator
                | Category::LineSeparator
                | Category::ParagraphSeparator
                | Category::Unassigned
                | Category::PrivateUse
        ),
    }
}

/// Spells a character out, such as `\n` or `\u{200b}`.
fn escaped(c: char) -> String {
    match c {
        '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ => c.escape_unicode().to_string(),
    }
}

/// Spells out the invisible characters of `text`, so that they show and no terminal obeys them.
pub fn inert(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) {
            out += &escaped(c);
        } else {
            out.push(c);
        }
    }
    out
}

/// Escapes the characters in `json` that a terminal would obey, without changing its meaning.
///
/// JSON itself escapes only the first 32 controls. That leaves the other controls, the line and
/// paragraph separators, and the characters that change the direction of text.
pub fn inert_json(json: &str) -> String {
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json.to_owned();
    }
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                out += &format!("\\u{:04x}", u32::from(c));
            }
            _ => out.push(c),
        }
    }
    out
}

/// Escapes text to stand between double quotes, which the caller adds.
///
/// A combining accent is spelled out, or `e` with an accent after it would look the same as `é`.
pub fn unquoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '"' | '\\' => {
                out.push('\\');
                out.push(c);
            }
            '\u{300}'..='\u{36f}' => out += &escaped(c),
            _ if is_invisible(c) => out += &escaped(c),
            _ => out.push(c),
        }
    }
    out
}

/// The mark for the end of a value at which something was cut off, or else nothing.
pub fn ellipsis(is_cut: bool) -> &'static str {
    if is_cut { "…" } else { "" }
}

/// Shows a value in quotes. A short one is shown whole, and a long one from the character `start`.
fn excerpt(value: Option<&str>, start: usize) -> String {
    let Some(text) = value else {
        return "NULL".to_owned();
    };
    if text == REDACTED {
        return REDACTED.to_owned();
    }
    let is_long = text.chars().nth(MAX_SHOWN).is_some();
    let start = if is_long { start } else { 0 };
    let part: String = text.chars().skip(start).take(MAX_SHOWN).collect();
    let has_more = text.chars().nth(start + MAX_SHOWN).is_some();
    format!(
        "{}\"{}\"{}",
        ellipsis(start > 0),
        unquoted(&part),
        ellipsis(has_more)
    )
}

/// Shows the start of one value in quotes, or `NULL`.
pub fn value(value: Option<&str>) -> String {
    excerpt(value, 0)
}

/// Shows two values so that their first difference can be seen, however long they are.
pub fn pair(values: Sides<Option<&str>>) -> Sides<String> {
    let common_prefix = match values.both() {
        Some(texts) => common_length(texts.source.chars(), texts.target.chars()),
        None => 0,
    };
    values.map(|value| excerpt(value, common_prefix.saturating_sub(CONTEXT)))
}

/// The number of items that two sequences have in common before they first differ.
pub fn common_length<T: PartialEq>(
    left: impl Iterator<Item = T>,
    right: impl Iterator<Item = T>,
) -> usize {
    left.zip(right).take_while(|(a, b)| a == b).count()
}

/// The two values of a finding.
pub fn values_of(finding: &Finding) -> Sides<Option<&str>> {
    Sides {
        source: finding.source.as_deref(),
        target: finding.target.as_deref(),
    }
}

/// Shows the key of a row, such as `order_id=O103 line=2`.
pub fn key(cells: &IndexMap<String, Option<String>>) -> String {
    const MAX_COLUMNS: usize = 6;
    let mut parts = Vec::new();
    for (name, cell) in cells.iter().take(MAX_COLUMNS) {
        match cell.as_deref() {
            Some(text) if needs_no_quotes(text) => parts.push(format!("{name}={text}")),
            other => parts.push(format!("{name}={}", value(other))),
        }
    }
    if cells.len() > MAX_COLUMNS {
        parts.push("…".to_owned());
    }
    parts.join(" ")
}

/// Whether a cell of a key is short, and cannot be mistaken for anything else without its quotes.
fn needs_no_quotes(text: &str) -> bool {
    !text.is_empty()
        && text != "NULL"
        && text.len() <= MAX_SHOWN
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
}

/// Names a finding by its kind, row and column, such as `value order_id=O103 amount`.
pub fn finding(finding: &Finding) -> String {
    let mut parts = vec![finding.kind.name().to_owned()];
    if let Some(table) = &finding.table {
        parts.push(format!("in {table}"));
    }
    parts.push(key(&finding.key));
    parts.push(finding.column.clone().unwrap_or_default());
    parts.retain(|part| !part.is_empty());
    parts.join(" ")
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;

    use super::{CONTEXT, inert, key, pair};
    use crate::base::Sides;

    #[test]
    fn invisible_characters_are_spelled_out() {
        assert_eq!(inert("a b\n\u{200b}\u{3164}é"), r"a b\n\u{200b}\u{3164}é");
    }

    #[test]
    fn long_values_are_shown_around_their_first_difference() {
        let source = "x".repeat(100) + "a";
        let target = "x".repeat(100) + "b";
        let shown = pair(Sides {
            source: Some(source.as_str()),
            target: Some(target.as_str()),
        });
        let context = "x".repeat(CONTEXT);
        assert_eq!(shown.source, format!("…\"{context}a\""));
        assert_eq!(shown.target, format!("…\"{context}b\""));
    }

    #[test]
    fn a_key_tells_null_from_the_word_null() {
        let cells = IndexMap::from([
            ("a".to_owned(), Some("O103".to_owned())),
            ("b".to_owned(), Some("NULL".to_owned())),
            ("c".to_owned(), None),
        ]);
        assert_eq!(key(&cells), r#"a=O103 b="NULL" c=NULL"#);
    }
}
