//! The comparison against the plain Rust rule: for every pair of types, as cells, as keys and in
//! documents, with either way of pairing and without.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use proofload::internals::base::{Side, Sides};
use proofload::internals::compare::{Diff, Mode, Purpose, StagedTable};
use proofload::internals::connect::Column;
use proofload::internals::engine::Engine;
use proofload::internals::stage::Layout;
use proofload::internals::value::{Kind, Type, Value};

use crate::close_values::{confusable_pairs, types, values};
use crate::memory::{Memory, digesting_engine, engine, load};

const ROWS: usize = 160;

/// One column of a table under test.
struct Tried {
    types: Sides<Type>,
    pairs: Vec<Sides<Value>>,
}

/// A column for each pair of types of which either `applies`. With `only_usual`, SQL can hold every
/// cell, so types that can be compared natively are.
fn columns(only_usual: bool, applies: impl Fn(&Type) -> bool) -> Vec<Tried> {
    let mut random = fastrand::Rng::with_seed(7);
    let pool = |value_type: &Type| {
        let layout = Layout::of(value_type.clone());
        let mut pool = values(value_type);
        pool.retain(|value| !only_usual || layout.holds(value));
        pool
    };
    let pools: Vec<(Type, Vec<Value>)> = types()
        .into_iter()
        .map(|each| (each.clone(), pool(&each)))
        .collect();
    let mut columns = Vec::new();
    for source in &pools {
        for target in pools
            .iter()
            .filter(|target| applies(&source.0) || applies(&target.0))
        {
            let sides = Sides { source, target };
            let pairs = confusable_pairs(sides.map(|side| &side.1[..]), ROWS, &mut random);
            columns.push(Tried {
                types: sides.map(|side| side.0.clone()),
                pairs,
            });
        }
    }
    columns
}

/// A table with the columns `id`, `c0`, `c1` and so on.
fn table(columns: &[Tried], is_documents: Sides<bool>) -> Sides<Memory> {
    Sides::new(|side| {
        let mut declared = vec![Column::new("id", Type::BIGINT)];
        let mut rows: Vec<Vec<Value>> = (0..ROWS)
            .map(|id| vec![Value::integer(id as u64)])
            .collect();
        for (index, column) in columns.iter().enumerate() {
            declared.push(Column::new(format!("c{index}"), column.types[side].clone()));
            for (row, pair) in rows.iter_mut().zip(&column.pairs) {
                row.push(pair[side].clone());
            }
        }
        Memory {
            is_documents: is_documents[side],
            can_rescan: true,
            ..Memory::new(declared, rows)
        }
    })
}

/// What has been seen so far, over any number of tables.
#[derive(Default)]
struct Tally {
    disagreements: BTreeSet<String>,
    same: usize,
    differing: usize,
}

impl Tally {
    /// Holds the findings of `table` against its rule. A finding on a whole row counts for each
    /// of its columns.
    fn add(&mut self, table: &StagedTable, columns: &[Tried]) {
        let mut found = BTreeSet::new();
        let diff = Diff::of_table(table, Mode::Settings).unwrap();
        diff.for_each(|finding| {
            let key = finding.key.source.or(finding.key.target).unwrap();
            found.insert((key[0].to_string(), finding.column));
            Ok(ControlFlow::Continue(()))
        })
        .unwrap();
        for (place, tried) in columns.iter().enumerate() {
            let index = table
                .plan
                .column_names()
                .position(|name| name == format!("c{place}"))
                .unwrap();
            let column = &table.plan.columns[index];
            for (id, pair) in tried.pairs.iter().enumerate() {
                let cells = Sides::new(|side| {
                    column.fields[side]
                        .as_ref()
                        .unwrap()
                        .layout
                        .interpret(&pair[side])
                });
                let is_same = column.rule.same(&cells.source, &cells.target);
                let is_found = [Some(index), None]
                    .into_iter()
                    .any(|at| found.contains(&(id.to_string(), at)));
                self.same += usize::from(is_same && !cells.source.is_null());
                self.differing += usize::from(!is_same);
                if is_same == is_found {
                    let Sides { source, target } =
                        Sides::new(|side| format!("{} {:?}", tried.types[side], cells[side]));
                    self.disagreements
                        .insert(format!("{source} and {target}: Rust says {is_same}"));
                }
            }
        }
    }

