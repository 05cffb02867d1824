//! MongoDB, and real failures between it and PostgreSQL, against real servers.

use mongodb::IndexModel;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{self, Bson, Document, doc};
use mongodb::options::IndexOptions;
use serde_json::{Value as Json, json};

use crate::servers::{distant, mongo, mongo_database, postgres};
use crate::work::{Ran, Work, items, shipped};

fn fixture(path: &str) -> String {
    std::fs::read_to_string(shipped(&format!("fixtures/{path}"))).unwrap()
}

fn documents(lines: &str) -> Vec<Document> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// SQL that makes and fills a table from a fixture's CSV file.
fn loaded(folder: &str, table: &str, columns: &str) -> String {
    let cell = |cell: &str| {
        if cell.is_empty() {
            "null".to_owned()
        } else {
            format!("'{cell}'")
        }
    };
    let rows: Vec<String> = fixture(&format!("{folder}/tables/{table}.csv"))
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(cell).collect::<Vec<_>>().join(","))
        .collect();
    format!(
        "create table {table} ({columns}); insert into {table} values ({});",
        rows.join("),(")
    )
}

/// A shipped pack's config, on other locations.
fn with_config(pack: &str, source: &str, target: &str) -> Work {
    let (config, work) = (
        std::fs::read_to_string(shipped(&format!("testpacks/{pack}/reconcile.toml"))).unwrap(),
        Work::new(),
    );
    work.config(source, target, &config[config.find("[tables").unwrap()..]);
    work
}

pub fn libraries(before: &str, after: &str) -> Work {
    let collections = ["publishers", "libraries"].map(|name| {
        (
            name,
            documents(&fixture(&format!("libraries/documents/{name}.jsonl"))),
        )
    });
    let tables = [
        ("publishers", "id int primary key, mongo_id text, name text"),
        (
            "libraries",
            "id int primary key, name text, address_city text",
        ),
        ("branches", "code text primary key, library_id int"),
        (
            "holdings",
            "branch_code text, isbn text, copies int, publisher_id int",
        ),
    ];
    let sql = tables
        .map(|(table, columns)| loaded("libraries", table, columns))
        .concat();
    with_config(
        "nested-reference",
        &mongo(&collections),
        &postgres(&format!("{before}; {sql} {after}")),
    )
}

#[test]
fn a_foreign_key_of_nulls_two_arrays_deep() {
    libraries("", "")
        .run(&[])
        .finds(&[])
        .notes(&["1 of 4 references dangle", "as agreed"]);
    let ran = libraries("", "update holdings set publisher_id = null").run(&[]);
    let ran = ran.finds(&[
        "value R-1,0001 publisher_id",
        "value R-1,0002 publisher_id",
        "value H-1,0001 publisher_id",
    ]);
    ran.notes(&["1 of 4 references dangle", "Lost: 3 references"])
        .notes(&["publisher_id is NULL in every row of the target"]);
}

#[test]
fn rows_that_went_to_another_schema() {
    let in_app = |work: Work| {
        work.write(
            "reconcile.toml",
            work.read("reconcile.toml").replace(
                "[tables.branches]",
                "[tables.branches]\ntarget = 'app.branches'",
            ),
        )
        .run(&[])
    };
    in_app(libraries(
        "create schema app",
        "alter table branches set schema app",
    ))
    .finds(&[]);
    let astray = in_app(libraries(
        "create schema app",
        "create table app.branches (like branches)",
    ));
    astray
        .finds(&["missing H-1", "missing R-1", "missing R-2"])
        .notes(&["another schema holds rows: public.branches"]);
}

