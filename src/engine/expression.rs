//! Users' SQL at each step: checked to be one scalar of the row, then given types, then guarded.

use crate::sql::{Condition, Expr};
use crate::stage::Layout;

/// A column that an expression may name.
pub struct ScopeColumn<'a> {
    pub name: &'a str,
    /// `None` where this side lacks the column.
    pub layout: Option<&'a Layout>,
}

/// An expression that has been checked, but not yet given types.
#[derive(Clone)]
pub struct Parsed {
    /// It calls the scope's columns as [`crate::stage::names::argument`] says.
    pub(super) sql: String,
    /// The positions in the scope of the columns that it reads.
    pub columns: Vec<usize>,
    /// Each constant in it, as written.
    pub literals: Vec<String>,
}

/// An expression whose types fit its columns. Its parts are as in [`Parsed`].
#[derive(Clone)]
pub struct Expression {
    pub sql: Expr,
    pub columns: Vec<usize>,
    pub literals: Vec<String>,
    pub result: Layout,
}

/// An expression that fails no query.
pub struct Guarded {
    /// NULL where the expression fails.
    pub value: Expr,
    pub fails: Condition,
}
