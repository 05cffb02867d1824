//! The connection gate. Errors are planted after reading, so only the server can show that the
//! reading itself is sound: by counting what was read, and by sending hard values back.
//!
//! A file needs neither. It was read to its end and found unchanged, or its table is undecided.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use super::encoding;
use super::reading::InputReading;
use super::result::{Gate, GateName};
use crate::base::{RedactableText, Result, Side, Sides, grouped};
use crate::compare::StagedTable;
use crate::connect::documents::{Path, Route};
use crate::connect::{Column, Content, Counted, ServerChecks, Table};
use crate::engine::{Engine, Staged};
use crate::pair;
use crate::rows::RowWriter;
use crate::stage::names::ROW_NO;
use crate::stage::{ColumnSpec, Layout};
use crate::testpack::hard_values;
use crate::value::{Rule, Value};

/// How much of a value a reason quotes.
const MAX_QUOTED_CHARS: usize = 60;

/// For each side and type: what is wrong with how its connection carries hard values, if anything.
/// So 500 tables send each type once.
#[derive(Default)]
pub struct Probes(Sides<Mutex<Faults>>);

/// By [`Link::source`] and the name of a type.
type Faults = HashMap<(Option<String>, String), Option<String>>;

/// Tells one connection from the others.
#[derive(Clone, Copy)]
struct Link<'a> {
    side: Side,
    /// Its entry in `[sources]`.
    source: Option<&'a str>,
}

/// Each value that was sent to a server, and what came back.
type Echoes = Vec<(Value, Value)>;

pub fn gate(table: &StagedTable, probes: &Probes) -> Result<Gate> {
    let mut gate = Gate::new(GateName::Connection);
    for reason in InputReading::map_all(table, |reading| check(reading, probes))?.concat() {
        gate.hold(reason);
    }
    Ok(gate)
}

fn check(reading: &InputReading, probes: &Probes) -> Result<Vec<RedactableText>> {
    let mut reasons = Vec::new();
    // Digests were held against the server's counts as they came.
    if reading.table.narrowed.is_none()
        && let Some((by_server, read)) = counts(reading)?
    {
        reasons = miscounts(reading, &by_server, &read);
    }
    for table in reading.input.table.stored_tables() {
        reasons.extend(echo_faults(reading, table, probes)?);
    }
    Ok(reasons)
}

/// Sends hard values of each type of `table` through its server.
fn echo_faults(
    reading: &InputReading,
    table: &Table,
    probes: &Probes,
) -> Result<Vec<RedactableText>> {
    let parts = &reading.input.table.parts;
    let part = parts.iter().find(|part| std::ptr::eq(&*part.table, table));
    let connection = Link {
        side: reading.side,
        source: part.map(|part| part.source.as_str()),
    };
    let mut reasons = Vec::new();
    if let Content::Documents(collection) = &table.content
        && table.server.is_some()
    {
        let test = || Ok(fault("BSON", reading.side, &collection.source().echo()?));
        reasons.extend(probes.probe(connection, "BSON", test)?);
    }
    if let Some(server) = table.source().and_then(|source| source.server_checks()) {
        for (index, column) in table.columns.iter().enumerate() {
            let send = || {
                echo(
                    &reading.table.engine,
                    server,
                    index,
                    column,
                    &hard_values(&column.value_type),
                )
            };
            let test = || Ok(fault(&column.declared, reading.side, &send()?));
            reasons.extend(probes.probe(connection, &column.declared, test)?);
        }
        reasons.extend(encoding_faults(reading, server, probes)?);
    }
    Ok(reasons)
}

/// Tries each encoding by which the server digested its side, if it did.
fn encoding_faults(
    reading: &InputReading,
    server: &dyn ServerChecks,
    probes: &Probes,
) -> Result<Vec<RedactableText>> {
    let (table, side) = (reading.table, reading.side);
    let (Some(narrowed), Some(digests)) = (&table.narrowed, reading.input.digests()) else {
        return Ok(Vec::new());
    };
    // The evidence's digest is made by the second recipe.
    let mut cells = Vec::from_iter(
        narrowed.recipes[side]
            .iter()
            .flat_map(|own| own.cells.clone()),
    );
    cells.extend(pair::whole_side_recipe(&table.plan, side, narrowed.scheme)?.cells);
    let mut reasons = Vec::new();
    for (index, form) in cells {
        let column = &reading.input.table.columns[index];
        let test = || {
            let values = encoding::close_values(&column.value_type);
            let echoes = echo(&table.engine, server, index, column, &values)?;
            let found =
                encoding::collision(digests, (index, form), &narrowed.scheme.salt, &echoes)?;
            Ok(found.map(|[one, other]| {
                format!(
                    "The {side}'s digests of {} cannot tell {one} from {other}. Run again with \
                     --digests never.",
                    column.declared
                )
            }))
        };
        let name = format!("{} as {form:?}", column.declared);
        let reason = probes.probe(Link { side, source: None }, &name, test)?;
        reasons.extend(reason.filter(|reason| !reasons.contains(reason)));
    }
    Ok(reasons)
}

