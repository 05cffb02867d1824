//! What a remedy offers for the config does clear its cause.

use crate::work::{Work, items};

/// Two tables with a column `v` of these values, and `keys` in that column's section.
fn work(source: &[&str], target: &[&str], keys: &str) -> Work {
    let csv = |values: &[&str]| {
        values
            .iter()
            .enumerate()
            .fold("id,v\n".to_owned(), |csv, (id, value)| {
                format!("{csv}{id},{value}\n")
            })
    };
    Work::table(
        &csv(source),
        &csv(target),
        &format!("[tables.t.columns.v]\n{keys}\n"),
    )
}

/// Sets each key of the only cause's remedy in its section of the config, as a user would.
#[track_caller]
fn paste(work: &Work) -> String {
    let table = work.run(&[]).exits(1).table("t");
    assert_eq!(items(&table["causes"]).count(), 1, "{}", table["causes"]);
    let remedy = table["causes"][0]["remedy"].as_str().unwrap();
    let [_, section, keys @ ..] = &remedy.lines().collect::<Vec<_>>()[..] else {
        panic!("nothing to paste: {remedy}");
    };
    let is_replaced = |line: &&str| {
        keys.iter()
            .any(|key| key.split(' ').next() == line.split(' ').next())
    };
    let config = work.read("reconcile.toml");
    let kept: Vec<&str> = config.lines().filter(|line| !is_replaced(line)).collect();
    work.write(
        "reconcile.toml",
        kept.join("\n")
            .replace(section, &format!("{section}\n{}", keys.join("\n"))),
    );
    keys.join("; ")
}

#[track_caller]
fn is_cleared_by(expected: &str, source: &[&str], target: &[&str], keys: &str) {
    let work = work(source, target, keys);
    let pasted = paste(&work);
    assert!(pasted.contains(expected), "{pasted}");
    work.run(&[]).finds(&[]);
}

#[test]
fn agreements_on_text() {
    is_cleared_by("trim", &["a ", " b"], &["a", "b"], "");
    is_cleared_by("trim", &["a", "b"], &["a  ", "b   "], "");
    is_cleared_by("ignore_case", &["Åsa", "Bo"], &["ÅSA", "BO"], "");
    is_cleared_by("null_is_empty", &["", "a"], &["\"\"", "a"], "");
    is_cleared_by("null_is = \"unknown\"", &["", "a"], &["unknown", "a"], "");
    is_cleared_by("target_null", &["", "a"], &["\\N", "a"], "");
    is_cleared_by("source_null", &["NULL", "a"], &["", "a"], "");
    is_cleared_by(
        "trim = true, ignore_case = true",
        &["a ", "b"],
        &["A", "B"],
        "agree = { trim = true, why = 'x' }",
    );
}