#[test]
fn rows_swallowed_by_a_unique_index() {
    let run = |slug: &str, index: Document, kept: i32| {
        let source = postgres(&format!(
            "create table t as select n as id, 'Road ' || n % 28446 as street, n / 28446 as unit {slug} from generate_series(0, 31151) n; alter table t add primary key (id)"
        ));
        let target = mongo(&[("t", (0..kept).map(|n| doc! { "_id": n, "street": format!("Road {}", n % 28_446), "unit": n / 28_446, "slug": format!("road-{}", n % 28_446) }).collect())]);
        let index = IndexModel::builder()
            .keys(index)
            .options(IndexOptions::builder().unique(true).build())
            .build();
        mongo_database(&target)
            .collection::<Document>("t")
            .create_index(index)
            .run()
            .unwrap();
        Work::new()
            .config(
                &source,
                &target,
                if slug.is_empty() {
                    "[tables.t]\nignore = ['slug']"
                } else {
                    "[tables.t]"
                },
            )
            .run(&[])
    };
    run("", doc! { "slug": 1, "unit": 1 }, 31_152).finds(&[]);
    run(", 'road-' || n % 28446 as slug", doc! { "slug": 1 }, 28_446)
        .exits(1)
        .notes(&["2,706 of the 2,706 missing rows", "slug_1"]);
    run("", doc! { "slug": 1 }, 28_446).exits(1).notes(&[
        "2,706 missing rows has a surviving twin in street.",
        "slug_1",
    ]);
}

fn bands(damage: impl Fn(&mut Json)) -> Ran {
    let mut all = Json::Array(
        fixture("bands/documents/bands.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    );
    damage(&mut all);
    let tables = [
        ("bands", "id int, name text, website text"),
        ("albums", "id int, band_id int, label text"),
        ("tracks", "id int, album_id int, title text"),
        ("genres", "band_id int, genre text"),
        ("gigs", "band_id int, town text"),
    ];
    let source = postgres(
        &tables
            .map(|(table, columns)| loaded("bands", table, columns))
            .concat(),
    );
    with_config(
        "embedded-children",
        &source,
        &mongo(&[(
            "bands",
            items(&all)
                .map(|each| bson::serialize_to_document(each).unwrap())
                .collect(),
        )]),
    )
    .run(&[])
}

#[test]
fn thirteen_faults_of_embedding() {
    const EMPTY: &str = "/0/albums/1/release/tracks";
    fn list<'a>(all: &'a mut Json, place: &str) -> &'a mut Vec<Json> {
        all.pointer_mut(place).unwrap().as_array_mut().unwrap()
    }

    fn copy(all: &mut Json, from: &str, to: &str) {
        let copied = all.pointer(from).unwrap().clone();
        list(all, to).push(copied);
    }

    fn shift(all: &mut Json, from: &str, to: &str) {
        let moved = list(all, from).pop().unwrap();
        list(all, to).push(moved);
    }
    bands(|_| {}).finds(&[]);
    let without_gigs = |all: &mut Json| {
        (0..2).for_each(|band| _ = all[band].as_object_mut().unwrap().remove("gigs"))
    };
    bands(without_gigs)
        .finds(&[
            "missing 1,Eastford",
            "missing 1,Eastford",
            "missing 2,Westbury",
        ])
        .notes(&["No document", "gigs[]"]);
    bands(|all| copy(all, "/0/albums/1", "/0/albums")).finds(&["duplicate 11"]);
    bands(|all| all[0]["albums"][0]["release"] = json!({ "label": "Tide" }))
        .finds(&["missing 100", "missing 101"]);
    bands(|all| all[1]["tracks"] = all[1]["albums"][0]["release"]["tracks"].clone())
        .finds(&["schema tracks"]);
    bands(|all| all[1]["genres"] = json!([{ "genre": "rock" }]))
        .finds(&["missing 2,rock", "extra 2,{\"genre\":\"rock\"}"]);
    bands(|all| all[1]["albums"] = json!([])).finds(&["missing 20", "missing 200"]);
    bands(|all| list(all, EMPTY).push(json!({ "id": 110, "title": "Cut" }))).finds(&["extra 110"]);
    let every_track = [
        "/0/albums/0/release/tracks/0",
        "/0/albums/0/release/tracks/1",
        "/1/albums/0/release/tracks/0",
    ];
    bands(|all| every_track.iter().for_each(|track| copy(all, track, EMPTY))).finds(&[
        "duplicate 100",
        "duplicate 101",
        "duplicate 200",
    ]);
    bands(|all| list(all, "").push(json!({ "_id": 3, "name": "Copper Owls" }))).finds(&["extra 3"]);
    bands(|all| all[1]["website"] = json!("owls.example"))
        .finds(&["value 2 website"])
        .blames(&["the source has NULL", "old value stays"]);
    bands(|all| shift(all, "/1/albums", "/0/albums"))
        .finds(&["value 20 band_id"])
        .notes(&["band_id", "another parent"]);
    bands(|all| copy(all, "/0/gigs/0", "/0/gigs")).finds(&["extra 1,Eastford"]);
    bands(|all| shift(all, "/0/albums/0/release/tracks", EMPTY))
        .finds(&["value 101 album_id"])
        .notes(&["album_id", "another parent"]);
}

