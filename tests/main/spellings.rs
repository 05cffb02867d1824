//! Values that were moved correctly and are stored or written otherwise. Each passes, or gets advice
//! that works when it is pasted.

use std::process::Command;

use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, doc, oid::ObjectId};

use crate::servers::{mongo, mysql, mysql_run, postgres, postgres_run};
use crate::work::{Work, items};

const ID: &str = "00112233-4455-6677-8899-aabbccddeeff";

/// Adds the lines of the first cause's remedy to the config, and expects the audit to pass then.
#[track_caller]
fn follow_advice(work: &Work, expected: &str) {
    let table = work.run(&[]).exits(1).table("t");
    let remedy = table["causes"][0]["remedy"].as_str().unwrap();
    let (_, lines) = remedy
        .split_once('\n')
        .unwrap_or_else(|| panic!("nothing to paste: {remedy}"));
    assert!(lines.contains(expected), "{lines}");
    work.write(
        "reconcile.toml",
        format!("{}\n{lines}", work.read("reconcile.toml")),
    );
    work.audit(&[]).holds(&[]);
}

fn between(source: &str, target: &str, keys: &str) -> Work {
    let work = Work::new();
    work.config(source, target, &format!("[tables.t]\n{keys}"));
    work
}

fn binary(subtype: BinarySubtype, hex: &str) -> Bson {
    Binary {
        subtype,
        bytes: hex::decode(hex).unwrap(),
    }
    .into()
}

