//! The server's certificate, which can be read again while it runs.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rustls::{
    ServerConfig,
    pki_types::{PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

use crate::{
    Error, Result,
    adapters::{certificates::read_certificates, import::read_text},
    system::{http::crypto_provider, mutex::locked},
};

pub(crate) struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    current: Mutex<TlsAcceptor>,
}

impl Tls {
    pub(crate) fn load(certificate: PathBuf, key: PathBuf) -> Result<Self> {
        let current = acceptor(&certificate, &key)?.into();
        Ok(Self { certificate, key, current })
    }

    /// After an error, the certificate that it had stays. Open connections keep theirs.
    pub(super) fn reload(&self) -> Result<()> {
        acceptor(&self.certificate, &self.key).map(|new| *locked(&self.current) = new)
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        locked(&self.current).clone()
    }
}

fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = read_certificates(certificate).map_err(|cause| cause.within("--tls-cert"))?;
    let private = PrivateKeyDer::from_pem_slice(
        read_text(key).map_err(|cause| cause.within("--tls-key"))?.as_bytes(),
    )
    .map_err(|_| {
        Error::invalid(format!(
            "--tls-key: {} has no unencrypted private key in PEM",
            key.display()
        ))
    })?;
    let config = ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions();
    let config = config.and_then(|it| it.with_no_client_auth().with_single_cert(chain, private));
    let config = config.map_err(|cause| {
        Error::invalid(format!(
            "--tls-key is of an unsupported kind, or does not go with the first certificate of --tls-cert: {cause}"
        ))
    })?;
    Ok(Arc::new(config).into())
}
