//! Settings in Spark's own SQL: planted errors, proofs and imports.

use serde_json::json;

use crate::servers::PASSWORD;
use crate::work::{Work, items};
use crate::{ORDERS, SESSION, URL, between, create, on_spark, proof_trial};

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
