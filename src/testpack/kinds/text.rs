//! Kinds for text.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Family::Text;
use super::{Context, Kind, LONG_TEXT, error};
use crate::value::{Type, Value};

pub const KINDS: &[Kind] = &[
    error(
        Text,
        "trimmed",
        "A loader strips the spaces around a value",
        |value, _| change_text(value, |text| text.trim_matches(' ').to_owned()),
    ),
    error(
        Text,
        "padded",
        "A fixed-width column adds spaces at the end",
        |value, _| change_text(value, |text| format!("{text}  ")),
    ),
    error(
        Text,
        "leading-space",
        "A file written with \", \" keeps the space",
        |value, _| change_text(value, |text| format!(" {text}")),
    ),
    error(
        Text,
        "upper-cased",
        "A rule or a case-blind merge puts text in capitals",
        |value, _| change_text(value, str::to_ascii_uppercase),
    ),
    error(
        Text,
        "lower-cased",
        "An address or code is put in lower case",
        |value, _| change_text(value, str::to_ascii_lowercase),
    ),
    error(
        Text,
        "accents-stripped",
        "Text is transliterated to ASCII",
        |value, _| change_text(value, strip_accents),
    ),
    error(
        Text,
        "unicode-form",
        "A file system or driver splits letters from their accents",
        |value, _| change_text(value, |text| text.nfd().collect()),
    ),
    error(
        Text,
        "encoded-twice",
        "UTF-8 is read as Latin-1 and encoded again",
        |value, _| change_text(value, |text| text.bytes().map(char::from).collect()),
    ),
    error(
        Text,
        "emoji-to-question-mark",
        "A three-byte character set has no room for emoji",
        |value, _| change_text(value, replace_emoji),
    ),
    error(
        Text,
        "replacement-character",
        "A letter outside ASCII cannot be decoded",
        |value, _| change_text(value, replace_non_ascii),
    ),
    error(
        Text,
        "cut-at-end",
        "A long value loses its end to a limit on length",
        cut_at_end,
    ),
    error(
        Text,
        "one-character",
        "One character is damaged on the way",
        |value, _| change_text(value, damage_first_character),
    ),
    error(
        Text,
        "line-ends",
        "A transfer in text mode turns CRLF into LF",
        |value, _| change_text(value, |text| text.replace("\r\n", "\n")),
    ),
    error(
        Text,
        "line-break-to-space",
        "An export flattens lines so that a row stays on one",
        |value, _| change_text(value, |text| text.replace('\n', " ")),
    ),
    error(
        Text,
        "inner-spaces",
        "Runs of spaces are collapsed",
        |value, _| change_text(value, |text| text.replace("  ", " ")),
    ),
    error(
        Text,
        "no-break-space",
        "A no-break space becomes a plain one",
        |value, _| change_text(value, |text| text.replace('\u{a0}', " ")),
    ),
    error(
        Text,
        "doubled-quotes",
        "Quotes are escaped twice",
        |value, _| change_text(value, |text| text.replace('"', "\"\"").replace('\'', "''")),
    ),
    error(
        Text,
        "backslash-lost",
        "A backslash is taken for an escape",
        |value, _| change_text(value, |text| text.replace('\\', "")),
    ),
    error(
        Text,
        "punctuation-lost",
        "A phone number or code is stripped to its letters and digits",
        |value, _| change_text(value, |text| text.replace(['-', '.', '/'], "")),
    ),
    error(
        Text,
        "leading-zeros-lost",
        "A code is taken for a number",
        |value, _| change_text(value, strip_leading_zeros),
    ),
    error(
        Text,
        "null-to-empty",
        "CSV has one spelling for NULL and empty text",
        |value, _| value.is_null().then(|| Value::text("")),
    ),
    error(
        Text,
        "empty-to-null",
        "Oracle, and many loaders, store empty text as NULL",
        |value, _| (*value == Value::text("")).then_some(Value::Null),
    ),
    error(
        Text,
        "null-to-word",
        "NULL is printed, and loaded as the word",
        |value, _| value.is_null().then(|| Value::text("NULL")),
    ),
    error(
        Text,
        "word-to-null",
        "The word is taken for NULL",
        |value, _| (*value == Value::text("NULL")).then_some(Value::Null),
    ),
];

fn change_text(value: &Value, change: impl FnOnce(&str) -> String) -> Option<Value> {
    if let Value::Text(text) = value {
        Some(Value::Text(change(text)))
    } else {
        None
    }
}

fn strip_accents(text: &str) -> String {
    text.nfd().filter(|c| !is_combining_mark(*c)).collect()
}

/// Puts `?` for each character that takes four bytes in UTF-8.
fn replace_emoji(text: &str) -> String {
    text.chars()
        .map(|c| if c.len_utf8() == 4 { '?' } else { c })
        .collect()
}

fn replace_non_ascii(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_ascii() { c } else { '\u{fffd}' })
        .collect()
}

fn damage_first_character(text: &str) -> String {
    let mut characters = text.chars();
    match characters.next() {
        Some('q') => format!("z{}", characters.as_str()),
        Some(_) => format!("q{}", characters.as_str()),
        None => String::new(),
    }
}

/// Strips the leading zeros of a text that is two or more digits and nothing else.
fn strip_leading_zeros(text: &str) -> String {
    if text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_digit()) {
        text.trim_start_matches('0').to_owned()
    } else {
        text.to_owned()
    }
}

/// Cuts a text that reaches its type's limit on length. It loses at least one character.
fn cut_at_end(value: &Value, context: &Context) -> Option<Value> {
    let Value::Text(text) = value else {
        return None;
    };
    let limit = match context.value_type {
        Type::Text {
            length: Some(length),
            ..
        } => *length as usize,
        _ => LONG_TEXT,
    };
    let length = text.chars().count();
    if length < limit {
        return None;
    }
    let kept = limit.min(length.checked_sub(1)?);
    Some(Value::Text(text.chars().take(kept).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_character_always_changes() {
        assert_eq!(damage_first_character("été"), "qté");
        assert_eq!(damage_first_character("quay"), "zuay");
        assert_eq!(damage_first_character(""), "");
    }

    #[test]
    fn only_codes_of_digits_lose_their_zeros() {
        assert_eq!(strip_leading_zeros("007"), "7");
        assert_eq!(strip_leading_zeros("0"), "0");
        assert_eq!(strip_leading_zeros("00A"), "00A");
    }
}
