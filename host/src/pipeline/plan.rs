//! Works out, once for each pipeline, what to ask of the deserializers and how to fill each column.

use std::sync::Arc;

use penstock_cast::loose_name;

use crate::config::{Channel, FieldMapping, Invalid, Metadata, Origin, PluginUse, Store, Topic, nearest};
use crate::plugin::{Anchor, Decoder, FieldRequest, Kind, ParserRequest, Projection, Registry, Request};
use crate::schema::{ColumnType, FaultKind, FieldCast, Shape, Step, StoredColumn};

/// Where a column's cells come from.
#[derive(Clone, Debug)]
pub enum Input {
    /// A field of the table that gives the rows.
    Decoded(usize),
    /// A field of the decoded keys.
    Key(usize),
    Metadata(Metadata),
    /// The index of one of `Plan::parsers`, and its inputs with their names and types.
    Parsed(usize, Vec<(String, ColumnType, Input)>),
    /// A tombstone has only the key's columns.
    Nothing,
}

impl Input {
    fn decoded_fields(&self) -> Vec<usize> {
        match self {
            Self::Decoded(field) => vec![*field],
            Self::Parsed(_, inputs) => inputs.iter().flat_map(|(.., input)| input.decoded_fields()).collect(),
            _ => Vec::new(),
        }
    }
}

/// When a write leaves out a column that the message lacks, so that the store decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omit {
    Never,
    /// Until some message fills it. It is then a source field, and missing means null.
    UntilFilled,
    Always,
}

#[derive(Clone, Debug)]
pub struct ColumnPlan {
    pub value: Input,
    pub tombstone: Input,
    pub cast: FieldCast,
    pub omit: Omit,
}

#[derive(Debug)]
pub struct StorePlan {
    pub store: Store,
    pub shape: Shape,
    /// One for each column of the shape.
    pub columns: Vec<ColumnPlan>,
    /// The names of the source fields that fill it.
    pub source_fields: Vec<String>,
    /// Its projection in `Plan::keys`, if it uses `$key.FIELD`.
    pub key_projection: Option<usize>,
    /// Its projection in `Plan::tombstones`, if it has a key.
    pub tombstone_projection: Option<usize>,
}

pub struct Plan {
    /// In the order of the topic's channels, which is that of the projections of `values`.
    pub stores: Vec<StorePlan>,
    pub values: Arc<Request>,
    pub keys: Arc<Request>,
    pub tombstones: Arc<Request>,
    pub parsers: Vec<Arc<ParserRequest>>,
}

/// A store as its declaration describes it, for working without a database.
pub fn declared_shape(store: &Store) -> Option<Shape> {
    let key: Vec<_> = store
        .key
        .iter()
        .flatten()
        .filter_map(|name| store.columns.iter().position(|column| column.name == *name))
        .collect();
    let columns = store.columns.iter().map(|column| StoredColumn {
        name: column.name.clone(),
        column_type: column.column_type,
        required: column.required,
        has_default: false,
        limits: Vec::new(),
    });
    (!store.columns.is_empty()).then(|| Shape {
        id: store.table.clone(),
        columns: columns.collect(),
        key,
        parents: Vec::new(),
    })
}

