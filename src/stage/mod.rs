//! Cells to Arrow and back, losing nothing.
//!
//! A staged column has two parts:
//!
//! - The *native* part is what SQL computes with: a `DECIMAL(15,2)`, say.
//! - The *stored* part is NULL unless the native one cannot give the cell back exactly. Then it
//!   holds the cell as [`crate::value::exact`] writes it, or the address of a large cell that waits
//!   in the scratch file.
//!
//! A cell with no native part at all, such as NaN among decimals, is *unrepresentable*.

mod batch;
mod column;
mod layout;
pub mod names;

pub use batch::{BatchWriter, ColumnSpec, Presence};
pub use layout::Layout;
