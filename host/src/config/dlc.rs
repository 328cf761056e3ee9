//! Takes Penstock's config out of the Spring Boot YAML of Atoti's Data Load Controller.

use std::collections::BTreeMap;

use super::expand::expand;
use super::node::{Kind, Node};
use super::section::Problems;

const NAMESPACE: [&str; 3] = ["dlc", "messaging", "kafka"];
/// Spring reads each of these from text with commas too.
const LISTS: [&str; 8] = [
    "columns",
    "source-fields",
    "target-stores",
    "custom-fields",
    "restrict-to-sources",
    "restrict-from-sources",
    "topics-to-include",
    "topics-to-exclude",
];

/// The `sources` and `topics` of the documents that apply, expanded.
pub fn read(documents: Vec<Node>, base: usize, problems: &Problems) -> Node {
    let (mut whole, mut known) = (Node::table(base + 1), BTreeMap::new());
    for document in documents {
        // Every value by its dotted name, for `${...}` to refer to.
        let own: BTreeMap<_, _> = document.leaves().into_iter().map(|(path, text, _)| (path.join("."), text)).collect();
        let (line, document) = (document.line, nested(document));
        let kafka = NAMESPACE.iter().try_fold(&document, |node, key| node.get(key));
        match own.get("spring.config.activate.on-profile").or(own.get("spring.profiles")) {
            Some(profiles) if !is_active(profiles, &known) => kafka.into_iter().for_each(|_| {
                problems.warn(line, format!("skipping the profile `{profiles}`; SPRING_PROFILES_ACTIVE turns it on"))
            }),
            _ => {
                known.extend(own);
                kafka.into_iter().for_each(|kafka| whole.overlay(blocks(kafka.clone())));
            }
        }
    }
    if whole.get("topics").is_none() {
        problems.add(base + 1, "there is nothing to load; a YAML config needs `dlc.messaging.kafka.topics`");
    }
    expand(&mut whole, &known, problems);
    split_lists(&mut whole);
    whole
}

fn is_active(profiles: &str, known: &BTreeMap<String, String>) -> bool {
    let active = std::env::var("SPRING_PROFILES_ACTIVE").ok().or(known.get("spring.profiles.active").cloned());
    let active = active.unwrap_or("default".into());
    let is_on = |name: &str| active.split(',').any(|one| one.trim() == name.trim());
    let holds = |term: &str| term.trim().strip_prefix('!').map_or(is_on(term), |name| !is_on(name));
    profiles.split([',', '|']).any(|choice| choice.split('&').all(holds))
}

/// Makes `a.b: 1` into `a: { b: 1 }`, as far down as the blocks. A name in brackets keeps its dots.
fn nested(node: Node) -> Node {
    fn down_to(node: Node, levels: usize) -> Node {
        let (mut out, Kind::Table(entries), 1..) = (Node::table(node.line), node.kind.clone(), levels) else {
            return node;
        };
        for (key, node) in entries {
            let parts = match key.strip_prefix('[').and_then(|key| key.strip_suffix(']')) {
                Some(whole) => vec![whole],
                None if levels == 1 => vec![key.as_str()],
                None => key.splitn(levels + 1, '.').collect(),
            };
            out.overlay(down_to(node, levels.saturating_sub(parts.len())).under(parts.into_iter()));
        }
        out
    }
    down_to(node, NAMESPACE.len() + 2)
}

/// Spells the keys in each source and topic as Penstock does.
fn blocks(mut kafka: Node) -> Node {
    let Kind::Table(kinds) = &mut kafka.kind else { return kafka };
    for (_, kind) in kinds {
        if let Kind::Table(blocks) = &mut kind.kind {
            blocks.iter_mut().for_each(|(_, block)| relax(block));
        }
    }
    kafka
}

/// Spring takes `numConsumers` and `num_consumers` for `num-consumers`.
fn relax(node: &mut Node) {
    let entries = match &mut node.kind {
        Kind::List(items) => return items.iter_mut().for_each(relax),
        Kind::Table(entries) => std::mem::take(entries),
        _ => return,
    };
    for (key, mut value) in entries {
        let (head, rest) = key.split_once('.').map_or((key.as_str(), None), |(head, rest)| (head, Some(rest)));
        let dash = |(at, letter): (usize, char)| match letter {
            '_' => "-".to_owned(),
            'A'..='Z' if at > 0 => format!("-{}", letter.to_ascii_lowercase()),
            _ => letter.to_lowercase().to_string(),
        };
        let head: String = head.char_indices().map(dash).collect();
        value = value.under(rest.into_iter());
        if head == "channels" || head.ends_with("-description") {
            relax(&mut value);
        }
        node.overlay(value.under([head.as_str()].into_iter()));
    }
}

fn split_lists(node: &mut Node) {
    match &mut node.kind {
        Kind::List(items) => items.iter_mut().for_each(split_lists),
        Kind::Table(entries) => {
            for (key, node) in entries {
                match node.scalar().filter(|_| LISTS.contains(&key.as_str())) {
                    Some(text) => {
                        node.kind = Kind::List(text.split(',').map(|item| Node::text(node.line, item.trim())).collect())
                    }
                    None => split_lists(node),
                }
            }
        }
        _ => {}
    }
}
