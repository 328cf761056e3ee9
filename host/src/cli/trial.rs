//! `penstock try`: the deserializer and casts of a run, over messages from files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use penstock_cast::json::write_string;

use super::{ConfigArgs, Shared, pick_topic};
use crate::capability::Access;
use crate::config::Invalid;
use crate::kafka::{Chunk, Record};
use crate::pipeline::{Plan, Published, Publisher};
use crate::schema::{Shape, Table};

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Args)]
pub struct Try {
    #[command(flatten)]
    config: ConfigArgs,
    /// The [topics] block to use; needed if there are several
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Files with one message a line; - is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Take each file as one message
    #[arg(long)]
    whole_file: bool,
    /// Split each message into key and value at this text; an empty value is then a tombstone
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key_delimiter: Option<String>,
    /// Changes nothing: the output is always JSON
    #[arg(long, hide = true)]
    json: bool,
}

impl Try {
    pub(super) fn execute(self, shared: &Shared) -> anyhow::Result<ExitCode> {
        let site = shared.site(&self.config, Access::Look)?;
        let topic = pick_topic(&site.config, self.topic.as_deref())?;
        let shapes = topic
            .channels
            .iter()
            .map(|channel| site.declared_or_stored(&channel.store).map_err(|fault| Invalid(vec![fault.message])));
        let plan = Arc::new(Plan::new(topic, shapes.collect::<Result<_, _>>()?, &site.registry)?);
        let mut trial = Trial {
            publisher: Publisher::new(plan.clone()),
            plan,
            chunk: Chunk::new(topic.broker_topic.as_str().into(), 0),
            offset: 0,
            unused: BTreeSet::new(),
            filled: BTreeSet::new(),
            out: BufWriter::new(io::stdout().lock()),
        };
        for path in &self.files {
            self.read(path, &mut trial)?;
        }
        trial.flush()?;
        trial.warn();
        Ok(ExitCode::SUCCESS)
    }

    fn read(&self, path: &Path, trial: &mut Trial<impl Write>) -> anyhow::Result<()> {
        let unreadable = |error: io::Error| Invalid(vec![format!("cannot read {}: {error}", path.display())]);
        let mut input: Box<dyn BufRead> = if path == "-" {
            Box::new(io::stdin().lock())
        } else {
            Box::new(BufReader::new(File::open(path).map_err(unreadable)?))
        };
        let mut bytes = Vec::new();
        if self.whole_file {
            input.read_to_end(&mut bytes).map_err(unreadable)?;
            return trial.push(&bytes, self.key_delimiter.as_deref());
        }
        while input.read_until(b'\n', &mut bytes).map_err(unreadable)? > 0 {
            let line = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            if !line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line).trim_ascii().is_empty() {
                trial.push(line, self.key_delimiter.as_deref())?;
            }
            bytes.clear();
        }
        Ok(())
    }
}

struct Trial<W> {
    publisher: Publisher,
    plan: Arc<Plan>,
    chunk: Chunk,
    offset: i64,
    unused: BTreeSet<String>,
    /// Each store and column that some message has filled.
    filled: BTreeSet<(usize, usize)>,
    out: W,
}

impl<W: Write> Trial<W> {
    fn push(&mut self, message: &[u8], delimiter: Option<&str>) -> anyhow::Result<()> {
        let split = delimiter.and_then(|delimiter| {
            let at = message.windows(delimiter.len()).position(|window| window == delimiter.as_bytes())?;
            Some(
                [&message[..at], &message[at + delimiter.len()..]]
                    .map(|part| Some(part).filter(|part| !part.is_empty())),
            )
        });
        let [key, value] = split.unwrap_or([None, Some(message)]);
        self.chunk.push(&Record {
            offset: self.offset,
            timestamp: Some(jiff::Timestamp::now().as_millisecond()),
            key,
            value,
            headers: &[],
        });
        self.offset += 1;
        if self.chunk.used_bytes() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        let next = self.chunk.successor();
        let published = self.publisher.publish(Arc::new(std::mem::replace(&mut self.chunk, next)))?;
        self.out.write_all(render(&published, &self.plan).as_bytes())?;
        self.unused.extend(published.unused_fields.iter().take(200usize.saturating_sub(self.unused.len())).cloned());
        for (store, rows) in published.stores.iter().enumerate() {
            let filled =
                rows.values.columns.iter().enumerate().filter(|(_, column)| column.absent_count() < column.rows());
            self.filled.extend(filled.map(|(column, _)| (store, column)));
        }
        Ok(self.out.flush()?)
    }

    fn warn(&self) {
        for (index, store) in self.plan.stores.iter().enumerate() {
            let gaps = store
                .shape
                .columns
                .iter()
                .enumerate()
                .filter(|(at, column)| !column.has_default && !self.filled.contains(&(index, *at)));
            let gaps: Vec<_> = gaps.map(|(_, column)| column.name.as_str()).collect();
            if !gaps.is_empty() && gaps.len() < store.shape.columns.len() {
                eprintln!("warning: store `{}`: no message fills {}", store.store.name, gaps.join(", "));
            }
        }
        if !self.unused.is_empty() {
            eprintln!(
                "note: skipped source fields that no column takes: {}",
                self.unused.iter().cloned().collect::<Vec<_>>().join(", ")
            );
        }
    }
}

/// One line for each row or reject, in the order of the messages, which are numbered from 1.
fn render(published: &Published, plan: &Plan) -> String {
    let mut out = String::new();
    for (message, offset) in (0u32..).zip(published.chunk.offsets()) {
        let first_flaw = published.flaws.get(published.flaws.partition_point(|flaw| flaw.message < message));
        if let Some(flaw) = first_flaw.filter(|flaw| flaw.message == message) {
            let reject = serde_json::json!({ "rejected": { "message": offset + 1, "field": flaw.reject.field, "reason": flaw.reject.reason } });
            out += &format!("{reject}\n");
            continue;
        }
        for (store, rows) in plan.stores.iter().zip(&published.stores) {
            for table in [&rows.values, &rows.tombstones] {
                let bound = |message: u32| table.messages.partition_point(|&own| own < message);
                for row in
                    (bound(message)..bound(message + 1)).filter(|&row| table.applies(row, !store.shape.key.is_empty()))
                {
                    render_row(&store.store.name, &store.shape, store.store.keep_missing, (table, row), &mut out);
                }
            }
        }
    }
    out
}

fn render_row(store: &str, shape: &Shape, keep_missing: bool, (table, row): (&Table, usize), out: &mut String) {
    out.push_str("{\"store\":");
    write_string(store, out);
    out.push_str(if table.deletes(row) { ",\"delete\":{" } else { ",\"row\":{" });
    let is_shown = |index: &usize| match table.deletes(row) {
        true => shape.key.contains(index),
        false => !(table.columns[*index].is_absent(row) && (keep_missing || shape.columns[*index].has_default)),
    };
    for (place, index) in (0..shape.columns.len()).filter(is_shown).enumerate() {
        out.extend((place > 0).then_some(','));
        write_string(&shape.columns[index].name, out);
        out.push(':');
        table.columns[index].write_json(row, out);
    }
    out.push_str("}}\n");
}
