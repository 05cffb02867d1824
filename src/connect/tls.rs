//! TLS with the three levels of checking that libpq's `sslmode` offers: none, the certificate's
//! authority, or its authority and the host's name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use x509_cert::Certificate;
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
    fn load(&self) -> Result<Trusted> {
        let certificates = match self {
            Roots::System => rustls_native_certs::load_native_certs().certs,
            Roots::File(path) => read_certificates(path)?,
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().cloned());
        Ok(Trusted {
            store,
            certificates,
        })
    }
}

#[derive(Debug)]
struct Trusted {
    store: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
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
    /// The files of the client's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = Verifier {
            roots: self.roots.as_ref().map(Roots::load).transpose()?,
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
        let Some((certificate, key)) = &self.identity else {
            return Ok(builder.with_no_client_auth());
        };
        let private_key = PrivateKeyDer::from_pem_file(key)
            .map_err(|_| Error::file(key, "no unencrypted PEM key could be read"))?;
        builder
            .with_client_auth_cert(read_certificates(certificate)?, private_key)
            .map_err(|cause| Error::file(key, cause))
    }
}

/// Reads every certificate of a PEM file, which must hold at least one.
fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    let certificates = parsed.map_err(|cause| Error::file(path, cause))?;
    if certificates.is_empty() {
        return Err(Error::file(path, "the file holds no PEM certificate"));
    }
    Ok(certificates)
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
            if roots.certificates.contains(certificate) {
                // A certificate that signed itself is mostly marked as an authority, and the library
                // lets no authority be a server.
                check_dates(certificate, now)?;
            } else {
                let (store, algorithms) = (&roots.store, self.algorithms.all);
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    store,
                    intermediates,
                    now,
                    algorithms,
                )?;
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
