//! What a deserializer has found in some messages. See `survey` in `wit/deserializer.wit`.

use super::Reject;
use super::bindings::survey as wit;
use super::convert::clipped;
use crate::schema::{ColumnType, Scalar};

const MAX_FIELDS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FoundType {
    Unknown,
    /// Its members are listed too.
    Object,
    Value(ColumnType),
}

#[derive(Clone, Debug)]
pub struct FoundField {
    pub path: Vec<String>,
    pub found: FoundType,
    pub declared: bool,
    pub filled: u64,
}

impl FoundField {
    /// The type of a column that takes the field whole.
    pub fn column_type(&self) -> Option<ColumnType> {
        match self.found {
            FoundType::Unknown => None,
            FoundType::Object => Some(Scalar::Json.into()),
            FoundType::Value(column_type) => Some(column_type),
        }
    }
}

#[derive(Debug, Default)]
pub struct Survey {
    pub rows: u64,
    pub fields: Vec<FoundField>,
    pub rejects: Vec<(u32, Reject)>,
}

impl Survey {
    pub(super) fn checked(returned: wit::Surveyed, messages: &[u32]) -> Result<Self, String> {
        let field = |wit::FoundField { path, type_name, declared, filled }| {
            let found = match type_name.as_str() {
                "" => FoundType::Unknown,
                "object" => FoundType::Object,
                name => FoundType::Value(name.parse().map_err(|why: String| clipped(&why))?),
            };
            Ok::<_, String>(FoundField { path, found, declared, filled: filled.into() })
        };
        let reject = |(index, reason): (u32, String)| match messages.get(index as usize) {
            Some(&message) => Ok((message, clipped(&reason).into())),
            None => Err(format!("there is no message {index}")),
        };
        Ok(Self {
            rows: returned.rows.into(),
            fields: returned.fields.into_iter().take(MAX_FIELDS).map(field).collect::<Result<_, _>>()?,
            rejects: returned.rejections.into_iter().map(reject).collect::<Result<_, _>>()?,
        })
    }

    pub fn merge(mut self, other: Self) -> Self {
        for new in other.fields {
            let Some(old) = self.fields.iter_mut().find(|old| old.path == new.path) else {
                self.fields.extend((self.fields.len() < MAX_FIELDS).then_some(new));
                continue;
            };
            old.found = match (old.column_type(), new.column_type()) {
                _ if old.found == new.found => old.found,
                (None, _) => new.found,
                (_, None) => old.found,
                _ if old.filled == 0 => new.found,
                _ if new.filled == 0 => old.found,
                (Some(one), Some(other)) => FoundType::Value(one.widen(other)),
            };
            (old.declared, old.filled) = (old.declared && new.declared, old.filled + new.filled);
        }
        self.rows += other.rows;
        self.rejects.extend(other.rejects);
        self
    }
}
