//! Calls a deserializer that turns messages into JSON.

use std::sync::Arc;

use super::bindings::transcoder::{self as wit, Transcoded};
use super::convert::{self, clipped};
use super::decoder::{Reject, Request};
use super::imports::LentChunk;
use super::instance::Instance;
use super::narrowing::{Miss, Narrowing, check_size, start_fault};
use crate::config::Setting;
use crate::kafka::{Chunk, Record};
use crate::schema::Fault;

/// A chunk's messages as JSON, at the same indexes.
pub struct Documents {
    pub chunk: Arc<Chunk>,
    /// The messages that have any.
    pub messages: Vec<u32>,
    pub deleting: Vec<u32>,
    pub rejects: Vec<(u32, Reject)>,
}

pub struct Transcoder {
    request: Arc<Request>,
    running: Option<(Instance, wit::Guest)>,
    narrowing: Narrowing,
}

impl Transcoder {
    pub fn new(request: Arc<Request>) -> Self {
        Self { narrowing: Narrowing::new(&request.plugin), request, running: None }
    }

    pub fn start(&mut self) -> Result<(), Fault> {
        start(&self.request).map(|started| self.running = Some(started))
    }

    pub fn transcode(&mut self, chunk: &Arc<Chunk>, messages: &[u32]) -> Result<Documents, Fault> {
        let Self { request, running, narrowing } = self;
        let (parts, culprits) = narrowing.run(messages.len(), |range| {
            let (mut instance, guest) = running.take().map_or_else(|| start(request), Ok)?;
            let messages = &messages[range];
            let lent = LentChunk { chunk: chunk.clone(), messages: messages.to_vec(), keys: request.is_key };
            let returned = instance.call_with(lent, |store, chunk| guest.call_transcode(store, chunk))?;
            *running = Some((instance, guest));
            let results = returned.map_err(Fault::from)?;
            if results.len() != messages.len() {
                return Err(Miss::malformed(format!("{} results for {} messages", results.len(), messages.len())));
            }
            let bytes =
                |(Transcoded::Writes(text) | Transcoded::Deletes(text) | Transcoded::Rejected(text)): &_| text.len();
            check_size(results.iter().map(bytes).sum(), || chunk.value_bytes(messages))?;
            Ok(messages.iter().copied().zip(results))
        })?;
        let mut json = Chunk::new(chunk.topic.clone(), chunk.partition);
        let (mut present, mut deleting) = (Vec::new(), Vec::new());
        let mut rejects: Vec<_> =
            culprits.into_iter().map(|(index, reason)| (messages[index], reason.into())).collect();
        for (message, result) in parts.into_iter().flatten() {
            deleting.extend(matches!(result, Transcoded::Deletes(_)).then_some(message));
            match result {
                Transcoded::Rejected(reason) => rejects.push((message, clipped(&reason).into())),
                Transcoded::Writes(text) | Transcoded::Deletes(text) if text.trim().is_empty() => {}
                Transcoded::Writes(text) | Transcoded::Deletes(text) => {
                    (json.len()..message as usize).for_each(|_| json.push(&Record::default()));
                    json.push(&Record { value: Some(text.as_bytes()), ..Record::default() });
                    present.push(message);
                }
            }
        }
        Ok(Documents { chunk: Arc::new(json), messages: present, deleting, rejects })
    }
}

fn start(request: &Request) -> Result<(Instance, wit::Guest), Fault> {
    let mut hints = vec![Setting::json("source-fields", request.source_fields.clone())];
    hints.extend(request.is_key.then(|| Setting::json("is-key", true)));
    let (options, hints) = (convert::settings(&request.options), convert::settings(&hints));
    let start = || {
        let mut instance = Instance::new(&request.plugin, request.grant())?;
        let guest =
            instance.call(|store, exports| wit::GuestIndices::new(&request.plugin.component)?.load(store, exports))?;
        instance.call(|store, _| guest.call_configure(store, &options, &hints))?.map_err(Fault::from)?;
        Ok((instance, guest))
    };
    start().map_err(start_fault)
}
