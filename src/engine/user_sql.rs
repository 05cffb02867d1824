//! What an engine does with users' SQL: it parses it, types it, and keeps its failures apart.

use super::expression::{Expression, Guarded, Parsed, ScopeColumn};
use super::handle::{Backend, Engine};
use super::staged::Staged;
use super::tree::{Node, named_type};
use super::{duck, spark};
use crate::base::{Error, Result};
use crate::sql::{Expr, Query, Table};
use crate::stage::{Layout, names};
use crate::value::Value;

const MAX_BYTES: usize = 100_000;

impl Engine {
    /// `own` is the column that `value` stands for, in an expression that serves a whole type.
    pub fn parse(&self, text: &str, scope: &[ScopeColumn], own: Option<usize>) -> Result<Parsed> {
        if text.len() > MAX_BYTES || text.contains('\0') {
            return Err(Error::new(
                "the SQL holds a NUL or is longer than the limit of 100,000 bytes",
            ));
        }
        match &self.backend {
            Backend::Duck(duck) => duck.parse(text, scope, own),
            Backend::Spark(_) => spark::parse(text, scope, own),
        }
    }

    /// Gives `None` if the expression names a column that this side lacks.
    pub fn bind(&self, parsed: &Parsed, scope: &[ScopeColumn]) -> Result<Option<Expression>> {
        match &self.backend {
            Backend::Duck(duck) => duck.bind(parsed, scope),
            Backend::Spark(session) => spark::bind(session.as_ref(), parsed, scope),
        }
    }

    /// What users' SQL sees of a column's `native` part.
    pub fn view(&self, layout: &Layout, native: Expr) -> Expr {
        match self.backend {
            Backend::Duck(_) => duck::view(layout, native),
            Backend::Spark(_) => native,
        }
    }

    /// `from` is `rows` with the columns that the expression names. Among remote rows, any failure
    /// is an error.
    pub fn guarded(&self, expression: &Expression, rows: &Staged, from: &Table) -> Result<Guarded> {
        match &self.backend {
            Backend::Duck(_) => Ok(duck::guarded(&expression.sql)),
            Backend::Spark(session) => {
                spark::guarded(session.as_ref(), expression, from, rows.is_remote)
            }
        }
    }

    /// The SQL taken apart. The arguments are as for [`Engine::parse`], and the SQL has to bind to
    /// that scope.
    pub fn tree(&self, text: &str, scope: &[ScopeColumn], own: Option<usize>) -> Result<Node> {
        let mut root = match &self.backend {
            Backend::Duck(duck) => duck::tree(duck, &duck.parse(text, scope, own)?)?,
            Backend::Spark(_) => spark::tree(text, scope, own)?,
        };
        let mut types = self.type_names(&root, scope)?.into_iter();
        let mut values = self.constants(&root).into_iter();
        root.each_mut(&mut |node| {
            node.value_type = types.next().as_deref().and_then(named_type);
            if node.columns.is_empty() {
                node.constant = values.next();
            }
        });
        Ok(root)
    }

    /// The engine's name for the type of each node.
    fn type_names(&self, root: &Node, scope: &[ScopeColumn]) -> Result<Vec<String>> {
        let mut columns = String::new();
        for &index in &root.columns {
            let layout = scope[index]
                .layout
                .ok_or_else(|| Error::new("the SQL names a column that a side lacks"))?;
            let null = Expr::null().cast(&self.type_name(layout.sql)?);
            columns += &format!(
                ", {} AS {}",
                self.view(layout, null),
                names::argument(index)
            );
        }
        let query = format!(
            "SELECT {} FROM (SELECT 1{columns})",
            select_list(root.all())
        );
        match &self.backend {
            Backend::Duck(duck) => duck.texts(&format!("DESCRIBE {query}"), 1),
            Backend::Spark(session) => Ok(session
                .describe(&query)?
                .into_iter()
                .map(|(_, name)| name)
                .collect()),
        }
    }

    /// The value of each node that reads no column. There are none if one fails, as `1 // 0` does
    /// in a branch that is never taken.
    fn constants(&self, root: &Node) -> Vec<Value> {
        let mut constants = root.all();
        constants.retain(|node| node.columns.is_empty());
        if constants.is_empty() {
            return Vec::new();
        }
        let query = Query::raw(format!("SELECT {}", select_list(constants)));
        self.rows(query).unwrap_or_default().concat()
    }
}

fn select_list(nodes: Vec<&Node>) -> String {
    let named = |(place, node): (usize, &Node)| format!("{} AS n{place}", node.sql);
    nodes
        .into_iter()
        .enumerate()
        .map(named)
        .collect::<Vec<_>>()
        .join(", ")
}
