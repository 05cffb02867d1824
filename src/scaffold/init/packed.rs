//! Mapping a table that keeps each document in one JSON column, such as `(id, doc jsonb)`.

use super::section::Section;
use crate::base::{Result, Side};
use crate::config::section::quoted;
use crate::connect::Input;
use crate::connect::documents::{Route, Shape, spell_name};
use crate::scaffold::draft::{ColumnDraft, TableDraft};
use crate::value::Type;

/// Maps the first of the `unmapped` columns that holds members of the section's documents, if one
/// does. `mapped` has each other column with its path, and `side` is the side of the documents.
pub fn propose(
    section: &Section,
    side: Side,
    mapped: &[(&str, String)],
    unmapped: &[&str],
    draft: &mut TableDraft,
) -> Result<()> {
    let Some(element) = section.element() else {
        return Ok(());
    };
    for (index, column) in section.table.columns.iter().enumerate() {
        let may_hold_json = matches!(
            column.value_type,
            Type::Json | Type::Untyped | Type::Text { .. }
        );
        if !may_hold_json || !unmapped.contains(&column.name.as_str()) {
            continue;
        }
        let input = Input::new(section.table.clone(), Route::default(), &[index])?;
        let rows = input.nested.as_ref().map(|nested| &nested.documents.shape);
        let Some(packed) = rows.and_then(|rows| rows.members.get(&column.name)) else {
            continue;
        };
        let is_packed = |name: &String| packed.members.contains_key(name);
        if !element.members.keys().any(is_packed) {
            continue;
        }
        // A member that has a column of its own may have been left out of the JSON.
        let has_own_column =
            |name: &String| mapped.iter().any(|(_, path)| *path == spell_name(name));
        let mut members = element.members.keys();
        if members.any(|name| has_own_column(name) && !is_packed(name)) {
            for (name, shape) in &packed.members {
                if element.members.contains_key(name) {
                    let member = draft.new_column(&format!("{}.{name}", column.name));
                    let path = format!("{}.{}", spell_name(&column.name), spell_name(name));
                    member.stored[side] = Some(spell_name(name));
                    member.stored[side.other()] = Some(path);
                    read_wrappers(member, shape, side.other());
                }
            }
            return Ok(());
        }
        let whole = draft.column(&column.name);
        whole.stored[side] = Some("@".to_owned());
        whole.set("type", quoted("json"));
        read_wrappers(whole, packed, side.other());
        // What lies inside a column that is compared whole no longer pairs by its name.
        for (name, path) in mapped {
            let own = draft.column(name);
            own.stored[side] = None;
            own.set(side.name(), quoted(path));
        }
        return Ok(());
    }
    Ok(())
}

/// Has the column read as Extended JSON on `side`, if what it holds there has any of its wrappers.
fn read_wrappers(column: &mut ColumnDraft, shape: &Shape, side: Side) {
    if has_wrapper(shape) {
        column.set("type", quoted("json"));
        column.set(&format!("{side}_format"), quoted("extended"));
    }
}

fn has_wrapper(shape: &Shape) -> bool {
    let mut members = shape.members.iter();
    members.any(|(name, member)| name.starts_with('$') || has_wrapper(member))
        || shape.elements.as_deref().is_some_and(has_wrapper)
}
