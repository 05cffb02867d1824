//! The status of each setting, from what the prover and the cases say of it.

use serde::Serialize;

use super::BlindSpot;
use super::proof::{Claim, Topic};
use crate::base::RedactableText;
use crate::plan::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It can hide nothing beyond the agreement, on any value of the declared types.
    Proved,
    /// A planted error or a real cell got through.
    Blind,
    /// There is neither a proof nor such an error.
    Unproved,
    /// It is unproved, and an agreement accepts it.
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
    /// As `key = value`.
    pub setting: String,
    /// The config's file and line.
    pub place: Option<String>,
    pub status: Status,
    pub reason: RedactableText,
    /// Of the agreement that vouches for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// The terms that would vouch for it, if it is unproved.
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

    pub fn is_of(&self, term: &Term) -> bool {
        self.column == term.column && self.setting == term.text
    }

    /// `orders.amount`, or the table's name for a setting of the whole table.
    pub fn subject(&self) -> String {
        self.column.as_ref().map_or(self.table.clone(), |column| {
            format!("{}.{column}", self.table)
        })
    }
}

/// A missed error outweighs both a proof and an agreement that vouches.
pub fn proofs(table: &str, claims: &[Claim], spots: &[BlindSpot]) -> Vec<Proof> {
    let mut proofs = Vec::new();
    for claim in claims {
        let spot = spots
            .iter()
            .find(|spot| spot.topic == Some(claim.topic) && spot.missed > 0);
        let (status, reason) = match (spot, &claim.voucher) {
            (Some(spot), _) => (
                Status::Blind,
                RedactableText::from("An error got through: ")
                    .then(spot.summary.clone())
                    .words("."),
            ),
            (None, _) if claim.is_proved => (Status::Proved, claim.reason.clone().into()),
            (None, Some(_)) if matches!(claim.topic, Topic::Convert(_)) => (
                Status::Vouched,
                format!(
                    "{} Of the real values, no two get one result, and none becomes NULL.",
                    claim.reason
                )
                .into(),
            ),
            (None, Some(_)) => (Status::Vouched, claim.reason.clone().into()),
            (None, None) => (Status::Unproved, claim.reason.clone().into()),
        };
        let vouching_terms = match claim.topic {
            _ if status != Status::Unproved => None,
            Topic::Query => Some("query = true"),
            Topic::Filter | Topic::Column(_) => Some("lossless = true"),
            Topic::Allowance | Topic::Convert(_) => None,
        };
        proofs.extend(claim.terms.iter().map(|term| Proof {
            table: table.to_owned(),
            column: term.column.clone(),
            setting: term.text.clone(),
            place: term.place.clone(),
            status,
            reason: reason.clone(),
            why: claim.voucher.clone().filter(|_| status == Status::Vouched),
            vouching_terms,
        }));
    }
    proofs
}
