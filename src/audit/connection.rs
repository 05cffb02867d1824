//! The connection gate. Errors are planted after reading, so only the server can show that the reading is sound.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::{Gate, GateName};
use crate::base::{RedactableText, Result, Side, Sides, grouped};
use crate::compare::StagedTable;
use crate::connect::{Content, Input, Reader};
use crate::engine::{Engine, Staged};
use crate::plan::Field;
use crate::stage::Layout;
use crate::testpack::hard_values;
use crate::value::{Rule, Type, Value};

/// What has been sent through each side's connection, by type, so that 500 tables send it once.
#[derive(Default)]
pub struct Probes(Sides<Mutex<HashMap<String, Vec<RedactableText>>>>);

pub fn gate(table: &StagedTable, probes: &Probes) -> Result<Gate> {
    let mut gate = Gate::new(GateName::Connection);
    let sides = Sides::concurrently(|side| {
        check(
            &table.engine,
            side,
            &table.plan.inputs[side],
            &table.rows[side],
            &table.plan.fields(side).collect::<Vec<_>>(),
            probes,
        )
    });
    let lookups = table.looked_up_tables().map(|(_, plan, rows)| {
        check(
            &table.engine,
            plan.on,
            &plan.input,
            rows,
            &plan.fields.iter().collect::<Vec<_>>(),
            probes,
        )
    });
    for reasons in [sides.source, sides.target].into_iter().chain(lookups) {
        reasons?.into_iter().for_each(|reason| gate.hold(reason));
    }
    Ok(gate)
}

/// A file needs nothing more: it was read to its end and found unchanged, or its table is undecided.
fn check(
    engine: &Engine,
    side: Side,
    input: &Input,
    rows: &Staged,
    fields: &[&Field],
    probes: &Probes,
) -> Result<Vec<RedactableText>> {
    let (label, mut reasons) = (&input.table.label, Vec::new());
    let filled = |field: &&Field| rows.columns[field.index].stats.filled;
    let (counted, staged_rows, staged): (_, _, Vec<u64>) =
        match (&input.table.content, &input.nested) {
            // The server knows nothing of the rows that are made up for an unpivot, or for documents with no element.
            (Content::Documents(collection), Some(nested))
                if !nested.unpivoted.is_empty() || !nested.parent_values.is_empty() =>
            {
                (
                    collection.reader().counts(&Default::default(), &[])?,
                    nested.documents.count,
                    Vec::new(),
                )
            }
            (Content::Documents(collection), Some(nested)) => {
                let paths: Vec<_> = fields
                    .iter()
                    .filter_map(|field| field.origin.path())
                    .collect();
                (
                    collection.reader().counts(&nested.each, &paths)?,
                    rows.rows,
                    fields.iter().map(filled).collect(),
                )
            }
            (Content::Rows(reader), None) => {
                let picks: Vec<usize> = fields
                    .iter()
                    .filter_map(|field| field.origin.pick())
                    .collect();
                (
                    reader.counts(&picks)?,
                    rows.rows,
                    fields.iter().map(filled).collect(),
                )
            }
            // A table that paths reach into is counted as it was read, before it was flattened.
            (Content::Rows(reader), Some(nested)) => {
                (reader.counts(&[])?, nested.documents.count, Vec::new())
            }
            (Content::Documents(_), None) => (None, 0, Vec::new()),
        };
    let Some(counted) = counted else {
        return Ok(reasons);
    };
    let differ = |what: RedactableText, counted: u64, staged: u64| {
        let start =
            RedactableText::from(format!("The server counts {} ", grouped(counted))).then(what);
        (counted != staged)
            .then(|| start.words(format!(" in {label}, but {} were read.", grouped(staged))))
    };
    match differ("rows".into(), counted.rows, staged_rows) {
        Some(reason) => reasons.push(reason),
        None => {
            for ((field, counted), staged) in fields.iter().zip(counted.filled).zip(staged) {
                // The name of a document's member may be data.
                reasons.extend(differ(
                    RedactableText::from("values of ").any_data(&field.column.name),
                    counted,
                    staged,
                ));
            }
        }
    }
    let mut known = probes.0[side]
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let mut once = |name: String, probe: &dyn Fn() -> Result<Vec<(Value, Value)>>| -> Result<()> {
        if !known.contains_key(&name) {
            known.insert(name.clone(), changed(&name, side, probe()?));
        }
        reasons.extend(known.get(&name).into_iter().flatten().cloned());
        Ok(())
    };
    match &input.table.content {
        Content::Documents(collection) => once("BSON".to_owned(), &|| collection.reader().echo())?,
        Content::Rows(reader) => {
            for (pick, column) in input.table.columns.iter().enumerate() {
                once(column.declared.clone(), &|| {
                    echo(engine, reader.as_ref(), pick, &column.value_type)
                })?;
            }
        }
    }
    Ok(reasons)
}

/// Hard values as they were sent, and as they came back through the decoder and the engine.
fn echo(
    engine: &Engine,
    reader: &dyn Reader,
    pick: usize,
    value_type: &Type,
) -> Result<Vec<(Value, Value)>> {
    let (mut sent, mut back) = (Vec::new(), Vec::new());
    let staged = Staged::write(engine, &[Layout::of(value_type.clone())], false, |out| {
        reader
            .echo(pick, &hard_values(value_type), out)
            .map(|taken| sent = taken)
    })?;
    staged.each(engine, &[0], "ORDER BY row_no", |_, cells| {
        back.extend(cells);
        Ok(true)
    })?;
    back.resize(sent.len(), Value::Absent);
    Ok(sent.into_iter().zip(back).collect())
}

fn changed(type_name: &str, side: Side, pairs: Vec<(Value, Value)>) -> Vec<RedactableText> {
    let rule = Rule {
        documents: true,
        json: true,
        ..Rule::default()
    };
    let short = |value: &Value| value.to_string().chars().take(60).collect::<String>();
    match pairs.iter().find(|(sent, back)| !rule.same(sent, back)) {
        Some((sent, back)) => vec![
            format!(
                "The {side}'s connection changes values of {type_name}: {:?} came back as {:?}.",
                short(sent),
                short(back)
            )
            .into(),
        ],
        None if pairs.is_empty() => {
            vec![
                format!("No value of {type_name} could be sent through the {side}'s connection.")
                    .into(),
            ]
        }
        None => Vec::new(),
    }
}
