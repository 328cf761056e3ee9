//! Puts a changed plugin file to work, if it passes a trial.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::{Plan, Plugins};
use super::publisher::Publisher;
use super::site::Site;
use super::stream::Entry;
use crate::config::Store;
use crate::kafka::Chunk;
use crate::plugin::{Kind, Registry, Stamp};
use crate::schema::{Fault, FaultKind};

/// By plugin, the file as it was at the last look, and whether that one has been tried.
#[derive(Default)]
pub struct Reloader(BTreeMap<String, (Stamp, bool)>);

impl Reloader {
    /// Says whether any plugin has been replaced. A file is tried once it is the same at two looks,
    /// since it may be in the middle of being copied.
    pub fn look(&mut self, site: &Site, entries: &[Arc<Entry>]) -> bool {
        let mut replaced = false;
        for (name, stamp) in site.registry.changed() {
            match self.0.get(&name) {
                Some(&(seen, false)) if seen == stamp => {}
                Some(&(seen, true)) if seen == stamp => continue,
                _ => {
                    self.0.insert(name, (stamp, false));
                    continue;
                }
            }
            let result = reload(site, &name, entries);
            match &result {
                Ok(sha256) => tracing::info!("reloaded plugin `{name}`, whose sha256 is now {sha256}"),
                Err(fault) if fault.kind == FaultKind::Retry => continue,
                Err(fault) => {
                    tracing::error!("refused the new file of plugin `{name}`, and the old one keeps running: {fault}")
                }
            }
            replaced |= result.is_ok();
            self.0.insert(name, (stamp, true));
        }
        replaced
    }
}

fn reload(site: &Site, name: &str, entries: &[Arc<Entry>]) -> Result<String, Fault> {
    let candidate = site.registry.without(name);
    let plugin = candidate.load(name).map_err(Fault::halt)?;
    let mut stores: BTreeMap<Option<usize>, Vec<Store>> = BTreeMap::new();
    for entry in entries {
        let Some(plan) = entry.plan.lock().clone() else { continue };
        if plan.plugins().any(|plugin| plugin.name == name) {
            try_decoding(site, &candidate, entry, plan)
                .map_err(|fault| fault.within(format_args!("topic {}", entry.stats.name)))?;
        }
    }
    let planned = entries.iter().filter_map(|entry| entry.plan.lock().clone());
    for store in planned.flat_map(|plan| plan.stores.iter().map(|store| store.store.clone()).collect::<Vec<_>>()) {
        stores.entry(store.connection).or_default().push(store);
    }
    let mut connections = Vec::new();
    for (index, settings) in
        site.config.connections.iter().enumerate().filter(|(_, settings)| settings.sink.name == name)
    {
        candidate.get(&settings.sink, Kind::Sink).map_err(|invalid| Fault::halt(invalid.to_string()))?;
        let connection = site.connection(&Store { connection: Some(index), ..Store::default() })?;
        connection.try_out(&plugin, stores.get(&Some(index)).map_or(&[], Vec::as_slice))?;
        connections.push(connection);
    }
    site.registry.adopt(name, &candidate);
    connections.iter().for_each(|connection| connection.replace(plugin.clone()));
    Ok(plugin.sha256.clone())
}

/// The new plugin must take the config, and load at least one recent message that the old one did.
fn try_decoding(site: &Site, candidate: &Registry, entry: &Entry, old: Arc<Plan>) -> Result<(), Fault> {
    const TRIED: usize = 100;
    let shapes = old.stores.iter().map(|store| store.shape.clone()).collect();
    let plugins = Plugins { registry: candidate, ..site.plugins(&entry.topic) };
    let new = Plan::new(&entry.topic, shapes, &plugins).map_err(|invalid| Fault::halt(invalid.to_string()))?;
    let Some(sample) = entry.sample.lock().clone() else { return Ok(()) };
    let sample = Arc::new(Chunk::of(
        sample.having(false).into_iter().rev().take(TRIED).map(|message| (&*sample, message as usize)),
    ));
    let flaws = |plan| Publisher::new(plan).publish(sample.clone()).map(|published| published.flaws);
    let (before, after) = (flaws(old)?, flaws(Arc::new(new))?);
    let mut loaded = (0..sample.len() as u32).filter(|message| before.iter().all(|flaw| flaw.message != *message));
    let lost: Option<Vec<_>> =
        loaded.by_ref().map(|message| after.iter().find(|flaw| flaw.message == message)).collect();
    match lost.as_deref() {
        Some([first, ..]) => Err(Fault::halt(format!("it rejects every recent message: {}", first.reject.reason))),
        _ => Ok(()),
    }
}
