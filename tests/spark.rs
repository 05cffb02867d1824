//! Spark, against a real cluster that demands a token. `make test-spark` starts it.

// These helpers serve the main tests too, which use more of them.
#[path = "main/proof_trial.rs"]
mod proof_trial;
#[allow(dead_code)]
#[path = "main/servers.rs"]
mod servers;
#[allow(dead_code)]
#[path = "main/work.rs"]
mod work;

#[path = "spark/warehouse.rs"]
mod warehouse;

use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};

use proofload::internals::connect::spark::{self, Session};
use serde_json::json;
use servers::{PASSWORD, announced, fresh_name, postgres};
use work::{Ran, Work, items, shipped, wait_until};

static URL: LazyLock<String> = LazyLock::new(|| announced("SPARK"));
static SESSION: LazyLock<Arc<dyn Session>> = LazyLock::new(|| spark::open(&URL).unwrap());

/// The name of a new table or view of the catalog.
fn create(what: &str, definition: &str) -> String {
    let name = fresh_name();
    SESSION
        .texts(&format!("CREATE {what} {name} {definition}"))
        .unwrap();
    name
}

/// The table `t`, keyed by `id`, between two of the catalog.
fn between(source: &str, target: &str, more: &str) -> Work {
    let work = Work::new();
    work.config(
        &URL,
        &URL,
        &format!("[tables.t]\nsource = '{source}'\ntarget = '{target}'\nkey = ['id']\n{more}"),
    );
    work
}

fn on_spark(work: &Work, more: &[&str]) -> Ran {
    work.run(&[&["--engine", URL.as_str()], more].concat())
}

/// Each side's type, what the column's section says, and two pairs of values: the first equal, the
/// second not.
#[rustfmt::skip]
const PAIRS: &[([&str; 2], &str, [&str; 4])] = &[
    (["bigint", "decimal(20,0)"], "", ["9007199254740993", "9007199254740993", "9007199254740993", "9007199254740992"]),
    (["decimal(12,4)", "decimal(9,2)"], "", ["100", "100", "10.0049", "10"]),
    (["double", "double"], "", ["'NaN'", "'NaN'", "0.30000000000000004D", "0.3D"]),
    (["float", "float"], "", ["'-0.0'", "0", "1234567.9", "1234567.8"]),
    (["string", "string"], "", ["NULL", "NULL", "''", "NULL"]),
    (["string collate utf8_lcase", "string"], "", ["'é'", "'é'", "'a'", "'A'"]),
    (["string", "int"], "", ["'7'", "7", "'007'", "7"]),
    (["boolean", "tinyint"], "", ["true", "1", "true", "2"]),
    (["binary", "binary"], "", ["X'00'", "X'00'", "X''", "NULL"]),
    (["date", "timestamp"], "", ["'1582-10-10'", "'1582-10-10'", "'2026-03-29'", "'2026-03-29 00:00:00.000001'"]),
    (["timestamp", "timestamp_ntz"], "", ["'2026-03-29 01:00:00+01'", "'2026-03-29'", "'9999-12-31'", "'0001-01-01'"]),
    (["decimal(9,4)", "decimal(9,2)"], "agree = { scale = 2, why = '.' }", ["-1.005", "-1.01", "1.0049", "1.01"]),
    (["decimal(9,4)", "decimal(9,2)"], "agree = { scale = 2, rounding = 'half_even', why = '.' }", ["1.005", "1", "1.015", "1.01"]),
    (["decimal(9,4)", "decimal(9,2)"], "agree = { scale = 2, rounding = 'down', why = '.' }", ["-1.009", "-1", "1.009", "1.01"]),
    (["decimal(9,4)", "int"], "agree = { within = '0.01', why = '.' }", ["1.01", "1", "NULL", "0"]),
    (["decimal(9,4)", "decimal(9,4)"], "tolerance = '0.5%'", ["-200", "-201", "200", "201.0001"]),
    (["timestamp", "timestamp"], "agree = { precision = 'second', why = '.' }", ["'1969-12-31 23:59:59.9'", "'1969-12-31 23:59:59'", "'1969-12-31 23:59:59.9'", "'1970-01-01'"]),
    (["timestamp", "date"], "tolerance = '2s'", ["'2026-01-01 00:00:02'", "'2026-01-01'", "'2026-01-01 00:00:02.000001'", "'2026-01-01'"]),
    (["string", "string"], "agree = { trim = true, null_is_empty = true, why = '.' }", ["'\\t\u{a0}'", "NULL", "' a b'", "'a  b'"]),
    (["string", "string"], "transform = 'upper(COLUMN)'", ["'a'", "'A'", "'a'", "'b'"]),
];

