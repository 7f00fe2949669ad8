//! A stream of bytes as UTF-8 text, cut into chunks of whole records.

use std::{io::Read, str::FromStr};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, UTF_8};

use crate::{Error, Memory, Notes, Result, Setting, error::fail, message::message, wording::bytes};

const READ_BYTES: u64 = 1 << 17;
const LONG_RECORD: usize = 1 << 20;
const LONGEST_RECORD: usize = 1 << 26;

/// How often a long row or cell is in memory at once: read, parsed, looked up and compared.
pub(crate) const TEXT_COPIES: u64 = 8;

pub(crate) type Stream = Box<dyn Read + Send>;

/// A character set, parsed from a name such as `utf-16le`, `cp1252` or `euc-kr`.
#[derive(Clone, Copy, Debug)]
pub struct Charset(&'static encoding_rs::Encoding);

#[cfg(feature = "excel")]
impl Charset {
    pub(crate) fn utf8() -> Self {
        Self(UTF_8)
    }
}

impl FromStr for Charset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        // The web's labels lack these, which Python and Windows users know.
        let label = match name.to_lowercase().as_str() {
            "cp949" => "euc-kr",
            "cp932" => "shift_jis",
            "cp936" => "gbk",
            "latin-1" => "latin1",
            "utf-8-sig" => "utf-8",
            _ => name,
        };
        match encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()) {
            Some(encoding) => Ok(Self(encoding)),
            None => fail!("expected a name such as utf-8, utf-16le, cp1252 or cp949"),
        }
    }
}

/// Whole records, and the line on which they start.
pub(crate) struct Chunk {
    pub text: Vec<u8>,
    pub line: u64,
}

impl Chunk {
    /// Pieces of at most `limit` lines.
    pub fn split(self, limit: usize) -> Vec<Self> {
        let cuts = lines(&self.text).skip(limit - 1).step_by(limit).map(|(_, next)| next);
        let mut start = 0;
        let piece =
            |(end, line)| Self { text: self.text[std::mem::replace(&mut start, end)..end].to_vec(), line };
        cuts.chain([self.text.len()]).zip((self.line..).step_by(limit)).map(piece).collect()
    }
}

/// Text that is still to be read.
pub struct Text {
    stream: Stream,
    /// Absent while all has been ASCII, which reads the same in every code page.
    decoder: Option<Decoder>,
    guessed: Option<&'static str>,
    buffer: Vec<u8>,
    taken: usize,
    line: u64,
    ended: bool,
    memory: Memory,
}

impl Text {
    pub(crate) fn new(stream: Stream, start: &[u8], charset: Option<Charset>, memory: Memory) -> Self {
        let marked = encoding_rs::Encoding::for_bom(start).map(|(encoding, _)| encoding);
        let decoder = marked.or(charset.map(|charset| charset.0)).map(|encoding| encoding.new_decoder());
        Self { stream, decoder, guessed: None, buffer: Vec::new(), taken: 0, line: 1, ended: false, memory }
    }

    /// The next `size` bytes, left in place, and whether they are all that remains.
    pub(crate) fn peek(&mut self, size: usize) -> Result<(&[u8], bool)> {
        while self.buffer.len() - self.taken <= size && !self.ended {
            if size > LONG_RECORD {
                let needed = TEXT_COPIES * (self.buffer.len() - self.taken) as u64;
                self.memory.check(needed, || format!("the long rows from line {}", self.line))?;
            }
            self.buffer.drain(..std::mem::take(&mut self.taken));
            self.read_more()?;
        }
        let rest = &self.buffer[self.taken..];
        Ok((&rest[..size.min(rest.len())], rest.len() <= size))
    }

    /// Takes `size` bytes that were peeked at.
    pub(crate) fn take(&mut self, size: usize) -> Chunk {
        let chunk = Chunk { text: self.buffer[self.taken..][..size].to_vec(), line: self.line };
        self.taken += size;
        self.line += count_lines(&chunk.text);
        chunk
    }

    /// About `size` bytes. `whole_records` gives the length of the complete records in its argument.
    pub(crate) fn chunk(
        &mut self,
        mut size: usize,
        whole_records: impl Fn(&[u8]) -> usize,
    ) -> Result<Option<Chunk>> {
        loop {
            let (window, is_all) = self.peek(size)?;
            // A final carriage return may be half of a line end.
            let certain = window.strip_suffix(b"\r").unwrap_or(window);
            match if is_all { window.len() } else { whole_records(certain) } {
                0 if is_all => return Ok(None),
                0 if size < LONGEST_RECORD => size *= 2,
                0 => fail!(
                    "line {}: a row is longer than the limit of {}; is a quote left open?",
                    self.line,
                    bytes(LONGEST_RECORD as u64)
                ),
                length => return Ok(Some(self.take(length))),
            }
        }
    }

    pub(crate) fn report(&self, notes: &mut Notes) {
        notes.extend(
            self.guessed.map(|name| message!("read the text as {name}").overruled_by(Setting::Charset)),
        );
    }

    fn read_more(&mut self) -> Result<()> {
        let start = self.buffer.len();
        self.read_raw()?;
        if self.decoder.is_none() && !self.buffer[start..].is_ascii() {
            self.read_raw()?;
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&self.buffer[start..], self.ended);
            let encoding = detector.guess(None, Utf8Detection::Allow);
            self.guessed = (encoding != UTF_8).then(|| encoding.name());
            self.decoder = Some(encoding.new_decoder_without_bom_handling());
        }
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        let raw = self.buffer.split_off(start);
        let room = decoder.max_utf8_buffer_length_without_replacement(raw.len()).expect("a small block");
        self.buffer.resize(start + room, 0);
        let (result, _, written) =
            decoder.decode_to_utf8_without_replacement(&raw, &mut self.buffer[start..], self.ended);
        self.buffer.truncate(start + written);
        if result != DecoderResult::InputEmpty {
            let (line, name) = (self.line + count_lines(&self.buffer), decoder.encoding().name());
            fail!("line {line}: this is not {name} text; if the file is whole, name its character set with ";
                Setting::Charset);
        }
        Ok(())
    }

    fn read_raw(&mut self) -> Result<()> {
        self.buffer.reserve(READ_BYTES as usize);
        self.ended =
            self.stream.by_ref().take(READ_BYTES).read_to_end(&mut self.buffer)? < READ_BYTES as usize;
        Ok(())
    }
}

/// The number of line ends: LF, CRLF or a lone CR.
pub(crate) fn count_lines(text: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n')).count();
    (memchr::memchr_iter(b'\n', text).count() + lone_returns) as u64
}

/// The length of the complete lines in `text`.
pub(crate) fn whole_lines(text: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1)
}

/// The length of some whole lines without the blank ones at their end.
pub(crate) fn without_blank_end(text: &[u8]) -> usize {
    let filled = text.trim_ascii_end().len();
    lines(&text[filled..]).next().filter(|_| filled > 0).map_or(0, |(_, next)| filled + next)
}

/// Each line without its end, and the offset of the line after it.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let rest = text.get(next..).filter(|rest| !rest.is_empty())?;
        let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        next = text.len().min(next + length + if rest[length..].starts_with(b"\r\n") { 2 } else { 1 });
        Some((&rest[..length], next))
    })
}
