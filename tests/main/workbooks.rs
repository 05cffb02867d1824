//! Excel workbooks, as openpyxl and XlsxWriter save them.

use crate::exports::{PEOPLE, against, written};
use crate::servers::{postgres, postgres_run};
use crate::work::{Ran, Work};

const FEES: &str = "id,fee\n1,5\n2,6\n";

fn run_against(name: &str, csv: &str, keys: &str) -> Ran {
    against(name, written(name), csv, keys).run(&[])
}

#[test]
fn dates_numbers_and_text_stay_what_they_are() {
    let target = postgres(
        "create table t (id int primary key, code text, fee numeric(12,8), day date, at timestamp, clock time,
            took interval, paid boolean);
         insert into t values (1, '007', 10.25, '1900-02-28', '2024-03-25 14:11:12.25', '14:11:12.25', '26:00', true),
            (2, ' 1.10 ', 0.0000001, '9999-12-31', '2024-03-25 14:11:12.2501', null, null, false)",
    );
    let work = Work::new();
    work.write("t.xlsx", written("typed.xlsx"))
        .config("t.xlsx", &target, "");
    work.audit(&[]).holds(&[]);
    postgres_run(
        &target,
        "update t set code = trim(ltrim(code, '0')), at = date_trunc('millisecond', at)",
    );
    work.run(&[])
        .finds(&["value 1 code", "value 2 code", "value 2 at"]);
    run_against("mac.xlsx", "id,at\n1,2024-03-25 14:11:12.25\n", "").finds(&[]);
}

#[test]
fn hidden_sheets_rows_and_columns_count() {
    let work = Work::new();
    work.write("a/book.xlsx", written("several.xlsx"))
        .write("b/people.csv", PEOPLE);
    for source in ["a", "a/book.xlsx"] {
        work.config(source, "b", "")
            .run(&[])
            .finds(&["schema"])
            .says("fees");
        work.config(source, "b", "[tables.people]")
            .audit(&[])
            .holds(&["records"])
            .says("fees");
    }
    work.write("b/fees.csv", FEES);
    for (source, target) in [("a", "b"), ("a/book.xlsx", "b")] {
        work.config(source, target, "").audit(&[]).holds(&[]);
        work.between(target, source).finds(&[]);
    }
    work.write("b/fees.csv", "id,fee\n1,5\n");
    work.config(
        "a",
        "b",
        "[tables.fees]\nsource = 'book.xlsx/fees'\nkey = ['id']",
    )
    .run(&[])
    .finds(&["missing 2"]);
}

#[test]
fn a_workbook_is_excused_by_the_name_of_its_file_and_read_only_by_that_of_a_sheet() {
    let work = Work::table(PEOPLE, PEOPLE, "");
    work.write("a/notes.xlsx", written("several.xlsx"))
        .write("a/broken.xlsx", "PK");
    work.audit(&[]).holds(&["records"]);
    work.config(
        "a",
        "b",
        "unchecked = { tables = ['notes.xlsx', 'broken.xlsx'], why = 'Notes' }",
    );
    work.audit(&[]).holds(&[]);
    work.config("a", "b", "[tables.t]\nsource = 'notes.xlsx'")
        .run(&[])
        .refuses(&["\"notes.xlsx/people\""]);
}

#[test]
fn an_error_or_a_formula_with_no_result_is_never_null() {
    const WITH_NULL: &str = "id,name\n1,Ada\n2,\n";
    run_against("error.xlsx", WITH_NULL, "key = ['id']")
        .finds(&["value 2 name"])
        .says("#N/A");
    run_against("formula.xlsx", WITH_NULL, "").refuses(&["B3", "no stored value"]);
    run_against("placeholder.xlsx", "id,name\n1,Ada\n2,0\n", "")
        .refuses(&["B3", "no stored value"]);
    run_against("calculated.xlsx", PEOPLE, "").finds(&[]);
}

#[test]
fn what_lies_around_a_table_is_quoted_or_compared() {
    run_against("report.xlsx", PEOPLE, "key = ['id']")
        .finds(&["missing Total"])
        .notes(&["title", "\"Staff\""]);
    run_against("report.xlsx", PEOPLE, "key = ['id']\nsource_footer = 1")
        .finds(&[])
        .notes(&["footer", "\"Total, 2\""]);
    run_against("stray.xlsx", PEOPLE, "").finds(&["schema column C"]);
    run_against("one_column.xlsx", "name\nAda\n\nBo\n", "").finds(&[]);
}

#[test]
fn the_sheet_that_is_left_does_not_stand_in_for_one_that_was_lost() {
    let work = Work::new();
    work.write("both.xlsx", written("months.xlsx"))
        .write("one.xlsx", written("january.xlsx"));
    const SECTIONS: &str = "[tables.Jan]\n[tables.Feb]";
    for (source, target) in [("both.xlsx", "one.xlsx"), ("one.xlsx", "both.xlsx")] {
        work.config(source, target, SECTIONS)
            .run(&[])
            .refuses(&["has no table `Feb`"]);
    }
    work.between("both.xlsx", "one.xlsx").finds(&["schema"]);
    work.write("renamed.xlsx", written("calculated.xlsx"))
        .config("both.xlsx", "renamed.xlsx", SECTIONS)
        .run(&[])
        .refuses(&["has no table `Jan`"]);
}

#[test]
fn a_workbook_is_not_excused_by_the_name_of_its_only_sheet() {
    let work = Work::table(PEOPLE, PEOPLE, "");
    work.write("a/fees.xlsx", written("typed.xlsx")).config(
        "a",
        "b",
        "unchecked = { tables = ['Sheet1'], why = 'Scratch' }",
    );
    work.audit(&[]).holds(&["records"]);
}

#[test]
fn a_row_with_a_remark_is_no_header() {
    run_against("remark.xlsx", "Bo,left\nCy,\n", "").exits(1);
}

#[test]
fn spaces_around_a_text_count_though_its_writer_did_not_mark_them() {
    run_against("padded.xlsx", "id,name\n1,Ada\n2,\" Bo\t\"\n", "").finds(&[]);
    run_against("padded.xlsx", PEOPLE, "key = ['id']").finds(&["value 2 name"]);
}

#[test]
fn a_damaged_workbook_is_called_that() {
    let mut damaged = written("stored.xlsx");
    let place = memchr::memmem::find(&damaged, b"<v>2</v>").unwrap();
    damaged[place + 3] = b'3';
    against("a.xlsx", damaged, "id,name\n1,Ada\n3,Bo\n", "")
        .run(&[])
        .refuses(&["damaged"]);
    let work = Work::new();
    work.write("a.xlsx", written("months.xlsx"))
        .write("b.xlsx", &written("months.xlsx")[..999]);
    work.between("a.xlsx", "b.xlsx").refuses(&["damaged"]);
}
