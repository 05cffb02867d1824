//! The status of each setting, from what the prover and the cases say of it.

use std::collections::HashMap;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;

use super::BlindSpot;
use super::proof::{Claim, Topic};
use crate::base::RedactableText;
use crate::plan::Term;

/// How far a setting can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The setting can hide nothing beyond the agreement, on any value of the declared types.
    Proved,
    /// A planted error or a real cell got through.
    Blind,
    /// There is neither a proof nor such an error.
    Unproved,
    /// The setting is unproved, and an agreement accepts it.
    Vouched,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Proved => "proved",
            Status::Blind => "blind",
            Status::Unproved => "unproved",
            Status::Vouched => "vouched",
        }
    }

    pub fn passes(self) -> bool {
        matches!(self, Status::Proved | Status::Vouched)
    }
}

/// What is known of one setting or `convert`.
#[derive(Clone, Debug, Serialize)]
pub struct Proof {
    pub table: String,
    pub column: Option<String>,
    /// The setting, as `key = value`.
    pub setting: String,
    /// The config's file and line.
    pub place: Option<String>,
    pub status: Status,
    pub reason: RedactableText,
    /// The `why` of the agreement that vouches for the setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// The terms that would vouch for the setting, if it is unproved.
    #[serde(skip)]
    pub vouching_terms: Option<&'static str>,
}

impl Proof {
    /// The setting as it was written, with the `why` that vouches for it.
    pub fn term(&self) -> Term {
        Term {
            column: self.column.clone(),
            text: self.setting.clone(),
            place: self.place.clone(),
            why: self.why.clone(),
        }
    }

    /// Whether this is the proof of the setting `term`.
    pub fn is_of(&self, term: &Term) -> bool {
        self.column == term.column && self.setting == term.text
    }

    /// `orders.amount`, or the table's name for a setting of the whole table.
    pub fn subject(&self) -> String {
        match &self.column {
            Some(column) => format!("{}.{column}", self.table),
            None => self.table.clone(),
        }
    }
}

/// One proof for each term of a table's `claims`.
pub fn proofs(table: &str, claims: &[Claim], spots: &[BlindSpot]) -> Vec<Proof> {
    let mut missed_by_topic: HashMap<Topic, &BlindSpot> = HashMap::new();
    for spot in spots {
        if let Some(topic) = spot.topic
            && spot.missed > 0
        {
            missed_by_topic.entry(topic).or_insert(spot);
        }
    }
    let mut proofs = Vec::new();
    for claim in claims {
        let (status, reason) = status_of(claim, missed_by_topic.get(&claim.topic).copied());
        let why = match status {
            Status::Vouched => claim.voucher.clone(),
            _ => None,
        };
        let vouching_terms = match status {
            Status::Unproved => terms_to_vouch_for(claim.topic),
            _ => None,
        };
        for term in &claim.terms {
            proofs.push(Proof {
                table: table.to_owned(),
                column: term.column.clone(),
                setting: term.text.clone(),
                place: term.place.clone(),
                status,
                reason: reason.clone(),
                why: why.clone(),
                vouching_terms,
            });
        }
    }
    proofs
}

/// The status of a claim, and the reason for it. `missed` is its blind spot, if an error got
/// through. That outweighs both a proof and an agreement that vouches.
fn status_of(claim: &Claim, missed: Option<&BlindSpot>) -> (Status, RedactableText) {
    if let Some(spot) = missed {
        let reason = RedactableText::from("An error got through: ")
            .then(spot.summary.clone())
            .words(".");
        return (Status::Blind, reason);
    }
    let mut reason = claim.reason.clone();
    if claim.is_proved {
        return (Status::Proved, reason.into());
    }
    if claim.voucher.is_none() {
        return (Status::Unproved, reason.into());
    }
    if matches!(claim.topic, Topic::Convert(_)) {
        reason.push_str(" Of the real values, no two get one result, and none becomes NULL.");
    }
    (Status::Vouched, reason.into())
}

/// What an agreement has to say to accept unproved settings, where it can.
fn terms_to_vouch_for(topic: Topic) -> Option<&'static str> {
    match topic {
        Topic::Query => Some("query = true"),
        Topic::Filter | Topic::Column(_) => Some("lossless = true"),
        Topic::Allowance | Topic::Convert(_) => None,
    }
}
