//! Adds the leeway of a column's agreement to its rule, and refuses terms that cannot apply.

use super::{ColumnPlan, Field};
use crate::base::{Located, Result, Side, Sides};
use crate::config::{Agreement, TableConfig};
use crate::value::{Distance, Kind, Kinds, Rule, Spelling, Type, Value, read};

/// The kinds of value to which `precision`, or a distance with a unit, applies.
const TIMES: Kinds = Kinds::of(&[
    Kind::Instant,
    Kind::Local,
    Kind::Date,
    Kind::Time,
    Kind::Interval,
]);

/// Gives `rule` the leeway of `agreement`. The texts in `null_is` and `map` are read here, since
/// that takes the types of `fields`.
pub(super) fn apply_agreement(
    rule: &mut Rule,
    agreement: &Agreement,
    fields: Sides<&Field>,
    column_name: &str,
) -> Result<()> {
    let literal = |text: &Located<String>, side: Side| {
        read_literal(text, side, fields[side], agreement, column_name)
    };
    rule.leeway = agreement.leeway.clone();
    rule.leeway.null_is = match &agreement.null_is {
        Some(default) => Some(literal(default, Side::Target)?),
        None => None,
    };
    for (from, to) in &agreement.map {
        let from = literal(from, Side::Source)?;
        let to = literal(to, Side::Target)?;
        rule.leeway.map.push((from, to));
    }

    let written = &agreement.written;
    if agreement.leeway.scale.is_some() {
        check_applies("scale", Kind::NUMBERS, fields, written)?;
    }
    if agreement.leeway.precision.is_some() {
        check_applies("precision", TIMES, fields, written)?;
    }
    if let Some(distance) = &agreement.leeway.within {
        check_applies("within", kinds_measured_by(distance), fields, written)?;
    }
    Ok(())
}

/// Reads a text from an agreement as a value of `field`.
fn read_literal(
    text: &Located<String>,
    side: Side,
    field: &Field,
    agreement: &Agreement,
    column_name: &str,
) -> Result<Value> {
    let layout = &field.layout;
    let stored = Value::text(text.as_str());
    if layout.reading.is_some() {
        return Ok(layout.interpret(&stored).into_owned());
    }
    if let Some(value) = read(text, &layout.value_type.opened(), Spelling::Cell) {
        return Ok(value);
    }
    // A document can hold text anywhere, and a `convert` may give any type.
    if field.column.value_type == Type::Any || agreement.convert.is_some() {
        return Ok(stored);
    }
    Err(text.error(format!(
        "the {side}'s {column_name} is {}, and cannot hold `{text}`",
        field.column.declared
    )))
}

fn kinds_measured_by(distance: &Distance) -> Kinds {
    if distance.nanos().is_some() {
        TIMES
    } else {
        Kind::NUMBERS
    }
}

/// Refuses the term `key`, which applies to `kinds`, if neither side can hold such a value.
///
/// Such a term is a mistake, most often a missing `type`. The error points at `written`.
fn check_applies<T>(
    key: &str,
    kinds: Kinds,
    fields: Sides<&Field>,
    written: &Located<T>,
) -> Result<()> {
    if could_apply(key, kinds, fields.source) || could_apply(key, kinds, fields.target) {
        return Ok(());
    }
    let (needed, example) = if kinds == TIMES {
        ("times", "timestamp")
    } else {
        ("numbers", "decimal")
    };
    let source = fields.source;
    let error = written.error(format!(
        "this `{key}` applies to {needed}, but {} is {}",
        source.column.name, source.layout.value_type
    ));
    if source.layout.value_type.kind() == Kind::Text {
        let help = format!("say how its text is read, with type = \"{example}\"");
        return Err(error.help(help));
    }
    Err(error.help("a distance in time has a unit, such as \"2s\"; an amount has none"))
}

fn could_apply(key: &str, kinds: Kinds, field: &Field) -> bool {
    // `scale` and `precision` reach into arrays and JSON, but a distance does not.
    let is_distance = key == "within" || key == "tolerance";
    let is_nested = matches!(field.layout.value_type, Type::Json | Type::Array(_));
    (is_nested && !is_distance)
        || field.column.value_type == Type::Any
        || kinds.has(field.layout.value_type.kind())
}

/// Refuses a `within` or a `tolerance` that cannot apply.
///
/// Rows are paired by equal keys, so a distance means nothing for a key column, or in a table with
/// no key, where the whole row serves as one.
pub(super) fn check_distances(
    columns: &mut [ColumnPlan],
    key: &[usize],
    section: &TableConfig,
) -> Result<()> {
    for (index, column) in columns.iter_mut().enumerate() {
        if !column.is_paired() {
            continue;
        }
        if key.is_empty() {
            refuse_distance(column, "needs a key to pair rows by")?;
        } else if key.contains(&index) {
            drop_inherited_distances(column, section);
            refuse_distance(column, "cannot apply to a key column")?;
        }
        check_tolerance_applies(column)?;
    }
    Ok(())
}

/// Takes from a key column the distances that it has only from the section of its type. Such a
/// section speaks of all columns of the type, and is not meant to reach the key.
fn drop_inherited_distances(column: &mut ColumnPlan, section: &TableConfig) {
    let written = section
        .columns
        .iter()
        .find(|written| written.name.value == column.name);
    if written.is_none_or(|written| written.settings.tolerance.is_none()) {
        column.settings.tolerance = None;
    }
    if written.is_none_or(|written| written.agreement.is_none()) {
        column.rule.leeway.within = None;
    }
}

/// Fails with `cause` if the column has a `within` or a `tolerance`.
fn refuse_distance(column: &ColumnPlan, cause: &str) -> Result<()> {
    let term = if let Some(agreement) = &column.agreement
        && column.rule.leeway.within.is_some()
    {
        agreement.written.with("within")
    } else if let Some(tolerance) = &column.settings.tolerance {
        tolerance.with("tolerance")
    } else {
        return Ok(());
    };
    Err(term.error(format!("{}: `{term}` {cause}", column.name)))
}

/// Holds a `tolerance` against the column's stored types, unless a transform or a lookup puts other
/// values in their place.
fn check_tolerance_applies(column: &ColumnPlan) -> Result<()> {
    let compares_stored_values = column.settings.transforms.iter().all(Option::is_none)
        && column.lookups.iter().all(Option::is_none);
    if compares_stored_values
        && let Some(tolerance) = &column.settings.tolerance
        && let Some(fields) = column.fields.each_ref().map(Option::as_ref).both()
    {
        check_applies("tolerance", kinds_measured_by(tolerance), fields, tolerance)?;
    }
    Ok(())
}
