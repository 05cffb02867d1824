//! Several sources in one target.

use mongodb::bson::doc;

use crate::servers::{PASSWORD, mongo, mysql, postgres, postgres_run};
use crate::work::Work;

const REGIONS: &str = "[tables.t]
    source = [{ from = 'eu', set = { region = 'eu' } }, { from = 'us', table = 'old', set = { region = 'us' } }]";

fn merged(eu: &str, us: &str, target: &str, tables: &str) -> Work {
    let work = Work::new();
    work.write(
        "reconcile.toml",
        format!("target = '{target}'\n{tables}\n[sources]\neu = '{eu}'\nus = '{us}'"),
    );
    work
}

#[test]
fn servers_of_two_kinds_merge_and_each_is_accounted_for() {
    let eu = postgres(
        "create table t (id int primary key, v text, vat numeric(4,2)); insert into t values (1, 'a', 0.19)",
    );
    let us = mysql(
        "create table old (ID bigint primary key, V varchar(9)); insert into old values (1, 'x'), (2, 'y')",
    );
    let target = postgres(
        "create table t (region text, id bigint, v text, vat numeric, primary key (region, id));
         insert into t values ('eu', 1, 'a', 0.19), ('us', 1, 'x', null), ('us', 2, 'y', null)",
    );
    let work = merged(&eu, &us, &target, REGIONS);
    let audit = work.audit(&[]).holds(&[]);
    assert_eq!(audit.objects("compared"), ["eu:public.t", "us:old"]);
    work.call(&["reconcile", "audit", "--out", "evidence"])
        .exits(0);
    for file in ["evidence.json", "config.toml"] {
        assert!(!work.read(&format!("evidence/{file}")).contains(PASSWORD));
    }
    work.call(&["reconcile", "verify", "evidence"]).exits(0);

    postgres_run(
        &eu,
        "create table forgotten (id int); insert into t values (2, 'b', 0)",
    );
    postgres_run(&target, "update t set v = 'a' where id = 1");
    let expected = ["missing eu,2", "value us,1 v"];
    work.run(&[]).finds(&expected);
    work.run(&["--recheck", "1", "--recheck-pause", "0"])
        .finds(&expected);
    assert_eq!(work.audit(&[]).objects("unread"), ["eu:public.forgotten"]);
    let excused = format!("unchecked = {{ tables = ['eu:forgotten'], why = 'x' }}\n{REGIONS}");
    assert!(
        merged(&eu, &us, &target, &excused)
            .audit(&[])
            .objects("unread")
            .is_empty()
    );
}

#[test]
fn a_key_that_shards_share_is_a_duplicate_even_if_the_target_has_both() {
    for tables in [
        "[tables.t]\nkey = ['id']",
        "[tables.t]\nkey = ['id']\nsource = 't'",
    ] {
        let work = merged("eu", "us", "b", tables);
        work.write("eu/t.csv", "id,v\n1,a\n2,b\n")
            .write("us/t.csv", "v,id\nc,3\n")
            .write("b/t.csv", "id,v\n1,a\n2,b\n3,c\n");
        work.audit(&[]).holds(&[]);
        work.write("us/t.csv", "v,id\nc,3\nb,2\n");
        work.run(&[]).finds(&["duplicate 2"]);
        work.write("b/t.csv", "id,v\n1,a\n2,b\n3,c\n2,b\n");
        work.run(&[]).finds(&["duplicate 2"]);
        work.run(&["--no-pairing"]).finds(&["duplicate 2"]);
    }
}

#[test]
fn with_no_section_every_table_of_every_source_is_paired() {
    let work = merged("eu", "us", "b", "");
    work.write("eu/t.csv", "id\n1\n")
        .write("us/t.csv", "id\n2\n")
        .write("us/u.csv", "id\n3\n");
    work.write("b/t.csv", "id\n2\n1\n")
        .write("b/u.csv", "id\n3\n");
    work.run(&[]).finds(&[]);
    work.write("eu/lost.csv", "id\n4\n")
        .run(&[])
        .exits(1)
        .says("lost");
}

#[test]
fn collections_merge_too() {
    let eu = mongo(&[("t", vec![doc! { "_id": 1, "tags": ["a"] }])]);
    let us = mongo(&[("old", vec![doc! { "_id": 1, "tags": ["b", "c"] }])]);
    let tags = REGIONS
        .replace("tables.t", "tables.tags")
        .replace("'eu', set", "'eu', table = 't', set");
    let config = format!(
        "{REGIONS}\n{tags}\nsource_each = 'tags[]'\nkey = []
         columns = {{ region.source = '$.region', id.source = '$._id', tag.source = '@' }}"
    );
    let work = merged(&eu, &us, "b", &config);
    work.write("b/t.csv", "region,id\neu,1\nus,1\n")
        .write("b/tags.csv", "region,id,tag\neu,1,a\nus,1,b\nus,1,c\n");
    work.audit(&[]).holds(&[]);
    work.write("b/tags.csv", "region,id,tag\neu,1,a\neu,1,b\nus,1,c\n");
    work.run(&[]).finds(&["extra eu,1,b", "missing us,1,b"]);
}

#[test]
fn mistakes_in_a_merge_are_named() {
    let run = |tables: &str| {
        let work = merged("eu", "us", "b", tables);
        work.write("eu/t.csv", "id,region\n1,x\n")
            .write("us/t.jsonl", "{\"id\": 2}\n");
        work.write("b/t.csv", "id,region\n1,x\n").run(&[])
    };
    run("[tables.t]\nsource = [{ from = 'ue' }]").refuses(&["`[sources]` has no `ue`"]);
    run("[tables.t]\nsource = [{ from = 'eu', table = 'u' }]").refuses(&["`eu` has no table `u`"]);
    run("[tables.t]\nsource = [{ from = 'eu', set = { region = 'eu' } }]")
        .refuses(&["`set` would hide"]);
    run("[tables.t]").exits(2).says("cannot be merged");
    run("source = 'eu'").refuses(&["keep one"]);
}

#[test]
fn another_sources_row_with_the_same_id_is_neither_a_duplicate_nor_a_partner() {
    let filters = [
        "ignore = ['region']\ntarget_where = \"region = 'eu'\"",
        "ignore = ['region']\nagree = { where = \"region = 'eu'\", others = 'unchecked', why = 'x' }",
    ];
    for filter in filters {
        let work = Work::table(
            "id,v\n1,a\n2,b\n",
            "region,id,v\neu,1,a\nus,1,x\neu,2,b\nus,2,b\n",
            filter,
        );
        work.run(&[]).finds(&[]);
        if filter.contains("agree") {
            work.audit(&[]).holds(&[]);
        }
        work.write("b/t.csv", "region,id,v\neu,1,a\neu,1,a\nus,2,b\n");
        work.run(&[]).finds(&["duplicate 1", "missing 2"]);
    }
}

#[test]
fn that_holds_too_where_the_source_has_the_column() {
    let filter = "agree = { where = \"region = 'eu'\", others = 'unchecked', why = 'x' }";
    let work = Work::table(
        "region,id,v\neu,1,a\neu,2,b\n",
        "region,id,v\neu,1,a\nus,1,x\neu,2,b\n",
        filter,
    );
    assert_eq!(
        work.run(&[]).finds(&[]).excused("t"),
        ["where 0", "others 1"]
    );
    work.audit(&[]).holds(&[]);
    work.write("b/t.csv", "region,id,v\nus,1,a\neu,2,x\nus,2,b\n");
    work.run(&[]).finds(&["value 1 region", "value 2 v"]);
}
