//! Evidence, `reconcile verify`, redaction and the HTML report.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value as Json;

use crate::servers::{PASSWORD, postgres, postgres_run};
use crate::work::{Ran, Work, items, shipped};

const ROWS: &str = "id,v\n1,a\n2,b\n2,b\n";

fn verify(work: &Work, more: &[&str]) -> Ran {
    work.call(
        &[
            &["reconcile", "verify", "evidence", "--format", "json"],
            more,
        ]
        .concat(),
    )
}

fn audit(work: &Work, more: &[&str]) -> Ran {
    work.call(
        &[
            &[
                "reconcile",
                "audit",
                "--format",
                "json",
                "--out",
                "evidence",
            ],
            more,
        ]
        .concat(),
    )
}

fn everything_in(work: &Work, folder: &str) -> String {
    work.path(folder)
        .read_dir()
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap())
        .collect()
}

#[test]
fn evidence_is_private_whole_and_never_overwritten() {
    let work = Work::table(ROWS, &format!("{ROWS}3,\"cut"), "");
    audit(&work, &[]).refuses(&["never closed"]);
    assert!(work.path("").read_dir().unwrap().all(|entry| {
        !entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .contains("evidence")
    }));
    let digest =
        audit(work.write("b/t.csv", ROWS), &[]).holds(&[]).json()["evidence"]["sha256"].clone();
    assert_eq!(
        work.path("evidence")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
    audit(&work, &[]).refuses(&["never overwritten"]);
    verify(&work, &["--sha256", digest.as_str().unwrap()]).exits(0);
    verify(&work, &["--sha256", &"0".repeat(64)]).exits(1);
}

#[test]
fn verify_says_what_changed() {
    let work = Work::table(
        ROWS,
        ROWS,
        "where = \"v <> 'token = 1'\"\nagree = { where = \"v <> 'token = 1'\", why = 'x' }",
    );
    audit(&work, &[]).holds(&[]);
    for (file, from, to, words) in [
        ("b/t.csv", "2,b\n2,b", "2,c\n2,c", "the target"),
        ("a/t.csv", "2,b\n2,b\n", "", "from 3 rows to 1"),
        ("a/t.csv", "id,v", "ident,v", "no longer fits"),
        ("reconcile.toml", "token = 1", "token = 2", "config"),
        (
            "evidence/evidence.json",
            "PASS",
            "HOLD",
            "evidence.json was changed",
        ),
        (
            "evidence/SHA256SUMS",
            "  report.html",
            "  other.html",
            "report.html was added",
        ),
    ] {
        let before = work.read(file);
        verify(work.write(file, before.replace(from, to)), &[])
            .exits(1)
            .says(words);
        work.write(file, before);
    }
    verify(work.write("a/t.csv", "id,v\n2,b\n1,a\n2,b\n"), &[]).exits(0);
    verify(work.write("a/new.csv", ROWS), &[])
        .exits(1)
        .says("new.csv");
    verify(&work, &["--evidence-only"]).exits(0);
    work.call(&["reconcile", "verify", "a"])
        .refuses(&["not the evidence"]);
}

#[test]
fn evidence_of_servers_keeps_no_password_and_goes_stale_with_a_looked_up_table() {
    let target = postgres(
        "create table t (id int primary key); insert into t values (5); create table ids as select 5 as new, 1 as old, 0 as unused",
    );
    let source = postgres("create table t (id int primary key); insert into t values (1)");
    let work = Work::new();
    work.config(
        &source,
        &target,
        &format!(
            "# was {source}\n[tables.t]\ncolumns.id.target_lookup = {{ from = 'ids', match = 'new', take = 'old' }}"
        ),
    );
    assert!(
        !(audit(&work, &[]).holds(&[]).out + &everything_in(&work, "evidence")).contains(PASSWORD)
    );
    verify(&work, &[]).exits(0);
    postgres_run(&target, "update ids set old = 2");
    verify(&work, &[]).exits(1).says("public.ids");
}

#[test]
fn evidence_of_format_1_still_verifies() {
    Work::new()
        .call(&["reconcile", "verify", &shipped("tests/evidence-1/evidence")])
        .exits(0);
}

#[test]
fn evidence_of_format_2_still_verifies() {
    Work::new()
        .call(&["reconcile", "verify", &shipped("tests/evidence-2/evidence")])
        .exits(0);
}

/// The keywords that the schema uses, which is not all of JSON Schema.
fn conforms(value: &Json, schema: &Json, root: &Json) -> bool {
    let kind = match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) => "integer",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    };
    schema
        .as_object()
        .unwrap()
        .iter()
        .all(|(keyword, wanted)| match keyword.as_str() {
            "$ref" => conforms(
                value,
                root.pointer(&wanted.as_str().unwrap()[1..]).unwrap(),
                root,
            ),
            "type" => {
                wanted == kind
                    || wanted
                        .as_array()
                        .is_some_and(|kinds| kinds.contains(&kind.into()))
            }
            "enum" => items(wanted).any(|each| each == value),
            "anyOf" => items(wanted).any(|each| conforms(value, each, root)),
            "items" => items(value).all(|item| conforms(item, wanted, root)),
            "required" => items(wanted).all(|name| value.get(name.as_str().unwrap()).is_some()),
            "properties" => value.as_object().is_some_and(|members| {
                members.iter().all(|(name, member)| {
                    wanted
                        .get(name)
                        .is_some_and(|own| conforms(member, own, root))
                })
            }),
            "additionalProperties" => value
                .as_object()
                .unwrap()
                .values()
                .all(|member| conforms(member, wanted, root)),
            "$schema" | "$defs" | "title" | "description" => true,
            other => panic!("the test does not know `{other}`"),
        })
}

