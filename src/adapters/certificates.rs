//! Certificates in PEM files.

use std::path::Path;

use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::import::read_text;
use crate::{Error, Result};

/// There is at least one.
pub(crate) fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found =
        CertificateDer::pem_slice_iter(read_text(path)?.as_bytes()).collect::<Result<Vec<_>, _>>();
    let found = found.ok().filter(|all| !all.is_empty());
    found.ok_or_else(|| {
        Error::invalid(format!("{} has no certificate in PEM, or a damaged one", path.display()))
    })
}
