//! Opens a config's `source` or `target`, with the connector that its scheme or file calls for.

use std::sync::Arc;

use super::url::Url;
use super::{Connection, Sources, embedded, file, mongodb, mysql, postgres, spark, storage};
use crate::base::{Error, Located, Result, Side};
use crate::config::Config;

/// Schemes of storage that a cluster reads, if it is the engine. Only some can be read without one.
const CLUSTER_SCHEMES: [&str; 9] = [
    "file", "hdfs", "s3", "s3a", "gs", "abfs", "abfss", "wasbs", "dbfs",
];

/// The URL of the config's `engine` with its variables expanded, if it names one.
fn engine_url(config: &Config) -> Result<Option<String>> {
    let Some(written) = &config.engine else {
        return Ok(None);
    };
    let url = expand_variables(written).map_err(|error| written.blame(error))?;
    if !url.starts_with(spark::CLUSTER_SCHEME) && !url.starts_with(spark::WAREHOUSE_SCHEME) {
        return Err(written
            .error("an engine is the URL of a Spark Connect server, or of a SQL warehouse")
            .help("write sc://host:port, or databricks://host/warehouse_id"));
    }
    Ok(Some(url))
}

fn has_spark_engine(config: &Config) -> Result<bool> {
    Ok(engine_url(config)?.is_some_and(|url| url.starts_with(spark::CLUSTER_SCHEME)))
}

/// The session of the config's `engine`, if it names one.
pub fn cluster(config: &Config) -> Result<Option<Arc<dyn spark::Session>>> {
    let Some(url) = engine_url(config)? else {
        return Ok(None);
    };
    let session = spark::shared(&url).map_err(|error| error.within("engine"))?;
    Ok(Some(session))
}

/// The session of the config's `engine`, for a `location` that cannot be read without one.
fn required_cluster(
    config: &Config,
    location: &Located<String>,
) -> Result<Arc<dyn spark::Session>> {
    let session = cluster(config)?.filter(|session| session.cluster().is_some());
    session.ok_or_else(|| {
        location
            .error("only a cluster can read this")
            .help("set engine = \"sc://…\"")
    })
}

/// Connects to the config's location for `side`.
pub fn connect(config: &Config, side: Side) -> Result<Arc<dyn Connection>> {
    super::tls::choose_provider();
    if side == Side::Target || config.sources.is_empty() {
        return connect_to(config, &config.locations[side], side.name());
    }
    let sources = Sources::connect(&config.sources, |source| {
        let role = format!("source {}", source.name);
        connect_to(config, &source.location, &role)
    })?;
    Ok(Arc::new(sources))
}

/// `role` is what errors call the location.
fn connect_to(
    config: &Config,
    written: &Located<String>,
    role: &str,
) -> Result<Arc<dyn Connection>> {
    let location = expand_variables(written).map_err(|error| written.blame(error))?;
    let location = without_driver(location);
    let connection: Result<Arc<dyn Connection>> = match location.split_once("://") {
        // The engine's own catalog is read in the engine's session, so its rows stay there.
        Some(_) if engine_url(config)?.as_ref() == Some(&location) => {
            spark::shared(&location).and_then(spark::catalog)
        }
        Some(("sc" | "databricks", _)) => spark::open(&location).and_then(spark::catalog),
        Some((scheme, _)) if scheme.starts_with("jdbc:") => {
            spark::jdbc(required_cluster(config, written)?, &location)
        }
        Some((scheme, _)) if storage::SCHEMES.contains(&scheme) && !has_spark_engine(config)? => {
            file::connect_to_storage(&location)
        }
        Some((scheme, _)) if CLUSTER_SCHEMES.contains(&scheme) => {
            spark::paths(required_cluster(config, written)?, &location)
        }
        Some(("postgres" | "postgresql", _)) => Url::parse(&location).and_then(postgres::connect),
        Some(("mongodb" | "mongodb+srv", _)) => {
            Url::parse(&location).and_then(|url| mongodb::connect(&location, url))
        }
        Some(("mysql" | "mariadb", _)) => Url::parse(&location).and_then(mysql::connect),
        Some((scheme, _)) => Err(written.blame(unknown_scheme(scheme))),
        None => open_path(config, written, &location),
    };
    connection.map_err(|error| error.within(role))
}

/// Drops the driver that SQLAlchemy names in a scheme, as in `postgresql+psycopg2://`.
fn without_driver(location: String) -> String {
    if let Some((scheme, rest)) = location.split_once("://")
        && let Some((server @ ("postgres" | "postgresql" | "mysql" | "mariadb"), driver)) = scheme.split_once('+')
        // These ask for something of the connection, and name no driver.
        && !["ssl", "tls", "srv"].contains(&driver)
    {
        return format!("{server}://{rest}");
    }
    location
}

fn unknown_scheme(scheme: &str) -> Error {
    const HELP: &str = "use postgres://…, mysql://…, mongodb://…, s3://…, databricks://…, sc://…, \
                        or the path of a folder, a data file, or a SQLite or DuckDB file";
    // Only a plain word is quoted, since anything else before a `://` may be a login.
    let is_a_word = scheme
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '+');
    let named = if is_a_word {
        format!(" `{scheme}`")
    } else {
        String::new()
    };
    Error::new(format!("unknown kind of location{named}")).help(HELP)
}

/// Opens a location that is not a URL: a database file, a data file or a folder.
///
/// `location` is `written` with its variables expanded.
fn open_path(
    config: &Config,
    written: &Located<String>,
    location: &str,
) -> Result<Arc<dyn Connection>> {
    let path = config.folder.join(location);
    // Text that is no URL and names no file may be a login in another tool's spelling, such as
    // `user/password@host`. So neither of these errors quotes it, nor the value of a variable.
    if !path.exists() {
        if location.contains(['@', ':', '=']) {
            let error = written.error("there is no such file, and this is not a URL");
            return Err(error.help("a connection is written as postgres://user@host/database"));
        }
        if location != written.value {
            return Err(written.error(format!(
                "`{written}` names no file or folder, and is not a URL"
            )));
        }
    }
    embedded::connect(&path).unwrap_or_else(|| file::connect(path))
}

/// Replaces each `${NAME}` with the value of that environment variable, which must not be empty.
fn expand_variables(written: &str) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = written;
    while let Some((before, after)) = rest.split_once("${") {
        let Some((name, after)) = after.split_once('}') else {
            return Err(Error::new("`${` has no closing `}`"));
        };
        let value = std::env::var(name).unwrap_or_default();
        if value.is_empty() {
            return Err(Error::new(format!(
                "the environment variable {name} is not set, or is empty"
            )));
        }
        expanded += before;
        expanded += &value;
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scheme_that_may_be_a_login_is_not_quoted() {
        assert!(unknown_scheme("oracle").to_string().contains("`oracle`"));
        assert!(
            !unknown_scheme("me:hunter2@x")
                .to_string()
                .contains("hunter2")
        );
    }

    #[test]
    fn only_a_dollar_with_braces_is_a_variable() {
        assert_eq!(expand_variables("a$b{c}").unwrap(), "a$b{c}");
        assert!(expand_variables("a${b").is_err());
    }
}
