//! Gathers a config from its files and flags, each over the ones before.

use std::collections::BTreeMap;
use std::path::Path;

use super::node::{self, Node};
use super::section::Problems;
use super::{Config, Invalid, dlc, expand, read, yaml};

#[derive(Default)]
pub struct Draft {
    root: Option<Node>,
    problems: Problems,
    arguments: Vec<String>,
}

/// The text of a file that a person has saved.
pub(super) fn read_text(path: &Path) -> Result<String, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Ok(text.ok_or("it is not UTF-8; save it as UTF-8")?.trim_start_matches('\u{feff}').into())
}

impl Draft {
    pub fn file(self, path: &Path) -> Result<Self, Invalid> {
        let unreadable = |why| Invalid(vec![format!("cannot read the config {}: {why}", path.display())]);
        self.text(&read_text(path).map_err(unreadable)?, path)
    }

    /// `path` names the text in errors, says whether it is YAML, and its folder is where relative paths start.
    pub fn text(mut self, text: &str, path: &Path) -> Result<Self, Invalid> {
        let (base, problems) = (self.problems.open(path), &self.problems);
        let invalid = |(line, problem)| Invalid::at(&problems.place(line), problem);
        let node =
            if path.extension().is_some_and(|ending| ["yml", "yaml"].iter().any(|x| ending.eq_ignore_ascii_case(x))) {
                dlc::read(yaml::documents(text, base).map_err(invalid)?, base, problems)
            } else {
                let mut node = node::from_toml(text, base).map_err(invalid)?;
                expand::expand(&mut node, &BTreeMap::new(), problems);
                node
            };
        self.arguments.push(format!("{}{}", if self.root.is_some() { "--with " } else { "" }, path.display()));
        Ok(self.add(node))
    }

    /// Adds what no file holds. `make` is given the line that stands for `name` in errors.
    pub fn node(self, name: &str, make: impl FnOnce(usize) -> Node) -> Self {
        let line = self.problems.open(Path::new(name));
        self.add(make(line))
    }

    fn add(mut self, node: Node) -> Self {
        self.root.get_or_insert(Node::table(node.line)).overlay(node);
        self
    }

    /// Sets the URL of the only connection, or else makes one.
    pub fn url(mut self, url: &str) -> Result<Self, Invalid> {
        let name = match self.root.as_ref().and_then(|root| root.get("connections")).map_or(&[][..], Node::entries) {
            [] => "db".into(),
            [(name, _)] => name.clone(),
            _ => {
                return Err(Invalid(vec!["--url is for one connection, and the config has several; remove it".into()]));
            }
        };
        self.arguments.push("--url URL".into());
        Ok(self.node("--url", |line| Node::text(line, url).under(["connections", &name, "url"].into_iter())))
    }

    /// `tuned` is whether the broker tuning files apply.
    pub fn finish(self, tuned: bool) -> Result<Config, Invalid> {
        self.problems.finish()?;
        let root = self.root.ok_or_else(|| Invalid(vec!["there is nothing to load; add a topic".into()]))?;
        let config = read::config(&root, self.arguments.join(" ").into(), tuned, &self.problems);
        self.problems.finish().map(|()| config)
    }
}