impl Plan {
    /// `shapes` are those of the topic's channels. The deserializers get to check their options.
    pub fn new(topic: &Topic, shapes: Vec<Shape>, registry: &Registry) -> Result<Self, Invalid> {
        let (mut values, mut keys, mut tombstones, mut stores) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut parsers = Vec::new();
        for (channel, shape) in topic.channels.iter().zip(shapes) {
            let value = Projection { root: channel.root.clone(), explode: channel.explode.clone(), fields: Vec::new() };
            let (key, tombstone) = Default::default();
            let mut asked = Asked { value, key, tombstone, parsers: &mut parsers, registry };
            let columns = asked.columns(channel, &shape)?;
            let add = |list: &mut Vec<Projection>, projection| {
                list.push(projection);
                list.len() - 1
            };
            // A key's fields come in the key's order, which need not be the table's.
            let tombstone_fields = shape.key.iter().flat_map(|&index| columns[index].tombstone.decoded_fields());
            let key_order: Vec<_> = tombstone_fields.map(|field| asked.tombstone.fields[field].name.clone()).collect();
            stores.push((
                key_order,
                StorePlan {
                    store: channel.store.clone(),
                    columns,
                    source_fields: field_names([&asked.value]),
                    key_projection: (!asked.key.fields.is_empty()).then(|| add(&mut keys, asked.key)),
                    tombstone_projection: (!shape.key.is_empty()).then(|| add(&mut tombstones, asked.tombstone)),
                    shape,
                },
            ));
            values.push(asked.value);
        }
        let (key_orders, stores): (Vec<_>, Vec<_>) = stores.into_iter().unzip();
        let key_fields = distinct(key_orders.into_iter().flatten().chain(field_names(&keys)));
        let value_fields = if topic.columns.is_empty() { field_names(&values) } else { topic.columns.clone() };
        Ok(Self {
            stores,
            parsers,
            values: request(&topic.deserializer, false, value_fields, values, registry)?,
            keys: request(&topic.key_deserializer, true, key_fields.clone(), keys, registry)?,
            tombstones: request(&topic.key_deserializer, true, key_fields, tombstones, registry)?,
        })
    }
}

fn request(
    usage: &PluginUse,
    is_key: bool,
    source_fields: Vec<String>,
    projections: Vec<Projection>,
    registry: &Registry,
) -> Result<Arc<Request>, Invalid> {
    let plugin = registry.get(usage, Kind::Deserializer)?;
    let request = Arc::new(Request { plugin, options: usage.options.clone(), is_key, source_fields, projections });
    match Decoder::new(request.clone()).start() {
        Err(fault) if fault.kind != FaultKind::Retry => Err(Invalid::at(&usage.place, fault)),
        _ => Ok(request),
    }
}

fn field_names<'a>(projections: impl IntoIterator<Item = &'a Projection>) -> Vec<String> {
    let fields = projections.into_iter().flat_map(|projection| &projection.fields);
    distinct(fields.filter(|field| !field.path.is_empty()).map(|field| field.name.clone()))
}

fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    names.filter(|name| seen.insert(name.clone())).collect()
}

/// The fields that one store needs from each deserializer.
struct Asked<'a> {
    value: Projection,
    key: Projection,
    tombstone: Projection,
    parsers: &'a mut Vec<Arc<ParserRequest>>,
    registry: &'a Registry,
}

