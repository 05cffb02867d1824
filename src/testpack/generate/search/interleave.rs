//! Merges lists of candidates, so that cutting the result short keeps the best of each.

/// The first item of every list, then the second of every list, and so on.
pub fn interleave<T: Clone>(lists: &[Vec<T>]) -> Vec<T> {
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    let mut items = Vec::new();
    for place in 0..longest {
        items.extend(lists.iter().filter_map(|list| list.get(place)).cloned());
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_take_turns_until_the_longest_ends() {
        let lists = [vec![1, 4, 6], vec![2], vec![], vec![3, 5]];
        assert_eq!(interleave(&lists), [1, 2, 3, 4, 5, 6]);
    }
}
