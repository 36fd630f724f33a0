//! Writing a file that holds a ledger's text: privately, whole or not at all, and never over the ledger.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Error, Result, engine::ledger::Dir, error::Doing, system::files::sync_dir};

pub(crate) enum OutputFile {
    /// It replaces `path` when it is finished.
    Draft { draft: NamedTempFile, path: PathBuf },
    /// A pipe or a terminal, say.
    Device(File),
}

impl OutputFile {
    pub(crate) fn create(path: &Path, ledger: &Dir) -> Result<Self> {
        let shown = path.display();
        if path.is_dir() {
            return Err(Error::invalid(format!("{shown} is not a regular file")));
        }
        if is_device(path) {
            let device = File::options().write(true).open(path);
            return device.map(Self::Device).doing(format_args!("write {shown}"));
        }
        // The rename would replace a link, and not the file that it leads to.
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        // A file in a ledger could replace one of its own, and would outlive an erasure.
        if ledger.shown().canonicalize().is_ok_and(|own| own == path)
            || folder(&path).canonicalize().is_ok_and(|dir| Dir::encloses(&dir))
        {
            return Err(Error::invalid(format!(
                "{shown} is within the ledger; write it elsewhere"
            )));
        }
        if !folder(&path).is_dir() {
            return Err(Error::invalid(format!(
                "cannot write {shown}: there is no such directory"
            )));
        }
        let draft = NamedTempFile::new_in(folder(&path))
            .map_err(|cause| Error::invalid(format!("cannot write {shown}: {}", cause.kind())))?;
        Ok(Self::Draft { draft, path })
    }

    pub(crate) fn write(path: &Path, ledger: &Dir, bytes: &[u8]) -> Result<()> {
        let output = Self::create(path, ledger)?;
        output.file().write_all(bytes).doing(format_args!("write {}", path.display()))?;
        output.finish()
    }

    pub(crate) fn file(&self) -> &File {
        match self {
            Self::Draft { draft, .. } => draft.as_file(),
            Self::Device(device) => device,
        }
    }

    pub(crate) fn finish(self) -> Result<()> {
        let Self::Draft { draft, path } = self else { return Ok(()) };
        let action = format!("write {}", path.display());
        draft.as_file().sync_all().doing(&action)?;
        draft.persist(&path).map_err(|failure| failure.error).doing(&action)?;
        sync_dir(folder(&path))
    }
}

pub(crate) fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|existing| !existing.is_file())
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
