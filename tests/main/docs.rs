//! The manual's commands and configs.
//!
//! A fenced block with a file's name after its language is written there. `sql NAME` runs in the
//! database that is in `$NAME`. A `console` block runs, and has to print its lines in order; `…`
//! stands for anything.

use std::collections::HashMap;
use std::process::Command;

use clap::{CommandFactory, Parser};
use proofload::cli::{reconcile, testpack};

use crate::servers::{postgres, postgres_run};
use crate::work::{Work, shipped};

fn run_console(work: &Work, folder: &mut String, databases: &HashMap<&str, String>, block: &str) {
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_reconcile"))
        .parent()
        .unwrap()
        .display();
    let python = shipped("target/python/dlt/bin");
    for step in format!("\n{block}").split("\n$ ").skip(1) {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        if let Some(into) = line.strip_prefix("cd ") {
            *folder = into.to_owned();
            continue;
        }
        let mut shell = Command::new("sh");
        shell
            .args(["-c", line])
            .current_dir(work.path(folder))
            .envs(databases)
            .env("TMPDIR", work.path(".tmp"));
        let ran = work.finished(
            shell
                .env("PATH", format!("{programs}:{python}:/usr/bin:/bin"))
                .env("DLT_DATA_DIR", work.path(".dlt"))
                .env("RUNTIME__DLTHUB_TELEMETRY", "false")
                .output()
                .unwrap(),
        );
        let ran = ran.exits(
            line.split_once("# exits ")
                .map_or(0, |(_, code)| code.parse().unwrap()),
        );
        let mut printed = ran.out.lines();
        for wanted in shown
            .lines()
            .filter(|line| !line.is_empty() && *line != "…")
        {
            let pattern = wildmatch::WildMatchPattern::<'…', '\0'>::new(wanted);
            assert!(
                printed.any(|line| pattern.matches(line)),
                "`{line}` does not print {wanted:?}:\n{}",
                ran.out
            );
        }
    }
}

fn check_page(name: &str) {
    let (page, work) = (std::fs::read_to_string(shipped(name)).unwrap(), Work::new());
    let (mut folder, mut databases) = (String::new(), HashMap::new());
    std::os::unix::fs::symlink(shipped("fixtures"), work.path("fixtures")).unwrap();
    if page.contains("<!-- in: example -->") {
        work.call(&["reconcile", "example", "example"]).exits(0);
        folder = "example".to_owned();
    }
    for (about, block) in page
        .split("\n```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
    {
        match about.split_once(' ').unwrap_or((about, "")) {
            ("console", _) => run_console(&work, &mut folder, &databases, block),
            ("sql", name) => {
                _ = postgres_run(databases.entry(name).or_insert_with(|| postgres("")), block)
            }
            ("toml", "") => _ = crate::memory::config(block),
            ("sh", _) => {
                for words in block
                    .lines()
                    .map(|line| line.split_whitespace().collect::<Vec<_>>())
                {
                    match words[0] {
                        "reconcile" => _ = reconcile::Arguments::try_parse_from(words).unwrap(),
                        "testpack" => _ = testpack::Arguments::try_parse_from(words).unwrap(),
                        _ => {}
                    }
                }
            }
            (_, "") => {}
            (_, file) => {
                _ = work.write(
                    std::path::Path::new(&folder).join(file).to_str().unwrap(),
                    format!("{block}\n"),
                )
            }
        }
    }
    for link in page
        .split("](")
        .skip(1)
        .map(|rest| rest.split([')', '#']).next().unwrap())
    {
        assert!(
            std::path::Path::new(&shipped(name))
                .with_file_name(link)
                .exists(),
            "{name} links to {link}"
        );
    }
}

#[test]
fn every_page_does_what_it_shows() {
    let pages = std::fs::read_dir(shipped("docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    std::thread::scope(|scope| {
        for page in pages
            .filter(|name| name.ends_with(".md"))
            .chain(["README.md".to_owned()])
        {
            std::thread::Builder::new()
                .name(page.clone())
                .spawn_scoped(scope, move || check_page(&page))
                .unwrap();
        }
    });
}

#[test]
fn the_page_of_kinds_is_the_catalogue() {
    let listed = Work::new()
        .call(&["testpack", "kinds", "--format", "markdown"])
        .exits(0)
        .out;
    assert_eq!(
        std::fs::read_to_string(shipped("docs/kinds.md")).unwrap(),
        format!("# Kinds\n\n{listed}")
    );
}

#[test]
fn every_help_has_an_example_that_parses_and_a_man_page() {
    let work = Work::new();
    work.call(&["reconcile", "manuals", "share"]).exits(0);
    for program in [
        reconcile::Arguments::command(),
        testpack::Arguments::command(),
    ] {
        let name = program.get_name();
        assert!(
            work.read(&format!("share/bash-completion/completions/{name}.bash"))
                .contains("--memory-limit")
        );
        for command in program.get_subcommands() {
            let help = command.get_after_help().unwrap().to_string();
            let example = help.lines().nth(1).unwrap().split_whitespace();
            assert_eq!(
                program
                    .clone()
                    .try_get_matches_from(example)
                    .unwrap()
                    .subcommand_name(),
                Some(command.get_name())
            );
            assert!(
                work.read(&format!("share/man/man1/{name}-{}.1", command.get_name()))
                    .contains("Example")
            );
        }
    }
}
