//! Avro, Arrow and compressed files, and what clients and dump programs write.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::servers::{mongo, postgres};
use crate::work::{Work, shipped};

pub const PEOPLE: &str = "id,name\n1,Ada\n2,Bo\n";

/// What each typed file of `exports.py` holds.
pub const TYPED: &str = r#"id,name,fee,at,token,size,tags,either
1,"",-123456789012345678.91,2024-03-25T14:11:12.25Z,6f1c2a9e-03b4-4d5a-9c11-7e2f5b8a0d34,S,{a},5
2,,0.1,2024-03-25T14:11:12.25Z,6f1c2a9e-03b4-4d5a-9c11-7e2f5b8a0d34,L,{},five
3,Bo,0,2024-03-25T14:11:12.25Z,6f1c2a9e-03b4-4d5a-9c11-7e2f5b8a0d34,L,{},
"#;

static WRITTEN: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("exports");
    _ = std::fs::remove_dir_all(&folder);
    let mut writer = Command::new(shipped("target/python/lake/bin/python"));
    output_of(writer.arg(shipped("tests/exports.py")).arg(&folder));
    folder
});

fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().expect("`make test` installs the program");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// A file that `exports.py` wrote.
pub fn written(name: &str) -> Vec<u8> {
    std::fs::read(WRITTEN.join(name)).unwrap()
}

/// The table `t`, whose source is the file `name` and whose target is `csv`.
pub fn against(name: &str, content: impl AsRef<[u8]>, csv: &str, keys: &str) -> Work {
    let work = Work::new();
    work.write(name, content).write("t.csv", csv);
    work.config(name, "t.csv", &format!("[tables.t]\n{keys}"));
    work
}

#[test]
fn avro_and_arrow_keep_their_types_under_every_codec() {
    let avro = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
        .map(|codec| format!("{codec}.avro"));
    let arrow = [
        "uncompressed.arrow",
        "lz4.arrow",
        "zstd.arrow",
        "stream.arrows",
    ]
    .map(str::to_owned);
    let changed = TYPED
        .replace("1,\"\"", "1,")
        .replace(".91", ".9")
        .replace("five", "");
    for name in avro.iter().chain(&arrow) {
        let work = against(name, written(name), TYPED, "key = ['id']");
        work.run(&[]).finds(&[]);
        work.write("t.csv", &changed).run(&[]).finds(&[
            "value 1 name",
            "value 1 fee",
            "value 2 either",
        ]);
    }
    let work = against("a.avro", written("null.avro"), "", "");
    work.write("b.arrow", written("lz4.arrow")).config(
        "a.avro",
        "b.arrow",
        "[tables.t]\nkey = ['id']",
    );
    work.audit(&[]).holds(&[]);
}

#[test]
fn avro_from_an_old_spark_has_its_dates_in_the_julian_calendar() {
    against("a.avro", written("julian.avro"), "day\n1500-01-01\n", "")
        .run(&[])
        .finds(&[]);
}

/// Were the rows before the cut read, a target that was loaded from the same file would pass.
#[test]
fn a_file_that_is_cut_short_is_refused() {
    for name in [
        "null.avro",
        "snappy.avro",
        "lz4.arrow",
        "stream.arrows",
        "t.csv.bz2",
        "t.csv.xz",
        "typed.xlsx",
    ] {
        let whole = written(name);
        for lost in [1, 8, 20] {
            let work = against(name, &whole[..whole.len() - lost], TYPED, "");
            work.run(&[]).refuses(&["cut short"]);
        }
    }
    let twice = written("stream.arrows").repeat(2);
    against("a.arrows", twice, TYPED, "")
        .run(&[])
        .refuses(&["after the stream's end"]);
}

#[test]
fn an_avro_block_has_just_the_records_that_it_counts() {
    let whole = written("null.avro");
    let sync = &whole[whole.len() - 16..];
    let first_block = memchr::memmem::find(&whole, sync).unwrap() + 16;
    for twice_the_count in [0, 4] {
        let mut damaged = whole.clone();
        damaged[first_block] = twice_the_count;
        against("a.avro", damaged, TYPED, "")
            .run(&[])
            .refuses(&["damaged"]);
    }
}