/// What the server counts, and what was read of the same. `None` if there is no server.
fn counts(reading: &InputReading) -> Result<Option<(Counted, Counted)>> {
    let (input, totals) = (reading.input, &reading.rows.totals);
    let mut read = Counted {
        rows: totals.rows,
        filled: reading
            .fields
            .iter()
            .map(|field| totals.filled[field.index])
            .collect(),
    };
    let counts_cells = input.is_counted_by_cell();
    if let Some(nested) = input.nested.as_ref().filter(|_| !counts_cells) {
        read = Counted {
            rows: nested.documents.count,
            filled: Vec::new(),
        };
    }
    let origins = reading
        .fields
        .iter()
        .filter(|_| counts_cells)
        .map(|field| &field.origin);
    let by_server = match &input.table.content {
        Content::Documents(collection) => {
            let whole = Route::default();
            let each = input
                .nested
                .as_ref()
                .filter(|_| counts_cells)
                .map_or(&whole, |nested| &nested.each);
            let paths: Vec<&Path> = origins.filter_map(|origin| origin.path()).collect();
            collection.source().counts(each, &paths)?
        }
        Content::Rows(source) => {
            let columns: Vec<usize> = origins.filter_map(|origin| origin.pick()).collect();
            source.counts(&columns)?
        }
    };
    Ok(by_server.map(|by_server| (by_server, read)))
}

fn miscounts(reading: &InputReading, by_server: &Counted, read: &Counted) -> Vec<RedactableText> {
    let reason = |what: RedactableText, by_server: u64, read: u64| {
        RedactableText::from(format!("The server counts {} ", grouped(by_server)))
            .then(what)
            .words(format!(
                " in {}, but {} were read.",
                reading.input.table.label,
                grouped(read)
            ))
    };
    if by_server.rows != read.rows {
        return vec![reason("rows".into(), by_server.rows, read.rows)];
    }
    let mut reasons = Vec::new();
    for (field, (&by_server, &read)) in reading
        .fields
        .iter()
        .zip(by_server.filled.iter().zip(&read.filled))
    {
        if by_server != read {
            // The name of a document's member may be data.
            let what = RedactableText::from("values of ").any_data(&field.column.name);
            reasons.push(reason(what, by_server, read));
        }
    }
    reasons
}

impl Probes {
    /// What is wrong with values of `type_name`. It calls `test` only for a type that is new.
    fn probe(
        &self,
        link: Link,
        type_name: &str,
        test: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<Option<RedactableText>> {
        let mut known = self.0[link.side]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let key = (link.source.map(str::to_owned), type_name.to_owned());
        if !known.contains_key(&key) {
            known.insert(key.clone(), test()?);
        }
        Ok(known[&key].clone().map(Into::into))
    }
}

/// Sends `values` through the server, the decoder and the engine, in the type of `column`.
fn echo(
    engine: &Engine,
    server: &dyn ServerChecks,
    index: usize,
    column: &Column,
    values: &[Value],
) -> Result<Echoes> {
    let mut sent = Vec::new();
    let spec = ColumnSpec::staged(&Layout::of(column.value_type.clone()));
    let staged = Staged::write(engine, &[spec], |batches| {
        let mut rows = RowWriter::new(1, 0, |chunk| {
            chunk
                .rows()
                .try_for_each(|(number, row)| batches.row(number, row))
        });
        sent = server.echo(index, values, &mut rows)?;
        rows.finish().map(drop)
    })?;
    let mut back = Vec::new();
    staged.for_each(
        engine,
        staged.table.select().order_by([ROW_NO]),
        &[0],
        |_, cells| {
            back.extend(cells);
            Ok(ControlFlow::Continue(()))
        },
    )?;
    // A value that did not come back at all equals none that was sent.
    back.resize(sent.len(), Value::Absent);
    Ok(sent.into_iter().zip(back).collect())
}

fn fault(type_name: &str, side: Side, echoes: &Echoes) -> Option<String> {
    if echoes.is_empty() {
        return Some(format!(
            "No value of {type_name} could be sent through the {side}'s connection."
        ));
    }
    let rule = Rule {
        documents: true,
        json: true,
        ..Rule::default()
    };
    let (sent, back) = echoes.iter().find(|(sent, back)| !rule.same(sent, back))?;
    let [sent, back] = [sent, back].map(|value| {
        value
            .to_string()
            .chars()
            .take(MAX_QUOTED_CHARS)
            .collect::<String>()
    });
    Some(format!(
        "The {side}'s connection changes values of {type_name}: {sent:?} came back as {back:?}."
    ))
}
