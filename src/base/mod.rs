//! Vocabulary that every other module uses: sides, redactable text, errors, names, and the limits
//! of the process.

mod error;
mod first_failure;
pub mod interrupt;
mod limits;
pub mod names;
pub mod parallel;
mod paths;
mod progress;
mod redactable;
pub mod scratch;
pub mod secrets;
mod sides;
mod spool;
mod url;
pub mod verbose;

pub use error::{Error, ErrorKind, Located, Place, Result, TextFile};
pub use first_failure::FirstFailure;
pub use limits::{DEFAULT_TIMEOUT_SECONDS, Limits, cores};
pub use paths::relative_path;
pub use progress::Progress;
pub use redactable::{REDACTED, RedactableText, count, grouped};
pub use sides::{Side, Sides};
pub use spool::{Block, Shelf, Spool, scratch_error};
pub use url::UrlParts;

/// The tool's name and version.
pub const TOOL: &str = concat!("Proofload ", env!("CARGO_PKG_VERSION"));
