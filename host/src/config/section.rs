//! Reads the keys of one table, gathering every problem so that one run reports them all.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::model::LINES_IN_A_FILE;
use super::node::{Kind, Node};
use super::{Invalid, Place};

#[derive(Default)]
pub struct Problems {
    /// Each file's name, and the folder where its relative paths start.
    files: RefCell<Vec<(Arc<str>, PathBuf)>>,
    found: RefCell<BTreeSet<(usize, String)>>,
    warned: RefCell<BTreeSet<String>>,
}

impl Problems {
    /// Takes note of a file, and returns the number to add to its lines.
    pub fn open(&self, path: &Path) -> usize {
        let mut files = self.files.borrow_mut();
        files.push((path.display().to_string().into(), path.parent().unwrap_or(Path::new("")).into()));
        (files.len() - 1) * LINES_IN_A_FILE
    }

    pub fn place(&self, line: usize) -> Place {
        Place { file: self.files.borrow()[line / LINES_IN_A_FILE].0.clone(), line }
    }

    /// Where the relative paths of this line start.
    pub fn folder(&self, line: usize) -> PathBuf {
        self.files.borrow()[line / LINES_IN_A_FILE].1.clone()
    }

    /// Says what is passed over, though it is no mistake.
    pub fn warn(&self, line: usize, notice: impl std::fmt::Display) {
        let notice = format!("{}: {notice}", self.place(line));
        if self.warned.borrow_mut().insert(notice.clone()) {
            tracing::warn!("{notice}");
        }
    }

    pub fn add(&self, line: usize, problem: impl Into<String>) {
        self.found.borrow_mut().insert((line, problem.into()));
    }

    pub fn finish(&self) -> Result<(), Invalid> {
        let lines: Vec<_> =
            self.found.take().into_iter().map(|(line, problem)| format!("{}: {problem}", self.place(line))).collect();
        if lines.is_empty() { Ok(()) } else { Err(Invalid(lines)) }
    }
}

/// Advice on a name that is none of the known ones.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let loose = penstock_cast::loose_name;
    let likeness = |candidate: &str| strsim::jaro_winkler(&loose(name), &loose(candidate));
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "there are none".into(),
        Some(best) if likeness(best) > 0.8 => format!("did you mean `{best}`?"),
        Some(best) => format!("the nearest is `{best}`, of: {}", known.join(", ")),
    }
}

/// A table being read. When dropped, it reports the keys that nobody asked for.
pub struct Section<'a> {
    pub line: usize,
    pub problems: &'a Problems,
    entries: &'a [(String, Node)],
    known: Vec<&'static str>,
    all_known: bool,
}

impl<'a> Section<'a> {
    /// `name` is the table's key, for an error. A missing table reads as an empty one.
    pub fn new(name: &str, node: Option<&'a Node>, problems: &'a Problems) -> Self {
        let entries = match node {
            Some(Node { kind: Kind::Table(entries), .. }) => entries.as_slice(),
            Some(node) => {
                problems.add(node.line, format!("`{name}` must be a table"));
                &[]
            }
            None => &[],
        };
        Self { line: node.map_or(1, |node| node.line), problems, entries, known: Vec::new(), all_known: false }
    }

    pub fn place(&self) -> Place {
        self.problems.place(self.line)
    }

    pub fn node(&mut self, key: &'static str) -> Option<&'a Node> {
        self.known.push(key);
        self.entries.iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    /// Whether a key that belongs elsewhere is here. The caller reports it.
    pub fn misplaced(&mut self, key: &'static str) -> bool {
        self.entries.iter().any(|(name, _)| name == key) && self.node(key).is_some()
    }

    /// As `text`, for a spelling that is never suggested.
    pub fn alias(&mut self, key: &'static str) -> Option<String> {
        self.misplaced(key).then(|| self.text(key))?
    }

    /// The entries that have not been asked for by name.
    pub fn rest(&mut self) -> Vec<(&'a str, &'a Node)> {
        self.all_known = true;
        let rest = self.entries.iter().filter(|(name, _)| !self.known.contains(&name.as_str()));
        rest.map(|(name, node)| (name.as_str(), node)).collect()
    }

    pub fn table(&mut self, key: &'static str) -> Section<'a> {
        Section::new(key, self.node(key), self.problems)
    }

    /// Reads a scalar. An error from `parse` is the rest of a sentence that starts with the key.
    pub fn parse<T>(&mut self, key: &'static str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let node = self.node(key)?;
        let parsed = node.scalar().ok_or_else(|| "must be a single value".to_owned()).and_then(parse);
        parsed.map_err(|problem| self.problems.add(node.line, format!("`{key}` {problem}"))).ok()
    }

    /// Reads a path, from the folder of the file that gives it.
    pub fn path(&mut self, key: &'static str) -> Option<PathBuf> {
        Some(self.problems.folder(self.node(key)?.line).join(self.text(key)?))
    }

    pub fn text(&mut self, key: &'static str) -> Option<String> {
        self.parse(key, |text| if text.is_empty() { Err("must not be empty".into()) } else { Ok(text.into()) })
    }

    /// Reads a list of scalars. A single one counts as a list of one.
    pub fn list(&mut self, key: &'static str) -> Option<Vec<String>> {
        let node = self.node(key)?;
        let items = if let Kind::List(items) = &node.kind { items.as_slice() } else { std::slice::from_ref(node) };
        let texts: Option<Vec<_>> = items.iter().map(|item| item.scalar().map(str::to_owned)).collect();
        if texts.is_none() {
            self.problems.add(node.line, format!("`{key}` must be a list of strings"));
        }
        texts
    }

    /// As `list`, for names that may not repeat.
    pub fn names(&mut self, key: &'static str) -> Option<Vec<String>> {
        let names = self.list(key)?;
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            self.complain(key, format!("`{key}` lists `{name}` twice"));
        }
        Some(names)
    }

    /// Reports a problem on the line of a key, or else of the table.
    pub fn complain(&self, key: &str, problem: impl Into<String>) {
        self.problems
            .add(self.entries.iter().find(|(name, _)| name == key).map_or(self.line, |(_, node)| node.line), problem);
    }
}

impl Drop for Section<'_> {
    fn drop(&mut self) {
        if !self.all_known {
            self.known.dedup();
            for (name, node) in self.rest() {
                self.problems
                    .add(node.line, format!("unknown key `{name}`; {}", nearest(name, self.known.iter().copied())));
            }
        }
    }
}
