//! Turns a chunk into a table for each store, and a flaw for each message that cannot be loaded.

use std::mem::take;
use std::sync::Arc;

use super::filler::{Filler, Role};
use super::plan::Plan;
use crate::kafka::Chunk;
use crate::plugin::{Decoded, Decoder, Parser, Reject};
use crate::schema::{Fault, Table};

/// Why a message cannot be loaded into one store, or into any.
#[derive(Debug)]
pub struct Flaw {
    pub message: u32,
    pub store: Option<usize>,
    pub reject: Reject,
    /// Whether the topic halts there, whatever `on-error` says.
    pub halts: bool,
}

/// One store's rows of a chunk. They include those of flawed messages.
#[derive(Default)]
pub struct StoreRows {
    pub values: Arc<Table>,
    pub tombstones: Arc<Table>,
    /// For `replace-by`: a delete for each message whose array is empty.
    pub scopes: Arc<Table>,
}

impl StoreRows {
    /// Those that have any row.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        [&self.values, &self.tombstones, &self.scopes].into_iter().filter(|table| table.rows() > 0)
    }
}

pub struct Published {
    pub chunk: Arc<Chunk>,
    /// In the order of the plan's stores.
    pub stores: Vec<StoreRows>,
    /// In the order of the messages.
    pub flaws: Vec<Flaw>,
    pub unused_fields: Vec<String>,
    pub header_lines: u64,
}

impl Published {
    pub fn bytes(&self) -> usize {
        let tables: usize = self.stores.iter().flat_map(StoreRows::tables).map(|table| table.bytes()).sum();
        self.chunk.bytes()
            + tables
            + self.flaws.iter().map(|flaw| size_of::<Flaw>() + flaw.reject.reason.len()).sum::<usize>()
    }
}

/// Holds the plugin instances that one thread needs.
pub struct Publisher {
    pub plan: Arc<Plan>,
    pub values: Decoder,
    keys: Decoder,
    tombstones: Decoder,
    parsers: Vec<Parser>,
}

impl Publisher {
    pub fn new(plan: Arc<Plan>) -> Self {
        let [values, keys, tombstones] =
            [&plan.values, &plan.keys, &plan.tombstones].map(|request| Decoder::new(request.clone()));
        Self { parsers: plan.parsers.iter().cloned().map(Parser::new).collect(), plan, values, keys, tombstones }
    }

    pub fn publish(&mut self, chunk: Arc<Chunk>) -> Result<Published, Fault> {
        let (present, null): (Vec<u32>, Vec<u32>) =
            (0..chunk.len() as u32).partition(|&message| chunk.value(message as usize).is_some());
        let with_keys = |messages: &[u32]| {
            messages.iter().copied().filter(|&message| chunk.key(message as usize).is_some()).collect::<Vec<_>>()
        };
        let mut values = self.values.decode(&chunk, &present)?;
        let keys = if self.plan.keys.projections.is_empty() {
            Decoded::default()
        } else {
            self.keys.decode(&chunk, &with_keys(&present))?
        };
        let has_tombstones = !null.is_empty() && !self.plan.tombstones.projections.is_empty();
        let mut tombstones =
            if has_tombstones { self.tombstones.decode(&chunk, &with_keys(&null))? } else { Decoded::default() };

        let mut flaws: Vec<_> = values
            .rejects
            .into_iter()
            .map(|(message, reject)| Flaw { message, store: None, reject, halts: false })
            .collect();
        let mut stores = Vec::new();
        for (index, plan) in self.plan.stores.iter().enumerate() {
            let mut filler = Filler { chunk: &chunk, plan, index, parsers: &mut self.parsers, flaws: &mut flaws };
            let key_table = plan.key_projection.map(|projection| &keys.tables[projection]);
            if key_table.is_some() {
                filler.blame_keys(&keys);
            }
            let table = filler.fill(take(&mut values.tables[index]), key_table, Role::Values)?;
            let mut rows = StoreRows { values: Arc::new(table), ..StoreRows::default() };
            if let Some(projection) = plan.scope_projection {
                rows.scopes =
                    Arc::new(filler.fill_scopes(take(&mut values.tables[projection]), key_table, &rows.values)?);
            }
            if let Some(projection) = plan.tombstone_projection.filter(|_| has_tombstones) {
                filler.blame_keys(&tombstones);
                rows.tombstones = Arc::new(filler.fill_tombstones(take(&mut tombstones.tables[projection]), &null)?);
            }
            stores.push(rows);
        }
        flaws.sort_by_key(|flaw| flaw.message);
        Ok(Published { chunk, stores, flaws, unused_fields: values.unused_fields, header_lines: values.header_lines })
    }
}
