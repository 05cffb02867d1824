//! `reconcile run`: each planned table to its result.

use indexmap::IndexMap;

use super::{
    ColumnCount, Diff, Finding, FindingKind, Found, Mode, RunResult, StagedTable, TableResult, Verdict, notes,
};
use crate::base::{Error, REDACTED, Result, Side, count};
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::{ColumnPlan, Entry, TablePlan};
use crate::value::{Kind, Value};

const MOST_LISTED: usize = 1000;

/// Takes every finding, with its table's name.
pub type FindingSink<'a> = dyn FnMut(&str, &Finding) -> Result<()> + 'a;

pub fn run(
    engine: &Engine,
    config: &Config,
    entries: &[Entry],
    mut sink: Option<&mut FindingSink>,
) -> Result<RunResult> {
    StagedTable::check_all(engine, entries)?;
    let mut tables = Vec::new();
    for entry in entries {
        let result = match entry {
            Entry::Paired(plan) => {
                StagedTable::load(engine, plan).and_then(|table| judge(&table, Mode::Settings, sink.as_deref_mut()))
            }
            other => without_rows(other).and_then(|result| {
                sink.iter_mut()
                    .try_for_each(|sink| result.findings.iter().try_for_each(|finding| sink(&result.name, finding)))?;
                Ok(result)
            }),
        };
        tables.push(result.unwrap_or_else(|error| undecided(config, entry.name(), error)));
    }
    let verdict = Verdict::of_all(tables.iter().map(|table| table.verdict));
    Ok(RunResult { format: 1, verdict, tables, tool: crate::base::TOOL.to_owned(), engine: engine.version()? })
}

pub fn undecided(config: &Config, name: &str, mut error: Error) -> TableResult {
    error.cause.redact(|_| config.redacts_anything());
    TableResult { error: Some(error), ..TableResult::new(name, Verdict::Undecided) }
}

/// The result of an entry that has no pair of tables to read.
pub fn without_rows(entry: &Entry) -> Result<TableResult> {
    let mut result = TableResult::new(entry.name(), Verdict::Hold);
    match entry {
        Entry::Unpaired { side, label, .. } => {
            result.counts.schema = 1;
            result.findings.push(Finding::schema(None, *side));
            result.notes.push(format!("Nothing in the {} is paired with {label}.", side.other()).into());
        }
        Entry::Noted { note, .. } => (result.verdict, result.notes) = (Verdict::Pass, vec![note.clone()]),
        Entry::Unreadable { error, .. } => return Err(error.clone()),
        Entry::Paired(plan) => return Err(Error::new(format!("{} was not read", plan.name))),
    }
    Ok(result)
}

pub fn judge(table: &StagedTable, mode: Mode, mut sink: Option<&mut FindingSink>) -> Result<TableResult> {
    let plan = &table.plan;
    table.engine.progress().step("comparing", &plan.name);
    let diff = Diff::new(table, table.rows.each_ref(), mode)?;
    let mut findings = schema_findings(table, mode);
    let counts = super::Counts { schema: findings.len() as u64, ..diff.counts };
    sink.iter_mut().try_for_each(|sink| findings.iter().try_for_each(|finding| sink(&plan.name, finding)))?;
    diff.each(sink.is_none().then_some(MOST_LISTED), |found| {
        let finding = found.finding(plan, &diff.key);
        sink.iter_mut().try_for_each(|sink| sink(&plan.name, &finding))?;
        findings.extend((findings.len() < MOST_LISTED).then_some(finding));
        Ok(sink.is_some() || findings.len() < MOST_LISTED)
    })?;
    findings.truncate(MOST_LISTED);
    let allowed = if mode == Mode::Settings { plan.settings.allowed() } else { 0 };
    let mut notes = [plan.notes.clone(), notes::patterns(&diff)?].concat();
    if (1..=allowed).contains(&diff.differing_rows) {
        notes.push(
            format!("allow_differences = {allowed} lets {} pass.", count(diff.differing_rows, "differing row")).into(),
        );
    }
    notes.iter_mut().for_each(|note| plan.redact(note));
    let columns = plan.columns.iter().enumerate().map(|(index, column)| ColumnCount {
        name: column.name.clone(),
        value: diff.differing(index),
        hidden: diff.hidden(index),
    });
    let columns: Vec<ColumnCount> = columns.filter(|column| column.value + column.hidden > 0).collect();
    Ok(TableResult {
        source_rows: table.rows.source.rows,
        target_rows: table.rows.target.rows,
        counts,
        hidden: columns.iter().map(|column| column.hidden).sum(),
        notes,
        findings,
        columns,
        read: Some(table.inputs_read()),
        key: plan.key.iter().map(|&index| plan.columns[index].name.clone()).collect(),
        settings: plan.setting_terms(),
        agreements: plan.agreement_terms(),
        ..TableResult::new(&plan.name, Verdict::pass_if(counts.schema == 0 && diff.differing_rows <= allowed))
    })
}

