//! JSON values and arrays to try.

use super::hints::Hints;
use crate::value::{Value, json};

const MAX_PATHS: usize = 12;
const MAX_LEAVES: usize = 20;

#[rustfmt::skip]
const NEAR_TWINS: [&str; 26] = [
    "{}", "[]", "null", "1", "\"1\"", "\"null\"", "true", "\"true\"", "\"a\"", "\"A\"", "\"a \"", "0.1", "0.10000000000000000001",
    "[1]", "[2]", "[1,2]", "[2,1]", "[1,1]", "[1,null]", "[[1]]", r#"{"a":1}"#, r#"{"a":2}"#, r#"{"A":1}"#, r#"{"a":null}"#,
    r#"{"a":1,"b":1}"#, r#"{"a":1,"b":2}"#,
];

pub fn json_values(hints: &Hints) -> Vec<Value> {
    let plain: Vec<Value> = NEAR_TWINS
        .iter()
        .filter_map(|text| json::parse(text).ok())
        .collect();
    let of_hints = hints.texts.iter().map(Value::text).chain(
        hints
            .numbers
            .iter()
            .flat_map(|exact| [exact.clone(), exact + 1, exact - 1].map(Value::Number)),
    );
    let leaves: Vec<Value> = of_hints
        .take(MAX_LEAVES)
        .chain(plain.iter().cloned())
        .collect();
    let mut values: Vec<Value> = hints
        .texts
        .iter()
        .filter_map(|text| json::parse(text).ok())
        .chain(leaves.iter().cloned())
        .collect();
    for path in paths(hints) {
        for leaf in &leaves {
            let document = path
                .iter()
                .rev()
                .fold(leaf.clone(), |inner, step| wrapped(step, inner));
            // The rest of a document may be lost while the path is kept.
            if let Value::Object(members) = &document {
                let with_more = |number: i32| {
                    [
                        members.clone(),
                        vec![("other".to_owned(), Value::integer(number))],
                    ]
                    .concat()
                };
                values.extend([1, 2].map(|number| Value::Object(with_more(number))));
            }
            values.push(document);
        }
    }
    values
        .into_iter()
        .map(|value| Value::Json(Box::new(value)))
        .collect()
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
    // As in `v -> 'a' ->> 'b'`, whichever comes first in the tree.
    let (forward, backward): (Vec<String>, Vec<String>) = (
        paths.concat(),
        paths.iter().rev().flatten().cloned().collect(),
    );
    let pairs: Vec<Vec<String>> = paths
        .windows(2)
        .flat_map(|pair| [pair.concat(), [&pair[1][..], &pair[0]].concat()])
        .collect();
    paths.extend(pairs.into_iter().chain([forward, backward]));
    paths.retain(|path| (1..=16).contains(&path.len()));
    paths
}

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

fn wrapped(step: &str, inner: Value) -> Value {
    match step.parse::<usize>() {
        Ok(position) if position < 10 => {
            Value::Array([vec![Value::integer(0); position], vec![inner]].concat())
        }
        _ if step == "*" => Value::Array(vec![inner]),
        _ => Value::Object(vec![(step.to_owned(), inner)]),
    }
}

/// `elements` are values of the element's type, the most promising first.
pub fn arrays(elements: &[Value], hints: &Hints) -> Vec<Value> {
    let few: Vec<&Value> = elements.iter().take(12).chain([&Value::Null]).collect();
    let mut arrays = vec![Vec::new()];
    for one in &few {
        arrays.extend(
            few.iter()
                .map(|other| vec![(*one).clone(), (*other).clone()]),
        );
    }
    arrays.extend(
        elements
            .iter()
            .chain([&Value::Null])
            .take(1500)
            .map(|element| vec![element.clone()]),
    );
    for length in hints.counts(2000).into_iter().chain([2]) {
        arrays.extend(
            few.iter()
                .take(3)
                .map(|last| [vec![few[0].clone(); length], vec![(*last).clone()]].concat()),
        );
    }
    arrays.into_iter().map(Value::Array).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_and_a_constant_make_a_document() {
        let mut hints = Hints::default();
        ["$.tags[1].env", "test"]
            .into_iter()
            .for_each(|text| hints.add(&Value::text(text)));
        assert!(
            json_values(&hints)
                .iter()
                .any(|value| value.to_string().replace(' ', "") == r#"{"tags":[0,{"env":"test"}]}"#)
        );
    }
}
