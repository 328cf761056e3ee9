//! `penstock init`: samples a topic, and writes a config for it.

mod columns;
mod format;
mod key;

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;

use self::columns::Column;
use self::format::Format;
use self::key::Key;
use super::Shared;
use crate::capability::Access;
use crate::config::{Config, Invalid, Topic};
use crate::kafka::{Chunk, check_properties};
use crate::pipeline::{Site, Source};

#[derive(Args)]
pub struct Init {
    #[arg(long, value_name = "HOST:PORT")]
    bootstrap_servers: String,
    #[arg(long, value_name = "NAME")]
    topic: String,
    /// The database [default: sqlite:TOPIC.db]
    #[arg(long)]
    url: Option<String>,
    /// For Avro and Protobuf in Confluent's wire format
    #[arg(long, value_name = "URL")]
    schema_registry_url: Option<String>,
    /// For bare Avro and Protobuf: an .avsc file, a .proto file or a descriptor set
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// With a Protobuf --schema: the message type
    #[arg(long, value_name = "NAME", requires = "schema")]
    message: Option<String>,
    /// Any other key of the source, such as basic-auth-user-info=USER:PASSWORD
    #[arg(long = "property", short = 'X', value_name = "KEY=VALUE")]
    properties: Vec<String>,
    /// How many messages to look at
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    sample: u32,
    /// Write to this new file, and not to stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Some of a topic's messages, and what can decode them.
struct Sample<'a> {
    site: &'a Site,
    topic: &'a Topic,
    messages: Arc<Chunk>,
    /// The first value of each run of messages.
    starts: Vec<Vec<u8>>,
}

/// A TOML string that expands to this text.
fn string(text: &str) -> String {
    let mut quoted = String::new();
    penstock_cast::json::write_string(&text.replace("${", "$${"), &mut quoted);
    quoted.replace('\x7F', "\\u007F")
}

fn strings<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", texts.into_iter().map(|text| string(text.as_ref())).collect::<Vec<_>>().join(", "))
}

impl Init {
    pub(super) fn execute(self, shared: &Shared) -> Result<ExitCode> {
        if let Some(path) = self.output.as_ref().filter(|path| path.exists()) {
            return Err(
                Invalid(vec![format!("{} exists; remove it, or choose another --output", path.display())]).into()
            );
        }
        let path = self.output.as_deref().unwrap_or(Path::new("the options"));
        let name = columns::identifier(&self.topic, "topic");
        let (top, block) =
            (self.top(&name)?, format!("[topics.{name}]\nmessaging-broker-topic = {}\n", string(&self.topic)));
        let site = Site::new(Config::parse(&format!("{top}{block}"), path)?, shared.cache.as_deref(), Access::Look)?;
        let topic = &site.config.topics[0];
        check_properties(topic)?;
        let runs = Source::open(topic)?.sample(self.sample as usize)?;
        let starts =
            runs.iter().filter_map(|run| run.value(*run.having(false).first()? as usize)).map(Vec::from).collect();
        let sample = Sample { site: &site, topic, messages: Arc::new(Chunk::joined(&runs)), starts };
        let count = sample.messages.having(false).len();
        ensure!(
            count > 0,
            "topic {} has no message with a value to learn from; produce some, and run this again",
            self.topic
        );

        let schema = self.schema.as_deref().map(std::path::absolute).transpose()?;
        let (format, survey) = sample.detect(schema.as_deref(), self.message.as_deref())?;
        let mut columns = columns::choose(&survey, &format);
        let key = sample.key(&format, &mut columns)?;
        let mut text = format!("# From {count} messages of topic {}, which hold {}.\n", self.topic, format.description);
        if let Some((_, reject)) = survey.rejects.first() {
            writeln!(text, "# {} of them cannot be read. The first: {}", survey.rejects.len(), reject.reason)?;
        }
        text += &format!("\n{top}");
        // A database that cannot be reached yet is no reason to write no config.
        let existing =
            site.describe(&topic.channels[0].store).map_err(|fault| eprintln!("warning: {fault}")).ok().flatten();
        match &existing {
            Some(shape) => {
                writeln!(text, "# The table {name} exists, so its columns and key are read from there.\n")?;
                columns.retain(|column| shape.columns.iter().any(|stored| stored.name == column.name));
            }
            None => store(&name, &columns, &key, survey.rows, &mut text)?,
        }
        text += &block;
        channel(&name, &format, &key, &columns, &mut text)?;
        site.close();
        Site::new(Config::parse(&text, path)?, shared.cache.as_deref(), Access::Look)?.check()?;
        match &self.output {
            Some(path) => std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?,
            None => io::stdout().write_all(text.as_bytes())?,
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The source and the connection.
    fn top(&self, name: &str) -> Result<String> {
        let mut text = format!("[sources.main]\nbootstrap-servers = {}\n", string(&self.bootstrap_servers));
        if let Some(url) = &self.schema_registry_url {
            writeln!(text, "schema-registry-url = {}", string(url))?;
        }
        for property in &self.properties {
            let (key, value) =
                property.split_once('=').ok_or_else(|| Invalid(vec!["--property takes KEY=VALUE".into()]))?;
            writeln!(text, "{} = {}", string(key), string(value))?;
        }
        let url = self.url.clone().unwrap_or_else(|| format!("sqlite:{name}.db"));
        Ok(format!("{text}\n[connections.db]\nurl = {}\n\n", string(&url)))
    }
}

fn store(name: &str, columns: &[Column], key: &Key, rows: u64, text: &mut String) -> std::fmt::Result {
    writeln!(text, "[stores.{name}]\n# {}", key.reason)?;
    writeln!(text, "key = {}\n\n[stores.{name}.columns]", strings(&key.columns))?;
    for column in columns {
        let remark = match column.filled {
            Some(0) => "  # never set in the sample".into(),
            Some(filled) if filled < rows => format!("  # set in {filled} of {rows} rows"),
            _ => String::new(),
        };
        writeln!(text, "{} = \"{}\"{remark}", column.name, column.column_type)?;
    }
    writeln!(text)
}

fn channel(name: &str, format: &Format, key: &Key, columns: &[Column], text: &mut String) -> std::fmt::Result {
    writeln!(text, "deserializer = {}", format.toml())?;
    if let Some(format) = &key.format {
        writeln!(text, "key-deserializer = {}", format.toml())?;
    }
    if !format.names.is_empty() {
        writeln!(text, "columns = {}", strings(&format.names))?;
    }
    let mapped: Vec<_> = columns.iter().filter_map(|column| Some((&column.name, column.from.as_ref()?))).collect();
    if !mapped.is_empty() {
        writeln!(text, "\n[[topics.{name}.channels]]\n[topics.{name}.channels.fields]")?;
    }
    mapped.into_iter().try_for_each(|(column, from)| writeln!(text, "{column} = {}", string(from)))
}
