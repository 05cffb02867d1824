//! Every row and cell is compared, or excused by an agreement and counted.

use crate::work::Work;

fn documents(source: &str, target: &str, more: &str) -> Work {
    let work = Work::new();
    work.write("a/t.jsonl", source)
        .write("b/t.csv", target)
        .config("a", "b", &format!("[tables.t]\n{more}"));
    work
}

#[test]
fn only_false_sets_a_row_aside() {
    let (source, target) = ("id,state\n1,paid\n2,\n3,deleted\n", "id,state\n1,paid\n");
    let ran = Work::table(
        source,
        target,
        "agree = { where = \"state <> 'deleted'\", why = 'x' }",
    )
    .run(&[]);
    assert_eq!(
        ran.finds(&["missing 2"])
            .notes(&["NULL", "coalesce"])
            .excused("t"),
        ["where 1"]
    );
    Work::table(source, target, "where = \"state <> 'deleted'\"")
        .run(&[])
        .finds(&["missing 2"]);
    let work = Work::table(
        source,
        target,
        "agree = { where = \"coalesce(state <> 'deleted', false)\", why = 'x' }",
    );
    let ran = work.audit(&[]).holds(&[]);
    assert_eq!(
        (ran.excused("t"), &ran.json()["account"]["rows"]),
        (vec!["where 2".to_owned()], &1.into())
    );
}

#[test]
fn a_promise_that_no_row_meets_holds_beside_a_table_that_passes() {
    let work = Work::table(
        "id,v\n1,a\n",
        "id,v\n",
        "agree = { where = \"v = 'b'\", why = 'x' }\n[tables.u]",
    );
    work.write("a/u.csv", "id\n1\n")
        .write("b/u.csv", "id\n1\n")
        .audit(&[])
        .holds(&["records"])
        .says("is promised");
}

#[test]
fn target_rows_outside_the_promise_are_extra_or_excused() {
    let (source, target) = (
        "id,tenant\n1,mine\n2,theirs\n3,mine\n",
        "id,tenant\n1,mine\n2,theirs\n3,mine\n4,theirs\n",
    );
    let under = |others: &str| {
        Work::table(
            source,
            target,
            &format!("agree = {{ where = \"tenant = 'mine'\", {others} why = 'x' }}"),
        )
    };
    under("").audit(&[]).holds(&["records"]).says("others = ");
    under("others = 'absent',")
        .run(&[])
        .finds(&["extra 2", "extra 4"]);
    assert_eq!(
        under("others = 'unchecked',")
            .audit(&[])
            .holds(&[])
            .excused("t"),
        ["where 1", "others 2"]
    );
    under("others = 'absent',")
        .write("b/t.csv", "id,tenant\n1,mine\n3,mine\n")
        .audit(&[])
        .holds(&[]);
    Work::table(source, target, "agree = { others = 'absent', why = 'x' }")
        .run(&[])
        .refuses(&["`where`"]);
}

#[test]
fn each_term_counts_the_cells_that_it_lets_through() {
    let work = Work::table(
        "id,n,s,c,u,gone\n1,1.004,a ,100,x,x\n2,2,B,0,y,\n3,3.004,C ,300,z,x\n4,4.1,d,400,z,\n",
        "id,n,s,c,u\n1,1,a,1,x\n2,2,b,0,other\n3,3,c,3,z\n4,4,d,4,z\n",
        "columns.n = { type = 'decimal', agree = { scale = 2, why = 'x' } }
         columns.s.agree = { trim = true, ignore_case = true, why = 'x' }
         columns.c = { type = 'decimal', agree = { convert = 'c * 0.01', why = 'x' } }
         columns.u.agree = { unchecked = true, why = 'x' }
         columns.gone.agree = { unchecked = true, why = 'x' }",
    );
    let expected = [
        "scale n 2",
        "trim s 1",
        "ignore_case s 2",
        "convert c 3",
        "unchecked u 1",
        "unchecked gone 2",
    ];
    let ran = work.run(&[]).finds(&["value 4 n"]);
    assert_eq!(ran.excused("t"), expected);
    assert_eq!(ran.json()["account"]["cells"], 16);
    work.call(&["reconcile", "run"])
        .says("t.n: scale = 2 (excused: 2 cells)");
    work.call(&["reconcile", "audit", "--out", "evidence"])
        .exits(1)
        .says("trim: 1 cell");
    assert!(
        work.read("evidence/report.html")
            .contains(">trim: 1 cell, ignore_case: 2 cells</td>")
    );
}

#[test]
fn rows_with_no_key_are_not_counted_as_excused_for_their_order() {
    let work = Work::table(
        "v\n1.001\n1.002\n1.003\n",
        "v\n1.002\n1.001\n1.004\n",
        "key = []\ncolumns.v = { type = 'decimal', agree = { scale = 2, why = 'x' } }",
    );
    assert_eq!(work.run(&[]).finds(&[]).excused("t"), ["scale v 1"]);
}

