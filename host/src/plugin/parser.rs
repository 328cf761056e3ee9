//! Calls a field parser, and checks what it returns.

use std::sync::Arc;

use super::bindings::parser as wit;
use super::imports::LentBatch;
use super::instance::Instance;
use super::narrowing::{Miss, Narrowing, check_size, start_fault};
use super::{Plugin, convert};
use crate::capability::{Grant, Schemas};
use crate::config::Setting;
use crate::schema::{Batch, Checked, ColumnBuilder, ColumnType, Fault};

/// What to ask of a field parser. See `request` in `wit/parser.wit`.
pub struct ParserRequest {
    pub plugin: Arc<Plugin>,
    pub options: Vec<Setting>,
    pub inputs: Vec<String>,
    pub output: ColumnType,
    pub schemas: Option<Arc<Schemas>>,
}

impl ParserRequest {
    /// Has the plugin check its options, and say the type of each input that it reads.
    pub fn input_types(&self) -> Result<Vec<ColumnType>, Fault> {
        let types = self.start().and_then(|(_, _, names)| match names.len() > self.inputs.len() {
            true => Err(Fault::halt(format!("it reads {} fields; name them in `from`", names.len()))),
            false => names.iter().map(|name| name.parse().map_err(Fault::halt)).collect(),
        });
        types.map_err(|fault| fault.within(format_args!("plugin `{}`", self.plugin.name)))
    }

    fn start(&self) -> Result<(Instance, wit::Guest, Vec<String>), Fault> {
        let request = wit::Request {
            options: convert::settings(&self.options),
            inputs: self.inputs.clone(),
            output: convert::data_type(self.output),
            hints: Vec::new(),
        };
        let start = || {
            let mut instance =
                Instance::new(&self.plugin, self.schemas.clone().map_or(Grant::Nothing, Grant::Schemas))?;
            let guest =
                instance.call(|store, exports| wit::GuestIndices::new(&self.plugin.component)?.load(store, exports))?;
            let types = instance.call(|store, _| guest.call_configure(store, &request))?.map_err(Fault::from)?;
            Ok((instance, guest, types))
        };
        start().map_err(start_fault)
    }
}

/// A configured field parser. It starts an instance when it needs one.
pub struct Parser {
    request: Arc<ParserRequest>,
    running: Option<(Instance, wit::Guest)>,
    narrowing: Narrowing,
}

impl Parser {
    pub fn new(request: Arc<ParserRequest>) -> Self {
        Self { narrowing: Narrowing::new(&request.plugin), request, running: None }
    }

    /// Gives a cell for each row of the inputs, and the rows to leave out.
    pub fn parse(&mut self, inputs: &Batch) -> Result<(Checked, Vec<usize>), Fault> {
        let Self { request, running, narrowing } = self;
        let mut filtered = Vec::new();
        let (mut parts, culprits) = narrowing.run(inputs.rows.len(), |range| {
            let (mut instance, guest) =
                running.take().map_or_else(|| request.start().map(|(instance, guest, _)| (instance, guest)), Ok)?;
            let part = Batch {
                fields: inputs.fields.clone(),
                tables: inputs.tables.clone(),
                rows: inputs.rows[range.clone()].into(),
            };
            let returned =
                instance.call_with(LentBatch(Arc::new(part)), |store, batch| guest.call_parse(store, batch))?;
            *running = Some((instance, guest));
            let parsed = returned.map_err(Fault::from)?;
            let column = convert::column(parsed.column, request.output, range.len()).map_err(Miss::malformed)?;
            let given = || inputs.tables.iter().map(|table| table.bytes()).sum();
            check_size(column.column.bytes(), given)?;
            if parsed.filtered.iter().any(|&row| row as usize >= range.len()) {
                return Err(Miss::malformed("it filtered a row that is not there".into()));
            }
            filtered.extend(parsed.filtered.iter().map(|&row| range.start + row as usize));
            Ok((range.start, column))
        })?;
        for (row, reason) in culprits {
            let mut builder = ColumnBuilder::new(request.output, 1);
            builder.push_fault(reason);
            parts.push((row, builder.into()));
        }
        parts.sort_by_key(|(start, _)| *start);
        let column = if parts.len() == 1 {
            parts.remove(0).1
        } else {
            Checked::concatenate(request.output, parts.iter().map(|(_, part)| part))
        };
        Ok((column, filtered))
    }
}
