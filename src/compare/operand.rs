//! One side of one comparison of cells.

use crate::engine::{Expression, Staged};
use crate::sql::{Condition, Expr, SqlType};
use crate::stage::{Layout, names};
use crate::value::{ColumnStats, Kind, Kinds, Type};

/// A staged column, or what some SQL makes of a row.
#[derive(Clone)]
pub struct Operand {
    pub native: Expr,
    /// `None` if no cell has a stored part.
    pub stored: Option<Expr>,
    pub layout: Layout,
    pub stats: ColumnStats,
    /// As [`Staged::is_remote`].
    pub is_remote: bool,
    /// Whether `native` has the type `layout.sql`. SQL's own lists, structs and intervals do not.
    pub has_layout_type: bool,
}

impl Operand {
    pub fn column(staged: &Staged, index: usize) -> Operand {
        let column = &staged.columns[index];
        Operand {
            native: names::native(index).expr(),
            stored: column.has_stored.then(|| names::stored(index).expr()),
            layout: column.layout.clone(),
            stats: column.stats,
            is_remote: staged.is_remote,
            has_layout_type: true,
        }
    }

    /// What `expression` gives for `rows`, as `value` computes it. That has not been seen, so it is
    /// taken to hold whatever its type can.
    pub fn result(expression: &Expression, value: Expr, rows: &Staged) -> Operand {
        let layout = &expression.result;
        let nested = match &layout.value_type {
            Type::Array(element) => Kinds::of(&[element.kind()]),
            _ => Kinds::default(),
        };
        Operand {
            native: value,
            stored: None,
            layout: layout.clone(),
            stats: ColumnStats {
                kinds: Kinds::of(&[Kind::Null, layout.value_type.kind()]),
                nested,
                nested_moment_text: !nested.any_of(Kind::MOMENTS),
                filled: 1,
                unrepresentable: 0,
            },
            is_remote: rows.is_remote,
            has_layout_type: !matches!(layout.sql, SqlType::Json | SqlType::Interval),
        }
    }

    pub fn stored_or_null(&self) -> Expr {
        self.stored.clone().unwrap_or_else(names::not_stored)
    }

    /// True where a cell has a value, but no native part for SQL to see.
    pub fn is_unrepresentable(&self) -> Condition {
        match &self.stored {
            Some(stored) if self.stats.unrepresentable > 0 => {
                let holds_value = stored.clone().compare("<>", names::absent());
                self.native
                    .is_null()
                    .and(holds_value.or_if_null(Condition::Never))
            }
            _ => Condition::Never,
        }
    }

    /// True where a cell is NULL or absent.
    pub fn is_null(&self) -> Condition {
        let holds_no_value = match &self.stored {
            Some(stored) => stored
                .clone()
                .equals(names::absent())
                .or_if_null(Condition::Always),
            None => Condition::Always,
        };
        self.native.is_null().and(holds_no_value)
    }
}
