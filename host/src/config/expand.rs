//! Expands `${VAR}`, `${VAR:default}` and `${file:PATH}` in strings. `$${` gives `${`.

use std::path::Path;

use super::node::{Kind, Node};
use super::section::Problems;

pub fn expand(node: &mut Node, folder: &Path, problems: &Problems) {
    match &mut node.kind {
        Kind::Text(text) => match expand_text(text, folder) {
            Ok(expanded) => *text = expanded,
            Err(problem) => problems.add(node.line, problem),
        },
        Kind::Literal(_) => {}
        Kind::List(items) => items.iter_mut().for_each(|item| expand(item, folder, problems)),
        Kind::Table(entries) => entries.iter_mut().for_each(|(_, item)| expand(item, folder, problems)),
    }
}

fn expand_text(mut rest: &str, folder: &Path) -> Result<String, String> {
    let mut out = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        out.push_str(before);
        if before.ends_with('$') {
            out.push('{');
            rest = after;
            continue;
        }
        let (reference, after) =
            after.split_once('}').ok_or("`${` has no closing `}`; write `$${` for the text itself")?;
        out.push_str(&resolve(reference, folder)?);
        rest = after;
    }
    Ok(out + rest)
}

fn resolve(reference: &str, folder: &Path) -> Result<String, String> {
    match reference.split_once(':') {
        Some(("file", path)) => match std::fs::read_to_string(folder.join(path)) {
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into()),
            Err(error) => Err(format!("cannot read {}: {error}", folder.join(path).display())),
        },
        Some((name, default)) => Ok(std::env::var(name).unwrap_or_else(|_| default.into())),
        None => std::env::var(reference).map_err(|_| {
            format!("the variable {reference} is not set; set it, or give a default: ${{{reference}:VALUE}}")
        }),
    }
}
