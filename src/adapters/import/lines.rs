//! Numbered lines of bounded length, whichever way they end.

use std::io::BufRead;

use super::{at_line, source::unreadable};
use crate::{Error, Result, domains::notes::TEXT_BYTES_MAX};

/// A JSON escape spends six bytes on one, and a row has other fields besides its text.
pub(super) const LINE_BYTES_MAX: usize = 7 * TEXT_BYTES_MAX;

pub(super) struct Line<'a> {
    pub(super) number: u64,
    pub(super) text: &'a str,
    /// `\n`, `\r\n` or `\r`, or nothing at the end of the file.
    pub(super) ending: &'a str,
}

pub(super) struct Lines<R = Box<dyn BufRead + Send>> {
    reader: R,
    buffer: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(reader: R) -> Self {
        Self { reader, buffer: Vec::new(), number: 0 }
    }

    pub(super) fn next(&mut self) -> Result<Option<Line<'_>>> {
        self.advance()?.then(|| self.current()).transpose()
    }

    /// The next line that has more than white space.
    pub(super) fn next_filled(&mut self) -> Result<Option<Line<'_>>> {
        while self.advance()? {
            if !self.buffer.trim_ascii().is_empty() {
                return self.current().map(Some);
            }
        }
        Ok(None)
    }

    pub(super) fn skip_through(&mut self, number: u64) -> Result<()> {
        while self.number < number && self.advance()? {}
        Ok(())
    }

    fn current(&self) -> Result<Line<'_>> {
        let whole = str::from_utf8(&self.buffer)
            .map_err(|_| at_line(self.number, "the text is not valid UTF-8"))?;
        let (text, ending) = whole.split_at(whole.trim_end_matches(['\r', '\n']).len());
        Ok(Line { number: self.number, text, ending })
    }

    fn advance(&mut self) -> Result<bool> {
        self.buffer.clear();
        self.number += 1;
        loop {
            let chunk = self.reader.fill_buf().map_err(unreadable)?;
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            let length = end.map_or(chunk.len(), |end| end + 1);
            self.buffer.extend_from_slice(&chunk[..length]);
            self.reader.consume(length);
            if self.buffer.len() > LINE_BYTES_MAX {
                return Err(too_long(self.number));
            }
            if end.is_some() || length == 0 {
                break;
            }
        }
        if self.buffer.ends_with(b"\r")
            && self.reader.fill_buf().map_err(unreadable)?.starts_with(b"\n")
        {
            self.buffer.push(b'\n');
            self.reader.consume(1);
        }
        Ok(!self.buffer.is_empty())
    }
}

pub(super) fn count(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

pub(super) fn too_long(line: u64) -> Error {
    at_line(line, "the row is longer than 7 MiB; the limit for a message is 1 MiB")
}

#[cfg(test)]
mod tests {
    use std::io::{self, BufReader};

    use super::*;

    #[test]
    fn every_line_end_counts_once_even_across_reads() {
        let mut lines = Lines::new(BufReader::with_capacity(2, &b"a\r\nb\r \n\nc"[..]));
        let mut seen = Vec::new();
        while let Some(line) = lines.next_filled().unwrap() {
            seen.push(format!("{}:{}", line.number, line.text));
        }
        assert_eq!(seen, ["1:a", "2:b", "5:c"]);
    }

    #[test]
    fn an_endless_line_is_refused() {
        let error = Lines::new(BufReader::new(io::repeat(b'x'))).next().err().unwrap();
        assert!(error.to_string().starts_with("line 1: the row is longer than 7 MiB"));
    }
}
