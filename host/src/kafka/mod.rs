//! Everything that talks to Kafka.

mod chunk;
mod client;
mod cluster;
mod embedded;
mod fetcher;
mod member;
mod sample;

pub use self::chunk::{Chunk, Record};
pub use self::client::check_properties;
pub use self::cluster::{Bounds, Cluster, Moment, TopicInfo};
pub use self::embedded::EmbeddedBroker;
pub use self::fetcher::{Fetched, Fetcher, Partition};
pub use self::member::{Member, Rebalance};
pub use self::sample::sample;
