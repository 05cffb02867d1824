//! The types gate: whether the target can keep what the source can hold, tomorrow as well as today.

use std::ops::ControlFlow;

use super::narrowing::{self, Loss};
use super::sequences::Sequences;
use super::{Gate, GateName, constraints};
use crate::base::{Result, Side, Sides};
use crate::compare::{StagedTable, TableResult};
use crate::connect::Column;
use crate::plan::{ColumnPlan, Field};
use crate::testpack::converted_type;
use crate::value::{Type, Value, moment, number};

/// Holds for each loss that no agreement covers and for each sequence that is behind. Other
/// narrowings, and lost constraints, are only notes.
pub fn gate(table: &StagedTable, comparison: &TableResult, sequences: &Sequences) -> Result<Gate> {
    let mut gate = Gate::new(GateName::Types);
    for (index, column) in table.plan.columns.iter().enumerate() {
        // With a lookup, the target does not store the source's own values.
        if column.is_promised()
            && !column.has_lookup()
            && let Some(fields) = column.fields.each_ref().map(Option::as_ref).both()
        {
            check_column(table, comparison, index, fields, &mut gate)?;
        }
    }
    for reason in sequences.behind_columns(table)? {
        gate.hold(reason);
    }
    for constraint in constraints::lost(&table.plan) {
        gate.note(format!("The target lacks the source's {constraint}."));
    }
    Ok(gate)
}

/// Holds the target's type of the column at `index` against the type of what it is given.
fn check_column(
    table: &StagedTable,
    comparison: &TableResult,
    index: usize,
    fields: Sides<&Field>,
    gate: &mut Gate,
) -> Result<()> {
    let column = &table.plan.columns[index];
    let Sides { source, target } = fields.map(|field| &field.column);
    // The target is given the result of a `convert` if there is one, and else the source's value.
    let converted = converted_type(table, index).map(|value_type| Column::new("", value_type));
    let counted = narrowing::as_counted_time(fields.source);
    let given = converted.as_ref().or(counted.as_ref()).unwrap_or(source);
    let stored = narrowing::stored_as(fields.target);

    // Division gives a float whatever its operands, so that type says nothing of a `convert`.
    let type_is_telling = converted.is_none() || given.value_type != Type::Float;
    // Exactly equal values have all been kept, so they need not be read again. Nor are the source's
    // values read under a `convert`, since they are not what the target is given.
    let are_all_equal = comparison.counts.total() == 0 && column.agreement.is_none();
    let values_are_telling = !are_all_equal && converted.is_none();

    for loss in narrowing::limits(&stored) {
        if loss.is_agreed(&column.rule.leeway, given) {
            continue;
        }
        let is_lost = match loss.befalls(given) {
            Some(is_lost) if type_is_telling => is_lost,
            _ => values_are_telling && alters_a_source_value(table, column, fields.source, loss)?,
        };
        if is_lost {
            gate.hold(format!(
                "{}: the target's {} drops {}, which the source's {} can hold. To accept that, \
                 agree {}.",
                column.name,
                stored.declared,
                loss.what(),
                source.declared,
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
    Ok(())
}

/// Reads the source's staged values of `field` until it finds one that `loss` would change.
fn alters_a_source_value(
    table: &StagedTable,
    column: &ColumnPlan,
    field: &Field,
    loss: Loss,
) -> Result<bool> {
    let mut found = false;
    table.for_each_cell(Side::Source, field, |cell| {
        found = alters_value(loss, column.rule.mapped(&field.layout.interpret(cell)));
        if found {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    Ok(found)
}

/// Whether `loss` would change `value`. Text is first read as the kind of value that it affects.
fn alters_value(loss: Loss, value: &Value) -> bool {
    let Value::Text(text) = value else {
        return loss.alters(value);
    };
    let parsed = match loss {
        Loss::Span(_) => moment::parse_interval(text),
        Loss::Time(_) => moment::parse_moment(text),
        Loss::Scale(_) | Loss::FloatWidth(_) => number::parse(text).map(Value::Number),
    };
    parsed.is_some_and(|parsed| loss.alters(&parsed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_judged_as_the_number_that_it_spells() {
        assert!(alters_value(Loss::Scale(2), &Value::text("10.0049")));
        assert!(!alters_value(Loss::Scale(2), &Value::text("10.25")));
        assert!(!alters_value(Loss::Scale(2), &Value::text("ten")));
    }
}
