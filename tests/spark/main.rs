//! Spark, against a real cluster that demands a token. `make test-spark` starts it.

// These helpers serve the main tests too, which use more of them.
#[path = "../main/proof_trial.rs"]
mod proof_trial;
#[allow(dead_code)]
#[path = "../main/servers.rs"]
mod servers;
#[allow(dead_code)]
#[path = "../main/work.rs"]
mod work;

mod faults;
mod locations;
mod settings;
mod values;
mod warehouse;

use std::sync::{Arc, LazyLock};

use proofload::internals::connect::spark::{self, Session};
use servers::{announced, fresh_name};
use work::{Ran, Work};

static URL: LazyLock<String> = LazyLock::new(|| announced("SPARK"));
static SESSION: LazyLock<Arc<dyn Session>> = LazyLock::new(|| spark::open(&URL).unwrap());

/// The name of a new table or view of the catalog.
fn create(what: &str, definition: &str) -> String {
    let name = fresh_name();
    SESSION
        .texts(&format!("CREATE {what} {name} {definition}"))
        .unwrap();
    name
}

/// The table `t`, keyed by `id`, between two of the catalog.
fn between(source: &str, target: &str, more: &str) -> Work {
    let work = Work::new();
    work.config(
        &URL,
        &URL,
        &format!("[tables.t]\nsource = '{source}'\ntarget = '{target}'\nkey = ['id']\n{more}"),
    );
    work
}

fn on_spark(work: &Work, more: &[&str]) -> Ran {
    work.run(&[&["--engine", URL.as_str()], more].concat())
}

const ORDERS: &str = "USING parquet AS SELECT * FROM VALUES (1, 10.0049BD, TIMESTAMP'2026-03-09 13:05:00Z', '7'), (2, 5, NULL, NULL) AS t (id, amount, placed, code)";
