//! What planting errors asks of the engine, beyond a comparison.

mod convert_loss;
mod evaluate;
mod sample;

pub use convert_loss::{ConvertLoss, companions, convert_loss};
pub use evaluate::{Evaluated, droppable, evaluate, excusable, have_promised_parents, looked_up};
pub use sample::{pairing_columns, reference_values, sample};