impl Asked<'_> {
    fn columns(&mut self, channel: &Channel, shape: &Shape) -> Result<Vec<ColumnPlan>, Invalid> {
        let mut mappings: Vec<Option<&FieldMapping>> = vec![None; shape.columns.len()];
        for field in &channel.fields {
            let names = || shape.columns.iter().map(|column| column.name.as_str());
            let exact = names().position(|name| name == field.column);
            let Some(index) = exact.or_else(|| names().position(|name| loose_name(name) == loose_name(&field.column)))
            else {
                let advice = nearest(&field.column, names());
                return Err(Invalid::at(
                    &field.place,
                    format_args!("store `{}` has no column `{}`; {advice}", channel.store.name, field.column),
                ));
            };
            field
                .cast
                .suits(shape.columns[index].column_type)
                .map_err(|why| Invalid::at(&field.place, format_args!("field `{}`: {why}", field.column)))?;
            if mappings[index].replace(field).is_some() {
                return Err(Invalid::at(
                    &field.place,
                    format_args!("two fields fill the column `{}`", shape.columns[index].name),
                ));
            }
        }
        let plan = |(index, (column, mapping))| self.column(channel, column, mapping, shape.key.contains(&index));
        shape.columns.iter().zip(mappings).enumerate().map(plan).collect()
    }

    fn column(
        &mut self,
        channel: &Channel,
        column: &StoredColumn,
        mapping: Option<&FieldMapping>,
        in_key: bool,
    ) -> Result<ColumnPlan, Invalid> {
        let cast = mapping.map(|mapping| mapping.cast.clone()).unwrap_or_default();
        let named = mapping.and_then(|mapping| mapping.from.clone());
        let origins = named.clone().unwrap_or_else(|| vec![Origin::named(&column.name)]);
        let column_type = cast.source_type(column.column_type);
        let (value, tombstone) = match mapping.and_then(|mapping| mapping.parser.as_ref()) {
            None => self.inputs(&origins[0], column_type, column, in_key),
            Some(usage) => {
                let (plugin, inputs) =
                    (self.registry.get(usage, Kind::Parser)?, origins.iter().map(Origin::spelled).collect());
                let request = ParserRequest { plugin, options: usage.options.clone(), inputs, output: column_type };
                let types = request.input_types().map_err(|fault| Invalid::at(&usage.place, fault))?;
                if named.is_some() && types.len() < origins.len() {
                    let problem = format!(
                        "`from` names {} fields, but plugin `{}` reads {}",
                        origins.len(),
                        usage.name,
                        types.len()
                    );
                    return Err(Invalid::at(&usage.place, problem));
                }
                let both = origins.iter().zip(types).map(|(origin, input_type)| {
                    let (value, tombstone) = self.inputs(origin, input_type, column, in_key);
                    ((origin.spelled(), input_type, value), (origin.spelled(), input_type, tombstone))
                });
                let ((values, tombstones), index) = (both.unzip(), self.parsers.len());
                self.parsers.push(Arc::new(request));
                (Input::Parsed(index, values), if in_key { Input::Parsed(index, tombstones) } else { Input::Nothing })
            }
        };
        let omit = match () {
            // A table's own key may be a serial number that no message has.
            () if in_key && column.has_default && channel.store.key.is_none() && mapping.is_none() => Omit::UntilFilled,
            () if in_key => Omit::Never,
            () if channel.store.keep_missing || column.has_default && column.required => Omit::Always,
            () if column.has_default && mapping.is_none() => Omit::UntilFilled,
            () => Omit::Never,
        };
        Ok(ColumnPlan { value, tombstone, cast, omit })
    }

    /// Asks for one source field, and says where it will be in a message and in a tombstone.
    fn inputs(
        &mut self,
        origin: &Origin,
        column_type: ColumnType,
        column: &StoredColumn,
        in_key: bool,
    ) -> (Input, Input) {
        let ask = |projection: &mut Projection, name: &str, anchor, path: &[Step]| {
            projection.fields.push(FieldRequest { name: name.into(), anchor, path: path.into(), column_type });
            projection.fields.len() - 1
        };
        let value = match origin {
            Origin::Row(name, path) => Input::Decoded(ask(&mut self.value, name, Anchor::Row, path)),
            Origin::Value(name, path) => Input::Decoded(ask(&mut self.value, name, Anchor::Document, path)),
            Origin::KeyField(name, path) => Input::Key(ask(&mut self.key, name, Anchor::Row, path)),
            Origin::Metadata(Metadata::Index) if self.value.explode.is_some() => {
                Input::Decoded(ask(&mut self.value, "$index", Anchor::Position, &[]))
            }
            Origin::Metadata(metadata) => Input::Metadata(metadata.clone()),
        };
        let tombstone = match origin {
            _ if !in_key => Input::Nothing,
            Origin::KeyField(name, path) => Input::Decoded(ask(&mut self.tombstone, name, Anchor::Row, path)),
            Origin::Metadata(metadata) if *metadata != Metadata::Index => Input::Metadata(metadata.clone()),
            // In a structured key, the field has the name that it has in the value.
            Origin::Row(_, path) | Origin::Value(_, path) if let Some(last @ Step::Name(name)) = path.last() => {
                Input::Decoded(ask(&mut self.tombstone, name, Anchor::Row, std::slice::from_ref(last)))
            }
            _ => {
                Input::Decoded(ask(&mut self.tombstone, &column.name, Anchor::Row, &[Step::Name(column.name.clone())]))
            }
        };
        (value, tombstone)
    }
}