#[test]
fn agreements_on_numbers_declare_the_type_that_they_need() {
    for keys in ["", "type = 'decimal'"] {
        is_cleared_by("scale = 2,", &["1.2349", "7.7777"], &["1.23", "7.78"], keys);
        is_cleared_by("\"down\"", &["1.2399", "7.7777"], &["1.23", "7.77"], keys);
        is_cleared_by(
            "\"half_even\"",
            &["1.225", "7.775", "3.129"],
            &["1.22", "7.78", "3.13"],
            keys,
        );
        is_cleared_by("v * 100", &["1.25", "7"], &["125", "700"], keys);
        is_cleared_by("v * 0.01", &["125", "7"], &["1.25", "0.07"], keys);
        is_cleared_by("v - 3", &["10", "20", "35"], &["7", "17", "32"], keys);
        is_cleared_by("-v", &["10", "-20"], &["-10", "20"], keys);
        is_cleared_by("null_is = \"0\"", &["", "1"], &["0", "1"], keys);
    }
    is_cleared_by("NOT v", &["true", "false"], &["false", "true"], "");
    is_cleared_by("unordered", &["\"[1,2]\""], &["\"[2,1]\""], "type = 'json'");
    is_cleared_by(
        "scale = 1",
        &[r#""{""a"":1.26}""#],
        &[r#""{""a"":1.3}""#],
        "type = 'json'",
    );
}

#[test]
fn a_zone_is_offered_only_for_timestamps_that_have_none() {
    let local = ["2026-01-10 10:00", "2026-07-10 10:00", "2026-03-20 10:00"];
    let zoned = [
        "2026-01-10 10:00Z",
        "2026-07-10 10:00Z",
        "2026-03-20 10:00Z",
    ];
    let from_chicago = [
        "2026-01-10 16:00Z",
        "2026-07-10 15:00Z",
        "2026-03-20 15:00Z",
    ];
    let shifted = [
        "2026-01-10 04:30Z",
        "2026-07-10 04:30Z",
        "2026-03-20 04:30Z",
    ];
    for keys in ["", "type = 'timestamp'"] {
        is_cleared_by(
            "source_zone = \"America/Chicago\"",
            &local,
            &from_chicago,
            keys,
        );
        is_cleared_by(
            "target_zone = \"America/Chicago\"",
            &from_chicago,
            &local,
            keys,
        );
        is_cleared_by("source_zone = \"Asia/Kolkata\"", &local, &shifted, keys);
        is_cleared_by("timezone('America/Chicago'", &zoned, &from_chicago, keys);
        is_cleared_by("INTERVAL", &zoned, &shifted, keys);
        is_cleared_by(
            "\"second\"",
            &["2026-01-10 10:00:07.5"],
            &["2026-01-10 10:00:07"],
            keys,
        );
        is_cleared_by(
            "\"day\"",
            &local,
            &["2026-01-10", "2026-07-10", "2026-03-20"],
            keys,
        );
    }
}

#[test]
fn another_spelling_is_declared() {
    is_cleared_by("\"decimal\"", &["1.50", "2.00"], &["1.5", "2"], "");
    is_cleared_by("\"1.234,56\"", &["1234.5"], &["\"1.234,50\""], "");
    is_cleared_by("first_year", &["2026-03-14"], &["14/03/26"], "");
    is_cleared_by(
        "source_format = \"Y/N\"",
        &["Y", "N"],
        &["true", "false"],
        "",
    );
}

#[test]
fn rows_and_columns_that_were_left_out_are_agreed() {
    let rows = |regions: &[&str]| {
        let all = (0..90).map(|id| (id, ["eu", "us", "asia"][id * id % 7 % 3]));
        all.filter(|(_, region)| regions.contains(region))
            .fold("id,region\n".to_owned(), |csv, (id, region)| {
                format!("{csv}{id},{region}\n")
            })
    };
    let work = Work::table(&rows(&["eu", "us", "asia"]), &rows(&["eu", "us"]), "");
    assert!(paste(&work).contains("NOT (region = 'asia')"));
    work.run(&[]).finds(&[]);

    let work = Work::table("id,v\n1,a\n", "id\n1\n", "");
    let remedy = work.run(&[]).table("t")["causes"][0]["remedy"]
        .as_str()
        .unwrap()
        .to_owned();
    work.write(
        "reconcile.toml",
        format!(
            "{}\n{}",
            work.read("reconcile.toml"),
            remedy.split_once('\n').unwrap().1
        ),
    );
    work.run(&[]).finds(&[]);
}

#[test]
fn nothing_is_offered_that_would_make_findings_of_sound_rows_or_drop_tables() {
    let remedy = |work: &Work| {
        work.run(&[]).table("t")["causes"][0]["remedy"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let partly_scaled = work(
        &["1.25", "7.5", "3.5"],
        &["125", "750", "3.5"],
        "type = 'decimal'",
    );
    assert_eq!(remedy(&partly_scaled).lines().count(), 1);

    let cents: Vec<String> = (0..50).map(|whole| format!("{whole}.49")).collect();
    let mut one_cut: Vec<&str> = cents.iter().map(String::as_str).collect();
    let all = one_cut.clone();
    one_cut[7] = "7";
    assert_eq!(remedy(&work(&all, &one_cut, "")).lines().count(), 1);

    let paired_by_name = work(&["a "], &["a"], "");
    let ran = paired_by_name.run(&["--source", "a", "--target", "b", "--key", "id"]);
    ran.says("run `reconcile init`");
}
