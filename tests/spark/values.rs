//! What the cluster finds, counts and leaves in the evidence.

use serde_json::json;

use crate::work::{Ran, Work, items, shipped};
use crate::{URL, between, create, on_spark};

/// Each side's type, what the column's section says, and two pairs of values: the first equal, the
/// second not.
#[rustfmt::skip]
const PAIRS: &[([&str; 2], &str, [&str; 4])] = &[
    (["bigint", "decimal(20,0)"], "", ["9007199254740993", "9007199254740993", "9007199254740993", "9007199254740992"]),
    (["decimal(12,4)", "decimal(9,2)"], "", ["100", "100", "10.0049", "10"]),
    (["double", "double"], "", ["'NaN'", "'NaN'", "0.30000000000000004D", "0.3D"]),
    (["float", "float"], "", ["'-0.0'", "0", "1234567.9", "1234567.8"]),
    (["string", "string"], "", ["NULL", "NULL", "''", "NULL"]),
    (["string collate utf8_lcase", "string"], "", ["'é'", "'é'", "'a'", "'A'"]),
    (["string", "int"], "", ["'7'", "7", "'007'", "7"]),
    (["boolean", "tinyint"], "", ["true", "1", "true", "2"]),
    (["binary", "binary"], "", ["X'00'", "X'00'", "X''", "NULL"]),
    (["date", "timestamp"], "", ["'1582-10-10'", "'1582-10-10'", "'2026-03-29'", "'2026-03-29 00:00:00.000001'"]),
    (["timestamp", "timestamp_ntz"], "", ["'2026-03-29 01:00:00+01'", "'2026-03-29'", "'9999-12-31'", "'0001-01-01'"]),
    (["decimal(9,4)", "decimal(9,2)"], "agree = { scale = 2, why = '.' }", ["-1.005", "-1.01", "1.0049", "1.01"]),
    (["decimal(9,4)", "decimal(9,2)"], "agree = { scale = 2, rounding = 'half_even', why = '.' }", ["1.005", "1", "1.015", "1.01"]),
    (["decimal(9,4)", "decimal(9,2)"], "agree = { scale = 2, rounding = 'down', why = '.' }", ["-1.009", "-1", "1.009", "1.01"]),
    (["decimal(9,4)", "int"], "agree = { within = '0.01', why = '.' }", ["1.01", "1", "NULL", "0"]),
    (["decimal(9,4)", "decimal(9,4)"], "tolerance = '0.5%'", ["-200", "-201", "200", "201.0001"]),
    (["timestamp", "timestamp"], "agree = { precision = 'second', why = '.' }", ["'1969-12-31 23:59:59.9'", "'1969-12-31 23:59:59'", "'1969-12-31 23:59:59.9'", "'1970-01-01'"]),
    (["timestamp", "date"], "tolerance = '2s'", ["'2026-01-01 00:00:02'", "'2026-01-01'", "'2026-01-01 00:00:02.000001'", "'2026-01-01'"]),
    (["string", "string"], "agree = { trim = true, null_is_empty = true, why = '.' }", ["'\\t\u{a0}'", "NULL", "' a b'", "'a  b'"]),
    (["string", "string"], "transform = 'upper(COLUMN)'", ["'a'", "'A'", "'a'", "'b'"]),
];