#[test]
fn two_joined_arrow_files_do_not_pass_for_the_first() {
    against("a.arrow", written("lz4.arrow").repeat(2), TYPED, "")
        .run(&[])
        .refuses(&["joined"]);
    const NO_ROWS: &str = "id,name,fee,at,token,tags,either\n";
    against("a.arrow", written("empty.arrow"), NO_ROWS, "")
        .run(&[])
        .finds(&[]);
    let then_empty = [written("lz4.arrow"), written("empty.arrow")].concat();
    against("a.arrow", then_empty, NO_ROWS, "")
        .run(&[])
        .refuses(&["joined"]);
}

#[test]
fn every_stream_of_a_compressed_file_is_read() {
    for name in ["t.csv.bz2", "t.csv.xz"] {
        against(name, written(name), PEOPLE, "").run(&[]).finds(&[]);
    }
    against("a.csv", written("t.csv.xz"), PEOPLE, "")
        .run(&[])
        .refuses(&["compressed", ".xz"]);
}

#[test]
fn a_dump_is_refused_as_what_it_is() {
    let dumped =
        |program: &str, arguments: &[&str]| output_of(Command::new(program).args(arguments));
    let (server, documents) = (
        postgres("create table t as select 1 id"),
        mongo(&[("t", vec![Default::default()])]),
    );
    for (name, content, words) in [
        ("a.orc", written("t.orc"), ["ORC", "Parquet"]),
        ("000000_0", written("t.orc"), ["ORC", "Parquet"]),
        (
            "a.txt",
            dumped("pg_dump", &[&server]),
            ["SQL dump", "restore"],
        ),
        (
            "a.dump",
            dumped("pg_dump", &["-Fc", &server]),
            ["SQL dump", "restore"],
        ),
        (
            "a.tar",
            dumped("pg_dump", &["-Ft", &server]),
            ["SQL dump", "restore"],
        ),
        (
            "a.sql",
            b"INSERT INTO t VALUES (1);".to_vec(),
            ["SQL dump", "restore"],
        ),
        (
            "a.gz",
            dumped("mongodump", &["--archive", "--gzip", &documents]),
            ["mongodump", "mongorestore"],
        ),
        (
            "a.bson",
            dumped("mongodump", &["--archive", &documents]),
            ["mongodump", "mongorestore"],
        ),
        (
            "a.xls",
            b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".to_vec(),
            ["older format", ".xlsx"],
        ),
    ] {
        against(name, content, PEOPLE, "").run(&[]).refuses(&words);
    }
    against("a.dat", "ORCID,name\n1,Ada\n", "ORCID,name\n1,Ada\n", "")
        .run(&[])
        .finds(&[]);
    let work = Work::table(PEOPLE, PEOPLE, "");
    work.write("a/fees.orc", written("t.orc"))
        .audit(&[])
        .holds(&["records"])
        .says("It is an ORC file");
}

#[test]
fn what_psql_prints_is_read_by_the_keys_that_its_errors_name() {
    let server =
        postgres("create table t (id int, name text); insert into t values (1, 'Ada'), (2, 'Bo')");
    let printed =
        |arguments: &[&str]| output_of(Command::new("psql").args(["-X", &server]).args(arguments));
    let unaligned = printed(&["-Ac", "table t"]);
    against("a.txt", &unaligned, PEOPLE, "")
        .run(&[])
        .refuses(&["(2 rows)", "source_footer = 1"]);
    against("a.txt", &unaligned, PEOPLE, "source_footer = 1")
        .run(&[])
        .finds(&[])
        .notes(&["footer", "\"(2 rows)\""]);

    let one_column = printed(&["-Ac", "select name from t"]);
    against("a.txt", &one_column, "name\nAda\nBo\n", "")
        .run(&[])
        .refuses(&["source_footer = 1"]);
    against(
        "a.txt",
        &one_column,
        "name\nAda\nBo\n(2 rows)\n",
        "footer = 0",
    )
    .run(&[])
    .finds(&[]);

    let aligned = printed(&["-c", "table t"]);
    against("a.txt", aligned, PEOPLE, "").run(&[]).refuses(&[
        "dashes",
        "underline = \"skip\"",
        "psql --csv",
    ]);
}

