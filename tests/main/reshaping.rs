//! Migrations that derive, split, filter by a parent, or denormalise. Merging has its own file.

use crate::servers::postgres;
use crate::work::Work;

const NAMES: &str = "id,given,family\n1,Ann,Lee\n2,Bo,Kim\n3,Ann Lee,\"\"\n";
const DERIVED: &str =
    "columns.name.agree = { derive = \"trim(given || ' ' || family)\", why = 'One field' }";

#[test]
fn a_derived_column_is_compared_and_its_merges_are_counted() {
    let work = Work::table(NAMES, "id,name\n1,Ann Lee\n2,Bo Kim\n3,Ann Lee\n", DERIVED);
    let table = work.run(&[]).finds(&[]).table("t");
    assert_eq!(table["excused"][0]["term"], "derive");
    assert_eq!(table["excused"][0]["merged"], 2);
    work.call(&["reconcile", "run"])
        .says("may lose information");
    work.audit(&[]).holds(&[]);
    let caught = work.check(&[]).exits(0).cases("caught", "column");
    for column in ["name", "given", "family"] {
        assert!(caught.contains(&column.to_owned()), "{caught:?}");
    }

    work.write("b/t.csv", "id,name\n1,Ann Lee\n2,Bo Kin\n3,\n");
    let table = work
        .run(&[])
        .finds(&["value 2 name", "value 3 name"])
        .table("t");
    assert_eq!(table["findings"][0]["expected"], "Bo Kim");
}

#[test]
fn only_what_a_derive_really_reads_needs_no_partner() {
    let config = "columns.name.agree = { derive = \"given || ' family'\", why = 'x' }";
    Work::table(
        "id,given,family\n1,Ann,Lee\n",
        "id,name\n1,Ann family\n",
        config,
    )
    .run(&[])
    .finds(&["schema family"]);
    Work::table(
        "id,given,name\n1,Ann,x\n",
        "id,name\n1,Ann family\n",
        config,
    )
    .run(&[])
    .refuses(&["does not read the source's own column"]);
}

#[test]
fn a_derive_may_lose_what_a_convert_may_not() {
    let run = |term: &str| {
        let config = format!("columns.v.agree = {{ {term} = 'lower(v)', why = 'x' }}");
        Work::table("id,v\n1,A\n2,a\n", "id,v\n1,a\n2,a\n", &config).audit(&[])
    };
    run("convert").holds(&["settings"]);
    run("derive").holds(&[]);
}

#[test]
fn a_key_can_be_derived() {
    let config = "columns.id.agree = { derive = \"region || '-' || n\", why = 'x' }";
    let work = Work::table(
        "region,n,v\neu,1,a\nus,1,b\n",
        "id,v\neu-1,a\nus-1,b\n",
        config,
    );
    work.audit(&[]).holds(&[]);
    assert!(
        work.check(&[])
            .cases("caught", "column")
            .contains(&"v".to_owned())
    );
    work.write("b/t.csv", "id,v\neu-1,x\n");
    work.run(&[]).finds(&["missing us-1", "value eu-1 v"]);
}

#[test]
fn a_derive_reads_typed_columns_and_paths() {
    let source = postgres(
        "create table t (id int primary key, net numeric(8,2), tax numeric(8,2));
         insert into t values (1, 10, 1.9), (2, null, 1)",
    );
    let target = postgres(
        "create table t (id int primary key, total numeric(9,2));
         insert into t values (1, 11.9), (2, null)",
    );
    let work = Work::new();
    let config = "[tables.t]\ncolumns.total.agree = { derive = 'net + tax', why = 'x' }";
    work.config(&source, &target, config).audit(&[]).holds(&[]);

    work.write(
        "a/t.jsonl",
        "{\"_id\": 1, \"n\": {\"given\": \"A\", \"family\": \"B\"}}\n",
    );
    work.write("b/t.csv", "id,name\n1,A B\n");
    let config = r#"[tables.t]
        columns.name.agree = { derive = '"n.given" || chr(32) || "n.family"', why = 'x' }"#;
    work.config("a", "b", config).audit(&[]).holds(&[]);
}

