//! From failed cases to the settings that fail them: what each hides, and the two ways out.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::Outcome;
use super::generate::{Trial, first_rows, meets};
use super::reach::{Reach, reach};
use crate::base::{Result, Sentence, Side, Sides};
use crate::compare::{Diff, Mode, StagedTable};
use crate::config::section::{bare, quoted};
use crate::plan::{ColumnPlan, Term};
use crate::value::{Distance, Leeway, Precision, Rounding, Rule, Scale, Value, number};

/// A search takes some twenty queries, so past this many a column is described by its missed kinds alone.
const MOST_SEARCHED: usize = 12;

#[derive(Clone, Debug, Serialize)]
pub struct BlindSpot {
    pub table: String,
    pub column: Option<String>,
    /// What is to blame.
    pub terms: Vec<Term>,
    pub summary: Sentence,
    pub missed: u64,
    pub false_alarms: u64,
    /// The name of one failed case.
    pub example: String,
    /// How many real cells, or rows for a term of the table, it hides today. `None` where that cannot be known.
    pub hidden: Option<u64>,
    /// How to make the setting see more.
    pub tighter: String,
    /// The agreement that would accept what it hides, as a line for the table's section.
    pub agreement: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Allowance,
    Filter,
    Column(usize),
    /// A case about whole rows that no setting of the table explains.
    Rows,
}

pub fn blind_spots(table: &StagedTable, trials: &[Trial]) -> Result<Vec<BlindSpot>> {
    let failed: Vec<&Trial> = trials.iter().filter(|trial| trial.result.outcome.fails()).collect();
    if failed.is_empty() {
        return Ok(Vec::new());
    }
    let mut causes: IndexMap<Cause, Vec<&Trial>> = IndexMap::new();
    for (trial, in_scope) in failed.iter().zip(in_scope(table, &failed)?) {
        let unpromised = trial.result.expected.is_empty() && trial.draft.column.is_none();
        let cause = match trial.draft.column {
            _ if trial.result.allowed => Cause::Allowance,
            _ if !in_scope || unpromised && table.filter(trial.draft.side).is_some() => Cause::Filter,
            Some(index) => Cause::Column(blamed(table, index, trial)),
            None => table
                .pairing_columns()
                .into_iter()
                .find(|index| table.plan.columns[*index].settings.any())
                .map_or(Cause::Rows, Cause::Column),
        };
        causes.entry(cause).or_default().push(trial);
    }
    let diff = |mode| Diff::new(table, table.rows.each_ref(), mode);
    let ignores = causes
        .keys()
        .any(|cause| matches!(cause, Cause::Column(index) if table.plan.columns[*index].ignored.is_some()));
    let (set, agreed) = (diff(Mode::Settings)?, ignores.then(|| diff(Mode::Agreement)).transpose()?);
    let mut spots = Vec::new();
    for (cause, trials) in causes {
        let mut spot = described(table, &trials);
        match cause {
            Cause::Allowance => {
                let allowed = table.plan.settings.allowed();
                spot.terms.extend(table.plan.allowance_term());
                spot.summary =
                    format!("any error passes while no more than {} differ", crate::base::count(allowed, "row")).into();
                spot.hidden = Some(if set.differing_rows <= allowed { set.differing_rows } else { 0 });
            }
            Cause::Filter => {
                spot.terms = table.plan.filter_terms();
                spot.summary = if spot.missed > 0 {
                    "rows that the filter drops may be lost, added or changed unseen"
                } else {
                    "the filter keeps rows that are not promised"
                }
                .into();
                // A transform may fail on the rows that the filter is there to keep from it.
                spot.hidden =
                    diff(Mode::Unfiltered).ok().map(|all| all.differing_rows.saturating_sub(set.differing_rows));
                let filter = table.plan.settings.filters.iter().flatten().next();
                spot.agreement =
                    filter.map(|filter| format!("agree = {{ where = {}, why = \"…\" }}", quoted(&filter.text)));
            }
            Cause::Column(index) => {
                let column = &table.plan.columns[index];
                let filled =
                    column.fields.source.as_ref().map(|field| table.rows.source.columns[field.index].seen.filled);
                spot.hidden = match &agreed {
                    Some(agreed) if column.ignored.is_some() => {
                        if column.is_paired() {
                            (!table.plan.key.is_empty()).then(|| agreed.differing(index))
                        } else {
                            filled
                        }
                    }
                    _ => column.settings.any().then(|| set.hidden(index)),
                };
                of_column(table, index, &trials, spots.len() < MOST_SEARCHED, &mut spot)?;
            }
            Cause::Rows => {
                spot.tighter = "No setting explains this. It is a fault in Proofload: please report it.".to_owned()
            }
        }
        table.plan.redact(&mut spot.summary);
        spots.push(spot);
    }
    Ok(spots)
}

