//! Calls a deserializer, and checks what it returns.

use std::sync::Arc;

use super::Plugin;
use super::bindings::deserializer as wit;
use super::convert::{self, clipped};
use super::imports::LentChunk;
use super::instance::Instance;
use super::narrowing::{Miss, Narrowing, start_fault};
use crate::capability::Grant;
use crate::config::Setting;
use crate::kafka::Chunk;
use crate::schema::{Checked, ColumnType, Fault, RowAction, Step};

const MAX_UNUSED_FIELDS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Anchor {
    Row,
    Document,
    Position,
}

#[derive(Clone, Debug)]
pub struct FieldRequest {
    pub name: String,
    pub anchor: Anchor,
    pub path: Vec<Step>,
    pub column_type: ColumnType,
}

#[derive(Clone, Debug, Default)]
pub struct Projection {
    pub root: Vec<Step>,
    pub explode: Option<Vec<Step>>,
    pub fields: Vec<FieldRequest>,
}

/// What to ask of a deserializer. See `request` in `wit/deserializer.wit`.
#[derive(Clone)]
pub struct Request {
    pub plugin: Arc<Plugin>,
    pub options: Vec<Setting>,
    pub is_key: bool,
    pub source_fields: Vec<String>,
    pub projections: Vec<Projection>,
}

/// Why a message cannot be loaded.
#[derive(Clone, Debug, PartialEq)]
pub struct Reject {
    pub field: Option<String>,
    pub reason: String,
}

#[derive(Default)]
pub struct DecodedTable {
    /// For each row, its message's index in the chunk.
    pub messages: Vec<u32>,
    pub actions: Vec<RowAction>,
    pub columns: Vec<Checked>,
}

#[derive(Default)]
pub struct Decoded {
    /// One for each projection.
    pub tables: Vec<DecodedTable>,
    pub rejects: Vec<(u32, Reject)>,
    pub unused_fields: Vec<String>,
    pub header_lines: u64,
}

/// A configured deserializer. It starts an instance when it needs one.
pub struct Decoder {
    request: Arc<Request>,
    running: Option<(Instance, wit::Guest)>,
    narrowing: Narrowing,
}

impl Decoder {
    pub fn new(request: Arc<Request>) -> Self {
        Self { narrowing: Narrowing::new(&request.plugin), request, running: None }
    }

    /// Has the plugin check its options now.
    pub fn start(&mut self) -> Result<(), Fault> {
        let started = start(&self.request)
            .map_err(|fault| fault.within(format_args!("plugin `{}`", self.request.plugin.name)))?;
        self.running = Some(started);
        Ok(())
    }

    /// Decodes these messages of the chunk, which are in order and not null.
    pub fn decode(&mut self, chunk: &Arc<Chunk>, messages: &[u32]) -> Result<Decoded, Fault> {
        let Self { request, running, narrowing } = self;
        let (mut parts, culprits) = narrowing.run(messages.len(), |range| {
            let (mut instance, guest) = running.take().map_or_else(|| start(request), Ok)?;
            let messages = &messages[range];
            let lent = LentChunk { chunk: chunk.clone(), messages: messages.to_vec(), keys: request.is_key };
            let returned = instance.call_with(lent, |store, chunk| guest.call_decode(store, chunk))?;
            *running = Some((instance, guest));
            check(returned.map_err(Fault::from)?, request, messages)
        })?;
        let mut decoded = if parts.len() == 1 { parts.remove(0) } else { concatenate(parts, request) };
        decoded
            .rejects
            .extend(culprits.into_iter().map(|(index, reason)| (messages[index], Reject { field: None, reason })));
        Ok(decoded)
    }
}

fn start(request: &Request) -> Result<(Instance, wit::Guest), Fault> {
    let start = || {
        let mut instance = Instance::new(&request.plugin, Grant::Nothing)?;
        let guest =
            instance.call(|store, exports| wit::GuestIndices::new(&request.plugin.component)?.load(store, exports))?;
        instance.call(|store, _| guest.call_configure(store, &wire_request(request)))?.map_err(Fault::from)?;
        Ok((instance, guest))
    };
    start().map_err(start_fault)
}