#[test]
fn dangling_references_are_counted() {
    let under = |term: &str, target: &str| {
        let column = format!(
            "columns.r = {{ references = {{ from = 'p', match = 'id' }}, agree = {{ {term} = true, why = 'x' }} }}"
        );
        Work::table("id,r\n1,7\n2,8\n3,9\n", target, &column)
            .write("a/p.csv", "id\n7\n")
            .run(&[])
            .finds(&[])
            .excused("t")
    };
    assert_eq!(
        under("dangling_is_null", "id,r\n1,7\n2,\n3,9\n"),
        ["dangling_is_null r 1"]
    );
    assert_eq!(
        under("dangling_is_dropped", "id,r\n1,7\n"),
        ["dangling_is_dropped r 2"]
    );
}

#[test]
fn reports_list_what_changes_how_a_file_is_read() {
    let work = Work::table(
        "About\nid,v\n1,NA\n",
        "id,v\n1,\n",
        "source_null = ['NA']\nsource_skip = 1",
    );
    work.call(&["reconcile", "run"])
        .exits(0)
        .says("source_null = [\"NA\"]; source_skip = 1");
    work.call(&["reconcile", "audit", "--out", "evidence"])
        .exits(0);
    assert!(
        work.read("evidence/report.html")
            .contains("source_skip = 1")
    );
}

const ITEMS: &str = "source_each = 'items[]'\nkey = ['id', 'sku']\ncolumns.id.source = '$._id'\ncolumns.who.source = '$.who'\n";
const ORDERS: &str =
    r#"{"_id": 1, "who": "a", "items": [{"sku": "x"}]} {"_id": 2, "who": "b", "items": []}"#;

#[test]
fn a_document_with_no_element_is_missing_if_its_values_are_in_no_table() {
    documents(ORDERS, "id,who,sku\n1,a,x\n", ITEMS)
        .run(&[])
        .finds(&["missing 2,NULL"]);
    documents(ORDERS, "id,who,sku\n1,a,x\n2,b,\n", ITEMS)
        .audit(&[])
        .holds(&[]);
    let work = documents(
        ORDERS,
        "id,who,sku\n1,a,x\n",
        &format!("{ITEMS}[tables.orders]\nsource = 't'"),
    );
    work.write("b/orders.csv", "_id,who\n1,a\n2,b\n")
        .audit(&[])
        .holds(&[]);
    // The parent has a row, but no column for `who`.
    work.write("b/orders.csv", "_id\n1\n2\n")
        .run(&[])
        .finds(&["missing 2,NULL"]);
}

#[test]
fn a_row_is_judged_as_it_would_be_alone() {
    let (date, text) = (
        r#"[{"$date": "2026-01-01T00:00:00Z"}]"#,
        r#"["2020-05-05"]"#,
    );
    let source = format!(
        r#"{{"_id": 1, "log": {date}}} {{"_id": 2, "log": {text}}} {{"_id": 3, "log": {text}}}"#
    );
    let target = |last: &str| {
        format!(
            "_id,log\n1,\"[\"\"2026-01-01T00:00:00Z\"\"]\"\n2,\"[\"\"2020-05-05\"\"]\"\n3,\"[\"\"{last}\"\"]\"\n"
        )
    };
    for key in ["key = ['_id']", "key = []"] {
        documents(&source, &target("2020-05-05"), key)
            .run(&[])
            .finds(&[]);
        assert_eq!(
            documents(&source, &target("2020-05-05T00:00:00Z"), key)
                .run(&[])
                .exits(1)
                .findings()
                .len(),
            1
        );
    }
    // Each of the two texts spells true, but they are not each other.
    let work = Work::new();
    work.write(
        "a.jsonl",
        r#"{"_id": 1, "v": true} {"_id": 2, "v": "true"}"#,
    );
    crate::embedded::sqlite(
        &work,
        "b.db",
        "create table t (_id, v); insert into t values (1, 1), (2, '1')",
    );
    work.between("a.jsonl", "b.db").finds(&["value 2 v"]);
}

#[test]
fn a_format_neither_misreads_a_fraction_nor_guesses_a_century() {
    let column = |more: &str| {
        format!(
            "columns.v = {{ type = 'timestamp', source_format = '%d/%m/%y %H:%M:%S.%f'{more} }}"
        )
    };
    let (source, target) = (
        "id,v\n1,03/11/65 14:11:12.25\n",
        "id,v\n1,1965-11-03 14:11:12.25\n",
    );
    Work::table(source, target, &column(""))
        .run(&[])
        .refuses(&["first_year"]);
    Work::table(source, target, &column(", first_year = 1950"))
        .run(&[])
        .finds(&[]);
    Work::table(source, target, &column(", first_year = 1970"))
        .run(&[])
        .finds(&["value 1 v"]);
}

#[test]
fn an_imported_filter_keeps_its_meaning() {
    let work = Work::new();
    work.write("a/t.csv", "id,state\n1,A\n2,A\n3,\n")
        .write("b/t.csv", "id,state\n1,A\n")
        .write(
            "recon.json",
            r#"{"tables": [{"source_name": "t", "target_name": "t", "join_columns": ["id"],
            "filters": {"source": "\"state\" = 'A'", "target": "state = 'A'"}}]}"#,
        );
    work.call(&[
        "reconcile",
        "import",
        "lakebridge",
        "recon.json",
        "--source",
        "a",
        "--target",
        "b",
    ])
    .exits(0);
    work.run(&[]).finds(&["missing 2"]);
}
