//! `reconcile accept`, the file of exceptions, and `--failed-in`.

use serde_json::{Value as Json, json};

use crate::servers::{postgres, postgres_run};
use crate::work::{Ran, Work, items};

const SOURCE: &str = "id,v,w\n1,a,x\n2,b,y\n3,c,z\n";
/// Row 2 has a wrong cell, 3 is missing and 4 is extra.
const TARGET: &str = "id,v,w\n1,a,x\n2,B,y\n4,d,q\n";

fn with_exceptions(source: &str, target: &str, more: &str) -> Work {
    let work = Work::table(source, target, more);
    let config = work.read("reconcile.toml");
    work.write(
        "reconcile.toml",
        format!("accepted = 'accepted.jsonl'\n{config}"),
    );
    work
}

fn accept(work: &Work, more: &[&str]) -> Ran {
    work.call(
        &[
            &["reconcile", "accept", "--table", "t", "--why", "FIN-212"],
            more,
        ]
        .concat(),
    )
}

fn lines(work: &Work, name: &str) -> Vec<Json> {
    let text = work.read(name);
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// `text` once for each of its cells below the header, with that cell changed.
fn with_each_cell_changed(text: &str) -> Vec<String> {
    let body = text.find('\n').unwrap() + 1;
    let ends = text.match_indices([',', '\n']).map(|(end, _)| end);
    ends.filter(|end| *end > body)
        .map(|end| format!("{}9{}", &text[..end], &text[end..]))
        .collect()
}

#[test]
fn no_other_change_to_any_cell_gets_past_the_exceptions() {
    for more in ["", "key = []"] {
        let work = with_exceptions(SOURCE, TARGET, more);
        accept(&work, &[]).exits(0);
        work.run(&[]).finds(&[]);
        work.run(&["--no-pairing"]).finds(&[]);
        for (name, text) in [("a/t.csv", SOURCE), ("b/t.csv", TARGET)] {
            for changed in with_each_cell_changed(text) {
                work.write(name, &changed);
                assert_eq!(work.run(&[]).code, Some(1), "{name}: {changed}");
            }
            work.write(name, text);
        }
    }
}

#[test]
fn findings_are_chosen_by_column_key_and_cause() {
    let target = "id,v,w\n1,A,\n2,B,y\n3,c,\n";
    let work = with_exceptions(SOURCE, target, "");
    accept(&work, &["--column", "v", "--key", "id=1", "--key", "id=3"]).exits(0);
    let left = work
        .run(&[])
        .finds(&["value 1 w", "value 2 v", "value 3 w"])
        .table("t");
    let kind = left["findings"][0]["cause"].as_str().unwrap();
    accept(&work, &["--cause", "nonsense"]).refuses(&[kind]);
    accept(&work, &["--cause", kind]).exits(0);
    work.run(&[]).finds(&["value 2 v"]);

    accept(&work, &["--column", "x"]).refuses(&["no column `x`"]);
    accept(&work, &["--key", "v=b"]).refuses(&["not in the key"]);
    accept(&work, &["--key", "id=7"]).refuses(&["nothing was accepted"]);
    accept(&work, &["--key", "id=1"])
        .exits(0)
        .says("2 findings already");
    assert_eq!(lines(&work, "accepted.jsonl").len(), 3);
}

#[test]
fn the_digest_of_an_exception_never_changes() {
    let work = with_exceptions(SOURCE, TARGET, "");
    accept(&work, &[]).exits(0);
    insta::assert_snapshot!(work.read("accepted.jsonl"));
}

#[test]
fn a_line_that_shows_other_values_than_it_pins_accepts_nothing() {
    let work = with_exceptions(SOURCE, TARGET, "");
    accept(&work, &[]).exits(0);
    work.write(
        "accepted.jsonl",
        work.read("accepted.jsonl").replace("\"B\"", "\"b \""),
    );
    let table = work.run(&[]).finds(&["value 2 v"]).table("t");
    assert_eq!(table["accepted"]["stale_lines"], json!([1]));
}

#[test]
fn a_long_value_is_pinned_past_what_is_quoted() {
    let row = |end: &str| format!("id,v\n1,{}{end}\n", "x".repeat(500));
    let work = with_exceptions(&row("a"), &row("b"), "");
    accept(&work, &[]).exits(0);
    work.write("b/t.csv", row("c"))
        .run(&[])
        .finds(&["value 1 v"]);
}

#[test]
fn with_no_key_each_lost_copy_of_a_row_needs_its_own_exception() {
    let work = with_exceptions(
        "v,w\na,x\na,x\na,x\n",
        "v,w\na,x\n",
        "key = []\ncolumns.v = {}",
    );
    accept(&work, &[]).exits(0);
    work.run(&[]).finds(&[]);
    work.write("b/t.csv", "v,w\n")
        .run(&[])
        .finds(&["missing a,x"]);
}

#[test]
fn a_duplicate_is_never_accepted() {
    let work = with_exceptions(SOURCE, &format!("{SOURCE}3,c,z\n"), "");
    accept(&work, &[]).refuses(&["`duplicate` cannot be accepted"]);
    let work = with_exceptions(SOURCE, TARGET, "");
    accept(&work, &[]).exits(0);
    work.write("b/t.csv", format!("{TARGET}4,d,q\n"))
        .run(&[])
        .finds(&["duplicate 4"]);
}

#[test]
fn an_extra_row_outside_the_promise_is_pinned_whole() {
    let agreed = "agree = { where = \"id <> '3'\", others = 'absent', why = 'Archived' }";
    let work = with_exceptions(SOURCE, SOURCE, agreed);
    accept(&work, &[]).exits(0);
    work.run(&[]).finds(&[]);
    let changed = SOURCE.replace('z', "Z");
    work.write("a/t.csv", &changed).write("b/t.csv", &changed);
    work.run(&[]).finds(&["extra 3"]);
}

#[test]
fn a_cell_is_a_finding_again_once_its_convert_gives_another_result() {
    let agreed = "columns.v.agree = { convert = 'v || w', why = 'Joined' }";
    let work = with_exceptions("id,v,w\n1,a,x\n", "id,v,w\n1,wrong,x\n", agreed);
    accept(&work, &[]).exits(0);
    work.run(&[]).finds(&[]);
    work.write("a/t.csv", "id,v,w\n1,a,y\n")
        .write("b/t.csv", "id,v,w\n1,wrong,y\n");
    work.run(&[]).finds(&["value 1 v"]);
}

#[test]
fn a_lookup_is_pinned_by_its_result() {
    let lookups = "[tables.t.columns.owner]
        source_lookup = { from = 'people', match = 'id', take = 'name' }
        target_lookup = { from = 'people', match = 'id', take = 'name' }";
    let people = |work: &Work, side: &str, ann: u8, bob: u8| {
        work.write(
            &format!("{side}/people.csv"),
            format!("id,name\n{ann},ann\n{bob},bob\n"),
        );
    };
    let work = with_exceptions("id,owner\n", "id,owner\n3,11\n", lookups);
    people(&work, "a", 1, 2);
    people(&work, "b", 11, 12);
    accept(&work, &[]).exits(0);
    work.run(&[]).finds(&[]);
    people(&work, "b", 12, 11);
    work.run(&[]).finds(&["extra 3"]);

    let work = with_exceptions(
        "owner,v\n1,a\n",
        "owner,v\n11,z\n",
        &format!("key = ['owner']\n{lookups}"),
    );
    people(&work, "a", 1, 2);
    people(&work, "b", 11, 12);
    accept(&work, &[]).exits(0);
    people(&work, "b", 21, 22);
    work.write("b/t.csv", "owner,v\n21,z\n").run(&[]).finds(&[]);
    people(&work, "a", 2, 1);
    people(&work, "b", 22, 21);
    work.run(&[]).finds(&["value 1 v"]);
}

#[test]
fn what_a_setting_hides_from_the_user_is_not_accepted() {
    let work = with_exceptions(SOURCE, &TARGET.replace('x', "X"), "ignore = ['w']");
    accept(&work, &[]).exits(0);
    assert_eq!(work.run(&[]).finds(&[]).table("t")["accepted"]["stale"], 0);
    let audited = work.audit(&[]).holds(&["values", "settings"]).table("t");
    let comparison = &audited["comparison"];
    assert_eq!(comparison["counts"]["value"], 1);
    assert_eq!(comparison["accepted"]["stale"], 0);
}

#[test]
fn an_audit_signs_and_keeps_the_exceptions_and_goes_stale_with_them() {
    let work = with_exceptions(SOURCE, TARGET, "");
    accept(&work, &[]).exits(0);
    work.call(&["reconcile", "audit", "--out", "evidence"])
        .exits(0)
        .says("1 cell in v, 1 missing row, 1 extra row (FIN-212)");
    let written = work.read("accepted.jsonl");
    assert_eq!(work.read("evidence/accepted.jsonl"), written);
    assert!(work.read("evidence/report.html").contains("3 exceptions"));
    let verify = || work.call(&["reconcile", "verify", "evidence"]);
    work.write("accepted.jsonl", written.replace('\n', "\r\n"));
    verify().exits(0);
    for changed in [&written.replace("FIN-212", "Other"), "", "{"] {
        work.write("accepted.jsonl", changed);
        verify().exits(1).says("accepted.jsonl");
    }
}

#[test]
fn exceptions_that_match_nothing_are_reported() {
    let work = with_exceptions(SOURCE, TARGET, "");
    accept(&work, &[]).exits(0);
    work.write("b/t.csv", SOURCE)
        .call(&["reconcile", "run"])
        .exits(0)
        .says("no difference matches 3 exceptions (lines 1, 2, 3)");
    work.write(
        "accepted.jsonl",
        work.read("accepted.jsonl").replace("\"t\"", "\"gone\""),
    );
    work.run(&[]).refuses(&["`gone`"]);
}

#[test]
fn redaction_keeps_values_out_of_the_file_and_its_copy() {
    let (source, target) = ("id,v\nkey-77,secret-a\n", "id,v\nkey-77,secret-b\n");
    let is_clean = |text: String| !text.contains("secret-") && !text.contains("key-77");
    let work = with_exceptions(source, target, "");
    accept(&work, &["--redact"]).exits(0);
    assert!(is_clean(work.read("accepted.jsonl")));
    work.run(&[]).finds(&[]);
    work.write("b/t.csv", target.replace("-b", "-c"))
        .run(&[])
        .exits(1);

    let work = with_exceptions(source, target, "");
    accept(&work, &[]).exits(0);
    work.call(&["reconcile", "audit", "--redact", "--out", "evidence"])
        .exits(0);
    assert_eq!(lines(&work, "evidence/accepted.jsonl").len(), 1);
    assert!(is_clean(work.read("evidence/accepted.jsonl")));
}

#[test]
fn the_file_is_neither_a_table_nor_a_place_for_findings() {
    let work = Work::new();
    work.write("a/t.csv", SOURCE).write("b/t.csv", TARGET);
    work.config(
        "a",
        "b",
        "accepted = 'a/accepted.jsonl'\nevery_source_table = true\n[tables.t]\nkey = ['id']",
    );
    accept(&work, &[]).exits(0);
    work.run(&[]).finds(&[]);
    work.run(&["--findings", "a/accepted.jsonl"])
        .refuses(&["not overwritten"]);
}

#[test]
fn documents_with_nested_values_are_pinned_whole() {
    let source = "{\"id\":1,\"a\":{\"b\":1},\"c\":[1]}\n{\"id\":2,\"a\":{\"b\":2},\"c\":[2]}\n";
    let work = Work::new();
    work.write("a/t.jsonl", source)
        .write("b/t.jsonl", "{\"id\":1,\"a\":{\"b\":\"1\"},\"c\":[1]}\n");
    work.config(
        "a",
        "b",
        "accepted = 'accepted.jsonl'\n[tables.t]\nkey = ['id']",
    );
    accept(&work, &[]).exits(0);
    work.run(&[]).finds(&[]);
    work.audit(&[]).holds(&[]);
    for (old, new) in [("\"b\":2", "\"b\":3"), ("[2]", "[2,2]")] {
        work.write("a/t.jsonl", source.replace(old, new))
            .run(&[])
            .finds(&["missing 2"]);
    }
}

#[test]
fn a_recheck_leaves_accepted_cells_alone() {
    let table = "create table t (id int primary key, v numeric, w text); insert into t values";
    let target = postgres(&format!("{table} (1, 2.50, 'x')"));
    let work = Work::new();
    work.config(
        &postgres(&format!("{table} (1, 1, 'x'), (2, 2, 'y')")),
        &target,
        "accepted = 'accepted.jsonl'",
    );
    accept(&work, &[]).exits(0);
    work.audit(&[]).holds(&[]);
    postgres_run(&target, "update t set w = 'wrong'");
    work.run(&["--recheck", "1", "--recheck-pause", "0"])
        .finds(&["value 1 w"]);
}

fn tables_run(ran: &Ran) -> Vec<String> {
    let name = |table: &Json| table["name"].as_str().unwrap().to_owned();
    items(&ran.json()["tables"]).map(name).collect()
}

#[test]
fn only_what_failed_is_compared_again() {
    let work = Work::new();
    work.write("a/t.csv", SOURCE).write("b/t.csv", TARGET);
    work.write("a/u.csv", SOURCE).write("b/u.csv", SOURCE);
    work.config(
        "a",
        "b",
        "every_source_table = true\n[tables.t]\nkey = ['id']\n[tables.u]\nkey = ['id']",
    );
    let again = || work.run(&["--failed-in", "last.json"]);
    work.write("last.json", work.run(&[]).exits(1).out);
    assert_eq!(tables_run(&again().exits(1)), ["t"]);
    work.call(&["reconcile", "run", "--failed-in", "last.json"])
        .says("Skipped 1 table");
    work.write("last.json", work.run(&["--table", "u"]).out);
    assert_eq!(tables_run(&again().exits(1)), ["t"]);
    work.write(
        "last.json",
        r#"{"tables": [{"name": "old", "verdict": "HOLD"}]}"#,
    );
    again().refuses(&["`old` failed there"]);

    // What was unread still holds, and is compared once it has a section under any name.
    work.write("b/t.csv", SOURCE).write("a/v.csv", SOURCE);
    for report in [work.run(&[]), work.audit(&[])] {
        work.write("last.json", report.exits(1).out);
        assert_eq!(tables_run(&again().exits(1)), ["v.csv"]);
    }
    let section = "\n[tables.late]\nsource = 'v'\ntarget = 'u'\nkey = ['id']";
    work.write("reconcile.toml", work.read("reconcile.toml") + section);
    let ran = again().exits(0);
    assert_eq!(tables_run(&ran), ["late"]);
    assert_eq!(ran.json()["account"]["objects"], Json::Null);

    work.write("last.json", work.run(&[]).exits(0).out);
    again().refuses(&["no table that failed"]);
    work.write("last.json", "{}");
    again().refuses(&["not the JSON report"]);
}

#[test]
fn errors_are_planted_in_the_rows_that_are_accepted() {
    let work = Work::table("id,v\n1,a\n2,b\n3,c\n", "id,v\n1,a\n2,x\n4,d\n", "");
    let config = format!(
        "accepted = 'accepted.jsonl'\n{}",
        work.read("reconcile.toml")
    );
    work.write("reconcile.toml", config);
    work.call(&["reconcile", "accept", "--table", "t", "--why", "known"])
        .exits(0);
    let cases = work.check(&[]).exits(0).cases("caught", "name");
    let on_exceptions = cases
        .iter()
        .filter(|name| name.contains("exception-changed"));
    assert_eq!(on_exceptions.count(), 4, "{cases:?}");
}
