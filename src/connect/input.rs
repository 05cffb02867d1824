//! One side of a comparison: a table's own rows, or rows that are made from documents.

use std::ops::ControlFlow;
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::digests::{Digests, Question, Recipe};
use super::documents::{
    DocumentRow, Documents, DocumentsBuilder, Encoding, Operation, Origin, ParentValue, Projection,
    Route, Step, flatten,
};
use super::scan::{Cells, Partition, TableSource, scan_cells, scan_whole};
use super::table::{Content, Table};
use crate::base::{Error, Located, Result};
use crate::config::Unpivot;
use crate::rows::{Cell, Encoder, RowWriter};
use crate::value::Value;

/// The made-up array whose elements are the rows of an unpivot.
const UNPIVOTED: &str = "(unpivoted)";

#[derive(Clone)]
pub struct Input {
    pub table: Arc<Table>,
    /// How its rows are made, if they are made from documents.
    pub nested: Option<Nested>,
    /// The only rows that a scan gives, if digests have shown the others to be identical.
    subset: Option<Subset>,
}

/// Some of a table's own rows.
#[derive(Clone)]
pub enum Subset {
    Nothing,
    /// Those of a server that are in these buckets.
    Buckets(Arc<Recipe>, Arc<FixedBitSet>),
    /// Those of a file that are at these positions.
    Rows(Arc<FixedBitSet>),
}

/// Rows that are documents, or elements of their arrays.
#[derive(Clone)]
pub struct Nested {
    pub documents: Arc<Documents>,
    /// The way to the elements. It is empty if each document is one row.
    pub each: Route,
    /// Whether an absent field differs from NULL, as it does between two sides of documents.
    pub keeps_absent: bool,
    /// The fields that an unpivot made its rows of. With any, `each` is an array that the real
    /// documents lack.
    pub unpivoted: Vec<Route>,
    /// The plan sets these, once it knows every table that the documents feed.
    pub parent_values: Vec<ParentValue>,
    making: Making,
}

/// How the documents were made from their table.
#[derive(Clone)]
enum Making {
    /// They are a collection's own, or a table's rows with these columns parsed as JSON.
    Plain {
        json_columns: Vec<usize>,
    },
    Unpivot(Unpivot),
}

impl Nested {
    /// Gives `emit` each row of one document.
    pub fn flatten<'a>(
        &self,
        document: Cell<'a>,
        emit: &mut dyn FnMut(&DocumentRow<'a>) -> Result<()>,
    ) -> Result<()> {
        flatten(document, &self.each, &self.parent_values, emit)
    }

    /// The rows that `document` would give if it were in the collection.
    pub fn rows_of(&self, document: &Value, origins: &[Origin]) -> Result<Vec<Vec<Value>>> {
        let projection = Projection::new(origins, self.keeps_absent)?;
        let mut encoder = Encoder::default();
        encoder.value(document);
        let mut rows = Vec::new();
        let mut out = RowWriter::new(origins.len(), 0, |chunk| {
            rows.extend(chunk.rows().map(|(_, row)| row.to_values()));
            Ok(())
        });
        self.flatten(encoder.first_cell(), &mut |row| {
            projection.write(row, &mut out)
        })?;
        out.finish()?;
        Ok(rows)
    }

    fn scan(&self, origins: &[Origin], out: &mut RowWriter) -> Result<()> {
        let projection = Projection::new(origins, self.keeps_absent)?;
        self.documents.for_each(|document| {
            self.flatten(document, &mut |row| projection.write(row, out))?;
            Ok(ControlFlow::Continue(()))
        })
    }
}