/// Pairs that differ, with the Extended JSON of the first.
fn every_type() -> Vec<(Bson, Bson, &'static str)> {
    let binary = |subtype, byte| {
        Bson::Binary(bson::Binary {
            subtype,
            bytes: vec![byte; 16],
        })
    };
    let decimal = |text: &str| Bson::Decimal128(text.parse().unwrap());
    let regex = |options: &str| {
        serde_json::from_value(
            json!({ "$regularExpression": { "pattern": "a.", "options": options } }),
        )
        .unwrap()
    };
    let scoped = |x: i32| {
        Bson::JavaScriptCodeWithScope(bson::JavaScriptCodeWithScope {
            code: "x".to_owned(),
            scope: doc! { "x": x },
        })
    };
    let pointer = |name: &str| {
        serde_json::from_value(
            json!({ "$dbPointer": { "$ref": name, "$id": { "$oid": "a".repeat(24) } } }),
        )
        .unwrap()
    };
    vec![
        (0.1.into(), 0.1f64.next_up().into(), "0.1"),
        (
            f64::NAN.into(),
            f64::INFINITY.into(),
            r#"{"$numberDouble":"NaN"}"#,
        ),
        (
            i64::MAX.into(),
            (i64::MAX as f64).into(),
            "9223372036854775807",
        ),
        (
            decimal("-1.000000000000000000000000000000001E-6143"),
            decimal("-1E-6143"),
            r#"{"$numberDecimal":"-1.000000000000000000000000000000001E-6143"}"#,
        ),
        (
            decimal("-Infinity"),
            decimal("NaN"),
            r#"{"$numberDecimal":"-Infinity"}"#,
        ),
        ("a\0b".into(), "a".into(), r#""a\u0000b""#),
        (true.into(), 1.into(), "true"),
        (
            bson::DateTime::MIN.into(),
            bson::DateTime::from_millis(i64::MIN + 1).into(),
            r#"{"$date":{"$numberLong":"-9223372036854775808"}}"#,
        ),
        (
            bson::oid::ObjectId::from_bytes([0xaa; 12]).into(),
            "a".repeat(24).into(),
            r#"{"$oid":"aaaaaaaaaaaaaaaaaaaaaaaa"}"#,
        ),
        (
            binary(BinarySubtype::Uuid, 0),
            binary(BinarySubtype::UuidOld, 0),
            r#"{"$uuid":"00000000-0000-0000-0000-000000000000"}"#,
        ),
        (
            binary(BinarySubtype::Md5, 0),
            binary(BinarySubtype::Generic, 0),
            r#"{"$binary":{"base64":"AAAAAAAAAAAAAAAAAAAAAA==","subType":"05"}}"#,
        ),
        (
            bson::Timestamp {
                time: 1,
                increment: 2,
            }
            .into(),
            bson::Timestamp {
                time: 2,
                increment: 1,
            }
            .into(),
            r#"{"$timestamp":{"t":1,"i":2}}"#,
        ),
        (
            regex("im"),
            regex("i"),
            r#"{"$regularExpression":{"pattern":"a.","options":"im"}}"#,
        ),
        (
            Bson::JavaScriptCode("x".to_owned()),
            "x".into(),
            r#"{"$code":"x"}"#,
        ),
        (scoped(1), scoped(2), r#"{"$code":"x","$scope":{"x":1}}"#),
        (
            Bson::Symbol("x".to_owned()),
            "x".into(),
            r#"{"$symbol":"x"}"#,
        ),
        (
            pointer("a"),
            pointer("b"),
            r#"{"$dbPointer":{"$ref":"a","$id":{"$oid":"aaaaaaaaaaaaaaaaaaaaaaaa"}}}"#,
        ),
        (Bson::MinKey, Bson::MaxKey, r#"{"$minKey":1}"#),
        (Bson::Undefined, Bson::Null, r#"{"$undefined":true}"#),
        (bson::bson!([1, [2]]), bson::bson!([1, 2]), "[1,[2]]"),
    ]
}

pub fn of_every_type(first: bool) -> Vec<Document> {
    every_type()
        .into_iter()
        .zip(0..)
        .map(|((one, other, _), id)| doc! { "_id": id, "v": if first { one } else { other } })
        .collect()
}

#[test]
fn every_bson_type_is_kept_from_a_server_a_dump_and_extended_json() {
    let (url, work) = (mongo(&[("t", of_every_type(true))]), Work::new());
    assert_eq!(
        work.between(&url, &mongo(&[("t", of_every_type(false))]))
            .exits(1)
            .table("t")["counts"]["value"],
        every_type().len()
    );
    work.write(
        "t.jsonl",
        every_type()
            .iter()
            .enumerate()
            .map(|(id, (.., json))| format!("{{\"_id\":{id},\"v\":{json}}}\n"))
            .collect::<String>(),
    );
    work.between(&url, "t.jsonl").finds(&[]);
    let dump: Vec<u8> = of_every_type(true)
        .iter()
        .flat_map(|document| document.to_vec().unwrap())
        .collect();
    work.write("dump/t.bson", &dump)
        .write("dump/t.metadata.json", "{}")
        .between(&url, "dump")
        .finds(&[]);
    work.write("dump/t.bson", &dump[..dump.len() - 3])
        .between(&url, "dump")
        .refuses(&["t.bson: document 20", "cut short"]);
}

#[test]
fn an_empty_table_needs_no_collection_but_a_filled_one_does() {
    let (tables, target) = (
        "create table t (id int primary key); insert into t values (1); create table later (id int);",
        mongo(&[("t", vec![doc! { "_id": 1 }])]),
    );
    Work::new()
        .between(&postgres(tables), &target)
        .finds(&[])
        .notes(&["no collection"]);
    Work::new()
        .between(
            &postgres(&format!("{tables} insert into later values (1)")),
            &target,
        )
        .finds(&["schema"]);
    Work::new()
        .between(&target, &target.replace("127.0.0.1", "localhost"))
        .refuses(&["same object"]);
}

#[test]
fn a_collection_that_feeds_three_tables_is_read_once() {
    let work = libraries("", "");
    let database = mongo_database(work.read("reconcile.toml").split('\'').nth(1).unwrap());
    database.run_command(doc! { "profile": 2 }).run().unwrap();
    work.run(&[]).finds(&[]);
    let finds = |name: &str| {
        database
            .collection::<Document>("system.profile")
            .count_documents(doc! { "command.find": name })
            .run()
            .unwrap()
    };
    assert_eq!([finds("libraries"), finds("publishers")], [1, 1]);
}

/// 100 MB is enough to be read in ranges. The ids of other types lie before, between and after them.
#[test]
fn a_large_and_distant_collection_is_read_in_ranges_that_miss_no_id_of_any_type() {
    let odd_ids = [
        Bson::MinKey,
        Bson::Null,
        7.5.into(),
        "a".into(),
        true.into(),
    ];
    let padding = "x".repeat(5000);
    let large = (0..20_000).map(|n| doc! { "_id": n, "n": n, "padding": &padding });
    let odd = (odd_ids.iter().zip(20_000..)).map(|(id, n)| doc! { "_id": id, "n": n });
    let source = mongo(&[("t", large.chain(odd).collect())]);
    let rows: String = (1..20_005).map(|n| format!("{n}\n")).collect();
    let work = Work::new();
    work.write("b/t.csv", format!("n\n{rows}"));
    let config = "[tables.t]\nkey = ['n']\nignore = ['_id', 'padding']";
    let database = mongo_database(&source);
    database.run_command(doc! { "profile": 2 }).run().unwrap();
    work.config(&distant(&source), "b", config);
    work.run(&["--jobs", "3"]).finds(&["missing 0"]);
    let profile = database.collection::<Document>("system.profile");
    let ranges = profile.count_documents(doc! { "command.min": { "$exists": true } });

    let ranges = ranges.run().unwrap();
    assert!(ranges > 1, "{ranges}");
}
