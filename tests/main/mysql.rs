//! MySQL, against a real server with a password and TLS.

use crate::servers::{PASSWORD, announced, fresh_name, mysql, mysql_on, mysql_run, postgres};
use crate::work::{Work, items};

const TWO: &str =
    "create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b');";

/// A type, two different values of it, and how the first is shown.
const CELLS: &[[&str; 4]] = &[
    ["tinyint(1)", "2", "1", "2"],
    ["mediumint unsigned", "16777215", "0", "16777215"],
    [
        "bigint",
        "-9223372036854775808",
        "-9223372036854775807",
        "-9223372036854775808",
    ],
    [
        "bigint unsigned",
        "18446744073709551615",
        "18446744073709551614",
        "18446744073709551615",
    ],
    [
        "decimal(65,30)",
        "1e-30",
        "0",
        "0.000000000000000000000000000001",
    ],
    [
        "decimal(65,0)",
        "concat(repeat('9', 40), '1')",
        "concat(repeat('9', 40), '2')",
        "99999999999999999999999999999999999999991",
    ],
    ["decimal(6,2) zerofill", "1.5", "1.51", "1.50"],
    ["float", "1234567.9", "1234567.8", "1234567.9"],
    [
        "double",
        "0.30000000000000004",
        "0.3",
        "0.30000000000000004",
    ],
    [
        "bit(64)",
        "x'ffffffffffffffff'",
        "x'fffffffffffffffe'",
        "18446744073709551615",
    ],
    ["enum('s','it''s')", "'it''s'", "'s'", "it's"],
    ["set('a','b','c')", "'c,a'", "''", "[\"a\",\"c\"]"],
    ["year", "2155", "0", "2155"],
    ["date", "'0000-00-00'", "'2026-00-00'", "0000-00-00"],
    [
        "datetime(6)",
        "'9999-12-31 23:59:59.999999'",
        "0",
        "9999-12-31T23:59:59.999999",
    ],
    [
        "timestamp(6) null",
        "'2026-03-29 01:30:00.000001'",
        "0",
        "2026-03-29T01:30:00.000001Z",
    ],
    [
        "time(6)",
        "'-838:59:58.000001'",
        "'838:59:58.000001'",
        "-838:59:58.000001",
    ],
    ["char(4)", "' a'", "'a'", " a"],
    ["varchar(4)", "'a '", "'A'", "a "],
    ["text", "'😀'", "'😁'", "😀"],
    ["varchar(4) character set latin1", "'é€'", "'e€'", "é€"],
    ["varchar(4) character set sjis", "'日本'", "'日'", "日本"],
    ["varchar(4) character set cp1251", "x'98'", "'?'", "\\x98"],
    ["binary(2)", "x'00ff'", "x'00'", "\\x00ff"],
    ["longblob", "''", "x'00'", "\\x"],
];

/// A table with a column for each of `CELLS`, and a row for each choice of its values. 0 is NULL.
fn every_type(choices: [usize; 3]) -> String {
    let columns: String = CELLS
        .iter()
        .enumerate()
        .map(|(index, cell)| format!(", c{index} {}", cell[0]))
        .collect();
    let row = |(id, choice): (usize, usize)| {
        let cells: Vec<_> = CELLS
            .iter()
            .map(|cell| if choice == 0 { "null" } else { cell[choice] })
            .collect();
        format!("({id}, {})", cells.join(", "))
    };
    let rows: Vec<String> = choices.into_iter().enumerate().map(row).collect();
    format!(
        "create table t (id int primary key{columns}); insert into t values {}",
        rows.join(", ")
    )
}

pub fn keeps_every_type(server: &str) {
    let (work, source) = (Work::new(), mysql_on(server, &every_type([1, 2, 0])));
    let differing = work
        .between(&source, &mysql_on(server, &every_type([2, 0, 1])))
        .exits(1)
        .table("t");
    assert_eq!(differing["counts"]["value"], 3 * CELLS.len());
    let shown = items(&differing["findings"])
        .take(CELLS.len())
        .map(|finding| finding["source"].as_str().unwrap());
    assert_eq!(
        shown.collect::<Vec<_>>(),
        CELLS.iter().map(|cell| cell[3]).collect::<Vec<_>>()
    );
    work.config(&source, &mysql_on(server, &every_type([1, 2, 0])), "")
        .audit(&[])
        .holds(&[]);
}

#[test]
fn every_type_is_kept_and_passes_the_audit() {
    keeps_every_type("MYSQL");
}

