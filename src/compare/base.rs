//! One side's rows as settings see them: lookups resolved, and named columns in their SQL types.

use super::matching::{Operand, any};
use super::{Setting, StagedTable};
use crate::base::{Error, RedactableText, Result, Side};
use crate::engine::{Guarded, Relation, Staged};

pub struct Base<'a> {
    table: &'a StagedTable,
    pub rows: &'a Staged,
    side: Side,
    /// What stands after FROM.
    pub from: String,
    _resolved: Vec<Relation>,
}

/// A setting's SQL for each row, and where it has no say.
pub struct Applied {
    pub sql: String,
    /// True where a cell that it names is unrepresentable, or where it fails.
    pub skipped: Option<String>,
    /// True where it fails in earnest.
    pub fails: Option<String>,
}

impl<'a> Base<'a> {
    pub fn new(table: &'a StagedTable, rows: &'a Staged, side: Side) -> Result<Base<'a>> {
        let (mut selected, mut joins, mut resolved) = (String::new(), String::new(), Vec::new());
        for (index, field) in table
            .plan
            .columns
            .iter()
            .enumerate()
            .filter_map(|(index, column)| Some((index, column.fields[side].as_ref()?)))
        {
            let references = table.references[index]
                .as_ref()
                .filter(|_| side == Side::Source);
            for (lookup, flag) in [
                (table.lookups[index][side].as_ref(), "lost"),
                (references, "dangles"),
            ] {
                let Some(lookup) = lookup else { continue };
                let relation = lookup.resolve(&table.engine, rows, field)?;
                let name = &relation.name;
                joins += &format!(" LEFT JOIN {name} ON {name}.row_no = b.row_no");
                selected += &format!(", coalesce({name}.lost, false) AS {flag}{index}");
                if flag == "lost" {
                    selected += &format!(", {name}.v AS lv{index}, {name}.r AS lr{index}");
                }
                resolved.push(relation);
            }
        }
        let from = if joins.is_empty() {
            rows.from.clone()
        } else {
            format!("(SELECT b.*{selected} FROM {} b{joins})", rows.from)
        };
        let mut base = Base {
            table,
            rows,
            side,
            from,
            _resolved: resolved,
        };
        let seen = |index: usize| {
            base.operand(index).map(|operand| {
                format!(
                    ", {} AS a{index}",
                    table.engine.view(&operand.layout, &operand.native)
                )
            })
        };
        let views: String = table
            .compiled
            .named_on(side)
            .into_iter()
            .filter_map(seen)
            .collect();
        if !views.is_empty() {
            base.from = format!("(SELECT *{views} FROM {})", base.from);
        }
        Ok(base)
    }

    /// The column's cells after any lookup.
    pub fn operand(&self, index: usize) -> Option<Operand> {
        let field = self.table.plan.columns[index].fields[self.side].as_ref()?;
        Some(match &self.table.lookups[index][self.side] {
            Some(lookup) => {
                let mut take = Operand {
                    native: format!("lv{index}"),
                    stored: Some(format!("lr{index}")),
                    ..lookup.take()
                };
                take.stats.kinds.add(crate::value::Kind::Null);
                take
            }
            None => Operand::column(self.rows, field.index),
        })
    }

    /// True where the column's lookup finds no row.
    pub fn lost(&self, index: usize) -> Option<String> {
        self.table.lookups[index][self.side]
            .as_ref()
            .map(|_| format!("lost{index}"))
    }

    /// True where the source's reference finds nothing.
    pub fn dangles(&self, index: usize) -> Option<String> {
        self.table.references[index]
            .as_ref()
            .map(|_| format!("dangles{index}"))
            .or_else(|| self.lost(index))
            .filter(|_| self.side == Side::Source)
    }

    pub fn guarded(&self, setting: &Setting) -> Result<Guarded> {
        self.table
            .engine
            .guarded(&setting.expression, self.rows, &self.from)
            .map_err(|error| setting.blame(error))
    }

    /// For real rows, a failure where `in_scope` holds is an error. Cases that fail are for the caller to gather.
    pub fn apply(&self, setting: &Setting, in_scope: &str) -> Result<Applied> {
        let sql = &setting.expression.sql;
        let unrepresentable: Vec<String> = setting
            .expression
            .columns
            .iter()
            .flat_map(|&index| {
                [
                    self.operand(index)
                        .and_then(|operand| operand.is_unrepresentable()),
                    self.lost(index),
                ]
            })
            .flatten()
            .collect();
        let Guarded {
            sql: guarded,
            raises,
        } = self.guarded(setting)?;
        let fails = format!(
            "({raises} AND NOT {} AND {in_scope})",
            any(unrepresentable.clone())
        );
        if !self.rows.has_cases {
            let first = |condition: &str| {
                self.table
                    .engine
                    .numbers::<1>(&format!(
                        "SELECT row_no FROM {} WHERE {condition} LIMIT 1",
                        self.from
                    ))
                    .map_err(|error| setting.blame(error))
            };
            if raises == "false" || first(&raises)?.is_empty() {
                return Ok(Applied {
                    sql: sql.clone(),
                    skipped: (!unrepresentable.is_empty()).then(|| any(unrepresentable)),
                    fails: None,
                });
            } else if let Some([row]) = first(&fails)?.pop() {
                return Err(self.failure(setting, row));
            }
        }
        Ok(Applied {
            sql: guarded,
            skipped: Some(any(unrepresentable.into_iter().chain([raises]))),
            fails: Some(fails),
        })
    }

    /// Why `setting` fails on the row numbered `row`.
    pub fn failure(&self, setting: &Setting, row: u64) -> Error {
        let StagedTable { engine, plan, .. } = self.table;
        let mut cause = RedactableText::from(format!("it fails on a row of the {}", self.side));
        let cells = self
            .rows
            .fetch(engine, [row])
            .ok()
            .and_then(|mut rows| rows.remove(&row))
            .unwrap_or_default();
        for (position, column) in plan
            .key
            .iter()
            .map(|&index| &plan.columns[index])
            .enumerate()
        {
            let cell = column.fields[self.side]
                .as_ref()
                .and_then(|field| cells.get(field.index))
                .map(ToString::to_string);
            cause = cause
                .words(format!(
                    "{} {} = ",
                    if position == 0 { " with" } else { "," },
                    column.name
                ))
                .data(&column.name, cell.unwrap_or_default());
        }
        if let Err(error) = engine.rows(&format!(
            "SELECT {} FROM (SELECT * FROM {} WHERE row_no = {row} LIMIT 1)",
            setting.expression.sql, self.from
        )) {
            cause = cause.words(": ").then(error.cause);
        }
        setting.blame(Error::new(cause).help("make it take every value, for example with CASE"))
    }
}
