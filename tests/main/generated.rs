//! Generated cases.

use std::collections::BTreeSet;

use crate::servers::postgres;
use crate::work::{Work, items, shipped};

const ROWS: &str =
    "id,n,at,s\n1,12.5,2026-05-04T10:00:00Z,first\n2,-3.125,2026-05-05T23:30:00Z,\n3,,,\"\"\n";

fn table(more: &str) -> Work {
    let typed = |name: &str, as_type: &str| {
        if more.contains(&format!("columns.{name} =")) {
            String::new()
        } else {
            format!("columns.{name}.type = '{as_type}'\n")
        }
    };
    Work::table(
        ROWS,
        ROWS,
        &format!(
            "{}{}{more}",
            typed("n", "decimal"),
            typed("at", "timestamp")
        ),
    )
}

#[test]
fn every_kind_is_planted_on_a_shipped_fixture() {
    let work = Work::new();
    let (mut caught, mut accepted) = (BTreeSet::new(), BTreeSet::new());
    for config in [
        "fixtures/kinds",
        "testpacks/nested-reference",
        "testpacks/embedded-children",
    ] {
        let ran = work
            .check(&["--config", &shipped(&format!("{config}/reconcile.toml"))])
            .exits(0);
        caught.extend(ran.cases("caught", "kind"));
        accepted.extend(ran.cases("accepted", "kind"));
    }
    // Two values that collide are by their nature missed, and only under a blind setting.
    let broad = work.check(&["--config", &shipped("testpacks/orders/broad.toml")]);
    caught.extend(
        broad
            .cases("missed", "kind")
            .into_iter()
            .filter(|kind| kind == "collides"),
    );
    let kinds = work
        .call(&["testpack", "kinds", "--format", "json"])
        .exits(0)
        .json();
    let shown = |kind: &&serde_json::Value| {
        if kind["variant"] == true {
            &accepted
        } else {
            &caught
        }
        .contains(kind["name"].as_str().unwrap())
    };
    let unshown: Vec<_> = items(&kinds["kinds"])
        .filter(|kind| !shown(kind))
        .map(|kind| &kind["name"])
        .collect();
    assert!(unshown.is_empty() && caught.len() >= 60, "{unshown:?}");
}

/// For each column: its type, steps that lose nothing, and steps that lose something whatever
/// stands around them.
const STEPS: [(&str, &str, &[&str], &[&str]); 3] = [
    (
        "n",
        "decimal",
        &["-(@)", "(@ + 17)", "(@ * 3)", "(5 - @)"],
        &[
            "round(@, 5)",
            "floor(@)",
            "nullif(@, @ - n + 42)",
            "case when n > 5000 then 0 else @ end",
            "cast(cast(@ as double) as decimal(38,9))",
            "(@ % 1000)",
        ],
    ),
    (
        "at",
        "timestamp",
        &["(@ + interval 3 hour)", "(@ - interval 2 day)"],
        &[
            "date_trunc('millisecond', @)",
            "time_bucket(interval 5 minute, @)",
            "case when \"at\" < '2001-09-09' then null else @ end",
        ],
    ),
    (
        "s",
        "text",
        &["('<' || @ || '>')", "repeat(@, 2)", "replace(@, '%', '%%')"],
        &[
            "replace(@, 'zq', '')",
            "substr(@, 1, 4000)",
            "nfc_normalize(@)",
            "translate(@, 'O', '0')",
            "regexp_replace(@, ' +', ' ', 'g')",
            "ifnull(@, 'none')",
        ],
    ),
];

#[test]
fn a_random_transform_is_blind_exactly_when_a_step_of_it_loses_something() {
    let mut random = fastrand::Rng::with_seed(11);
    for round in 0..10 {
        let (mut columns, mut lossy) = (String::new(), Vec::new());
        for (name, as_type, keeping, losing) in STEPS {
            let mut steps: Vec<&str> = (0..random.usize(1..4))
                .map(|_| *random.choice(keeping).unwrap())
                .collect();
            if round > 0 && random.usize(..3) > 0 {
                steps.insert(0, losing[round % losing.len()]);
                lossy.push(name);
            }
            let sql = steps.iter().fold(format!("\"{name}\""), |inner, step| {
                step.replace('@', &inner)
            });
            columns +=
                &format!("columns.{name} = {{ type = '{as_type}', transform = '''{sql} ''' }}\n");
        }
        lossy.sort();
        let ran = table(&columns)
            .check(&["--seed", &round.to_string()])
            .exits(i32::from(!lossy.is_empty()));
        assert_eq!(ran.cases("missed", "column"), lossy, "{columns}");
        assert!(ran.cases("false_alarm", "name").is_empty(), "{columns}");
    }
}

