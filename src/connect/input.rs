//! One side of a comparison: a table's own rows, or rows made from documents.

use std::borrow::Cow;
use std::sync::Arc;

use super::documents::{
    Documents, Encoding, Operation, ParentValue, Path, Route, Row, Spool, Step, flatten,
};
use super::{Content, Reader, Table};
use crate::base::{Error, Located, Result};
use crate::config::Unpivot;
use crate::stage::{BatchWriter, Layout};
use crate::value::Value;

/// Where a staged column's cells come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Column(usize),
    Path(Path),
    /// What is at a path, with any object emptied, since its members are columns of their own.
    Container(Path),
}

impl Origin {
    pub fn pick(&self) -> Option<usize> {
        if let Origin::Column(pick) = self {
            Some(*pick)
        } else {
            None
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Origin::Column(_) => None,
            Origin::Path(path) | Origin::Container(path) => Some(path),
        }
    }
}

#[derive(Clone)]
pub struct Input {
    pub table: Arc<Table>,
    pub nested: Option<Nested>,
}

#[derive(Clone)]
pub struct Nested {
    pub documents: Arc<Documents>,
    pub each: Route,
    /// Between documents, an absent field is not NULL.
    pub keeps_absent: bool,
    /// The fields that an unpivot made its rows of. With any, `each` is an array that the real documents lack.
    pub unpivoted: Vec<Route>,
    /// The plan sets these, once it knows every table that the documents feed.
    pub parent_values: Vec<ParentValue>,
    made: Made,
}

/// How the documents were made from their table.
#[derive(Clone)]
enum Made {
    /// As they are, or from rows with these JSON columns.
    Plainly(Vec<usize>),
    ByUnpivot(Unpivot),
}

impl Nested {
    /// Gives `emit` each row of one document.
    pub fn flatten<'a>(
        &self,
        document: &'a Value,
        emit: &mut dyn FnMut(&Row<'a>) -> Result<()>,
    ) -> Result<()> {
        flatten(document, &self.each, &self.parent_values, emit)
    }
    fn read_top_level(&self, origins: &[Origin], out: &mut BatchWriter) -> Option<Result<()>> {
        let mut fields = Vec::new();
        for origin in origins {
            let Origin::Path(Path { members, .. }) = origin else {
                return None;
            };
            fields.push(members.first().filter(|_| members.len() == 1)?.as_str());
        }
        let missing = if self.keeps_absent {
            Value::Absent
        } else {
            Value::Null
        };
        (self.each.levels() == 0).then(|| self.documents.write_fields(&fields, &missing, out))?
    }

    pub fn cell<'a>(&self, row: &Row<'a>, origin: &Origin) -> Cow<'a, Value> {
        let cell = origin
            .path()
            .map_or(Cow::Owned(Value::Absent), |path| row.cell(path));
        match (&*cell, origin) {
            (Value::Absent, _) if !self.keeps_absent => Cow::Owned(Value::Null),
            (Value::Object(_), Origin::Container(_)) => Cow::Owned(Value::Object(Vec::new())),
            (Value::Json(inner), Origin::Container(_)) if matches!(**inner, Value::Object(_)) => {
                Cow::Owned(Value::Object(Vec::new()))
            }
            _ => cell,
        }
    }
}

impl Input {
    /// With `each`, or with `json_columns` that paths reach into, a table's rows are taken as documents.
    pub fn new(table: Arc<Table>, each: Route, json_columns: &[usize]) -> Result<Input> {
        let documents = match &table.content {
            Content::Documents(collection) => Some(collection.documents()?),
            Content::Rows(_) if json_columns.is_empty() => None,
            Content::Rows(reader) => Some(Arc::new(as_documents(
                &table,
                reader.as_ref(),
                json_columns,
            )?)),
        };
        Ok(Input {
            nested: documents.map(|documents| Nested {
                documents,
                each,
                keeps_absent: false,
                unpivoted: Vec::new(),
                parent_values: Vec::new(),
                made: Made::Plainly(json_columns.to_vec()),
            }),
            table,
        })
    }

