//! The comparison's SQL against the plain Rust rule, for every pair of types.

use std::collections::BTreeSet;
use std::sync::Arc;

use proofload::base::{Side, Sides};
use proofload::compare::{Diff, Mode};
use proofload::connect::Column;
use proofload::value::{Digits, Kind, Spelling, Type, Value, read};

use crate::memory::{Memory, staged};

/// Spellings that sit close together, so that many pairs are equal or nearly so. Each type takes those it can.
const SPELLINGS: &[&str] = &[
    "0",
    "-0",
    "1",
    "2",
    "7",
    "007",
    "+7",
    "1.1",
    "1.10",
    "0.1",
    "0.10000000149011612",
    "1.005",
    "1.01",
    "1.015",
    "-1.005",
    "7082761.69",
    "7082761.5",
    "9007199254740992",
    "9007199254740993",
    "1e20",
    "1e+20",
    "NaN",
    "Infinity",
    "-Infinity",
    "12345678901234567890123456789012345678901234567890",
    "12345678901234567890123456789012345678901234567890.004",
    "0.00000000000000000001",
    "true",
    "false",
    "t",
    "",
    " ",
    "a",
    "A",
    " a",
    "null",
    "2026-03-29",
    "2026-03-29T00:00:00",
    "2026-03-29T00:00:00Z",
    "2026-03-29T01:00:00+01:00",
    "2026-03-28T23:00:00Z",
    "2026-03-29T02:30:00",
    "2026-03-29T01:30:00Z",
    "2026-10-25T02:30:00",
    "2026-10-25T00:30:00Z",
    "2026-10-25T01:30:00Z",
    "2026-03-29T00:00:00.000000001Z",
    "2026-03-29T00:00:00.999999Z",
    "2026-03-29T00:00:02Z",
    "9999-12-31",
    "infinity",
    "09:00:00",
    "09:00:00.5",
    "24:00:00",
    "1 mon",
    "30 days",
    "1 day",
    "00112233-4455-6677-8899-aabbccddeeff",
    "00112233-4455-6677-8899-AABBCCDDEEFF",
    "65a1b2c3d4e5f60718293a4b",
    "\\x61",
    "\\x",
    "[]",
    "[1,2]",
    "[2,1]",
    "[1,2,2]",
    "[1.0,2]",
    "[1,null]",
    "[\"1\",\"2\"]",
    "[true,2]",
    "{1,2}",
    "{\"a\":1,\"b\":[1,2]}",
    "{\"b\":[2,1],\"a\":1.0}",
    "{\"a\":1.004,\"b\":[1,2]}",
    "\"a\"",
];

fn types() -> Vec<Type> {
    let decimal = |precision, scale| Type::Decimal(Some(Digits { precision, scale }));
    let timestamp = |digits, zoned| Type::Timestamp {
        digits: Some(digits),
        zoned,
    };
    let array = |element| Type::Array(Box::new(element));
    let numbers = [
        Type::BIGINT,
        Type::unsigned(64),
        decimal(12, 2),
        decimal(38, 0),
        decimal(38, 20),
        Type::Decimal(None),
        Type::Real,
        Type::Float,
    ];
    let times = [
        Type::Date,
        timestamp(6, false),
        timestamp(6, true),
        timestamp(9, true),
        Type::Time { digits: Some(6) },
        Type::Interval,
    ];
    let others = [
        Type::TEXT,
        Type::Untyped,
        Type::Boolean,
        Type::Uuid,
        Type::ObjectId,
        Type::Binary,
        Type::Json,
        array(Type::BIGINT),
        array(Type::TEXT),
    ];
    [&numbers[..], &times, &others].concat()
}

fn values(value_type: &Type) -> Vec<Value> {
    let typed = |text: &&str| value_type.store(&read(text, &value_type.opened(), Spelling::Cell)?);
    // What these mean as text depends on the rest of the column, which the rule for one pair cannot know:
    // a time that happens twice, beside others with offsets; and an empty value of the other side's type, against NULL.
    let by_column = |text: &&&str| {
        value_type.kind() == Kind::Text && ["2026-10-25T02:30:00", "[]", "\\x"].contains(text)
    };
    SPELLINGS
        .iter()
        .filter(|text| !by_column(text))
        .filter_map(typed)
        .chain([Value::Null])
        .collect()
}

