//! Views for a server that keeps none: each statement defines in a `WITH` those that it names.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

use crate::base::names::is_word_character;
use crate::connect::spark::session::DESCRIBE;

struct View {
    name: String,
    query: String,
    /// The views that it names. They live as long as it does, even if they were removed.
    reads: Vec<Arc<View>>,
}

#[derive(Default)]
pub struct Views(Mutex<BTreeMap<String, Arc<View>>>);

/// Adds the query of `view` to `defined`, after those of the views that it reads.
fn define<'a>(view: &'a View, defined: &mut IndexMap<&'a str, &'a str>) {
    if !defined.contains_key(view.name.as_str()) {
        for read in &view.reads {
            define(read, defined);
        }
        defined.insert(&view.name, &view.query);
    }
}

impl Views {
    fn by_name(&self) -> MutexGuard<'_, BTreeMap<String, Arc<View>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn named_in(&self, query: &str) -> Vec<Arc<View>> {
        let views = self.by_name();
        let words = query.split(|c| !is_word_character(c));
        words.filter_map(|word| views.get(word).cloned()).collect()
    }

    pub fn add(&self, name: &str, query: String) {
        let view = View {
            name: name.to_owned(),
            reads: self.named_in(&query),
            query,
        };
        self.by_name().insert(name.to_owned(), Arc::new(view));
    }

    pub fn remove(&self, name: &str) {
        self.by_name().remove(name);
    }

    /// `statement`, with the views that it needs.
    pub fn defined_before(&self, statement: &str) -> String {
        let named = self.named_in(statement);
        if named.is_empty() {
            return statement.to_owned();
        }
        let mut defined = IndexMap::new();
        for view in &named {
            define(view, &mut defined);
        }
        // A line ends each query, which may end in a user's comment.
        let definitions = defined
            .iter()
            .map(|(name, query)| format!("{name} AS ({query}\n)"));
        let definitions = Vec::from_iter(definitions).join(", ");
        match statement.strip_prefix(DESCRIBE) {
            Some(query) => format!("{DESCRIBE}WITH {definitions} ({query}\n)"),
            None => format!("WITH {definitions} ({statement}\n)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Views;

    #[test]
    fn a_view_keeps_those_that_it_reads() {
        let views = Views::default();
        views.add("v_1", "SELECT 1".to_owned());
        views.add("v_12", "TABLE v_1".to_owned());
        views.add("v_2", "SELECT 2".to_owned());
        views.remove("v_1");
        assert_eq!(
            views.defined_before("TABLE v_12"),
            "WITH v_1 AS (SELECT 1\n), v_12 AS (TABLE v_1\n) (TABLE v_12\n)"
        );
        assert_eq!(views.defined_before("SHOW SCHEMAS"), "SHOW SCHEMAS");
    }
}
