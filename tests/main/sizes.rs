//! The largest input that is taken, and the refusal of what is larger.

use crate::servers::postgres;
use crate::work::Work;

#[test]
fn a_cell_of_100_megabytes_is_compared_to_its_last_byte() {
    let table = |end: &str| {
        postgres(&format!(
            "create table t (id int primary key, v text); insert into t values (1, repeat('x', 100000000) || '{end}')"
        ))
    };
    let (work, source) = (Work::new(), table("a"));
    work.call(&[
        "reconcile",
        "run",
        "--source",
        &source,
        "--target",
        &table("b"),
    ])
    .exits(1)
    .says("xa");
    work.write("t.csv", format!("id,v\n1,{}a\n", "x".repeat(100_000_000)))
        .between(&source, "t.csv")
        .finds(&[]);
}

#[test]
fn a_table_may_have_1600_columns_and_no_more() {
    let file = |columns: usize, last: &str| {
        let names: String = (2..=columns).map(|column| format!(",c{column}")).collect();
        format!("id{names}\n1{},{last}\n", ",0".repeat(columns - 2))
    };
    Work::table(&file(1600, "a"), &file(1600, "b"), "")
        .run(&[])
        .finds(&["value 1 c1600"]);
    Work::table(&file(1601, "a"), &file(1601, "a"), "")
        .run(&[])
        .refuses(&["1,600"]);
}

#[test]
fn a_key_that_repeats_on_both_sides_is_not_joined_with_itself() {
    let rows = |count: usize| format!("id,v\n{}", "1,a\n".repeat(count));
    Work::table(&rows(200_000), &rows(199_999), "")
        .run(&[])
        .finds(&["duplicate 1"]);
}

#[test]
fn a_table_may_have_folders_16_levels_deep_and_no_more() {
    let nested = |levels: usize| {
        let work = Work::new();
        work.write(
            &format!("parts/{}part-0.csv", "d/".repeat(levels)),
            "id\n1\n",
        )
        .write("t.csv", "id\n1\n");
        work.config(".", ".", "[tables.t]\nsource = 'parts'\ntarget = 't.csv'")
            .run(&[])
    };
    nested(16).finds(&[]);
    nested(17).refuses(&["limit of 16 levels"]);
}
