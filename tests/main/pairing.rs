//! Pairing may save time, and change nothing else. Random tables give the same findings, counts,
//! gates and case outcomes with it, without it, and when it is starved of memory.

use std::sync::Arc;

use fastrand::Rng;
use proofload::internals::base::{Side, Sides};
use proofload::internals::compare::Finding;
use proofload::internals::connect::Column;
use proofload::internals::engine::Engine;
use proofload::internals::value::{Digits, Spelling, Type, Value, read};
use proofload::internals::{audit, plan, run};
use serde_json::{Value as Json, json};

use crate::close_values::{types, values};
use crate::memory::{Memory, config, engine, locations};

/// As usual, none at all, room for no row, and room for a few.
const PAIRING_MEMORY: [Option<usize>; 4] = [None, Some(0), Some(1), Some(6000)];

const ON_TABLE: [&str; 9] = [
    "where = 'n > 1'",
    "source_where = \"s <> 'a'\"",
    "ignore = ['s']",
    "ignore = ['at', 'any']",
    "allow_differences = 2",
    "agree = { where = 'n < 3', why = 'test' }",
    "agree = { where = 'n < 3', others = 'absent', why = 'test' }",
    "agree = { where = 'n < 3', others = 'unchecked', why = 'test' }",
    "where = 'n > 0'\nagree = { where = 'n > 1', why = 'test' }",
];
const ON_KEY: [&str; 8] = [
    "type = 'integer'",
    "type = 'decimal'",
    "transform = 'lower(cast(id as text))'",
    "agree = { trim = true, why = 'test' }",
    "agree = { ignore_case = true, null_is_empty = true, why = 'test' }",
    "agree = { map = { 1 = '2', 2 = '1' }, why = 'test' }",
    "agree = { null_is = '0', why = 'test' }",
    "agree = { scale = 0, why = 'test' }",
];
const ON_NUMBER: [&str; 10] = [
    "transform = 'round(n)'",
    "target_transform = 'n + 1'",
    "tolerance = '0.5'",
    "agree = { scale = 1, why = 'test' }",
    "agree = { within = '1%', why = 'test' }",
    "agree = { null_is = '0', why = 'test' }",
    "agree = { convert = 'n * 2', why = 'test' }",
    "agree = { unchecked = true, why = 'test' }",
    "references = { from = 't', match = 'id' }, agree = { dangling_is_null = true, why = 'test' }",
    "references = { from = 't', match = 'id' }, agree = { dangling_is_dropped = true, why = 'test' }",
];
const ON_TEXT: [&str; 7] = [
    "transform = 'upper(s)'",
    "source_transform = 's || cast(n as text)'",
    "agree = { trim = true, ignore_case = true, why = 'test' }",
    "agree = { null_is_empty = true, why = 'test' }",
    "agree = { map = { a = 'b' }, why = 'test' }",
    "redact = true",
    "source_lookup = { from = 't', match = 'id', take = 'id' }",
];
const ON_TIME: [&str; 6] = [
    "zone = 'Europe/Berlin'",
    "source_zone = 'Europe/Berlin'",
    "tolerance = '1h'",
    "agree = { precision = 'second', why = 'test' }",
    "zone = 'Europe/Berlin', agree = { precision = 'day', why = 'test' }",
    "agree = { within = '2s', why = 'test' }",
];
const ON_ANY: [&str; 2] = [
    "agree = { unordered = true, why = 'test' }",
    "type = 'text'",
];

fn random_config(random: &mut Rng) -> String {
    let key = [
        "['id']",
        "['id']",
        "['id']",
        "['id', 's']",
        "['at', 'id']",
        "['id', 'any']",
        "[]",
    ];
    let mut config = format!("[tables.t]\nkey = {}\n", random.choice(key).unwrap());
    if random.u8(..4) == 0 {
        config += &format!("{}\n", random.choice(ON_TABLE).unwrap());
    }
    let menus = [
        ("id", &ON_KEY[..]),
        ("n", &ON_NUMBER),
        ("s", &ON_TEXT),
        ("at", &ON_TIME),
        ("any", &ON_ANY),
    ];
    for (name, menu) in menus {
        if random.u8(..5) == 0 {
            config += &format!("columns.{name} = {{ {} }}\n", random.choice(menu).unwrap());
        }
    }
    config
}

/// A column's type on each side, and the spellings that its cells are drawn from.
struct RandomColumn {
    name: &'static str,
    types: Sides<Type>,
    spellings: Vec<String>,
}

