//! What goes wrong around a run. None of it may give PASS, a hang or a panic, or leave data or a
//! query behind.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use mongodb::bson::{Document, doc};

use crate::servers::{
    announced, fresh_name, mongo, mongo_database, mysql, mysql_run, postgres, postgres_run,
};
use crate::work::{Ran, Work, signal, wait_until};

/// `t` sends some rows and then sleeps for ten minutes. `u` is sound.
const SLOW: &str = "create table u as select 1 as id;
    create view t as select n as id, repeat('x', 999) as v from generate_series(1, 99) n
                     where pg_sleep(case n when 99 then 600 else 0 end) is not null";
const SLOW_MYSQL: &str = "create table u (id int); insert into u values (1);
    create view t as select id, sleep(600) as v from u";
const SLEEPING: &str =
    "from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
const SLEEPING_MYSQL: &str =
    "select id from information_schema.processlist where db = database() and state = 'User sleep'";

fn against_files(source: &str) -> Work {
    let work = Work::new();
    work.write("b/t.csv", "id,v\n")
        .write("b/u.csv", "id\n1\n")
        .config(source, "b", "[tables.t]\n[tables.u]");
    work
}

fn start(work: &Work, more: &[&str]) -> Child {
    let mut command = work.command(&[&["reconcile", "run", "--format", "json"], more].concat());
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finish(work: &Work, child: Child) -> Ran {
    work.finished(child.wait_with_output().unwrap())
}

fn postgres_sleeps(url: &str) -> bool {
    !postgres_run(url, &format!("select pid {SLEEPING}")).is_empty()
}

fn mysql_sleeps(url: &str) -> bool {
    !mysql_run(url, SLEEPING_MYSQL).is_empty()
}

/// A collection `t` that is a view, and takes ten minutes to give its first document.
fn slow_mongo() -> String {
    let url = mongo(&[("u", vec![doc! {"id": 1}])]);
    let sleep = doc! {"$function": {"body": "function() { sleep(600000); return true }", "args": [], "lang": "js"}};
    let view = doc! {"create": "t", "viewOn": "u", "pipeline": [{"$match": {"$expr": sleep}}]};
    mongo_database(&url).run_command(view).run().unwrap();
    url
}

fn mongo_works(url: &str) -> bool {
    let database = mongo_database(url);
    let running = doc! {"currentOp": 1, "active": true, "appName": "proofload", "ns": {"$in": [format!("{}.t", database.name()), format!("{}.u", database.name())]}};
    !mongo_database(&format!("{}/admin", announced("MONGODB")))
        .run_command(running)
        .run()
        .unwrap()
        .get_array("inprog")
        .unwrap()
        .is_empty()
}

type IsBusy = fn(&str) -> bool;

fn slow_servers() -> [(String, IsBusy); 3] {
    [
        (postgres(SLOW), postgres_sleeps),
        (mysql(SLOW_MYSQL), mysql_sleeps),
        (slow_mongo(), mongo_works),
    ]
}

#[test]
fn a_connection_is_killed_in_mid_read() {
    let url = postgres(SLOW);
    let work = against_files(&url);
    let child = start(&work, &[]);
    wait_until(|| {
        !postgres_run(
            &url,
            &format!("select pg_terminate_backend(pid) {SLEEPING}"),
        )
        .is_empty()
    });
    finish(&work, child).refuses(&["public.t", "connection was lost"]);

    let url = mysql(SLOW_MYSQL);
    let work = against_files(&url);
    let child = start(&work, &[]);
    wait_until(|| mysql_sleeps(&url));
    mysql_run(
        &url,
        &format!(
            "kill {}",
            mysql_run(&url, SLEEPING_MYSQL)[0].as_ref().unwrap()
        ),
    );
    finish(&work, child).refuses(&["reading t", "connection"]);
}

#[test]
fn a_server_stalls_and_its_query_is_cancelled() {
    for (url, is_busy) in slow_servers() {
        against_files(&url)
            .run(&["--timeout", "3"])
            .refuses(&["stalled", "--timeout"]);
        wait_until(|| !is_busy(&url));
    }
}

#[test]
fn one_table_fails_and_the_others_are_still_reported() {
    let failing = "create table u as select 1 as id; create view t as select n as id, 1 / (9999 - n) as v from generate_series(1, 9999) n";
    for (sql, cause) in [(SLOW, "stalled"), (failing, "division by zero")] {
        let ran = against_files(&postgres(sql))
            .run(&["--timeout", "3", "--jobs", "1"])
            .refuses(&[cause]);
        assert_eq!(
            [&ran.table("t")["verdict"], &ran.table("u")["verdict"]],
            ["UNDECIDED", "PASS"]
        );
    }
}

#[test]
fn one_side_fails_and_the_other_stops_reading() {
    let endless = "create table u as select 1 as id; create view t as select generate_series(1, 9e15::bigint) as id, 1 as v";
    let endless_mysql = "create table u (id int); insert into u values (1);
        create table d as with recursive n (id) as (select 1 union select id + 1 from n where id < 999) select id from n;
        create view t as select a.id, repeat('x', 99999 + sleep(0.001)) as v from d a, d b";
    for url in [postgres(endless), mysql(endless_mysql)] {
        let work = against_files(&url);
        let ran = work
            .write(
                "b/t.csv",
                format!("id,v\n{}1,2,3\n", "1,1\n".repeat(99_999)),
            )
            .run(&[])
            .refuses(&["t.csv"]);
        assert_eq!(ran.table("u")["verdict"], "PASS");
    }
}

/// Makes the server answer this run's second batch of documents as `failure` says.
fn with_failing_batch(mut failure: Document) -> Ran {
    let (url, name) = (
        mongo(&[
            ("t", (0..999).map(|id| doc! {"id": id}).collect()),
            ("u", vec![doc! {"id": 1}]),
        ]),
        fresh_name(),
    );
    failure.extend(doc! {"failCommands": ["getMore"], "appName": &name});
    let admin = mongo_database(&format!("{}/admin", announced("MONGODB")));
    admin
        .run_command(
            doc! {"configureFailPoint": "failCommand", "mode": {"times": 1}, "data": failure},
        )
        .run()
        .unwrap();
    against_files(&format!("{url}?appName={name}")).run(&[])
}

/// One test, since the server has one such fail point.
#[test]
fn a_cursor_is_lost() {
    with_failing_batch(doc! {"errorCode": 43}).refuses(&["reading t", "lost the cursor"]);
    with_failing_batch(doc! {"closeConnection": true})
        .refuses(&["reading t", "connection was lost"]);
}

#[test]
fn a_table_is_dropped_or_altered_before_it_is_locked() {
    let plain = "create table u as select 1 as id";
    let viewed = "create table stored as select 1 as id; create view u as table stored";
    let parted = "create table u (id int) partition by list (id); create table stored partition of u default; insert into u values (1)";
    for (table, change) in [
        (plain, "drop table u"),
        (plain, "drop table u; create table u (id int)"),
        (plain, "truncate u"),
        (plain, "alter table u alter id type text"),
        (viewed, "truncate stored"),
        (parted, "truncate stored"),
    ] {
        let url = postgres(&format!(
            "create table t as select 1 as id, 1 as v; {table}"
        ));
        let work = against_files(&url);
        // An empty table in place of `u` would match this.
        work.write("b/u.csv", "id\n");
        let waiting = "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        let hold = format!(
            "begin; lock t; do $$ begin while not exists ({waiting}) loop perform pg_stat_clear_snapshot(), pg_sleep(0.02); end loop; end $$; {change}; commit"
        );
        let ran = std::thread::scope(|scope| {
            scope.spawn(|| postgres_run(&url, &hold));
            wait_until(|| postgres_sleeps(&url));
            work.run(&[])
        });
        assert_eq!(ran.exits(2).table("u")["verdict"], "UNDECIDED", "{change}");
    }
}

