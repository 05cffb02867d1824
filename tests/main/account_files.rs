//! Every file below a source folder is compared, excused, exempt or unread.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Int64Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use crate::embedded::{duckdb, sqlite};
use crate::parquet::parquet;
use crate::work::Work;

const ROWS: &str = "id,v\n1,a\n2,b\n";

fn ids(ids: &[i64]) -> (&'static str, ArrayRef) {
    ("id", Arc::new(Int64Array::from(ids.to_vec())))
}

#[test]
fn a_file_that_no_table_reads_holds_until_it_is_agreed() {
    let strays = [
        "fees.txt",
        "fees",
        "~fees.csv",
        "fees/000000_0",
        "fees/1/part-0.csv",
        "fees.metadata.json",
    ];
    for (stray, body) in strays
        .into_iter()
        .zip(["", "[tables.t]\n"].into_iter().cycle())
    {
        let work = Work::table(ROWS, ROWS, "");
        work.write(&format!("a/{stray}"), ROWS)
            .config("a", "b", body);
        let top = stray.split('/').next().unwrap();
        assert_eq!(work.audit(&[]).holds(&["records"]).objects("unread"), [top]);
        work.run(&[]).exits(i32::from(body.is_empty()));
        work.config(
            "a",
            "b",
            &format!("unchecked = {{ tables = ['*fees*'], why = 'Not moved' }}\n{body}"),
        );
        assert_eq!(work.audit(&[]).holds(&[]).objects("excused"), [top]);
    }
}

#[test]
fn a_file_inside_a_table_that_its_reader_passes_over_holds() {
    for (source, stray) in [
        ("t/part-*.csv", "t/late.csv"),
        ("t", "t/_rejected/rows.csv"),
        ("t", "t/_more"),
    ] {
        let work = Work::new();
        work.write("a/t/part-1.csv", ROWS)
            .write("b/t.csv", ROWS)
            .write(&format!("a/{stray}"), "id,v\n3,c\n");
        work.config("a", "b", &format!("[tables.t]\nsource = '{source}'"));
        assert_eq!(
            work.audit(&[]).holds(&["records"]).objects("unread"),
            [stray]
        );
    }
}

#[test]
fn one_file_as_the_target_does_not_answer_for_a_whole_folder() {
    let work = Work::table(ROWS, ROWS, "");
    work.write("a/fees.csv", ROWS).config("a", "b/t.csv", "");
    work.run(&[]).finds(&["schema"]);
    work.run(&["--table", "t"]).finds(&[]);
    work.between("a/t.csv", "b").finds(&[]);
}

#[test]
fn parts_in_numbered_folders_pair_by_name() {
    let work = Work::new();
    work.write("a/t/1/part-0.csv", "id,v\n1,a\n")
        .write("a/t/2/part-0.csv", "id,v\n2,b\n")
        .write("b/t.csv", ROWS);
    work.write("b/old/2020/t.csv", ROWS)
        .config("a", "b", "")
        .audit(&[])
        .holds(&[]);
}

#[test]
fn what_holds_no_data_is_exempt() {
    let work = Work::new();
    work.write("t/part-0.csv", ROWS)
        .write("new/t.csv", ROWS)
        .write("new/other.txt", "x")
        .config(".", "new", "[tables.t]");
    for name in [
        "t/_SUCCESS",
        "t/.part-0.csv.crc",
        "t/README.md",
        "t.csv.sha256",
        ".git/HEAD",
        "~$book.xlsx",
    ] {
        work.write(name, "x");
    }
    work.write(
        "pack/pack.toml",
        "[frozen.t]\nsource = 'f.csv'\n[[case]]\nname = 'x'\ntable = 't'\nexpect = []",
    );
    work.write("pack/f.csv", ROWS);
    for (format, findings) in [
        ("json", "f.csv"),
        ("text", "f.jsonl"),
        ("junit", "f.parquet"),
    ] {
        work.write("new/t.csv", "id,v\n1,x\n");
        let ran = work.call(&[
            "reconcile",
            "run",
            "--format",
            format,
            "--findings",
            findings,
            "--html",
            "run.html",
        ]);
        work.write(&format!("report.{format}"), ran.exits(1).out)
            .write("new/t.csv", ROWS);
        // Each audit also finds the evidence of those before it.
        work.audit(&[]).holds(&[]);
    }
    work.config(".", "new", "").run(&[]).finds(&[]);
    assert_eq!(
        work.write("pack/more.csv", ROWS)
            .audit(&[])
            .holds(&["records"])
            .objects("unread"),
        ["pack"]
    );
}

