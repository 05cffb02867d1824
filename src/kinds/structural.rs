//! Kinds for how documents nest. The generator plants them in whole documents.

use super::Family::Document;
use super::{Kind, elsewhere};

pub const CHILD_OMITTED: Kind =
    elsewhere(Document, "child-omitted", "One embedded row never arrives");
pub const CHILDREN_OMITTED: Kind = elsewhere(
    Document,
    "children-omitted",
    "A child mapping is skipped, or a new parent gets no children",
);
pub const CHILD_REPEATED: Kind = elsewhere(
    Document,
    "child-repeated",
    "A rerun appends to an array instead of replacing it",
);
pub const STALE_CHILD: Kind = elsewhere(
    Document,
    "stale-child",
    "A deleted row stays in its parent's array",
);
pub const WRONG_PARENT: Kind = elsewhere(
    Document,
    "child-under-wrong-parent",
    "A row that moved stays under its old parent",
);
pub const ARRAY_AT_ROOT: Kind = elsewhere(
    Document,
    "array-at-root",
    "A nested array is written at the top of the document",
);
pub const ARRAY_TO_DOCUMENT: Kind = elsewhere(
    Document,
    "array-to-document",
    "Many children are embedded as one",
);
pub const PRIMITIVE_TO_DOCUMENT: Kind = elsewhere(
    Document,
    "primitive-to-document",
    "An array of values is written as an array of documents",
);

pub const KINDS: &[Kind] = &[
    CHILD_OMITTED,
    CHILDREN_OMITTED,
    CHILD_REPEATED,
    STALE_CHILD,
    WRONG_PARENT,
    ARRAY_AT_ROOT,
    ARRAY_TO_DOCUMENT,
    PRIMITIVE_TO_DOCUMENT,
];
