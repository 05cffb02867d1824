//! From failed cases to the settings that fail them: what each hides, and the two ways out.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::generate::{Draft, Trial, meets};
use super::proof::{Topic, would_be_convert};
use super::reach::reach;
use super::real::Hidden;
use super::remedies::{narrowest, tighter_setting};
use super::{Outcome, overlay};
use crate::base::{RedactableText, Result, Side, Sides};
use crate::compare::{Diff, Mode, StagedTable};
use crate::config::section::{bare, quoted};
use crate::plan::{ColumnPlan, Term};
use crate::value::Value;

/// A search takes some twenty queries, so past this many a column is described by its missed kinds alone.
const MAX_SEARCHED: usize = 12;

#[derive(Clone, Debug, Serialize)]
pub struct BlindSpot {
    pub table: String,
    pub column: Option<String>,
    /// `None` for cases about whole rows or documents that no setting explains.
    #[serde(skip)]
    pub topic: Option<Topic>,
    /// What is to blame.
    pub terms: Vec<Term>,
    pub summary: RedactableText,
    /// The part of `summary` that needs no knowledge of the catalogue.
    #[serde(skip)]
    pub gist: Option<RedactableText>,
    pub missed: u64,
    pub false_alarms: u64,
    /// The name of one failed case.
    pub example: String,
    /// How many real cells, or rows for a term of the table, it hides today. `None` where that cannot be known.
    pub hidden: Option<u64>,
    /// How to make the setting see more.
    pub tighter: String,
    /// A setting to put in its place, which hides nothing that the agreement promises.
    pub setting: Option<String>,
    /// The agreement that would accept what it hides, to go beside the setting.
    pub agreement: Option<String>,
}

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
    for (trial, in_scope) in failed.iter().zip(in_scope(table, &failed)?) {
        by_topic
            .entry(topic(table, trial, in_scope))
            .or_default()
            .push(trial);
    }
    let mut agreed = None;
    for topic in by_topic.keys() {
        if let Some(Topic::Column(index)) = topic
            && table.plan.columns[*index].ignored.is_some()
        {
            agreed = Some(Diff::new(table, table.rows.each_ref(), Mode::Agreement)?);
            break;
        }
    }
    let mut spots = Vec::new();
    for (topic, trials) in by_topic {
        let mut spot = described(table, topic, &trials);
        match topic {
            Some(Topic::Allowance) => {
                of_allowance(table, hidden.by_settings()?.differing_rows, &mut spot)
            }
            Some(Topic::Filter) => of_filter(table, hidden.rows()?, &mut spot),
            Some(Topic::Column(index)) => {
                let column = &table.plan.columns[index];
                spot.hidden = match &agreed {
                    Some(agreed) if column.ignored.is_some() => {
                        hidden_by_ignoring(table, index, agreed)
                    }
                    _ if column.settings.any() => Some(hidden.by_settings()?.hidden(index)),
                    _ => None,
                };
                of_column(table, index, &trials, spots.len() < MAX_SEARCHED, &mut spot)?;
            }
            Some(Topic::Convert(index)) => of_convert(&table.plan.columns[index], &mut spot),
            Some(Topic::Query) | None => {
                spot.tighter = "Mend any other blind spot first. If this one stays, compare a column that ties each \
                                element to its parent, such as one with the path `^.id`."
                    .to_owned();
            }
        }
        spot.gist
            .iter_mut()
            .chain([&mut spot.summary])
            .for_each(|sentence| table.plan.redact(sentence));
        spots.push(spot);
    }
    Ok(spots)
}

/// The settings that are to blame for a failed case.
fn topic(table: &StagedTable, trial: &Trial, in_scope: bool) -> Option<Topic> {
    let is_unpromised = trial.result.expected.is_empty() && trial.result.column.is_none();
    if trial.result.allowed {
        return Some(Topic::Allowance);
    } else if !in_scope || is_unpromised && table.plan.settings.filters.iter().any(Option::is_some)
    {
        return Some(Topic::Filter);
    } else if trial.topic.is_some() {
        return trial.topic;
    }
    let index = match trial.draft.as_ref()?.column {
        Some(index) => blamed(table, index, trial),
        None => table
            .pairing_columns()
            .into_iter()
            .find(|index| table.plan.columns[*index].settings.any())?,
    };
    let column = &table.plan.columns[index];
    let has_only_convert = column.setting_terms().is_empty() && column.convert().is_some();
    Some(if has_only_convert {
        Topic::Convert(index)
    } else {
        Topic::Column(index)
    })
}

