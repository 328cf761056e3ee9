//! The `sql` capability over one PostgreSQL connection.

mod copy;
mod tls;
mod url;

use std::error::Error as _;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::{BufMut, Bytes};
use futures_util::{SinkExt, TryStreamExt};
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row, SimpleQueryMessage};

use self::copy::{Encoder, Wire};
use super::{ResultSize, Sql, SqlValue, TransactionState};
use crate::schema::{Batch, Fault, FaultKind};

/// Drives the sockets. Callers block on it from their own threads, and encode there.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("postgres").enable_all().build().expect("the system can start a thread")
});

const COPY_BLOCK: usize = 128 << 10;

pub struct Postgres {
    client: Client,
    socket: AbortHandle,
    timeout: Duration,
}

fn settings(url: &str) -> Result<url::Settings, String> {
    url::parse(url, |name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

pub fn check_url(url: &str) -> Result<(), String> {
    settings(url)?.tls.connector().map(drop)
}

impl Postgres {
    pub fn connect(url: &str, timeout: Duration) -> Result<Self, Fault> {
        let settings = settings(url).map_err(Fault::halt)?;
        let connector = settings.tls.connector().map_err(Fault::halt)?;
        // The driver's own timeout covers only the socket, and not a server that then says nothing.
        let patience = settings
            .config
            .get_connect_timeout()
            .map_or(timeout, |each| *each * settings.config.get_hosts().len().max(1) as u32);
        let connected = RUNTIME
            .block_on(async { tokio::time::timeout(patience.min(timeout), settings.config.connect(connector)).await });
        let (client, connection) = connected
            .map_err(|_| Fault::retry("it does not answer"))
            .and_then(|connected| connected.map_err(connect_fault))
            .map_err(|fault| fault.within(format_args!("cannot connect to PostgreSQL at {}", settings.place)))?;
        Ok(Self { client, socket: RUNTIME.spawn(connection).abort_handle(), timeout })
    }

    /// Runs one call under its deadline. The connection does not survive missing it.
    fn call<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        RUNTIME.block_on(async { tokio::time::timeout(self.timeout, work).await }).unwrap_or_else(|_| {
            self.socket.abort();
            Err(Fault::retry(format!(
                "PostgreSQL did not answer within the connection's `timeout` of {:?}",
                self.timeout
            )))
        })
    }

    async fn copy(&self, statement: &str, batch: &Batch, wires: &[Wire]) -> Result<u64, Fault> {
        let mut sink = pin!(self.client.copy_in::<_, Bytes>(statement).await.map_err(fault)?);
        let mut encoder = Encoder::default();
        encoder.out.put_slice(copy::HEADER);
        for row in 0..batch.rows.len() {
            encoder.row(batch, row, wires)?;
            if encoder.out.len() >= COPY_BLOCK {
                sink.send(encoder.out.split().freeze()).await.map_err(fault)?;
                encoder.out.reserve(COPY_BLOCK + 4096);
            }
        }
        encoder.out.put_slice(copy::TRAILER);
        sink.send(encoder.out.freeze()).await.map_err(fault)?;
        sink.finish().await.map_err(fault)
    }
}

impl Drop for Postgres {
    /// Lets the driver say goodbye to the server, but not wait for a silent one.
    fn drop(&mut self) {
        let socket = self.socket.clone();
        RUNTIME.spawn(async move {
            tokio::time::sleep(Duration::from_millis(200)).await;
            socket.abort();
        });
    }
}

impl Sql for Postgres {
    fn dialect(&self) -> &'static str {
        "postgres"
    }

    fn execute(&mut self, statement: &str, parameters: &[SqlValue]) -> Result<u64, Fault> {
        self.call(async {
            if !parameters.is_empty() {
                return self.client.execute_typed(statement, &typed(parameters)).await.map_err(fault);
            }
            let messages = self.client.simple_query_raw(statement).await.map_err(fault)?;
            let last_count = |count, message| async move {
                Ok(if let SimpleQueryMessage::CommandComplete(rows) = message { rows } else { count })
            };
            messages.try_fold(0, last_count).await.map_err(fault)
        })
    }

    fn query(&mut self, statement: &str, parameters: &[SqlValue]) -> Result<Vec<Vec<SqlValue>>, Fault> {
        self.call(async {
            let mut rows = pin!(self.client.query_typed_raw(statement, typed(parameters)).await.map_err(fault)?);
            let (mut size, mut result) = (ResultSize::default(), Vec::new());
            while let Some(row) = rows.try_next().await.map_err(fault)? {
                let row = (0..row.len()).map(|index| value(&row, index)).collect::<Result<Vec<_>, _>>();
                let row = row.map_err(|error| Fault::halt(format!("{}; cast the column to text", describe(&error))))?;
                size.add(&row)?;
                result.push(row);
            }
            Ok(result)
        })
    }

    fn load(&mut self, statement: &str, rows: &Arc<Batch>, wire_types: &[String]) -> Result<u64, Fault> {
        if wire_types.len() != rows.fields.len() {
            return Err(Fault::halt("`load` needs one wire type for each column"));
        }
        let wires = wire_types
            .iter()
            .zip(&rows.fields)
            .map(|(name, field)| Wire::new(name, field))
            .collect::<Result<Vec<_>, _>>()?;
        self.call(self.copy(statement, rows, &wires))
    }

    fn load_each(&mut self, _: &[String], _: &Arc<Batch>) -> Result<Vec<(u32, Fault)>, Fault> {
        Err(Fault::halt("`load-each` is for SQLite only"))
    }

    /// The driver does not pass on the server's status, so this asks. Only inside a transaction
    /// block can a savepoint be set.
    fn transaction(&mut self) -> Result<TransactionState, Fault> {
        self.call(async {
            match self.client.batch_execute("SAVEPOINT penstock_probe; RELEASE penstock_probe").await {
                Ok(()) => Ok(TransactionState::Open),
                Err(error) if error.code() == Some(&SqlState::IN_FAILED_SQL_TRANSACTION) => {
                    Ok(TransactionState::Failing)
                }
                Err(error) if error.code() == Some(&SqlState::NO_ACTIVE_SQL_TRANSACTION) => {
                    Ok(TransactionState::Closed)
                }
                Err(error) => Err(fault(error)),
            }
        })
    }
}

