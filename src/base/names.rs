//! Matching names across naming styles, so that `first_name` finds `FirstName`.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// A name without its letter case and word separators: `First_Name` gives `firstname`.
pub fn folded(name: &str) -> String {
    name.nfc()
        .filter(|c| !matches!(c, '_' | '.') && !c.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Whether `sql` has `name` as a whole word. A name of several words may be anywhere in it.
///
/// The SQL is not parsed, so this may be true of a name that it does not use, but never the reverse.
pub fn is_mentioned(name: &str, sql: &str) -> bool {
    let wanted = folded(name);
    if name.chars().all(is_word_character) && name.is_ascii() {
        sql.split(|c: char| !is_word_character(c))
            .any(|word| folded(word) == wanted)
            || quoted_words(sql).any(|word| folded(word) == wanted)
    } else {
        folded(&sql.replace('"', "")).contains(&wanted.replace('"', ""))
    }
}

/// What stands between each two quotes of a kind that SQL puts around names.
fn quoted_words(sql: &str) -> impl Iterator<Item = &str> {
    sql.split(['"', '`'])
}

pub fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The position of `name` among `names`.
///
/// An exact match wins. Failing that, a [`folded`] match counts if it is the only one.
pub fn find<'a>(name: &str, names: impl IntoIterator<Item = &'a str> + Clone) -> Option<usize> {
    let exact = names.clone().into_iter().position(|other| other == name);
    if exact.is_some() {
        return exact;
    }
    let wanted = folded(name);
    let mut found = None;
    for (index, other) in names.into_iter().enumerate() {
        if folded(other) == wanted {
            if found.is_some() {
                return None;
            }
            found = Some(index);
        }
    }
    found
}

/// For each name in `left`, the position of its partner in `right`.
///
/// Exact matches pair first. The rest pair by their [`folded`] names, where that leaves one
/// candidate on each side.
pub fn pair(left: &[&str], right: &[&str]) -> Vec<Option<usize>> {
    let mut partners = vec![None; left.len()];
    pair_rest(left, right, &mut partners, str::to_owned);
    pair_rest(left, right, &mut partners, folded);
    partners
}

/// Adds to `partners` the unpaired names that have the same `form`.
///
/// Two names pair only if no other unpaired name, on either side, has that form too.
pub fn pair_rest(
    left: &[&str],
    right: &[&str],
    partners: &mut [Option<usize>],
    form: impl Fn(&str) -> String,
) {
    let mut taken = vec![false; right.len()];
    for &index in partners.iter().flatten() {
        taken[index] = true;
    }
    // For each form, the positions in `left` and in `right` of the unpaired names that have it.
    let mut groups: HashMap<String, (Vec<usize>, Vec<usize>)> = HashMap::new();
    for (index, name) in left.iter().enumerate() {
        if partners[index].is_none() {
            groups.entry(form(name)).or_default().0.push(index);
        }
    }
    for (index, name) in right.iter().enumerate() {
        if !taken[index] {
            groups.entry(form(name)).or_default().1.push(index);
        }
    }
    for (lefts, rights) in groups.into_values() {
        if let (&[left_index], &[right_index]) = (&lefts[..], &rights[..]) {
            partners[left_index] = Some(right_index);
        }
    }
}

/// The name in `valid` that is most like `name`, to suggest in an error. The first wins a tie.
pub fn nearest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // An edit distance takes time in the product of the two lengths, so long names are cut.
    let shortened = |name: &str| name.chars().take(100).collect::<String>().to_lowercase();
    let name = shortened(name);
    let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&name, &shortened(other));
    // Of equal items, `min_by` gives the first and `max_by` the last, so the order is reversed.
    valid
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate))
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::{find, is_mentioned, pair};

    #[test]
    fn sql_mentions_a_name_only_as_a_whole_word() {
        assert!(is_mentioned("lastname", "upper(Last_Name)"));
        assert!(!is_mentioned("name", "upper(surname)"));
        assert!(is_mentioned("last name", "upper(\"last name\")"));
        assert!(is_mentioned("last_name", "upper(\"last name\")"));
    }

    #[test]
    fn a_folded_match_has_to_be_the_only_one() {
        assert_eq!(find("user_id", ["id", "UserId"]), Some(1));
        assert_eq!(find("user_id", ["userid", "UserId"]), None);
        assert_eq!(find("user_id", ["UserId", "user_id"]), Some(1));
    }

    #[test]
    fn exact_names_pair_before_folded_ones() {
        assert_eq!(
            pair(&["a_b", "ab", "c"], &["ab", "AB"]),
            [Some(1), Some(0), None]
        );
    }
}