fn of_allowance(table: &StagedTable, differing_rows: u64, spot: &mut BlindSpot) {
    let allowed = table.plan.settings.allowed();
    spot.terms.extend(table.plan.allowance_term());
    spot.summary = format!(
        "any error passes while no more than {} differ",
        crate::base::count(allowed, "row")
    )
    .into();
    spot.hidden = Some(if differing_rows <= allowed {
        differing_rows
    } else {
        0
    });
}

fn of_filter(table: &StagedTable, hidden_rows: Option<u64>, spot: &mut BlindSpot) {
    spot.terms = table.plan.filter_terms();
    spot.summary = match spot.missed {
        0 => "the filter keeps rows that are not promised".into(),
        _ => "rows that the filter drops may be lost, added or changed unseen".into(),
    };
    spot.hidden = hidden_rows;
    let filter = table.plan.settings.filters.iter().flatten().next();
    spot.agreement = filter.map(|filter| {
        format!(
            "agree = {{ where = {}, why = \"…\" }}",
            quoted(&filter.text)
        )
    });
}

fn of_convert(column: &ColumnPlan, spot: &mut BlindSpot) {
    (spot.column, spot.terms) = (
        Some(column.name.clone()),
        Vec::from_iter(column.agreement_term()),
    );
    spot.tighter =
        "Make `convert` give each value a result of its own. To read text as a number or a date, use `type` \
                    and `format` in its place. To round, take the rounding out of it and agree a `scale`."
            .to_owned();
}

/// `agreed` is the comparison with every setting off.
fn hidden_by_ignoring(table: &StagedTable, index: usize, agreed: &Diff) -> Option<u64> {
    let column = &table.plan.columns[index];
    if column.is_paired() {
        (!table.plan.key.is_empty()).then(|| agreed.differing(index))
    } else {
        column
            .fields
            .source
            .as_ref()
            .map(|field| table.rows.source.columns[field.index].stats.filled)
    }
}

/// The column whose SQL fails a case: its own, or another's that names it.
fn blamed(table: &StagedTable, index: usize, trial: &Trial) -> usize {
    let reported = trial
        .result
        .missed
        .iter()
        .chain(&trial.result.unexpected)
        .find_map(|finding| finding.column.as_deref());
    reported
        .and_then(|name| table.plan.column_names().position(|each| each == name))
        .unwrap_or(index)
}

/// For each trial: whether any of its rows meets the filter.
fn in_scope(table: &StagedTable, trials: &[&Trial]) -> Result<Vec<bool>> {
    let cases: Vec<_> = trials
        .iter()
        .map(|trial| trial.draft.as_ref().map(|draft| draft.rows(table)))
        .collect();
    let mut in_scope: Vec<bool> = cases.iter().map(Option::is_none).collect();
    for side in Side::BOTH {
        let rows = || {
            cases.iter().enumerate().flat_map(|(case, rows)| {
                rows.iter()
                    .flat_map(|rows| &rows[side])
                    .map(move |row| (case, row))
            })
        };
        let answers = table
            .filter(side)
            .map(|filter| meets(table, &overlay::stage(table, side, rows())?, side, filter))
            .transpose()?;
        rows().enumerate().for_each(|(row, (case, _))| {
            in_scope[case] |= answers.as_ref().is_none_or(|answers| answers[row])
        });
    }
    Ok(in_scope)
}

fn with<'a>(trials: &[&'a Trial], outcome: Outcome) -> Vec<&'a Trial> {
    trials
        .iter()
        .copied()
        .filter(|trial| trial.result.outcome == outcome)
        .collect()
}

fn kinds(trials: &[&Trial]) -> String {
    const MAX_NAMED: usize = 4;
    let kinds: IndexSet<&str> = trials
        .iter()
        .filter_map(|trial| trial.result.kind.as_deref())
        .collect();
    let named = kinds
        .iter()
        .take(MAX_NAMED)
        .copied()
        .collect::<Vec<_>>()
        .join(", ");
    if kinds.len() > MAX_NAMED {
        format!("{named} and {} more", kinds.len() - MAX_NAMED)
    } else {
        named
    }
}

