//! Work that does not fit in memory, or in the limit on open files.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::work::{Work, items};

fn has_spill_file(temporary: &Path) -> bool {
    let folders = temporary.read_dir().unwrap().flatten();
    folders
        .filter_map(|scratch| scratch.path().join("spill").read_dir().ok())
        .any(|mut spill| spill.next().is_some())
}

#[test]
fn a_join_that_spills_finds_every_difference() {
    const ROWS: usize = 400_000;
    let file = |side: &str| {
        let padding = side.repeat(110);
        let rows: String = (0..ROWS)
            .map(|id| format!("{id},{padding}{id}\n"))
            .collect();
        format!("id,v\n{rows}")
    };
    let work = Work::table(&file("ab"), &file("cd"), "");
    let mut command = work.command(&[
        "reconcile",
        "run",
        "--format",
        "json",
        "--memory-limit",
        "128MB",
    ]);
    let report = std::fs::File::create(work.path("report.json")).unwrap();
    let mut child = command
        .stdout(report)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut has_spilled = false;
    while child.try_wait().unwrap().is_none() {
        has_spilled |= has_spill_file(&work.path(".tmp"));
        std::thread::sleep(Duration::from_millis(5));
    }
    let mut ran = work.finished(child.wait_with_output().unwrap());
    ran.out = work.read("report.json");
    assert_eq!(ran.exits(1).table("t")["counts"]["value"], ROWS);
    assert!(has_spilled);
}

#[test]
fn large_values_are_shortened_in_the_report_and_whole_in_the_findings_file() {
    const LENGTH: usize = 1_000_000;
    let file = |end: &str| {
        let rows: String = (10..20)
            .map(|id| format!("{id},{}{end}\n", "x".repeat(LENGTH)))
            .collect();
        format!("id,v\n{rows}")
    };
    let work = Work::table(&file("a"), &file("b"), "");
    let table = work.run(&["--findings", "all.jsonl"]).exits(1).table("t");
    let targets: Vec<&str> = items(&table["findings"])
        .map(|finding| finding["target"].as_str().unwrap())
        .collect();
    assert_eq!(targets[0].len(), LENGTH + 1);
    assert!(targets[9].starts_with('…') && targets[9].ends_with("xb") && targets[9].len() < 300);
    assert!(
        work.read("all.jsonl")
            .lines()
            .all(|line| line.len() > 2 * LENGTH)
    );
}

#[test]
fn many_collections_need_few_open_files() {
    let work = Work::new();
    for table in 0..150 {
        for side in ["a", "b"] {
            work.write(&format!("{side}/t{table}.jsonl"), "{\"_id\": 1}\n");
        }
    }
    let output = Command::new("sh")
        .args([
            "-c",
            "ulimit -n 100 && exec \"$0\" run --source a --target b",
        ])
        .arg(env!("CARGO_BIN_EXE_reconcile"))
        .current_dir(work.path(""))
        .output();
    work.finished(output.unwrap()).exits(0).says("150 tables");
}

#[test]
fn an_object_whose_member_names_are_data_is_compared_whole() {
    let file = |changed: usize| {
        let document = |id: usize| {
            let visits = format!(
                "{{\"a{}\": {{\"b{}\": {}}}}}",
                id % 50,
                id / 50,
                id == changed
            );
            format!(
                "{{\"_id\": {id}, \"user\": {{\"age\": {}, \"visits\": {visits}}}}}\n",
                id.max(changed)
            )
        };
        (0..2500).map(document).collect::<String>()
    };
    let work = Work::new();
    work.write("a.jsonl", file(0)).write("b.jsonl", file(1));
    work.between("a.jsonl", "b.jsonl").finds(&[
        "value 0 user.age",
        "value 0 user.visits",
        "value 1 user.visits",
    ]);
}