fn output_of(program: &str, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(program).args(arguments).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

#[test]
fn sixteen_bytes_are_a_uuid_once_their_order_is_declared() {
    let target = postgres(&format!(
        "create table t (id uuid primary key, n int); insert into t values ('{ID}', 1)"
    ));
    for (swaps, advice) in [(0, "type = \"uuid\""), (1, "source_format = \"swapped\"")] {
        let source = mysql(&format!(
            "create table t (id binary(16) primary key, n int); insert into t values (uuid_to_bin('{ID}', {swaps}), 1)"
        ));
        follow_advice(&between(&source, &target, ""), advice);
        let work = between(&source, &target, "key = ['n']");
        follow_advice(&work, advice);
        mysql_run(
            &source,
            "update t set id = id ^ x'00000000000000000000000000000001'",
        );
        work.run(&[]).finds(&["value 1 id"]);
    }
}

#[test]
fn the_same_bytes_in_two_orders_are_two_uuids() {
    let sql = format!(
        "create table t (id int primary key, v binary(16)); insert into t values (1, uuid_to_bin('{ID}'))"
    );
    let work = between(
        &mysql(&sql),
        &mysql(&sql),
        "columns.v = { type = 'uuid', target_format = 'csharp' }",
    );
    for more in [&[][..], &["--digests", "always"], &["--no-pairing"]] {
        work.run(more).finds(&["value 1 v"]);
    }
}

#[test]
fn a_legacy_bson_uuid_is_read_in_the_order_of_its_driver() {
    let target = postgres(&format!(
        "create table t (_id uuid primary key); insert into t values ('{ID}')"
    ));
    for (format, stored) in [
        ("standard", "00112233445566778899aabbccddeeff"),
        ("csharp", "33221100554477668899aabbccddeeff"),
        ("java", "7766554433221100ffeeddccbbaa9988"),
    ] {
        let source = mongo(&[(
            "t",
            vec![doc! { "_id": binary(BinarySubtype::UuidOld, stored) }],
        )]);
        follow_advice(
            &between(&source, &target, ""),
            &format!("source_format = \"{format}\""),
        );
        between(&source, &target, "columns._id.type = 'uuid'")
            .run(&[])
            .exits(1);
    }
}

#[test]
fn old_bson_bytes_are_bytes_on_the_server_and_in_its_export() {
    let source = mongo(&[(
        "t",
        vec![doc! { "_id": 1, "v": binary(BinarySubtype::BinaryOld, "cafe") }],
    )]);
    let work = between(
        &source,
        &postgres(r"create table t as select 1 _id, '\xcafe'::bytea v"),
        "",
    );
    work.run(&[]).finds(&[]);
    work.write("t.json", output_of("mongoexport", &[&source, "-c", "t"]))
        .between(&source, "t.json")
        .finds(&[]);
}

#[test]
fn mongoexports_object_ids_are_object_ids() {
    let id = ObjectId::from_bytes([0xab; 12]);
    let source = mongo(&[("t", vec![doc! { "_id": id, "n": 1 }])]);
    let exported = output_of(
        "mongoexport",
        &[&source, "-c", "t", "--type=csv", "--fields=_id,n"],
    );
    let work = between(&source, "t.csv", "");
    work.write("t.csv", &exported).audit(&[]).holds(&[]);
    let target = postgres(&format!(
        "create table t (_id text primary key, n int); insert into t values ('{id}', 1)"
    ));
    for key in ["_id", "n"] {
        work.config("t.csv", &target, &format!("[tables.t]\nkey = ['{key}']"));
        follow_advice(&work, "type = \"ObjectId\"");
    }
}

#[test]
fn money_is_read_from_its_own_export() {
    let source = postgres(
        "create table t (id int primary key, v money); insert into t values (1, 1234.5), (2, -0.05), (3, 7)",
    );
    let work = between(&source, "t.csv", "");
    work.write(
        "t.csv",
        output_of(
            "psql",
            &["-X", &source, "-c", "copy t to stdout csv header"],
        ),
    );
    follow_advice(&work, "target_format = \"$1,234.56\"");
    postgres_run(&source, "update t set v = 0.05 where id = 2");
    work.run(&[]).finds(&["value 2 v"]);
}

#[test]
fn the_timestamps_of_other_vendors_are_given_their_format() {
    let target = postgres(
        "create table t (id int primary key, at timestamptz);
         insert into t values (1, '2024-03-25 14:11:12.25Z'), (2, '1999-12-01 00:05:00Z')",
    );
    for [first, second] in [
        [
            "25-MAR-24 02.11.12.250000 PM",
            "01-DEC-99 12.05.00.000000 AM",
        ],
        [
            "25-MAR-24 03.11.12.250000000 PM +01:00",
            "30-NOV-99 07.05.00.000000000 PM -05:00",
        ],
        ["2024-03-25-14.11.12.250000", "1999-12-01-00.05.00.000000"],
        ["Mar 25 2024  2:11:12:250PM", "Dec  1 1999 12:05:00:000AM"],
        ["25 Mar 2024 14:11:12:250", "01 Dec 1999 00:05:00:000"],
        ["1711375872.25", "944006700"],
        ["1711375872250", "944006700000"],
        ["45376.59111400463", "36495.0034722222"],
    ] {
        for key in ["id", "at"] {
            let work = between("t.csv", &target, &format!("key = ['{key}']"));
            work.write("t.csv", format!("id,at\n1,{first}\n2,{second}\n"));
            follow_advice(&work, "source_format");
        }
    }
}

#[test]
fn numbers_that_count_from_1970_are_timestamps_in_either_direction() {
    let counts = postgres(
        "create table t (id int primary key, at bigint); insert into t values (1, 1711375872250)",
    );
    let moments = |digits: u8| {
        postgres(&format!(
            "create table t (id int primary key, at timestamptz({digits})); insert into t values (1, '2024-03-25 14:11:12.25Z')"
        ))
    };
    follow_advice(
        &between(&counts, &moments(3), ""),
        "source_format = \"epoch_ms\"",
    );
    follow_advice(
        &between(&moments(3), &counts, ""),
        "target_format = \"epoch_ms\"",
    );
    let finer = between(
        &moments(6),
        &counts,
        "columns.at = { type = 'timestamp', target_format = 'epoch_ms' }",
    );
    finer.audit(&[]).holds(&["types"]);
}

#[test]
fn a_spreadsheets_count_of_days_is_a_date() {
    let with = |day: &str| postgres(&format!("create table t as select 1 id, {day} as day"));
    follow_advice(
        &between(&with("45376"), &with("date '2024-03-25'"), "key = ['id']"),
        "source_format = \"serial\"",
    );
}

#[test]
fn a_convert_of_counted_seconds_in_text_is_told_what_it_lacks() {
    let target = postgres("create table t as select 1 id, timestamptz '2024-03-25 14:11:12Z' at");
    let with = |keys: &str| {
        let work = between(
            "t.csv",
            &target,
            &format!("key = ['id']\n[tables.t.columns.at]\n{keys}"),
        );
        work.write("t.csv", "id,at\n1,1711375872\n").run(&[])
    };
    let agree = |sql: &str| format!("agree = {{ convert = '{sql}', why = 'Seconds' }}");
    const ADVICE: &str = "type = \"integer\"";
    with(&agree("to_timestamp(\"at\")")).refuses(&[ADVICE]);
    with(&agree("to_timestamp(\"at\"::bigint)"))
        .exits(1)
        .notes(&[ADVICE]);
    with(&format!("{ADVICE}\n{}", agree("to_timestamp(\"at\")"))).finds(&[]);
}

#[test]
fn a_folders_padded_number_is_a_number_once_that_is_declared() {
    let target = postgres("create table t as select 1 id, generate_series(1, 12, 11) \"month\"");
    let work = between("a", &target, "key = ['id', 'month']");
    work.write("a/t/month=01/0.csv", "id\n1\n")
        .write("a/t/month=12/0.csv", "id\n1\n");
    follow_advice(&work, "type = \"integer\"");
    work.config("a", &target, "[tables.t]\ncolumns.month.type = 'integer'")
        .run(&[])
        .finds(&[]);
    Work::table(
        "id,zip\n1,01234\n",
        "id,zip\n1,1234\n",
        "columns.zip.type = 'integer'",
    )
    .run(&[])
    .finds(&["value 1 zip"]);
}

#[test]
fn a_float_that_mysql_shows_with_more_digits_than_it_has_is_explained() {
    let source = mysql(
        "create table t (id int primary key, v float(10,2));
         insert into t values (1, 1234567.89), (2, 1234567.12), (3, 0.1), (4, null)",
    );
    let shown = mysql_run(
        &source,
        "select concat(id, ',', coalesce(cast(v as char), '')) from t",
    );
    let rows: String = shown.into_iter().map(|row| row.unwrap() + "\n").collect();
    let work = between(&source, "t.csv", "columns.v.type = 'decimal'");
    let table = work
        .write("t.csv", format!("id,v\n{rows}"))
        .run(&[])
        .finds(&["value 1 v", "value 2 v"])
        .table("t");
    let note = items(&table["notes"])
        .find_map(|note| note.as_str()?.split_once("agree "))
        .unwrap();
    let agreed = format!(
        "columns.v.agree = {{ {}, why = 'As shown' }}",
        note.1.trim_end_matches('.')
    );
    work.write(
        "reconcile.toml",
        format!("{}\n{agreed}", work.read("reconcile.toml")),
    );
    work.audit(&[]).holds(&[]);
}

#[test]
fn a_reference_in_a_format_does_not_dangle() {
    let work = Work::new();
    work.write("a/p.csv", "id\n007\n123\n")
        .write("a/t.csv", "id,p\n1,007\n2,123\n3,009\n")
        .write("b/t.csv", "id,p\n2,123\n");
    let column =
        "type = 'integer'\nsource_format = 'padded'\nreferences = { from = 'p', match = 'id' }
        agree = { dangling_is_dropped = true, why = 'Orphans' }";
    work.config(
        "a",
        "b",
        &format!("[tables.t]\nkey = ['id']\n[tables.t.columns.p]\n{column}"),
    );
    work.run(&[]).finds(&["missing 1"]);
}

#[test]
fn a_format_that_cannot_apply_to_numbers_is_not_passed_over() {
    let seconds = || postgres("create table t as select 1 id, 1711375872::bigint v");
    let (source, target) = (seconds(), seconds());
    let with = |keys: &str| {
        between(
            &source,
            &target,
            &format!("key = ['id']\ncolumns.v = {{ {keys} }}"),
        )
        .run(&[])
    };
    with("type = 'timestamp', source_format = 'epoch_s', target_format = 'epoch_ms'")
        .finds(&["value 1 v"]);
    with("source_format = 'epoch_s', target_format = 'epoch_ms'").refuses(&["epoch_s", "`type`"]);
    with("type = 'timestamp', target_format = 'epoch_millis'").refuses(&["epoch_millis"]);
}

#[test]
fn damage_is_not_offered_as_a_way_of_writing() {
    for (source, target) in [
        ("1711375872", "1970-01-20T19:22:55.872Z"),
        ("01234", "1234"),
        ("INV100", "100"),
    ] {
        for key in ["id", "v"] {
            let work = Work::table(
                &format!("id,v\n1,{source}\n"),
                &format!("id,v\n1,{target}\n"),
                &format!("key = ['{key}']"),
            );
            let causes = work.run(&[]).exits(1).table("t")["causes"].to_string();
            assert!(!causes.contains("_format"), "{causes}");
        }
    }
}
