//! The value that a cell of the target should hold.
//!
//! A few likely forms of the source's value are tried. One counts only if the target's type stores it
//! whole, and the rule of equality then calls it right. So no conversion here has to be trusted.

use std::collections::HashSet;

use crate::compare::Compared;
use crate::connect::script::Obstacle;
use crate::connect::{Column, Resolution};
use crate::plan::{ColumnPlan, Field};
use crate::value::{Rule, Spelling, Type, Value, moment, read};

/// What to store in `target` for the source's `cell`, which the comparison took for `compared`.
///
/// `keeps` says whether the column keeps a value that is not of its type, as SQLite's do.
pub fn wanted(
    column: &ColumnPlan,
    target: &Field,
    keeps: &dyn Fn(&Value) -> bool,
    cell: &Value,
    compared: &Compared,
) -> Result<Value, Obstacle> {
    let Some(source) = &column.fields.source else {
        return Err("the source lacks the column".to_owned());
    };
    if column.lookups.target.is_some() {
        return Err("the target's value is looked up".to_owned());
    }
    // A transform says that the target differs, but not what it holds.
    if column.convert().is_none() && column.settings.transforms.iter().any(Option::is_some) {
        return Err("it is compared by a transform: agree a `convert` instead".to_owned());
    }
    let expected = match compared {
        Compared::AsStored => source.layout.interpret(cell).into_owned(),
        Compared::Made(value) => value.clone(),
        Compared::Nothing => return Err("its lookup or `convert` has no result".to_owned()),
    };
    // The server would rewrite other text in its own spelling, or refuse it.
    let is_own_text = source.column.value_type == Type::ServerText && column.convert().is_none();
    if target.column.value_type == Type::ServerText && !expected.is_null() && !is_own_text {
        let declared = &target.column.declared;
        return Err(format!(
            "it is not known how {declared} would spell the value"
        ));
    }
    let forms = match &target.layout.reading {
        // Plain JSON would pass too, but whatever reads the column expects the wrappers.
        Some(reading) if reading.is_extended_json() && !expected.is_null() => {
            let text = reading.spell(&expected);
            vec![Value::json_cell(&text), Value::Text(text)]
        }
        _ if let Some(stored) =
            target.as_stored(&with_zone(column.rule.mapped(&expected), &column.rule)) =>
        {
            vec![stored]
        }
        // Whatever reads the column expects its format, though the usual spelling may pass too.
        Some(reading)
            if !expected.is_null() && reading.spell(&expected) != expected.to_string() =>
        {
            let usual = forms(&expected, &column.rule, &target.column.value_type);
            [vec![Value::Text(reading.spell(&expected))], usual].concat()
        }
        _ => forms(&expected, &column.rule, &target.column.value_type),
    };
    for form in forms {
        // Text goes by the column's type first, so that a CSV cell `5` becomes a number in a column
        // of numbers. Any other value is best kept as it is.
        let stored = if keeps(&form) && !matches!(form, Value::Text(_)) {
            Some(form)
        } else {
            stored_whole(&form, &target.column).or_else(|| keeps(&form).then_some(form))
        };
        if let Some(stored) = stored
            && column
                .rule
                .same(&expected, &target.layout.interpret(&stored))
        {
            return Ok(stored);
        }
    }
    Err(if expected.is_null() {
        "the target allows no NULL".to_owned()
    } else {
        format!("{} cannot hold the value", target.column.declared)
    })
}

/// A timestamp of the source as its instant. Any other value stays as it is.
fn with_zone(value: &Value, rule: &Rule) -> Value {
    moment::instant(value, rule.sides.source.zone).map_or_else(|| value.clone(), Value::Instant)
}

