//! Cases made from a table's own schema, data and settings.
//!
//! `template` finds rows to plant in. `column` and `rows` draft what to plant, `oracle` says what the agreement
//! expects of each draft, and the comparison says what it finds. Where an unproved setting has missed nothing by then,
//! `search` looks harder.

mod column;
mod draft;
mod oracle;
mod pool;
mod rows;
mod search;
mod seeds;
mod structural;
mod template;

use std::collections::HashMap;
use std::sync::Arc;

pub use draft::Draft;
pub use oracle::meets;
pub use seeds::{hard_values, step, tick};

use super::judge::Judgement;
use super::kinds::{COLLIDES, FILTERED, Make, catalogue};
use super::proof::{Claim, Topic};
use super::{Case, CaseResult, Outcome, overlay};
use crate::base::{REDACTED, Result, Side, Sides};
use crate::compare::{Mode, StagedTable};
use column::Column;
use draft::Fate;
use oracle::Oracle;
use pool::Request;
use template::Template;

/// A case that was run.
pub struct Trial {
    /// `None` for a real error, which needs no edit.
    pub case: Option<Case>,
    /// The settings that it is known to be about.
    pub topic: Option<Topic>,
    pub result: CaseResult,
    /// `None` for a real error, and for a case that is planted in a document.
    pub draft: Option<Draft>,
}

impl Trial {
    /// Whether the column's own settings missed its error.
    fn is_missed_in(&self, index: usize) -> bool {
        let is_in_column = self
            .draft
            .as_ref()
            .is_some_and(|draft| draft.column == Some(index));
        is_in_column
            && self.result.outcome == Outcome::Missed
            && !self.result.allowed
            && self.topic.is_none()
    }
}

#[derive(Default)]
pub struct Generated {
    pub trials: Vec<Trial>,
    pub not_applicable: Vec<CaseResult>,
}

/// The cases of the table `own`. The rest of `group` are fed by the same documents.
pub fn generate(
    group: &[StagedTable],
    own: usize,
    claims: &[Claim],
    seed: u64,
) -> Result<Generated> {
    let table = &group[own];
    table
        .engine
        .progress()
        .step("planting errors in", &table.plan.name);
    let mut random = fastrand::Rng::with_seed(seed);
    let templates = templates(table, seed, &mut random)?;
    let Some(first) = templates.first() else {
        return Ok(Generated::default());
    };
    let mut drafts = rows::whole_rows(table, first);
    drafts.extend(
        table
            .plan
            .key
            .last()
            .and_then(|&index| rows::changed(table, first, Side::Target, index, &mut random)),
    );
    let is_in_doubt = |topic: Topic| {
        claims
            .iter()
            .any(|claim| claim.topic == topic && !claim.is_proved)
    };
    for side in Side::BOTH
        .into_iter()
        .filter(|side| table.filter(*side).or(table.promise(*side)).is_some())
    {
        drafts.extend(search::filtered_rows(
            table,
            first,
            side,
            !is_in_doubt(Topic::Filter),
            seed,
        )?);
        // Real rows that the filter drops, which no made-up value may resemble.
        let dropped = table
            .filter(side)
            .map(|filter| template::real(table, side, seed, Some((filter, false))))
            .transpose()?;
        let lost = |template| {
            Draft::new(FILTERED.name, None, side.other(), &Arc::new(template))
                .with_fate(side.other(), Fate::Deleted)
        };
        drafts.extend(dropped.into_iter().flatten().take(2).map(lost));
    }
    let mut columns = Vec::new();
    for (index, column) in table
        .plan
        .columns
        .iter()
        .enumerate()
        .filter(|(_, column)| column.is_promised())
    {
        match column.fields.each_ref().map(Option::as_ref).both() {
            Some(fields) if !column.is_container() => {
                columns.push(Column::new(table, index, fields, &templates, &mut random)?)
            }
            None if column.ignored.is_some() => drafts.extend(rows::changed(
                table,
                first,
                Side::Source,
                index,
                &mut random,
            )),
            _ => {}
        }
    }
    aim(table, &mut columns)?;
    drafts.extend(columns.iter().flat_map(Column::drafts));
    let mut names = HashMap::new();
    let mut trials = run(table, drafts, &mut names)?;
    let mut drafts = Vec::new();
    for column in columns
        .iter()
        .filter(|column| is_in_doubt(Topic::Column(column.index)))
    {
        // Under a regular expression, what was missed so far is mostly the pattern's own text, which convinces no one.
        let has_pattern = table.plan.columns[column.index]
            .setting_terms()
            .iter()
            .any(|term| term.text.to_lowercase().contains("regexp"));
        if has_pattern || !trials.iter().any(|trial| trial.is_missed_in(column.index)) {
            drafts.extend(search::collisions(
                table,
                &column.template,
                column.index,
                seed,
            )?);
        }
    }
    trials.extend(run(table, drafts, &mut names)?);
    trials.extend(structural::trials(group, own, &templates, &mut random)?);
    Ok(Generated {
        not_applicable: not_applicable(table, &columns, &trials),
        trials,
    })
}

