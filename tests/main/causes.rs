//! Findings become a few causes, each with its count and the rows that it strikes.

use serde_json::Value as Json;

use crate::work::{Work, items};

#[derive(Clone)]
struct Order {
    id: u32,
    region: &'static str,
    is_gift: bool,
    cents: u64,
    year: u32,
    memo: String,
    given: String,
    family: String,
}

fn csv(orders: &[Order]) -> String {
    let mut csv = "id,region,is_gift,cents,paid_at,memo,given,family\n".to_owned();
    for Order {
        id,
        region,
        is_gift,
        cents,
        year,
        memo,
        given,
        family,
    } in orders
    {
        csv += &format!(
            "{id},{region},{is_gift},{cents},{year}-0{}-1{} 10:00,{memo},{given},{family}\n",
            1 + id % 9,
            id % 7
        );
    }
    csv
}

/// Random orders, and a copy to which `damage` was done. It gives false for a row that is lost.
fn damaged(count: u32, mut damage: impl FnMut(&mut Order) -> bool) -> (Work, Vec<Order>) {
    let mut random = fastrand::Rng::with_seed(3);
    let order = |id| Order {
        id,
        region: ["eu", "us", "asia"][random.usize(..3)],
        is_gift: random.bool(),
        cents: random.u64(1000..900_000),
        year: random.u32(2020..2026),
        memo: "ab".repeat(random.usize(1..30)),
        given: format!("given{}", random.u32(..)),
        family: format!("family{}", random.u32(..)),
    };
    let source: Vec<Order> = (0..count).map(order).collect();
    let mut target = source.clone();
    target.retain_mut(&mut damage);
    (Work::table(&csv(&source), &csv(&target), ""), source)
}

/// The causes of the table, once their counts are seen to add up.
fn causes(work: &Work, arguments: &[&str]) -> Vec<Json> {
    let table = work.run(arguments).exits(1).table("t");
    let findings: u64 = table["counts"]
        .as_object()
        .unwrap()
        .values()
        .map(|count| count.as_u64().unwrap())
        .sum();
    assert_eq!(
        items(&table["causes"])
            .map(|cause| cause["count"].as_u64().unwrap())
            .sum::<u64>(),
        findings
    );
    items(&table["causes"]).cloned().collect()
}

#[track_caller]
fn strikes_where(expected: &str, rows: u32, damage: impl FnMut(&mut Order) -> bool) {
    let (work, _) = damaged(rows, damage);
    for arguments in [&[][..], &["--no-pairing"]] {
        assert_eq!(causes(&work, arguments)[0]["where"], expected);
    }
}

fn scale_if(is_struck: bool, order: &mut Order) -> bool {
    order.cents *= if is_struck { 100 } else { 1 };
    true
}

#[test]
fn a_cause_is_placed_by_one_or_two_columns() {
    strikes_where("region = 'asia'", 2000, |order| {
        scale_if(order.region == "asia", order)
    });
    strikes_where("region = 'us' AND is_gift = 'true'", 2000, |order| {
        scale_if(order.region == "us" && order.is_gift, order)
    });
    strikes_where("extract(year from paid_at) = 2022", 2000, |order| {
        order.year != 2022
    });
    strikes_where("(id BETWEEN 100 AND 199 OR id >= 1900)", 2000, |order| {
        !(100..200).contains(&order.id) && order.id < 1900
    });
    strikes_where("length(memo) >= 42", 2000, |order| {
        order.memo.truncate(40);
        true
    });
}

#[test]
fn a_few_rows_are_placed_among_many_that_were_dropped() {
    strikes_where("id BETWEEN 20000 AND 20011", 30_000, |order| {
        scale_if((20_000..20_012).contains(&order.id), order)
    });
}

#[test]
fn no_story_is_told_of_random_damage() {
    let mut random = fastrand::Rng::with_seed(9);
    let (work, _) = damaged(3000, |order| {
        if random.u32(..20) == 0 {
            order.cents = random.u64(1000..900_000);
            order.region = ["eu", "us", "asia"][random.usize(..3)];
        }
        random.u32(..50) > 0
    });
    for cause in causes(&work, &[]) {
        assert!(
            cause["kind"] == "unexplained" || cause["kind"] == "row-missing",
            "{cause}"
        );
        assert_eq!(cause["where"], Json::Null, "{cause}");
    }
}

#[test]
fn small_codes_that_are_overwritten_at_random_have_no_offset() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut codes = || {
        (0..500).fold("id,v\n".to_owned(), |csv, id| {
            format!("{csv}{id},{}\n", random.u8(..4))
        })
    };
    let found = causes(&Work::table(&codes(), &codes(), ""), &[]);
    assert_eq!(
        Vec::from_iter(found.iter().map(|cause| &cause["kind"])),
        ["unexplained"]
    );
}

#[test]
fn doubles_are_scaled_as_doubles_are() {
    let csv = |factor: f64| {
        (1..300).fold("id,v\n".to_owned(), |csv, id| {
            format!("{csv}{id},{}\n", f64::from(id) / 100.0 * factor)
        })
    };
    assert_eq!(
        Work::table(&csv(1.0), &csv(100.0), "columns.v.type = 'float'")
            .run(&[])
            .causes("t"),
        ["times-100 v 299"]
    );
}

#[test]
fn no_cause_gives_a_redacted_value_away() {
    let work = Work::table(
        "id,n,pw,mail\n1,123456.12,secret1,ann@x.org\n",
        "id,n,pw,mail\n1,99999.99,ann@x.org,ann@x.org\n",
        "columns.n.redact = true\ncolumns.pw.redact = true",
    );
    let out = work.run(&[]).exits(1).out;
    assert!(
        !out.contains("99999") && !out.contains("column mail"),
        "{out}"
    );
}

