//! Reads the documents of several collections as one.

use std::ops::ControlFlow;

use super::columns::set_over_stored;
use crate::base::{Error, Result};
use crate::config::Constant;
use crate::connect::documents::{Documents, DocumentsBuilder, Encoding, Path, Route};
use crate::connect::{Collection, Content, Counted, DocumentSource, Part};
use crate::value::{Value, json};

pub struct MergedDocuments(pub Vec<Part>);

fn collection(part: &Part) -> Result<&Collection> {
    match &part.table.content {
        Content::Documents(collection) => Ok(collection),
        Content::Rows(_) => Err(Error::bug("rows were merged as documents")),
    }
}

/// A member has a type of its own, so `1` is a number here and `"1"` is text.
fn member(constant: &Constant) -> (String, Value) {
    let value = match json::parse(&constant.text) {
        Ok(value) if !constant.is_quoted => value,
        _ => Value::text(&constant.text),
    };
    (constant.column.value.clone(), value)
}

impl DocumentSource for MergedDocuments {
    fn read(&self) -> Result<Documents> {
        let mut builder = DocumentsBuilder::new(Encoding::Cells);
        for part in &self.0 {
            let documents = collection(part)?.documents()?;
            for constant in &part.set {
                let name = &constant.column;
                if documents.shape.members.contains_key(name.as_str()) {
                    return Err(name.blame(set_over_stored(part, name)));
                }
            }
            let added: Vec<_> = part.set.iter().map(member).collect();
            documents.for_each(|document| {
                let mut document = document.to_value();
                if let Value::Object(members) = &mut document {
                    members.extend_from_slice(&added);
                }
                builder.add_value(&document)?;
                Ok(ControlFlow::Continue(()))
            })?;
        }
        builder.finish()
    }

    /// Only documents are counted, as [`crate::connect::Input::is_counted_by_cell`] says.
    fn counts(&self, each: &Route, paths: &[&Path]) -> Result<Option<Counted>> {
        if each.levels() > 0 || !paths.is_empty() {
            return Err(Error::bug("the cells of merged documents were counted"));
        }
        let mut sum = Counted::none(0);
        for part in &self.0 {
            let collection = collection(part)?;
            let rows = match collection.source().counts(each, paths)? {
                Some(counted) => counted.rows,
                None => collection.documents()?.count,
            };
            sum.add(rows, []);
        }
        Ok(Some(sum))
    }
}