impl RandomColumn {
    /// Half of the time, both sides have one type.
    fn new(
        name: &'static str,
        types: &[Type],
        spellings: &[&str],
        random: &mut Rng,
    ) -> RandomColumn {
        let mut types = Sides::new(|_| random.choice(types).unwrap().clone());
        if random.bool() {
            types.target = types.source.clone();
        }
        RandomColumn {
            name,
            types,
            spellings: spellings.iter().map(|text| text.to_string()).collect(),
        }
    }

    /// It is NULL if the side's type cannot hold `text`.
    fn cell(&self, side: Side, text: &str) -> Value {
        let value_type = &self.types[side];
        let value = read(text, &value_type.opened(), Spelling::Cell).filter(|_| text != "NULL");
        value
            .and_then(|value| value_type.store(&value))
            .unwrap_or(Value::Null)
    }
}

fn random_columns(random: &mut Rng) -> Vec<RandomColumn> {
    let decimal = Type::Decimal(Some(Digits {
        precision: 12,
        scale: 2,
    }));
    let timestamp = |zoned| Type::Timestamp {
        digits: Some(6),
        zoned,
    };
    let keys = [
        Type::BIGINT,
        Type::BIGINT,
        Type::TEXT,
        Type::Untyped,
        Type::Float,
        decimal.clone(),
    ];
    let numbers = [Type::BIGINT, Type::Float, Type::Decimal(None), decimal];
    let times = [timestamp(false), timestamp(true), Type::Date, Type::Untyped];
    let moments = [
        "2026-03-29",
        "2026-03-29T02:30:00",
        "2026-10-25T02:30:00",
        "2026-10-25T01:30:00Z",
        "2026-10-25T00:30:00.5Z",
        "NULL",
    ];
    let mut any = RandomColumn::new("any", &types(), &[], random);
    any.spellings = values(&any.types.source)
        .iter()
        .map(Value::to_string)
        .collect();
    vec![
        RandomColumn::new(
            "id",
            &keys,
            &["1", "01", "1.0", " 1", "2", "a", "A", "", "NULL"],
            random,
        ),
        RandomColumn::new(
            "n",
            &numbers,
            &["0", "1", "2", "2.04", "2.50", "4", "NaN", "NULL"],
            random,
        ),
        RandomColumn::new(
            "s",
            &[Type::TEXT, Type::Untyped],
            &["a", "A", "a ", "b", "1", "", "NULL"],
            random,
        ),
        RandomColumn::new("at", &times, &moments, random),
        any,
    ]
}

/// Two copies of some rows, of which each is damaged a little, or not at all.
fn random_sides(random: &mut Rng) -> Sides<Memory> {
    let columns = random_columns(random);
    let spelling = |column: usize, random: &mut Rng| {
        random.choice(&columns[column].spellings).unwrap().clone()
    };
    let mut original: Vec<Vec<String>> = Vec::new();
    for id in 0..random.usize(..120) {
        let others = (1..columns.len()).map(|column| spelling(column, random));
        original.push(std::iter::once(id.to_string()).chain(others).collect());
    }
    if !original.is_empty() && random.u8(..4) == 0 {
        original.push(random.choice(&original).unwrap().clone());
    }
    Sides::new(|side| {
        let mut rows = original.clone();
        for _ in 0..random.usize(..5).min(rows.len() / 2) {
            let (row, column) = (random.usize(..rows.len()), random.usize(..columns.len()));
            match random.u8(..5) {
                0 => _ = rows.remove(row),
                1 => rows.insert(random.usize(..rows.len()), rows[row].clone()),
                2 => {
                    rows.push(rows[row].clone());
                    rows[row][column] = spelling(column, random);
                }
                _ => rows[row][column] = spelling(column, random),
            }
        }
        let typed = |row: &Vec<String>| {
            columns
                .iter()
                .zip(row)
                .map(|(column, text)| column.cell(side, text))
                .collect()
        };
        let declared = columns
            .iter()
            .map(|column| Column::new(column.name, column.types[side].clone()));
        let mut table = Memory::new(declared.collect(), rows.iter().map(typed).collect());
        let mut ids = std::collections::HashSet::new();
        if table
            .rows
            .iter()
            .all(|row| !row[0].is_null() && ids.insert(row[0].to_string()))
            && random.bool()
        {
            table.primary_key = vec!["id".to_owned()];
        }
        table.can_rescan = random.bool();
        table.is_documents = random.u8(..8) == 0;
        table
    })
}

fn reordered(mut sides: Sides<Memory>, random: &mut Rng) -> Sides<Memory> {
    for side in Side::BOTH {
        let rows = Arc::make_mut(&mut sides[side].rows);
        match random.u8(..3) {
            0 => random.shuffle(rows),
            1 => rows.reverse(),
            _ => {}
        }
    }
    sides
}

