//! Reads the `[topics]` blocks, with their sources and defaults.

use std::collections::BTreeMap;

use super::node::{Kind, Node};
use super::read::Context;
use super::section::{Problems, Section, nearest};
use super::{Channel, OffsetReset, OnError, Properties, Topic, Tuning, fields, units};

const CONSUMER_TUNING: &str = "messaging-topic-config-description";
const CONTROLLER_TUNING: &str = "tx-controller-task-description";

pub fn read(top: &mut Section<'_>, context: &Context<'_>) -> Vec<Topic> {
    let problems = context.problems;
    let source = |(name, node)| (name, flatten(Section::new(name, Some(node), problems).rest(), problems));
    let sources: Vec<(&str, Properties)> = top.table("sources").rest().into_iter().map(source).collect();
    let defaults = top.table("defaults").node("topics");
    let mut topics: Vec<Topic> = Vec::new();
    for (name, node) in top.table("topics").rest() {
        let mut node = node.clone();
        defaults.inspect(|defaults| node.fill_from(defaults));
        let mut topic = topic(name, Section::new(name, Some(&node), problems), &sources, context);
        topics.iter().for_each(|earlier| check_pair(earlier, &topic, problems));
        // Two static members of one group with one id would fence each other.
        if topics.iter().any(|earlier| earlier.group == topic.group)
            && let Some((id, _)) = topic.properties.0.get_mut("group.instance.id")
        {
            *id = format!("{id}-{name}");
        }
        topics.push(topic);
    }
    if topics.is_empty() {
        problems.add(1, "there is nothing to load; add a [topics.NAME] block");
    }
    topics
}

fn topic(name: &str, mut section: Section<'_>, sources: &[(&str, Properties)], context: &Context<'_>) -> Topic {
    let mut consumer = section.table("messaging-consumer-properties");
    let offsets = offsets(consumer.table("offsets"));
    let own = flatten(consumer.rest(), context.problems);
    let mut properties = source(&mut section, sources, &own);
    properties.0.extend(own.0);
    let group = properties.0.remove("group.id").map_or_else(|| format!("penstock-{name}"), |(group, _)| group);
    let offset_reset = properties.0.remove("auto.offset.reset").and_then(|(text, place)| {
        use OffsetReset::{Earliest, Error, Latest};
        let choices = [
            ("earliest", Earliest),
            ("latest", Latest),
            ("none", Error),
            ("error", Error),
            ("smallest", Earliest),
            ("largest", Latest),
        ];
        units::choice(&text, &choices)
            .map_err(|problem| context.problems.add(place.line, format!("`auto-offset-reset` {problem}")))
            .ok()
    });
    let on_error = [("reject", OnError::Reject), ("halt", OnError::Halt), ("skip", OnError::Skip)];
    let ratio = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|ratio| (0.0..=1.0).contains(ratio))
            .ok_or("must be a number from 0 to 1".into())
    };
    let broker_topic = section.text("messaging-broker-topic").unwrap_or_else(|| name.into());
    if broker_topic.len() > 249
        || !broker_topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    {
        section.complain(
            "messaging-broker-topic",
            format!("`{broker_topic}` cannot be a Kafka topic; set `messaging-broker-topic` to its name"),
        );
    }
    Topic {
        name: name.into(),
        place: section.place(),
        broker_topic,
        group,
        properties,
        offset_reset: offset_reset.unwrap_or(OffsetReset::Earliest),
        offsets,
        columns: section.names("columns").unwrap_or_default(),
        deserializer: context.plugin_use(&mut section, "deserializer", "json"),
        key_deserializer: context.plugin_use(&mut section, "key-deserializer", "json"),
        channels: channels(name, &mut section, context),
        on_error: section.parse("on-error", |text| units::choice(text, &on_error)).unwrap_or(OnError::Reject),
        max_reject_ratio: section.parse("max-reject-ratio", ratio).unwrap_or(0.5),
        tuning: tuning(&mut section),
    }
}

/// Client properties may be dotted, dashed or nested. All come out dotted.
fn flatten(entries: Vec<(&str, &Node)>, problems: &Problems) -> Properties {
    fn add(name: String, node: &Node, problems: &Problems, properties: &mut Properties) {
        let value = match &node.kind {
            Kind::Table(entries) => {
                return entries
                    .iter()
                    .for_each(|(part, node)| add(format!("{name}.{part}"), node, problems, properties));
            }
            Kind::List(items) => items.iter().filter_map(Node::scalar).collect::<Vec<_>>().join(","),
            Kind::Text(text) | Kind::Literal(text) => text.clone(),
        };
        properties.0.insert(name.replace('-', "."), (value, problems.place(node.line)));
    }
    let mut properties = Properties::default();
    entries.into_iter().for_each(|(name, node)| add(name.into(), node, problems, &mut properties));
    properties
}

