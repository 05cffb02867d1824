//! A mistake in a config gives its line and what to try.

use crate::work::Work;

const ROWS: &str = "id,amount\n1,1\n";

#[test]
fn mistakes_are_placed_and_explained() {
    for (line, words) in [
        ("ignroe = ['amount']", "`ignore`"),
        ("ignore = ['amont']", "`amount`"),
        ("source = 'u'", "`t`"),
        ("columns.amount.target = 'amnt'", "`amount`"),
        ("columns.amount.type = 'decimel'", "`decimal`"),
        ("columns.amount.zone = 'Europe/Berln'", "`Europe/Berlin`"),
        ("columns.amount.agree = { scael = 2, why = 'x' }", "`scale`"),
        ("columns.amount.agree = { scale = 2, why = ' ' }", "why"),
        (
            "columns.amount.agree = { scale = 2, why = 'x' }",
            "type = \"decimal\"",
        ),
        (
            "columns.amount = { type = 'decimal', tolerance = '2s' }",
            "applies to times",
        ),
        (
            "columns.amount = { type = 'decimal', tolerance = '-1' }",
            "0.5%",
        ),
        (
            "columns.id = { type = 'decimal', tolerance = '1' }",
            "key column",
        ),
        ("columns.amount.format = '%d'", "needs a `type`"),
        ("columns.amount.transform = 'round(amont)'", "`amount`"),
        (
            "columns.amount.transform = 'round(amount, 2)'",
            "declares a `type`",
        ),
        ("where = 'amount'", "true or false"),
        ("allow_differences = 'many'", "whole number"),
        ("allow_differences = ", "not valid TOML"),
    ] {
        Work::table(ROWS, ROWS, line)
            .run(&[])
            .refuses(&["reconcile.toml:5", words]);
    }
}

#[test]
fn a_distance_needs_a_key() {
    Work::table(
        ROWS,
        ROWS,
        "key = []\ncolumns.amount = { type = 'decimal', tolerance = 0.5 }",
    )
    .run(&[])
    .refuses(&["needs a key"]);
}

#[test]
fn an_unknown_table_or_key_on_the_command_line_is_refused() {
    let work = Work::table(ROWS, ROWS, "");
    work.run(&["--table", "tt"]).refuses(&["`tt`", "`t`"]);
    work.run(&["--source", "a", "--target", "b", "--key", "idd"])
        .refuses(&["`idd`", "`id`"]);
}

#[test]
fn paths_start_at_the_config_and_locations_read_the_environment() {
    let work = Work::new();
    work.write("deep/a/t.csv", ROWS)
        .write("deep/b/t.csv", ROWS)
        .write(
            "deep/c.toml",
            "\u{feff}source = 'a'\r\ntarget = '${NEW}'\r\n[tables.t]\r\n",
        );
    work.run(&["--config", "deep/c.toml"])
        .refuses(&["NEW", "c.toml:2"]);
    work.with("NEW", "b")
        .run(&["--config", "deep/c.toml"])
        .finds(&[]);
}

#[test]
fn no_mistake_shows_a_password() {
    let work = Work::new();
    for config in [
        "source = \"postgres://me:hunter2@old/shop",
        "sorce = 'postgres://me:hunter2@old/shop'",
        "source = 'postgress://me:hunter2@old/shop'",
        "source = 'postgres://me:hunter2/x@old/shop'",
        "source = 'postgres://me:12?hunter2@old/shop'",
        "source = 'postgres:/me:hunter2@old/shop'",
        "source = 'host=old password=hunter2'",
    ] {
        let ran = work.write("reconcile.toml", config).run(&[]).exits(2);
        assert!(
            !(ran.out + &ran.err).contains("hunter2"),
            "{config}: {}",
            ran.err
        );
    }
    assert!(
        !work
            .run(&["postgres://me:hunter2@old/shop"])
            .exits(2)
            .err
            .contains("hunter2")
    );
}

#[test]
#[cfg(not(feature = "spark"))]
fn a_build_without_spark_says_how_to_get_it() {
    let work = Work::table("id\n1\n", "id\n1\n", "");
    let refusal = work
        .run(&["--engine", "sc://localhost/;token=hunter2"])
        .refuses(&["FEATURES=spark"]);
    assert!(!refusal.err.contains("hunter2"));
}