/// With `ordinary`, no cell is odd, so pairs of types that can be compared natively are.
fn check(column_keys: &str, ordinary: bool, applies: impl Fn(&Type) -> bool) {
    const ROWS: usize = 160;
    let mut random = fastrand::Rng::with_seed(7);
    let mut columns = Sides::new(|_| vec![Column::new("id", Type::BIGINT)]);
    let mut rows = Sides::new(|_| {
        (0..ROWS)
            .map(|id| vec![Value::integer(id as u64)])
            .collect::<Vec<_>>()
    });
    let mut config = "[tables.t]\nkey = ['id']\n".to_owned();
    let all = types();
    for pair in all
        .iter()
        .flat_map(|source| all.iter().map(move |target| Sides { source, target }))
        .filter(|pair| pair.iter().any(|each| applies(each)))
    {
        let name = format!("c{}", columns.source.len());
        config += &format!("columns.{name} = {{ {column_keys} }}\n");
        let layout = |value_type: &Type| proofload::stage::Layout::of(value_type.clone());
        let pools = pair.map(|each| {
            values(each)
                .into_iter()
                .filter(|value| !ordinary || layout(each).holds(value))
                .collect::<Vec<_>>()
        });
        // Pairs whose spellings start alike come first, since they are the ones that could be confused.
        let mut pairs: Vec<_> = pools
            .source
            .iter()
            .flat_map(|source| {
                pools
                    .target
                    .iter()
                    .map(move |target| Sides { source, target })
            })
            .collect();
        random.shuffle(&mut pairs);
        let start = |value: &Value| {
            value
                .to_string()
                .replace("true", "1")
                .replace("false", "0")
                .trim_start_matches(['-', '+', ' '])
                .chars()
                .take(1)
                .collect::<String>()
        };
        pairs.sort_by_cached_key(|pair| {
            start(pair.source).to_lowercase() != start(pair.target).to_lowercase()
        });
        for side in Side::BOTH {
            columns[side].push(Column::new(&name, pair[side].clone()));
            rows[side]
                .iter_mut()
                .zip(pairs.iter().cycle())
                .for_each(|(row, pair)| row.push(pair[side].clone()));
        }
    }
    let table = staged(
        Sides::new(|side| Memory {
            columns: columns[side].clone(),
            rows: Arc::new(rows[side].clone()),
        }),
        &config,
    );
    let mut found = BTreeSet::new();
    let diff = Diff::new(&table, table.rows.each_ref(), Mode::Settings).unwrap();
    diff.each(None, |each| {
        Ok(found.insert((
            each.key.source.unwrap()[0].to_string(),
            each.column.unwrap(),
        )))
    })
    .unwrap();
    let (mut wrong, mut same) = (BTreeSet::new(), 0);
    for (index, column) in table.plan.columns.iter().enumerate().skip(1) {
        for row in 0..ROWS {
            let cells = Sides::new(|side| {
                column.fields[side]
                    .as_ref()
                    .unwrap()
                    .layout
                    .interpret(&rows[side][row][index])
            });
            let expected = column.rule.same(&cells.source, &cells.target);
            same += usize::from(expected && !cells.source.is_null());
            if expected == found.contains(&(row.to_string(), index)) {
                wrong.insert(format!(
                    "{} {:?} and {} {:?}: Rust says {expected}",
                    columns.source[index].declared,
                    cells.source,
                    columns.target[index].declared,
                    cells.target
                ));
            }
        }
    }
    assert!(
        wrong.is_empty(),
        "{} pairs disagree under `{column_keys}`:\n{}",
        wrong.len(),
        wrong
            .iter()
            .take(20)
            .cloned()
            .collect::<Vec<_>>()
            .join("\n")
    );
    assert!(
        same > 200 && found.len() > 200,
        "too few pairs are equal ({same}) or differ ({})",
        found.len()
    );
}

fn agreed(terms: &str) -> String {
    format!("agree = {{ {terms}, why = 'test' }}")
}

#[test]
fn sql_and_rust_agree_for_every_pair_of_types() {
    check("", false, |_| true);
    check("", true, |_| true);
}

#[test]
fn sql_and_rust_agree_under_agreements_on_numbers() {
    for terms in [
        "scale = 2",
        "scale = 2, rounding = 'half_even'",
        "within = '0.005'",
        "within = '1%'",
    ] {
        check(&agreed(terms), false, |each| Kind::NUMBERS.has(each.kind()));
    }
}

#[test]
fn sql_and_rust_agree_under_zones_and_agreements_on_time() {
    let zone = "zone = 'Europe/Berlin'";
    for keys in [
        zone.to_owned(),
        agreed("precision = 'second'"),
        agreed("within = '2s'"),
        format!("{zone}, {}", agreed("precision = 'day'")),
    ] {
        check(&keys, false, |each| Kind::MOMENTS.has(each.kind()));
    }
}

#[test]
fn sql_and_rust_agree_under_agreements_on_text_and_arrays() {
    check(
        &agreed("trim = true, ignore_case = true, null_is_empty = true, unordered = true"),
        false,
        |_| true,
    );
}
