//! Pairing by digests on real servers. It has to find just what reading every row finds.

use crate::servers::{mysql, mysql_run, postgres, postgres_run};
use crate::work::{Ran, Work};

const ALWAYS: [&str; 2] = ["--digests", "always"];
const NEVER: [&str; 2] = ["--digests", "never"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Postgres,
    Mysql,
    Csv,
}

type Row = Vec<Option<String>>;

const TEXTS: &[&str] = &[
    "",
    " ",
    "a",
    "A",
    "a ",
    "aa",
    "N",
    "N:",
    "1:a",
    ";",
    "\u{e9}",
    "e\u{301}",
    "\u{1f600}",
    "?",
];

/// After `id` and `code`: each column's name, its type in PostgreSQL and in MySQL, and close values.
const COLUMNS: [(&str, &str, &str, &[&str]); 8] = [
    ("a", "text", "varchar(9)", TEXTS),
    ("b", "varchar(9)", "text", TEXTS),
    (
        "n",
        "numeric",
        "decimal(12,3)",
        &["0", "1", "10", "100", "1.1", "1.01", "-1", "0.001"],
    ),
    ("i", "int", "bigint", &["0", "1", "11", "-1", "2147483647"]),
    (
        "f",
        "float8",
        "double",
        &["0.1", "0.10000000000000002", "1", "1e300"],
    ),
    (
        "d",
        "date",
        "date",
        &["2020-01-01", "2020-01-10", "1000-01-01"],
    ),
    (
        "t",
        "time",
        "time(6)",
        &["00:00:00", "00:00:10", "00:00:00.1", "00:00:00.000001"],
    ),
    (
        "at",
        "timestamp",
        "datetime(6)",
        &[
            "2020-01-01 00:00:00",
            "2020-01-01 00:00:00.000001",
            "2020-01-01 00:00:00.1",
        ],
    ),
];

fn cell(random: &mut fastrand::Rng, column: usize) -> Option<String> {
    let values = COLUMNS[column].3;
    values
        .get(random.usize(..=values.len()))
        .map(|text| text.to_string())
}

/// 300 rows, and a copy in which 40 are changed as little as can be.
fn damaged_rows(seed: u64) -> [Vec<Row>; 2] {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut source: Vec<Row> = Vec::new();
    for id in -5..295 {
        let mut row = vec![Some(id.to_string()), Some(format!("k{id}"))];
        row.extend((0..COLUMNS.len()).map(|column| cell(&mut random, column)));
        source.push(row);
    }
    source.push(source[0].clone());
    let mut target = source.clone();
    for _ in 0..40 {
        let (place, column) = (random.usize(..target.len()), random.usize(..COLUMNS.len()));
        match random.u8(..8) {
            0 => drop(target.remove(place)),
            // A sum or an XOR of digests would miss a row that comes three times.
            1 => target.extend([target[place].clone(), target[place].clone()]),
            2 => target[place].swap(2, 3),
            3 => target[place][random.usize(..2)] = None,
            _ => target[place][2 + column] = cell(&mut random, column),
        }
    }
    random.shuffle(&mut target);
    [source, target]
}

/// Stores `rows` as the table `t`, and returns the location.
fn store(work: &Work, kind: Kind, folder: &str, rows: &[Row]) -> String {
    let spell = |row: &Row, quote: char, null: &str| {
        let cells = row.iter().map(|cell| match cell {
            Some(text) => format!("{quote}{text}{quote}"),
            None => null.to_owned(),
        });
        cells.collect::<Vec<_>>().join(",")
    };
    if kind == Kind::Csv {
        let names = COLUMNS.map(|column| column.0).join(",");
        let lines = Vec::from_iter(rows.iter().map(|row| spell(row, '"', "")));
        work.write(
            &format!("{folder}/t.csv"),
            format!("id,code,{names}\n{}\n", lines.join("\n")),
        );
        return folder.to_owned();
    }
    let declared = COLUMNS.map(|(name, in_postgres, in_mysql, _)| match kind {
        Kind::Postgres => format!("{name} {in_postgres}"),
        _ => format!("{name} {in_mysql}"),
    });
    let values = Vec::from_iter(
        rows.iter()
            .map(|row| format!("({})", spell(row, '\'', "null"))),
    );
    let sql = format!(
        "create table t (id bigint, code varchar(9), {}); insert into t values {}",
        declared.join(", "),
        values.join(", ")
    );
    if kind == Kind::Postgres {
        postgres(&sql)
    } else {
        mysql(&sql)
    }
}

