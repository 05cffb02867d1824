//! Documents, and the rows that they give.

mod bson;
mod collection;
mod edit;

mod flatten;
mod json;
mod path;
mod projection;
mod shape;

pub use collection::{Documents, DocumentsBuilder, Encoding};
pub use edit::Operation;
pub use flatten::{DocumentRow, ParentValue, flatten};
pub use path::{Path, Route, Step, spell_name};
pub use projection::{Origin, Projection};
pub use shape::Shape;
