//! Texts to try, the most promising first.

use std::fmt::Write;

use indexmap::IndexSet;

use super::hints::Hints;
use super::interleave::interleave;
use super::patterns;

/// How many tokens are joined in pairs.
const MAX_PAIRED: usize = 12;
/// How many texts have each of their characters changed.
const MAX_MUTATED: usize = 40;
const MAX_MUTATED_LENGTH: usize = 48;

/// Texts that some common function takes for one another.
#[rustfmt::skip]
const NEAR_TWINS: &[&str] = &[
    "a", "b", "A", "ab", "ba", "aB", "Ab", "a b", "b a", "a  b", "a c", "a b c", "a b d", "aa",
    "", " ", "i", "ı", "İ", "i̇",
    "ß", "ss", "SS", "é", "e", "e\u{301}", "É", "ﬁ", "fi", "Σ", "σ", "ς", "Ａ", "Robert",
    "Rupert",
    "7", "07", "+7", "7.0", "7.00", "7.", " 7", "7e0", "7.4", "0x7", "-7", "8", "0", "-0", "1",
    "1,000", "1000", "1_000", "NaN", "nan",
    "true", "TRUE", "t", "yes", "Y", "y", "false", "N", "null", "NULL", "None",
    "2024-03-07", "2024-3-7", "2024/03/07", "20240307", "2024-03-07 00:00:00",
    "2024-03-07T00:00:00", "2024-03-07T01:00:00+01:00",
    "2024-03-07 09:41:27", "2024-03-07 09:41:27.0", "09:41", "09:41:00", "1 day", "24 hours",
    "1 days",
    "[1,2]", "[1, 2]", "[2,1]", r#"{"a":1}"#, r#"{"a": 1}"#, r#"{"a":2}"#, "\"a\"", "a,b",
    "b,a", "a, b", "a,a", "a,b,",
    "0a1b2c3d-0000-4000-8000-00000000abcd", "0A1B2C3D-0000-4000-8000-00000000ABCD",
    "0a1b2c3d00004000800000000000abcd",
    "a@x.com", "a@y.com", "b@x.com", "/x/a.pdf", "/y/a.pdf", "/x/b.pdf", "/x/a.txt", "%61",
    "a+b", "a%20b", "\\x61", "YQ==", "YR==", "0a", "0A",
];
/// Control characters, invisible ones, lookalikes of ASCII, and characters of several bytes.
const UNUSUAL: &str = "\t\n\r\u{1}\u{7f}\u{a0}\u{ad}\u{200b}\u{2013}\u{2019}\
    \u{201c}\u{3000}\u{feff}\u{fffd}\u{301}€中🙂";

/// Texts made of the constants of the SQL, and texts that common functions confuse.
pub fn candidates(hints: &Hints, random: &mut fastrand::Rng) -> Vec<String> {
    let mut texts: Vec<String> = hints
        .texts
        .iter()
        .cloned()
        .chain(hints.numbers.iter().map(ToString::to_string))
        .collect();
    let shaped = shaped_by_hints(hints, random);
    texts.extend(shaped.iter().cloned());
    texts.extend(NEAR_TWINS.iter().map(|text| (*text).to_owned()));
    for count in hints.counts(100_000) {
        texts.extend(around_length(count));
    }
    // A token is a text that the SQL may look for inside a value.
    let tokens: Vec<&String> = hints
        .texts
        .iter()
        .chain(shaped.iter().take(hints.texts.len() * 6))
        .collect();
    for token in &tokens {
        texts.extend(surrounded(token));
    }
    for one in tokens.iter().take(MAX_PAIRED) {
        for other in tokens.iter().take(MAX_PAIRED) {
            texts.extend(["", "a", "b"].map(|between| format!("{one}{between}{other}")));
        }
    }
    texts.extend(around_characters(hints));
    let long = [
        "abcdefghijklmnopqrstuvwxyz".to_owned(),
        "1234567890123456".to_owned(),
    ];
    for text in shaped
        .iter()
        .take(MAX_MUTATED)
        .chain(&long)
        .filter(|text| text.len() <= MAX_MUTATED_LENGTH)
    {
        texts.push(text.clone());
        texts.extend(mutations(text));
    }
    texts
}

