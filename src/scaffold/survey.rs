//! Holding a draft against the real catalogs and data.

use std::sync::Arc;

use super::draft::{Draft, TableDraft};
use crate::audit::narrowing;
use crate::base::{Error, Located, Result, Side, Sides, TextFile};
use crate::compare::StagedTable;
use crate::config::Config;
use crate::config::section::quoted;
use crate::connect::{Connection, Holds, Table};
use crate::engine::Engine;
use crate::plan::{self, ColumnPlan, Entry, Field, Locations, TablePlan};
use crate::value::{Kind, Spelling, Type, Value, number, read};

/// A folder may hold any number of other files. The audit names them all.
const MAX_OPEN_POINTS: usize = 40;

pub struct Survey<'a> {
    pub engine: &'a Engine,
    pub locations: &'a Locations<'a>,
    pub connections: Sides<Arc<dyn Connection>>,
}

impl<'a> Survey<'a> {
    pub fn new(engine: &'a Engine, locations: &'a Locations<'a>) -> Result<Survey<'a>> {
        Ok(Survey {
            engine,
            locations,
            connections: Sides::concurrently(|side| locations.connection(side)).transpose()?,
        })
    }

    pub fn find(&self, side: Side, name: &str) -> Result<Option<Arc<Table>>> {
        self.locations.open(side, name, name, &Default::default())
    }

    pub fn open(&self, side: Side, name: &str) -> Result<Arc<Table>> {
        self.find(side, name)?.ok_or_else(|| {
            self.locations
                .unknown_table(side, &Located::nowhere(name.to_owned()))
        })
    }

    pub fn plans(&self, draft: &Draft) -> Result<Vec<TablePlan>> {
        let config = Config::parse(
            TextFile::new("the new config", draft.text(&Sides::default())),
            ".".as_ref(),
        )?;
        let config = Config {
            engine: self.locations.config.engine.clone(),
            ..config
        };
        let entries = plan::plan(&self.locations.under(&config), &[])?;
        StagedTable::check_all(self.engine, &entries)?;
        let plan = |entry: Entry| match entry {
            Entry::Paired(plan) => Some(Ok(*plan)),
            Entry::Unreadable { error, .. } => Some(Err::<_, Error>(error)),
            _ => None,
        };
        entries.into_iter().filter_map(plan).collect()
    }

    /// Lists what is still unpaired, and proposes an agreement for each type that narrows.
    pub fn finish(&self, draft: &mut Draft) -> Result<()> {
        for plan in self.plans(draft)? {
            let Some(table) = draft.tables.get_mut(&plan.name) else {
                continue;
            };
            let mut alone = Sides::<Vec<&str>>::default();
            for column in plan
                .columns
                .iter()
                .filter(|column| column.is_promised() && column.ignored.is_none())
            {
                match column.fields.each_ref().map(Option::as_ref) {
                    Sides {
                        source: Some(source),
                        target: Some(target),
                    } => propose_agreement(table, column, source, target),
                    Sides { source: None, .. } if table.ignores_additions => {
                        table.ignore.push(column.name.clone())
                    }
                    Sides { source, .. } => alone[if source.is_some() {
                        Side::Source
                    } else {
                        Side::Target
                    }]
                    .push(&column.name),
                }
            }
            plan.uncompared_paths
                .iter()
                .for_each(|stray| alone[stray.side].push(&stray.path));
            let unpaired = Side::BOTH
                .into_iter()
                .filter(|side| !alone[*side].is_empty());
            draft.open_points.extend(unpaired.map(|side| {
                format!(
                    "{}: only the {side} has {}.",
                    plan.name,
                    alone[side].join(", ")
                )
            }));
        }
        self.list_unread(draft)
    }

    /// Lists what an audit would hold on, although it is no table that the draft could have paired.
    fn list_unread(&self, draft: &mut Draft) -> Result<()> {
        self.plans(draft)?;
        for object in self.connections.source.inventory()? {
            if let Holds::Unreadable(reason) = object.holds
                && draft.open_points.len() < MAX_OPEN_POINTS
            {
                draft.open_points.push(format!(
                    "{}: {reason}, or agree it `unchecked`.",
                    object.name
                ));
            }
        }
        Ok(())
    }

    /// Reads each table that has untyped columns, to propose their types and, if it has none, a key.
    pub fn propose_from_data(&self, draft: &mut Draft, find_keys: bool) -> Result<()> {
        let untyped = |column: &ColumnPlan| {
            column.fields.iter().all(|field| {
                field
                    .as_ref()
                    .is_some_and(|field| field.layout.value_type == Type::Untyped)
            })
        };
        for plan in self.plans(draft)? {
            let Some(table) = draft.tables.get_mut(&plan.name) else {
                continue;
            };
            let needs_key = find_keys && plan.key.is_empty() && table.key.is_none();
            if find_keys && !plan.key.is_empty() {
                table.key = Some(
                    plan.key
                        .iter()
                        .map(|&index| plan.columns[index].name.clone())
                        .collect(),
                );
            }
            if !needs_key && !plan.columns.iter().any(untyped) {
                continue;
            }
            let staged = StagedTable::load(self.engine, &plan)?;
            for column in plan.columns.iter().filter(|column| untyped(column)) {
                let found = column
                    .fields
                    .source
                    .as_ref()
                    .map(|field| common_type(&staged, field))
                    .transpose()?
                    .flatten();
                found.into_iter().for_each(|name| {
                    _ = table
                        .column(&column.name)
                        .entries
                        .insert("type".to_owned(), quoted(name))
                });
            }
            if needs_key {
                let key = find_key(&staged)?;
                table.comments.push(
                    if key.is_empty() {
                        "No key was found, so whole rows are compared."
                    } else {
                        "No primary key is declared. This key is unique in the source."
                    }
                    .to_owned(),
                );
                table.key = Some(key);
            }
        }
        Ok(())
    }
}

fn propose_agreement(table: &mut TableDraft, column: &ColumnPlan, source: &Field, target: &Field) {
    let stored = narrowing::stored_as(target);
    let plain = column.agreement.is_none() && column.lookups.iter().all(Option::is_none);
    if let Some(loss) = narrowing::limits(&stored)
        .into_iter()
        .find(|loss| plain && loss.befalls(&source.column) == Some(true))
    {
        let own = table.column(&column.name);
        own.comments.push(format!(
            "{}: {} drops {} from {}. To accept that, give a reason here:",
            column.name,
            stored.declared,
            loss.what(),
            source.column.declared
        ));
        own.proposed = Some(loss.terms());
    }
}

/// The type that every cell of the source reads as, if there is one.
fn common_type(table: &StagedTable, field: &Field) -> Result<Option<&'static str>> {
    let mut types: Vec<_> = [
        "integer",
        "decimal",
        "boolean",
        "date",
        "timestamp",
        "time",
        "uuid",
        "json",
    ]
    .into_iter()
    .filter_map(|name| Some((name, Type::named(name)?)))
    .collect();
    let (mut scales, mut padded) = (std::collections::HashSet::new(), false);
    table
        .rows
        .source
        .each(&table.engine, &[field.index], "", |_, cells| {
            for text in cells.iter().filter_map(Value::spelled) {
                types.retain(|(_, as_type)| {
                    match (read(&text, as_type, Spelling::Cell), as_type) {
                        (Some(Value::Number(exact)), _) => {
                            scales.insert(exact.fractional_digit_count());
                            padded |=
                                exact.fractional_digit_count() > number::fraction_digits(&exact);
                            number::is_plain(&text)
                                && (*as_type != Type::WHOLE || !text.contains('.'))
                        }
                        (Some(value), Type::Date) => value.kind() == Kind::Date,
                        (Some(Value::Json(inner)), _) => {
                            matches!(*inner, Value::Array(_) | Value::Object(_))
                        }
                        (value, _) => value.is_some(),
                    }
                });
            }
            Ok(!types.is_empty())
        })?;
    // Where 1.10 stands beside 1.2, the zero may be data, as in a version number.
    let keeps_zeros = padded && scales.len() > 1;
    Ok(types.first().map(|(name, _)| *name).filter(|name| {
        table.rows.source.columns[field.index].stats.filled > 0
            && !(*name == "decimal" && keeps_zeros)
    }))
}

