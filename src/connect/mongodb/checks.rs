//! What the audit asks of the server itself: its own counts, and hard values sent back.

use mongodb::bson::{self, Bson, Document, doc};

use crate::connect::documents::{Path, Route, Step};
use crate::value::{Value, moment, number};

/// An expression for the member `name` of `input`, or for null if `input` is not an object.
///
/// A plain field path would also look inside arrays.
fn member(input: Bson, name: &str) -> Bson {
    // Servers before 5.0 have no `$getField`, so it is used only for a name that a field path
    // cannot spell.
    let fits_field_path = !name.is_empty() && !name.contains('.') && !name.starts_with('$');
    let field = if fits_field_path {
        Bson::from(format!("$$outer.{name}"))
    } else {
        doc! { "$getField": { "field": { "$literal": name }, "input": "$$outer" } }.into()
    };
    let is_object = doc! { "$eq": [{ "$type": "$$outer" }, "object"] };
    let field_or_null = doc! { "$cond": [is_object, field, Bson::Null] };
    doc! { "$let": { "vars": { "outer": input }, "in": field_or_null } }.into()
}

/// An expression for `input` if that is an array, and otherwise for an empty array.
fn array_or_empty(input: Bson) -> Document {
    let choice = doc! { "$cond": [{ "$isArray": "$$found" }, "$$found", []] };
    doc! { "$let": { "vars": { "found": input }, "in": choice } }
}

/// An expression for the element that encloses a row at `level`, where level 0 is the document.
///
/// Once arrays are unwound, the pipeline keeps these elements in the fields `l0`, `l1`, …
fn element(each: &Route, level: usize) -> Bson {
    if each.levels() == 0 {
        Bson::from("$$ROOT")
    } else {
        Bson::from(format!("$l{level}"))
    }
}

/// The stages that make one document of each array element that `each` leads to.
fn unwinding(each: &Route) -> Vec<Document> {
    let mut stages = Vec::new();
    if each.levels() > 0 {
        stages.push(doc! { "$project": { "l0": "$$ROOT" } });
    }
    let mut level = 0;
    let mut place = element(each, 0);
    for step in &each.0 {
        if let Step::Member(name) = step {
            place = member(place, name);
            continue;
        }
        level += 1;
        let array = array_or_empty(place);
        stages.push(doc! { "$addFields": { format!("l{level}"): array } });
        stages.push(doc! { "$unwind": element(each, level) });
        place = element(each, level);
    }
    stages
}

/// An expression that is null or missing in the rows that have no value at `path`.
fn value_at(each: &Route, path: &Path) -> Bson {
    // Every element has a position, so any constant counts the same.
    if path.position {
        return Bson::Int32(0);
    }
    // A field of the document itself has no array above it, so a plain field path will do.
    if let [name] = &path.members[..]
        && each.levels() == 0
        && !name.is_empty()
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    {
        return Bson::from(format!("${name}"));
    }
    let mut value = element(each, path.level);
    for name in &path.members {
        value = member(value, name);
    }
    value
}

/// Builds a pipeline that counts the rows that `each` leads to.
///
/// Its result has `rows`, and `c0`, `c1`, … for how often each path is neither null nor absent.
pub fn counting(each: &Route, paths: &[&Path]) -> Vec<Document> {
    let mut group = doc! { "_id": Bson::Null, "rows": { "$sum": 1 } };
    for (index, path) in paths.iter().enumerate() {
        let value = value_at(each, path);
        let has_no_value = doc! { "$in": [{ "$type": value }, ["null", "missing"]] };
        group.insert(
            format!("c{index}"),
            doc! { "$sum": { "$cond": [has_no_value, 0, 1] } },
        );
    }
    let mut pipeline = unwinding(each);
    pipeline.push(doc! { "$group": group });
    pipeline
}

fn binary(subtype: bson::spec::BinarySubtype, bytes: &[u8]) -> Bson {
    Bson::Binary(bson::Binary {
        subtype,
        bytes: bytes.to_vec(),
    })
}

/// Values that are easy to read wrongly, each as the driver encodes it and as it must be read.
pub fn hard_values() -> Vec<(Bson, Value)> {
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
    for float in [0.1 + 0.2, f64::MAX, 5e-324, f64::NAN] {
        values.push((Bson::Double(float), Value::Float(float)));
    }
    for text in ["", " a\0e\u{301}🙂\r\n "] {
        values.push((text.into(), Value::text(text)));
    }
    // These are the last milliseconds of the years 1969 and 9999.
    for millis in [-1_i64, 253_402_300_799_999] {
        let instant = Value::Instant(i128::from(millis) * moment::MILLISECOND);
        values.push((bson::DateTime::from_millis(millis).into(), instant));
    }
    for text in ["-1234567890123456789012345678.901234", "1E+6000", "0.10"] {
        if let Ok(decimal) = text.parse::<bson::Decimal128>()
            && let Some(exact) = number::parse(text)
        {
            values.push((Bson::Decimal128(decimal), Value::Number(exact)));
        }
    }
    values
}
