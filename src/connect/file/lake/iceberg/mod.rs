//! One snapshot of an Iceberg table, from its metadata and manifests, through `iceberg`.

mod current;
mod deletes;
mod manifests;
mod types;

use iceberg::spec::{DataContentType, Transform};

use super::schema::{Field, StoredAs};
use super::snapshot::{DataFile, Snapshot};
use crate::base::{Error, Result};
use crate::connect::storage::FilePath;
use crate::value::Value;
use deletes::Deletes;
use manifests::{Entry, TableFiles};
use types::Types;

/// Reads the table in `folder` at the snapshot `id`, or else at its current one.
///
/// `named` is the file of metadata to go by. Without it, the current one is looked for.
pub fn snapshot(folder: &FilePath, named: Option<&FilePath>, id: Option<i64>) -> Result<Snapshot> {
    let (path, metadata) = match named {
        Some(path) => (path.clone(), current::read_metadata(path)?),
        None => current::find(folder)?,
    };
    let files = TableFiles::new(folder, &metadata)?;
    let mut notes = Vec::from_iter(files.note_on_moving());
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
    if named.is_some() || id.is_some() {
        let folder = folder.shown().display();
        notes.push(format!(
            "{folder} is read as the config names it, which may not be its latest state."
        ));
    }
    let types = Types::new(&metadata)?;
    let columns = types.fields(schema.as_struct())?;
    let entries = match snapshot {
        Some(snapshot) => files.live_entries(snapshot)?,
        None => Vec::new(),
    };
    let is_data = |entry: &&Entry| entry.file().content_type() == DataContentType::Data;
    let (data, of_deletes): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(is_data);
    let deletes = Deletes::read(&files, &types, &columns, &data, &of_deletes)?;
    let mut data_files = Vec::new();
    for entry in data {
        let mut file = DataFile::new(files.parquet(entry)?, Some(entry.file().record_count()))?;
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
    for (partition, literal) in entry
        .spec
        .fields()
        .iter()
        .zip(entry.file().partition().iter())
    {
        let is_source = |column: &Field| matches!(column.stored_as, StoredAs::Id { id, .. } if id == i64::from(partition.source_id));
        if partition.transform == Transform::Identity
            && let Some(position) = columns.iter().position(is_source)
        {
            let column = &columns[position];
            let value = types::value(literal, &column.shape);
            constants.push((
                position,
                value.map_err(|error| error.within(format!("column {}", column.name)))?,
            ));
        }
    }
    Ok(constants)
}
