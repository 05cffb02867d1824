//! `reconcile import`

use serde_json::{Value as Json, json};

use crate::servers::postgres;
use crate::work::{Ran, Work, shipped};

fn import(work: &Work, tool: &str, file: &str, source: &str, target: &str) -> Ran {
    work.write("theirs", file).call(&[
        "reconcile",
        "import",
        tool,
        "theirs",
        "--source",
        source,
        "--target",
        target,
    ])
}

/// Imports a Lakebridge config for the table `t`, joined on `id`.
fn lakebridge(source: &str, target: &str, mut table: Json) -> (Work, Ran) {
    let work = Work::new();
    work.write("a/t.csv", source).write("b/t.csv", target);
    (
        table["source_name"],
        table["target_name"],
        table["join_columns"],
    ) = (json!("t"), json!("t"), json!(["id"]));
    let ran = import(
        &work,
        "lakebridge",
        &json!({"version": 2, "tables": [table]}).to_string(),
        "a",
        "b",
    );
    (work, ran)
}

fn lakebridge_run(source: &str, target: &str, table: Json) -> Ran {
    let (work, ran) = lakebridge(source, target, table);
    ran.exits(0);
    work.run(&[])
}

#[test]
fn the_six_orders_score_as_in_lakebridge() {
    let broad = [
        ("amount", "round(amount, 2)"),
        ("event_time", "date_format(event_time, 'yyyy-MM-dd')"),
        ("note", "nvl(note, '')"),
    ];
    for (transformations, missed) in [(&broad[..], 3), (&[], 0)] {
        let transformations: Vec<_> = transformations
            .iter()
            .map(|(name, sql)| json!({"column_name": name, "source": sql, "target": sql}))
            .collect();
        let table = json!({"source_name": "orders", "target_name": "orders", "join_columns": ["order_id"], "transformations": transformations});
        let (work, file) = (
            Work::new(),
            json!({"source_schema": "old", "target_schema": "new", "tables": [table]}),
        );
        for (side, name) in [("a", "source"), ("b", "target")] {
            work.write(
                &format!("{side}/orders.csv"),
                std::fs::read(shipped(&format!("fixtures/orders/{name}.csv"))).unwrap(),
            );
        }
        import(&work, "lakebridge", &file.to_string(), "a", "b").exits(0);
        let check = work.check(&[&shipped("testpacks/orders")]);
        assert_eq!(
            (
                check.cases("missed", "name").len(),
                check.cases("accepted", "name").len()
            ),
            (missed, 3)
        );
    }
}

#[test]
fn lakebridge_trims_and_marks_null_unless_a_transformation_replaces_that() {
    let (source, target) = ("id,v\n1,a\n2,\n3,b\n", "id,v\n1, a \n2,_null_recon_\n3,B\n");
    assert_eq!(
        lakebridge_run(source, target, json!({}))
            .finds(&["value 3 v"])
            .table("t")["hidden"],
        2
    );
    let upper = json!({"transformations": [{"column_name": "v", "source": "upper(v)", "target": "upper(`v`)"}]});
    lakebridge_run(source, target, upper).finds(&["value 1 v", "value 2 v"]);
}

#[test]
fn a_lakebridge_threshold_reads_null_as_zero_and_may_be_uneven() {
    let bounds = json!({"column_thresholds": [{"column_name": "v", "lower_bound": "-1", "upper_bound": "3", "type": "int"}]});
    lakebridge_run(
        "id,v\n1,10\n2,10\n3,10\n4,10\n5,\n",
        "id,v\n1,11\n2,12\n3,7\n4,6\n5,0\n",
        bounds,
    )
    .finds(&["value 2 v", "value 4 v"]);
    let allowed = json!({"table_thresholds": [{"lower_bound": "0%", "upper_bound": "50%", "model": "mismatch"}]});
    lakebridge_run("id,v\n1,a\n2,b\n", "id,v\n1,a\n2,c\n", allowed)
        .exits(0)
        .notes(&["allow_differences = 1"]);
}

#[test]
fn lakebridge_columns_and_filters_carry_over() {
    let table = json!({
        "column_mapping": [{"source_name": "v", "target_name": "w"}], "drop_columns": ["loaded"],
        "filters": {"source": "v <> \"draft\"", "target": "w <> 'draft'"}, "sampling_options": {"method": "random"},
    });
    lakebridge_run(
        "id,v,loaded\n1,a,x\n2,draft,x\n3,b,x\n",
        "id,w,loaded\n1,a,y\n3,c,y\n",
        table,
    )
    .finds(&["value 3 v"]);
}

#[test]
fn what_lakebridge_does_and_proofload_cannot_is_named() {
    let unknown =
        json!({"transformations": [{"column_name": "v", "source": "soundex(v)", "target": "v"}]});
    for (table, named) in [
        (unknown, "soundex"),
        (json!({"later_option": 1}), "later_option"),
        (json!({"drop_columns": ["w"]}), "`w`"),
    ] {
        let (work, ran) = lakebridge("id,v\n1,a\n", "id,v\n1,a\n", table);
        ran.refuses(&[named]);
        assert!(!work.path("reconcile.toml").exists());
    }
}

