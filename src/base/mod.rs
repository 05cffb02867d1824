//! Vocabulary that every other module uses: sides, sentences, errors and names.

mod error;
pub mod names;
mod paths;
mod progress;
pub mod secrets;
mod sentence;
mod sides;

pub use error::{Error, Located, Place, Result, TextFile};
pub use paths::relative_path;
pub use progress::Progress;
pub use sentence::{Part, REDACTED, Sentence, count, grouped};
pub use sides::{Side, Sides};

pub const TOOL: &str = concat!("Proofload ", env!("CARGO_PKG_VERSION"));
