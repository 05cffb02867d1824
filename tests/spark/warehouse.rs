//! A SQL warehouse, against a stand-in that serves its API over the real cluster.

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::servers::{PASSWORD, announced, fresh_name};
use crate::work::{Work, shipped, signal, wait_until};
use crate::{ORDERS, SESSION, create};

/// The stand-in takes a warehouse's id for the name of a fault.
fn url(id: &str) -> String {
    format!("databricks://{}/{id}", announced("WAREHOUSE"))
}

fn work() -> Work {
    Work::new().with("DATABRICKS_TOKEN", PASSWORD)
}

/// A table of 250 ids, which come in three chunks.
static IDS: LazyLock<String> =
    LazyLock::new(|| create("TABLE", "AS SELECT id FROM range(0, 250, 1, 1)"));

/// The ids up to `end` in a file, against [`IDS`] in the warehouse `id`.
fn against_ids(id: &str, end: u32) -> Work {
    let work = work();
    work.write(
        "t.csv",
        format!(
            "id\n{}",
            String::from_iter((0..end).map(|id| format!("{id}\n")))
        ),
    );
    work.config(
        "t.csv",
        &url(id),
        &format!("[tables.t]\ntarget = '{}'\nkey = ['id']", *IDS),
    );
    work
}

#[test]
fn the_stand_in_suits_the_official_client() {
    let output = Command::new(shipped("target/python/lake/bin/python"))
        .args([
            &shipped("tests/warehouse_sdk.py"),
            &announced("WAREHOUSE"),
            PASSWORD,
        ])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn a_result_that_is_not_whole_is_never_compared() {
    for (fault, words) in [
        ("failed", "the statement failed"),
        ("closed", "CLOSED"),
        ("truncated", "cut the result short"),
        ("unlisted-chunk", "rows of its manifest"),
        ("lost-chunk", "cannot be fetched"),
        ("short-chunk", "rows that were announced"),
        ("repeated-chunk", "does not follow"),
    ] {
        // The source has just the rows that would arrive if the last chunk did not.
        let ran = against_ids(fault, 200)
            .run(&["--verbose"])
            .refuses(&[words]);
        assert!(
            !ran.err.contains("signature") && !ran.out.contains("signature"),
            "{}",
            ran.err
        );
    }
}

#[test]
fn an_expired_link_is_renewed_and_throttling_is_waited_out() {
    for fault in ["sound", "expired", "throttled"] {
        against_ids(fault, 249).run(&[]).finds(&["extra 249"]);
    }
}

#[test]
fn a_token_that_is_wrong_or_missing_is_named() {
    for token in ["wrong", ""] {
        against_ids("sound", 250)
            .with("DATABRICKS_TOKEN", token)
            .run(&[])
            .refuses(&["DATABRICKS_TOKEN"]);
    }
}

#[test]
fn ctrl_c_cancels_the_statement() {
    let work = against_ids("hanging", 250);
    let mut command = work.command(&["reconcile", "run"]);
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let state = || {
        let url = format!("http://{}/hanging", announced("WAREHOUSE"));
        let output = Command::new("curl")
            .args(["-sf", "--noproxy", "*", &url])
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    wait_until(|| state().contains("RUNNING"));
    // The client has the statement's id once the answer has reached it.
    std::thread::sleep(std::time::Duration::from_secs(1));
    signal(&child, "-INT");
    work.finished(child.wait_with_output().unwrap()).exits(2);
    assert_eq!(state(), r#"["CANCELED"]"#);
}

#[test]
fn an_audit_reads_one_version_and_puts_the_connection_on_trial() {
    let (schema, name) = (fresh_name(), fresh_name());
    let run = |sql: String| SESSION.texts(&sql).unwrap();
    run(format!("CREATE SCHEMA {schema}"));
    run(format!("CREATE TABLE versions.{name}_3 {ORDERS}"));
    // The table as it is by the time that its rows are read.
    run(format!(
        "CREATE TABLE {schema}.{name} AS SELECT * FROM versions.{name}_3 WHERE id = 1"
    ));
    let work = work();
    work.write(
        "t.csv",
        "id,amount,placed,code\n1,10.0049,2026-03-09T13:05:00Z,7\n2,5,,\n",
    );
    let config = |key: &str| {
        let target = format!("{}?catalog=spark_catalog&schema={schema}", url("paris"));
        work.config(
            "t.csv",
            &target,
            &format!("[tables.{name}]\nkey = ['id']\n{key}"),
        )
    };
    config("")
        .call(&["reconcile", "audit", "--out", "signed"])
        .exits(0);
    assert!(
        work.read("signed/evidence.json")
            .contains("Delta version 3")
    );
    run(format!(
        "CREATE TABLE versions.{name}_4 AS TABLE {schema}.{name}"
    ));
    work.call(&["reconcile", "verify", "signed"])
        .exits(1)
        .says("Delta version 4");
    config("target_version = 3").run(&[]).finds(&[]);
}

#[test]
fn as_the_engine_it_misses_what_broad_settings_hide() {
    let pack = shipped("testpacks/orders");
    for (config, caught) in [("broad", 2), ("reconcile", 5)] {
        let config = format!("{pack}/{config}.toml");
        let ran = work()
            .check(&[&pack, "--config", &config, "--engine", &url("sound")])
            .says("Databricks SQL warehouse");
        let count = |outcome| ran.cases(outcome, "name").len();
        assert_eq!(
            [count("caught"), count("missed"), count("accepted")],
            [caught, 5 - caught, 3]
        );
    }
}

#[test]
fn as_the_engine_it_compares_its_own_tables_with_no_checkpoint() {
    let rows = |changed: &str| {
        format!("AS SELECT id, if(id {changed}, 'x', 'a') AS v FROM range(0, 300, 1, 3)")
    };
    let (source, target) = (
        create("TABLE", &rows("< 0")),
        create("TABLE", &rows("= 170")),
    );
    // Only the target has a version, and so may stay in the warehouse.
    SESSION
        .texts(&format!(
            "CREATE TABLE versions.{target}_0 AS TABLE {target}"
        ))
        .unwrap();
    let work = work();
    let config = format!("[tables.t]\nsource = '{source}'\ntarget = '{target}'\nkey = ['id']");
    work.config(&url("sound"), &url("sound"), &config);
    let ran = work
        .run(&[
            "--engine",
            &url("sound"),
            "--findings",
            "all.csv",
            "--verbose",
        ])
        .finds(&["value 170 v"]);
    assert_eq!(
        ran.err.matches("ROWS UNBOUNDED PRECEDING").count(),
        1,
        "{}",
        ran.err
    );
    assert_eq!(work.read("all.csv").lines().count(), 2);
    for (id, setting) in [("paris", "TIMEZONE"), ("lenient", "ANSI_MODE")] {
        work.run(&["--engine", &url(id)]).refuses(&[setting]);
    }
}
