//! Users' SQL as a tree, the same for both dialects, for the prover and the search to read.
//!
//! Nothing here works out a type or a constant. The engine is asked, so its implicit casts cannot
//! be misjudged.

use std::collections::BTreeSet;

use crate::base::Error;
use crate::value::{Digits, Type, Value};

/// The most nodes that a tree may have, since the engine is asked for all their types in one query.
pub(super) const MAX_NODES: usize = 4000;

/// What a node does with its arguments.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// The column at this position of the scope.
    Column(usize),
    /// A function or operator, in lower case: `round`, `+`, `<>`, `and`, `is null`, `in`,
    /// `between`, `like`, `cast`. The arguments of `case` are each condition and its result, and
    /// then the result for ELSE.
    Call(String),
    /// A constant, or syntax that is not taken apart, such as a call with a lambda.
    Opaque,
}

/// An expression, or a part of one.
#[derive(Clone, Debug)]
pub struct Node {
    pub operation: Operation,
    pub arguments: Vec<Node>,
    /// The node as SQL, in which the scope's column `i` is called `a{i}`. Nodes with the same SQL
    /// have the same value.
    pub sql: String,
    /// Every column that the node reads, itself or through its arguments.
    pub columns: BTreeSet<usize>,
    /// `None` for a type that has no [`Type`], such as a struct.
    pub value_type: Option<Type>,
    /// The node's value, if it reads no column and does not fail. It then has no arguments.
    pub constant: Option<Value>,
}

impl Node {
    /// Makes a node that has no type or constant yet.
    pub(super) fn new(
        operation: Operation,
        arguments: Vec<Node>,
        columns: BTreeSet<usize>,
        sql: String,
    ) -> Node {
        Node {
            operation,
            arguments,
            sql,
            columns,
            value_type: None,
            constant: None,
        }
    }

    /// The name of its function or operator, which is empty for any other node.
    pub fn name(&self) -> &str {
        match &self.operation {
            Operation::Call(name) => name,
            Operation::Column(_) | Operation::Opaque => "",
        }
    }

    /// This node and all below it, each before its arguments.
    pub fn all(&self) -> Vec<&Node> {
        let mut all = vec![self];
        all.extend(self.arguments.iter().flat_map(Node::all));
        all
    }

    /// Visits the nodes in the order of [`Node::all`].
    pub(super) fn each_mut(&mut self, visit: &mut impl FnMut(&mut Node)) {
        visit(self);
        for argument in &mut self.arguments {
            argument.each_mut(visit);
        }
    }
}

/// The error for an expression that passes a limit on its size or depth.
pub(super) fn too_large() -> Error {
    Error::new("the SQL is too large to be taken apart")
}

/// The type that either engine calls `name`, with its exact limits.
pub(super) fn named_type(name: &str) -> Option<Type> {
    let name = name.to_lowercase();
    if let Some(element) = name.strip_suffix("[]") {
        return Some(Type::Array(Box::new(named_type(element)?)));
    }
    if let Some(rest) = name.strip_prefix("decimal(")
        && let Some(digits) = rest.strip_suffix(')')
        && let Some((precision, scale)) = digits.split_once(',')
    {
        return Some(Type::Decimal(Some(Digits {
            precision: precision.parse().ok()?,
            scale: scale.trim().parse().ok()?,
        })));
    }
    // Every session is in UTC, so a timestamp with no zone is an instant too.
    let timestamp = |digits| Type::Timestamp {
        digits: Some(digits),
        zoned: true,
    };
    Some(match name.as_str() {
        "tinyint" => Type::signed(8),
        "smallint" => Type::signed(16),
        "int" | "integer" => Type::signed(32),
        "bigint" => Type::BIGINT,
        "hugeint" => Type::WHOLE,
        "utinyint" => Type::unsigned(8),
        "usmallint" => Type::unsigned(16),
        "uinteger" => Type::unsigned(32),
        "ubigint" => Type::unsigned(64),
        "float" => Type::Real,
        "double" => Type::Float,
        "varchar" | "string" => Type::TEXT,
        "blob" | "binary" => Type::Binary,
        "timestamp_s" => timestamp(0),
        "timestamp_ms" => timestamp(3),
        "timestamp" | "timestamp with time zone" | "timestamp_ntz" => timestamp(6),
        "timestamp_ns" | "timestamptz_ns" => timestamp(9),
        "time" => Type::Time { digits: Some(6) },
        "boolean" | "date" | "interval" | "uuid" | "json" => Type::named(&name)?,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_that_is_not_known_has_no_limits_to_trust() {
        assert_eq!(
            named_type("DECIMAL(38,4)"),
            Some(Type::Decimal(Some(Digits {
                precision: 38,
                scale: 4
            })))
        );
        assert_eq!(named_type("int"), named_type("INTEGER"));
        for name in [
            "UHUGEINT",
            "STRUCT(a INTEGER)",
            "string collate UTF8_LCASE",
            "TIME WITH TIME ZONE",
            "BIT[]",
        ] {
            assert_eq!(named_type(name), None, "{name}");
        }
    }
}
