//! Showing that a tolerance, with any drift of the two sides, stays inside what is agreed.

use bigdecimal::{BigDecimal, Zero};

use super::domain::{Values, common_tick};
use super::flow::{Flow, Gap, Linear};
use crate::base::Sides;
use crate::plan::ColumnPlan;
use crate::value::{Distance, Leeway, Precision, moment, number};

/// `flows` take the same steps, and `results` are what they give. It gives a reason, if one is
/// needed.
pub fn prove(
    column: &ColumnPlan,
    flows: &Sides<Flow>,
    results: &Sides<Values>,
) -> Result<Option<&'static str>, Gap> {
    let written = column.settings.tolerance.as_deref();
    let tolerance = written.filter(|tolerance| !is_idle(tolerance, results));
    let Sides { source, target } = flows.each_ref().map(|flow| &flow.drift);
    let drift = (&source.above + &target.below).max(&source.below + &target.above);
    if tolerance.is_none() && drift.is_zero() {
        return Ok(
            written.map(|_| "no two different values of this type are as near as the tolerance")
        );
    }
    let leeway = &column.rule.leeway;
    let Some(within) = &leeway.within else {
        return Err(Gap(
            "It lets different values pass for each other, and no `within` is agreed.".to_owned(),
        ));
    };
    if flows.source.is_mapped || flows.source.is_defaulted {
        return Err(Gap(
            "The agreed `within` does not apply to a value that `map` or `null_is` gives."
                .to_owned(),
        ));
    }
    // With no tolerance, only the drift counts, and that is measured before any step.
    let steps = if tolerance.is_some() {
        flows.source.linear()
    } else {
        Some(Linear::identity())
    };
    let rounds_first = leeway.scale.is_some() || leeway.precision.is_some();
    let is_shown = match steps {
        Some(steps)
            if rounds_first && !(drift.is_zero() && is_rounded(leeway, &steps, results)) =>
        {
            false
        }
        Some(steps) => is_inside(tolerance, &drift, within, &steps, &results.source),
        None => false,
    };
    match is_shown {
        true => Ok(Some(
            "what it lets pass is no further apart than the agreed `within`",
        )),
        false => Err(Gap(
            "No rule shows that what it lets pass stays inside the agreed `within`.".to_owned(),
        )),
    }
}

/// Whether it is less than any difference that two results can have.
fn is_idle(tolerance: &Distance, results: &Sides<Values>) -> bool {
    match tolerance {
        Distance::Amount(amount) | Distance::Percent(amount) if amount.is_zero() => true,
        Distance::Amount(amount) => {
            let scales = results
                .each_ref()
                .map(|values| values.numbers()?.scale)
                .both();
            scales
                .is_some_and(|scales| *amount < number::scaled(1, scales.source.max(scales.target)))
        }
        Distance::Percent(_) => false,
        Distance::Nanos(nanos) => {
            let ticks = results.each_ref().map(|values| values.tick()).both();
            // Two zones' midnights can be nearer than a day.
            *nanos == 0
                || ticks.is_some_and(|ticks| {
                    *nanos < common_tick(common_tick(ticks.source, ticks.target), moment::SECOND)
                })
        }
    }
}

/// An agreement rounds before it measures, which can part two values that were near. This is
/// whether the results have nothing left to round.
fn is_rounded(leeway: &Leeway, steps: &Linear, results: &Sides<Values>) -> bool {
    let Some(shift) = steps.shift() else {
        return false;
    };
    results.iter().all(|values| {
        let has_scale = leeway.scale.is_none_or(|scale| {
            values
                .numbers()
                .is_some_and(|own| own.has_at_most(scale.digits - shift))
        });
        let has_precision = leeway.precision.is_none_or(|precision| {
            precision != Precision::Day
                && values
                    .tick()
                    .is_some_and(|tick| tick % precision.nanos() == 0)
        });
        has_scale && has_precision
    })
}

/// `tolerance` applies after `steps`, while `drift` and `within` are in the units of the subject.
fn is_inside(
    tolerance: Option<&Distance>,
    drift: &BigDecimal,
    within: &Distance,
    steps: &Linear,
    source: &Values,
) -> bool {
    let (allowed, spent): (BigDecimal, BigDecimal) = match (within, tolerance) {
        (Distance::Percent(agreed), Some(Distance::Percent(own))) => {
            return own <= agreed && drift.is_zero() && steps.plus.is_zero();
        }
        (Distance::Amount(agreed), None) => (agreed.clone(), 0.into()),
        (Distance::Amount(agreed), Some(Distance::Amount(own))) => (agreed.clone(), own.clone()),
        (Distance::Amount(agreed), Some(percent @ Distance::Percent(_))) => {
            let Some(most) = source
                .numbers()
                .and_then(|numbers| percent.around(&numbers.largest()))
            else {
                return false;
            };
            (agreed.clone(), most)
        }
        (Distance::Nanos(agreed), None) => ((*agreed).into(), 0.into()),
        (Distance::Nanos(agreed), Some(Distance::Nanos(own))) => ((*agreed).into(), (*own).into()),
        _ => return false,
    };
    spent <= (allowed - drift) * steps.times.abs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tolerance_is_measured_after_the_steps_and_added_to_the_drift() {
        let inside = |tolerance: &str, drift: &str, times: &str, within: &str| {
            let steps = Linear {
                times: times.parse().unwrap(),
                plus: 0.into(),
            };
            let (drift, within) = (drift.parse().unwrap(), Distance::parse(within).unwrap());
            is_inside(
                Distance::parse(tolerance).as_ref(),
                &drift,
                &within,
                &steps,
                &Values::Float,
            )
        };
        assert!(inside("1", "0", "-100", "0.01") && !inside("1.1", "0", "100", "0.01"));
        assert!(inside("0.005", "0.005", "1", "0.01") && !inside("0.006", "0.005", "1", "0.01"));
        assert!(
            inside("1%", "0", "100", "1%")
                && !inside("1%", "0", "1", "5")
                && !inside("0.01", "0", "1", "1%")
        );
        assert!(!inside("1ns", "0", "1", "5"));
    }
}