/// Rows that are in scope come first, so that a filter's blind spot is not laid at every column's door.
fn templates(
    table: &StagedTable,
    seed: u64,
    random: &mut fastrand::Rng,
) -> Result<Vec<Arc<Template>>> {
    let scopes = [table.filter(Side::Source), table.promise(Side::Source)]
        .into_iter()
        .flatten()
        .map(|filter| Some((filter, true)));
    for scope in scopes.chain([None]) {
        let found = template::real(table, Side::Source, seed, scope)?;
        let pairs: Vec<_> = found
            .iter()
            .map(|template| {
                template
                    .rows
                    .clone()
                    .map(|row| vec![overlay::Row::new(row)])
            })
            .collect();
        let oracle = Oracle::new(table, &pairs)?;
        let promised: Vec<_> = found
            .into_iter()
            .enumerate()
            .filter(|(case, _)| oracle.is_promised(*case, Side::Source, 0))
            .map(|(_, template)| Arc::new(template))
            .collect();
        if !promised.is_empty() {
            return Ok(promised);
        }
    }
    Ok(template::made_up(table, random)?
        .map(Arc::new)
        .into_iter()
        .collect())
}

/// Finds each column's pairs, running its SQL on them so that the choice can fall on those it is blind to.
fn aim(table: &StagedTable, columns: &mut [Column]) -> Result<()> {
    let convert =
        |columns: &mut [Column], cells: fn(&Column) -> Vec<draft::Planted>| -> Result<()> {
            let request = |column: &Column| {
                Some(Request {
                    column: column.index,
                    setting: table.convert(column.index)?,
                    template: column.template.clone(),
                    cells: cells(column),
                })
            };
            let results = pool::evaluate(
                table,
                Side::Source,
                &columns.iter().filter_map(request).collect::<Vec<_>>(),
            )?;
            columns
                .iter_mut()
                .filter(|column| column.convert().is_some())
                .zip(results)
                .for_each(|(column, results)| column.converted.extend(results));
            Ok(())
        };
    convert(columns, |column| column.seed_cells())?;
    columns.iter_mut().for_each(Column::find_pairs);
    for round in 0..2 {
        convert(columns, |column| column.cells(Side::Source))?;
        for side in Side::BOTH {
            let request = |column: &Column| {
                let setting = table.transform(column.index, side)?;
                let cells = column
                    .cells(side)
                    .into_iter()
                    .filter(|(text, _)| !column.transformed[side].contains_key(text))
                    .collect();
                Some(Request {
                    column: column.index,
                    setting,
                    template: column.template.clone(),
                    cells,
                })
            };
            let results = pool::evaluate(
                table,
                side,
                &columns.iter().filter_map(request).collect::<Vec<_>>(),
            )?;
            let transformed = columns
                .iter_mut()
                .filter(|column| table.transform(column.index, side).is_some());
            transformed
                .zip(results)
                .for_each(|(column, results)| column.transformed[side].extend(results));
        }
        columns
            .iter_mut()
            .filter(|_| round == 0)
            .for_each(Column::aim_at_results);
    }
    Ok(())
}

