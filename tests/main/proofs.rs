//! The status of settings, and what it does to a check and an audit.

use crate::servers::postgres;
use crate::work::{Ran, Work, items};

const ROWS: &str = "id,v,w\n1,Ann,5\n2,Bo,7\n";
const VOUCHED: &str = "agree = { lossless = true, why = 'Known to be fine' }";

fn statuses(ran: &Ran) -> Vec<String> {
    items(&ran.json()["proofs"])
        .map(|proof| proof["status"].as_str().unwrap().to_owned())
        .collect()
}

fn checked(source: &str, target: &str, more: &str) -> (Option<i32>, Vec<String>) {
    let ran = Work::table(source, target, more).check(&[]);
    assert_ne!(ran.code, Some(2), "{}", ran.err);
    (ran.code, statuses(&ran))
}

fn is(code: i32, statuses: &[&str]) -> (Option<i32>, Vec<String>) {
    (
        Some(code),
        statuses.iter().map(|status| (*status).to_owned()).collect(),
    )
}

#[test]
fn an_unproved_setting_holds_until_it_is_vouched_for_and_a_blind_one_always() {
    let with = |sql: &str, more: &str| {
        checked(
            ROWS,
            ROWS,
            &format!("[tables.t.columns.v]\ntransform = '{sql}'\n{more}"),
        )
    };
    assert_eq!(with("sha256(v)", ""), is(0, &["proved"]));
    assert_eq!(with("left(sha256(v), 30)", ""), is(1, &["unproved"]));
    assert_eq!(with("left(sha256(v), 30)", VOUCHED), is(0, &["vouched"]));
    assert_eq!(
        with("replace(v, chr(8203), chr(32))", VOUCHED),
        is(1, &["blind"])
    );
    let filter = "where = \"md5(v) < 'z'\"\n";
    assert_eq!(checked(ROWS, ROWS, filter), is(1, &["unproved"]));
    assert_eq!(
        checked(ROWS, ROWS, &format!("{filter}{VOUCHED}")),
        is(0, &["vouched"])
    );
    // A table's agreement does not speak for its columns.
    assert_eq!(
        checked(
            ROWS,
            ROWS,
            &format!("{VOUCHED}\ncolumns.v.transform = 'left(sha256(v), 30)'")
        ),
        is(1, &["unproved"])
    );
}

#[test]
fn what_a_setting_hides_of_the_real_data_is_a_missed_error() {
    // No search could find the one value whose hash begins so.
    let (source, odd) = (format!("{ROWS}3,order 881,1\n"), "md5(v) like 'eb6acc03%'");
    let column = format!("[tables.t.columns.v]\ntransform = \"if({odd}, 'b', v)\"\n{VOUCHED}");
    let ran = Work::table(&source, &format!("{ROWS}3,b,1\n"), &column)
        .check(&[])
        .exits(1)
        .says("order 881");
    assert_eq!(
        (statuses(&ran), ran.cases("missed", "kind")),
        (vec!["blind".to_owned()], vec!["real-cell".to_owned()])
    );
    let ran = Work::table(&source, ROWS, &format!("where = \"not {odd}\"\n{VOUCHED}"))
        .check(&[])
        .exits(1);
    assert_eq!(ran.cases("missed", "kind"), ["real-row"]);
    let redacted = Work::table(
        &source,
        &format!("{ROWS}3,b,1\n"),
        &format!("{column}\nredact = true"),
    )
    .check(&[])
    .exits(1);
    assert!(!redacted.out.contains("order 881"));
}

#[test]
fn a_vouched_filter_does_not_pass_while_the_rows_that_it_drops_cannot_be_compared() {
    let filter = format!("where = \"md5(v) not like 'eb6acc03%'\"\n{VOUCHED}\n");
    // The `convert` loses nothing, but fails on the one row that the filter drops.
    let sql = "w || left(if(v = 'order 881', v, '1')::int::varchar, 0)";
    let convert = format!("columns.w.agree = {{ convert = \"{sql}\", why = 'x' }}");
    let work = Work::table(
        "id,v,w\n1,a,1\n2,order 881,1\n",
        "id,v,w\n1,a,1\n",
        &(filter + &convert),
    );
    work.check(&[])
        .refuses(&["the rows that the filter of t drops cannot be compared"]);
}