fn fetched(ran: &Ran) -> Option<u64> {
    ran.table("t")["read"]["source"]["fetched_rows"].as_u64()
}

#[test]
fn digests_find_what_rows_find_between_any_two_sides_and_for_any_key() {
    use Kind::{Csv, Mysql, Postgres};
    let pairs = [
        (Postgres, Postgres),
        (Mysql, Mysql),
        (Mysql, Postgres),
        (Postgres, Mysql),
        (Csv, Postgres),
        (Mysql, Csv),
    ];
    for (seed, kinds) in pairs.into_iter().enumerate() {
        let work = Work::new();
        let [source, target] = damaged_rows(seed as u64);
        let source = store(&work, kinds.0, "a", &source);
        let target = store(&work, kinds.1, "b", &target);
        for key in ["['id']", "['code']", "['code', 'd']", "['id', 'f']", "[]"] {
            work.config(&source, &target, &format!("[tables.t]\nkey = {key}"));
            let (by_rows, by_digests) = (work.run(&NEVER).exits(1), work.run(&ALWAYS).exits(1));
            assert_eq!(by_digests.findings(), by_rows.findings(), "{kinds:?} {key}");
            for fact in ["counts", "source_rows", "target_rows", "cells_compared"] {
                assert_eq!(
                    by_digests.table("t")[fact],
                    by_rows.table("t")[fact],
                    "{kinds:?} {key}"
                );
            }
            assert_eq!(fetched(&by_rows), None);
            assert!(
                fetched(&by_digests).unwrap() < 150,
                "{kinds:?} {key}: {:?}",
                fetched(&by_digests)
            );
        }
    }
}

const NUMBERED: &str = "create table t (id serial primary key, v text, amount numeric(10, 2));
    insert into t (v, amount) select 'v' || i, i from generate_series(1, 2000) i;";

#[test]
fn evidence_of_either_way_verifies_by_either_and_shows_a_later_change() {
    let of_mysql = "create table t (id int primary key, v text, amount decimal(10, 2));
        set cte_max_recursion_depth = 5000;
        insert into t with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)
        select i, concat('v', i), i from n";
    for from_mysql in [false, true] {
        let source = if from_mysql {
            mysql(of_mysql)
        } else {
            postgres(NUMBERED)
        };
        let run_on_source = if from_mysql { mysql_run } else { postgres_run };
        let work = Work::new();
        work.config(&source, &postgres(NUMBERED), "");
        for (folder, way) in [("one", ALWAYS), ("other", NEVER)] {
            work.call(&["reconcile", "audit", "--out", folder, way[0], way[1]])
                .exits(0);
        }
        let verify_all = |code: i32| {
            for folder in ["one", "other"] {
                for way in [ALWAYS, NEVER] {
                    work.call(&["reconcile", "verify", folder, way[0], way[1]])
                        .exits(code);
                }
            }
        };
        verify_all(0);
        run_on_source(&source, "update t set v = 'v7 ' where id = 7");
        verify_all(1);
    }
}

#[test]
fn the_gates_see_all_rows_though_few_are_fetched() {
    let work = Work::new();
    let (source, target) = (postgres(NUMBERED), postgres(NUMBERED));
    work.config(&source, &target, "");
    work.audit(&ALWAYS).holds(&[]);
    work.check(&ALWAYS).exits(0);
    postgres_run(&target, "select setval('t_id_seq', 1999)");
    work.audit(&ALWAYS).holds(&["types"]);
    postgres_run(
        &target,
        "select setval('t_id_seq', 2000); update t set amount = 7.004 + 0.01 where id = 7",
    );
    work.config(
        &source,
        &target,
        "[tables.t]\ncolumns.amount.tolerance = '0.05'",
    );
    assert_eq!(work.run(&ALWAYS).finds(&[]).table("t")["hidden"], 1);
    work.audit(&ALWAYS).holds(&["values", "settings"]);
}

