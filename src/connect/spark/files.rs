//! Files as a cluster sees them.

use super::{Session, Source, fresh_name, literal};
use crate::base::{Result, secrets};
use crate::connect::file::{LAKE_MARKS, lake_refusal};

/// Makes a view of the files at `path`, and gives its name.
pub fn read(
    session: &Session,
    format: &str,
    path: &str,
    schema: Option<&str>,
    options: &[(&str, &str)],
) -> Result<String> {
    let name = fresh_name();
    session
        .view(
            &name,
            Source::Read {
                format,
                path: Some(path),
                schema,
                options,
            },
        )
        .map(|_| name)
}

/// The path, from `folder`, of each file below it. Spark lists no name that starts with `_` or `.`.
pub fn list(session: &Session, folder: &str) -> Result<Vec<String>> {
    // Spark spells the scheme and host its own way, so the folder's own parts are dropped by their number.
    let depth = folder
        .split_once("://")
        .map_or("", |(_, rest)| rest)
        .split('/')
        .count();
    let files = read(
        session,
        "binaryFile",
        folder,
        None,
        &[("recursiveFileLookup", "true")],
    )?;
    let query = format!(
        "SELECT url_decode(replace(parse_url(path, 'PATH'), {}, '%2B')) FROM {files} ORDER BY 1",
        literal("+")
    );
    let below = |path: String| {
        path.splitn(depth + 1, '/')
            .nth(depth)
            .unwrap_or_default()
            .to_owned()
    };
    Ok(session
        .texts(&query)?
        .concat()
        .into_iter()
        .map(below)
        .collect())
}

/// Fails if `path` is a lake table, or is inside one. Read as plain Parquet, that would give its deleted rows too.
pub fn check_outside_lake_tables(session: &Session, path: &str) -> Result<()> {
    let (mut folder, mut is_own) = (path.trim_end_matches('/'), true);
    loop {
        // One look serves the usual case, in which there is no mark at all.
        let marks = LAKE_MARKS.map(|(_, mark, pattern)| format!("{mark}/{pattern}"));
        match holds(session, &format!("{folder}/{{{}}}", marks.join(","))) {
            Ok(true) => {
                let is_marked = |(_, mark): &(_, &String)| {
                    holds(session, &format!("{folder}/{mark}")).unwrap_or(false)
                };
                let format = LAKE_MARKS
                    .iter()
                    .zip(&marks)
                    .find(is_marked)
                    .map_or("lake", |((format, ..), _)| format);
                return Err(lake_refusal(format, secrets::masked(folder).as_ref()));
            }
            Ok(false) => {}
            Err(error) if is_own || session.is_lost() => return Err(error),
            // Credentials often reach only one prefix of a bucket, and then nothing above it can be read either.
            Err(_) => return Ok(()),
        }
        match folder
            .rsplit_once('/')
            .filter(|(above, _)| !above.ends_with([':', '/']))
        {
            Some((above, _)) => (folder, is_own) = (above, false),
            None => return Ok(()),
        }
    }
}

/// Whether anything matches `pattern`. A pattern reaches into the folders that a listing leaves out.
fn holds(session: &Session, pattern: &str) -> Result<bool> {
    match read(session, "binaryFile", pattern, None, &[])
        .and_then(|view| session.describe(&format!("TABLE {view}")))
    {
        Err(error) if error.cause.to_string().contains("PATH_NOT_FOUND") => Ok(false),
        other => other.map(|_| true),
    }
}
