//! Proofload compares every value of a data migration. Then it plants known errors, to show which
//! ones that comparison would miss.
//!
//! Most people use its two programs, `reconcile` and `testpack`. This library runs the same
//! comparison and the same check from Rust. Start with [`Migration`].
//!
//! ```
//! use proofload::{Migration, Verdict};
//!
//! // This config rounds amounts, cuts timestamps to days, and takes NULL for empty text.
//! let migration = Migration::load("testpacks/orders/broad.toml")?;
//! assert_eq!(migration.run()?.verdict, Verdict::Pass);
//!
//! // So the comparison passes, but it would also pass with errors in three columns.
//! let check = migration.check(0)?;
//! assert_eq!(check.verdict, Verdict::Hold);
//! assert_eq!(check.blind_spots.len(), 3);
//! # Ok::<(), proofload::Error>(())
//! ```

// Imports point up this list only. `docs/architecture.md` says what each layer is for.
mod base;

mod value;

mod kinds;

mod config;

mod sql;

mod rows;

mod stage;

mod connect;

mod plan;

mod pair;

mod engine;

mod compare;

mod explain;

mod live;

mod run;

mod testpack;

mod audit;

mod scaffold;

mod report;

mod repair;

mod migration;

#[doc(hidden)]
pub mod cli;

pub use base::{Error, ErrorKind, Result};
pub use compare::{Counts, Finding, FindingKind, RunResult, TableResult, Verdict};
pub use migration::Migration;
pub use testpack::{BlindSpot, CaseResult, CheckResult, Outcome};

/// The layers, for the project's own tests. Any release may change them.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    macro_rules! expose {
        ($($layer:ident),*) => {
            $(pub mod $layer {
                pub use crate::$layer::*;
            })*
        };
    }

    expose!(
        base, value, kinds, config, sql, rows, stage, connect, plan, pair, engine, compare, run,
        testpack, audit
    );
}
