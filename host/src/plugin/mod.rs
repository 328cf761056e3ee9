//! Finds, compiles and runs plugins in their sandbox.

mod bindings;
mod capabilities;
mod compiled;
mod convert;
mod decoder;
mod imports;
mod instance;
mod narrowing;
mod parser;
mod registry;
mod sink;
mod survey;
mod transcoder;
mod wasi;
mod wrap;

pub use self::compiled::{Kind, Plugin};
pub use self::decoder::{Anchor, Decoded, DecodedTable, Decoder, FieldRequest, Projection, Reject, Request};
pub use self::parser::{Parser, ParserRequest};
pub use self::registry::{Registry, Stamp};
pub use self::sink::Sink;
pub use self::survey::{FoundField, FoundType, Survey};
pub use self::wrap::{is_core_module, wrap};
