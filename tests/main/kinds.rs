//! Each kind that can be planted is named as the cause when it is found in real rows.

use proofload::internals::base::Sides;
use proofload::internals::compare::{Mode, Purpose};
use proofload::internals::connect::Column;
use proofload::internals::kinds::{Context, Family, Kind, Make, catalogue};
use proofload::internals::run::judge;
use proofload::internals::value::{Leeway, Spelling, Type, Value, read};

use crate::memory::{Memory, engine, load};
use crate::work::Work;

const ZONED: Type = Type::Timestamp {
    digits: None,
    zoned: true,
};

fn values(of_type: &Type, texts: &[&str]) -> Vec<Value> {
    texts
        .iter()
        .map(|text| read(text, of_type, Spelling::Cell).unwrap())
        .chain([Value::Null])
        .collect()
}

/// The type of a column that the kind suits, and values on some of which it shows.
fn column_for(kind: &Kind) -> (Type, Vec<Value>) {
    let (of_type, texts): (Type, &[&str]) = match (kind.family, kind.name) {
        (_, "through-double") => (
            Type::Decimal(None),
            &["12345678901234567.891", "0.123456789012345678912"],
        ),
        (_, "through-float32") => (
            Type::Decimal(None),
            &["1234567.891", "0.1234567891", "98765432.15"],
        ),
        (_, "nan-lost" | "infinity-lost") => (Type::Float, &["NaN", "Infinity", "1.5"]),
        (_, "off-by-one" | "wrap-32-bit" | "wrap-unsigned" | "clamped") => {
            (Type::WHOLE, &["5", "-7", "70000", "-90000", "5000000000"])
        }
        (Family::Number | Family::Any, _) => (
            Type::Decimal(None),
            &[
                "10.0049",
                "-37.1268",
                "2718.9951",
                "541.5555",
                "0.0000",
                "-1.0000",
            ],
        ),
        (_, "month-to-days") => (Type::Interval, &["2 mons 3 days", "1 year"]),
        (Family::Time, _) => (
            ZONED,
            &[
                "2026-03-04 10:11:12.345678Z",
                "2025-07-01 23:20:00.000912Z",
                "2024-11-09 15:45:59.999999Z",
                "infinity",
            ],
        ),
        (Family::Text, _) => (
            Type::Text {
                length: Some(24),
                padded: false,
            },
            &[
                " Zoë ",
                "Åsa 😀",
                "one\r\ntwo",
                "three\nfour",
                "a  b\u{a0}c",
                "it's \"x\"",
                "C:\\dir",
                "555-01.2/3",
                "0070",
                "",
                "NULL",
                "twenty-four letters long",
            ],
        ),
        (Family::Boolean, _) => (Type::Boolean, &["true", "false"]),
        (Family::Binary, _) => (Type::Binary, &["\\xff00fe", "\\x610062"]),
        (Family::Uuid, _) => (
            Type::Uuid,
            &[
                "00112233-4455-6677-8899-aabbccddeeff",
                "f47ac10b-58cc-4372-a567-0e02b2c3d479",
            ],
        ),
        (Family::Json, _) => (
            Type::Json,
            &[
                r#"{"a": 12345678901234567891, "b": null}"#,
                r#"{"c": [2.5]}"#,
            ],
        ),
        (Family::Array, _) => (
            Type::Array(Box::new(Type::WHOLE)),
            &["[1, 1, 2]", "[3, 4, 5]", "[]"],
        ),
        _ => {
            let mixed = [
                Value::Boolean(true),
                Value::integer(17),
                Value::Date(20_000),
                Value::Null,
                Value::Absent,
            ];
            return (Type::Any, mixed.into());
        }
    };
    let values = values(&of_type, texts);
    (of_type, values)
}

