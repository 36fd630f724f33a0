//! Reads a project's files and replaces them whole.

use std::{
    fs::{self, Metadata, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use super::{Action, Change};
use crate::{Error, Result, error::Doing};

const BOM: &str = "\u{feff}";

/// A file's next content, not yet written.
pub(super) struct Edit {
    pub(super) change: Change,
    target: PathBuf,
    existing: Option<Metadata>,
    pub(super) text: String,
}

impl Edit {
    /// Passes the text of `name` through `edit`, which sees a missing file as empty and never
    /// sees a byte-order mark. `root` must be canonical.
    pub(super) fn plan(
        root: &Path,
        name: &str,
        edit: impl FnOnce(&str) -> Result<String>,
    ) -> Result<Self> {
        let invalid = |cause: &str| Error::invalid(cause).within(name);
        let target = resolve(&root.join(name)).map_err(|cause| invalid(&cause.to_string()))?;
        let path = target.strip_prefix(root).map_err(|_| invalid("links outside the project"))?;
        let path = path.to_owned();

        let existing = target.metadata().ok();
        let bytes = match &existing {
            Some(file) if file.is_file() => fs::read(&target).doing(format!("read {name}"))?,
            Some(_) => return Err(invalid("not a regular file")),
            None => Vec::new(),
        };
        // UTF-16 without a mark is valid UTF-8, but full of NULs.
        let old = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let old = old.ok_or_else(|| invalid("not UTF-8 text"))?;

        let (bom, body) = old.strip_prefix(BOM).map_or(("", old.as_str()), |body| (BOM, body));
        let text = bom.to_owned() + &edit(body).map_err(|error| error.within(name))?;
        let action = match existing {
            None => Action::Created,
            Some(_) if text == old => Action::Unchanged,
            Some(_) => Action::Updated,
        };
        Ok(Self { change: Change { path, action, unread_bytes: 0 }, target, existing, text })
    }

    /// Writes the text beside the target, from where a rename is atomic.
    fn draft(&self) -> io::Result<NamedTempFile> {
        let dir = self.target.parent().ok_or(ErrorKind::InvalidInput)?;
        fs::create_dir_all(dir)?;
        // The umask narrows this, as it does for any new file.
        let mode = if self.existing.is_some() { 0o600 } else { 0o666 };
        let mut draft =
            tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(dir)?;
        draft.write_all(self.text.as_bytes())?;
        if let Some(existing) = &self.existing {
            // Only root may give a file away, so these can fail for good reason.
            fchown(&draft, None, Some(existing.gid())).ok();
            fchown(&draft, Some(existing.uid()), None).ok();
            draft.as_file().set_permissions(existing.permissions())?;
        }
        draft.as_file().sync_all()?;
        Ok(draft)
    }
}

/// Drafts every file before it replaces any, so that a full disk does not leave half an install.
pub(super) fn apply(edits: &[Edit]) -> Result<()> {
    let mut drafts = Vec::new();
    for edit in edits.iter().filter(|edit| edit.change.action != Action::Unchanged) {
        let action = format!("write {}", edit.change.path.display());
        drafts.push((edit.draft().doing(&action)?, &edit.target, action));
    }
    for (draft, target, action) in drafts {
        draft.persist(target).map_err(|failure| failure.error).doing(action)?;
    }
    Ok(())
}

/// Like `canonicalize`, but the end of the path, or of a link, need not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        // A cycle of links is another kind of error, so this ends.
        (Err(cause), Some(dir), Some(name)) if cause.kind() == ErrorKind::NotFound => {
            let dir = resolve(dir)?;
            let path = dir.join(name);
            path.read_link().map_or(Ok(path), |link| resolve(&dir.join(link)))
        }
        (result, ..) => result,
    }
}
