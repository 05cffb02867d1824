//! The two ways out of a blind spot: a tighter setting, or the agreement that would accept it.

use indexmap::IndexSet;

use super::reach::Reach;
use crate::base::Sides;
use crate::config::section::quoted;
use crate::engine::Dialect;
use crate::plan::ColumnPlan;
use crate::value::{Distance, Leeway, Precision, Rounding, Rule, Scale, Value, number};

/// The setting that does just what the column's agreement allows, where there is a plain one.
pub fn tighter_setting(column: &ColumnPlan, dialect: Dialect) -> Option<String> {
    let (leeway, none) = (&column.rule.leeway, Leeway::default());
    let name = dialect.quoted(&column.name);
    let transform = |sql: String| Some(format!("transform = {}", quoted(&sql)));
    match (leeway.scale, &leeway.within) {
        _ if column.convert().is_some() || column.dangling_is_null() => None,
        // A float is rounded in binary, where the agreement rounds its decimal.
        (Some(_), _)
            if column
                .fields
                .iter()
                .flatten()
                .any(|field| field.layout.sql.digits().is_none()) =>
        {
            None
        }
        (Some(Scale { digits, rounding }), _)
            if *leeway
                == Leeway {
                    scale: leeway.scale,
                    ..none.clone()
                } =>
        {
            match rounding {
                Rounding::HalfAway => transform(format!("round({name}, {digits})")),
                Rounding::Down if dialect == Dialect::DuckDb => {
                    transform(format!("trunc({name}, {digits})"))
                }
                Rounding::Down | Rounding::HalfEven => None,
            }
        }
        _ if dialect == Dialect::DuckDb
            && *leeway
                == Leeway {
                    ignore_case: true,
                    ..none.clone()
                } =>
        {
            transform(format!("lower({name})"))
        }
        (_, Some(within))
            if *leeway
                == Leeway {
                    within: leeway.within.clone(),
                    ..none
                } =>
        {
            Some(format!("tolerance = \"{within}\""))
        }
        _ => None,
    }
}

/// The narrowest terms under which all of `pairs` agree.
pub fn narrowest(
    column: &ColumnPlan,
    pairs: &[Sides<Value>],
    reach: Option<&Reach>,
) -> Option<String> {
    let mut candidates: Vec<(String, Leeway)> = Vec::new();
    for flags in (1..16u8)
        .collect::<IndexSet<_>>()
        .sorted_by(|one, other| one.count_ones().cmp(&other.count_ones()))
    {
        let [trim, ignore_case, null_is_empty, unordered] =
            [1, 2, 4, 8].map(|bit| flags & bit != 0);
        let named = [
            ("trim", trim),
            ("ignore_case", ignore_case),
            ("null_is_empty", null_is_empty),
            ("unordered", unordered),
        ];
        let terms: Vec<String> = named
            .into_iter()
            .filter(|(_, set)| *set)
            .map(|(name, _)| format!("{name} = true"))
            .collect();
        candidates.push((
            terms.join(", "),
            Leeway {
                trim,
                ignore_case,
                null_is_empty,
                unordered,
                ..Leeway::default()
            },
        ));
    }
    let tolerance = column.settings.tolerance.as_deref().cloned();
    candidates.extend(tolerance.map(|within| {
        (
            format!("within = \"{within}\""),
            Leeway {
                within: Some(within),
                ..Leeway::default()
            },
        )
    }));
    // The search says how coarse the setting is, which a few missed cases may not.
    let finest = |unit: &Distance| {
        reach.is_none_or(|reach| match (reach, unit) {
            (Reach::Amount(far), Distance::Amount(unit)) => far < unit,
            (Reach::Nanos(far), Distance::Nanos(unit)) => far < unit,
            _ => false,
        })
    };
    for digits in (-6..=12)
        .rev()
        .filter(|digits| finest(&Distance::Amount(number::scaled(1, *digits))))
    {
        for (rounding, term) in [
            (Rounding::HalfAway, ""),
            (Rounding::HalfEven, ", rounding = \"half_even\""),
            (Rounding::Down, ", rounding = \"down\""),
        ] {
            candidates.push((
                format!("scale = {digits}{term}"),
                Leeway {
                    scale: Some(Scale { digits, rounding }),
                    ..Leeway::default()
                },
            ));
        }
    }
    let precisions = [
        (Precision::Microsecond, "microsecond"),
        (Precision::Millisecond, "millisecond"),
        (Precision::Second, "second"),
        (Precision::Day, "day"),
    ];
    let precisions = precisions
        .into_iter()
        .filter(|(precision, _)| finest(&Distance::Nanos(precision.nanos())));
    candidates.extend(precisions.map(|(precision, name)| {
        (
            format!("precision = \"{name}\""),
            Leeway {
                precision: Some(precision),
                ..Leeway::default()
            },
        )
    }));
    let accepts = |leeway: &Leeway| {
        let rule = Rule {
            leeway: leeway.clone(),
            ..column.rule.clone()
        };
        pairs
            .iter()
            .all(|pair| rule.same(&pair.source, &pair.target))
    };
    // An agreement that is far wider than the setting would only trade one blind spot for a larger one.
    let far_wider = |leeway: &Leeway| {
        leeway.scale.is_some_and(|scale| {
            reach.is_none() || finest(&Distance::Amount(number::scaled(1, scale.digits + 1)))
        })
    };
    candidates
        .into_iter()
        .find(|(_, leeway)| !pairs.is_empty() && !far_wider(leeway) && accepts(leeway))
        .map(|(terms, _)| terms)
}
