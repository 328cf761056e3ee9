//! Finds the format of a sample, by trying the deserializers that its bytes suggest.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use penstock_cast::loose_name;

use super::{Sample, string};
use crate::capability::SchemaId;
use crate::config::{Place, PluginUse, Setting, SettingValue};
use crate::plugin::{Decoder, FoundType, Projection, Request, Survey};
use crate::schema::{ColumnType, Scalar, Value};

#[derive(Clone)]
pub struct Format {
    pub plugin: String,
    pub description: String,
    /// Each with its spelling in TOML.
    options: Vec<(Setting, String)>,
    /// For CSV, the names of the fields.
    pub names: Vec<String>,
}

impl Format {
    pub fn new(plugin: &str, description: &str) -> Self {
        Self { plugin: plugin.into(), description: description.into(), options: Vec::new(), names: Vec::new() }
    }

    pub fn with(self, name: &str, text: &str) -> Self {
        self.with_value(name, SettingValue::Text(text.into()), string(text))
    }

    fn with_value(mut self, name: &str, value: SettingValue, spelled: String) -> Self {
        self.options.push((Setting { name: name.into(), place: Place::default(), value }, spelled));
        self
    }

    pub fn toml(&self) -> String {
        let options: String =
            self.options.iter().map(|(option, spelled)| format!(", {} = {spelled}", option.name)).collect();
        if options.is_empty() {
            string(&self.plugin)
        } else {
            format!("{{ plugin = {}{options} }}", string(&self.plugin))
        }
    }
}

