//! Losing no finished work: `--resume`, and failures after some tables are done.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value as Json;

use crate::servers::{mysql, mysql_run, postgres, postgres_run};
use crate::work::{Ran, Work, signal, wait_until};

const MENDED: &str = "update divisor set n = 1";

/// `t` has findings and a setting, and `broken` cannot be read until [`MENDED`] has run.
fn half_broken() -> (Work, String) {
    let source = postgres(
        "create table t (id int primary key, v numeric); insert into t values (1, 1.5), (2, 2), (3, 3);
         create table divisor (n int); insert into divisor values (0);
         create view broken as select 1 / n as id from divisor",
    );
    // A result is not reused if the server's count of writes has moved, and that count lags.
    let counted = "select pg_stat_get_tuples_inserted('t'::regclass)";
    wait_until(|| postgres_run(&source, counted) == [Some("3".to_owned())]);
    let work = Work::new();
    work.write("b/t.csv", "v,id\n1,1\n2,2\n")
        .write("b/broken.csv", "id\n1\n");
    let config = "unchecked = { tables = ['divisor'], why = 'x' }
                  [tables.broken]\n[tables.t]\ncolumns.v.tolerance = '0.1'";
    work.config(&source, "b", config);
    (work, source)
}

fn kept(work: &Work) -> Option<PathBuf> {
    let mut paths = work
        .path("")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths.find(|path| path.to_string_lossy().contains(".proofload-resume-"))
}

/// Without what depends on when the table was read.
fn timeless(mut json: Json) -> Json {
    match &mut json {
        Json::Object(members) => {
            for name in ["read_at", "resumed", "as_of", "started", "evidence"] {
                members.remove(name);
            }
            members
                .values_mut()
                .for_each(|member| *member = timeless(member.take()));
        }
        Json::Array(items) => items
            .iter_mut()
            .for_each(|item| *item = timeless(item.take())),
        _ => {}
    }
    json
}

fn is_resumed(ran: &Ran) -> bool {
    ran.table("t")["resumed"] == true
}

#[test]
fn a_resumed_run_reports_just_what_a_whole_one_does() {
    let (work, source) = half_broken();
    let flags = ["--resume", "--findings", "resumed.jsonl"];
    let first = work.run(&flags).exits(2);
    assert_eq!(first.table("t")["counts"]["missing"], 1);
    let mode = kept(&work)
        .unwrap()
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o700);

    postgres_run(&source, MENDED);
    let whole = work.run(&["--findings", "whole.jsonl"]).exits(1);
    assert!(!is_resumed(&whole) && kept(&work).is_some());
    let resumed = work.run(&flags).exits(1);
    assert!(is_resumed(&resumed) && kept(&work).is_none());
    assert_eq!(resumed.table("t")["read_at"], first.table("t")["read_at"]);
    assert_eq!(timeless(resumed.json()), timeless(whole.json()));
    assert_eq!(work.read("resumed.jsonl"), work.read("whole.jsonl"));
}

#[test]
fn a_resumed_audit_leaves_the_same_evidence() {
    let (work, source) = half_broken();
    let audit =
        |more: &[&str]| work.call(&[&["reconcile", "audit", "--format", "json"], more].concat());
    let first = audit(&["--out", "resumed", "--resume"]).exits(2);
    assert_eq!(first.table("t")["verdict"], "HOLD");
    postgres_run(&source, MENDED);
    let resumed = audit(&["--out", "resumed", "--resume"]).exits(1);
    assert_eq!(resumed.table("t")["comparison"]["resumed"], true);
    let whole = audit(&["--out", "whole"]).exits(1);
    assert_eq!(timeless(resumed.json()), timeless(whole.json()));
    assert_eq!(
        work.read("resumed/findings.jsonl"),
        work.read("whole/findings.jsonl")
    );
    work.call(&["reconcile", "verify", "resumed", "--evidence-only"])
        .exits(0);
}

#[test]
fn nothing_is_reused_once_the_config_a_file_or_a_flag_has_changed() {
    let (work, _) = half_broken();
    let again = |more: &[&str]| is_resumed(&work.run(&[&["--resume"], more].concat()).exits(2));
    assert!(!again(&[]));
    assert!(again(&[]));
    assert!(!again(&["--redact"]));
    assert!(!again(&["--findings", "all.csv"]));
    work.write("b/t.csv", "v,id\n1,1\n2,3\n");
    assert!(!again(&[]));
    work.write(
        "reconcile.toml",
        work.read("reconcile.toml").replace("'0.1'", "'0.2'"),
    );
    assert!(!again(&[]));

    let folder = kept(&work).unwrap();
    for file in folder.read_dir().unwrap() {
        std::fs::write(file.unwrap().path(), "cut").unwrap();
    }
    assert!(!again(&[]));
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
    work.run(&["--resume"]).refuses(&["others have access"]);
}

