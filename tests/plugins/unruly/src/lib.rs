//! Reads a message as the field `id`, unless it is one of the words below.

use std::hint::black_box;

use penstock_sdk::{Deserializer, Message, Options, Parsed, Parser, Reject, Rows, Setup, Value, log, sql};

struct Unruly;

penstock_sdk::export!(deserializer = Unruly, parser = Unruly);

impl Deserializer for Unruly {
    fn new(_: &Setup) -> Result<Self, String> {
        Ok(Self)
    }

    fn decode(&mut self, message: &Message, rows: &mut Rows) -> Result<(), Reject> {
        match &*message.text()? {
            "panic" => panic!(),
            "loop" => while black_box(true) {},
            "hoard" => drop(black_box(vec![1u8; 100 << 20])),
            "recurse" => recurse(0),
            "shout" => (0..10_000).for_each(|_| log::write(log::Level::Warn, "noise")),
            "sql" => sql::run("SELECT 1").map_err(|error| error.message)?,
            id => return rows.row(&[("id", Value::Text(id))]),
        }
        Ok(())
    }
}

impl Parser for Unruly {
    fn new(_: &Options) -> Result<Self, String> {
        Ok(Self)
    }

    fn parse<'a>(&'a self, inputs: &[Option<&'a str>]) -> Result<Parsed<'a>, String> {
        match inputs[0] {
            Some("panic") => panic!(),
            Some("filter") => Ok(Parsed::Filtered),
            text => Ok(text.map_or(Parsed::Null, Parsed::from)),
        }
    }
}

fn recurse(depth: u64) {
    if black_box(depth) < u64::MAX {
        recurse(depth + 1);
        black_box(depth);
    }
}