/// The forms to try. Those that use none of the agreed leeway come first.
fn forms(expected: &Value, rule: &Rule, target: &Type) -> Vec<Value> {
    let leeway = &rule.leeway;
    let value = rule.mapped(expected);
    if value.is_null() {
        let mut forms = vec![Value::Null];
        if let Some(default) = &leeway.null_is {
            forms.extend(typed_forms(default, target));
        }
        forms.extend([
            Value::text(""),
            Value::Binary(Vec::new()),
            Value::Array(Vec::new()),
        ]);
        return forms;
    }
    let mut forms = typed_forms(value, target);
    for form in &mut forms {
        *form = in_target_zone(form, rule, target);
    }
    let mut loosened = Vec::new();
    for form in &forms {
        match (form, leeway.scale, leeway.precision) {
            (Value::Text(text), ..) => loosened.push(Value::text(text.trim_end())),
            (Value::Local(nanos), _, Some(unit)) => {
                loosened.push(Value::Local(moment::floor(*nanos, unit.nanos())))
            }
            (Value::Instant(nanos), _, Some(unit)) => {
                loosened.push(Value::Instant(moment::floor(*nanos, unit.nanos())))
            }
            (_, Some(scale), _) => loosened.extend(
                form.decimal()
                    .map(|number| Value::Number(scale.round(&number))),
            ),
            _ => {}
        }
    }
    forms.extend(loosened);
    forms
}

/// The value itself, and what it may be in a column of another kind.
fn typed_forms(value: &Value, target: &Type) -> Vec<Value> {
    let mut forms = vec![value.clone()];
    match value.without_json() {
        Value::Text(text) => forms.extend(read(text, target, Spelling::Cell)),
        // Text sorts by its spelling, and SQL's own has a space where ISO 8601 has a `T`.
        Value::Local(_) => forms.push(Value::text(value.to_string().replace('T', " "))),
        Value::Boolean(flag) => forms.push(Value::integer(u8::from(*flag))),
        number @ Value::Number(_) => {
            forms.extend(read(&number.to_string(), target, Spelling::Cell))
        }
        _ => {}
    }
    forms.extend([
        value.without_json().clone(),
        Value::text(value.to_string()),
        Value::Json(Box::new(value.without_json().clone())),
    ]);
    forms
}

/// A timestamp as the target's clock shows it. Any other value stays as it is.
fn in_target_zone(value: &Value, rule: &Rule, target: &Type) -> Value {
    let zones = rule.sides.each_ref().map(|side| side.zone);
    let (Type::Timestamp { zoned, .. }, Some(instant)) =
        (target, moment::instant(value, zones.source))
    else {
        return value.clone();
    };
    if *zoned {
        Value::Instant(instant)
    } else {
        Value::Local(moment::wall(instant, zones.target))
    }
}

/// Whether an object in `value` has two members of one name, of which most servers keep only one.
fn repeats_a_name(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(repeats_a_name),
        Value::Object(members) => {
            let mut names = HashSet::new();
            members
                .iter()
                .any(|(name, member)| !names.insert(name) || repeats_a_name(member))
        }
        _ => false,
    }
}

/// `value` as it would be read back from the column, unless the column would refuse or round it.
fn stored_whole(value: &Value, column: &Column) -> Option<Value> {
    let stored = column.value_type.store(value)?;
    match (&stored, column.resolution) {
        (Value::Null, _) => column.nullable.then_some(stored),
        (Value::Json(inner), _) if repeats_a_name(inner) => None,
        // JSON has no date or ObjectId, so those come back as what they were spelled as.
        (Value::Json(_), _) => Some(Value::json_cell(&stored.to_string())),
        (Value::Interval { days, nanos, .. }, Some(Resolution::Time(step))) => {
            let is_kept = nanos % step == 0 && (step <= moment::DAY || *days == 0);
            is_kept.then_some(stored)
        }
        (_, Some(Resolution::Time(step))) => (step <= moment::MICROSECOND).then_some(stored),
        (_, Some(Resolution::Scale(_))) => None,
        (_, None) => Some(stored),
    }
}
