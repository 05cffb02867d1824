//! Lists and reads files through a cluster, and refuses those that belong to a lake table.

use super::{Session, Source, fresh_name, literal};
use crate::base::{Error, Result, secrets};
use crate::connect::file::{ICEBERG, LAKE_MARKS, lake_refusal};

/// Phrases by which file systems and catalogs deny access.
///
/// Spark often passes on an exception's message without its class, so both are looked for.
const DENIALS: [&str; 11] = [
    // Hadoop's exceptions, and S3's code for the error. The first also matches
    // `AccessDeniedException`.
    "AccessDenied",
    "AccessControlException",
    // HDFS and local files.
    "Permission denied",
    // The HTTP status, as S3, Azure and Google Cloud Storage write it.
    "Access Denied",
    "Status Code: 403",
    ", 403,",
    "403 Forbidden",
    // Azure's words for that status.
    "This request is not authorized",
    // Unity Catalog.
    "PERMISSION_DENIED",
    "INSUFFICIENT_PERMISSIONS",
    "UnauthorizedAccessException",
];

/// Makes a view of the files at `path`, and returns its name.
pub fn read(
    session: &dyn Session,
    format: &str,
    path: &str,
    schema: Option<&str>,
    options: &[(&str, &str)],
) -> Result<String> {
    let name = fresh_name();
    let source = Source::Read {
        format,
        path: Some(path),
        schema,
        options,
    };
    session.view(&name, source)?;
    Ok(name)
}

/// The path of each file below `folder`, relative to it.
///
/// Spark lists no name that starts with `_` or `.`.
pub fn list(session: &dyn Session, folder: &str) -> Result<Vec<String>> {
    // Spark spells the scheme and host its own way, so `folder` cannot be stripped as a prefix. Its
    // components are dropped by their number instead.
    let (_, host_and_path) = folder.split_once("://").unwrap_or_default();
    let depth = host_and_path.split('/').count();
    let options = [("recursiveFileLookup", "true")];
    let files = read(session, "binaryFile", folder, None, &options)?;
    // `url_decode` would turn a `+` into a space.
    let query = format!(
        "SELECT url_decode(replace(parse_url(path, 'PATH'), {}, '%2B')) FROM {files} ORDER BY 1",
        literal("+")
    );
    let mut relative_paths = Vec::new();
    for path in session.texts(&query)?.concat() {
        let relative = path.splitn(depth + 1, '/').nth(depth).unwrap_or_default();
        relative_paths.push(relative.to_owned());
    }
    Ok(relative_paths)
}

/// Fails if `path` is a lake table, or is inside one. Read as plain Parquet, such a table would
/// give its deleted rows too.
///
/// It also fails if a folder cannot be checked, unless that folder is above `path` and access to it
/// is denied.
pub fn check_outside_lake_tables(session: &dyn Session, path: &str) -> Result<()> {
    let path = path.trim_end_matches('/');
    let mut next = Some(path);
    while let Some(folder) = next {
        match lake_format(session, folder) {
            Ok(Some(format)) => {
                let refusal = lake_refusal(format, secrets::masked(folder).as_ref());
                return Err(match format {
                    ICEBERG => refusal.help("name it by the cluster's catalog, or set no `engine`"),
                    _ => refusal,
                });
            }
            Ok(None) => next = parent(folder),
            Err(error) if folder == path || session.is_lost() => return Err(error),
            // Credentials often reach only one prefix of a bucket, and then nothing above it can be
            // read either.
            Err(error) if is_denial(&error.cause.to_string()) => return Ok(()),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Whether a server's error says that access was denied.
fn is_denial(message: &str) -> bool {
    // The paths that the message quotes are left out, since a folder may have any name.
    let words: Vec<&str> = message
        .split(' ')
        .filter(|word| !word.contains('/'))
        .collect();
    let without_paths = words.join(" ");
    DENIALS.iter().any(|phrase| without_paths.contains(phrase))
}

/// The folder that holds `path`. There is none above a bucket, or a file system's top folders.
fn parent(path: &str) -> Option<&str> {
    let (above, _) = path.rsplit_once('/')?;
    if above.ends_with([':', '/']) {
        return None;
    }
    Some(above)
}

/// The format of the lake table whose top is `folder`, if there is one.
fn lake_format(session: &dyn Session, folder: &str) -> Result<Option<&'static str>> {
    // One look for all the marks serves the usual case, in which there is none.
    let marks = LAKE_MARKS.map(|(_, mark, pattern)| format!("{mark}/{pattern}"));
    if !has_match(session, &format!("{folder}/{{{}}}", marks.join(",")))? {
        return Ok(None);
    }
    // The table is refused in any case, so a failure from here on costs only the format's name.
    for ((format, ..), mark) in LAKE_MARKS.into_iter().zip(&marks) {
        if has_match(session, &format!("{folder}/{mark}")).unwrap_or(false) {
            return Ok(Some(format));
        }
    }
    Ok(Some("lake"))
}

pub fn is_delta(session: &dyn Session, folder: &str) -> Result<bool> {
    has_match(session, &format!("{folder}/_delta_log/*"))
}

/// The number of the last commit in the log of the Delta table in `folder`.
pub fn last_delta_version(session: &dyn Session, folder: &str) -> Result<i64> {
    let commits = read(
        session,
        "binaryFile",
        &format!("{folder}/_delta_log/*.json"),
        None,
        &[],
    )?;
    let query =
        format!("SELECT max(regexp_extract(path, '/([0-9]{{20}})[.]json$', 1)) FROM {commits}");
    let last = session.texts(&query)?.concat().concat();
    let no_commit = |_| {
        Error::new(format!(
            "the Delta table {} has no commit",
            secrets::masked(folder)
        ))
    };
    last.parse().map_err(no_commit)
}

/// Whether any path matches `pattern`. A pattern reaches into the folders that a listing leaves
/// out, such as `_delta_log`.
fn has_match(session: &dyn Session, pattern: &str) -> Result<bool> {
    let described = read(session, "binaryFile", pattern, None, &[])
        .and_then(|view| session.describe(&format!("TABLE {view}")));
    match described {
        Ok(_) => Ok(true),
        Err(error) if error.cause.to_string().contains("PATH_NOT_FOUND") => Ok(false),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_is_known_in_the_words_of_each_store() {
        for message in [
            "/data/metadata: Permission denied",
            "Permission denied: user=audit, access=EXECUTE, inode=\"/data\"",
            "s3a://b/_delta_log: listStatus: null (Service: S3, Status Code: 403, Request ID: 1)",
            "Operation failed: \"Forbidden\", 403, HEAD, https://account/container/_delta_log",
            "[INSUFFICIENT_PERMISSIONS] Insufficient privileges:",
        ] {
            assert!(is_denial(message), "{message}");
        }
    }

    #[test]
    fn no_other_failure_is_a_denial_whatever_its_path() {
        for message in [
            "s3a://b/403/_delta_log: Slow Down (Service: S3, Status Code: 503, Request ID: 403)",
            "listStatus on s3a://b/AccessDenied/_delta_log: Read timed out",
            "Invalid directory or I/O error occurred for dir: /data/metadata",
        ] {
            assert!(!is_denial(message), "{message}");
        }
    }

    #[test]
    fn parents_end_at_the_bucket_or_the_top_folder() {
        assert_eq!(parent("s3a://bucket/t"), Some("s3a://bucket"));
        assert_eq!(parent("s3a://bucket"), None);
        assert_eq!(parent("file:///data"), None);
        assert_eq!(parent("file:/data"), None);
    }
}
