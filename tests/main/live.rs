//! Servers that are being written to: one snapshot for all jobs, and `--recheck`.

use std::sync::atomic::{AtomicBool, Ordering};

use mongodb::bson::{Document, doc};
use serde_json::{Value as Json, json};

use crate::servers::{
    PASSWORD, fresh_name, mongo, mongo_database, mysql, mysql_run, postgres, postgres_run,
};
use crate::work::{Ran, Work, wait_until};

/// Runs `work` while `write` is called again and again.
fn while_writing<T>(write: impl Fn() + Sync, work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                write();
            }
        });
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Ordering::Relaxed);
        result.unwrap()
    })
}

/// 150 MB in few rows, so that it is read in two ranges.
const SPARSE: &str =
    "create unlogged table t (id int primary key, v int, pad text) with (fillfactor = 10);
    insert into t select n, 0, repeat('x', 500) from generate_series(1, 19000) n";

#[test]
fn ranges_give_each_row_once_while_rows_move_between_them() {
    let (source, target) = (
        postgres(&format!("{SPARSE}; alter table t set (fillfactor = 100)")),
        postgres(SPARSE),
    );
    postgres_run(&target, "update t set v = 1 where id in (1, 19000)");
    let shuffle = "with gone as (delete from t where random() < 0.02 returning *) insert into t select * from gone";
    let work = Work::new();
    work.config(&source, &target, "");
    while_writing(
        || _ = postgres_run(&source, shuffle),
        || {
            work.run(&["--jobs", "4"])
                .finds(&["value 1 v", "value 19000 v"])
        },
    );
    work.audit(&["--jobs", "4"]).holds(&["values"]);
}

#[test]
fn jobs_share_a_snapshot_and_stay_within_their_connections() {
    let views: String = (0..6)
        .map(|n| format!("create view v{n} as select id, v from t, pg_sleep(0.3);"))
        .collect();
    let source = postgres(&format!(
        "create table t as select 1 as id, 0 as v; {views}"
    ));
    let (work, most) = (Work::new(), std::sync::Mutex::new(0));
    work.write("t.csv", "id,v\n1,-1\n").config(
        &source,
        "t.csv",
        &(0..6)
            .map(|n| format!("[tables.v{n}]\nkey = ['id']\n"))
            .collect::<String>(),
    );
    let write = || {
        let connected = "update t set v = v + 1; select 1 from pg_stat_activity where datname = current_database() and application_name = 'proofload'";
        let mut most = most.lock().unwrap();
        *most = postgres_run(&source, connected).len().max(*most);
    };
    let ran = while_writing(write, || work.run(&["--jobs", "3"]).exits(1));
    let seen: std::collections::HashSet<_> = (0..6)
        .map(|n| ran.table(&format!("v{n}"))["findings"][0]["source"].to_string())
        .collect();
    assert_eq!((seen.len(), most.into_inner().unwrap()), (1, 3));
}

#[test]
fn a_server_that_allows_one_connection_is_read_through_it() {
    let (user, tables) = (
        fresh_name(),
        "create view t as select 1 as id from pg_sleep(0.3); create view u as select * from t;",
    );
    let source = postgres(&format!(
        "{tables} create role {user} login connection limit 1 password '{PASSWORD}' in role pg_read_all_data"
    ));
    let work = Work::new();
    work.config(
        &source.replacen("//postgres", &format!("//{user}"), 1),
        &postgres(tables),
        "[tables.t]\n[tables.u]",
    );
    work.run(&["--jobs", "4"]).finds(&[]);
}

fn keys(ran: &Ran) -> Json {
    let ids = |group: &str| {
        crate::work::items(&ran.table("t")["recheck"][group]["keys"])
            .map(|key| key["id"].clone())
            .collect()
    };
    Json::Array(["settled", "changing", "wrong"].map(ids).to_vec())
}

/// Runs a recheck, and calls `catch_up` once the first reading's snapshot is taken.
fn rechecked(work: &Work, is_read: impl Fn() -> bool + Sync, catch_up: impl Fn() + Sync) -> Ran {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until(&is_read);
            catch_up();
        });
        work.run(&[
            "--recheck",
            "2",
            "--recheck-pause",
            "2",
            "--findings",
            "found.jsonl",
        ])
    })
}

/// Whether a run has taken its snapshot of this database.
fn has_snapshot(url: &str) -> bool {
    let open = "select 1 from pg_stat_activity where datname = current_database() and application_name = 'proofload' and backend_xmin is not null";
    !postgres_run(url, open).is_empty()
}

const FIVE: &str = "create table t (id int primary key, v int); insert into t values (1, 1), (2, 2), (3, 3), (4, 4), (5, 5);";
/// 1 lags, 2 is not yet inserted, 6 is not yet deleted, 3 is corrupt, and 4 is written all the
/// time.
const LAGGING: &str = "update t set v = 0 where id in (1, 3, 4); delete from t where id = 2; insert into t values (6, 6);";
const CATCH_UP: &str =
    "update t set v = 1 where id = 1; insert into t values (2, 2); delete from t where id = 6";

