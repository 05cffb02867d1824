//! Texts that match a regular expression or a pattern of LIKE.

use regex_syntax::hir::{Class, Hir, HirKind};

/// How many texts are made for a regular expression.
const SAMPLES: usize = 24;
/// A repetition stops once the text is longer than this.
const MAX_BYTES: usize = 400;
/// Of the characters that a class has, these read best in an example.
const READABLE: &str = "ab12AB09zZ -_.,/@:é";

/// Some texts that `pattern` matches, read both as a pattern of LIKE and as a regular expression.
/// A text with no special character gives none.
pub fn matches(pattern: &str, random: &mut fastrand::Rng) -> Vec<String> {
    let mut texts = Vec::new();
    if pattern.contains(['%', '_']) {
        for (many, one) in [("", "a"), ("a", "b"), ("b", "1"), ("12", "2")] {
            texts.push(like(pattern, many, one));
        }
    }
    // Java's lookarounds become plain groups, which at least brings their text near.
    let mut plain = pattern.to_owned();
    for lookaround in ["(?=", "(?!", "(?<=", "(?<!"] {
        plain = plain.replace(lookaround, "(?:");
    }
    if regex_syntax::escape(pattern) != pattern
        && let Ok(tree) = regex_syntax::parse(&plain)
    {
        for _ in 0..SAMPLES {
            let mut text = String::new();
            write_match(&tree, random, &mut text);
            texts.push(text);
        }
    }
    texts
}

/// Fills in a pattern of LIKE, with `many` for each `%` and `one` for each `_`.
fn like(pattern: &str, many: &str, one: &str) -> String {
    let mut text = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '%' => text += many,
            '_' => text += one,
            '\\' => text.extend(characters.next()),
            other => text.push(other),
        }
    }
    text
}

/// Appends to `text` a random match of `tree`.
fn write_match(tree: &Hir, random: &mut fastrand::Rng, text: &mut String) {
    match tree.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => *text += &String::from_utf8_lossy(&literal.0),
        HirKind::Class(class) => text.extend(random_member(class, random)),
        HirKind::Capture(group) => write_match(&group.sub, random, text),
        HirKind::Concat(parts) => {
            for part in parts {
                write_match(part, random, text);
            }
        }
        HirKind::Alternation(choices) => {
            write_match(&choices[random.usize(..choices.len())], random, text)
        }
        HirKind::Repetition(repeated) => {
            let max_count = repeated
                .max
                .unwrap_or(u32::MAX)
                .min(repeated.min.saturating_add(2));
            for _ in 0..random.u32(repeated.min..=max_count) {
                let before = text.len();
                write_match(&repeated.sub, random, text);
                // Nested repetitions could go on for very long, whether or not the text grows.
                if text.len() > MAX_BYTES || text.len() == before {
                    break;
                }
            }
        }
    }
}

/// Picks a character of `class`, and a readable one if it has any.
fn random_member(class: &Class, random: &mut fastrand::Rng) -> Option<char> {
    let ranges: Vec<(char, char)> = match class {
        Class::Unicode(class) => class
            .ranges()
            .iter()
            .map(|range| (range.start(), range.end()))
            .collect(),
        Class::Bytes(class) => class
            .ranges()
            .iter()
            .map(|range| (range.start().into(), range.end().into()))
            .collect(),
    };
    let is_member = |character: &char| {
        ranges
            .iter()
            .any(|(start, end)| (start..=end).contains(&character))
    };
    let readable: Vec<char> = READABLE.chars().filter(is_member).collect();
    // To the engines, `\d` and `\w` have only ASCII, so other members are taken only where there is
    // no choice.
    if !readable.is_empty() {
        return random.choice(readable);
    }
    let (start, end) = *random.choice(&ranges[..ranges.len().min(4)])?;
    Some(if random.bool() || start == '\0' {
        end
    } else {
        start
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sample_matches_its_expression() {
        for pattern in [
            r"^(Mr|Mrs|Dr)\.? ",
            r"\d{12}(\d{4})",
            r"[\x00-\x1f]",
            r"[^\x20-\x7e]+$",
            r"\+[^@]*@",
        ] {
            let expression = regex::Regex::new(pattern).unwrap();
            let texts = matches(pattern, &mut fastrand::Rng::with_seed(1));
            assert!(
                texts.len() == SAMPLES && texts.iter().all(|text| expression.is_match(text)),
                "{pattern}: {texts:?}"
            );
        }
        assert!(
            matches("((a{1000}){1000}){1000}", &mut fastrand::Rng::with_seed(1))[0].len()
                < 2 * MAX_BYTES
        );
    }

    #[test]
    fn the_wildcards_of_like_are_filled_unless_escaped() {
        assert_eq!(like(r"%\_test_%", "a", "b"), "a_testba");
    }
}
