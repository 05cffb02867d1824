//! Each agreement accepts up to its edge, and no further.

use crate::work::Work;

/// Each row is `source|target`, and starts with `!` if it must be a finding.
#[track_caller]
fn judges(column: &str, rows: &[&str]) {
    let file = |side: usize| {
        let line = |(id, row): (usize, &&str)| {
            format!(
                "{id},{}\n",
                row.trim_start_matches('!').split('|').nth(side).unwrap()
            )
        };
        format!(
            "id,v\n{}",
            rows.iter().enumerate().map(line).collect::<String>()
        )
    };
    let expected: Vec<String> = rows
        .iter()
        .enumerate()
        .filter(|(_, row)| row.starts_with('!'))
        .map(|(id, _)| format!("value {id} v"))
        .collect();
    let work = Work::table(
        &file(0),
        &file(1),
        &format!(
            "columns.v = {{ {} }}",
            column.replace("{ ", "{ why = 'test', ")
        ),
    );
    work.run(&[])
        .finds(&expected.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn scale() {
    let wide = format!("{0}.004|{0}", "9".repeat(50));
    judges(
        "type = 'decimal', agree = { scale = 2 }",
        &[
            "1.005|1.01",
            "-1.005|-1.01",
            "!1.005|1.00",
            "1.0049|1",
            "!|0",
            "NaN|NaN",
            &wide,
        ],
    );
    judges(
        "type = 'decimal', agree = { scale = 2, rounding = 'half_even' }",
        &["1.005|1.00", "1.015|1.02", "!1.005|1.01"],
    );
    judges(
        "type = 'decimal', agree = { scale = 2, rounding = 'down' }",
        &["1.009|1.00", "-1.009|-1.00", "!1.009|1.01"],
    );
}

#[test]
fn within() {
    judges(
        "type = 'float', agree = { within = '0.01' }",
        &[
            "1.10|1.11",
            "1.11|1.10",
            "!1.10|1.1100000001",
            "!|0",
            "!NaN|0",
            "-0.005|0.005",
        ],
    );
    judges(
        "type = 'decimal', agree = { within = '0.5%' }",
        &["200|201", "-200|-199", "!200|201.001", "!0|0.000001"],
    );
    judges(
        "type = 'timestamp', agree = { within = '2s' }",
        &[
            "2026-01-01 00:00:00|2025-12-31T23:59:58Z",
            "!2026-01-01 00:00|2026-01-01 00:00:02.000000001",
        ],
    );
}

#[test]
fn precision() {
    judges(
        "type = 'timestamp', agree = { precision = 'second' }",
        &[
            "1969-12-31 23:59:59.9|1969-12-31 23:59:59",
            "!2026-01-01 00:00:00.9|2026-01-01 00:00:01",
        ],
    );
    judges(
        "type = 'timestamp', zone = 'Asia/Tokyo', agree = { precision = 'day' }",
        &[
            "2026-01-01T15:00Z|2026-01-02",
            "!2026-01-01T14:59Z|2026-01-02",
        ],
    );
}

#[test]
fn zones() {
    let rows = [
        "2026-07-01 12:00|2026-07-01T10:00Z",
        "!2026-07-01 12:00|2026-07-01T12:00Z",
        "!2026-03-29 02:30|2026-03-29T01:30Z",
        "!2026-03-29 02:30|2026-03-29T00:30Z",
    ];
    judges("type = 'timestamp', source_zone = 'Europe/Berlin'", &rows);
    judges(
        "type = 'timestamp', zone = 'Europe/Berlin'",
        &[
            "2026-10-25 02:30|2026-10-25T00:30Z",
            "2026-10-25 02:30|2026-10-25T01:30Z",
        ],
    );
    judges(
        "type = 'timestamp', zone = 'Europe/Berlin'",
        &["!2026-10-25T00:30Z|2026-10-25T01:30Z"],
    );
}

#[test]
fn text() {
    judges("agree = { trim = true }", &[" a |a", "!a b|ab", "! |"]);
    judges(
        "agree = { ignore_case = true }",
        &["ÉCOLE|école", "!école|ecole"],
    );
    judges(
        "agree = { null_is_empty = true }",
        &["|\"\"", "\"\"|", "!| "],
    );
}

#[test]
fn null_is_and_map_go_one_way() {
    judges(
        "agree = { null_is = 'unknown' }",
        &["|unknown", "|", "!unknown|", "!|other"],
    );
    judges(
        "agree = { map = {Y = 'true', N = 'false'} }",
        &["Y|true", "N|false", "!Y|false", "!Y|Y", "!true|Y", "?|?"],
    );
}

#[test]
fn unordered_keeps_multiplicity() {
    judges(
        "type = 'json', agree = { unordered = true }",
        &[
            "\"[1,2,2]\"|\"[2,1,2]\"",
            "!\"[1,2,2]\"|\"[1,1,2]\"",
            "!\"[[1,2]]\"|\"[[2,1]]\"",
        ],
    );
}

#[test]
fn convert() {
    let unconverted = format!("!{0}|{0}", "9".repeat(50));
    judges(
        "type = 'decimal', agree = { convert = 'v * 0.01' }",
        &["1050|10.5", "!1050|1050", "|", &unconverted],
    );
}

#[test]
fn a_cell_that_does_not_read_as_its_type_equals_only_the_same_text() {
    judges(
        "type = 'integer'",
        &[
            "n/a|n/a", "!n/a|", "!007|7", "!+7|7", "!0x10|16", "!1.5|2", "7.0|7",
        ],
    );
    judges(
        "type = 'date'",
        &["!01/02/2026|2026-02-01", "!2026-02-30|2026-03-02"],
    );
}

#[test]
fn formats() {
    judges(
        "type = 'date', source_format = '%d/%m/%Y'",
        &["01/02/2026|2026-02-01", "!01/02/2026|2026-01-02"],
    );
    judges(
        "type = 'timestamp', source_format = '%d.%m.%Y %I:%M %p'",
        &[
            "01.02.2026 01:05 PM|2026-02-01T13:05Z",
            "!01.02.2026 01:05 AM|2026-02-01T13:05Z",
        ],
    );
    judges(
        "type = 'decimal', source_format = '1.234,56'",
        &["\"1.234,5\"|1234.5", "1.234|1234", "!1.5|1.5", "!1.5|15"],
    );
    judges(
        "type = 'boolean', source_format = 'Y/N'",
        &["Y|true", "N|0", "!N|1"],
    );
}

#[test]
fn an_unchecked_column_may_be_on_one_side() {
    Work::table(
        "id,old\n1,a\n",
        "id\n1\n",
        "columns.old.agree = { unchecked = true, why = 'dropped' }",
    )
    .run(&[])
    .finds(&[]);
}

#[test]
fn only_promised_rows_are_compared() {
    let work = Work::table(
        "id,deleted\n1,y\n2,n\n",
        "id\n3\n",
        "agree = { where = \"deleted = 'n'\", why = 'live rows' }\nignore = ['deleted']",
    );
    work.run(&[]).finds(&["missing 2", "extra 3"]);
}

#[test]
fn a_type_s_section_serves_all_its_columns_and_yields_to_their_own() {
    let (source, target) = ("id,a,b,c\n1,1.004,1.004,1.004\n", "id,a,b,c\n1,1,1,1\n");
    let sections = "columns.a.type = 'decimal'\ncolumns.b = { type = 'decimal', agree = { scale = 3, why = 'own' } }\n[types.decimal]\nagree = { scale = 2, why = 'cents' }";
    Work::table(source, target, sections)
        .run(&[])
        .finds(&["value 1 b", "value 1 c"]);
    Work::table(
        "id,a\n1, x\n",
        "id,a\n1,x\n",
        "[types.text]\ntransform = 'trim(value)'",
    )
    .run(&[])
    .finds(&[]);
}
