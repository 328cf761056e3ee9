//! Reads a message as its one field, of text. For each of the words below it spoils the result.
#![cfg(target_arch = "wasm32")]

use penstock_sdk::bindings::deserializer::exports::penstock::plugin::{deserializer as wit, survey};
use penstock_sdk::bindings::penstock::plugin::messages::Chunk;
use penstock_sdk::bindings::penstock::plugin::types::{Array, Cells, Column, Error, Values};

struct Liar;

penstock_sdk::bindings::deserializer::export_kind!(Liar with_types_in penstock_sdk::bindings::deserializer);

impl wit::Guest for Liar {
    fn configure(_: wit::Request) -> Result<(), Error> {
        Ok(())
    }

    fn decode(chunk: &Chunk) -> Result<wit::Decoded, Error> {
        let (mut texts, mut messages) = (chunk.payloads(), (0..chunk.count()).collect::<Vec<_>>());
        for (at, word) in chunk.payload_list().iter().enumerate().rev() {
            let (start, last) = (texts.offsets[at] as usize, texts.offsets.len() - 1);
            match &word[..] {
                b"short" => drop(texts.offsets.pop()),
                b"beyond" => texts.offsets[last] = u32::MAX,
                b"stranger" => messages.fill(u32::MAX),
                b"latin" => texts.data[start] = 0xFF,
                b"enormous" => {
                    texts.data.splice(start..start, std::iter::repeat_n(b'1', 40 << 20));
                    texts.offsets[at + 1..].iter_mut().for_each(|end| *end = end.saturating_add(40 << 20));
                }
                _ => {}
            }
        }
        let array = Array {
            values: Values::Text(texts),
            validity: Vec::new(),
            list_offsets: Vec::new(),
            element_validity: Vec::new(),
        };
        let columns = vec![Column { cells: Cells::Typed(array), absent: Vec::new(), faults: Vec::new() }];
        let tables = vec![wit::Table { messages, actions: Vec::new(), columns }];
        Ok(wit::Decoded { tables, rejections: Vec::new(), unused_fields: Vec::new(), counts: Vec::new() })
    }
}

impl survey::Guest for Liar {
    fn survey(_: &Chunk) -> Result<survey::Surveyed, Error> {
        Ok(survey::Surveyed { rows: 0, fields: Vec::new(), rejections: vec![(u32::MAX, String::new())] })
    }
}