fn typed(parameters: &[SqlValue]) -> Vec<(&(dyn ToSql + Sync), Type)> {
    fn one(value: &SqlValue) -> (&(dyn ToSql + Sync), Type) {
        match value {
            SqlValue::Null => (&None::<&str>, Type::UNKNOWN),
            SqlValue::Integer(value) => (value, Type::INT8),
            SqlValue::Real(value) => (value, Type::FLOAT8),
            SqlValue::Text(text) => (text, Type::TEXT),
            SqlValue::Blob(bytes) => (bytes, Type::BYTEA),
        }
    }
    parameters.iter().map(one).collect()
}

fn value(row: &Row, index: usize) -> Result<SqlValue, Error> {
    let value = match *row.columns()[index].type_() {
        Type::VOID => None,
        Type::BOOL => row.try_get::<_, Option<bool>>(index)?.map(|value| SqlValue::Integer(value.into())),
        Type::INT2 => row.try_get::<_, Option<i16>>(index)?.map(|value| SqlValue::Integer(value.into())),
        Type::INT4 => row.try_get::<_, Option<i32>>(index)?.map(|value| SqlValue::Integer(value.into())),
        Type::OID => row.try_get::<_, Option<u32>>(index)?.map(|value| SqlValue::Integer(value.into())),
        Type::INT8 => row.try_get::<_, Option<i64>>(index)?.map(SqlValue::Integer),
        Type::FLOAT4 => row.try_get::<_, Option<f32>>(index)?.map(|value| SqlValue::Real(value.into())),
        Type::FLOAT8 => row.try_get::<_, Option<f64>>(index)?.map(SqlValue::Real),
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.map(SqlValue::Blob),
        _ => row.try_get::<_, Option<String>>(index)?.map(SqlValue::Text),
    };
    Ok(value.unwrap_or(SqlValue::Null))
}

fn describe(error: &Error) -> String {
    error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"))
}

/// A refused certificate or a missing password will not pass. A refused socket may.
fn connect_fault(error: Error) -> Fault {
    let io = error.source().and_then(|source| source.downcast_ref::<std::io::Error>());
    let is_tls = io.and_then(std::io::Error::get_ref).is_some_and(|inner| inner.is::<rustls::Error>());
    if is_tls || error.as_db_error().is_none() && io.is_none() && !error.is_closed() {
        return Fault::halt(format!(
            "{}; check the URL's user, password, `sslmode` and `sslrootcert`",
            describe(&error)
        ));
    }
    fault(error)
}

fn fault(error: Error) -> Fault {
    let Some(refusal) = error.as_db_error() else { return Fault::retry(describe(&error)) };
    let code = refusal.code().code();
    let kind = match (&code[..2], code) {
        // Data exceptions, constraints, a view's check option, a trigger's RAISE, an index entry too large.
        ("22" | "23" | "27" | "44" | "P0", _) | (_, "21000" | "54000" | "54001") => FaultKind::Row,
        (_, "53100") => FaultKind::Halt,
        // Connections, deadlocks, resources, shutdowns, lock timeouts, and a primary that has become a standby.
        ("08" | "40" | "53" | "57", _) | (_, "55P03" | "55006" | "25006" | "25P03" | "25P04") => FaultKind::Retry,
        _ if refusal.parsed_severity() == Some(Severity::Panic) => FaultKind::Retry,
        _ => FaultKind::Halt,
    };
    let message =
        refusal.detail().map_or_else(|| refusal.message().into(), |detail| format!("{}: {detail}", refusal.message()));
    Fault { kind, message, code: code.into() }
}