#[test]
fn another_column_may_be_read_only_while_it_is_compared_exactly() {
    const NUMBERS: &str = "id,v,w\n1,3,5\n2,4,7\n";
    let with = |w: &str| {
        let more = format!(
            "columns.v = {{ type = 'integer', transform = 'v + coalesce(w, 0)' }}\ncolumns.w = {{ type = 'integer'{w} }}"
        );
        checked(NUMBERS, NUMBERS, &more)
    };
    assert_eq!(with(""), is(0, &["proved"]));
    assert_eq!(with(", transform = '-w'"), is(0, &["proved", "proved"]));
    assert_eq!(
        with(", agree = { unchecked = true, why = 'x' }"),
        is(1, &["blind"])
    );
    for loose in [
        ", agree = { within = '1', why = 'x' }",
        ", transform = 'w + coalesce(v, 0)'",
    ] {
        let (code, statuses) = with(loose);
        assert!(
            code == Some(1) && !statuses.contains(&"proved".to_owned()),
            "{loose}"
        );
    }
}

#[test]
fn the_example_names_the_other_cells_that_it_needs() {
    let more = "columns.w = { type = 'integer', transform = \"if(v = 'void', 0, w)\" }";
    Work::table(ROWS, ROWS, more)
        .call(&["testpack", "check"])
        .exits(1)
        .says("where v = \"void\"");
}

