//! Documents, and the rows that they give.

pub mod extended;
mod flatten;
mod path;
mod shape;
mod spool;

pub use flatten::{Row, flatten};
pub use path::{Path, Route, Step, spell_name};
pub use shape::Shape;
pub use spool::{Documents, Spool};

use crate::base::{Error, Result};
use crate::value::Value;

/// Refuses a member that is given twice, since a path would see only one of them.
pub fn check_members(value: &Value) -> Result<()> {
    match value {
        Value::Json(inner) => check_members(inner),
        Value::Array(items) => items.iter().try_for_each(check_members),
        Value::Object(members) => {
            let mut names: Vec<&str> = members.iter().map(|(name, _)| name.as_str()).collect();
            names.sort_unstable();
            match names.windows(2).find(|pair| pair[0] == pair[1]) {
                Some(pair) => Err(Error::new(format!("the field `{}` is given twice in one object", pair[0]))),
                None => members.iter().try_for_each(|(_, member)| check_members(member)),
            }
        }
        _ => Ok(()),
    }
}