#[test]
fn links_neither_hide_a_file_nor_pass_for_a_copy() {
    let work = Work::table(ROWS, ROWS, "");
    std::os::unix::fs::symlink(".", work.path("a/again")).unwrap();
    std::os::unix::fs::symlink("nowhere", work.path("a/gone.dat")).unwrap();
    assert_eq!(
        work.audit(&[]).holds(&["records"]).objects("unread"),
        ["gone.dat"]
    );
    work.write("c/t/empty.csv", "id,v\n");
    std::os::unix::fs::symlink(work.path("a/t.csv"), work.path("c/t/linked.csv")).unwrap();
    work.config("a", "c", "[tables.t]")
        .run(&[])
        .refuses(&["same object"]);
}

#[test]
fn the_files_of_a_lake_table_are_refused_however_they_are_reached() {
    for mark in [
        "_delta_log/0.json",
        "metadata/v1.metadata.json",
        ".hoodie/hoodie.properties",
    ] {
        for target in [
            "lake",
            "lake/data",
            "lake/data/*.parquet",
            "lake/data/part-0.parquet",
        ] {
            let work = Work::new();
            work.write("t.csv", "id\n1\n")
                .write("lake/data/part-0.parquet", parquet(vec![ids(&[1])]));
            work.config(".", ".", &format!("[tables.t]\ntarget = '{target}'"))
                .run(&[])
                .finds(&[]);
            // Only the table's own folder is read by its log, and this one says nothing.
            let is_read_by_log = target == "lake" && !mark.contains("hoodie");
            let words = if is_read_by_log {
                "as a table of"
            } else {
                "deleted or uncommitted rows"
            };
            work.write(&format!("lake/{mark}"), "{}")
                .run(&[])
                .refuses(&[words]);
        }
    }
}

#[test]
fn a_footer_that_disagrees_with_its_row_groups_is_refused() {
    let mut bytes = parquet(vec![ids(&[1, 2, 3])]);
    // In the footer, the file's count of three rows stands just before its list of one row group.
    let count = bytes
        .windows(4)
        .rposition(|part| part == b"\x16\x06\x19\x1c")
        .unwrap();
    bytes[count + 1] = 0;
    let work = Work::new();
    work.write("a/t/1.parquet", bytes)
        .write("a/t/2.parquet", parquet(vec![ids(&[9])]))
        .write("b/t.csv", "id\n9\n");
    work.between("a", "b").refuses(&["footer"]);
}

#[test]
fn a_cell_has_to_agree_with_its_partition_folder() {
    let work = Work::new();
    let month = ("month", Arc::new(Int64Array::from(vec![3])) as ArrayRef);
    work.write("t.csv", "id,month\n1,3\n").write(
        "good/t/month=03/0.parquet",
        parquet(vec![ids(&[1]), month.clone()]),
    );
    work.write("bad/t/month=04/0.parquet", parquet(vec![ids(&[1]), month]))
        .write("text/t/month=4/0.csv", "id,month\n1,3\n");
    work.between("t.csv", "good").finds(&[]);
    work.between("t.csv", "bad")
        .refuses(&["not what its folder says"]);
    work.between("t.csv", "text")
        .refuses(&["not what its folder says"]);
}

#[test]
fn dates_in_the_legacy_calendar_are_read_as_they_were_meant() {
    let days = proofload::internals::value::moment::days_from(1500, 1, 10).unwrap() as i32;
    let batch = RecordBatch::try_from_iter([
        ids(&[1]),
        ("v", Arc::new(Date32Array::from(vec![days])) as ArrayRef),
    ])
    .unwrap();
    for (version, meant) in [("2.4.8", "1500-01-01"), ("3.5.1", "1500-01-10")] {
        let footer = vec![KeyValue::new(
            "org.apache.spark.version".to_owned(),
            version.to_owned(),
        )];
        let properties = WriterProperties::builder()
            .set_key_value_metadata(Some(footer))
            .build();
        let mut writer =
            ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        let work = Work::new();
        work.write("t.parquet", writer.into_inner().unwrap())
            .write("t.csv", format!("id,v\n1,{meant}\n"));
        work.between("t.parquet", "t.csv").finds(&[]);
    }
}

