//! What servers hold beside plain tables, what their catalogs may hide, and what a run costs their
//! other clients.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use mongodb::bson::{Document, doc};
use mongodb::sync::Client;

use crate::servers::{
    PASSWORD, announced, fresh_name, mongo, mysql, mysql_run, postgres, postgres_run,
};
use crate::work::{Ran, Work, wait_until};

const TABLE: &str =
    "create table t (id int primary key, v int); insert into t values (1, 1), (2, 2);";

pub fn audit(source: &str, target: &str, body: &str) -> Ran {
    Work::new().config(source, target, body).audit(&[])
}

fn as_user(url: &str, user: &str) -> String {
    url.replacen("//postgres:", &format!("//{user}:"), 1)
        .replacen("//tester:", &format!("//{user}:"), 1)
}

#[test]
fn a_large_object_is_compared_by_its_content() {
    let with = |number: u32, content: &str| {
        postgres(&format!(
            "create table t (id int primary key, oid oid); insert into t values (1, {number}), (2, 5), (3, null);
             select lo_from_bytea({number}, '{content}'); select lo_put({number}, 5000, 'end')"
        ))
    };
    let source = with(70001, "the contract");
    audit(&source, &with(70002, "the contract"), "[tables.t]").holds(&[]);
    audit(&source, &with(70001, "a draft"), "").holds(&["values"]);
    audit(
        &source,
        &postgres("create table t (id int primary key, oid oid); insert into t values (1, 70001), (2, 5), (3, null)"),
        "",
    )
    .holds(&["values"]);
    // The owner reads it by a function, and others from its pages, between which there is a gap.
    let user = fresh_name();
    postgres_run(
        &source,
        &format!("create role {user} login password '{PASSWORD}'; grant select on t to {user}"),
    );
    let target = with(70001, "the contract");
    audit(&as_user(&source, &user), &target, "").refuses(&["large object"]);
    postgres_run(
        &source,
        &format!("alter large object 70001 owner to {user}"),
    );
    audit(&as_user(&source, &user), &target, "").holds(&[]);
}

#[test]
fn large_objects_that_no_oid_column_names_are_a_table() {
    let with =
        |content: &str| postgres(&format!("{TABLE} select lo_from_bytea(70001, '{content}')"));
    let source = with("the contract");
    audit(&source, &with("the contract"), "").holds(&[]);
    audit(&source, &with("a draft"), "").holds(&["values"]);
    assert_eq!(
        audit(&source, &postgres(TABLE), "[tables.t]")
            .holds(&["records"])
            .objects("unread"),
        ["pg_largeobject"]
    );
    audit(&postgres(TABLE), &source, "").holds(&[]);
}

#[test]
fn an_extensions_table_is_read_as_the_extension_has_it_dumped() {
    let with = |rows: &str| {
        postgres(&format!(
            "{TABLE} create table jobs (id int primary key); insert into jobs values {rows}; alter extension plpgsql add table jobs;
             update pg_extension set extconfig = array['jobs'::regclass], extcondition = array['WHERE id > 99'] where extname = 'plpgsql'"
        ))
    };
    let (work, source) = (Work::new(), with("(1), (100)"));
    work.between(&source, &with("(2), (100)")).finds(&[]);
    work.between(&source, &with("(1)")).finds(&["missing 100"]);
    work.between(&source, &postgres(TABLE)).finds(&["schema"]);
    work.between(&postgres(TABLE), &source).finds(&[]);
}

#[test]
fn a_target_that_points_at_the_source_is_a_query() {
    let source = postgres(TABLE);
    let (port, name) = source.rsplit_once(':').unwrap().1.split_once('/').unwrap();
    let target = postgres(&format!(
        "create extension postgres_fdw;
         create server old foreign data wrapper postgres_fdw options (host '127.0.0.1', port '{port}', dbname '{name}');
         create user mapping for postgres server old options (user 'postgres', password '{PASSWORD}');
         create table t (id int, v int) partition by range (id);
         create foreign table part partition of t default server old options (table_name 't');
         create materialized view kept as table t"
    ));
    audit(&source, &target, "[tables.t]")
        .holds(&["settings"])
        .says("a foreign table");
    audit(&source, &target, "[tables.t]\ntarget = 'kept'")
        .holds(&["settings"])
        .says("a view");
    audit(
        &source,
        &target,
        "[tables.t]\nagree = { query = true, why = 'x' }",
    )
    .holds(&[]);
}

