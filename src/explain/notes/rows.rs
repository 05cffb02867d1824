//! Notes on a table's rows as a whole.

use crate::base::{RedactableText, Result, Side, Sides, count};
use crate::compare::{Diff, Operand};
use crate::connect::documents::Route;
use crate::plan::{ColumnPlan, Field};
use crate::sql::Condition;
use crate::value::{Kind, Type};

/// Says so if little or nothing was compared, and if a `where` was neither true nor false.
pub fn on_what_was_compared(diff: &Diff) -> Result<Vec<RedactableText>> {
    let table = diff.table;
    let is_empty = Sides::new(|side| table.row_count(side) == 0);
    let mut notes = Vec::new();
    for side in Side::BOTH {
        let Some(source) = table.plan.inputs[side]
            .table
            .source()
            .filter(|_| is_empty[side])
        else {
            continue;
        };
        for other in source.namesakes()? {
            notes.push(format!(
                "The {side}'s table is empty, but a table of the same name in another schema \
                 holds rows: {other}."
            ));
        }
    }
    if is_empty.source && is_empty.target {
        notes.push("Both sides are empty, so no value was compared.".to_owned());
    }
    if !is_empty.source && diff.scope.compared == 0 {
        notes.push("Every row of the source is set aside, so no value was compared.".to_owned());
    }
    if diff.scope.null_findings > 0 {
        let rows = count(diff.scope.null_findings, "differing row");
        notes.push(format!(
            "The `where` is NULL for {rows}, and only false sets a row aside. To set such rows \
             aside, write coalesce(…, false) around it."
        ));
    }
    Ok(notes.into_iter().map(Into::into).collect())
}

/// If no key is on both sides, names a column of it whose text might spell another type.
pub fn on_keys_that_never_pair(diff: &Diff) -> Option<RedactableText> {
    let counts = diff.counts;
    let all_are_missing =
        counts.missing > 0 && counts.missing >= diff.table.row_count(Side::Source);
    if !all_are_missing || counts.extra == 0 {
        return None;
    }
    let mut key = diff
        .key
        .iter()
        .map(|&index| &diff.table.plan.columns[index]);
    let advice = key.find_map(advice_on_spelling)?;
    Some(format!("No row found a partner. {advice}").into())
}

fn advice_on_spelling(column: &ColumnPlan) -> Option<String> {
    let fields = column.fields.each_ref().map(Option::as_ref).both()?;
    let types = fields.map(|field| &field.layout.value_type);
    if types.iter().all(|value_type| **value_type == Type::Untyped) {
        let advice = "Cells are compared as text: if the sides spell a key differently, declare \
                      its `type`, and any `source_format` or `target_format`.";
        return Some(advice.to_owned());
    }
    let holds_bytes = |side: &Side| {
        let (own, other) = (types[*side], types[side.other()]);
        // BSON's legacy UUIDs have no type of their own, and so pass for text.
        let may_be_legacy = fields[*side].column.value_type == Type::Any
            && fields[*side].usual_kind == Some(Kind::Text);
        (*own == Type::Binary && *other != Type::Binary) || (may_be_legacy && *other == Type::Uuid)
    };
    if let Some(side) = Side::BOTH.into_iter().find(holds_bytes) {
        return Some(format!(
            "If the {side}'s {} holds the bytes of UUIDs, declare type = \"uuid\", and their order as \
             `{side}_format`: \"standard\", \"csharp\", \"java\" or \"swapped\".",
            column.name
        ));
    }
    let is_text = |side: Side| types[side].kind() == Kind::Text;
    let side = Side::BOTH
        .into_iter()
        .find(|side| is_text(*side) && !is_text(side.other()))?;
    let other_type = types[side.other()].name();
    if Type::named(other_type).is_none() || column.has_lookup() {
        return None;
    }
    Some(format!(
        "The {side}'s {} is text: if it is only spelled differently, declare type = \
         \"{other_type}\", and any `{side}_format`.",
        column.name
    ))
}

/// Says what the findings mean where one side's rows are the elements of arrays in documents.
pub fn on_elements(diff: &Diff) -> Vec<RedactableText> {
    let mut notes = Vec::new();
    for side in Side::BOTH {
        let Some(nested) = &diff.table.plan.inputs[side].nested else {
            continue;
        };
        if nested.each.levels() == 0 {
            continue;
        }
        notes.extend(on_parent_values(diff, side, &nested.each));
        if side == Side::Target {
            notes.extend(on_unpaired_elements(diff, &nested.each));
        }
    }
    notes.into_iter().map(Into::into).collect()
}

fn on_parent_values(diff: &Diff, side: Side, each: &Route) -> Vec<String> {
    let mut notes = Vec::new();
    for (index, column) in diff.table.plan.columns.iter().enumerate() {
        let path = column.fields[side]
            .as_ref()
            .and_then(|field| field.origin.path());
        let is_from_parent = path.is_some_and(|path| path.level < each.levels());
        if is_from_parent && diff.differing(index) > 0 && !column.has_lookup() {
            notes.push(format!(
                "{} comes from above `{each}`, and differs for {}: such an element is under \
                 another parent, or its parent's value changed.",
                column.name,
                count(diff.differing(index), "element")
            ));
        }
    }
    notes
}

fn on_unpaired_elements(diff: &Diff, each: &Route) -> Vec<String> {
    let counts = diff.counts;
    let kinds = [
        (counts.missing, "omits", ""),
        (
            counts.extra,
            "holds",
            " that the source lacks, as when deleted rows stay embedded",
        ),
        (
            counts.duplicate,
            "repeats",
            ", as when a rerun appends or a join ignores the parent",
        ),
    ];
    let mut notes = Vec::new();
    for (rows, verb, cause) in kinds {
        if rows > 0 {
            notes.push(format!(
                "The target's `{each}` {verb} {}{cause}.",
                count(rows, "row")
            ));
        }
    }
    notes
}

/// Points out lines such as `,,,`. They cannot be skipped, since a row of NULLs is written so too.
pub fn on_rows_of_delimiters(diff: &Diff, side: Side) -> Result<Option<RedactableText>> {
    let (table, counts) = (diff.table, diff.counts);
    let unpaired = counts.duplicate
        + Sides {
            source: counts.missing,
            target: counts.extra,
        }[side];
    let fields: Vec<&Field> = table.plan.fields(side).collect();
    let is_text_with_nulls = |field: &&Field| {
        field.column.value_type == Type::Untyped
            && table.filled(side, field) < table.row_count(side)
    };
    if unpaired == 0 || fields.len() < 2 || !fields.iter().all(is_text_with_nulls) {
        return Ok(None);
    }
    let rows = table.every_row(side, &fields)?;
    let is_empty = Condition::all(
        fields
            .iter()
            .map(|field| Operand::column(&rows, field.index).is_null()),
    );
    let empty_rows = table.engine.count(&rows.table.filtered(is_empty))?;
    if empty_rows == 0 {
        return Ok(None);
    }
    let note = format!(
        "The {side} has {} of only delimiters, read as NULL in every column. If a spreadsheet \
         left that below its data, delete it from the file.",
        count(empty_rows, "row")
    );
    Ok(Some(note.into()))
}
