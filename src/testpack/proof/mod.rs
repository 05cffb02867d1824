//! Proofs that a setting hides nothing beyond the agreement, on any value of the declared types.
//!
//! `ranges` works out what values each part of some SQL can have. `trace` follows a column's value
//! through it by the table of `rules`, and `column` holds the two sides against each other.
//! `filter` proves a `where`. Whatever none of them knows is unproved.

mod choices;
mod column;
mod domain;
mod filter;
mod finite;
mod flow;
mod formats;
mod ranges;
mod rules;
mod tolerance;
mod trace;

use std::collections::BTreeSet;

use borsh::{BorshDeserialize, BorshSerialize};
use chrono_tz::Tz;

pub use column::{converted_type, would_be_convert};

use crate::base::Sides;
use crate::compare::StagedTable;
use crate::plan::{ColumnPlan, Term};
#[cfg(feature = "internals")]
use crate::sql::Dialect;
use crate::sql::SqlType;
use flow::{Argument, Gap, Reasons};

/// The settings that stand or fall together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum Topic {
    Query,
    Allowance,
    Filter,
    /// A column's transforms and tolerance, or its place in `ignore`.
    Column(usize),
    Convert(usize),
}

/// What the prover says of some settings.
#[derive(Clone, Debug)]
pub struct Claim {
    pub topic: Topic,
    pub terms: Vec<Term>,
    pub is_proved: bool,
    /// A sentence that gives the proof, or says where it stopped.
    pub reason: String,
    /// The `why` of an agreement that accepts them with no proof.
    pub voucher: Option<String>,
}

/// The reason of each rule for calls, so that tests can show that they try them all.
#[cfg(feature = "internals")]
pub fn reasons(dialect: Dialect) -> impl Iterator<Item = &'static str> {
    rules::all()
        .filter(move |rule| rule.dialects.contains(&dialect))
        .map(|rule| rule.reason)
}

/// A claim for each setting and `convert` of the table.
pub fn prove(table: &StagedTable) -> Vec<Claim> {
    let plan = &table.plan;
    let mut attempts = Vec::new();
    let plain = |result: Result<Reasons, Gap>| {
        result.map(|reasons| Argument {
            reasons,
            ..Argument::default()
        })
    };
    if plan.queries.iter().any(Option::is_some) {
        attempts.push((
            Topic::Query,
            Err(Gap(
                "A query runs on the server, before any error can be planted.".to_owned(),
            )),
        ));
    }
    if plan.settings.filters.iter().any(Option::is_some) {
        attempts.push((Topic::Filter, plain(filter::prove(table))));
    }
    if plan.settings.allow_differences.is_some() {
        let lets_rows_pass = Gap("It lets differing rows pass.".to_owned());
        let result = if plan.settings.allowed() == 0 {
            Ok(["it allows none"].into())
        } else {
            Err(lets_rows_pass)
        };
        attempts.push((Topic::Allowance, plain(result)));
    }
    for (index, column) in plan.columns.iter().enumerate() {
        if column.ignored.is_some() || column.settings.any() {
            attempts.push((Topic::Column(index), prove_column(table, index)));
        }
        if let Some(convert) = table.convert(index)
            && column.is_promised()
            // A `derive` is agreed to lose information, so there is nothing to prove.
            && column.derive().is_none()
        {
            attempts.push((
                Topic::Convert(index),
                column::prove_convert(table, index, convert),
            ));
        }
    }
    let pinned = pinned_columns(table, &attempts);
    attempts
        .into_iter()
        .map(|(topic, attempt)| claim(table, topic, attempt, &pinned))
        .collect()
}

fn prove_column(table: &StagedTable, index: usize) -> Result<Argument, Gap> {
    let (plan, column) = (&table.plan, &table.plan.columns[index]);
    // An object's own column goes with those of its members.
    let is_promised = match column.is_container() && column.ignored.is_some() {
        true => plan.columns.iter().any(|member| {
            column.encloses(member) && !member.is_container() && member.is_promised()
        }),
        false => column.is_promised(),
    };
    let because = |reason: &'static str| {
        Ok(Argument {
            reasons: [reason].into(),
            ..Argument::default()
        })
    };
    if !is_promised && !plan.key.contains(&index) {
        because("the column is not promised")
    } else if column.ignored.is_some() {
        Err(Gap(
            "The column is promised, and is not compared.".to_owned()
        ))
    } else if !column.is_paired() {
        because("it never applies, as the column has no partner")
    } else {
        column::prove_settings(table, index)
    }
}

