//! libpq's connection options.
//!
//! An option is taken from the URL first, then from the service file, and then from its `PG*`
//! variable. A password is looked for in `.pgpass` last.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation, TargetSessionAttrs};

use super::option_files::{find_password, hashed_revocation_lists, service_options};
use super::parameters::{self, Parameters, variable};
use crate::base::{Error, Located, Result};
use crate::config::section::choose;
use crate::connect::tls::{Identity, Roots, Tls};
use crate::connect::url::Url;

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
/// For each choice, what to ask of every host in turn.
const SESSION_KINDS: [(&str, &[TargetSessionAttrs]); 6] = [
    ("any", &[TargetSessionAttrs::Any]),
    ("read-write", &[TargetSessionAttrs::ReadWrite]),
    ("primary", &[TargetSessionAttrs::ReadWrite]),
    ("read-only", &[TargetSessionAttrs::ReadOnly]),
    ("standby", &[TargetSessionAttrs::ReadOnly]),
    (
        "prefer-standby",
        &[TargetSessionAttrs::ReadOnly, TargetSessionAttrs::Any],
    ),
];
/// Whether each least version is TLS 1.3.
const TLS_VERSIONS: [(&str, bool); 4] = [
    ("TLSv1", false),
    ("TLSv1.1", false),
    ("TLSv1.2", false),
    ("TLSv1.3", true),
];
/// Whether each `sslcertmode` lets the client show a certificate. To `require` one cannot be checked.
const CERTIFICATE_MODES: [(&str, bool); 2] = [("allow", true), ("disable", false)];

/// One server to try.
pub struct Attempt {
    /// `host:port/database`
    pub label: String,
    pub config: tokio_postgres::Config,
    pub timeout: Duration,
    /// The mode to try if the server refuses that of `config`.
    pub other_ssl_mode: Option<SslMode>,
}

/// The options of one connection, by their names in libpq.
pub struct Options(Parameters);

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
        parameters::complete(options, &url).map(Options)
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
        let mut root_file = self.file("sslrootcert", ".postgresql/root.crt");
        let key = self.file("sslkey", ".postgresql/postgresql.key");
        // With no key it cannot be the client's own. To Prisma, it is the authority's.
        if let (Some(certificate), None) = (self.get("sslcert"), &key) {
            if self.get("sslrootcert").is_some() {
                return Err(
                    Error::new("`sslcert` has no key").help("set sslkey, or leave sslcert out")
                );
            }
            root_file = Some(certificate.into());
        }
        let may_be_plain = matches!(self.sslmode(), "disable" | "allow" | "prefer");
        if may_be_plain && self.get("sslnegotiation") == Some("direct") {
            return Err(
                Error::new("sslnegotiation=direct could fall back to no TLS")
                    .help("set sslmode=require, or one that verifies"),
            );
        }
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
        for name in ["sslcrl", "sslcrldir"] {
            if roots.is_none() && self.get(name).is_some() {
                let cause = format!("`{name}` has no effect unless the certificate is verified");
                return Err(
                    Error::new(cause).help("set sslrootcert, and sslmode=verify-ca or verify-full")
                );
            }
        }
        let certificate = self.file("sslcert", ".postgresql/postgresql.crt");
        let identity = certificate.zip(key).map(|(certificate, key)| Identity {
            certificate,
            key,
            key_password: self.get("sslpassword").map(str::to_owned),
        });
        let may_identify = self.choice("sslcertmode", "allow", &CERTIFICATE_MODES)?;
        Ok(Tls {
            roots,
            needs_tls_1_3: self.choice("ssl_min_protocol_version", "TLSv1.2", &TLS_VERSIONS)?,
            check_name: self.sslmode() == "verify-full",
            revoked: self.revocation_lists()?,
            identity: identity.filter(|_| may_identify),
        })
    }

    /// The files that list revoked certificates. As in libpq, a folder replaces the default file.
    fn revocation_lists(&self) -> Result<Vec<PathBuf>> {
        let Some(folder) = self.get("sslcrldir") else {
            return Ok(Vec::from_iter(self.file("sslcrl", ".postgresql/root.crl")));
        };
        let mut lists = hashed_revocation_lists(Path::new(folder))?;
        lists.extend(self.get("sslcrl").map(PathBuf::from));
        Ok(lists)
    }

    /// The servers to try, in order. There is always at least one.
    pub fn attempts(&self) -> Result<Vec<Attempt>> {
        let mut attempts = Vec::new();
        for kind in self.choice("target_session_attrs", "any", &SESSION_KINDS)? {
            for mut attempt in self.attempt_for_each_host()? {
                attempt.config.target_session_attrs(*kind);
                attempts.push(attempt);
            }
        }
        Ok(attempts)
    }

    fn attempt_for_each_host(&self) -> Result<Vec<Attempt>> {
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
            other_ssl_mode: (ssl_mode == SslMode::Prefer && !is_socket).then_some(SslMode::Disable),
        })
    }

    fn connect_timeout(&self) -> Result<Duration> {
        let seconds = match self.get("connect_timeout") {
            Some(text) => text
                .parse::<i64>()
                .map(|seconds| seconds.max(0).unsigned_abs())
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
fn url_options(url: &Url) -> Parameters {
    let (hosts, ports): (Vec<String>, Vec<String>) = url.hosts.iter().cloned().unzip();
    let parts = [
        ("host", comma_list(&hosts)),
        ("port", comma_list(&ports)),
        ("user", url.user.clone()),
        ("password", url.password.clone()),
        ("dbname", url.database.clone()),
    ];
    let mut options = Parameters::new();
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
