//! The parameters of a MySQL URL, in the client's own spelling or in SQLAlchemy's and Prisma's.

use std::fs::File;
use std::path::PathBuf;

use mysql_async::{ClientIdentity, SslOpts};

use crate::base::{Error, Located, Result};
use crate::config::section::choose;
use crate::connect::url::Url;

/// The modes of TLS, from the one that checks least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disabled,
    Preferred,
    Required,
    VerifyAuthority,
    VerifyIdentity,
}

const MODES: [(&str, Mode); 5] = [
    ("DISABLED", Mode::Disabled),
    ("PREFERRED", Mode::Preferred),
    ("REQUIRED", Mode::Required),
    ("VERIFY_CA", Mode::VerifyAuthority),
    ("VERIFY_IDENTITY", Mode::VerifyIdentity),
];

const KNOWN: [&str; 5] = ["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket"];

/// These change neither what is read nor who can read it. All text comes as utf8mb4 in any case.
const HARMLESS: [&str; 15] = [
    "compress",
    "binary-prefix",
    "read-timeout",
    "write-timeout",
    "get-server-public-key",
    "max-connection-lifetime",
    "max-idle-connection-lifetime",
    "charset",
    "use-unicode",
    "autocommit",
    "connect-timeout",
    "connection-limit",
    "pool-timeout",
    "socket-timeout",
    "statement-cache-size",
];

#[derive(Default)]
pub struct Parameters {
    /// The strictest that any parameter asks for.
    mode: Option<Mode>,
    authority: Option<PathBuf>,
    is_name_unchecked: bool,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    pub socket: Option<String>,
}

/// How a connection uses TLS.
pub struct TlsChoice {
    /// `None` if the connection is not to be encrypted.
    pub options: Option<SslOpts>,
    /// Whether to connect without TLS if the server has none that can be used.
    pub allows_plain: bool,
    /// Whether the certificate may have been made for another name than the host's.
    pub allows_other_name: bool,
}

impl Parameters {
    pub fn of(url: &Url) -> Result<Parameters> {
        let (mut found, mut needs_tls) = (Parameters::default(), false);
        for (written, value) in &url.parameters {
            let name = written.to_lowercase().replace('_', "-");
            let mut mode = None;
            match (name.as_str(), value.to_lowercase().as_str()) {
                ("ssl-mode" | "sslmode", _) => {
                    mode = Some(choose(
                        &Located::nowhere(value.to_uppercase()),
                        "ssl-mode",
                        &MODES,
                    )?);
                }
                // To Prisma, `sslcert` is the authority's certificate.
                ("ssl-ca" | "sslcert", _) => found.authority = Some(value.into()),
                ("ssl-cert", _) => found.certificate = Some(value.into()),
                ("ssl-key", _) => found.key = Some(value.into()),
                ("socket" | "unix-socket", _) => found.socket = Some(value.clone()),
                ("ssl-disabled", "true") => mode = Some(Mode::Disabled),
                ("ssl", "true") => needs_tls = true,
                ("sslaccept", "accept_invalid_certs") => mode = Some(Mode::Required),
                ("ssl-verify-cert" | "ssl-verify-identity" | "ssl-check-hostname", "true")
                | ("sslaccept", "strict") => mode = Some(Mode::VerifyIdentity),
                ("ssl-verify-identity" | "ssl-check-hostname", "false") => {
                    found.is_name_unchecked = true;
                }
                ("ssl-disabled" | "ssl-verify-cert", "false") => {}
                _ if HARMLESS.contains(&name.as_str()) => {}
                _ => return Err(url.unsupported(written, KNOWN)),
            }
            found.mode = found.mode.max(mode);
        }
        // This comes last, so that it takes nothing from the checks that an authority implies.
        if needs_tls {
            found.mode = Some(found.mode().max(Mode::Required));
        }
        Ok(found)
    }

    fn mode(&self) -> Mode {
        match (self.mode, &self.authority) {
            (None, None) => Mode::Preferred,
            // Most clients that take an authority alone check the name too.
            (None, Some(_)) if !self.is_name_unchecked => Mode::VerifyIdentity,
            // An authority asks for a check, which is not dropped.
            (None | Some(Mode::Preferred | Mode::Required), Some(_)) => Mode::VerifyAuthority,
            (Some(mode), _) => mode,
        }
    }

    pub fn tls(&self) -> Result<TlsChoice> {
        let mode = self.mode();
        if mode == Mode::VerifyAuthority && self.authority.is_none() {
            return Err(Error::new("VERIFY_CA needs a certificate authority")
                .help("set ssl-ca to its file"));
        }
        if self.certificate.is_some() != self.key.is_some() {
            return Err(Error::new("ssl-cert and ssl-key go together")
                .help("set both, to the same file if it has both"));
        }
        let identity = self.certificate.clone().zip(self.key.clone());
        let identity =
            identity.map(|(certificate, key)| ClientIdentity::new(certificate.into(), key.into()));
        let options = SslOpts::default()
            .with_root_certs(self.authority.iter().cloned().map(Into::into).collect())
            .with_disable_built_in_roots(self.authority.is_some())
            .with_client_identity(identity)
            .with_danger_accept_invalid_certs(mode < Mode::VerifyAuthority);
        let is_encrypted = mode != Mode::Disabled && self.socket.is_none();
        if is_encrypted {
            // The driver's own error would not name the file.
            for path in [&self.authority, &self.certificate, &self.key]
                .into_iter()
                .flatten()
            {
                File::open(path).map_err(|cause| Error::file(path, cause))?;
            }
        }
        Ok(TlsChoice {
            options: is_encrypted.then_some(options),
            allows_plain: mode == Mode::Preferred,
            allows_other_name: mode == Mode::VerifyAuthority,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(query: &str) -> Result<Mode> {
        let url = Url::parse(&format!("mysql://host/db?{query}")).unwrap();
        Parameters::of(&url).map(|parameters| parameters.mode())
    }

    #[test]
    fn the_strictest_of_any_spelling_counts() {
        assert_eq!(mode("charset=utf8mb4").unwrap(), Mode::Preferred);
        assert_eq!(mode("ssl=true&ssl_ca=a.pem").unwrap(), Mode::VerifyIdentity);
        assert_eq!(
            mode("sslaccept=strict&ssl-mode=required").unwrap(),
            Mode::VerifyIdentity
        );
        assert_eq!(mode("ssl_disabled=True&ssl=true").unwrap(), Mode::Required);
        for query in ["ssl-mode=REQUIRED", "ssl_check_hostname=false"] {
            let with_authority = mode(&format!("ssl-ca=a.pem&{query}"));
            assert_eq!(with_authority.unwrap(), Mode::VerifyAuthority);
        }
    }

    #[test]
    fn what_is_not_known_is_refused() {
        for query in [
            "ssl-crl=a",
            "ssl_verify_cert=1x",
            "sslidentity=a.p12",
            "ssl-mode=most",
        ] {
            assert!(mode(query).is_err(), "{query}");
        }
    }
}
