//! What passes between the CLI and a server on `POST /v1/cli`.
//!
//! The request is a [`Call`] on one line, then the bytes of its files. The response is frames: a
//! tag byte, a big-endian 32-bit length, and that many bytes.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

const FRAME_BYTES_MAX: u32 = 64 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Call {
    /// The command line, without the program's name.
    pub args: Vec<String>,
    /// The name and length of each file that follows. `-` is standard input.
    pub files: Vec<(String, u64)>,
    /// The file that the command writes, to be sent back.
    pub output: Option<String>,
    pub now: Option<String>,
    pub coloured: bool,
    /// An operator asks to have only this agent's rights, as the MCP server of release 0.1 does.
    pub agent: Option<String>,
}

pub(crate) enum Frame {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// The next part of the call's `output`.
    File(Vec<u8>),
    /// It has done nothing, and wants to be called again with standard input.
    NeedsInput,
    Exit(u8),
}

impl Frame {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let (tag, bytes): (u8, &[u8]) = match self {
            Self::Stdout(bytes) => (b'o', bytes),
            Self::Stderr(bytes) => (b'e', bytes),
            Self::File(bytes) => (b'f', bytes),
            Self::NeedsInput => (b'i', &[]),
            Self::Exit(code) => (b'x', std::slice::from_ref(code)),
        };
        [&[tag][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat()
    }

    pub(super) fn read(stream: &mut impl Read) -> io::Result<Self> {
        let malformed = || io::Error::other("that is not a weftlog server's answer");
        let mut header = [0; 5];
        stream.read_exact(&mut header)?;
        let [tag, length @ ..] = header;
        let length = u32::from_be_bytes(length);
        if length > FRAME_BYTES_MAX {
            return Err(malformed());
        }
        let mut bytes = vec![0; length as usize];
        stream.read_exact(&mut bytes)?;
        match (tag, bytes.as_slice()) {
            (b'o', _) => Ok(Self::Stdout(bytes)),
            (b'e', _) => Ok(Self::Stderr(bytes)),
            (b'f', _) => Ok(Self::File(bytes)),
            (b'i', _) => Ok(Self::NeedsInput),
            (b'x', &[code]) => Ok(Self::Exit(code)),
            _ => Err(malformed()),
        }
    }
}
