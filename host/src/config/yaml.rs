//! Reads YAML into nodes.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::node::{Kind, Node};

/// Aliases can make a small file into a vast tree.
const MOST_NODES: usize = 200_000;
const DEEPEST: usize = 64;

type Problem = (usize, String);

/// The file's documents. A key whose value is null is left out.
pub fn documents(text: &str, base: usize) -> Result<Vec<Node>, Problem> {
    let events = Parser::new_from_str(text.trim_start_matches('\u{feff}'));
    let (mut reader, mut documents) = (Reader { events, base, anchors: BTreeMap::new(), nodes: 0 }, Vec::new());
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            start => documents.extend(reader.node(start, 0)?),
        }
    }
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    base: usize,
    /// With the number of nodes in each.
    anchors: BTreeMap<usize, (Option<Node>, usize)>,
    nodes: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Problem> {
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, self.base + span.start.line())),
            Some(Err(error)) => Err((self.base + error.marker().line(), format!("not valid YAML: {}", error.info()))),
            None => Ok((Event::StreamEnd, self.base)),
        }
    }

    fn node(&mut self, (event, line): (Event<'a>, usize), depth: usize) -> Result<Option<Node>, Problem> {
        let before = self.nodes;
        self.nodes += 1;
        if self.nodes > MOST_NODES || depth > DEEPEST {
            return Err((line, format!("the file has over {MOST_NODES} values or {DEEPEST} levels; simplify it")));
        }
        let (kind, anchor) = match event {
            Event::Alias(anchor) => {
                let (node, size) = self.anchors.get(&anchor).ok_or((line, "an alias holds itself".to_owned()))?;
                self.nodes += size;
                return Ok(node.clone());
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) if matches!(&*text, "" | "~" | "null") => (None, anchor),
            Event::Scalar(text, _, anchor, _) => (Some(Kind::Text(text.into())), anchor),
            Event::SequenceStart(anchor, _) => (Some(self.list(depth + 1)?), anchor),
            Event::MappingStart(anchor, _) => (Some(self.table(depth + 1)?), anchor),
            _ => return Err((line, "not valid YAML: a value is missing".into())),
        };
        let node = kind.map(|kind| Node { line, kind });
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.nodes - before));
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Kind, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Kind::List(items)),
                start => items.extend(self.node(start, depth)?),
            }
        }
    }

    fn table(&mut self, depth: usize) -> Result<Kind, Problem> {
        let (mut entries, mut merged) = (Vec::<(String, Node)>::new(), Vec::new());
        loop {
            let (key, line) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(key, ..), line) => (key.into_owned(), line),
                (_, line) => return Err((line, "a key must be plain text".into())),
            };
            let start = self.next()?;
            match self.node(start, depth)? {
                _ if entries.iter().any(|(name, _)| *name == key) => {
                    return Err((line, format!("`{key}` is given twice; keep one")));
                }
                Some(Node { kind: Kind::List(tables), .. }) if key == "<<" => merged.extend(tables),
                Some(table) if key == "<<" => merged.push(table),
                node => entries.extend(node.map(|node| (key, Node { line, ..node }))),
            }
        }
        for entry in merged.iter().flat_map(Node::entries) {
            if entries.iter().all(|(name, _)| *name != entry.0) {
                entries.push(entry.clone());
            }
        }
        Ok(Kind::Table(entries))
    }
}