fn mongopg(fields: &str, target: &str) -> (Work, Ran) {
    let work = Work::new();
    work.write("a/t.jsonl", r#"{"_id": "k", "v": "10.0049", "state": "A"}"#)
        .write("b/t.csv", target);
    let mapping = format!(
        "entities:\n  t: {{source: t, target: t, id_strategy: {{type: passthrough, source_field: _id}}, fields: {{{fields}}}}}"
    );
    let ran = import(&work, "mongopg", &mapping, "a", "b");
    (work, ran)
}

#[test]
fn mongopg_choices_are_agreed_and_its_losses_are_not() {
    let fields = r#"v: {target: v, transform: "truncate:5"}, state: {target: state, transform: 'enum:{"A": "active"}'}"#;
    let (work, _) = mongopg(fields, "id,v,state\nk,10.00,active\n");
    work.run(&[]).finds(&["value k v"]).says("theirs, t: enum");
    mongopg("v: {target: v, transform: rot13}", "id,v\nk,1\n")
        .1
        .refuses(&["rot13"]);
    mongopg("v: {target: v, later_option: 1}", "id,v\nk,1\n")
        .1
        .refuses(&["later_option"]);
}

const SHOP: &str = "
    create table countries (code text primary key, name text);
    create table customers (id int primary key, full_name text, secret text, country text references countries);
    create table profiles (customer_id int primary key references customers, bio text);
    create table orders (id int primary key, customer_id int references customers, note text);
    insert into countries values ('NZ', 'New Zealand');
    insert into customers values (1, 'One', 'x', 'NZ'), (2, 'Two', 'y', null);
    insert into profiles values (1, 'hello');
    insert into orders values (10, 1, 'gift'), (11, 1, null), (12, 2, 'late')";
const CUSTOMERS: &str = r#"
{"_id": {"$oid": "66aa00000000000000000001"}, "id": 1, "fullName": "One", "bio": "hello", "country": {"code": "NZ", "name": "New Zealand"}, "orders": [{"id": 10, "note": "gift"}, {"id": 11}]}
{"_id": {"$oid": "66aa00000000000000000002"}, "id": 2, "fullName": "Two", "orders": [{"id": 12, "note": "late"}]}"#;

/// A Relational Migrator project with an array, an embedded document and one that is merged into
/// its parent.
fn project() -> Json {
    let mapping = |table: &str, kind: &str, path: &str, fields: &[(&str, &str)]| {
        let field = |(place, (column, name)): (usize, &(&str, &str))| {
            let source = json!({"name": column, "databaseSpecificType": if *name == "_id" { "NONE" } else { "text" }, "isPrimaryKey": place == 0});
            let target = json!({"name": name.trim_start_matches('-'), "included": !name.starts_with('-'), "isNullExcluded": true});
            (
                column.to_string(),
                json!({"source": source, "target": target}),
            )
        };
        let fields: serde_json::Map<_, _> = fields.iter().enumerate().map(field).collect();
        json!({"settings": {"type": kind, "embeddedPath": path}, "fields": fields, "collectionId": "c", "table": format!("shop.public.{table}")})
    };
    let customer = [
        ("id", "id"),
        ("_id", "_id"),
        ("full_name", "fullName"),
        ("secret", "-secret"),
        ("country", "-countryCode"),
    ];
    json!({"version": "1.2.0", "project": {"content": {
        "collections": {"c": {"name": "customers"}},
        "mappings": {
            "root": mapping("customers", "NEW_DOCUMENT", "", &customer),
            "array": mapping("orders", "EMBEDDED_DOCUMENT_ARRAY", "orders", &[("id", "id"), ("customer_id", "-customerId"), ("note", "note")]),
            "copy": mapping("countries", "EMBEDDED_DOCUMENT", "country", &[("code", "code"), ("name", "name")]),
            "merged": mapping("profiles", "EMBEDDED_DOCUMENT", "", &[("customer_id", "-customerId"), ("bio", "bio")]),
        },
        "relationships": {"mappings": {"root": {"children": ["array", "copy", "merged"]}}},
    }}})
}

#[test]
fn a_relational_migrator_project_checks_every_embedded_row() {
    let work = Work::new().with("PGPASSWORD", crate::servers::PASSWORD);
    work.write("b/customers.jsonl", CUSTOMERS);
    import(
        &work,
        "relmig",
        &project().to_string(),
        &postgres(SHOP),
        "b",
    )
    .exits(0);
    let with = |documents: String| work.write("b/customers.jsonl", documents).run(&[]);
    with(CUSTOMERS.to_owned()).finds(&[]);
    with(CUSTOMERS.replace(r#"{"id": 11}"#, r#"{"id": 11, "note": "kept"}"#))
        .finds(&["value 11 note"]);
    with(CUSTOMERS.replace(r#"{"id": 11}"#, r#"{"id": 11}, {"id": 11}"#)).finds(&["duplicate 11"]);
    let moved = CUSTOMERS
        .replace(r#", {"id": 11}"#, "")
        .replace(r#"[{"id": 12"#, r#"[{"id": 11}, {"id": 12"#);
    with(moved).finds(&["value 11 customer_id"]);
    with(CUSTOMERS.replace("New Zealand", "Old Zealand")).finds(&["value 1 name"]);
    with(CUSTOMERS.replace("hello", "stale")).finds(&["value 1 bio"]);
}

#[test]
fn a_relational_migrator_option_that_no_real_file_shows_is_named() {
    let (work, mut project) = (Work::new(), project());
    project["project"]["content"]["mappings"]["array"]["settings"]["primitive"] = json!(true);
    work.write("b/customers.jsonl", CUSTOMERS);
    import(&work, "relmig", &project.to_string(), &postgres(SHOP), "b").refuses(&["primitive"]);
}