fn schema_findings(table: &StagedTable, mode: Mode) -> Vec<Finding> {
    let plan = &table.plan;
    let unpaired = |column: &ColumnPlan| {
        let side = Side::BOTH.into_iter().find(|side| column.fields[side.other()].is_none())?;
        // An absent field is NULL to a table, so a column of NULLs needs no partner in documents.
        let can_be_absent = plan.inputs.iter().any(|input| input.is_documents())
            || column.fields[side].as_ref()?.column.value_type == crate::value::Type::Any;
        let is_empty = table.rows[side].columns[column.fields[side].as_ref()?.index].seen.filled == 0;
        let left_out = !column.is_promised() || mode == Mode::Settings && column.ignored.is_some();
        (!left_out && !(can_be_absent && is_empty)).then(|| Finding::schema(Some(&column.name), side))
    };
    let strays = plan.strays.iter().map(|stray| Finding {
        detail: Some(format!(
            "no table compares this path, which holds {} in the {}",
            count(stray.values, "value"),
            stray.side
        )),
        ..Finding::schema(Some(&stray.path), stray.side)
    });
    plan.columns.iter().filter_map(unpaired).chain(strays).collect()
}

impl ColumnPlan {
    /// A cell as reports show it.
    pub fn shown(&self, cell: &Value) -> Option<String> {
        if self.redact { Some(REDACTED.to_owned()) } else { cell.spelled() }
    }
}

impl Found {
    /// `key` are the columns of [`Found::key`].
    pub fn finding(&self, plan: &TablePlan, key: &[usize]) -> Finding {
        let cells = self.key.source.as_ref().or(self.key.target.as_ref()).into_iter().flatten();
        let key: IndexMap<_, _> = key
            .iter()
            .map(|&index| &plan.columns[index])
            .zip(cells)
            .map(|(column, cell)| (column.name.clone(), column.shown(cell)))
            .collect();
        let column = self.column.map(|index| &plan.columns[index]);
        let mut finding = Finding::new(self.kind, key, column.map(|column| column.name.clone()));
        if let Some((column, cells)) = column.zip(self.cells.as_ref()) {
            (finding.source, finding.target) = (column.shown(&cells.source), column.shown(&cells.target));
            if column.lookups.iter().any(Option::is_some) {
                finding.detail = Some("as stored, before the lookup".to_owned());
            } else if !column.redact
                && cells.source.spelled() == cells.target.spelled()
                && cells.source.kind() != cells.target.kind()
            {
                finding.detail =
                    Some(format!("{} in the source, {} in the target", family(&cells.source), family(&cells.target)));
            }
        } else if self.kind == FindingKind::Duplicate {
            finding.detail = Some(format!(
                "{} in the source, {} in the target",
                count(self.repeats.source, "row"),
                self.repeats.target
            ));
        }
        finding
    }
}

fn family(value: &Value) -> &str {
    match (value, value.kind()) {
        (Value::Other { kind, .. }, _) => kind,
        (_, Kind::Null) => "null",
        (_, Kind::Absent) => "absent",
        (_, Kind::Number) => "number",
        (_, kind) => kind.open_type().name(),
    }
}
