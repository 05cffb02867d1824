//! What the cluster reads: JDBC and paths.

use std::sync::Arc;

use serde_json::json;

use crate::servers::{PASSWORD, postgres};
use crate::work::Work;
use crate::{SESSION, URL, create, on_spark};

#[test]
fn postgres_is_compared_with_the_catalog_through_jdbc_or_staged() {
    let source = postgres(
        r"create table t (id int primary key, n numeric(20,6), at timestamptz, day date, code char(4), b bytea, open numeric);
          insert into t values (1, 1.000001, '1582-10-10 00:00:00.000001Z', '0001-01-01', 'a', '\x00ff', 1e-30), (2, 2, null, null, null, null, 1)",
    );
    let target = create(
        "TABLE",
        "(id int, n decimal(20,6), at timestamp, day date, code char(9), b binary, open decimal(9,2)) USING parquet",
    );
    SESSION.texts(&format!("INSERT INTO {target} VALUES (1, 1, TIMESTAMP'2026-01-01', DATE'2026-01-01', 'a', X'00ff', 0), (2, 2, NULL, NULL, NULL, NULL, 1)")).unwrap();
    let jdbc = format!(
        "jdbc:postgresql://{}?user=postgres&password={PASSWORD}",
        source.split('@').nth(1).unwrap()
    );
    let (work, unchecked) = (
        Work::new(),
        "columns.open.agree = { unchecked = true, why = '.' }",
    );
    let config = |source: &str, more: &str| {
        work.config(
            source,
            &URL,
            &format!("[tables.t]\ntarget = '{target}'\n{more}"),
        )
    };
    let staged = config(&source, unchecked)
        .run(&[])
        .finds(&["value 1 n", "value 1 at", "value 1 day"])
        .table("t");
    let remote = on_spark(config(&jdbc, unchecked), &[]).exits(1);
    assert!(
        remote.table("t")["findings"] == staged["findings"] && !remote.out.contains(PASSWORD),
        "{}",
        remote.out
    );
    on_spark(config(&jdbc, ""), &[]).refuses(&["column open", "numeric"]);
}

#[test]
fn the_cluster_reads_parquet_paths_and_writes_the_findings() {
    let work = Work::new();
    let path = |name: &str| format!("file://{}", work.path(name).display());
    for (name, query) in [
        (
            "a/t",
            "id, id AS v, TIMESTAMP'2026-01-01 00:00:00.000001' AS at FROM range(1500)",
        ),
        (
            "b/t",
            "id, -id AS v, TIMESTAMP'2026-01-01 00:00:00.000001' AS at FROM range(1, 1500)",
        ),
        ("b/t", "1500L AS id, 1 AS late"),
    ] {
        SESSION
            .cluster()
            .unwrap()
            .write(&format!("SELECT {query}"), "parquet", &path(name), true)
            .unwrap();
    }
    work.config(&path("a"), &path("b"), "[tables.t]\nkey = ['id']");
    let table = on_spark(&work, &["--findings", &path("found.jsonl")])
        .exits(1)
        .table("t");
    assert_eq!(
        table["counts"],
        json!({"value": 1499, "missing": 1, "extra": 1, "duplicate": 0, "schema": 1})
    );
    let written = SESSION
        .texts(&format!(
            "SELECT kind, key, `column`, source, target FROM json.`{}`",
            path("found.jsonl")
        ))
        .unwrap();
    assert_eq!(written.len(), 1502);
    assert!(
        written.contains(
            &["value", r#"{"id":"1499"}"#, "v", "1499", "-1499"]
                .map(String::from)
                .to_vec()
        )
    );
    on_spark(&work, &["--findings", &path("found.jsonl")]).refuses(&["already exists"]);
    work.run(&[]).refuses(&["only a cluster"]);
}

#[test]
fn int96_nanoseconds_are_refused_since_spark_cuts_them() {
    use parquet::data_type::{Int96, Int96Type};
    let work = Work::new();
    for (name, nanos) in [("a.parquet", 1000), ("b.parquet", 1001)] {
        let schema =
            parquet::schema::parser::parse_message_type("message t { required int96 at; }")
                .unwrap();
        let mut file = parquet::file::writer::SerializedFileWriter::new(
            Vec::new(),
            Arc::new(schema),
            Default::default(),
        )
        .unwrap();
        let mut group = file.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<Int96Type>()
            .write_batch(&[Int96::from(vec![nanos, 0, 2_460_000])], None, None)
            .unwrap();
        column.close().unwrap();
        group.close().unwrap();
        work.write(name, file.into_inner().unwrap());
    }
    let [source, target] =
        ["a", "b"].map(|name| format!("file://{}.parquet", work.path(name).display()));
    on_spark(&work, &["--source", &source, "--target", &target]).refuses(&[
        "b.parquet",
        "column at",
        "INT96",
    ]);
}

/// Spark's transport brings a second provider of cryptography, among which each driver has to
/// choose.
#[test]
fn this_build_connects_to_every_other_server_too() {
    let table = "create table t (_id int); insert into t values (1)";
    let documents = crate::servers::mongo(&[("t", vec![mongodb::bson::doc! { "_id": 1 }])]);
    let work = Work::new();
    work.write("t.csv", "_id\n1\n");
    for url in [
        postgres(table) + "?sslmode=require",
        crate::servers::mysql(table) + "?ssl-mode=REQUIRED",
        documents.clone(),
    ] {
        work.between(&url, "t.csv").finds(&[]);
    }
    // This server has no TLS, but the driver sets it up before it learns that.
    work.between(
        &format!("{documents}?tls=true&serverSelectionTimeoutMS=500"),
        "t.csv",
    )
    .refuses(&["cannot connect"]);
}

#[test]
fn a_path_is_read_whole_and_never_inside_a_lake_table() {
    let work = Work::new();
    let url = |path: &str| format!("file://{}", work.path(path).display());
    SESSION
        .cluster()
        .unwrap()
        .write("SELECT 1 AS id", "parquet", &url("lake/t"), false)
        .unwrap();
    work.write("lake/README.md", "x")
        .write("t.csv", "id\n1\n")
        .config(&url("lake"), "t.csv", "");
    assert_eq!(
        on_spark(&work, &[]).finds(&[]).objects("exempt"),
        ["README.md"]
    );
    for (file, words) in [
        // It is read as Delta, for which this cluster has no library.
        (
            "lake/t/_delta_log/00000000000000000000.json",
            "data source: delta",
        ),
        ("lake/.hoodie/hoodie.properties", "Hudi"),
        ("lake/t/metadata/v1.metadata.json", "Iceberg"),
        ("lake/t/late/part-0.parquet", "would not read every file"),
    ] {
        on_spark(work.write(file, "{}"), &[]).refuses(&[words]);
        std::fs::remove_dir_all(work.path(file).parent().unwrap()).unwrap();
    }
}
