//! Finds, compiles and runs plugins in their sandbox.

mod bindings;
mod convert;
mod decoder;
mod imports;
mod instance;
mod narrowing;
mod parser;
mod registry;
mod sink;
mod wasi;

pub use self::decoder::{Anchor, Decoded, DecodedTable, Decoder, FieldRequest, Projection, Reject, Request};
pub use self::parser::{Parser, ParserRequest};
pub use self::registry::{Kind, Plugin, Registry};
pub use self::sink::Sink;
