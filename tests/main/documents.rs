//! Paths, lookups and files of documents.

use crate::work::{Ran, Work};

fn between(source: &str, target: &str, body: &str) -> Ran {
    let name = |side: &str, content: &str| {
        format!(
            "{side}.{}",
            if content.starts_with(['{', '[']) {
                "json"
            } else {
                "csv"
            }
        )
    };
    let (work, names) = (Work::new(), [name("a", source), name("b", target)]);
    work.write(&names[0], source)
        .write(&names[1], target)
        .config(&names[0], &names[1], &format!("[tables.t]\n{body}"))
        .run(&[])
}

#[test]
fn arrays_lines_and_pretty_documents_read_alike() {
    let canonical = r#"{"_id":{"$numberInt":"1"},"at":{"$date":{"$numberLong":"1000"}},"n":{"$numberDouble":"0.1"},"long":{"$numberLong":"9007199254740993"}}"#;
    let relaxed = "{\n  \"_id\": 1,\n  \"at\": {\"$date\": \"1970-01-01T00:00:01Z\"},\n  \"n\": 0.1,\n  \"long\": 9007199254740993\n}\n";
    between(canonical, relaxed, "").finds(&[]);
    between(
        &format!("[{canonical}]"),
        &relaxed.replace("993", "992"),
        "",
    )
    .finds(&["value 1 long"]);
}

#[test]
fn a_broken_file_gives_the_document_s_place() {
    let deep = format!("{{\"a\":{}1{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for (file, words) in [
        ("{\"_id\":1}\n{\"_id\":2", "line 2"),
        ("[{\"_id\":1},{\"_id\":2}", "cut short"),
        ("[{\"_id\":1},7]", "document 2"),
        ("[{\"_id\":1}] []", "trailing"),
        (
            "{\"_id\":1}\n{\"_id\":{\"$oid\":\"xyz\"}}",
            "line 2: the Extended JSON for `$oid`",
        ),
        ("{\"_id\":1,\"a\":1,\"a\":2}", "twice"),
        (&deep, "limit of 128"),
    ] {
        between("{\"_id\":1}", file, "").refuses(&["b.json", words]);
    }
}

#[test]
fn between_documents_shape_and_absence_count() {
    let source = "{\"_id\":1,\"a\":{}}\n{\"_id\":2,\"a\":{\"x\":1}}\n{\"_id\":3,\"a\":null}\n{\"_id\":4,\"a\":5}\n{\"_id\":5,\"l\":[{\"x\":null}]}\n{\"_id\":6,\"gone\":1}";
    let target = "{\"_id\":1}\n{\"_id\":2}\n{\"_id\":3}\n{\"_id\":4,\"a\":{}}\n{\"_id\":5,\"l\":[{}]}\n{\"_id\":6}";
    between(source, target, "").finds(&[
        "value 1 a",
        "value 2 a.x",
        "value 3 a",
        "value 4 a",
        "value 5 l",
        "value 6 gone",
    ]);
}

#[test]
fn a_compound_or_mixed_id_is_a_key() {
    let documents = |v: u8| {
        format!(
            "{{\"_id\":{{\"a\":1}},\"v\":{v}}}\n{{\"_id\":{{\"a\":2}},\"v\":0}}\n{{\"_id\":7,\"v\":0}}\n{{\"_id\":\"7\",\"v\":{v}}}"
        )
    };
    between(&documents(0), &documents(1), "").finds(&["value {\"a\":1} v", "value 7 v"]);
}