/// The columns in which a row that draws no finding has the very same value on both sides, as SQL
/// sees it.
///
/// A column with settings counts once they are proved without itself. So `v + w` and `w + v` prove
/// nothing of each other.
fn pinned_columns(
    table: &StagedTable,
    attempts: &[(Topic, Result<Argument, Gap>)],
) -> BTreeSet<usize> {
    let columns = &table.plan.columns;
    let mut pinned: BTreeSet<usize> = (0..columns.len())
        .filter(|&index| is_exact(&columns[index]) && !columns[index].settings.any())
        .collect();
    loop {
        let known = pinned.len();
        for (topic, attempt) in attempts {
            if let (Topic::Column(index), Ok(argument)) = (topic, attempt)
                && is_exact(&columns[*index])
                && argument.context.is_subset(&pinned)
            {
                pinned.insert(*index);
            }
        }
        if pinned.len() == known {
            return pinned;
        }
    }
}

/// Whether cells that keep the column's agreement look the same to any SQL. Equal floats may differ
/// in the sign of zero, equal JSON in its order, and a local time may stand for two instants.
fn is_exact(column: &ColumnPlan) -> bool {
    let Some(Sides { source, target }) = column.fields.each_ref().map(Option::as_ref).both() else {
        return false;
    };
    let is_plain = column.is_promised()
        && column.ignored.is_none()
        && column.rule.leeway.is_none()
        && column.convert().is_none()
        && !column.dangling_is_null()
        && column.lookups.iter().all(Option::is_none);
    let is_same_type = match (source.layout.sql, target.layout.sql) {
        (SqlType::Real | SqlType::Double | SqlType::Json, _) => false,
        (SqlType::Decimal { scale, .. }, SqlType::Decimal { scale: other, .. }) => scale == other,
        (own, other) => own == other,
    };
    is_plain && is_same_type && column.rule.sides.iter().all(|side| side.zone == Tz::UTC)
}

fn claim(
    table: &StagedTable,
    topic: Topic,
    attempt: Result<Argument, Gap>,
    pinned: &BTreeSet<usize>,
) -> Claim {
    let plan = &table.plan;
    let (terms, voucher) = match topic {
        Topic::Query => (
            plan.query_terms(),
            plan.agreement
                .as_ref()
                .filter(|own| own.query)
                .map(|own| &own.why),
        ),
        Topic::Filter => (
            plan.filter_terms(),
            plan.agreement
                .as_ref()
                .filter(|own| own.lossless)
                .map(|own| &own.why),
        ),
        Topic::Allowance => (Vec::from_iter(plan.allowance_term()), None),
        Topic::Column(index) => {
            let column = &plan.columns[index];
            (
                column.setting_terms(),
                column
                    .agreement
                    .as_ref()
                    .filter(|own| own.lossless)
                    .map(|own| &own.why),
            )
        }
        Topic::Convert(index) => {
            let column = &plan.columns[index];
            (
                Vec::from_iter(column.convert_term()),
                column.agreement.as_ref().map(|own| &own.why),
            )
        }
    };
    let result = attempt.and_then(|argument| match argument.context.difference(pinned).next() {
        Some(&other) => Err(Gap(format!(
            "It reads {}, which is not shown to have the very same value and type on both sides.",
            plan.columns[other].name
        ))),
        None => Ok(sentence(&argument, table)),
    });
    let (is_proved, reason) = match result {
        Ok(reason) => (true, reason),
        Err(Gap(reason)) => (false, reason),
    };
    Claim {
        topic,
        terms,
        is_proved,
        reason,
        voucher: voucher.cloned(),
    }
}

fn sentence(argument: &Argument, table: &StagedTable) -> String {
    let mut clauses: Vec<String> = argument
        .reasons
        .iter()
        .map(|reason| (*reason).to_owned())
        .collect();
    if !argument.context.is_empty() {
        let names: Vec<&str> = argument
            .context
            .iter()
            .map(|&index| table.plan.columns[index].name.as_str())
            .collect();
        clauses.push(format!(
            "what else it reads is compared exactly ({})",
            names.join(", ")
        ));
    }
    if clauses.is_empty() {
        clauses.push("it leaves every value as it is".to_owned());
    }
    let mut text = clauses.join("; ") + ".";
    // Every reason begins with a character of ASCII.
    text[..1].make_ascii_uppercase();
    text
}
