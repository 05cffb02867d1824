//! What `init` makes of the targets that common loaders write. `migrators.rs` has a real dlt load.

use crate::servers::postgres;
use crate::work::Work;

fn init(work: &Work, target: &str) -> String {
    work.call(&["reconcile", "init", "--source", "a", "--target", target])
        .exits(0);
    work.read("reconcile.toml")
}

#[test]
fn a_row_that_fivetran_marks_as_deleted_is_not_there() {
    let work = Work::new();
    let header = "id,v,_fivetran_synced,_fivetran_deleted";
    work.write("a/t.csv", "id,v\n1,a\n2,b\n").write(
        "b/t.csv",
        format!("{header}\n1,a,x,false\n2,b,x,false\n3,c,x,true\n"),
    );
    assert!(!init(&work, "b").contains("To settle"));
    work.audit(&[]).holds(&[]);
    work.write("b/t.csv", format!("{header}\n1,a,x,false\n2,b,x,true\n"));
    work.run(&[]).finds(&["missing 2"]);
}

#[test]
fn airbytes_columns_are_ignored_unless_the_source_has_them() {
    let work = Work::new();
    work.write("a/t.csv", "id,v\n1,a\n")
        .write("b/t.csv", "_AIRBYTE_RAW_ID,_AIRBYTE_META,ID,V\nk,{},1,a\n");
    assert!(init(&work, "b").contains("ignore = [\"_AIRBYTE_*\"]"));
    work.audit(&[]).holds(&[]);

    let work = Work::new();
    for side in ["a", "b"] {
        work.write(&format!("{side}/t.csv"), "id,_airbyte_raw_id\n1,k\n");
    }
    assert!(!init(&work, "b").contains("ignore"));
}

#[test]
fn documents_in_one_json_column_are_mapped_with_or_without_their_id() {
    let id = "65f0a1b2c3d4e5f607182930";
    let document = format!(
        r#"{{"_id": {{"$oid": "{id}"}}, "n": "1", "at": {{"$date": "2020-01-01T00:00:00Z"}}, "o": {{"a": [1]}}}}"#
    );
    for stored in ["doc", "doc - '_id'"] {
        let work = Work::new();
        work.write("a/t.jsonl", &document);
        let target = postgres(&format!(
            "create table t (id text primary key, doc jsonb);
             insert into t select '{id}', {stored} from (select '{document}'::jsonb as doc) given"
        ));
        let config = init(&work, &target);
        assert!(!config.contains("To settle"), "{config}");
        work.write(
            "reconcile.toml",
            config.replace(
                "postgres@",
                &format!("postgres:{}@", crate::servers::PASSWORD),
            ),
        );
        let work = work.with("PGPASSWORD", crate::servers::PASSWORD);
        work.audit(&[]).holds(&[]);
        crate::servers::postgres_run(&target, "update t set doc = jsonb_set(doc, '{o,a}', '[2]')");
        assert_eq!(work.run(&[]).exits(1).findings().len(), 1);
        let retyped = r#"update t set doc = doc || '{"o": {"a": [1]}, "n": 1}'"#;
        crate::servers::postgres_run(&target, retyped);
        assert_eq!(work.run(&[]).exits(1).findings().len(), 1);
    }
}
