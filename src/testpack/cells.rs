//! Converts between the text that a pack has for a cell and the value that a field stores.

use super::CellText;
use crate::base::{Error, Located, RedactableText, Result, Side};

use crate::plan::{Field, TablePlan, find_column};
use crate::value::{Kind, Spelling, Type, Value, extended, moment, read};

/// The position in the plan of the column that a pack names.
pub fn column(plan: &TablePlan, name: &Located<String>) -> Result<usize> {
    find_column(&plan.columns, name).ok_or_else(|| {
        name.blame(Error::unknown(
            format!("{} has no column `{name}`", plan.name),
            name,
            plan.column_names(),
        ))
    })
}

/// The cell as the field would store it, or `None` if it cannot.
pub fn stored(field: &Field, keeps_absent: bool, text: &CellText) -> Option<Value> {
    let declared = &field.column.value_type;
    match text {
        CellText::Absent if keeps_absent => Some(Value::Absent),
        CellText::Null | CellText::Absent => field.column.nullable.then_some(Value::Null),
        CellText::Json(json) => match extended::parse(json).ok()? {
            Value::Null => stored(field, keeps_absent, &CellText::Null),
            value => declared.store(&value),
        },
        CellText::Plain(text) if *declared == Type::Any => Some(read_for_any_type(field, text)),
        CellText::Plain(text) => read_as_declared(field, text),
    }
}

/// Reads text for a field that can hold any type. The text gets the field's usual type if it can
/// be read as that, and otherwise stays text.
fn read_for_any_type(field: &Field, text: &str) -> Value {
    let usual_type = &field.layout.value_type;
    let mut value = None;
    if field.layout.reading.is_none() {
        value = read(text, &usual_type.opened(), Spelling::Cell);
    }
    if value.is_none() && usual_type.kind() == Kind::Number {
        value = read(text, &Type::Decimal(None), Spelling::Cell);
    }
    match value {
        Some(Value::Json(inner)) => *inner,
        Some(moment) if let Some(nanos) = moment.wall_nanos() => Value::Instant(nanos),
        Some(value) => value,
        None => Value::text(text),
    }
}

/// Reads text as the field's declared type, or gives `None` if that type cannot hold it.
fn read_as_declared(field: &Field, text: &str) -> Option<Value> {
    let declared = &field.column.value_type;
    let zone = field.layout.zone;
    let value = match (read(text, &declared.opened(), Spelling::Cell)?, declared) {
        // A column with no zone holds the time on its own clock.
        (Value::Instant(nanos), Type::Timestamp { zoned: false, .. } | Type::Date) => {
            Value::Local(moment::wall(nanos, zone))
        }
        (local @ (Value::Local(_) | Value::Date(_)), Type::Timestamp { zoned: true, .. }) => {
            Value::Instant(moment::instant(&local, zone)?)
        }
        (value, _) => value,
    };
    declared.store(&value)
}

/// Text that [`stored`] reads back as this cell, if there is any. Plain text is tried before JSON.
pub fn text_for(field: &Field, keeps_absent: bool, cell: &Value) -> Option<CellText> {
    let candidates = match cell {
        Value::Null => return Some(CellText::Null),
        Value::Absent => return Some(CellText::Absent),
        _ => [
            CellText::Plain(cell.to_string()),
            CellText::Json(extended::spell(cell)),
        ],
    };
    for text in candidates {
        let Some(read_back) = stored(field, keeps_absent, &text) else {
            continue;
        };
        // NaN is not equal to itself, but its spelling is.
        if read_back == *cell || (read_back.kind() == cell.kind() && read_back.to_string() == "NaN")
        {
            return Some(text);
        }
    }
    None
}

/// The type that limits what can be planted in a field.
pub fn planted_type(field: &Field) -> &Type {
    let by_layout = field.layout.reading.is_some() || field.column.value_type == Type::Any;
    if by_layout {
        &field.layout.value_type
    } else {
        &field.column.value_type
    }
}

