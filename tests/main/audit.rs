//! The five gates.

use std::sync::Arc;

use proofload::internals::audit::{GateName, audit};
use proofload::internals::base::{Result, Side, Sides};
use proofload::internals::config::FileFormat;
use proofload::internals::connect::{
    Connection, Content, Counted, Listed, ScanRequest, ServerChecks, Table, TableSource, connect,
    scan_whole,
};
use proofload::internals::engine::Engine;
use proofload::internals::plan::Locations;
use proofload::internals::rows::RowWriter;
use proofload::internals::value::Value;

use crate::servers::{PASSWORD, fresh_name, mongo, postgres};
use crate::work::Work;

const ROWS: &str = "id,v\n1,10.0049\n2,\n";

#[test]
fn settings_are_off_for_records_and_values() {
    let blind =
        "where = \"id <> '2'\"\ncolumns.v = { type = 'decimal', transform = 'round(v, 2)' }";
    let work = Work::table(ROWS, "id,v\n1,10\n", blind);
    work.run(&[]).finds(&[]);
    work.audit(&[]).holds(&["records", "values", "settings"]);
    Work::table("id,old\n1,a\n", "id\n1\n", "ignore = ['old']")
        .audit(&[])
        .holds(&["records", "settings"]);
}

#[test]
fn a_sound_setting_has_its_proof_beside_it() {
    let agreed = "columns.v = { type = 'decimal', transform = 'round(v, 2)', agree = { scale = 2, why = 'cents' } }";
    let table = Work::table(ROWS, "id,v\n1,10\n2,\n", agreed)
        .audit(&[])
        .holds(&[])
        .table("t");
    assert_eq!(
        [
            &table["settings"][0]["caught"]["outcome"],
            &table["settings"][0]["accepted"]["outcome"]
        ],
        ["caught", "accepted"]
    );
    assert_eq!(
        [
            &table["comparison"]["agreements"][0]["why"],
            &table["readings"][0]["text"]
        ],
        ["cents", "type = \"decimal\""]
    );
}

#[test]
fn a_pack_that_fails_or_proves_nothing_holds() {
    for (edits, expect) in [("", "{ key = { id = '1' }, column = 'v' }"), ("", "")] {
        let work = Work::table(ROWS, ROWS, "");
        work.write(
            "p/pack.toml",
            format!("[[case]]\nname = 'x'\ntable = 't'\nedits = [{edits}]\nexpect = [{expect}]"),
        );
        work.audit(&["--pack", "p"]).holds(&["settings"]);
    }
}

#[test]
fn promising_no_row_holds() {
    Work::table(ROWS, ROWS, "agree = { where = \"id = '9'\", why = 'none' }")
        .audit(&[])
        .says("is promised")
        .exits(1);
}

#[test]
fn a_source_file_that_is_left_out_holds_until_it_is_agreed() {
    let work = Work::table(ROWS, ROWS, "");
    work.write("a/forgotten.csv", ROWS)
        .write("a/notes.md", "")
        .audit(&[])
        .holds(&["records"])
        .says("forgotten.csv");
    work.config(
        "a",
        "b",
        "unchecked = { tables = ['forgotten'], why = 'scratch' }\n[tables.t]",
    )
    .audit(&[])
    .holds(&[]);
}

fn one_column(source: &str, target: &str, value: &str, agree: &str) -> crate::work::Ran {
    let with = |column: &str| {
        postgres(&format!(
            "create table t (id int primary key, v {column}); insert into t values (1, '{value}')"
        ))
    };
    let agree = if agree.is_empty() {
        String::new()
    } else {
        format!("columns.v.agree = {{ {agree}, why = 'x' }}")
    };
    Work::new()
        .config(
            &with(source),
            &with(target),
            &format!("[tables.t]\n{agree}"),
        )
        .audit(&[])
}