#[test]
fn both_engines_find_the_same_among_pairs_of_values() {
    // The key 3 repeats, 4 is missing, 5 is extra, and NULL is on both sides.
    let table = |side: usize, ids: [&str; 6]| {
        let row = |(row, id): (usize, &str)| {
            let cell = |(index, (types, _, values)): (usize, &([&str; 2], &str, [&str; 4]))| {
                let (plain, collation) = types[side]
                    .split_once(" collate")
                    .map_or((types[side], String::new()), |(plain, name)| {
                        (plain, format!(" collate{name}"))
                    });
                format!(
                    ", CAST({} AS {plain}){collation} AS c{index}",
                    values[side + 2 * usize::from(row == 1)]
                )
            };
            format!(
                "SELECT {id} AS id{}",
                PAIRS.iter().enumerate().map(cell).collect::<String>()
            )
        };
        create(
            "VIEW",
            &format!(
                "AS {}",
                ids.into_iter()
                    .enumerate()
                    .map(row)
                    .collect::<Vec<_>>()
                    .join(" UNION ALL ")
            ),
        )
    };
    let sections: String = PAIRS
        .iter()
        .enumerate()
        .map(|(index, (_, keys, _))| {
            format!(
                "columns.c{index} = {{ {} }}\n",
                keys.replace("COLUMN", &format!("c{index}"))
            )
        })
        .collect();
    let work = between(
        &table(0, ["1", "2", "3", "3", "4", "NULL"]),
        &table(1, ["1", "2", "3", "5", "5", "NULL"]),
        &sections,
    );
    let mut expected: Vec<String> = (0..PAIRS.len())
        .map(|index| format!("value 2 c{index}"))
        .collect();
    expected.extend(["duplicate 3", "missing 4", "duplicate 5"].map(String::from));
    let expected: Vec<&str> = expected.iter().map(String::as_str).collect();
    let (staged, remote) = (
        work.run(&[]).finds(&expected).table("t"),
        on_spark(&work, &[]).finds(&expected).table("t"),
    );
    assert_eq!(
        [&staged["findings"], &staged["hidden"]],
        [&remote["findings"], &remote["hidden"]]
    );
}

#[test]
fn what_spark_would_call_equal_is_refused_by_name() {
    for (source, target, keys) in [
        ("9007199254740993L", "9007199254740992D", ""),
        (
            "CAST(1 AS DECIMAL(38,0))",
            "CAST(1.4 AS DECIMAL(38,20))",
            "",
        ),
        ("named_struct('a', 1)", "named_struct('b', 1)", ""),
        (
            "'a'",
            "'b'",
            "columns.v.agree = { ignore_case = true, why = '.' }",
        ),
    ] {
        let [source, target] = [source, target]
            .map(|value| create("VIEW", &format!("AS SELECT 1 AS id, {value} AS v")));
        let work = between(&source, &target, keys);
        on_spark(&work, &[]).refuses(&["column v", "exactly"]);
        work.run(&[]).finds(&["value 1 v"]);
    }
}

