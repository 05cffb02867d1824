//! A table's SQL, bound to its columns: transforms, conversions and filters.

use crate::base::{Error, Result, Side, Sides};
use crate::config::Sql;
use crate::engine::{Engine, Expression, Node, ScopeColumn};
use crate::plan::{ColumnPlan, Field, TablePlan};
use crate::stage::SqlType;

/// Users' SQL for one side. `expression.columns` are positions in the plan's columns.
#[derive(Clone)]
pub struct Setting {
    pub expression: Expression,
    pub written: Sql,
    /// The table, and the column if it has one.
    subject: String,
    /// The column that `value` stands for, if it does for any.
    own: Option<usize>,
}

impl Setting {
    /// Its SQL taken apart, with the types that it has on `side`.
    pub fn tree(&self, engine: &Engine, plan: &TablePlan, side: Side) -> Result<Node> {
        engine.tree(&self.written.text, &scope(plan, side), self.own)
    }
    pub fn blame(&self, error: Error) -> Error {
        self.written
            .text
            .blame(error.within(format!("`{}` of {}", self.written.key, self.subject)))
    }
}

#[derive(Clone)]
pub struct Compiled {
    pub transforms: Vec<Sides<Option<Setting>>>,
    pub converts: Vec<Option<Setting>>,
    /// A side is `None` if it has no filter, or lacks a column that the filter names. All its rows are then in scope.
    pub filters: Sides<Option<Setting>>,
    pub promised: Sides<Option<Setting>>,
}

/// The field whose values a column's side shows to settings and to the comparison: what a lookup takes, or its own.
pub fn compared_field(column: &ColumnPlan, side: Side) -> Option<&Field> {
    column.lookups[side]
        .as_ref()
        .and_then(|lookup| lookup.take())
        .or(column.fields[side].as_ref())
}

/// The columns that one side's SQL may name.
fn scope(plan: &TablePlan, side: Side) -> Vec<ScopeColumn<'_>> {
    let mut scope = Vec::new();
    for column in &plan.columns {
        let name = column.hidden_name.as_ref().unwrap_or(&column.name);
        scope.push(ScopeColumn {
            name,
            layout: compared_field(column, side).map(|field| &field.layout),
        });
    }
    scope
}

/// `Ok(None)` if the SQL names a column that has no layout in `scope`.
pub fn compile(
    engine: &Engine,
    written: &Sql,
    subject: &str,
    scope: &[ScopeColumn],
    own: Option<usize>,
) -> Result<Option<Setting>> {
    let blame = |error: Error| {
        written
            .text
            .blame(error.within(format!("`{}` of {subject}", written.key)))
    };
    let own = own.filter(|_| written.generic);
    let parsed = engine.parse(&written.text, scope, own).map_err(blame)?;
    let untyped = parsed.columns.iter().find(|&&index| {
        scope[index]
            .layout
            .is_some_and(|layout| layout.value_type == crate::value::Type::Untyped)
    });
    let hint = |error: Error| match untyped
        .filter(|_| error.help.is_none() && error.cause.to_string().contains("VARCHAR"))
    {
        Some(&index) => error.help(format!(
            "{} is text until its section declares a `type`",
            scope[index].name
        )),
        None => error,
    };
    let expression = engine.bind(&parsed, scope).map_err(hint).map_err(blame)?;
    Ok(expression.map(|expression| Setting {
        expression,
        written: written.clone(),
        subject: subject.to_owned(),
        own,
    }))
}

pub fn compile_filter(
    engine: &Engine,
    written: &Sql,
    subject: &str,
    scope: &[ScopeColumn],
) -> Result<Option<Setting>> {
    match compile(engine, written, subject, scope, None)? {
        Some(filter) if filter.expression.result.sql != SqlType::Boolean => {
            Err(filter.blame(Error::new("it must be true or false for each row")))
        }
        other => Ok(other),
    }
}

impl Compiled {
    pub fn new(engine: &Engine, plan: &TablePlan) -> Result<Compiled> {
        let scopes = Sides::new(|side| scope(plan, side));
        let lacking = |written: &Sql, side: Side| {
            written.text.error(format!(
                "`{}` names a column that the {side} lacks",
                written.key
            ))
        };
        let of_column = |written: Option<&Sql>, index: usize, side: Side| {
            let column = &plan.columns[index];
            let Some(written) = written.filter(|_| column.is_paired()) else {
                return Ok(None);
            };
            let subject = format!("{}.{}", plan.name, column.name);
            compile(engine, written, &subject, &scopes[side], Some(index))?
                .map(Some)
                .ok_or_else(|| lacking(written, side))
        };
        let filters = |written: Sides<Option<&Sql>>| {
            let compiled = Sides::try_new(|side| {
                written[side].map_or(Ok(None), |written| {
                    compile_filter(engine, written, &plan.name, &scopes[side])
                })
            })?;
            let unusable = |side: &Side| {
                compiled[*side].is_none()
                    && (written[*side].is_some_and(|own| own.key != "where")
                        || compiled[side.other()].is_none())
            };
            match Side::BOTH
                .into_iter()
                .filter(unusable)
                .find_map(|side| Some((written[side]?, side)))
            {
                Some((written, side)) => Err(lacking(written, side)),
                None => Ok(compiled),
            }
        };
        let columns = plan.columns.iter().enumerate();
        Ok(Compiled {
            transforms: columns
                .clone()
                .map(|(index, column)| {
                    Sides::try_new(|side| {
                        of_column(column.settings.transforms[side].as_ref(), index, side)
                    })
                })
                .collect::<Result<_>>()?,
            converts: columns
                .map(|(index, column)| of_column(column.convert(), index, Side::Source))
                .collect::<Result<_>>()?,
            filters: filters(plan.settings.filters.each_ref().map(Option::as_ref))?,
            promised: filters(Sides::new(|_| plan.promised_rows()))?,
        })
    }

    pub fn on(&self, side: Side) -> impl Iterator<Item = &Setting> {
        let converts = self
            .converts
            .iter()
            .flatten()
            .filter(move |_| side == Side::Source);
        self.transforms
            .iter()
            .filter_map(move |sides| sides[side].as_ref())
            .chain(converts)
            .chain(&self.filters[side])
            .chain(&self.promised[side])
    }

    /// The columns that any SQL of this side names, in order.
    pub fn named_on(&self, side: Side) -> std::collections::BTreeSet<usize> {
        self.on(side)
            .flat_map(|setting| setting.expression.columns.iter().copied())
            .collect()
    }
}