fn described(table: &StagedTable, topic: Option<Topic>, trials: &[&Trial]) -> BlindSpot {
    let (missed, alarms) = (
        with(trials, Outcome::Missed),
        with(trials, Outcome::FalseAlarm),
    );
    // Real values convince most, and after them short ones.
    let rank = |trial: &&&Trial| {
        let shown = trial
            .result
            .planted
            .iter()
            .flat_map(Sides::iter)
            .chain(trial.result.given.values());
        let length = shown.flatten().map(String::len).sum::<usize>();
        match (&trial.case, &trial.result.planted) {
            (None, Some(_)) => (0, length),
            (Some(_), _) => (1, length),
            (None, None) => (2, length),
        }
    };
    let example = missed
        .iter()
        .min_by_key(rank)
        .or(alarms.iter().min_by_key(rank));
    let said = [
        (&missed, "it misses"),
        (&alarms, "it raises false alarms on"),
    ]
    .into_iter()
    .filter(|(trials, _)| !trials.is_empty());
    BlindSpot {
        table: table.plan.name.clone(),
        column: None,
        topic,
        terms: Vec::new(),
        summary: said
            .map(|(trials, verb)| format!("{verb} {}", kinds(trials)))
            .collect::<Vec<_>>()
            .join("; ")
            .into(),
        gist: None,
        missed: missed.len() as u64,
        false_alarms: alarms.len() as u64,
        example: example
            .map(|trial| trial.result.name.clone())
            .unwrap_or_default(),
        hidden: None,
        tighter: "Delete the setting.".to_owned(),
        setting: None,
        agreement: None,
    }
}

fn of_column(
    table: &StagedTable,
    index: usize,
    trials: &[&Trial],
    search: bool,
    spot: &mut BlindSpot,
) -> Result<()> {
    let column = &table.plan.columns[index];
    // A column that has a section may have it as an inline table, which TOML lets nothing add to from outside.
    let key = if column.place.is_some() {
        "agree".to_owned()
    } else {
        format!("columns.{}.agree", bare(&column.name))
    };
    let line = |terms: &str| format!("{key} = {{ {terms}, why = \"…\" }}");
    (spot.column, spot.terms) = (Some(column.name.clone()), column.setting_terms());
    if column.ignored.is_some() {
        spot.summary = "it is ignored, so every change passes unseen".into();
        (spot.tighter, spot.agreement) = (
            format!("Take {} out of `ignore`.", column.name),
            Some(line("unchecked = true")),
        );
        return Ok(());
    } else if spot.terms.is_empty() {
        spot.terms.extend(column.agreement_term());
        spot.tighter =
            "Mend any other blind spot first. If this one stays, narrow the column's agreement."
                .to_owned();
        return Ok(());
    }
    let drafts = with(trials, Outcome::Missed)
        .into_iter()
        .filter_map(|trial| trial.draft.as_ref());
    let missed: Vec<&Draft> = drafts.filter(|draft| draft.column == Some(index)).collect();
    let mut pairs: Vec<Sides<Value>> = missed
        .iter()
        .filter_map(|draft| values(table, column, draft))
        .collect();
    let filled = missed
        .iter()
        .zip(&pairs)
        .find(|(_, pair)| pair.iter().all(|value| !value.is_null()))
        .filter(|_| search && column.convert().is_none());
    let (reach, ends) = filled
        .map(|(draft, _)| reach(table, index, draft))
        .transpose()?
        .flatten()
        .unzip();
    pairs.extend(ends);
    if let Some(reach) = &reach {
        let gist = RedactableText::from("changes up to ")
            .data(&column.name, reach.to_string())
            .words(" pass unseen");
        (spot.summary, spot.gist) = (
            gist.clone().words("; ").then(spot.summary.clone()),
            Some(gist),
        );
    }
    spot.tighter = match column.agreement {
        Some(_) => "Delete the setting: the agreement alone then sets the comparison.",
        None => "Delete the setting: every stored value is then compared.",
    }
    .to_owned();
    spot.setting = tighter_setting(column, table.engine.dialect());
    if spot.missed > 0 {
        let convert = would_be_convert(table, index)
            .map(|transform| format!("convert = {}", quoted(&transform.written.text)));
        let terms = convert.or_else(|| narrowest(column, &pairs, reach.as_ref()));
        spot.agreement = Some(line(terms.as_deref().unwrap_or("unchecked = true")));
    }
    Ok(())
}

fn values(table: &StagedTable, column: &ColumnPlan, draft: &Draft) -> Option<Sides<Value>> {
    Sides::new(|side| {
        column.fields[side].as_ref().map(|field| {
            field
                .layout
                .interpret(draft.row(table, side).cell(field.index))
                .into_owned()
        })
    })
    .both()
}
