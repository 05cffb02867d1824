//! Traces failed cases to the settings that fail them, and describes each such setting as a
//! [`BlindSpot`].

use indexmap::{IndexMap, IndexSet};

use super::generate::{Draft, Trial, meets};
use super::overlay::{self, Row};
use super::proof::{Topic, would_be_convert};
use super::queries;
use super::reach::{Reach, measure_reach};
use super::real::Hidden;
use super::remedies::{narrowest_agreement, tighter_setting};
use super::{BlindSpot, Outcome};
use crate::base::{RedactableText, Result, Side, Sides, count};
use crate::compare::{Diff, Mode, StagedTable};
use crate::config::section::{bare, quoted};
use crate::plan::ColumnPlan;
use crate::value::Value;

/// Measuring a column's reach takes some twenty queries. So after this many blind spots in a table,
/// a column is described by its missed kinds alone.
const MAX_MEASURED: usize = 12;

/// Gives one blind spot for each group of settings that is to blame for some of the `trials`.
pub fn blind_spots(
    table: &StagedTable,
    trials: &[Trial],
    hidden: &mut Hidden,
) -> Result<Vec<BlindSpot>> {
    let failed: Vec<&Trial> = trials
        .iter()
        .filter(|trial| trial.result.outcome.fails())
        .collect();
    if failed.is_empty() {
        return Ok(Vec::new());
    }
    let mut by_topic: IndexMap<Option<Topic>, Vec<&Trial>> = IndexMap::new();
    for (&trial, in_scope) in failed.iter().zip(meet_filters(table, &failed)?) {
        let topic = blamed_topic(table, trial, in_scope);
        by_topic.entry(topic).or_default().push(trial);
    }

    // What an ignored column hides shows only in a comparison with every setting off.
    let blames_ignored_column = by_topic.keys().any(|topic| match topic {
        Some(Topic::Column(index)) => table.plan.columns[*index].ignored.is_some(),
        _ => false,
    });
    let by_agreement = if blames_ignored_column {
        Some(Diff::of_table(table, Mode::Agreement)?)
    } else {
        None
    };

    let mut spots = Vec::new();
    for (topic, trials) in by_topic {
        let mut spot = new_spot(table, topic, &trials);
        match topic {
            Some(Topic::Allowance) => {
                describe_allowance(table, hidden.by_settings()?.differing_rows, &mut spot);
            }
            Some(Topic::Filter) => describe_filter(table, hidden.by_filter()?, &mut spot),
            Some(Topic::Column(index)) => {
                let column = &table.plan.columns[index];
                if let Some(by_agreement) = &by_agreement
                    && column.ignored.is_some()
                {
                    spot.hidden = hidden_by_ignoring(table, index, by_agreement);
                } else if column.settings.any() {
                    spot.hidden = Some(hidden.by_settings()?.hidden(index));
                }
                let may_measure = spots.len() < MAX_MEASURED;
                describe_column(table, index, &trials, may_measure, &mut spot)?;
            }
            Some(Topic::Convert(index)) => describe_convert(&table.plan.columns[index], &mut spot),
            Some(Topic::Query) | None => {
                spot.tighter = "Mend any other blind spot first. If this one stays, compare a \
                    column that ties each element to its parent, such as one with the path `^.id`."
                    .to_owned();
            }
        }
        if let Some(gist) = &mut spot.gist {
            table.plan.redact(gist);
        }
        table.plan.redact(&mut spot.summary);
        spots.push(spot);
    }
    Ok(spots)
}

/// For each trial, whether any of its rows meets its side's filter. A trial with no draft has no
/// rows to test, and counts as meeting it.
fn meet_filters(table: &StagedTable, trials: &[&Trial]) -> Result<Vec<bool>> {
    let cases: Vec<_> = trials
        .iter()
        .map(|trial| trial.draft.as_ref().map(|draft| draft.rows(table)))
        .collect();
    let mut in_scope: Vec<bool> = cases.iter().map(Option::is_none).collect();
    for side in Side::BOTH {
        let mut rows: Vec<(usize, &Row)> = Vec::new();
        for (case, case_rows) in cases.iter().enumerate() {
            if let Some(case_rows) = case_rows {
                rows.extend(case_rows[side].iter().map(|row| (case, row)));
            }
        }
        let is_kept = match table.filter(side) {
            Some(filter) => {
                let staged = overlay::stage(table, side, rows.iter().copied())?;
                meets(table, &staged, side, filter)?
            }
            None => vec![true; rows.len()],
        };
        for (position, (case, _)) in rows.iter().enumerate() {
            in_scope[*case] |= is_kept[position];
        }
    }
    Ok(in_scope)
}