#[test]
fn the_flat_packs_give_the_same_outcomes_on_both_engines() {
    let outcomes = |ran: Ran| {
        items(&ran.json()["cases"])
            .map(|case| json!([case["name"], case["outcome"], case["observed"]]))
            .collect::<Vec<_>>()
    };
    for (pack, config, missed) in [
        ("orders", "reconcile", 0),
        ("orders", "broad", 3),
        ("swallowed-rows", "reconcile", 0),
    ] {
        let (pack, config) = (
            shipped(&format!("testpacks/{pack}")),
            shipped(&format!("testpacks/{pack}/{config}.toml")),
        );
        let remote = Work::new()
            .check(&[&pack, "--config", &config, "--engine", &URL])
            .says("Apache Spark");
        assert_eq!(remote.cases("missed", "name").len(), missed);
        assert_eq!(
            outcomes(remote),
            outcomes(Work::new().check(&[&pack, "--config", &config]))
        );
    }
}

const ORDERS: &str = "USING parquet AS SELECT * FROM VALUES (1, 10.0049BD, TIMESTAMP'2026-03-09 13:05:00Z', '7'), (2, 5, NULL, NULL) AS t (id, amount, placed, code)";

#[test]
fn an_audit_plants_errors_under_sparks_own_settings_and_can_be_verified() {
    let target = create("TABLE", ORDERS);
    // The second fails on most planted text, which must not stop the others.
    let work = between(
        &create("TABLE", ORDERS),
        &target,
        "columns.amount.transform = 'bround(`amount`, 2)'\ncolumns.code.transform = 'int(code)'",
    );
    work.write(
        "reconcile.toml",
        format!(
            "engine = '{}'\nunchecked = {{ tables = ['*'], why = 'Other tests' }}\n{}",
            *URL,
            work.read("reconcile.toml")
        ),
    );
    let arguments = [
        "reconcile",
        "audit",
        "--format",
        "json",
        "--out",
        "evidence",
    ];
    let audit = work
        .call(&arguments)
        .exits(1)
        .says("comparison of amount cannot")
        .says("comparison of code cannot")
        .json();
    let holding: Vec<_> = items(&audit["gates"])
        .filter(|gate| gate["verdict"] != "PASS")
        .map(|gate| &gate["name"])
        .collect();
    assert_eq!(holding, ["settings"]);
    assert!(
        audit["engine"]
            .as_str()
            .unwrap()
            .starts_with("Apache Spark")
            && !work.read("evidence/config.toml").contains(PASSWORD)
    );
    let changes = || {
        work.call(&["reconcile", "verify", "evidence", "--format", "json"])
            .json()["changes"]
            .to_string()
    };
    assert!(!changes().contains("has changed"));
    SESSION
        .texts(&format!(
            "INSERT OVERWRITE {target} VALUES (1, 10.0048, TIMESTAMP'2026-03-09 13:05:00Z', '7'), (2, 5, NULL, NULL)"
        ))
        .unwrap();
    assert!(changes().contains("has changed"));
}

