//! Parquet. `reconcile run` leaves plain columns to the engine's own reader, and an audit stages them.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Int32Type, i256};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use proofload::connect::open_file;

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

fn is_in_place(work: &Work, name: &str) -> bool {
    let table = open_file(&work.path(name), &Default::default()).unwrap();
    table
        .reader()
        .unwrap()
        .in_place(&Vec::from_iter(0..table.columns.len()))
        .is_some()
}

#[test]
fn reading_in_place_finds_what_staging_finds() {
    let work = Work::new();
    work.write("a/t/1.parquet", file(with_ids([1, 2, 3, 4]), 2))
        .write("a/t/2.parquet", file(with_ids([5, 6, 7, 8]), 9));
    work.config("a", "b", "[tables.t]\nkey = ['id']");
    for (ids, values) in [([5, 6, 7, 8], 0), ([6, 7, 8, 5], 40), ([5, 6, 6, 9], 0)] {
        work.write("b/t/1.parquet", file(with_ids(ids), 2))
            .write("b/t/2.parquet", file(with_ids([1, 2, 3, 4]), 3));
        assert!(is_in_place(&work, "a/t") && is_in_place(&work, "b/t"));
        let (run, audit) = (work.run(&[]).table("t"), work.audit(&[]).table("t"));
        assert_eq!(
            (&run["findings"], &run["counts"]["value"]),
            (&audit["comparison"]["findings"], &values.into())
        );
        assert_eq!(items(&run["findings"]).count() == 0, ids == [5, 6, 7, 8]);
    }
}

#[test]
fn what_the_engine_would_change_is_staged() {
    let one = |array: ArrayRef| vec![("v".to_owned(), array)];
    let wide = Decimal256Array::from(vec![arrow::datatypes::i256::ONE])
        .with_precision_and_scale(50, 0)
        .unwrap();
    let same_name = ["v", "V"].map(|name| {
        (
            name.to_owned(),
            Arc::new(Int32Array::from(vec![1])) as ArrayRef,
        )
    });
    let work = Work::new();
    for (name, columns) in [
        (
            "t.parquet",
            one(Arc::new(
                TimestampNanosecondArray::from(vec![1]).with_timezone("UTC"),
            )),
        ),
        ("t.parquet", one(Arc::new(wide))),
        (
            "t.parquet",
            one(Arc::new(Date32Array::from(vec![i32::MAX]))),
        ),
        (
            "t.parquet",
            one(Arc::new(DurationSecondArray::from(vec![1]))),
        ),
        ("t.parquet", same_name.to_vec()),
        ("[t].parquet", plain_columns()),
    ] {
        assert!(
            !is_in_place(work.write(name, file(columns.clone(), 9)), name),
            "{columns:?}"
        );
    }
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