#[test]
fn a_view_of_mysql_or_mongodb_as_the_target_is_a_query() {
    let url = mysql(&format!("{TABLE} create view moved as select * from t"));
    audit(&url, &url, "[tables.t]\ntarget = 'moved'").holds(&["settings"]);
    let url = mongo(&[("t", vec![doc! { "_id": 1 }])]);
    crate::servers::mongo_database(&url)
        .run_command(doc! { "create": "moved", "viewOn": "t" })
        .run()
        .unwrap();
    audit(&url, &url, "[tables.t]\ntarget = 'moved'").holds(&["settings"]);
}

pub fn partial_grants_hold(server: &str) {
    let (user, on) = (fresh_name(), |sql: &str| {
        crate::servers::mysql_on(server, sql)
    });
    let source = on(&format!(
        "{TABLE} alter table t add hidden int invisible; create table fees select 1 id;
         create user {user} identified by '{PASSWORD}'; grant select (id, v) on t to {user}"
    ));
    let (limited, target, work) = (as_user(&source, &user), on(TABLE), Work::new());
    work.config(&limited, &target, "[tables.t]")
        .run(&[])
        .finds(&["schema (hidden columns)"])
        .says("GRANT SELECT");
    mysql_run(
        &source,
        &format!("alter table t drop hidden; grant select on t to {user}"),
    );
    work.run(&[]).finds(&[]);
    assert_eq!(
        work.audit(&[])
            .holds(&["records"])
            .says("GRANT SELECT")
            .objects("unread"),
        ["(hidden tables)"]
    );
    mysql_run(&source, &format!("grant select on * to {user}"));
    assert_eq!(
        work.audit(&[]).holds(&["records"]).objects("unread"),
        ["fees"]
    );
}

#[test]
fn a_mysql_user_who_may_be_shown_only_some_tables_or_columns_holds() {
    partial_grants_hold("MYSQL");
}

#[test]
fn types_that_round_without_a_word_hold() {
    let with = |on: fn(&str) -> String, declared: &str, value: &str| {
        on(&format!(
            "create table t (id int primary key, v {declared}); insert into t values (1, {value})"
        ))
    };
    for narrow in ["interval(3)", "interval day to minute", "interval year"] {
        let (source, target) = (
            with(postgres, "interval", "'2 years'"),
            with(postgres, narrow, "'2 years'"),
        );
        let reason =
            audit(&source, &target, "").holds(&["types"]).json()["gates"][2]["reasons"][0].clone();
        let terms = reason
            .as_str()
            .unwrap()
            .rsplit_once("agree ")
            .unwrap()
            .1
            .trim_end_matches('.');
        audit(
            &source,
            &target,
            &format!("[tables.t]\ncolumns.v.agree = {{ {terms}, why = 'x' }}"),
        )
        .holds(&[]);
        audit(&target, &source, "").holds(&[]);
    }
    let (wide, narrow) = (
        with(mysql, "double", "1.5"),
        with(mysql, "double(10,2)", "1.5"),
    );
    audit(&wide, &narrow, "").holds(&["types"]);
    audit(&narrow, &with(postgres, "numeric(10,2)", "1.5"), "").holds(&[]);
    let (source, target) = (
        with(postgres, "numeric(18,4)", "5"),
        with(postgres, "numeric(18,0)", "5"),
    );
    audit(
        &source,
        &target,
        "[tables.t]\ncolumns.v.agree = { map = { '-1' = '0' }, why = 'x' }",
    )
    .holds(&["types"]);
}