/// Each type, its boundary values, and settings on it: whether each is proved, its SQL, and any
/// terms agreed.
#[rustfmt::skip]
const PROOFS: &[(&str, &str, &[(bool, &str, &str)])] = &[
    ("decimal(12,4)", "0, 1, -1, 0.5, -0.5, 0.005, 0.015, 0.0049, 0.0001, 0.01, 0.02, 99999999.9999, 99999999.9998, NULL", &[
        (true, "cast(round(v * 3 + 1, 4) as string)", ""),  (true, "-cast(v as double)", ""),
        (true, "v / 100", ""), (true, "bround(v, 2)", "scale = 2, rounding = 'half_even'"), (true, "cast(v as int)", "within = '2'"),
        (false, "cast(v as int)", "scale = 0"), (false, "cast(v as decimal(38,9)) * 0.00001", ""), (false, "v / 3", ""),
    ]),
    ("int", "0, 1, -1, 255, 2147483647, -2147483648, NULL", &[
        (true, "hex(cast(v as bigint) ^ 255)", ""), (true, "cast(cast(abs(cast(v as bigint) + 3000000000) as string) as bigint)", ""),
         (true, "lpad(cast(v as string), 11, '0')", ""),
        (true, "least(coalesce(cast(v as bigint), 9999999999), 99999999999)", ""), (false, "v ^ 1 + 1", ""),
    ]),
    ("boolean", "true, false, NULL", &[(true, "cast(not v as int)", "")]),
    ("string", "'', ' ', 'a', 'A', 'a ', 'a\t', 'İ', 'i̇', '%', '%%', 'é', NULL", &[
        (true, "sha2(base64(encode(reverse(repeat(replace(concat('x', v), '%', '%%'), 2)), 'UTF-8')), 256)", ""),
        (true, "upper(substring(trim(replace(md5(v), 'z', '')), 1))", ""), (true, "nullif(trim(v), '')", "trim = true, null_is_empty = true"),
        (false, "lower(v)", "ignore_case = true"), (false, "concat_ws('', v)", ""), (false, "sha2(v, 100)", ""),
    ]),
    ("date", "'1970-01-01', '1969-12-31', '0001-01-01', '1582-10-10', '9999-12-31', NULL", &[
        (true, "date_format(cast(date_add(v, -1) as timestamp), 'yyyyMMdd')", ""), (true, "datediff(v, DATE '1970-01-01')", ""),
    ]),
    ("timestamp", "'1970-01-01', '1969-12-31 23:59:59.9995', '1969-12-31 23:59:59.999', '1970-01-01 00:00:00.0009', '1970-01-01 12:00', NULL", &[
        (true, "unix_millis(v)", "precision = 'millisecond'"), (true, "to_date(v)", "precision = 'day'"),
        (false, "date_format(v, 'yyyy-MM-dd hh:mm:ss.SSSSSS')", ""),
    ]),
];

#[test]
fn every_rule_for_spark_holds_on_boundary_values() {
    let (work, mut trial) = (Work::new(), proof_trial::Trial::default());
    for (declared, values, settings) in PROOFS {
        let rows: Vec<String> = values
            .split(", ")
            .enumerate()
            .map(|(id, value)| format!("({id}, CAST({value} AS {declared}), 0)"))
            .collect();
        let [source, target] = [0, 1].map(|_| {
            create(
                "VIEW",
                &format!(
                    "AS SELECT * FROM VALUES {} AS t (id, v, w)",
                    rows.join(", ")
                ),
            )
        });
        for (is_proved, sql, terms) in *settings {
            let agree = if terms.is_empty() {
                String::new()
            } else {
                format!("columns.v.agree = {{ {terms}, why = 'x' }}")
            };
            let section = format!(
                "[tables.t]\nsource = '{source}'\ntarget = '{target}'\nkey = ['id']\ncolumns.v.transform = {}",
                json!(sql)
            );
            work.config(
                &URL,
                &URL,
                &format!("engine = '{}'\n{section}\n{agree}", *URL),
            );
            assert_eq!(trial.run(&work), Some(*is_proved), "{sql}");
        }
    }
    let untried =
        proofload::internals::testpack::proof::reasons(proofload::internals::sql::Dialect::Spark)
            .filter(|reason| !trial.reasons.contains(&reason.to_lowercase()));
    assert_eq!(untried.collect::<Vec<_>>(), [""; 0], "{trial:?}");
}

#[test]
fn the_search_and_the_check_of_a_convert_run_on_spark() {
    let [source, target] = [0, 1].map(|_| {
        create(
            "VIEW",
            "AS SELECT * FROM VALUES (1, 'a', 'x-1'), (2, 'b', 'x-2') AS t (id, v, w)",
        )
    });
    let settings = "columns.v.transform = \"regexp_replace(v, '^(Mr|Dr) ', '')\"\n\
                    columns.w.agree = { convert = \"if(md5(w) = md5('x-2'), 'x-1', w)\", why = 'x' }";
    let ran = between(&source, &target, settings)
        .check(&["--engine", &URL])
        .exits(1);
    assert!(
        items(&ran.json()["proofs"]).all(|proof| proof["status"] == "blind"),
        "{}",
        ran.json()["proofs"]
    );
    assert!(
        ran.cases("missed", "kind")
            .contains(&"real-values-merged".to_owned())
    );
}

