//! The same trades in each built-in format.

use anyhow::Result;

use crate::Bench;
use crate::encodings::{AVRO_SCHEMA, Encoding, PROTOBUF_SCHEMA};
use crate::measure::{Contender, compare};

impl Bench {
    pub fn formats(&self) -> Result<()> {
        let (count, mut loads) = (self.count / 5 * 2, Vec::new());
        for encoding in Encoding::ALL.into_iter().filter(|encoding| *encoding != Encoding::Pairs) {
            let options = match encoding {
                Encoding::Avro => format!(", framing = 'confluent', schema = '''{AVRO_SCHEMA}'''"),
                Encoding::Protobuf => format!(", schema = '''{PROTOBUF_SCHEMA}'''"),
                _ => String::new(),
            };
            let line = format!("topics.trades.deserializer = {{ plugin = '{}'{options} }}", encoding.plugin());
            let bench = self.produce(encoding, count)?;
            loads.push((format!("`{}`", encoding.plugin()), move || bench.penstock_to_sqlite(&line)));
        }
        let contenders: Vec<Contender<'_>> = loads.iter().map(|(name, load)| (name.as_str(), load as _)).collect();
        compare("Each format to SQLite", count, self.runs, &contenders)
    }
}