#[test]
fn a_type_that_drops_silently_holds_until_its_own_advice_is_agreed() {
    for (source, target, value) in [
        ("numeric(12,4)", "int", "1"),
        ("numeric(12,4)[]", "numeric(12,2)[]", "{1}"),
        ("float8", "real", "1"),
        ("bigint", "float8", "1"),
        ("float8", "numeric(20,6)", "1"),
        ("timestamptz", "timestamptz(0)", "2026-01-01"),
        ("timestamp(0)", "date", "2026-01-01"),
    ] {
        let reason = one_column(source, target, value, "")
            .holds(&["types"])
            .json()["gates"][2]["reasons"][0]
            .clone();
        one_column(
            source,
            target,
            value,
            reason
                .as_str()
                .unwrap()
                .rsplit_once("agree ")
                .unwrap()
                .1
                .trim_end_matches('.'),
        )
        .holds(&[]);
    }
    one_column("numeric(12,4)", "numeric(12,2)", "1", "scale = 3").holds(&["types"]);
}

#[test]
fn a_source_with_no_limit_is_judged_by_its_values_and_a_loud_narrowing_is_a_note() {
    one_column("numeric", "numeric(12,2)", "1.25", "").holds(&[]);
    one_column("numeric", "numeric(12,2)", "1.255", "").holds(&["values", "types"]);
    one_column("text", "varchar(5)", "a", "")
        .holds(&[])
        .says("enforces a length");
    one_column("varchar(6)", "varchar(5)", "a", "")
        .holds(&[])
        .says("is shorter");
    one_column("bigint", "int", "1", "")
        .holds(&[])
        .says("smaller range");
}

#[test]
fn bson_dates_drop_microseconds() {
    let source = postgres(
        "create table t (id int primary key, at timestamptz); insert into t values (1, 'epoch')",
    );
    let target = mongo(&[(
        "t",
        vec![mongodb::bson::doc! { "_id": 1, "at": mongodb::bson::DateTime::from_millis(0) }],
    )]);
    Work::new()
        .config(&source, &target, "[tables.t]")
        .audit(&[])
        .holds(&["types"]);
    Work::new()
        .config(
            &source,
            &target,
            "[tables.t]\n[types.timestamp]\nagree = { precision = 'millisecond', why = 'BSON' }",
        )
        .audit(&[])
        .holds(&[]);
}

#[test]
fn a_sequence_that_is_behind_holds_and_lost_constraints_are_noted() {
    let source = postgres(
        "create table t (id int primary key, v int not null unique references t); insert into t values (7, 7)",
    );
    let against = |id: &str, more: &str| {
        postgres(&format!(
            "create table t (id {id}, v int); insert into t values (7, 7); {more}"
        ))
    };
    let audit = |target: &str| Work::new().config(&source, target, "[tables.t]").audit(&[]);
    for id in ["serial", "int generated by default as identity"] {
        audit(&against(id, "select setval('t_id_seq', 7, false)"))
            .holds(&["types"])
            .says("t_id_seq gives 7 next");
    }
    let ran = audit(&against("serial", "select setval('t_id_seq', 7)")).holds(&[]);
    [
        "primary key (id)",
        "unique constraint (v)",
        "foreign key (v) to public.t",
        "NOT NULL on v",
    ]
    .into_iter()
    .fold(ran, |ran, lost| ran.says(lost));
    let role = fresh_name();
    let unreadable = against(
        "serial",
        &format!("create role {role} login password '{PASSWORD}'; grant select on t to {role}"),
    );
    audit(&unreadable.replace("//postgres:", &format!("//{role}:")))
        .holds(&["types"])
        .says("Grant SELECT");
}

#[test]
fn every_type_comes_back_unchanged_through_real_connections() {
    let url = || crate::postgres::every_type([1, 2, 0]);
    Work::new()
        .config(&url(), &url(), "[tables.t]")
        .audit(&[])
        .holds(&[]);
    let url = || {
        mongo(&[(
            "t",
            [
                crate::mongodb::of_every_type(true),
                vec![mongodb::bson::doc! { "_id": -1, "a.b": [{ "c": 1 }], "d": { "$e": 1 } }],
            ]
            .concat(),
        )])
    };
    Work::new()
        .config(&url(), &url(), "[tables.t]")
        .audit(&[])
        .holds(&[]);
    crate::mongodb::libraries("", "").audit(&[]).holds(&[]);
}