    fn assert_agreement(self, keys: &str) {
        let count = self.disagreements.len();
        let some: Vec<String> = self
            .disagreements
            .into_iter()
            .step_by(count / 20 + 1)
            .collect();
        assert!(
            count == 0,
            "{count} pairs disagree under `{keys}`:\n{}",
            some.join("\n")
        );
        let Tally {
            same, differing, ..
        } = self;
        assert!(
            same > 30 && differing > 30,
            "too few are equal ({same}) or differ ({differing})"
        );
    }
}

fn engines() -> [Engine; 3] {
    [engine(None), engine(Some(0)), digesting_engine()]
}

/// Compares all of `columns` as cells of one table, each under `keys`.
fn check_cells(keys: &str, columns: &[Tried], is_documents: Sides<bool>) {
    let mut config = "[tables.t]\nkey = ['id']\n".to_owned();
    for index in 0..columns.len() {
        config += &format!("columns.c{index} = {{ {keys} }}\n");
    }
    let mut tally = Tally::default();
    for engine in engines() {
        let table = load(
            &engine,
            table(columns, is_documents),
            &config,
            Purpose::Compare,
        );
        tally.add(&table.unwrap(), columns);
    }
    tally.assert_agreement(keys);
}

/// Compares each of `columns` in a table of its own, under `keys`. It leaves out those whose types
/// the config is refused for, as it is for a `map` of values that they cannot hold.
fn check_each(key: &str, keys: &str, columns: &[Tried]) {
    let config = format!("[tables.t]\nkey = {key}\ncolumns.c0 = {{ {keys} }}");
    let engines = engines();
    let mut tally = Tally::default();
    for (place, column) in columns.chunks(1).enumerate() {
        match load(
            &engines[place % engines.len()],
            table(column, Sides::default()),
            &config,
            Purpose::Compare,
        ) {
            Ok(table) => tally.add(&table, column),
            Err(error) => assert!(error.place.is_some(), "{error}"),
        }
    }
    tally.assert_agreement(keys);
}

fn agreed(terms: &str) -> String {
    format!("agree = {{ {terms}, why = 'test' }}")
}

fn is_number(value_type: &Type) -> bool {
    Kind::NUMBERS.has(value_type.kind())
}

fn is_moment(value_type: &Type) -> bool {
    Kind::MOMENTS.has(value_type.kind())
}

const BERLIN: &str = "zone = 'Europe/Berlin'";
const ON_TEXT: &str = "trim = true, ignore_case = true, null_is_empty = true, unordered = true";
const AS_KEY: &str = "['id', 'c0']";

#[test]
fn every_pair_of_types_follows_the_rule() {
    for only_usual in [false, true] {
        check_cells("", &columns(only_usual, |_| true), Sides::default());
    }
}

/// One wrong cell has its whole row fetched, so each pair of types is tried alone.
#[test]
fn digests_leave_out_no_pair_that_differs() {
    let engine = digesting_engine();
    let (mut tally, mut left_out) = (Tally::default(), 0);
    for column in columns(false, |_| true).chunks(1) {
        let config = "[tables.t]\nkey = ['id']";
        let table = load(
            &engine,
            table(column, Sides::default()),
            config,
            Purpose::Compare,
        )
        .unwrap();
        left_out += ROWS as u64 - table.narrowed.as_ref().unwrap().fetched.source;
        tally.add(&table, column);
    }
    assert!(left_out > 1000, "only {left_out} rows were left out");
    tally.assert_agreement("");
}

#[test]
fn agreements_on_numbers_follow_the_rule() {
    let columns = columns(false, is_number);
    for terms in [
        "scale = 2",
        "scale = 2, rounding = 'half_even'",
        "within = '0.005'",
        "within = '1%'",
    ] {
        check_cells(&agreed(terms), &columns, Sides::default());
    }
}

