//! libpq's connection options.
//!
//! An option is taken from the URL first, then from the service file, and then from its `PG*`
//! variable. A password is looked for in `.pgpass` last.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation, TargetSessionAttrs};

use crate::base::{Error, Located, Result};
use crate::config::section::choose;
use crate::connect::tls::{Roots, Tls};
use crate::connect::url::Url;

/// Each supported option, and the environment variable that can set it.
const VARIABLES: [(&str, &str); 18] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];
/// Options that are accepted and ignored, since they change neither what is read nor who can read
/// it.
const HARMLESS: [&str; 10] = [
    "client_encoding",
    "fallback_application_name",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "tcp_user_timeout",
    "sslcompression",
    "sslsni",
    "load_balance_hosts",
];
const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_SECONDS: u64 = 10;
/// One day. It also stands in for a `connect_timeout` of 0, which libpq takes for no limit.
const MAX_CONNECT_SECONDS: u64 = 86_400;

/// The driver only decides whether to use TLS. [`Options::tls`] decides what is verified.
const SSL_MODES: [(&str, SslMode); 6] = [
    ("disable", SslMode::Disable),
    ("allow", SslMode::Prefer),
    ("prefer", SslMode::Prefer),
    ("require", SslMode::Require),
    ("verify-ca", SslMode::Require),
    ("verify-full", SslMode::Require),
];
const CHANNEL_BINDINGS: [(&str, ChannelBinding); 3] = [
    ("disable", ChannelBinding::Disable),
    ("prefer", ChannelBinding::Prefer),
    ("require", ChannelBinding::Require),
];
const SSL_NEGOTIATIONS: [(&str, SslNegotiation); 2] = [
    ("postgres", SslNegotiation::Postgres),
    ("direct", SslNegotiation::Direct),
];
const SESSION_KINDS: [(&str, TargetSessionAttrs); 5] = [
    ("any", TargetSessionAttrs::Any),
    ("read-write", TargetSessionAttrs::ReadWrite),
    ("primary", TargetSessionAttrs::ReadWrite),
    ("read-only", TargetSessionAttrs::ReadOnly),
    ("standby", TargetSessionAttrs::ReadOnly),
];

/// One server to try.
pub struct Attempt {
    /// `host:port/database`
    pub label: String,
    pub config: tokio_postgres::Config,
    pub timeout: Duration,
}

/// The options of one connection, by their names in libpq.
pub struct Options(HashMap<String, String>);

