//! The note on a column whose values refer to the rows of another table.

use crate::base::{RedactableText, Result, Side, count, grouped};
use crate::compare::{Diff, Excuse, Mark};

/// Says so if a lookup leaves out rows of the target because they cannot be told apart.
pub fn on_repeats(diff: &Diff, index: usize) -> Option<RedactableText> {
    let lookups = Side::BOTH
        .into_iter()
        .filter_map(|side| diff.table.lookup(index, side));
    let mut steps = lookups.flat_map(|lookup| lookup.steps());
    let repeat = steps.find_map(|step| step.repeat.clone())?;
    let name = &diff.table.plan.columns[index].name;
    Some(RedactableText::from(format!("{name}: ")).then(repeat).words(
        ", so no reference finds such a row. That table may have been loaded twice. If a `take` is \
         meant to repeat, agree take_repeats = true.",
    ))
}

/// Says how many references find no row, and what became of them in the target.
pub fn note(diff: &Diff, index: usize) -> Result<Option<RedactableText>> {
    let column = &diff.table.plan.columns[index];
    let excused = diff.marked(index, Mark::Excused(Excuse::DanglingIsNull));
    let lost = diff.marked(index, Mark::Nulled);
    let has_agreement = column.dangling_is_null() || column.dangling_is_dropped();
    if diff.table.referenced(index).is_none() || lost == 0 && !has_agreement {
        return Ok(None);
    }
    let counts = diff.table.reference_counts(index)?;
    if counts.dangling == 0 && lost == 0 {
        return Ok(None);
    }
    let all = count(counts.resolved + counts.dangling, "reference");
    let mut note = format!(
        "{}: in the source, {} of {all} dangle",
        column.name,
        grouped(counts.dangling)
    );
    if counts.resolved == 0 {
        note += ". None resolves, so the agreement excuses nothing: check `references`";
    } else if column.dangling_is_dropped() {
        note += "; their rows may be left out, as agreed";
    } else if excused > 0 {
        note += &format!(
            "; the target holds NULL for {} of those, as agreed",
            grouped(excused)
        );
    }
    if lost > 0 {
        let lost = count(lost, "reference");
        note += &format!(". Lost: {lost}, NULL in the target although the row referred to exists");
    }
    Ok(Some((note + ".").into()))
}
