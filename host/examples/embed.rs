//! Loads lines such as `7,9.50` from a topic: `embed BROKERS TOPIC URL`.

use penstock::{Channel, Loader, Topic};

const SITE: &str = r#"
[stores.prices]
key = ["id"]
columns = { id = "int64", price = "decimal(18,4)", origin = "text" }

[custom-fields.origin]
from = "$topic"
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, name, url] = &arguments[..] else { return Err("usage: embed BROKERS TOPIC URL".into()) };
    let topic = Topic::builder("prices")
        .messaging_broker_topic(name)
        .columns(["id", "price"])
        .set("deserializer", "csv")
        .channel(Channel::new("prices").custom_field("origin"))
        .consumer_property("bootstrap.servers", brokers)
        .consumer_property("group.id", name)
        .num_consumers(1)
        .max_tx_drain_time_ms(500)
        .build();
    for summary in Loader::default().toml(SITE).topic(topic).url(url).until_caught_up().run()? {
        println!("{}: {} rows", summary.name, summary.rows);
        summary.halted.map_or(Ok(()), Err)?;
    }
    Ok(())
}
