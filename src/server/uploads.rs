//! The files of one call, in a temporary directory, under the names that its caller knows them by.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::{Error, Result, client::Frame, error::Doing, text::escape};

const FILES_MAX: usize = 16;
const PART_BYTES: u64 = 1 << 16;

#[derive(Default)]
pub(crate) struct Uploads {
    dir: Option<TempDir>,
    paths: BTreeMap<String, PathBuf>,
}

impl Uploads {
    /// A path to stand for `name`. Only its extension is kept, since formats are told by that.
    pub(crate) fn reserve(&mut self, name: &str) -> Result<PathBuf> {
        if self.paths.len() == FILES_MAX || self.paths.contains_key(name) {
            return Err(Error::invalid("the request has too many files, or one of them twice"));
        }
        let dir = match &mut self.dir {
            Some(dir) => dir,
            none => none.insert(crate::system::files::private_temp_dir()?),
        };
        let extension = Path::new(name).extension().and_then(|it| it.to_str());
        let extension =
            extension.filter(|it| it.len() < 9 && it.chars().all(char::is_alphanumeric));
        let path =
            dir.path().join(format!("{:02}.{}", self.paths.len(), extension.unwrap_or("in")));
        self.paths.insert(name.into(), path.clone());
        Ok(path)
    }

    pub(crate) fn paths(&self) -> BTreeMap<String, PathBuf> {
        self.paths.clone()
    }

    pub(crate) fn path_of(&self, name: &str) -> Option<PathBuf> {
        self.paths.get(name).cloned()
    }

    /// Puts the caller's names back where a message names a temporary file.
    pub(crate) fn renamed(&self, mut bytes: Vec<u8>, is_json: bool) -> Vec<u8> {
        for (name, path) in &self.paths {
            let path = path.to_string_lossy();
            if memchr::memmem::find(&bytes, path.as_bytes()).is_none() {
                continue;
            }
            let name = if name == "-" { "standard input" } else { name };
            let quoted = escape::json(&name);
            let name =
                if is_json { quoted[1..quoted.len() - 1].into() } else { escape::line(name) };
            bytes = String::from_utf8_lossy(&bytes).replace(&*path, &name).into_bytes();
        }
        bytes
    }

    /// Sends the file that the command wrote, if it wrote one.
    pub(crate) fn send_back(
        &self,
        name: &str,
        emit: &dyn Fn(Frame) -> io::Result<()>,
    ) -> Result<()> {
        let Some(Ok(file)) = self.paths.get(name).map(File::open) else { return Ok(()) };
        loop {
            let mut part = Vec::new();
            let length =
                (&file).take(PART_BYTES).read_to_end(&mut part).doing("read the output")?;
            emit(Frame::File(part)).doing("send the output")?;
            if length == 0 {
                return Ok(());
            }
        }
    }
}
