//! A `topic-pattern`, and the block that it gives for each topic that it matches.

use regex_lite::Regex;

use super::{Store, Topic};

const OWN_TABLES: [&str; 2] = ["penstock_checkpoints", "penstock_rejects"];

#[derive(Debug)]
pub struct Pattern {
    pub text: String,
    regex: Regex,
    /// The config's `[stores]` blocks, which win over a store that only a topic names.
    stores: Vec<Store>,
}

impl Pattern {
    pub(super) fn new(text: &str, stores: &[Store]) -> Result<Self, String> {
        let regex = Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
        let regex = regex.map_err(|error| format!("is not a regular expression: {error}"))?;
        Ok(Self { text: text.into(), regex, stores: stores.into() })
    }

    /// Kafka's own topics never match.
    pub fn matches(&self, topic: &str) -> bool {
        !topic.starts_with("__") && self.regex.is_match(topic)
    }

    /// The number of groups, with the whole match.
    pub(super) fn groups(&self) -> usize {
        self.regex.captures_len()
    }

    fn fill(&self, template: &str, topic: &str) -> String {
        let captures = self.regex.captures(topic);
        let group =
            |number| captures.as_ref().and_then(|captures| captures.get(number)).map_or("", |found| found.as_str());
        group_numbers(template).fold(template.into(), |text, number| text.replace(&format!("${number}"), group(number)))
    }
}

/// The digit of each `$1` and the like.
pub(super) fn group_numbers(template: &str) -> impl Iterator<Item = usize> {
    template.split('$').skip(1).filter_map(|rest| Some(rest.chars().next()?.to_digit(10)? as usize))
}

pub(super) fn is_own_table(table: &str) -> bool {
    OWN_TABLES.iter().any(|own| own.eq_ignore_ascii_case(table))
}

impl Topic {
    /// What logs and summaries call it.
    pub fn caption(&self) -> String {
        match &self.caption {
            Some(caption) if self.label() != self.name => format!("{caption}/{}", self.label()),
            Some(caption) => caption.clone(),
            None => self.label().into(),
        }
    }

    /// What names it in commands: the block, or the topic that its pattern matched.
    pub fn label(&self) -> &str {
        if self.pattern.is_some() && !self.broker_topic.is_empty() { &self.broker_topic } else { &self.name }
    }

    pub fn reads(&self, topic: &str) -> bool {
        self.pattern.as_ref().map_or(self.broker_topic == topic, |pattern| pattern.matches(topic))
    }

    /// The block as it is for one of the topics that it reads.
    pub fn for_topic(&self, topic: &str) -> Result<Self, String> {
        let mut own = Self { broker_topic: topic.into(), ..self.clone() };
        let Some(pattern) = &self.pattern else { return Ok(own) };
        for store in own.channels.iter_mut().map(|channel| &mut channel.store) {
            let (name, table) = (pattern.fill(&store.name, topic), pattern.fill(&store.table, topic));
            if name == store.name {
                continue;
            }
            if name.is_empty() || is_own_table(&table) {
                let why = if name.is_empty() { "no name" } else { "the name of one of Penstock's own tables" };
                return Err(format!("topic {topic} gives store `{}` {why}; narrow the `topic-pattern`", store.name));
            }
            let declared = pattern.stores.iter().find(|declared| declared.name == name).cloned();
            *store = declared.unwrap_or_else(|| Store { name, table, is_derived: true, ..store.clone() });
        }
        Ok(own)
    }
}