/// A real connection whose reader loses something. On both sides alike, the comparison cannot
/// notice.
struct Lossy<T>(T, fn(Value) -> Option<Value>);

impl Connection for Lossy<Arc<dyn Connection>> {
    fn label(&self) -> String {
        self.0.label()
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        self.0.tables()
    }

    fn inventory(&self) -> Result<Vec<proofload::internals::connect::Object>> {
        Ok(self.tables()?.into_iter().map(Into::into).collect())
    }

    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>> {
        let real = self.0.open(name, format)?.unwrap();
        let table = Table::new(
            real.label.clone(),
            real.identity.clone(),
            Content::Rows(Box::new(Lossy(real.clone(), self.1))),
        );
        Ok(Some(Arc::new(Table {
            name: real.name.clone(),
            columns: real.columns.clone(),
            ..table
        })))
    }
}

impl TableSource for Lossy<Arc<Table>> {
    fn scan(&self, _: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        scan_whole(self.0.source().unwrap(), self.0.columns.len(), |row| {
            let damaged: Option<Vec<Value>> = row.to_values().into_iter().map(self.1).collect();
            damaged.map_or(Ok(()), |row| out.row(&row))
        })
    }

    fn server_checks(&self) -> Option<&dyn ServerChecks> {
        Some(self)
    }
}

impl ServerChecks for Lossy<Arc<Table>> {
    fn counts(&self, columns: &[usize]) -> Result<Counted> {
        self.0
            .source()
            .unwrap()
            .server_checks()
            .unwrap()
            .counts(columns)
    }

    fn echo(&self, pick: usize, values: &[Value], out: &mut RowWriter) -> Result<Vec<Value>> {
        let damaged: Vec<Value> = values
            .iter()
            .map(|value| self.1(value.clone()).unwrap_or(value.clone()))
            .collect();
        self.0
            .source()
            .unwrap()
            .server_checks()
            .unwrap()
            .echo(pick, &damaged, out)
            .map(|_| values.to_vec())
    }
}

#[test]
fn each_half_of_the_connection_gate_can_fail() {
    let reasons = |damage: fn(Value) -> Option<Value>| {
        let url = || {
            postgres(
                "create table t (id int, v text); insert into t values (1, 'plain'), (2, 'unreadable')",
            )
        };
        let config = crate::memory::config(&format!(
            "source = '{}'\ntarget = '{}'\n[tables.t]",
            url(),
            url()
        ));
        let connections = Sides::new(|side: Side| {
            Arc::new(Lossy(connect(&config, side).unwrap(), damage)) as Arc<dyn Connection>
        });
        let result = audit(
            &Engine::start(Default::default()).unwrap(),
            &Locations::with_connections(&config, connections),
            &[],
            0,
            None,
            &mut |_: &str, _: &_| Ok(()),
        )
        .unwrap();
        assert!(
            result
                .gates
                .iter()
                .all(|gate| gate.reasons.is_empty() || gate.name == GateName::Connection)
        );
        result.gates[GateName::Connection as usize]
            .reasons
            .iter()
            .map(|reason| format!("{reason}\n"))
            .collect::<String>()
    };
    assert_eq!(reasons(Some), "");
    let trimmed = reasons(|value| {
        Some(if let Value::Text(text) = &value {
            Value::text(text.trim())
        } else {
            value
        })
    });
    assert!(
        trimmed.contains("changes values of text: \" a \" came back as \"a\"")
            && !trimmed.contains("counts"),
        "{trimmed}"
    );
    let nulled = reasons(|value| {
        Some(if value == Value::text("unreadable") {
            Value::Null
        } else {
            value
        })
    });
    assert!(
        nulled.contains("counts 2 values of v") && !nulled.contains("changes"),
        "{nulled}"
    );
    assert!(
        reasons(|value| (value != Value::text("unreadable")).then_some(value))
            .contains("counts 2 rows")
    );
}
