//! One sink instance and its connection, which the pipelines that use it take in turns.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::FairMutex;

use crate::capability::Access;
use crate::config::{self, Store};
use crate::plugin::{Plugin, Sink};
use crate::schema::{Fault, FaultKind};

pub struct Connection {
    pub config: config::Connection,
    plugin: Arc<Plugin>,
    access: Access,
    /// The sink, and the stores that it has been told of.
    open: FairMutex<Option<(Sink, BTreeSet<String>)>>,
}

impl Connection {
    pub fn new(config: config::Connection, plugin: Arc<Plugin>, access: Access) -> Self {
        Self { config, plugin, access, open: FairMutex::new(None) }
    }

    /// Runs `work` with a sink that knows these stores, which must exist. Any error closes the
    /// connection, which undoes what was left open, and the next call connects afresh.
    pub fn with<'s, T>(
        &self,
        stores: impl IntoIterator<Item = &'s Store>,
        work: impl FnOnce(&mut Sink) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut open = self.open.lock();
        let result = (|| {
            let (mut sink, mut known) = match open.take() {
                Some(open) => open,
                None => (Sink::open(&self.plugin, &self.config, self.access)?, BTreeSet::new()),
            };
            for store in stores {
                if known.insert(store.name.clone()) && sink.describe(store)?.is_none() {
                    return Err(Fault::halt(format!("the table {} no longer exists", store.table)));
                }
            }
            let value = work(&mut sink)?;
            *open = Some((sink, known));
            Ok(value)
        })();
        // A bad row that nothing has narrowed down will not get better.
        let kind = |fault: &Fault| if fault.kind == FaultKind::Row { FaultKind::Halt } else { fault.kind };
        result.map_err(|fault: Fault| {
            Fault { kind: kind(&fault), ..fault }.within(format_args!("connection `{}`", self.config.name))
        })
    }

    /// Closes cleanly, unless a call is stuck in it.
    pub fn close(&self) {
        self.open.try_lock_for(Duration::from_secs(1)).map(|mut open| open.take());
    }
}
