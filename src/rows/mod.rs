//! Rows as connectors give them: one compact encoding, whatever they were read from.
//!
//! A row is its cells, one after another. A cell is a tag and then its bytes, and holds its value
//! exactly. So two cells with the same bytes were stored alike, and two rows can be shown to be
//! identical by comparing bytes. The encoding never leaves the process, and is free to change.

mod arrow;
mod batch;
mod cell;
mod chunk;
mod encoder;
mod from_batch;
mod lot;
mod numbered;
mod tag;
mod writer;

pub use arrow::{ArrowColumn, value_at, value_type};
pub use batch::Batch;
pub use cell::{Cell, Decoded, Row, Utf8};
pub use chunk::{Chunk, RowNumber, first_row_of_partition};
pub use encoder::Encoder;
pub use from_batch::write_rows;
pub use lot::{LOT_STEP, LOTS, cutoff_for, lot};
pub use numbered::{NumberedRow, NumberedRows};
pub use writer::{BatchTaker, RowWriter, Totals};
