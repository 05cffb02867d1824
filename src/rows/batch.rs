//! Rows that are still in Arrow's columns.
//!
//! Two batches can be compared a column at a time, which costs much less than encoding either.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::datatypes::DataType;

use super::chunk::RowNumber;

/// Some rows with consecutive numbers. Each cell is what [`super::value_at`] gives.
#[derive(Clone)]
pub struct Batch {
    pub first_row: RowNumber,
    pub row_count: usize,
    pub columns: Vec<ArrayRef>,
}

impl Batch {
    /// Removes the first `count` rows, and gives them.
    pub fn take_first(&mut self, count: usize) -> Batch {
        let part = |start: usize, row_count: usize| Batch {
            first_row: self.first_row + start as u64,
            row_count,
            columns: self
                .columns
                .iter()
                .map(|column| column.slice(start, row_count))
                .collect(),
        };
        let first;
        (first, *self) = (part(0, count), part(count, self.row_count - count));
        first
    }

    /// Marks each row that is not stored just like the row at the same place in `other`, which has
    /// as many. `None` if their types differ, or cannot be compared in this way.
    pub fn differences(&self, other: &Batch) -> Option<BooleanBuffer> {
        if self.columns.len() != other.columns.len() {
            return None;
        }
        let mut differs = BooleanBuffer::new_unset(self.row_count);
        for (one, other) in self.columns.iter().zip(&other.columns) {
            if one.data_type() != other.data_type() || !is_flat(one.data_type()) {
                return None;
            }
            // This compares floats by their bits, and calls two NULLs the same.
            differs = &differs | cmp::distinct(one, other).ok()?.values();
        }
        Some(differs)
    }
}

fn is_flat(data_type: &DataType) -> bool {
    data_type.is_primitive()
        || matches!(
            data_type,
            DataType::Boolean | DataType::Utf8View | DataType::LargeUtf8 | DataType::Binary
        )
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Decimal128Array, Float64Array};

    use super::*;

    fn batch(column: impl Array + 'static) -> Batch {
        Batch {
            first_row: 0,
            row_count: column.len(),
            columns: vec![Arc::new(column)],
        }
    }

    #[test]
    fn only_the_same_bits_are_no_difference() {
        let one = batch(Float64Array::from(vec![
            Some(f64::NAN),
            Some(0.0),
            None,
            None,
        ]));
        let other = batch(Float64Array::from(vec![
            Some(f64::NAN),
            Some(-0.0),
            None,
            Some(0.0),
        ]));
        let differs: Vec<bool> = one.differences(&other).unwrap().iter().collect();
        assert_eq!(differs, [false, true, false, true]);
    }

    #[test]
    fn one_mantissa_at_two_scales_is_not_compared() {
        let at_scale = |scale| {
            batch(
                Decimal128Array::from(vec![1])
                    .with_precision_and_scale(9, scale)
                    .unwrap(),
            )
        };
        assert!(at_scale(1).differences(&at_scale(2)).is_none());
    }
}
