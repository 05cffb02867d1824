//! Turns the findings of a MongoDB collection into changes for `mongosh`.
//!
//! Values are copied from the source's own BSON, so that each keeps its very type.

use std::collections::{BTreeMap, HashSet};

use bson::{Bson, Document, RawDocument};

use super::changes::{Deleting, TableRepair};
use crate::base::{Result, Side, Sides};
use crate::compare::{FindingKind, RawFinding};
use crate::connect::script::Obstacle;
use crate::plan::{ColumnPlan, TablePlan};
use crate::report::{inert, inert_json};
use crate::rows::RowNumber;

/// JavaScript has no date further than this many milliseconds from 1970.
const MAX_DATE: u64 = 8_640_000_000_000_000;

/// A document as it was read, or why a script cannot spell it.
type Stored = Result<Document, Obstacle>;

/// Fails unless each row is a whole BSON document on both sides, paired by `_id`.
pub fn check_is_copy(plan: &TablePlan) -> Result<(), Obstacle> {
    let is_whole_bson = plan.inputs.iter().all(|input| {
        let nested = input.nested.as_ref();
        nested.is_some_and(|nested| nested.documents.is_bson() && nested.each.levels() == 0)
    });
    if !is_whole_bson {
        return Err("a collection is repaired only from whole documents of MongoDB, and not from `[sources]`".to_owned());
    }
    match plan.key[..] {
        [key] if copied_path(&plan.columns[key]).is_ok_and(|path| path == ["_id"]) => Ok(()),
        _ => Err("its documents are not paired by `_id` as it is stored".to_owned()),
    }
}

/// The members that lead to a column, if the target is meant to hold just the source's value there.
fn copied_path(column: &ColumnPlan) -> Result<&[String], Obstacle> {
    let leeway = &column.rule.leeway;
    let is_changed = column.convert().is_some()
        || column.has_lookup()
        || column.settings.transforms.iter().any(Option::is_some)
        || !column.rule.documents
        || !leeway.map.is_empty()
        || leeway.null_is.is_some();
    match Side::BOTH.map(|side| column.stored_path(side)) {
        [Some(source), Some(target)] if source == target && !is_changed => Ok(&source.members),
        _ => Err(format!("{}: it is not a plain copy", column.name)),
    }
}

/// `findings` have those of one pair next to each other.
pub fn repair(
    plan: &TablePlan,
    findings: &[RawFinding],
    deleting: Deleting,
) -> Result<TableRepair> {
    let stored = Sides::try_new(|side| fetch(plan, side, findings))?;
    let collection = plan.inputs.target.table.name.as_deref().unwrap_or_default();
    let mut repair = TableRepair::default();
    let mut leaves_missing = false;
    for of_pair in findings.chunk_by(|one, other| one.rows == other.rows) {
        let first = &of_pair[0];
        let document = |side: Side| match first.rows[side].and_then(|row| stored[side].get(&row)) {
            Some(document) => document.clone(),
            None => Err("its document was not found again".to_owned()),
        };
        let written = match first.kind {
            FindingKind::Missing => document(Side::Source)
                .and_then(|source| promised_part(plan, source))
                .map(|wanted| repair.inserts.push(change(collection, None, Some(wanted)))),
            FindingKind::Extra => deleting
                .map_err(str::to_owned)
                .and_then(|()| document(Side::Target))
                .map(|seen| repair.deletes.push(change(collection, Some(seen), None))),
            _ => Sides::try_new(document)
                .and_then(|documents| update(plan, collection, of_pair, documents))
                .map(|statement| repair.updates.push(statement)),
        };
        if let Err(obstacle) = written {
            leaves_missing |= first.kind == FindingKind::Missing;
            for finding in of_pair {
                repair.leave_row(&finding.finding(plan, &plan.key), obstacle.clone());
            }
        }
    }
    if leaves_missing {
        repair.keep_extra_rows();
    }
    Ok(repair)
}

/// The documents of `side` that have findings, by their numbers.
fn fetch(
    plan: &TablePlan,
    side: Side,
    findings: &[RawFinding],
) -> Result<BTreeMap<RowNumber, Stored>> {
    let wanted: HashSet<RowNumber> = findings
        .iter()
        .filter_map(|found| found.rows[side])
        .collect();
    let mut found = BTreeMap::new();
    if let Some(nested) = &plan.inputs[side].nested {
        let mut number = 0;
        nested.documents.for_each_as_bytes(|bytes| {
            if wanted.contains(&number) {
                found.insert(number, parse(bytes));
            }
            number += 1;
        })?;
    }
    Ok(found)
}

fn parse(bytes: &[u8]) -> Stored {
    let raw = RawDocument::from_bytes(bytes).ok();
    let document = raw.and_then(|raw| Document::try_from(raw).ok());
    // Of two members with one name only one is kept, which the length shows.
    match document {
        Some(document)
            if document
                .to_vec()
                .is_ok_and(|again| again.len() == bytes.len())
                && is_spellable(&document) =>
        {
            Ok(document)
        }
        _ => Err("mongosh would not keep the document exactly".to_owned()),
    }
}

