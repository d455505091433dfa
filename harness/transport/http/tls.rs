//! TLS, and which certificates are trusted.

use std::{
    io,
    path::Path,
    sync::{Arc, LazyLock},
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{
        CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
    },
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_rustls::TlsConnector;

use super::{Failure, Socket};
use crate::transport::ConnectError;

/// Made only when a certificate is first checked: most runs use no TLS. `None` on a system without roots.
static PLATFORM: LazyLock<Option<rustls_platform_verifier::Verifier>> =
    LazyLock::new(|| rustls_platform_verifier::Verifier::new(provider()).ok());

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, which no server demands")]
    Arc::new(ring::default_provider())
}

pub struct Trust(TlsConnector);

impl Trust {
    pub fn new(ca_cert: Option<&Path>, insecure: bool) -> Result<Self, ConnectError> {
        let provider = provider();
        let given = ca_cert.map(read_certificates).transpose()?.unwrap_or_default();
        let verifier = Verifier { given, insecure, algorithms: provider.signature_verification_algorithms };
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self(Arc::new(config).into()))
    }

    pub(super) async fn secure(&self, host: &str, socket: Socket) -> Result<Socket, Failure> {
        let name = ServerName::try_from(host.to_owned()).map_err(|error| Failure::Tls(error.to_string()))?;
        Ok(Box::new(self.0.connect(name, socket).await.map_err(classify)?))
    }
}

fn classify(error: io::Error) -> Failure {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_))) => {
            Failure::Certificate("it is self-signed, or its issuer is unknown".into())
        }
        Some(Error::InvalidCertificate(cause)) => Failure::Certificate(cause.to_string()),
        Some(Error::InvalidMessage(_)) => Failure::NotTls,
        _ => Failure::Tls(error.to_string()),
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, ConnectError> {
    let unusable = |cause: String| {
        ConnectError::new(
            format!("cannot use the certificate file {}: {cause}", path.display()),
            "Give --ca-cert a PEM file with at least one `BEGIN CERTIFICATE` block.",
        )
    };
    let file = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    let pem = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file);
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(unusable("it holds no readable certificate".into())),
    }
}

#[derive(Debug)]
struct Verifier {
    given: Vec<CertificateDer<'static>>,
    insecure: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Checks a chain against the certificates of `--ca-cert` alone, in the same way on every system.
    fn verify_by_given(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.given.iter().map(|der| der[..].into()));
        let parsed = ParsedCertificate::try_from(end_entity)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            // `openssl req -x509` marks its certificate as a CA's, which webpki refuses from a server.
            // The user vouched for this very certificate, and its dates have been checked by now.
            Err(Error::InvalidCertificate(CertificateError::Other(_))) if self.given.contains(end_entity) => {
            }
            chain => chain?,
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        if !self.given.is_empty() {
            match self.verify_by_given(end_entity, intermediates, name, now) {
                Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {}
                verdict => return verdict,
            }
        }
        let platform = PLATFORM.as_ref().ok_or(CertificateError::UnknownIssuer)?;
        platform.verify_server_cert(end_entity, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
