//! Getting an input's rows into the engine.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use chrono_tz::Tz;

use crate::base::{Error, Limits, Result, Side, parallel};
use crate::connect::Input;
use crate::connect::spark::InCluster;
use crate::engine::{Engine, Staged};
use crate::plan::{Entry, Field, TablePlan};
use crate::stage::{BatchWriter, InPlace, Layout, SqlType};

/// The first failure among readings that run together. The others stop when they see it.
#[derive(Default)]
pub struct Failure(OnceLock<Error>);

/// Each field comes with whether anything rests on its values.
pub fn stage<'a>(
    engine: &Engine,
    input: &Input,
    fields: impl Iterator<Item = (&'a Field, bool)>,
    failure: &Failure,
) -> Result<Staged> {
    let fields: Vec<(&Field, bool)> = fields.collect();
    if let Some(session) = engine.cluster() {
        let in_table = |error: Error| error.within(&input.table.label);
        for (field, _) in &fields {
            engine
                .type_name(field.layout.sql)
                .map_err(|error| in_table(error.within(format!("column {}", field.column.name))))?;
        }
        if let Some(table) = input
            .plain_reader()
            .and_then(|reader| reader.in_cluster())
            .filter(|table| Arc::ptr_eq(table.session, session))
        {
            let columns: Result<Vec<_>> = fields
                .iter()
                .map(|(field, matters)| remote_column(&table, field, *matters))
                .collect();
            return columns
                .and_then(|columns| Staged::in_cluster(engine, table.from, &columns))
                .map_err(in_table);
        }
    }
    let (origins, layouts): (Vec<_>, Vec<_>) = fields
        .iter()
        .map(|(field, _)| (field.origin.clone(), field.layout.clone()))
        .unzip();
    let write = |read: &dyn Fn(&mut BatchWriter) -> Result<()>| {
        let go_on = || failure.0.get().cloned().map_or(Ok(()), Err);
        Staged::write_while(engine, &layouts, false, go_on, read).map_err(|error| {
            let is_named = input.table.server.is_none();
            failure
                .0
                .get_or_init(|| {
                    if is_named {
                        error
                    } else {
                        error.within(format!("reading {}", input.table.label))
                    }
                })
                .clone()
        })
    };
    let ranges = input
        .plain_reader()
        .map_or(Vec::new(), |reader| reader.ranges(Limits::get().jobs));
    let (picks, mut parts): (Vec<usize>, _) = (
        origins.iter().filter_map(|origin| origin.pick()).collect(),
        Vec::new(),
    );
    parallel::in_order(
        &ranges,
        ranges.len(),
        |range| write(&|out| range.read(&picks, out)),
        |part| part.map(|part| parts.push(part)),
    )?;
    Staged::concatenated(parts).map_or_else(|| write(&|out| input.read(&origins, out)), Ok)
}

fn remote_column(table: &InCluster, field: &Field, matters: bool) -> Result<(String, Layout)> {
    let (Field { layout, column, .. }, own) = (
        field,
        field
            .origin
            .pick()
            .and_then(|pick| table.columns.get(pick).copied()),
    );
    let sql = match own.unwrap_or(Err("a path into a column needs it read by Proofload")) {
        _ if layout.reading.is_some() || layout.zone != Tz::UTC => {
            Err("Spark cannot read a `type`, `format` or `zone` exactly")
        }
        _ if matches!(layout.sql, SqlType::Json | SqlType::Interval) => {
            Err("Spark cannot compare nested values or intervals exactly")
        }
        other => other,
    };
    let refused = |why| {
        Error::new(format!("column {}: {why}", column.name))
            .help("compare this table with no `engine`, or agree the column `unchecked`")
    };
    Ok((
        sql.or_else(|why| {
            if matters {
                Err(refused(why))
            } else {
                Ok("NULL")
            }
        })?
        .to_owned(),
        layout.clone(),
    ))
}

/// A side's files, if their cells need nothing done to them.
/// Against documents they are staged all the same, since a verdict may then rest on how many are NULL.
pub fn in_place(plan: &TablePlan, side: Side) -> Option<InPlace> {
    let pick = |field: &Field| {
        let (layout, own) = (&field.layout, &field.column.value_type);
        field.origin.pick().filter(|_| {
            layout.reading.is_none() && layout.value_type == *own && layout.zone == Tz::UTC
        })
    };
    let picks: Vec<usize> = plan.fields(side).map(pick).collect::<Option<_>>()?;
    plan.inputs[side]
        .plain_reader()
        .filter(|_| plan.inputs[side.other()].nested.is_none())?
        .in_place(&picks)
}

/// The files that an engine has to be allowed to open, to compare these tables without copying them.
pub fn readable(entries: &[Entry]) -> Vec<PathBuf> {
    let sides = entries
        .iter()
        .filter_map(Entry::plan)
        .flat_map(|plan| Side::BOTH.map(|side| in_place(plan, side)));
    sides
        .flatten()
        .flat_map(|side| side.files)
        .map(|(path, _)| path)
        .collect()
}
