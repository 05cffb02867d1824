//! Where two nested values differ.

use super::equality::{Depth, sorted_by_name};
use super::{Rule, Value, json};
use crate::base::Sides;

/// A place inside two values at which they differ, and below which they cannot be told apart.
pub struct Difference<'a> {
    /// Such as `plan.tiers[2]`.
    pub path: String,
    /// A member that an object lacks is [`Value::Absent`].
    pub values: Sides<&'a Value>,
}

impl Rule {
    /// The first `limit` differences inside two objects, or two arrays of one length. There are none
    /// for any other pair, since that differs as a whole.
    pub fn differences<'a>(&self, values: Sides<&'a Value>, limit: usize) -> Vec<Difference<'a>> {
        let mut walk = Walk {
            rule: self,
            limit,
            path: String::new(),
            found: Vec::new(),
        };
        walk.compare(values, Depth::Cell);
        walk.found
    }
}

struct Walk<'r, 'a> {
    rule: &'r Rule,
    limit: usize,
    path: String,
    found: Vec<Difference<'a>>,
}

impl<'a> Walk<'_, 'a> {
    fn compare(&mut self, values: Sides<&'a Value>, depth: Depth) {
        let values = values.map(Value::without_json);
        let has_order = !self.rule.leeway.unordered || depth == Depth::InArray;
        match (values.source, values.target) {
            _ if self.found.len() >= self.limit => {}
            (Value::Object(source), Value::Object(target)) => {
                self.compare_members(Sides { source, target }, depth.of_members())
            }
            (Value::Array(source), Value::Array(target))
                if has_order && source.len() == target.len() =>
            {
                for (index, (source, target)) in source.iter().zip(target).enumerate() {
                    let outer = self.path.len();
                    self.path += &format!("[{index}]");
                    self.compare(Sides { source, target }, Depth::InArray);
                    self.path.truncate(outer);
                }
            }
            (source, target) if depth != Depth::Cell && !self.rule.equal(source, target, depth) => {
                self.note(values)
            }
            _ => {}
        }
    }

    fn compare_members(&mut self, objects: Sides<&'a Vec<(String, Value)>>, depth: Depth) {
        let mut members = objects.map(|members| sorted_by_name(members).into_iter().peekable());
        loop {
            let names = [members.source.peek(), members.target.peek()]
                .map(|next| next.copied().map(|(name, _)| name));
            let Some(name) = names.into_iter().flatten().min() else {
                return;
            };
            let values = Sides::new(|side| {
                members[side]
                    .next_if(|(next, _)| next == name)
                    .map(|(_, value)| value)
            });
            let outer = self.path.len();
            self.step_into(name);
            match values.both() {
                Some(values) => self.compare(values, depth),
                None => self.note(values.map(|value| value.unwrap_or(&Value::Absent))),
            }
            self.path.truncate(outer);
        }
    }

    fn step_into(&mut self, name: &str) {
        if !self.path.is_empty() {
            self.path.push('.');
        }
        if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            self.path += name;
        } else {
            self.path += &json::quoted(name);
        }
    }

    fn note(&mut self, values: Sides<&'a Value>) {
        if self.found.len() < self.limit {
            self.found.push(Difference {
                path: self.path.clone(),
                values,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(source: &str, target: &str) -> Vec<String> {
        let values = Sides { source, target }.map(Value::json_cell);
        let differences = Rule::default().differences(values.each_ref(), 10);
        differences
            .iter()
            .map(|found| {
                format!(
                    "{} {} {}",
                    found.path, found.values.source, found.values.target
                )
            })
            .collect()
    }

    #[test]
    fn differences_are_found_at_any_depth_and_in_any_order_of_members() {
        assert_eq!(
            paths(
                r#"{"z": 1.0, "a": {"b c": [1, "2"]}, "gone": null}"#,
                r#"{"a": {"b c": [1, 2]}, "new": 3, "z": 1}"#
            ),
            [r#"a."b c"[1] 2 2"#, "gone NULL absent", "new absent 3"]
        );
    }

    #[test]
    fn values_of_different_shapes_differ_as_a_whole() {
        assert!(paths("[1, 2]", "[1]").is_empty());
        assert!(paths("1", "2").is_empty());
        assert_eq!(paths(r#"{"a": [1, 2]}"#, r#"{"a": [1]}"#), ["a [1,2] [1]"]);
    }
}