#[test]
fn a_setting_may_use_only_its_own_row() {
    let [source, target] =
        [1, 2].map(|value| create("VIEW", &format!("AS SELECT 1 AS id, {value} AS v")));
    for sql in [
        "(select 1)",
        "max(v)",
        "v * rand()",
        "current_date",
        "v) + (v",
        "v -- (",
        "w",
    ] {
        on_spark(
            &between(&source, &target, &format!("columns.v.transform = '{sql}'")),
            &[],
        )
        .refuses(&["reconcile.toml:7"]);
    }
    on_spark(
        &between(&source, &target, "columns.v.transform = '1 div (v - 2)'"),
        &[],
    )
    .refuses(&["reconcile.toml:7", "DIVIDE_BY_ZERO"]);
}

#[test]
fn postgres_is_compared_with_the_catalog_through_jdbc_or_staged() {
    let source = postgres(
        r"create table t (id int primary key, n numeric(20,6), at timestamptz, day date, code char(4), b bytea, open numeric);
          insert into t values (1, 1.000001, '1582-10-10 00:00:00.000001Z', '0001-01-01', 'a', '\x00ff', 1e-30), (2, 2, null, null, null, null, 1)",
    );
    let target = create(
        "TABLE",
        "(id int, n decimal(20,6), at timestamp, day date, code char(9), b binary, open decimal(9,2)) USING parquet",
    );
    SESSION.texts(&format!("INSERT INTO {target} VALUES (1, 1, TIMESTAMP'2026-01-01', DATE'2026-01-01', 'a', X'00ff', 0), (2, 2, NULL, NULL, NULL, NULL, 1)")).unwrap();
    let jdbc = format!(
        "jdbc:postgresql://{}?user=postgres&password={PASSWORD}",
        source.split('@').nth(1).unwrap()
    );
    let (work, unchecked) = (
        Work::new(),
        "columns.open.agree = { unchecked = true, why = '.' }",
    );
    let config = |source: &str, more: &str| {
        work.config(
            source,
            &URL,
            &format!("[tables.t]\ntarget = '{target}'\n{more}"),
        )
    };
    let staged = config(&source, unchecked)
        .run(&[])
        .finds(&["value 1 n", "value 1 at", "value 1 day"])
        .table("t");
    let remote = on_spark(config(&jdbc, unchecked), &[]).exits(1);
    assert!(
        remote.table("t")["findings"] == staged["findings"] && !remote.out.contains(PASSWORD),
        "{}",
        remote.out
    );
    on_spark(config(&jdbc, ""), &[]).refuses(&["column open", "numeric"]);
}

