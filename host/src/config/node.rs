//! The config as a tree that knows its lines, whatever the syntax it was written in.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Text(String),
    /// A number or a boolean, spelled as JSON spells it.
    Literal(String),
    List(Vec<Node>),
    Table(Vec<(String, Node)>),
}

impl Node {
    pub fn text(line: usize, text: impl Into<String>) -> Self {
        Self { line, kind: Kind::Text(text.into()) }
    }

    pub fn table(line: usize) -> Self {
        Self { line, kind: Kind::Table(Vec::new()) }
    }

    /// None unless it is a table.
    pub fn entries(&self) -> &[(String, Node)] {
        if let Kind::Table(entries) = &self.kind { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let Kind::Table(entries) = &mut self.kind else { return None };
        Some(entries.remove(entries.iter().position(|(name, _)| name == key)?).1)
    }

    /// Each value under any tables: the keys that lead to it, its text and its line. A list is text with commas.
    pub fn leaves(&self) -> Vec<(Vec<&str>, String, usize)> {
        let text = match &self.kind {
            Kind::Table(entries) => {
                let mut all = Vec::new();
                for (key, node) in entries {
                    for (mut path, text, line) in node.leaves() {
                        path.insert(0, key);
                        all.push((path, text, line));
                    }
                }
                return all;
            }
            Kind::List(items) => items.iter().filter_map(Self::scalar).collect::<Vec<_>>().join(","),
            Kind::Text(text) | Kind::Literal(text) => text.clone(),
        };
        vec![(Vec::new(), text, self.line)]
    }

    /// This node, inside one table for each of the keys.
    pub fn under<'k>(self, keys: impl DoubleEndedIterator<Item = &'k str>) -> Self {
        keys.rfold(self, |inner, key| Self { line: inner.line, kind: Kind::Table(vec![(key.into(), inner)]) })
    }

    /// Puts another table over this one. Tables merge, and anything else is replaced.
    pub fn overlay(&mut self, over: Node) {
        match (&mut self.kind, over.kind) {
            (Kind::Table(own), Kind::Table(entries)) => {
                for (name, node) in entries {
                    match own.iter_mut().find(|(own, _)| *own == name) {
                        Some((_, old)) if names_a_plugin(&name) => *old = node,
                        Some((_, old)) => old.overlay(node),
                        None => own.push((name, node)),
                    }
                }
            }
            (_, kind) => *self = Self { line: over.line, kind },
        }
    }

    /// The text of a string, number or boolean. Each may be written as any of them.
    pub fn scalar(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) | Kind::Literal(text) => Some(text),
            Kind::List(_) | Kind::Table(_) => None,
        }
    }

    /// Fills in what this table lacks from another, at any depth.
    pub fn fill_from(&mut self, defaults: &Node) {
        let (Kind::Table(own), Kind::Table(defaults)) = (&mut self.kind, &defaults.kind) else { return };
        for (name, default) in defaults {
            match own.iter_mut().find(|(own, _)| own == name) {
                Some(_) if names_a_plugin(name) => {}
                Some((_, node)) => node.fill_from(default),
                // First, so that the table's own wins where two spellings mean one property.
                None => own.insert(0, (name.clone(), default.clone())),
            }
        }
    }

    pub fn to_json(&self) -> String {
        let string = |text: &str| serde_json::Value::from(text).to_string();
        match &self.kind {
            Kind::Text(text) => string(text),
            Kind::Literal(literal) => literal.clone(),
            Kind::List(items) => format!("[{}]", items.iter().map(Self::to_json).collect::<Vec<_>>().join(",")),
            Kind::Table(entries) => {
                let members: Vec<_> =
                    entries.iter().map(|(name, node)| format!("{}:{}", string(name), node.to_json())).collect();
                format!("{{{}}}", members.join(","))
            }
        }
    }
}

/// A name as a key of TOML.
pub fn toml_key(name: &str) -> String {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_bare { name.into() } else { serde_json::Value::from(name).to_string() }
}

/// Such tables never merge, since the options of one plugin make no sense for another.
fn names_a_plugin(key: &str) -> bool {
    key.ends_with("deserializer") || key == "parser" || key == "sink"
}

/// An error is a line and what is wrong on it. It never quotes the line, which may hold a secret.
pub fn from_toml(text: &str, base: usize) -> Result<Node, (usize, String)> {
    let text = text.trim_start_matches('\u{feff}');
    let line_of =
        |byte: usize| text.as_bytes()[..byte.min(text.len())].iter().filter(|byte| **byte == b'\n').count() + 1 + base;
    match DeTable::parse(text) {
        Ok(root) => Ok(Node { line: base + 1, kind: table(root.get_ref(), &line_of) }),
        Err(error) => {
            Err((line_of(error.span().map_or(0, |span| span.start)), format!("not valid TOML: {}", error.message())))
        }
    }
}

fn table(table: &DeTable<'_>, line_of: &impl Fn(usize) -> usize) -> Kind {
    let entry = |(key, value): (&Spanned<_>, _)| {
        (format!("{}", key.get_ref()), Node { line: line_of(key.span().start), ..convert(value, line_of) })
    };
    Kind::Table(table.iter().map(entry).collect())
}

fn convert(value: &Spanned<DeValue<'_>>, line_of: &impl Fn(usize) -> usize) -> Node {
    let kind = match value.get_ref() {
        DeValue::String(text) => Kind::Text(text.to_string()),
        DeValue::Integer(integer) => match i128::from_str_radix(integer.as_str(), integer.radix()) {
            Ok(value) => Kind::Literal(value.to_string()),
            Err(_) => Kind::Text(integer.to_string()),
        },
        DeValue::Float(float) if float.as_str().contains('n') => Kind::Text(float.as_str().into()),
        DeValue::Float(float) => Kind::Literal(float.as_str().trim_start_matches('+').into()),
        DeValue::Boolean(value) => Kind::Literal(value.to_string()),
        DeValue::Datetime(moment) => Kind::Text(moment.to_string()),
        DeValue::Array(items) => Kind::List(items.iter().map(|item| convert(item, line_of)).collect()),
        DeValue::Table(entries) => table(entries, line_of),
    };
    Node { line: line_of(value.span().start), kind }
}
