//! TLS with the three levels of checking that libpq's `sslmode` offers: none, the certificate's
//! authority, or its authority and the host's name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pkcs8::{EncryptedPrivateKeyInfoRef, SecretDocument};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature,
    verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use x509_cert::Certificate;
use x509_cert::crl::CertificateList;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::{rfc4519::CN, rfc5280::ID_CE_SUBJECT_ALT_NAME};

use crate::base::{Error, Result};

/// Chooses the cryptography provider of rustls. Call it before any driver starts TLS.
///
/// A build with Spark has two providers, and rustls panics if none was chosen.
pub fn choose_provider() {
    // It fails only if one is chosen already.
    _ = aws_lc_rs::default_provider().install_default();
}

/// Where the trusted certificate authorities come from.
pub enum Roots {
    System,
    File(PathBuf),
}

impl Roots {
    fn load(&self, revoked: &[PathBuf], provider: &Arc<CryptoProvider>) -> Result<Trusted> {
        let certificates = match self {
            Roots::System => rustls_native_certs::load_native_certs().certs,
            Roots::File(path) => read_all(path, "certificate")?,
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().cloned());
        let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone())
            .with_crls(read_revocation_lists(revoked)?)
            .enforce_revocation_expiration();
        Ok(Trusted {
            verifier: verifier
                .build()
                .map_err(|cause| Error::new(format!("TLS: {cause}")))?,
            // Only the library can tell whether one is revoked.
            accepted_as_they_are: if revoked.is_empty() {
                certificates
            } else {
                Vec::new()
            },
        })
    }
}

/// Fails if an authority has two lists, since the library would consult only the first.
fn read_revocation_lists(paths: &[PathBuf]) -> Result<Vec<CertificateRevocationListDer<'static>>> {
    let (mut lists, mut issuers) = (Vec::new(), Vec::new());
    for path in paths {
        for list in read_all::<CertificateRevocationListDer>(path, "list of revoked certificates")?
        {
            if lists.contains(&list) {
                continue;
            }
            let parsed = CertificateList::from_der(&list).map_err(|_| {
                Error::file(path, "this is no list of revoked certificates in version 2")
                    .help("`openssl ca -gencrl` writes one once `crlnumber` is set")
            })?;
            let issuer = parsed.tbs_cert_list.issuer;
            if issuers.contains(&issuer) {
                let cause = format!("{issuer} has a second list of revoked certificates here");
                return Err(Error::file(path, cause).help("keep only its newest list"));
            }
            issuers.push(issuer);
            lists.push(list);
        }
    }
    Ok(lists)
}

/// Why a driver that makes its own checks refused a certificate which the server's own client may accept.
#[derive(Debug, PartialEq)]
pub enum CertificateFault {
    OtherName,
    IsAuthority,
    UnknownSigner,
}

impl CertificateFault {
    pub const IS_AUTHORITY: &str =
        "the server's certificate is marked as an authority's, so it cannot be verified";

    /// Such drivers pass on nothing but the text of the error.
    pub fn of(cause: &str) -> Option<CertificateFault> {
        if cause.contains("certificate not valid for name") {
            Some(CertificateFault::OtherName)
        } else if cause.contains("CaUsedAsEndEntity") {
            Some(CertificateFault::IsAuthority)
        } else if cause.contains("UnknownIssuer") || cause.contains("BadSignature") {
            Some(CertificateFault::UnknownSigner)
        } else {
            None
        }
    }
}

#[derive(Debug)]
struct Trusted {
    verifier: Arc<WebPkiServerVerifier>,
    accepted_as_they_are: Vec<CertificateDer<'static>>,
}

/// How the client identifies itself.
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub key_password: Option<String>,
}

impl Identity {
    fn private_key(&self) -> Result<PrivateKeyDer<'static>> {
        if let Ok(key) = PrivateKeyDer::from_pem_file(&self.key) {
            return Ok(key);
        }
        let pem =
            std::fs::read_to_string(&self.key).map_err(|cause| Error::file(&self.key, cause))?;
        let decrypted = self.key_password.as_ref().and_then(|password| {
            let (_, encrypted) = SecretDocument::from_pem(&pem).ok()?;
            encrypted
                .decode_msg::<EncryptedPrivateKeyInfoRef>()
                .ok()?
                .decrypt(password)
                .ok()
        });
        match decrypted {
            Some(key) => Ok(PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into())),
            None => Err(Error::file(&self.key, "no PEM key could be read").help(
                "an encrypted key needs its `sslpassword`, and has to be in PKCS #8, as `openssl pkcs8 -topk8` writes it",
            )),
        }
    }
}