/// A column that is named like a key, else the first columns, if they are filled and unique in the source.
fn find_key(table: &StagedTable) -> Result<Vec<String>> {
    let rows = &table.rows.source;
    let filled = |column: &&ColumnPlan| {
        column.is_paired()
            && column.ignored.is_none()
            && column
                .fields
                .source
                .as_ref()
                .is_some_and(|field| rows.columns[field.index].stats.filled == rows.rows)
    };
    let columns: Vec<&ColumnPlan> = table.plan.columns.iter().filter(filled).collect();
    let like_a_key = |column: &&&ColumnPlan| {
        ["id", "key", "code", "no", "number"]
            .iter()
            .any(|end| column.name.to_lowercase().ends_with(end))
    };
    let singles = columns
        .iter()
        .filter(|column| column.name.eq_ignore_ascii_case("id"))
        .chain(columns.iter().filter(like_a_key).take(1));
    let leading =
        (1..=columns.len().saturating_sub(1).min(3)).map(|length| columns[..length].to_vec());
    for key in singles
        .map(|column| vec![*column])
        .chain(leading)
        .filter(|_| rows.rows > 0)
    {
        let parts: Vec<String> = key
            .iter()
            .filter_map(|column| Some(rows.select("b", column.fields.source.as_ref()?.index)))
            .collect();
        if table.engine.count(&format!(
            "(SELECT DISTINCT {} FROM {} b)",
            parts.join(", "),
            rows.from
        ))? == rows.rows
        {
            return Ok(key.into_iter().map(|column| column.name.clone()).collect());
        }
    }
    Ok(Vec::new())
}