#[test]
fn zones_and_agreements_on_time_follow_the_rule() {
    let columns = columns(false, is_moment);
    let by_day = format!("{BERLIN}, {}", agreed("precision = 'day'"));
    for keys in [
        BERLIN,
        &agreed("precision = 'second'"),
        &agreed("within = '2s'"),
        &by_day,
    ] {
        check_cells(keys, &columns, Sides::default());
    }
}

#[test]
fn agreements_on_text_and_arrays_follow_the_rule() {
    check_cells(
        &agreed(ON_TEXT),
        &columns(false, |_| true),
        Sides::default(),
    );
}

#[test]
fn map_and_null_is_follow_the_rule() {
    let of_numbers = columns(false, |each| {
        [Type::BIGINT, Type::Float, Type::Boolean].contains(each)
    });
    let of_text = columns(false, |each| each.kind() == Kind::Text);
    for (terms, columns) in [
        ("map = { 0 = '1', 1 = '0' }", &of_numbers),
        ("null_is = '0', within = '1'", &of_numbers),
        (
            "map = { a = '', 7 = '1' }, trim = true, ignore_case = true, null_is_empty = true",
            &of_text,
        ),
        ("null_is = '1', map = { 1 = '2' }", &of_text),
    ] {
        check_each("['id']", &agreed(terms), columns);
    }
}

#[test]
fn keys_follow_the_rule() {
    check_each(AS_KEY, "", &columns(false, |_| true));
}

#[test]
fn keys_follow_the_rule_under_zones_and_agreements() {
    let of_text = columns(false, |each| *each == Type::TEXT);
    check_each(AS_KEY, &agreed(ON_TEXT), &of_text);
    check_each(AS_KEY, &agreed("map = { 0 = '1', 1 = '0' }"), &of_text);
    check_each(
        AS_KEY,
        &agreed("scale = 2"),
        &columns(false, |each| *each == Type::Decimal(None)),
    );
    check_each(
        AS_KEY,
        BERLIN,
        &columns(false, |each| {
            matches!(each, Type::Timestamp { zoned: false, .. })
        }),
    );
}

/// A field of documents has no type, so each of these columns mixes values of several.
fn mixed_columns(keeps_absent: bool) -> Vec<Tried> {
    let mut random = fastrand::Rng::with_seed(11);
    let in_documents = [
        Type::TEXT,
        Type::Decimal(None),
        Type::Float,
        Type::Boolean,
        Type::Uuid,
        Type::ObjectId,
        Type::Binary,
        Type::Timestamp {
            digits: Some(6),
            zoned: true,
        },
        Type::Array(Box::new(Type::BIGINT)),
    ];
    let mut columns = Vec::new();
    for _ in 0..120 {
        let pools = Sides::new(|_| {
            let count = random.usize(1..4);
            let mut pool: Vec<Value> = random
                .choose_multiple(&in_documents, count)
                .into_iter()
                .flat_map(values)
                .collect();
            pool.extend(Some(Value::Absent).filter(|_| keeps_absent));
            pool
        });
        let pairs = confusable_pairs(pools.each_ref().map(Vec::as_slice), ROWS, &mut random);
        columns.push(Tried {
            types: Sides::new(|_| Type::Any),
            pairs,
        });
    }
    columns
}

#[test]
fn documents_follow_the_rule() {
    for keys in [String::new(), agreed(ON_TEXT)] {
        check_cells(&keys, &mixed_columns(true), Sides::new(|_| true));
        // The target is a table, with a column for each type in turn.
        let mut columns = mixed_columns(false);
        let mut random = fastrand::Rng::with_seed(13);
        for (column, value_type) in columns.iter_mut().zip(types().into_iter().cycle()) {
            let source: Vec<Value> = column
                .pairs
                .iter()
                .map(|pair| pair.source.clone())
                .collect();
            column.pairs = confusable_pairs(
                Sides {
                    source: &source,
                    target: &values(&value_type),
                },
                ROWS,
                &mut random,
            );
            column.types.target = value_type;
        }
        check_cells(&keys, &columns, Sides::new(|side| side == Side::Source));
    }
}
