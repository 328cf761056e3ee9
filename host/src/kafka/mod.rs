//! Everything that talks to Kafka.

mod chunk;
mod client;
mod cluster;
mod embedded;
mod fetcher;
mod member;
mod properties;
mod sample;

pub use self::chunk::{Chunk, Record};
pub use self::cluster::{Bounds, Cluster, Moment, TopicInfo};
pub use self::embedded::EmbeddedBroker;
pub use self::fetcher::{Fetched, Fetcher, Partition};
pub use self::member::{Member, Rebalance};
pub use self::properties::{Explained, check_properties, check_publisher, consumer_properties, explain};
pub use self::sample::sample;
