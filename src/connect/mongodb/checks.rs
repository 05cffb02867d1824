//! What the audit asks of the server itself: its own counts, and hard values sent back.

use mongodb::bson::{self, Bson, Document, doc};

use crate::connect::documents::{Path, Route, Step};
use crate::value::{Value, moment, number};

/// The member `name` of `input` if that is an object. A plain field path would also look inside arrays.
fn member(input: Bson, name: &str) -> Bson {
    // `$getField` is not in servers before 5.0, so it is used only where a field path cannot say the name.
    let plain = !name.is_empty() && !name.contains('.') && !name.starts_with('$');
    let field = if plain {
        Bson::from(format!("$$outer.{name}"))
    } else {
        doc! { "$getField": { "field": { "$literal": name }, "input": "$$outer" } }.into()
    };
    doc! { "$let": { "vars": { "outer": input }, "in": { "$cond": [{ "$eq": [{ "$type": "$$outer" }, "object"] }, field, Bson::Null] } } }.into()
}

/// A pipeline that gives `rows`, and `c0`, `c1`, … for how often each path is neither null nor absent.
pub fn counting(each: &Route, paths: &[&Path]) -> Vec<Document> {
    let element = |level: usize| {
        Bson::from(if each.levels() == 0 {
            "$$ROOT".to_owned()
        } else {
            format!("$l{level}")
        })
    };
    let mut pipeline =
        Vec::from_iter((each.levels() > 0).then(|| doc! { "$project": { "l0": "$$ROOT" } }));
    let (mut level, mut place) = (0, element(0));
    for step in &each.0 {
        if let Step::Member(name) = step {
            place = member(place, name);
            continue;
        }
        level += 1;
        let array = doc! { "$let": { "vars": { "found": place }, "in": { "$cond": [{ "$isArray": "$$found" }, "$$found", []] } } };
        pipeline.extend([
            doc! { "$addFields": { format!("l{level}"): array } },
            doc! { "$unwind": element(level) },
        ]);
        place = element(level);
    }
    let mut group = doc! { "_id": Bson::Null, "rows": { "$sum": 1 } };
    for (index, path) in paths.iter().enumerate() {
        let value = match &path.members[..] {
            _ if path.position => Bson::Int32(0),
            [name]
                if each.levels() == 0
                    && name.chars().all(|c| c.is_alphanumeric() || c == '_')
                    && !name.is_empty() =>
            {
                format!("${name}").into()
            }
            members => members
                .iter()
                .fold(element(path.level), |outer, name| member(outer, name)),
        };
        group.insert(
            format!("c{index}"),
            doc! { "$sum": { "$cond": [{ "$in": [{ "$type": value }, ["null", "missing"]] }, 0, 1] } },
        );
    }
    pipeline.push(doc! { "$group": group });
    pipeline
}

/// Each as the driver encodes it, and as it must be read.
pub fn hard_values() -> Vec<(Bson, Value)> {
    let decimal = |text: &str| {
        Some((
            Bson::Decimal128(text.parse().ok()?),
            Value::Number(number::parse(text)?),
        ))
    };
    let date = |millis: i64| {
        (
            bson::DateTime::from_millis(millis).into(),
            Value::Instant(i128::from(millis) * moment::MILLISECOND),
        )
    };
    let binary = |subtype, bytes: &[u8]| {
        Bson::Binary(bson::Binary {
            subtype,
            bytes: bytes.to_vec(),
        })
    };
    let mut values = vec![
        (i32::MIN.into(), Value::integer(i32::MIN)),
        (i64::MAX.into(), Value::integer(i64::MAX)),
        (true.into(), Value::Boolean(true)),
        (Bson::Null, Value::Null),
        (
            bson::oid::ObjectId::from_bytes([0xf0; 12]).into(),
            Value::ObjectId([0xf0; 12]),
        ),
        (
            binary(bson::spec::BinarySubtype::Generic, &[0, 0xff]),
            Value::Binary(vec![0, 0xff]),
        ),
        (
            binary(bson::spec::BinarySubtype::Uuid, &0xff01u128.to_be_bytes()),
            Value::Uuid(0xff01),
        ),
        (
            bson::bson!([{ "a": null }, []]),
            Value::Array(vec![
                Value::Object(vec![("a".to_owned(), Value::Null)]),
                Value::Array(Vec::new()),
            ]),
        ),
    ];
    values.extend(
        [0.1 + 0.2, f64::MAX, 5e-324, f64::NAN].map(|float| (float.into(), Value::Float(float))),
    );
    values.extend(["", " a\0e\u{301}🙂\r\n "].map(|text| (text.into(), Value::text(text))));
    values.extend([-1, 253_402_300_799_999].map(date));
    values.extend(
        ["-1234567890123456789012345678.901234", "1E+6000", "0.10"]
            .into_iter()
            .filter_map(decimal),
    );
    values
}
