//! What can be said of one column in one pair of rows.

use crate::plan::ColumnPlan;
use crate::value::Leeway;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Differs,
    /// It breaks the agreement, and a setting lets it through.
    Hidden,
    /// It is NULL for a reference that resolves.
    Nulled,
    /// It differs, and this term of the agreement lets it through.
    Excused(Excuse),
}

impl Mark {
    /// How many numbers each column takes.
    pub(super) const COUNT: usize = 3 + Excuse::COUNT;

    /// The number that stands for this mark on a column, in a query's result.
    pub(super) fn on(self, column: usize) -> usize {
        let offset = match self {
            Mark::Differs => 0,
            Mark::Hidden => 1,
            Mark::Nulled => 2,
            Mark::Excused(excuse) => 3 + excuse as usize,
        };
        column * Mark::COUNT + offset
    }
}

/// A term of an agreement that lets a cell through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    Convert,
    Map,
    NullIs,
    NullIsEmpty,
    Trim,
    IgnoreCase,
    Unordered,
    Scale,
    Precision,
    Within,
    DanglingIsNull,
    TakeRepeats,
    Unchecked,
}

impl Excuse {
    const COUNT: usize = Excuse::Unchecked as usize + 1;

    /// Its key in the column's agreement.
    pub(super) fn key(self, column: &ColumnPlan) -> &str {
        match self {
            Excuse::Convert => column.convert().map_or("convert", |convert| &convert.key),
            Excuse::Map => "map",
            Excuse::NullIs => "null_is",
            Excuse::NullIsEmpty => "null_is_empty",
            Excuse::Trim => "trim",
            Excuse::IgnoreCase => "ignore_case",
            Excuse::Unordered => "unordered",
            Excuse::Scale => "scale",
            Excuse::Precision => "precision",
            Excuse::Within => "within",
            Excuse::DanglingIsNull => "dangling_is_null",
            Excuse::TakeRepeats => "take_repeats",
            Excuse::Unchecked => "unchecked",
        }
    }
}

/// Each term of `agreed`, with the leeway that it and the terms before it give.
///
/// A cell counts for the first of these that lets it through, so that the terms' counts add up to
/// the cells excused.
pub(super) fn leeway_steps(agreed: &Leeway) -> Vec<(Excuse, Leeway)> {
    type CopyTerm = fn(&mut Leeway, &Leeway);
    let terms: [(Excuse, CopyTerm); 9] = [
        (Excuse::Map, |to, from| to.map.clone_from(&from.map)),
        (Excuse::NullIs, |to, from| {
            to.null_is.clone_from(&from.null_is)
        }),
        (Excuse::NullIsEmpty, |to, from| {
            to.null_is_empty = from.null_is_empty
        }),
        (Excuse::Trim, |to, from| to.trim = from.trim),
        (Excuse::IgnoreCase, |to, from| {
            to.ignore_case = from.ignore_case
        }),
        (Excuse::Unordered, |to, from| to.unordered = from.unordered),
        (Excuse::Scale, |to, from| to.scale = from.scale),
        (Excuse::Precision, |to, from| to.precision = from.precision),
        (Excuse::Within, |to, from| {
            to.within.clone_from(&from.within)
        }),
    ];
    let mut so_far = Leeway::default();
    let mut steps = Vec::new();
    for (excuse, copy_term) in terms {
        let mut alone = Leeway::default();
        copy_term(&mut alone, agreed);
        if !alone.is_none() {
            copy_term(&mut so_far, agreed);
            steps.push((excuse, so_far.clone()));
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_adds_one_term_and_the_last_is_the_whole_agreement() {
        let agreed = Leeway {
            trim: true,
            ignore_case: true,
            ..Leeway::default()
        };
        let trim = Leeway {
            trim: true,
            ..Leeway::default()
        };
        assert_eq!(
            leeway_steps(&agreed),
            [(Excuse::Trim, trim), (Excuse::IgnoreCase, agreed)]
        );
        assert_eq!(leeway_steps(&Leeway::default()), []);
    }

    #[test]
    fn no_two_columns_share_a_number() {
        assert_eq!(
            Mark::Excused(Excuse::Unchecked).on(0) + 1,
            Mark::Differs.on(1)
        );
    }
}
