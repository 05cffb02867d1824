//! Splitting a database URL. Such a URL may list several hosts or none, which URL libraries refuse.
//!
//! Connecting and masking both split a URL here, so they cannot disagree on which part is the
//! password.

use std::fmt;

/// The parts of `scheme://user:password@hosts/database?name=value&…`, still percent-encoded.
#[derive(Debug, PartialEq)]
pub struct UrlParts<'a> {
    pub scheme: &'a str,
    pub user: Option<&'a str>,
    pub password: Option<&'a str>,
    /// The hosts, separated by commas, each with its port if it has one.
    pub hosts: &'a str,
    pub database: Option<&'a str>,
    pub parameters: Vec<(&'a str, &'a str)>,
}

impl<'a> UrlParts<'a> {
    /// Splits `url` into its parts.
    ///
    /// # Errors
    /// If the URL is malformed. The error completes the sentence "the URL …". It never quotes the
    /// URL, since a password with an unescaped `/` or `?` could be in any part of it.
    pub fn split(url: &'a str) -> Result<UrlParts<'a>, &'static str> {
        let (scheme, rest) = url.split_once("://").ok_or("has no scheme")?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = split_off(rest, '/');
        let (user, password, hosts) = match authority.rsplit_once('@') {
            Some((login, hosts)) => {
                let (user, password) = split_off(login, ':');
                (Some(user), password, hosts)
            }
            None => (None, None, authority),
        };
        let parameters = split_parameters(query)?;
        // In `me:12?a=b@host`, what looks like a port and a parameter is a password.
        let login_may_be_cut =
            user.is_none() && database.is_none() && hosts.contains(':') && query.contains('@');
        if login_may_be_cut || database.is_some_and(|database| database.contains('@')) {
            return Err("has an @ after its host");
        }
        let parts = UrlParts {
            scheme,
            user,
            password,
            hosts,
            database,
            parameters,
        };
        if parts
            .hosts_and_ports()
            .any(|(_, port)| !port.is_empty() && port.parse::<u16>().is_err())
        {
            return Err("has a port that is not a number");
        }
        Ok(parts)
    }

    /// Each host with its port. A port that was left out is empty.
    pub fn hosts_and_ports(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.hosts
            .split(',')
            .filter(|host| !host.is_empty())
            .map(|host| match host.rsplit_once(':') {
                // The colons of `[::1]` belong to the address.
                Some((name, port)) if !port.ends_with(']') => (name, port),
                _ => (host, ""),
            })
    }
}

/// Splits `name=value&…` into names and values.
fn split_parameters(query: &str) -> Result<Vec<(&str, &str)>, &'static str> {
    let mut parameters = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some((name, value)) if !name.contains('@') => parameters.push((name, value)),
            _ => return Err("has a parameter that is not name=value"),
        }
    }
    Ok(parameters)
}

/// The text before the first `separator`, and the text after it if there is one.
fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    match text.split_once(separator) {
        Some((before, after)) => (before, Some(after)),
        None => (text, None),
    }
}

impl fmt::Display for UrlParts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://", self.scheme)?;
        match (self.user, self.password) {
            (Some(user), Some(password)) => write!(f, "{user}:{password}@")?,
            (Some(user), None) => write!(f, "{user}@")?,
            (None, _) => {}
        }
        f.write_str(self.hosts)?;
        if let Some(database) = self.database {
            write!(f, "/{database}")?;
        }
        for (index, (name, value)) in self.parameters.iter().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            write!(f, "{separator}{name}={value}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::UrlParts;

    #[test]
    fn the_password_runs_from_the_first_colon_to_the_last_at_sign() {
        let parts = UrlParts::split("postgres://me@corp:a:b@c;d@one:1,[::1]/shop?x=y").unwrap();
        assert_eq!(
            (parts.user, parts.password),
            (Some("me@corp"), Some("a:b@c;d"))
        );
        assert_eq!(
            parts.hosts_and_ports().collect::<Vec<_>>(),
            [("one", "1"), ("[::1]", "")]
        );
    }

    #[test]
    fn a_url_is_written_back_as_it_was() {
        for url in [
            "mysql://",
            "mysql://me@host/",
            "postgres://me:pw@host:1/db?a=b&user=c@d",
            "postgres:///db",
        ] {
            assert_eq!(UrlParts::split(url).unwrap().to_string(), url);
        }
    }

    #[test]
    fn a_password_that_ends_the_authority_early_is_refused() {
        for url in [
            "postgres://me:12/x@host/db",
            "postgres://me:12?a=b@host",
            "postgres://me:x?y@host/db",
        ] {
            assert!(UrlParts::split(url).is_err(), "{url}");
        }
    }
}
