//! Notes on why a column differs, where that lies in how it is stored or read.

use std::ops::ControlFlow;

use crate::base::{RedactableText, Result, Side};
use crate::compare::{Diff, Which};
use crate::config::section::quoted;
use crate::connect::Resolution;
use crate::explain::extent::sql_name;
use crate::sql::Dialect;
use crate::value::{Type, Value, number};

/// Text that cannot be read is looked for among this many differing rows.
const MAX_EXAMINED: usize = 100;

/// Explains a column such as MySQL's `float(10,2)`, whose cells are not the numbers that it shows.
pub fn on_shown_floats(diff: &Diff, index: usize) -> Option<RedactableText> {
    let column = &diff.table.plan.columns[index];
    if diff.differing(index) == 0 || column.convert().is_some() {
        return None;
    }
    for side in Side::BOTH {
        let stored = &column.fields[side].as_ref()?.column;
        let (Type::Real, Some(Resolution::Scale(places))) = (&stored.value_type, stored.resolution)
        else {
            continue;
        };
        let mut note = format!(
            "The {side}'s {} is {}. MySQL shows it with {places} places, but stores a 32-bit float, \
             which has about 7 digits in all. That float is what is compared, and what findings show.",
            column.name, stored.declared
        );
        let dialect = diff.table.engine.dialect();
        if side == Side::Source && dialect == Dialect::DuckDb {
            let name = sql_name(&column.name, dialect);
            let sql = format!("printf('%.{places}f', {name}::double)::decimal(38, {places})");
            note += &format!(
                " If the target is to hold what MySQL shows, agree derive = {}.",
                quoted(&sql)
            );
        }
        return Some(note.into());
    }
    None
}

/// Says so if a `convert` was given no value, since text was read as the target's type before it.
pub fn on_unconverted_text(diff: &Diff, index: usize) -> Result<Option<RedactableText>> {
    let column = &diff.table.plan.columns[index];
    let Some(field) = column
        .fields
        .source
        .as_ref()
        .filter(|field| field.layout.reading.is_some())
    else {
        return Ok(None);
    };
    if diff.differing(index) == 0 || column.convert().is_none() {
        return Ok(None);
    }
    let mut fitting = None;
    diff.for_each_in_full(Which::First(MAX_EXAMINED), &[], |finding| {
        if let Some(cells) = finding.cells.filter(|_| finding.column == Some(index))
            && let Value::Text(text) = &*field.layout.interpret(&cells.source)
        {
            fitting = Some(match number::parse(text) {
                Some(number) if number.is_integer() => "integer",
                Some(_) => "decimal",
                None => "text",
            });
            return Ok(ControlFlow::Break(()));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(fitting.map(|fitting| {
        let (name, read_as) = (&column.name, field.layout.value_type.name());
        format!(
            "The source's {name} is read as {read_as} before its `convert`, which skips each cell that \
             does not read so. To give it those cells, set type = \"{fitting}\" for the column."
        )
        .into()
    }))
}