#[test]
fn every_cell_is_examined_so_that_a_rare_cause_is_found_beside_a_common_one() {
    let (work, _) = damaged(9000, |order| {
        order.given = match order.id {
            8765 => String::new(),
            8766 => "something else".to_owned(),
            _ => order.given.to_uppercase(),
        };
        true
    });
    assert_eq!(
        work.run(&[]).causes("t"),
        [
            "unexplained given 1",
            "upper-cased given 8998",
            "value-to-null given 1"
        ]
    );
}

#[test]
fn a_value_from_another_column_is_traced_although_that_column_is_sound() {
    let (work, _) = damaged(5000, |order| {
        order.given = order.family.clone();
        true
    });
    let found = causes(&work, &[]);
    assert_eq!(found.len(), 1);
    assert_eq!(
        found[0]["summary"],
        "The target has the value of the column family"
    );
}

#[test]
fn past_the_limit_counts_are_estimated_and_marked_unless_every_finding_is_read() {
    let (work, orders) = damaged(36_000, |order| {
        order.cents *= if order.region == "asia" { 100 } else { 1000 };
        (order.given, order.family) = (order.given.to_uppercase(), order.family.to_uppercase());
        true
    });
    let in_asia = orders.iter().filter(|order| order.region == "asia").count() as u64;
    let smallest = |arguments: &[&str]| causes(&work, arguments).pop().unwrap();
    let estimated = smallest(&[]);
    assert!(
        estimated["count"].as_u64().unwrap().abs_diff(in_asia) < in_asia / 10,
        "{estimated}"
    );
    assert!(
        estimated["sample"].is_u64() && estimated["extent"].as_str().unwrap().contains("a sample")
    );
    assert_eq!(estimated["where"], "region = 'asia'");
    work.call(&["reconcile", "run"]).says("by a sample");
    let counted = smallest(&["--findings", "all.jsonl"]);
    assert_eq!(
        (counted["count"].as_u64(), &counted["sample"]),
        (Some(in_asia), &Json::Null)
    );
}

#[test]
fn a_cause_is_found_in_what_a_convert_makes() {
    let convert =
        "columns.v = { type = 'decimal', agree = { convert = 'v * 0.01', why = 'Cents' } }";
    let table = Work::table(
        "id,v\n1,12345\n2,67891\n",
        "id,v\n1,123.5\n2,678.9\n",
        convert,
    )
    .run(&[])
    .table("t");
    assert_eq!(
        table["causes"][0]["summary"],
        "The number is rounded to 1 place, after the `convert`"
    );
    assert_eq!(table["findings"][0]["expected"], "123.45");
}

#[test]
fn redaction_leaves_the_cause_and_takes_its_values() {
    let (work, _) = damaged(600, |order| {
        order.cents += if order.region == "asia" { 4242 } else { 0 };
        order.id != 77
    });
    let ran = work.run(&["--redact", "--html", "page.html", "--findings", "all.csv"]);
    let cause = &ran.table("t")["causes"][0];
    assert_eq!(
        (&cause["summary"], &cause["where"]),
        (
            &"The target is [redacted] higher".into(),
            &"region = [redacted]".into()
        )
    );
    let all = ran.out + &work.read("page.html") + &work.read("all.csv");
    assert!(!all.contains("4242") && !all.contains("asia") && !all.contains("abab"));
}

#[test]
fn a_column_that_is_not_compared_shows_none_of_its_values() {
    let row = |id: u32, v: &str| {
        format!(
            "{id},{v},{}\n",
            if id.is_multiple_of(3) {
                "SECRET"
            } else {
                "other"
            }
        )
    };
    let source: String = (0..90).map(|id| row(id, "a")).collect();
    let target: String = (0..90)
        .filter(|id| id % 3 > 0)
        .map(|id| row(id, "a"))
        .collect();
    let work = Work::table(
        &format!("id,v,pin\n{source}"),
        &format!("id,v,pin\n{target}"),
        "ignore = ['pin']",
    );
    assert!(!work.run(&[]).exits(1).out.contains("SECRET"));
}

#[test]
fn a_findings_file_has_each_cause_path_and_the_cells_of_a_lost_row() {
    let row = |tier: &str| {
        format!("id,v,w\n1,\"{{\"\"plan\"\": {{\"\"tier\"\": \"\"{tier}\"\"}}}}\",x\n")
    };
    let work = Work::table(
        &(row("gold") + "2,{},\n"),
        &row("tin"),
        "columns.v.type = 'json'",
    );
    work.call(&["reconcile", "run", "--findings", "all.csv"])
        .says("at plan.tier: \"gold\" became \"tin\"");
    let all = work.read("all.csv");
    assert!(all.contains(",\"unexplained\",\"plan.tier\",\n"), "{all}");
    assert!(
        all.contains(r#","row-missing",,"{""v"":""{}"",""w"":null}""#),
        "{all}"
    );
}

#[test]
fn one_mistake_in_many_tables_is_told_once() {
    let work = Work::new();
    for table in 0..30 {
        for (side, hour) in [("a", 10), ("b", 15)] {
            let rows: String = (1..20)
                .map(|id| format!("{id},2026-03-{id:02} {hour}:00:00\n"))
                .collect();
            work.write(&format!("{side}/t{table}.csv"), format!("id,at\n{rows}"));
        }
    }
    let ran = work.call(&[
        "reconcile",
        "run",
        "--source",
        "a",
        "--target",
        "b",
        "--key",
        "id",
    ]);
    assert_eq!(ran.out.matches("5 hours later").count(), 1);
    assert!(ran.out.lines().count() < 35, "{}", ran.out);
}
