//! Builds the tree of an expression from the syntax that DuckDB's own parser gives.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::database::{Duck, literal};
use crate::base::{Error, Result};
use crate::engine::Parsed;
use crate::engine::tree::{MAX_NODES, Node, Operation, too_large};

/// Where the expression is in the syntax of `SELECT expression`.
const SELECTED: &str = "/statements/0/node/select_list/0";

/// The operators that the parser does not turn into functions: its name for each, and ours.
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

/// Takes a parsed expression apart. The nodes have no types or constants yet.
pub fn tree(duck: &Duck, parsed: &Parsed) -> Result<Node> {
    let mut statement = duck.syntax(&format!("SELECT {}", parsed.sql))?;
    let expression = statement
        .pointer_mut(SELECTED)
        .map(Json::take)
        .ok_or_else(unexpected)?;
    let mut parts = Vec::new();
    let mut root = build_node(&expression, &parsed.columns, &mut parts);
    if parts.len() > MAX_NODES {
        return Err(too_large());
    }
    let mut texts = sql_of_parts(duck, statement, &parts)?.into_iter();
    root.each_mut(&mut |node| node.sql = format!("({})", texts.next().unwrap_or_default()));
    Ok(root)
}

/// Turns each of `parts` back into SQL, which only the engine can do for its own syntax.
///
/// The engine writes only whole statements, so each part is put into `statement`, a SELECT.
fn sql_of_parts(duck: &Duck, mut statement: Json, parts: &[&Json]) -> Result<Vec<String>> {
    let mut statements = Vec::new();
    for &part in parts {
        *statement.pointer_mut(SELECTED).ok_or_else(unexpected)? = part.clone();
        statements.push(statement.to_string());
    }
    let list = literal(&json!(statements).to_string());
    let query = format!("SELECT json_deserialize_sql(unnest(json_extract_string({list}, '$[*]')))");
    let mut texts = Vec::new();
    for select in duck.texts(&query, 0)? {
        let text = select.strip_prefix("SELECT ").ok_or_else(unexpected)?;
        texts.push(text.to_owned());
    }
    if texts.len() != parts.len() {
        return Err(unexpected());
    }
    Ok(texts)
}

fn unexpected() -> Error {
    Error::new("the engine gave an unexpected tree")
}

/// Builds the node for `syntax`, and those below it. Their SQL is left empty.
///
/// `known` are the columns of the whole expression. `parts` gets the syntax of each node, in the
/// order of [`Node::all`].
fn build_node<'a>(syntax: &'a Json, known: &[usize], parts: &mut Vec<&'a Json>) -> Node {
    parts.push(syntax);
    let mut columns = BTreeSet::new();
    add_columns(syntax, known, &mut columns);
    // A longer name, such as `a0.city`, is a member of a column.
    let is_whole_column = syntax["column_names"]
        .as_array()
        .is_some_and(|names| names.len() == 1);
    let (operation, arguments) = match columns.first() {
        None => (Operation::Opaque, Vec::new()),
        Some(&index) if is_whole_column => (Operation::Column(index), Vec::new()),
        Some(_) => match as_call(syntax) {
            Some((name, arguments)) => (Operation::Call(name), arguments),
            None => (Operation::Opaque, Vec::new()),
        },
    };
    let arguments = arguments
        .into_iter()
        .map(|argument| build_node(argument, known, parts))
        .collect();
    Node::new(operation, arguments, columns, String::new())
}

/// Adds to `columns` each of the `known` columns that `syntax` names, at any depth.
fn add_columns(syntax: &Json, known: &[usize], columns: &mut BTreeSet<usize>) {
    if let Some(name) = syntax["column_names"][0].as_str()
        && let Some(number) = name.strip_prefix('a')
        && let Ok(index) = number.parse::<usize>()
        && known.contains(&index)
    {
        columns.insert(index);
    }
    match syntax {
        Json::Array(items) => {
            for item in items {
                add_columns(item, known, columns);
            }
        }
        Json::Object(members) => {
            for member in members.values() {
                add_columns(member, known, columns);
            }
        }
        _ => {}
    }
}

/// The name and arguments of `syntax`, if it is a plain call or operator.
fn as_call(syntax: &Json) -> Option<(String, Vec<&Json>)> {
    let members = |names: &[&str]| names.iter().map(|name| &syntax[*name]).collect::<Vec<_>>();
    let (name, arguments) = match syntax["class"].as_str()? {
        "FUNCTION" => return as_function_call(syntax),
        "CAST" if syntax["try_cast"] == false => ("cast", members(&["child"])),
        "CAST" => ("try_cast", members(&["child"])),
        "BETWEEN" => ("between", members(&["input", "lower", "upper"])),
        "COMPARISON" => (operator_name(syntax)?, members(&["left", "right"])),
        "CONJUNCTION" | "OPERATOR" => {
            let operands = syntax["children"].as_array()?;
            (operator_name(syntax)?, operands.iter().collect())
        }
        "CASE" => {
            let mut arguments = Vec::new();
            for branch in syntax["case_checks"].as_array()? {
                arguments.push(&branch["when_expr"]);
                arguments.push(&branch["then_expr"]);
            }
            arguments.push(&syntax["else_expr"]);
            ("case", arguments)
        }
        // The parser takes JSON's `->` for a lambda.
        "LAMBDA" if syntax["syntax_type"] != "LAMBDA_KEYWORD" => ("->", members(&["lhs", "expr"])),
        _ => return None,
    };
    Some((name.to_owned(), arguments))
}

fn operator_name(syntax: &Json) -> Option<&'static str> {
    OPERATORS
        .iter()
        .find(|(kind, _)| syntax["type"] == *kind)
        .map(|(_, name)| *name)
}

/// The name and arguments of a function's call, unless it has a schema, a named argument or a
/// lambda.
fn as_function_call(syntax: &Json) -> Option<(String, Vec<&Json>)> {
    // In `a0.lower()`, what looks like a schema is the first argument.
    if !is_blank(&syntax["schema"]) && syntax["schema"] != "main" {
        return None;
    }
    let mut arguments = Vec::new();
    for argument in syntax["arguments"].as_array()? {
        let expression = &argument["expression"];
        if !is_blank(&argument["name"]) || expression["syntax_type"] == "LAMBDA_KEYWORD" {
            return None;
        }
        arguments.push(expression);
    }
    let function_name = syntax["function_name"].as_str()?.to_lowercase();
    let name = match function_name.as_str() {
        "~~" => "like",
        "~~*" => "ilike",
        "!~~" => "not like",
        "!~~*" => "not ilike",
        other => other,
    };
    Some((name.to_owned(), arguments))
}

fn is_blank(text: &Json) -> bool {
    text.as_str().is_none_or(str::is_empty)
}