/// The column whose SQL fails a case: its own, or another's that names it.
fn blamed(table: &StagedTable, index: usize, trial: &Trial) -> usize {
    let reported =
        trial.result.missed.iter().chain(&trial.result.unexpected).find_map(|finding| finding.column.as_deref());
    reported.and_then(|name| table.plan.column_names().position(|each| each == name)).unwrap_or(index)
}

fn in_scope(table: &StagedTable, trials: &[&Trial]) -> Result<Vec<bool>> {
    let rows: Vec<_> = trials.iter().map(|trial| trial.draft.rows(table)).collect();
    let answers = Sides::try_new(|side| {
        table.filter(side).map(|filter| meets(table, &first_rows(table, &rows, side)?, side, filter)).transpose()
    })?;
    let meets = |case: usize, side: Side| {
        !rows[case][side].is_empty() && answers[side].as_ref().is_none_or(|answers| answers[case])
    };
    Ok((0..rows.len()).map(|case| Side::BOTH.into_iter().any(|side| meets(case, side))).collect())
}

fn with<'a>(trials: &[&'a Trial], outcome: Outcome) -> Vec<&'a Trial> {
    trials.iter().copied().filter(|trial| trial.result.outcome == outcome).collect()
}

fn kinds(trials: &[&Trial]) -> String {
    const MOST_NAMED: usize = 4;
    let kinds: IndexSet<&str> = trials.iter().map(|trial| trial.draft.kind).collect();
    let named = kinds.iter().take(MOST_NAMED).copied().collect::<Vec<_>>().join(", ");
    if kinds.len() > MOST_NAMED { format!("{named} and {} more", kinds.len() - MOST_NAMED) } else { named }
}

fn described(table: &StagedTable, trials: &[&Trial]) -> BlindSpot {
    let (missed, alarms) = (with(trials, Outcome::Missed), with(trials, Outcome::FalseAlarm));
    // The shortest values are the easiest to take in.
    let length =
        |trial: &&&Trial| trial.result.planted.iter().flat_map(Sides::iter).flatten().map(String::len).sum::<usize>();
    let example = missed.iter().min_by_key(length).or(alarms.iter().min_by_key(length));
    let said =
        [(&missed, "misses"), (&alarms, "raises false alarms on")].into_iter().filter(|(trials, _)| !trials.is_empty());
    BlindSpot {
        table: table.plan.name.clone(),
        column: None,
        terms: Vec::new(),
        summary: said.map(|(trials, verb)| format!("{verb} {}", kinds(trials))).collect::<Vec<_>>().join("; ").into(),
        missed: missed.len() as u64,
        false_alarms: alarms.len() as u64,
        example: example.map(|trial| trial.result.name.clone()).unwrap_or_default(),
        hidden: None,
        tighter: "Delete the setting.".to_owned(),
        agreement: None,
    }
}

fn of_column(table: &StagedTable, index: usize, trials: &[&Trial], search: bool, spot: &mut BlindSpot) -> Result<()> {
    let column = &table.plan.columns[index];
    let line = |terms: &str| format!("columns.{}.agree = {{ {terms}, why = \"…\" }}", bare(&column.name));
    (spot.column, spot.terms) = (Some(column.name.clone()), column.setting_terms());
    if column.ignored.is_some() {
        spot.summary = "it is ignored, so every change passes unseen".into();
        (spot.tighter, spot.agreement) =
            (format!("Take {} out of `ignore`.", column.name), Some(line("unchecked = true")));
        return Ok(());
    } else if spot.terms.is_empty() {
        spot.terms.extend(column.agreement_term());
        spot.tighter =
            "Make `convert` keep all that the source holds, and agree any loss with another term, such as `scale`."
                .to_owned();
        return Ok(());
    }
    let own = |trial: &&Trial| trial.draft.column == Some(index);
    let missed: Vec<&Trial> = with(trials, Outcome::Missed).into_iter().filter(own).collect();
    let pairs: Vec<Sides<Value>> = missed.iter().filter_map(|trial| values(table, column, trial)).collect();
    let filled = missed
        .iter()
        .zip(&pairs)
        .find(|(_, pair)| pair.iter().all(|value| !value.is_null()))
        .filter(|_| search && column.convert().is_none());
    let reach = filled.map(|(trial, _)| reach(table, index, &trial.draft)).transpose()?.flatten();
    if let Some(reach) = &reach {
        spot.summary = Sentence::from("changes up to ")
            .data(&column.name, reach.to_string())
            .words(" pass unseen; it ")
            .then(spot.summary.clone());
    }
    spot.tighter = match column.agreement {
        Some(_) => "Delete the setting: the agreement alone then sets the comparison.",
        None => "Delete the setting: every stored value is then compared.",
    }
    .to_owned();
    spot.agreement = (!missed.is_empty())
        .then(|| line(&narrowest(column, &pairs, reach.as_ref()).unwrap_or("unchecked = true".to_owned())));
    Ok(())
}

