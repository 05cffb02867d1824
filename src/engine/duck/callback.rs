//! The two SQL functions through which DuckDB calls Rust.
//!
//! Each takes the number of a function in Rust, and then the native and stored part of each cell.
//! DuckDB would answer NULL by itself for a NULL argument, so none is ever passed: a NULL cell goes
//! as its stored part, and an empty stored part stands for none.

use std::error::Error;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Decimal128Array, StringArray};
use arrow::compute::nullif;
use arrow::datatypes::UInt64Type;
use duckdb::core::{DataChunkHandle, LogicalTypeId};
use duckdb::vscalar::{ScalarFunctionSignature, VScalar};
use duckdb::vtab::arrow::{
    WritableVector, flat_vector_to_arrow_array, write_arrow_array_to_vector,
};

use super::registry::Registry;
use crate::base::Sides;
use crate::engine::callback::{Callback, CellArrays, PairTest, TextForm};
use crate::sql::{Condition, Expr, SqlType};
use crate::stage::Layout;
use crate::value::{Value, exact};

pub const PAIR_TEST: &str = "pair_test";
pub const TEXT_FORM: &str = "text_form";

type Failure = Box<dyn Error>;

enum Function {
    PairTest(PairTest, Sides<Layout>),
    TextForm(TextForm, Layout),
}

struct Registered {
    number: u64,
    function: Function,
}

static FUNCTIONS: Registry<Registered> = Registry::new();

impl Drop for Registered {
    fn drop(&mut self) {
        FUNCTIONS.remove(self.number);
    }
}

/// As [`crate::engine::Engine::call_pair_test`].
pub fn call_pair_test(test: PairTest, cells: Sides<CellArrays<Expr>>) -> (Condition, Callback) {
    let layouts = cells.each_ref().map(|cell| cell.layout.clone());
    let (call, callback) = call(
        PAIR_TEST,
        Function::PairTest(test, layouts),
        [cells.source, cells.target],
    );
    (call.as_condition().or_if_null(Condition::Never), callback)
}

/// As [`crate::engine::Engine::call_text_form`].
pub fn call_text_form(form: TextForm, cell: CellArrays<Expr>) -> (Expr, Callback) {
    call(
        TEXT_FORM,
        Function::TextForm(form, cell.layout.clone()),
        [cell],
    )
}

fn call(
    name: &str,
    function: Function,
    cells: impl IntoIterator<Item = CellArrays<Expr>>,
) -> (Expr, Callback) {
    let registered = FUNCTIONS.add(|number| Registered { number, function });
    let mut arguments = vec![Expr::integer(registered.number).cast("UBIGINT")];
    for cell in cells {
        arguments.extend(passed(cell));
    }
    (
        Expr::call(name, arguments),
        Callback {
            _function: registered,
        },
    )
}

/// The two arguments for one cell.
fn passed(cell: CellArrays<Expr>) -> [Expr; 2] {
    // These casts lose nothing, and leave only types that `argument` reads.
    let passed_as = match cell.layout.sql {
        SqlType::Decimal { scale, .. } => SqlType::Decimal {
            precision: SqlType::MAX_DIGITS,
            scale,
        },
        SqlType::Uuid => SqlType::Text,
        other => other,
    };
    let any_value = Expr::raw(match passed_as {
        SqlType::Date | SqlType::Timestamp | SqlType::TimestampNanos => "'2000-01-01'",
        SqlType::Time => "'00:00:00'",
        _ => "'0'",
    });
    let mut null = Vec::new();
    exact::write(&Value::Null, &mut null);
    let unstored = Expr::case(cell.native.is_null(), Expr::bytes(&null), Expr::bytes(&[]));
    [
        Expr::call(
            "coalesce",
            [cell.native, any_value].map(|value| value.cast(&passed_as.to_string())),
        ),
        Expr::call("coalesce", [cell.stored, unstored]),
    ]
}

