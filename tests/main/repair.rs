//! `reconcile repair`, with its scripts applied by the real `psql`.

use std::process::Command;

use crate::servers::{postgres, postgres_run};
use crate::work::{Ran, Work};

fn repair(work: &Work, more: &[&str]) -> Ran {
    work.call(&[&["reconcile", "repair", "--out", "fix.sql"], more].concat())
}

/// Applies the script in a session whose every setting is unusual. Returns psql's error, if any.
fn apply(work: &Work, target: &str) -> Result<(), String> {
    work.write("psqlrc", "\\set ON_ERROR_ROLLBACK on\n\\set name oops\n");
    let options = "-c TimeZone=Asia/Kathmandu -c DateStyle=German -c IntervalStyle=sql_standard \
                   -c standard_conforming_strings=off -c array_nulls=off -c extra_float_digits=-5";
    let output = Command::new("psql")
        .args(["-q", "-f", "fix.sql", target])
        .current_dir(work.path(""))
        .envs([
            ("PGOPTIONS", options),
            ("PGCLIENTENCODING", "SJIS"),
            ("PSQLRC", "psqlrc"),
        ])
        .output()
        .expect("psql is installed");
    if output.status.success() {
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

#[test]
fn random_damage_to_hard_values_is_repaired_exactly() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut cell = |column: usize| {
            let values = HARD_VALUES[column].1;
            values
                .get(random.usize(..=values.len()))
                .copied()
                .unwrap_or("NULL")
        };
        let columns = 0..HARD_VALUES.len();
        let declared = columns
            .clone()
            .map(|column| format!("c{column} {}", HARD_VALUES[column].0));
        let key = if seed % 3 == 2 { "" } else { "primary key" };
        let mut schema = format!(
            "create type mood as enum ('ok', 'so \"so\"'); create table \"T \"\"x\"\"\n;\" (id int {key}, {})",
            Vec::from_iter(declared).join(", ")
        );
        let table = "\"T \"\"x\"\"\n;\"";
        let mut damage = format!("delete from {table} where id % 4 = 0");
        for id in 0..40 {
            let row = Vec::from_iter(columns.clone().map(&mut cell)).join(", ");
            let script = if id < 32 { &mut schema } else { &mut damage };
            *script += &format!("; insert into {table} values ({id}, {row})");
            for column in columns.clone().filter(|column| (column + id) % 3 == 0) {
                damage += &format!(
                    "; update {table} set c{column} = {} where id = {id}",
                    cell(column)
                );
            }
        }
        let (work, target) = damaged(&schema, &damage, "");
        assert_repaired(&work, &target);
    }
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
    repair(&work, &[]).refuses(&["only for a PostgreSQL target"]);
    assert!(!work.path("fix.sql").exists());
    work.write("fix.sql", "-- Mine");
    repair(&work, &[]).refuses(&["never overwritten"]);
}