#[test]
fn every_change_to_a_cell_is_named_by_the_kind_that_planted_it() {
    let engine = engine(None);
    let (mut planted, mut misnamed) = (0, Vec::new());
    for kind in catalogue().filter(|kind| !kind.variant && kind.family != Family::Reference) {
        let Make::Change(change) = kind.make else {
            continue;
        };
        let (of_type, values) = column_for(kind);
        let mut rows = Sides::<Vec<Vec<Value>>>::default();
        for (id, value) in values.iter().enumerate() {
            let next_column = Value::integer(900_000 + 7919 * (id * id) as u64);
            let context = Context {
                value_type: &of_type,
                step: "0.0001".parse().unwrap(),
                tick: 1000,
                leeway: &Leeway::default(),
                day_zone: chrono_tz::UTC,
                tolerance: None,
                other_rows: if value.is_null() && kind.name == "null-to-value" {
                    &values
                } else {
                    &values[id + 1..]
                },
                next_column: Some(&next_column),
                referable: &[],
                documents: of_type == Type::Any,
            };
            let changed = change(value, &context).unwrap_or(value.clone());
            rows.source.push(vec![
                Value::integer(id as u64),
                value.clone(),
                next_column.clone(),
            ]);
            rows.target
                .push(vec![Value::integer(id as u64), changed, next_column]);
        }
        // The target's type has no limit, so that it holds whatever was planted.
        let stored_as = if of_type == Type::Any {
            Type::Any
        } else {
            of_type.opened()
        };
        let columns = vec![
            Column::new("id", Type::BIGINT),
            Column::new("v", stored_as),
            Column::new("w", Type::BIGINT),
        ];
        let sides = rows.map(|rows| Memory {
            is_documents: of_type == Type::Any,
            ..Memory::new(columns.clone(), rows)
        });
        let table = load(&engine, sides, "[tables.t]\nkey = ['id']", Purpose::Compare).unwrap();
        let result = judge(&table, Mode::Settings, None).unwrap();
        let names: Vec<_> = result
            .causes
            .iter()
            .map(|cause| (&*cause.name.kind, cause.name.summary.clone()))
            .collect();
        if names.first().map(|(name, _)| *name) != Some(kind.name) {
            misnamed.push(format!("{}: {names:?}", kind.name));
        }
        planted += 1;
    }
    assert!(misnamed.is_empty(), "{}", misnamed.join("\n"));
    assert!(planted > 80);
}

#[test]
fn lost_added_repeated_and_renumbered_rows_are_named() {
    let source = "id,name\n1,Anna Berg\n2,Bo Lindqvist\n3,Cecilia Holm\n";
    let target = "id,name\n1,Anna Berg\n1,Anna Berg\n30,Cecilia Holm\n4,Dag Ekman\n";
    let ran = Work::table(source, target, "").run(&[]);
    assert_eq!(
        ran.causes("t"),
        [
            "key-changed 2",
            "row-duplicated 1",
            "row-extra 1",
            "row-missing 1"
        ]
    );
}

#[test]
fn references_are_named_by_what_they_point_to() {
    let work = Work::table(
        "id,city\n1,Oslo\n2,Bergen\n3,Oslo\n4,Bergen\n",
        "id,city\n1,\n2,10\n3,99\n4,20\n",
        "columns.city.target_lookup = { from = 'cities', match = 'id', take = 'name' }",
    );
    work.write("b/cities.csv", "id,name\n10,Oslo\n20,Bergen\n");
    assert_eq!(
        work.run(&[]).causes("t"),
        [
            "reference-nulled city 1",
            "reference-to-nothing city 1",
            "reference-to-other-row city 1"
        ]
    );
}

#[test]
fn embedded_rows_are_named_as_children() {
    let work = Work::new();
    work.write("a/t.csv", "id,parent\n1,7\n2,7\n3,8\n4,8\n")
        .write(
            "b/t.jsonl",
            r#"{"_id": 7, "items": [{"id": 1}, {"id": 1}, {"id": 3}, {"id": 5}, {"id": 2}]}"#,
        )
        .config(
            "a",
            "b",
            "[tables.t]\nkey = ['id']\ntarget_each = 'items[]'\ncolumns.parent.target = '$._id'",
        );
    assert_eq!(
        work.run(&[]).causes("t"),
        [
            "child-omitted 1",
            "child-repeated 1",
            "child-under-wrong-parent parent 1",
            "stale-child 1"
        ]
    );
}
