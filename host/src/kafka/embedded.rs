//! librdkafka's in-process cluster, for the demo. A partition keeps only its last 5 MiB.

use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, bindings as sys};

pub struct EmbeddedBroker {
    /// Owns the cluster.
    producer: BaseProducer,
    topic: String,
    pub address: String,
}

impl EmbeddedBroker {
    pub fn start(topic: &str, partitions: i32) -> Result<Self> {
        let mut config = ClientConfig::new();
        config.set("test.mock.num.brokers", "1").set("compression.codec", "lz4").set("linger.ms", "50");
        let producer: BaseProducer = config.create()?;
        let address = {
            let cluster = producer.client().mock_cluster().context("librdkafka has no in-process cluster")?;
            cluster.create_topic(topic, partitions, 1)?;
            cluster.bootstrap_servers()
        };
        // SAFETY: the producer is live and has a cluster, as was just checked.
        unsafe {
            let cluster = sys::rd_kafka_handle_mock_cluster(producer.client().native_ptr());
            sys::rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, 0);
            // DescribeTopics goes to the controller, and by default there is none.
            sys::rd_kafka_mock_set_controller_id(cluster, 1);
        }
        Ok(Self { producer, topic: topic.into(), address })
    }

    /// Produces keys and values, and waits until the broker has them all.
    pub fn produce(&self, messages: impl Iterator<Item = (String, String)>) -> Result<()> {
        const PATIENCE: Duration = Duration::from_secs(30);
        for (index, (key, value)) in messages.enumerate() {
            self.producer.send(BaseRecord::to(&self.topic).key(&key).payload(&value)).map_err(|(error, _)| error)?;
            if index % 90_000 == 89_999 {
                self.producer.flush(PATIENCE)?;
            }
        }
        Ok(self.producer.flush(PATIENCE)?)
    }
}
