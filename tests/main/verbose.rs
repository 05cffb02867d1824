//! The log of `--verbose`, and through it the SQL that a comparison makes.

use regex::Regex;

use crate::servers::{PASSWORD, postgres};
use crate::work::Work;

/// Each query that DuckDB is given, in order and folded into lines.
fn queries(work: &Work) -> String {
    let log = work.run(&["--verbose"]).exits(1).err;
    let clause =
        Regex::new(r" (FROM|WHERE|(FULL |LEFT |SEMI |ANTI )?JOIN|GROUP BY|ORDER BY|UNION) ")
            .unwrap();
    let mut folded = String::new();
    for (_, query) in log.lines().filter_map(|line| line.split_once("DuckDB: ")) {
        let clauses = clause.replace_all(query, "\n$1 ");
        folded += &textwrap::fill(
            &clauses,
            textwrap::Options::new(100).subsequent_indent("  "),
        );
        folded += "\n\n";
    }
    folded
}

#[test]
fn the_sql_of_a_differing_pair() {
    let work = Work::table("id,a,b\n1,x,y\n2,x,y\n", "id,a,b\n1,x,y\n2,x,z\n", "");
    insta::assert_snapshot!(queries(&work));
}

#[test]
fn the_sql_of_a_repeated_key() {
    let work = Work::table("id,a\n1,x\n", "id,a\n1,x\n1,y\n", "");
    insta::assert_snapshot!(queries(&work));
}

#[test]
fn the_sql_of_settings_and_agreements() {
    let config = "where = 'id > 0'\n\
                  columns.id.type = 'integer'\n\
                  columns.a.transform = 'lower(a)'\n\
                  columns.b.agree = { trim = true, why = 'Padding' }";
    let work = Work::table("id,a,b\n1,X,y\n2,x,y\n", "id,a,b\n1,x,y \n", config);
    insta::assert_snapshot!(queries(&work));
}

#[test]
fn the_log_has_each_query_and_no_value_or_secret() {
    let database = |value: &str| {
        postgres(&format!(
            "create table t (id text primary key, v text); \
             insert into t values ('key-secret', '{value}')"
        ))
    };
    let work = Work::new();
    work.config(
        &database("old-secret"),
        &database("new-secret"),
        "[tables.t]\nwhere = \"v <> 'config-secret'\"",
    );
    let recheck = work.run(&["--verbose", "--recheck", "1", "--recheck-pause", "0"]);
    for log in [
        recheck.exits(1).err,
        work.audit(&["--verbose"]).exits(1).err,
    ] {
        assert!(
            log.contains("PostgreSQL: COPY (SELECT") && log.contains(" ms  DuckDB: "),
            "{log}"
        );
        assert!(!log.contains("secret") && !log.contains(PASSWORD), "{log}");
    }
}