/// The settings that are to blame for a failed case. `in_scope` says whether any of its rows meets
/// the filter.
fn blamed_topic(table: &StagedTable, trial: &Trial, in_scope: bool) -> Option<Topic> {
    if trial.result.allowed {
        return Some(Topic::Allowance);
    }
    let is_unpromised_row = trial.result.expected.is_empty() && trial.result.column.is_none();
    let has_filter = table.plan.settings.filters.iter().any(Option::is_some);
    if !in_scope || (is_unpromised_row && has_filter) {
        return Some(Topic::Filter);
    }
    if trial.topic.is_some() {
        return trial.topic;
    }
    let index = match trial.draft.as_ref()?.column {
        Some(index) => blamed_column(table, index, trial),
        None => queries::pairing_columns(table)
            .into_iter()
            .find(|index| table.plan.columns[*index].settings.any())?,
    };
    let column = &table.plan.columns[index];
    if column.setting_terms().is_empty() && column.convert().is_some() {
        Some(Topic::Convert(index))
    } else {
        Some(Topic::Column(index))
    }
}

/// The column whose SQL fails a case: the one that it was `planted` in, or another whose SQL names
/// that one.
fn blamed_column(table: &StagedTable, planted: usize, trial: &Trial) -> usize {
    let mut findings = trial.result.missed.iter().chain(&trial.result.unexpected);
    let Some(reported) = findings.find_map(|finding| finding.column.as_deref()) else {
        return planted;
    };
    table
        .plan
        .column_names()
        .position(|name| name == reported)
        .unwrap_or(planted)
}

/// A blind spot with what the failed `trials` alone say. The `describe_*` functions add the rest.
fn new_spot(table: &StagedTable, topic: Option<Topic>, trials: &[&Trial]) -> BlindSpot {
    let missed = with_outcome(trials, Outcome::Missed);
    let false_alarms = with_outcome(trials, Outcome::FalseAlarm);
    let mut clauses = Vec::new();
    if !missed.is_empty() {
        clauses.push(format!("it misses {}", list_kinds(&missed)));
    }
    if !false_alarms.is_empty() {
        let kinds = list_kinds(&false_alarms);
        clauses.push(format!("it raises false alarms on {kinds}"));
    }
    let examples = if missed.is_empty() {
        &false_alarms
    } else {
        &missed
    };
    let example = examples.iter().min_by_key(|trial| example_rank(trial));
    BlindSpot {
        table: table.plan.name.clone(),
        column: None,
        topic,
        terms: Vec::new(),
        summary: clauses.join("; ").into(),
        gist: None,
        missed: missed.len() as u64,
        false_alarms: false_alarms.len() as u64,
        example: example
            .map(|trial| trial.result.name.clone())
            .unwrap_or_default(),
        hidden: None,
        tighter: "Delete the setting.".to_owned(),
        setting: None,
        agreement: None,
    }
}

fn with_outcome<'a>(trials: &[&'a Trial], outcome: Outcome) -> Vec<&'a Trial> {
    trials
        .iter()
        .copied()
        .filter(|trial| trial.result.outcome == outcome)
        .collect()
}

/// Names the first few kinds of the trials, and counts the rest.
fn list_kinds(trials: &[&Trial]) -> String {
    const MAX_NAMED: usize = 4;
    let kinds: IndexSet<&str> = trials
        .iter()
        .filter_map(|trial| trial.result.kind.as_deref())
        .collect();
    let named: Vec<&str> = kinds.iter().take(MAX_NAMED).copied().collect();
    let named = named.join(", ");
    if kinds.len() > MAX_NAMED {
        format!("{named} and {} more", kinds.len() - MAX_NAMED)
    } else {
        named
    }
}

/// Ranks a trial as an example, lowest first. Real values convince most, and after them short ones.
fn example_rank(trial: &Trial) -> (u8, usize) {
    let result = &trial.result;
    let planted = result.planted.iter().flat_map(Sides::iter);
    let shown = planted.chain(result.given.values());
    let length = shown.flatten().map(String::len).sum::<usize>();
    match (&trial.case, &result.planted) {
        (None, Some(_)) => (0, length),
        (Some(_), _) => (1, length),
        (None, None) => (2, length),
    }
}

fn describe_allowance(table: &StagedTable, differing_rows: u64, spot: &mut BlindSpot) {
    let allowed = table.plan.settings.allowed();
    let rows = count(allowed, "row");
    spot.terms.extend(table.plan.allowance_term());
    spot.summary = format!("any error passes while no more than {rows} differ").into();
    // Once more rows differ than are allowed, the table holds and nothing is hidden.
    spot.hidden = Some(if differing_rows <= allowed {
        differing_rows
    } else {
        0
    });
}

fn describe_filter(table: &StagedTable, hidden_rows: Option<u64>, spot: &mut BlindSpot) {
    spot.terms = table.plan.filter_terms();
    spot.summary = if spot.missed == 0 {
        "the filter keeps rows that are not promised".into()
    } else {
        "rows that the filter drops may be lost, added or changed unseen".into()
    };
    spot.hidden = hidden_rows;
    if let Some(filter) = table.plan.settings.filters.iter().flatten().next() {
        let condition = quoted(&filter.text);
        spot.agreement = Some(format!("agree = {{ where = {condition}, why = \"…\" }}"));
    }
}

