//! TLS to PostgreSQL. The server's certificate and name are always verified.

use std::{path::Path, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{adapters::certificates::read_certificates, system::http::crypto_provider};

/// With no file of root certificates, it trusts the public authorities.
pub(super) fn connector(root_cert: Option<&Path>) -> Result<MakeRustlsConnect, String> {
    let unusable = |cause: &dyn std::fmt::Display| format!("`sslrootcert` cannot be used: {cause}");
    let own = root_cert.map(read_certificates).transpose().map_err(|cause| unusable(&cause))?;
    let mut roots = RootCertStore::empty();
    match &own {
        Some(own) => drop(roots.add_parsable_certificates(own.clone())),
        None => roots.roots = webpki_roots::TLS_SERVER_ROOTS.into(),
    }
    let usual =
        WebPkiServerVerifier::builder_with_provider(roots.into(), crypto_provider()).build();
    let verifier = Verifier {
        usual: usual.map_err(|cause| unusable(&cause))?,
        pinned: own.unwrap_or_default(),
    };
    let config = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions();
    let config = config.map_err(|cause| cause.to_string())?.dangerous();
    Ok(MakeRustlsConnect::new(
        config.with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth(),
    ))
}

/// PostgreSQL's manual has a server use its self-signed certificate as the root too. The usual check
/// refuses that, so a certificate that is in the file byte for byte needs only the right name.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    pinned: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if !self.pinned.iter().any(|pinned| pinned == own) {
            return self.usual.verify_server_cert(own, chain, name, ocsp, now);
        }
        verify_server_name(&ParsedCertificate::try_from(own)?, name)
            .map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