impl Input {
    /// With `json_columns`, which paths reach into, a table's rows are taken as documents.
    pub fn new(table: Arc<Table>, each: Route, json_columns: &[usize]) -> Result<Input> {
        let documents = match &table.content {
            Content::Documents(collection) => collection.documents()?,
            Content::Rows(_) if json_columns.is_empty() => {
                return Ok(Input {
                    table,
                    nested: None,
                    subset: None,
                });
            }
            Content::Rows(source) => Arc::new(as_documents(&table, source.as_ref(), json_columns)?),
        };
        let nested = Nested {
            documents,
            each,
            keeps_absent: false,
            unpivoted: Vec::new(),
            parent_values: Vec::new(),
            making: Making::Plain {
                json_columns: json_columns.to_vec(),
            },
        };
        Ok(Input {
            table,
            nested: Some(nested),
            subset: None,
        })
    }

    /// Gives each document a made-up array, whose elements are the rows.
    pub fn unpivoted(table: Arc<Table>, unpivot: &Unpivot) -> Result<Input> {
        let route = |path: &Located<String>| {
            Route::parse_place(path, &Route::default()).map_err(|error| path.blame(error))
        };
        let routes: Vec<Route> = unpivot
            .fields
            .iter()
            .map(|(_, path)| route(path))
            .collect::<Result<_>>()?;
        let Content::Documents(collection) = &table.content else {
            return Err(unpivot.fields[0].0.error("only documents can be unpivoted"));
        };
        let array = Route(vec![Step::Member(UNPIVOTED.to_owned())]);
        let mut builder = DocumentsBuilder::new(Encoding::Cells);
        collection.documents()?.for_each(|document| {
            let mut document = document.to_value();
            let mut elements = Vec::new();
            for ((name, _), route) in unpivot.fields.iter().zip(&routes) {
                let value = route.get(&document).cloned().unwrap_or(Value::Null);
                if unpivot.nulls || !value.is_null() {
                    elements.push(Value::Object(vec![
                        ("name".to_owned(), Value::text(name.as_str())),
                        ("value".to_owned(), value),
                    ]));
                }
            }
            array.apply(&mut document, &Operation::Set(Value::Array(elements)))?;
            builder.add_value(&document)?;
            Ok(ControlFlow::Continue(()))
        })?;
        let nested = Nested {
            documents: Arc::new(builder.finish()?),
            each: array.then(Step::Each),
            keeps_absent: false,
            unpivoted: routes,
            parent_values: Vec::new(),
            making: Making::Unpivot(unpivot.clone()),
        };
        Ok(Input {
            table,
            nested: Some(nested),
            subset: None,
        })
    }

    /// The same rows of another reading of the table.
    pub fn over(&self, table: Arc<Table>) -> Result<Input> {
        let Some(before) = &self.nested else {
            return Ok(Input {
                table,
                nested: None,
                subset: None,
            });
        };
        let mut input = match &before.making {
            Making::Plain { json_columns } => Input::new(table, before.each.clone(), json_columns)?,
            Making::Unpivot(unpivot) => Input::unpivoted(table, unpivot)?,
        };
        if let Some(nested) = &mut input.nested {
            nested.keeps_absent = before.keeps_absent;
            nested.parent_values.clone_from(&before.parent_values);
        }
        Ok(input)
    }

    /// The same input, but a scan gives only `subset`.
    pub fn only(&self, subset: Subset) -> Input {
        Input {
            subset: Some(subset),
            ..self.clone()
        }
    }

    /// The same input with all its rows again.
    pub fn whole(&self) -> Input {
        Input {
            subset: None,
            ..self.clone()
        }
    }

    /// As [`TableSource::digests`].
    pub fn digests(&self) -> Option<&dyn Digests> {
        self.plain_source()?.digests()
    }

    /// As [`TableSource::estimated_rows`].
    pub fn estimated_rows(&self) -> Option<u64> {
        match &self.nested {
            Some(nested) => Some(
                nested
                    .documents
                    .shape
                    .at(&nested.each)
                    .map_or(0, |shape| shape.found),
            ),
            None => self.table.source()?.estimated_rows(),
        }
    }

    /// Its table's source, if its rows are the table's own.
    pub fn plain_source(&self) -> Option<&dyn TableSource> {
        if self.nested.is_some() {
            None
        } else {
            self.table.source()
        }
    }

