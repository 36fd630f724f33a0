//! A unix socket that carries one JSON object to a line, as safehoused's and Loom's do.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    os::unix::net::UnixStream,
    path::Path,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::cancel::Cancel;

/// Neither protocol has a limit. This is room for a page of messages at Matrix's.
const LINE_BYTES_MAX: u64 = 64 << 20;
const CANCEL_POLL: Duration = Duration::from_millis(50);
const WRITE_LIMIT: Duration = Duration::from_secs(10);

pub(crate) struct Lines(BufReader<UnixStream>);

impl Lines {
    pub(crate) fn connect(path: &Path) -> io::Result<Self> {
        let stream = UnixStream::connect(path)?;
        stream.set_read_timeout(Some(CANCEL_POLL))?;
        stream.set_write_timeout(Some(WRITE_LIMIT))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub(crate) fn write(&mut self, value: &Value) -> io::Result<()> {
        self.0.get_mut().write_all(format!("{value}\n").as_bytes())
    }

    /// Fails with [`ErrorKind::TimedOut`] at the deadline, or once it is cancelled.
    pub(crate) fn read(&mut self, deadline: Instant, cancel: &Cancel) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            if Instant::now() >= deadline || cancel.is_cancelled() {
                return Err(io::Error::new(ErrorKind::TimedOut, "it did not answer in time"));
            }
            let room = LINE_BYTES_MAX - line.len() as u64;
            match (&mut self.0).take(room).read_until(b'\n', &mut line) {
                Ok(0) if room == 0 => return Err(io::Error::other("its answer is too long")),
                Ok(0) => return Err(io::Error::other("it closed the connection")),
                Err(cause) if cause.kind() != ErrorKind::WouldBlock => return Err(cause),
                _ => {}
            }
        }
        Ok(line)
    }
}
