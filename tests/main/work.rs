//! A scratch folder in which the programs run as a user would run them.

use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::Value as Json;

pub struct Work {
    folder: tempfile::TempDir,
    environment: Vec<(String, String)>,
}

impl Work {
    pub fn new() -> Work {
        let work = Work {
            folder: tempfile::tempdir().unwrap(),
            environment: Vec::new(),
        };
        std::fs::create_dir(work.path(".tmp")).unwrap();
        work
    }

    /// The table `t`, keyed by `id` unless `more` says otherwise, in two CSV files.
    pub fn table(source: &str, target: &str, more: &str) -> Work {
        let work = Work::new();
        work.write("a/t.csv", source).write("b/t.csv", target);
        let key = if more.contains("key =") {
            ""
        } else {
            "key = ['id']"
        };
        work.config("a", "b", &format!("[tables.t]\n{key}\n{more}"));
        work
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn with(mut self, name: &str, value: &str) -> Work {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Work {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn config(&self, source: &str, target: &str, body: &str) -> &Work {
        self.write(
            "reconcile.toml",
            format!("source = '{source}'\ntarget = '{target}'\n{body}"),
        )
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(if arguments[0] == "reconcile" {
            env!("CARGO_BIN_EXE_reconcile")
        } else {
            env!("CARGO_BIN_EXE_testpack")
        });
        // A zone far from UTC, to show anything that follows the machine's.
        command
            .args(&arguments[1..])
            .current_dir(self.path(""))
            .env_clear()
            .env("TZ", "Asia/Kathmandu");
        command
            .env("HOME", self.path(""))
            .env("TMPDIR", self.path(".tmp"))
            .envs(self.environment.iter().cloned());
        command
    }

    pub fn call(&self, arguments: &[&str]) -> Ran {
        self.finished(self.command(arguments).output().unwrap())
    }

    pub fn finished(&self, output: std::process::Output) -> Ran {
        assert_eq!(
            self.path(".tmp").read_dir().unwrap().count(),
            0,
            "scratch files were left"
        );
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let ran = Ran {
            code: output.status.code(),
            out: text(output.stdout),
            err: text(output.stderr),
        };
        assert!(!ran.err.contains("has a bug"), "{}", ran.err);
        ran
    }

    pub fn run(&self, more: &[&str]) -> Ran {
        self.call(&[&["reconcile", "run", "--format", "json"], more].concat())
    }

    pub fn between(&self, source: &str, target: &str) -> Ran {
        self.run(&["--source", source, "--target", target])
    }

    pub fn audit(&self, more: &[&str]) -> Ran {
        let out = crate::servers::fresh_name();
        self.call(
            &[
                &["reconcile", "audit", "--format", "json", "--out", &out],
                more,
            ]
            .concat(),
        )
    }

    pub fn check(&self, more: &[&str]) -> Ran {
        self.call(&[&["testpack", "check", "--format", "json"], more].concat())
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().unwrap().iter()
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(
            self.code,
            Some(code),
            "{}\n{}",
            self.out.chars().take(600).collect::<String>(),
            self.err
        );
        self
    }

    #[track_caller]
    pub fn refuses(self, words: &[&str]) -> Ran {
        let ran = self.exits(2);
        words
            .iter()
            .for_each(|word| assert!(ran.err.contains(word), "{word:?} is not in: {}", ran.err));
        ran
    }

    pub fn json(&self) -> Json {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("not JSON: {}\n{}", self.out, self.err))
    }

    pub fn table(&self, name: &str) -> Json {
        items(&self.json()["tables"])
            .find(|table| table["name"] == name)
            .unwrap()
            .clone()
    }

    /// Each as `kind key,values column`, sorted.
    pub fn findings(&self) -> Vec<String> {
        let spell = |finding: &Json| {
            let key: Vec<&str> = finding["key"]
                .as_object()
                .unwrap()
                .values()
                .map(|cell| cell.as_str().unwrap_or("NULL"))
                .collect();
            let parts = [
                finding["kind"].as_str().unwrap(),
                &key.join(","),
                finding["column"].as_str().unwrap_or(""),
            ];
            parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let mut findings: Vec<String> = items(&self.json()["tables"])
            .flat_map(|table| items(&table["findings"]))
            .map(spell)
            .collect();
        findings.sort();
        findings
    }

    /// Exactly these findings, and the verdict that follows from them.
    #[track_caller]
    pub fn finds(self, expected: &[&str]) -> Ran {
        let mut expected = expected.to_vec();
        expected.sort();
        assert_ne!(self.code, Some(2), "{}", self.err);
        assert_eq!(self.findings(), expected);
        self.exits(i32::from(!expected.is_empty()))
    }

    #[track_caller]
    pub fn notes(self, words: &[&str]) -> Ran {
        let json = self.json();
        let notes: Vec<&str> = items(&json["tables"])
            .flat_map(|table| items(&table["notes"]))
            .map(|note| note.as_str().unwrap())
            .collect();
        assert!(
            notes
                .iter()
                .any(|note| words.iter().all(|word| note.contains(word))),
            "{words:?} is in none of {notes:?}"
        );
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Ran {
        assert!(
            self.out.contains(words),
            "{words:?} is not in: {}",
            self.out.chars().take(1500).collect::<String>()
        );
        self
    }

    /// Each of a table's causes, as `kind column count`, sorted.
    pub fn causes(&self, table: &str) -> Vec<String> {
        let spell = |cause: &Json| {
            let column = cause["column"]
                .as_str()
                .map_or(String::new(), |column| format!(" {column}"));
            format!(
                "{}{column} {}",
                cause["kind"].as_str().unwrap(),
                cause["count"]
            )
        };
        let mut causes: Vec<String> = items(&self.table(table)["causes"]).map(spell).collect();
        causes.sort();
        causes
    }

    /// Some cause has all these words in its column, summary and remedy.
    #[track_caller]
    pub fn blames(self, words: &[&str]) -> Ran {
        let json = self.json();
        let spell = |cause: &Json| {
            ["column", "summary", "remedy"]
                .map(|part| cause[part].as_str().unwrap_or(""))
                .join(" ")
        };
        let causes: Vec<String> = items(&json["tables"])
            .flat_map(|table| items(&table["causes"]))
            .map(spell)
            .collect();
        assert!(
            causes
                .iter()
                .any(|cause| words.iter().all(|word| cause.contains(word))),
            "{words:?} is in none of {causes:?}"
        );
        self
    }

    /// Each of a table's agreed terms, as `term column count`.
    pub fn excused(&self, table: &str) -> Vec<String> {
        let spell = |each: &Json| {
            let column = each["column"]
                .as_str()
                .map_or(String::new(), |column| format!(" {column}"));
            format!(
                "{}{column} {}",
                each["term"].as_str().unwrap(),
                each["count"]
            )
        };
        items(&self.table(table)["excused"]).map(spell).collect()
    }

    /// The names of the source's objects that are in this state.
    pub fn objects(&self, state: &str) -> Vec<String> {
        let json = self.json();
        let own = items(&json["account"]["objects"]).filter(|object| object["state"] == state);
        own.map(|object| object["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Exactly these gates hold, and the verdict follows from them.
    #[track_caller]
    pub fn holds(self, gates: &[&str]) -> Ran {
        assert_ne!(self.code, Some(2), "{}", self.err);
        let json = self.json();
        let holding: Vec<_> = items(&json["gates"])
            .filter(|gate| gate["verdict"] != "PASS")
            .collect();
        assert_eq!(
            holding
                .iter()
                .map(|gate| gate["name"].as_str().unwrap())
                .collect::<Vec<_>>(),
            gates,
            "{holding:?}"
        );
        self.exits(i32::from(!gates.is_empty()))
    }

    /// The distinct values of `field` among the cases with this outcome, sorted.
    pub fn cases(&self, outcome: &str, field: &str) -> Vec<String> {
        let json = self.json();
        let found = items(&json["cases"])
            .filter(|case| case["outcome"] == outcome)
            .map(|case| case[field].as_str().unwrap_or("-").to_owned());
        found
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

/// The full path of a file of the project.
pub fn shipped(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let met = (0..3000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        condition()
    });
    assert!(met, "waited a minute in vain");
}

pub fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("kill")
            .args([name, &child.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
}