#[test]
fn a_sequence_is_held_against_its_column_or_else_against_the_sources() {
    let owned = |last: u32| {
        postgres(&format!(
            "{TABLE} create sequence s owned by t.id; select setval('s', {last})"
        ))
    };
    audit(&owned(9), &owned(1), "")
        .holds(&["types"])
        .says("will collide");
    audit(&owned(9), &owned(2), "").holds(&[]);
    let free = |last: u32| {
        postgres(&format!(
            "{TABLE} create sequence s; select setval('s', {last})"
        ))
    };
    audit(&free(9), &free(8), "").holds(&["types"]);
    audit(&owned(9), &free(1), "").holds(&["types"]);
    audit(&free(9), &free(9), "").holds(&[]);
    audit(&free(9), &postgres(TABLE), "").holds(&["types"]);
    audit(
        &free(9),
        &postgres(TABLE),
        "unchecked = { tables = ['s'], why = 'x' }",
    )
    .holds(&[]);
    audit(
        &owned(9),
        &owned(1),
        "unchecked = { tables = ['s'], why = 'x' }",
    )
    .holds(&[]);
    audit(
        &owned(9),
        &owned(1),
        "unchecked = { tables = ['s*'], why = 'x' }",
    )
    .holds(&["types"]);
}

#[test]
fn a_sequence_that_others_may_call_is_held_against_the_sources() {
    let with = |more: &str, last: u32| {
        postgres(&format!(
            "{TABLE} create sequence s; select setval('s', {last}); {more}"
        ))
    };
    for shared in [
        "alter table t alter id set default nextval('s')",
        "alter sequence s owned by t.id; alter table t add no text; alter table t alter no set default 'A' || nextval('s')",
    ] {
        audit(&with(shared, 50), &with(shared, 2), "").holds(&["types"]);
        audit(&with(shared, 50), &with(shared, 50), "").holds(&[]);
    }
    let domain = "create domain d as int default nextval('s'); alter table t alter id type d";
    audit(&postgres(TABLE), &with(domain, 1), "").holds(&["types"]);
    audit(
        &with(
            "create schema b; create sequence b.s; select nextval('b.s')",
            9,
        ),
        &with("", 9),
        "",
    )
    .holds(&["types"]);
}

#[test]
fn a_standby_cannot_show_that_a_sequence_is_just_ahead() {
    let [primary, standby] =
        ["POSTGRES_PRIMARY", "POSTGRES_STANDBY"].map(|name| announced(name) + "/postgres");
    let table = "create table t (id serial primary key); insert into t default values; insert into t values (5)";
    postgres_run(&primary, table);
    wait_until(|| !postgres_run(&standby, "select 1 from pg_class where relname = 't'").is_empty());
    audit(&postgres(table), &standby, "")
        .holds(&["types"])
        .says("audit the primary");
}

#[test]
fn verify_sees_a_reset_sequence_and_blames_only_the_side_that_changed() {
    let target =
        postgres("create table t (id serial primary key, v int); insert into t (v) values (5)");
    let work = Work::new();
    work.write("a/t.csv", "id,v\n1,5\n")
        .config("a", &target, "[tables.t]")
        .call(&["reconcile", "audit", "--out", "e"])
        .exits(0);
    let changes = || {
        work.call(&["reconcile", "verify", "e", "--format", "json"])
            .json()["changes"]
            .to_string()
    };
    postgres_run(&target, "select nextval('t_id_seq')");
    assert_eq!(changes(), "[]");
    postgres_run(&target, "alter sequence t_id_seq restart");
    assert!(changes().contains("t_id_seq"));
    postgres_run(&target, "alter table t alter v type numeric(9,2)");
    assert!(
        changes().contains("the target") && !changes().contains("t.csv"),
        "{}",
        changes()
    );
    postgres_run(
        &target,
        "alter table t rename to kept; create view t as table kept",
    );
    assert!(changes().contains("is now a view"), "{}", changes());
}

#[test]
fn a_recheck_does_not_settle_a_key_that_pairs_with_nothing() {
    let ids = "create table ids (old int, new int); insert into ids values (1, 11);";
    let (source, target) = (
        postgres(&format!("{TABLE}{ids}")),
        postgres("create table t as select 11 id, 1 v"),
    );
    let work = Work::new();
    work.config(
        &source,
        &target,
        "[tables.t]\ncolumns.id.source_lookup = { from = 'ids', match = 'old', take = 'new' }",
    );
    work.run(&["--recheck", "1", "--recheck-pause", "0"])
        .finds(&["missing 2"]);
}