impl Sample<'_> {
    pub fn decoder(&self, format: &Format, is_key: bool, projections: Vec<Projection>) -> Result<Decoder> {
        let options = format.options.iter().map(|(option, _)| option.clone()).collect();
        let usage = PluginUse { name: format.plugin.clone(), place: self.topic.place.clone(), options };
        let request = self.site.plugins(self.topic).request(&usage, is_key)?;
        Ok(Decoder::new(Arc::new(Request { source_fields: format.names.clone(), projections, ..request })))
    }

    pub fn survey(&self, format: &Format, is_key: bool) -> Result<Survey> {
        Ok(self.decoder(format, is_key, Vec::new())?.survey(&self.messages, &self.messages.having(is_key))?)
    }

    /// The format of the values, and their fields.
    pub fn detect(&self, schema: Option<&Path>, message: Option<&str>) -> Result<(Format, Survey)> {
        let known = match schema {
            Some(path) => Some(from_file(path, message, self.first_id(false).is_some())?),
            None => self.registered(false)?,
        };
        let count = self.messages.having(false).len();
        if let Some(format) = known {
            let survey = self.survey(&format, false)?;
            return match survey.rejects.first() {
                Some((_, reject)) if 2 * survey.rejects.len() > count => {
                    bail!("most messages cannot be read: {}", reject.reason)
                }
                _ => self.refine(format, survey),
            };
        }
        let mut candidates = vec![Format::new("json", "JSON"), Format::new("avro", "Avro container files")];
        if self.starts[0].starts_with(b"\xFF\xFE") || self.starts[0].starts_with(b"\xFE\xFF") {
            let encoding = if self.starts[0][0] == 0xFF { "utf-16le" } else { "utf-16be" };
            candidates.push(Format::new("json", "JSON in UTF-16").with("encoding", encoding));
        }
        for format in candidates {
            let survey = self.survey(&format, false)?;
            if 2 * survey.rejects.len() <= count && survey.fields.iter().any(|field| !field.path.is_empty()) {
                return self.refine(format, survey);
            }
        }
        if let Some(found) = self.csv(count)? {
            return Ok(found);
        }
        let format = Format::new("raw", "no format that is known; for bare Avro or Protobuf, pass --schema");
        self.survey(&format, false).map(|survey| (format, survey))
    }

    /// The schema that most of the values, or of the keys, say that they have.
    pub fn first_id(&self, is_key: bool) -> Option<SchemaId> {
        let header = if is_key { "__key_schema_id" } else { "__value_schema_id" };
        let id = |&message: &u32| {
            let (messages, message) = (&self.messages, message as usize);
            let payload = if is_key { messages.key(message) } else { messages.value(message) };
            match (messages.header(message, header).flatten(), payload?) {
                (Some([1, guid @ ..]), _) => Some(SchemaId::Guid(*guid.first_chunk()?)),
                (Some([0, id @ ..]), _) | (None, [0, id @ ..]) => Some(u32::from_be_bytes(*id.first_chunk()?))
                    .filter(|id| (1..1 << 24).contains(id))
                    .map(SchemaId::Number),
                _ => None,
            }
        };
        let having = self.messages.having(is_key);
        let ids: Vec<_> = having.iter().filter_map(id).collect();
        ids.get(ids.len() / 2).copied().filter(|_| 2 * ids.len() > having.len())
    }

    /// The format that the registry gives, if the messages name a schema.
    pub fn registered(&self, is_key: bool) -> Result<Option<Format>> {
        let Some(id) = self.first_id(is_key) else { return Ok(None) };
        let json = Format::new("json", "JSON in Confluent's wire format");
        let Some(schemas) = self.site.plugins(self.topic).schemas else {
            if is_key || self.survey(&json, false)?.fields.iter().any(|field| !field.path.is_empty()) {
                return Ok(Some(json));
            }
            bail!("the messages are in Confluent's wire format; pass --schema-registry-url, or --schema");
        };
        Ok(Some(match schemas.get(id)?.format.as_str() {
            "avro" => Format::new("avro", "Avro in Confluent's wire format"),
            "protobuf" => Format::new("protobuf", "Protobuf in Confluent's wire format"),
            _ => json,
        }))
    }

    /// Tells Debezium's events from other JSON and Avro.
    fn refine(&self, format: Format, survey: Survey) -> Result<(Format, Survey)> {
        let has = |name: &str| survey.fields.iter().any(|field| field.path == [name]);
        if format.plugin == "protobuf" || !["op", "source", "after"].into_iter().all(has) {
            return Ok((format, survey));
        }
        let mut format = Format {
            plugin: format!("debezium-{}", format.plugin),
            description: format!("Debezium's events as {}", format.description),
            ..format
        };
        let survey = self.survey(&format, false)?;
        if survey.fields.iter().any(|field| !field.declared) {
            format.description +=
                ".\n# They carry no schema, so decimals may be base64 text, and dates and times plain numbers";
        }
        Ok((format, survey))
    }

    /// The separator that fits the most messages, with the names of a header if there is one.
    fn csv(&self, count: usize) -> Result<Option<(Format, Survey)>> {
        let firsts: Vec<_> = self
            .starts
            .iter()
            .filter_map(|start| std::str::from_utf8(start).ok()?.trim_start_matches('\u{feff}').lines().next())
            .collect();
        let mut best: Option<(Format, Survey)> = None;
        for separator in [",", ";", "\t", "|"] {
            let mut lines: Vec<_> =
                firsts.iter().map(|line| split(line, separator)).filter(|fields| fields.len() > 1).collect();
            lines.sort_by_key(|fields| !is_header(fields));
            let Some(line) = lines.first() else { continue };
            let plain = Format::new("csv", "CSV with no header, so name its fields below").with("separator", separator);
            let mut found = None;
            if is_header(line) {
                let format = Format { names: line.clone(), description: "CSV".into(), ..plain.clone() };
                let survey = self.survey(&format, false)?;
                // A line of words above other lines of words is a header only if it comes again.
                let is_typed = survey
                    .fields
                    .iter()
                    .any(|field| field.found != FoundType::Value(Scalar::Text.into()) && field.filled > 0);
                let starts_alike = |&message: &u32| {
                    self.messages
                        .value(message as usize)
                        .is_some_and(|value| value.starts_with(line.join(separator).as_bytes()))
                };
                let repeats = self.messages.having(false).into_iter().filter(starts_alike).count() > (count / 2).max(1);
                found = (is_typed || repeats).then_some((format, survey));
            }
            let unnamed = Format { names: (1..=line.len()).map(|number| format!("c{number}")).collect(), ..plain };
            let (format, survey) =
                found.map_or_else(|| self.survey(&unnamed, false).map(|survey| (unnamed, survey)), Ok)?;
            let rank =
                |(format, survey): &(Format, Survey)| (std::cmp::Reverse(survey.rejects.len()), format.names.len());
            if 10 * survey.rejects.len() <= count {
                best = best.into_iter().chain([(format, survey)]).rev().max_by_key(rank);
            }
        }
        Ok(best)
    }
}

fn from_file(path: &Path, message: Option<&str>, is_framed: bool) -> Result<Format> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let is_avro =
        serde_json::from_slice::<serde_json::Value>(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes)).is_ok();
    let format = if is_avro { Format::new("avro", "Avro") } else { Format::new("protobuf", "Protobuf") };
    let format = format.with_value(
        "schema",
        SettingValue::File(bytes.into()),
        format!("{{ file = {} }}", string(&path.to_string_lossy())),
    );
    Ok(match message {
        Some(message) => format.with("message", message),
        None if is_avro && is_framed => format.with("framing", "confluent"),
        None => format,
    })
}

/// Enough to count a line's fields and to read a header. The deserializer is the judge of the rest.
fn split(line: &str, separator: &str) -> Vec<String> {
    let mut in_quotes = false;
    let fields = line.split(|character: char| {
        in_quotes ^= character == '"';
        !in_quotes && separator.starts_with(character)
    });
    fields.map(|field| field.trim().trim_matches('"').into()).collect()
}

fn is_header(fields: &[String]) -> bool {
    let distinct: std::collections::BTreeSet<_> = fields.iter().map(|field| loose_name(field)).collect();
    distinct.len() == fields.len()
        && fields.iter().all(|field| ColumnType::of(Value::Text(field)) == Some(Scalar::Text.into()))
}
