//! The `sql` capability over one SQLite file.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{Null, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, Statement, ffi};

use super::sqlite_batch::{self, Shown};
use super::{Access, ResultSize, Sql, SqlValue, TransactionState};
use crate::schema::{Batch, Fault, FaultKind};

/// The pragmas that a plugin may use. Others can reach files, or weaken durability.
const PRAGMAS: [&str; 7] =
    ["table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list"];

pub struct Sqlite {
    connection: Connection,
    shown: Shown,
    timeout: Duration,
}

impl Sqlite {
    pub fn open(path: &Path, access: Access, timeout: Duration) -> Result<Self, Fault> {
        if let Some(folder) = path.parent().filter(|folder| !folder.is_dir()) {
            return Err(Fault::halt(format!(
                "cannot open {}: there is no folder {}; create it",
                path.display(),
                folder.display()
            )));
        }
        Self::try_open(path, access, timeout)
            .map_err(|error| fault(error).within(format_args!("cannot open {}", path.display())))
    }

    fn try_open(path: &Path, access: Access, timeout: Duration) -> rusqlite::Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = match access == Access::Look && !path.exists() {
            true => Connection::open_in_memory()?,
            false => Connection::open_with_flags(path, flags)?,
        };
        connection.busy_timeout(timeout.min(Duration::from_secs(5)))?;
        if access == Access::Write {
            connection.pragma_update(None, "journal_mode", "WAL")?;
        }
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -16384")?;
        // No other file can be attached, which also rules out VACUUM INTO.
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.authorizer(Some(authorize))?;
        Ok(Self { shown: sqlite_batch::register(&connection)?, connection, timeout })
    }

    /// Runs one call under its deadline.
    fn call<T>(&mut self, act: impl FnOnce(&Self) -> Result<T, Fault>) -> Result<T, Fault> {
        let deadline = Instant::now() + self.timeout;
        self.connection.progress_handler(100_000, Some(move || Instant::now() > deadline)).map_err(fault)?;
        let result = act(self);
        *self.shown.lock() = Default::default();
        result
    }

    fn prepare(&self, statement: &str) -> Result<rusqlite::CachedStatement<'_>, Fault> {
        self.connection.prepare_cached(statement).map_err(fault)
    }

    fn has_deferred_violations(&self) -> bool {
        let (mut current, mut highest) = (0, 0);
        // SAFETY: the handle is live, and both outputs are valid.
        unsafe {
            ffi::sqlite3_db_status(
                self.connection.handle(),
                ffi::SQLITE_DBSTATUS_DEFERRED_FKS,
                &mut current,
                &mut highest,
                0,
            )
        };
        current != 0
    }
}

impl Sql for Sqlite {
    fn dialect(&self) -> &'static str {
        "sqlite"
    }

    fn execute(&mut self, statement: &str, parameters: &[SqlValue]) -> Result<u64, Fault> {
        self.call(|this| {
            if parameters.is_empty() {
                let mut statements = rusqlite::Batch::new(&this.connection, statement);
                while let Some(mut statement) = statements.next().map_err(fault)? {
                    run(&mut statement).map_err(fault)?;
                }
            } else {
                let mut statement = this.prepare(statement)?;
                bind(&mut statement, parameters).and_then(|()| run(&mut statement)).map_err(fault)?;
            }
            Ok(this.connection.changes())
        })
    }

    fn query(&mut self, statement: &str, parameters: &[SqlValue]) -> Result<Vec<Vec<SqlValue>>, Fault> {
        self.call(|this| {
            let mut statement = this.prepare(statement)?;
            bind(&mut statement, parameters).map_err(fault)?;
            let (width, mut size, mut result) = (statement.column_count(), ResultSize::default(), Vec::new());
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next().map_err(fault)? {
                let row = (0..width)
                    .map(|index| row.get_ref(index).map(value))
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(fault)?;
                size.add(&row)?;
                result.push(row);
            }
            Ok(result)
        })
    }

    fn load(&mut self, statement: &str, rows: &Arc<Batch>, _: &[String]) -> Result<u64, Fault> {
        *self.shown.lock() = (rows.clone(), 0..rows.rows.len());
        self.call(|this| this.prepare(statement)?.raw_execute().map(|count| count as u64).map_err(fault))
    }

    fn load_each(&mut self, statements: &[String], rows: &Arc<Batch>) -> Result<Vec<(u32, Fault)>, Fault> {
        self.call(|this| {
            let mut statements =
                statements.iter().map(|statement| this.prepare(statement)).collect::<Result<Vec<_>, _>>()?;
            let control = |verb: &str| this.prepare(&format!("{verb} penstock_row"));
            let (mut savepoint, mut rollback, mut release) =
                (control("SAVEPOINT")?, control("ROLLBACK TO")?, control("RELEASE")?);
            let mut refused = Vec::new();
            for row in 0..rows.rows.len() {
                *this.shown.lock() = (rows.clone(), row..row + 1);
                // A trigger's RAISE(FAIL) keeps what the statement has done, so each row needs a savepoint.
                savepoint.raw_execute().map_err(fault)?;
                match statements.iter_mut().try_for_each(|statement| statement.raw_execute().map(drop)).map_err(fault) {
                    Ok(()) => {}
                    Err(refusal) if refusal.kind == FaultKind::Row => {
                        refused.push((row as u32, refusal));
                        // A trigger has ended the transaction. The next row would commit by itself.
                        if this.connection.is_autocommit() {
                            break;
                        }
                        rollback.raw_execute().map_err(fault)?;
                    }
                    Err(fault) => return Err(fault),
                }
                release.raw_execute().map_err(fault)?;
            }
            Ok(refused)
        })
    }

    fn transaction(&mut self) -> Result<TransactionState, Fault> {
        Ok(match () {
            () if self.connection.is_autocommit() => TransactionState::Closed,
            () if self.has_deferred_violations() => TransactionState::Failing,
            () => TransactionState::Open,
        })
    }
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Attach { .. } => Authorization::Deny,
        AuthAction::Pragma { pragma_name, .. }
            if !PRAGMAS.iter().any(|name| name.eq_ignore_ascii_case(pragma_name)) =>
        {
            Authorization::Deny
        }
        _ => Authorization::Allow,
    }
}