fn describe_convert(column: &ColumnPlan, spot: &mut BlindSpot) {
    spot.column = Some(column.name.clone());
    spot.terms = Vec::from_iter(column.agreement_term());
    spot.tighter = "Make `convert` give each value a result of its own. To read text as a number \
        or a date, use `type` and `format` in its place. To round, take the rounding out of it \
        and agree a `scale`."
        .to_owned();
}

/// How many real cells an ignored column hides. `by_agreement` is the comparison with every setting
/// off.
fn hidden_by_ignoring(table: &StagedTable, index: usize, by_agreement: &Diff) -> Option<u64> {
    let column = &table.plan.columns[index];
    if !column.is_paired() {
        let field = column.fields.source.as_ref()?;
        return Some(table.filled(Side::Source, field));
    }
    // With no key, rows differ as a whole, and no difference belongs to one column.
    if table.plan.key.is_empty() {
        return None;
    }
    Some(by_agreement.differing(index))
}

/// Describes a column's settings. With `may_measure`, it also finds how large a change they let
/// through.
fn describe_column(
    table: &StagedTable,
    index: usize,
    trials: &[&Trial],
    may_measure: bool,
    spot: &mut BlindSpot,
) -> Result<()> {
    let column = &table.plan.columns[index];
    spot.column = Some(column.name.clone());
    spot.terms = column.setting_terms();
    if column.ignored.is_some() {
        spot.summary = "it is ignored, so every change passes unseen".into();
        spot.tighter = format!("Take {} out of `ignore`.", column.name);
        spot.agreement = Some(agreement_line(column, "unchecked = true"));
        return Ok(());
    }
    if spot.terms.is_empty() {
        spot.terms.extend(column.agreement_term());
        spot.tighter = "Mend any other blind spot first. If this one stays, narrow the column's \
            agreement."
            .to_owned();
        return Ok(());
    }

    let misses = examine_misses(table, index, trials, may_measure)?;
    if let Some(reach) = &misses.reach {
        let gist = RedactableText::from("changes up to ")
            .data(&column.name, reach.to_string())
            .words(" pass unseen");
        spot.summary = gist.clone().words("; ").then(spot.summary.clone());
        spot.gist = Some(gist);
    }
    spot.tighter = match column.agreement {
        Some(_) => "Delete the setting: the agreement alone then sets the comparison.",
        None => "Delete the setting: every stored value is then compared.",
    }
    .to_owned();
    spot.setting = tighter_setting(column, table.engine.dialect());
    if spot.missed > 0 {
        let terms = match would_be_convert(table, index) {
            Some(transform) => format!("convert = {}", quoted(&transform.written.text)),
            None => narrowest_agreement(column, &misses.pairs, misses.reach.as_ref())
                .unwrap_or_else(|| "unchecked = true".to_owned()),
        };
        spot.agreement = Some(agreement_line(column, &terms));
    }
    Ok(())
}

/// The line of TOML that gives `column` an agreement with these terms.
fn agreement_line(column: &ColumnPlan, terms: &str) -> String {
    // A column that has a section may have it as an inline table, which TOML lets nothing add to
    // from outside. So its line is written to go inside that section.
    let key = if column.place.is_some() {
        "agree".to_owned()
    } else {
        format!("columns.{}.agree", bare(&column.name))
    };
    format!("{key} = {{ {terms}, why = \"…\" }}")
}

/// What a column's settings were seen to let through.
struct Misses {
    /// Values that differ, and yet pass for each other.
    pairs: Vec<Sides<Value>>,
    reach: Option<Reach>,
}

/// Gathers the values of the column's missed cases, and measures the reach around the first pair
/// that has no NULL.
fn examine_misses(
    table: &StagedTable,
    index: usize,
    trials: &[&Trial],
    may_measure: bool,
) -> Result<Misses> {
    let column = &table.plan.columns[index];
    let mut pairs = Vec::new();
    let mut first_filled = None;
    for trial in with_outcome(trials, Outcome::Missed) {
        if let Some(draft) = &trial.draft
            && draft.column == Some(index)
            && let Some(pair) = planted_values(table, column, draft)
        {
            if first_filled.is_none() && pair.iter().all(|value| !value.is_null()) {
                first_filled = Some(draft);
            }
            pairs.push(pair);
        }
    }
    let mut reach = None;
    if may_measure
        && column.convert().is_none()
        && let Some(draft) = first_filled
        && let Some((measured, ends)) = measure_reach(table, index, draft)?
    {
        reach = Some(measured);
        pairs.push(ends);
    }
    Ok(Misses { pairs, reach })
}

/// The column's two values in a draft's row. `None` if only one side has the column.
fn planted_values(table: &StagedTable, column: &ColumnPlan, draft: &Draft) -> Option<Sides<Value>> {
    let values = Sides::new(|side| {
        let field = column.fields[side].as_ref()?;
        let row = draft.row(table, side);
        let value = field.layout.interpret(row.cell(field.index)).into_owned();
        Some(value)
    });
    values.both()
}
