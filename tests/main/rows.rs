//! Pairing rows.

use crate::work::Work;

#[test]
fn composite_and_null_keys_pair() {
    let source = "a,b,v\n1,x,p\n1,,q\n,,r\n1,\"\",s\n";
    Work::table(
        source,
        "a,b,v\n,,R\n1,,q\n1,x,p\n2,x,s\n",
        "key = ['a', 'b']",
    )
    .run(&[])
    .finds(&["value NULL,NULL v", "missing 1,", "extra 2,x"]);
}

#[test]
fn a_repeated_key_is_a_finding_only_when_the_sides_hold_other_rows_for_it() {
    let source = "id,v\n1,a\n1,b\n2,a\n2,a\n3,a\n3,b\n4,a\n4,a\n";
    Work::table(source, "id,v\n1,b\n1,a\n2,a\n3,a\n3,a\n", "")
        .run(&[])
        .finds(&["duplicate 2", "duplicate 3", "duplicate 4"]);
}

#[test]
fn every_surplus_row_of_a_repeated_key_counts_against_the_allowance() {
    Work::table("id\n1\n", "id\n1\n1\n1\n1\n", "allow_differences = 2")
        .run(&[])
        .exits(1);
    Work::table("id\n1\n", "id\n1\n1\n1\n", "allow_differences = 2")
        .run(&[])
        .exits(0);
}

#[test]
fn no_allowance_covers_a_lost_column() {
    Work::table("id,v\n1,a\n", "id\n1\n", "allow_differences = 9")
        .run(&[])
        .finds(&["schema v"]);
}

#[test]
fn rows_with_no_key_are_multisets() {
    Work::table("a,b\nx,1\nx,1\nx,1\ny,\n", "a,b\ny,\nx,1\ny,\n", "key = []")
        .run(&[])
        .finds(&["missing x,1", "missing x,1", "extra y,NULL"]);
}

#[test]
fn typed_keys_pair_by_value_and_list_in_their_order() {
    let ran = Work::table(
        "id,v\n10,a\n9.0,a\n-2,a\nn/a,a\n",
        "id,v\n9,b\n10.00,b\n-2,b\nn/a,a\n",
        "columns.id.type = 'decimal'",
    )
    .run(&[])
    .exits(1);
    let keys: Vec<_> = crate::work::items(&ran.table("t")["findings"])
        .map(|finding| finding["key"]["id"].clone())
        .collect();
    assert_eq!(keys, ["-2", "9.0", "10"]);
}

#[test]
fn renamed_columns_keep_their_config_name() {
    let work = Work::table(
        "code,amount\n1,5\n",
        "ID,total\n1,6\n",
        "columns.id.source = 'code'\ncolumns.amount.target = 'total'",
    );
    work.run(&[]).finds(&["value 1 amount"]);
}

#[test]
fn a_name_with_two_candidates_is_not_guessed() {
    Work::table("id,user_id\n1,5\n", "id,UserId,userid\n1,5,5\n", "")
        .run(&[])
        .finds(&["schema user_id", "schema UserId", "schema userid"]);
}

#[test]
fn folders_pair_their_tables_by_name_and_miss_none() {
    let work = Work::new();
    work.write("a/OrderLines.csv", "id\n1\n")
        .write("b/order_lines.tsv", "id\n1\n")
        .write("a/lost.csv", "id\n")
        .write("b/added.csv", "id\n");
    let ran = work.between("a", "b").finds(&["schema", "schema"]);
    assert_eq!(ran.table("OrderLines")["verdict"], "PASS");
    work.config(
        "a",
        "b",
        "unchecked = { tables = ['lo*', 'added'], why = 'scratch' }",
    )
    .run(&[])
    .finds(&[]);
}

#[test]
fn nothing_to_compare_is_never_a_pass() {
    let work = Work::new();
    work.write("a/notes.md", "")
        .write("b/notes.md", "")
        .between("a", "b")
        .refuses(&["no table"]);
    Work::table("v\na\n", "v\nb\n", "key = []\nignore = ['v']")
        .run(&[])
        .refuses(&["nothing to compare"]);
}

#[test]
fn one_unreadable_table_leaves_the_others_reported() {
    let work = Work::new();
    work.write("a/good.csv", "id\n1\n")
        .write("b/good.csv", "id\n1\n")
        .write("a/bad.csv", "id,v\n1,a\n")
        .write("b/bad.csv", "id,v\n1,\"a\n");
    let ran = work.between("a", "b").refuses(&["bad.csv", "line 2"]);
    assert_eq!(
        [
            &ran.json()["verdict"],
            &ran.table("bad")["verdict"],
            &ran.table("good")["verdict"]
        ],
        ["UNDECIDED", "UNDECIDED", "PASS"]
    );
}

#[test]
fn causes_and_notes_name_what_findings_share() {
    let source = "id,gone,at,price,n\n1,a,2026-01-01 10:00,1.50,1\n2,b,2026-07-01 10:00,2.00,2\n";
    let target = "id,gone,at,price,n\n1,,2026-01-01 12:00,1.5,4\n2,,2026-07-01 12:00,2,5\n";
    let ran = Work::table(
        source,
        target,
        "columns.at.type = 'timestamp'\ncolumns.n.type = 'integer'",
    )
    .run(&[]);
    ran.notes(&["gone is NULL in every row of the target"])
        .blames(&["at", "2 hours later", "zone"])
        .blames(&["price", "type = \"decimal\""])
        .blames(&["3 higher"]);
}

#[test]
fn a_where_that_names_no_column_still_sees_identical_rows() {
    let rows = "id,v\n1,a\n2,b\n";
    let nothing_promised = |others: &str| {
        Work::table(
            rows,
            rows,
            &format!("agree = {{ where = 'false', others = '{others}', why = 'x' }}"),
        )
    };
    nothing_promised("absent")
        .run(&[])
        .finds(&["extra 1", "extra 2"]);
    nothing_promised("unchecked").audit(&[]).exits(1);
}

#[test]
fn an_object_that_is_compared_whole_keeps_its_key_and_its_redaction() {
    let document = |secret: &str| {
        let members: String = (0..1599)
            .map(|number| format!("\"k{number}\": 1, "))
            .collect();
        format!("{{\"m\": {{{members}\"id\": 7}}, \"n\": 1}}\n")
            .replace("\"k5\": 1", &format!("\"k5\": \"{secret}\""))
    };
    let work = Work::new();
    work.write("a/t.jsonl", document("SECRET1"))
        .write("b/t.jsonl", document("SECRET2"));
    work.config(
        "a",
        "b",
        "[types.text]\nredact = true\n[tables.t]\nkey = ['m.id']\nignore = ['m.k6']",
    );
    let ran = work
        .run(&[])
        .finds(&["value [redacted] m"])
        .notes(&["compared whole", "m.k6"]);
    assert!(!ran.out.contains("SECRET"));
}
