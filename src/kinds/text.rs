//! Kinds for text.

use encoding_rs::{WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Family::Text;
use super::hypothesis::{Hypothesis, Pair, Strength, Term};
use super::{Context, Kind, LONG_TEXT, error};
use crate::base::{RedactableText, Side, count};
use crate::value::{Type, Value};

pub const KINDS: &[Kind] = &[
    error(
        Text,
        "trimmed",
        "A loader strips the spaces around a value",
        |value, _| change_text(value, |text| text.trim_matches(' ').to_owned()),
    )
    .fitted(fit_trimmed),
    error(
        Text,
        "padded",
        "A fixed-width column adds spaces at the end",
        |value, _| change_text(value, |text| format!("{text}  ")),
    )
    .fitted(fit_padded),
    error(
        Text,
        "leading-space",
        "A file written with \", \" keeps the space",
        |value, _| change_text(value, |text| format!(" {text}")),
    )
    .fitted(fit_leading_space),
    error(
        Text,
        "upper-cased",
        "A rule or a case-blind merge puts text in capitals",
        |value, _| change_text(value, str::to_ascii_uppercase),
    )
    .fitted(|_| {
        recased(
            "The text is in upper case",
            str::to_ascii_uppercase,
            str::to_uppercase,
        )
    }),
    error(
        Text,
        "lower-cased",
        "An address or code is put in lower case",
        |value, _| change_text(value, str::to_ascii_lowercase),
    )
    .fitted(|_| {
        recased(
            "The text is in lower case",
            str::to_ascii_lowercase,
            str::to_lowercase,
        )
    }),
    error(
        Text,
        "accents-stripped",
        "Text is transliterated to ASCII",
        |value, _| change_text(value, strip_accents),
    )
    .shows("The accents are stripped"),
    error(
        Text,
        "unicode-form",
        "A file system or driver splits letters from their accents",
        |value, _| change_text(value, |text| text.nfd().collect()),
    )
    .fitted(fit_unicode_form),
    error(
        Text,
        "encoded-twice",
        "UTF-8 is read as Latin-1 and encoded again",
        |value, _| change_text(value, |text| text.bytes().map(char::from).collect()),
    )
    .fitted(fit_encoded_twice),
    error(
        Text,
        "emoji-to-question-mark",
        "A three-byte character set has no room for emoji",
        |value, _| change_text(value, replace_emoji),
    )
    .fitted(fit_emoji),
    error(
        Text,
        "replacement-character",
        "A letter outside ASCII cannot be decoded",
        |value, _| change_text(value, replace_non_ascii),
    )
    .fitted(fit_replaced),
    error(
        Text,
        "cut-at-end",
        "A long value loses its end to a limit on length",
        cut_at_end,
    )
    .fitted(fit_cut),
    error(
        Text,
        "one-character",
        "One character is damaged on the way",
        |value, _| change_text(value, damage_first_character),
    )
    .fitted(fit_one_character),
    error(
        Text,
        "line-ends",
        "A transfer in text mode turns CRLF into LF",
        |value, _| change_text(value, |text| text.replace("\r\n", "\n")),
    )
    .fitted(fit_line_ends),
    error(
        Text,
        "line-break-to-space",
        "An export flattens lines so that a row stays on one",
        |value, _| change_text(value, |text| text.replace('\n', " ")),
    )
    .fitted(fit_line_breaks),
    error(
        Text,
        "inner-spaces",
        "Runs of spaces are collapsed",
        |value, _| change_text(value, |text| text.replace("  ", " ")),
    )
    .fitted(fit_inner_spaces),
    error(
        Text,
        "no-break-space",
        "A no-break space becomes a plain one",
        |value, _| change_text(value, |text| text.replace('\u{a0}', " ")),
    )
    .shows("No-break spaces became plain ones"),
    error(
        Text,
        "doubled-quotes",
        "Quotes are escaped twice",
        |value, _| change_text(value, |text| text.replace('"', "\"\"").replace('\'', "''")),
    )
    .fitted(fit_doubled_quotes),
    error(
        Text,
        "backslash-lost",
        "A backslash is taken for an escape",
        |value, _| change_text(value, |text| text.replace('\\', "")),
    )
    .fitted(fit_backslashes),
    error(
        Text,
        "punctuation-lost",
        "A phone number or code is stripped to its letters and digits",
        |value, _| change_text(value, |text| text.replace(['-', '.', '/'], "")),
    )
    .fitted(fit_punctuation),
    error(
        Text,
        "leading-zeros-lost",
        "A code is taken for a number",
        |value, _| change_text(value, strip_leading_zeros),
    )
    .fitted(fit_leading_zeros),
    error(
        Text,
        "null-to-empty",
        "CSV has one spelling for NULL and empty text",
        |value, _| value.is_null().then(|| Value::text("")),
    )
    .fitted(fit_null_to_empty),
    error(
        Text,
        "empty-to-null",
        "Oracle, and many loaders, store empty text as NULL",
        |value, _| (*value == Value::text("")).then_some(Value::Null),
    )
    .fitted(fit_empty_to_null),
    error(
        Text,
        "null-to-word",
        "NULL is printed, and loaded as the word",
        |value, _| value.is_null().then(|| Value::text("NULL")),
    )
    .fitted(fit_null_to_word),
    error(
        Text,
        "word-to-null",
        "The word is taken for NULL",
        |value, _| (*value == Value::text("NULL")).then_some(Value::Null),
    )
    .fitted(fit_word_to_null),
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
    text.replace(is_emoji, "?")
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

/// What exports commonly write for NULL.
const NULL_MARKS: [&str; 9] = [
    "\\N", "NULL", "null", "(null)", "NA", "N/A", "None", "nan", "NaN",
];

/// The target holds what `change` makes of the source's text.
fn changed(
    summary: impl Into<RedactableText>,
    change: impl Fn(&str) -> String + Send + Sync + 'static,
) -> Hypothesis {
    Hypothesis::change(summary, move |value| change_text(value, &change))
}

/// The source's text and the target's stand in a relation.
fn related(summary: &str, holds: fn(&str, &str) -> bool) -> Hypothesis {
    Hypothesis::relation(summary, move |pair| {
        pair.texts()
            .is_some_and(|(source, target)| holds(source, target))
    })
}

fn fit_trimmed(_: &Pair) -> Vec<Hypothesis> {
    let hypotheses = [
        changed("The white space around the text is trimmed", |text| {
            text.trim().to_owned()
        }),
        changed("The spaces around the text are trimmed", |text| {
            text.trim_matches(' ').to_owned()
        }),
        changed("The spaces at the end of the text are trimmed", |text| {
            text.trim_end_matches(' ').to_owned()
        }),
        changed("The spaces at the start of the text are trimmed", |text| {
            text.trim_start_matches(' ').to_owned()
        }),
    ];
    hypotheses
        .map(|hypothesis| hypothesis.allowed_by([Term::Trim]))
        .into()
}

fn fit_padded(_: &Pair) -> Vec<Hypothesis> {
    let is_padded = |source: &str, target: &str| {
        target
            .strip_prefix(source)
            .is_some_and(|rest| rest.trim().is_empty())
    };
    vec![related("The target has white space added at its end", is_padded).allowed_by([Term::Trim])]
}

fn fit_leading_space(_: &Pair) -> Vec<Hypothesis> {
    let is_indented = |source: &str, target: &str| {
        target.starts_with(char::is_whitespace)
            && target.len() > source.len()
            && target.trim() == source.trim()
    };
    vec![
        related("The target has white space added at its start", is_indented)
            .allowed_by([Term::Trim]),
    ]
}

/// Some servers change the case of every letter, and others only that of ASCII.
fn recased(summary: &str, ascii: fn(&str) -> String, all: fn(&str) -> String) -> Vec<Hypothesis> {
    let hypotheses = [
        changed(summary, all),
        changed(format!("{summary}, but for letters outside ASCII"), ascii),
    ];
    hypotheses
        .map(|hypothesis| hypothesis.allowed_by([Term::IgnoreCase]))
        .into()
}

fn fit_unicode_form(_: &Pair) -> Vec<Hypothesis> {
    vec![
        changed("Letters are split from their accents (NFD)", |text| {
            text.nfd().collect()
        }),
        changed("Letters are joined with their accents (NFC)", |text| {
            text.nfc().collect()
        }),
    ]
}

fn fit_encoded_twice(_: &Pair) -> Vec<Hypothesis> {
    let mut hypotheses = vec![changed("UTF-8 was decoded as Latin-1", |text| {
        text.bytes().map(char::from).collect()
    })];
    for encoding in [WINDOWS_1252, WINDOWS_1250, WINDOWS_1251] {
        hypotheses.push(changed(
            format!("UTF-8 was decoded as {}", encoding.name()),
            move |text| {
                encoding
                    .decode_without_bom_handling(text.as_bytes())
                    .0
                    .into_owned()
            },
        ));
    }
    hypotheses.push(related(
        "Text that was encoded twice in the source is mended",
        |source, target| {
            source
                == WINDOWS_1252
                    .decode_without_bom_handling(target.as_bytes())
                    .0
        },
    ));
    hypotheses
}

fn is_emoji(c: char) -> bool {
    c.len_utf8() == 4
}

fn fit_emoji(_: &Pair) -> Vec<Hypothesis> {
    let marks = ["?", "??", "????"];
    marks
        .map(|marks| {
            changed(format!("Each emoji became {marks}"), move |text| {
                text.replace(is_emoji, marks)
            })
        })
        .into()
}

fn fit_replaced(_: &Pair) -> Vec<Hypothesis> {
    let outside_latin_1 = |c: char| WINDOWS_1252.encode(c.encode_utf8(&mut [0; 4])).2;
    let bytewise = |text: &str| {
        text.bytes()
            .map(|byte| {
                if byte.is_ascii() {
                    char::from(byte)
                } else {
                    '\u{fffd}'
                }
            })
            .collect()
    };
    vec![
        changed(
            "Each letter outside ASCII became the replacement character",
            replace_non_ascii,
        ),
        changed(
            "Each byte outside ASCII became the replacement character",
            bytewise,
        ),
        changed("Each letter outside ASCII became ?", |text| {
            text.replace(|c: char| !c.is_ascii(), "?")
        })
        .with_strength(Strength::Plausible),
        changed("Each letter outside Latin-1 became ?", move |text| {
            text.replace(outside_latin_1, "?")
        })
        .with_strength(Strength::Plausible),
        changed("Letters outside ASCII are dropped", |text| {
            text.replace(|c: char| !c.is_ascii(), "")
        })
        .with_strength(Strength::Plausible),
    ]
}

fn fit_cut(pair: &Pair) -> Vec<Hypothesis> {
    let Some((source, target)) = pair.texts() else {
        return Vec::new();
    };
    if target.is_empty() || !source.starts_with(target) {
        return Vec::new();
    }
    let characters = target.chars().count();
    let at_characters = changed(
        format!(
            "The text is cut at {}",
            count(characters as u64, "character")
        ),
        move |text| text.chars().take(characters).collect(),
    );
    let mut hypotheses = vec![at_characters.with_strength(Strength::Plausible)];
    // A limit in bytes keeps whole characters, so it may lie a little past the target's end.
    for bytes in target.len()..source.ceil_char_boundary(target.len() + 1) {
        let at_bytes = changed(
            format!("The text is cut at {}", count(bytes as u64, "byte")),
            move |text| text[..text.floor_char_boundary(bytes)].to_owned(),
        );
        hypotheses.push(at_bytes.with_strength(Strength::Plausible));
    }
    let is_cut = |source: &str, target: &str| !target.is_empty() && source.starts_with(target);
    hypotheses.push(
        related("The text is cut short, at no one length", is_cut)
            .with_strength(Strength::LastResort),
    );
    hypotheses
}

fn fit_one_character(_: &Pair) -> Vec<Hypothesis> {
    let differs_once = |source: &str, target: &str| {
        let length = source.chars().count();
        length > 1
            && length == target.chars().count()
            && source
                .chars()
                .zip(target.chars())
                .filter(|(one, other)| one != other)
                .count()
                == 1
    };
    vec![related("One character is changed", differs_once).with_strength(Strength::LastResort)]
}

fn fit_line_ends(_: &Pair) -> Vec<Hypothesis> {
    vec![
        changed("CRLF became LF", |text| text.replace("\r\n", "\n")),
        changed("LF became CRLF", |text| {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        }),
    ]
}

fn fit_line_breaks(_: &Pair) -> Vec<Hypothesis> {
    vec![
        changed("Line breaks became spaces", |text| {
            text.replace("\r\n", " ").replace('\n', " ")
        }),
        changed("Line feeds became spaces", |text| text.replace('\n', " ")),
        changed("Line breaks and tabs became spaces", |text| {
            text.replace(['\r', '\n', '\t'], " ")
        }),
    ]
}

fn fit_inner_spaces(_: &Pair) -> Vec<Hypothesis> {
    vec![related("Runs of spaces are shortened", |source, target| {
        let words = |text| str::split(text, ' ').filter(|word| !word.is_empty());
        source.trim() != target.trim()
            && source.len() > target.len()
            && words(source).eq(words(target))
    })]
}

fn fit_doubled_quotes(_: &Pair) -> Vec<Hypothesis> {
    vec![
        changed("Quotes are doubled", |text| {
            text.replace('"', "\"\"").replace('\'', "''")
        }),
        changed("Single quotes are doubled", |text| text.replace('\'', "''")),
        changed("Double quotes are doubled", |text| {
            text.replace('"', "\"\"")
        }),
    ]
}

fn fit_backslashes(_: &Pair) -> Vec<Hypothesis> {
    let unescaped = |text: &str| {
        text.replace("\\n", "\n")
            .replace("\\t", "\t")
            .replace("\\r", "\r")
            .replace('\\', "")
    };
    vec![
        changed("Backslashes are lost", |text| text.replace('\\', "")),
        changed("Backslashes were taken for escapes", unescaped),
        changed("Backslashes are doubled", |text| text.replace('\\', "\\\\")),
    ]
}

fn fit_punctuation(_: &Pair) -> Vec<Hypothesis> {
    vec![
        related("Punctuation is lost", |source, target| {
            let mut kept = target.chars().peekable();
            let mut lost = source.chars().filter(|c| kept.next_if_eq(c).is_none());
            let is_only_punctuation = lost.all(|c| c.is_ascii_punctuation() || c == ' ');
            let marks = |text: &str| text.chars().filter(char::is_ascii_punctuation).count();
            is_only_punctuation && kept.next().is_none() && marks(source) > marks(target)
        })
        .with_strength(Strength::Broad),
    ]
}

fn fit_leading_zeros(_: &Pair) -> Vec<Hypothesis> {
    // A column of codes may have become one of numbers.
    vec![
        Hypothesis::relation("The leading zeros are lost", |pair| {
            let Value::Text(source) = pair.source else {
                return false;
            };
            let is_code =
                source.starts_with('0') && source.bytes().all(|byte| byte.is_ascii_digit());
            if !is_code || pair.target.is_null() {
                return false;
            }
            // A data frame makes floats of them.
            let target = pair.target.to_string();
            let target = target.strip_suffix(".0").unwrap_or(&target);
            target.len() < source.len()
                && source.trim_start_matches('0') == target.trim_start_matches('0')
        })
        .allowed_by([Term::ReadAs(
            "integer",
            Some((Side::Source, "padded".to_owned())),
        )]),
    ]
}

fn fit_null_to_empty(_: &Pair) -> Vec<Hypothesis> {
    vec![
        Hypothesis::change("NULL became empty text", |value| {
            value.is_null().then(|| Value::text(""))
        })
        .allowed_by([Term::NullIsEmpty]),
    ]
}

fn fit_empty_to_null(_: &Pair) -> Vec<Hypothesis> {
    vec![
        Hypothesis::change("Empty text became NULL", |value| {
            (*value == Value::text("")).then_some(Value::Null)
        })
        .allowed_by([Term::NullIsEmpty]),
    ]
}

fn null_mark(value: &Value) -> Option<&'static str> {
    NULL_MARKS
        .into_iter()
        .find(|mark| matches!(value, Value::Text(text) if text == mark))
}

fn fit_null_to_word(pair: &Pair) -> Vec<Hypothesis> {
    let Some(mark) = null_mark(pair.target) else {
        return Vec::new();
    };
    let summary = pair.saying("NULL became the text ", mark, "");
    // `N/A` is a placeholder first, which is why this gives way.
    let strength = if mark == "N/A" {
        Strength::Plausible
    } else {
        Strength::Evident
    };
    vec![
        Hypothesis::change(summary, move |value| {
            value.is_null().then(|| Value::text(mark))
        })
        .with_strength(strength)
        .allowed_by([
            Term::NullMark(Side::Target, mark),
            Term::NullIs(Value::text(mark)),
        ]),
    ]
}

fn fit_word_to_null(pair: &Pair) -> Vec<Hypothesis> {
    let Some(mark) = null_mark(pair.source).filter(|mark| *mark != "N/A") else {
        return Vec::new();
    };
    let summary = pair.saying("The text ", mark, " became NULL");
    vec![
        Hypothesis::change(summary, move |value| {
            (*value == Value::text(mark)).then_some(Value::Null)
        })
        .allowed_by([Term::NullMark(Side::Source, mark)]),
    ]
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
