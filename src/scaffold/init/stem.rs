//! Reducing a name to a stem, so that `tbl_Categories` and `category` can be paired.

use crate::base::names;

/// Plural endings and their singulars. The first that fits is used, so `ss` keeps the last letter
/// of `address`.
const PLURALS: [(&str, &str); 6] = [
    ("ies", "y"),
    ("sses", "ss"),
    ("ches", "ch"),
    ("xes", "x"),
    ("ss", "ss"),
    ("s", ""),
];

/// Returns `name` without its letter case, its separators, a leading `tbl` or a plural ending.
pub fn stem(name: &str) -> String {
    let lower = name.to_lowercase();
    let unprefixed = lower.strip_prefix("tbl").unwrap_or(&lower);
    let folded = names::folded(&unprefixed.replace('-', ""));
    for (plural, singular) in PLURALS {
        if let Some(start) = folded.strip_suffix(plural) {
            return format!("{start}{singular}");
        }
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::stem;

    #[test]
    fn naming_styles_share_a_stem() {
        assert_eq!(stem("tbl_Categories"), "category");
        assert_eq!(stem("order-items"), "orderitem");
        assert_eq!(stem("addresses"), "address");
        assert_eq!(stem("address"), "address");
    }
}
