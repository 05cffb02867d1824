//! Pairs up cells of the two sides whose results are equal, or within a tolerance.
//!
//! `groups` gives the group of each context. Only cells whose contexts share a group are paired.

use std::collections::HashMap;

use bigdecimal::BigDecimal;
use indexmap::IndexMap;

use crate::base::{Side, Sides};
use crate::kinds::nanos;
use crate::value::{Distance, Value};

/// Of the cells that give one result, how many of each side are held against the other side's.
const MAX_COMPARED: usize = 16;

/// A cell that the SQL was run on, in a context: a choice of values for the other columns it reads.
pub struct Tried {
    /// The context's place among the search's contexts.
    pub context: usize,
    /// The cell's place among the search's cells of its side.
    pub cell: usize,
    /// What the agreement compares, which is the cell's value after any `convert`.
    pub agreed: Value,
    /// What the settings compare.
    pub result: Value,
}

/// A cell of the source, with the cells of the target that the settings may take for it.
pub type Partners<'a> = (&'a Tried, Vec<&'a Tried>);

/// Gives cells of the source, each with cells of the target that have its result.
pub fn equal_results<'a>(tried: &'a Sides<Vec<Tried>>, groups: &[usize]) -> Vec<Partners<'a>> {
    let mut by_result: IndexMap<(usize, String), Sides<Vec<&Tried>>> = IndexMap::new();
    for side in Side::BOTH {
        for cell in &tried[side] {
            let key = (groups[cell.context], result_key(&cell.result));
            let alike = &mut by_result.entry(key).or_default()[side];
            // Cells that the agreement takes for the same may come first and fill the list, so its
            // last place goes to the latest cell.
            alike.truncate(MAX_COMPARED - 1);
            alike.push(cell);
        }
    }
    let mut partners = Vec::new();
    for alike in by_result.values() {
        for &source in &alike.source {
            partners.push((source, alike.target.clone()));
        }
    }
    partners
}

/// Gives each cell of the source, with the two cells of the target whose results are the highest
/// and the lowest that the tolerance allows.
pub fn near_results<'a>(
    tried: &'a Sides<Vec<Tried>>,
    groups: &[usize],
    tolerance: &Distance,
) -> Vec<Partners<'a>> {
    let mut targets_by_group: HashMap<usize, Vec<(BigDecimal, &Tried)>> = HashMap::new();
    for target in &tried.target {
        if let Some(at) = position(&target.result) {
            let targets = targets_by_group.entry(groups[target.context]).or_default();
            targets.push((at, target));
        }
    }
    for targets in targets_by_group.values_mut() {
        targets.sort_by(|(one, _), (other, _)| one.cmp(other));
    }
    let mut partners = Vec::new();
    for source in &tried.source {
        if let Some(targets) = targets_by_group.get(&groups[source.context])
            && let Some(farthest) = farthest_within(targets, &source.result, tolerance)
        {
            partners.push((source, farthest));
        }
    }
    partners
}

/// The last and the first of the `sorted` cells that lie within `tolerance` of `result`.
fn farthest_within<'a>(
    sorted: &[(BigDecimal, &'a Tried)],
    result: &Value,
    tolerance: &Distance,
) -> Option<Vec<&'a Tried>> {
    let centre = position(result)?;
    let reach = tolerance
        .around(&centre)
        .or_else(|| tolerance.nanos().map(BigDecimal::from))?;
    let low = &centre - &reach;
    let high = centre + reach;
    let start = sorted.partition_point(|(at, _)| *at < low);
    let end = sorted.partition_point(|(at, _)| *at <= high);
    let near = &sorted[start..end];
    Some(vec![near.last()?.1, near.first()?.1])
}

/// Where a number lies, or a moment in nanoseconds.
fn position(value: &Value) -> Option<BigDecimal> {
    value
        .decimal()
        .or_else(|| nanos(value).map(BigDecimal::from))
}

/// Text that equal results share, whatever their types.
fn result_key(value: &Value) -> String {
    match value {
        Value::Null | Value::Absent => "\0".to_owned(),
        Value::Boolean(truth) => u8::from(*truth).to_string(),
        _ => match position(value) {
            Some(exact) => exact.normalized().to_plain_string(),
            None => value.to_string(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_that_may_be_equal_share_a_key_across_types() {
        assert_eq!(result_key(&Value::Boolean(true)), "1");
        assert_eq!(result_key(&Value::integer(1)), "1");
        assert_eq!(result_key(&Value::Null), result_key(&Value::Absent));
        assert_ne!(result_key(&Value::Null), result_key(&Value::text("")));
    }
}
