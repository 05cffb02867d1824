//! A table's SQL, bound to its columns: transforms, conversions and filters.

use std::collections::BTreeSet;

use crate::base::{Error, Result, Side, Sides};
use crate::config::Sql;
use crate::engine::{Engine, Expression, Node, ScopeColumn};
use crate::plan::{ColumnPlan, Field, TablePlan};
use crate::sql::SqlType;
use crate::value::{Kind, Type};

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

    /// Lays `error` at the line of the config that has this SQL.
    pub fn blame(&self, error: Error) -> Error {
        blame(&self.written, &self.subject, error)
    }
}

fn blame(written: &Sql, subject: &str, error: Error) -> Error {
    written
        .text
        .blame(error.within(format!("`{}` of {subject}", written.key)))
}

/// All the SQL of one table.
#[derive(Clone)]
pub struct Compiled {
    /// For each column of the plan.
    pub transforms: Vec<Sides<Option<Setting>>>,
    pub converts: Vec<Option<Setting>>,
    /// A side is `None` if it has no filter, or lacks a column that the filter names. All its rows
    /// are then in scope.
    pub filters: Sides<Option<Setting>>,
    pub promised: Sides<Option<Setting>>,
}

/// The field whose values a column's side shows to settings and to the comparison: what a lookup
/// takes, or else its own.
pub fn compared_field(column: &ColumnPlan, side: Side) -> Option<&Field> {
    let taken = column.lookups[side]
        .as_ref()
        .and_then(|lookup| lookup.take());
    taken.or(column.fields[side].as_ref())
}

/// Whether the target's filter names a column that the source lacks, and so picks the source's rows
/// from among others.
pub(super) fn picks_in_target(plan: &TablePlan, filters: &Sides<Option<Setting>>) -> bool {
    let mut named = filters
        .target
        .iter()
        .flat_map(|own| &own.expression.columns);
    named.any(|&index| plan.columns[index].fields.source.is_none())
}

/// The columns that one side's SQL may name.
fn scope(plan: &TablePlan, side: Side) -> Vec<ScopeColumn<'_>> {
    let mut scope = Vec::new();
    for column in &plan.columns {
        scope.push(ScopeColumn {
            name: column.hidden_name.as_ref().unwrap_or(&column.name),
            layout: compared_field(column, side)
                .filter(|_| column.is_stored_on(side))
                .map(|field| &field.layout),
        });
    }
    scope
}

/// `Ok(None)` if the SQL names a column that has no layout in `scope`.
fn compile(
    engine: &Engine,
    written: &Sql,
    subject: &str,
    scope: &[ScopeColumn],
    column: Option<usize>,
) -> Result<Option<Setting>> {
    let own = if written.generic { column } else { None };
    let parsed = engine
        .parse(&written.text, scope, own)
        .map_err(|error| blame(written, subject, error))?;
    let bound = engine.bind(&parsed, scope).map_err(|error| {
        let mut named = parsed.columns.iter().map(|&index| &scope[index]);
        let error = match named.find_map(|column| advice_on_text(column, &error)) {
            Some(advice) if error.help.is_none() => error.help(advice),
            _ => error,
        };
        blame(written, subject, error)
    })?;
    Ok(bound.map(|expression| Setting {
        expression,
        written: written.clone(),
        subject: subject.to_owned(),
        own,
    }))
}

/// How to change the type that SQL sees a column of text as, if `error` may be due to that type.
fn advice_on_text(column: &ScopeColumn, error: &Error) -> Option<String> {
    let (layout, name, cause) = (column.layout?, &column.name, error.cause.to_string());
    if layout.value_type == Type::Untyped && cause.contains("VARCHAR") {
        return Some(format!(
            "{name} is text until its section declares a `type`"
        ));
    }
    let is_read_as_moment = layout.reading.is_some() && Kind::MOMENTS.has(layout.value_type.kind());
    (is_read_as_moment && (cause.contains("TIMESTAMP") || cause.contains("DATE"))).then(|| {
        format!(
            "{name} is read as a {} first. If it holds numbers, set type = \"integer\" in its section",
            layout.value_type.name()
        )
    })
}

/// As [`compile`], for SQL that has to give a boolean.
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

fn names_lacking_column(written: &Sql, side: Side) -> Error {
    written.text.error(format!(
        "`{}` names a column that the {side} lacks",
        written.key
    ))
}

