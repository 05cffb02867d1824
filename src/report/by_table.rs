//! Groups a result's cases, proofs or blind spots by table.
//!
//! A result keeps each of these in one flat list, with hundreds of cases for each table. Grouping
//! the list once saves scanning all of it for every table.

use std::collections::HashMap;

/// The items of a list, looked up by the name of their table.
pub struct ByTable<'a, T>(HashMap<&'a str, Vec<&'a T>>);

impl<'a, T> ByTable<'a, T> {
    pub fn new(items: &'a [T], table_of: impl Fn(&'a T) -> &'a str) -> Self {
        let mut groups: HashMap<&'a str, Vec<&'a T>> = HashMap::new();
        for item in items {
            groups.entry(table_of(item)).or_default().push(item);
        }
        ByTable(groups)
    }

    /// The items of `table`, in their original order.
    pub fn get(&self, table: &str) -> &[&'a T] {
        match self.0.get(table) {
            Some(items) => items.as_slice(),
            None => &[],
        }
    }
}
