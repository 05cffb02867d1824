//! Migrations that other tools really made. `make test-migrators` gets those tools and runs these.

use std::process::Command;

use mongodb::bson::{DateTime, Document, doc, oid::ObjectId};

use crate::servers::{PASSWORD, mongo, mysql_on, postgres, postgres_run};
use crate::work::{Work, shipped};

fn migrate(program: &str, arguments: &[&str]) {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .unwrap_or_else(|cause| panic!("{program}: {cause}"));
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_keeps_every_type() {
    crate::mysql::keeps_every_type("MARIADB");
}

#[test]
#[ignore = "needs MariaDB and pgloader"]
fn pgloader_passes_unless_the_targets_zone_shifts_it() {
    let source = mysql_on(
        "MARIADB",
        "create table visits (id int primary key auto_increment, at datetime(6), paid tinyint(1), price decimal(12,4),
                              size enum('s','m'), tags set('a','b'), name varchar(9) character set latin1, scan blob);
         insert into visits values (1, '2026-01-05 09:00:00.000123', 1, 10.0049, 's', 'a,b', 'café', x'00ff'),
                                   (2, '2026-02-05 23:59:59', 0, null, null, 'b', '', null)",
    );
    let (name, work) = (source.rsplit('/').next().unwrap(), Work::new());
    let migrated = |zone: &str| {
        let target = postgres(
            "do $$ begin execute format('alter database %I set timezone = %L', current_database(), 'ZONE'); end $$"
                .replace("ZONE", zone)
                .as_str(),
        );
        migrate(
            "pgloader",
            &[
                "--root-dir",
                work.path("pgloader").to_str().unwrap(),
                &source,
                &target,
            ],
        );
        work.config(
            &source,
            &target,
            &format!("[tables.visits]\ntarget = '{name}.visits'"),
        )
    };
    migrated("UTC").audit(&[]).holds(&[]);
    migrated("Asia/Kolkata")
        .run(&[])
        .finds(&["value 1 at", "value 2 at"])
        .blames(&["330 minutes earlier", "source_zone = \"Asia/Kolkata\""]);
}

#[test]
#[ignore = "needs MariaDB and pgloader"]
fn each_fault_in_a_pgloader_migration_is_explained_on_the_first_screen() {
    let source = mysql_on(
        "MARIADB",
        "create table customer (id int primary key, name varchar(40) character set utf8mb4, email varchar(60), region varchar(9));
         insert into customer select seq, concat(elt(1 + seq % 4, 'Zoë ', 'Ann ', 'René ', 'Bo '), seq),
             if(seq % 9 = 0, null, concat('c', seq, '@example.com')), elt(1 + crc32(seq) % 3, 'eu', 'us', 'asia') from seq_1_to_600;
         create table film (id int primary key, description text, cost decimal(8,4));
         insert into film select seq, repeat(concat('Film ', seq, '. '), 1 + crc32(seq) % 20), seq / 7 from seq_1_to_1000;
         create table rental (id int primary key, rented_at datetime, returned_at datetime);
         insert into rental select seq, '2005-01-01' + interval crc32(seq) % 500000 minute, '2006-01-01' + interval crc32(seq) % 500000 minute from seq_1_to_3000;
         create table payment (id int primary key, amount decimal(9,2), method varchar(9), paid_on date);
         insert into payment select seq, 1 + crc32(seq) % 900 / 100, elt(1 + crc32(-seq) % 3, 'card', 'cash', 'gift'), '2005-01-01' + interval crc32(seq * 3) % 380 day from seq_1_to_4000",
    );
    let (name, work) = (source.rsplit('/').next().unwrap(), Work::new());
    let target = postgres(
        "do $$ begin execute format('alter database %I set timezone = %L', current_database(), 'America/Chicago'); end $$",
    );
    migrate(
        "pgloader",
        &[
            "--root-dir",
            work.path("pgloader").to_str().unwrap(),
            &source,
            &target,
        ],
    );
    crate::servers::postgres_run(
        &target,
        &format!(
            "set search_path = {name};
             update customer set name = convert_from(convert_to(name, 'UTF8'), 'LATIN1'), email = coalesce(email, '');
             update film set description = left(description, 100), cost = round(cost, 2);
             update payment set amount = amount * 100 where method = 'gift';
             delete from payment where paid_on >= '2006-01-01'"
        ),
    );
    let sections = ["customer", "film", "rental", "payment"]
        .map(|table| format!("[tables.{table}]\ntarget = '{name}.{table}'\n"));
    let report = work
        .config(&source, &target, &sections.concat())
        .call(&["reconcile", "run"])
        .exits(1)
        .out;
    let first_screen = report.lines().take(56).collect::<Vec<_>>().join("\n");
    for words in [
        "from 7 causes",
        "read as America/Chicago",
        "decoded as Latin-1",
        "NULL became empty text",
        "cut at 100 characters",
        "rounded to 2 places",
        "100 times the source",
        "method = 'gift'",
        "extract(year from paid_on) = 2006",
    ] {
        assert!(first_screen.contains(words), "{words} is not in:\n{report}");
    }
}