#[test]
fn an_encoding_that_loses_something_holds_the_connection_gate() {
    // The server's digest now ignores the case of ASCII letters.
    let lossy = format!(
        "{NUMBERED} alter function pg_catalog.sha256(bytea) rename to real_sha256;
         set allow_system_table_mods = on;
         create function pg_catalog.sha256(bytea) returns bytea language sql
         as $$ select pg_catalog.real_sha256(decode(lower(encode($1, 'escape')), 'escape')) $$"
    );
    let work = Work::new();
    let damaged = format!("{lossy}; update t set v = upper(v) where id = 1234");
    work.config(&postgres(&lossy), &postgres(&damaged), "");
    let audit = work.audit(&ALWAYS).exits(1);
    let gates = audit.json()["gates"].clone();
    assert_eq!(gates[4]["verdict"], "HOLD", "{gates}");
    assert!(
        gates[4]["reasons"].to_string().contains("digest"),
        "{gates}"
    );
}

#[test]
fn equal_keys_in_other_spellings_are_still_repeats() {
    let cases = [
        ("numeric", "", "(1.0, 1)", "(1.0, 1), (1.00, 1)"),
        ("float8", "", "('0', 1)", "('0', 1), ('-0', 1)"),
        (
            "text",
            "ignore_case = true",
            "('a', 1)",
            "('a', 1), ('A', 1)",
        ),
        (
            "text",
            "trim = true",
            "('a', 1), ('a ', 2)",
            "('a', 1), ('a ', 3)",
        ),
        ("text", "null_is = 'u'", "(null, 1)", "(null, 1)"),
    ];
    for (key_type, terms, source, target) in cases {
        let side = |rows: &str| {
            postgres(&format!(
                "create table t (k {key_type}, v int); insert into t values {rows};
                 insert into t select i, i from generate_series(2, 200) i"
            ))
        };
        let (source, target, work) = (side(source), side(target), Work::new());
        for key in ["['k']", "[]"] {
            let mut config = format!("[tables.t]\nkey = {key}\n");
            if !terms.is_empty() {
                config += &format!("columns.k.agree = {{ {terms}, why = 'x' }}");
            }
            work.config(&source, &target, &config);
            let [by_digests, by_rows] = [ALWAYS, NEVER].map(|way| work.run(&way).table("t"));
            assert_eq!(
                by_digests["counts"], by_rows["counts"],
                "{key_type} {config}"
            );
        }
    }
}

#[test]
fn a_server_that_digests_may_be_silent_for_longer() {
    let slow = "create view t as select repeat('x', 9000) || i as v, pg_sleep(0.2)::text as w from generate_series(1, 8) i";
    let work = Work::new();
    work.config(&postgres(slow), &postgres(slow), "[tables.t]");
    work.run(&["--digests", "always", "--timeout", "1"])
        .finds(&[]);
}

#[test]
fn evidence_is_made_of_the_rows_if_the_server_cannot_digest_them_all() {
    // The column that is not compared makes the evidence's digest too large to sort.
    let table = "create table t as select i as id, repeat(md5(i::text), 40) as note from generate_series(1, 2000) i;
        do $$ begin execute format('alter database %I set temp_file_limit = 512', current_database());
                    execute format('alter database %I set work_mem = 512', current_database()); end $$";
    let work = Work::new();
    let config = "[tables.t]\nkey = ['id']\ncolumns.note.agree = { unchecked = true, why = 'x' }";
    work.config(&postgres(table), &postgres(table), config);
    let audited = work.audit(&ALWAYS).holds(&[]).table("t");
    assert!(audited["comparison"]["read"]["source"]["fetched_rows"].is_u64());
    assert!(
        !audited["inputs"][0]["digest"]
            .to_string()
            .contains("server:")
    );
}

#[test]
fn a_nearby_server_is_read_by_rows() {
    let work = Work::new();
    work.config(&postgres(NUMBERED), &postgres(NUMBERED), "");
    assert_eq!(fetched(&work.run(&[]).finds(&[])), None);
    assert_eq!(fetched(&work.run(&ALWAYS).finds(&[])), Some(0));
}
