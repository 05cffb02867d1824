//! How a new config gives its `source`, `target` and `engine`: with no secret in them, and with
//! relative paths that start at the config's folder.

use std::path::{Path, PathBuf};

use crate::base::{Error, Result, Side, relative_path, secrets};

/// The value of `source` or `target` in a new config.
#[derive(Default)]
pub struct Location {
    pub text: String,
    /// A comment for the line above, which says how to supply a password that was left out.
    pub comment: Option<String>,
}

impl Location {
    /// Turns a location `given` on the command line into what the config at `out` has to say.
    pub fn new(given: &str, side: Side, out: &Path) -> Result<Location> {
        if let Some((scheme, _)) = given.split_once("://") {
            return Ok(Location::without_password(given, scheme, side));
        }
        if given.contains("${") || Path::new(given).is_absolute() {
            return Ok(Location::plain(given.to_owned()));
        }
        let config = absolute(out)?;
        let folder = config.parent().unwrap_or(Path::new("/"));
        let path = relative_path(folder, &absolute(Path::new(given))?);
        Ok(Location::plain(path.display().to_string()))
    }

    fn plain(text: String) -> Location {
        Location {
            text,
            comment: None,
        }
    }

    fn without_password(url: &str, scheme: &str, side: Side) -> Location {
        if scheme == "sc" {
            return Location::plain(without_token(url));
        }
        let masked = secrets::masked_location(url);
        if masked == url || only_variables_are_masked(url, &masked) {
            return Location::plain(url.to_owned());
        }
        let variable = format!("${{{}_PASSWORD}}", side.name().to_uppercase());
        let usual_place = match scheme.split('+').next().unwrap_or(scheme) {
            "postgres" | "postgresql" => Some("PGPASSWORD or ~/.pgpass"),
            "mysql" => Some("MYSQL_PWD"),
            _ => None,
        };
        let has_secret_parameter = masked.contains("=***");
        match usual_place {
            Some(place) if !has_secret_parameter => Location {
                text: masked.replace(":***@", "@"),
                comment: Some(format!(
                    "The password is left out. Give it in {place}, or write user:{variable}@ here."
                )),
            },
            _ => Location {
                text: masked.replace("***", &variable),
                comment: Some(format!(
                    "The password is left out: {variable} reads it from the environment."
                )),
            },
        }
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|cause| Error::file(path, cause))
}

/// Rewrites a cluster's URL so that any token in it is read from the environment.
pub fn without_token(url: &str) -> String {
    let masked = secrets::masked_location(url);
    if only_variables_are_masked(url, &masked) {
        url.to_owned()
    } else {
        masked.replace("***", "${SPARK_TOKEN}")
    }
}

/// Whether each secret in `given` is a `${NAME}` already, so that it is safe to write as it is.
fn only_variables_are_masked(given: &str, masked: &str) -> bool {
    let unmasked_parts: Vec<String> = masked.split("***").map(regex::escape).collect();
    let pattern = format!("^{}$", unmasked_parts.join(r"\$\{\w+\}"));
    regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(given))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_replaced_unless_it_is_a_variable() {
        assert_eq!(
            without_token("sc://host/;token=abc;use_ssl=true"),
            "sc://host/;token=${SPARK_TOKEN};use_ssl=true"
        );
        assert_eq!(
            without_token("sc://host/;token=${MINE}"),
            "sc://host/;token=${MINE}"
        );
    }
}
