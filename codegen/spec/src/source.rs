//! A spec's text, from the bytes that an editor saved.

use std::fmt;
use std::io::{self, Read};

use crate::limits::MAX_FILE_BYTES;

/// One file of a library. A [`crate::model::Span`] names it by its position in the list given to
/// [`crate::check`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// As it should appear in errors.
    pub path: String,
    pub text: String,
}

impl Source {
    /// As [`Self::decode`]. It reads no further than the limit on a file's size.
    pub fn read(path: String, file: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Self::decode(path, &bytes)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }

    /// Takes UTF-8, UTF-16 or UTF-32, with any line endings.
    pub fn decode(path: String, bytes: &[u8]) -> Result<Self, Undecodable> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Undecodable {
                message: format!("this file is past the limit of {} MiB", MAX_FILE_BYTES >> 20),
                line: 1,
                column: 1,
                help: "split it: the files of a folder make one library",
            });
        }
        let (encoding, (text, used)) = valid_start(bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        match bytes.get(used) {
            None => Ok(Self { path, text }),
            Some(byte) => Err(Undecodable {
                message: format!("byte {byte:#04x} is not valid {encoding}"),
                line: text.matches('\n').count() + 1,
                column: text.chars().rev().take_while(|&letter| letter != '\n').count() + 1,
                help: "save the file as UTF-8",
            }),
        }
    }
}

/// Why a file gives no text. Unlike a [`crate::Diagnostic`], it has no source to point into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undecodable {
    pub message: String,
    /// From 1, as is the column.
    pub line: usize,
    pub column: usize,
    pub help: &'static str,
}

impl fmt::Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { message, line, column, help } = self;
        write!(f, "line {line}, column {column}: {message}; {help}")
    }
}

impl std::error::Error for Undecodable {}

/// The text before the first fault, and how many bytes that took.
type Decoded = (String, usize);

/// YAML tells encodings apart by a byte order mark, or else by zero bytes. It names the one found.
fn valid_start(bytes: &[u8]) -> (&'static str, Decoded) {
    match bytes {
        [0, 0, ..] => ("UTF-32", utf32(bytes, u32::from_be_bytes)),
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => ("UTF-32", utf32(bytes, u32::from_le_bytes)),
        [0xfe, 0xff, ..] | [0, _, ..] => ("UTF-16", utf16(bytes, u16::from_be_bytes)),
        [0xff, 0xfe, ..] | [_, 0, ..] => ("UTF-16", utf16(bytes, u16::from_le_bytes)),
        _ => ("UTF-8", utf8(bytes)),
    }
}

fn utf8(bytes: &[u8]) -> Decoded {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    (text.to_owned(), text.len())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Decoded {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    let text: String = char::decode_utf16(units).map_while(Result::ok).collect();
    let used = 2 * text.encode_utf16().count();
    (text, used)
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Decoded {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    let text: String = units.map_while(char::from_u32).collect();
    let used = 4 * text.chars().count();
    (text, used)
}