    pub fn is_documents(&self) -> bool {
        matches!(self.table.content, Content::Documents(_))
    }

    /// Whether a server could count its rows and their cells.
    ///
    /// A server knows nothing of the rows that are made of a table's JSON, for an unpivot, for
    /// documents with no element, or of merged documents. It can only count what they were made of.
    pub fn is_counted_by_cell(&self) -> bool {
        self.nested.as_ref().is_none_or(|nested| {
            self.is_documents()
                && self.table.parts.is_empty()
                && nested.unpivoted.is_empty()
                && nested.parent_values.is_empty()
        })
    }

    /// As [`TableSource::max_partitions`].
    pub fn max_partitions(&self, jobs: usize) -> usize {
        self.plain_source()
            .filter(|_| self.subset.is_none())
            .map_or(1, |source| source.max_partitions(jobs).max(1))
    }

    /// As [`TableSource::can_rescan`]. Documents are in the scratch file already.
    pub fn can_rescan(&self) -> bool {
        self.plain_source().is_none_or(|source| source.can_rescan())
    }

    /// Writes every row of `partition`, with a cell for each of `origins`.
    pub fn scan(
        &self,
        origins: &[Origin],
        partition: Partition,
        out: &mut RowWriter,
    ) -> Result<()> {
        if let Some(nested) = &self.nested {
            return nested.scan(origins, out);
        }
        let cells = origins.iter().map(|origin| match origin {
            Origin::Blank => Some(Cells::NULL),
            _ => origin.pick().map(Cells::Stored),
        });
        let (Some(source), Some(cells)) = (self.table.source(), cells.collect::<Option<Vec<_>>>())
        else {
            return Err(Error::bug("documents were scanned as a table"));
        };
        let scanned = match &self.subset {
            Some(subset) => scan_subset(source, &cells, subset, out),
            None => scan_cells(source, &cells, partition, out),
        };
        // A file's errors name it already.
        match self.table.server {
            Some(_) => {
                scanned.map_err(|error| error.within(format!("reading {}", self.table.label)))
            }
            None => scanned,
        }
    }
}

fn scan_subset(
    source: &dyn TableSource,
    cells: &[Cells],
    subset: &Subset,
    out: &mut RowWriter,
) -> Result<()> {
    match (subset, source.digests()) {
        (Subset::Nothing, _) => Ok(()),
        (Subset::Buckets(recipe, buckets), Some(server)) => {
            let columns: Vec<usize> = cells.iter().filter_map(Cells::stored).collect();
            server.ask(recipe, Question::Chosen(buckets, &columns), out)
        }
        (Subset::Buckets(..), None) => Err(Error::bug("buckets were asked of no server")),
        (Subset::Rows(positions), _) => {
            let mut all = RowWriter::new(cells.len(), 0, |chunk| {
                for (position, row) in chunk.rows() {
                    if positions.contains(position as usize) {
                        row.for_each(|cell| out.cell(cell));
                        out.end_row()?;
                    }
                }
                Ok(())
            });
            scan_cells(source, cells, Partition::WHOLE, &mut all)?;
            all.finish().map(drop)
        }
    }
}

/// A document for each row of a table, with a member for each column.
fn as_documents(
    table: &Table,
    source: &dyn TableSource,
    json_columns: &[usize],
) -> Result<Documents> {
    let mut builder = DocumentsBuilder::new(Encoding::Cells);
    let names = table.columns.iter().map(|column| column.name.clone());
    let scanned = scan_whole(source, table.columns.len(), |row| {
        let mut cells = row.to_values();
        for &index in json_columns {
            if let Value::Text(text) = &cells[index] {
                cells[index] = Value::json_cell(text);
            }
        }
        builder.add_value(&Value::Object(names.clone().zip(cells).collect()))
    });
    scanned.map_err(|error| error.within(&table.label))?;
    builder.finish()
}
