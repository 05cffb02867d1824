//! Shows users' text so that it stays text, and so that two different values never look alike.

use indexmap::IndexMap;
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization::char::is_combining_mark;
use unicode_security::confusable_detection::skeleton;

use crate::base::{REDACTED, Side, Sides};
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

/// Shows what differs in a value finding: its two values, or their parts at its path.
pub fn differing(finding: &Finding) -> Sides<String> {
    let Some(parts) = &finding.at_path else {
        return pair(values_of(finding));
    };
    let parts = parts
        .each_ref()
        .map(|json| json.as_deref().unwrap_or("nothing"));
    let start = common_length(parts.source.chars(), parts.target.chars()).saturating_sub(CONTEXT);
    // JSON has quotes of its own.
    parts.map(|json| {
        let start = if json.chars().nth(MAX_SHOWN).is_some() {
            start
        } else {
            0
        };
        let part: String = json.chars().skip(start).take(MAX_SHOWN).collect();
        format!(
            "{}{}{}",
            ellipsis(start > 0),
            inert(&part),
            ellipsis(json.chars().nth(start + MAX_SHOWN).is_some())
        )
    })
}

/// What there is to say of a finding beside its values. It may be empty.
pub fn remarks(finding: &Finding) -> String {
    let mut remarks = Vec::from_iter(finding.detail.clone());
    if let Some(expected) = &finding.expected {
        remarks.push(format!(
            "the agreement gives {}",
            value(expected.as_deref())
        ));
    }
    let compared = finding
        .at_path
        .as_ref()
        .map_or(values_of(finding), |parts| {
            parts.each_ref().map(Option::as_deref)
        });
    remarks.extend(compared.both().and_then(look_alikes));
    remarks.join("; ")
}

/// If two texts differ and yet look the same, names the first characters in which they do.
fn look_alikes(texts: Sides<&str>) -> Option<String> {
    const MAX_BYTES: usize = 10_000;
    let start = common_length(texts.source.chars(), texts.target.chars());
    let mut first = texts.map(|text| text.chars().nth(start));
    let is_distinct = |c: &char| c.is_ascii_graphic() && !"0O1Il|m".contains(*c);
    if first.iter().all(Option::is_none)
        || first.iter().all(|c| c.as_ref().is_some_and(is_distinct))
        || texts.iter().any(|text| text.len() > MAX_BYTES)
    {
        return None;
    }
    let looks = texts.map(|text| {
        let visible: String = text
            .chars()
            .filter_map(|c| {
                if c.is_whitespace() && !c.is_control() {
                    Some(' ')
                } else {
                    (c.is_control() || !is_invisible(c)).then_some(c)
                }
            })
            .collect();
        skeleton(&visible).collect::<String>()
    });
    if looks.source != looks.target {
        return None;
    }
    // A letter looks different only by the accent that follows it.
    let accents = texts.map(|text| {
        text.chars()
            .nth(start + 1)
            .filter(|c| is_combining_mark(*c))
    });
    first = Sides::new(|side| accents[side].or(first[side]));
    // A character that takes no room stands in place of nothing.
    let takes_no_room = |c: &Option<char>| c.is_some_and(|c| is_invisible(c) && !c.is_whitespace());
    if first.iter().any(takes_no_room) {
        first = first.map(|c| c.filter(|_| takes_no_room(&c)));
    }
    let named = Side::BOTH
        .into_iter()
        .filter_map(|side| Some(format!("the {side} has {}", name_of(first[side]?))));
    Some(named.collect::<Vec<_>>().join(", and "))
}

/// Such as `U+00A0 NO-BREAK SPACE`.
fn name_of(c: char) -> String {
    let name = unicode_names2::name(c).map(|name| format!(" {name}"));
    format!("U+{:04X}{}", u32::from(c), name.unwrap_or_default())
}

/// Shows as many of a row's cells as fit in about `width` characters.
pub fn cells(cells: &IndexMap<String, Option<String>>, width: usize) -> String {
    let mut parts = Vec::new();
    let mut used = 0;
    for (name, cell) in cells {
        let part = named_cell(name, cell.as_deref());
        used += part.chars().count() + 1;
        if used > width && !parts.is_empty() {
            parts.push("…".to_owned());
            break;
        }
        parts.push(part);
    }
    parts.join(" ")
}

fn named_cell(name: &str, cell: Option<&str>) -> String {
    match cell {
        Some(text) if needs_no_quotes(text) => format!("{name}={text}"),
        other => format!("{name}={}", value(other)),
    }
}

/// Shows the key of a row, such as `order_id=O103 line=2`.
pub fn key(cells: &IndexMap<String, Option<String>>) -> String {
    const MAX_COLUMNS: usize = 6;
    let mut parts = Vec::new();
    for (name, cell) in cells.iter().take(MAX_COLUMNS) {
        parts.push(named_cell(name, cell.as_deref()));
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

    #[test]
    fn characters_are_named_only_where_the_texts_look_the_same() {
        let named =
            |source, target| super::look_alikes(Sides { source, target }).unwrap_or_default();
        assert_eq!(
            named("Paris", "P\u{430}ris"),
            "the source has U+0061 LATIN SMALL LETTER A, and the target has U+0430 CYRILLIC SMALL LETTER A"
        );
        assert_eq!(
            named("a b", "a\u{a0}b"),
            "the source has U+0020 SPACE, and the target has U+00A0 NO-BREAK SPACE"
        );
        assert_eq!(
            named("ab", "a\u{200b}b"),
            "the target has U+200B ZERO WIDTH SPACE"
        );
        assert_eq!(named("Zoë", "Zoe"), "");
        assert_eq!(named("10.5", "10.6"), "");
    }
}