    /// Gives each document a made-up array, whose elements are the rows.
    pub fn unpivoted(table: Arc<Table>, unpivot: &Unpivot) -> Result<Input> {
        const ARRAY: &str = "(unpivoted)";
        let route = |path: &Located<String>| {
            Route::parse_place(path, &Route::default()).map_err(|error| path.blame(error))
        };
        let routes = unpivot
            .fields
            .iter()
            .map(|(_, path)| route(path))
            .collect::<Result<Vec<_>>>()?;
        let Content::Documents(collection) = &table.content else {
            return Err(unpivot.fields[0].0.error("only documents can be unpivoted"));
        };
        let mut spool = Spool::new(Encoding::Staged)?;
        collection.documents()?.each(|mut document| {
            let values = unpivot
                .fields
                .iter()
                .zip(&routes)
                .map(|((name, _), route)| {
                    (name, route.get(&document).cloned().unwrap_or(Value::Null))
                });
            let row = |(name, value): (&Located<String>, Value)| {
                Value::Object(vec![
                    ("name".to_owned(), Value::text(name.as_str())),
                    ("value".to_owned(), value),
                ])
            };
            let rows = values
                .filter(|(_, value)| unpivot.nulls || !value.is_null())
                .map(row)
                .collect();
            Route(vec![Step::Member(ARRAY.to_owned())])
                .apply(&mut document, &Operation::Set(Value::Array(rows)))?;
            spool.add_value(&document).map(|()| true)
        })?;
        let each = Route(vec![Step::Member(ARRAY.to_owned()), Step::Each]);
        Ok(Input {
            table,
            nested: Some(Nested {
                documents: Arc::new(spool.finish()?),
                each,
                keeps_absent: false,
                unpivoted: routes,
                parent_values: Vec::new(),
                made: Made::ByUnpivot(unpivot.clone()),
            }),
        })
    }

    /// The same rows of another reading of the table.
    pub fn over(&self, table: Arc<Table>) -> Result<Input> {
        let Some(Nested {
            each,
            keeps_absent,
            parent_values,
            made,
            ..
        }) = &self.nested
        else {
            return Ok(Input {
                table,
                nested: None,
            });
        };
        let mut input = match made {
            Made::Plainly(json_columns) => Input::new(table, each.clone(), json_columns)?,
            Made::ByUnpivot(unpivot) => Input::unpivoted(table, unpivot)?,
        };
        if let Some(nested) = &mut input.nested {
            (nested.keeps_absent, nested.parent_values) = (*keeps_absent, parent_values.clone());
        }
        Ok(input)
    }

    /// Its table's reader, if its rows are the table's own.
    pub fn plain_reader(&self) -> Option<&dyn Reader> {
        self.table.reader().filter(|_| self.nested.is_none())
    }

    pub fn is_documents(&self) -> bool {
        matches!(self.table.content, Content::Documents(_))
    }

    pub fn read(&self, origins: &[Origin], out: &mut BatchWriter) -> Result<()> {
        match (&self.nested, &self.table.content) {
            (Some(nested), _) if let Some(result) = nested.read_top_level(origins, out) => result,
            (Some(nested), _) => nested.documents.each(|document| {
                nested.flatten(&document, &mut |row| {
                    origins
                        .iter()
                        .zip(&mut out.columns)
                        .for_each(|(origin, column)| column.value(&nested.cell(row, origin)));
                    out.end_row()
                })?;
                Ok(true)
            }),
            (None, Content::Rows(reader)) => reader.read(
                &origins.iter().filter_map(Origin::pick).collect::<Vec<_>>(),
                out,
            ),
            (None, Content::Documents(_)) => Err(Error::new("the documents were not read")),
        }
    }
}

/// Gives each row of `reader` to `visit` as values.
pub fn read_values(
    reader: &dyn Reader,
    layouts: &[Layout],
    mut visit: impl FnMut(Vec<Value>) -> Result<()>,
) -> Result<()> {
    let mut out = BatchWriter::new(layouts, |batch| {
        let part = |name: &str, index: usize| {
            batch
                .column_by_name(&format!("{name}{index}"))
                .map(AsRef::as_ref)
        };
        let columns: Vec<_> = (0..layouts.len())
            .filter_map(|index| Some((part("v", index)?, part("r", index))))
            .collect();
        (0..batch.num_rows()).try_for_each(|row| {
            visit(
                layouts
                    .iter()
                    .zip(&columns)
                    .map(|(layout, (native, stored))| layout.stored(*native, *stored, row))
                    .collect::<Result<_>>()?,
            )
        })
    });
    reader.read(&(0..layouts.len()).collect::<Vec<_>>(), &mut out)?;
    out.finish().map(drop)
}

fn as_documents(table: &Table, reader: &dyn Reader, json_columns: &[usize]) -> Result<Documents> {
    let mut spool = Spool::new(Encoding::Staged)?;
    let layouts: Vec<Layout> = table
        .columns
        .iter()
        .map(|column| Layout::of(column.value_type.clone()))
        .collect();
    read_values(reader, &layouts, |mut cells| {
        for &index in json_columns {
            if let Value::Text(text) = &cells[index] {
                cells[index] = Value::json_cell(text);
            }
        }
        let row = Value::Object(
            table
                .columns
                .iter()
                .map(|column| column.name.clone())
                .zip(cells)
                .collect(),
        );
        spool.add_value(&row)
    })
    .map_err(|error| error.within(&table.label))?;
    spool.finish()
}
