//! Staging the forms that Rust makes of a column's cells, for rows to be joined on.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{ArrayRef, LargeBinaryBuilder, LargeStringBuilder, RecordBatch};
use arrow::datatypes::DataType;

use super::operand::Operand;
use crate::base::{Error, Result};
use crate::engine::{CellArrays, Engine, Relation};
use crate::sql::{Name, Table};
use crate::stage::names::ROW_NO;
use crate::value::{Canon, Form, exact};

/// The names of the columns that hold the parts of a [`Form`], where they are wanted.
#[derive(Clone, Copy)]
pub struct FormColumns {
    pub main: Name,
    pub word: Option<Name>,
    /// The two ends of [`Form::near`].
    pub near: Option<(Name, Name)>,
    /// The cell itself, as a stored part.
    pub exact: Option<Name>,
}

impl FormColumns {
    pub fn names(self) -> Vec<(Name, DataType)> {
        let (low, high) = self.near.unzip();
        let texts = [Some(self.main), self.word, low, high]
            .into_iter()
            .flatten();
        let exact = self.exact.map(|name| (name, DataType::LargeBinary));
        texts
            .map(|name| (name, DataType::LargeUtf8))
            .chain(exact)
            .collect()
    }
}

/// One side of a column whose forms are to be staged.
pub struct FormJob {
    pub columns: FormColumns,
    pub operand: Operand,
    pub canon: Canon,
}

impl FormJob {
    /// An array for each of [`FormColumns::names`].
    fn run(&self, cells: &CellArrays<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let mut texts: [LargeStringBuilder; 4] = Default::default();
        let mut exacts = LargeBinaryBuilder::new();
        let mut bytes = Vec::new();
        let has_near = self.columns.near.is_some();
        let are_wanted = [true, self.columns.word.is_some(), has_near, has_near];
        for row in 0..cells.native.len() {
            let value = cells.value(row)?;
            let Form { main, word, near } = self.canon.form(&value);
            let (low, high) = near.unzip();
            for (index, text) in [main, word, low, high].into_iter().enumerate() {
                if are_wanted[index] {
                    texts[index].append_option(text);
                }
            }
            if self.columns.exact.is_some() {
                bytes.clear();
                exact::write(&value, &mut bytes);
                exacts.append_value(&bytes);
            }
        }
        let mut arrays: Vec<ArrayRef> = Vec::new();
        for (builder, is_wanted) in texts.iter_mut().zip(are_wanted) {
            if is_wanted {
                arrays.push(Arc::new(builder.finish()));
            }
        }
        if self.columns.exact.is_some() {
            arrays.push(Arc::new(exacts.finish()));
        }
        Ok(arrays)
    }
}

/// A relation with the number of each of `rows`, and the columns of every job.
pub fn stage_forms(engine: &Engine, rows: &Table, jobs: &[FormJob]) -> Result<Relation> {
    let mut columns = vec![(ROW_NO.to_string(), DataType::Int64)];
    let mut query = rows.select().column(ROW_NO);
    for job in jobs {
        columns.extend(
            job.columns
                .names()
                .into_iter()
                .map(|(name, data_type)| (name.to_string(), data_type)),
        );
        query = query
            .column(job.operand.native.clone())
            .column(job.operand.stored_or_null());
    }
    let (relation, ()) = engine.load(columns.clone(), |append| {
        engine.stream(query, |batch| {
            let mut arrays = vec![batch.column(0).clone()];
            for (job, parts) in jobs.iter().zip(batch.columns()[1..].chunks(2)) {
                arrays.extend(job.run(&CellArrays {
                    native: parts[0].clone(),
                    stored: parts[1].clone(),
                    layout: job.operand.layout.clone(),
                })?);
            }
            let named = columns
                .iter()
                .zip(arrays)
                .map(|((name, _), array)| (name, array, true));
            let forms = RecordBatch::try_from_iter_with_nullable(named);
            append(forms.map_err(|cause| Error::bug(format!("staging failed: {cause}")))?)?;
            Ok(ControlFlow::Continue(()))
        })
    })?;
    Ok(relation)
}
