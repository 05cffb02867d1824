//! Every format says the same, and users' text stays text in each.

use unicode_width::UnicodeWidthStr;

use crate::work::Work;

fn hostile() -> Work {
    let long = "長".repeat(200);
    let source = format!("id,<b>|v\n1,\n2,a\n3,=1+1\n4,{long}x{long}\n5,é\n6,x\n");
    let target = format!(
        "id,<b>|v\n1,\"\"\n2,a\u{a0}\n3,\u{1b}[2J]]><i>\u{202e}\u{9b}\n4,{long}y{long}\n5,e\u{301}\n7,x\n"
    );
    Work::table(&source, &target, "")
}

fn report(work: &Work, format: &str) -> String {
    let out = work
        .call(&["reconcile", "run", "--format", format])
        .exits(1)
        .out;
    assert!(
        !out.contains(['\u{1b}', '\u{202e}', '\u{9b}']),
        "{format} passes a control through"
    );
    out
}

#[test]
fn the_terminal_report_fits_and_tells_lookalikes_apart() {
    let text = report(&hostile(), "text");
    assert!(text.lines().all(|line| line.width() <= 80));
    insta::assert_snapshot!(text);
}

#[test]
fn markdown_escapes_markup() {
    insta::assert_snapshot!(report(&hostile(), "markdown"));
}

#[test]
fn junit_is_well_formed_and_counts_failures() {
    let xml = report(&hostile(), "junit");
    let (mut reader, mut elements) = (quick_xml::Reader::from_str(&xml), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(element) => {
                elements.push(element.name().as_ref().to_owned())
            }
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(elements, ["testsuites", "testsuite", "testcase", "failure"]);
    assert!(xml.contains("tests=\"1\" failures=\"1\" errors=\"0\""));
}

#[test]
fn json_gives_back_what_is_stored() {
    let json: serde_json::Value = serde_json::from_str(&report(&hostile(), "json")).unwrap();
    assert_eq!(
        json["tables"][0]["findings"][2]["target"],
        "\u{1b}[2J]]><i>\u{202e}\u{9b}"
    );
}

#[test]
fn a_findings_file_holds_every_finding() {
    let rows = |v: &str| {
        format!(
            "id,v\n{}",
            (0..1500)
                .map(|id| format!("{id},{v}\n"))
                .collect::<String>()
        )
    };
    let work = Work::table(&rows("a"), &rows(""), "");
    for name in ["all.csv", "all.jsonl", "all.parquet"] {
        assert_eq!(
            work.run(&["--findings", name]).exits(1).findings().len(),
            1000
        );
    }
    assert_eq!(work.read("all.jsonl").lines().count(), 1500);
    assert_eq!(
        work.between("all.csv", "all.parquet")
            .finds(&[])
            .table("all")["source_rows"],
        1500
    );
}

#[test]
fn a_findings_file_runs_no_formula_and_overwrites_no_input() {
    let work = hostile();
    work.run(&["--findings", "all.csv"]).exits(1);
    assert!(work.read("all.csv").contains(",\"'=1+1\","));
    work.run(&["--findings", "b/../a/t.csv"])
        .refuses(&["being compared"]);
    work.run(&["--findings", "all.xlsx"]).refuses(&[".parquet"]);
}
