//! Delta and Iceberg tables.
//!
//! Each format's own library reads the table's log. That gives a [`snapshot::Snapshot`], whose files
//! are read like any other Parquet.
//!
//! | step | where |
//! |---|---|
//! | find the live files of one version, and their deleted rows | `delta`, `iceberg` |
//! | find the table's columns in one file, as they were when it was written | `schema`, `binding` |
//! | give the live rows | `rows` |

mod binding;
mod delta;
mod equality;
mod iceberg;
mod rows;
mod schema;
mod snapshot;

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::lake_marks::{DELTA, LakeTable};
use super::parts::fetch_ends;
use crate::base::{Error, Result};
use crate::connect::storage::in_file;
use crate::connect::{Column, Content, Table};

/// Opens the table at `version`, or else at its latest.
pub fn open(table: &LakeTable, version: Option<i64>) -> Result<Table> {
    let folder = table.folder.shown();
    let read = || match table.format {
        DELTA => delta::snapshot(table, version),
        _ => iceberg::snapshot(&table.folder, table.log.as_ref(), version),
    };
    // The libraries panic on some damaged logs.
    let snapshot = catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(Error::new("its log is malformed")))
        .map_err(|error| {
            in_file(
                folder,
                error.within(format!("as a table of {}", table.format)),
            )
        })?;
    let parts = snapshot.files.iter().map(|file| &file.part);
    fetch_ends(parts.clone());
    let column = |field: &schema::Field| Column {
        nullable: field.is_nullable,
        ..Column::new(&field.name, field.shape.value_type())
    };
    let identity = table.folder.identity();
    let identity = identity.ok_or_else(|| Error::file(folder, "the folder is gone"))?;
    Ok(Table {
        as_of: snapshot.as_of.clone(),
        readings: Vec::from_iter(version.map(|version| format!("version = {version}"))),
        version: snapshot.version,
        notes: snapshot.notes.into_iter().map(Into::into).collect(),
        columns: snapshot.columns.iter().map(column).collect(),
        files: parts.map(|part| part.stamp.clone()).collect(),
        ..Table::new(
            folder.display().to_string(),
            identity,
            Content::Rows(Box::new(rows::LiveRows {
                as_of: snapshot.as_of,
                columns: snapshot.columns,
                files: snapshot.files,
            })),
        )
    })
}