fn split(contacts: &str, more: &str) -> Work {
    let work = Work::new();
    work.write(
        "a/people.csv",
        "id,name,phone,fax\n1,Ann,555,556\n2,Bo,557,\n",
    )
    .write("b/names.csv", "id,name\n1,Ann\n2,Bo\n")
    .write("b/contacts.csv", contacts);
    let section = "source = 'people'\nsplit = true";
    work.config(
        "a",
        "b",
        &format!("[tables.names]\n{section}\nkey = ['id']\n[tables.contacts]\n{section}\n{more}"),
    );
    work
}

#[test]
fn each_column_of_a_split_table_needs_one_partner() {
    let work = split("id,phone,fax\n1,555,556\n2,557,\n", "key = ['id']");
    work.audit(&[]).holds(&[]);
    work.run(&["--table", "names"]).finds(&[]);
    work.write("b/contacts.csv", "id,phone\n1,555\n2,558\n");
    work.run(&[])
        .finds(&["schema fax", "schema fax", "value 2 phone"]);
    work.run(&["--table", "names"]).finds(&["schema fax"]);
}

#[test]
fn the_parts_of_a_split_table_have_to_be_tied_together() {
    let contacts = "phone,fax\n555,556\n557,\n";
    split(contacts, "key = []")
        .run(&[])
        .refuses(&["needs a `key`"]);
    split(contacts, "key = ['phone']").run(&[]).exits(1);
}

