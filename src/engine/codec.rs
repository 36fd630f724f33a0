//! Values to bytes and back. No other module names bincode.

use bincode::{
    config::{self, Config},
    enc::write::Writer,
    error::EncodeError,
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Bounds what a damaged length can make the decoder allocate.
pub(crate) const DECODED_BYTES_MAX: usize = 256 << 20;

fn format() -> impl Config {
    config::standard().with_limit::<DECODED_BYTES_MAX>()
}

pub(crate) fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    // Room for nearly any event, which spares several regrowths.
    let mut sink = Sink(Vec::with_capacity(192));
    let written = bincode::serde::encode_into_writer(value, &mut sink, format());
    written.expect("stored types have known lengths");
    sink.0
}

/// Hashes and salts come a byte at a time, and bincode's own writers make a call for each.
struct Sink(Vec<u8>);

impl Writer for Sink {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        match bytes {
            [byte] => self.0.push(*byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }
}

/// Decodes all of `bytes`. `what` names the value in an error.
pub(crate) fn decode<'a, T: Deserialize<'a>>(what: &str, bytes: &'a [u8]) -> Result<T> {
    match bincode::serde::borrow_decode_from_slice(bytes, format()) {
        Ok((value, length)) if length == bytes.len() => Ok(value),
        Ok(_) => Err(Error::damaged(format!("{what} has bytes after its end"))),
        Err(cause) => Err(Error::damaged(format!("{what} does not decode: {cause}"))),
    }
}

/// The value that `bytes` open with, and the bytes after it.
pub(crate) fn decode_start<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let (value, length) = bincode::serde::borrow_decode_from_slice(bytes, format()).ok()?;
    Some((value, &bytes[length..]))
}
