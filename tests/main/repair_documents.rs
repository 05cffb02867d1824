//! Repair scripts for MongoDB, applied with `mongosh`. `make test-migrators` gets that.

use std::process::Command;

use mongodb::bson::{
    Binary, Bson, DateTime, Decimal128, Document, Regex, doc, spec::BinarySubtype,
};

use crate::servers::{announced, fresh_name, mongo, mongo_database};
use crate::work::{Work, shipped, wait_until};

fn mongosh(work: &Work, url: &str) -> Result<(), String> {
    let output = Command::new(shipped("target/mongosh/node_modules/.bin/mongosh"))
        .args(["--quiet", "--norc", url])
        .arg(work.path("fix.js"))
        .env("HOME", work.path(""))
        .env("TZ", "Asia/Kathmandu")
        .output()
        .unwrap();
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

fn repair(work: &Work) -> crate::work::Ran {
    work.call(&["reconcile", "repair", "--out", "fix.js", "--delete-extra"])
        .exits(0)
}

fn documents(url: &str) -> Vec<Document> {
    let collection = mongo_database(url).collection::<Document>("t");
    collection
        .find(doc! {})
        .sort(doc! { "_id": 1 })
        .run()
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn hard_values() -> Vec<Bson> {
    vec![
        Bson::Null,
        Bson::Int32(7),
        Bson::Int64(i64::MAX),
        Bson::Double(3.0),
        Bson::Double(f64::INFINITY),
        "0.10".parse::<Decimal128>().unwrap().into(),
        "\"); db.dropDatabase(); //\u{2028}\0 \u{1f600}".into(),
        DateTime::from_millis(-62_135_596_800_001).into(),
        Binary {
            subtype: BinarySubtype::UuidOld,
            bytes: vec![9; 16],
        }
        .into(),
        Regex {
            pattern: "a b".try_into().unwrap(),
            options: "x".try_into().unwrap(),
        }
        .into(),
        doc! { "b": { "c": 1_i64, "d": [] }, "e": true }.into(),
        doc! { "b": {} }.into(),
        vec![Bson::Int64(1), doc! { "x": 2.0 }.into()].into(),
    ]
}

#[test]
#[ignore = "needs mongosh"]
fn a_damaged_collection_passes_after_its_script() {
    let (mut random, values) = (fastrand::Rng::with_seed(16), hard_values());
    let mut document = |id: i32| {
        let mut document = doc! { "_id": id };
        for name in ["a", "z"] {
            if let Some(value) = values.get(random.usize(..=values.len())) {
                document.insert(name, value.clone());
            }
        }
        document
    };
    let source = mongo(&[("t", (0..200).map(&mut document).collect())]);
    let target = mongo(&[("t", (30..230).map(&mut document).collect())]);
    let work = Work::new();
    work.config(&source, &target, "");
    assert!(
        !repair(&work)
            .says("30 inserts")
            .out
            .contains("Not repaired")
    );
    mongosh(&work, &target).unwrap();
    work.audit(&[]).holds(&[]);
    // Each value has kept its very type.
    assert_eq!(documents(&source), documents(&target));
    assert!(
        mongosh(&work, &target)
            .unwrap_err()
            .contains("no longer as it was seen")
    );
}

#[test]
#[ignore = "needs mongosh"]
fn a_script_is_one_transaction_and_leaves_what_is_not_its_business() {
    let host = announced("MONGODB_ONE");
    let admin = mongo_database(&format!("mongodb://{host}/admin?directConnection=true"));
    let members = doc! { "_id": "one", "members": [{ "_id": 0, "host": &host }] };
    admin
        .run_command(doc! { "replSetInitiate": members })
        .run()
        .unwrap();
    let target = format!("mongodb://{host}/{}", fresh_name());
    let database = mongo_database(&target);
    let before = [
        doc! { "_id": 1, "v": "old", "known": 1, "loaded": 5 },
        doc! { "_id": 4, "v": "taken" },
    ];
    wait_until(|| {
        database
            .collection::<Document>("t")
            .insert_many(&before)
            .run()
            .is_ok()
    });
    let index = doc! { "key": { "v": 1 }, "name": "v", "unique": true };
    database
        .run_command(doc! { "createIndexes": "t", "indexes": [index] })
        .run()
        .unwrap();

    let source = mongo(&[(
        "t",
        vec![
            doc! { "_id": 1, "v": "new", "known": 2 },
            doc! { "_id": 2, "v": "taken" },
            doc! { "_id": 3, "o": { "2": 0, "1": 0 } },
        ],
    )]);
    let work = Work::new();
    work.config(
        &source,
        &target,
        "accepted = 'accepted.jsonl'\n[tables.t]\nignore = ['loaded']",
    );
    work.call(&[
        "reconcile",
        "accept",
        "--table",
        "t",
        "--column",
        "known",
        "--why",
        "x",
    ])
    .exits(0);
    repair(&work)
        .says("mongosh would not keep")
        .says("0 deletes");
    assert!(
        mongosh(&work, &target)
            .unwrap_err()
            .contains("duplicate key")
    );
    assert_eq!(documents(&target), before);

    database
        .run_command(doc! { "dropIndexes": "t", "index": "v" })
        .run()
        .unwrap();
    mongosh(&work, &target).unwrap();
    assert_eq!(
        documents(&target)[0],
        doc! { "_id": 1, "v": "new", "known": 1, "loaded": 5 }
    );
}

#[test]
fn a_document_is_not_written_if_other_sections_have_a_say_in_it() {
    let cards = vec![doc! { "i": 1, "pan": "SECRET" }];
    let source = mongo(&[("t", vec![doc! { "_id": 1, "name": "A", "cards": &cards }])]);
    let target = mongo(&[("t", vec![doc! { "_id": 1, "name": "B", "cards": &cards }])]);
    let work = Work::new();
    let config = "[tables.t]\n[tables.cards]\nsource = 't'\ntarget = 't'
                  source_each = 'cards[]'\ntarget_each = 'cards[]'\ncolumns.pan.redact = true";
    work.config(&source, &target, config);
    let script = |work: &Work| work.call(&["reconcile", "repair", "--out", "fix.js"]);
    script(&work).says("redacted");
    assert!(
        !std::fs::read_to_string(work.path("fix.js"))
            .unwrap_or_default()
            .contains("SECRET")
    );

    let people = vec![
        doc! { "_id": 1, "name": "A", "ssn": "1" },
        doc! { "_id": 2, "name": "B", "ssn": "2" },
    ];
    let source = mongo(&[("p", people)]);
    let target = mongo(&[
        ("names", vec![doc! { "_id": 1, "name": "A" }]),
        (
            "vault",
            vec![doc! { "_id": 1, "ssn": "1" }, doc! { "_id": 2, "ssn": "2" }],
        ),
    ]);
    let section = "source = 'p'\nsplit = true";
    let work = Work::new();
    work.config(
        &source,
        &target,
        &format!("[tables.names]\n{section}\n[tables.vault]\n{section}"),
    );
    script(&work).says("belong in another place");
}

#[test]
#[ignore = "needs mongosh"]
fn a_script_refuses_a_database_that_lacks_its_collections() {
    let source = mongo(&[("t", vec![doc! { "_id": 1 }, doc! { "_id": 2 }])]);
    let target = mongo(&[("t", vec![doc! { "_id": 1 }])]);
    let other = mongo(&[("u", vec![doc! { "_id": 1 }])]);
    let work = Work::new();
    work.config(&source, &target, "");
    repair(&work);
    assert!(mongosh(&work, &other).is_err());
    assert_eq!(documents(&other), []);
}
