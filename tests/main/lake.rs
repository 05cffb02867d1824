//! Delta and Iceberg tables that other programs wrote, held against those programs' own reading.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use crate::work::{Work, items, shipped};

/// The folder that `tests/lake_tables.py` has filled.
pub static WRITTEN: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lake");
    _ = std::fs::remove_dir_all(&folder);
    let output = Command::new(shipped("target/python/lake/bin/python"))
        .arg(shipped("tests/lake_tables.py"))
        .arg(&folder)
        .output()
        .expect("`make test` installs the writers");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    folder
});

/// A copy of the table `name` as `b/t`, and its writer's reading as `a/t.parquet`.
fn copy_of(name: &str) -> Work {
    let work = Work::new();
    work.write(
        "a/t.parquet",
        std::fs::read(WRITTEN.join(format!("read/{name}.parquet"))).unwrap(),
    );
    std::fs::create_dir(work.path("b")).unwrap();
    let mut copy = Command::new("cp");
    copy.arg("-r")
        .arg(WRITTEN.join("tables").join(name))
        .arg(work.path("b/t"));
    assert!(copy.status().unwrap().success());
    work.config("a", "b", "[tables.t]\nkey = ['id']");
    work
}

/// The entries of `folder` whose names have `part`, in order.
fn named(work: &Work, folder: &str, part: &str) -> Vec<PathBuf> {
    let entries = work
        .path(folder)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> = entries
        .filter(|path| path.file_name().unwrap().to_str().unwrap().contains(part))
        .collect();
    paths.sort();
    assert!(!paths.is_empty(), "{folder} has no {part}");
    paths
}

fn commit(work: &Work, version: u32, action: &Json) {
    work.write(
        &format!("b/t/_delta_log/{version:020}.json"),
        format!("{action}\n"),
    );
}

/// An action that removes the file which version 4 of `delta_history` added, with the ids 30 to 39.
fn removal(work: &Work) -> Json {
    let log = work.read(&format!("b/t/_delta_log/{:020}.json", 4));
    let mut actions = log
        .lines()
        .map(|line| serde_json::from_str::<Json>(line).unwrap());
    let added = actions.find(|action| action["add"].is_object()).unwrap();
    json!({ "remove": { "path": added["add"]["path"], "dataChange": true } })
}

#[test]
fn every_table_is_what_its_writer_reads() {
    let [read, tables] = ["read", "tables"].map(|name| WRITTEN.join(name).display().to_string());
    let work = Work::new();
    work.call(&["reconcile", "init", "--source", &read, "--target", &tables])
        .exits(0);
    let audit = work.audit(&[]).holds(&[]).json();
    assert_eq!(items(&audit["tables"]).count(), 14);
    // As the source, each table also has to be accounted for.
    work.config(&tables, &read, "");
    for more in [&["--jobs", "8"][..], &["--no-pairing"]] {
        let ran = work.run(more).finds(&[]);
        assert_eq!(ran.objects("compared").len(), 14);
    }
}

#[test]
fn deleted_rows_are_missing_wherever_a_batch_or_a_partition_ends() {
    let kept =
        (1..119_999).filter(|id| ![4095, 60_000].contains(id) && !(8000..=20_000).contains(id));
    let row = |id| format!("{id},{}\n", if id == 4096 { "again" } else { "v" });
    let rows: String = kept.chain([0, 4095, 119_999]).map(row).collect();
    for name in ["delta_vectors", "iceberg_deletes_2", "iceberg_deletes_3"] {
        let work = copy_of(name);
        work.write("t.csv", format!("id,v\n{rows}"));
        work.config("t.csv", "b/t", "[tables.t]\nkey = ['id']");
        work.run(&["--jobs", "4"])
            .finds(&["missing 0", "missing 4095", "missing 119999"]);
    }
}

#[test]
fn the_evidence_names_the_version_and_verify_sees_a_newer_one() {
    let work = copy_of("delta_history");
    work.call(&["reconcile", "audit", "--out", "signed"])
        .exits(0);
    assert!(
        work.read("signed/evidence.json")
            .contains("Delta version 5")
    );
    let verify = || work.call(&["reconcile", "verify", "signed"]);
    commit(
        &work,
        6,
        &json!({ "commitInfo": { "operation": "OPTIMIZE" } }),
    );
    verify().exits(0);
    commit(&work, 7, &removal(&work));
    verify().exits(1).says("Delta version 7");

    let at = |key: &str| {
        work.config("a", "b", &format!("[tables.t]\nkey = ['id']\n{key}"))
            .run(&[])
    };
    at("target_version = 5")
        .finds(&[])
        .says("target_version = 5");
    at("target_version = 4").finds(&["value 12 v"]);
    for gone in ["1", "8", "-1"] {
        at(&format!("target_version = {gone}")).refuses(&["as a table of Delta"]);
    }
    at("source_version = 5").refuses(&["keeps no versions"]);
}

