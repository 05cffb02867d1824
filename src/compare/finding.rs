//! One reported difference, and the counts of each kind of them.

use std::borrow::Cow;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use crate::base::{Side, Sides};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    BorshSerialize,
    BorshDeserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum FindingKind {
    Value,
    Missing,
    Extra,
    Duplicate,
    Schema,
}

impl FindingKind {
    pub const ALL: [FindingKind; 5] = [
        Self::Value,
        Self::Missing,
        Self::Extra,
        Self::Duplicate,
        Self::Schema,
    ];

    pub fn name(self) -> &'static str {
        ["value", "missing", "extra", "duplicate", "schema"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Counts {
    pub value: u64,
    pub missing: u64,
    pub extra: u64,
    pub duplicate: u64,
    pub schema: u64,
}

impl Counts {
    pub fn total(&self) -> u64 {
        FindingKind::ALL.into_iter().map(|kind| self[kind]).sum()
    }
}

impl Index<FindingKind> for Counts {
    type Output = u64;

    fn index(&self, kind: FindingKind) -> &u64 {
        [
            &self.value,
            &self.missing,
            &self.extra,
            &self.duplicate,
            &self.schema,
        ][kind as usize]
    }
}

impl IndexMut<FindingKind> for Counts {
    fn index_mut(&mut self, kind: FindingKind) -> &mut u64 {
        match kind {
            FindingKind::Value => &mut self.value,
            FindingKind::Missing => &mut self.missing,
            FindingKind::Extra => &mut self.extra,
            FindingKind::Duplicate => &mut self.duplicate,
            FindingKind::Schema => &mut self.schema,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Finding {
    /// Only in a case, for a finding in another table than the case's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    pub kind: FindingKind,
    pub key: IndexMap<String, Option<String>>,
    pub column: Option<String>,
    pub source: Option<String>,
    pub target: Option<String>,
    /// What the other fields leave unsaid, such as the types of two values that are spelled alike.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// What a `convert` makes of the source, which the target should hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Option<String>>,
    /// The first place inside two nested values at which they differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// What each has there, as JSON. It is `None` for a member that is absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_path: Option<Sides<Option<String>>>,
    /// For a finding on a whole row: its compared cells outside the key.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub cells: IndexMap<String, Option<String>>,
    /// A finding in a case has none. JSON has only its kind.
    #[serde(serialize_with = "kind_of", skip_serializing_if = "Option::is_none")]
    pub cause: Option<CauseName>,
}

impl Finding {
    pub fn new(
        kind: FindingKind,
        key: IndexMap<String, Option<String>>,
        column: Option<String>,
    ) -> Finding {
        Finding {
            table: None,
            kind,
            key,
            column,
            source: None,
            target: None,
            detail: None,
            expected: None,
            path: None,
            at_path: None,
            cells: IndexMap::new(),
            cause: None,
        }
    }

    pub fn add_detail(&mut self, more: &str) {
        self.detail = Some(match self.detail.take() {
            Some(detail) => format!("{detail}, {more}"),
            None => more.to_owned(),
        });
    }

    /// The table, or its `column`, is only in `side`.
    pub fn schema(column: Option<&str>, side: Side) -> Finding {
        Finding {
            detail: Some(format!("only in the {side}")),
            ..Finding::new(
                FindingKind::Schema,
                IndexMap::new(),
                column.map(str::to_owned),
            )
        }
    }
}

/// What tells a cause from the others. One name may be found in many columns and tables.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, BorshSerialize, BorshDeserialize)]
pub struct CauseName {
    /// A name from the catalogue of kinds, or `unexplained`.
    pub kind: Cow<'static, str>,
    /// A sentence with no full stop. It is redacted already.
    #[serde(serialize_with = "as_text")]
    pub summary: Arc<str>,
}

fn as_text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text)
}

fn kind_of<S: Serializer>(cause: &Option<CauseName>, serializer: S) -> Result<S::Ok, S::Error> {
    Serialize::serialize(&cause.as_ref().map(|cause| &cause.kind), serializer)
}
