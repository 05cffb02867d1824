//! What a `databricks://` URL says.

use std::net::IpAddr;

use crate::base::{Error, Result, secrets};
use crate::connect::url::Url;

const FORM: &str =
    "write databricks://HOST/WAREHOUSE_ID?catalog=…&schema=…, and set DATABRICKS_TOKEN";

#[derive(Debug, PartialEq)]
pub struct Address {
    /// The URL with no parameters.
    pub label: String,
    /// The URL of the API's statements.
    pub endpoint: String,
    pub warehouse_id: String,
    pub catalog: Option<String>,
    pub schema: Option<String>,
}

/// Whether `host` is this machine, the only one that is spoken to without TLS.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

impl Address {
    pub fn parse(text: &str) -> Result<Address> {
        // People copy the warehouse's whole HTTP path.
        let url = Url::parse(&text.replacen("/sql/1.0/warehouses/", "/", 1))?;
        let has_secret = url
            .parameters
            .iter()
            .any(|(name, _)| secrets::is_secret_parameter(name));
        if url.user.is_some() || url.password.is_some() || has_secret {
            return Err(Error::new("the URL of a warehouse takes no login").help(FORM));
        }
        let known = ["catalog", "schema"];
        if let Some((name, _)) = url
            .parameters
            .iter()
            .find(|(name, _)| !known.contains(&name.as_str()))
        {
            return Err(url.unsupported(name, known));
        }
        let ([(host, port)], Some(id)) = (&url.hosts[..], &url.database) else {
            return Err(Error::new("the URL does not name one host and a warehouse").help(FORM));
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.:_".contains(c);
        if host.is_empty() || !host.chars().chain(id.chars()).all(is_plain) {
            return Err(Error::new("the URL's host or warehouse is malformed").help(FORM));
        }
        let scheme = if is_loopback(host) { "http" } else { "https" };
        let mut authority = if host.contains(':') {
            format!("[{host}]")
        } else {
            host.to_lowercase()
        };
        if !port.is_empty() {
            authority = format!("{authority}:{port}");
        }
        let parameter = |wanted: &str| {
            let last = url.parameters.iter().rfind(|(name, _)| name == wanted);
            last.map(|(_, value)| value.clone())
        };
        Ok(Address {
            label: format!("databricks://{authority}/{id}"),
            endpoint: format!("{scheme}://{authority}/api/2.0/sql/statements"),
            warehouse_id: id.clone(),
            catalog: parameter("catalog"),
            schema: parameter("schema"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn only_this_machine_is_spoken_to_without_tls() {
        let endpoint = |url| Address::parse(url).unwrap().endpoint;
        assert!(endpoint("databricks://a.example/1f").starts_with("https://a.example/api/"));
        assert!(endpoint("databricks://127.0.0.1.example/1f").starts_with("https:"));
        assert!(endpoint("databricks://[::1]:8/1f").starts_with("http://[::1]:8/"));
    }

    #[test]
    fn the_http_path_may_stand_for_the_id() {
        assert_eq!(
            Address::parse("databricks://a/sql/1.0/warehouses/1f?schema=s").unwrap(),
            Address::parse("databricks://a/1f?schema=s").unwrap()
        );
    }

    #[test]
    fn a_token_in_the_url_is_refused_and_not_quoted() {
        for url in [
            "databricks://token:hunter2@a/1f",
            "databricks://a/1f?access_token=hunter2",
        ] {
            assert!(
                !Address::parse(url)
                    .unwrap_err()
                    .to_string()
                    .contains("hunter2")
            );
        }
    }
}
