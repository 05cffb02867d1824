//! Which of libpq's options are honoured, ignored or refused, and other tools' spellings of them.

use std::collections::HashMap;

use crate::base::{Error, Result};
use crate::connect::quoted;
use crate::connect::url::Url;

pub type Parameters = HashMap<String, String>;

/// Each supported option, and the environment variable that can set it.
const SUPPORTED: [(&str, &str); 23] = [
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
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("require_auth", "PGREQUIREAUTH"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];

/// Options that are accepted and ignored, since they change neither what is read nor who can read
/// it.
const HARMLESS: [&str; 23] = [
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
    "ssl_max_protocol_version",
    "krbsrvname",
    "gsslib",
    "gssdelegation",
    "max_protocol_version",
    // SQLAlchemy's for asyncpg, and Prisma's for its pool.
    "prepared_statement_cache_size",
    "max_connection_lifetime",
    "connection_limit",
    "pool_timeout",
    "socket_timeout",
    "statement_cache_size",
    "max_idle_connection_lifetime",
    "pgbouncer",
];

/// Options that ask for a check which cannot be made. Each comes with its environment variable, and
/// with the values that ask for nothing.
const NOT_HONOURED: [(&str, &str, &[&str]); 3] = [
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", &["3.0"]),
];

/// The value of an environment variable, unless it is unset or empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Completes `given`, which `url` and its service gave, from the environment, under libpq's names.
///
/// # Errors
/// If an option is unknown, or asks for a check that cannot be made.
pub fn complete(mut given: Parameters, url: &Url) -> Result<Parameters> {
    given.retain(|_, value| !value.is_empty());
    for (name, variable_name, harmless) in NOT_HONOURED {
        let value = given.remove(name).or_else(|| variable(variable_name));
        if value.is_some_and(|value| !harmless.contains(&value.as_str())) {
            let cause = format!("`{name}` asks for a check that Proofload cannot make");
            return Err(Error::new(cause).help(format!("leave it out, and unset {variable_name}")));
        }
    }
    let needs_tls = given
        .remove("requiressl")
        .or_else(|| variable("PGREQUIRESSL"));
    let schema = given.remove("schema");
    respell(&mut given);

    let mut known: Vec<&str> = SUPPORTED.iter().map(|(name, _)| *name).collect();
    // No variable sets the key's password.
    known.push("sslpassword");
    known.extend(HARMLESS);
    if let Some(name) = given.keys().find(|name| !known.contains(&name.as_str())) {
        return Err(url.unsupported(name, known));
    }
    for (name, variable_name) in SUPPORTED {
        if let Some(value) = variable(variable_name) {
            given.entry(name.to_owned()).or_insert(value);
        }
    }
    if needs_tls.is_some_and(|value| value != "0") {
        raise_sslmode(&mut given, "require");
    }
    require_bound_scram(&mut given)?;
    if let Some(schema) = schema {
        // This is Prisma's. In `options`, a backslash escapes a space or itself.
        let path = quoted(&schema).replace('\\', "\\\\").replace(' ', "\\ ");
        *given.entry("options".to_owned()).or_default() += &format!(" -c search_path={path}");
    }
    Ok(given)
}

/// Honours `require_auth`, if it allows SCRAM. The driver does not tell how it logged in, but it can
/// be made to refuse every way except SCRAM that is bound to the TLS channel.
fn require_bound_scram(given: &mut Parameters) -> Result<()> {
    let Some(methods) = given.remove("require_auth") else {
        return Ok(());
    };
    let is_unbound = given
        .get("channel_binding")
        .is_some_and(|binding| !["prefer", "require"].contains(&binding.as_str()));
    if is_unbound || !allows_scram(&methods) {
        let cause = "`require_auth` can be checked only for scram-sha-256 with channel binding";
        return Err(Error::new(cause).help("allow those, or leave it out and unset PGREQUIREAUTH"));
    }
    given.insert("channel_binding".to_owned(), "require".to_owned());
    Ok(())
}

/// `methods` lists either those that are allowed or, each after a `!`, those that are not.
fn allows_scram(methods: &str) -> bool {
    const OTHERS: [&str; 6] = ["password", "md5", "gss", "sspi", "oauth", "none"];
    let forbids_another = |item: &str| {
        item.strip_prefix('!')
            .is_some_and(|method| OTHERS.contains(&method))
    };
    let items: Vec<&str> = methods.split(',').collect();
    if methods.contains('!') {
        items.into_iter().all(forbids_another)
    } else {
        items.contains(&"scram-sha-256")
    }
}

/// Turns what JDBC, asyncpg and Prisma say of TLS into libpq's options. A value that is not known
/// stays, and is refused.
fn respell(given: &mut Parameters) {
    for (name, value, mode) in [
        ("ssl", "false", "disable"),
        ("ssl", "disable", "disable"),
        ("ssl", "allow", "allow"),
        ("ssl", "prefer", "prefer"),
        ("ssl", "verify-ca", "verify-ca"),
        ("ssl", "true", "require"),
        ("ssl", "require", "require"),
        ("ssl", "verify-full", "verify-full"),
        ("sslaccept", "accept_invalid_certs", "prefer"),
        ("sslaccept", "strict", "verify-full"),
    ] {
        if given.get(name).is_some_and(|own| own == value) {
            given.remove(name);
            raise_sslmode(given, mode);
        }
    }
}

/// Sets `sslmode` to `least`, unless it, or else its variable, asks for more already.
fn raise_sslmode(given: &mut Parameters, least: &str) {
    const RISING: [&str; 6] = [
        "disable",
        "allow",
        "prefer",
        "require",
        "verify-ca",
        "verify-full",
    ];
    // A mode that is not known ranks highest, so that it stays and is refused.
    let rank = |mode: &str| {
        RISING
            .iter()
            .position(|known| *known == mode)
            .unwrap_or(RISING.len())
    };
    let present = given
        .get("sslmode")
        .cloned()
        .or_else(|| variable("PGSSLMODE"));
    let mode = present.filter(|present| rank(present) > rank(least));
    given.insert("sslmode".to_owned(), mode.unwrap_or(least.to_owned()));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(query: &str) -> Result<Parameters> {
        let url = Url::parse(&format!("postgres://host/db?{query}")).unwrap();
        complete(url.parameters.iter().cloned().collect(), &url)
    }

    #[test]
    fn of_two_spellings_the_stricter_counts() {
        for (query, mode) in [
            ("ssl=true", "require"),
            ("requiressl=1&sslmode=prefer", "require"),
            ("ssl=false&sslmode=verify-ca", "verify-ca"),
            ("sslaccept=strict&sslmode=require", "verify-full"),
        ] {
            assert_eq!(completed(query).unwrap()["sslmode"], mode, "{query}");
        }
    }

    #[test]
    fn what_asks_for_more_security_is_never_dropped() {
        for query in [
            "gssencmode=require",
            "require_auth=md5",
            "require_auth=!md5,!scram-sha-256",
            "require_auth=!SCRAM-SHA-256",
            "require_auth=scram-sha-256&channel_binding=disable",
            "requirepeer=a",
            "ssl=maybe",
            "sslidentity=a",
        ] {
            assert!(completed(query).is_err(), "{query}");
        }
        assert!(completed("gssencmode=prefer&connection_limit=5").is_ok());
        for methods in ["scram-sha-256", "md5,scram-sha-256", "!password,!none"] {
            let options = completed(&format!("require_auth={methods}")).unwrap();
            assert_eq!(options["channel_binding"], "require", "{methods}");
        }
    }
}
