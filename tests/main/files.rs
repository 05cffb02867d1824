//! CSV, and files as people save them.

use std::io::Write;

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
        .config(
            "clean.csv",
            name,
            &format!("{keys}\n[tables.t]\nkey = ['id']"),
        )
        .run(&[])
}

#[test]
fn saved_forms_read_like_the_clean_file() {
    let rows = |delimiter: &str| {
        CLEAN
            .replace(", \"", "@")
            .replace(',', delimiter)
            .replace('@', ", \"")
    };
    let utf16: Vec<u8> = format!("\u{feff}{}", rows("\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let line_ends = |end: &str| {
        CLEAN
            .replace("two\n", "@")
            .replace('\n', end)
            .replace('@', "two\n")
    };
    let forms = [
        ("t.csv", format!("\u{feff}{CLEAN}").into_bytes()),
        ("t.csv", line_ends("\r\n").into_bytes()),
        ("t.csv", line_ends("\r").into_bytes()),
        ("t.csv", rows(";").into_bytes()),
        ("t.csv", format!("sep=|\n{}", rows("|")).into_bytes()),
        (
            "t.csv",
            CLEAN
                .replace("id,name,note", " ID , Name ,NOTE")
                .into_bytes(),
        ),
        (
            "t.csv",
            format!("Staff list,,\n,,\n{CLEAN}\n\n").into_bytes(),
        ),
        (
            "t.csv",
            format!("Staff, as of March\n\n{}", rows(";")).into_bytes(),
        ),
        ("t.csv", line_ends(",,\n").into_bytes()),
        ("t.txt", utf16),
        (
            "t.tsv.gz",
            [gzip(&rows("\t")[..14]), gzip(&rows("\t")[14..])].concat(),
        ),
        ("t.csv.zst", zstd::encode_all(CLEAN.as_bytes(), 1).unwrap()),
    ];
    for (name, saved) in forms {
        assert_eq!(
            against_clean(name, &saved, "").finds(&[]).table("t")["target_rows"],
            3
        );
    }
}

#[test]
fn other_forms_name_the_key_that_reads_them() {
    let latin = b"id,name,note\n1,\xc5sa,\n";
    against_clean("t.csv", latin, "").refuses(&["t.csv", "line 2", "encoding"]);
    against_clean("t.csv", latin, "target_encoding = 'latin1'").finds(&[
        "value 1 note",
        "missing 2",
        "missing 3",
    ]);
    let marked = CLEAN.replace("王,", "王,NULL");
    against_clean("t.csv", &marked, "").blames(&["target_null"]);
    against_clean("t.csv", &marked, "target_null = 'NULL'").finds(&[]);
    let dumped = "1\tÅsa\ttwo\\nlines, \"quoted\"\n2\t王\t\\N\n3\t\t x \n";
    against_clean(
        "t.tsv",
        dumped,
        "target_header = ['id', 'name', 'note']\ntarget_escape = 'backslash'",
    )
    .finds(&[]);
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
    Work::table("v\na\n\nb;c\n", "v\na\nb;c\n", "key = []")
        .run(&[])
        .finds(&["missing NULL"]);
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
    work.write("c/t-1.csv", "id,year\n1,2025\n")
        .write("c/t-2.csv", "year,id\n2026,2\n");
    work.config("a", "c", "[tables.t]\ntarget = 't-*.csv'\nkey = ['id']")
        .run(&[])
        .finds(&["missing 3"]);
}

#[test]
fn a_header_that_repeats_is_skipped_or_kept_only_when_that_is_said() {
    let joined = CLEAN.replace("2,王", "\u{feff}id,name,note\n2,王");
    against_clean("t.csv", &joined, "").refuses(&["line 4 repeats the header", "repeated_header"]);
    against_clean("t.csv", &joined, "target_repeated_header = 'skip'").finds(&[]);
    against_clean("t.csv", &joined, "target_repeated_header = 'keep'").finds(&["extra \u{feff}id"]);
}

#[test]
fn another_spelling_is_named_with_its_keys_and_never_guessed() {
    let clean = "id,price,day,paid\n1,1234.5,2026-03-04,true\n2,0.25,2026-05-06,false\n";
    let saved = "id;price;day;paid\n1;1.234,50;04/03/2026;Y\n2;0,25;06/05/2026;N\n";
    let ran = Work::table(clean, saved, "")
        .run(&[])
        .exits(1)
        .blames(&["price", "target_format = \"1.234,56\""]);
    ran.blames(&["day", "target_format = \"%d/%m/%Y\""])
        .blames(&["paid", "\"Y/N\""]);
    let keys = "columns.price = { type = 'decimal', target_format = '1.234,56' }
        columns.day = { type = 'date', target_format = '%d/%m/%Y' }
        columns.paid = { type = 'boolean', target_format = 'Y/N' }";
    Work::table(clean, saved, keys).run(&[]).finds(&[]);
}

#[test]
fn a_column_with_no_name_is_skipped_only_while_it_is_empty() {
    against_clean("t.csv", "id,name,note,\n1,a,b,c\n", "")
        .exits(1)
        .says("column 4");
    let late = format!("id,name,note,\n{}1,a,b,c\n", "1,a,b,\n".repeat(50_000));
    against_clean("t.csv", late, "").refuses(&["line 50002", "column 4"]);
    Work::table("id,v,\n1,a,\"\"\n", "id,v,\n1,a,\n", "")
        .run(&[])
        .exits(1)
        .says("column 3");
}

#[test]
fn what_a_spreadsheet_adds_is_found_and_named() {
    against_clean("t.csv", format!("{CLEAN},,\n,,\n"), "")
        .exits(1)
        .notes(&["target has 2 rows of only delimiters"]);
    against_clean("t.csv", CLEAN.replace("王,", "王,\"\""), "")
        .finds(&["value 2 note"])
        .blames(&["null_is_empty"]);
    Work::table("id,v\n1,2.5\n", "id,v\n1, 2.5\n", "")
        .run(&[])
        .finds(&["value 1 v"])
        .blames(&["white space", "trim = true"]);
    against_clean("t.csv", "Who,name,note\n1,a,b\n", "")
        .refuses(&["the target has no key column `id`"]);
}
