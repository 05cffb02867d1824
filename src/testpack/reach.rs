//! How large a change a column's settings let through, found by trying changes on the comparison itself.

use bigdecimal::{BigDecimal, ToPrimitive, Zero};

use super::cells::{cell, planted_type};
use super::generate::{Draft, step, tick};
use super::kinds::shifted;
use super::{cells, overlay};
use crate::base::{Result, Side, Sides};
use crate::compare::{Mode, StagedTable};
use crate::value::{Kind, Value, moment, number};

/// More powers of ten than any planted number has digits.
const MAX_POWERS: u32 = 30;

pub enum Reach {
    Amount(BigDecimal),
    Nanos(i128),
}

impl std::fmt::Display for Reach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Reach::Amount(amount) => number::minimal(amount).write_plain_string(f),
            Reach::Nanos(nanos) => f.write_str(&moment::spell_duration(*nanos)),
        }
    }
}

struct Search<'a> {
    table: &'a StagedTable,
    draft: &'a Draft,
    column: usize,
    start: Value,
    /// The finer side, which is the one that is moved.
    side: Side,
    step: BigDecimal,
}

/// The widest unbroken run of values around a missed case's that pass for one another. `None` if there is none.
/// It comes with two values that far apart.
pub fn reach(
    table: &StagedTable,
    column: usize,
    draft: &Draft,
) -> Result<Option<(Reach, Sides<Value>)>> {
    let Some(fields) = table.plan.columns[column]
        .fields
        .each_ref()
        .map(Option::as_ref)
        .both()
    else {
        return Ok(None);
    };
    let types = fields.map(planted_type);
    let is_number = types.iter().all(|each| Kind::NUMBERS.has(each.kind()));
    let steps = types.map(|each| {
        if is_number {
            step(each)
        } else {
            tick(each).into()
        }
    });
    let side = if steps.source < steps.target {
        Side::Source
    } else {
        Side::Target
    };
    let start = fields[side.other()]
        .layout
        .interpret(
            draft
                .row(table, side.other())
                .cell(fields[side.other()].index),
        )
        .into_owned();
    let search = Search {
        table,
        draft,
        column,
        start,
        side,
        step: steps[side].clone(),
    };
    let [down, up] = [search.farthest(-1)?, search.farthest(1)?];
    // Under rounding the two ends pass for each other too. Under a tolerance they do not.
    let ends = search.unseen(&[(-down.clone(), up.clone())])?;
    let (from, to) = match ends[..] {
        [true] => (-down, up),
        _ => (BigDecimal::zero(), if down > up { -down } else { up }),
    };
    let far = Some((&to - &from).abs() * &search.step).filter(|far| !far.is_zero());
    let reach = if is_number {
        far.map(Reach::Amount)
    } else {
        far.and_then(|far| far.to_i128()).map(Reach::Nanos)
    };
    Ok(reach.zip(Sides::new(|each| search.moved(if each == side { &to } else { &from })).both()))
}

impl Search<'_> {
    fn moved(&self, steps: &BigDecimal) -> Option<Value> {
        let far = steps * &self.step;
        self.start
            .decimal()
            .map(|start| Value::Number(start + &far))
            .or_else(|| shifted(&self.start, far.to_i128()?))
    }

    /// For each pair of distances in steps, of the other side and the moved one: whether it draws no finding.
    fn unseen(&self, pairs: &[(BigDecimal, BigDecimal)]) -> Result<Vec<bool>> {
        let rows = |(other, own): &(BigDecimal, BigDecimal)| {
            let row = |side: Side| {
                let field = self.table.plan.columns[self.column].fields[side].as_ref()?;
                let value = self.moved(if side == self.side { own } else { other })?;
                let mut row = self.draft.row(self.table, side);
                row.changes.push((
                    field.index,
                    cell(field, cells::keeps_absent(&self.table.plan, side), &value)?.1,
                ));
                Some(vec![row])
            };
            Sides::new(row).both()
        };
        let cases: Vec<_> = pairs.iter().map(rows).collect();
        let observed = overlay::compare(
            self.table,
            &cases
                .iter()
                .map(|rows| rows.clone().unwrap_or_default())
                .collect::<Vec<_>>(),
            Mode::Unfiltered,
        )?;
        Ok(cases
            .iter()
            .zip(observed)
            .map(|(rows, observed)| {
                rows.is_some() && observed.after.is_empty() && observed.failed.is_none()
            })
            .collect())
    }

    /// How many steps in one direction pass unseen: first the power of ten, then two digits at a time.
    fn farthest(&self, direction: i32) -> Result<BigDecimal> {
        let passing = |steps: &[BigDecimal]| -> Result<usize> {
            let pairs: Vec<_> = steps
                .iter()
                .map(|steps| (BigDecimal::zero(), steps * direction))
                .collect();
            Ok(self
                .unseen(&pairs)?
                .into_iter()
                .take_while(|unseen| *unseen)
                .count())
        };
        let power = |exponent: usize| number::scaled(1, -(exponent as i64));
        let mut digits = passing(&(0..MAX_POWERS as usize).map(power).collect::<Vec<_>>())?;
        let mut found = BigDecimal::zero();
        while digits > 0 {
            let next = digits.saturating_sub(2);
            let tries: Vec<BigDecimal> = (1..10u32.pow((digits - next) as u32))
                .map(|times| &found + power(next) * times)
                .collect();
            (found, digits) = (&found + power(next) * passing(&tries)? as u32, next);
        }
        Ok(found)
    }
}