/// Whether a JavaScript object can hold the document as it is.
fn is_spellable(document: &Document) -> bool {
    // An object lists the members whose names are indexes first, in rising order.
    let place = |name: &String| match name.parse::<u32>() {
        Ok(index) if index.to_string() == *name => u64::from(index),
        _ => u64::MAX,
    };
    // These names would be taken for Extended JSON, or for a part of the object itself.
    let is_special = |name: &String| {
        name.starts_with('$') || ["__proto__", "_bsontype", "toBSON"].contains(&name.as_str())
    };
    document.keys().map(place).is_sorted()
        && !document.keys().any(is_special)
        && document.values().all(is_spellable_value)
}

fn is_spellable_value(value: &Bson) -> bool {
    match value {
        Bson::Document(document) => is_spellable(document),
        Bson::Array(items) => items.iter().all(is_spellable_value),
        Bson::DateTime(date) => date.timestamp_millis().unsigned_abs() <= MAX_DATE,
        Bson::Undefined | Bson::DbPointer(_) | Bson::JavaScriptCodeWithScope(_) => false,
        _ => true,
    }
}

/// The source's document without what is not promised.
fn promised_part(plan: &TablePlan, mut source: Document) -> Stored {
    if plan.has_parts_elsewhere() {
        return Err("parts of the document belong in another place".to_owned());
    }
    for column in &plan.columns {
        let is_left_behind = column.ignored.is_some() && !column.is_paired();
        if column.is_promised() && !is_left_behind {
            copied_path(column)?;
        } else if let Some(path) = column.stored_path(Side::Source) {
            copy(&Document::new(), &mut source, &path.members);
        }
    }
    Ok(source)
}

/// The change that gives the target's document the source's value for each of `findings`.
fn update(
    plan: &TablePlan,
    collection: &str,
    findings: &[RawFinding],
    documents: Sides<Document>,
) -> Result<String, Obstacle> {
    let mut wanted = documents.target.clone();
    let mut names = Vec::new();
    for index in findings.iter().filter_map(|finding| finding.column) {
        let column = &plan.columns[index];
        copy(&documents.source, &mut wanted, copied_path(column)?);
        names.push(column.name.as_str());
    }
    if !is_spellable(&wanted) {
        return Err("mongosh would not keep the document exactly".to_owned());
    }
    let comment = format!("// Changes {}.\n", inert(&names.join(", ")));
    Ok(comment + &change(collection, Some(documents.target), Some(wanted)))
}

/// Makes `target` hold what `source` does at `path`, and leaves its other members alone.
fn copy(source: &Document, target: &mut Document, path: &[String]) {
    let Some((name, rest)) = path.split_first() else {
        return;
    };
    let wanted = source.get(name);
    if !rest.is_empty() {
        if let Some(Bson::Document(inner)) = wanted {
            if target.get_document(name).is_err() {
                target.insert(name, Document::new());
            }
            if let Ok(own) = target.get_document_mut(name) {
                copy(inner, own, rest);
            }
            return;
        }
        // The source has no object here, so the target's goes once its last member has.
        let Ok(own) = target.get_document_mut(name) else {
            return;
        };
        copy(&Document::new(), own, rest);
        if !own.is_empty() {
            return;
        }
    }
    match wanted {
        Some(value) => target.insert(name, value.clone()),
        None => target.remove(name),
    };
}

fn change(collection: &str, seen: Option<Document>, wanted: Option<Document>) -> String {
    let json = |value: Bson| inert_json(&value.into_canonical_extjson().to_string());
    let [seen, wanted] = [seen, wanted].map(|document| json(document.into()));
    format!(
        "change({},\n  {seen},\n  {wanted});\n",
        json(collection.into())
    )
}

#[cfg(test)]
mod tests {
    use bson::doc;

    use super::*;

    fn copied(source: Document, mut target: Document, paths: &[&str]) -> Document {
        for path in paths {
            copy(
                &source,
                &mut target,
                &Vec::from_iter(path.split('.').map(String::from)),
            );
        }
        target
    }

    #[test]
    fn only_the_path_is_copied_with_the_objects_that_it_needs() {
        let source = doc! { "a": { "b": 1, "c": 2 } };
        assert_eq!(
            copied(source.clone(), doc! { "a": 5 }, &["a.b"]),
            doc! { "a": { "b": 1 } }
        );
        assert_eq!(
            copied(doc! { "a": null }, source.clone(), &["a.b"]),
            doc! { "a": { "c": 2 } }
        );
        assert_eq!(
            copied(doc! { "a": null }, source, &["a.b", "a.c"]),
            doc! { "a": null }
        );
    }

    #[test]
    fn javascript_would_reorder_names_that_are_indexes() {
        assert!(is_spellable(
            &doc! { "a": { "1": 0, "2": 0, "x": 0, "01": 0 } }
        ));
        assert!(!is_spellable(&doc! { "a": [{ "2": 0, "1": 0 }] }));
        assert!(!is_spellable(&doc! { "_id": 0, "1": 0 }));
    }
}
