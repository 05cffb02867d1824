//! Written packs.

use crate::servers::postgres;
use crate::work::{Ran, Work};

const ROWS: &str = "id,v\na,1\nb,2\nc,\n";

fn case(name: &str, edits: &str, expect: &str) -> String {
    format!("[[case]]\nname = '{name}'\ntable = 't'\nedits = [{edits}]\nexpect = [{expect}]\n")
}

fn check(work: &Work, cases: &[String]) -> Ran {
    work.write("pack/pack.toml", cases.concat())
        .check(&["pack"])
}

#[test]
fn the_six_orders_score_two_and_five_of_five() {
    let (pack, work) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/testpacks/orders"),
        Work::new(),
    );
    let broad = work
        .check(&[pack, "--config", &format!("{pack}/broad.toml")])
        .exits(1);
    assert_eq!(
        broad.cases("missed", "name"),
        ["fraction-lost", "minute-shift", "null-became-empty"]
    );
    let exact = work
        .check(&[pack, "--config", &format!("{pack}/reconcile.toml")])
        .exits(0);
    assert_eq!(
        [&broad, &exact].map(|ran| [
            ran.cases("caught", "name").len(),
            ran.cases("accepted", "name").len()
        ]),
        [[2, 3], [5, 3]]
    );
}

#[test]
fn every_edit_on_either_side() {
    let cases = [
        case(
            "set",
            "{ key = { id = 'a' }, set = { v = 5 }, side = 'source' }",
            "{ key = { id = 'a' }, column = 'v' }",
        ),
        case(
            "null",
            "{ key = { id = 'a' }, set_null = ['v'] }",
            "{ key = { id = 'a' }, column = 'v' }",
        ),
        case(
            "delete",
            "{ key = { id = 'a' }, delete = true }",
            "{ key = { id = 'a' }, kind = 'missing' }",
        ),
        case(
            "twice",
            "{ key = { id = 'a' }, duplicate = true }",
            "{ key = { id = 'a' }, kind = 'duplicate' }",
        ),
        case(
            "insert",
            "{ insert = { id = 'z' } }",
            "{ key = { id = 'z' }, kind = 'extra' }",
        ),
        case(
            "no-id",
            "{ insert = { v = '1' } }",
            "{ key = { id = { json = 'null' } }, kind = 'extra' }",
        ),
        case(
            "onto-another",
            "{ key = { id = 'a' }, set = { id = 'b' } }",
            "{ key = { id = 'a' }, kind = 'missing' }, { key = { id = 'b' }, kind = 'duplicate' }",
        ),
        case(
            "both",
            "{ insert = { id = 'z' } }, { insert = { id = 'z' }, side = 'source' }",
            "",
        ),
    ];
    let ran = check(&Work::table(ROWS, ROWS, ""), &cases).exits(0);
    assert_eq!(
        (
            ran.cases("caught", "name").len(),
            ran.cases("accepted", "name")
        ),
        (7, vec!["both".to_owned()])
    );
}

#[test]
fn a_case_meets_the_rows_that_a_transformed_key_pairs_it_with() {
    let cases = [case(
        "merges",
        "{ insert = { id = 'A', v = '1' } }",
        "{ key = { id = 'A' }, kind = 'extra' }",
    )];
    let ran = check(
        &Work::table(ROWS, ROWS, "columns.id.transform = 'lower(id)'"),
        &cases,
    )
    .exits(1);
    assert_eq!(ran.json()["cases"][0]["unexpected"][0]["kind"], "duplicate");
}

#[test]
fn with_no_key_a_changed_value_is_missing_and_extra() {
    let expect = "{ key = { id = 'a', v = '1' }, kind = 'missing' }, { key = { id = 'a', v = '9' }, kind = 'extra' }";
    let rows = format!("{ROWS}a,1\n");
    check(
        &Work::table(&rows, &rows, "key = []"),
        &[case(
            "changed",
            "{ key = { id = 'a' }, set = { v = '9' } }",
            expect,
        )],
    )
    .exits(0);
}

#[test]
fn what_could_prove_nothing_is_refused() {
    let work = Work::table(ROWS, &ROWS.replace("b,2", "b,3"), "");
    let expect = "{ key = { id = 'a' }, column = 'v' }";
    for (cases, words) in [
        (
            case("x", "{ key = { id = 'b' }, set = { v = '9' } }", ""),
            "already differs",
        ),
        (
            case("x", "{ key = { id = 'z' }, delete = true }", ""),
            "id = z",
        ),
        (
            case("x", "{ key = { v = '1' }, delete = true }", ""),
            "exactly the key",
        ),
        (
            case("x", "{ key = { id = 'a' }, set = { vv = '9' } }", expect),
            "`v`",
        ),
        (case("x", "{ key = { id = 'a' } }", expect), "one thing"),
        (
            case("x", "", "").replace("expect = []", ""),
            "needs `expect`",
        ),
        (case("x", "", "").replace("'t'", "'tt'"), "`t`"),
        (case("x", "", "").repeat(2), "two cases"),
        (
            format!("[frozen.tt]\nsource = 'a.csv'\n{}", case("x", "", "")),
            "`t`",
        ),
    ] {
        check(&work, &[cases]).refuses(&["pack.toml:", words]);
    }
    check(&work, &[]).refuses(&["no cases"]);
}

#[test]
fn an_edit_must_fit_its_column() {
    let table = "create table t (id int primary key, v numeric(4,2) not null, s varchar(2)); insert into t values (1, 1, 'a')";
    let work = Work::new();
    work.config(&postgres(table), &postgres(table), "[tables.t]");
    for edit in [
        "set = { v = '1.001' }",
        "set = { v = '100' }",
        "set = { v = 'one' }",
        "set_null = ['v']",
        "set = { s = 'abc' }",
    ] {
        check(
            &work,
            &[case("x", &format!("{{ key = {{ id = 1 }}, {edit} }}"), "")],
        )
        .refuses(&["cannot hold"]);
    }
}