/// All that `reconcile run` says, or its error.
fn run_result(engine: &Engine, sides: &Sides<Memory>, config_text: &str) -> Json {
    let config = config(config_text);
    let mut all = Vec::new();
    let mut sink = |_: &str, finding: &Finding| {
        all.push(finding.clone());
        Ok(())
    };
    let result = plan::plan(&locations(&config, sides.clone()), &[]).and_then(|entries| {
        run::run(
            engine,
            &config,
            &entries,
            None,
            Default::default(),
            Some(&mut sink),
        )
    });
    match result {
        Ok(result) => json!({ "table": result.tables[0], "all": all }),
        Err(error) => json!({ "error": error.to_string() }),
    }
}

/// All that `reconcile audit` says but the time, or its error.
fn audit_result(engine: &Engine, sides: &Sides<Memory>, config_text: &str) -> Json {
    let config = config(config_text);
    match audit::audit(
        engine,
        &locations(&config, sides.clone()),
        &[],
        0,
        None,
        &mut |_: &str, _: &_| Ok(()),
    ) {
        Ok(result) => {
            json!({ "gates": result.gates, "tables": result.tables, "cases": result.cases, "spots": result.blind_spots })
        }
        Err(error) => json!({ "error": error.to_string() }),
    }
}

/// The path to the first place where two results differ, and what each has there.
fn first_difference(one: &Json, other: &Json) -> Option<String> {
    let parts: Vec<(String, &Json, &Json)> = match (one, other) {
        _ if one == other => return None,
        (Json::Object(members), _) => members
            .iter()
            .map(|(name, member)| (name.clone(), member, &other[name]))
            .collect(),
        (Json::Array(items), _) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item, &other[index]))
            .collect(),
        _ => Vec::new(),
    };
    let within = parts
        .into_iter()
        .find_map(|(step, one, other)| Some(format!("/{step}{}", first_difference(one, other)?)));
    within.or_else(|| Some(format!(": {one} against {other}")))
}

/// `PROOFLOAD_PAIRING_ROUNDS` multiplies the seeds, for a longer run.
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("PROOFLOAD_PAIRING_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Gives the result with pairing, once it has seen that all engines give it.
fn agreed_result(
    engines: &[Engine],
    seed: u64,
    config: &str,
    result: impl Fn(&Engine) -> Json,
) -> Json {
    let usual = result(&engines[0]);
    for (engine, memory) in engines.iter().zip(PAIRING_MEMORY).skip(1) {
        if let Some(difference) = first_difference(&usual, &result(engine)) {
            panic!("seed {seed} with {memory:?} bytes:\n{config}{difference}");
        }
    }
    usual
}

#[test]
fn a_run_gives_the_same_however_its_rows_are_paired() {
    let engines = PAIRING_MEMORY.map(engine);
    let mut verdicts = Vec::new();
    for seed in seeds(160) {
        let mut random = Rng::with_seed(seed);
        let (config, sides) = (random_config(&mut random), random_sides(&mut random));
        let moved = reordered(sides.clone(), &mut random);
        let result = agreed_result(&engines, seed, &config, |engine| {
            run_result(engine, &moved, &config)
        });
        // Which row stands for a repeated key depends on their order, and no count does.
        let in_order = run_result(&engines[0], &sides, &config);
        for part in ["verdict", "counts", "hidden", "excused", "rows_compared"] {
            assert_eq!(
                result["table"][part], in_order["table"][part],
                "{part} of seed {seed}:\n{config}"
            );
        }
        verdicts.push(result["table"]["verdict"].clone());
    }
    let count = |verdict: &str| verdicts.iter().filter(|each| *each == verdict).count();
    assert!(
        count("PASS") > 0 && count("HOLD") > verdicts.len() / 2,
        "{verdicts:?}"
    );
}

#[test]
fn an_audit_gives_the_same_however_its_rows_are_paired() {
    let engines = PAIRING_MEMORY.map(engine);
    let mut cases = 0;
    for seed in seeds(12) {
        let mut random = Rng::with_seed(1 << 32 | seed);
        let config = random_config(&mut random);
        let sides = reordered(random_sides(&mut random), &mut random);
        let result = agreed_result(&engines[..3], seed, &config, |engine| {
            audit_result(engine, &sides, &config)
        });
        cases += result["cases"].as_array().map_or(0, Vec::len);
    }
    assert!(cases > 1000, "only {cases} cases were run");
}
