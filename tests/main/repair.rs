//! `reconcile repair`, with its scripts applied by the real clients.

use std::process::Command;

use crate::embedded::sqlite;
use crate::servers::{PASSWORD, mysql_on, mysql_run, postgres, postgres_run};
use crate::work::{Ran, Work};

fn repair(work: &Work, more: &[&str]) -> Ran {
    work.call(&[&["reconcile", "repair", "--out", "fix.sql"], more].concat())
}

/// The client for `target`. Its session has unusual settings, and it is told to go on after errors.
fn client(work: &Work, target: &str) -> Command {
    if target.starts_with("postgres:") {
        work.write("psqlrc", "\\set ON_ERROR_ROLLBACK on\n\\set name oops\n");
        let options = "-c TimeZone=Asia/Kathmandu -c DateStyle=German -c IntervalStyle=sql_standard \
                       -c standard_conforming_strings=off -c array_nulls=off -c extra_float_digits=-5";
        let mut psql = Command::new("psql");
        psql.args(["-q", "-f", "-", target]);
        psql.envs([
            ("PGOPTIONS", options),
            ("PGCLIENTENCODING", "SJIS"),
            ("PSQLRC", "psqlrc"),
        ]);
        return psql;
    }
    let Some((user, rest)) = target
        .strip_prefix("mysql://")
        .and_then(|url| url.split_once(':'))
    else {
        let mut sqlite = Command::new("sqlite3");
        sqlite.arg(target);
        return sqlite;
    };
    let (port, database) = rest.rsplit_once(':').unwrap().1.split_once('/').unwrap();
    let mut mysql = Command::new("mysql");
    mysql
        .args(["--no-defaults", "--force", "--default-character-set=latin1"])
        .arg("--init-command=set time_zone = '+05:45', sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI'")
        .args(["-h", "127.0.0.1", "-P", port, "-u", user, database])
        .env("MYSQL_PWD", PASSWORD);
    mysql
}

/// Applies the script. Returns the client's errors, if there are any.
fn apply(work: &Work, target: &str) -> Result<(), String> {
    let output = client(work, target)
        .current_dir(work.path(""))
        .stdin(std::fs::File::open(work.path("fix.sql")).unwrap())
        .output()
        .expect("the client is installed");
    if output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("ERROR") {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&output.stderr).into_owned())
}

/// Two databases made by `schema`, of which the target then suffers `damage`.
fn damaged(schema: &str, damage: &str, config: &str) -> (Work, String) {
    let (work, target) = (Work::new(), postgres(&format!("{schema}; {damage}")));
    work.config(&postgres(schema), &target, config);
    (work, target)
}

#[track_caller]
fn assert_repaired(work: &Work, target: &str) {
    work.run(&[]).exits(1);
    let summary = repair(work, &["--delete-extra"]).exits(0).out;
    assert!(!summary.contains("Not repaired"), "{summary}");
    assert_eq!(apply(work, target), Ok(()));
    work.run(&[]).finds(&[]);
}

