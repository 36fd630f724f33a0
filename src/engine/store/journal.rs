//! The redo journal: the commit point, and what sled is repaired from.
//!
//! ```text
//! header  "weftjrnl" | base head (40) | key (32) | checksum (16) | zeros to 512
//! frame   payload length (4) | head after it (40) | payload | keyed checksum (16)
//! ```
//!
//! The first frame that fails its checksum ends the journal. The checksum is keyed so that a
//! message's text, left over from a torn write, cannot pass for a frame.

use std::{
    fs::File,
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    thread,
};

use super::mark::{CHECKSUM_BYTES, HEAD_BYTES, checked, head_bytes, head_from, with_checksum};
use crate::{
    Result,
    engine::record::Head,
    error::Doing,
    system::files::{random, read_if_present, replace_file, sync_dir},
};

const MAGIC: &[u8; 8] = b"weftjrnl";
const HEADER_USED_BYTES: usize = MAGIC.len() + HEAD_BYTES + 32 + CHECKSUM_BYTES;
/// A sector to itself, so that no torn frame touches it.
pub(super) const HEADER_BYTES: usize = 512;
/// Writing into blocks that already exist spares `fdatasync` a metadata commit.
const GROWTH_BYTES: u64 = 128 << 10;

/// The base head and the key, if the header is intact.
pub(super) fn header(bytes: &[u8]) -> Option<(Head, [u8; 32])> {
    let header = bytes.get(..HEADER_BYTES)?;
    let fields = checked(&[0; 32], &header[..HEADER_USED_BYTES])?.strip_prefix(MAGIC)?;
    Some((head_from(fields)?, *fields.last_chunk()?))
}

/// The head and payload of a frame at `offset`, if it fits in `bytes`. It is not checked.
pub(super) fn frame_at(bytes: &[u8], offset: usize) -> Option<(Head, Range<usize>)> {
    let length = u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize;
    let payload = offset + 4 + HEAD_BYTES..offset + 4 + HEAD_BYTES + length;
    Some((head_from(bytes.get(offset + 4..payload.end + CHECKSUM_BYTES)?)?, payload))
}

/// What a journal file holds, as far as it is intact.
pub(super) struct Contents {
    /// The head before its first frame.
    pub base: Head,
    key: [u8; 32],
    bytes: Vec<u8>,
    frames: Vec<(Head, Range<usize>)>,
}

impl Contents {
    /// `None` if the file or its header is gone.
    pub(super) fn read(path: &Path) -> Result<Option<Self>> {
        Ok(read_if_present(path)?.and_then(Self::parse))
    }

    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let (base, key) = header(&bytes)?;
        let mut contents = Self { base, key, bytes, frames: Vec::new() };
        while let Some(frame) = contents.next_frame() {
            contents.frames.push(frame);
        }
        Some(contents)
    }

    fn next_frame(&self) -> Option<(Head, Range<usize>)> {
        let (head, payload) = frame_at(&self.bytes, self.end())?;
        checked(&self.key, &self.bytes[self.end()..payload.end + CHECKSUM_BYTES])?;
        Some((head, payload))
    }

    /// Where the next frame goes.
    pub(super) fn end(&self) -> usize {
        self.frames.last().map_or(HEADER_BYTES, |(_, payload)| payload.end + CHECKSUM_BYTES)
    }

    pub(super) fn head(&self) -> Head {
        self.frames.last().map_or(self.base, |(head, _)| *head)
    }

    /// The payloads that hold events after `head`.
    pub(super) fn payloads_after(&self, head: Head) -> impl Iterator<Item = &[u8]> {
        let later = self.frames.iter().filter(move |(last, _)| last.seq > head.seq);
        later.map(|(_, payload)| &self.bytes[payload.clone()])
    }
}

fn frame(key: &[u8; 32], head: Head, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_le_bytes();
    with_checksum(key, [&length[..], &head_bytes(head), payload].concat())
}

pub(super) struct Journal {
    file: File,
    path: PathBuf,
    /// The head before its first frame.
    pub base: Head,
    key: [u8; 32],
    end: u64,
    allocated: u64,
    /// Whoever made the journal may have died before its name was durable.
    is_name_synced: bool,
}

impl Journal {
    /// Replaces any journal at `path` with one that has these frames after `base`.
    pub(super) fn create(
        path: &Path,
        base: Head,
        frames: impl IntoIterator<Item = (Head, Vec<u8>)>,
    ) -> Result<Self> {
        let key = random()?;
        let mut bytes = with_checksum(&[0; 32], [&MAGIC[..], &head_bytes(base), &key].concat());
        bytes.resize(HEADER_BYTES, 0);
        frames.into_iter().for_each(|(head, payload)| bytes.extend(frame(&key, head, &payload)));
        let end = bytes.len() as u64;
        bytes.resize(end.next_multiple_of(GROWTH_BYTES) as usize, 0);
        replace_file(path, &bytes, 0o666)?;
        let empty = Self::resume(path, &Contents { base, key, bytes, frames: Vec::new() })?;
        Ok(Self { end, is_name_synced: true, ..empty })
    }

    pub(super) fn resume(path: &Path, contents: &Contents) -> Result<Self> {
        let file = File::options().write(true).open(path).doing("open the journal")?;
        let (end, allocated) = (contents.end() as u64, contents.bytes.len() as u64);
        let Contents { base, key, .. } = *contents;
        Ok(Self { file, path: path.into(), base, key, end, allocated, is_name_synced: false })
    }

    /// Carries on in a new file. After an error, it must not be written again.
    pub(super) fn start_afresh(
        &mut self,
        base: Head,
        frames: impl IntoIterator<Item = (Head, Vec<u8>)>,
    ) -> Result<()> {
        let new = Self::create(&self.path, base, frames)?;
        let old = std::mem::replace(self, new);
        // Closing the old file frees its blocks, which takes milliseconds.
        drop(thread::Builder::new().spawn(move || drop(old)));
        Ok(())
    }

    pub(super) fn used_bytes(&self) -> u64 {
        self.end
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.file.sync_data().doing("sync the journal")
    }

    /// With `syncs`, it returns once the frame is on disk.
    pub(super) fn append(&mut self, head: Head, payload: &[u8], syncs: bool) -> Result<()> {
        if !self.is_name_synced {
            sync_dir(&self.path.with_file_name(""))?;
            self.is_name_synced = true;
        }
        let mut frame = frame(&self.key, head, payload);
        let end = self.end + frame.len() as u64;
        if end > self.allocated {
            frame.resize((end.next_multiple_of(GROWTH_BYTES) - self.end) as usize, 0);
        }
        let written = self.file.write_all_at(&frame, self.end).doing("write the journal");
        if let Err(cause) = written.and_then(|()| if syncs { self.sync() } else { Ok(()) }) {
            // The caller is told that it failed, so it should not turn up at the next open.
            let _ = self.file.write_all_at(&[0; 4], self.end);
            return Err(cause);
        }
        self.allocated = self.allocated.max(self.end + frame.len() as u64);
        self.end = end;
        Ok(())
    }
}
