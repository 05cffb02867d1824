//! The library's entry point.

use std::path::Path;

use crate::base::{Error, Result, Sides};
use crate::compare::RunResult;
use crate::config::Config;
use crate::engine::{Engine, Options};
use crate::plan::{self, Locations};
use crate::testpack::{self, CheckResult};
use crate::{connect, run};

/// A source, its target, and how the two are to be compared.
///
/// Nothing is read until [`Migration::run`] or [`Migration::check`] is called. Each call connects
/// anew.
pub struct Migration {
    config: Config,
    memory_limit: Option<u64>,
}

impl Migration {
    /// Reads a config, such as `reconcile init` writes.
    ///
    /// ```
    /// use proofload::{ErrorKind, Migration};
    ///
    /// let folder = tempfile::tempdir()?;
    /// let path = folder.path().join("reconcile.toml");
    /// std::fs::write(&path, "[tables.orders]\nkye = ['id']")?;
    ///
    /// let error = Migration::load(&path).err().unwrap();
    /// assert_eq!(error.kind, ErrorKind::Config);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn load(config: impl AsRef<Path>) -> Result<Migration> {
        Ok(Migration {
            config: Config::load(config.as_ref())?,
            memory_limit: None,
        })
    }

    /// Compares two files, folders or database URLs exactly, with no config. Rows pair by the
    /// columns in `key`, or by the primary key if that is empty.
    ///
    /// ```
    /// use proofload::{FindingKind, Migration, Verdict};
    ///
    /// let folder = tempfile::tempdir()?;
    /// let [old, new] = ["old.csv", "new.csv"].map(|name| folder.path().join(name));
    /// std::fs::write(&old, "id,price\n1,10.0049\n2,5\n")?;
    /// std::fs::write(&new, "id,price\n1,10.00\n2,5\n")?;
    ///
    /// let result = Migration::between(old.display(), new.display(), &["id"]).run()?;
    /// assert_eq!(result.verdict, Verdict::Hold);
    /// let finding = &result.tables[0].findings[0];
    /// assert_eq!(finding.kind, FindingKind::Value);
    /// assert_eq!(finding.source.as_deref(), Some("10.0049"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn between(source: impl ToString, target: impl ToString, key: &[&str]) -> Migration {
        let locations = Sides {
            source: source.to_string(),
            target: target.to_string(),
        };
        let key = key.iter().map(ToString::to_string).collect();
        Migration {
            config: Config::between(locations, key),
            memory_limit: None,
        }
    }

    /// Past this many bytes, work spills to disk. The default is half of the machine's memory.
    #[must_use]
    pub fn memory_limit(self, bytes: u64) -> Migration {
        Migration {
            memory_limit: Some(bytes),
            ..self
        }
    }

    /// Compares every table, as `reconcile run` does.
    ///
    /// # Errors
    /// If the config does not fit the data, or a location cannot be reached. A single table that
    /// cannot be read is no error: it makes the verdict [`crate::Verdict::Undecided`].
    pub fn run(&self) -> Result<RunResult> {
        self.with_engine(|engine| {
            let (entries, account) = run::plan_with_account(&Locations::new(&self.config), &[])?;
            run::run(
                engine,
                &self.config,
                &entries,
                account,
                Default::default(),
                None,
            )
        })
    }

    /// Plants errors and correct variants, as `testpack check` does with no pack. `seed` chooses
    /// their rows and values.
    ///
    /// # Errors
    /// If any table cannot be read.
    pub fn check(&self, seed: u64) -> Result<CheckResult> {
        self.with_engine(|engine| {
            let entries = plan::plan(&Locations::new(&self.config), &[])?;
            Ok(testpack::check_generated(engine, &entries, seed)?.0)
        })
    }

    fn with_engine<T>(&self, work: impl FnOnce(&Engine) -> Result<T>) -> Result<T> {
        let start = || {
            let cluster = connect::cluster(&self.config)?;
            Engine::start(Options {
                memory_limit: self.memory_limit,
                cluster,
                ..Options::default()
            })
        };
        start()
            .and_then(|engine| work(&engine))
            .map_err(|error| self.redacted(error))
    }

    fn redacted(&self, mut error: Error) -> Error {
        if self.config.redacts_anything() {
            error.redact();
        }
        error
    }
}