#[test]
fn an_iceberg_table_is_read_at_a_snapshot_or_by_a_file_of_metadata() {
    let work = copy_of("iceberg_positions");
    work.run(&[]).finds(&[]).notes(&["was written at"]);
    let first = named(&work, "b/t/metadata", "00001-").remove(0);
    let metadata: Json = serde_json::from_slice(&std::fs::read(&first).unwrap()).unwrap();
    let snapshot = &metadata["current-snapshot-id"];
    for (target, key) in [
        (first.to_str().unwrap(), String::new()),
        ("b", format!("target_version = {snapshot}")),
    ] {
        work.config("a", target, &format!("[tables.t]\nkey = ['id']\n{key}"));
        let table = work
            .run(&[])
            .exits(1)
            .says(&format!("Iceberg snapshot {snapshot}"))
            .table("t");
        assert_eq!(
            (&table["counts"]["missing"], &table["counts"]["extra"]),
            (&json!(10), &json!(2))
        );
    }
    work.config("a", "b", "[tables.t]\ntarget_version = 1")
        .run(&[])
        .refuses(&["no snapshot with the id 1"]);
}

#[test]
fn icebergs_current_metadata_is_not_guessed() {
    let rival = |name: &str, change: &dyn Fn(&mut Json)| {
        let work = copy_of("iceberg_positions");
        let last = named(&work, "b/t/metadata", ".metadata.json")
            .pop()
            .unwrap();
        let mut metadata: Json = serde_json::from_slice(&std::fs::read(last).unwrap()).unwrap();
        change(&mut metadata);
        work.write(
            &format!("b/t/metadata/{name}.metadata.json"),
            metadata.to_string(),
        )
        .run(&[])
    };
    let later = |metadata: &mut Json| metadata["last-updated-ms"] = json!(4_000_000_000_000_i64);
    let made_anew =
        |metadata: &mut Json| metadata["table-uuid"] = json!(uuid::Uuid::nil().to_string());
    rival("00003-tie", &|_| {}).refuses(&["ambiguous", "number 3", "catalog"]);
    rival("copy", &|_| {}).refuses(&["has no number"]);
    rival("00002-fork", &later).refuses(&["is newer than"]);
    rival("00000-zzz", &made_anew).refuses(&["another table"]);
    // A commit that lost a race long ago leaves such a file.
    rival("00002-lost", &|_| {}).finds(&[]);
    rival("00004-next", &|metadata| {
        metadata["format-version"] = json!(4)
    })
    .refuses(&["format version 4"]);
    let apart = |metadata: &mut Json| {
        metadata["properties"]["write.metadata.path"] = json!("file:///other")
    };
    rival("00004-next", &apart).refuses(&["ambiguous", "write.metadata.path"]);
    let geometry =
        |metadata: &mut Json| metadata["schemas"][0]["fields"][1]["type"] = json!("geometry");
    rival("00004-next", &geometry).refuses(&["geometry"]);

    let work = copy_of("iceberg_deletes_2");
    for hint in ["4", "6"] {
        work.write("b/t/metadata/version-hint.text", hint)
            .run(&[])
            .refuses(&["version-hint.text"]);
    }
}

#[test]
fn a_file_that_is_lost_or_cut_leaves_the_table_undecided() {
    for (name, folder, part) in [
        ("delta_vectors", "b/t", ".parquet"),
        ("delta_vectors", "b/t/_delta_log", "02.json"),
        ("delta_history", "b/t/_delta_log", "checkpoint.parquet"),
        ("iceberg_positions", "b/t/data", "00000-"),
        ("iceberg_positions", "b/t/data", "deletes"),
        ("iceberg_deletes_2", "b/t/data", "equality"),
        ("iceberg_deletes_2", "b/t/metadata", "manifest-"),
        ("iceberg_deletes_3", "b/t/data", ".puffin"),
    ] {
        for kept_bytes in [Some(20), Some(0), None] {
            let work = copy_of(name);
            for path in named(&work, folder, part) {
                match kept_bytes {
                    Some(length) => std::fs::write(&path, &std::fs::read(&path).unwrap()[..length]),
                    None => std::fs::remove_file(path),
                }
                .unwrap();
            }
            println!("{name}, {part}, {kept_bytes:?}");
            work.run(&[]).refuses(&["b/t"]);
        }
    }
}

