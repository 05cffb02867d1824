//! Parquet files.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Int32Type, i256};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use crate::work::{Work, items};

type Columns = Vec<(String, ArrayRef)>;

pub fn file(columns: Columns, group_rows: usize) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn parquet(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    file(
        columns
            .into_iter()
            .map(|(name, array)| (name.to_owned(), array))
            .collect(),
        999,
    )
}

/// Four rows, in which neighbours differ as little as they can.
pub fn plain_columns() -> Columns {
    let times = [Some(-1), Some(0), Some(253_402_300_799_999), None];
    let decimals = Decimal128Array::from(vec![
        Some(10i128.pow(38) - 1),
        Some(10i128.pow(38) - 2),
        Some(0),
        None,
    ]);
    let arrays: [ArrayRef; 10] = [
        Arc::new(BooleanArray::from(vec![
            Some(true),
            Some(false),
            Some(true),
            None,
        ])),
        Arc::new(Int8Array::from(vec![Some(-128), Some(127), Some(0), None])),
        Arc::new(Int64Array::from(vec![
            Some(i64::MAX),
            Some(i64::MAX - 1),
            Some(0),
            None,
        ])),
        Arc::new(Float32Array::from(vec![
            Some(1.0),
            Some(f32::NAN),
            Some(1e-45),
            None,
        ])),
        Arc::new(Float64Array::from(vec![
            Some(1.0),
            Some(f64::NAN),
            Some(5e-324),
            None,
        ])),
        Arc::new(decimals.with_precision_and_scale(38, 20).unwrap()),
        Arc::new(StringArray::from(vec![
            Some("a\0"),
            Some("a"),
            Some(""),
            None,
        ])),
        Arc::new(Date32Array::from(vec![
            Some(-800_000),
            Some(0),
            Some(3_000_000),
            None,
        ])),
        Arc::new(TimestampMillisecondArray::from(times.to_vec())),
        Arc::new(TimestampMicrosecondArray::from(times.to_vec()).with_timezone("+02:00")),
    ];
    arrays
        .into_iter()
        .enumerate()
        .map(|(index, array)| (format!("c{index}"), array))
        .collect()
}

fn with_ids(ids: [i32; 4]) -> Columns {
    [
        vec![(
            "id".to_owned(),
            Arc::new(Int32Array::from(ids.to_vec())) as ArrayRef,
        )],
        plain_columns(),
    ]
    .concat()
}

#[test]
fn parts_in_any_order_give_a_run_and_an_audit_the_same_findings() {
    let work = Work::new();
    work.write("a/t/1.parquet", file(with_ids([1, 2, 3, 4]), 2))
        .write("a/t/2.parquet", file(with_ids([5, 6, 7, 8]), 9));
    work.config("a", "b", "[tables.t]\nkey = ['id']");
    for (ids, values) in [([5, 6, 7, 8], 0), ([6, 7, 8, 5], 40), ([5, 6, 6, 9], 0)] {
        work.write("b/t/1.parquet", file(with_ids(ids), 2))
            .write("b/t/2.parquet", file(with_ids([1, 2, 3, 4]), 3));
        let (run, audit) = (work.run(&[]).table("t"), work.audit(&[]).table("t"));
        assert_eq!(
            (&run["findings"], &run["counts"]["value"]),
            (&audit["comparison"]["findings"], &values.into())
        );
        assert_eq!(items(&run["findings"]).count() == 0, ids == [5, 6, 7, 8]);
    }
}

#[test]
fn the_least_step_of_a_type_that_the_engine_lacks_is_found() {
    let columns = |step: i32| {
        let wide = Decimal256Array::from(vec![i256::from(step)]).with_precision_and_scale(50, 0);
        let arrays: [(&str, ArrayRef); 6] = [
            ("id", Arc::new(Int32Array::from(vec![1]))),
            ("ID", Arc::new(Int32Array::from(vec![step]))),
            (
                "at",
                Arc::new(
                    TimestampNanosecondArray::from(vec![i64::from(step)]).with_timezone("UTC"),
                ),
            ),
            ("day", Arc::new(Date32Array::from(vec![i32::MAX - step]))),
            (
                "span",
                Arc::new(DurationSecondArray::from(vec![i64::from(step)])),
            ),
            ("wide", Arc::new(wide.unwrap())),
        ];
        arrays
            .map(|(name, array)| (name.to_owned(), array))
            .to_vec()
    };
    let work = Work::new();
    work.write("[a].parquet", file(columns(0), 9));
    work.write("b.parquet", file(columns(1), 9));
    let run = work.call(&[
        "reconcile",
        "run",
        "--source",
        "[a].parquet",
        "--target",
        "b.parquet",
        "--key",
        "id",
        "--format",
        "json",
    ]);
    assert_eq!(run.exits(1).json()["tables"][0]["counts"]["value"], 5);
}