/// Each type, with values that are hard to write or to tell apart.
const HARD_VALUES: [(&str, &[&str]); 20] = [
    (
        "text",
        &[
            r"E'it''s \\ \r\n\\! :name --'",
            "''",
            "'表ソ😀'",
            "'NULL'",
            "'a '",
        ],
    ),
    ("char(4)", &["'a'", "''", "' b'"]),
    (
        "numeric",
        &["'NaN'", "1e-30", "1.50", "1e250", "'-Infinity'"],
    ),
    ("bigint", &["-9223372036854775808", "9007199254740993"]),
    (
        "float8",
        &["0.1::float8 + 0.2", "'-Infinity'", "'NaN'", "5e-324"],
    ),
    ("real", &["0.1", "3.4028235e38"]),
    ("money", &["-1234.56", "0.01"]),
    ("boolean", &["true", "false"]),
    ("date", &["'0001-12-31 BC'", "'infinity'", "'12345-01-02'"]),
    (
        "timestamp",
        &["'2026-03-08 02:30:00.000001'", "'-infinity'"],
    ),
    (
        "timestamptz",
        &[
            "'0044-03-15 10:00:00.000001+00 BC'",
            "'2026-11-01 06:30+00'",
        ],
    ),
    ("time", &["'24:00'", "'00:00:00.5'"]),
    (
        "interval",
        &[
            "'1 day'",
            "'24 hours'",
            "'-1 mon +2 days -00:00:00.000001'",
            "'-1 day +01:00'",
        ],
    ),
    ("bytea", &[r"'\x00ff5c'", "''"]),
    (
        "uuid",
        &[
            "'00000000-0000-0000-0000-00000000000a'",
            "'ffffffff-0000-0000-0000-00000000000a'",
        ],
    ),
    (
        "jsonb",
        &[r#"'{"a": 1e30, "b": ["\"\n"]}'"#, "'null'", r#"'"1"'"#],
    ),
    ("json", &[r#"'{ "b":1,  "a":2.50 }'"#, "'[]'"]),
    ("text[]", &[r#"'{{NULL,"NULL"},{"a,\"b\\",""}}'"#, "'{}'"]),
    ("tstzrange", &["'[2026-01-01 10:00+02,)'", "'empty'"]),
    ("mood", &["'ok'", "'so \"so\"'"]),
];

/// The statements that make `table` with random rows of `types`, and those that then damage it.
fn random_table(seed: u64, table: &str, types: &[(&str, &[&str])]) -> (String, String) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut cell = |column: usize| {
        let values = types[column].1;
        values
            .get(random.usize(..=values.len()))
            .copied()
            .unwrap_or("NULL")
    };
    let columns = 0..types.len();
    let declared = columns
        .clone()
        .map(|column| format!("c{column} {}", types[column].0));
    let declared = Vec::from_iter(declared).join(", ");
    let key = if seed % 3 == 2 { "" } else { "primary key" };
    let mut schema = format!("create table {table} (id int {key}, {declared})");
    let mut damage = format!("delete from {table} where id % 4 = 0");
    for id in 0..40 {
        let row = Vec::from_iter(columns.clone().map(&mut cell)).join(", ");
        let script = if id < 32 { &mut schema } else { &mut damage };
        *script += &format!("; insert into {table} values ({id}, {row})");
        for column in columns.clone().filter(|column| (column + id) % 3 == 0) {
            let value = cell(column);
            damage += &format!("; update {table} set c{column} = {value} where id = {id}");
        }
    }
    (schema, damage)
}

#[test]
fn random_damage_in_postgres_is_repaired_exactly() {
    for seed in 0..6 {
        let (schema, damage) = random_table(seed, "\"T \"\"x\"\"\n;\"", &HARD_VALUES);
        let schema = format!("create type mood as enum ('ok', 'so \"so\"'); {schema}");
        let (work, target) = damaged(&schema, &damage, "");
        assert_repaired(&work, &target);
    }
}

#[test]
fn random_damage_in_mysql_is_repaired_exactly() {
    assert_random_damage_is_repaired("MYSQL");
}

/// `server` is `MYSQL` or `MARIADB`.
pub fn assert_random_damage_is_repaired(server: &str) {
    let types: [(&str, &[&str]); 15] = [
        (
            "text",
            &[
                r"'it''s \\ \r\n\0\\! x;'",
                "''",
                "'表ソ😀'",
                "'a'",
                "'A'",
                "'a '",
            ],
        ),
        ("char(4) character set latin1", &["'é'", "''"]),
        (
            "decimal(65,30)",
            &["0.000000000000000000000000000001", "-1.5"],
        ),
        ("bigint unsigned", &["18446744073709551615", "0"]),
        ("double", &["0.1e0 + 0.2e0", "5e-324", "-1e308"]),
        ("float", &["0.1", "3.4e38"]),
        ("bit(9)", &["511", "0"]),
        ("date", &["'1000-01-01'", "'9999-12-31'"]),
        ("datetime(6)", &["'2026-03-08 02:30:00.000001'"]),
        (
            "timestamp(3) null on update current_timestamp(3)",
            &["'1970-01-01 00:00:01.5'"],
        ),
        ("time(6)", &["'-838:59:58.000001'", "'25:00'"]),
        ("varbinary(9)", &["x'00ff5c'", "''"]),
        (
            "json",
            &[
                r#"'{"a": 0.1, "b": ["\\"é"]}'"#,
                "'null'",
                "'9007199254740993'",
            ],
        ),
        ("enum('2', '1', 'it''s')", &["'1'", "'2'", "'it''s'"]),
        ("set('a', 'b')", &["''", "'a,b'"]),
    ];
    for seed in 0..3 {
        let (schema, damage) = random_table(seed, "`T ``é``;`", &types);
        let (work, target) = (
            Work::new(),
            mysql_on(server, &format!("{schema}; {damage}")),
        );
        work.config(&mysql_on(server, &schema), &target, "");
        assert_repaired(&work, &target);
    }
}

#[test]
fn random_damage_in_sqlite_is_repaired_exactly() {
    let mixed: &[&str] = &["5", "'five'", "0.1 + 0.2", "x'00'", "9007199254740993"];
    let types: [(&str, &[&str]); 7] = [
        (
            "text collate nocase",
            &[
                "'it''s' || char(13, 10) || '.quit'",
                "''",
                "'表😀'",
                "'a'",
                "'A'",
                "'007'",
            ],
        ),
        ("integer", mixed),
        ("", mixed),
        ("decimal(9,2)", &["10.05", "3"]),
        ("real", &["1e308", "-9e999", "2"]),
        ("datetime", &["'2026-01-01 10:00'", "1767261600"]),
        ("blob", &["x''", "x'ff'"]),
    ];
    for seed in 0..6 {
        let (schema, damage) = random_table(seed, "\"T \"\"x\"\";\"", &types);
        let work = Work::new();
        sqlite(&work, "old.db", &schema);
        sqlite(&work, "new.db", &format!("{schema}; {damage}"));
        work.config("old.db", "new.db", "");
        assert_repaired(&work, "new.db");
    }
}

#[test]
fn clients_that_go_on_after_an_error_apply_nothing_of_a_script_that_failed() {
    assert_failed_scripts_change_nothing(&["MYSQL", "SQLITE"]);
}

pub fn assert_failed_scripts_change_nothing(servers: &[&str]) {
    let schema = "create table t (id int primary key, v varchar(9), w int);
        create table child (t int, foreign key (t) references t (id) on delete cascade);
        insert into t values (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)";
    let damaged = format!(
        "{schema}; update t set v = 'x'; update t set w = 0 where id = 2; insert into t values (4, 'd', 4)"
    );
    for later in [
        "update t set v = 'X' where id = 2",
        "insert into child values (4)",
        "alter table t rename column w to other",
    ] {
        for &server in servers {
            let work = Work::new();
            let (source, target) = if server == "SQLITE" {
                sqlite(&work, "old.db", schema);
                sqlite(&work, "new.db", &damaged);
                ("old.db".to_owned(), "new.db".to_owned())
            } else {
                (mysql_on(server, schema), mysql_on(server, &damaged))
            };
            work.config(&source, &target, "[tables.t]");
            repair(&work, &["--delete-extra"])
                .exits(0)
                .says("3 updates, 1 delete");
            if server == "SQLITE" {
                sqlite(&work, "new.db", later);
            } else {
                mysql_run(&target, later);
            }
            let before = work.run(&[]).findings();
            assert!(apply(&work, &target).is_err(), "{server}: {later}");
            assert_eq!(work.run(&[]).findings(), before, "{server}: {later}");
        }
    }
}

#[test]
fn what_mysql_or_sqlite_would_change_is_left() {
    let work = Work::new();
    let source = postgres(
        "create table t (id int primary key, j jsonb, b bytea, f float8, v text);
         insert into t values (1, '[0.12345678901234567890123]', 'a', 'NaN', '007');
         create table u (id int); insert into u values (1)",
    );
    let target = mysql_on(
        "MYSQL",
        "create table t (id int primary key, j json, b binary(2), f double, v text);
         insert into t (id) values (1); create table u (id int) engine MyISAM",
    );
    work.config(&source, &target, "");
    let summary = repair(&work, &[]).exits(0).says("0 inserts, 1 update").out;
    assert_eq!(summary.matches("Not repaired").count(), 4, "{summary}");
    sqlite(
        &work,
        "new.db",
        "create table t (id int primary key, j, b, f real, v string); insert into t (id) values (1)",
    );
    work.config(&source, "new.db", "[tables.t]");
    repair(&work, &[])
        .exits(0)
        .says("f: SQLite would change")
        .says("v: SQLite would change");
}

#[test]
fn sqlite_neither_cascades_by_its_collation_nor_makes_up_an_id() {
    let work = Work::new();
    let schema = "create table p (id text collate nocase primary key);
        create table c (id integer primary key, p text references p on delete cascade);";
    sqlite(
        &work,
        "old.db",
        "create table p (id text); create table c (id int, p text); insert into c values (1, 'A'), (null, null)",
    );
    sqlite(
        &work,
        "new.db",
        &format!("{schema} insert into p values ('a'); insert into c values (1, 'A')"),
    );
    work.config("old.db", "new.db", "");
    repair(&work, &["--delete-extra"])
        .exits(0)
        .says("0 inserts, 0 updates, 1 delete");
    assert!(apply(&work, "new.db").is_err());
    work.run(&[]).finds(&["extra a", "missing NULL"]);
}

#[test]
fn mysql_gets_only_what_it_stores_as_it_is() {
    let work = Work::new();
    work.write(
        "a/t.csv",
        "id,s,j,v\n1,\"y,x\",\"{\"\"a\"\":1,\"\"a\"\":2}\",€\n",
    );
    let target = mysql_on(
        "MYSQL",
        "create table t (id int primary key, s set('x', 'y'), j json, v text character set latin1);
         insert into t values (1, 'x', '1', 'It’s')",
    );
    work.config("a", &target, "");
    assert_eq!(
        repair(&work, &[])
            .exits(0)
            .out
            .matches("Not repaired")
            .count(),
        2
    );
    assert_eq!(apply(&work, &target), Ok(()));
    work.run(&[]).finds(&["value 1 j", "value 1 s"]);
}

const SHOP: &str = "
    create table z_staff (id int generated always as identity primary key, boss int references z_staff,
        name text unique, shout text generated always as (upper(name)) stored);
    create table a_sale (id serial primary key, staff int references z_staff on delete cascade);
    create sequence tickets; select setval('tickets', 500);
    insert into z_staff (name) values ('a'), ('b'), ('c');
    update z_staff set boss = id + 1 where id < 3;
    insert into a_sale (staff) values (1), (3)";

#[test]
fn rows_come_in_the_order_of_foreign_keys_and_sequences_are_set() {
    let damage = "truncate z_staff, a_sale restart identity; alter sequence tickets restart;
        insert into z_staff (id, boss, name) overriding system value values (8, null, 'a'), (9, 8, 'x');
        insert into a_sale values (7, 9)";
    let (work, target) = damaged(SHOP, damage, "");
    assert_repaired(&work, &target);
    work.audit(&[]).holds(&[]);
    assert!(apply(&work, &target).is_err(), "a script applies only once");
    work.run(&[]).finds(&[]);
}

#[test]
fn a_row_is_deleted_only_after_nothing_refers_to_it() {
    let damage = "insert into z_staff (name) values ('x'); update a_sale set staff = 4";
    let (work, target) = damaged(SHOP, damage, "");
    repair(&work, &[]).exits(0).says("only with --delete-extra");
    assert!(!work.read("fix.sql").contains("DELETE"));
    assert_repaired(&work, &target);
}

#[test]
fn a_delete_never_cascades_to_rows_that_no_one_has_seen() {
    let damage = "insert into z_staff (name) values ('x'); insert into a_sale (staff) values (4)";
    let (work, target) = damaged(SHOP, damage, "[tables.z_staff]");
    repair(&work, &["--delete-extra"]).exits(0);
    assert!(apply(&work, &target).is_err());
    assert_eq!(postgres_run(&target, "select id from a_sale").len(), 3);
}

#[test]
fn no_cascade_gets_in_through_a_partition_or_an_update() {
    let schema = "create table p (id int primary key, code text) partition by range (id);
        create table p1 partition of p default; create unique index on p1 (code);
        create table c (id int references p1 on delete cascade, code text references p1 (code) on update set null);
        insert into p values (1, 'A')";
    for damage in [
        "insert into p values (2, 'b'); insert into c values (2, null)",
        "update p set code = 'a'; insert into c values (null, 'a')",
    ] {
        let (work, target) = damaged(schema, damage, "[tables.p]");
        repair(&work, &["--delete-extra"]).exits(0);
        assert!(
            apply(&work, &target)
                .unwrap_err()
                .contains("not_as_it_was_seen")
        );
    }
}

#[test]
fn rows_that_depend_on_one_that_stays_missing_are_left_too() {
    let work = Work::new();
    work.write("a/p.csv", "id,v\n1,too long\n2,ok\n")
        .write("a/c.csv", "id,p\n1,1\n2,2\n");
    let target = postgres(
        "create table p (id int primary key, v varchar(3)); insert into p values (9, 'too');
         create table c (id int primary key, p int references p)",
    );
    work.config("a", &target, "");
    repair(&work, &["--delete-extra"])
        .exits(0)
        .says("2 inserts, 0 updates, 0 deletes");
    assert_eq!(apply(&work, &target), Ok(()));
    work.run(&[]).finds(&["extra 9", "missing 1", "missing 1"]);
}

#[test]
fn a_query_or_an_inherited_table_causes_no_wrong_change() {
    let schema =
        "create table p (id int); create table c () inherits (p); insert into c values (1), (2)";
    let (work, target) = damaged(
        schema,
        "delete from c where id = 2",
        "[tables.p]\n[tables.c]",
    );
    repair(&work, &[]).exits(0).says("1 insert,");
    assert_eq!(apply(&work, &target), Ok(()));
    work.run(&[]).finds(&[]);
    let config = "[tables.c]\nkey = ['id']\nsource_query = 'select * from c where id = 1'";
    let (work, _) = damaged(schema, "", config);
    repair(&work, &["--delete-extra"])
        .exits(0)
        .says("0 deletes");
}

#[test]
fn any_change_since_the_comparison_aborts_the_whole_script() {
    let schema = "create table t (id int, v text, i interval); create table u (v text);
        insert into t values (1, 'a', '1 day'), (2, 'b', '1 day'), (3, 'c', '1 day'); insert into u values ('a'), ('a')";
    let damage = "update t set v = 'x', i = '2 days' where id < 3; update t set id = 4 where id = 3; delete from u";
    for later in [
        "update t set v = 'X' where id = 2",
        "update t set i = '48 hours' where id = 2",
        "update t set v = 'new' where id = 4",
        "insert into t values (3, 'c', '1 day')",
        "insert into u values ('a')",
    ] {
        let (work, target) = damaged(schema, damage, "[tables.t]\nkey = ['id']\n[tables.u]");
        repair(&work, &["--delete-extra"]).exits(0);
        postgres_run(&target, later);
        let error = apply(&work, &target).unwrap_err();
        assert!(error.contains("not_as_it_was_seen"), "{later}: {error}");
        assert_eq!(
            postgres_run(&target, "select v from t where id = 1"),
            [Some("x".to_owned())]
        );
    }
}

#[test]
fn values_are_written_as_the_agreement_asks() {
    let work = Work::new();
    work.write(
        "a/t.csv",
        "id,price,at,state,cents,ok\n1,1.005,2026-07-01 12:00:00,N,1.50,true\n2,2.5,2026-01-01 12:00:00,P,2,false\n",
    );
    let target = postgres(
        "create table t (id int primary key, price numeric(9,2), at timestamptz, state text, cents int, ok bool);
         insert into t values (2, 0, now(), 'x', 0, true)",
    );
    let config = "[tables.t.columns]
        price.agree = { scale = 2, why = 'Cents' }
        at.source_zone = 'America/Chicago'
        state.agree = { map = { N = 'new', P = 'paid' }, why = 'Codes' }
        cents = { type = 'decimal', agree = { convert = 'cents * 100', why = 'Cents' } }";
    work.config("a", &target, config);
    assert_repaired(&work, &target);
}

#[test]
fn what_cannot_be_written_exactly_is_named_and_left() {
    let work = Work::new();
    work.write(
        "a/t.csv",
        "id,v,n\n1,too long,1\n2,ok,1.25\n\"3\n\\! x\",toolong,1\n",
    );
    let target = postgres(
        "create table t (id text primary key, v varchar(3), n numeric(5,1)); insert into t values (1, 'too', 0), (2, 'no', 1.3)",
    );
    work.config("a", &target, "[tables.t]");
    repair(&work, &[])
        .exits(0)
        .says("t, 2 findings: v: character varying(3) cannot hold the value")
        .says("t, 1 finding: n: numeric(5,1) cannot hold the value");
    let script = work.read("fix.sql");
    assert!(script.contains("--   value id=1: v:") && !script.contains("\n\\!"));
    assert_eq!(apply(&work, &target), Ok(()));
    work.run(&[])
        .finds(&["missing 3\n\\! x", "value 1 v", "value 2 n"]);
}

#[test]
fn settings_exceptions_and_redaction_are_not_overruled() {
    let schema = "create table t (id int primary key, a int, b int, c int); insert into t values (1, 1, 1, 1), (2, 2, 2, 2)";
    let damage =
        "update t set a = a * 100 + id - 1, b = 0, c = 0; insert into t values (9, 9, 9, 9)";
    let config = "accepted = 'accepted.jsonl'\n[tables.t]\nwhere = 'id < 5'\nignore = ['b']\ncolumns.a.source_transform = 'a * 100'";
    let (work, target) = damaged(schema, damage, config);
    work.call(&[
        "reconcile",
        "accept",
        "--table",
        "t",
        "--column",
        "c",
        "--key",
        "id=1",
        "--why",
        "Known",
    ])
    .exits(0);
    repair(&work, &["--redact"])
        .exits(0)
        .says("0 updates")
        .says("redacted");
    repair(&work, &["--delete-extra"])
        .exits(0)
        .says("agree a `convert`");
    assert_eq!(apply(&work, &target), Ok(()));
    let rows = postgres_run(&target, "select string_agg(t::text, '' order by id) from t");
    assert_eq!(rows, [Some("(1,100,0,0)(2,201,0,2)(9,9,9,9)".to_owned())]);
}

#[test]
fn a_table_with_no_key_is_mended_whole_or_not_at_all() {
    let schema = "create table t (v text); insert into t values ('a'), ('a'), ('b')";
    let (work, target) = damaged(schema, "update t set v = 'a' where v = 'b'", "");
    repair(&work, &[])
        .exits(0)
        .says("0 inserts")
        .says("whole or not at all");
    assert_repaired(&work, &target);
}

#[test]
fn other_targets_and_other_files_are_refused() {
    let work = Work::table("id\n1\n", "id\n2\n", "");
    repair(&work, &[]).refuses(&["only for a PostgreSQL, MySQL, SQLite or MongoDB target"]);
    assert!(!work.path("fix.sql").exists());
    work.write("fix.sql", "-- Mine");
    repair(&work, &[]).refuses(&["never overwritten"]);
}

#[test]
fn a_table_that_is_picked_from_among_other_sources_is_left() {
    let work = Work::new();
    let target = postgres(
        "create table t (region text default 'us', id int); insert into t values ('eu', 1)",
    );
    let config = "[tables.t]\nkey = ['id']\nignore = ['region']
                  agree = { where = \"region = 'eu'\", others = 'unchecked', why = 'x' }";
    work.write("a/t.csv", "id\n1\n2\n")
        .config("a", &target, config);
    work.call(&["reconcile", "repair", "--out", "fix.sql"])
        .says("a column that only the target has");
}

#[test]
fn a_value_is_written_in_the_format_of_its_column() {
    const ID: &str = "00112233-4455-6677-8899-aabbccddeeff";
    let source = postgres(&format!(
        "create table t (id uuid primary key, at timestamptz, sent timestamptz, fee numeric);
         insert into t values ('{ID}', '2024-03-25 14:11:12Z', '2024-03-25 14:11:12Z', -1234.5)"
    ));
    let (work, target) = (
        Work::new(),
        postgres("create table t (id bytea primary key, at bigint, sent text, fee text)"),
    );
    let columns = "id = { type = 'uuid', target_format = 'csharp' }\nat = { type = 'timestamp', target_format = 'epoch_ms' }
        sent = { type = 'timestamp', target_format = 'epoch_s' }\nfee = { type = 'decimal', target_format = '$1,234.56' }";
    work.config(&source, &target, &format!("[tables.t.columns]\n{columns}"));
    assert_repaired(&work, &target);
    let written = postgres_run(
        &target,
        "select concat_ws(' ', encode(id, 'hex'), at, sent, fee) from t",
    );
    assert_eq!(
        written[0].as_deref(),
        Some("33221100554477668899aabbccddeeff 1711375872000 1711375872 $-1234.5")
    );
}
