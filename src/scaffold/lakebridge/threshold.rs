//! Turning a Lakebridge column threshold into a `tolerance`.
//!
//! Lakebridge passes a cell when source minus target, with NULL as 0, is between two bounds. A
//! tolerance reaches equally far both ways, so for uneven bounds the source is shifted: bounds of
//! -1 and 5 become a tolerance of 3 around the source minus 2.

use bigdecimal::{BigDecimal, Signed, Zero};

use super::file::ColumnThreshold;
use crate::base::Sides;
use crate::config::section::quoted;
use crate::scaffold::draft::ColumnDraft;
use crate::sql::Dialect;
use crate::sql::SqlType;
use crate::value::number;

/// Gives the column its tolerance, and returns the SQL that each side compares in place of
/// `values`.
///
/// Returns `None` if the threshold cannot be carried over: its bounds are not numbers, do not
/// enclose zero, or are uneven percentages.
pub fn add_tolerance(
    threshold: &ColumnThreshold,
    values: Sides<String>,
    dialect: Dialect,
    draft: &mut ColumnDraft,
) -> Option<Sides<String>> {
    let (middle, radius) = middle_and_radius(&threshold.lower_bound, &threshold.upper_bound)?;
    let type_name = threshold.type_name.to_lowercase();
    let is_time = type_name.contains("date") || type_name.contains("time");
    let in_percent =
        !is_time && (threshold.lower_bound.contains('%') || threshold.upper_bound.contains('%'));
    if in_percent && !middle.is_zero() {
        return None;
    }

    let timestamp = dialect.type_name(SqlType::Timestamp)?;
    let mut compared = values.map(|value| {
        if is_time {
            format!("date_trunc('second', coalesce(cast({value} as {timestamp}), to_timestamp(0)))")
        } else {
            format!("coalesce({value}, 0)")
        }
    });
    if !middle.is_zero() {
        let shift = middle.to_plain_string();
        if is_time {
            compared.source += &format!(" - interval '{shift} seconds'");
        } else {
            compared.source += &format!(" - ({shift})");
        }
        draft.comments.push(format!(
            "The bounds {} and {} are uneven, so the source is moved to their middle.",
            threshold.lower_bound, threshold.upper_bound
        ));
    }
    let mut tolerance = radius.to_plain_string();
    if is_time {
        tolerance.push('s');
    } else if in_percent {
        tolerance.push('%');
        let comment = "Lakebridge takes this percentage of the target's value, \
                       and of 1 where that is 0. Here it is of the source's.";
        draft.comments.push(comment.to_owned());
    }
    draft.set("tolerance", quoted(&tolerance));
    Some(compared)
}

/// The middle of two bounds, and its distance from each. `None` unless they enclose zero.
fn middle_and_radius(lower: &str, upper: &str) -> Option<(BigDecimal, BigDecimal)> {
    let lower = parse_bound(lower)?;
    let upper = parse_bound(upper)?;
    if lower.is_positive() || upper.is_negative() {
        return None;
    }
    let sum: BigDecimal = &upper + &lower;
    let width: BigDecimal = upper - lower;
    Some((number::minimal(&sum.half()), number::minimal(&width.half())))
}

fn parse_bound(bound: &str) -> Option<BigDecimal> {
    number::parse(bound.trim().trim_start_matches('+').trim_end_matches('%'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_must_enclose_zero() {
        assert_eq!(
            middle_and_radius("-1", "+5"),
            Some((BigDecimal::from(2), BigDecimal::from(3)))
        );
        assert_eq!(middle_and_radius("1", "5"), None);
        assert_eq!(middle_and_radius("-5%", "-1%"), None);
    }
}