/// The properties of the one source that the topic fits.
fn source(section: &mut Section<'_>, sources: &[(&str, Properties)], own: &Properties) -> Properties {
    let allowed = section.names("restrict-to-sources");
    for unknown in allowed.iter().flatten().filter(|wanted| sources.iter().all(|(name, _)| name != wanted)) {
        let advice = nearest(unknown, sources.iter().map(|(name, _)| *name));
        section.complain("restrict-to-sources", format!("there is no [sources.{unknown}]; {advice}"));
    }
    let mut fitting =
        sources.iter().filter(|(name, _)| allowed.as_ref().is_none_or(|allowed| allowed.iter().any(|one| one == name)));
    match (fitting.next(), fitting.next()) {
        (Some((_, properties)), None) => return properties.clone(),
        (Some((name, _)), Some(_)) if own.get("bootstrap.servers").is_none() => {
            section.complain(
                "restrict-to-sources",
                format!("several sources fit this topic; pick one, as in restrict-to-sources = [\"{name}\"]"),
            );
        }
        _ => {}
    }
    Properties::default()
}

fn offsets(mut section: Section<'_>) -> BTreeMap<i32, i64> {
    let mut offsets = BTreeMap::new();
    for (partition, node) in section.rest() {
        match (partition.parse(), node.scalar().and_then(|offset| offset.trim().parse().ok())) {
            (Ok(partition @ 0..), Some(offset @ 0..)) => drop(offsets.insert(partition, offset)),
            _ => section.problems.add(node.line, "`offsets` maps partitions to offsets, as in { 0 = 1500, 1 = 1320 }"),
        }
    }
    offsets
}

fn tuning(section: &mut Section<'_>) -> Tuning {
    let (mut consumer, mut controller) = (section.table(CONSUMER_TUNING), section.table(CONTROLLER_TUNING));
    let mut read = |table: &mut Section<'_>, table_name: &str, key: &'static str, default: usize| {
        if section.misplaced(key) {
            section.complain(key, format!("`{key}` belongs in `{table_name} = {{ {key} = ... }}`"));
        }
        table.parse(key, units::count).unwrap_or(default)
    };
    Tuning {
        num_consumers: read(&mut consumer, CONSUMER_TUNING, "num-consumers", 1),
        publish_queue_capacity: read(&mut consumer, CONSUMER_TUNING, "publish-queue-capacity", 100_000_000),
        num_publishers: read(&mut controller, CONTROLLER_TUNING, "num-publishers", 4),
        publish_chunk_size: read(&mut controller, CONTROLLER_TUNING, "publish-chunk-size", 100_000),
        max_tx_drain_size: read(&mut controller, CONTROLLER_TUNING, "max-tx-drain-size", 400_000),
        max_tx_drain_time_ms: read(&mut controller, CONTROLLER_TUNING, "max-tx-drain-time-ms", 3000) as u64,
    }
}

/// One channel for each store that `channels` or `target-stores` names.
fn channels(topic: &str, section: &mut Section<'_>, context: &Context<'_>) -> Vec<Channel> {
    let targets = section.names("target-stores").unwrap_or_default();
    let nodes = match section.node("channels") {
        Some(Node { kind: Kind::List(nodes), .. }) => nodes.as_slice(),
        node => node.map_or(&[][..], std::slice::from_ref),
    };
    let default_store = if let [only] = targets.as_slice() { only } else { topic };
    let mut channels: Vec<Channel> = Vec::new();
    for node in nodes {
        let channel = fields::channel(Section::new("channels", Some(node), context.problems), default_store, context);
        if channels.iter().any(|earlier| earlier.store.name == channel.store.name) {
            context
                .problems
                .add(node.line, format!("two channels fill the store `{}`; merge them", channel.store.name));
        }
        channels.push(channel);
    }
    let targets = if targets.is_empty() && channels.is_empty() { vec![topic.into()] } else { targets };
    for name in targets {
        if channels.iter().all(|channel| channel.store.name != name) {
            channels.push(Channel {
                store: context.store(&name, section.place()),
                root: Vec::new(),
                explode: None,
                fields: Vec::new(),
            });
        }
    }
    channels
}

/// Two blocks that read one broker topic would split its messages, or its checkpoints.
fn check_pair(one: &Topic, other: &Topic, problems: &Problems) {
    if one.broker_topic != other.broker_topic
        || one.properties.get("bootstrap.servers") != other.properties.get("bootstrap.servers")
    {
        return;
    }
    let both = format!("[topics.{}] and [topics.{}] both read `{}`", one.name, other.name, one.broker_topic);
    if one.group == other.group {
        problems.add(
            other.place.line,
            format!("{both} in group `{}`, so each would get half of it; give each its own `group-id`", one.group),
        );
    }
    let same_table =
        |a: &Channel, b: &Channel| a.store.connection == b.store.connection && a.store.table == b.store.table;
    if let Some(shared) = one.channels.iter().find(|a| other.channels.iter().any(|b| same_table(a, b))) {
        problems.add(
            other.place.line,
            format!(
                "{both} into the store `{}`, which has one checkpoint for it; give each its own store",
                shared.store.name
            ),
        );
    }
}
