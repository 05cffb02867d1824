//! A database URL, taken apart and decoded.

use percent_encoding::percent_decode_str;

use crate::base::{Error, Result, UrlParts, secrets};

/// The parts of a database URL, with escapes such as `%40` decoded.
pub struct Url {
    pub user: Option<String>,
    pub password: Option<String>,
    /// Each host with its port. Either is empty where it was left out.
    pub hosts: Vec<(String, String)>,
    pub database: Option<String>,
    pub parameters: Vec<(String, String)>,
}

impl Url {
    /// The error for the parameter `name`, which is not among `known`.
    pub fn unsupported<'a>(&self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        let follows_secret = self
            .parameters
            .iter()
            .take_while(|(given, _)| given != name)
            .any(|(earlier, _)| secrets::is_secret_parameter(earlier));
        // In `password=a&b=c`, `b` may be part of the password, so it is not quoted.
        let cause = if follows_secret {
            "a connection parameter after the password is not supported \
             (in a password, write & as %26)"
                .to_owned()
        } else {
            format!("the connection parameter `{name}` is not supported")
        };
        Error::unknown(cause, name, known)
    }

    /// Splits and decodes `url`. No error quotes it, since it may hold a password.
    pub fn parse(url: &str) -> Result<Url> {
        let parts = UrlParts::split(url).map_err(malformed)?;
        let mut hosts = Vec::new();
        for (host, port) in parts.hosts_and_ports() {
            // An IPv6 address stands in square brackets.
            hosts.push((decode(host.trim_matches(['[', ']']))?, port.to_owned()));
        }
        let mut parameters = Vec::new();
        for (name, value) in &parts.parameters {
            parameters.push((decode(name)?, decode(value)?));
        }
        Ok(Url {
            user: decode_optional(parts.user)?,
            password: decode_optional(parts.password)?,
            hosts,
            database: decode_optional(parts.database)?,
            parameters,
        })
    }
}

/// The error for a malformed URL. `cause` completes the sentence "the URL …".
fn malformed(cause: &str) -> Error {
    Error::new(format!("the URL {cause}"))
        .help("in a user or password, write @ as %40, / as %2F, ? as %3F and % as %25")
}

fn decode(part: &str) -> Result<String> {
    percent_decode_str(part)
        .decode_utf8()
        .map(String::from)
        .map_err(|_| malformed("is not UTF-8"))
}

/// Decodes a part that may be left out. An empty part counts as left out.
fn decode_optional(part: Option<&str>) -> Result<Option<String>> {
    match part {
        None | Some("") => Ok(None),
        Some(part) => decode(part).map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn parts_are_decoded() {
        let url = Url::parse("mysql://me%40corp:@[::1]:3307/shop?a=1&a=x%26y").unwrap();
        assert_eq!(url.user.as_deref(), Some("me@corp"));
        assert_eq!(url.password, None);
        assert_eq!(url.hosts, [("::1".to_owned(), "3307".to_owned())]);
        assert_eq!(
            url.parameters.last(),
            Some(&("a".to_owned(), "x&y".to_owned()))
        );
    }

    #[test]
    fn a_bad_port_is_an_error_that_does_not_quote_the_url() {
        for url in [
            "mysql://me:hunter2/shop",
            "mysql://me:hunter2@host:65536/shop",
        ] {
            let message = Url::parse(url).err().unwrap().to_string();
            assert!(message.contains("has a port that is not a number"));
            assert!(!message.contains("hunter2"));
        }
    }
}