fn argument(input: &DataChunkHandle, position: usize) -> Result<ArrayRef, Failure> {
    let vector = input.flat_vector(position);
    let logical_type = vector.logical_type();
    if logical_type.id() != LogicalTypeId::Decimal {
        return flat_vector_to_arrow_array(&vector, input.len());
    }
    if logical_type.decimal_width() != SqlType::MAX_DIGITS {
        return Err("a decimal of an unexpected width was passed".into());
    }
    // SAFETY: a decimal of this width is a low and a high half, and the chunk has this many rows.
    let halves = unsafe { vector.as_slice_with_len::<[u64; 2]>(input.len()) };
    let mantissas = halves
        .iter()
        .map(|[low, high]| (u128::from(*high) << 64 | u128::from(*low)) as i128);
    let scale = logical_type.decimal_scale() as i8;
    Ok(Arc::new(
        Decimal128Array::from_iter_values(mantissas)
            .with_precision_and_scale(SqlType::MAX_DIGITS, scale)?,
    ))
}

/// The column whose two parts are the arguments from `position` on.
fn cells(
    input: &DataChunkHandle,
    position: usize,
    layout: &Layout,
) -> Result<CellArrays<ArrayRef>, Failure> {
    let stored = argument(input, position + 1)?;
    let stored = stored
        .as_binary_opt::<i32>()
        .ok_or("a stored part is not bytes")?;
    let is_none = BooleanArray::from_unary(stored, <[u8]>::is_empty);
    Ok(CellArrays {
        native: argument(input, position)?,
        stored: nullif(stored, &is_none)?,
        layout: layout.clone(),
    })
}

fn invoke(input: &DataChunkHandle, output: &mut dyn WritableVector) -> Result<(), Failure> {
    // The number is a constant of the query.
    let numbers = argument(input, 0)?;
    let number = numbers
        .as_primitive_opt::<UInt64Type>()
        .and_then(|numbers| numbers.iter().next()?);
    let registered = number
        .and_then(|number| FUNCTIONS.get(number))
        .ok_or("the function is gone")?;
    let result: ArrayRef = match &registered.function {
        Function::PairTest(test, layouts) => {
            let source = cells(input, 1, &layouts.source)?;
            let target = cells(input, 3, &layouts.target)?;
            let mut answers = Vec::with_capacity(input.len());
            for row in 0..input.len() {
                answers.push(test(Sides {
                    source: &source.value(row)?,
                    target: &target.value(row)?,
                }));
            }
            Arc::new(BooleanArray::from(answers))
        }
        Function::TextForm(form, layout) => {
            let cells = cells(input, 1, layout)?;
            let mut forms = Vec::with_capacity(input.len());
            for row in 0..input.len() {
                forms.push(form(&cells.value(row)?));
            }
            Arc::new(StringArray::from(forms))
        }
    };
    write_arrow_array_to_vector(&result, output)
}

/// The SQL function [`PAIR_TEST`].
pub struct PairTestFunction;

impl VScalar for PairTestFunction {
    type State = ();

    fn invoke(
        _: &(),
        input: &mut DataChunkHandle,
        output: &mut dyn WritableVector,
    ) -> Result<(), Failure> {
        invoke(input, output)
    }

    fn signatures() -> Vec<ScalarFunctionSignature> {
        vec![ScalarFunctionSignature::variadic(
            LogicalTypeId::Any.into(),
            LogicalTypeId::Boolean.into(),
        )]
    }

    /// This keeps DuckDB from copying the call into each place that uses its answer.
    fn volatile() -> bool {
        true
    }
}

/// The SQL function [`TEXT_FORM`].
pub struct TextFormFunction;

impl VScalar for TextFormFunction {
    type State = ();

    fn invoke(
        _: &(),
        input: &mut DataChunkHandle,
        output: &mut dyn WritableVector,
    ) -> Result<(), Failure> {
        invoke(input, output)
    }

    fn signatures() -> Vec<ScalarFunctionSignature> {
        vec![ScalarFunctionSignature::variadic(
            LogicalTypeId::Any.into(),
            LogicalTypeId::Varchar.into(),
        )]
    }
}