#[test]
fn a_dot_in_a_name_is_not_a_path() {
    let source = r#"{"_id":1,"a.b":1,"a":{"b":2},"$x":3}"#;
    between(source, r#"{"_id":1,"a.b":2,"a":{"b":1},"$x":3}"#, "")
        .finds(&["value 1 \"a.b\"", "value 1 a.b"]);
    between(
        source,
        "id,p,q,$x\n1,1,2,3\n",
        "columns.p.source = '\"a.b\"'\ncolumns.q.source = 'a.b'",
    )
    .finds(&[]);
}

#[test]
fn a_declared_type_lets_documents_change_type() {
    let (source, target) = (
        r#"{"_id":1,"at":{"$date":"2026-01-01T00:00:00Z"}}"#,
        r#"{"_id":1,"at":"2026-01-01 01:00+01"}"#,
    );
    between(source, target, "").finds(&["value 1 at"]);
    between(source, target, "columns.at.type = 'timestamp'").finds(&[]);
}

#[test]
fn a_cell_equals_each_type_of_a_mixed_field_on_its_own_terms() {
    let source = "{\"_id\":1,\"v\":1.1}\n{\"_id\":2,\"v\":\"1.10\"}\n{\"_id\":3,\"v\":\"1.1\"}\n{\"_id\":4,\"v\":true}";
    between(source, "id,v\n1,1.10\n2,1.10\n3,1.10\n4,true\n", "").finds(&["value 3 v"]);
}

#[test]
fn every_populated_path_is_compared_or_ignored() {
    let source = "{\"_id\":1,\"a\":{\"x\":1,\"y\":2},\"never\":null,\"none\":[]}\n{\"_id\":2,\"a\":\"flat\"}";
    between(source, "id,a_x,unused\n1,1,\n2,,\n", "").finds(&["schema a", "schema a.y"]);
    between(source, "id,a_x\n1,1\n2,\n", "ignore = ['a.y']").finds(&["schema a"]);
    between(
        "{\"_id\":1}",
        "{\"_id\":1,\"meta\":{\"at\":5}}",
        "ignore = ['meta.at']",
    )
    .finds(&[]);
    between(
        "{\"_id\":1,\"name\":\"x\"}",
        "id,n\n1,x\n",
        "columns.n.source = 'nmae'",
    )
    .finds(&["schema name", "value 1 n"])
    .notes(&["`nmae`", "`name`"]);
}

#[test]
fn elements_have_positions_and_a_wrong_shape_is_a_finding() {
    let mapping = "source_each = 'grid[][]'\nkey = ['id', 'y', 'x']\ncolumns = { id.source = '$._id', y.source = '^.#', x.source = '#', v.source = '@' }";
    between(
        r#"{"_id":1,"grid":[[5,6],[7]]}"#,
        "id,y,x,v\n1,0,0,6\n1,0,1,5\n1,1,0,7\n",
        mapping,
    )
    .finds(&["value 1,0,0 v", "value 1,0,1 v"]);
    between(
        r#"{"_id":1,"grid":[[5],8]}"#,
        "id,y,x,v\n1,0,0,5\n",
        mapping,
    )
    .finds(&["schema $.grid[]"]);
    between(r#"{"_id":1,"grid":[]}"#, "id\n", "source_each = 'grid'").refuses(&["grid[]"]);
    between(
        r#"{"_id":1,"grid":[]}"#,
        "id\n",
        "columns.id.source = '^.x'",
    )
    .refuses(&["above the document"]);
}

#[test]
fn a_path_reaches_into_a_json_column() {
    let source =
        "id,data\n1,\"{\"\"city\"\":\"\"Oslo\"\",\"\"zip\"\":null}\"\n2,\"{\"\"floor\"\":3}\"\n";
    let mapping =
        "key = ['id']\ncolumns.city.source = 'data.city'\ncolumns.zip.source = 'data.zip'";
    between(source, "id,city,zip\n1,Oslo,\n2,Bern,\n", mapping)
        .finds(&["value 2 city", "schema data.floor"]);
}

fn with_id_map(map: &str, target: &str, lookup: &str) -> Ran {
    let work = Work::table(
        "id,parent\na,\nb,a\n",
        target,
        &format!("columns.id.target_lookup = {lookup}\ncolumns.parent.target_lookup = {lookup}"),
    );
    work.write("b/ids.csv", map).run(&[])
}

#[test]
fn an_id_map_serves_keys_and_references() {
    let (map, lookup) = (
        "entity,old,new\nt,a,1\nt,b,2\nother,c,1\nt,,3\n",
        "{ from = 'ids', match = 'new', take = 'old', where = \"entity = 't'\" }",
    );
    with_id_map(map, "id,parent\n1,\n2,1\n", lookup).finds(&[]);
    with_id_map(map, "id,parent\n1,9\n2,2\n", lookup).finds(&["value a parent", "value b parent"]);
    with_id_map(map, "id,parent\n1,3\n8,1\n9,1\n", lookup).finds(&[
        "value a parent",
        "missing b",
        "extra 8",
        "extra 9",
    ]);
}

#[test]
fn a_lookup_that_could_hide_a_wrong_reference_is_refused() {
    let (target, lookup) = (
        "id,parent\n1,\n2,1\n",
        "{ from = 'ids', match = 'new', take = 'old' }",
    );
    with_id_map("old,new\na,1\nb,1\n", target, lookup).refuses(&["`match` repeats"]);
    with_id_map("old,new\na,1\na,2\n", target, lookup).refuses(&["`take` repeats"]);
    with_id_map("old,new\n", target, &lookup.replace("'old'", "'oldd'")).refuses(&["`old`"]);
}

#[test]
fn a_mapping_that_drops_an_element_s_parent_is_a_blind_spot() {
    let work = Work::new();
    work.write(
        "a/p.jsonl",
        "{\"_id\":1,\"kids\":[{\"k\":1}]}\n{\"_id\":2,\"kids\":[{\"k\":2}]}",
    )
    .write("b/p.csv", "id\n1\n2\n")
    .write("b/kids.csv", "k\n1\n2\n");
    work.config(
        "a",
        "b",
        "[tables.p]\n[tables.kids]\nsource = 'p'\nsource_each = 'kids[]'\nkey = ['k']",
    );
    work.run(&["--table", "p"]).finds(&[]);
    assert_eq!(
        work.check(&[]).exits(1).cases("missed", "kind"),
        ["child-under-wrong-parent"]
    );
}
