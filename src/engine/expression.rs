//! Users' SQL: checked to be one scalar of the row, and bound to staged columns.

use super::{Backend, Engine, Staged, duck, spark};
use crate::base::{Error, Result};
use crate::stage::Layout;

const MAX_BYTES: usize = 100_000;

/// A column that an expression may name. `layout` is `None` where this side lacks it.
pub struct ScopeColumn<'a> {
    pub name: &'a str,
    pub layout: Option<&'a Layout>,
}

/// An expression that has been checked, but not yet given types.
#[derive(Clone)]
pub struct Parsed {
    /// It calls the scope's column `i` by the name `a{i}`.
    pub(super) sql: String,
    pub columns: Vec<usize>,
    /// Each constant in it, as written.
    pub literals: Vec<String>,
}

#[derive(Clone)]
pub struct Expression {
    /// It calls the scope's column `i` by the name `a{i}`.
    pub sql: String,
    pub columns: Vec<usize>,
    pub literals: Vec<String>,
    pub result: Layout,
}

/// An expression that fails no query.
pub struct Guarded {
    /// NULL where the expression fails.
    pub sql: String,
    /// True there.
    pub raises: String,
}

impl Engine {
    /// `own` is the column that `value` stands for, in an expression that serves a whole type.
    pub fn parse(&self, text: &str, scope: &[ScopeColumn], own: Option<usize>) -> Result<Parsed> {
        match &self.0.backend {
            _ if text.len() > MAX_BYTES || text.contains('\0') => Err(Error::new(
                "the SQL holds a NUL or is longer than the limit of 100,000 bytes",
            )),
            Backend::Duck(duck) => duck.parse(text, scope, own),
            Backend::Spark(_) => spark::parse(text, scope, own),
        }
    }

    /// Gives `None` if the expression names a column that this side lacks.
    pub fn bind(&self, parsed: &Parsed, scope: &[ScopeColumn]) -> Result<Option<Expression>> {
        match &self.0.backend {
            Backend::Duck(duck) => duck.bind(parsed, scope),
            Backend::Spark(session) => spark::bind(session, parsed, scope),
        }
    }

    /// What a setting sees of the native part `native`.
    pub fn view(&self, layout: &Layout, native: &str) -> String {
        if self.cluster().is_some() {
            native.to_owned()
        } else {
            duck::view(layout, native)
        }
    }

    /// `from` is `rows` with the columns that the expression names. Among remote rows, any failure is an error.
    pub fn guarded(&self, expression: &Expression, rows: &Staged, from: &str) -> Result<Guarded> {
        let sql = &expression.sql;
        let failing = match &self.0.backend {
            // TRY gives NULL for a failure, and `IS NULL` never does otherwise.
            Backend::Duck(_) => {
                return Ok(Guarded {
                    sql: format!("TRY({sql})"),
                    raises: format!("(TRY({sql} IS NULL) IS NULL)"),
                });
            }
            Backend::Spark(_) if rows.is_remote => self
                .rows(&format!("SELECT max(hash({sql})) FROM {from}"))
                .map(|_| Vec::new())?,
            Backend::Spark(session) => spark::failing_rows(
                session,
                from,
                sql,
                &Vec::from_iter(expression.columns.iter().map(|index| format!("a{index}"))),
            )?,
        };
        let raises = if failing.is_empty() {
            "false".to_owned()
        } else {
            format!("(row_no IN ({}))", failing.join(", "))
        };
        Ok(Guarded {
            sql: format!("(CASE WHEN NOT {raises} THEN {sql} END)"),
            raises,
        })
    }
}
