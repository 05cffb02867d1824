//! The two remedies for a column's blind spot: a tighter setting, or an agreement that accepts it.

use super::reach::Reach;
use crate::base::Sides;
use crate::config::section::quoted;
use crate::plan::ColumnPlan;
use crate::sql::Dialect;
use crate::value::{Distance, Leeway, Precision, Rounding, Rule, Scale, Value, number};

/// The setting that does just what the column's agreement allows, where there is a plain one.
///
/// For `agree = { scale = 2 }`, that is a transform that rounds to two places.
pub fn tighter_setting(column: &ColumnPlan, dialect: Dialect) -> Option<String> {
    if column.convert().is_some() || column.dangling_is_null() {
        return None;
    }
    let leeway = &column.rule.leeway;
    let name = dialect.quoted(&column.name);
    let transform = |sql: String| Some(format!("transform = {}", quoted(&sql)));

    if let Some(Scale { digits, rounding }) = leeway.scale {
        // A float is rounded in binary, where the agreement rounds its decimal.
        let mut fields = column.fields.iter().flatten();
        let is_inexact = fields.any(|field| field.layout.sql.digits().is_none());
        let only_scale = Leeway {
            scale: leeway.scale,
            ..Leeway::default()
        };
        if is_inexact || *leeway != only_scale {
            return None;
        }
        return match rounding {
            Rounding::HalfAway => transform(format!("round({name}, {digits})")),
            Rounding::Down if dialect == Dialect::DuckDb => {
                transform(format!("trunc({name}, {digits})"))
            }
            Rounding::Down | Rounding::HalfEven => None,
        };
    }

    let only_case = Leeway {
        ignore_case: true,
        ..Leeway::default()
    };
    if dialect == Dialect::DuckDb && *leeway == only_case {
        return transform(format!("lower({name})"));
    }

    let only_within = Leeway {
        within: leeway.within.clone(),
        ..Leeway::default()
    };
    match &leeway.within {
        Some(within) if *leeway == only_within => Some(format!("tolerance = \"{within}\"")),
        _ => None,
    }
}

/// An agreement that could be suggested.
struct Candidate {
    /// The agreement as a config writes it, such as `scale = 2`.
    terms: String,
    leeway: Leeway,
}

/// The narrowest terms under which all of `pairs` agree.
///
/// `reach` says how coarse the setting is, which a few missed cases may not show.
pub fn narrowest_agreement(
    column: &ColumnPlan,
    pairs: &[Sides<Value>],
    reach: Option<&Reach>,
) -> Option<String> {
    if pairs.is_empty() {
        return None;
    }
    let mut candidates = flag_candidates();
    if let Some(within) = column.settings.tolerance.as_deref() {
        candidates.push(Candidate {
            terms: format!("within = \"{within}\""),
            leeway: Leeway {
                within: Some(within.clone()),
                ..Leeway::default()
            },
        });
    }
    if let Some(reach) = reach {
        candidates.extend(scale_candidates(reach));
    }
    candidates.extend(precision_candidates(reach));

    for Candidate { terms, leeway } in candidates {
        let rule = Rule {
            leeway,
            ..column.rule.clone()
        };
        if pairs
            .iter()
            .all(|pair| rule.same(&pair.source, &pair.target))
        {
            return Some(terms);
        }
    }
    None
}

/// Every combination of the four terms that are true or false, those with the fewest first.
fn flag_candidates() -> Vec<Candidate> {
    let mut combinations: Vec<u8> = (1..16).collect();
    combinations.sort_by_key(|bits| bits.count_ones());
    let mut candidates = Vec::new();
    for bits in combinations {
        let leeway = Leeway {
            trim: bits & 1 != 0,
            ignore_case: bits & 2 != 0,
            null_is_empty: bits & 4 != 0,
            unordered: bits & 8 != 0,
            ..Leeway::default()
        };
        let flags = [
            ("trim", leeway.trim),
            ("ignore_case", leeway.ignore_case),
            ("null_is_empty", leeway.null_is_empty),
            ("unordered", leeway.unordered),
        ];
        let terms: Vec<String> = flags
            .into_iter()
            .filter(|(_, is_set)| *is_set)
            .map(|(name, _)| format!("{name} = true"))
            .collect();
        candidates.push(Candidate {
            terms: terms.join(", "),
            leeway,
        });
    }
    candidates
}

/// The finest `scale` whose unit is larger than `reach`, with each way of rounding.
///
/// No coarser one is offered: an agreement that is far wider than the setting would only trade one
/// blind spot for a larger one.
fn scale_candidates(reach: &Reach) -> Vec<Candidate> {
    const ROUNDINGS: [(Rounding, &str); 3] = [
        (Rounding::HalfAway, ""),
        (Rounding::HalfEven, ", rounding = \"half_even\""),
        (Rounding::Down, ", rounding = \"down\""),
    ];
    let covers = |digits: i64| reach.is_below(&Distance::Amount(number::scaled(1, digits)));
    let mut candidates = Vec::new();
    for digits in (-6..=12).rev() {
        if !covers(digits) || covers(digits + 1) {
            continue;
        }
        for (rounding, rounding_term) in ROUNDINGS {
            candidates.push(Candidate {
                terms: format!("scale = {digits}{rounding_term}"),
                leeway: Leeway {
                    scale: Some(Scale { digits, rounding }),
                    ..Leeway::default()
                },
            });
        }
    }
    candidates
}

/// Each `precision` whose unit is larger than `reach`, finest first. With no reach, all of them.
fn precision_candidates(reach: Option<&Reach>) -> Vec<Candidate> {
    let precisions = [
        (Precision::Microsecond, "microsecond"),
        (Precision::Millisecond, "millisecond"),
        (Precision::Second, "second"),
        (Precision::Day, "day"),
    ];
    let mut candidates = Vec::new();
    for (precision, name) in precisions {
        let unit = Distance::Nanos(precision.nanos());
        if reach.is_none_or(|reach| reach.is_below(&unit)) {
            candidates.push(Candidate {
                terms: format!("precision = \"{name}\""),
                leeway: Leeway {
                    precision: Some(precision),
                    ..Leeway::default()
                },
            });
        }
    }
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(candidates: Vec<Candidate>) -> Vec<String> {
        candidates
            .into_iter()
            .map(|candidate| candidate.terms)
            .collect()
    }

    #[test]
    fn single_flags_come_before_combinations() {
        let all = terms(flag_candidates());
        assert_eq!(all.len(), 15);
        assert_eq!(all[3], "unordered = true");
        assert_eq!(all[4], "trim = true, ignore_case = true");
    }

    #[test]
    fn only_the_scale_just_above_the_reach_is_offered() {
        let offered = terms(scale_candidates(&Reach::Amount(number::scaled(9, 3))));
        assert_eq!(offered.len(), 3);
        assert_eq!(offered[0], "scale = 2");
    }

    #[test]
    fn a_precision_has_to_be_coarser_than_the_reach() {
        let one_second = Reach::Nanos(1_000_000_000);
        let offered = terms(precision_candidates(Some(&one_second)));
        assert_eq!(offered, ["precision = \"day\""]);
    }
}
