//! The JSON files of an export, on disk or in a zip. No name in a zip is ever used as a real path.

use std::{
    fs,
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use zip::ZipArchive;

use crate::{
    Error, Result,
    adapters::import::{
        encoding::ZIP_SIGNATURE,
        source::{Cursor, Source, unreadable},
    },
    text::excerpt::excerpt,
};

const MIB: u64 = 1 << 20;
/// Chat packs about 20 to 1, and a bomb 1,000 to 1.
const UNPACK_RATIO_MAX: u64 = 200;
const FOLDER_LEVELS_MAX: usize = 8;

pub(super) enum Tree {
    /// One file that is already open, since it may have been a pipe.
    File(Source),
    Folder,
    Zip {
        name: String,
        archive: ZipArchive<Cursor>,
        bytes_max: u64,
    },
}

impl Tree {
    /// If the source is a zip, checks what it unpacks to, and lists its JSON files in order.
    pub(super) fn zip(
        source: &Source,
        limit_mib: Option<u64>,
    ) -> Result<Option<(Self, Vec<PathBuf>)>> {
        let mut start = [0; ZIP_SIGNATURE.len()];
        if source.bytes().read_exact(&mut start).is_err() || start != ZIP_SIGNATURE {
            return Ok(None);
        }
        let by_ratio = source.length().saturating_mul(UNPACK_RATIO_MAX) / MIB;
        let limit_mib = limit_mib.unwrap_or(by_ratio.clamp(256, 8192));
        let bytes_max = limit_mib.saturating_mul(MIB);
        let mut archive = ZipArchive::new(source.bytes()).map_err(damaged)?;
        let (mut members, mut bytes_left) = (Vec::new(), bytes_max);
        for index in 0..archive.len() {
            let member = archive.by_index(index).map_err(damaged)?;
            let path = PathBuf::from(member.name().map_err(damaged)?.as_ref());
            let mut bytes = member.size();
            if is_json(&path) && !path.components().any(is_hidden) && bytes <= bytes_left {
                // The size that a zip states can be a lie.
                let mut limited = member.take(bytes_left.saturating_add(1));
                bytes = io::copy(&mut limited, &mut io::sink()).map_err(damaged)?;
                members.push(path);
            }
            bytes_left = bytes_left.checked_sub(bytes).ok_or_else(|| {
                Error::Invalid(format!(
                    "the archive unpacks to more than the limit of {limit_mib} MiB; \
                     if you trust it, raise --unpack-limit"
                ))
            })?;
        }
        members.sort();
        Ok(Some((Self::Zip { name: source.name().into(), archive, bytes_max }, members)))
    }

    pub(super) fn open(&self, path: &Path) -> Result<Source> {
        match self {
            Self::File(source) => Ok(source.clone()),
            Self::Folder => Source::open(path),
            Self::Zip { name, archive, bytes_max } => {
                let inner = path.to_string_lossy();
                let name = format!("{name}: {}", excerpt(&inner, 200));
                let mut archive = archive.clone();
                let member =
                    archive.by_name(&inner).map_err(|cause| damaged(cause).within(&name))?;
                Source::copy_of(name, member.take(*bytes_max))
            }
        }
    }

    /// The folder that holds a member, spelt out so that it has a name and a parent.
    pub(super) fn folder_of(&self, member: &Path) -> PathBuf {
        let path = match self {
            Self::Zip { .. } => member.into(),
            Self::File(_) | Self::Folder => fs::canonicalize(member).unwrap_or_default(),
        };
        path.parent().map(Path::to_owned).unwrap_or_default()
    }

    /// Opens a file that members refer to, if it is there.
    pub(super) fn open_beside(&self, path: &Path) -> Result<Option<Source>> {
        match self {
            Self::Zip { archive, .. } => {
                archive.index_for_name(&path.to_string_lossy()).map(|_| self.open(path))
            }
            Self::File(_) | Self::Folder => path.is_file().then(|| Source::open(path)),
        }
        .transpose()
    }
}

/// The JSON files under a folder, in order. Links to folders are not followed.
pub(super) fn json_files(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![(root.to_owned(), 0)];
    while let Some((folder, level)) = pending.pop() {
        let failed = |cause| unreadable(cause).within(folder.display());
        for entry in fs::read_dir(&folder).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let path = entry.path();
            if is_hidden(Component::Normal(&entry.file_name())) {
                continue;
            }
            if entry.file_type().map_err(failed)?.is_dir() && level < FOLDER_LEVELS_MAX {
                pending.push((path, level + 1));
            } else if is_json(&path) && path.is_file() {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// macOS adds a binary `._NAME.json` for each file that it packs or copies.
fn is_hidden(part: Component) -> bool {
    matches!(part, Component::Normal(name) if name.as_encoded_bytes().starts_with(b"."))
}

fn damaged(cause: impl ToString) -> Error {
    Error::Invalid(format!("the archive cannot be unpacked: {}", excerpt(&cause.to_string(), 200)))
}
