//! libpq's connection options: the URL first, then the service file, the `PG*` variables and `.pgpass`.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation, TargetSessionAttrs};

use crate::base::{Error, Located, Result};
use crate::config::section::choose;
use crate::connect::location::Url;
use crate::connect::tls::{Roots, Tls};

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
/// These change neither what is read nor who can read it.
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
const CONNECT_SECONDS: u64 = 10;

/// One server to try.
pub struct Attempt {
    /// `host:port/database`
    pub label: String,
    pub config: tokio_postgres::Config,
    pub timeout: Duration,
}

pub struct Options(HashMap<String, String>);

impl Options {
    pub fn new(url: Url) -> Result<Options> {
        let (hosts, ports): (Vec<_>, Vec<_>) = url.hosts.iter().cloned().unzip();
        let listed = |parts: Vec<String>| {
            parts
                .iter()
                .any(|part| !part.is_empty())
                .then(|| parts.join(","))
        };
        let parts = [
            ("host", listed(hosts)),
            ("port", listed(ports)),
            ("user", url.user.clone()),
            ("password", url.password.clone()),
            ("dbname", url.database.clone()),
        ];
        let mut options: HashMap<_, _> = parts
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect();
        options.extend(url.parameters.clone());
        if let Some(name) = options
            .get("service")
            .cloned()
            .or_else(|| variable("PGSERVICE"))
        {
            service(&name)?
                .into_iter()
                .for_each(|(name, value)| _ = options.entry(name).or_insert(value));
        }
        options.retain(|name, value| {
            !(value.is_empty() || name == "gssencmode" && value != "require")
        });
        let known = VARIABLES.map(|(name, _)| name).into_iter().chain(HARMLESS);
        if let Some(name) = options
            .keys()
            .find(|name| !known.clone().any(|each| each == *name))
        {
            return Err(url.unsupported(name, known));
        }
        for (name, value) in VARIABLES
            .into_iter()
            .filter_map(|(name, source)| Some((name, variable(source)?)))
        {
            options.entry(name.to_owned()).or_insert(value);
        }
        Ok(Options(options))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn choice<T: Clone>(&self, name: &str, default: &str, choices: &[(&str, T)]) -> Result<T> {
        choose(
            &Located::nowhere(self.get(name).unwrap_or(default).to_owned()),
            name,
            choices,
        )
    }

    /// The file that an option names, else libpq's default where that exists.
    fn file(&self, name: &str, default: &str) -> Option<PathBuf> {
        self.get(name)
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(default)).filter(|path| path.exists()))
    }

    fn sslmode(&self) -> &str {
        self.get("sslmode")
            .unwrap_or(if self.get("sslrootcert") == Some("system") {
                "verify-full"
            } else {
                "prefer"
            })
    }

    pub fn tls(&self) -> Result<Tls> {
        let roots = match (
            self.sslmode(),
            self.file("sslrootcert", ".postgresql/root.crt"),
        ) {
            ("disable" | "allow" | "prefer", _) | ("require", None) => None,
            (_, Some(path)) if path != Path::new("system") => Some(Roots::File(path)),
            ("verify-full", _) => Some(Roots::System),
            // Anyone can get a certificate from a public authority, so only its name could tell servers apart.
            _ => {
                return Err(Error::new("this sslmode needs a certificate authority")
                    .help("set sslrootcert to its file, or use sslmode=verify-full"));
            }
        };
        let identity = self
            .file("sslcert", ".postgresql/postgresql.crt")
            .zip(self.file("sslkey", ".postgresql/postgresql.key"));
        Ok(Tls {
            roots,
            check_name: self.sslmode() == "verify-full",
            identity,
        })
    }

    pub fn attempts(&self) -> Result<Vec<Attempt>> {
        let list = |name| {
            self.get(name)
                .map_or(Vec::new(), |list| list.split(',').collect())
        };
        let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
        let attempt = |index: usize| {
            let port = ports
                .get(if ports.len() == 1 { 0 } else { index })
                .filter(|port| !port.is_empty());
            let port = port
                .map_or(Ok(5432), |port| port.parse())
                .map_err(|_| Error::new("the port is not a number"))?;
            let address = addresses
                .get(index)
                .copied()
                .filter(|address| !address.is_empty());
            self.attempt(
                hosts
                    .get(index)
                    .copied()
                    .filter(|host| !host.is_empty())
                    .or(address),
                address,
                port,
            )
        };
        (0..hosts.len().max(addresses.len()).max(1))
            .map(attempt)
            .collect()
    }

    fn attempt(&self, host: Option<&str>, address: Option<&str>, port: u16) -> Result<Attempt> {
        use {ChannelBinding as Binding, SslMode::*, TargetSessionAttrs::*};
        let has_socket =
            |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
        let host = host
            .or_else(|| ["/var/run/postgresql", "/tmp"].into_iter().find(has_socket))
            .unwrap_or("localhost");
        let user = self
            .get("user")
            .map(str::to_owned)
            .or_else(|| whoami::username().ok());
        let user = user.ok_or_else(|| Error::new("the URL names no user"))?;
        let database = self.get("dbname").unwrap_or(&user);
        let modes = [
            ("disable", Disable),
            ("allow", Prefer),
            ("prefer", Prefer),
            ("require", Require),
            ("verify-ca", Require),
            ("verify-full", Require),
        ];
        let mode = self.choice("sslmode", self.sslmode(), &modes)?;
        let bindings = [
            ("disable", Binding::Disable),
            ("prefer", Binding::Prefer),
            ("require", Binding::Require),
        ];
        let negotiations = [
            ("postgres", SslNegotiation::Postgres),
            ("direct", SslNegotiation::Direct),
        ];
        let sessions = [
            ("any", Any),
            ("read-write", ReadWrite),
            ("primary", ReadWrite),
            ("read-only", ReadOnly),
            ("standby", ReadOnly),
        ];
        let mut config = tokio_postgres::Config::new();
        config.host(host).port(port).user(&user).dbname(database);
        config.application_name(self.get("application_name").unwrap_or("proofload"));
        config.ssl_mode(if host.starts_with('/') { Disable } else { mode });
        config.channel_binding(self.choice("channel_binding", "prefer", &bindings)?);
        config.ssl_negotiation(self.choice("sslnegotiation", "postgres", &negotiations)?);
        config.target_session_attrs(self.choice("target_session_attrs", "any", &sessions)?);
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
        let login = [
            if host.starts_with('/') {
                "localhost"
            } else {
                host
            },
            &port.to_string(),
            database,
            &user,
        ];
        if let Some(password) = self
            .get("password")
            .map(str::to_owned)
            .or_else(|| self.saved_password(login))
        {
            config.password(password);
        }
        let seconds = self
            .get("connect_timeout")
            .map_or(Ok(CONNECT_SECONDS), str::parse);
        let seconds =
            seconds.map_err(|_| Error::new("connect_timeout is not a number of seconds"))?;
        let timeout = Duration::from_secs(if seconds == 0 {
            86_400
        } else {
            seconds.min(86_400)
        });
        Ok(Attempt {
            label: format!("{host}:{port}/{database}"),
            config,
            timeout,
        })
    }

    /// A password file that others can read is not used, as in libpq.
    pub fn open_password_file(&self) -> Option<PathBuf> {
        let path = self.file("passfile", ".pgpass")?;
        (path.metadata().ok()?.permissions().mode() & 0o077 != 0).then_some(path)
    }

    fn saved_password(&self, login: [&str; 4]) -> Option<String> {
        let path = self
            .file("passfile", ".pgpass")
            .filter(|_| self.open_password_file().is_none())?;
        let text = std::fs::read_to_string(path).ok()?;
        text.lines()
            .filter(|line| !line.starts_with('#'))
            .map(password_fields)
            .find_map(|fields| {
                let applies = fields
                    .iter()
                    .zip(login)
                    .all(|(field, wanted)| field == "*" || field == wanted);
                fields.into_iter().nth(4).filter(|_| applies)
            })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn password_fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut chars) = (Vec::new(), String::new(), line.chars());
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

fn service(name: &str) -> Result<Vec<(String, String)>> {
    let path = variable("PGSERVICEFILE")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".pg_service.conf")));
    let path = path.unwrap_or_default();
    let text = std::fs::read_to_string(&path).map_err(|cause| Error::file(&path, cause))?;
    let mut lines = text
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != format!("[{name}]"));
    lines
        .next()
        .ok_or_else(|| Error::file(&path, format!("there is no service `{name}`")))?;
    let entries = lines
        .take_while(|line| !line.starts_with('['))
        .filter(|line| !line.starts_with('#'));
    Ok(entries
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect())
}
