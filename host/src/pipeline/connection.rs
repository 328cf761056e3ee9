//! One sink instance and its connection, which the pipelines that use it take in turns.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::FairMutex;

use crate::capability::Access;
use crate::config::{self, Store};
use crate::plugin::{Plugin, Sink};
use crate::schema::{Fault, FaultKind};

pub struct Connection {
    pub config: config::Connection,
    access: Access,
    state: FairMutex<State>,
}

struct State {
    plugin: Arc<Plugin>,
    /// The sink, and by name the stores that it has been told of.
    open: Option<(Sink, BTreeMap<String, Store>)>,
}

impl Connection {
    pub fn new(config: config::Connection, plugin: Arc<Plugin>, access: Access) -> Self {
        Self { config, access, state: FairMutex::new(State { plugin, open: None }) }
    }

    /// Runs `work` with a sink that knows these stores, which must exist. Any error closes the
    /// connection, which undoes what was left open, and the next call connects afresh.
    pub fn with<'s, T>(
        &self,
        stores: impl IntoIterator<Item = &'s Store>,
        work: impl FnOnce(&mut Sink) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut state = self.state.lock();
        let result = (|| {
            let (mut sink, mut known) = match state.open.take() {
                Some(open) => open,
                None => (Sink::open(&state.plugin, &self.config, self.access)?, BTreeMap::new()),
            };
            for store in stores {
                if known.get(&store.name).is_some_and(|told| told.columns == store.columns) {
                    continue;
                }
                sink.describe(store)?
                    .ok_or_else(|| Fault::halt(format!("the table {} no longer exists", store.table)))?;
                known.insert(store.name.clone(), store.clone());
            }
            let value = work(&mut sink)?;
            state.open = Some((sink, known));
            Ok(value)
        })();
        // A bad row that nothing has narrowed down will not get better.
        let kind = |fault: &Fault| if fault.kind == FaultKind::Row { FaultKind::Halt } else { fault.kind };
        result.map_err(|fault: Fault| {
            Fault { kind: kind(&fault), ..fault }.within(format_args!("connection `{}`", self.config.name))
        })
    }

    /// Fails unless another sink sees these stores as this one does, with all their checkpoints.
    pub fn try_out(&self, plugin: &Arc<Plugin>, stores: &[Store]) -> Result<(), Fault> {
        let view = |sink: &mut Sink, store: &Store| {
            let Some(shape) = sink.describe(store)? else { return Ok(None) };
            let mut checkpoints = sink.checkpoints(&shape.id)?;
            checkpoints.iter_mut().for_each(|checkpoint| (checkpoint.offset, checkpoint.state) = Default::default());
            checkpoints
                .sort_by_key(|checkpoint| (checkpoint.cluster.clone(), checkpoint.topic.clone(), checkpoint.partition));
            Ok::<_, Fault>(Some((shape, checkpoints)))
        };
        let mut new = Sink::open(plugin, &self.config, Access::Look)?;
        stores.iter().try_for_each(|store| match self.with([], |old| view(old, store))? == view(&mut new, store)? {
            true => Ok(()),
            false => Err(Fault::halt(format!("it finds other columns or checkpoints in store `{}`", store.name))),
        })
    }

    /// Waits for the open transaction to end.
    pub fn replace(&self, plugin: Arc<Plugin>) {
        *self.state.lock() = State { plugin, open: None };
    }

    /// Closes cleanly, unless a call is stuck in it.
    pub fn close(&self) {
        self.state.try_lock_for(Duration::from_secs(1)).map(|mut state| state.open.take());
    }
}
