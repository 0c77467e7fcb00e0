//! Opens a database: refuses what is not ours, and migrates what is.

use crate::claim::Locks;
use crate::{Error, Result, Store, network};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqlSafeStr};
use std::path::Path;
use std::time::Duration;

/// Every file of `migrations/`, in order. sqlx's macro would find them by itself, but it would
/// have a second SQLite compiled for the purpose.
const MIGRATIONS: &[(&str, &str)] =
    &[("initial", include_str!("../../../migrations/0001_initial.sql"))];

fn migrator() -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    Migrator::with_migrations(migrations.collect())
}

/// "coal", in the header field that SQLite keeps for telling applications' files apart.
const APPLICATION_ID: i64 = 0x636f_616c;
const NOT_A_DATABASE: &str = "26";

impl Store {
    pub async fn open(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(|error| unusable(path, error))?;
        if let Some(file_system) = network::file_system_of(&absolute) {
            return Err(Error::OnNetwork { path: path.to_owned(), file_system });
        }
        if let Some(folder) = absolute.parent() {
            std::fs::create_dir_all(folder).map_err(|error| unusable(path, error))?;
        }
        let options = SqliteConnectOptions::new()
            .filename(&absolute)
            .create_if_missing(true)
            .synchronous(SqliteSynchronous::Normal)
            .busy_timeout(Duration::from_secs(60))
            .disable_statement_logging();
        let mut is_read_only = is_write_protected(&absolute);
        let mut migrated = migrate(path, &reading_if(is_read_only, &options)).await;
        // On a full disk the log cannot be made, but the file alone can be read if no log holds anything.
        if migrated.as_ref().is_err_and(Error::is_full_disk)
            && path.metadata().is_ok_and(|about| about.len() > 0)
            && log_bytes(&absolute).unwrap_or(0) == 0
        {
            is_read_only = true;
            migrated = migrate(path, &reading_if(true, &options)).await;
        }
        let options = reading_if(is_read_only, &options);
        let path = migrated.map_err(|error| match error {
            Error::Sql(sqlx::Error::Database(error))
                if error.code().as_deref() == Some(NOT_A_DATABASE) =>
            {
                Error::Foreign(path.to_owned())
            }
            error if error.advice(path).is_some() => error,
            Error::Sql(error) => unusable(path, error),
            other => other,
        })?;
        // When the disk is full SQLite rolls back by itself. sqlx then counts that connection as
        // being in a transaction for ever, so it must not be used again.
        let pool = SqlitePoolOptions::new().max_connections(8).after_release(|connection, _| {
            Box::pin(
                async move { connection.ping().await.map(|()| !connection.is_in_transaction()) },
            )
        });
        Ok(Self { pool: pool.connect_lazy_with(options), path, is_read_only })
    }
}

/// Even reading makes files beside the database, for its log. Where they cannot be made or removed,
/// and there is no log, the file alone is read.
fn is_write_protected(path: &Path) -> bool {
    let Ok(real) = path.canonicalize() else { return false };

    !(is_writable(&real) && real.parent().is_none_or(is_writable)) && log_bytes(&real).is_none()
}

fn log_bytes(database: &Path) -> Option<u64> {
    let mut log = database.canonicalize().ok()?.into_os_string();
    log.push("-wal");
    Some(std::fs::metadata(log).ok()?.len())
}

fn reading_if(is_read_only: bool, options: &SqliteConnectOptions) -> SqliteConnectOptions {
    options.clone().immutable(is_read_only).read_only(is_read_only).create_if_missing(!is_read_only)
}

/// Gives the file's real path, so that all names of one database share its locks.
async fn migrate(path: &Path, options: &SqliteConnectOptions) -> Result<std::path::PathBuf> {
    // SQLite takes a file of one byte for an empty database. Its smallest real one is a page.
    if path.metadata().is_ok_and(|about| (1..512).contains(&about.len())) {
        return Err(Error::Foreign(path.to_owned()));
    }
    let mut connection = options.connect().await?;
    let (application, tables, has_versions): (i64, i64, bool) =
        sqlx::query_as(include_str!("sql/identify.sql")).fetch_one(&mut connection).await?;
    let version = match (application, tables, has_versions) {
        (APPLICATION_ID, _, true) => {
            sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations")
                .fetch_one(&mut connection)
                .await?
        }
        (APPLICATION_ID, ..) | (0, 0, _) => None,
        _ => return Err(Error::Foreign(path.to_owned())),
    };
    let newest = Some(MIGRATIONS.len() as i64);
    if version > newest {
        return Err(Error::Newer(path.to_owned()));
    }
    let real = path.canonicalize().map_err(|error| unusable(path, error))?;
    if version < newest {
        // sqlx's own migration lock does nothing on SQLite.
        let _alone = Locks::of(&real)?.migration().await?;
        let set_up = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA journal_mode = WAL");
        retry_while_busy(&set_up, &mut connection).await?;
        migrator().run_direct(None, &mut connection, false).await.map_err(sqlx::Error::from)?;
    }
    connection.close().await?;
    Ok(real)
}

/// Changing the journal mode does not wait for another process that is reading.
async fn retry_while_busy(sql: &str, connection: &mut sqlx::SqliteConnection) -> Result<()> {
    const BUSY: &str = "5";
    for _ in 0..500 {
        match sqlx::query(AssertSqlSafe(sql)).execute(&mut *connection).await {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(BUSY) => {}
            done => return Ok(done.map(drop)?),
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(sqlx::query(AssertSqlSafe(sql)).execute(connection).await.map(drop)?)
}

fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

fn unusable(path: &Path, error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::File { path: path.to_owned(), source: error.into() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_migration_is_listed_in_its_order() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../migrations");
        let mut files: Vec<_> =
            std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name()).collect();
        files.sort();
        let listed = (1..)
            .zip(super::MIGRATIONS)
            .map(|(version, (name, _))| format!("{version:04}_{name}.sql").into());
        assert_eq!(files, listed.collect::<Vec<std::ffi::OsString>>());
    }
}
