//! An input file that reads the same every time.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    os::unix::fs::FileExt,
    path::Path,
    sync::{Arc, OnceLock},
};

use encoding_rs::Encoding;

use super::{
    Options, encoding,
    lines::{self, LINE_BYTES_MAX},
};
use crate::{Error, Result, domains::notes::TEXT_BYTES_MAX, error::Doing};

pub(super) const BUFFER_BYTES: usize = 1 << 16;

/// A file that can be read more than once. What is added to it after opening is not seen.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    name: String,
    file: Arc<File>,
    length: u64,
    detected: Arc<OnceLock<&'static Encoding>>,
}

impl Source {
    /// Opens a file of lines. `-`, a pipe or a device is first copied to a temporary file.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // UTF-16 takes two bytes where the decoded line has one.
        Self::open_with_line_limit(path, 2 * LINE_BYTES_MAX)
    }

    /// The limit stops an endless line from filling the disk while a pipe is copied.
    pub(super) fn open_with_line_limit(path: &Path, line_bytes_max: usize) -> Result<Self> {
        let name = name_of(path);
        let file = if path.is_file() && !is_stdin(path) {
            File::open(path).map_err(unreadable)
        } else {
            open_stream(path).and_then(|stream| spool(stream, line_bytes_max))
        };
        let file = file.map_err(|error| error.within(&name))?;
        Self::new(name, file)
    }

    /// Copies a stream that the caller has limited, such as a member of an archive.
    pub(super) fn copy_of(name: String, stream: impl Read) -> Result<Self> {
        let file = spool(stream, usize::MAX).map_err(|error| error.within(&name))?;
        Self::new(name, file)
    }

    fn new(name: String, file: File) -> Result<Self> {
        let length = file.metadata().map_err(|cause| unreadable(cause).within(&name))?.len();
        Ok(Self { name, file: Arc::new(file), length, detected: Arc::default() })
    }

    /// What messages call it.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Its bytes from the start, whatever other readers are doing.
    pub(super) fn bytes(&self) -> Cursor {
        Cursor { file: Arc::clone(&self.file), offset: 0, length: self.length }
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    /// Its text from the start, as UTF-8 with no byte-order mark.
    pub(super) fn text(&self, options: &Options) -> Result<Box<dyn BufRead + Send>> {
        let detect = || {
            let advice = "mend it, or name the file's encoding, as in --encoding windows-1252";
            encoding::detect(&self.name, || self.bytes(), options.encoding, advice)
        };
        let encoding = match (options.encoding, self.detected.get()) {
            (Some(_), _) => detect()?,
            (None, Some(known)) => known,
            (None, None) => detect().map(|found| *self.detected.get_or_init(|| found))?,
        };
        let text = encoding::decode(self.bytes(), encoding);
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, text)))
    }
}

/// Reads a small file, such as a policy or a checkpoint. Every line end becomes `\n`.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let name = name_of(path);
    let read = || {
        let mut bytes = Vec::new();
        let mut stream = open_stream(path)?.take(TEXT_BYTES_MAX as u64 + 1);
        stream.read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() > TEXT_BYTES_MAX {
            return Err(Error::invalid("the file is larger than the limit of 1 MiB"));
        }
        let encoding = encoding::detect(&name, || &bytes[..], None, "save the file as UTF-8")?;
        Ok(encoding.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
    };
    read().map_err(|error| error.within(&name))
}

/// A file that cannot be read is the caller's mistake, not a fault of the ledger.
pub(super) fn unreadable(cause: io::Error) -> Error {
    Error::Invalid(format!("cannot be read: {cause}"))
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

fn open_stream(path: &Path) -> Result<Box<dyn Read>> {
    if is_stdin(path) {
        Ok(Box::new(io::stdin()))
    } else if path.is_dir() {
        Err(Error::invalid("this is a folder, not a file"))
    } else {
        Ok(Box::new(File::open(path).map_err(unreadable)?))
    }
}

fn spool(stream: impl Read, line_bytes_max: usize) -> Result<File> {
    const ACTION: &str = "copy the input to a temporary file";
    let mut file = tempfile::tempfile().doing(ACTION)?;
    let mut stream = BufReader::with_capacity(BUFFER_BYTES, stream);
    let (mut line, mut line_bytes) = (1, 0);
    loop {
        let chunk = stream.fill_buf().map_err(unreadable)?;
        let length = chunk.len();
        if length == 0 {
            return Ok(file);
        }
        line += lines::count(chunk);
        line_bytes = match memchr::memrchr2(b'\n', b'\r', chunk) {
            Some(end) => length - end - 1,
            None => line_bytes + length,
        };
        if line_bytes > line_bytes_max {
            return Err(lines::too_long(line));
        }
        file.write_all(chunk).doing(ACTION)?;
        stream.consume(length);
    }
}

#[derive(Clone)]
pub(super) struct Cursor {
    file: Arc<File>,
    offset: u64,
    length: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..wanted], self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(step) => self.length.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

#[cfg(test)]
impl Source {
    pub(super) fn holding(bytes: impl AsRef<[u8]>) -> Self {
        Self::copy_of("example".into(), bytes.as_ref()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_grows_reads_the_same_twice() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"one\n").unwrap();
        let source = Source::open(file.path()).unwrap();
        assert_eq!(io::read_to_string(source.bytes()).unwrap(), "one\n");
        file.write_all(b"two\n").unwrap();
        assert_eq!(io::read_to_string(source.bytes()).unwrap(), "one\n");
    }

    #[test]
    fn an_endless_line_is_not_spooled() {
        let error = spool(b"one\n".chain(io::repeat(b'x')), 1000).unwrap_err();
        assert!(error.to_string().starts_with("line 2: "), "{error}");
    }

    #[test]
    fn a_missing_file_or_a_folder_is_bad_input() {
        let folder = tempfile::tempdir().unwrap();
        for path in [folder.path(), &folder.path().join("absent")] {
            assert!(matches!(Source::open(path), Err(Error::Invalid(_))));
            assert!(matches!(read_text(path), Err(Error::Invalid(_))));
        }
    }

    #[test]
    fn small_files_are_decoded_and_limited() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"\xff\xfea\0\r\0\n\0\xe9\0").unwrap();
        assert_eq!(read_text(file.path()).unwrap(), "a\né");
        std::fs::write(&file, "x".repeat(TEXT_BYTES_MAX + 1)).unwrap();
        assert!(read_text(file.path()).unwrap_err().to_string().ends_with("limit of 1 MiB"));
    }
}
