//! One version of a Delta table, from its log, through `delta_kernel`.

use std::sync::Arc;

use delta_kernel::expressions::Scalar;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::schema::{DataType, PrimitiveType, StructField};
use delta_kernel::table_features::ColumnMappingMode;
use delta_kernel::{Engine, KernelError, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use percent_encoding::percent_decode_str;

use super::schema::{Field, Shape, StoredAs, unsupported_type};
use super::snapshot::{DataFile, Snapshot, check_size, file_at};
use crate::base::{Error, RedactableText, Result};
use crate::connect::file::kind::FileKind;
use crate::connect::file::lake_marks::{ICEBERG, LakeTable, has_mark_of};
use crate::connect::file::parts::Part;
use crate::connect::storage::{FilePath, in_file, without_secrets};
use crate::connect::timeouts::shared_runtime;
use crate::value::{Digits, Type, Value, moment, number};

/// The features that a reader has to know, and that this one does. The library knows more, some of
/// which it leaves to its caller. A column of the type `variant` is still refused.
const READER_FEATURES: [&str; 11] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
    "variantShredding",
    "variantShredding-preview",
];

/// Writers' features under which the latest commits may be known only to a catalog.
const COMMITS_ELSEWHERE: [&str; 2] = ["coordinatedCommits", "managedCommit"];

fn unreadable(error: KernelError) -> Error {
    let message = without_secrets(&error.to_string());
    // Any further lines are a backtrace. The first may quote a path or a partition's value.
    let cause = message.lines().next().unwrap_or_default();
    Error::new(RedactableText::default().any_data(cause))
}

/// Reads the table at `version`, or else at its latest.
pub fn snapshot(named: &LakeTable, version: Option<i64>) -> Result<Snapshot> {
    let folder = &named.folder;
    check_no_empty_commit(folder)?;
    let (url, store) = folder.as_store()?;
    if has_escape(&folder.real()?.shown().to_string_lossy()) {
        // The library would decode it, and read the log of another folder.
        return Err(
            Error::new("a folder with an escape such as %20 in its path is not supported")
                .help("rename it"),
        );
    }
    let executor = TokioMultiThreadExecutor::new(shared_runtime()?.handle().clone());
    let builder = DefaultEngineBuilder::new(store).with_task_executor(Arc::new(executor));
    let engine = builder.build();
    let mut builder = delta_kernel::Snapshot::builder_for(&url);
    if let Some(version) = version {
        let version = version
            .try_into()
            .map_err(|_| Error::new("its versions start at 0"))?;
        builder = builder.at_version(version);
    }
    let table = builder.build(&engine).map_err(unreadable)?;
    check_features(&table)?;
    if named.log.is_none() && has_mark_of(folder, ICEBERG) && !keeps_iceberg_in_step(&table) {
        return Err(Error::new(
            "the folder has Iceberg's metadata too, and either may be out of date",
        )
        .help(
            "name the log to go by: t/_delta_log, or a file such as t/metadata/v7.metadata.json",
        ));
    }
    let mode = table.table_configuration().column_mapping_mode();
    let schema = table.schema();
    let columns: Vec<Field> = schema
        .fields()
        .map(|each| field(each, mode))
        .collect::<Result<_>>()?;
    let mut notes = Vec::new();

    let reader = Reader {
        folder,
        table: &table,
        engine: &engine,
    };
    let mut files = Vec::new();
    for listed in reader.live_files()? {
        files.push(reader.data_file(&listed)?);
    }
    let mut constants = files.iter().flat_map(|file| &file.constants);
    if let Some((column, _)) = constants.find(|(_, value)| *value == Value::text("")) {
        notes.push(format!(
            "A partition of {} has empty text for {}. It is read so, as by Spark, but some programs \
             read NULL there.",
            folder.shown().display(),
            columns[*column].name
        ));
    }
    Ok(Snapshot {
        version: table.version().try_into().ok(),
        as_of: format!("Delta version {}", table.version()),
        columns,
        files,
        notes,
    })
}

fn has_escape(path: &str) -> bool {
    !percent_decode_str(path).eq(path.bytes())
}

/// Whether the table's writers make its Iceberg metadata from its Delta log, as UniForm does.
fn keeps_iceberg_in_step(table: &SnapshotRef) -> bool {
    let properties = table.table_configuration().metadata().configuration();
    let formats = properties.get("delta.universalFormat.enabledFormats");
    formats.is_some_and(|formats| formats.contains("iceberg"))
}

