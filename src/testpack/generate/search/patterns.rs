//! Texts that match a regular expression or a pattern of LIKE.

use regex_syntax::hir::{Class, Hir, HirKind};

const SAMPLES: usize = 24;
const MAX_BYTES: usize = 400;
/// Of the characters that a class has, these read best in an example.
const READABLE: &str = "ab12AB09zZ -_.,/@:é";

/// Some texts that `pattern` matches, read in both ways. It gives none for a text with no special character.
pub fn matches(pattern: &str, random: &mut fastrand::Rng) -> Vec<String> {
    let mut texts = Vec::new();
    if pattern.contains(['%', '_']) {
        for (many, one) in [("", "a"), ("a", "b"), ("b", "1"), ("12", "2")] {
            texts.push(like(pattern, many, one));
        }
    }
    // Java's lookarounds become plain groups, which at least brings their text near.
    let plain = ["(?=", "(?!", "(?<=", "(?<!"]
        .iter()
        .fold(pattern.to_owned(), |plain, look| plain.replace(look, "(?:"));
    if regex_syntax::escape(pattern) != pattern
        && let Ok(tree) = regex_syntax::parse(&plain)
    {
        for _ in 0..SAMPLES {
            let mut text = String::new();
            write(&tree, random, &mut text);
            texts.push(text);
        }
    }
    texts
}

fn like(pattern: &str, many: &str, one: &str) -> String {
    let (mut text, mut characters) = (String::new(), pattern.chars());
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

fn write(tree: &Hir, random: &mut fastrand::Rng, text: &mut String) {
    match tree.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => *text += &String::from_utf8_lossy(&literal.0),
        HirKind::Class(class) => text.extend(member(class, random)),
        HirKind::Capture(group) => write(&group.sub, random, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, random, text)),
        HirKind::Alternation(choices) => {
            write(&choices[random.usize(..choices.len())], random, text)
        }
        HirKind::Repetition(repeated) => {
            let most = repeated
                .max
                .unwrap_or(u32::MAX)
                .min(repeated.min.saturating_add(2));
            for _ in 0..random.u32(repeated.min..=most) {
                let before = text.len();
                write(&repeated.sub, random, text);
                // Either could go on for very long in nested repetitions.
                if text.len() > MAX_BYTES || text.len() == before {
                    break;
                }
            }
        }
    }
}

fn member(class: &Class, random: &mut fastrand::Rng) -> Option<char> {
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
    let has = |character: &char| {
        ranges
            .iter()
            .any(|(start, end)| (start..=end).contains(&character))
    };
    let readable: Vec<char> = READABLE.chars().filter(has).collect();
    // To the engines, `\d` and `\w` have only ASCII, so other members are taken only where there is no choice.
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
            let (expression, texts) = (
                regex::Regex::new(pattern).unwrap(),
                matches(pattern, &mut fastrand::Rng::with_seed(1)),
            );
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
