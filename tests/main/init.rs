//! `reconcile init`

use mongodb::bson::{doc, oid::ObjectId};

use crate::servers::{PASSWORD, mongo, mysql, postgres, postgres_run};
use crate::work::{Work, shipped};

/// The folder in which `init` has run, and the config that it wrote.
fn init(work: Work, source: &str, target: &str) -> (Work, String) {
    work.call(&["reconcile", "init", "--source", source, "--target", target])
        .exits(0);
    let config = work.read("reconcile.toml");
    assert!(!config.contains(PASSWORD), "{config}");
    (
        work.with("PGPASSWORD", PASSWORD)
            .with("MYSQL_PWD", PASSWORD),
        config,
    )
}

#[test]
fn csv_columns_get_types_and_a_key_but_codes_stay_text() {
    let work = Work::new();
    work.write(
        "a/Order Lines.csv",
        "order_no,line,price,zip,version,at\n1,1,1.50,01234,1.10,2026-01-01T00:00:00Z\n1,2,2.00,99999,1.2,\n",
    );
    work.write(
        "b/order-line.csv",
        "Order_No,line,price,zip,version,at\n1,1,1.5,1234,1.1,2026-01-01 01:00:00+01\n1,2,2,99999,1.2,\n",
    );
    let (work, config) = init(work, "a", "b");
    insta::assert_snapshot!(config);
    work.run(&[]).finds(&["value 1,1 zip", "value 1,1 version"]);
}

#[test]
fn what_cannot_be_paired_is_listed_and_still_holds() {
    let work = Work::new();
    work.write("a/t.csv", "id,old\n1,a\n")
        .write("a/gone.csv", "id\n1\n")
        .write("b/t.csv", "id,new\n1,a\n");
    let (work, config) = init(work, "a", "b");
    let top = config.split("source =").next().unwrap();
    assert!(
        ["gone", "only the source has old", "only the target has new"]
            .iter()
            .all(|words| top.contains(words)),
        "{top}"
    );
    work.run(&[]).finds(&["schema", "schema old", "schema new"]);
}

#[test]
fn a_narrowed_type_is_agreed_only_by_a_person() {
    let source = mysql(
        "create table OrderItems (ItemId int primary key, UnitPrice decimal(9,4)); insert into OrderItems values (1, 1.005)",
    );
    let target = postgres(
        "create table order_items (item_id int primary key, unit_price numeric(9,2)); insert into order_items values (1, 1.01)",
    );
    let (work, config) = init(Work::new(), &source, &target);
    work.audit(&[]).holds(&["values", "types"]);
    let uncommented = config.replace("# columns.", "columns.");
    work.write("reconcile.toml", &uncommented)
        .run(&[])
        .refuses(&["why"]);
    work.write(
        "reconcile.toml",
        uncommented.replace("why = \"\"", "why = \"Cents\""),
    )
    .audit(&[])
    .holds(&[]);
}

#[test]
fn arrays_find_their_tables_in_both_directions() {
    let (tables, documents) = (
        shipped("fixtures/libraries/tables"),
        shipped("fixtures/libraries/documents"),
    );
    assert!(
        init(Work::new(), &documents, &tables)
            .1
            .contains("source_each = \"branches[].holdings[]\"")
    );
    assert!(
        init(Work::new(), &tables, &documents)
            .1
            .contains("target_each = \"branches[].holdings[]\"")
    );
}

#[test]
fn foreign_keys_become_lookups() {
    let [genre, band] = ["66aa00000000000000000001", "66bb00000000000000000001"]
        .map(|hex| ObjectId::parse_str(hex).unwrap());
    let source = mongo(&[
        ("genres", vec![doc! {"_id": genre, "name": "dub"}]),
        (
            "bands",
            vec![
                doc! {"_id": band, "home": {"city": "Leeds"}, "tags": ["a"], "albums": [{"title": "One", "genreId": genre}]},
            ],
        ),
    ]);
    let target = postgres(&format!(
        "create table genres (id serial primary key, legacy_id text, name text);
         create table bands (id serial primary key, legacy_id text, city text);
         create table band_tags (band_id int references bands, tag text);
         create table albums (id serial primary key, band_id int references bands, title text, genre_id int references genres);
         insert into genres values (5, '{genre}', 'dub'); insert into bands values (6, '{band}', 'Leeds');
         insert into band_tags values (6, 'a'); insert into albums values (7, 6, 'One', 5)"
    ));
    let (work, _) = init(Work::new(), &source, &target);
    work.run(&[]).finds(&[]);
    postgres_run(&target, "update albums set genre_id = null");
    work.run(&[]).exits(1);
}

#[test]
fn a_config_in_another_folder_finds_its_files() {
    let work = Work::new();
    work.write("a/t.csv", "id\n1\n").write("b/t.csv", "id\n1\n");
    let arguments = [
        "reconcile",
        "init",
        "--source",
        "a",
        "--target",
        "b",
        "--out",
        "configs/new.toml",
    ];
    work.call(&arguments).exits(0);
    work.run(&["--config", "configs/new.toml"]).finds(&[]);
    work.call(&arguments).refuses(&["never overwritten"]);
}
