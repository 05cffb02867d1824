//! Matching names across naming styles.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// A name without its letter case and word separators.
pub fn folded(name: &str) -> String {
    name.nfc()
        .filter(|c| !matches!(c, '_' | '.') && !c.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The position of `name`: exactly, else folded where that leaves one candidate.
pub fn find<'a>(name: &str, names: impl IntoIterator<Item = &'a str> + Clone) -> Option<usize> {
    names
        .clone()
        .into_iter()
        .position(|each| each == name)
        .or_else(|| {
            let wanted = folded(name);
            let mut alike = names
                .into_iter()
                .enumerate()
                .filter(|(_, each)| folded(each) == wanted);
            alike
                .next()
                .filter(|_| alike.next().is_none())
                .map(|(index, _)| index)
        })
}

/// For each of `left`, its partner in `right`: exactly, else folded where that leaves one on each side.
pub fn pair(left: &[&str], right: &[&str]) -> Vec<Option<usize>> {
    let mut partners = vec![None; left.len()];
    pair_rest(left, right, &mut partners, str::to_owned);
    pair_rest(left, right, &mut partners, folded);
    partners
}

/// Pairs the names still unpaired whose `form` is the same and is theirs alone.
pub fn pair_rest(
    left: &[&str],
    right: &[&str],
    partners: &mut [Option<usize>],
    form: impl Fn(&str) -> String,
) {
    let mut taken = vec![false; right.len()];
    partners
        .iter()
        .flatten()
        .for_each(|&index| taken[index] = true);
    let mut groups: HashMap<String, (Vec<usize>, Vec<usize>)> = HashMap::new();
    for (index, name) in left
        .iter()
        .enumerate()
        .filter(|(index, _)| partners[*index].is_none())
    {
        groups.entry(form(name)).or_default().0.push(index);
    }
    for (index, name) in right.iter().enumerate().filter(|(index, _)| !taken[*index]) {
        groups.entry(form(name)).or_default().1.push(index);
    }
    for (lefts, rights) in groups.into_values() {
        if let (&[one], &[other]) = (&lefts[..], &rights[..]) {
            partners[one] = Some(other);
        }
    }
}

pub fn nearest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The distance takes time in the product of the lengths.
    let short = |name: &str| name.chars().take(100).collect::<String>().to_lowercase();
    let name = short(name);
    let likeness = |each: &str| strsim::normalized_damerau_levenshtein(&name, &short(each));
    valid
        .into_iter()
        .map(|each| (likeness(each), each))
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, each)| each)
}
