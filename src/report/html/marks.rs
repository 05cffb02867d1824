//! A finding's two values, with the characters that differ marked.

use crate::base::{REDACTED, Sides};
use crate::compare::Finding;
use crate::report::show::{self, common_length, ellipsis};

/// How many characters are shown on each side of a difference.
const CONTEXT: usize = 30;

/// How many characters of the difference itself are shown.
const MAX_MARKED: usize = 120;

/// A value in three parts: what comes before the difference, the difference, and what follows it.
pub type MarkedValue = [String; 3];

/// Marks what lies between the common start and the common end of a finding's values. If one is
/// NULL, they are redacted, or they are parts of nested values, each is marked whole.
pub fn marked(finding: &Finding) -> Sides<MarkedValue> {
    let texts = match show::values_of(finding).both() {
        Some(texts) if texts.source != REDACTED && finding.at_path.is_none() => texts,
        _ => return show::differing(finding).map(|value| [String::new(), value, String::new()]),
    };
    let chars = texts.map(|text| text.chars().collect::<Vec<char>>());
    let prefix = common_length(chars.source.iter(), chars.target.iter());
    let suffix = common_length(
        chars.source[prefix..].iter().rev(),
        chars.target[prefix..].iter().rev(),
    );
    chars.map(|chars| split_value(&chars, prefix, suffix))
}

/// Splits a value after its first `prefix` characters and before its last `suffix`. Each part is
/// shortened if it is long, and the outer two get the quotes.
fn split_value(chars: &[char], prefix: usize, suffix: usize) -> MarkedValue {
    let (middle, end) = chars[prefix..].split_at(chars.len() - prefix - suffix);
    let before = escaped(&chars[prefix.saturating_sub(CONTEXT)..prefix]);
    let difference = escaped(&middle[..middle.len().min(MAX_MARKED)]);
    let after = escaped(&end[..suffix.min(CONTEXT)]);
    [
        format!("{}\"{before}", ellipsis(prefix > CONTEXT)),
        difference + ellipsis(middle.len() > MAX_MARKED),
        format!("{after}\"{}", ellipsis(suffix > CONTEXT)),
    ]
}

fn escaped(chars: &[char]) -> String {
    show::unquoted(&chars.iter().collect::<String>())
}
