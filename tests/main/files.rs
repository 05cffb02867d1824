//! CSV and Parquet, and files as people save them.

use std::io::Write;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Int32Type, i256};
use parquet::data_type::{FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;

use crate::work::Work;

const CLEAN: &str = "id,name,note\n1,Åsa,\"two\nlines, \"\"quoted\"\"\"\n2,王,\n3,\"\", x \n";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn against_clean(name: &str, saved: impl AsRef<[u8]>, keys: &str) -> crate::work::Ran {
    let work = Work::new();
    work.write("clean.csv", CLEAN)
        .write(name, saved)
        .config("clean.csv", name, &format!("{keys}\n[tables.t]\nkey = ['id']"))
        .run(&[])
}

#[test]
fn saved_forms_read_like_the_clean_file() {
    let rows = |delimiter: &str| CLEAN.replace(", \"", "@").replace(',', delimiter).replace('@', ", \"");
    let utf16: Vec<u8> = format!("\u{feff}{}", rows("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let line_ends = |end: &str| CLEAN.replace("two\n", "@").replace('\n', end).replace('@', "two\n");
    let forms = [
        ("t.csv", format!("\u{feff}{CLEAN}").into_bytes()),
        ("t.csv", line_ends("\r\n").into_bytes()),
        ("t.csv", line_ends("\r").into_bytes()),
        ("t.csv", rows(";").into_bytes()),
        ("t.csv", format!("sep=|\n{}", rows("|")).into_bytes()),
        ("t.csv", CLEAN.replace("id,name,note", " ID , Name ,NOTE").into_bytes()),
        ("t.csv", format!("Staff list,,\n,,\n{CLEAN}\n\n").into_bytes()),
        ("t.csv", format!("Staff, as of March\n\n{}", rows(";")).into_bytes()),
        ("t.txt", utf16),
        ("t.tsv.gz", [gzip(&rows("\t")[..14]), gzip(&rows("\t")[14..])].concat()),
        ("t.csv.zst", zstd::encode_all(CLEAN.as_bytes(), 1).unwrap()),
    ];
    for (name, saved) in forms {
        assert_eq!(against_clean(name, &saved, "").finds(&[]).table("t")["target_rows"], 3);
    }
}

#[test]
fn other_forms_name_the_key_that_reads_them() {
    let latin = b"id,name,note\n1,\xc5sa,\n";
    against_clean("t.csv", latin, "").refuses(&["t.csv", "line 2", "encoding"]);
    against_clean("t.csv", latin, "target_encoding = 'latin1'").finds(&["value 1 note", "missing 2", "missing 3"]);
    let marked = CLEAN.replace("王,", "王,NULL");
    against_clean("t.csv", &marked, "").notes(&["target_null"]);
    against_clean("t.csv", &marked, "target_null = 'NULL'").finds(&[]);
    let dumped = "1\tÅsa\ttwo\\nlines, \"quoted\"\n2\t王\t\\N\n3\t\t x \n";
    against_clean("t.tsv", dumped, "target_header = ['id', 'name', 'note']\ntarget_escape = 'backslash'").finds(&[]);
}

#[test]
fn what_could_make_different_files_look_alike_is_refused() {
    for (saved, words) in [
        ("id,name,note\n1,\"a\"b,c\n", "after a closing quote"),
        ("id,name,note\n1,a,\"cut", "never closed"),
        ("id,name,note\n1,a,b\n2,a\n", "line 3 has 2 cells"),
        ("id,name,name\n1,a,b\n", "twice"),
        ("", "empty"),
    ] {
        against_clean("t.csv", saved, "").refuses(&["t.csv", words]);
    }
    against_clean("t.csv.gz", &gzip(CLEAN)[..40], "").refuses(&["cut short"]);
    against_clean("t.csv", b"\xff\xfei\0d\0\n\0\0\xd8\n\0", "").refuses(&["line 2", "encoding"]);
    against_clean("t.parquet", "PAR1 and no more", "").refuses(&["t.parquet", "damaged"]);
}

#[test]
fn a_blank_line_is_null_in_a_file_of_one_column() {
    Work::table("v\na\n\nb;c\n", "v\na\nb;c\n", "key = []").run(&[]).finds(&["missing NULL"]);
}

#[test]
fn a_table_may_be_a_folder_or_a_pattern_of_parts() {
    let work = Work::new();
    work.write("a/t.csv", "id,year\n1,2025\n2,2026\n3,\n")
        .write("b/t/_SUCCESS", "")
        .write("b/t/year=2025/part-0.csv", "id\n1\n");
    work.write("b/t/year=2026/part-0.csv.gz", gzip("id\n2\n"))
        .write("b/t/year=__HIVE_DEFAULT_PARTITION__/000000_0", "id\n3\n");
    work.between("a", "b").finds(&[]);
    work.write("c/t-1.csv", "id,year\n1,2025\n").write("c/t-2.csv", "year,id\n2026,2\n");
    work.config("a", "c", "[tables.t]\ntarget = 't-*.csv'\nkey = ['id']").run(&[]).finds(&["missing 3"]);
}

pub fn parquet(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn parquet_keeps_every_digit() {
    let wide = i256::from_string(&"1234567890".repeat(5)).unwrap();
    let file = parquet(vec![
        ("id", Arc::new(UInt64Array::from(vec![u64::MAX]))),
        ("wide", Arc::new(Decimal256Array::from(vec![wide]).with_precision_and_scale(60, 2).unwrap())),
        ("at", Arc::new(TimestampNanosecondArray::from(vec![1_000_000_001]).with_timezone("+02:00"))),
        ("real", Arc::new(Float32Array::from(vec![0.1]))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]))),
    ]);
    let row = format!(
        "id,wide,at,real,list\n{},{}12345678.90,1970-01-01T00:00:01.000000001Z,0.1,\"[1,null]\"\n",
        u64::MAX,
        "1234567890".repeat(4)
    );
    let work = Work::new();
    work.write("t.parquet", file)
        .write("t.csv", &row)
        .config("t.parquet", "t.csv", "[tables.t]\nkey = ['id']")
        .run(&[])
        .finds(&[]);
    let damaged =
        work.write("t.csv", row.replace(".90", ".91").replace("001Z", "000Z").replace("null", "0")).run(&[]).exits(1);
    assert_eq!(damaged.table("t")["counts"]["value"], 3);
}

#[test]
fn parquet_keeps_int96_past_2262_and_the_months_of_an_interval() {
    let schema = parquet::schema::parser::parse_message_type(
        "message t { required int96 at; optional fixed_len_byte_array(12) span (INTERVAL); }",
    );
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<Int96Type>()
        .write_batch(&[Int96::from(vec![1, 0, 5_373_484]), Int96::from(vec![0, 0, 2_440_588])], None, None)
        .unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<FixedLenByteArrayType>()
        .write_batch(&[vec![3, 0, 0, 0, 2, 0, 0, 0, 5, 0, 0, 0].into()], Some(&[1, 0]), None)
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let work = Work::new();
    work.write("t.parquet", file.into_inner().unwrap())
        .write("t.csv", "at,span\n9999-12-31T00:00:00.000000001,P3M2DT0.005S\n1970-01-01,\n");
    work.between("t.parquet", "t.csv").finds(&[]);
}