fn values(table: &StagedTable, column: &ColumnPlan, trial: &Trial) -> Option<Sides<Value>> {
    Sides::new(|side| {
        column.fields[side]
            .as_ref()
            .map(|field| field.layout.interpret(trial.draft.row(table, side).cell(field.index)).into_owned())
    })
    .both()
}

/// The narrowest terms under which all of `pairs` agree.
fn narrowest(column: &ColumnPlan, pairs: &[Sides<Value>], reach: Option<&Reach>) -> Option<String> {
    let mut candidates: Vec<(String, Leeway)> = Vec::new();
    for flags in (1..16u8).collect::<IndexSet<_>>().sorted_by(|one, other| one.count_ones().cmp(&other.count_ones())) {
        let [trim, ignore_case, null_is_empty, unordered] = [1, 2, 4, 8].map(|bit| flags & bit != 0);
        let named =
            [("trim", trim), ("ignore_case", ignore_case), ("null_is_empty", null_is_empty), ("unordered", unordered)];
        let terms: Vec<String> =
            named.into_iter().filter(|(_, set)| *set).map(|(name, _)| format!("{name} = true")).collect();
        candidates
            .push((terms.join(", "), Leeway { trim, ignore_case, null_is_empty, unordered, ..Leeway::default() }));
    }
    let tolerance = column.settings.tolerance.as_deref().cloned();
    candidates.extend(
        tolerance
            .map(|within| (format!("within = \"{within}\""), Leeway { within: Some(within), ..Leeway::default() })),
    );
    // The search says how coarse the setting is, which a few missed cases may not.
    let finest = |unit: &Distance| {
        reach.is_none_or(|reach| match (reach, unit) {
            (Reach::Amount(far), Distance::Amount(unit)) => far < unit,
            (Reach::Nanos(far), Distance::Nanos(unit)) => far < unit,
            _ => false,
        })
    };
    for digits in (-6..=12).rev().filter(|digits| finest(&Distance::Amount(number::scaled(1, *digits)))) {
        for (rounding, term) in [
            (Rounding::HalfAway, ""),
            (Rounding::HalfEven, ", rounding = \"half_even\""),
            (Rounding::Down, ", rounding = \"down\""),
        ] {
            candidates.push((
                format!("scale = {digits}{term}"),
                Leeway { scale: Some(Scale { digits, rounding }), ..Leeway::default() },
            ));
        }
    }
    let precisions = [
        (Precision::Microsecond, "microsecond"),
        (Precision::Millisecond, "millisecond"),
        (Precision::Second, "second"),
        (Precision::Day, "day"),
    ];
    let precisions = precisions.into_iter().filter(|(precision, _)| finest(&Distance::Nanos(precision.nanos())));
    candidates.extend(precisions.map(|(precision, name)| {
        (format!("precision = \"{name}\""), Leeway { precision: Some(precision), ..Leeway::default() })
    }));
    let accepts = |leeway: &Leeway| {
        let rule = Rule { leeway: leeway.clone(), ..column.rule.clone() };
        pairs.iter().all(|pair| rule.same(&pair.source, &pair.target))
    };
    // An agreement that is far wider than the setting would only trade one blind spot for a larger one.
    let far_wider = |leeway: &Leeway| {
        leeway
            .scale
            .is_some_and(|scale| reach.is_none() || finest(&Distance::Amount(number::scaled(1, scale.digits + 1))))
    };
    candidates
        .into_iter()
        .find(|(_, leeway)| !pairs.is_empty() && !far_wider(leeway) && accepts(leeway))
        .map(|(terms, _)| terms)
}
