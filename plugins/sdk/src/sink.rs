//! Write a sink. `wit/sink.wit` gives the contract of each method.

pub use crate::bindings::penstock::plugin::files;
pub use crate::bindings::penstock::plugin::types::{Batch, BatchField, Error, ErrorKind};
pub use crate::bindings::sink::exports::penstock::plugin::sink::{
    Action, Checkpoint, CheckpointMove, DeclaredColumn, Outcome, Refusal, RowMatch, Shape, Store, StoredColumn,
};
use crate::{OptionList, Options};

pub type Result<T> = std::result::Result<T, Error>;

/// Writes rows, rejects and checkpoints to the stores of one connection, atomically.
pub trait Sink: Sized + 'static {
    const OPTIONS: OptionList = &[];

    fn new(options: &Options) -> Result<Self>;
    fn describe(&mut self, store: &Store) -> Result<Option<Shape>>;
    fn prepare(&mut self, store: &Store) -> Result<Shape>;
    fn checkpoints(&mut self, store: &str) -> Result<Vec<Checkpoint>>;
    fn claim(&mut self, checkpoints: &[Checkpoint]) -> Result<()>;
    fn begin(&mut self, moves: &[CheckpointMove]) -> Result<Outcome>;
    fn write(&mut self, store: &str, action: &Action, rows: &Batch, careful: bool) -> Result<Vec<Refusal>>;
    fn reject(&mut self, rejects: &Batch) -> Result<()>;
    fn commit(&mut self) -> Result<Outcome>;
    fn abort(&mut self) -> Result<()>;
}

/// Lets the host find refused rows inside one transaction.
pub trait Savepoints: Sink {
    fn check_early(&mut self) -> Result<()>;
    fn savepoint(&mut self) -> Result<()>;
    fn release(&mut self) -> Result<bool>;
    fn rollback(&mut self) -> Result<bool>;
}

/// Lets `penstock status` count rejects.
pub trait RejectCounts: Sink {
    fn count(&mut self, store: &str, cluster: &str, topic: &str, topic_id: &str) -> Result<Vec<(i32, u64)>>;
}

impl Error {
    /// A fault that will last.
    pub fn halt(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Halt, message: message.into(), code: String::new() }
    }

    /// A fault that may pass.
    pub fn retry(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Retry, ..Self::halt(message) }
    }

    /// Some row is bad.
    pub fn row(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Row, ..Self::halt(message) }
    }
}

impl Store {
    /// The store's own `options`.
    pub fn options(&self) -> Options {
        Options(self.options.clone())
    }

    /// Refuses any store option that is not listed.
    pub fn allow_options(&self, known: &[&str]) -> Result<()> {
        match self.options.iter().find(|option| !known.contains(&option.name.as_str())) {
            Some(option) => Err(Error::halt(format!("this sink has no store option `{}`; remove it", option.name))),
            None => Ok(()),
        }
    }
}