fn assert_told_apart(work: &Work, target: &str, write: impl Fn() + Sync) {
    let ran = while_writing(write, || {
        rechecked(
            work,
            || has_snapshot(target),
            || _ = postgres_run(target, CATCH_UP),
        )
    });
    assert_eq!(
        keys(&ran.finds(&["value 3 v", "value 4 v"])),
        json!([["1", "2", "6"], ["4"], ["3"]])
    );
    let found = work.read("found.jsonl");
    assert!(
        found
            .lines()
            .zip(["stays wrong", "still changing"])
            .all(|(line, state)| line.contains(state))
            && found.lines().count() == 2
    );
}

#[test]
fn a_recheck_tells_lag_from_corruption_in_postgres() {
    let (work, source, target) = (
        Work::new(),
        postgres(FIVE),
        postgres(&format!("{FIVE}{LAGGING}")),
    );
    assert_told_apart(work.config(&source, &target, ""), &target, || {
        _ = postgres_run(&source, "update t set v = v + 1 where id = 4")
    });
}

#[test]
fn a_recheck_tells_lag_from_corruption_in_mysql() {
    let (work, source, target) = (
        Work::new(),
        mysql(FIVE),
        postgres(&format!("{FIVE}{LAGGING}")),
    );
    assert_told_apart(work.config(&source, &target, ""), &target, || {
        _ = mysql_run(&source, "update t set v = v + 1 where id = 4")
    });
}

#[test]
fn a_recheck_tells_lag_from_corruption_in_mongodb() {
    let source = mongo(&[("t", (1..=5).map(|id| doc! {"_id": id, "v": id}).collect())]);
    let (work, target) = (Work::new(), postgres(&format!("{FIVE}{LAGGING}")));
    let collection = mongo_database(&source).collection::<Document>("t");
    let write = || {
        _ = collection
            .update_one(doc! {"_id": 4}, doc! {"$inc": {"v": 1}})
            .run()
            .unwrap()
    };
    assert_told_apart(
        work.config(&source, &target, "[tables.t]\ncolumns.id.source = '_id'"),
        &target,
        write,
    );
}

#[test]
fn a_copy_that_only_lags_passes_and_only_its_keys_are_read_again() {
    let (work, source, target) = (
        Work::new(),
        postgres(FIVE),
        postgres(&format!("{FIVE} update t set v = 0 where id = 1")),
    );
    work.config(&source, &target, "[tables.t]");
    // Reading the whole of the view again would fail on the row that is added.
    postgres_run(
        &target,
        "alter table t rename to stored; create view t as select id, v + 0 / (id - 9) as v from stored",
    );
    let catch_up = || {
        _ = postgres_run(
            &target,
            "update stored set v = 1 where id = 1; insert into stored values (9, 9)",
        )
    };
    assert_eq!(
        keys(&rechecked(&work, || has_snapshot(&target), catch_up).finds(&[])),
        json!([["1"], [], []])
    );
}

#[test]
fn no_wrong_row_settles_for_the_way_its_key_is_spelled() {
    let keys = [
        ("float8", "0.1"),
        ("text", "it''s \\"),
        ("char(4)", "a"),
        ("numeric", "NaN"),
        ("timestamptz", "2026-01-01Z"),
        ("int", "7"),
    ];
    let tables = |value: u8| -> String {
        let table = |(n, (of, key))| {
            format!(
                "create table t{n} (id {of}, v int); insert into t{n} values ('{key}', {value}), (null, {value});"
            )
        };
        keys.into_iter().enumerate().map(table).collect::<String>()
            + "delete from t1 where id is null; delete from t2 where id is null"
    };
    let (work, source, target) = (Work::new(), postgres(&tables(1)), postgres(&tables(2)));
    let with = |more: &[&str]| {
        work.run(
            &[
                &["--source", &source, "--target", &target, "--key", "id"],
                more,
            ]
            .concat(),
        )
        .findings()
    };
    assert_eq!(with(&["--recheck", "1", "--recheck-pause", "0"]), with(&[]));
    assert_eq!(with(&[]).len(), 10);
}

#[test]
fn what_cannot_be_rechecked_still_holds() {
    let work = Work::table("id\n1\n", "id\n", "");
    work.run(&["--recheck", "1"])
        .finds(&["missing 1"])
        .notes(&["Nothing was rechecked", "files"]);
    work.config(
        &postgres(FIVE),
        &postgres(&format!("{FIVE}{LAGGING}")),
        "[tables.t]\nkey = []",
    );
    work.run(&["--recheck", "1"])
        .exits(1)
        .notes(&["Nothing was rechecked", "no key"]);
    work.audit(&["--recheck", "1"]).refuses(&["--recheck"]);
}