#[test]
fn rows_are_not_taken_for_a_title() {
    let (source, target) = (
        "name\nAda\nBo\nCy, jr\nDi, sr\n",
        "name\nZed\nCy, jr\nDi, sr\n",
    );
    Work::table(source, target, "key = []")
        .run(&[])
        .refuses(&["titles or rows", "skip"]);
    Work::table(
        &format!("Orders\nAs of May\n{ROWS}"),
        &format!("Orders\nAs of June\n{ROWS}"),
        "",
    )
    .run(&[])
    .finds(&[]);
}

#[test]
fn a_first_row_that_may_be_data_is_not_passed_over() {
    let names = "Smith, John\nDoe, Jane\n";
    Work::table(&format!("Alice\n{names}"), names, "key = []")
        .run(&[])
        .refuses(&["titles or rows"]);
    let (source, target) = ("1,Ann Lee\n2,SECRET\n", "1,annlee\n2,other\n");
    Work::table(source, target, "key = ['1']")
        .run(&[])
        .refuses(&["may be a row", "header"]);
    let ran = Work::table("1,SECRET\n2,a\n", "1,SECRET\n2,b\n", "key = ['1']")
        .run(&["--redact"])
        .exits(1);
    assert!(!ran.out.contains("SECRET"), "{}", ran.out);
}

#[test]
fn a_full_text_table_with_no_content_cannot_speak_for_its_index() {
    let work = Work::new();
    for (name, word) in [("a.db", "right"), ("b.db", "wrong")] {
        sqlite(
            &work,
            name,
            &format!(
                "create virtual table n using fts5(b, content = ''); insert into n values ('{word}')"
            ),
        );
    }
    work.between("a.db", "b.db").exits(1);
}

#[test]
fn a_childless_document_that_only_the_target_has_is_extra() {
    let work = Work::new();
    work.write("a/t.csv", "id,sku\n1,x\n");
    work.write(
        "b/t.jsonl",
        "{\"_id\":1,\"items\":[{\"sku\":\"x\"}]}\n{\"_id\":2,\"items\":[]}\n",
    );
    let table = "[tables.t]\ntarget_each = 'items[]'\nkey = ['id']\ncolumns.id.target = '$._id'";
    work.config("a", "b", table).run(&[]).finds(&["extra 2"]);
}

#[test]
fn only_the_real_shadow_tables_of_sqlite_are_exempt() {
    let work = Work::new();
    for (name, owner) in [("a.db", "right"), ("b.db", "wrong")] {
        let tables = format!(
            "create table notes_content (id integer primary key, body, owner); insert into notes_content values (1, 'x', '{owner}');
             create virtual table notes using fts5(body, content = 'notes_content', content_rowid = 'id');"
        );
        sqlite(&work, name, &tables);
    }
    let ran = work.between("a.db", "b.db").finds(&["value 1 owner"]);
    assert_eq!(
        ran.objects("exempt"),
        ["notes_config", "notes_data", "notes_docsize", "notes_idx"]
    );
}

#[test]
fn a_duckdb_table_is_not_read_in_place_of_another() {
    let work = Work::new();
    for (name, id) in [("a.duckdb", 1), ("b.duckdb", 2)] {
        duckdb(
            &work,
            name,
            &format!(
                "create table category as select {id} id; create table main_category as select 1 id"
            ),
        );
    }
    work.between("a.duckdb", "b.duckdb")
        .finds(&["missing 1", "extra 2"]);
}

#[test]
fn a_duckdb_sequence_that_is_behind_holds() {
    let (work, table) = (
        Work::new(),
        "create sequence s; create table t (id int default nextval('s'), v int);",
    );
    duckdb(
        &work,
        "a.duckdb",
        &format!("{table} insert into t (v) values (7), (8)"),
    );
    duckdb(
        &work,
        "b.duckdb",
        &format!("{table} insert into t values (1, 7), (2, 8)"),
    );
    work.config("a.duckdb", "b.duckdb", "")
        .audit(&[])
        .holds(&["types"]);
    work.config("b.duckdb", "a.duckdb", "")
        .audit(&[])
        .holds(&[]);
}

#[test]
fn a_view_as_the_target_is_a_query() {
    let work = Work::new();
    sqlite(
        &work,
        "a.db",
        "create table t (id integer primary key); insert into t values (1); create view moved as select * from t",
    );
    work.config("a.db", "a.db", "[tables.t]\ntarget = 'moved'")
        .audit(&[])
        .holds(&["settings"])
        .says("a view");
    work.config(
        "a.db",
        "a.db",
        "[tables.t]\ntarget = 'moved'\nagree = { query = true, why = 'x' }",
    )
    .audit(&[])
    .holds(&[]);
}
