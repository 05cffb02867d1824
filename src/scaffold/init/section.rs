//! A section of a config that compares documents with a table.

use std::sync::Arc;

use crate::base::names;
use crate::connect::Table;
use crate::connect::documents::{Documents, Route, Shape, Step};
use crate::value::Kind;

/// A column that is named by one of these words and `id`, as `legacy_id` is, keeps an old id.
const LEGACY_WORDS: [&str; 7] = [
    "legacy", "mongo", "old", "source", "object", "original", "external",
];

/// A section whose rows come from documents on one side and from a table on the other.
pub struct Section {
    pub name: String,
    pub collection: String,
    pub documents: Arc<Documents>,
    /// The route to the array whose elements are the rows. It is empty if whole documents are.
    pub each: Route,
    pub table: Arc<Table>,
}

impl Section {
    /// The shape of the documents or elements that are its rows.
    pub fn element(&self) -> Option<&Shape> {
        self.documents.shape.at(&self.each)
    }

    /// Whether its rows are nested, at any depth, inside the rows of `other`.
    pub fn is_inside(&self, other: &Section) -> bool {
        self.collection == other.collection
            && self.each != other.each
            && self.each.starts_with(&other.each)
    }

    /// Whether `column` alone is its table's primary key.
    pub fn is_primary_key(&self, column: &str) -> bool {
        self.table.primary_key == [column]
    }

    /// The column that keeps the element's own `_id`, where the table's key is a new one.
    pub fn legacy_column(&self) -> Option<&str> {
        let id = self.element()?.members.get("_id")?;
        let columns = &self.table.columns;
        let column = columns.iter().find(|column| is_legacy_name(&column.name))?;
        // An ObjectId is looked for only in a text column.
        if id.kinds.has(Kind::ObjectId) && column.value_type.kind() != Kind::Text {
            return None;
        }
        Some(&column.name)
    }
}

fn is_legacy_name(column: &str) -> bool {
    names::folded(column)
        .strip_suffix("id")
        .is_some_and(|word| LEGACY_WORDS.contains(&word))
}

/// The names along a route, such as `facilities` and `parts` for `facilities[].parts[]`.
pub fn member_names(route: &Route) -> impl DoubleEndedIterator<Item = &str> {
    route.0.iter().filter_map(|step| match step {
        Step::Member(name) => Some(name.as_str()),
        Step::Each | Step::At(_) => None,
    })
}

/// The last of [`member_names`], or the empty text if there is none.
pub fn last_member_name(route: &Route) -> &str {
    member_names(route).next_back().unwrap_or_default()
}
