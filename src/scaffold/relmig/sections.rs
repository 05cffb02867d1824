//! The source's side of a mapping's section: its table read directly, or read by a join.

use super::node::Node;
use super::project::Field;
use crate::config::section::quoted;
use crate::connect::Connection;
use crate::connect::documents::Route;
use crate::scaffold::draft::{Draft, TableDraft};
use crate::value::Kind;

/// The section for the table `stored_name`, whose rows each land in the documents once.
///
/// Whatever it cannot check is added to the open points of `draft`.
pub fn direct(
    node: &Node,
    parent: Option<&Node>,
    stored_name: &str,
    draft: &mut Draft,
) -> TableDraft {
    let mut table = TableDraft::default();
    table.stored.source = Some(stored_name.to_owned());
    for field in node.included_columns() {
        add_field(&mut table, node, field, &node.route);
    }
    if let Some(parent) = parent {
        // The foreign key is compared with the real parent, because a copy of the key in the
        // element says nothing about where the element is.
        for (child_column, parent_column) in &node.link {
            let Some(field) = parent
                .included_columns()
                .find(|field| field.source.name.eq_ignore_ascii_case(parent_column))
            else {
                draft.open_points.push(format!(
                    "{stored_name}: the documents lack its parent's {parent_column}, \
                     so a row under the wrong parent cannot be seen."
                ));
                continue;
            };
            let name = node.stored_name(child_column);
            let column = if table.columns.contains_key(&name) {
                table.new_column(&format!("parent_{name}"))
            } else {
                table.column(&name)
            };
            column.stored.source = Some(name);
            column.stored.target = Some(parent.path(field, &node.route));
        }
    }
    table.key = Some(compared_key(node, &table));
    agree_excluded_columns(node, &mut table);
    table
}

/// The node's primary key if `table` compares all of it, and otherwise the empty key.
fn compared_key(node: &Node, table: &TableDraft) -> Vec<String> {
    let key: Vec<String> = node
        .primary_key()
        .iter()
        .map(|field| node.stored_name(&field.source.name))
        .collect();
    if key.iter().all(|name| table.columns.contains_key(name)) {
        key
    } else {
        Vec::new()
    }
}

/// Agrees that the node's columns which `table` does not compare yet are unchecked.
fn agree_excluded_columns(node: &Node, table: &mut TableDraft) {
    let excluded: Vec<String> = node
        .columns()
        .map(|field| node.stored_name(&field.source.name))
        .filter(|name| !table.columns.contains_key(name))
        .collect();
    for name in excluded {
        // The column gets a name of its own, so that no field of the documents is paired with it.
        let column = table.new_column(&format!("excluded_{name}"));
        column.stored.source = Some(name);
        let why = "Excluded in the Relational Migrator project";
        column.agree.add("unchecked = true", why);
    }
}

/// The section for the last node of `chain`, whose rows may be copied into many documents.
///
/// Its source is a query that joins the chain's tables, `t0` to `tN`, and so has one row for each
/// copy. Its key is made of the keys of the document and of each array down to the copy. What it
/// cannot check, or cannot carry over, is added to `draft`.
pub fn joined(chain: &[Node], source: &dyn Connection, draft: &mut Draft) -> TableDraft {
    let last = chain.len() - 1;
    let node = &chain[last];
    let each = node.each();
    let mut table = TableDraft::default();
    let mut selected = Vec::new();
    for field in node.included_columns() {
        add_field(&mut table, node, field, &each);
        selected.push(column_sql(chain, last, &field.source.name, source));
    }

    let mut key = Vec::new();
    let mut is_key_whole = true;
    for (index, owner) in chain.iter().enumerate() {
        if index > 0 && !owner.is_array() {
            continue;
        }
        let Some(owner_key) = owner.included_key() else {
            is_key_whole = false;
            continue;
        };
        for field in owner_key {
            let mut name = owner.stored_name(&field.source.name);
            if index != last {
                name = table.free_column_name(&format!("parent_{name}"));
                table.column(&name).stored.target = Some(owner.path(field, &each));
                let column = column_sql(chain, index, &field.source.name, source);
                selected.push(format!("{column} AS {}", source.quoted(&name)));
            }
            key.push(name);
        }
    }
    table.key = Some(if is_key_whole { key } else { Vec::new() });

    let query = format!(
        "SELECT {} FROM {}",
        selected.join(", "),
        join_sql(chain, source)
    );
    table.set("source_query", quoted(&query));
    let why = "The join by which the Relational Migrator project embeds these rows";
    table.agree.add("query = true", why);

    let name = node.table.name.as_deref().unwrap_or_default();
    if node.table.sql_name.is_none() {
        draft.refused.push(format!(
            "{name}, whose copies need a join, and so a source that is a database"
        ));
    }
    draft.open_points.push(format!(
        "{name} is compared through its copies in documents. A row that nothing refers to has \
         none, so an audit holds until the table is compared elsewhere or agreed `unchecked`."
    ));
    table
}

/// What follows `FROM` in the query: each table of `chain`, joined to the one before it.
fn join_sql(chain: &[Node], source: &dyn Connection) -> String {
    let mut sql = String::new();
    for (index, node) in chain.iter().enumerate() {
        let table = node.table.sql_name.as_deref().unwrap_or_default();
        if index == 0 {
            sql += &format!("{table} t0");
            continue;
        }
        let mut conditions = Vec::new();
        for (child_column, parent_column) in &node.link {
            let child = column_sql(chain, index, child_column, source);
            let parent = column_sql(chain, index - 1, parent_column, source);
            conditions.push(format!("{child} = {parent}"));
        }
        // An array with no rows has no element to compare. An embedded document with no row
        // leaves its parent in place, with NULL in each of its fields.
        let join = if chain[index..].iter().any(Node::is_array) {
            "JOIN"
        } else {
            "LEFT JOIN"
        };
        sql += &format!(" {join} {table} t{index} ON {}", conditions.join(" AND "));
    }
    sql
}

/// How the query names a column of the table at `index` of `chain`, such as `t1."id"`.
fn column_sql(chain: &[Node], index: usize, name: &str, source: &dyn Connection) -> String {
    format!(
        "t{index}.{}",
        source.quoted(&chain[index].stored_name(name))
    )
}

/// Pairs a column with its field, for rows that are the elements of `each`.
fn add_field(table: &mut TableDraft, node: &Node, field: &Field, each: &Route) {
    let name = node.stored_name(&field.source.name);
    let column = table.column(&name);
    column.stored.target = Some(node.path(field, each));
    // A number that the project stores as a string is still compared by its value.
    if field.target.type_name.as_deref() == Some("STRING") && is_number(node, &name) {
        column.set("type", quoted("decimal"));
    }
}

fn is_number(node: &Node, name: &str) -> bool {
    node.table
        .columns
        .iter()
        .any(|column| column.name == name && Kind::NUMBERS.has(column.value_type.kind()))
}