#[test]
fn a_table_that_is_being_read_cannot_be_dropped() {
    let url = postgres(SLOW);
    let work = against_files(&url);
    let child = start(&work, &["--jobs", "1"]);
    wait_until(|| postgres_sleeps(&url));
    let attempt = "set lock_timeout = 50; do $$ begin drop table u; exception when lock_not_available then end $$; select id from u";
    assert_eq!(postgres_run(&url, attempt).len(), 1);
    signal(&child, "-TERM");
    finish(&work, child).exits(2);
}

#[test]
fn a_file_changes_or_is_cut_while_it_is_read() {
    let changes: [fn(std::fs::File); 2] = [
        |mut file| file.write_all(b"2\n").unwrap(),
        |file| file.set_len(3).unwrap(),
    ];
    for change in changes {
        let url = postgres(SLOW);
        let work = against_files(&url);
        // The file is open by now, and its turn comes after the stall.
        let child = start(&work, &["--jobs", "1"]);
        wait_until(|| postgres_sleeps(&url));
        change(
            std::fs::File::options()
                .append(true)
                .open(work.path("b/u.csv"))
                .unwrap(),
        );
        postgres_run(&url, &format!("select pg_cancel_backend(pid) {SLEEPING}"));
        finish(&work, child).refuses(&["u.csv", "changed while it was being read"]);
    }
}

