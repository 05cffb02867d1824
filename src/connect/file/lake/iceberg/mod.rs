//! One snapshot of an Iceberg table, from its metadata and manifests, through `iceberg`.

mod current;
mod deletes;
mod entry;
mod manifests;
mod types;

use iceberg::spec::Transform;

use super::schema::{Field, StoredAs};
use super::snapshot::{DataFile, Snapshot, file_at};
use crate::base::{Error, Result};
use crate::connect::storage::FilePath;
use crate::value::Value;
use deletes::Deletes;
use entry::{Content, Entry};
use manifests::TableFiles;
use types::Types;

/// Reads the table in `folder` at the snapshot `id`, or else at its current one.
///
/// `named` is the file of metadata to go by. Without it, the current one is looked for.
pub fn snapshot(folder: &FilePath, named: Option<&FilePath>, id: Option<i64>) -> Result<Snapshot> {
    entry::accept_any_name();
    let (path, metadata) = match named {
        Some(path) => (path.clone(), current::read_metadata(path)?),
        None => current::find(folder)?,
    };
    let mut folder = folder.clone();
    if let Some(elsewhere) = metadata.properties().get("write.metadata.path")
        && elsewhere.trim_end_matches('/')
            != format!("{}/metadata", metadata.location().trim_end_matches('/'))
    {
        if named.is_none() {
            return Err(current::ambiguous(
                "`write.metadata.path` has it written to another folder".to_owned(),
            ));
        }
        folder = file_at(&path, metadata.location())?;
    }
    let files = TableFiles::new(&folder, &metadata)?;
    let notes = Vec::from_iter(files.note_on_moving());
    let (snapshot, schema) = match id {
        None => (
            metadata.current_snapshot(),
            metadata.current_schema().clone(),
        ),
        Some(id) => {
            let snapshot = metadata.snapshot_by_id(id);
            let snapshot = snapshot
                .ok_or_else(|| Error::new(format!("it has no snapshot with the id {id}")))?;
            (
                Some(snapshot),
                snapshot.schema(&metadata).map_err(manifests::unreadable)?,
            )
        }
    };

    let types = Types::new(&metadata)?;
    let columns = types.fields(schema.as_struct())?;
    let entries = match snapshot {
        Some(snapshot) => files.live_entries(snapshot)?,
        None => Vec::new(),
    };
    let is_data = |entry: &&Entry| entry.content == Content::Data;
    let (data, of_deletes): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(is_data);
    let deletes = Deletes::read(&files, &types, &columns, &data, &of_deletes)?;
    let mut data_files = Vec::new();
    for entry in data {
        let mut file = DataFile::new(files.parquet(entry)?, Some(entry.row_count))?;
        file.sequence = entry.sequence;
        file.constants = partition_values(entry, &columns)?;
        deletes.apply(entry, &mut file)?;
        data_files.push(file);
    }
    let version = snapshot.map(|snapshot| snapshot.snapshot_id());
    let which = version.map_or("with no snapshot".to_owned(), |id| format!("snapshot {id}"));
    Ok(Snapshot {
        version,
        as_of: format!("Iceberg {which}, by {}", path.name()),
        columns,
        files: data_files,
        notes,
    })
}

/// The columns whose very values the file is partitioned by. A file that was taken over from Hive
/// does not store them.
fn partition_values(entry: &Entry, columns: &[Field]) -> Result<Vec<(usize, Value)>> {
    let mut constants = Vec::new();
    for (partition, literal) in entry.spec.fields().iter().zip(&entry.partition) {
        let is_source = |column: &Field| matches!(column.stored_as, StoredAs::Id { id, .. } if id == i64::from(partition.source_id));
        if partition.transform == Transform::Identity
            && let Some(position) = columns.iter().position(is_source)
        {
            let column = &columns[position];
            let value = types::value(literal.as_ref(), &column.shape);
            constants.push((
                position,
                value.map_err(|error| error.within(format!("column {}", column.name)))?,
            ));
        }
    }
    Ok(constants)
}