/// The library takes a commit that has lost its content for one that did nothing. Rows that it had
/// deleted would then be back.
fn check_no_empty_commit(folder: &FilePath) -> Result<()> {
    for file in folder.join("_delta_log").entries()? {
        let name = file.name();
        let is_commit = name.ends_with(".json") && name.starts_with(|c: char| c.is_ascii_digit());
        if is_commit && file.size() == Some(0) {
            return Err(Error::new(format!("the commit {name} is empty")).help("restore it"));
        }
    }
    Ok(())
}

fn check_features(table: &SnapshotRef) -> Result<()> {
    let protocol = table.table_configuration().protocol();
    let of_readers = protocol
        .reader_features()
        .into_iter()
        .flatten()
        .map(ToString::to_string);
    let of_writers = protocol
        .writer_features()
        .into_iter()
        .flatten()
        .map(ToString::to_string);
    let mut unsupported = of_readers
        .filter(|name| !READER_FEATURES.contains(&name.as_str()))
        .chain(of_writers.filter(|name| {
            COMMITS_ELSEWHERE
                .iter()
                .any(|start| name.starts_with(start))
        }));
    match unsupported.next() {
        Some(name) => Err(
            Error::new(format!("the table feature {name} is not supported"))
                .help("read the table through a SQL warehouse or a cluster"),
        ),
        None => Ok(()),
    }
}

fn field(declared: &StructField, mode: ColumnMappingMode) -> Result<Field> {
    let in_column = |error: Error| error.within(format!("column {}", declared.name));
    let stored_as = match (mode, declared.column_mapping_id()) {
        (ColumnMappingMode::Id, Some(id)) => StoredAs::Id { id, names: None },
        (ColumnMappingMode::Id, None) => return Err(in_column(Error::new("it has no id"))),
        _ => StoredAs::Name(declared.physical_name(mode).to_owned()),
    };
    Ok(Field {
        name: declared.name.clone(),
        stored_as,
        shape: shape(&declared.data_type, mode).map_err(in_column)?,
        is_nullable: declared.nullable,
        // A default in Delta is for rows that are written later, and is stored with them.
        default: Value::Null,
    })
}

fn shape(declared: &DataType, mode: ColumnMappingMode) -> Result<Shape> {
    let inner = |declared| shape(declared, mode).map(Box::new);
    Ok(match declared {
        DataType::Primitive(primitive) => Shape::Scalar(scalar_type(primitive)?),
        DataType::Array(array) => Shape::List(inner(&array.element_type)?),
        DataType::Map(map) => Shape::Map {
            keys: inner(&map.key_type)?,
            values: inner(&map.value_type)?,
        },
        DataType::Struct(members) => Shape::Struct(
            members
                .fields()
                .map(|each| field(each, mode))
                .collect::<Result<_>>()?,
        ),
        DataType::Variant(_) => return Err(unsupported_type("variant")),
    })
}

fn scalar_type(declared: &PrimitiveType) -> Result<Type> {
    let timestamp = |zoned| Type::Timestamp {
        digits: Some(6),
        zoned,
    };
    Ok(match declared {
        PrimitiveType::String | PrimitiveType::Void => Type::TEXT,
        PrimitiveType::Byte => Type::signed(8),
        PrimitiveType::Short => Type::signed(16),
        PrimitiveType::Integer => Type::signed(32),
        PrimitiveType::Long => Type::BIGINT,
        PrimitiveType::Float => Type::Real,
        PrimitiveType::Double => Type::Float,
        PrimitiveType::Boolean => Type::Boolean,
        PrimitiveType::Binary => Type::Binary,
        PrimitiveType::Date => Type::Date,
        PrimitiveType::Timestamp => timestamp(true),
        PrimitiveType::TimestampNtz => timestamp(false),
        PrimitiveType::Decimal(digits) => Type::Decimal(Some(Digits {
            precision: digits.precision().into(),
            scale: digits.scale().into(),
        })),
        other => return Err(unsupported_type(other)),
    })
}

struct Reader<'a> {
    folder: &'a FilePath,
    table: &'a SnapshotRef,
    engine: &'a dyn Engine,
}

