//! Lookups and references: finding each value's row in another table.

use super::matching::{Matcher, Operand, any};
use super::settings::compile_filter;
use super::staging::stage;
use crate::base::{Error, RedactableText, Result, Sides};
use crate::engine::{Engine, Relation, ScopeColumn, Staged};
use crate::plan::{Field, LookupPlan};
use crate::stage::NOT_STORED;
use crate::value::{Rule, SideRule, Use};

const MATCH: usize = 0;
const TAKE: usize = 1;

#[derive(Clone)]
pub struct StagedLookup {
    pub plan: LookupPlan,
    pub rows: Staged,
    /// The rows that count, as a relation.
    from: String,
}

fn side_rule(field: &Field) -> SideRule {
    SideRule {
        zone: field.layout.zone,
        text: field.text,
    }
}

impl StagedLookup {
    pub fn load(engine: &Engine, plan: &LookupPlan) -> Result<StagedLookup> {
        let scope: Vec<_> = plan
            .fields
            .iter()
            .map(|field| ScopeColumn {
                name: &field.column.name,
                layout: Some(&field.layout),
            })
            .collect();
        let filter = plan
            .filter
            .as_ref()
            .map(|filter| {
                compile_filter(
                    engine,
                    filter,
                    &format!("the lookup in {}", plan.from),
                    &scope,
                )
            })
            .transpose()?
            .flatten();
        let rows = stage(
            engine,
            &plan.input,
            plan.fields.iter().map(|field| (field, true)),
            &Default::default(),
        )?;
        // A row with nothing to match, or nothing to take, could only make a wrong reference look like NULL.
        let mut conditions: Vec<String> = (0..=usize::from(plan.has_take))
            .map(|index| format!("NOT {}", Operand::column(&rows, index).is_null()))
            .collect();
        let mut views = String::new();
        if let Some(filter) = &filter {
            let named = filter.expression.columns.iter();
            views = named
                .clone()
                .map(|&index| {
                    format!(
                        ", {} AS a{index}",
                        engine.view(&plan.fields[index].layout, &format!("v{index}"))
                    )
                })
                .collect();
            conditions.push(format!(
                "({} OR {})",
                filter.expression.sql,
                any(named.filter_map(|&index| Operand::column(&rows, index).is_unrepresentable()))
            ));
        }
        let from = format!(
            "(SELECT * FROM (SELECT *{views} FROM {}) WHERE {})",
            rows.from,
            conditions.join(" AND ")
        );
        if let Some(filter) = &filter {
            engine.count(&from).map_err(|error| filter.blame(error))?;
        }
        let lookup = StagedLookup {
            plan: plan.clone(),
            rows,
            from,
        };
        if let Some(take) = plan.take() {
            let (operand, mut matcher) =
                (Operand::column(&lookup.rows, TAKE), Matcher::new(engine));
            let form = matcher
                .cells(
                    Sides::new(|_| &operand),
                    &Rule {
                        sides: Sides::new(|_| side_rule(take)),
                        ..Rule::default()
                    },
                    Use::Key,
                )
                .map_err(|error| plan.from.blame(error))?
                .form;
            let bases = Sides {
                source: format!("(SELECT * FROM {} LIMIT 0)", lookup.from),
                target: lookup.from.clone(),
            };
            lookup.check_unique(
                engine,
                &matcher.finish(engine, &bases)?.from.target,
                &form,
                TAKE,
            )?;
        }
        Ok(lookup)
    }

    pub fn take(&self) -> Operand {
        Operand::column(&self.rows, TAKE)
    }

    /// Some values of `match`, for cases that point a reference at another row.
    pub fn some_matches(&self, engine: &Engine, most: usize) -> Result<Vec<crate::value::Value>> {
        let mut values = Vec::new();
        let clause = format!(
            "WHERE row_no IN (SELECT row_no FROM {}) ORDER BY b.v{MATCH}, row_no LIMIT {most}",
            self.from
        );
        self.rows.each(engine, &[MATCH], &clause, |_, cells| {
            values.extend(cells);
            Ok(true)
        })?;
        Ok(values)
    }

    fn check_unique(&self, engine: &Engine, from: &str, form: &str, index: usize) -> Result<()> {
        let repeats = format!(
            "SELECT min(row_no), count(*) FROM {from} GROUP BY {form} HAVING count(*) > 1 ORDER BY 1 LIMIT 1"
        );
        let Some([row, times]) = engine.numbers(&repeats)?.pop() else {
            return Ok(());
        };
        let value = self
            .rows
            .fetch(engine, [row])?
            .into_values()
            .filter_map(|cells| cells.into_iter().nth(index))
            .map(|cell| cell.to_string());
        let (key, name) = (
            ["match", "take"][index],
            &self.plan.fields[index].column.name,
        );
        let cause = RedactableText::from(format!(
            "the lookup's `{key}` repeats in {}: {name} is ",
            self.plan.input.table.label
        ));
        let error = Error::new(
            cause
                .any_data(value.collect::<String>())
                .words(format!(" in {times} rows")),
        );
        Err(self.plan.from.blame(
            error.help("that could hide a wrong reference: use a unique column, or narrow the lookup with `where`"),
        ))
    }

    /// For each row of `rows` whose `field` is not NULL: `row_no`, whether it is `lost`, and the `v` and `r` taken.
    pub fn resolve(&self, engine: &Engine, rows: &Staged, field: &Field) -> Result<Relation> {
        let operands = Sides {
            source: Operand::column(rows, field.index),
            target: Operand::column(&self.rows, MATCH),
        };
        let rule = Rule {
            sides: Sides {
                source: side_rule(field),
                target: side_rule(&self.plan.fields[MATCH]),
            },
            ..Rule::default()
        };
        let mut matcher = Matcher::new(engine);
        let form = matcher
            .cells(operands.each_ref(), &rule, Use::Key)
            .map_err(|error| self.plan.from.blame(error))?
            .form;
        let Some(take) = self.plan.has_take.then(|| self.take()) else {
            let matched = matcher.finish(
                engine,
                &Sides {
                    source: rows.from.clone(),
                    target: self.from.clone(),
                },
            )?;
            let Sides { source, target } = &matched.from;
            return engine.materialize(&format!("SELECT row_no, {form} NOT IN (SELECT {form} FROM {target}) AS lost FROM {source} WHERE {form} IS NOT NULL"));
        };
        let mut taken = |sql: String| {
            matcher.select(Sides {
                source: "NULL".to_owned(),
                target: sql,
            })
        };
        let (native, stored) = (
            taken(take.native),
            taken(take.stored.unwrap_or(NOT_STORED.to_owned())),
        );
        let matched = matcher.finish(
            engine,
            &Sides {
                source: rows.from.clone(),
                target: self.from.clone(),
            },
        )?;
        let Sides { source, target } = &matched.from;
        self.check_unique(engine, target, &form, MATCH)?;
        engine.materialize(&format!(
            "SELECT s.row_no, t.row_no IS NULL AS lost, t.{native} AS v, t.{stored} AS r
             FROM {source} s LEFT JOIN {target} t ON s.{form} = t.{form} WHERE s.{form} IS NOT NULL"
        ))
    }
}
