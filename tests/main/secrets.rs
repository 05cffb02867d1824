//! No password reaches any output, and no value reaches one under redaction.

use mongodb::bson::doc;

use crate::servers::{fresh_name, mongo, mongo_database, mysql, postgres};
use crate::work::Work;

/// All that a run and an audit print and write. Neither may pass.
fn outputs(work: &Work, flags: &[&str]) -> String {
    let mut text = String::new();
    for command in [
        &["reconcile", "run"][..],
        &["reconcile", "audit", "--out", "evidence"],
        &["testpack", "check"],
    ] {
        for format in ["text", "json"] {
            _ = std::fs::remove_dir_all(work.path("evidence"));
            let ran = work.call(&[command, flags, &["--format", format]].concat());
            assert!(
                ran.code != Some(0) || command[0] == "testpack",
                "{}",
                ran.out
            );
            text += &(ran.out + &ran.err + &evidence(work));
        }
    }
    text
}

fn evidence(work: &Work) -> String {
    let files = work.path("evidence").read_dir().into_iter().flatten();
    files
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect()
}

#[track_caller]
fn assert_redacted(work: &Work) {
    assert!(outputs(work, &[]).contains("canary"));
    let shown = outputs(work, &["--redact"]);
    assert!(
        !shown.contains("canary"),
        "{:?}",
        shown.lines().find(|line| line.contains("canary"))
    );
}

#[test]
fn the_password_is_whatever_the_connection_takes_for_it() {
    let (user, table) = (
        format!("{}@corp", fresh_name()),
        "create table t (id int); insert into t values (1);",
    );
    let source = postgres(&format!(
        "{table} create role \"{user}\" login superuser password 'a;b''hunter2'"
    ));
    let place = source.rsplit_once('@').unwrap().1;
    for url in [
        format!("postgres://{user}:a;b'hunter2@{place}"),
        format!("postgres://{user}@{place}?password=a;b'hunter2"),
    ] {
        let work = Work::new();
        work.write("b/t.csv", "id\n1\n").write(
            "reconcile.toml",
            format!("source = \"{url}\" # was {url}\ntarget = 'b'\n"),
        );
        work.call(&["reconcile", "audit", "--out", "evidence"])
            .exits(0);
        work.call(&["reconcile", "verify", "evidence"]).exits(0);
        work.call(&[
            "reconcile",
            "init",
            "--source",
            &url,
            "--target",
            "b",
            "--out",
            "new.toml",
        ])
        .exits(0);
        assert!(!(evidence(&work) + &work.read("new.toml")).contains("hunter2"));
    }
}

#[test]
fn a_location_that_does_not_parse_is_not_echoed() {
    for location in [
        "me:hunter2@127.0.0.1/shop",
        "me/hunter2@db",
        "me:hunter2@x?a=b://c",
        "Server=x;Pwd=a hunter2",
    ] {
        let work = Work::new().with("OLD", location);
        for written in [location, "${OLD}"] {
            assert!(
                !outputs(work.config(written, ".", ""), &[]).contains("hunter2"),
                "{location}"
            );
        }
    }
}

#[test]
fn errors_of_servers_quote_no_value() {
    let work = Work::new();
    work.write("b/w.csv", "id,v\n1,a\n");
    let view = "create table t as select 1 as id, 'canary' as v; create view w as select id,";
    crate::embedded::sqlite(
        &work,
        "a.db",
        &format!("{view} json_extract('1', v) v from t"),
    );
    let documents = mongo(&[("t", vec![doc! { "_id": 1, "v": "canary" }])]);
    let pipeline = vec![doc! { "$project": { "v": { "$toInt": "$v" } } }];
    mongo_database(&documents)
        .run_command(doc! { "create": "w", "viewOn": "t", "pipeline": pipeline })
        .run()
        .unwrap();
    let tables = [
        mysql(&format!("{view} uuid_to_bin(v) v from t")),
        postgres(&format!("{view} v::regclass v from t")),
    ];
    for source in tables
        .iter()
        .map(String::as_str)
        .chain(["a.db", &documents])
    {
        assert_redacted(work.config(source, "b", "[tables.w]"));
    }
}

#[test]
fn names_that_may_be_data_are_hidden() {
    let with = |files: [(&str, &str); 2], body: &str| {
        let work = Work::new();
        files
            .into_iter()
            .for_each(|(name, text)| _ = work.write(name, text));
        work.config("a", "b", body);
        work
    };
    let source = (
        "a/t.jsonl",
        r#"{"_id": 1, "acl": {"canary": "r"}, "canary@example.com": 1}"#,
    );
    assert_redacted(&with(
        [
            source,
            ("b/t.jsonl", r#"{"_id": 1, "acl": {"canary": "w"}}"#),
        ],
        "",
    ));
    assert_redacted(&with([source, ("b/t.csv", "_id\n1\n")], ""));
    for body in ["", "[tables.t]\nkey = ['id']"] {
        assert_redacted(&with(
            [("a/t.csv", "1,canary\n2,b\n"), ("b/t.csv", "id,v\n1,a\n")],
            &body.replace("'id'", "'canar'"),
        ));
    }
    assert_redacted(&with(
        [
            ("a/t.csv", "1,canary\n2,b\n"),
            ("b/t.csv", "1,canary\n2,c\n"),
        ],
        "",
    ));
    assert_redacted(&with(
        [
            ("a/t/who=canary/0.csv", "id\n\"cut"),
            ("b/t.csv", "id,who\n"),
        ],
        "",
    ));
}

#[test]
fn a_redacted_column_stays_hidden_under_any_other_name() {
    let people =
        "create table people (email text primary key); insert into people values ('canary');
        create table posts (id int primary key, author text references people, v int);";
    let source = postgres(&format!(
        "{people} insert into posts values (1, 'canary', 1)"
    ));
    let target = postgres(&format!("{people} insert into posts values (1, null, 1)"));
    for more in [
        "[tables.posts]",
        "[tables.again]\nsource = 'people'\ntarget = 'posts'\nkey = []\ncolumns.mail = { source = 'email', target = 'author' }",
        "[tables.q]\nsource_query = 'select upper(email) || email as e from people'\ntarget_query = 'select 1::text as e'",
    ] {
        let config =
            |redact: bool| format!("[tables.people]\ncolumns.email.redact = {redact}\n{more}");
        assert!(
            outputs(Work::new().config(&source, &target, &config(false)), &[]).contains("canary")
        );
        assert!(
            !outputs(Work::new().config(&source, &target, &config(true)), &[]).contains("canary"),
            "{more}"
        );
    }
    let work = Work::new();
    work.write("a/t.jsonl", r#"{"_id": "canary", "k": [{"n": 1}]}"#)
        .write("b/t.csv", "_id\ncanary\n")
        .write("b/k.csv", "parent,n\n");
    work.config("a", "b", "[tables.t]\ncolumns._id.redact = true\n[tables.k]\nsource = 't'\nsource_each = 'k[]'\ncolumns.parent.source = '$._id'");
    assert!(!(outputs(&work, &[]) + &work.run(&["--table", "k"]).exits(1).out).contains("canary"));
}
