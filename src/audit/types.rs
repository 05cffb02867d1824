//! The types gate: whether the target can keep what the source can hold, tomorrow as well as today.

use super::narrowing::{self, Loss};
use super::sequences::Sequences;
use super::{Gate, GateName};
use crate::base::{Result, Side, Sides};
use crate::compare::{StagedTable, TableResult};
use crate::connect::Column;
use crate::plan::{ColumnPlan, Field, TablePlan};
use crate::testpack::converted_type;
use crate::value::{Type, Value};

pub fn gate(table: &StagedTable, comparison: &TableResult, sequences: &Sequences) -> Result<Gate> {
    let (plan, mut gate) = (&table.plan, Gate::new(GateName::Types));
    for (index, column) in
        plan.columns.iter().enumerate().filter(|(_, column)| {
            column.is_promised() && column.lookups.iter().all(Option::is_none)
        })
    {
        let Some(fields) = column.fields.each_ref().map(Option::as_ref).both() else {
            continue;
        };
        let Sides { source, target } = fields.map(|field| &field.column);
        let converted = converted_type(table, index).map(|value_type| Column::new("", value_type));
        let (given, stored) = (
            converted.as_ref().unwrap_or(source),
            narrowing::stored_as(fields.target),
        );
        // Exactly equal values have all been kept, so they need not be read again.
        let all_kept =
            comparison.counts.total() == 0 && column.agreement.is_none() || converted.is_some();
        for loss in narrowing::limits(&stored)
            .into_iter()
            .filter(|loss| !loss.is_agreed(&column.rule.leeway, given))
        {
            // Division gives a float whatever its operands, so that type says nothing of a `convert`.
            let declared = loss
                .befalls(given)
                .filter(|_| converted.is_none() || given.value_type != Type::Float);
            let befalls = match declared {
                Some(befalls) => befalls,
                None => !all_kept && seen_to_lose(table, column, fields.source, loss)?,
            };
            if befalls {
                let (name, own, kept) = (&column.name, &source.declared, &stored.declared);
                gate.hold(format!(
                    "{name}: the target's {kept} drops {}, which the source's {own} can hold. To accept that, agree {}.",
                    loss.what(),
                    loss.terms()
                ));
            }
        }
        if let Some(remark) = narrowing::remark(&given.value_type, &target.value_type) {
            gate.note(format!(
                "{}: the target's {} {remark} ({} in the source).",
                column.name, target.declared, source.declared
            ));
        }
    }
    sequences
        .behind_columns(table)?
        .into_iter()
        .for_each(|reason| gate.hold(reason));
    lost_constraints(plan)
        .into_iter()
        .for_each(|note| gate.note(note));
    Ok(gate)
}

fn seen_to_lose(
    table: &StagedTable,
    column: &ColumnPlan,
    field: &Field,
    loss: Loss,
) -> Result<bool> {
    let mut loses = false;
    table
        .rows
        .source
        .each(&table.engine, &[field.index], "", |_, cells| {
            let read =
                |cell: &Value| match (column.rule.mapped(&field.layout.interpret(cell)), loss) {
                    (Value::Text(text), Loss::Span(_)) => {
                        crate::value::moment::parse_interval(text)
                    }
                    (Value::Text(text), Loss::Time(_)) => crate::value::moment::parse_moment(text),
                    (Value::Text(text), _) => crate::value::number::parse(text).map(Value::Number),
                    (value, _) => Some(value.clone()),
                };
            loses = cells
                .iter()
                .filter_map(read)
                .any(|value| loss.alters(&value));
            Ok(!loses)
        })?;
    Ok(loses)
}

/// Files have no constraints to lose, so this speaks only between two servers.
fn lost_constraints(plan: &TablePlan) -> Vec<String> {
    let tables = plan.inputs.each_ref().map(|input| &input.table);
    if plan.inputs.iter().any(|input| {
        input.table.server.is_none()
            || input.table.name.is_none()
            || input
                .nested
                .as_ref()
                .is_some_and(|nested| nested.each.levels() > 0)
    }) {
        return Vec::new();
    }
    let stored = |column: &ColumnPlan, side: Side| {
        column.fields[side]
            .as_ref()
            .map(|field| field.column.name.clone())
    };
    let in_target = |names: &[String]| -> Option<std::collections::BTreeSet<String>> {
        names
            .iter()
            .map(|name| {
                plan.columns
                    .iter()
                    .find(|column| stored(column, Side::Source).as_ref() == Some(name))
                    .and_then(|column| stored(column, Side::Target))
            })
            .collect()
    };
    let is_kept = |names: &[String], kept: &mut dyn Iterator<Item = &Vec<String>>| {
        in_target(names).is_none_or(|wanted| {
            kept.map(|each| each.iter().cloned().collect())
                .any(|each: std::collections::BTreeSet<String>| each == wanted)
        })
    };
    let unique = || {
        tables
            .target
            .unique
            .iter()
            .map(|index| &index.columns)
            .chain([&tables.target.primary_key])
    };
    let mut lost = Vec::new();
    if !tables.source.primary_key.is_empty() && !is_kept(&tables.source.primary_key, &mut unique())
    {
        lost.push(format!(
            "primary key ({})",
            tables.source.primary_key.join(", ")
        ));
    }
    lost.extend(
        tables
            .source
            .unique
            .iter()
            .filter(|index| !is_kept(&index.columns, &mut unique()))
            .map(|index| format!("unique constraint ({})", index.columns.join(", "))),
    );
    if !plan.inputs.target.is_documents() {
        let keys = tables.source.foreign_keys.iter().filter(|key| {
            !is_kept(
                &key.columns,
                &mut tables.target.foreign_keys.iter().map(|key| &key.columns),
            )
        });
        lost.extend(
            keys.map(|key| format!("foreign key ({}) to {}", key.columns.join(", "), key.table)),
        );
        let loosened = plan.columns.iter().filter(|column| matches!(&column.fields, Sides { source: Some(source), target: Some(target) } if !source.column.nullable && target.column.nullable));
        lost.extend(loosened.map(|column| format!("NOT NULL on {}", column.name)));
    }
    lost.into_iter()
        .map(|what| format!("The target lacks the source's {what}."))
        .collect()
}
