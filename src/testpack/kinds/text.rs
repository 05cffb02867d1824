//! Kinds for text.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Family::Text;
use super::{Kind, error};
use crate::value::Value;

pub const KINDS: &[Kind] = &[
    error(
        Text,
        "trimmed",
        "A loader strips the spaces around a value",
        |value, _| text(value, |text| text.trim_matches(' ').to_owned()),
    ),
    error(
        Text,
        "padded",
        "A fixed-width column adds spaces at the end",
        |value, _| text(value, |text| format!("{text}  ")),
    ),
    error(
        Text,
        "leading-space",
        "A file written with \", \" keeps the space",
        |value, _| text(value, |text| format!(" {text}")),
    ),
    error(
        Text,
        "upper-cased",
        "A rule or a case-blind merge puts text in capitals",
        |value, _| text(value, str::to_ascii_uppercase),
    ),
    error(
        Text,
        "lower-cased",
        "An address or code is put in lower case",
        |value, _| text(value, str::to_ascii_lowercase),
    ),
    error(
        Text,
        "accents-stripped",
        "Text is transliterated to ASCII",
        |value, _| {
            text(value, |text| {
                text.nfd().filter(|c| !is_combining_mark(*c)).collect()
            })
        },
    ),
    error(
        Text,
        "unicode-form",
        "A file system or driver splits letters from their accents",
        |value, _| text(value, |text| text.nfd().collect()),
    ),
    error(
        Text,
        "encoded-twice",
        "UTF-8 is read as Latin-1 and encoded again",
        |value, _| text(value, |text| text.bytes().map(char::from).collect()),
    ),
    error(
        Text,
        "emoji-to-question-mark",
        "A three-byte character set has no room for emoji",
        |value, _| {
            text(value, |text| {
                text.chars()
                    .map(|c| if c.len_utf8() == 4 { '?' } else { c })
                    .collect()
            })
        },
    ),
    error(
        Text,
        "replacement-character",
        "A letter outside ASCII cannot be decoded",
        |value, _| {
            text(value, |text| {
                text.chars()
                    .map(|c| if c.is_ascii() { c } else { '\u{fffd}' })
                    .collect()
            })
        },
    ),
    error(
        Text,
        "cut-at-end",
        "A long value loses its end to a limit on length",
        |value, context| {
            let longest = if let crate::value::Type::Text {
                length: Some(length),
                ..
            } = context.value_type
            {
                *length as usize
            } else {
                super::LONG_TEXT
            };
            let Value::Text(text) = value else {
                return None;
            };
            let length = text.chars().count();
            (length >= longest)
                .then(|| Value::Text(text.chars().take(longest.min(length - 1)).collect()))
        },
    ),
    error(
        Text,
        "one-character",
        "One character is damaged on the way",
        |value, _| {
            text(value, |text| {
                text.chars()
                    .enumerate()
                    .map(|(place, c)| {
                        if place > 0 {
                            c
                        } else if c == 'q' {
                            'z'
                        } else {
                            'q'
                        }
                    })
                    .collect()
            })
        },
    ),
    error(
        Text,
        "line-ends",
        "A transfer in text mode turns CRLF into LF",
        |value, _| text(value, |text| text.replace("\r\n", "\n")),
    ),
    error(
        Text,
        "line-break-to-space",
        "An export flattens lines so that a row stays on one",
        |value, _| text(value, |text| text.replace('\n', " ")),
    ),
    error(
        Text,
        "inner-spaces",
        "Runs of spaces are collapsed",
        |value, _| text(value, |text| text.replace("  ", " ")),
    ),
    error(
        Text,
        "no-break-space",
        "A no-break space becomes a plain one",
        |value, _| text(value, |text| text.replace('\u{a0}', " ")),
    ),
    error(
        Text,
        "doubled-quotes",
        "Quotes are escaped twice",
        |value, _| text(value, |text| text.replace('"', "\"\"").replace('\'', "''")),
    ),
    error(
        Text,
        "backslash-lost",
        "A backslash is taken for an escape",
        |value, _| text(value, |text| text.replace('\\', "")),
    ),
    error(
        Text,
        "punctuation-lost",
        "A phone number or code is stripped to its letters and digits",
        |value, _| text(value, |text| text.replace(['-', '.', '/'], "")),
    ),
    error(
        Text,
        "leading-zeros-lost",
        "A code is taken for a number",
        |value, _| {
            text(value, |text| {
                if text.bytes().all(|byte| byte.is_ascii_digit()) && text.len() > 1 {
                    text.trim_start_matches('0')
                } else {
                    text
                }
                .to_owned()
            })
        },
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

fn text(value: &Value, change: impl FnOnce(&str) -> String) -> Option<Value> {
    if let Value::Text(text) = value {
        Some(Value::Text(change(text)))
    } else {
        None
    }
}
