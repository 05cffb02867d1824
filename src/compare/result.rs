//! What a comparison reports. Every format is rendered from these.

use borsh::{BorshDeserialize, BorshSerialize};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};

use super::accepted::Accepted;
use super::cause::Cause;
use super::finding::{Counts, Finding};
use crate::base::{Error, RedactableText, Result, Sides, count};
use crate::plan::Term;

/// How many of a table's findings a report lists.
pub const MAX_LISTED: usize = 1000;

/// In order of severity, so that the worst of several is their maximum.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    BorshSerialize,
    BorshDeserialize,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    Hold,
    Undecided,
}

impl Verdict {
    pub fn pass_if(passes: bool) -> Verdict {
        if passes { Verdict::Pass } else { Verdict::Hold }
    }

    /// The worst of `verdicts`. Nothing at all is never a pass.
    pub fn of_all(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
        verdicts.into_iter().max().unwrap_or(Verdict::Undecided)
    }

    pub fn name(self) -> &'static str {
        ["PASS", "HOLD", "UNDECIDED"][self as usize]
    }

    pub fn exit_code(self) -> u8 {
        self as u8
    }
}

#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct InputRead {
    pub object: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub each: Option<String>,
    pub server: Option<String>,
    pub as_of: String,
    pub rows: u64,
    /// How many of them were fetched, if digests showed the others to be identical.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetched_rows: Option<u64>,
}

#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct ColumnCount {
    pub name: String,
    pub value: u64,
    pub hidden: u64,
}

/// What one term of an agreement let through.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Excused {
    /// Its key, such as `scale`.
    pub term: String,
    pub column: Option<String>,
    /// Cells that differ, or rows that were set aside.
    pub count: u64,
    /// For a `derive`: how many distinct inputs get a result that another gets too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged: Option<u64>,
}

impl Excused {
    /// What `count` counts.
    pub fn unit(&self) -> &'static str {
        match self.term.as_str() {
            "where" | "follows" | "dangling_is_dropped" => "row",
            "others" => "target row",
            _ => "cell",
        }
    }
}

#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct TableResult {
    pub name: String,
    pub verdict: Verdict,
    pub source_rows: u64,
    pub target_rows: u64,
    /// The source's rows that were not set aside, and their cells in the columns that are compared.
    pub rows_compared: u64,
    pub cells_compared: u64,
    /// Each side's rows outside the promised `where`.
    #[serde(skip)]
    pub unpromised_rows: Sides<u64>,
    pub counts: Counts,
    pub hidden: u64,
    /// The largest come first, and their counts add up to the findings.
    pub causes: Vec<Cause>,
    pub notes: Vec<RedactableText>,
    pub findings: Vec<Finding>,
    /// The columns that have findings or hidden cells.
    pub columns: Vec<ColumnCount>,
    /// `None` for a table that was not compared.
    pub read: Option<Sides<InputRead>>,
    /// Under `--resume`: when it was compared, which may have been in an earlier call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_at: Option<String>,
    /// Whether that was in an earlier call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
    pub key: Vec<String>,
    pub settings: Vec<Term>,
    pub agreements: Vec<Term>,
    pub excused: Vec<Excused>,
    /// What its exceptions did, if it has any. The findings that they accept are in no other count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Accepted>,
    /// All that changes how the data is read.
    pub readings: Vec<Term>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recheck: Option<Recheck>,
    /// Why it is undecided.
    #[serde(serialize_with = "as_text", skip_serializing_if = "Option::is_none")]
    #[borsh(skip)]
    pub error: Option<Error>,
}

/// What became of the keys that differed at first.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Recheck {
    pub rounds: u32,
    /// They match now, and have no finding.
    pub settled: KeyGroup,
    /// They still differ, and changed on a side in the last round.
    pub changing: KeyGroup,
    pub wrong: KeyGroup,
}

#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct KeyGroup {
    pub count: u64,
    /// The first 1,000.
    pub keys: Vec<IndexMap<String, Option<String>>>,
}

fn as_text<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    Serialize::serialize(&error.as_ref().map(Error::to_string), serializer)
}

impl TableResult {
    /// With nothing read and nothing found.
    pub fn new(name: &str, verdict: Verdict) -> TableResult {
        TableResult {
            name: name.to_owned(),
            verdict,
            source_rows: 0,
            target_rows: 0,
            rows_compared: 0,
            cells_compared: 0,
            unpromised_rows: Sides::default(),
            counts: Counts::default(),
            hidden: 0,
            causes: Vec::new(),
            notes: Vec::new(),
            findings: Vec::new(),
            columns: Vec::new(),
            read: None,
            read_at: None,
            resumed: false,
            key: Vec::new(),
            settings: Vec::new(),
            agreements: Vec::new(),
            excused: Vec::new(),
            accepted: None,
            readings: Vec::new(),
            recheck: None,
            error: None,
        }
    }
}

/// The note for a table whose differing rows are few enough for `allow_differences`.
pub fn allowance_note(allowed: u64, differing_rows: u64) -> Option<RedactableText> {
    if differing_rows == 0 || differing_rows > allowed {
        return None;
    }
    let rows = count(differing_rows, "differing row");
    Some(format!("allow_differences = {allowed} lets {rows} pass.").into())
}

/// Takes every finding.
pub trait Sink {
    fn finding(&mut self, table: &str, finding: &Finding) -> Result<()>;

    /// Offers all the findings among a table's remote rows, as a query for them, and returns whether it
    /// took them. If so, [`Sink::finding`] may be given only some.
    fn query(&mut self, _table: &str, _query: &str) -> Result<bool> {
        Ok(false)
    }
}

impl<F: FnMut(&str, &Finding) -> Result<()>> Sink for F {
    fn finding(&mut self, table: &str, finding: &Finding) -> Result<()> {
        self(table, finding)
    }
}

/// Gives every finding to each of several sinks.
impl Sink for Vec<&mut FindingSink<'_>> {
    fn finding(&mut self, table: &str, finding: &Finding) -> Result<()> {
        self.iter_mut()
            .try_for_each(|sink| sink.finding(table, finding))
    }

    fn query(&mut self, table: &str, query: &str) -> Result<bool> {
        let mut have_all_taken = true;
        for sink in self {
            have_all_taken &= sink.query(table, query)?;
        }
        Ok(have_all_taken)
    }
}

pub type FindingSink<'a> = dyn Sink + 'a;
