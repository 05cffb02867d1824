//! Damaged input for the readers and parsers written here. Seeded, so that a failure repeats.
//! `PROOFLOAD_FUZZ_ROUNDS` makes a longer run of it.

use std::ops::ControlFlow;

use mongodb::bson::{self, Bson, doc};
use proofload::internals::connect::documents::{DocumentsBuilder, Encoding, Path, Route};
use proofload::internals::connect::{Content, open_file, scan_whole};
use proofload::internals::value::extended;
use proofload::internals::value::{Spelling, Type, json, read};

use crate::work::Work;

/// Gives `visit` damaged copies of the samples. `cost` divides the number of rounds.
pub fn damaged(samples: &[impl AsRef<[u8]>], cost: usize, mut visit: impl FnMut(&[u8])) {
    const MARKS: &[&[u8]] = &[
        b"\0",
        b"\xff\xff\xff\x7f",
        b"\xff\xff\xff\xff",
        b"\x80",
        b"\"",
        b"\\",
        b"`",
        b"[]",
        b".",
        b"\n",
        b"e999999999",
        b"99999999999999999999",
        b"-",
        "é".as_bytes(),
    ];
    let rounds =
        std::env::var("PROOFLOAD_FUZZ_ROUNDS").map_or(10_000, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..rounds / cost {
        let mut bytes = random.choice(samples).unwrap().as_ref().to_vec();
        for _ in 0..random.usize(1..4) {
            let (at, mark) = (random.usize(..=bytes.len()), *random.choice(MARKS).unwrap());
            let until = |length: usize| (at + length).min(bytes.len());
            let (end, new) = match random.u8(..5) {
                0 => (until(1), vec![random.u8(..)]),
                1 => (until(mark.len()), mark.to_vec()),
                2 => (at, mark.to_vec()),
                3 => (until(random.usize(..9)), Vec::new()),
                _ => (at, bytes[at..until(random.usize(..9))].to_vec()),
            };
            bytes.splice(at..end, new);
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| visit(&bytes)));
        assert!(outcome.is_ok(), "on {}", bytes.escape_ascii());
    }
}

fn damaged_text(samples: &[&str], mut visit: impl FnMut(&str)) {
    damaged(samples, 1, |bytes| visit(&String::from_utf8_lossy(bytes)));
}

#[test]
fn a_path_that_parses_is_spelled_back_to_itself() {
    let within = Route::parse_each("a[].b[]").unwrap();
    damaged_text(
        &[
            "a.b[].c[][]",
            "\"x.y\".\"\"\"\"[]",
            "^.^.code",
            "$.`a b`.c[12]",
            "@",
            "^.#",
        ],
        |text| {
            _ = (
                Path::parse(text, &within).map(|path| path.route(&within)),
                Route::parse_place(text, &within),
            );
            if let Ok(route) = Route::parse_each(text) {
                assert_eq!(Route::parse_each(&route.to_string()).unwrap(), route);
            }
        },
    );
}

#[test]
fn a_cell_that_reads_is_spelled_back_to_itself() {
    let samples = [
        "-12.50e3",
        "2026-03-09T23:59:45.123456789+05:45",
        "0044-03-15 BC",
        "-838:59:59.5",
        "P1Y2M3DT4.5S",
        "1 year -2 mons 3 days 04:05:06",
        "{1,NULL,\"a\"}",
        "\\x00ff",
        "[0:1]={1,2}",
        "0e33",
    ];
    let types: Vec<Type> = Type::NAMES
        .into_iter()
        .filter_map(Type::named)
        .chain([Type::Array(Box::new(Type::WHOLE))])
        .collect();
    damaged_text(&samples, |text| {
        for as_type in &types {
            if let Some(spelled) =
                read(text, as_type, Spelling::Cell).map(|value| value.to_string())
            {
                assert_eq!(
                    read(&spelled, as_type, Spelling::Cell).map(|value| value.to_string()),
                    Some(spelled),
                    "as {as_type}"
                );
            }
        }
    });
}

#[test]
fn extended_json_that_parses_is_spelled_back_to_itself() {
    let samples = [
        r#"{"a": {"$numberDecimal": "1.50E+3"}, "b": [{"$date": {"$numberLong": "-1"}}, {"$date": "2026-01-01T00:00:00.5Z"}]}"#,
        r#"{"a": {"$binary": {"base64": "AP8=", "subType": "04"}}, "b": {"$timestamp": {"t": 1, "i": 2}}, "c": 1e3}"#,
        r#"{"a": {"$regularExpression": {"pattern": "\u00e9", "options": "i"}}, "b": {"$oid": "66aa00000000000000000001"}}"#,
    ];
    damaged_text(&samples, |text| {
        _ = json::parse(text).map(|value| json::spell(&value));
        if let Ok(spelled) = extended::parse(text).map(|value| extended::spell(&value)) {
            assert_eq!(
                extended::spell(&extended::parse(&spelled).unwrap()),
                spelled
            );
        }
    });
}

#[test]
fn bson_that_is_taken_can_be_read() {
    let script = bson::JavaScriptCodeWithScope {
        code: "f".to_owned(),
        scope: doc! {"x": 1},
    };
    let bytes = bson::Binary {
        subtype: bson::spec::BinarySubtype::BinaryOld,
        bytes: vec![1; 16],
    };
    let document = doc! {"a": [1, 2i64, 0.5, null, {"b": "é"}], "c": Bson::Decimal128("1.5".parse().unwrap()), "d": script, "e": bytes, "f": bson::DateTime::MAX};
    damaged(&[document.to_vec().unwrap()], 2, |bytes| {
        let mut documents = DocumentsBuilder::new(Encoding::Bson);
        if documents.add_bson(bytes).is_ok() {
            documents
                .finish()
                .unwrap()
                .for_each(|document| {
                    assert!(!document.to_value().to_string().is_empty());
                    Ok(ControlFlow::Continue(()))
                })
                .unwrap();
        }
    });
}

#[test]
fn a_damaged_file_is_read_or_refused() {
    let (work, csv) = (Work::new(), "Title\nid;note\n1;\"a\"\"\r\nb\"\n2;\n");
    let parquet = crate::parquet::file(crate::parquet::plain_columns(), 2);
    for (name, sample) in [
        ("t.csv", csv.as_bytes()),
        ("t.json", br#"[{"a": "]"}, {"a": [1]}]"#),
        ("t.parquet", &parquet),
    ] {
        damaged(&[sample], 10, |bytes| {
            let Ok(table) = open_file(&work.write(name, bytes).path(name), &Default::default())
            else {
                return;
            };
            match &table.content {
                Content::Documents(collection) => _ = collection.documents(),
                Content::Rows(source) => {
                    _ = scan_whole(source.as_ref(), table.columns.len(), |row| {
                        assert_eq!(row.to_values().len(), table.columns.len());
                        Ok(())
                    })
                }
            }
        });
    }
}
