//! Lets a deserializer read one message at a time, and gathers its rows into columns.

mod cursor;
mod rows;
mod tree;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

pub use self::cursor::{Cursor, Guess, Member};
pub use self::rows::Rows;
use crate::bindings::deserializer::exports::penstock::plugin::deserializer::{Decoded, Rejection, Request};
use crate::bindings::penstock::plugin::messages::Header;
use crate::{OptionList, Options};

/// Turns one message into rows.
pub trait Deserializer: Sized + 'static {
    /// Options besides `encoding` and `null-values`, which every deserializer has.
    const OPTIONS: OptionList = &[];

    /// Whether `decode` reads a message's key, headers or timestamp, which cost time to pass.
    const READS_METADATA: bool = false;

    fn new(setup: &Setup) -> Result<Self, String>;

    /// Adds any number of rows. The result must not depend on earlier messages. After an error,
    /// the rows that this call added are dropped.
    fn decode(&mut self, message: &Message, rows: &mut Rows) -> Result<(), Reject>;
}

pub(crate) const COMMON_OPTIONS: OptionList = &[
    ("encoding", "The encoding of the text, as a WHATWG label. UTF-8 by default."),
    ("null-values", "Texts that mean null, such as \"NA\"."),
];

/// What the config says about a deserializer's job.
#[non_exhaustive]
pub struct Setup {
    pub options: Options,
    /// Whether the payloads are message keys.
    pub is_key: bool,
    /// The names of a message's fields in order, for formats that carry no names.
    pub source_fields: Vec<String>,
}

/// Why a message cannot be read.
#[derive(Debug, PartialEq)]
pub struct Reject {
    field: Option<String>,
    reason: String,
}

impl Reject {
    pub fn in_field(field: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { field: Some(field.into()), reason: reason.into() }
    }
}

impl<T: Into<String>> From<T> for Reject {
    fn from(reason: T) -> Self {
        Self { field: None, reason: reason.into() }
    }
}

/// The keys, headers and timestamps of a chunk. Empty unless the deserializer reads them.
#[derive(Default)]
pub(crate) struct Metadata {
    pub keys: Vec<Option<Vec<u8>>>,
    pub headers: Vec<Vec<Header>>,
    pub timestamps: Vec<Option<i64>>,
}

pub struct Message<'a> {
    payload: &'a [u8],
    /// The payload, if it is already known to be UTF-8.
    checked: Option<&'a str>,
    encoding: &'static Encoding,
    metadata: &'a Metadata,
    index: usize,
}

impl<'a> Message<'a> {
    pub fn bytes(&self) -> &'a [u8] {
        self.payload
    }

    /// The payload in the configured `encoding`, without a byte-order mark.
    #[inline]
    pub fn text(&self) -> Result<Cow<'a, str>, Reject> {
        match self.checked {
            Some(text) => Ok(Cow::Borrowed(text.strip_prefix('\u{feff}').unwrap_or(text))),
            None => self.transcode(),
        }
    }

    fn transcode(&self) -> Result<Cow<'a, str>, Reject> {
        let marked = Encoding::for_bom(self.payload).filter(|(marked, _)| *marked == self.encoding);
        let bytes = &self.payload[marked.map_or(0, |(_, length)| length)..];
        self.encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
            format!(
                "the bytes are not valid {}; if they are text, set the deserializer's `encoding`",
                self.encoding.name()
            )
            .into()
        })
    }

    /// Needs `READS_METADATA`.
    pub fn key(&self) -> Option<&'a [u8]> {
        self.metadata.keys.get(self.index)?.as_deref()
    }

    /// The last header of this name. Needs `READS_METADATA`.
    pub fn header(&self, name: &str) -> Option<&'a [u8]> {
        self.metadata.headers.get(self.index)?.iter().rfind(|header| header.name == name)?.value.as_deref()
    }

    /// Milliseconds since 1970. Needs `READS_METADATA`.
    pub fn timestamp(&self) -> Option<i64> {
        *self.metadata.timestamps.get(self.index)?
    }
}

/// Runs a deserializer over whole chunks.
pub(crate) struct Driver<D> {
    deserializer: D,
    encoding: &'static Encoding,
    rows: Rows,
}

impl<D: Deserializer> Driver<D> {
    pub fn new(request: Request) -> Result<Self, String> {
        let setup =
            Setup { options: Options(request.options), is_key: request.is_key, source_fields: request.source_fields };
        let encoding = match setup.options.text("encoding")? {
            Some(label) => Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                format!("unknown `encoding` {label}; use a WHATWG label such as utf-16le or windows-1252")
            })?,
            None => UTF_8,
        };
        let rows = Rows::new(&request.projections, setup.options.list("null-values")?, setup.is_key);
        Ok(Self { deserializer: D::new(&setup)?, encoding, rows })
    }

    pub fn decode(&mut self, data: &[u8], offsets: &[u32], metadata: &Metadata) -> Decoded {
        // One check of the whole chunk is far quicker than one for each message.
        let text = (self.encoding == UTF_8).then(|| simdutf8::basic::from_utf8(data).ok()).flatten();
        let mut rejections = Vec::new();
        self.rows.start_chunk(offsets.len().saturating_sub(1));
        for (index, ends) in offsets.windows(2).enumerate() {
            let range = ends[0] as usize..ends[1] as usize;
            let checked = text.and_then(|text| text.get(range.clone()));
            let message = Message { payload: &data[range], checked, encoding: self.encoding, metadata, index };
            self.rows.start_message(index as u32);
            if let Err(Reject { field, reason }) = self.deserializer.decode(&message, &mut self.rows) {
                self.rows.drop_message();
                rejections.push(Rejection { message: index as u32, field, reason });
            }
        }
        self.rows.finish_chunk(rejections)
    }
}