#[test]
fn parquet_keeps_every_digit() {
    let wide = i256::from_string(&"1234567890".repeat(5)).unwrap();
    let file = parquet(vec![
        ("id", Arc::new(UInt64Array::from(vec![u64::MAX]))),
        (
            "wide",
            Arc::new(
                Decimal256Array::from(vec![wide])
                    .with_precision_and_scale(60, 2)
                    .unwrap(),
            ),
        ),
        (
            "at",
            Arc::new(TimestampNanosecondArray::from(vec![1_000_000_001]).with_timezone("+02:00")),
        ),
        ("real", Arc::new(Float32Array::from(vec![0.1]))),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([
                Some(1),
                None,
            ])])),
        ),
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
    let damaged = work
        .write(
            "t.csv",
            row.replace(".90", ".91")
                .replace("001Z", "000Z")
                .replace("null", "0"),
        )
        .run(&[])
        .exits(1);
    assert_eq!(damaged.table("t")["counts"]["value"], 3);
}

#[test]
fn parquet_keeps_int96_past_2262_and_the_months_of_an_interval() {
    let schema = parquet::schema::parser::parse_message_type(
        "message t { required int96 at; optional fixed_len_byte_array(12) span (INTERVAL); }",
    );
    let mut file =
        SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Default::default())
            .unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<Int96Type>()
        .write_batch(
            &[
                Int96::from(vec![1, 0, 5_373_484]),
                Int96::from(vec![0, 0, 2_440_588]),
            ],
            None,
            None,
        )
        .unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<FixedLenByteArrayType>()
        .write_batch(
            &[vec![3, 0, 0, 0, 2, 0, 0, 0, 5, 0, 0, 0].into()],
            Some(&[1, 0]),
            None,
        )
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let work = Work::new();
    work.write("t.parquet", file.into_inner().unwrap()).write(
        "t.csv",
        "at,span\n9999-12-31T00:00:00.000000001,P3M2DT0.005S\n1970-01-01,\n",
    );
    work.between("t.parquet", "t.csv").finds(&[]);
}

/// Files that are in step are compared a batch at a time, until they fall out of step.
#[test]
fn pairing_batches_finds_what_the_engine_finds_alone() {
    let write = |rows: &[(i32, Option<String>)], group_rows: usize| {
        let texts = StringArray::from_iter(rows.iter().map(|(_, text)| text.as_deref()));
        let ids = Int32Array::from_iter_values(rows.iter().map(|(id, _)| *id));
        file(
            vec![
                ("v".to_owned(), Arc::new(texts)),
                ("id".to_owned(), Arc::new(ids)),
            ],
            group_rows,
        )
    };
    let work = Work::new();
    work.config("a.parquet", "b.parquet", "[tables.t]\nkey = ['id']");
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = |id: i32| Some(format!("text of some length, {id}")).filter(|_| id % 7 > 0);
        let mut source: Vec<_> = (0..10_000).map(|id| (id, text(id))).collect();
        let mut target = source.clone();
        for _ in 0..3 {
            let (row, other) = (random.usize(..9000), random.usize(..9000));
            match random.u8(..6) {
                0 => _ = target.remove(row),
                1 => target.swap(row, other),
                2 => target[row].0 = source[other].0,
                3 => source.push(source[row].clone()),
                _ => target[row].1 = text(other as i32),
            }
        }
        work.write("a.parquet", write(&source, 3000))
            .write("b.parquet", write(&target, random.usize(1000..9000)));
        let [paired, alone] =
            [&[][..], &["--no-pairing"]].map(|options| work.run(options).table("t"));
        for part in ["findings", "counts", "notes", "source_rows", "target_rows"] {
            assert_eq!(paired[part], alone[part], "{part} of seed {seed}");
        }
        assert_ne!(paired["verdict"], "UNDECIDED");
    }
}

#[test]
fn text_of_every_short_length_is_compared_in_each_format() {
    let work = Work::new();
    let database = duckdb::Connection::open_in_memory().unwrap();
    let files = ["a.parquet", "a.csv", "a.jsonl"];
    for name in files {
        for (name, letter) in [(name.to_owned(), 'x'), (name.replace("a.", "b."), 'y')] {
            let rows =
                format!("select n as id, repeat('x', n) || '{letter}' as v from range(300) t (n)");
            let path = work.path(&name);
            database
                .execute_batch(&format!("copy ({rows}) to '{}'", path.display()))
                .unwrap();
        }
    }
    for source in files {
        for target in files {
            let differing = |target: &str| {
                let ran = work.run(&["--source", source, "--target", target, "--key", "id"]);
                ran.json()["tables"][0]["counts"]["value"].clone()
            };
            assert_eq!(
                differing(&target.replace("a.", "b.")),
                300,
                "{source}, {target}"
            );
            if source != target {
                assert_eq!(differing(target), 0, "{source}, {target}");
            }
        }
    }
}

#[test]
fn a_dictionary_page_offset_of_zero_means_none() {
    use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};

    let whole = bytes::Bytes::from(file(plain_columns(), 3));
    let mut footer = ParquetMetaDataReader::new()
        .parse_and_finish(&whole)
        .unwrap()
        .into_builder();
    let mut groups = footer.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        let rebuilt = chunk
            .clone()
            .into_builder()
            .set_data_page_offset(chunk.byte_range().0 as i64);
        *chunk = rebuilt.set_dictionary_page_offset(Some(0)).build().unwrap();
    }
    let mut rewritten = whole.to_vec();
    let footer = footer.set_row_groups(groups).build();
    ParquetMetaDataWriter::new(&mut rewritten, &footer)
        .finish()
        .unwrap();
    let work = Work::new();
    work.write("a.parquet", rewritten).write("b.parquet", whole);
    work.between("a.parquet", "b.parquet").finds(&[]);
}
