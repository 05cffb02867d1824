//! Values that sit close together, in every type, so that many pairs are equal or nearly so.

use proofload::internals::base::Sides;
use proofload::internals::value::{Digits, Spelling, Type, Value, read};

/// Each type takes those that it can.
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

pub fn types() -> Vec<Type> {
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

pub fn values(value_type: &Type) -> Vec<Value> {
    let typed = |text: &&str| value_type.store(&read(text, &value_type.opened(), Spelling::Cell)?);
    SPELLINGS
        .iter()
        .filter_map(typed)
        .chain([Value::Null])
        .collect()
}

/// `count` pairs of `pools`. Those whose spellings start alike come first, since they are the ones
/// that could be confused.
pub fn confusable_pairs(
    pools: Sides<&[Value]>,
    count: usize,
    random: &mut fastrand::Rng,
) -> Vec<Sides<Value>> {
    let start = |value: &Value| {
        let spelled = value
            .to_string()
            .to_lowercase()
            .replace("true", "1")
            .replace("false", "0");
        spelled.trim_start_matches(['-', '+', ' ']).chars().next()
    };
    let starts = pools.map(|pool| pool.iter().map(start).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for source in 0..pools.source.len() {
        pairs.extend((0..pools.target.len()).map(|target| Sides { source, target }));
    }
    random.shuffle(&mut pairs);
    // Some others come with them, so that NULL meets values too.
    pairs.sort_by_cached_key(|pair| {
        starts.source[pair.source] != starts.target[pair.target] && random.u8(..8) > 0
    });
    let cells = |pair: &Sides<usize>| Sides::new(|side| pools[side][pair[side]].clone());
    pairs.iter().cycle().take(count).map(cells).collect()
}
