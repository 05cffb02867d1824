//! PostgreSQL, against a real server with a password and TLS.

use std::os::unix::fs::PermissionsExt;

use crate::servers::{PASSWORD, announced, fresh_name, postgres, postgres_run};
use crate::work::{Work, items};

const TEN: &str = "create table t (id int primary key, v text); insert into t select n, 'v' || n from generate_series(1, 10) n;";
const DEFINED: &str =
    "create type mood as enum ('sad', 'ok'); create domain cents as numeric(9,2); create domain tags as text[];
    create type pair as (a int, b text);";

/// A type, two different values of it, and how the first is shown.
const CELLS: &[[&str; 4]] = &[
    ["bool", "t", "f", "true"],
    ["int2", "-32768", "32767", "-32768"],
    ["int4", "-2147483648", "0", "-2147483648"],
    [
        "int8",
        "-9223372036854775808",
        "-9223372036854775807",
        "-9223372036854775808",
    ],
    ["oid", "4294967295", "1", "4294967295"],
    ["real", "1234567.9", "1234567.8", "1234567.9"],
    ["float8", "5e-324", "0", "5e-324"],
    [
        "numeric",
        "-0.000000000000000000010",
        "0",
        "-0.000000000000000000010",
    ],
    ["numeric", "1.50", "Infinity", "1.50"],
    [
        "numeric",
        "1e45",
        "NaN",
        "1000000000000000000000000000000000000000000000",
    ],
    [
        "numeric(38,10)",
        "9999999999999999999999999999.9999999999",
        "10000",
        "9999999999999999999999999999.9999999999",
    ],
    ["numeric(5,-2)", "1200", "1300", "1200"],
    ["money", "12.34", "12.35", "12.34"],
    ["char(4)", " a", "a", " a"],
    ["varchar(4)", "a ", "a", "a "],
    ["\"char\"", "a", "b", "a"],
    ["name", "a", "A", "a"],
    ["bytea", "\\x00ff", "\\x00", "\\x00ff"],
    ["date", "5874897-12-31", "infinity", "5874897-12-31"],
    ["date", "0044-03-15 BC", "0044-03-15", "-0043-03-15"],
    ["time", "24:00", "00:00", "24:00:00"],
    ["timetz", "10:00+02", "08:00+00", "10:00:00+02"],
    [
        "timestamp",
        "294276-12-31 23:59:59.999999",
        "infinity",
        "294276-12-31T23:59:59.999999",
    ],
    [
        "timestamptz",
        "1999-12-31 23:59:59.999999+00",
        "-infinity",
        "1999-12-31T23:59:59.999999Z",
    ],
    [
        "interval",
        "-14 mons 1 day 2562047788:00:54",
        "1 day",
        "-14 mons 1 day 2562047788:00:54",
    ],
    ["interval", "1 day", "24 hours", "1 day"],
    [
        "uuid",
        "ffffffff-0000-0000-0000-000000000001",
        "7fffffff-0000-0000-0000-000000000001",
        "ffffffff-0000-0000-0000-000000000001",
    ],
    [
        "json",
        "{\"a\": 1, \"a\": 2}",
        "{\"a\": 2}",
        "{\"a\":1,\"a\":2}",
    ],
    ["json", "\"\\ud800\"", "\"\\ud801\"", "\"\\ud800\""],
    ["jsonb", "[true]", "[1]", "[true]"],
    ["inet", "192.0.2.1", "192.0.2.1/24", "192.0.2.1"],
    ["cidr", "192.0.2.0/24", "192.0.2.0/25", "192.0.2.0/24"],
    [
        "macaddr",
        "08:00:2b:01:02:03",
        "08:00:2b:01:02:04",
        "08:00:2b:01:02:03",
    ],
    ["varbit", "010", "10", "010"],
    [
        "point",
        "(0.30000000000000004,1)",
        "(0.3,1)",
        "(0.30000000000000004,1)",
    ],
    [
        "tstzrange",
        "[2026-01-01 02:00+02,)",
        "(2026-01-01 00:00+00,)",
        "[\"2026-01-01 00:00:00+00\",)",
    ],
    ["int4multirange", "{[1,3)}", "{[1,3]}", "{[1,3)}"],
    ["tsvector", "a b", "a", "'a' 'b'"],
    ["pg_lsn", "1/1", "1/2", "1/1"],
    ["mood", "ok", "sad", "ok"],
    ["cents", "1.5", "1.51", "1.50"],
    ["tags", "{\"NULL\",NULL}", "{NULL,NULL}", "[\"NULL\",null]"],
    ["pair", "(,)", "(,\"\")", "(,)"],
    ["int[]", "{{1,2},{3,4}}", "{1,2,3,4}", "[[1,2],[3,4]]"],
    ["int[]", "[0:1]={1,2}", "{1,2}", "[0:1]=[1,2]"],
    ["mood[]", "{ok}", "{}", "[\"ok\"]"],
    ["cents[]", "{1.5}", "{1.6}", "[1.50]"],
    [
        "inet[]",
        "{192.0.2.1/24}",
        "{192.0.2.2/24}",
        "[\"192.0.2.1/24\"]",
    ],
    [
        "timestamptz[]",
        "{2026-01-01Z}",
        "{infinity}",
        "[\"2026-01-01T00:00:00Z\"]",
    ],
];

