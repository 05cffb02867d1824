//! Recognising a time that is off by a fixed length, or by a zone with its daylight saving.

use chrono_tz::{Africa, America, Asia, Atlantic, Australia, Europe, Pacific, Tz};

use super::hypothesis::{Hypothesis, Pair, Strength, Term};
use super::shift::{nanos, shifted};
use crate::base::Side;
use crate::value::Value;
use crate::value::moment::{self, DAY, HOUR, MINUTE};

/// One zone for each set of rules that many people live under. Of several that fit the data, the
/// first is named.
const ZONES: [Tz; 48] = [
    America::New_York,
    America::Chicago,
    America::Denver,
    America::Los_Angeles,
    Europe::Berlin,
    Europe::London,
    Europe::Athens,
    Australia::Sydney,
    America::Sao_Paulo,
    America::Mexico_City,
    America::Halifax,
    America::St_Johns,
    America::Anchorage,
    America::Santiago,
    America::Asuncion,
    America::Havana,
    America::Argentina::Buenos_Aires,
    America::Caracas,
    America::Tijuana,
    Atlantic::Azores,
    Europe::Lisbon,
    Europe::Paris,
    Europe::Kyiv,
    Europe::Moscow,
    Europe::Istanbul,
    Africa::Cairo,
    Africa::Casablanca,
    Asia::Jerusalem,
    Asia::Beirut,
    Asia::Amman,
    Asia::Tehran,
    Asia::Kabul,
    Asia::Karachi,
    Asia::Kolkata,
    Asia::Kathmandu,
    Asia::Almaty,
    Asia::Yangon,
    Asia::Shanghai,
    Asia::Singapore,
    Asia::Seoul,
    Asia::Yekaterinburg,
    Asia::Novosibirsk,
    Australia::Perth,
    Australia::Darwin,
    Australia::Adelaide,
    Australia::Brisbane,
    Pacific::Auckland,
    Pacific::Fiji,
];

/// Whether some zone is `nanos` ahead of UTC or behind it.
pub(super) fn is_offset_of_a_zone(nanos: i128) -> bool {
    let is_quarter = [345, 525, 765].contains(&(nanos.abs() / MINUTE)) && nanos % MINUTE == 0;
    (nanos % (30 * MINUTE) == 0 || is_quarter) && (HOUR..=14 * HOUR).contains(&nanos.abs())
}

/// How much later the target is than the source.
pub(super) fn offset(pair: &Pair) -> Option<i128> {
    let at = |value: &Value, side: Side| match value.wall_nanos() {
        Some(_) => moment::instant(value, pair.rule.sides[side].zone),
        None => nanos(value),
    };
    Some(at(pair.target, Side::Target)? - at(pair.source, Side::Source)?)
}

/// The target is `by` later than the source.
pub(super) fn later_by(pair: &Pair, by: i128) -> Hypothesis {
    let (direction, sign) = if by > 0 {
        (" later", '+')
    } else {
        (" earlier", '-')
    };
    let length = moment::spell_duration(by.abs());
    let convert = Term::Convert(format!("{{}} {sign} INTERVAL '{length}'"));
    Hypothesis::change(
        pair.saying("The target is ", length, direction),
        move |value| shifted(value, by),
    )
    .allowed_by(fixed_terms(by))
    .allowed_by([convert])
}

/// The zones that might account for a target that is always `later` than its source.
fn fixed_terms(later: i128) -> Vec<Term> {
    if !is_offset_of_a_zone(later) {
        return Vec::new();
    }
    let mut terms = Vec::new();
    for (side, behind_utc) in [(Side::Source, later), (Side::Target, -later)] {
        // These names have the opposite sign: Etc/GMT+5 is five hours behind UTC.
        let fixed = format!("Etc/GMT{:+}", behind_utc / HOUR).parse().ok();
        terms.extend(
            fixed
                .into_iter()
                .chain(ZONES)
                .map(|zone| Term::Zone(side, zone)),
        );
    }
    terms
}

pub(super) fn fit(pair: &Pair) -> Vec<Hypothesis> {
    let Some(later) = offset(pair).filter(|later| later.abs() <= DAY) else {
        return Vec::new();
    };
    let mut hypotheses = Vec::new();
    // One hour has a kind of its own.
    if is_offset_of_a_zone(later) && later.abs() != HOUR {
        // Twelve hours are more often AM for PM.
        let strength = if later.abs() == 12 * HOUR {
            Strength::Fitted
        } else {
            Strength::Plausible
        };
        hypotheses.push(later_by(pair, later).with_strength(strength));
    }
    for zone in ZONES {
        if is_read_in(pair, zone) {
            let summary =
                format!("The source's clock time was read as {zone}, with its daylight saving");
            let convert = Term::Convert(format!("timezone('{zone}', CAST({{}} AS TIMESTAMP))"));
            let hypothesis = Hypothesis::relation(summary, move |pair| is_read_in(pair, zone));
            hypotheses.push(
                hypothesis
                    .with_strength(Strength::Fitted)
                    .allowed_by([Term::Zone(Side::Source, zone), convert]),
            );
        }
        if is_shown_in(pair, zone) {
            let summary =
                format!("The target holds the clock time of {zone}, with its daylight saving");
            let convert = Term::Convert(format!("timezone('{zone}', {{}})"));
            let hypothesis = Hypothesis::relation(summary, move |pair| is_shown_in(pair, zone));
            hypotheses.push(
                hypothesis
                    .with_strength(Strength::Fitted)
                    .allowed_by([Term::Zone(Side::Target, zone), convert]),
            );
        }
    }
    hypotheses
}

/// Whether the target is the instant at which a clock in `zone` shows the source's time.
fn is_read_in(pair: &Pair, zone: Tz) -> bool {
    let Some(wall) = pair.source.wall_nanos() else {
        return false;
    };
    // Loaders differ on a time that a change of the clocks skips or repeats. They take the offset
    // from before the change, or from after it.
    let (first, last) = match moment::instants(wall, zone) {
        Some(instants) => instants,
        None => {
            let with_offset_at = |instant: i128| wall - (moment::wall(instant, zone) - instant);
            (with_offset_at(wall - DAY), with_offset_at(wall + DAY))
        }
    };
    pair.target_is(&Value::Instant(first)) || last != first && pair.target_is(&Value::Instant(last))
}

/// Whether the target is what a clock in `zone` shows at the source's instant.
fn is_shown_in(pair: &Pair, zone: Tz) -> bool {
    let instant = moment::instant(pair.source, pair.rule.sides.source.zone);
    instant.is_some_and(|instant| pair.target.wall_nanos() == Some(moment::wall(instant, zone)))
}