/// Prepares `value` for planting: it gives the text that an edit has for it, and the cell that the
/// field then stores. `None` if the field cannot hold the value.
pub fn cell(field: &Field, keeps_absent: bool, value: &Value) -> Option<(CellText, Value)> {
    let attempt = |text: CellText| stored(field, keeps_absent, &text).map(|stored| (text, stored));
    match (value, &field.layout.reading) {
        (Value::Null, _) => attempt(CellText::Null),
        (Value::Absent, _) if keeps_absent => attempt(CellText::Absent),
        (Value::Absent, _) => None,
        (_, Some(reading)) if let Some(cell) = field.as_stored(value) => attempt(text_for(
            field,
            keeps_absent,
            &field.column.value_type.store(&cell)?,
        )?)
        .filter(|(_, stored)| reading.read_cell(stored).is_some()),
        (_, Some(reading)) => {
            // A timestamp keeps its own clock: storing it in the reading's type would pin it to
            // UTC.
            let is_timestamp = value.wall_nanos().is_some() && reading.as_type != Type::Date;
            let text = if is_timestamp || matches!(value, Value::Text(_)) {
                reading.spell(value)
            } else {
                reading.spell(&reading.as_type.store(value)?)
            };
            // A cell that the reading cannot parse stays text, and is not the value that was meant.
            attempt(CellText::Plain(text))
                .filter(|(_, stored)| field.layout.interpret(stored).kind() != Kind::Text)
        }
        _ if field.column.value_type == Type::Any => {
            let value = adapt_for_any_type(field, value)?;
            attempt(text_for(field, keeps_absent, &value)?)
        }
        (Value::Boolean(truth), _) => attempt(CellText::Plain(truth.to_string()))
            .or_else(|| attempt(CellText::Plain(u8::from(*truth).to_string()))),
        _ => attempt(CellText::Plain(value.to_string())),
    }
}

/// The form that a field of any type has for `value`, as in a document: JSON is not wrapped, and
/// every date is a finite instant.
fn adapt_for_any_type(field: &Field, value: &Value) -> Option<Value> {
    match value {
        Value::Json(inner) => Some((**inner).clone()),
        Value::Real(_) | Value::Number(_) if field.layout.value_type == Type::Float => {
            Type::Float.store(value)
        }
        Value::Date(_) | Value::Local(_) => {
            moment::instant(value, field.layout.zone).map(Value::Instant)
        }
        Value::Forever { .. } => None,
        other => Some(other.clone()),
    }
}

/// Whether `side` tells an absent field from a NULL one.
pub fn keeps_absent(plan: &TablePlan, side: Side) -> bool {
    plan.inputs[side]
        .nested
        .as_ref()
        .is_some_and(|nested| nested.keeps_absent)
}

/// The position of a named cell's field on `side`, and its stored value.
pub fn resolve(
    plan: &TablePlan,
    side: Side,
    (name, text): &(Located<String>, Located<CellText>),
) -> Result<(usize, Value)> {
    let column = &plan.columns[column(plan, name)?];
    let Some(field) = &column.fields[side] else {
        return Err(name.error(format!("the {side} has no column `{name}`")));
    };
    if let Some(value) = stored(field, keeps_absent(plan, side), text) {
        return Ok((field.index, value));
    }
    let not_null = if field.column.nullable {
        ""
    } else {
        " NOT NULL"
    };
    let cause = RedactableText::from(format!(
        "the {side}'s {name} is {}{not_null}, and cannot hold ",
        field.column.declared
    ));
    Err(text.error(cause.data(&column.name, text.to_string())))
}

impl CellText {
    /// The cell as reports show it. `None` for NULL and for an absent cell.
    pub fn spelled(&self) -> Option<String> {
        match self {
            CellText::Plain(text) => Some(text.clone()),
            CellText::Json(json) => match extended::parse(json) {
                Ok(value) => value.spelled(),
                Err(_) => Some(json.clone()),
            },
            CellText::Null | CellText::Absent => None,
        }
    }
}

impl std::fmt::Display for CellText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.spelled().as_deref().unwrap_or("NULL"))
    }
}