/// A table with a column for each of `CELLS`, and a row for each choice of its values. 0 is NULL.
pub fn every_type(choices: [usize; 3]) -> String {
    let columns: String = CELLS
        .iter()
        .enumerate()
        .map(|(index, cell)| format!(", c{index} {}", cell[0]))
        .collect();
    let row = |(id, choice): (usize, usize)| {
        format!(
            "({id}{})",
            CELLS
                .iter()
                .map(|cell| if choice == 0 {
                    ", null".to_owned()
                } else {
                    format!(", '{}'", cell[choice])
                })
                .collect::<String>()
        )
    };
    let rows: Vec<String> = choices.into_iter().enumerate().map(row).collect();
    postgres(&format!(
        "{DEFINED} create table t (id int primary key{columns}); insert into t values {}",
        rows.join(", ")
    ))
}

#[test]
fn every_type_is_read_exactly() {
    let ran = Work::new()
        .between(&every_type([1, 1, 1]), &every_type([1, 2, 0]))
        .exits(1)
        .notes(&["server's own text", "c30"]);
    let table = ran.table("t");
    let shown: Vec<_> = items(&table["findings"])
        .map(|finding| {
            (
                finding["key"]["id"].as_str().unwrap(),
                finding["source"].as_str().unwrap(),
            )
        })
        .collect();
    assert_eq!(
        shown,
        ["1", "2"]
            .into_iter()
            .flat_map(|id| CELLS.iter().map(move |cell| (id, cell[3])))
            .collect::<Vec<_>>()
    );
}

/// The server's own text is an answer that owes nothing to the binary decoder.
#[test]
fn decoded_values_equal_the_server_s_own_text() {
    let url = postgres(
        "select setseed(0.5); set timezone = 'Asia/Kolkata'; create table t as select n as id,
           round(((random() - 0.5) * 10 ^ (n % 45 - 15))::numeric, n % 23) as n, ((random() - 0.5) * 10 ^ (n % 9))::numeric(18,7) as d,
           (random() - 0.5) * 10 ^ (n % 60 - 30) as f, (random() * 10 ^ (n % 30 - 15))::real as r,
           to_timestamp((random() - 0.5) * 2e11) as at, date '2000-01-01' + ((random() - 0.5) * 2e6)::int as day,
           make_interval(0, n % 30 - 15, 0, n % 7 - 3, 0, 0, (random() - 0.5) * 1e6) as span, md5(n::text)::uuid as u,
           decode(md5(n::text), 'hex') as b, array[n, null] as list
         from generate_series(1, 3000) n; alter table t add primary key (id)",
    );
    let lines = postgres_run(
        &url,
        "set timezone = 'Asia/Kolkata'; select concat_ws(';', id, n, d, f, r, at, day, span, u, b, list) from t",
    );
    let work = Work::new();
    work.write(
        "out/t.csv",
        format!(
            "id;n;d;f;r;at;day;span;u;b;list\n{}\n",
            lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
        ),
    );
    assert_eq!(
        work.between(&url, "out").finds(&[]).table("t")["source_rows"],
        3000
    );
}