const TENANTS: &str = "
    create table customers (id int primary key, tenant int);
    create table orders (id int primary key, customer int references customers);
    create table lines (id int primary key, \"order\" int references orders, v text);
    insert into customers values (1, 1), (2, 2);
    insert into orders values (1, 1), (2, 2), (3, null);
    insert into lines values (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c');";
const ONE_TENANT: &str = "
    delete from lines where id = 2; delete from orders where id = 2; delete from customers where id = 2;";

fn following(others: &str, damage: &str) -> Work {
    let work = Work::new();
    work.config(
        &postgres(TENANTS),
        &postgres(&format!(
            "{TENANTS} set session_replication_role = replica; {damage}"
        )),
        &format!(
            "[tables.customers]\nagree = {{ where = 'tenant = 1', {others} why = 'x' }}
             [tables.orders]\nagree = {{ follows = 'customers', {others} why = 'x' }}
             [tables.lines]\nagree = {{ follows = 'orders', {others} why = 'x' }}"
        ),
    );
    work
}

#[test]
fn children_and_theirs_are_promised_with_their_parents() {
    let absent = "others = 'absent',";
    let work = following(absent, ONE_TENANT);
    work.audit(&[]).holds(&[]);
    assert_eq!(work.run(&[]).excused("lines"), ["follows 1"]);
    work.run(&["--table", "lines"]).finds(&[]);
    assert!(
        work.check(&[])
            .cases("caught", "kind")
            .contains(&"filtered-row".to_owned())
    );

    // A row with no parent is promised, and one of another tenant has to be gone.
    let damage = format!("{ONE_TENANT} delete from lines; insert into lines values (2, 2, 'b')");
    let work = following(absent, &damage);
    work.run(&[]).finds(&["extra 2", "missing 1", "missing 3"]);
    work.run(&["--recheck", "1", "--recheck-pause", "0"])
        .finds(&["extra 2", "missing 1", "missing 3"]);

    following("", "").audit(&[]).holds(&["records"]);
    let changed = "update lines set v = 'x' where id = 2";
    following("others = 'unchecked',", changed)
        .audit(&[])
        .holds(&[]);
}

#[test]
fn follows_needs_to_know_the_way_to_the_parent() {
    let work = Work::new();
    for side in ["a", "b"] {
        work.write(&format!("{side}/p.csv"), "id,keep\n1,y\n2,n\n");
    }
    work.write("a/c.csv", "id,p\n1,1\n2,2\n3,9\n")
        .write("b/c.csv", "id,p\n1,1\n");
    let with = |terms: &str, parent: &str| {
        let config = format!(
            "[tables.p]\nkey = ['id']\nagree = {{ where = \"keep = 'y'\", {parent} why = 'x' }}
             [tables.c]\nkey = ['id']\nagree = {{ {terms}, why = 'x' }}"
        );
        work.config("a", "b", &config).run(&[])
    };
    with("follows = 'p', by = ['p']", "").finds(&["missing 3"]);
    with("follows = 'p'", "").refuses(&["no foreign key to p", "by = "]);
    with("follows = 'q'", "").refuses(&["no section `q`"]);
    with("follows = 'p', by = ['id', 'p']", "").refuses(&["one column for each"]);
    with("follows = 'p', by = ['p']", "follows = 'c', by = ['id'],").refuses(&["back to itself"]);
}

fn denormalised(target: &str, columns: &str) -> Work {
    let config = format!("{columns}\n[tables.cities]\nagree = {{ unchecked = true, why = 'x' }}");
    let work = Work::table("id,city_id\n1,1\n2,2\n3,3\n4,4\n", target, &config);
    work.write(
        "a/cities.csv",
        "id,name,land\n1,Paris,FR\n2,Paris,US\n3,Oslo,NO\n4,Bonn,DE\n",
    );
    work
}

fn taking(column: &str) -> String {
    format!(
        "columns.{column}.source = 'city_id'
         columns.{column}.source_lookup = {{ from = 'cities', match = 'id', take = '{column}' }}\n"
    )
}

#[test]
fn a_take_that_repeats_needs_an_agreement() {
    let target = "id,name\n1,Paris\n2,Paris\n3,Oslo\n4,Bonn\n";
    denormalised(target, &taking("name"))
        .run(&[])
        .refuses(&["take_repeats = true"]);
    let agreed = taking("name") + "columns.name.agree = { take_repeats = true, why = 'x' }";
    let work = denormalised(target, &agreed);
    assert_eq!(
        work.run(&[]).finds(&[]).excused("t"),
        ["take_repeats name 2"]
    );
    work.audit(&[]).holds(&[]);
    work.write("b/t.csv", target.replace("2,Paris", "2,Oslo"));
    work.run(&[]).finds(&["value 2 name"]);
}

#[test]
fn takes_that_together_tell_rows_apart_need_none() {
    let target = "id,name,land\n1,Paris,FR\n2,Paris,US\n3,Oslo,NO\n4,Bonn,DE\n";
    let both = taking("name") + &taking("land");
    denormalised(target, &both).audit(&[]).holds(&[]);
    let one_ignored = format!("ignore = ['land']\n{both}");
    denormalised(target, &one_ignored)
        .run(&[])
        .refuses(&["`take` repeats"]);
}

#[test]
fn extended_json_is_read_in_json_and_in_text() {
    let document =
        r#"{"_id":1,"born":{"$date":{"$numberLong":"-86400000"}},"n":[{"$numberLong":"5"}]}"#;
    for column_type in ["jsonb", "text"] {
        let work = Work::new();
        work.write("a/t.json", document);
        let with = |stored: &str| {
            let target = postgres(&format!(
                "create table t (id int primary key, doc {column_type}); insert into t values (1, '{stored}')"
            ));
            let config = "[tables.t]\ncolumns._id.target = 'id'
                columns.doc = { source = '@', type = 'json', target_format = 'extended' }";
            work.config("a", &target, config)
        };
        with(document).audit(&[]).holds(&[]);
        for (right, wrong) in [
            ("86400000", "86400001"),
            ("\"5\"", "\"x\""),
            ("$date", "$data"),
        ] {
            with(&document.replace(right, wrong))
                .run(&[])
                .finds(&["value 1 doc"]);
        }
    }
}

#[test]
fn no_derive_and_no_document_unties_a_split_table() {
    // The section whose name sorts first is keyed by `id`.
    let work = split("id,phone,fax\n1,555,556\n2,557,\n", "key = ['id']");
    let sharded = "key = ['name']\ncolumns.shard.agree = { derive = 'length(id)', why = 'x' }";
    work.write("b/names.csv", "name,shard\nAnn,1\nBo,1\n");
    work.write(
        "reconcile.toml",
        work.read("reconcile.toml")
            .replacen("key = ['id']", sharded, 1),
    )
    .run(&[])
    .refuses(&["names needs a partner for `id`"]);

    let work = Work::new();
    let section = "source = 'p'\nsplit = true";
    work.write("a/p.jsonl", r#"{"_id": 1, "name": "A", "phone": 5}"#)
        .write("b/a.jsonl", r#"{"_id": 1, "name": "A"}"#)
        .write("b/b.jsonl", r#"{"phone": 5}"#);
    let config =
        format!("[tables.a]\n{section}\nkey = ['_id']\n[tables.b]\n{section}\nkey = ['phone']");
    work.config("a", "b", &config)
        .run(&[])
        .refuses(&["b needs a partner for `_id`"]);
    work.write("b/b.jsonl", r#"{"_id": 1, "phone": 5}"#);
    work.run(&[]).finds(&[]);
}

#[test]
fn a_derive_may_use_up_an_object_between_documents() {
    let work = Work::new();
    let derive = r#"derive = '''"name.given" || "name.family"'''"#;
    work.write(
        "a/t.jsonl",
        r#"{"_id": 1, "name": {"given": "A", "family": "B"}}"#,
    )
    .write("b/t.jsonl", r#"{"_id": 1, "full": "AB"}"#)
    .config(
        "a",
        "b",
        &format!("[tables.t]\ncolumns.full.agree = {{ {derive}, why = 'x' }}"),
    );
    work.run(&[]).finds(&[]);
    let source = r#"{"_id": 1, "name": {"given": "A", "family": "B", "title": "Dr"}}"#;
    work.write("a/t.jsonl", source).run(&[]).exits(1);
}

#[test]
fn another_shops_child_does_not_stand_in_for_a_lost_one() {
    let work = Work::new();
    work.write("a/p.csv", "id\n1\n")
        .write("a/c.csv", "id,p\n1,1\n")
        .write("b/p.csv", "region,id\neu,1\nus,1\n")
        .write("b/c.csv", "region,id,p\nus,1,1\n");
    let with = |terms: &str| {
        let config = format!(
            "ignore = ['region']
             [tables.p]\nkey = ['id']
             agree = {{ where = \"region = 'eu'\", others = 'unchecked', why = 'x' }}
             [tables.c]\nkey = ['id']
             agree = {{ follows = 'p', by = ['p'], {terms} others = 'unchecked', why = 'x' }}"
        );
        work.config("a", "b", &config).run(&[])
    };
    let own = "where = \"region = 'eu'\",";
    with("").refuses(&["whose children are whose", "a `where` too"]);
    for too_wide in ["region is not null", "region = 'us'", "id <> ''"] {
        with(&format!("where = \"{too_wide}\",")).refuses(&["whose children are whose"]);
    }
    with(own).finds(&["missing 1"]);
    work.write("b/c.csv", "region,id,p\nus,1,1\neu,1,1\nus,2,1\n");
    with(own).finds(&[]);
}

#[test]
fn a_child_has_to_pick_by_every_column_that_its_parent_does() {
    let work = Work::new();
    work.write("a/p.csv", "id,active\n1,y\n")
        .write("a/c.csv", "id,p,active\n1,1,y\n")
        .write("b/p.csv", "region,id,active\neu,1,y\nus,1,n\n")
        .write("b/c.csv", "region,id,p,active\nus,1,1,y\n");
    let config = "ignore = ['region']
        [tables.p]\nkey = ['id']
        agree = { where = \"region = 'eu' and active = 'y'\", others = 'unchecked', why = 'x' }
        [tables.c]\nkey = ['id']
        agree = { follows = 'p', by = ['p'], where = \"active = 'y'\", others = 'unchecked', why = 'x' }";
    work.config("a", "b", config)
        .run(&[])
        .refuses(&["whose children are whose"]);
}

#[test]
fn a_take_under_its_types_agreement_tells_no_rows_apart() {
    let target = "id,name,land\n1,Paris,FR\n2,Paris,US\n3,Oslo,NO\n4,Bonn,DE\n";
    let loose = "[types.text]\nagree = { ignore_case = true, why = 'x' }";
    denormalised(target, &(taking("name") + &taking("land") + loose))
        .run(&[])
        .refuses(&["`take` repeats"]);
}

#[test]
fn a_pattern_to_ignore_spares_a_primary_key_that_pairs_the_rows() {
    let with = |rows: &str| {
        postgres(&format!(
            "create table t (_id int primary key, _loaded int, v text); insert into t values {rows}"
        ))
    };
    let (source, target) = (
        with("(1, 0, 'a'), (2, 0, 'b')"),
        with("(2, 7, 'a'), (1, 7, 'b')"),
    );
    Work::new()
        .config(&source, &target, "ignore = ['_*']")
        .run(&[])
        .finds(&["value 1 v", "value 2 v"]);
}
