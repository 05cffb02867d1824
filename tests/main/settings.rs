//! Settings reshape the comparison, and the agreement counts what they hide.

use crate::work::Work;

#[test]
fn a_setting_replaces_the_agreement_which_then_judges_it() {
    let column = "columns.v = { type = 'decimal', transform = 'round(v, 1)', agree = { scale = 2, why = 'cents' } }";
    let ran = Work::table(
        "id,v\n1,1.004\n2,1.04\n3,1.4\n",
        "id,v\n1,1\n2,1\n3,1.00\n",
        column,
    )
    .run(&[])
    .finds(&["value 3 v"]);
    assert_eq!(ran.table("t")["hidden"], 1);
    assert_eq!(
        [
            &ran.table("t")["findings"][0]["source"],
            &ran.table("t")["findings"][0]["target"]
        ],
        ["1.4", "1.00"]
    );
}

#[test]
fn results_of_different_types_are_compared_by_the_one_rule() {
    let column = "columns.v = { type = 'integer', target_transform = 'cast(v as double)' }";
    Work::table(
        "id,v\n1,9007199254740993\n2,5\n",
        "id,v\n1,9007199254740993\n2,5\n",
        column,
    )
    .run(&[])
    .finds(&["value 1 v"]);
    Work::table(
        "id,v\n1,007\n2,7\n",
        "id,v\n1,7\n2,7\n",
        "columns.v.target_transform = 'cast(v as integer)'",
    )
    .run(&[])
    .finds(&["value 1 v"]);
    Work::table(
        "id,v\n1,1 month\n",
        "id,v\n1,30 days\n",
        "columns.v.transform = 'cast(v as interval)'",
    )
    .run(&[])
    .finds(&["value 1 v"]);
}

#[test]
fn a_cell_that_sql_cannot_hold_skips_the_setting() {
    let (source, target) = (
        format!("id,v\n1,NaN\n2,{}1\n3,n/a\n4,\n", "9".repeat(49)),
        format!("id,v\n1,0\n2,{}2\n3,n/a\n4,0\n", "9".repeat(49)),
    );
    Work::table(
        &source,
        &target,
        "columns.v = { type = 'decimal', transform = 'coalesce(v, 0)' }",
    )
    .run(&[])
    .finds(&["value 1 v", "value 2 v"]);
}

#[test]
fn a_setting_sees_all_the_digits_that_the_data_has() {
    let work = Work::table(
        "id,v\n1,0.3333333333333333\n",
        "id,v\n1,0.33\n",
        "columns.v = { type = 'decimal', transform = 'round(v, 2)' }",
    );
    assert_eq!(work.run(&[]).finds(&[]).table("t")["hidden"], 1);
    let (source, target) = (
        "id,v\n1,2026-01-01T23:59:59.999999999Z\n",
        "id,v\n1,2026-01-01T01:00:00Z\n",
    );
    Work::table(
        source,
        target,
        "columns.v = { type = 'timestamp', transform = 'cast(v as date)' }",
    )
    .run(&[])
    .finds(&[]);
}

#[test]
fn a_key_is_in_scope_when_either_row_meets_the_filter() {
    let (source, target) = (
        "id,state\n1,draft\n2,draft\n3,paid\n",
        "id,state\n2,paid\n3,draft\n5,draft\n",
    );
    Work::table(source, target, "where = \"state <> 'draft'\"")
        .run(&[])
        .finds(&["value 2 state", "value 3 state"]);
    Work::table(source, target, "source_where = \"state <> 'draft'\"")
        .run(&[])
        .finds(&["value 2 state", "value 3 state", "extra 5"]);
}