#[test]
fn a_blind_spot_says_how_much_it_hides_and_both_ways_out_work() {
    for (column, setting, summary, agreement) in [
        (
            "n",
            "type = 'decimal', transform = 'round(n, 2)'",
            "up to 0.009999999 pass",
            "scale = 2,",
        ),
        (
            "n",
            "type = 'decimal', transform = 'trunc(n, 1)'",
            "up to 0.099999999 pass",
            "scale = 1, rounding = \"down\"",
        ),
        (
            "n",
            "type = 'decimal', tolerance = '0.25'",
            "up to 0.25 pass",
            "within = \"0.25\"",
        ),
        (
            "at",
            "type = 'timestamp', transform = \"date_trunc('second', \\\"at\\\")\"",
            "up to 0.999999 seconds",
            "precision = \"second\"",
        ),
        ("s", "transform = 'trim(s)'", "trimmed", "trim = true"),
        (
            "n",
            "type = 'decimal', transform = 'abs(n)'",
            "sign-lost",
            "unchecked = true",
        ),
    ] {
        let with = |more: &str| table(&format!("columns.{column} = {{ {more} }}")).check(&[]);
        let spot = with(setting).exits(1).json()["blind_spots"][0].clone();
        let said = |field: &str| spot[field].as_str().unwrap_or_default().to_owned();
        assert!(
            said("summary").contains(summary) && said("agreement").contains(agreement),
            "{spot:#}"
        );
        assert!(
            spot["terms"][0]["place"]
                .as_str()
                .unwrap()
                .starts_with("reconcile.toml:")
        );
        with(&format!("{setting}, {}", said("agreement"))).exits(0);
        with(
            &setting
                .split(", t")
                .next()
                .filter(|kept| kept.starts_with("type"))
                .into_iter()
                .chain([said("setting").as_str()])
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(", "),
        )
        .exits(0);
    }
}

#[test]
fn a_blind_spot_counts_what_it_hides_today() {
    let more =
        "ignore = ['s']\nwhere = 'n > 0'\ncolumns.n = { type = 'decimal', transform = 'round(n)' }";
    let ran = Work::table(
        "id,n,s\n1,1,a\n2,2.1,a\n3,3,a\n4,-1,a\n5,4,a\n",
        "id,n,s\n1,1,a\n2,2,a\n3,3,b\n5,4,c\n",
        more,
    )
    .check(&[])
    .exits(1);
    let hidden: BTreeSet<_> = items(&ran.json()["blind_spots"])
        .map(|spot| format!("{} {}", spot["column"], spot["hidden"]))
        .collect();
    assert_eq!(Vec::from_iter(hidden), ["\"n\" 1", "\"s\" 2", "null 1"]);
}

#[test]
fn a_filter_is_found_though_no_real_row_meets_its_edge() {
    table("where = \"not (s = 'void' and n = 77)\"")
        .check(&[])
        .exits(1);
    let (agreed, set) = (
        "agree = { where = 'n >= 10', why = 'x' }",
        "where = 'n > 10'",
    );
    assert_eq!(
        table(&format!("{agreed}\n{set}"))
            .check(&[])
            .exits(1)
            .json()["blind_spots"][0]["terms"][0]["text"],
        "where = \"n > 10\""
    );
}

