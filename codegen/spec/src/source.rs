//! A spec's text, from the bytes that an editor saved.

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
    /// Takes UTF-8, UTF-16 or UTF-32 with any line endings, and gives the text that `opsmith.load`
    /// would. It reads no further than the limit on a file's size.
    pub fn read(path: String, file: impl Read) -> io::Result<Self> {
        let invalid = |message: String| io::Error::new(io::ErrorKind::InvalidData, message);
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(invalid(format!("it is past the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let text = decode(&bytes).map_err(|encoding| {
            invalid(format!("it is not valid {encoding}: save the file as UTF-8"))
        })?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { path, text })
    }
}

/// YAML tells encodings apart by a byte order mark, or else by zero bytes. The error names the one found.
fn decode(bytes: &[u8]) -> Result<String, &'static str> {
    match bytes {
        [0, 0, ..] => utf32(bytes, u32::from_be_bytes).ok_or("UTF-32"),
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => {
            utf32(bytes, u32::from_le_bytes).ok_or("UTF-32")
        }
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(bytes, u16::from_be_bytes).ok_or("UTF-16"),
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes).ok_or("UTF-16"),
        _ => str::from_utf8(bytes).map(str::to_owned).or(Err("UTF-8")),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok).collect()
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    units.iter().copied().map(unit).map(char::from_u32).collect()
}