/// Refuses a `derive` that passes over the source's column of its own name, which would be lost.
fn check_reads_own_column(derive: &Setting, index: usize, column: &ColumnPlan) -> Result<()> {
    if !column.is_stored_on(Side::Source) || derive.expression.columns.contains(&index) {
        return Ok(());
    }
    let cause =
        "it does not read the source's own column of that name, so nothing would compare it";
    let help = "give the section another name, and name the target's column with `target`. Then \
                agree the source's column `unchecked`";
    Err(derive.blame(Error::new(cause).help(help)))
}

struct Compiler<'a> {
    engine: &'a Engine,
    plan: &'a TablePlan,
    scopes: Sides<Vec<ScopeColumn<'a>>>,
}

impl Compiler<'_> {
    /// A transform or `convert` of the column `index`. One whose column has no partner is unused.
    fn of_column(
        &self,
        written: Option<&Sql>,
        index: usize,
        side: Side,
    ) -> Result<Option<Setting>> {
        let column = &self.plan.columns[index];
        let Some(written) = written.filter(|_| column.is_paired()) else {
            return Ok(None);
        };
        let subject = format!("{}.{}", self.plan.name, column.name);
        match compile(
            self.engine,
            written,
            &subject,
            &self.scopes[side],
            Some(index),
        )? {
            Some(setting) => Ok(Some(setting)),
            None => Err(names_lacking_column(written, side)),
        }
    }

    /// A `where` that is written for both sides has to fit only one of them.
    fn filters(&self, written: Sides<Option<&Sql>>) -> Result<Sides<Option<Setting>>> {
        let compiled = Sides::try_new(|side| match written[side] {
            Some(written) => {
                compile_filter(self.engine, written, &self.plan.name, &self.scopes[side])
            }
            None => Ok(None),
        })?;
        for side in Side::BOTH {
            if let (Some(written), None) = (written[side], &compiled[side])
                && (written.key != "where" || compiled[side.other()].is_none())
            {
                return Err(names_lacking_column(written, side));
            }
        }
        Ok(compiled)
    }
}

impl Compiled {
    pub fn new(engine: &Engine, plan: &TablePlan) -> Result<Compiled> {
        let compiler = Compiler {
            engine,
            plan,
            scopes: Sides::new(|side| scope(plan, side)),
        };
        let mut transforms = Vec::new();
        for (index, column) in plan.columns.iter().enumerate() {
            let written = &column.settings.transforms;
            transforms.push(Sides::try_new(|side| {
                compiler.of_column(written[side].as_ref(), index, side)
            })?);
        }
        let mut converts = Vec::new();
        for (index, column) in plan.columns.iter().enumerate() {
            let convert = compiler.of_column(column.convert(), index, Side::Source)?;
            if let Some(derive) = convert.as_ref().filter(|_| column.derive().is_some()) {
                check_reads_own_column(derive, index, column)?;
            }
            converts.push(convert);
        }
        Ok(Compiled {
            transforms,
            converts,
            filters: compiler.filters(plan.settings.filters.each_ref().map(Option::as_ref))?,
            promised: compiler.filters(Sides::new(|_| plan.promised_rows()))?,
        })
    }

    /// The columns that any SQL of `side` names.
    pub fn named_on(&self, side: Side) -> BTreeSet<usize> {
        let mut settings: Vec<&Option<Setting>> =
            self.transforms.iter().map(|sides| &sides[side]).collect();
        settings.extend([&self.filters[side], &self.promised[side]]);
        if side == Side::Source {
            settings.extend(&self.converts);
        }
        settings
            .into_iter()
            .flatten()
            .flat_map(|setting| setting.expression.columns.iter().copied())
            .collect()
    }

    /// Whether a `derive` reads the column `index`, which then needs no partner.
    pub fn feeds_derive(&self, plan: &TablePlan, index: usize) -> bool {
        let mut converts = plan.columns.iter().zip(&self.converts);
        converts.any(|(column, convert)| {
            column.derive().is_some()
                && column.is_promised()
                && convert
                    .as_ref()
                    .is_some_and(|derive| derive.expression.columns.contains(&index))
        })
    }

    /// The columns that any SQL of either side names.
    pub fn named(&self) -> BTreeSet<usize> {
        &self.named_on(Side::Source) | &self.named_on(Side::Target)
    }
}