#[test]
fn the_cluster_reads_parquet_paths_and_writes_the_findings() {
    let work = Work::new();
    let path = |name: &str| format!("file://{}", work.path(name).display());
    for (name, query) in [
        (
            "a/t",
            "id, id AS v, TIMESTAMP'2026-01-01 00:00:00.000001' AS at FROM range(1500)",
        ),
        (
            "b/t",
            "id, -id AS v, TIMESTAMP'2026-01-01 00:00:00.000001' AS at FROM range(1, 1500)",
        ),
        ("b/t", "1500L AS id, 1 AS late"),
    ] {
        SESSION
            .cluster()
            .unwrap()
            .write(&format!("SELECT {query}"), "parquet", &path(name), true)
            .unwrap();
    }
    work.config(&path("a"), &path("b"), "[tables.t]\nkey = ['id']");
    let table = on_spark(&work, &["--findings", &path("found.jsonl")])
        .exits(1)
        .table("t");
    assert_eq!(
        table["counts"],
        json!({"value": 1499, "missing": 1, "extra": 1, "duplicate": 0, "schema": 1})
    );
    let written = SESSION
        .texts(&format!(
            "SELECT kind, key, `column`, source, target FROM json.`{}`",
            path("found.jsonl")
        ))
        .unwrap();
    assert_eq!(written.len(), 1502);
    assert!(
        written.contains(
            &["value", r#"{"id":"1499"}"#, "v", "1499", "-1499"]
                .map(String::from)
                .to_vec()
        )
    );
    on_spark(&work, &["--findings", &path("found.jsonl")]).refuses(&["already exists"]);
    work.run(&[]).refuses(&["only a cluster"]);
}

#[test]
fn int96_nanoseconds_are_refused_since_spark_cuts_them() {
    use parquet::data_type::{Int96, Int96Type};
    let work = Work::new();
    for (name, nanos) in [("a.parquet", 1000), ("b.parquet", 1001)] {
        let schema =
            parquet::schema::parser::parse_message_type("message t { required int96 at; }")
                .unwrap();
        let mut file = parquet::file::writer::SerializedFileWriter::new(
            Vec::new(),
            Arc::new(schema),
            Default::default(),
        )
        .unwrap();
        let mut group = file.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<Int96Type>()
            .write_batch(&[Int96::from(vec![nanos, 0, 2_460_000])], None, None)
            .unwrap();
        column.close().unwrap();
        group.close().unwrap();
        work.write(name, file.into_inner().unwrap());
    }
    let [source, target] =
        ["a", "b"].map(|name| format!("file://{}.parquet", work.path(name).display()));
    on_spark(&work, &["--source", &source, "--target", &target]).refuses(&[
        "b.parquet",
        "column at",
        "INT96",
    ]);
}

#[test]
fn an_imported_lakebridge_config_keeps_its_expressions() {
    let [source, target] = [("v", "Robert"), ("w", "Rupert")]
        .map(|(name, text)| create("VIEW", &format!("AS SELECT 1 AS id, '{text}' AS {name}")));
    let table = json!({"source_name": source, "target_name": target, "join_columns": ["id"],
        "column_mapping": [{"source_name": "v", "target_name": "w"}],
        "transformations": [{"column_name": "v", "source": "soundex( v )", "target": "soundex( w )"}]});
    let work = Work::new().with("SPARK_TOKEN", PASSWORD);
    work.write("recon.json", json!({"tables": [table]}).to_string());
    work.call(&[
        "reconcile",
        "import",
        "lakebridge",
        "recon.json",
        "--source",
        &URL,
        "--target",
        &URL,
        "--engine",
        &URL,
    ])
    .exits(0);
    assert!(
        work.read("reconcile.toml").contains("soundex( v )")
            && !work.read("reconcile.toml").contains(PASSWORD)
    );
    assert_eq!(work.run(&[]).finds(&[]).json()["tables"][0]["hidden"], 1);
}

#[test]
fn a_token_never_shows_and_a_dead_server_fails() {
    let work = Work::table("id\n1\n", "id\n1\n", "");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (url, cause) in [
        (URL.replace(PASSWORD, "hunter2"), "token"),
        (URL.replace(PASSWORD, "hunter2=="), "%3D"),
        (
            URL.replace(PASSWORD, "hunter2;use_ssl=true"),
            "cannot connect",
        ),
        (
            format!("sc://{}/;token=hunter2", silent.local_addr().unwrap()),
            "no answer in 10 seconds",
        ),
    ] {
        assert!(
            !work
                .run(&["--engine", &url])
                .refuses(&[cause])
                .err
                .contains("hunter2")
        );
    }
}

#[test]
fn ctrl_c_interrupts_the_job() {
    let work = Work::new();
    let sleeping = "SELECT id FROM range(0, 770, 1, 77) WHERE reflect('java.lang.Thread', 'sleep', 500L) <> reflect('java.lang.String', 'valueOf', id)";
    work.write("t.csv", "id\n").config(
        &URL,
        "t.csv",
        &format!("[tables.t]\nsource_query = \"{sleeping}\""),
    );
    let child = work
        .command(&["reconcile", "run", "--engine", &URL])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The job's own number of tasks tells it from those of other tests.
    let is_running = || {
        let jobs = Command::new("curl")
            .args([
                "-sf",
                "--noproxy",
                "*",
                &format!(
                    "{}/api/v1/applications/{}/jobs?status=running",
                    announced("SPARK_UI"),
                    SESSION.texts("SET spark.app.id").unwrap()[0][1]
                ),
            ])
            .output();
        items(&serde_json::from_slice(&jobs.unwrap().stdout).unwrap())
            .any(|job| job["numTasks"] == 77)
    };
    wait_until(is_running);
    assert!(
        Command::new("kill")
            .args(["-INT", &child.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    work.finished(child.wait_with_output().unwrap())
        .refuses(&["interrupted"]);
    wait_until(|| !is_running());
}

/// Spark's transport brings a second provider of cryptography, among which each driver has to
/// choose.
#[test]
fn this_build_connects_to_every_other_server_too() {
    let table = "create table t (_id int); insert into t values (1)";
    let documents = servers::mongo(&[("t", vec![mongodb::bson::doc! { "_id": 1 }])]);
    let work = Work::new();
    work.write("t.csv", "_id\n1\n");
    for url in [
        postgres(table) + "?sslmode=require",
        servers::mysql(table) + "?ssl-mode=REQUIRED",
        documents.clone(),
    ] {
        work.between(&url, "t.csv").finds(&[]);
    }
    // This server has no TLS, but the driver sets it up before it learns that.
    work.between(
        &format!("{documents}?tls=true&serverSelectionTimeoutMS=500"),
        "t.csv",
    )
    .refuses(&["cannot connect"]);
}

#[test]
fn a_path_is_read_whole_and_never_inside_a_lake_table() {
    let work = Work::new();
    let url = |path: &str| format!("file://{}", work.path(path).display());
    SESSION
        .cluster()
        .unwrap()
        .write("SELECT 1 AS id", "parquet", &url("lake/t"), false)
        .unwrap();
    work.write("lake/README.md", "x")
        .write("t.csv", "id\n1\n")
        .config(&url("lake"), "t.csv", "");
    assert_eq!(
        on_spark(&work, &[]).finds(&[]).objects("exempt"),
        ["README.md"]
    );
    for (file, words) in [
        // It is read as Delta, for which this cluster has no library.
        (
            "lake/t/_delta_log/00000000000000000000.json",
            "data source: delta",
        ),
        ("lake/.hoodie/hoodie.properties", "Hudi"),
        ("lake/t/metadata/v1.metadata.json", "Iceberg"),
        ("lake/t/late/part-0.parquet", "would not read every file"),
    ] {
        on_spark(work.write(file, "{}"), &[]).refuses(&[words]);
        std::fs::remove_dir_all(work.path(file).parent().unwrap()).unwrap();
    }
}

#[test]
fn the_cluster_counts_what_agreements_excuse_and_a_view_is_a_query() {
    let rows = |first: &str| {
        format!(
            "AS SELECT * FROM VALUES (1, {first}, 'a'), (2, 2.000, 'b'), (3, 3.000, NULL) AS t (id, n, v)"
        )
    };
    let (source, target) = (
        create("TABLE", &rows("1.004")),
        create("VIEW", &rows("1.000")),
    );
    let agreed = "agree = { where = \"v <> 'b'\", others = 'absent', why = '.' }\ncolumns.n.agree = { scale = 2, why = '.' }";
    let work = between(&source, &target, agreed);
    assert_eq!(
        on_spark(&work, &[]).finds(&["extra 2"]).excused("t"),
        ["where 1", "scale n 1"]
    );
    work.audit(&[]).exits(1).says("The target is a view");
}

#[test]
fn the_evidence_has_every_finding_however_many_there_are() {
    let rows = |value: &str| {
        create(
            "TABLE",
            &format!("AS SELECT id, {value} AS n FROM range(100500)"),
        )
    };
    let work = between(&rows("id"), &rows("id + 1"), "");
    work.call(&["reconcile", "audit", "--engine", &URL, "--out", "evidence"])
        .exits(1);
    assert_eq!(
        work.read("evidence/findings.jsonl").lines().count(),
        100_500
    );
}
