//! Measures how large a change a column's settings let through, by trying changes on the comparison
//! itself.

use bigdecimal::{BigDecimal, ToPrimitive, Zero};

use super::cells::{self, planted_type};
use super::generate::{Draft, step, tick};
use super::overlay::{self, Row};
use crate::base::{Result, Side, Sides};
use crate::compare::{Mode, StagedTable};
use crate::kinds::shifted;
use crate::value::{Distance, Kind, Value, moment, number};

/// How many powers of ten are tried. That is more than any planted number has digits.
const MAX_POWERS: usize = 30;

/// The largest change that passes unseen, in a number or in time.
pub enum Reach {
    Amount(BigDecimal),
    Nanos(i128),
}

impl Reach {
    /// Whether this is less than `unit`. An amount is never below a duration, nor the reverse.
    pub fn is_below(&self, unit: &Distance) -> bool {
        match (self, unit) {
            (Reach::Amount(amount), Distance::Amount(unit)) => amount < unit,
            (Reach::Nanos(nanos), Distance::Nanos(unit)) => nanos < unit,
            _ => false,
        }
    }
}

impl std::fmt::Display for Reach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Reach::Amount(amount) => number::minimal(amount).write_plain_string(f),
            Reach::Nanos(nanos) => f.write_str(&moment::spell_duration(*nanos)),
        }
    }
}

/// Finds the widest unbroken run of values that pass for one another, around the value of a missed
/// case. It gives the width of the run and the two values at its ends, or `None` if there is none.
pub fn measure_reach(
    table: &StagedTable,
    column: usize,
    draft: &Draft,
) -> Result<Option<(Reach, Sides<Value>)>> {
    let fields = table.plan.columns[column].fields.each_ref();
    let Some(fields) = fields.map(Option::as_ref).both() else {
        return Ok(None);
    };
    let types = fields.map(planted_type);
    let is_number = types
        .iter()
        .all(|value_type| Kind::NUMBERS.has(value_type.kind()));
    let steps = types.map(|value_type| {
        if is_number {
            step(value_type)
        } else {
            tick(value_type).into()
        }
    });
    let finer_side = if steps.source < steps.target {
        Side::Source
    } else {
        Side::Target
    };
    let coarser_field = fields[finer_side.other()];
    let coarser_row = draft.row(table, finer_side.other());
    let start = coarser_row.cell(coarser_field.index);
    let search = Search {
        table,
        draft,
        column,
        start: coarser_field.layout.interpret(start).into_owned(),
        finer_side,
        step: steps[finer_side].clone(),
    };

    let offsets = search.widest_unseen()?;
    let width = (&offsets.finer - &offsets.coarser).abs() * &search.step;
    if width.is_zero() {
        return Ok(None);
    }
    let reach = if is_number {
        Some(Reach::Amount(width))
    } else {
        width.to_i128().map(Reach::Nanos)
    };
    let ends = Sides::new(|side| search.value_at(&offsets, side)).both();
    Ok(reach.zip(ends))
}

/// A search that moves one column's cells away from `start`, in the row of a missed case.
struct Search<'a> {
    table: &'a StagedTable,
    draft: &'a Draft,
    column: usize,
    start: Value,
    /// The side whose type has the smaller step. It is the one that the search moves.
    finer_side: Side,
    /// That side's smallest step, as an amount or in nanoseconds.
    step: BigDecimal,
}

/// How far each side's value lies from [`Search::start`], in steps.
struct Offsets {
    coarser: BigDecimal,
    finer: BigDecimal,
}

impl Offsets {
    /// Offsets that leave the coarser side at the start.
    fn finer_only(finer: BigDecimal) -> Offsets {
        Offsets {
            coarser: BigDecimal::zero(),
            finer,
        }
    }
}

impl Search<'_> {
    /// The offsets that lie farthest apart and still draw no finding.
    fn widest_unseen(&self) -> Result<Offsets> {
        let down = self.farthest_unseen(-1)?;
        let up = self.farthest_unseen(1)?;
        // Under rounding, the two ends pass for each other too. Under a tolerance they do not.
        let both_ends = Offsets {
            coarser: -down.clone(),
            finer: up.clone(),
        };
        if self.are_unseen(std::slice::from_ref(&both_ends))? == [true] {
            return Ok(both_ends);
        }
        Ok(Offsets::finer_only(if down > up { -down } else { up }))
    }

    /// How many steps in one `direction`, 1 or -1, pass unseen.
    ///
    /// One query finds how many digits the answer has. Each further query finds two of them.
    fn farthest_unseen(&self, direction: i32) -> Result<BigDecimal> {
        let powers: Vec<BigDecimal> = (0..MAX_POWERS).map(power_of_ten).collect();
        let mut digits_left = self.count_unseen(&powers, direction)?;
        let mut farthest = BigDecimal::zero();
        while digits_left > 0 {
            let exponent = digits_left.saturating_sub(2);
            let distances: Vec<BigDecimal> = (1..10u32.pow((digits_left - exponent) as u32))
                .map(|times| &farthest + power_of_ten(exponent) * times)
                .collect();
            let times = self.count_unseen(&distances, direction)? as u32;
            farthest = &farthest + power_of_ten(exponent) * times;
            digits_left = exponent;
        }
        Ok(farthest)
    }

    /// How many of the `distances`, in steps, pass before the first that draws a finding.
    fn count_unseen(&self, distances: &[BigDecimal], direction: i32) -> Result<usize> {
        let offsets: Vec<Offsets> = distances
            .iter()
            .map(|steps| Offsets::finer_only(steps * direction))
            .collect();
        let unseen = self.are_unseen(&offsets)?;
        Ok(unseen.into_iter().take_while(|unseen| *unseen).count())
    }

    /// For each of the `offsets`, whether both sides can hold their values and no finding results.
    fn are_unseen(&self, offsets: &[Offsets]) -> Result<Vec<bool>> {
        let mut cases: Vec<Sides<Vec<Row>>> = Vec::new();
        let mut can_be_planted = Vec::new();
        for offsets in offsets {
            let rows = Sides::new(|side| self.row_at(offsets, side)).both();
            can_be_planted.push(rows.is_some());
            cases.push(match rows {
                Some(rows) => rows.map(|row| vec![row]),
                None => Sides::default(),
            });
        }
        let observations = overlay::compare(self.table, &cases, Mode::Unfiltered)?;
        Ok(can_be_planted
            .into_iter()
            .zip(observations)
            .map(|(planted, seen)| planted && seen.after.is_empty() && seen.failed.is_none())
            .collect())
    }

    /// The draft's row on `side`, with its cell moved. `None` if the field cannot hold that value.
    fn row_at(&self, offsets: &Offsets, side: Side) -> Option<Row> {
        let plan = &self.table.plan;
        let field = plan.columns[self.column].fields[side].as_ref()?;
        let value = self.value_at(offsets, side)?;
        let (_, stored) = cells::cell(field, cells::keeps_absent(plan, side), &value)?;
        let mut row = self.draft.row(self.table, side);
        row.changes.push((field.index, stored));
        Some(row)
    }

    fn value_at(&self, offsets: &Offsets, side: Side) -> Option<Value> {
        let steps = if side == self.finer_side {
            &offsets.finer
        } else {
            &offsets.coarser
        };
        let distance = steps * &self.step;
        match self.start.decimal() {
            Some(start) => Some(Value::Number(start + &distance)),
            None => shifted(&self.start, distance.to_i128()?),
        }
    }
}

fn power_of_ten(exponent: usize) -> BigDecimal {
    number::scaled(1, -(exponent as i64))
}
