//! Showing users' text so that it stays text, and so that two different values never look alike.

use unicode_general_category::{GeneralCategory as Category, get_general_category};

use crate::base::{REDACTED, Sides};
use crate::compare::Finding;

/// Longer values are shown around their first difference.
const MAX_SHOWN: usize = 48;

/// Whether a character moves the cursor, changes direction or cannot be seen.
fn is_invisible(c: char) -> bool {
    use Category::*;
    let blank_letters = matches!(
        c,
        '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}' | '\u{34f}' | '\u{fe00}'
            ..='\u{fe0f}'
    );
    let category = get_general_category(c);
    blank_letters
        || c != ' '
            && matches!(
                category,
                Control
                    | Format
                    | SpaceSeparator
                    | LineSeparator
                    | ParagraphSeparator
                    | Unassigned
                    | PrivateUse
            )
}

fn escaped(c: char) -> String {
    match c {
        '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ => c.escape_unicode().to_string(),
    }
}

/// `text` with what is invisible spelled out.
pub fn inert(text: &str) -> String {
    text.chars()
        .map(|c| {
            if is_invisible(c) {
                escaped(c)
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// JSON escapes only the first 32 controls. A terminal also obeys others.
pub fn inert_json(json: &str) -> String {
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json.to_owned();
    }
    let obeyed = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    json.chars()
        .fold(String::with_capacity(json.len()), |mut out, c| {
            if obeyed(c) {
                out += &format!("\\u{:04x}", u32::from(c))
            } else {
                out.push(c)
            }
            out
        })
}

/// Text as it stands between quotes. An accent that is a character of its own is spelled out.
pub fn unquoted(text: &str) -> String {
    let show = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\u{300}'..='\u{36f}' => escaped(c),
        _ if is_invisible(c) => escaped(c),
        _ => c.to_string(),
    };
    text.chars().map(show).collect()
}

fn excerpt(value: Option<&str>, from: usize) -> String {
    match value {
        None => "NULL".to_owned(),
        Some(REDACTED) => REDACTED.to_owned(),
        Some(text) => {
            let from = if text.chars().nth(MAX_SHOWN).is_some() {
                from
            } else {
                0
            };
            let part: String = text.chars().skip(from).take(MAX_SHOWN).collect();
            let more = text.chars().nth(from + MAX_SHOWN).is_some();
            format!(
                "{}\"{}\"{}",
                if from > 0 { "…" } else { "" },
                unquoted(&part),
                if more { "…" } else { "" }
            )
        }
    }
}

pub fn value(value: Option<&str>) -> String {
    excerpt(value, 0)
}

pub fn pair(values: Sides<Option<&str>>) -> Sides<String> {
    let alike = values.both().map_or(0, |texts| {
        texts
            .source
            .chars()
            .zip(texts.target.chars())
            .take_while(|(one, other)| one == other)
            .count()
    });
    values.map(|value| excerpt(value, alike.saturating_sub(MAX_SHOWN / 3)))
}

/// `order_id=O103`
pub fn key(finding: &Finding) -> String {
    const MAX_COLUMNS: usize = 6;
    let plain = |text: &str| {
        !text.is_empty()
            && text != "NULL"
            && text.len() <= MAX_SHOWN
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    let cell = |(name, text): (&String, &Option<String>)| {
        format!(
            "{name}={}",
            text.clone()
                .filter(|text| plain(text))
                .unwrap_or_else(|| value(text.as_deref()))
        )
    };
    let cells: Vec<String> = finding.key.iter().take(MAX_COLUMNS).map(cell).collect();
    cells.join(" ")
        + if finding.key.len() > MAX_COLUMNS {
            " …"
        } else {
            ""
        }
}

/// `value order_id=O103 amount`
pub fn finding(finding: &Finding) -> String {
    let table = finding
        .table
        .as_ref()
        .map_or(String::new(), |table| format!("in {table}"));
    let parts = [
        finding.kind.name().to_owned(),
        table,
        key(finding),
        finding.column.clone().unwrap_or_default(),
    ];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
