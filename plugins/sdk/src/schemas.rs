//! Finds the schema that a message names, in the registry of the topic's cluster.

use crate::bindings::penstock::plugin::schemas as host;
pub use crate::bindings::penstock::plugin::schemas::Schema;
use crate::{Message, Reject};

/// Past this many, a cache starts afresh.
const MAX_CACHED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaId {
    Number(u32),
    Guid([u8; 16]),
}

impl std::fmt::Display for SchemaId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(id) => write!(f, "schema {id}"),
            Self::Guid(guid) => write!(f, "schema {:032x}", u128::from_be_bytes(*guid)),
        }
    }
}

/// A message in Confluent's wire format.
pub struct Framed<'a> {
    pub id: SchemaId,
    /// What follows the id, if that came in a header. Protobuf has its message indexes there.
    pub header_rest: Option<&'a [u8]>,
    pub body: &'a [u8],
}

impl<'a> Framed<'a> {
    /// `None` if neither a header nor the payload's first bytes name a schema.
    #[inline]
    pub fn of(message: &Message<'a>) -> Option<Self> {
        let header = message.schema_header();
        let (id, rest) = match header.unwrap_or(message.bytes()).split_first()? {
            (0, rest) => {
                rest.split_first_chunk().map(|(id, rest)| (SchemaId::Number(u32::from_be_bytes(*id)), rest))?
            }
            (1, rest) if header.is_some() => rest.split_first_chunk().map(|(id, rest)| (SchemaId::Guid(*id), rest))?,
            _ => return None,
        };
        Some(Self {
            id,
            header_rest: header.map(|_| rest),
            body: if header.is_some() { message.bytes() } else { rest },
        })
    }
}

/// What a deserializer has made of each schema, so that it does so once.
pub struct Cache<T>(Vec<(SchemaId, Result<T, Reject>)>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Cache<T> {
    /// Return the error from `decode`: if the registry is down, the host then tries again.
    #[inline]
    pub fn get(&mut self, id: SchemaId, compile: impl FnOnce(Schema) -> Result<T, String>) -> Result<&T, Reject> {
        let index = match self.0.iter().rposition(|(known, _)| *known == id) {
            Some(index) => index,
            None => {
                let compiled = compile(fetch(id)?).map_err(|why| format!("{id} {why}").into());
                self.0.truncate(self.0.len() % MAX_CACHED);
                self.0.push((id, compiled));
                self.0.len() - 1
            }
        };
        self.0[index].1.as_ref().map_err(Reject::clone)
    }
}

#[cold]
fn fetch(id: SchemaId) -> Result<Schema, Reject> {
    match id {
        _ if !cfg!(target_arch = "wasm32") => Err("there is no schema registry outside Penstock".into()),
        SchemaId::Number(id) => host::by_id(id).map_err(Reject::from_host),
        SchemaId::Guid(guid) => host::by_guid(&guid).map_err(Reject::from_host),
    }
}
