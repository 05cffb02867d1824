//! What a report says of a setting that fails its cases.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;

use super::proof::Topic;
use crate::base::RedactableText;
use crate::plan::Term;

/// A setting that missed errors or raised false alarms, with two remedies: to tighten it, or to
/// agree to what it hides.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct BlindSpot {
    pub table: String,
    pub column: Option<String>,
    /// `None` for cases about whole rows or documents that no setting explains.
    #[serde(skip)]
    pub topic: Option<Topic>,
    /// The terms of the config that are to blame.
    pub terms: Vec<Term>,
    pub summary: RedactableText,
    /// The part of `summary` that needs no knowledge of the catalogue, such as "changes up to 0.01
    /// pass unseen".
    #[serde(skip)]
    pub gist: Option<RedactableText>,
    pub missed: u64,
    pub false_alarms: u64,
    /// The name of one failed case.
    pub example: String,
    /// How many real cells the setting hides today, or how many rows if it is a setting of the
    /// whole table. `None` where that cannot be known.
    pub hidden: Option<u64>,
    /// Advice on how to make the setting see more.
    pub tighter: String,
    /// A setting to put in its place, which hides nothing that the agreement promises.
    pub setting: Option<String>,
    /// The agreement that would accept what the setting hides, to go beside the setting.
    pub agreement: Option<String>,
}
