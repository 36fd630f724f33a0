//! A file that is only ever read, on a disk that may have bad sectors.

use std::{
    cell::OnceCell,
    fs::File,
    io::{self, ErrorKind},
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use crate::{Result, error::Doing};

const PAGE_BYTES: usize = 4096;

pub(super) type Extent = Range<usize>;

pub(super) struct Evidence {
    file: File,
    path: PathBuf,
    pub bytes: usize,
    failure: OnceCell<io::Error>,
}

impl Evidence {
    /// `None` if there is no such file.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        let action = format!("read {}", path.display());
        let bytes = match path.metadata() {
            Ok(metadata) if metadata.is_file() => metadata.len() as usize,
            Err(cause)
                if ![ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&cause.kind()) =>
            {
                return Err(cause).doing(action);
            }
            _ => return Ok(None),
        };
        let file = File::open(path).doing(action)?;
        Ok(Some(Self { file, path: path.into(), bytes, failure: OnceCell::new() }))
    }

    /// A page that cannot be read comes back as zeros, which no check lets through.
    pub(super) fn read(&self, extent: Extent) -> Vec<u8> {
        let mut bytes = vec![0; extent.len()];
        if self.file.read_exact_at(&mut bytes, extent.start as u64).is_err() {
            for (offset, page) in extent.step_by(PAGE_BYTES).zip(bytes.chunks_mut(PAGE_BYTES)) {
                if let Err(cause) = self.file.read_exact_at(page, offset as u64) {
                    page.fill(0);
                    self.failure.get_or_init(|| cause);
                }
            }
        }
        bytes
    }

    pub(super) fn read_all(&self, extents: &[Extent]) -> Vec<u8> {
        extents.iter().map(|extent| self.read(extent.clone())).collect::<Vec<_>>().concat()
    }

    pub(super) fn read_whole(&self) -> Vec<u8> {
        self.read(0..self.bytes)
    }

    pub(super) fn failure(&self) -> Option<String> {
        let cause = self.failure.get()?;
        Some(format!("Part of {} could not be read: {cause}.", self.path.display()))
    }
}
