//! Giving a column a wider SQL type, so that users' SQL can see cells with unusually many digits.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use crate::base::Result;
use crate::engine::{Engine, Staged};
use crate::sql::SqlType;
use crate::stage::Layout;
use crate::value::{Type, Value, moment, number};

/// The whole digits that a decimal with no declared limit always has room for.
const MIN_WHOLE_DIGITS: i64 = 18;

/// A number with more whole digits than this would leave no room for the usual fraction.
const MAX_WHOLE_DIGITS: i64 = 29;

/// The digits that a column's cells were seen to have.
struct Digits {
    whole: i64,
    fractions: BTreeSet<i64>,
    has_nanos: bool,
    /// Whether every timestamp fits 64 bits of nanoseconds.
    fits_nanos: bool,
}

impl Digits {
    fn new() -> Digits {
        Digits {
            whole: MIN_WHOLE_DIGITS,
            fractions: BTreeSet::new(),
            has_nanos: false,
            fits_nanos: true,
        }
    }

    fn add(&mut self, value: &Value) {
        if let Some(decimal) = value.decimal() {
            let whole = number::whole_digits(&decimal);
            if whole <= MAX_WHOLE_DIGITS {
                self.whole = self.whole.max(whole);
            }
            self.fractions.insert(number::fraction_digits(&decimal));
        } else if let Some(nanos) = value.wall_nanos() {
            self.has_nanos |= nanos % moment::MICROSECOND != 0;
            self.fits_nanos &= i64::try_from(nanos).is_ok();
        }
    }

    fn wider_type(&self, layout: &Layout) -> Option<SqlType> {
        let room = i64::from(SqlType::MAX_DIGITS) - self.whole;
        let scale = self
            .fractions
            .range(..=room)
            .next_back()
            .map_or(0, |scale| *scale as u8);
        let widest = |scale| SqlType::Decimal {
            precision: SqlType::MAX_DIGITS,
            scale,
        };
        match layout.sql {
            SqlType::OPEN_DECIMAL if scale > 9 => Some(widest(scale)),
            SqlType::Integer
                if layout.value_type == Type::WHOLE && self.whole > MIN_WHOLE_DIGITS =>
            {
                Some(widest(0))
            }
            SqlType::Timestamp if self.has_nanos && self.fits_nanos => {
                Some(SqlType::TimestampNanos)
            }
            _ => None,
        }
    }
}

/// A type that holds more of the cells of the column `index` than its own does, if there is one.
pub fn wider_type(engine: &Engine, rows: &Staged, index: usize) -> Result<Option<SqlType>> {
    let column = &rows.columns[index];
    if column.stats.unrepresentable == 0 {
        return Ok(None);
    }
    let mut digits = Digits::new();
    rows.for_each(engine, rows.table.select(), &[index], |_, cells| {
        digits.add(&column.layout.interpret(&cells[0]));
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(digits.wider_type(&column.layout))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wider(numbers: &[&str]) -> Option<SqlType> {
        let mut digits = Digits::new();
        numbers
            .iter()
            .for_each(|text| digits.add(&Value::Number(text.parse().unwrap())));
        digits.wider_type(&Layout::of(Type::Decimal(None)))
    }

    #[test]
    fn a_decimal_gets_the_largest_scale_that_leaves_room_for_its_whole_digits() {
        let scale = |scale| {
            Some(SqlType::Decimal {
                precision: 38,
                scale,
            })
        };
        assert_eq!(wider(&["1.5", "1e-12"]), scale(12));
        assert_eq!(wider(&["1e-12", "1e-25"]), scale(12));
        assert_eq!(wider(&["1e-12", "1e27"]), None);
    }
}