#[test]
fn partitions_are_read_through_their_parent_and_views_pair_with_tables() {
    let source = postgres(
        "create table t (id int primary key, v text) partition by range (id); create table low partition of t for values from (0) to (6);
         create table high partition of t default; insert into t select n, 'v' || n from generate_series(1, 10) n;
         create view totals as select count(*) as n from t; create view spare as select 1",
    );
    let ran = Work::new()
        .between(
            &source,
            &postgres(&format!("{TEN} create table totals as select 9 as n")),
        )
        .finds(&["missing 10", "extra 9"]);
    assert_eq!(items(&ran.json()["tables"]).count(), 2);
}

#[test]
fn a_table_in_another_schema_is_not_a_partner() {
    let (source, target) = (
        postgres(&format!("create schema app; set search_path = app; {TEN}")),
        postgres(TEN),
    );
    Work::new()
        .between(&source, &target)
        .finds(&["schema", "schema"]);
    Work::new()
        .config(&source, &target, "[tables.t]")
        .run(&[])
        .refuses(&["`app.t`"]);
    Work::new()
        .config(&source, &target, "[tables.t]\nsource = 'app.t'")
        .run(&[])
        .finds(&[]);
}

#[test]
fn a_query_is_read_but_can_write_nothing() {
    let (source, target) = (
        postgres(&format!("{TEN} create sequence s")),
        postgres(&format!("{TEN} update t set v = upper(v)")),
    );
    let work = Work::new();
    let with = |query: &str| {
        work.config(
            &source,
            &target,
            &format!("[tables.t]\nsource_query = \"{query}\""),
        )
        .run(&[])
    };
    with("select id, upper(v) as v from t -- shouted").finds(&[]);
    with("select id, nextval('s')::text as v from t;").refuses(&["read-only"]);
    with("delete from t returning *").exits(2);
    with("select * from t) q) to stdout; commit; delete from t; --").exits(2);
    assert_eq!(
        postgres_run(&source, "select count(*) from t"),
        [Some("10".to_owned())]
    );
}

#[test]
fn a_table_that_cannot_be_read_whole_is_undecided_and_the_rest_go_on() {
    let role = fresh_name();
    let tables = format!("{TEN} create table secret (id int); create table part as table t;");
    let source = postgres(&format!(
        "{tables} create role {role} login password '{PASSWORD}'; grant select on t, part to {role};
         alter table part enable row level security; create policy half on part using (id < 6)"
    ));
    let ran = Work::new()
        .between(
            &source.replace("//postgres:", &format!("//{role}:")),
            &postgres(&tables),
        )
        .refuses(&["permission denied", "BYPASSRLS"]);
    assert_eq!(
        ["t", "secret", "part"].map(|name| ran.table(name)["verdict"].clone()),
        ["PASS", "UNDECIDED", "UNDECIDED"]
    );
}

#[test]
fn one_table_is_never_compared_with_itself() {
    let url = postgres(TEN);
    Work::new()
        .between(&url, &url.replace("127.0.0.1", "localhost"))
        .refuses(&["same object"]);
}

fn against_file(work: Work) -> Work {
    work.write(
        "t.csv",
        format!(
            "id,v\n{}",
            (1..=10).map(|n| format!("{n},v{n}\n")).collect::<String>()
        ),
    );
    work
}

#[test]
fn tls_checks_as_much_as_sslmode_asks() {
    let (url, folder, work) = (
        postgres(TEN),
        announced("CERTIFICATES"),
        against_file(Work::new()),
    );
    work.write("tls.csv", "ssl\ntrue\n");
    let with = |host: &str, mode: &str, authority: &str| {
        let root = if authority.is_empty() {
            String::new()
        } else {
            format!("&sslrootcert={folder}/{authority}.crt")
        };
        let url = format!("{}?sslmode={mode}{root}", url.replace("127.0.0.1", host));
        work.config(
            &url,
            "tls.csv",
            "[tables.tls]\nsource_query = 'select ssl from pg_stat_ssl where pid = pg_backend_pid()'",
        )
        .run(&[])
    };
    with("127.0.0.1", "disable", "").finds(&["missing false", "extra true"]);
    with("127.0.0.1", "prefer", "").finds(&[]);
    with("127.0.0.1", "require", "").finds(&[]);
    with("127.0.0.1", "require", "stranger").refuses(&["certificate"]);
    with("127.0.0.1", "verify-ca", "authority").finds(&[]);
    with("127.0.0.1", "verify-ca", "stranger").refuses(&["certificate"]);
    with("127.0.0.1", "verify-ca", "").refuses(&["sslrootcert"]);
    with("127.0.0.1", "verify-full", "authority").refuses(&["not valid for name"]);
    with("localhost", "verify-full", "authority").finds(&[]);
    with("localhost", "verify-full", "").refuses(&["certificate"]);
}

