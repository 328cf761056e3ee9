//! Client properties, and the context that every client shares.

use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use crate::config::{Invalid, Topic};
use crate::schema::Fault;

/// The metadata of the offsets that Penstock commits to a group, so that it never starts from them.
pub(super) const OWN_COMMIT: &str = "penstock";

/// Set after the user's properties, since exactly once depends on them.
const FORCED: [(&str, &str); 6] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("isolation.level", "read_committed"),
    ("allow.auto.create.topics", "false"),
    ("enable.partition.eof", "true"),
];

/// What only a member of the group may have.
const MEMBERSHIP: [&str; 3] = ["group.instance.id", "group.protocol", "group.remote.assignor"];

/// A topic's properties, over these defaults and under the forced ones.
pub(super) fn client_config(topic: &Topic, is_member: bool, defaults: &[(&str, String)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("client.id", "penstock").set("socket.keepalive.enable", "true").set("reconnect.backoff.max.ms", "2000");
    config.set("topic.metadata.refresh.interval.ms", "10000").set_log_level(RDKafkaLogLevel::Info);
    for (name, value) in defaults {
        config.set(*name, value);
    }
    for (name, (value, _)) in
        topic.properties.0.iter().filter(|(name, _)| is_member || !MEMBERSHIP.contains(&name.as_str()))
    {
        config.set(name, value);
    }
    for (name, value) in FORCED {
        config.set(name, value);
    }
    config
}

/// Reports every property that librdkafka would refuse, without connecting.
pub fn check_properties(topic: &Topic) -> Result<(), Invalid> {
    let mut problems = Vec::new();
    if topic.properties.get("bootstrap.servers").is_none_or(|servers| servers.trim().is_empty()) {
        problems.push(format!(
            "{}: [topics.{}] has no brokers; add [sources.main] with `bootstrap-servers`",
            topic.place, topic.name
        ));
    }
    for (name, (value, place)) in &topic.properties.0 {
        let forced = FORCED.iter().find(|(forced, own)| forced == name && !own.eq_ignore_ascii_case(value));
        if name == "isolation.level" && forced.is_some() {
            problems.push(format!("{place}: `isolation.level` would load messages of aborted transactions; remove it"));
        } else if let Some((_, own)) = forced {
            tracing::warn!("{place}: `{name}` is ignored, since Penstock needs it to be {own}");
        } else if let Err(KafkaError::ClientConfig(code, why, ..)) =
            ClientConfig::new().set(name, value).create_native_config()
        {
            problems.push(match code {
                rdkafka::types::RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN if why.starts_with("No such") => {
                    format!(
                        "{place}: unknown key `{}`; {} Any property of librdkafka may be set here",
                        name.replace('.', "-"),
                        crate::config::nearest(name, USUAL)
                    )
                }
                _ => format!("{place}: Kafka property `{name}`: {why}"),
            });
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(Invalid(problems)) }
}

const USUAL: [&str; 9] = [
    "bootstrap-servers",
    "group-id",
    "group-instance-id",
    "auto-offset-reset",
    "offsets",
    "client-id",
    "session-timeout-ms",
    "max-poll-interval-ms",
    "security-protocol",
];

pub(super) fn creation_fault(error: KafkaError) -> Fault {
    match error {
        // The error's own text would show the value, which may be a secret.
        KafkaError::ClientConfig(_, why, name, _) => Fault::halt(format!("Kafka property `{name}`: {why}")),
        error => Fault::halt(format!("cannot start a Kafka client: {error}; check the client properties")),
    }
}

/// Keeps librdkafka's latest complaint, to explain a call that timed out.
#[derive(Default)]
pub(super) struct Quiet {
    pub last_error: Mutex<Option<String>>,
}

impl ClientContext for Quiet {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("librdkafka {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!("librdkafka: {error}: {reason}");
        if error.rdkafka_error_code() != Some(rdkafka::types::RDKafkaErrorCode::AllBrokersDown) {
            *self.last_error.lock() = Some(reason.into());
        }
    }
}

impl ConsumerContext for Quiet {}

/// Handles the events that are waiting, and returns the errors among them. `poll` alone cannot say
/// when it is done: it also gives nothing after a log line or a rebalance.
pub(super) fn serve_events<C: ConsumerContext>(client: &BaseConsumer<C>) -> Vec<KafkaError> {
    let mut errors = Vec::new();
    for _ in 0..1000 {
        errors.extend(client.poll(Duration::ZERO).and_then(Result::err));
        // SAFETY: the handle is live.
        if unsafe { rdkafka::bindings::rd_kafka_outq_len(client.client().native_ptr()) } == 0 {
            break;
        }
    }
    errors
}

/// Closing a consumer takes at least one poll of 100 ms, and for ever if its broker has gone.
pub(super) fn close_in_background<C: ConsumerContext + 'static>(client: BaseConsumer<C>) {
    std::thread::spawn(move || drop(client));
}