/// Drops a draft whose rows meet other real rows, or make a setting fail: neither shows what it was made to show.
/// `names` counts the cases that have each name so far.
fn run(
    table: &StagedTable,
    drafts: Vec<Draft>,
    names: &mut HashMap<String, usize>,
) -> Result<Vec<Trial>> {
    if drafts.is_empty() {
        return Ok(Vec::new());
    }
    let rows: Vec<_> = drafts.iter().map(|draft| draft.rows(table)).collect();
    let oracle = Oracle::new(table, &rows)?;
    let overlays: Vec<_> = drafts.iter().map(|draft| draft.overlays(table)).collect();
    let mut trials = Vec::new();
    for (number, (draft, observation)) in drafts
        .into_iter()
        .zip(overlay::observe(table, &overlays, Mode::Settings)?)
        .enumerate()
    {
        if observation.failed.is_some()
            || !observation.before.is_empty()
            || observation.related != draft.template.related
        {
            continue;
        }
        let name = format!(
            "{}/{}/{}",
            case_prefix(table, draft.column),
            draft.kind,
            draft.side
        );
        let repeat: usize = *names
            .entry(name.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        let case = draft.case(
            table,
            if repeat > 1 {
                format!("{name}/{repeat}")
            } else {
                name
            },
            &oracle,
            number,
        );
        let mut result =
            Judgement::new(table, case.expect.iter(), &observation)?.result(table, &case)?;
        if let Some(column) = draft.column.map(|index| &table.plan.columns[index]) {
            let cells = Sides::new(|side| {
                column.fields[side]
                    .as_ref()
                    .zip(rows[number][side].first())
                    .map(|(field, row)| (field, row.cell(field.index)))
            });
            result.skipped_setting = cells
                .iter()
                .flatten()
                .any(|(field, cell)| !field.layout.holds(cell));
            // What a transform makes of a row may hold any column that it names.
            let named = Side::BOTH
                .into_iter()
                .filter_map(|side| table.transform(draft.column?, side))
                .flat_map(|setting| &setting.expression.columns);
            let shown_by = named
                .map(|&index| &table.plan.columns[index])
                .find(|other| other.redact)
                .unwrap_or(column);
            for finding in result
                .observed
                .iter_mut()
                .chain(&mut result.unexpected)
                .filter(|_| shown_by.redact && !column.redact)
            {
                [&mut finding.source, &mut finding.target]
                    .into_iter()
                    .flatten()
                    .for_each(|value| *value = REDACTED.to_owned());
            }
            result.merged_with = draft
                .lost_in_convert
                .as_ref()
                .map(|cell| shown_by.shown(cell));
            result.planted =
                Some(cells.map(|cell| cell.and_then(|(_, cell)| shown_by.shown(cell))));
        }
        if [COLLIDES.name, FILTERED.name].contains(&draft.kind) {
            let others = draft.changes[draft.side]
                .set
                .iter()
                .filter(|(index, _)| Some(*index) != draft.column);
            for (index, (_, cell)) in others {
                result.given.insert(
                    table.plan.columns[*index].name.clone(),
                    table.plan.columns[*index].shown(cell),
                );
            }
        }
        let by_convert = draft
            .column
            .filter(|_| draft.lost_in_convert.is_some())
            .map(Topic::Convert);
        trials.push(Trial {
            case: Some(case),
            topic: by_convert,
            result,
            draft: Some(draft),
        });
    }
    Ok(trials)
}

pub fn case_prefix(table: &StagedTable, column: Option<usize>) -> String {
    column.map_or(table.plan.name.clone(), |index| {
        format!("{}.{}", table.plan.name, table.plan.columns[index].name)
    })
}

/// The errors of a column's own family that it cannot hold.
fn not_applicable(table: &StagedTable, columns: &[Column], trials: &[Trial]) -> Vec<CaseResult> {
    let planted: std::collections::HashSet<_> = trials
        .iter()
        .filter_map(|trial| trial.draft.as_ref())
        .map(|draft| (draft.column, draft.kind))
        .collect();
    let of_column = |column: &Column| {
        let kinds = catalogue().filter(|kind| {
            matches!(kind.make, Make::Change(_))
                && !kind.variant
                && column.suits(kind)
                && !planted.contains(&(Some(column.index), kind.name))
        });
        let result = |kind: &super::kinds::Kind| CaseResult {
            column: Some(table.plan.columns[column.index].name.clone()),
            kind: Some(kind.name.to_owned()),
            ..CaseResult::new(
                format!("{}/{}", case_prefix(table, Some(column.index)), kind.name),
                &table.plan.name,
                Outcome::NotApplicable,
            )
        };
        kinds.map(result).collect::<Vec<_>>()
    };
    columns.iter().flat_map(of_column).collect()
}
