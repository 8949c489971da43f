//! A file's bytes give the same text however an editor saved them.

use std::io::{self, Read};

use opsmith_spec::Source;

const TEXT: &str = "op: größe\ndoc: 🙂\n";

fn read(file: impl Read) -> Result<String, String> {
    Source::read("spec.yaml".to_owned(), file).map(|it| it.text).map_err(|it| it.to_string())
}

#[test]
fn every_encoding_with_or_without_a_mark() {
    for (mark, ending) in [("", "\n"), ("\u{feff}", "\r\n"), ("", "\r")] {
        let text = format!("{mark}{}", TEXT.replace('\n', ending));
        let files: [Vec<u8>; 5] = [
            text.bytes().collect(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
            text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
        ];
        for bytes in files {
            assert_eq!(read(&bytes[..]).as_deref(), Ok(TEXT), "{bytes:?}");
        }
    }
}

#[test]
fn a_bad_encoding_is_named_at_its_place() {
    let cases: [(&[u8], &str); 5] = [
        (b"a\r\nb\r\xc3\xb6: \xc9tire", "line 3, column 4: byte 0xc9 is not valid UTF-8"),
        (b"\xef\xbb\xbfa\xc3", "line 1, column 2: byte 0xc3 is not valid UTF-8"),
        (b"\xff\xfeo\0p", "line 1, column 2: byte 0x70 is not valid UTF-16"),
        (b"\0a\0\n\xd8\0\0b", "line 2, column 1: byte 0xd8 is not valid UTF-16"),
        (b"a\0\0\0\x01\0\x11\0", "line 1, column 2: byte 0x01 is not valid UTF-32"),
    ];
    for (bytes, start) in cases {
        assert_eq!(read(bytes), Err(format!("{start}; save the file as UTF-8")));
    }
}

#[test]
fn an_endless_file_is_not_read_whole() {
    assert!(read(io::repeat(b'#')).unwrap_err().contains("limit of 8 MiB"));
}
