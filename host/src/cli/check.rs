//! `penstock check`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;

use super::{ConfigArgs, Shared, failure_status};
use crate::capability::Access;
use crate::config::Topic;
use crate::pipeline::{Plan, Site, Source};

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    config: ConfigArgs,
    /// Also check the brokers, topics, stores and checkpoints, changing nothing
    #[arg(long)]
    connect: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub(super) fn execute(self, shared: &Shared) -> anyhow::Result<ExitCode> {
        let site = shared.checked_site(&self.config, Access::Look)?;
        let (mut errors, mut results) = (Vec::new(), serde_json::Map::new());
        for topic in &site.config.topics {
            let found = if self.connect { problems(&site, topic) } else { Vec::new() };
            found.iter().for_each(|error| eprintln!("error: topic {}: {error:#}", topic.name));
            let stores: Vec<_> = topic.channels.iter().map(|channel| channel.store.name.as_str()).collect();
            if found.is_empty() && !self.json {
                writeln!(
                    io::stdout(),
                    "ok: {} -> {} -> {}",
                    topic.broker_topic,
                    topic.deserializer.name,
                    stores.join(", ")
                )?;
            }
            let texts: Vec<_> = found.iter().map(|error| format!("{error:#}")).collect();
            results.insert(topic.name.clone(), serde_json::json!({ "stores": stores, "errors": texts }));
            errors.extend(found);
        }
        if self.json {
            writeln!(io::stdout(), "{}", serde_json::json!({ "topics": results }))?;
        }
        site.close();
        Ok(failure_status(&errors))
    }
}

/// The broker and each store are tried apart, so that one run reports them all.
fn problems(site: &Site, topic: &Topic) -> Vec<anyhow::Error> {
    let mut errors: Vec<anyhow::Error> = Vec::new();
    let source = Source::open(topic).map_err(|fault| errors.push(fault.into())).ok().map(Arc::new);
    let shapes: Vec<_> = topic
        .channels
        .iter()
        .map(|channel| site.foresee(&channel.store).map_err(|fault| errors.push(fault.into())).ok())
        .collect();
    let Some(shapes) = shapes.into_iter().collect::<Option<Vec<_>>>() else { return errors };
    errors.extend(Plan::new(topic, shapes, &site.registry).err().map(Into::into));
    if let Some(source) = source {
        let checked = site.existing_ledgers(&source).and_then(|ledgers| {
            ledgers.iter().try_for_each(|ledger| ledger.read_valid(&source.partitions()?).map(drop))
        });
        errors.extend(checked.err().map(Into::into));
    }
    errors
}
