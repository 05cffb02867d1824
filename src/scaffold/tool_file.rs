//! Parsing another tool's file, which may be JSON or YAML.

use serde::de::DeserializeOwned;

use crate::base::{Error, Result, TextFile};

/// Parses `file` as JSON if it starts with `{`, and otherwise as YAML.
///
/// The error names any key that `T` does not know. It may also quote the name of `T` or of a type
/// inside it, so renaming one of those types changes what users read.
pub fn parse<T: DeserializeOwned>(file: &TextFile) -> Result<T> {
    let parsed = if file.text.trim_start().starts_with('{') {
        serde_json::from_str(&file.text).map_err(|cause| cause.to_string())
    } else {
        serde_yaml_ng::from_str(&file.text).map_err(|cause| cause.to_string())
    };
    parsed.map_err(|cause| Error::new(format!("it cannot be carried over: {cause}")))
}
