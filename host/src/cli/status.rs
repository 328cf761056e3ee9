//! `penstock status`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use serde::Serialize;

use super::output::print_table;
use super::{ConfigArgs, Shared, failure_status, pick_topic, sources};
use crate::capability::Access;
use crate::pipeline::{Site, Source};
use crate::schema::Fault;

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    config: ConfigArgs,
    /// Only this [topics] block, or this topic of a pattern
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Line {
    topic: String,
    store: String,
    partition: i32,
    /// `None` before the store's first run.
    stored_offset: Option<i64>,
    end_offset: i64,
    lag: i64,
    /// `None` if the sink cannot count them.
    rejects: Option<u64>,
}

impl Status {
    pub(super) fn execute(self, shared: &Shared) -> anyhow::Result<ExitCode> {
        let site = shared.checked_site(&self.config, Access::Look)?;
        let only = self.topic.as_deref().map(|name| pick_topic(&site.config, Some(name))).transpose()?;
        let (mut lines, mut errors) = (Vec::new(), Vec::new());
        let blocks = only.as_ref().map_or(&site.config.topics[..], std::slice::from_ref);
        for (label, source) in blocks.iter().flat_map(|block| sources(&site, block)) {
            if let Err(fault) = source.and_then(|source| gather(&site, &source, &mut lines)) {
                eprintln!("error: topic {label}: {fault}");
                errors.push(fault.into());
            }
        }
        site.close();
        if self.json {
            lines.iter().try_for_each(|line| writeln!(io::stdout(), "{}", serde_json::json!(line)))?;
        } else {
            let cells = |line: &Line| {
                let numbers = [
                    Some(line.partition.into()),
                    line.stored_offset,
                    Some(line.end_offset),
                    Some(line.lag),
                    line.rejects.map(|count| count as i64),
                ];
                [line.topic.clone(), line.store.clone()]
                    .into_iter()
                    .chain(numbers.map(|number| number.map_or("-".into(), |number| number.to_string())))
                    .collect()
            };
            print_table(
                &["TOPIC", "STORE", "PARTITION", "STORED", "END", "LAG", "REJECTS"],
                &lines.iter().map(cells).collect::<Vec<_>>(),
            )?;
        }
        Ok(failure_status(&errors))
    }
}

/// Adds a topic's lines. Fails afterwards if a run could not resume from those checkpoints.
fn gather(site: &Site, source: &Arc<Source>, lines: &mut Vec<Line>) -> Result<(), Fault> {
    let topic = &source.topic;
    let (ledgers, partitions) = (site.existing_ledgers(source)?, source.partitions()?);
    let mut found = std::collections::BTreeMap::new();
    for ledger in &ledgers {
        found.extend(
            ledger.stores.iter().map(|entry| entry.index).zip(ledger.read()?.into_iter().zip(ledger.reject_counts()?)),
        );
    }
    let bounds = source.bounds(&partitions)?;
    for (index, channel) in topic.channels.iter().enumerate() {
        lines.extend(bounds.iter().map(|(&partition, bounds)| {
            let stored = found.get(&index).and_then(|(checkpoints, _)| Some(checkpoints.get(&partition)?.offset));
            Line {
                topic: topic.label().into(),
                store: channel.store.name.clone(),
                partition,
                stored_offset: stored,
                end_offset: bounds.end,
                lag: (bounds.end - stored.unwrap_or(bounds.earliest)).max(0),
                rejects: found.get(&index).map_or(Some(0), |(_, counts)| {
                    counts.as_ref().map(|counts| counts.get(&partition).copied().unwrap_or(0))
                }),
            }
        }));
    }
    ledgers.iter().try_for_each(|ledger| ledger.read_valid(&partitions).map(drop))
}
