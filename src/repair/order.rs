//! Putting things after those that they depend on.

/// Every position in `needs`, each after the positions that it lists. Otherwise the order is kept.
///
/// A circle is broken somewhere. The server then accepts the rows if its constraints can be deferred.
pub fn after_their_needs(needs: &[Vec<usize>]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; needs.len()];
    // A chain of rows may be too long for recursion.
    let mut path = Vec::new();
    for start in 0..needs.len() {
        if !std::mem::replace(&mut is_seen[start], true) {
            path.push((start, needs[start].iter()));
        }
        while let Some((position, unvisited)) = path.last_mut() {
            if let Some(&next) = unvisited.find(|next| !is_seen[**next]) {
                is_seen[next] = true;
                path.push((next, needs[next].iter()));
            } else {
                order.push(*position);
                path.pop();
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::after_their_needs;

    #[test]
    fn each_comes_once_and_after_what_it_needs() {
        assert_eq!(
            after_their_needs(&[vec![2], vec![], vec![1, 2], vec![]]),
            [1, 2, 0, 3]
        );
        assert_eq!(after_their_needs(&[vec![1], vec![0]]), [1, 0]);
    }

    #[test]
    fn a_long_chain_does_not_overflow_the_stack() {
        let needs: Vec<Vec<usize>> = (0..200_000)
            .map(|place| vec![(place + 1).min(199_999)])
            .collect();
        assert_eq!(after_their_needs(&needs)[..2], [199_999, 199_998]);
    }
}
