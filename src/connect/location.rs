//! From a config's `source` or `target` to a connection.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::{Connection, embedded, file, mongodb, mysql, postgres, spark};
use crate::base::{Error, Located, Result, Side, secrets};
use crate::config::Config;

/// Schemes of storage that only a cluster can read.
const CLUSTER_PATHS: [&str; 9] = ["file", "hdfs", "s3", "s3a", "gs", "abfs", "abfss", "wasbs", "dbfs"];

fn engine_url(config: &Config) -> Result<Option<String>> {
    let url = |written: &Located<String>| match with_environment(written).map_err(|error| written.blame(error))? {
        url if url.starts_with("sc://") => Ok(url),
        _ => Err(written.error("an engine is the URL of a Spark Connect server").help("write sc://host:port")),
    };
    config.engine.as_ref().map(url).transpose()
}

/// The session of the config's `engine`, if it names one.
pub fn cluster(config: &Config) -> Result<Option<Arc<spark::Session>>> {
    engine_url(config)?.map(|url| spark::shared(&url).map_err(|error| error.within("engine"))).transpose()
}

pub fn connect(config: &Config, side: Side) -> Result<Arc<dyn Connection>> {
    let written = &config.locations[side];
    let location = with_environment(written).map_err(|error| written.blame(error))?;
    let in_cluster = || {
        cluster(config)?.ok_or_else(|| written.error("only a cluster can read this").help("set engine = \"sc://…\""))
    };
    let connection: Result<Arc<dyn Connection>> = match location.split_once("://") {
        Some(("sc", _)) if engine_url(config)?.as_ref() == Some(&location) => spark::catalog(in_cluster()?),
        Some(("sc", _)) => spark::open(&location).and_then(spark::catalog),
        Some((scheme, _)) if scheme.starts_with("jdbc:") => spark::jdbc(in_cluster()?, &location),
        Some((scheme, _)) if CLUSTER_PATHS.contains(&scheme) => spark::paths(in_cluster()?, &location),
        Some(("postgres" | "postgresql", _)) => Url::parse(&location).and_then(postgres::connect),
        Some(("mongodb" | "mongodb+srv", _)) => Url::parse(&location).and_then(|url| mongodb::connect(&location, url)),
        Some(("mysql" | "mariadb", _)) => Url::parse(&location).and_then(mysql::connect),
        Some((scheme, _)) => {
            let cause = format!("unknown kind of location `{}`", secrets::masked(scheme));
            Err(written.blame(Error::new(cause).help("use postgres://…, mysql://…, mongodb://…, sc://…, or the path of a folder, a data file, or a SQLite or DuckDB file")))
        }
        None if secrets::masked(&location) != location => Err(written
            .error("this looks like a connection, but is not a URL")
            .help("write postgres://user@host/database")),
        None => {
            let path = config.folder.join(&location);
            embedded::connect(&path).unwrap_or_else(|| file::connect(path))
        }
    };
    connection.map_err(|error| error.within(side))
}

fn with_environment(written: &str) -> Result<String> {
    let (mut location, mut rest) = (String::new(), written);
    while let Some((before, after)) = rest.split_once("${") {
        let (name, after) = after.split_once('}').ok_or_else(|| Error::new("`${` has no closing `}`"))?;
        let unset = || Error::new(format!("the environment variable {name} is not set, or is empty"));
        location += before;
        location += &std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(unset)?;
        rest = after;
    }
    Ok(location + rest)
}

/// A database URL. These may list several hosts or none, which URL libraries refuse.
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
        self.parameters.iter().rfind(|(each, _)| each == name).map(|(_, value)| value.as_str())
    }

    /// No error quotes the URL: a password with an unescaped `/` or `?` could be in any part of it.
    fn parse(url: &str) -> Result<Url> {
        let malformed = |cause: &str| {
            Error::new(format!("the URL {cause}"))
                .help("in a user or password, write @ as %40, / as %2F, ? as %3F and % as %25")
        };
        let decode = |part: &str| {
            percent_decode_str(part).decode_utf8().map(String::from).map_err(|_| malformed("is not UTF-8"))
        };
        let given = |part: &str| Some(part).filter(|part| !part.is_empty()).map(decode).transpose();
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let host = |host: &str| {
            let (name, port) = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((host, ""));
            match port.is_empty() || port.parse::<u16>().is_ok() {
                true => Ok((decode(name.trim_matches(['[', ']']))?, port.to_owned())),
                false => Err(malformed("has a port that is not a number")),
            }
        };
        let parameter = |pair: &str| match pair.split_once('=').filter(|(name, _)| !name.contains('@')) {
            Some((name, value)) => Ok((decode(name)?, decode(value)?)),
            None => Err(malformed("has a parameter that is not name=value")),
        };
        if database.contains('@') {
            return Err(malformed("has an @ after its host"));
        }
        Ok(Url {
            user: given(user)?,
            password: given(password)?,
            hosts: hosts.split(',').filter(|host| !host.is_empty()).map(host).collect::<Result<_>>()?,
            database: given(database)?,
            parameters: query.split('&').filter(|pair| !pair.is_empty()).map(parameter).collect::<Result<_>>()?,
        })
    }
}
