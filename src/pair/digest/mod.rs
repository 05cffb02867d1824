//! A second way of pairing, for servers that are far away: each side digests its rows in buckets, and
//! only the buckets that differ are fetched.
//!
//! Like the other, it only ever says "identical". Equal digests show that a bucket has the same rows
//! on both sides, as often. Unequal ones show nothing, and those rows are judged as usual.
//!
//! | step | where |
//! |---|---|
//! | choose how each column is encoded, and how rows fall into buckets | `recipes` |
//! | have a server digest its side, or do it here for a file | `buckets`, `spelling` |
//! | decide whether it pays, and choose the buckets to fetch | this file |

mod buckets;
mod recipes;
mod spelling;

use std::sync::Arc;
use std::time::Instant;

use fixedbitset::FixedBitSet;

use super::rules::{ColumnUse, is_paired_by_result, keeps_every_pair};
use crate::base::{Error, ErrorKind, Limits, Result, Side, Sides, count, verbose};
use crate::connect::digests::{Recipe, Scheme};
use crate::connect::{Input, Subset, count_by_reading, patiently};
use crate::plan::TablePlan;
use crate::rows::Totals;
use buckets::Buckets;
pub use buckets::{digest_of_side, parse_bucket};
pub use recipes::whole_side_recipe;
use recipes::{Recipes, keeps_keys_together, scheme_for};
pub use spelling::digest_of_values;

/// With fewer rows, the round trips for digests cost more than they save.
const MIN_ROWS: u64 = 5000;

/// This many equal buckets are fetched too, as sound rows to plant errors in and to hold the wrong
/// ones against.
const MAX_SAMPLED_BUCKETS: usize = 64;

/// When tables are paired by digests.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum UseDigests {
    /// If a server's link is slow, and until most buckets turn out to differ
    #[default]
    Auto,
    /// Wherever the table allows it
    Always,
    /// Read every row
    Never,
}

/// A table of which only some rows have to be read.
#[derive(Clone)]
pub struct Narrowed {
    /// They give only the rows of the chosen buckets.
    pub inputs: Sides<Input>,
    /// How many rows those are.
    pub fetched: Sides<u64>,
    /// Of all rows.
    pub totals: Sides<Totals>,
    pub scheme: Scheme,
    /// For each side that a server digested: how.
    pub recipes: Sides<Option<Recipe>>,
    /// For such a side, if its recipe covers its buckets' rows alone: as [`digest_of_side`].
    pub digests: Sides<Option<[u8; 32]>>,
}

/// Finds the rows that the comparison of `plan` needs. Returns `None` if all have to be read.
///
/// `uses` has an entry for each column. With `needs_sample`, some equal rows are always among them.
pub fn narrow(
    plan: &TablePlan,
    uses: &[ColumnUse],
    choice: UseDigests,
    needs_sample: bool,
) -> Result<Option<Narrowed>> {
    let is_wanted = match choice {
        UseDigests::Auto => can_digest(plan, uses) && may_pay(plan),
        UseDigests::Always => can_digest(plan, uses),
        UseDigests::Never => false,
    };
    if !is_wanted {
        return Ok(None);
    }
    let started = Instant::now();
    let (narrowed, outcome) = match compare_digests(plan, uses, choice, needs_sample) {
        Ok(Some(narrowed)) => (Some(narrowed), "equal buckets are left out".to_owned()),
        Ok(None) => (None, "they do not pay".to_owned()),
        Err(error) if choice == UseDigests::Auto => (None, reason_to_read_rows(error)?),
        Err(error) => return Err(error),
    };
    verbose::step(
        &format!("tried digests of {}: {outcome}", plan.name),
        started,
    );
    Ok(narrowed)
}

/// Why a server made no digests, for the log, if its rows can still be read. It may lack the room to
/// sort, or a function.
///
/// # Errors
/// `error` itself, if the connection is lost or the fault is Proofload's own.
pub fn reason_to_read_rows(mut error: Error) -> Result<String> {
    if matches!(error.kind, ErrorKind::Connection | ErrorKind::Bug) {
        return Err(error);
    }
    error.redact();
    Ok(format!("a server failed to make them: {}", error.cause))
}

/// The table with no row to read, and with the totals of all.
pub fn without_rows(plan: &TablePlan) -> Result<Narrowed> {
    let totals = Sides::until_one_fails(|side| totals(plan, side))?;
    Ok(Narrowed {
        inputs: plan
            .inputs
            .each_ref()
            .map(|input| input.only(Subset::Nothing)),
        fetched: Sides::default(),
        scheme: scheme_for(totals.source.rows)?,
        totals,
        recipes: Sides::default(),
        digests: Sides::default(),
    })
}

