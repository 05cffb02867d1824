//! SQLite and DuckDB files.

use crate::work::{Work, items};

pub fn sqlite(work: &Work, name: &str, sql: &str) {
    rusqlite::Connection::open(work.path(name))
        .unwrap()
        .execute_batch(sql)
        .unwrap();
}

pub fn duckdb(work: &Work, name: &str, sql: &str) {
    duckdb::Connection::open(work.path(name))
        .unwrap()
        .execute_batch(sql)
        .unwrap();
}

#[test]
fn sqlite_and_duckdb_files_pair_by_name_and_stay_as_they_are() {
    let work = Work::new();
    sqlite(
        &work,
        "old.db",
        "create table Orders (Id integer primary key autoincrement, Price decimal(9,2), At datetime, Paid boolean, Scan blob);
         insert into Orders values (1, 10.05, '2026-03-09 08:30:00', 1, x'00ff'), (2, 3, null, 0, x'');
         create view Recent as select 1",
    );
    duckdb(
        &work,
        "new.db",
        r#"create table orders (id int primary key, price decimal(9,2), "at" timestamp, paid bool, scan blob);
          insert into orders values (1, 10.05, '2026-03-09 08:30', true, '\x00\xff'), (2, 3, null, false, null)"#,
    );
    let bytes = || ["old.db", "new.db"].map(|name| std::fs::read(work.path(name)).unwrap());
    let before = bytes();
    work.between("old.db", "new.db").finds(&["value 2 Scan"]);
    work.config("new.db", "old.db", "")
        .audit(&[])
        .holds(&["values"]);
    work.config(
        "old.db",
        "new.db",
        "[tables.orders]\nsource_query = 'select 1); delete from Orders; select (1'",
    )
    .run(&[])
    .exits(2);
    work.between("old.db", "./old.db").refuses(&["same object"]);
    assert!(bytes() == before);
}

#[test]
fn each_sqlite_cell_keeps_its_own_type() {
    let work = Work::new();
    let table = |cells: &str| {
        format!("create table t (id integer primary key, n int, any); insert into t values {cells}")
    };
    sqlite(
        &work,
        "a",
        &table(
            "(1, 'n/a', 9007199254740993), (2, 1.5, x'61'), (3, 7, cast(x'ff' as text)), (4, 0.1, 2)",
        ),
    );
    sqlite(
        &work,
        "b",
        &table(
            "(1, 0, 9007199254740992.0), (2, 1, 'b'), (3, 7, cast(x'fe' as text)), (4, 0.1, 2.0)",
        ),
    );
    work.between("a", "b").finds(&[
        "value 1 n",
        "value 1 any",
        "value 2 n",
        "value 2 any",
        "value 3 any",
    ]);
}

#[test]
fn duckdb_types_that_arrow_would_change_are_kept() {
    let cells = [
        [
            "uhugeint",
            "340282366920938463463374607431768211455",
            "340282366920938463463374607431768211454",
        ],
        ["timetz", "10:00:00+02", "10:00:00+03"],
        ["timetz[]", "['10:00:00+02']", "['10:00:00+03']"],
        ["interval", "1 mon", "30 days"],
        [
            "timestamp_ns",
            "2026-01-01T00:00:00.000000001",
            "2026-01-01",
        ],
        ["json", "[9007199254740993]", "[9007199254740992]"],
        [
            "uuid",
            "ffffffff-0000-0000-0000-000000000001",
            "ffffffff-0000-0000-0000-000000000002",
        ],
        ["bit", "010", "10"],
        ["enum('a', 'b')", "a", "b"],
        ["struct(a int[])", "{\"a\":[1]}", "{\"a\":[2]}"],
    ];
    let work = Work::new();
    for (name, choice) in [("a", 1), ("b", 2), ("c", 1)] {
        let cell = |(index, cell): (usize, &[&str; 3])| {
            format!(", $${}$$::{} as c{index}", cell[choice], cell[0])
        };
        duckdb(
            &work,
            name,
            &format!(
                "create table t as select 1 as id{}",
                cells.iter().enumerate().map(cell).collect::<String>()
            ),
        );
    }
    work.config("a", "c", "[tables.t]\nkey = ['id']")
        .run(&[])
        .finds(&[]);
    let table = work
        .config("a", "b", "[tables.t]\nkey = ['id']")
        .run(&[])
        .table("t");
    let shown: Vec<_> = items(&table["findings"])
        .map(|finding| finding["source"].as_str().unwrap())
        .collect();
    assert_eq!(shown, cells.map(|cell| cell[1]));
}

#[test]
fn a_note_names_the_type_of_a_key_that_is_spelled_differently() {
    let work = Work::new();
    let id = "'003396e63c1748ca88fccfce2a4b6d52'";
    sqlite(
        &work,
        "old.db",
        &format!("create table t (id char(32) primary key); insert into t values ({id})"),
    );
    duckdb(
        &work,
        "new.db",
        &format!("create table t (id uuid primary key); insert into t values ({id})"),
    );
    work.between("old.db", "new.db")
        .exits(1)
        .says("The source's id is text")
        .says("declare type = ");
    work.config("old.db", "new.db", "[tables.t]\ncolumns.id.type = 'uuid'")
        .run(&[])
        .finds(&[]);
}

#[test]
fn redaction_follows_a_foreign_key() {
    let tables = |reference: &str, email: &str| {
        format!(
            "create table people (email text primary key); insert into people values ('secret-1'), ('secret-2');
             create table orders (id int primary key, buyer text references {reference});
             insert into orders values (1, '{email}')"
        )
    };
    for create in [sqlite, duckdb] {
        for reference in ["people (email)", "PEOPLE (EMAIL)", "people"] {
            let work = Work::new();
            create(&work, "old.db", &tables(reference, "secret-1"));
            create(&work, "new.db", &tables(reference, "secret-2"));
            work.config(
                "old.db",
                "new.db",
                "[tables.people]\ncolumns.email.redact = true\n[tables.orders]",
            );
            let ran = work.run(&[]).finds(&["value 1 buyer"]);
            assert!(!ran.out.contains("secret-"), "{}", ran.out);
        }
    }
}

#[test]
fn sqlite_in_wal_mode_gets_no_neighbours_and_loses_no_committed_row() {
    let work = Work::new();
    work.write("t.csv", "id\n1\n").write("a?%/keep", "");
    let path = work.path("a?%/app.db");
    let open = || rusqlite::Connection::open(&path).unwrap();
    open().execute_batch("pragma journal_mode = wal; create table t (id int primary key); insert into t values (1)").unwrap();
    work.between("a?%/app.db", "t.csv").finds(&[]);
    assert_eq!(work.path("a?%").read_dir().unwrap().count(), 2);
    // While its writer is open, this row is only in the log.
    let writer = open();
    writer.execute_batch("insert into t values (2)").unwrap();
    std::os::unix::fs::symlink(&path, work.path("link.db")).unwrap();
    work.between("link.db", "t.csv").finds(&["missing 2"]);
    for name in ["app.db", "app.db-wal"] {
        work.write(
            &format!("copy/{name}"),
            std::fs::read(work.path("a?%").join(name)).unwrap(),
        );
    }
    work.between("copy/app.db", "t.csv").finds(&["missing 2"]);
    assert_eq!(work.path("copy").read_dir().unwrap().count(), 2);
    std::fs::hard_link(&path, work.path("hard.db")).unwrap();
    work.between("hard.db", "t.csv").refuses(&["another name"]);
}
