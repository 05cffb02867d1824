//! A table of Avro or Arrow files. Both are read from start to end, as batches of Arrow.

mod avro;
mod extensions;
mod ipc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};

use super::arrays;
use super::calendar::LegacyCalendar;
use super::kind::FileKind;
use super::opened::Opened;
use super::parts::{Part, Position, guarded};
use super::typed_columns::{self, TypedColumns};
use crate::base::Result;
use crate::connect::{Content, ScanRequest, TableSource};
use crate::rows::{RowWriter, value_at};
use crate::value::Value;

const BATCH_ROWS: usize = 4096;

/// One reading of a file.
trait BatchReader {
    fn schema(&self) -> SchemaRef;

    fn calendar(&self) -> LegacyCalendar {
        LegacyCalendar::default()
    }

    /// The next batch. It gives `None` only at an end that the file's writer made.
    fn next(&mut self) -> Result<Option<RecordBatch>>;
}

fn start_reading(part: &Part) -> Result<Box<dyn BatchReader + '_>> {
    Ok(match part.kind {
        FileKind::Avro => Box::new(avro::Reader::open(part)?),
        _ => Box::new(ipc::Reader::open(part)?),
    })
}

struct BatchFile {
    part: Part,
    schema: SchemaRef,
    columns: TypedColumns,
    calendar: LegacyCalendar,
}

struct BatchFiles {
    files: Vec<BatchFile>,
    columns: Vec<String>,
}

pub fn open(parts: Vec<Part>) -> Result<Opened> {
    let files: Vec<BatchFile> = parts.iter().map(BatchFile::open).collect::<Result<_>>()?;
    let columns = typed_columns::merged(files.iter().map(|file| {
        let TypedColumns { names, types } = &file.columns;
        (&file.part, &names[..], &types[..])
    }));
    let source = BatchFiles {
        files,
        columns: columns.iter().map(|column| column.name.clone()).collect(),
    };
    Ok(Opened::new(columns, Content::Rows(Box::new(source))))
}

impl TableSource for BatchFiles {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        for file in &self.files {
            let positions = file
                .part
                .positions(request, &self.columns, &file.columns.names);
            file.scan(&positions, out)?;
        }
        Ok(())
    }

    fn can_rescan(&self) -> bool {
        true
    }
}

impl BatchFile {
    fn open(part: &Part) -> Result<BatchFile> {
        let reader = start_reading(part)?;
        let schema = reader.schema();
        let mut columns = TypedColumns::of_arrow(part, &schema)?;
        for (field, found) in schema.fields().iter().zip(&mut columns.types) {
            extensions::apply_to_type(field, found);
        }
        Ok(BatchFile {
            part: part.clone(),
            schema,
            columns,
            calendar: reader.calendar(),
        })
    }

    /// Writes every row, with a cell for each of `positions`.
    fn scan(&self, positions: &[Position], out: &mut RowWriter) -> Result<()> {
        let mut reader = start_reading(&self.part)?;
        if reader.schema() != self.schema {
            return Err(self.part.error("it changed while it was being read"));
        }
        while let Some(batch) = reader.next()? {
            for start in (0..batch.num_rows()).step_by(BATCH_ROWS) {
                let rows = batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start));
                self.write(&rows, positions, out)?;
            }
        }
        self.part.stamp.check_unchanged()
    }

    fn write(
        &self,
        batch: &RecordBatch,
        positions: &[Position],
        out: &mut RowWriter,
    ) -> Result<()> {
        for (column, folder) in self.part.doubled(&self.columns.names) {
            for row in 0..batch.num_rows() {
                let cell = self.value(batch, column, row)?;
                self.part.check_in_right_folder(folder, &cell)?;
            }
        }
        let mut plain = Vec::new();
        for position in positions {
            plain.push(match position {
                Position::Column(column) => self.plain_array(batch, *column)?,
                Position::Partition(_) | Position::Missing => None,
            });
        }
        let plain: Vec<_> = plain.iter().map(Option::as_ref).collect();
        arrays::write(
            &plain,
            batch.num_rows(),
            None,
            out,
            &mut |place, row, out| {
                match positions[place] {
                    Position::Column(column) => out.value(&self.value(batch, column, row)?),
                    Position::Partition(value) => out.value(value),
                    Position::Missing => out.null(),
                }
                Ok(())
            },
        )
    }

    /// A column whose cells need nothing done to them, in the layout that is paired fastest.
    fn plain_array(&self, batch: &RecordBatch, column: usize) -> Result<Option<ArrayRef>> {
        let (field, array) = (self.schema.field(column), batch.column(column));
        let data_type = field.data_type();
        let may_be_legacy = self.calendar.dates && data_type.is_temporal();
        if data_type.is_nested() || may_be_legacy || extensions::type_of(field).is_some() {
            return Ok(None);
        }
        let is_text = match data_type {
            DataType::Dictionary(_, values) => values.is_string(),
            other => other.is_string(),
        };
        if !is_text {
            return Ok(Some(array.clone()));
        }
        guarded(&self.part, || {
            arrow::compute::cast(array, &DataType::Utf8View)
        })
        .map(Some)
    }

    fn value(&self, batch: &RecordBatch, column: usize, row: usize) -> Result<Value> {
        let field = self.schema.field(column);
        value_at(batch.column(column), row)
            .and_then(|stored| {
                self.calendar
                    .rebased(extensions::apply(field, stored), false)
            })
            .map_err(|error| error.within(field.name()))
    }
}
