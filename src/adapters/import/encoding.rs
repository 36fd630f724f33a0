//! Finds a file's encoding, and checks the whole file against it so that no byte is replaced.

use std::io::{BufRead, BufReader, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    at_line, lines,
    source::{BUFFER_BYTES, unreadable},
};
use crate::{Error, Result};

const HEAD_BYTES: u64 = 4096;
pub(super) const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
const SIGNATURES: &[(&[u8], &str)] = &[
    (ZIP_SIGNATURE, "a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Office document; save it as CSV"),
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (b"\xfd7zXZ", "compressed with xz; unpack it first"),
    (b"%PDF-", "a PDF, not text"),
    (b"\xff\xfe\0\0", "UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "UTF-32; save it as UTF-8"),
];
/// White space, the terminal's escape, and IRC's codes for colour and emphasis.
const CONTROLS_IN_TEXT: &[u8] = b"\t\n\x0c\r\x1b\x02\x03\x0f\x16\x1d\x1f";
/// Makes chardetng prefer Windows-1252 for Latin letters. With no hint, it reads `£5` as `Ł5`.
const WESTERN_DOMAIN: Option<&[u8]> = Some(b"fr");

/// Parses the value of `--encoding`.
pub(super) fn named(label: &str) -> Result<&'static Encoding, &'static str> {
    [label.to_owned(), label.replace('-', ""), label.replace('_', "-")]
        .iter()
        .find_map(|spelling| Encoding::for_label_no_replacement(spelling.as_bytes()))
        .ok_or("try utf-8, utf-16le, windows-1252, windows-1251, shift_jis or gbk")
}

/// A byte-order mark decides, then `stated`, then the content. `advice` ends the error.
pub(super) fn detect<R: Read>(
    name: &str,
    open: impl Fn() -> R,
    stated: Option<&'static Encoding>,
    advice: &str,
) -> Result<&'static Encoding> {
    let mut head = Vec::new();
    open().take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
    if let Some((_, nature)) = SIGNATURES.iter().find(|(start, _)| head.starts_with(start)) {
        return Err(Error::Invalid(format!("the file is {nature}")));
    }
    let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
    let known = marked.or(stated).or_else(|| unmarked_utf16(&head));
    if known.is_none() && is_binary(&head) {
        return Err(Error::invalid("the file is binary, not text"));
    }
    let encoding = known.unwrap_or(UTF_8);
    let Some(line) = first_malformed_line(open(), encoding)? else {
        return Ok(encoding);
    };
    if known.is_none()
        && let Some(guess) = guess(open())?
    {
        tracing::warn!("{name}: line {line} is not UTF-8, so the file is read as {}", guess.name());
        return detect(name, open, Some(guess), advice);
    }
    Err(at_line(line, format_args!("the text is not valid {}; {advice}", encoding.name())))
}

/// Converts to UTF-8 and drops a byte-order mark. UTF-8 itself passes through untouched.
pub(super) fn decode<R: Read>(bytes: R, encoding: &'static Encoding) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding).filter(|&encoding| encoding != UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// chardetng has no UTF-16. In it, each ASCII character has a zero byte, always on the same side.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let zeros = |side| head.iter().skip(side).step_by(2).filter(|&&byte| byte == 0).count();
    let dominates = |many: usize, few: usize| many >= 2 && many * 6 > head.len() && few * 16 < many;
    match (zeros(0), zeros(1)) {
        (even, odd) if dominates(odd, even) => Some(UTF_16LE),
        (even, odd) if dominates(even, odd) => Some(UTF_16BE),
        _ => None,
    }
}

fn is_binary(head: &[u8]) -> bool {
    let controls = head.iter().filter(|byte| **byte < b' ' && !CONTROLS_IN_TEXT.contains(byte));
    controls.count() > 3 + head.len() / 32
}

