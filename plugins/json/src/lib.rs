//! The `json` deserializer.

use penstock_sdk::json::{Expected, Scanner};
use penstock_sdk::{Cursor, Deserializer, Guess, Member, Message, Reject, Rows, Setup, Value};

struct Json {
    is_key: bool,
}

penstock_sdk::export!(deserializer = Json);

impl Deserializer for Json {
    fn new(setup: &Setup) -> Result<Self, String> {
        Ok(Self { is_key: setup.is_key })
    }

    fn decode(&mut self, message: &Message, rows: &mut Rows) -> Result<(), Reject> {
        if self.is_key {
            return decode_key(message, rows);
        }
        let text = message.text()?;
        let mut reader = Reader(Scanner::new(&text));
        if reader.0.peek().is_none() {
            return Err("the message is empty; only a null value is a tombstone".into());
        }
        while let Some(byte) = reader.0.peek() {
            if byte == b'[' && !rows.reads_array() {
                reader.enter_array();
                let mut first = true;
                while reader.next_element(std::mem::take(&mut first)).map_err(|error| reader.explain(error))? {
                    rows.document(&mut reader)?;
                }
            } else {
                rows.document(&mut reader)?;
            }
        }
        Ok(())
    }
}

/// A key is an object, a JSON string, or else the bare value itself.
fn decode_key(message: &Message, rows: &mut Rows) -> Result<(), Reject> {
    let Ok(text) = message.text() else {
        rows.bare(Value::Bytes(message.bytes()));
        return Ok(());
    };
    let mut reader = Reader(Scanner::new(&text));
    match (reader.0.peek(), penstock_sdk::json::validate(&text)) {
        (Some(b'{'), Ok(())) => return rows.document(&mut reader),
        (Some(b'"'), Ok(())) => match reader.0.value() {
            Ok(value) => rows.bare(value),
            Err(error) => return Err(reader.explain(error)),
        },
        _ if text.as_bytes() == message.bytes() => rows.bare(Value::Bytes(message.bytes())),
        _ => rows.bare(Value::Text(&text)),
    }
    Ok(())
}

struct Reader<'a>(Scanner<'a>);

impl Cursor for Reader<'_> {
    type Mark = usize;
    type Error = Expected;

    fn mark(&self) -> usize {
        self.0.position()
    }

    fn rewind(&mut self, mark: usize) {
        self.0.seek(mark);
    }

    fn enter_object(&mut self) -> bool {
        self.0.take(b'{')
    }

    #[inline(always)]
    fn next_member(&mut self, first: bool, guess: &Guess) -> Result<Member<'_>, Expected> {
        if !self.0.next_item(first, b'}')? {
            return Ok(Member::End);
        }
        self.0.peek();
        if let Some(length) = guess.json_prefix(self.0.rest()) {
            self.0.seek(self.0.position() + length);
            return Ok(Member::Guessed);
        }
        self.0.key().map(Member::Named)
    }

    fn enter_array(&mut self) -> bool {
        self.0.take(b'[')
    }

    fn next_element(&mut self, first: bool) -> Result<bool, Expected> {
        self.0.next_item(first, b']')
    }

    #[inline(always)]
    fn value(&mut self) -> Result<Value<'_>, Expected> {
        self.0.value()
    }

    fn skip(&mut self) -> Result<(), Expected> {
        self.0.raw().map(drop)
    }

    fn explain(&self, error: Expected) -> Reject {
        format!("not valid JSON: {}", self.0.explain(error)).into()
    }
}
