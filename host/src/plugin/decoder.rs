//! Calls a deserializer, and checks what it returns.

use std::sync::Arc;

use super::Plugin;
use super::bindings::{deserializer as wit, survey};
use super::convert::{self, clipped};
use super::imports::LentChunk;
use super::instance::Instance;
use super::narrowing::{Miss, Narrowing, check_size, start_fault};
use super::survey::Survey;
use super::transcoder::Transcoder;
use crate::capability::{Grant, Schemas};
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
    pub key_fields: Vec<String>,
    pub projections: Vec<Projection>,
    pub schemas: Option<Arc<Schemas>>,
    /// For a transcoder, the built-in `json`, which reads what it gives.
    pub json: Option<Arc<Plugin>>,
}

impl Request {
    /// One with no option and no projection yet.
    pub fn new(plugin: Arc<Plugin>, registry: &super::Registry) -> Result<Self, String> {
        Ok(Self {
            json: plugin.is_transcoder().then(|| registry.built_in("json")).transpose()?,
            plugin,
            options: Vec::new(),
            is_key: false,
            source_fields: Vec::new(),
            key_fields: Vec::new(),
            projections: Vec::new(),
            schemas: None,
        })
    }

    pub fn can_survey(&self) -> bool {
        self.json.as_ref().unwrap_or(&self.plugin).exports("survey")
    }

    pub(super) fn grant(&self) -> Grant {
        self.schemas.clone().map_or(Grant::Nothing, Grant::Schemas)
    }
}

/// Why a message cannot be loaded.
#[derive(Clone, Debug, PartialEq)]
pub struct Reject {
    pub field: Option<String>,
    pub reason: String,
}

impl From<String> for Reject {
    fn from(reason: String) -> Self {
        Self { field: None, reason }
    }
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
    transcoder: Option<Transcoder>,
    /// For the plugin that gives the columns.
    request: Arc<Request>,
    running: Option<(Instance, wit::Guest)>,
    narrowing: Narrowing,
}

impl Decoder {
    pub fn new(mut request: Arc<Request>) -> Self {
        let transcoder = request.json.clone().map(|plugin| {
            let mut options = vec![Setting::json("envelope", false)];
            options.extend(request.options.iter().filter(|option| option.name == "null-values").cloned());
            let json = Request { plugin, options, is_key: false, json: None, ..Request::clone(&request) };
            Transcoder::new(std::mem::replace(&mut request, Arc::new(json)))
        });
        Self { transcoder, narrowing: Narrowing::new(&request.plugin), request, running: None }
    }

    /// Has the plugin check its options now.
    pub fn start(&mut self) -> Result<(), Fault> {
        self.transcoder.as_mut().map_or(Ok(()), Transcoder::start)?;
        start(&self.request).map(|started| self.running = Some(started))
    }

    /// Decodes these messages of the chunk, which are in order and not null.
    pub fn decode(&mut self, chunk: &Arc<Chunk>, messages: &[u32]) -> Result<Decoded, Fault> {
        let Some(transcoder) = &mut self.transcoder else { return self.columns(chunk, messages) };
        let documents = transcoder.transcode(chunk, messages)?;
        let mut decoded = self.columns(&documents.chunk, &documents.messages)?;
        for table in decoded.tables.iter_mut().filter(|_| !documents.deleting.is_empty()) {
            let action =
                |message| documents.deleting.binary_search(message).map_or(RowAction::Write, |_| RowAction::Delete);
            table.actions = table.messages.iter().map(action).collect();
        }
        decoded.rejects.extend(documents.rejects);
        Ok(decoded)
    }

    /// Finds the fields of these messages, which are as for `decode`.
    pub fn survey(&mut self, chunk: &Arc<Chunk>, messages: &[u32]) -> Result<Survey, Fault> {
        let documents = self.transcoder.as_mut().map(|transcoder| transcoder.transcode(chunk, messages)).transpose()?;
        let (chunk, messages) = documents.as_ref().map_or((chunk, messages), |json| (&json.chunk, &json.messages));
        let Self { request, running, narrowing, .. } = self;
        let indices = survey::GuestIndices::new(&request.plugin.component).map_err(|_| {
            Fault::halt(format!(
                "plugin `{}` cannot list a message's fields; declare the `columns`",
                request.plugin.name
            ))
        })?;
        let (parts, culprits) = narrowing.run(messages.len(), |range| {
            let (mut instance, guest) = running.take().map_or_else(|| start(request), Ok)?;
            let surveyor = instance.call(|store, exports| indices.load(store, exports))?;
            let messages = &messages[range];
            let lent = LentChunk { chunk: chunk.clone(), messages: messages.to_vec(), keys: request.is_key };
            let returned = instance.call_with(lent, |store, chunk| surveyor.call_survey(store, chunk))?;
            *running = Some((instance, guest));
            Survey::checked(returned.map_err(Fault::from)?, messages).map_err(Miss::malformed)
        })?;
        let mut survey = parts.into_iter().fold(Survey::default(), Survey::merge);
        survey.rejects.extend(culprits.into_iter().map(|(index, reason)| (messages[index], reason.into())));
        survey.rejects.extend(documents.into_iter().flat_map(|documents| documents.rejects));
        Ok(survey)
    }

    fn columns(&mut self, chunk: &Arc<Chunk>, messages: &[u32]) -> Result<Decoded, Fault> {
        let Self { request, running, narrowing, .. } = self;
        let (mut parts, culprits) = narrowing.run(messages.len(), |range| {
            let (mut instance, guest) = running.take().map_or_else(|| start(request), Ok)?;
            let messages = &messages[range];
            let lent = LentChunk { chunk: chunk.clone(), messages: messages.to_vec(), keys: request.is_key };
            let returned = instance.call_with(lent, |store, chunk| guest.call_decode(store, chunk))?;
            *running = Some((instance, guest));
            let decoded = check(returned.map_err(Fault::from)?, request, messages)?;
            let columns = decoded.tables.iter().flat_map(|table| &table.columns);
            let rows: usize = decoded.tables.iter().map(|table| table.messages.len()).sum();
            check_size(4 * rows + columns.map(|checked| checked.column.bytes()).sum::<usize>(), || {
                chunk.value_bytes(messages)
            })?;
            Ok(decoded)
        })?;
        let mut decoded = if parts.len() == 1 { parts.remove(0) } else { concatenate(parts, request) };
        decoded.rejects.extend(culprits.into_iter().map(|(index, reason)| (messages[index], reason.into())));
        Ok(decoded)
    }
}

fn start(request: &Request) -> Result<(Instance, wit::Guest), Fault> {
    let start = || {
        let mut instance = Instance::new(&request.plugin, request.grant())?;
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
        hints: convert::settings(&[Setting::json("key-fields", request.key_fields.clone())]),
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
            2 => Ok(RowAction::Truncate),
            3 => Ok(RowAction::Patch),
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