/// Texts that fit each hint, when it is read as a pattern or as the format of a date.
fn shaped_by_hints(hints: &Hints, random: &mut fastrand::Rng) -> IndexSet<String> {
    let mut by_hint: Vec<Vec<String>> = hints
        .texts
        .iter()
        .map(|hint| patterns::matches(hint, random))
        .collect();
    by_hint.extend(hints.texts.iter().map(|hint| dates_in(hint)));
    // One text of each pattern comes first, so that every pattern is among the few that are joined
    // and mutated.
    interleave(&by_hint)
        .into_iter()
        .filter(|text| !text.is_empty())
        .collect()
}

/// Each printable, unusual or hinted character: alone, last, first and in the middle.
fn around_characters(hints: &Hints) -> Vec<String> {
    let mut texts = Vec::new();
    let in_hints = hints
        .texts
        .iter()
        .flat_map(|hint| hint.chars())
        .filter(|character| !character.is_ascii());
    for character in (' '..='~').chain(UNUSUAL.chars()).chain(in_hints.take(200)) {
        texts.extend([
            format!("{character}"),
            format!("a{character}"),
            format!("{character}a"),
            format!("a{character}b"),
        ]);
    }
    texts
}

/// Puts `token` at the start, the end and the middle of texts that differ in one place, and uses it
/// as a separator.
fn surrounded(token: &str) -> Vec<String> {
    const FRAMES: [&str; 17] = [
        "@a", "@b", "a@", "b@", "a@b", "a@c", "c@b", "@1", "1@", "1@2", "@@", "a@@b", "a@b@c",
        "a@b@d", "a@d@c", " @", "@ ",
    ];
    let mut texts: Vec<String> = FRAMES
        .iter()
        .map(|frame| frame.replace('@', token))
        .collect();
    texts.extend([token.to_uppercase(), token.to_lowercase(), "12".to_owned()]);
    texts.extend(["a", "b"].map(|last| format!("a{token}").repeat(6) + last));
    texts
}

/// Texts of about `length` that differ at their start, their middle or their end.
fn around_length(length: usize) -> Vec<String> {
    let mut texts = Vec::new();
    for length in [length - 1, length, length + 1, 2 * length + 1] {
        for filler in ["a", "1"] {
            let half = filler.repeat(length / 2);
            let rest = filler.repeat(length - length / 2);
            for marker in ["2", "3"] {
                texts.extend([
                    format!("{marker}{half}{rest}"),
                    format!("{half}{marker}{rest}"),
                    format!("{half}{rest}{marker}"),
                ]);
            }
        }
    }
    texts
}

/// `text` with one character changed, dropped or doubled.
pub fn mutations(text: &str) -> Vec<String> {
    let mut texts = Vec::new();
    for (start, character) in text.char_indices() {
        let (before, after) = (&text[..start], &text[start + character.len_utf8()..]);
        // The neighbour keeps a digit a digit, a letter a letter, and hexadecimal hexadecimal.
        let other = match character {
            '9' | 'z' | 'Z' | 'f' | 'F' => char::from(character as u8 - 1),
            _ if character.is_ascii_alphanumeric() => char::from(character as u8 + 1),
            _ => '_',
        };
        texts.extend([
            format!("{before}{other}{after}"),
            format!("{before}{after}"),
            format!("{before}{character}{character}{after}"),
        ]);
    }
    texts
}

/// A moment as `format` writes it, in capitals and as it is, if that is a pattern of `strptime`.
fn dates_in(format: &str) -> Vec<String> {
    // This is 2024-03-07 09:01:01.
    let moment = chrono::DateTime::from_timestamp(1_709_802_061, 0).unwrap_or_default();
    let mut text = String::new();
    let is_written = format.contains('%')
        && write!(text, "{}", moment.format(&format.replace("%f", "%6f"))).is_ok();
    if is_written {
        vec![text.to_uppercase(), text]
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_gives_a_date_and_its_other_spellings() {
        assert_eq!(dates_in("%d/%m/%Y")[0], "07/03/2024");
        assert!(mutations("07/03").contains(&"7/03".to_owned()));
        assert!(dates_in("100%").is_empty());
    }
}