/// Migrates two boats with the real tool, and imports its mapping. It gives the target's URL too.
fn mongopg(length: &str) -> (Work, String) {
    let id = |number: u8| ObjectId::from_bytes([number; 12]);
    let stops = [
        doc! {"yardId": id(1), "days": 2},
        doc! {"yardId": id(9), "days": 3},
    ];
    let boats: Vec<Document> = vec![
        doc! {"_id": id(3), "kind": "sail", "name": " Tern ", "state": "A", "hull": {"length": length}, "builtAt": id(1),
        "voyages": [{"_id": id(6), "left": DateTime::from_millis(1_767_225_600_123), "stops": &stops[..]}],
        "servicedAt": [id(1), id(2)], "mooringFee": 40, "craneFee": 75, "notes": {"keel": "lead"}, "__v": 0},
        doc! {"_id": id(4), "kind": "sail", "name": "Skua", "state": "L", "flag": "NZ", "builtAt": id(9), "craneFee": 60},
        doc! {"_id": id(5), "kind": "motor", "name": "Tug", "servicedAt": [id(2)], "mooringFee": 90},
    ];
    let yards = vec![
        doc! {"_id": id(1), "name": "North"},
        doc! {"_id": id(2), "name": "South"},
    ];
    let source = mongo(&[
        ("boats", boats),
        ("yards", yards),
        ("sessions", vec![doc! {"token": 1}]),
    ]);
    let target =
        postgres(&std::fs::read_to_string(shipped("fixtures/mongopg/schema.sql")).unwrap());
    let (mapping, work) = (
        shipped("fixtures/mongopg/mapping.yaml"),
        Work::new().with("PGPASSWORD", PASSWORD),
    );
    migrate(
        "mongopg-migrate",
        &[
            "migrate",
            &mapping,
            "--mongo-uri",
            &source,
            "--postgres-uri",
            &target,
            "--mode=append",
            "--yes",
        ],
    );
    work.call(&[
        "reconcile",
        "import",
        "mongopg",
        &mapping,
        "--source",
        &source,
        "--target",
        &target,
    ])
    .exits(0);
    (work, target)
}

#[test]
#[ignore = "needs mongopg-migrate"]
fn mongopg_passes_until_a_table_is_damaged() {
    mongopg("9.5").0.audit(&[]).holds(&[]);
    for damage in [
        "update boats set built_at = null",
        "update boats set extra = '{}'",
        "update stops set days = 3",
        "delete from stops",
        "delete from services where yard_id = (select min(id) from yards)",
        "update fees set amount = 40 where amount = 75",
    ] {
        let (work, target) = mongopg("9.5");
        postgres_run(&target, damage);
        work.run(&[]).exits(1);
    }
}

