//! Documents, and the rows that they give.

mod bson;
mod edit;
pub mod extended;
mod flatten;
mod path;
mod shape;
mod spool;

pub use edit::Operation;
pub use flatten::{ParentValue, Row, flatten};
pub use path::{Path, Route, Step, spell_name};
pub use shape::Shape;
pub use spool::{Documents, Encoding, Spool};