#[test]
fn dashes_under_a_header_are_skipped_only_when_the_config_says_so() {
    const KEYS: &str = "underline = 'skip'\nsource_footer = 1\nrepeated_header = 'skip'";
    let sqlcmd = "id,name\r\n--,----\r\n1,Ada\r\n2,Bo\r\n\r\n(2 rows affected)\r\n";
    let paged = "\nID,NAME\n--,----\n1,Ada\n\nID,NAME\n--,----\n2,Bo\n\n2 rows selected.\n\n";
    for text in [sqlcmd, paged] {
        against("a.csv", text, PEOPLE, "")
            .run(&[])
            .refuses(&["underline = \"skip\""]);
        against("a.csv", text, PEOPLE, KEYS).run(&[]).finds(&[]);
    }
    let dashes = "id,name\n--,----\n1,Ada\n2,Bo\n";
    against("a.csv", dashes, PEOPLE, "key = ['id']\nunderline = 'keep'")
        .run(&[])
        .finds(&["missing --"]);
    against(
        "a.csv",
        dashes.replace("--,----", "-,-"),
        PEOPLE,
        "key = ['id']",
    )
    .run(&[])
    .finds(&["missing -"]);
}

#[test]
fn a_footer_that_counts_other_rows_than_there_are_is_an_error() {
    let work = against(
        "a.csv",
        format!("{PEOPLE}(3 rows)\n"),
        PEOPLE,
        "source_footer = 1",
    );
    work.run(&[]).refuses(&["counts 3 rows, but it has 2"]);
}

#[test]
fn a_footer_takes_no_row_from_a_file_that_has_none() {
    let work = Work::table("id,name\n1,Ada\n2,Bo\n", "id,name\n1,Ada\n", "");
    work.config("a", "b", "source_footer = 1")
        .run(&[])
        .refuses(&["\"2,Bo\", which may be a row"]);
    work.config("a", "b", "[tables.t]\nsource_footer = 1")
        .run(&[])
        .finds(&[])
        .notes(&["\"2,Bo\""]);
    work.write("a/parts/1.csv", "id,name\n(0 rows)\n")
        .write("a/parts/2.csv", PEOPLE);
    work.config("a", "b", "[tables.t]\nsource = 'parts'\nsource_footer = 1")
        .run(&[])
        .refuses(&["may be a row"]);
    work.write("a/t.csv", "id,name\n1,Ada\nTotal,1\n")
        .config("a/t.csv", "b", "source_footer = 1");
    work.run(&[]).finds(&[]);
}

#[test]
fn a_file_with_no_known_extension_is_read_once_it_is_named() {
    let work = Work::new();
    work.write("a/people.txt", PEOPLE)
        .write("a/staff.dat.xz", written("t.csv.xz"));
    work.write("a/guests/000000_0", PEOPLE)
        .write("a/typed/part-m-0", written("snappy.avro"));
    for table in ["people", "staff", "guests"] {
        work.write(&format!("b/{table}.csv"), PEOPLE);
    }
    work.write("b/typed.csv", TYPED);
    work.config(
        "a",
        "b",
        "[tables.people]\n[tables.staff]\n[tables.guests]\n[tables.typed]",
    );
    work.audit(&[]).holds(&[]);
    work.write("a/people.dat", PEOPLE)
        .run(&[])
        .refuses(&["people.dat, people.txt"]);
}

#[test]
fn marks_of_null_apply_beside_backslash_escapes() {
    let keys = "key = ['id']\nsource_escape = 'backslash'\nsource_null = ['NULL']";
    let source = "id\tname\n1\tNULL\n2\t\\N\n3\t\n4\tNUL\\L\n";
    against("a.tsv", source, "id,name\n1,\n2,\n3,\"\"\n4,NULL\n", keys)
        .run(&[])
        .finds(&[]);
}
