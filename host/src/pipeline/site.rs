//! A config with its plugins and connections: what every command starts from.

use std::path::Path;
use std::sync::Arc;

use super::connection::Connection;
use super::ledger::{Ledger, LedgerStore};
use super::plan::{Plan, declared_shape};
use super::source::Source;
use crate::capability::{Access, check_target};
use crate::config::{Config, Invalid, Store, Topic};
use crate::plugin::{Kind, Registry};
use crate::schema::{Fault, Shape};

pub struct Site {
    pub config: Config,
    pub registry: Registry,
    access: Access,
    /// Opened when first needed, so that decoding alone compiles no sink.
    connections: parking_lot::Mutex<Vec<Option<Arc<Connection>>>>,
}

impl Site {
    pub fn new(config: Config, cache: Option<&Path>, access: Access) -> anyhow::Result<Self> {
        let connections = vec![None; config.connections.len()].into();
        Ok(Self { registry: Registry::new(&config, cache)?, config, access, connections })
    }

    /// Reports all that is wrong and can be seen without a broker or a database.
    pub fn check(&self) -> Result<(), Invalid> {
        let mut problems: Vec<String> = Vec::new();
        let mut note =
            |result: Result<(), Invalid>| problems.extend(result.err().into_iter().flat_map(|invalid| invalid.0));
        note(self.registry.check_blocks());
        for connection in &self.config.connections {
            note(self.registry.get(&connection.sink, Kind::Sink).map(drop));
            note(check_target(&connection.target).map_err(|why| {
                Invalid::at(&connection.sink.place, format_args!("connection `{}`: {why}", connection.name))
            }));
        }
        for topic in &self.config.topics {
            note(crate::kafka::check_properties(topic));
            topic
                .channels
                .iter()
                .filter(|channel| channel.store.connection.is_none())
                .for_each(|channel| note(Err(homeless(&channel.store))));
            match topic.channels.iter().map(|channel| declared_shape(&channel.store)).collect() {
                Some(shapes) => note(Plan::new(topic, shapes, &self.registry).map(drop)),
                None => [&topic.deserializer, &topic.key_deserializer]
                    .into_iter()
                    .for_each(|usage| note(self.registry.get(usage, Kind::Deserializer).map(drop))),
            }
        }
        let mut seen = std::collections::BTreeSet::new();
        problems.retain(|problem| seen.insert(problem.clone()));
        if problems.is_empty() { Ok(()) } else { Err(Invalid(problems)) }
    }

    fn connection(&self, store: &Store) -> Result<Arc<Connection>, Fault> {
        let invalid = |invalid: Invalid| Fault::halt(invalid.to_string());
        let index = store.connection.ok_or_else(|| invalid(homeless(store)))?;
        let mut connections = self.connections.lock();
        if let Some(connection) = &connections[index] {
            return Ok(connection.clone());
        }
        let config = &self.config.connections[index];
        let plugin = self.registry.get(&config.sink, Kind::Sink).map_err(invalid)?;
        Ok(connections[index].insert(Arc::new(Connection::new(config.clone(), plugin, self.access))).clone())
    }

    /// The store as it is, if it exists.
    pub fn describe(&self, store: &Store) -> Result<Option<Shape>, Fault> {
        self.connection(store)?
            .with([], |sink| sink.describe(store).map_err(|fault| fault.within(format_args!("store `{}`", store.name))))
    }

    /// The store as it is, or as it will be once it has been made.
    pub fn foresee(&self, store: &Store) -> Result<Shape, Fault> {
        self.describe(store)?.or_else(|| declared_shape(store)).ok_or_else(|| {
            Fault::halt(format!(
                "there is no table {}; create it, or declare `columns` in [stores.{}]",
                store.table, store.name
            ))
        })
    }

    /// The store's declaration, which needs no database, or else its table.
    pub fn declared_or_stored(&self, store: &Store) -> Result<Shape, Fault> {
        declared_shape(store).map_or_else(|| self.foresee(store), Ok)
    }

    /// Makes each of the topic's stores unless it exists.
    pub fn prepare(&self, topic: &Topic) -> Result<Vec<Shape>, Fault> {
        let prepare = |store: &Store| {
            self.connection(store)?.with([], |sink| {
                sink.prepare(store).map_err(|fault| fault.within(format_args!("store `{}`", store.name)))
            })
        };
        topic.channels.iter().map(|channel| prepare(&channel.store)).collect()
    }

    /// One for each connection that these stores are on. Each shape comes with its channel's index.
    pub fn ledgers(
        &self,
        source: &Arc<Source>,
        shapes: impl IntoIterator<Item = (usize, Shape)>,
    ) -> Result<Vec<Ledger>, Fault> {
        let topic = &source.topic;
        let namesakes = self
            .config
            .topics
            .iter()
            .filter(|other| other.name != topic.name && other.broker_topic == topic.broker_topic);
        let mut ledgers: Vec<Ledger> = Vec::new();
        for (index, shape) in shapes {
            let store = topic.channels[index].store.clone();
            let connection = self.connection(&store)?;
            let at =
                ledgers.iter().position(|ledger| Arc::ptr_eq(&ledger.connection, &connection)).unwrap_or_else(|| {
                    ledgers.push(Ledger {
                        source: source.clone(),
                        connection,
                        stores: Vec::new(),
                        namesakes: namesakes.clone().cloned().collect(),
                    });
                    ledgers.len() - 1
                });
            if let Some(twin) = ledgers[at].stores.iter().find(|entry| entry.shape.id == shape.id) {
                return Err(Fault::halt(format!(
                    "the stores `{}` and `{}` are one table; keep one of them",
                    twin.store.name, store.name
                )));
            }
            ledgers[at].stores.push(LedgerStore { index, store, shape });
        }
        ledgers.iter_mut().for_each(|ledger| ledger.stores = parents_first(std::mem::take(&mut ledger.stores)));
        Ok(ledgers)
    }

    /// As `ledgers`, for those of the topic's stores that exist.
    pub fn existing_ledgers(&self, source: &Arc<Source>) -> Result<Vec<Ledger>, Fault> {
        let shapes =
            source.topic.channels.iter().map(|channel| self.describe(&channel.store)).collect::<Result<Vec<_>, _>>()?;
        self.ledgers(source, shapes.into_iter().enumerate().filter_map(|(index, shape)| Some((index, shape?))))
    }

    pub fn close(&self) {
        self.connections.lock().iter().flatten().for_each(|connection| connection.close());
    }
}

fn homeless(store: &Store) -> Invalid {
    Invalid::at(
        &store.place,
        format_args!(
            "store `{}` has nowhere to live; add [connections.db] with a `url`, such as \"sqlite:data.db\"",
            store.name
        ),
    )
}

/// Keeps the config's order where references allow, and in a cycle.
fn parents_first(mut rest: Vec<LedgerStore>) -> Vec<LedgerStore> {
    let mut ordered = Vec::new();
    while !rest.is_empty() {
        let waits = |entry: &LedgerStore| {
            rest.iter().any(|other| other.index != entry.index && entry.shape.parents.contains(&other.shape.id))
        };
        ordered.push(rest.remove(rest.iter().position(|entry| !waits(entry)).unwrap_or(0)));
    }
    ordered
}