/// Whether an identical pair of rows is all that the comparison needs to know of them, and each side
/// is a server that can digest or a file that can be read again.
fn can_digest(plan: &TablePlan, uses: &[ColumnUse]) -> bool {
    let needs_every_row = keeps_every_pair(plan, uses) || plan.needs_distinct_keys();
    let is_digestible = |input: &Input| {
        let source = input.plain_source();
        source.is_some_and(|source| source.digests().is_some() || source.can_rescan())
    };
    let identifies = |index: usize| {
        if plan.key.is_empty() {
            uses[index] != ColumnUse::Unused
        } else {
            plan.key.contains(&index)
        }
    };
    let mut columns = plan.columns.iter().enumerate();
    // Two identical rows may then not even pair.
    let pairs_by_result =
        columns.any(|(index, column)| identifies(index) && is_paired_by_result(column));
    !needs_every_row
        && !pairs_by_result
        && plan.inputs.iter().all(is_digestible)
        && keeps_keys_together(plan)
}

fn may_pay(plan: &TablePlan) -> bool {
    let servers = plan.inputs.each_ref().map(Input::digests);
    // A server digests at its own full speed, which a cap on the rate is meant to prevent.
    if Limits::get().max_rate.is_some() || servers.iter().flatten().all(|server| server.is_small())
    {
        return false;
    }
    let is_slow = Sides::concurrently(|side| servers[side].is_some_and(|own| own.is_link_slow()));
    is_slow.source || is_slow.target
}

fn compare_digests(
    plan: &TablePlan,
    uses: &[ColumnUse],
    choice: UseDigests,
    needs_sample: bool,
) -> Result<Option<Narrowed>> {
    let totals = Sides::until_one_fails(|side| totals(plan, side))?;
    let rows = totals.each_ref().map(|totals| totals.rows);
    let (fewer, more) = (rows.source.min(rows.target), rows.source.max(rows.target));
    let is_forced = choice == UseDigests::Always;
    if !is_forced && (more < MIN_ROWS || fewer < more / 2) {
        return Ok(None);
    }
    let scheme = scheme_for(more)?;
    let recipes = Recipes::new(plan, uses, scheme)?;
    if !is_forced && !recipes.saves_bytes() {
        return Ok(None);
    }
    let buckets = Sides::until_one_fails(|side| Buckets::of(plan, side, &recipes))?;
    for side in Side::BOTH {
        check_count(
            &plan.inputs[side],
            buckets[side].rows_in(|_| true),
            rows[side],
        )?;
    }
    let mut chosen = Buckets::differing(buckets.each_ref());
    if !is_forced && buckets.source.rows_in(|bucket| chosen[bucket]) > rows.source / 2 {
        return Ok(None);
    }
    if needs_sample || !chosen.is_clear() {
        add_sample(&mut chosen, &buckets.source);
    }
    let chosen = Arc::new(chosen);
    Ok(Some(Narrowed {
        inputs: Sides::new(|side| {
            plan.inputs[side].only(buckets[side].subset(&recipes.sides[side], &chosen))
        }),
        fetched: buckets
            .each_ref()
            .map(|own| own.rows_in(|bucket| chosen[bucket])),
        totals,
        scheme,
        recipes: Sides::new(|side| {
            plan.inputs[side]
                .digests()
                .map(|_| recipes.sides[side].clone())
        }),
        digests: buckets.map(|own| recipes.fetched.is_empty().then(|| own.digest_of_all())),
    }))
}

/// Has the server count a side's rows and values, or reads the file to do so.
fn totals(plan: &TablePlan, side: Side) -> Result<Totals> {
    let input = &plan.inputs[side];
    let source = input.plain_source();
    let source = source.ok_or_else(|| Error::new("its rows can no longer be digested"))?;
    let columns: Vec<usize> = plan
        .fields(side)
        .filter_map(|field| field.origin.pick())
        .collect();
    let counted = match patiently(|| source.counts(&columns))? {
        Some(counted) => counted,
        None => count_by_reading(source, &columns)?,
    };
    Ok(Totals {
        rows: counted.rows,
        filled: counted.filled,
    })
}

/// Fails unless two readings of `input` had as many rows, as they have to in one snapshot.
pub fn check_count(input: &Input, found: u64, expected: u64) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let (label, expected) = (&input.table.label, count(expected, "row"));
    let cause = format!("{label} gave {found} rows where {expected} had been counted");
    Err(Error::new(cause).help("stop writes to it, or run again with --digests never"))
}

/// Chooses some more buckets that have rows, spread over them all.
fn add_sample(chosen: &mut FixedBitSet, buckets: &Buckets) {
    let equal: Vec<usize> = chosen
        .zeroes()
        .filter(|&bucket| buckets.has_rows(bucket))
        .collect();
    let wanted = (equal.len() / 16).clamp(1, MAX_SAMPLED_BUCKETS);
    for &bucket in equal.iter().step_by(equal.len().div_ceil(wanted).max(1)) {
        chosen.insert(bucket);
    }
}
