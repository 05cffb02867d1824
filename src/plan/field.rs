//! Makes one side of a column from what that side alone says about it.

use super::Field;
use super::schema::Candidate;
use crate::stage::Layout;
use crate::value::{TextRole, Type};

/// The type of a candidate's values, as far as its own side tells.
///
/// Delimited text has none. For a field of documents, it is the type of most of the values.
pub(super) fn known_type(candidate: &Candidate) -> Option<Type> {
    match &candidate.column.value_type {
        Type::Untyped => None,
        Type::Any => candidate
            .usual
            .as_ref()
            .map(|usual| usual.value_type.clone()),
        declared => Some(declared.clone()),
    }
}

/// Makes the field for a candidate as if the config declared nothing and there were no other side.
pub(super) fn plain_field(candidate: &Candidate, index: usize) -> Field {
    let text = match candidate.column.value_type {
        Type::Untyped => TextRole::Cell,
        Type::Any => TextRole::Field,
        _ => TextRole::Column,
    };
    Field {
        index,
        origin: candidate.origin.clone(),
        column: candidate.column.clone(),
        layout: Layout::of(known_type(candidate).unwrap_or(Type::Untyped)),
        text,
        usual_kind: candidate
            .usual
            .as_ref()
            .map(|usual| usual.value_type.kind()),
    }
}
