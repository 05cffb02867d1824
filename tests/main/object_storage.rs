//! Files and lake tables in a real S3 server.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use arrow::array::{Int64Array, StringArray};
use futures_util::{StreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};

use crate::exports::written;
use crate::lake::WRITTEN;
use crate::parquet::parquet;
use crate::servers::{PASSWORD, announced, fresh_name, relayed};
use crate::work::Work;

static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// The server makes the bucket when its first object arrives.
static BUCKET: LazyLock<AmazonS3> = LazyLock::new(|| {
    let builder = AmazonS3Builder::new()
        .with_bucket_name("tests")
        .with_endpoint(announced("S3"));
    let builder = builder
        .with_access_key_id("tester")
        .with_secret_access_key(PASSWORD);
    let bucket = builder.with_allow_http(true).build().unwrap();
    RUNTIME
        .block_on(bucket.put(&"first".into(), "".into()))
        .unwrap();
    bucket
});

/// Puts `files` in the folder at `url`.
fn put(url: &str, files: impl IntoIterator<Item = (String, Vec<u8>)>) {
    let (bucket, folder) = (&*BUCKET, url.strip_prefix("s3://tests/").unwrap());
    RUNTIME.block_on(
        stream::iter(files).for_each_concurrent(8, async |(name, bytes)| {
            let key = object_store::path::Path::parse(format!("{folder}/{name}")).unwrap();
            bucket.put(&key, bytes.into()).await.unwrap();
        }),
    );
}

/// The URL of a new folder that has `files`.
fn uploaded(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> String {
    let url = format!("s3://tests/{}", fresh_name());
    put(&url, files);
    url
}

fn files_below(top: &Path, folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for path in folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            files.extend(files_below(top, &path));
        } else {
            let name = path.strip_prefix(top).unwrap().display().to_string();
            files.push((name, std::fs::read(path).unwrap()));
        }
    }
    files
}

fn work_through(endpoint: &str) -> Work {
    Work::new()
        .with("AWS_ENDPOINT_URL", endpoint)
        .with("AWS_ALLOW_HTTP", "true")
        .with("AWS_EC2_METADATA_DISABLED", "true")
        .with("AWS_ACCESS_KEY_ID", "tester")
        .with("AWS_SECRET_ACCESS_KEY", PASSWORD)
}

fn work() -> Work {
    work_through(&announced("S3"))
}

/// A table of some MB, which takes several ranges. It has `changed` in place of that id.
fn large(format: &str, changed: i64) -> (String, Vec<u8>) {
    let ids: Vec<i64> = (0..40_000)
        .map(|id| if id == changed { id + 50_000 } else { id })
        .collect();
    let text = |id: &i64| format!("{id:0>300}x");
    let bytes = match format {
        "parquet" => parquet(vec![
            ("id", Arc::new(Int64Array::from(ids.clone()))),
            (
                "v",
                Arc::new(StringArray::from_iter_values(ids.iter().map(text))),
            ),
        ]),
        "jsonl" => String::from_iter(
            ids.iter()
                .map(|id| format!("{{\"id\":{id},\"v\":\"{}\"}}\n", text(id))),
        )
        .into(),
        _ => format!(
            "id,v\n{}",
            String::from_iter(ids.iter().map(|id| format!("{id},{}\n", text(id))))
        )
        .into(),
    };
    (format!("t.{format}"), bytes)
}

#[test]
fn every_format_is_read_to_its_end_in_ranges() {
    let work = work();
    work.write("a/t.parquet", large("parquet", -1).1);
    for format in ["csv", "jsonl", "parquet"] {
        let folder = uploaded([large(format, 39_999)]);
        for target in [format!("{folder}/"), format!("{folder}/t.{format}")] {
            work.config("a", &target, "[tables.t]\nkey = ['id']");
            work.run(&[]).finds(&["missing 39999", "extra 89999"]);
        }
    }
}

#[test]
fn a_folder_is_listed_past_its_first_page_and_all_of_it_is_accounted_for() {
    let part = |id: u32| {
        (
            format!("t/kind=a%20b/{id:04}.csv"),
            format!("id\n{id}\n").into_bytes(),
        )
    };
    let folder = uploaded(
        (0..1050)
            .map(part)
            .chain([("t/_SUCCESS".to_owned(), Vec::new())]),
    );
    let work = work();
    work.write(
        "b/t.csv",
        format!(
            "id,kind\n{}",
            String::from_iter((0..1050).map(|id| format!("{id},a b\n")))
        ),
    );
    work.config(&folder, "b", "[tables.t]\nkey = ['id']");
    work.call(&["reconcile", "audit", "--out", "signed"])
        .exits(0);
    assert!(!work.read("signed/evidence.json").contains(PASSWORD));
    work.call(&["reconcile", "verify", "signed"]).exits(0);
    put(&folder, [("t.txt".to_owned(), b"more".to_vec())]);
    work.call(&["reconcile", "verify", "signed"])
        .exits(1)
        .says("t.txt");
    work.config(&folder, &folder.replace("s3:", "s3a:"), "[tables.t]")
        .run(&[])
        .refuses(&["same object"]);
}

