//! The tree of an expression, from DuckDB's own parser.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::{Duck, literal};
use crate::base::{Error, Result};
use crate::engine::Parsed;
use crate::engine::tree::{MAX_NODES, Node, Operation, too_large};

const SELECTED: &str = "/statements/0/node/select_list/0";

/// The operators that the parser has no function for, by its name for each.
const OPERATORS: [(&str, &str); 16] = [
    ("COMPARE_EQUAL", "="),
    ("COMPARE_NOTEQUAL", "<>"),
    ("COMPARE_LESSTHAN", "<"),
    ("COMPARE_GREATERTHAN", ">"),
    ("COMPARE_LESSTHANOREQUALTO", "<="),
    ("COMPARE_GREATERTHANOREQUALTO", ">="),
    ("COMPARE_DISTINCT_FROM", "is distinct from"),
    ("COMPARE_NOT_DISTINCT_FROM", "is not distinct from"),
    ("COMPARE_IN", "in"),
    ("COMPARE_NOT_IN", "not in"),
    ("CONJUNCTION_AND", "and"),
    ("CONJUNCTION_OR", "or"),
    ("OPERATOR_NOT", "not"),
    ("OPERATOR_IS_NULL", "is null"),
    ("OPERATOR_IS_NOT_NULL", "is not null"),
    ("OPERATOR_COALESCE", "coalesce"),
];

/// It has no types or constants yet.
pub fn tree(duck: &Duck, parsed: &Parsed) -> Result<Node> {
    let mut statement = duck.syntax(&format!("SELECT {}", parsed.sql))?;
    let expression = statement
        .pointer_mut(SELECTED)
        .map(Json::take)
        .ok_or_else(unexpected)?;
    let mut parts = Vec::new();
    let mut root = node(&expression, &parsed.columns, &mut parts);
    if parts.len() > MAX_NODES {
        return Err(too_large());
    }
    // Only the engine can spell a part of its own tree.
    let mut statements = Vec::new();
    for part in parts {
        *statement.pointer_mut(SELECTED).ok_or_else(unexpected)? = part.clone();
        statements.push(statement.to_string());
    }
    let list = literal(&json!(statements).to_string());
    let query = format!("SELECT json_deserialize_sql(unnest(json_extract_string({list}, '$[*]')))");
    let texts = duck.texts(&query, 0)?;
    let texts: Option<Vec<&str>> = texts
        .iter()
        .map(|text| text.strip_prefix("SELECT "))
        .collect();
    let mut texts = texts
        .filter(|texts| texts.len() == statements.len())
        .ok_or_else(unexpected)?
        .into_iter();
    root.each_mut(&mut |node| node.sql = format!("({})", texts.next().unwrap_or_default()));
    Ok(root)
}

fn unexpected() -> Error {
    Error::new("the engine gave an unexpected tree")
}

/// `known` are the columns of the whole expression. `parts` gets the syntax of each node, in the order of
/// [`Node::all`].
fn node<'a>(syntax: &'a Json, known: &[usize], parts: &mut Vec<&'a Json>) -> Node {
    parts.push(syntax);
    let mut columns = BTreeSet::new();
    add_columns(syntax, known, &mut columns);
    let is_whole_column = syntax["column_names"]
        .as_array()
        .is_some_and(|names| names.len() == 1);
    let (operation, arguments) = match columns.first() {
        None => (Operation::Opaque, Vec::new()),
        Some(&index) if is_whole_column => (Operation::Column(index), Vec::new()),
        Some(_) => call(syntax).map_or((Operation::Opaque, Vec::new()), |(name, list)| {
            (Operation::Call(name), list)
        }),
    };
    let arguments = arguments
        .into_iter()
        .map(|argument| node(argument, known, parts))
        .collect();
    Node::new(operation, arguments, columns, String::new())
}

fn add_columns(syntax: &Json, known: &[usize], columns: &mut BTreeSet<usize>) {
    let named = syntax["column_names"][0]
        .as_str()
        .and_then(|name| name.strip_prefix('a')?.parse::<usize>().ok());
    columns.extend(named.filter(|index| known.contains(index)));
    match syntax {
        Json::Array(items) => items
            .iter()
            .for_each(|item| add_columns(item, known, columns)),
        Json::Object(members) => members
            .values()
            .for_each(|member| add_columns(member, known, columns)),
        _ => {}
    }
}

/// The name and arguments of a plain call or operator.
fn call(syntax: &Json) -> Option<(String, Vec<&Json>)> {
    let members = |names: &[&str]| names.iter().map(|name| &syntax[*name]).collect::<Vec<_>>();
    let operator = || {
        OPERATORS
            .iter()
            .find(|(kind, _)| syntax["type"] == *kind)
            .map(|(_, name)| *name)
    };
    let (name, arguments) = match syntax["class"].as_str()? {
        "FUNCTION" => return function(syntax),
        "CAST" => (
            if syntax["try_cast"] == false {
                "cast"
            } else {
                "try_cast"
            },
            members(&["child"]),
        ),
        "BETWEEN" => ("between", members(&["input", "lower", "upper"])),
        "COMPARISON" => (operator()?, members(&["left", "right"])),
        "CONJUNCTION" | "OPERATOR" => {
            (operator()?, syntax["children"].as_array()?.iter().collect())
        }
        "CASE" => {
            let checks = syntax["case_checks"].as_array()?.iter();
            let branches = checks.flat_map(|check| [&check["when_expr"], &check["then_expr"]]);
            ("case", branches.chain([&syntax["else_expr"]]).collect())
        }
        // The parser takes JSON's `->` for a lambda.
        "LAMBDA" if syntax["syntax_type"] != "LAMBDA_KEYWORD" => ("->", members(&["lhs", "expr"])),
        _ => return None,
    };
    Some((name.to_owned(), arguments))
}

fn function(syntax: &Json) -> Option<(String, Vec<&Json>)> {
    let is_blank = |text: &Json| text.as_str().is_none_or(str::is_empty);
    // In `a0.lower()`, what looks like a schema is the first argument.
    let is_qualified = !is_blank(&syntax["schema"]) && syntax["schema"] != "main";
    let list = syntax["arguments"].as_array()?;
    let is_unusual = |argument: &Json| {
        !is_blank(&argument["name"]) || argument["expression"]["syntax_type"] == "LAMBDA_KEYWORD"
    };
    if is_qualified || list.iter().any(is_unusual) {
        return None;
    }
    let name = match syntax["function_name"].as_str()?.to_lowercase().as_str() {
        "~~" => "like".to_owned(),
        "~~*" => "ilike".to_owned(),
        "!~~" => "not like".to_owned(),
        "!~~*" => "not ilike".to_owned(),
        other => other.to_owned(),
    };
    Some((
        name,
        list.iter()
            .map(|argument| &argument["expression"])
            .collect(),
    ))
}