/// A limit on the size of files fails writes as a full disk does, and needs no privilege.
fn with_little_disk(work: &Work, arguments: &str) -> Ran {
    let script = format!("trap '' XFSZ; ulimit -f 64; exec \"$0\" {arguments}");
    let mut command = Command::new("sh");
    command
        .args(["-c", &script, env!("CARGO_BIN_EXE_reconcile")])
        .current_dir(work.path(""))
        .env("TMPDIR", work.path(".tmp"));
    work.finished(command.output().unwrap())
}

#[test]
fn the_disk_fills() {
    let large = "create view t as select n as id, repeat(md5(n::text), 30) as v from generate_series(1, 200000) n";
    let work = Work::new();
    work.config(&postgres(large), &postgres(large), "[tables.t]");
    with_little_disk(&work, "run --memory-limit 100MB").refuses(&["scratch folder", "--temp-dir"]);

    let rows: String = (0..9999).map(|id| format!("{{\"id\": {id}}}\n")).collect();
    work.write("a/t.jsonl", &rows)
        .write("b/t.jsonl", &rows)
        .config("a", "b", "");
    with_little_disk(&work, "run").refuses(&["scratch folder", "--temp-dir"]);

    let work = Work::table(
        &format!(
            "id\n{}",
            (0..4000).map(|id| format!("{id}\n")).collect::<String>()
        ),
        "id\n",
        "",
    );
    with_little_disk(&work, "run --findings found.csv").refuses(&["found.csv"]);
    with_little_disk(&work, "audit --out evidence").exits(2);
    assert_eq!(
        work.path("").read_dir().unwrap().count(),
        [".tmp", "a", "b", "reconcile.toml"].len()
    );
}

#[test]
fn the_output_pipe_closes() {
    let (work, (reader, writer)) = (
        Work::table("id\n1\n", "id\n1\n", ""),
        std::io::pipe().unwrap(),
    );
    drop(reader);
    work.finished(
        work.command(&["reconcile", "run"])
            .stdout(writer)
            .output()
            .unwrap(),
    )
    .refuses(&["could not be written"]);
}

#[test]
fn ctrl_c_cancels_queries_and_leaves_nothing() {
    for (url, is_busy) in slow_servers() {
        let work = against_files(&url);
        let child = start(&work, &["--findings", "found.csv"]);
        wait_until(|| is_busy(&url));
        signal(&child, "-INT");
        assert_eq!(finish(&work, child).refuses(&["interrupted"]).out, "");
        assert_eq!(
            work.path("").read_dir().unwrap().count(),
            [".tmp", "b", "reconcile.toml"].len()
        );
        wait_until(|| !is_busy(&url));
    }
}

#[test]
fn a_later_run_clears_what_a_kill_left_but_not_what_is_in_use() {
    let url = postgres(SLOW);
    let work = against_files(&url);
    let mut child = start(&work, &["--findings", "found.csv"]);
    wait_until(|| postgres_sleeps(&url));
    let other = [
        "reconcile",
        "run",
        "--table",
        "u",
        "--findings",
        "other.csv",
    ];
    let left = || {
        [".tmp", ""].map(|folder| {
            work.path(folder)
                .read_dir()
                .unwrap()
                .filter(|entry| {
                    entry
                        .as_ref()
                        .unwrap()
                        .file_name()
                        .to_string_lossy()
                        .contains("scratch")
                })
                .count()
        })
    };
    assert!(work.command(&other).output().unwrap().status.success());
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(left(), [1, 1]);
    work.call(&other).exits(0);
    assert_eq!(left(), [0, 0]);
    postgres_run(
        &url,
        &format!("select pg_terminate_backend(pid) {SLEEPING}"),
    );
}
