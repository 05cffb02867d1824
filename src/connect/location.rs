//! From a config's `source` or `target` to a connection.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::{Connection, embedded, file, mongodb, mysql, postgres, spark};
use crate::base::{Error, Located, Result, Side, UrlParts, secrets};
use crate::config::Config;

/// Schemes of storage that only a cluster can read.
const CLUSTER_PATHS: [&str; 9] = [
    "file", "hdfs", "s3", "s3a", "gs", "abfs", "abfss", "wasbs", "dbfs",
];

fn engine_url(config: &Config) -> Result<Option<String>> {
    let url = |written: &Located<String>| match with_environment(written)
        .map_err(|error| written.blame(error))?
    {
        url if url.starts_with("sc://") => Ok(url),
        _ => Err(written
            .error("an engine is the URL of a Spark Connect server")
            .help("write sc://host:port")),
    };
    config.engine.as_ref().map(url).transpose()
}

/// The session of the config's `engine`, if it names one.
pub fn cluster(config: &Config) -> Result<Option<Arc<spark::Session>>> {
    engine_url(config)?
        .map(|url| spark::shared(&url).map_err(|error| error.within("engine")))
        .transpose()
}

pub fn connect(config: &Config, side: Side) -> Result<Arc<dyn Connection>> {
    super::tls::choose_provider();
    let written = &config.locations[side];
    let location = with_environment(written).map_err(|error| written.blame(error))?;
    let in_cluster = || {
        cluster(config)?.ok_or_else(|| {
            written
                .error("only a cluster can read this")
                .help("set engine = \"sc://…\"")
        })
    };
    let connection: Result<Arc<dyn Connection>> = match location.split_once("://") {
        Some(("sc", _)) if engine_url(config)?.as_ref() == Some(&location) => {
            spark::catalog(in_cluster()?)
        }
        Some(("sc", _)) => spark::open(&location).and_then(spark::catalog),
        Some((scheme, _)) if scheme.starts_with("jdbc:") => spark::jdbc(in_cluster()?, &location),
        Some((scheme, _)) if CLUSTER_PATHS.contains(&scheme) => {
            spark::paths(in_cluster()?, &location)
        }
        Some(("postgres" | "postgresql", _)) => Url::parse(&location).and_then(postgres::connect),
        Some(("mongodb" | "mongodb+srv", _)) => {
            Url::parse(&location).and_then(|url| mongodb::connect(&location, url))
        }
        Some(("mysql" | "mariadb", _)) => Url::parse(&location).and_then(mysql::connect),
        Some((scheme, _)) => Err(written.blame(unknown_scheme(scheme))),
        None => open_path(config, written, &location),
    };
    connection.map_err(|error| error.within(side))
}

fn unknown_scheme(scheme: &str) -> Error {
    const KNOWN: &str = "use postgres://…, mysql://…, mongodb://…, sc://…, or the path of a folder, a data file, \
        or a SQLite or DuckDB file";
    // Anything else before a `://` may be a login.
    let is_a_word = scheme
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '+');
    let named = if is_a_word {
        format!(" `{scheme}`")
    } else {
        String::new()
    };
    Error::new(format!("unknown kind of location{named}")).help(KNOWN)
}

/// `location` is `written` with its variables read.
fn open_path(
    config: &Config,
    written: &Located<String>,
    location: &str,
) -> Result<Arc<dyn Connection>> {
    let path = config.folder.join(location);
    // Text that is no URL and names no file may be a login in another tool's spelling, so it is not quoted.
    if !path.exists() && location.contains(['@', ':', '=']) {
        let error = written.error("there is no such file, and this is not a URL");
        return Err(error.help("a connection is written as postgres://user@host/database"));
    } else if !path.exists() && location != written.value {
        return Err(written.error(format!(
            "`{written}` names no file or folder, and is not a URL"
        )));
    }
    embedded::connect(&path).unwrap_or_else(|| file::connect(path))
}

fn with_environment(written: &str) -> Result<String> {
    let (mut location, mut rest) = (String::new(), written);
    while let Some((before, after)) = rest.split_once("${") {
        let (name, after) = after
            .split_once('}')
            .ok_or_else(|| Error::new("`${` has no closing `}`"))?;
        let unset = || {
            Error::new(format!(
                "the environment variable {name} is not set, or is empty"
            ))
        };
        location += before;
        location += &std::env::var(name)
            .ok()
            .filter(|value| !value.is_empty())
            .ok_or_else(unset)?;
        rest = after;
    }
    Ok(location + rest)
}

/// A database URL, decoded.
pub struct Url {
    pub user: Option<String>,
    pub password: Option<String>,
    /// Host and port, each empty where it was left out.
    pub hosts: Vec<(String, String)>,
    pub database: Option<String>,
    pub parameters: Vec<(String, String)>,
}

impl Url {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters
            .iter()
            .rfind(|(each, _)| each == name)
            .map(|(_, value)| value.as_str())
    }

    /// The error for a parameter that is not among `known`.
    pub fn unsupported<'a>(&self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        let mut earlier = self.parameters.iter().take_while(|(each, _)| each != name);
        // In `password=a&b=c`, `b` may be part of the password.
        let cause = match earlier.any(|(each, _)| secrets::is_secret_parameter(each)) {
            true => {
                "a connection parameter after the password is not supported (in a password, write & as %26)".to_owned()
            }
            false => format!("the connection parameter `{name}` is not supported"),
        };
        Error::unknown(cause, name, known)
    }

    fn parse(url: &str) -> Result<Url> {
        let malformed = |cause: &str| {
            Error::new(format!("the URL {cause}"))
                .help("in a user or password, write @ as %40, / as %2F, ? as %3F and % as %25")
        };
        let decode = |part: &str| {
            percent_decode_str(part)
                .decode_utf8()
                .map(String::from)
                .map_err(|_| malformed("is not UTF-8"))
        };
        let given =
            |part: Option<&str>| part.filter(|part| !part.is_empty()).map(decode).transpose();
        let parts = UrlParts::split(url).map_err(malformed)?;
        let host = |(name, port): (&str, &str)| {
            Ok((decode(name.trim_matches(['[', ']']))?, port.to_owned()))
        };
        let parameter = |(name, value): &(&str, &str)| Ok((decode(name)?, decode(value)?));
        Ok(Url {
            user: given(parts.user)?,
            password: given(parts.password)?,
            hosts: parts.hosts_and_ports().map(host).collect::<Result<_>>()?,
            database: given(parts.database)?,
            parameters: parts
                .parameters
                .iter()
                .map(parameter)
                .collect::<Result<_>>()?,
        })
    }
}