fn wire_request(request: &Request) -> wit::Request {
    let steps = |steps: &Vec<Step>| {
        let step = |step: &Step| match step {
            Step::Name(name) => wit::Step::Name(name.clone()),
            Step::Index(index) => wit::Step::Index(*index),
        };
        steps.iter().map(step).collect()
    };
    let field = |field: &FieldRequest| wit::Field {
        name: field.name.clone(),
        anchor: match field.anchor {
            Anchor::Row => wit::Anchor::Row,
            Anchor::Document => wit::Anchor::Document,
            Anchor::Position => wit::Anchor::Position,
        },
        path: steps(&field.path),
        data_type: convert::data_type(field.column_type),
    };
    let projection = |projection: &Projection| wit::Projection {
        root: steps(&projection.root),
        explode: projection.explode.as_ref().map(steps),
        fields: projection.fields.iter().map(field).collect(),
    };
    wit::Request {
        options: convert::settings(&request.options),
        is_key: request.is_key,
        source_fields: request.source_fields.clone(),
        projections: request.projections.iter().map(projection).collect(),
        hints: Vec::new(),
    }
}

/// `messages` are the chunk's indexes of the messages that the plugin was given.
fn check(returned: wit::Decoded, request: &Request, messages: &[u32]) -> Result<Decoded, Miss> {
    let malformed = Miss::malformed;
    let in_chunk = |index: u32| {
        messages.get(index as usize).copied().ok_or_else(|| malformed(format!("there is no message {index}")))
    };
    if returned.tables.len() != request.projections.len() {
        return Err(malformed(format!(
            "{} tables for {} projections",
            returned.tables.len(),
            request.projections.len()
        )));
    }
    let mut decoded = Decoded::default();
    for (mut table, projection) in returned.tables.into_iter().zip(&request.projections) {
        let rows = table.messages.len();
        if !table.messages.is_sorted()
            || table.columns.len() != projection.fields.len()
            || ![0, rows].contains(&table.actions.len())
        {
            return Err(malformed(
                "a table's rows are out of order, or its columns or actions are too few or too many".into(),
            ));
        }
        for message in &mut table.messages {
            *message = in_chunk(*message)?;
        }
        let action = |code: &u8| match code {
            0 => Ok(RowAction::Write),
            1 => Ok(RowAction::Delete),
            2 => Err(Miss::Said(Fault::halt(
                "a message empties the store, which Penstock leaves to you; do it, then pass the message with `penstock offsets set`",
            ))),
            _ => Err(malformed(format!("there is no action {code}"))),
        };
        let column = |(column, field): (_, &FieldRequest)| {
            convert::column(column, field.column_type, rows)
                .map_err(|why| malformed(format!("in field `{}`, {why}", field.name)))
        };
        decoded.tables.push(DecodedTable {
            actions: table.actions.iter().map(action).collect::<Result<_, _>>()?,
            columns: table.columns.into_iter().zip(&projection.fields).map(column).collect::<Result<_, _>>()?,
            messages: table.messages,
        });
    }
    for rejection in returned.rejections {
        let reject = Reject { field: rejection.field.as_deref().map(clipped), reason: clipped(&rejection.reason) };
        decoded.rejects.push((in_chunk(rejection.message)?, reject));
    }
    decoded.unused_fields = returned.unused_fields.iter().take(MAX_UNUSED_FIELDS).map(|name| clipped(name)).collect();
    decoded.header_lines = returned
        .counts
        .iter()
        .find(|(name, _)| name == "header-lines")
        .map_or(0, |(_, count)| (*count).min(u32::MAX.into()));
    Ok(decoded)
}

fn concatenate(parts: Vec<Decoded>, request: &Request) -> Decoded {
    let table = |(index, projection): (usize, &Projection)| {
        let tables = || parts.iter().map(move |part| &part.tables[index]);
        let column = |(column, field): (usize, &FieldRequest)| {
            Checked::concatenate(field.column_type, tables().map(|table| &table.columns[column]))
        };
        let actions = |table: &DecodedTable| {
            if table.actions.is_empty() { vec![RowAction::Write; table.messages.len()] } else { table.actions.clone() }
        };
        DecodedTable {
            messages: tables().flat_map(|table| table.messages.iter().copied()).collect(),
            actions: tables().flat_map(actions).collect(),
            columns: projection.fields.iter().enumerate().map(column).collect(),
        }
    };
    let mut whole =
        Decoded { tables: request.projections.iter().enumerate().map(table).collect(), ..Decoded::default() };
    for part in parts {
        whole.rejects.extend(part.rejects);
        whole
            .unused_fields
            .extend(part.unused_fields.into_iter().take(MAX_UNUSED_FIELDS.saturating_sub(whole.unused_fields.len())));
        whole.header_lines += part.header_lines;
    }
    whole
}