fn first_malformed_line(bytes: impl Read, encoding: &'static Encoding) -> Result<Option<u64>> {
    let mut bytes = BufReader::with_capacity(BUFFER_BYTES, bytes);
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let mut text = vec![0; BUFFER_BYTES];
    let mut line = 1;
    loop {
        let chunk = bytes.fill_buf().map_err(unreadable)?;
        let is_last = chunk.is_empty();
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(chunk, &mut text, is_last);
        line += lines::count(&text[..written]);
        match result {
            DecoderResult::Malformed(..) => return Ok(Some(line)),
            DecoderResult::InputEmpty if is_last => return Ok(None),
            _ => bytes.consume(read),
        }
    }
}

/// The library's guess for a file that is not valid UTF-8. It would take damaged UTF-8 for a legacy
/// encoding and garble all of it, so a file with as many good sequences as bad ones has no guess.
fn guess(bytes: impl Read) -> Result<Option<&'static Encoding>> {
    let mut bytes = BufReader::with_capacity(BUFFER_BYTES, bytes);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let (mut good, mut bad) = (0, 0);
    loop {
        let chunk = bytes.fill_buf().map_err(unreadable)?;
        let length = chunk.len();
        detector.feed(chunk, length == 0);
        if length == 0 {
            return Ok((good < bad).then(|| detector.guess(WESTERN_DOMAIN, Utf8Detection::Deny)));
        }
        for part in chunk.utf8_chunks() {
            good += part.valid().chars().filter(|character| !character.is_ascii()).count();
            bad += usize::from(!part.invalid().is_empty());
        }
        bytes.consume(length);
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    fn read(bytes: &[u8], stated: Option<&str>) -> Result<String, String> {
        let stated = stated.map(|label| named(label).unwrap());
        let encoding = detect("example", || bytes, stated, "advice").map_err(|e| e.to_string())?;
        Ok(std::io::read_to_string(decode(bytes, encoding)).unwrap())
    }

    #[test]
    fn usual_encodings_give_the_same_text() {
        let text = "Zoë’s café – “déjà vu” costs €5\n";
        let marked = format!("\u{feff}{text}");
        for spelt in [text, &marked] {
            let little: Vec<_> = spelt.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<_> = spelt.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [spelt.as_bytes(), &little, &big] {
                assert_eq!(read(bytes, None).unwrap(), text);
            }
        }
    }

    #[test]
    fn legacy_encodings_are_detected() {
        for (encoding, text) in [
            (WINDOWS_1252, "Zoë’s café – “déjà vu” costs €5"),
            (WINDOWS_1252, "it costs £5"),
            (WINDOWS_1252, "naïve"),
            (WINDOWS_1251, "Привет всем, сборка готова к выпуску"),
            (SHIFT_JIS, "デプロイしてください"),
            (GBK, "请部署这个服务，谢谢"),
        ] {
            assert_eq!(read(&encoding.encode(text).0, None).unwrap(), text);
        }
    }

    #[test]
    fn damaged_utf8_is_not_taken_for_windows_1252() {
        let damaged: [&[u8]; 3] = [
            b"caf\xc3\xa9\nna\xefve",
            b"\xc3\xa9t\xc3\xa9\ndon\xe2\x80t",
            b"\xef\xbb\xbfok\ncaf\xe9",
        ];
        for bytes in damaged {
            let error = read(bytes, None).unwrap_err();
            assert_eq!(error, "line 2: the text is not valid UTF-8; advice");
        }
    }

    #[test]
    fn a_stated_encoding_is_never_second_guessed() {
        let bytes = WINDOWS_1251.encode("привет всем").0;
        assert!(read(&bytes, Some("utf-8")).is_err());
        assert_eq!(read(&bytes, Some("cp1251")).unwrap(), "привет всем");
    }

    #[test]
    fn what_is_not_text_is_named() {
        assert_eq!(read(&[0; 100], None).unwrap_err(), "the file is binary, not text");
        assert!(read(b"\x1f\x8b\x08", None).unwrap_err().contains("gzip"));
        assert!(read(b"\xff\xfea\0b", None).unwrap_err().contains("not valid UTF-16LE"));
    }
}