#[test]
fn the_password_may_come_from_pgpass_or_the_environment() {
    let url = postgres(TEN);
    let (bare, work) = (
        url.replace(&format!(":{PASSWORD}"), ""),
        against_file(Work::new()),
    );
    work.between(&bare, "t.csv")
        .refuses(&["password", ".pgpass"]);
    work.write(
        ".pgpass",
        format!(
            "# other servers first\nelsewhere:*:*:postgres:wrong\n127.0.0.1:*:*:postgres:{}\n",
            PASSWORD.replace('-', "\\-")
        ),
    );
    std::fs::set_permissions(work.path(".pgpass"), PermissionsExt::from_mode(0o644)).unwrap();
    work.between(&bare, "t.csv").refuses(&["chmod 600"]);
    std::fs::set_permissions(work.path(".pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    work.between(&bare, "t.csv").finds(&[]);
    let (port, database) = url.rsplit_once(':').unwrap().1.split_once('/').unwrap();
    let work = against_file(Work::new())
        .with("PGHOST", "127.0.0.1")
        .with("PGPORT", port)
        .with("PGUSER", "postgres")
        .with("PGDATABASE", database);
    let ran = work
        .with("PGPASSWORD", PASSWORD)
        .between("postgresql://", "t.csv")
        .finds(&[]);
    assert!(ran.out.contains(&format!(
        "public.t in postgres://127.0.0.1:{port}/{database}"
    )));
}

#[test]
fn a_failure_to_connect_says_why_and_shows_no_password() {
    let (url, work) = (postgres(TEN), against_file(Work::new()));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    for (url, words) in [
        (
            url.replace(PASSWORD, "hunter2"),
            "password authentication failed",
        ),
        (format!("postgres://me:hunter2@{closed}/db"), "refused"),
        (
            format!(
                "postgres://me:hunter2@{}/db?connect_timeout=1",
                silent.local_addr().unwrap()
            ),
            "no answer",
        ),
        (
            format!("postgres://me@{closed}/db?password=hunter2&sslmod=require"),
            "`sslmode`",
        ),
    ] {
        assert!(
            !work
                .between(&url, "t.csv")
                .refuses(&[words])
                .err
                .contains("hunter2")
        );
    }
    work.between(&url.replace('@', &format!("@{closed},")), "t.csv")
        .finds(&[]);
}

#[test]
fn an_index_on_random_values_is_not_blamed_for_missing_rows() {
    let rows = |count: u32| {
        format!(
            "create table t as select n as id, 'r' || n % 3 as region from generate_series(1, {count}) n"
        )
    };
    let with_token = format!(
        "{}; alter table t add token uuid unique default gen_random_uuid()",
        rows(50)
    );
    let work = Work::new();
    work.config(
        &postgres(&rows(60)),
        &postgres(&with_token),
        "[tables.t]\nkey = ['id']\nignore = ['token']",
    );
    assert_eq!(
        work.run(&[]).exits(1).table("t")["notes"],
        serde_json::json!([])
    );
}

#[test]
fn a_zone_that_can_change_nothing_is_named() {
    let table = "create table t as select 1 as id, timestamptz '2026-01-01 10:00Z' as at";
    let work = Work::new();
    work.config(
        &postgres(table),
        &postgres(table),
        "[tables.t]\ncolumns.at.source_zone = 'Asia/Tokyo'",
    );
    work.run(&[]).finds(&[]).notes(&["zone", "changes nothing"]);
}