#[test]
fn a_reversible_transform_of_the_source_alone_is_offered_as_a_convert() {
    let with = |more: &str| {
        let column =
            format!("[tables.t.columns.v]\ntype = 'decimal'\nsource_transform = 'v * 100'\n{more}");
        Work::table("id,v\n1,1.5\n", "id,v\n1,150\n", &column).check(&[])
    };
    let offered = with("").exits(1).json()["blind_spots"][0]["agreement"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(offered.contains("convert = \"v * 100\""), "{offered}");
    assert_eq!(statuses(&with(&offered).exits(0)), ["proved", "proved"]);
}

#[test]
fn a_convert_is_held_against_every_real_row() {
    let plain: String = (0..300).map(|id| format!("{id},{id}\n")).collect();
    let rows = |[one, other]: [&str; 2]| format!("id,v\n{plain}300,{one}\n301,{other}\n");
    let with = |source: [&str; 2], target: [&str; 2]| {
        let column = "columns.v.agree = { convert = \"nullif(regexp_replace(v, '-[0-9]{4}$', ''), md5('x'))\", why = 'x' }";
        let ran = Work::table(&rows(source), &rows(target), column).check(&[]);
        (
            statuses(&ran),
            ran.cases("missed", "kind")
                .into_iter()
                .filter(|kind| kind.starts_with("real-"))
                .collect::<String>(),
        )
    };
    assert_eq!(
        with(["a-1234", "b-9999"], ["a", "b"]),
        (vec!["vouched".to_owned()], String::new())
    );
    assert_eq!(
        with(["a-1234", "a-9999"], ["a", "a"]).1,
        "real-values-merged"
    );
    assert_eq!(
        with(["9dd4e461268c8034f5c8564e155c67a6", "b"], ["", "b"]).1,
        "real-value-nulled"
    );
}

#[test]
fn a_convert_may_merge_what_another_compared_column_tells_apart() {
    let rate = "columns.rate.type = 'integer'\ncolumns.v = { type = 'integer', agree = { convert = 'v * rate', why = 'x' } }";
    assert_eq!(
        checked(
            "id,rate,v\n1,2,5\n2,5,2\n",
            "id,rate,v\n1,2,10\n2,5,10\n",
            rate
        ),
        is(0, &["vouched"])
    );
    assert_eq!(
        checked("id,rate,v\n1,2,5\n2,,7\n", "id,rate,v\n1,2,10\n2,,\n", rate),
        is(1, &["blind"])
    );
    let part = |name: &str, place: u8| {
        format!(
            "columns.{name} = {{ source = 'name', agree = {{ convert = \"split_part({name}, ' ', {place})\", why = 'x' }} }}\n"
        )
    };
    let (split, target) = (
        part("first", 1) + &part("last", 2),
        "id,first,last\n1,Ann,Lee\n2,Ann,Bo\n",
    );
    assert_eq!(
        checked("id,name\n1,Ann Lee\n2,Ann Bo\n", target, &split),
        is(0, &["vouched", "vouched"])
    );
    assert_eq!(
        checked(
            "id,name\n1,Ann Lee\n2,Ann Lee Jr\n",
            &target.replace("Bo", "Lee"),
            &split
        ),
        is(1, &["blind", "blind"])
    );
}

#[test]
fn planted_errors_and_the_comparison_agree_that_a_default_is_near_nothing() {
    let column = "columns.v = { type = 'decimal', agree = { null_is = '0', map = { 7 = '70' }, within = '1', why = 'x' } }";
    Work::table(
        "id,v\n1,\n2,7\n3,5\n",
        "id,v\n1,0.5\n2,70.5\n3,5.5\n",
        column,
    )
    .run(&[])
    .finds(&["value 1 v", "value 2 v"]);
    Work::table("id,v\n1,\n2,7\n3,5\n", "id,v\n1,0\n2,70\n3,5\n", column)
        .check(&[])
        .exits(0);
}

#[test]
fn types_are_judged_after_a_convert() {
    let with = |source: &str, convert: &str, target: &str| {
        let table = |declared: &str| {
            postgres(&format!(
                "create table t (id int primary key, v {declared})"
            ))
        };
        let section =
            format!("[tables.t]\ncolumns.v.agree = {{ convert = '{convert}', why = 'x' }}");
        let ran = Work::new()
            .config(&table(source), &table(target), &section)
            .audit(&[]);
        ran.json()["gates"][2]["verdict"] == "PASS"
    };
    assert!(with("numeric(5,2)", "v * 100", "bigint"));
    assert!(!with("numeric(5,3)", "v * 100", "bigint"));
    assert!(!with("timestamp", "v + interval 1 hour", "timestamp(0)"));
}

#[test]
fn a_query_is_unproved_until_it_is_agreed() {
    let [source, target] =
        [0, 1].map(|_| postgres("create table t (id int primary key); insert into t values (1)"));
    let with = |more: &str| {
        let ran = Work::new()
            .config(
                &source,
                &target,
                &format!("[tables.t]\nkey = ['id']\nsource_query = 'table t'\n{more}"),
            )
            .check(&[]);
        (ran.code, statuses(&ran))
    };
    assert_eq!(with(""), is(1, &["unproved"]));
    assert_eq!(
        with("agree = { query = true, why = 'x' }"),
        is(0, &["vouched"])
    );
}

#[test]
fn an_audit_shows_each_status_and_lists_what_is_vouched_for() {
    let settings = "columns.w.transform = 'reverse(w)'\n[tables.t.columns.v]\ntransform = 'left(sha256(v), 30)'\n";
    Work::table(ROWS, ROWS, settings)
        .audit(&[])
        .holds(&["settings"])
        .says("is unproved")
        .says("lossless = true");
    let work = Work::table(ROWS, ROWS, &format!("{settings}{VOUCHED}"));
    work.call(&["reconcile", "audit", "--out", "e"])
        .exits(0)
        .says("1 proved, 1 vouched");
    let report = work.read("e/report.html");
    let to_sign = report.split_once("<h3>Agreements").unwrap().1;
    assert!(
        report.contains("<b>proved</b>. Reversing can be undone.")
            && report.contains("<b>vouched</b>")
    );
    assert!(to_sign.contains("left(sha256(v), 30)") && to_sign.contains("Known to be fine"));
    let junit = Work::table(ROWS, ROWS, settings)
        .call(&["testpack", "check", "--format", "junit"])
        .exits(1);
    assert!(junit.out.contains("failures=\"1\"") && junit.out.contains("t.v/proof/"));
}

#[test]
fn a_transform_between_documents_cannot_see_an_absent_field() {
    let with = |more: &str| {
        let work = Work::new();
        work.write("a/t.jsonl", "{\"_id\":1,\"v\":\"a\"}\n")
            .write("b/t.jsonl", "{\"_id\":1,\"v\":\"a\"}\n");
        statuses(
            &work
                .config(
                    "a",
                    "b",
                    &format!("[tables.t.columns.v]\ntransform = 'hex(v)'\n{more}"),
                )
                .check(&[]),
        )
    };
    assert_eq!(with(""), ["blind"]);
    assert_eq!(
        with("agree = { null_is_empty = true, why = 'x' }"),
        ["proved"]
    );
}