#[test]
#[ignore = "needs mongopg-migrate"]
fn what_mongopgs_cast_float_loses_shows() {
    mongopg("9.123456789012345678")
        .0
        .run(&[])
        .finds(&["value 030303030303030303030303 length"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_mariadb_user_who_may_be_shown_only_some_tables_or_columns_holds() {
    crate::account_servers::partial_grants_hold("MARIADB");
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_history_and_sequences_are_accounted_for() {
    use crate::account_servers::audit;
    let with = |more: &str| {
        let table =
            "create table t (id int primary key default nextval(s), v int) with system versioning";
        mysql_on(
            "MARIADB",
            &format!("create sequence s; {table}; insert into t values (5, 1); {more}"),
        )
    };
    let target = with("alter sequence s nocache; do setval(s, 5)");
    audit(&target, &with("do nextval(s)"), "")
        .holds(&["types"])
        .says("NOCACHE");
    let source = with("update t set v = 2; update t set v = 1");
    assert_eq!(
        audit(&source, &target, "")
            .holds(&["records"])
            .objects("unread"),
        ["t@history"]
    );
    audit(
        &source,
        &target,
        "unchecked = { tables = ['*@history'], why = 'x' }",
    )
    .holds(&[]);
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_takes_repair_scripts() {
    crate::repair::assert_random_damage_is_repaired("MARIADB");
    crate::repair::assert_failed_scripts_change_nothing(&["MARIADB"]);
}

#[test]
#[ignore = "needs dlt"]
fn a_dlt_load_passes_from_init_and_holds_when_it_is_damaged() {
    let order = |number: i32| {
        let item = |line: i32| {
            doc! { "sku": format!("s{line}"), "unit-price": 1.5 * f64::from(line), "tags": ["a", "b"],
            "parts": [{ "name": "p", "sizes": [line, number] }, { "name": "q", "sizes": [] }] }
        };
        doc! { "_id": ObjectId::new(), "placedAt": DateTime::from_millis(1_700_000_000_123),
        "shipTo": { "city": "Oslo", "zip": number }, "note": null, "grid": [[1, 2], [3]],
        "items": Vec::from_iter((0..number % 4).map(item)) }
    };
    let source = mongo(&[
        ("orders", (0..40).map(order).collect()),
        ("Customers", vec![doc! { "_id": 1, "name": "Ann" }]),
    ]);
    let (target, work) = (postgres(""), Work::new().with("PGPASSWORD", PASSWORD));
    let load = || {
        let folder = work.path("dlt");
        let script = shipped("tests/dlt_load.py");
        let python = shipped("target/python/dlt/bin/python");
        migrate(
            &python,
            &[&script, &source, &target, folder.to_str().unwrap()],
        );
    };
    load();
    work.call(&[
        "reconcile",
        "init",
        "--source",
        &source,
        "--target",
        &target,
    ])
    .exits(0);
    let config = work.read("reconcile.toml");
    assert!(!config.contains("To settle"), "{config}");
    work.audit(&[]).holds(&[]);

    // Two equal parts change places, and take their sizes along.
    let swap = "update shop.orders__items__parts set _dlt_list_idx = 1 - _dlt_list_idx,
                name = case name when 'p' then 'q' else 'p' end";
    postgres_run(&target, swap);
    let table = work.run(&[]).exits(1).table("orders__items__parts__sizes");
    assert_eq!(table["counts"]["missing"], 120);
    postgres_run(&target, swap);

    postgres_run(
        &target,
        "create table shop.twice as table shop.orders__items;
         insert into shop.twice table shop.orders__items;
         drop table shop.orders__items; alter table shop.twice rename to orders__items",
    );
    work.audit(&[]).holds(&["records"]).says("loaded twice");
    load();
    work.audit(&[]).holds(&["records"]);
}