#[test]
fn lake_tables_are_read_by_their_logs_and_their_files_are_not_read_without() {
    let tables = WRITTEN.join("tables");
    let folder = uploaded(files_below(&tables, &tables));
    let work = work();
    let read = WRITTEN.join("read").display().to_string();
    assert_eq!(
        work.between(&folder, &read)
            .finds(&[])
            .objects("compared")
            .len(),
        14
    );
    let read = format!("{read}/iceberg_deletes_2.parquet");
    work.between(
        &read,
        &format!("{folder}/iceberg_deletes_2/metadata/v5.metadata.json"),
    )
    .finds(&[]);
    work.config(
        &read,
        &format!("{folder}/iceberg_deletes_2/data"),
        "[tables.t]\ntarget = 'part-*'",
    );
    work.run(&[]).refuses(&["deleted or uncommitted rows"]);
}

#[test]
fn an_object_that_is_replaced_while_it_is_read_is_noticed() {
    for format in ["csv", "parquet"] {
        let folder = uploaded([large(format, 39_999)]);
        let (url, reads) = (folder.clone(), AtomicUsize::new(0));
        // Each half of what a careless reader would get is right.
        let work = work_through(&relayed(&announced("S3"), move |request| {
            if request.contains("range: bytes=") && reads.fetch_add(1, Ordering::Relaxed) == 2 {
                put(&url, [large(format, 0)]);
            }
            None
        }));
        work.write("t.csv", large("csv", -1).1);
        work.config("t.csv", &folder, "[tables.t]\nkey = ['id']");
        work.run(&[]).refuses(&["changed while it was being read"]);
    }
}

fn refusal(status: &str, code: &str) -> String {
    let body = format!("<Error><Code>{code}</Code><Token-0>session-secret</Token-0></Error>");
    format!(
        "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

#[test]
fn a_busy_server_is_asked_again_and_a_failed_listing_is_not_an_empty_one() {
    let folder = uploaded([large("csv", 7)]);
    let server = announced("S3");
    let run = |endpoint: String| {
        let work = work_through(&endpoint);
        work.write("t.csv", large("csv", -1).1);
        work.config("t.csv", &folder, "[tables.t]\nkey = ['id']")
            .run(&[])
    };
    let requests = AtomicUsize::new(0);
    let is_busy = move || requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(3);
    run(relayed(&server, move |_| {
        is_busy().then(|| refusal("503 Slow Down", "SlowDown"))
    }))
    .finds(&["missing 7", "extra 50007"]);
    let above = |status: &'static str| {
        relayed(&server, move |request| {
            request
                .contains("_delta_log")
                .then(|| refusal(status, "Refused"))
        })
    };
    run(above("403 Forbidden")).exits(1);
    let ran = run(above("400 Bad Request")).refuses(&[&folder, "Refused"]);
    assert!(!ran.err.contains("session-secret"), "{}", ran.err);
}

#[test]
fn what_cannot_be_reached_is_named_with_its_cause() {
    let folder = uploaded([("t.csv".to_owned(), b"id\n1\n".to_vec())]);
    let between = |work: Work, url: &str| work.write("t.csv", "id\n1\n").between("t.csv", url);
    between(work(), &format!("{folder}/absent")).refuses(&["no such object or folder"]);
    between(
        work().with("AWS_SECRET_ACCESS_KEY", "wrong-secret"),
        &folder,
    )
    .refuses(&[&folder, "denied", "SignatureDoesNotMatch"]);
    between(work().with("AWS_ACCESS_KEY_ID", ""), &folder).refuses(&["no credentials"]);
    between(work(), &format!("{folder}?X-Amz-Signature={PASSWORD}")).refuses(&["no parameters"]);
}

#[test]
fn workbooks_avro_and_arrow_are_read_from_a_bucket() {
    let names = ["several.xlsx", "snappy.avro", "lz4.arrow", "stream.arrows"];
    let url = uploaded(names.map(|name| (name.to_owned(), written(name))));
    let work = work();
    for name in names {
        work.write(&format!("local/{name}"), written(name));
    }
    work.config(&url, "local", "").audit(&[]).holds(&[]);
}
