//! Users' SQL as a tree, the same for both dialects, for the prover and the search to read.
//!
//! Nothing here works out a type or a constant. The engine is asked, so its implicit casts cannot be misjudged.

use std::collections::BTreeSet;

use super::{Backend, Engine, ScopeColumn, duck, spark};
use crate::base::{Error, Result};
use crate::value::{Digits, Type, Value};

/// The engine is asked for the type of every node in one query.
pub(super) const MAX_NODES: usize = 4000;

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// The column at this position of the scope.
    Column(usize),
    /// A function or operator, in lower case: `round`, `+`, `<>`, `and`, `is null`, `in`, `between`, `like`, `cast`.
    /// The arguments of `case` are each condition and its result, and then the result for ELSE.
    Call(String),
    /// A constant, or syntax that is not taken apart, such as a call with a lambda.
    Opaque,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub operation: Operation,
    pub arguments: Vec<Node>,
    /// It calls the scope's column `i` by the name `a{i}`. Nodes with the same SQL have the same value.
    pub sql: String,
    /// Every column that it reads.
    pub columns: BTreeSet<usize>,
    /// `None` for a type that has no [`Type`], such as a struct.
    pub value_type: Option<Type>,
    /// Its value, if it reads no column and does not fail. It then has no arguments.
    pub constant: Option<Value>,
}

impl Node {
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
        if let Operation::Call(name) = &self.operation {
            name
        } else {
            ""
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

pub(super) fn too_large() -> Error {
    Error::new("the SQL is too large to be taken apart")
}

impl Engine {
    /// `text`, `scope` and `own` are as for [`Engine::parse`], and the SQL has to bind to that scope.
    pub fn tree(&self, text: &str, scope: &[ScopeColumn], own: Option<usize>) -> Result<Node> {
        let mut root = match &self.0.backend {
            Backend::Duck(duck) => duck::tree(duck, &duck.parse(text, scope, own)?)?,
            Backend::Spark(_) => spark::tree(text, scope, own)?,
        };
        let mut types = self.type_names(&root, scope)?.into_iter();
        root.each_mut(&mut |node| node.value_type = types.next().as_deref().and_then(named_type));
        let constants: Vec<&str> = root
            .all()
            .into_iter()
            .filter(|node| node.columns.is_empty())
            .map(|node| node.sql.as_str())
            .collect();
        let mut values = self.constants(&constants).into_iter();
        root.each_mut(&mut |node| {
            if node.columns.is_empty() {
                node.constant = values.next().flatten();
            }
        });
        Ok(root)
    }

    fn type_names(&self, root: &Node, scope: &[ScopeColumn]) -> Result<Vec<String>> {
        let mut columns = String::new();
        for &index in &root.columns {
            let layout = scope[index]
                .layout
                .ok_or_else(|| Error::new("the SQL names a column that a side lacks"))?;
            let null = format!("CAST(NULL AS {})", self.type_name(layout.sql)?);
            columns += &format!(", {} AS a{index}", self.view(layout, &null));
        }
        let query = format!(
            "SELECT {} FROM (SELECT 1{columns})",
            select_list(root.all().iter().map(|node| &*node.sql))
        );
        match &self.0.backend {
            Backend::Duck(duck) => duck.texts(&format!("DESCRIBE {query}"), 1),
            Backend::Spark(session) => Ok(session
                .describe(&query)?
                .into_iter()
                .map(|(_, name)| name)
                .collect()),
        }
    }

    /// The value of each, or `None` for all if one fails, as `1 // 0` in a branch that is never taken does.
    fn constants(&self, constants: &[&str]) -> Vec<Option<Value>> {
        if constants.is_empty() {
            return Vec::new();
        }
        match self.rows(&format!(
            "SELECT {}",
            select_list(constants.iter().copied())
        )) {
            Ok(rows) => rows.into_iter().flatten().map(Some).collect(),
            Err(_) => Vec::new(),
        }
    }
}

fn select_list<'a>(items: impl Iterator<Item = &'a str>) -> String {
    items
        .enumerate()
        .map(|(place, sql)| format!("{sql} AS n{place}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The type that either engine calls `name`, with its exact limits.
fn named_type(name: &str) -> Option<Type> {
    let name = name.to_lowercase();
    if let Some(element) = name.strip_suffix("[]") {
        return Some(Type::Array(Box::new(named_type(element)?)));
    }
    if let Some((precision, scale)) = name
        .strip_prefix("decimal(")
        .and_then(|rest| rest.strip_suffix(')')?.split_once(','))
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