/// How a connection checks the server, and how the client identifies itself.
pub struct Tls {
    /// With `None`, any certificate is accepted: the connection is private, but the server is not
    /// identified.
    pub roots: Option<Roots>,
    /// Whether the certificate has to name the host. This has no effect without `roots`.
    pub check_name: bool,
    /// Whether to refuse TLS 1.2. Older versions are never spoken.
    pub needs_tls_1_3: bool,
    /// The files that list revoked certificates. They have no effect without `roots`.
    pub revoked: Vec<PathBuf>,
    pub identity: Option<Identity>,
}

impl Tls {
    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let load = |roots: &Roots| roots.load(&self.revoked, &provider);
        let verifier = Verifier {
            roots: self.roots.as_ref().map(load).transpose()?,
            check_name: self.check_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let versions = if self.needs_tls_1_3 {
            &[&rustls::version::TLS13]
        } else {
            rustls::DEFAULT_VERSIONS
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)
            .map_err(|cause| Error::new(format!("TLS: {cause}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some(identity) = &self.identity else {
            return Ok(builder.with_no_client_auth());
        };
        builder
            .with_client_auth_cert(
                read_all(&identity.certificate, "certificate")?,
                identity.private_key()?,
            )
            .map_err(|cause| Error::file(&identity.key, cause))
    }
}

/// Reads every object of one kind from a PEM file, which must hold at least one.
fn read_all<T: PemObject>(path: &Path, kind: &str) -> Result<Vec<T>> {
    let parsed: Result<Vec<_>, _> = T::pem_file_iter(path).and_then(Iterator::collect);
    let objects = parsed.map_err(|cause| Error::file(path, cause))?;
    if objects.is_empty() {
        return Err(Error::file(path, format!("the file holds no PEM {kind}")));
    }
    Ok(objects)
}

/// Checks a server's certificate as far as [`Tls`] asks.
///
/// With no `roots`, the handshake's signatures are not checked either. A certificate that nobody
/// vouches for proves nothing by signing, and old ones cannot even be parsed.
#[derive(Debug)]
struct Verifier {
    roots: Option<Trusted>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

fn check_dates(certificate: &CertificateDer, now: UnixTime) -> Result<(), CertificateError> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let validity = parsed.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    Ok(())
}

/// Whether the certificate lists no names, and its subject's common name is `host`. libpq accepts
/// that, and PostgreSQL's manual shows how to make just such a certificate.
fn has_only_common_name(certificate: &CertificateDer, host: &ServerName) -> bool {
    let Ok(parsed) = Certificate::from_der(certificate) else {
        return false;
    };
    let about = parsed.tbs_certificate;
    let lists_names = about
        .extensions
        .iter()
        .flatten()
        .any(|each| each.extn_id == ID_CE_SUBJECT_ALT_NAME);
    let mut attributes = about.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == CN);
    let is_host = |name: &[u8]| name.eq_ignore_ascii_case(host.to_str().as_bytes());
    !lists_names && common_name.is_some_and(|name| is_host(name.value.value()))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            if roots.accepted_as_they_are.contains(certificate) {
                // A certificate that signed itself is mostly marked as an authority, and the library
                // lets no authority be a server.
                check_dates(certificate, now)?;
            } else {
                match roots
                    .verifier
                    .verify_server_cert(certificate, intermediates, name, &[], now)
                {
                    // The library checks the name last. Whether that matters is decided below.
                    Ok(_)
                    | Err(rustls::Error::InvalidCertificate(
                        CertificateError::NotValidForName
                        | CertificateError::NotValidForNameContext { .. },
                    )) => {}
                    Err(error) => return Err(error),
                }
            }
            if self.check_name && !has_only_common_name(certificate, name) {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.roots {
            Some(_) => verify_tls12_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.roots {
            Some(_) => verify_tls13_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
