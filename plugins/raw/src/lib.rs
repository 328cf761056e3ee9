//! The `raw` deserializer.

use penstock_sdk::{Deserializer, Message, Reject, Rows, Setup, Value};

struct Raw {
    /// Whether the config says that the payload is text, which then has to be decoded.
    is_text: bool,
}

penstock_sdk::export!(deserializer = Raw);

impl Deserializer for Raw {
    fn new(setup: &Setup) -> Result<Self, String> {
        Ok(Self { is_text: setup.options.names().next().is_some() })
    }

    fn decode(&mut self, message: &Message, rows: &mut Rows) -> Result<(), Reject> {
        if self.is_text {
            rows.bare(Value::Text(&message.text()?));
        } else {
            rows.bare(Value::Bytes(message.bytes()));
        }
        Ok(())
    }
}