#[test]
fn hidden_cells_are_counted_with_no_key_and_in_the_key() {
    let ran = Work::table(
        "v\na\nA\n",
        "v\na\na\n",
        "key = []\ncolumns.v.transform = 'lower(v)'",
    )
    .run(&[])
    .finds(&[]);
    assert_eq!(ran.table("t")["hidden"], 1);
    assert_eq!(
        Work::table("id\nA\n", "id\na\n", "columns.id.transform = 'lower(id)'")
            .run(&[])
            .finds(&[])
            .table("t")["hidden"],
        1
    );
}

#[test]
fn a_setting_that_fails_names_its_row_unless_that_is_out_of_scope() {
    let (rows, cast) = (
        "id,v\n1,5\n2,five\n",
        "columns.v.transform = 'cast(v as integer)'",
    );
    Work::table(rows, rows, cast)
        .run(&[])
        .refuses(&["reconcile.toml:5", "id = 2", "five"]);
    Work::table(rows, rows, &format!("where = \"id <> '2'\"\n{cast}"))
        .run(&[])
        .finds(&[]);
}

#[test]
fn a_setting_sees_only_its_own_row() {
    let refused = [
        "random()",
        "now()",
        "current_date",
        "age(cast(v as timestamp))",
        "max(v)",
        "geomean(1)",
        "lag(v) over ()",
        "(select 1)",
        "v from range(2)",
        "v) from range(2) where (true",
        "v; select 1",
        "v, v",
        "unnest([1, 2])",
        "columns(*)",
        "getenv('HOME')",
        "current_setting('threads')",
        "v collate nocase",
        "row_no",
    ];
    for sql in refused {
        Work::table(
            "id,v\n1,a\n",
            "id,v\n1,a\n",
            &format!("columns.v.transform = \"{sql}\""),
        )
        .run(&[])
        .refuses(&["reconcile.toml:5", "t.v"]);
    }
}

#[test]
fn a_setting_may_use_lambdas_other_columns_and_awkward_names() {
    let column = r#"columns.v.transform = '''list_transform(string_split(v, ' '), lambda v0: v0 || "a ""b") -- comment'''"#;
    Work::table(
        "id,v,\"a \"\"b\"\n1,x y,z\n",
        "id,v,\"a \"\"b\"\n1,x y,Z\n",
        column,
    )
    .run(&[])
    .finds(&["value 1 v", "value 1 a \"b"]);
}

#[test]
fn columns_are_ignored_by_a_pattern_in_one_table_or_in_all() {
    let work = Work::new();
    work.write("a/t.csv", "id,v\n1,a\n")
        .write("b/t.csv", "id,v,_dlt_id,_dlt_load\n1,a,k,9\n");
    work.write("a/u.jsonl", "{\"id\":1}")
        .write("b/u.jsonl", "{\"id\":1,\"_dlt_meta\":{\"a\":1}}");
    let sections =
        |more: &str| format!("[tables.t]\nkey = ['id']\n{more}\n[tables.u]\nkey = ['id']\n{more}");
    work.config(
        "a",
        "b",
        &format!("ignore = ['_dlt_*', 'unused']\n{}", sections("")),
    )
    .audit(&[])
    .holds(&[]);
    work.config("a", "b", &sections("ignore = ['_dlt_*']"))
        .audit(&[])
        .holds(&[]);
    work.config("a", "b", &sections("ignore = ['_dlx_*']"))
        .run(&[])
        .refuses(&["_dlx_*"]);
}

#[test]
fn a_pattern_hides_no_promised_column_from_an_audit() {
    let work = Work::table(
        "id,v,w\n1,a,x\n",
        "id,v,w\n1,b,y\n",
        "ignore = ['*']\ncolumns.w = {}",
    );
    work.run(&[]).finds(&["value 1 w"]);
    work.audit(&[]).holds(&["values", "settings"]);
    // A column that has just that name is the only one meant.
    let work = Work::table(
        "id,ok?,oks\n1,a,x\n",
        "id,ok?,oks\n1,b,y\n",
        "ignore = ['ok?']",
    );
    work.run(&[]).finds(&["value 1 oks"]);
}
