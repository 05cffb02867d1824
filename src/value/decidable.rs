//! Whether the forms of `canon` can decide a column, or the rule has to judge each pair of cells.

use chrono_tz::Tz;

use super::{Canon, ColumnStats, Kind, Kinds, Rule};
use crate::base::{Side, Sides};

impl Canon {
    /// Whether forms give every pair the verdict that it would get in a table of its own.
    ///
    /// They cannot where a cell's form would have to depend on its partner. The text `2026-01-01`
    /// equals a date, and that date equals the text `2026-01-01T00:00:00Z`, but the two texts
    /// differ.
    pub fn can_decide(rule: &Rule, stats: Sides<&ColumnStats>) -> bool {
        // Between documents, no value equals one of another family.
        if rule.documents && is_in_utc(rule) {
            return true;
        }
        if nests_moments(stats) && stats.iter().all(|stats| stats.nested_moment_text) {
            return false;
        }
        for side in Side::BOTH {
            let theirs = stats[side.other()];
            if text_depends_on_partner(rule, side, stats)
                || mixes_reals_with_other_numbers(theirs)
                || (!is_in_utc(rule) && !has_one_kind_of_moment(theirs))
            {
                return false;
            }
        }
        true
    }
}

fn is_in_utc(rule: &Rule) -> bool {
    rule.sides.iter().all(|side| side.zone == Tz::UTC)
}

/// Whether either side has dates or timestamps inside arrays or documents.
fn nests_moments(stats: Sides<&ColumnStats>) -> bool {
    stats.iter().any(|stats| stats.nested.any_of(Kind::MOMENTS))
}

/// Whether the way to read a text cell of `side` may depend on the cell that it is paired with.
fn text_depends_on_partner(rule: &Rule, side: Side, stats: Sides<&ColumnStats>) -> bool {
    if !stats[side].kinds.has(Kind::Text) {
        return false;
    }
    let theirs = stats[side.other()];
    let readings = Kind::TYPED
        .into_iter()
        .filter(|kind| theirs.kinds.has(*kind) && rule.sides[side].text.spelling(*kind).is_some())
        .count();
    // Against the text that one of these names, the target's text is compared as text.
    let names_target_values = !rule.leeway.map.is_empty() || rule.leeway.null_is.is_some();
    let has_one_reading = readings == 1
        && !theirs.kinds.any_of(Kinds::of(&[Kind::Text, Kind::Array]))
        && is_in_utc(rule)
        && !nests_moments(stats)
        && !rule.leeway.null_is_empty
        && !names_target_values;
    readings > 0 && !has_one_reading
}

/// Whether a side holds both reals and other numbers.
///
/// A widened real on the other side then stands for one decimal against the reals, and for
/// another against the rest.
fn mixes_reals_with_other_numbers(stats: &ColumnStats) -> bool {
    let kinds = stats.kinds.union(stats.nested);
    kinds.has(Kind::Real) && kinds.any_of(Kinds::of(&[Kind::Float, Kind::Number]))
}

/// Whether a side holds only dates, only local times or only instants, NULL and infinity aside.
fn has_one_kind_of_moment(stats: &ColumnStats) -> bool {
    [Kind::Date, Kind::Local, Kind::Instant]
        .into_iter()
        .any(|kind| stats.kinds.only(Kinds::of(&[kind, Kind::Forever])))
}