#[test]
fn its_values_equal_their_like_in_postgres() {
    let source = mysql(
        r#"create table t (id int primary key, flag tinyint(1), tags set('a','b'), body json, span time, bits bit(4));
           insert into t values (1, 1, 'b,a', '{"b": [1.50], "a": null}', '10:00', b'1010'), (2, 2, '', 'null', '25:00', 0)"#,
    );
    let target = postgres(
        r#"create table t (id int primary key, flag bool, tags text[], body jsonb, span time, bits int);
           insert into t values (1, true, '{a,b}', '{"a": null, "b": [1.5]}', '10:00', 10), (2, true, null, null, '01:00', 0)"#,
    );
    let work = Work::new();
    work.between(&source, &target).finds(&[
        "value 2 flag",
        "value 2 tags",
        "value 2 body",
        "value 2 span",
    ]);
    work.between(&target, &source).finds(&[
        "value 2 flag",
        "value 2 tags",
        "value 2 body",
        "value 2 span",
    ]);
}

#[test]
fn tls_is_verified_as_the_mode_asks() {
    let (work, url, folder) = (Work::new(), mysql(TWO), announced("CERTIFICATES"));
    work.write("t.csv", "id,v\n1,a\n2,b\n");
    let with = |host: &str, mode: &str, authority: &str| {
        let url = url.replace("127.0.0.1", host);
        work.between(
            &format!("{url}?ssl-mode={mode}&ssl-ca={folder}/{authority}.crt"),
            "t.csv",
        )
    };
    with("localhost", "VERIFY_IDENTITY", "authority").finds(&[]);
    with("localhost", "VERIFY_CA", "authority").finds(&[]);
    with("127.0.0.1", "VERIFY_IDENTITY", "authority").refuses(&["certificate", "VERIFY_CA"]);
    with("127.0.0.1", "VERIFY_CA", "authority").finds(&[]);
    with("localhost", "VERIFY_CA", "stranger").refuses(&["certificate"]);
    with("127.0.0.1", "VERIFY_CA", "stranger").refuses(&["set ssl-ca"]);
    with("127.0.0.1", "REQUIRED", "stranger").refuses(&["set ssl-ca"]);
    with("localhost", "VERIFY_CA", "absent").refuses(&["absent.crt"]);
    work.between(&format!("{url}?ssl-ca={folder}/authority.crt"), "t.csv")
        .refuses(&["VERIFY_CA"]);
}

#[test]
fn a_password_comes_from_the_environment_and_never_shows() {
    let (source, target) = (mysql(TWO), mysql(TWO));
    let wrong = Work::new()
        .between(&source.replace(PASSWORD, "hunter2"), &target)
        .refuses(&["MYSQL_PWD"]);
    assert!(!wrong.err.contains("hunter2"));
    Work::new()
        .with("MYSQL_PWD", PASSWORD)
        .between(&source.replace(&format!(":{PASSWORD}"), ""), &target)
        .finds(&[]);
    Work::new()
        .between(&source, &source.replace("127.0.0.1", "localhost"))
        .refuses(&["same object"]);
}

#[test]
fn a_user_who_may_read_only_some_columns_gets_no_pass() {
    let (url, user) = (mysql(TWO), fresh_name());
    mysql_run(
        &url,
        &format!("create user {user} identified by '{PASSWORD}'; grant select (id) on t to {user}"),
    );
    let work = Work::new();
    work.write("t.csv", "id\n1\n2\n")
        .between(&url.replace("tester", &user), "t.csv")
        .exits(1)
        .says("(hidden columns)");
}

#[test]
fn a_query_can_only_read() {
    let (work, url) = (Work::new(), mysql(TWO));
    let with = |query: &str| {
        work.config(
            &url,
            &mysql(TWO),
            &format!("[tables.t]\nsource_query = '{query}'"),
        )
        .run(&[])
    };
    with("select id, v from t;").finds(&[]);
    with("delete from t").refuses(&["READ ONLY"]);
    with("select 1) a; delete from t; select (1").exits(2);
    assert_eq!(mysql_run(&url, "select v from t").len(), 2);
}

#[test]
fn an_auto_increment_that_is_ahead_passes_and_lost_constraints_are_noted() {
    let source = mysql(
        "create table p (id int primary key); insert into p values (1);
         create table t (id int primary key, code int not null unique, p int, foreign key (p) references p (id));
         insert into t values (7, 1, 1)",
    );
    let target = mysql(
        "create table p (id int); insert into p values (1);
         create table t (id int primary key auto_increment, code int, p int); insert into t values (7, 1, 1)",
    );
    let audit = Work::new()
        .config(&source, &target, "")
        .audit(&[])
        .holds(&[]);
    audit
        .says("primary key")
        .says("unique")
        .says("foreign key")
        .says("NOT NULL");
}
