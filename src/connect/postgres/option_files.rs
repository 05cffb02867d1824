//! libpq's password file, service files and folder of revocation lists.

use std::path::{Path, PathBuf};

use super::parameters::variable;
use crate::base::{Error, Result};

/// The lists of revoked certificates in `folder`, which `openssl rehash` names like `0a1b2c3d.r0`.
pub fn hashed_revocation_lists(folder: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |cause| Error::file(folder, cause);
    let mut lists = Vec::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let number = extension.strip_prefix('r');
        if number.is_some_and(|number| number.parse::<u32>().is_ok()) {
            lists.push(path);
        }
    }
    if lists.is_empty() {
        return Err(
            Error::file(folder, "it has no list of revoked certificates")
                .help("run `openssl rehash` on the folder, as libpq needs too"),
        );
    }
    Ok(lists)
}

/// Finds the password for `login`, a host, port, database and user, in a password file's text.
///
/// Each line is `host:port:database:user:password`, and a field of `*` matches anything.
pub fn find_password(text: &str, login: [&str; 4]) -> Option<String> {
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let fields = password_fields(line);
        let applies = fields
            .iter()
            .zip(login)
            .all(|(field, wanted)| field == "*" || field == wanted);
        if applies && let Some(password) = fields.get(4) {
            return Some(password.clone());
        }
    }
    None
}

/// Splits a line of a password file at its colons. A backslash escapes the character after it.
fn password_fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(chars.next().unwrap_or('\\')),
            c => field.push(c),
        }
    }
    fields.push(field);
    fields
}

/// The options of the service `name`, from the user's service file or else from the system's.
pub fn service_options(name: &str) -> Result<Vec<(String, String)>> {
    let in_home = || Some(std::env::home_dir()?.join(".pg_service.conf"));
    let of_user = variable("PGSERVICEFILE")
        .map(PathBuf::from)
        .or_else(in_home);
    let system_folder = variable("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".to_owned());
    let paths = Vec::from_iter(
        of_user
            .into_iter()
            .chain([PathBuf::from(system_folder).join("pg_service.conf")]),
    );
    for path in paths.iter().filter(|path| path.exists()) {
        let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
        if let Some(options) = find_service(&text, name) {
            return Ok(options);
        }
    }
    let shown = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
    Err(Error::new(format!(
        "there is no service `{name}` in {}",
        shown.join(" or ")
    )))
}

/// The options under the heading `[name]` in a service file's text.
fn find_service(text: &str, name: &str) -> Option<Vec<(String, String)>> {
    let heading = format!("[{name}]");
    let mut lines = text
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != heading);
    lines.next()?;
    let own = lines.take_while(|line| !line.starts_with('['));
    let pairs = own
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once('='));
    Some(
        pairs
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_complete_line_that_matches_gives_the_password() {
        let text = "db:5432:shop\ndb:5432:*:ann:a\\:b\n*:*:*:ann:other\n";
        let password = |host, user| find_password(text, [host, "5432", "shop", user]);
        assert_eq!(password("db", "ann").as_deref(), Some("a:b"));
        assert_eq!(password("elsewhere", "ann").as_deref(), Some("other"));
        assert_eq!(password("db", "bob"), None);
    }
}
