//! The equality rule as a function in DuckDB, for the few columns whose cells have to be judged pair by pair.

use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, UInt64Type};
use duckdb::vscalar::arrow::{ArrowFunctionSignature, VArrowScalar};

use crate::value::{Rule, Value};

/// It takes a rule's number, and a source's and a target's [`Value`], each as postcard's bytes.
pub const FUNCTION: &str = "same_by_rule";

/// The rules that queries may name, by their positions.
#[derive(Clone, Default)]
pub struct Rules(Arc<Mutex<Vec<Arc<Rule>>>>);

impl Rules {
    pub fn add(&self, rule: &Rule) -> usize {
        let mut rules = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        rules.push(Arc::new(rule.clone()));
        rules.len() - 1
    }

    fn get(&self, number: u64) -> Option<Arc<Rule>> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(number as usize)
            .cloned()
    }
}

impl VArrowScalar for Rules {
    type State = Rules;

    fn invoke(rules: &Rules, input: RecordBatch) -> Result<Arc<dyn Array>, Box<dyn Error>> {
        const UNEXPECTED: &str = "the rule was given something other than two cells";
        let [numbers, source, target] = input.columns() else {
            return Err(UNEXPECTED.into());
        };
        // The number is a constant of the query.
        let number = numbers
            .as_primitive_opt::<UInt64Type>()
            .and_then(|numbers| numbers.iter().next()?);
        let rule = number
            .and_then(|number| rules.get(number))
            .ok_or(UNEXPECTED)?;
        let (source, target) = source
            .as_binary_opt::<i32>()
            .zip(target.as_binary_opt::<i32>())
            .ok_or(UNEXPECTED)?;
        let mut answers = Vec::with_capacity(input.num_rows());
        for pair in source.iter().zip(target) {
            answers.push(match pair {
                (Some(source), Some(target)) => rule.same(
                    &postcard::from_bytes::<Value>(source)?,
                    &postcard::from_bytes::<Value>(target)?,
                ),
                // One side has no row.
                _ => false,
            });
        }
        Ok(Arc::new(BooleanArray::from(answers)))
    }

    fn signatures() -> Vec<ArrowFunctionSignature> {
        vec![ArrowFunctionSignature::exact(
            vec![DataType::UInt64, DataType::Binary, DataType::Binary],
            DataType::Boolean,
        )]
    }
}
