//! How the prover and the search fare on the settings of `corpus.txt`. `docs/proofs.md` gives these
//! figures.

use crate::servers::postgres;
use crate::work::{Work, items, shipped};

/// Two ordinary values of a type, none of which shows a setting's weakness.
fn ordinary(declared: &str) -> &'static str {
    let by_start = [
        ("text[]", "'{Ann}', '{Bo}'"),
        ("int[]", "'{1}', '{2}'"),
        ("interval", "'1 hour', '2 hours'"),
        ("text", "'Ann', 'Bo'"),
        ("varchar", "'Ann', 'Bo'"),
        ("char", "'Ann', 'Bo'"),
        ("bool", "true, false"),
        ("date", "'2026-10-21', '2026-06-02'"),
        ("timestamp", "'2026-10-21 09:00', '2026-06-02 13:30'"),
        ("time", "'09:00', '13:30'"),
        (
            "uuid",
            "'00112233-4455-6677-8899-aabbccddeeff', '10112233-4455-6677-8899-aabbccddeeff'",
        ),
        ("bytea", "'a', 'bc'"),
        ("json", "'{\"id\":1}', '{\"id\":2}'"),
    ];
    by_start
        .iter()
        .find(|(start, _)| declared.starts_with(start))
        .map_or("11, 42", |(_, values)| values)
}

/// The source's part and the target's, of `A > B` or of one text for both.
fn sides(text: &str) -> [&str; 2] {
    text.split_once(" > ").map_or([text; 2], Into::into)
}

/// The SQL for each side's table, and its section.
fn table(name: &str, line: &str) -> ([String; 2], String) {
    let mut fields = line.split(" | ");
    let types = fields.next().unwrap();
    let (types, other) = types
        .split_once(", w ")
        .map_or((types, None), |(own, other)| (own, Some(other)));
    let (mut rows, mut beside) = (
        ordinary(sides(types)[0]),
        other.map(|other| ordinary(other).split(", ").next().unwrap()),
    );
    let (mut section, mut key) = (String::new(), "id");
    for (name, text) in fields.map(|field| field.split_once(": ").unwrap()) {
        let quoted = serde_json::json!(text);
        match name {
            "rows" => rows = text,
            "w" => beside = Some(text),
            "key" => key = text,
            "agree" => section += &format!("columns.v.agree = {{ {text}, why = 'x' }}\n"),
            "promise" => section += &format!("agree = {{ where = {quoted}, why = 'x' }}\n"),
            _ if name.ends_with("where") => section += &format!("{name} = {quoted}\n"),
            _ => section += &format!("columns.v.{name} = {quoted}\n"),
        }
    }
    let sql = [0, 1].map(|side| {
        let (first, second) = sides(rows)[side].split_once(", ").unwrap();
        let (column, cell) = other.zip(beside).map_or(Default::default(), |(other, cell)| (format!(", w {other}"), format!(", {cell}")));
        format!(
            "create table {name} (id int not null, v {}{column}); insert into {name} values (1, {first}{cell}), (2, {second}{cell});",
            sides(types)[side]
        )
    });
    (sql, format!("[tables.{name}]\nkey = ['{key}']\n{section}"))
}

/// Each setting under the heading `label`, with its status. It is `false alarm` where only that
/// holds it.
fn statuses(label: &str) -> Vec<(&'static str, String)> {
    let lines = include_str!("corpus.txt")
        .lines()
        .skip_while(|line| *line != format!("[{label}]"))
        .skip(1);
    let lines: Vec<&str> = lines
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with('#'))
        .collect();
    let (sql, sections): (Vec<_>, String) = lines
        .iter()
        .enumerate()
        .map(|(number, line)| table(&format!("t{number}"), line))
        .unzip();
    let [source, target] = [0, 1].map(|side| {
        postgres(
            &sql.iter()
                .map(|both| both[side].as_str())
                .collect::<String>(),
        )
    });
    let ran = Work::new().config(&source, &target, &sections).check(&[]);
    assert_ne!(ran.code, Some(2), "{}", ran.err);
    let json = ran.json();
    let status = |number: usize| {
        let name = format!("t{number}");
        let own = items(&json["proofs"])
            .filter(|proof| proof["table"] == *name)
            .map(|proof| proof["status"].as_str().unwrap());
        let worst = own.min_by_key(|status| {
            ["blind", "unproved", "vouched", "proved"]
                .iter()
                .position(|each| each == status)
        });
        let has_spot = items(&json["blind_spots"]).any(|spot| spot["table"] == *name);
        if has_spot && worst == Some("proved") {
            "false alarm"
        } else {
            worst.unwrap()
        }
        .to_owned()
    };
    lines
        .iter()
        .enumerate()
        .map(|(number, line)| (*line, status(number)))
        .collect()
}

/// `row` is the start of a row of the manual's table, which has to count the settings that have
/// `status`.
fn is_in_the_manual(row: &str, all: &[(&str, String)], status: &str) {
    let others: Vec<_> = all.iter().filter(|(_, own)| own != status).collect();
    let count = all.len() - others.len();
    let expected = format!("| {row} | {count} of {} |", all.len());
    let manual = std::fs::read_to_string(shipped("docs/proofs.md")).unwrap();
    assert!(manual.contains(&expected), "{expected}\n{others:#?}");
    assert!(count * 10 >= all.len() * 9, "{others:#?}");
}

#[test]
fn no_lossy_setting_passes_and_most_are_shown_blind() {
    let all = statuses("lossy");
    let passing: Vec<_> = all
        .iter()
        .filter(|(_, status)| status != "blind" && status != "unproved")
        .collect();
    assert!(passing.is_empty(), "{passing:#?}");
    is_in_the_manual("lossy ones that are shown blind", &all, "blind");
}

#[test]
fn no_lossless_setting_is_called_blind_and_most_are_proved() {
    let all = statuses("lossless");
    let failing: Vec<_> = all.iter().filter(|(_, status)| status == "blind").collect();
    assert!(failing.is_empty(), "{failing:#?}");
    is_in_the_manual("lossless ones that pass with no vouching", &all, "proved");
}