#[test]
fn both_engines_find_the_same_among_pairs_of_values() {
    // The key 3 repeats, 4 is missing, 5 is extra, and NULL is on both sides.
    let table = |side: usize, ids: [&str; 6]| {
        let row = |(row, id): (usize, &str)| {
            let cell = |(index, (types, _, values)): (usize, &([&str; 2], &str, [&str; 4]))| {
                let (plain, collation) = types[side]
                    .split_once(" collate")
                    .map_or((types[side], String::new()), |(plain, name)| {
                        (plain, format!(" collate{name}"))
                    });
                format!(
                    ", CAST({} AS {plain}){collation} AS c{index}",
                    values[side + 2 * usize::from(row == 1)]
                )
            };
            format!(
                "SELECT {id} AS id{}",
                PAIRS.iter().enumerate().map(cell).collect::<String>()
            )
        };
        create(
            "VIEW",
            &format!(
                "AS {}",
                ids.into_iter()
                    .enumerate()
                    .map(row)
                    .collect::<Vec<_>>()
                    .join(" UNION ALL ")
            ),
        )
    };
    let sections: String = PAIRS
        .iter()
        .enumerate()
        .map(|(index, (_, keys, _))| {
            format!(
                "columns.c{index} = {{ {} }}\n",
                keys.replace("COLUMN", &format!("c{index}"))
            )
        })
        .collect();
    let work = between(
        &table(0, ["1", "2", "3", "3", "4", "NULL"]),
        &table(1, ["1", "2", "3", "5", "5", "NULL"]),
        &sections,
    );
    let mut expected: Vec<String> = (0..PAIRS.len())
        .map(|index| format!("value 2 c{index}"))
        .collect();
    expected.extend(["duplicate 3", "missing 4", "duplicate 5"].map(String::from));
    let expected: Vec<&str> = expected.iter().map(String::as_str).collect();
    let (staged, remote) = (
        work.run(&[]).finds(&expected).table("t"),
        on_spark(&work, &[]).finds(&expected).table("t"),
    );
    assert_eq!(
        [&staged["findings"], &staged["hidden"]],
        [&remote["findings"], &remote["hidden"]]
    );
}

#[test]
fn what_spark_would_call_equal_is_refused_by_name() {
    for (source, target, keys) in [
        ("9007199254740993L", "9007199254740992D", ""),
        (
            "CAST(1 AS DECIMAL(38,0))",
            "CAST(1.4 AS DECIMAL(38,20))",
            "",
        ),
        ("named_struct('a', 1)", "named_struct('b', 1)", ""),
        (
            "'a'",
            "'b'",
            "columns.v.agree = { ignore_case = true, why = '.' }",
        ),
    ] {
        let [source, target] = [source, target]
            .map(|value| create("VIEW", &format!("AS SELECT 1 AS id, {value} AS v")));
        let work = between(&source, &target, keys);
        on_spark(&work, &[]).refuses(&["column v", "exactly"]);
        work.run(&[]).finds(&["value 1 v"]);
    }
}

#[test]
fn the_flat_packs_give_the_same_outcomes_on_both_engines() {
    let outcomes = |ran: Ran| {
        items(&ran.json()["cases"])
            .map(|case| json!([case["name"], case["outcome"], case["observed"]]))
            .collect::<Vec<_>>()
    };
    for (pack, config, missed) in [
        ("orders", "reconcile", 0),
        ("orders", "broad", 3),
        ("swallowed-rows", "reconcile", 0),
    ] {
        let (pack, config) = (
            shipped(&format!("testpacks/{pack}")),
            shipped(&format!("testpacks/{pack}/{config}.toml")),
        );
        let remote = Work::new()
            .check(&[&pack, "--config", &config, "--engine", &URL])
            .says("Apache Spark");
        assert_eq!(remote.cases("missed", "name").len(), missed);
        assert_eq!(
            outcomes(remote),
            outcomes(Work::new().check(&[&pack, "--config", &config]))
        );
    }
}

#[test]
fn the_cluster_counts_what_agreements_excuse_and_a_view_is_a_query() {
    let rows = |first: &str| {
        format!(
            "AS SELECT * FROM VALUES (1, {first}, 'a'), (2, 2.000, 'b'), (3, 3.000, NULL) AS t (id, n, v)"
        )
    };
    let (source, target) = (
        create("TABLE", &rows("1.004")),
        create("VIEW", &rows("1.000")),
    );
    let agreed = "agree = { where = \"v <> 'b'\", others = 'absent', why = '.' }\ncolumns.n.agree = { scale = 2, why = '.' }";
    let work = between(&source, &target, agreed);
    assert_eq!(
        on_spark(&work, &[]).finds(&["extra 2"]).excused("t"),
        ["where 1", "scale n 1"]
    );
    work.audit(&[]).exits(1).says("The target is a view");
}

#[test]
fn the_evidence_has_every_finding_however_many_there_are() {
    let rows = |value: &str| {
        create(
            "TABLE",
            &format!("AS SELECT id, {value} AS n FROM range(100500)"),
        )
    };
    let work = between(&rows("id"), &rows("id + 1"), "");
    work.call(&["reconcile", "audit", "--engine", &URL, "--out", "evidence"])
        .exits(1);
    assert_eq!(
        work.read("evidence/findings.jsonl").lines().count(),
        100_500
    );
}