impl Options {
    /// Gathers the options from every source, and fails on one that is not supported.
    pub fn new(url: Url) -> Result<Options> {
        let mut options = url_options(&url);
        let service = options.get("service").cloned();
        if let Some(service) = service.or_else(|| variable("PGSERVICE")) {
            for (name, value) in service_options(&service)? {
                options.entry(name).or_insert(value);
            }
        }
        options.retain(|_, value| !value.is_empty());
        // GSS encryption is not supported, which matters only if it is required.
        options.retain(|name, value| name != "gssencmode" || value == "require");

        let mut known: Vec<&str> = VARIABLES.iter().map(|(name, _)| *name).collect();
        known.extend(HARMLESS);
        for name in options.keys() {
            if !known.contains(&name.as_str()) {
                return Err(url.unsupported(name, known));
            }
        }
        for (name, variable_name) in VARIABLES {
            if let Some(value) = variable(variable_name) {
                options.entry(name.to_owned()).or_insert(value);
            }
        }
        Ok(Options(options))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The items of an option that is a list with commas, such as `host`.
    fn list(&self, name: &str) -> Vec<&str> {
        match self.get(name) {
            Some(items) => items.split(',').collect(),
            None => Vec::new(),
        }
    }

    /// The one of `choices` that an option names, or that `default` names if it is not set.
    fn choice<T: Clone>(&self, name: &str, default: &str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.get(name).unwrap_or(default).to_owned();
        choose(&Located::nowhere(word), name, choices)
    }

    /// The file that an option names, or else libpq's `default` in the home folder, if it exists.
    fn file(&self, name: &str, default: &str) -> Option<PathBuf> {
        if let Some(path) = self.get(name) {
            return Some(PathBuf::from(path));
        }
        let path = std::env::home_dir()?.join(default);
        path.exists().then_some(path)
    }

    fn sslmode(&self) -> &str {
        match self.get("sslmode") {
            Some(mode) => mode,
            None if self.get("sslrootcert") == Some("system") => "verify-full",
            None => "prefer",
        }
    }

    /// How the server's certificate is checked, and which certificate the client shows.
    pub fn tls(&self) -> Result<Tls> {
        let root_file = self.file("sslrootcert", ".postgresql/root.crt");
        let roots = match (self.sslmode(), root_file) {
            ("disable" | "allow" | "prefer", _) | ("require", None) => None,
            (_, Some(path)) if path != Path::new("system") => Some(Roots::File(path)),
            ("verify-full", _) => Some(Roots::System),
            // Anyone can get a certificate from a public authority, so the system's authorities
            // tell servers apart only if the name is checked too.
            _ => {
                return Err(Error::new("this sslmode needs a certificate authority")
                    .help("set sslrootcert to its file, or use sslmode=verify-full"));
            }
        };
        let certificate = self.file("sslcert", ".postgresql/postgresql.crt");
        let key = self.file("sslkey", ".postgresql/postgresql.key");
        Ok(Tls {
            roots,
            check_name: self.sslmode() == "verify-full",
            identity: certificate.zip(key),
        })
    }

    /// The servers to try, in order. There is always at least one.
    pub fn attempts(&self) -> Result<Vec<Attempt>> {
        let hosts = self.list("host");
        let addresses = self.list("hostaddr");
        let ports = self.list("port");
        let mut attempts = Vec::new();
        for index in 0..hosts.len().max(addresses.len()).max(1) {
            // A single port applies to every host.
            let port_index = if ports.len() == 1 { 0 } else { index };
            let port: u16 = match item_at(&ports, port_index) {
                Some(port) => port
                    .parse()
                    .map_err(|_| Error::new("the port is not a number"))?,
                None => DEFAULT_PORT,
            };
            let address = item_at(&addresses, index);
            let host = item_at(&hosts, index)
                .or(address)
                .unwrap_or_else(|| default_host(port));
            attempts.push(self.attempt(host, address, port)?);
        }
        Ok(attempts)
    }

    fn attempt(&self, host: &str, address: Option<&str>, port: u16) -> Result<Attempt> {
        let is_socket = host.starts_with('/');
        let user = match self.get("user") {
            Some(user) => user.to_owned(),
            None => whoami::username().map_err(|_| Error::new("the URL names no user"))?,
        };
        let database = self.get("dbname").unwrap_or(&user);
        let ssl_mode = self.choice("sslmode", self.sslmode(), &SSL_MODES)?;

        let mut config = tokio_postgres::Config::new();
        config.host(host).port(port).user(&user).dbname(database);
        config.application_name(self.get("application_name").unwrap_or("proofload"));
        config.ssl_mode(if is_socket {
            SslMode::Disable
        } else {
            ssl_mode
        });
        config.channel_binding(self.choice("channel_binding", "prefer", &CHANNEL_BINDINGS)?);
        config.ssl_negotiation(self.choice("sslnegotiation", "postgres", &SSL_NEGOTIATIONS)?);
        config.target_session_attrs(self.choice("target_session_attrs", "any", &SESSION_KINDS)?);
        config.keepalives_idle(Duration::from_secs(30));
        if let Some(address) = address {
            config.hostaddr(
                address
                    .parse()
                    .map_err(|_| Error::new("hostaddr is not an IP address"))?,
            );
        }
        if let Some(options) = self.get("options") {
            config.options(options);
        }
        // The password file calls a socket `localhost`.
        let login_host = if is_socket { "localhost" } else { host };
        if let Some(password) = self.password([login_host, &port.to_string(), database, &user]) {
            config.password(password);
        }
        Ok(Attempt {
            label: format!("{host}:{port}/{database}"),
            config,
            timeout: self.connect_timeout()?,
        })
    }

    fn connect_timeout(&self) -> Result<Duration> {
        let seconds: u64 = match self.get("connect_timeout") {
            Some(text) => text
                .parse()
                .map_err(|_| Error::new("connect_timeout is not a number of seconds"))?,
            None => DEFAULT_CONNECT_SECONDS,
        };
        if seconds == 0 {
            return Ok(Duration::from_secs(MAX_CONNECT_SECONDS));
        }
        Ok(Duration::from_secs(seconds.min(MAX_CONNECT_SECONDS)))
    }

    /// The password file, if others have any right on it. Such a file is not used, as in libpq.
    pub fn exposed_password_file(&self) -> Option<PathBuf> {
        let path = self.file("passfile", ".pgpass")?;
        let is_exposed = path.metadata().ok()?.permissions().mode() & 0o077 != 0;
        is_exposed.then_some(path)
    }

    /// The `password` option, or else what the password file has for `login`.
    fn password(&self, login: [&str; 4]) -> Option<String> {
        if let Some(password) = self.get("password") {
            return Some(password.to_owned());
        }
        if self.exposed_password_file().is_some() {
            return None;
        }
        let text = std::fs::read_to_string(self.file("passfile", ".pgpass")?).ok()?;
        find_password(&text, login)
    }
}

/// The options that a URL gives. A parameter such as `?host=…` replaces the same part of the URL.
fn url_options(url: &Url) -> HashMap<String, String> {
    let (hosts, ports): (Vec<String>, Vec<String>) = url.hosts.iter().cloned().unzip();
    let parts = [
        ("host", comma_list(&hosts)),
        ("port", comma_list(&ports)),
        ("user", url.user.clone()),
        ("password", url.password.clone()),
        ("dbname", url.database.clone()),
    ];
    let mut options = HashMap::new();
    for (name, value) in parts {
        if let Some(value) = value {
            options.insert(name.to_owned(), value);
        }
    }
    options.extend(url.parameters.clone());
    options
}

/// Joins `items` with commas. Returns `None` if all of them were left out.
fn comma_list(items: &[String]) -> Option<String> {
    if items.iter().all(String::is_empty) {
        return None;
    }
    Some(items.join(","))
}

/// The item of a list at `index`, unless it is missing or was left empty.
fn item_at<'a>(items: &[&'a str], index: usize) -> Option<&'a str> {
    items.get(index).copied().filter(|item| !item.is_empty())
}

