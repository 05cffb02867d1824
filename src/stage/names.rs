//! What the columns of a staged relation are called.

use crate::sql::{Expr, Name};
use crate::value::exact;

/// The row's number in the reading of its side.
pub const ROW_NO: Name = Name::new("row_no");

/// The case that the row belongs to, in a relation that holds the rows of many.
pub const CASE_NO: Name = Name::new("case_no");

/// The native part of the side's column `index`.
pub const fn native(index: usize) -> Name {
    Name::numbered("v", index)
}

/// The stored part of the side's column `index`. It is left out if no cell has one.
pub const fn stored(index: usize) -> Name {
    Name::numbered("r", index)
}

/// What a user's SQL calls the plan's column `index`, once it has been parsed.
pub const fn argument(index: usize) -> Name {
    Name::numbered("a", index)
}

/// The stored part of an absent field. It has no native part, yet is not unrepresentable.
pub fn absent() -> Expr {
    Expr::bytes(&exact::ABSENT)
}

/// The stored part of a column that has none.
pub fn not_stored() -> Expr {
    Expr::null().cast("BINARY")
}