#[test]
fn an_allowance_a_dropped_column_and_a_lossy_convert_are_blind_spots() {
    table("allow_differences = 1").check(&[]).exits(1);
    assert_eq!(
        Work::table("id,old\n1,a\n", "id\n1\n", "ignore = ['old']")
            .check(&[])
            .exits(1)
            .cases("missed", "column"),
        ["old"]
    );
    Work::table("id\n1\n", "id,added\n1,a\n", "ignore = ['added']")
        .check(&[])
        .exits(0);
    let converted = |sql: &str| {
        Work::table(
            "id,v\n1,500\n",
            "id,v\n1,5\n",
            &format!(
                "columns.v = {{ type = 'decimal', agree = {{ convert = '{sql}', why = 'x' }} }}"
            ),
        )
        .check(&[])
    };
    converted("v * 0.01").exits(0);
    assert_eq!(
        converted("round(v * 0.01)")
            .exits(1)
            .cases("missed", "column"),
        ["v"]
    );
}

#[test]
fn a_pair_is_made_up_where_no_row_matches() {
    let blind = "columns.v = { type = 'decimal', transform = 'round(v, 2)' }";
    for (source, target) in [("id,v\n", "id,v\n"), ("id,v\n1,5\n", "id,v\n1,6\n")] {
        assert_eq!(
            Work::table(source, target, blind)
                .check(&[])
                .exits(1)
                .cases("missed", "column"),
            ["v"]
        );
        Work::table(source, target, "").check(&[]).exits(0);
    }
}

#[test]
fn with_no_key_blind_spots_are_found_too() {
    table("key = []").check(&[]).exits(0);
    assert_eq!(
        table("key = []\ncolumns.s = { transform = 'lower(s)' }")
            .check(&[])
            .exits(1)
            .cases("missed", "column"),
        ["s"]
    );
}

#[test]
fn exact_settings_are_sound_on_every_type_of_a_real_server() {
    let work = Work::new();
    let ran = work
        .config(
            &crate::postgres::every_type([1, 2, 0]),
            &crate::postgres::every_type([1, 2, 0]),
            "[tables.t]",
        )
        .check(&[])
        .exits(0);
    assert!(ran.cases("caught", "column").len() > 49);
    work.call(&["testpack", "generate", "--out", "kept"])
        .exits(0);
    assert_eq!(
        work.check(&["kept"]).exits(0).cases("caught", "name"),
        ran.cases("caught", "name")
    );
}

#[test]
fn planted_values_keep_to_each_side_s_type() {
    let with = |column: &str| {
        postgres(&format!(
            "create table t (id int primary key, v {column} not null); insert into t values (1, 'a')"
        ))
    };
    let work = Work::new();
    let check = |source: &str, target: &str| {
        work.config(
            &with(source),
            &with(target),
            "[tables.t]\ncolumns.v.transform = \"left(coalesce(v, ''), 20)\"",
        )
        .check(&[])
    };
    assert!(
        check("varchar(20)", "varchar(20)")
            .exits(0)
            .cases("not_applicable", "kind")
            .contains(&"null-to-empty".to_owned())
    );
    check("varchar(21)", "varchar(20)").exits(1);
}

#[test]
fn a_generated_pack_repeats_for_a_seed_and_replays_to_the_same_outcomes() {
    for config in [
        "orders/broad",
        "nested-reference/reconcile",
        "embedded-children/reconcile",
    ] {
        let (work, config) = (Work::new(), shipped(&format!("testpacks/{config}.toml")));
        for (out, seed) in [("one", "5"), ("same", "5"), ("other", "6")] {
            work.call(&[
                "testpack", "generate", "--config", &config, "--seed", seed, "--out", out,
            ])
            .exits(0);
        }
        let cases = |pack: &str| {
            work.read(&format!("{pack}/pack.toml"))
                .split_once('\n')
                .unwrap()
                .1
                .to_owned()
        };
        assert!(cases("one") == cases("same") && cases("one") != cases("other"));
        let (generated, replayed) = (
            work.check(&["--config", &config, "--seed", "5"]),
            work.check(&["one", "--config", &config]),
        );
        for outcome in ["caught", "accepted", "missed", "false_alarm"] {
            assert_eq!(
                generated.cases(outcome, "name"),
                replayed.cases(outcome, "name"),
                "{}",
                replayed.err
            );
        }
        work.call(&["testpack", "generate", "--config", &config, "--out", "one"])
            .refuses(&["never overwritten"]);
    }
}