#[test]
fn evidence_follows_its_schema() {
    let schema: Json = serde_json::from_str(
        &std::fs::read_to_string(shipped("docs/evidence.schema.json")).unwrap(),
    )
    .unwrap();
    let work = Work::table(
        ROWS,
        "id,v,w\n1,A,\n2,b,\n",
        "columns.v = { type = 'text', transform = 'trim(lower(v))', agree = { trim = true, why = 'x' } }",
    );
    work.write(
        "p/pack.toml",
        "[[case]]\nname = 'x'\ntable = 't'\nexpect = []",
    );
    audit(&work, &["--pack", "p"]).exits(1);
    let mut evidence: Json = serde_json::from_str(&work.read("evidence/evidence.json")).unwrap();
    assert!(conforms(&evidence, &schema, &schema));
    for line in work.read("evidence/cases.jsonl").lines() {
        assert!(
            conforms(
                &serde_json::from_str(line).unwrap(),
                &schema["$defs"]["case"],
                &schema
            ),
            "{line}"
        );
    }
    evidence["tables"][0]["gates"][0]["verdict"] = "MAYBE".into();
    assert!(!conforms(&evidence, &schema, &schema));
}

#[test]
fn redaction_keeps_values_out_of_every_output_and_changes_no_count() {
    let source = "SECRET title\nid,v,n,open\n1,SECRETa,100,x\n2,SECRETb,200,x\n3,SECRETc,300,x\n";
    let target = "id,v,n,open\n1,SECRETz,4444544,y\n2,SECRETb,4444644,x\n3,SECRETc,300,x\n";
    let columns = |redact: &str| {
        format!(
            "columns.v = {{ transform = 'lower(v)' {redact} }}\ncolumns.n = {{ type = 'integer' {redact} }}\ncolumns.open.transform = 'open || v'"
        )
    };
    let outputs = |work: &Work, flag: &[&str]| {
        let mut text = audit(work, flag).exits(1).out + &everything_in(work, "evidence");
        for format in ["text", "json", "junit", "markdown"] {
            text += &work
                .call(
                    &[
                        &[
                            "reconcile",
                            "run",
                            "--findings",
                            "f.csv",
                            "--html",
                            "run.html",
                            "--format",
                            format,
                        ],
                        flag,
                    ]
                    .concat(),
                )
                .out;
            text += &work
                .call(
                    &[
                        &[
                            "testpack",
                            "check",
                            "--html",
                            "check.html",
                            "--format",
                            format,
                        ],
                        flag,
                    ]
                    .concat(),
                )
                .out;
        }
        let counts = (
            work.run(flag).table("t")["counts"].clone(),
            work.check(flag).cases("missed", "name"),
        );
        (
            (text + &work.read("f.csv") + &work.read("run.html") + &work.read("check.html"))
                .to_uppercase(),
            counts,
        )
    };
    let (shown, counts) = outputs(&Work::table(source, target, &columns("")), &[]);
    assert!(shown.contains("SECRETA") && shown.contains("4444444 HIGHER"));
    for (redact, flag) in [(", redact = true", &[][..]), ("", &["--redact"])] {
        let (shown, own_counts) = outputs(&Work::table(source, target, &columns(redact)), flag);
        assert!(
            !shown.contains("SECRET") && !shown.contains("4444444") && !shown.contains("4444544")
        );
        assert_eq!(own_counts, counts);
    }
    let failing = Work::table(
        source,
        source,
        "columns.v = { redact = true, transform = 'cast(v as integer)' }",
    )
    .run(&[])
    .exits(2);
    assert!(!(failing.out + &failing.err).contains("SECRET"));
}
