//! Between a pack's text and stored cells.

use super::CellText;
use crate::base::{Error, Located, RedactableText, Result, Side};
use crate::connect::documents::extended;
use crate::plan::{ColumnPlan, Field, TablePlan, find_column};
use crate::value::{Kind, Spelling, Type, Value, moment, read};

/// The column that a pack names.
pub fn column(plan: &TablePlan, name: &Located<String>) -> Result<usize> {
    find_column(&plan.columns, name).ok_or_else(|| {
        name.blame(Error::unknown(
            format!("{} has no column `{name}`", plan.name),
            name,
            plan.column_names(),
        ))
    })
}

pub fn field<'a>(column: &'a ColumnPlan, side: Side, name: &Located<String>) -> Result<&'a Field> {
    column.fields[side]
        .as_ref()
        .ok_or_else(|| name.error(format!("the {side} has no column `{name}`")))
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
        CellText::Plain(text) if *declared == Type::Any => {
            let as_usual = read(text, &field.layout.value_type.opened(), Spelling::Cell)
                .filter(|_| field.layout.reading.is_none());
            Some(
                match as_usual.or_else(|| {
                    read(text, &Type::Decimal(None), Spelling::Cell)
                        .filter(|_| field.layout.value_type.kind() == Kind::Number)
                }) {
                    Some(Value::Json(inner)) => *inner,
                    Some(moment) if let Some(nanos) = moment.wall_nanos() => Value::Instant(nanos),
                    Some(value) => value,
                    None => Value::text(text),
                },
            )
        }
        CellText::Plain(text) => {
            match (read(text, &declared.opened(), Spelling::Cell)?, declared) {
                // A column with no zone holds the time on its own clock.
                (Value::Instant(nanos), Type::Timestamp { zoned: false, .. } | Type::Date) => {
                    declared.store(&Value::Local(moment::wall(nanos, field.layout.zone)))
                }
                (
                    local @ (Value::Local(_) | Value::Date(_)),
                    Type::Timestamp { zoned: true, .. },
                ) => declared.store(&Value::Instant(moment::instant(&local, field.layout.zone)?)),
                (value, _) => declared.store(&value),
            }
        }
    }
}

/// Text that [`stored`] reads back as this cell, if there is any.
pub fn text_for(field: &Field, keeps_absent: bool, cell: &Value) -> Option<CellText> {
    match cell {
        Value::Null => Some(CellText::Null),
        Value::Absent => Some(CellText::Absent),
        _ => [
            CellText::Plain(cell.to_string()),
            CellText::Json(extended::spell(cell)),
        ]
        .into_iter()
        .find(|text| {
            // NaN is not equal to itself, but its spelling is.
            stored(field, keeps_absent, text).is_some_and(|read| {
                read == *cell || read.kind() == cell.kind() && read.to_string() == "NaN"
            })
        }),
    }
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

/// A value as an edit spells it and as the field then stores it, if it can.
pub fn cell(field: &Field, keeps_absent: bool, value: &Value) -> Option<(CellText, Value)> {
    let attempt = |text: CellText| stored(field, keeps_absent, &text).map(|stored| (text, stored));
    match (value, &field.layout.reading) {
        (Value::Null, _) => attempt(CellText::Null),
        (Value::Absent, _) => attempt(CellText::Absent).filter(|_| keeps_absent),
        (_, Some(reading)) => {
            // A timestamp keeps its own clock: storing it in the reading's type would pin it to UTC.
            let keeps = matches!(value, Value::Text(_))
                || value.wall_nanos().is_some() && reading.as_type != Type::Date;
            let text = reading.spell(&if keeps {
                value.clone()
            } else {
                reading.as_type.store(value)?
            });
            attempt(CellText::Plain(text))
                .filter(|(_, stored)| field.layout.interpret(stored).kind() != Kind::Text)
        }
        _ if field.column.value_type == Type::Any => {
            let value = match value {
                Value::Json(inner) => (**inner).clone(),
                Value::Real(_) | Value::Number(_) if field.layout.value_type == Type::Float => {
                    Type::Float.store(value)?
                }
                Value::Date(_) | Value::Local(_) => {
                    Value::Instant(moment::instant(value, field.layout.zone)?)
                }
                Value::Forever { .. } => return None,
                other => other.clone(),
            };
            text_for(field, keeps_absent, &value).and_then(attempt)
        }
        (Value::Boolean(truth), _) => attempt(CellText::Plain(truth.to_string()))
            .or_else(|| attempt(CellText::Plain(u8::from(*truth).to_string()))),
        _ => attempt(CellText::Plain(value.to_string())),
    }
}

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
    let field = field(column, side, name)?;
    let cannot_hold = || {
        let not_null = if field.column.nullable {
            ""
        } else {
            " NOT NULL"
        };
        let cause = RedactableText::from(format!(
            "the {side}'s {name} is {}{not_null}, and cannot hold ",
            field.column.declared
        ));
        text.error(cause.data(&column.name, text.to_string()))
    };
    Ok((
        field.index,
        stored(field, keeps_absent(plan, side), text).ok_or_else(cannot_hold)?,
    ))
}

impl CellText {
    /// `None` for NULL.
    pub fn spelled(&self) -> Option<String> {
        match self {
            CellText::Plain(text) => Some(text.clone()),
            CellText::Json(json) => {
                extended::parse(json).map_or(Some(json.clone()), |value| value.spelled())
            }
            CellText::Null | CellText::Absent => None,
        }
    }
}

impl std::fmt::Display for CellText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.spelled().as_deref().unwrap_or("NULL"))
    }
}