#[test]
fn a_feature_that_is_not_supported_is_refused_by_its_name() {
    for (of_readers, of_writers) in [
        (&["teleport"][..], "teleport"),
        (&[], "coordinatedCommits-preview"),
        (&["catalogManaged"], "catalogManaged"),
    ] {
        let work = copy_of("delta_history");
        let protocol = json!({ "minReaderVersion": 3, "minWriterVersion": 7,
            "readerFeatures": of_readers, "writerFeatures": [of_writers, "inCommitTimestamp"] });
        commit(&work, 6, &json!({ "protocol": protocol }));
        work.run(&[]).refuses(&[of_writers]);
    }
}

#[test]
fn data_that_lies_in_a_tables_folder_and_is_not_its_own_is_in_the_account() {
    let work = copy_of("delta_history");
    work.config("b", "a", "[tables.t]\nkey = ['id']");
    work.audit(&[]).holds(&[]);
    for stray in ["t/~fees.csv", "t/_delta_log/fees.csv"] {
        work.write(&format!("b/{stray}"), "id\n1\n");
        assert_eq!(
            work.audit(&[]).holds(&["records"]).objects("unread"),
            [stray]
        );
        std::fs::remove_file(work.path(&format!("b/{stray}"))).unwrap();
    }
    work.write("b/t/late/fees.csv", "id\n1\n");
    assert_eq!(
        work.audit(&[]).holds(&["records"]).objects("unread"),
        ["t/late/fees.csv"]
    );
    work.write("b/t/snapshot/shop.sqlite", "more");
    work.config("b/t", "a", "[tables.t]\nkey = ['id']");
    assert_eq!(
        work.audit(&[]).holds(&["records"]).objects("unread"),
        ["late", "snapshot"]
    );
    work.config("b", "b/t", "[tables.t]")
        .run(&[])
        .refuses(&["same object"]);
}

#[test]
fn a_list_of_manifests_that_was_cut_after_its_header_is_no_empty_table() {
    let work = copy_of("iceberg_adopted");
    let list = named(&work, "b/t/metadata", "snap-").remove(0);
    let bytes = std::fs::read(&list).unwrap();
    // The same 16 bytes end the header and each block.
    let marker = &bytes[bytes.len() - 16..];
    let header = bytes.windows(16).position(|part| part == marker).unwrap() + 16;
    std::fs::write(list, &bytes[..header]).unwrap();
    work.run(&[]).refuses(&["lists no manifest"]);
}

#[test]
fn a_folder_with_two_logs_has_to_be_named_by_one() {
    let work = copy_of("delta_history");
    work.write("b/t/metadata/v1.metadata.json", "{}")
        .run(&[])
        .refuses(&["Iceberg's metadata too"]);
    work.between("a/t.parquet", "b/t/_delta_log").finds(&[]);
}

#[test]
fn tables_in_a_namespace_pair_by_their_own_names() {
    let work = copy_of("delta_history");
    std::fs::create_dir(work.path("lake")).unwrap();
    std::fs::rename(work.path("b"), work.path("lake/sales")).unwrap();
    std::fs::remove_file(work.path("reconcile.toml")).unwrap();
    work.call(&["reconcile", "init", "--source", "lake", "--target", "a"])
        .exits(0);
    work.audit(&[]).holds(&[]);
    std::fs::rename(work.path("lake/sales"), work.path("lake/a%20b")).unwrap();
    work.config("lake", "a", "").run(&[]).refuses(&["%20"]);
}

#[test]
fn a_resumed_run_sees_that_a_column_was_added_again() {
    let work = copy_of("iceberg_positions");
    work.write("a/u.csv", "id\n1\n").write("b/u.csv", "id\n\"");
    work.config("a", "b", "[tables.t]\nkey = ['id']\n[tables.u]");
    work.run(&["--resume"]).exits(2);
    let last = named(&work, "b/t/metadata", ".metadata.json")
        .pop()
        .unwrap();
    let mut metadata: Json = serde_json::from_slice(&std::fs::read(last).unwrap()).unwrap();
    metadata["schemas"][0]["fields"][1]["id"] = json!(3);
    metadata["last-column-id"] = json!(3);
    work.write(
        "b/t/metadata/00004-next.metadata.json",
        metadata.to_string(),
    );
    let table = work
        .write("b/u.csv", "id\n1\n")
        .run(&["--resume"])
        .exits(1)
        .table("t");
    assert_eq!(table["counts"]["value"], 18);
}
