//! Functions in Rust that a query calls, for the cells that SQL cannot compare exactly.

use std::any::Any;

use crate::base::{Result, Sides};
use crate::stage::Layout;
use crate::value::Value;

/// Whether a source's value and a target's are the same.
pub type PairTest = Box<dyn Fn(Sides<&Value>) -> bool + Send + Sync>;

/// Text that stands for a value. `None` is NULL.
pub type TextForm = Box<dyn Fn(&Value) -> Option<String> + Send + Sync>;

/// The two parts of a column, and how they are read. The function gets each cell as `layout`
/// interprets it.
#[derive(Clone)]
pub struct CellArrays<T> {
    pub native: T,
    pub stored: T,
    pub layout: Layout,
}

/// Keeps a function where queries can call it, until this is dropped.
pub struct Callback {
    pub(super) _function: std::sync::Arc<dyn Any + Send + Sync>,
}

impl CellArrays<arrow::array::ArrayRef> {
    /// The cell of `row`, as its layout interprets it.
    pub fn value(&self, row: usize) -> Result<Value> {
        let stored = self.layout.stored(&self.native, Some(&self.stored), row)?;
        Ok(match self.layout.interpret(&stored) {
            std::borrow::Cow::Owned(read) => read,
            std::borrow::Cow::Borrowed(_) => stored,
        })
    }
}