impl Reader<'_> {
    fn live_files(&self) -> Result<Vec<ScanFile>> {
        let scan = self
            .table
            .clone()
            .scan_builder()
            .without_row_transforms()
            .build();
        let mut files = Vec::new();
        for listed in scan
            .map_err(unreadable)?
            .scan_metadata(self.engine)
            .map_err(unreadable)?
        {
            let add = |files: &mut Vec<ScanFile>, file| files.push(file);
            files = listed
                .and_then(|listed| listed.visit_scan_files(files, add))
                .map_err(unreadable)?;
        }
        files.sort_by(|one, other| {
            (one.modification_time, &one.path).cmp(&(other.modification_time, &other.path))
        });
        Ok(files)
    }

    /// The file that the log names by a URL, which is mostly a relative one.
    fn locate(&self, logged: &str) -> Result<FilePath> {
        let decoded = percent_decode_str(logged).decode_utf8();
        let decoded = decoded.map_err(|_| Error::new("the log has a path that is not UTF-8"))?;
        if logged.starts_with('/') || logged.contains(":/") {
            file_at(self.folder, &decoded)
        } else {
            Ok(self.folder.join(&decoded))
        }
    }

    fn data_file(&self, listed: &ScanFile) -> Result<DataFile> {
        let part = Part::of_kind(&self.locate(&listed.path)?, FileKind::Parquet)?;
        check_size(&part, listed.size.unsigned_abs())?;
        let mut file = DataFile::new(part, listed.stats.as_ref().map(|stats| stats.num_records))?;
        let path = file.part.path.clone();
        file.constants = self
            .partition(listed)
            .map_err(|error| in_file(&path, error))?;

        let vector = &listed.dv_info;
        let of_vector = |error| in_file(&path, unreadable(error).within("its deletion vector"));
        let positions = vector.get_row_indexes(self.engine, self.table.table_root());
        file.delete(
            &positions
                .map_err(of_vector)?
                .into_iter()
                .flatten()
                .collect(),
        )?;
        if vector.cardinality().map_err(of_vector)?.unwrap_or(0) != file.deleted.len() {
            return Err(file
                .part
                .error("its deletion vector does not have as many rows as the log says"));
        }
        Ok(file)
    }

    /// The value of each partition column, which the log has as text. It leaves out a NULL.
    fn partition(&self, listed: &ScanFile) -> Result<Vec<(usize, Value)>> {
        let (configuration, schema) = (self.table.table_configuration(), self.table.schema());
        let mut constants = Vec::new();
        for name in configuration.logical_partition_columns() {
            let mut columns = schema.fields().enumerate();
            let Some((position, column)) = columns.find(|(_, column)| column.name == *name) else {
                return Err(Error::new(format!(
                    "the table lacks its partition column {name}"
                )));
            };
            let stored = column
                .physical_name(configuration.column_mapping_mode())
                .to_lowercase();
            let mut values = listed.partition_values.iter();
            let value = match values.find(|(key, _)| key.to_lowercase() == stored) {
                Some((_, text)) => partition_value(text, &column.data_type),
                None => Ok(Value::Null),
            };
            constants.push((
                position,
                value.map_err(|error| error.within(format!("column {name}")))?,
            ));
        }
        Ok(constants)
    }
}

fn partition_value(text: &str, declared: &DataType) -> Result<Value> {
    let unsupported = || {
        Error::new(format!(
            "a partition of the type {declared} is not supported"
        ))
    };
    let DataType::Primitive(primitive) = declared else {
        return Err(unsupported());
    };
    if text.is_empty() && *primitive == PrimitiveType::String {
        return Ok(Value::text(""));
    }
    let micros = |micros: i64| i128::from(micros) * moment::MICROSECOND;
    Ok(match primitive.parse_scalar(text).map_err(unreadable)? {
        Scalar::Null(_) => Value::Null,
        Scalar::String(text) => Value::Text(text),
        Scalar::Byte(whole) => Value::integer(whole),
        Scalar::Short(whole) => Value::integer(whole),
        Scalar::Integer(whole) => Value::integer(whole),
        Scalar::Long(whole) => Value::integer(whole),
        Scalar::Float(real) => Value::Real(real),
        Scalar::Double(float) => Value::Float(float),
        Scalar::Boolean(truth) => Value::Boolean(truth),
        Scalar::Date(days) => Value::Date(days.into()),
        Scalar::Timestamp(time) => Value::Instant(micros(time)),
        Scalar::TimestampNtz(time) => Value::Local(micros(time)),
        Scalar::Decimal(decimal) => {
            Value::Number(number::scaled(decimal.bits(), decimal.scale().into()))
        }
        // Writers do not agree on how bytes are spelled.
        _ => return Err(unsupported()),
    })
}