#[test]
fn a_file_that_is_replaced_during_a_recheck_decides_nothing() {
    let file = |last: i64| {
        let column = |values: [i64; 2]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
        crate::parquet::parquet(vec![("id", column([1, 2])), ("v", column([1, last]))])
    };
    let (work, target) = (Work::new(), postgres(TABLE));
    work.write("a/t.parquet", file(9))
        .write("right.parquet", file(2))
        .config("a", &target, "");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let reading =
                "select 1 from pg_stat_activity where datname = current_database() and application_name = 'proofload'";
            wait_until(|| !postgres_run(&target, reading).is_empty());
            std::thread::sleep(std::time::Duration::from_secs(2));
            std::fs::rename(work.path("right.parquet"), work.path("a/t.parquet")).unwrap();
        });
        work.run(&["--recheck", "2", "--recheck-pause", "3"])
            .refuses(&["changed while"]);
    });
}

#[test]
fn a_majority_that_lacks_the_latest_writes_is_not_read() {
    let hosts = announced("MONGODB_TRIO");
    let hosts: Vec<&str> = hosts.split(' ').collect();
    let client = |host: &str| {
        Client::with_uri_str(format!("mongodb://{host}/?directConnection=true")).unwrap()
    };
    let (primary, members) = (
        client(hosts[0]),
        vec![
            doc! { "_id": 0, "host": hosts[0] },
            doc! { "_id": 1, "host": hosts[1], "priority": 0 },
            doc! { "_id": 2, "host": hosts[2], "arbiterOnly": true },
        ],
    );
    primary
        .database("admin")
        .run_command(doc! { "replSetInitiate": { "_id": "trio", "members": members } })
        .run()
        .unwrap();
    let insert = |id: i32, members: i32| {
        let command =
            doc! { "insert": "t", "documents": [{ "_id": id }], "writeConcern": { "w": members } };
        primary
            .database("old")
            .run_command(command)
            .run()
            .is_ok_and(|said: Document| said.get_i32("n").ok() == Some(1))
    };
    wait_until(|| insert(1, 2));
    let (work, source) = (Work::new(), format!("mongodb://{}/old", hosts[0]));
    work.write("t.jsonl", r#"{"_id": 1}"#)
        .between(&source, "t.jsonl")
        .finds(&[]);
    // The server closes the connection in place of an answer.
    _ = client(hosts[1])
        .database("admin")
        .run_command(doc! { "shutdown": 1, "force": true, "timeoutSecs": 0 })
        .run();
    assert!(insert(2, 1));
    work.between(&source, "t.jsonl")
        .refuses(&["majority", "readConcernLevel=local"]);
    work.between(&format!("{source}?readConcernLevel=local"), "t.jsonl")
        .finds(&["missing 2"]);
}

#[test]
fn a_run_keeps_one_lock_for_each_table_and_none_for_its_indexes() {
    let table = |n: u32| {
        format!(
            "create table t{n} (id int primary key, a int unique, b int unique); insert into t{n} values (1, 1, 1);"
        )
    };
    let (source, work) = (
        postgres(&(0..20).map(table).collect::<String>()),
        Work::new(),
    );
    // The last table differs, so that the run pauses with its snapshot open.
    (0..20).for_each(|n| {
        _ = work.write(
            &format!("b/t{n}.csv"),
            format!("id,a,b\n1,1,{}\n", 1 + n / 19),
        )
    });
    let locked = |kind: char| {
        let query = format!(
            "select 1 from pg_locks l join pg_class c on c.oid = l.relation join pg_database d on d.oid = l.database
             where datname = current_database() and relnamespace = 'public'::regnamespace and relkind = '{kind}'"
        );
        postgres_run(&source, &query).len()
    };
    let idle = "select 1 from pg_stat_activity where datname = current_database() and application_name = 'proofload'
        and state = 'idle in transaction' and state_change < now() - interval '1.5s'";
    std::thread::scope(|scope| {
        scope.spawn(|| {
            work.config(&source, "b", "")
                .run(&["--jobs", "1", "--recheck", "1", "--recheck-pause", "5"])
                .exits(1)
        });
        wait_until(|| !postgres_run(&source, idle).is_empty() && locked('r') == 20);
        assert_eq!(locked('i'), 0);
    });
}