/// SQLite numbers `$2` by where it first appears, so parameters are bound by name.
fn bind(statement: &mut Statement<'_>, parameters: &[SqlValue]) -> rusqlite::Result<()> {
    for (index, parameter) in parameters.iter().enumerate() {
        let name = format!("${}", index + 1);
        let name = name.as_str();
        match parameter {
            SqlValue::Null => statement.raw_bind_parameter(name, Null),
            SqlValue::Integer(value) => statement.raw_bind_parameter(name, *value),
            SqlValue::Real(value) => statement.raw_bind_parameter(name, *value),
            SqlValue::Text(text) => statement.raw_bind_parameter(name, text.as_str()),
            SqlValue::Blob(bytes) => statement.raw_bind_parameter(name, bytes.as_slice()),
        }?;
    }
    Ok(())
}

fn run(statement: &mut Statement<'_>) -> rusqlite::Result<()> {
    let mut rows = statement.raw_query();
    while rows.next()?.is_some() {}
    Ok(())
}

fn value(value: ValueRef<'_>) -> SqlValue {
    match value {
        ValueRef::Null => SqlValue::Null,
        ValueRef::Integer(value) => SqlValue::Integer(value),
        ValueRef::Real(value) => SqlValue::Real(value),
        ValueRef::Text(text) => SqlValue::Text(String::from_utf8_lossy(text).into()),
        ValueRef::Blob(bytes) => SqlValue::Blob(bytes.into()),
    }
}

fn fault(error: rusqlite::Error) -> Fault {
    let Some(cause) = error.sqlite_error() else { return Fault::halt(error.to_string()) };
    let message = error.to_string();
    let fault = match cause.code {
        ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig => Fault::row(message),
        // A function in a constraint, a generated column or a trigger could not take the value.
        ErrorCode::Unknown if ["malformed JSON", "integer overflow"].iter().any(|text| message.contains(text)) => {
            Fault::row(message)
        }
        ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed => {
            Fault::retry(message)
        }
        ErrorCode::OperationInterrupted => Fault::retry("a statement outlasted the connection's `timeout`"),
        _ => Fault::halt(message),
    };
    Fault { code: cause.extended_code.to_string(), ..fault }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sink_reaches_no_other_file_and_no_statement_runs_for_ever() {
        let folder = tempfile::tempdir().unwrap();
        let other = folder.path().join("other.db");
        let mut sqlite = Sqlite::open(&folder.path().join("own.db"), Access::Write, Duration::from_millis(50)).unwrap();
        for statement in [
            "ATTACH 'OTHER' AS other",
            "VACUUM INTO 'OTHER'",
            "PRAGMA synchronous = OFF",
            "SELECT load_extension('OTHER')",
        ] {
            assert!(sqlite.execute(&statement.replace("OTHER", other.to_str().unwrap()), &[]).is_err(), "{statement}");
        }
        assert!(!other.exists());
        let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
        assert_eq!(sqlite.query(endless, &[]).unwrap_err().kind, FaultKind::Retry);
    }
}
