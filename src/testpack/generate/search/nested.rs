//! JSON values and arrays to try.

use super::hints::Hints;
use crate::value::{Value, json};

/// How many paths are taken from the hints, before they are combined.
const MAX_PATHS: usize = 12;
/// How many values made of the hints are put at the end of each path.
const MAX_LEAVES: usize = 20;

/// JSON values that some common function takes for one another.
#[rustfmt::skip]
const NEAR_TWINS: [&str; 26] = [
    "{}", "[]", "null", "1", "\"1\"", "\"null\"", "true", "\"true\"", "\"a\"", "\"A\"",
    "\"a \"", "0.1", "0.10000000000000000001",
    "[1]", "[2]", "[1,2]", "[2,1]", "[1,1]", "[1,null]", "[[1]]", r#"{"a":1}"#, r#"{"a":2}"#,
    r#"{"A":1}"#, r#"{"a":null}"#,
    r#"{"a":1,"b":1}"#, r#"{"a":1,"b":2}"#,
];

/// The hints that are JSON, some leaves alone, and then a document for each leaf at each path.
pub fn json_values(hints: &Hints) -> Vec<Value> {
    let leaves = leaves(hints);
    let mut values: Vec<Value> = hints
        .texts
        .iter()
        .filter_map(|text| json::parse(text).ok())
        .chain(leaves.iter().cloned())
        .collect();
    for path in paths(hints) {
        for leaf in &leaves {
            let mut document = leaf.clone();
            for step in path.iter().rev() {
                document = wrapped(step, document);
            }
            // The rest of a document may be lost while the path is kept, so two documents are made
            // that differ only in another member.
            if let Value::Object(members) = &document {
                for number in [1, 2] {
                    let mut members = members.clone();
                    members.push(("other".to_owned(), Value::integer(number)));
                    values.push(Value::Object(members));
                }
            }
            values.push(document);
        }
    }
    values
        .into_iter()
        .map(|value| Value::Json(Box::new(value)))
        .collect()
}

/// The values to put at the end of a path: the hints, their neighbours, and the near twins.
fn leaves(hints: &Hints) -> Vec<Value> {
    let mut leaves: Vec<Value> = hints.texts.iter().map(Value::text).collect();
    for exact in &hints.numbers {
        leaves.extend([exact.clone(), exact + 1, exact - 1].map(Value::Number));
    }
    leaves.truncate(MAX_LEAVES);
    leaves.extend(NEAR_TWINS.iter().filter_map(|text| json::parse(text).ok()));
    leaves
}

/// The steps of each hint that could be a path, or a document whose members matter.
fn paths(hints: &Hints) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for hint in &hints.texts {
        match json::parse(hint) {
            Ok(document @ Value::Object(_)) => add_member_paths(&document, &[], &mut paths),
            _ => paths.push(
                hint.split(['$', '.', '/', '[', ']', '"'])
                    .filter(|step| !step.is_empty())
                    .take(8)
                    .map(str::to_owned)
                    .collect(),
            ),
        }
    }
    paths.truncate(MAX_PATHS);
    // A path may be spread over several constants, as in `v -> 'a' ->> 'b'`. Either may come first
    // in the tree, so they are joined in both orders.
    let forward: Vec<String> = paths.concat();
    let backward: Vec<String> = paths.iter().rev().flatten().cloned().collect();
    let pairs: Vec<Vec<String>> = paths
        .windows(2)
        .flat_map(|pair| [pair.concat(), [&pair[1][..], &pair[0]].concat()])
        .collect();
    paths.extend(pairs.into_iter().chain([forward, backward]));
    paths.retain(|path| (1..=16).contains(&path.len()));
    paths
}

/// Adds the path of every member of `value`, at any depth. `above` is the path of `value` itself.
fn add_member_paths(value: &Value, above: &[String], paths: &mut Vec<Vec<String>>) {
    let Value::Object(members) = value else {
        return;
    };
    for (name, member) in members {
        let path = [above, std::slice::from_ref(name)].concat();
        add_member_paths(member, &path, paths);
        paths.push(path);
    }
}

/// Puts `inner` one step down: in an array for a small position or `*`, and else in an object.
fn wrapped(step: &str, inner: Value) -> Value {
    match step.parse::<usize>() {
        Ok(position) if position < 10 => {
            Value::Array([vec![Value::integer(0); position], vec![inner]].concat())
        }
        _ if step == "*" => Value::Array(vec![inner]),
        _ => Value::Object(vec![(step.to_owned(), inner)]),
    }
}

/// The empty array, pairs, single elements, and arrays that differ only past a hinted length.
///
/// `elements` are values of the element's type, the most promising first.
pub fn arrays(elements: &[Value], hints: &Hints) -> Vec<Value> {
    let few: Vec<&Value> = elements.iter().take(12).chain([&Value::Null]).collect();
    let mut arrays = vec![Vec::new()];
    for &one in &few {
        for &other in &few {
            arrays.push(vec![one.clone(), other.clone()]);
        }
    }
    for element in elements.iter().chain([&Value::Null]).take(1500) {
        arrays.push(vec![element.clone()]);
    }
    for length in hints.counts(2000).into_iter().chain([2]) {
        for &last in few.iter().take(3) {
            let mut array = vec![few[0].clone(); length];
            array.push(last.clone());
            arrays.push(array);
        }
    }
    arrays.into_iter().map(Value::Array).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_and_a_constant_make_a_document() {
        let mut hints = Hints::default();
        for text in ["$.tags[1].env", "test"] {
            hints.add(&Value::text(text));
        }
        assert!(
            json_values(&hints)
                .iter()
                .any(|value| value.to_string().replace(' ', "") == r#"{"tags":[0,{"env":"test"}]}"#)
        );
    }
}