/// The host to use when none is named: a usual folder that has the server's socket, or `localhost`.
fn default_host(port: u16) -> &'static str {
    ["/var/run/postgresql", "/tmp"]
        .into_iter()
        .find(|folder| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists())
        .unwrap_or("localhost")
}

/// The value of an environment variable, unless it is unset or empty.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Finds the password for `login`, a host, port, database and user, in a password file's text.
///
/// Each line is `host:port:database:user:password`, and a field of `*` matches anything.
fn find_password(text: &str, login: [&str; 4]) -> Option<String> {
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

/// Reads the options under the heading `[name]` of the service file.
fn service_options(name: &str) -> Result<Vec<(String, String)>> {
    let path = match variable("PGSERVICEFILE") {
        Some(path) => PathBuf::from(path),
        None => std::env::home_dir()
            .map(|home| home.join(".pg_service.conf"))
            .unwrap_or_default(),
    };
    let text = std::fs::read_to_string(&path).map_err(|cause| Error::file(&path, cause))?;
    let heading = format!("[{name}]");
    let mut lines = text
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != heading);
    if lines.next().is_none() {
        return Err(Error::file(&path, format!("there is no service `{name}`")));
    }
    Ok(lines
        .take_while(|line| !line.starts_with('['))
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect())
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