#[test]
fn nothing_is_reused_once_the_server_shows_a_change() {
    let tables = "create table t (id serial primary key); insert into t values (default), (default);
                  create view v as select 1 as id; create view broken as select 1 / (id - 1) as id from v";
    let (source, target, work) = (postgres(tables), postgres(tables), Work::new());
    work.config(&source, &target, "[tables.t]\n[tables.v]\n[tables.broken]");
    let is_reused = |table: &str| {
        work.audit(&["--resume"]).exits(2).table(table)["comparison"]["resumed"] == true
    };
    for (table, change) in [
        ("t", "select setval('t_id_seq', 1)"),
        ("t", "truncate t"),
        ("t", "insert into t values (7)"),
        (
            "v",
            "create or replace view v as select 1 as id union all select 2",
        ),
    ] {
        // The server's statistics may lag for a moment.
        wait_until(|| is_reused(table));
        postgres_run(&target, change);
        wait_until(|| !is_reused(table));
    }

    let (source, work) = (mysql("create table t (id int)"), Work::new());
    work.write("b/t.csv", "id\n")
        .write("b/broken.csv", "id\n\"");
    mysql_run(&source, "create table broken (id int)");
    work.config(&source, "b", "");
    let again = || is_resumed(&work.run(&["--resume"]).exits(2));
    assert!(!again() && again());
    mysql_run(&source, "insert into t values (1)");
    assert!(!again());
}

#[test]
fn a_run_of_one_table_leaves_what_is_kept_of_the_others() {
    let (work, source) = half_broken();
    work.run(&["--resume"]).exits(2);
    postgres_run(&source, MENDED);
    work.run(&["--resume", "--table", "broken"]).finds(&[]);
    assert!(is_resumed(&work.run(&["--resume", "--table", "t"])));
    assert_eq!(kept(&work), None);
}

#[test]
fn an_interrupted_run_names_and_keeps_what_it_finished() {
    let source = postgres(
        "create table t (id int); create table pause (seconds int); insert into pause values (60);
         create view slow as select 1 as id from pause, pg_sleep(seconds)",
    );
    let work = Work::new();
    work.write("b/t.csv", "id\n1\n")
        .write("b/slow.csv", "id\n1\n");
    work.config(&source, "b", "[tables.t]\n[tables.slow]");
    let mut command = work.command(&["reconcile", "run", "--resume", "--jobs", "1"]);
    let child = command
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let sleeping = "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()";
    wait_until(|| postgres_run(&source, sleeping) != [Some("0".to_owned())]);
    signal(&child, "-INT");
    work.finished(child.wait_with_output().unwrap())
        .refuses(&["interrupted", "HOLD  t: 1 finding"]);

    postgres_run(&source, "update pause set seconds = 0");
    assert!(is_resumed(&work.run(&["--resume"]).finds(&["extra 1"])));
}

#[test]
fn a_recheck_that_fails_leaves_the_first_findings() {
    let source =
        postgres("create table t (id int primary key, v int); insert into t values (1, 1), (2, 2)");
    let work = Work::new();
    work.write("b/t.csv", "id,v\n1,1\n2,3\n")
        .config(&source, "b", "[tables.t]");
    let arguments = [
        "reconcile",
        "run",
        "--format",
        "json",
        "--recheck",
        "1",
        "--recheck-pause",
        "3",
    ];
    let mut command = work.command(&arguments);
    command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped());
    let child = command.spawn().unwrap();
    let has_read = "select count(*) from pg_stat_activity where datname = current_database()
                    and pid <> pg_backend_pid() and state <> 'active' and clock_timestamp() > backend_start + '1 s'";
    wait_until(|| postgres_run(&source, has_read) != [Some("0".to_owned())]);
    postgres_run(
        &source,
        "select pg_terminate_backend(pid) from pg_stat_activity
        where datname = current_database() and pid <> pg_backend_pid(); drop table t",
    );
    let ran = work.finished(child.wait_with_output().unwrap()).exits(2);
    assert_eq!(ran.findings(), ["value 2 v"]);
}

#[test]
fn outputs_are_checked_before_any_table_is_opened() {
    let work = Work::new();
    work.config("nowhere", "nowhere-else", "");
    for flag in ["--html", "--findings"] {
        let name = if flag == "--html" {
            "no/page.html"
        } else {
            "no/all.csv"
        };
        work.run(&[flag, name]).refuses(&[name]);
    }
}

#[test]
fn an_output_that_fails_late_does_not_withhold_the_report() {
    let work = Work::table("id\n1\n", "id\n2\n", "");
    let ran = work.run(&["--html", "/dev/full"]).refuses(&["/dev/full"]);
    assert_eq!(ran.findings(), ["extra 2", "missing 1"]);
}

#[test]
fn one_side_is_not_waited_for_once_the_other_has_failed() {
    let slow = postgres("create view t as select 1 as id from pg_sleep(3600)");
    let broken = postgres("create view t as select 1 / (i - 1) as id from generate_series(1, 1) i");
    for (source, target) in [(&slow, &broken), (&broken, &slow)] {
        let work = Work::new();
        work.config(source, target, "[tables.t]");
        work.run(&[]).refuses(&["division by zero"]);
        work.run(&["--no-pairing"]).refuses(&["division by zero"]);
    }
}

#[test]
fn a_cap_on_the_rate_slows_the_reading_and_changes_no_result() {
    let rows =
        "create table t as select i as id, repeat('x', 100) as v from generate_series(1, 2000) i";
    let work = Work::new();
    work.config(
        &postgres(rows),
        &postgres(&format!("{rows}; delete from t where id = 5")),
        "[tables.t]\nkey = ['id']",
    );
    // Each side has over 200 kB, and no machine is too quick to wait.
    let started = std::time::Instant::now();
    work.run(&["--max-rate", "50kB"]).finds(&["missing 5"]);
    assert!(started.elapsed().as_secs() >= 2);
    work.run(&["--max-rate", "0"]).refuses(&["--max-rate"]);
}
