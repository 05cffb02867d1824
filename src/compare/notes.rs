//! What a table's findings have in common, in a sentence each.

use bigdecimal::{BigDecimal, Signed};

use super::Diff;
use super::excuses::Excuse;
use super::matching::{Operand, all};
use super::sides::Mark;
use crate::base::{RedactableText, Result, Side, Sides, count, grouped};
use crate::plan::{ColumnPlan, Field};
use crate::value::{Kind, Reading, Rule, Type, Value, moment, number};

/// Past this many columns with findings, the patterns of the rest would not be read.
const MAX_COLUMNS: usize = 40;

pub fn patterns(diff: &Diff) -> Result<Vec<RedactableText>> {
    let plan = &diff.table.plan;
    let mut notes = Vec::new();
    for side in Side::BOTH
        .into_iter()
        .filter(|side| diff.rows[*side].rows == 0)
    {
        let namesakes = plan.inputs[side]
            .table
            .reader()
            .map_or(Ok(Vec::new()), |reader| reader.namesakes())?;
        notes.extend(namesakes.iter().map(|other| {
            format!("The {side}'s table is empty, but a table of the same name in another schema holds rows: {other}.")
                .into()
        }));
    }
    if diff.rows.iter().all(|rows| rows.rows == 0) {
        notes.push("Both sides are empty, so no value was compared.".into());
    }
    if diff.rows.source.rows > 0 && diff.scope.compared == 0 {
        notes.push("Every row of the source is set aside, so no value was compared.".into());
    }
    if diff.scope.null_findings > 0 {
        let rows = count(diff.scope.null_findings, "differing row");
        let remedy = "To set such rows aside, write coalesce(…, false) around it.";
        notes.push(
            format!("The `where` is NULL for {rows}, and only false sets a row aside. {remedy}")
                .into(),
        );
    }
    let mut examined = 0;
    for (index, column) in plan.columns.iter().enumerate() {
        notes.extend(references(diff, index)?);
        let Some(fields) = column.fields.each_ref().map(Option::as_ref).both() else {
            continue;
        };
        if diff.differing(index) > 0 && examined < MAX_COLUMNS {
            examined += 1;
            let note = all_null(diff, column, fields)
                .map_or_else(|| shared(diff, index, fields), |note| Ok(Some(note)))?;
            notes.extend(note.map_or_else(
                || super::spellings::other_format(diff, index, fields),
                |note| Ok(Some(note)),
            )?);
        }
    }
    notes.extend(of_elements(diff).map(RedactableText::from));
    if diff.counts.missing > 0 && !diff.is_remote() {
        notes.extend(super::swallowed::collisions(diff)?);
    }
    for side in Side::BOTH {
        notes.extend(empty_rows(diff, side)?);
    }
    notes.extend(no_partners(diff).map(RedactableText::from));
    Ok(notes)
}

/// Where no key is on both sides, and one of its columns is text that might spell another type.
fn no_partners(diff: &Diff) -> Option<String> {
    let counts = diff.counts;
    if counts.missing == 0 || counts.missing < diff.rows.source.rows || counts.extra == 0 {
        return None;
    }
    diff.key.iter().map(|&index| &diff.table.plan.columns[index]).find_map(|column| {
        let fields = column.fields.each_ref().map(Option::as_ref).both()?;
        let types = fields.map(|field| &field.layout.value_type);
        if types.iter().all(|each| **each == Type::Untyped) {
            return Some("No row found a partner. Cells are compared as text: if the sides spell a key differently, declare its `type`, and any `source_format` or `target_format`.".to_owned());
        }
        let is_text = |side: Side| types[side].kind() == Kind::Text;
        let side = Side::BOTH.into_iter().find(|side| is_text(*side) && !is_text(side.other()))?;
        let other = types[side.other()].name();
        Type::named(other).filter(|_| column.lookups.iter().all(Option::is_none)).map(|_| {
            format!("No row found a partner. The {side}'s {} is text: if it is only spelled differently, declare type = \"{other}\", and any `{side}_format`.", column.name)
        })
    })
}

/// What the findings mean where one side's rows are embedded in documents.
fn of_elements(diff: &Diff) -> impl Iterator<Item = String> {
    let (plan, counts, mut notes) = (&diff.table.plan, diff.counts, Vec::new());
    for side in Side::BOTH {
        let Some(each) = plan.inputs[side]
            .nested
            .as_ref()
            .map(|nested| &nested.each)
            .filter(|each| each.levels() > 0)
        else {
            continue;
        };
        for (index, column) in plan.columns.iter().enumerate().filter(|(index, column)| {
            diff.differing(*index) > 0 && column.lookups.iter().all(Option::is_none)
        }) {
            if column.fields[side]
                .as_ref()
                .and_then(|field| field.origin.path())
                .is_some_and(|path| path.level < each.levels())
            {
                notes.push(format!("{} comes from above `{each}`, and differs for {}: such an element is under another parent, or its parent's value changed.", column.name, count(diff.differing(index), "element")));
            }
        }
        let said = [
            (counts.missing, "omits", ""),
            (
                counts.extra,
                "holds",
                " that the source lacks, as when deleted rows stay embedded",
            ),
            (
                counts.duplicate,
                "repeats",
                ", as when a rerun appends or a join ignores the parent",
            ),
        ];
        let said = said
            .into_iter()
            .filter(|(rows, ..)| *rows > 0 && side == Side::Target);
        notes.extend(said.map(|(rows, verb, why)| {
            format!("The target's `{each}` {verb} {}{why}.", count(rows, "row"))
        }));
    }
    notes.into_iter()
}

/// A row of bare delimiters cannot be skipped, since that is also how a row of NULLs is written.
fn empty_rows(diff: &Diff, side: Side) -> Result<Option<RedactableText>> {
    let (rows, counts) = (diff.rows[side], diff.counts);
    let unpaired = counts.duplicate
        + Sides {
            source: counts.missing,
            target: counts.extra,
        }[side];
    let mut columns = diff
        .table
        .plan
        .columns
        .iter()
        .filter_map(|column| column.fields[side].as_ref());
    let has_gaps = |field: &Field| rows.columns[field.index].stats.filled < rows.rows;
    if unpaired == 0
        || rows.columns.len() < 2
        || !columns.all(|field| field.column.value_type == Type::Untyped && has_gaps(field))
    {
        return Ok(None);
    }
    let is_empty = all((0..rows.columns.len()).map(|index| Operand::column(rows, index).is_null()));
    let empty = diff
        .table
        .engine
        .count(&format!("{} WHERE {is_empty}", rows.from))?;
    Ok((empty > 0).then(|| {
        format!("The {side} has {} of only delimiters, read as NULL in every column. If a spreadsheet left that below its data, delete it from the file.", count(empty, "row")).into()
    }))
}

fn all_null(diff: &Diff, column: &ColumnPlan, fields: Sides<&Field>) -> Option<RedactableText> {
    let filled = Sides::new(|side| diff.rows[side].columns[fields[side].index].stats.filled);
    let side = Side::BOTH
        .into_iter()
        .find(|side| filled[*side] == 0 && filled[side.other()] > 0)?;
    let others = count(filled[side.other()], "value");
    Some(
        format!(
            "{} is NULL in every row of the {side}, while the {} holds {others}.",
            column.name,
            side.other()
        )
        .into(),
    )
}

fn references(diff: &Diff, index: usize) -> Result<Option<RedactableText>> {
    let column = &diff.table.plan.columns[index];
    let (excused, nulled) = (
        diff.marked(index, Mark::Excused(Excuse::DanglingIsNull)),
        diff.marked(index, Mark::Nulled),
    );
    if diff.table.referenced(index).is_none()
        || nulled == 0 && !column.dangling_is_null() && !column.dangling_is_dropped()
    {
        return Ok(None);
    }
    let (resolved, dangling) = diff.table.reference_counts(index)?;
    let mut note = format!(
        "{}: in the source, {} of {} dangle",
        column.name,
        grouped(dangling),
        count(resolved + dangling, "reference")
    );
    match (resolved, dangling) {
        (_, 0) if nulled == 0 => return Ok(None),
        (0, _) => note += ". None resolves, so the agreement excuses nothing: check `references`",
        _ if column.dangling_is_dropped() => note += "; their rows may be left out, as agreed",
        _ if excused > 0 => {
            note += &format!(
                "; the target holds NULL for {} of those, as agreed",
                grouped(excused)
            )
        }
        _ => {}
    }
    if nulled > 0 {
        note += &format!(
            ". Lost: {}, NULL in the target although the row referred to exists",
            count(nulled, "reference")
        );
    }
    Ok(Some((note + ".").into()))
}

/// How far a target's value is from its source's.
#[derive(PartialEq)]
enum Offset {
    Amount(BigDecimal),
    Nanos(i128),
}

/// What holds for every value finding of a column.
fn shared(diff: &Diff, index: usize, fields: Sides<&Field>) -> Result<Option<RedactableText>> {
    let column = &diff.table.plan.columns[index];
    if column.lookups.iter().any(Option::is_some) || column.convert().is_some() {
        return Ok(None);
    }
    let is_text = |field: &&Field| field.layout.value_type.kind() == Kind::Text;
    let names = if fields.iter().any(is_text) {
        &[
            "decimal",
            "boolean",
            "date",
            "timestamp",
            "time",
            "uuid",
            "json",
        ][..]
    } else {
        &[]
    };
    let mut types: Vec<Reading> = names
        .iter()
        .filter_map(|name| Type::named(name))
        .map(Reading::new)
        .collect();
    let mut marks = Sides::new(|side| {
        if fields[side].column.value_type == Type::Untyped {
            vec!["\\N", "NULL", "null", "NA", "N/A", "None"]
        } else {
            Vec::new()
        }
    });
    let (mut offset, mut one_offset, mut zones) = (None, diff.differing(index) > 1, true);
    let (mut all_gained, mut all_lost, mut all_padded, mut all_empty) = (true, true, true, true);
    let holds_for_all = diff.each_of(index, |cells| {
        let values = Sides::new(|side| fields[side].layout.interpret(&cells[side]).into_owned());
        types.retain(|reading| {
            let read = values.each_ref().map(|value| if let Value::Text(text) = value { reading.read(text) } else { Some(value.clone()) });
            let dates = |read: &Sides<Value>| reading.as_type != Type::Date || read.iter().all(|value| matches!(value, Value::Date(_)));
            read.both().filter(dates).is_some_and(|read| column.rule.same(&read.source, &read.target))
        });
        Side::BOTH.into_iter().for_each(|side| marks[side].retain(|mark| values[side.other()].is_null() && values[side] == Value::text(*mark)));
        (all_gained, all_lost) = (all_gained && values.source.is_null(), all_lost && values.target.is_null());
        let trimmed = values.each_ref().map(|value| if let Value::Text(text) = value { Some(text.trim_matches(' ')) } else { None });
        all_padded &= trimmed.both().is_some_and(|texts| texts.source == texts.target && values.source != values.target);
        all_empty &= values.iter().any(Value::is_null) && values.iter().any(|value| *value == Value::text(""));
        let own = distance(&values, &column.rule);
        zones &= matches!(own, Some(Offset::Nanos(nanos)) if nanos % (15 * moment::MINUTE) == 0 && nanos.abs() <= 14 * moment::HOUR);
        one_offset &= own.is_some() && (offset.is_none() || offset == own);
        offset = own;
        one_offset || zones || all_gained || all_lost || all_padded || all_empty || !types.is_empty() || marks.iter().any(|marks| !marks.is_empty())
    })?;
    let (name, all) = (&column.name, grouped(diff.differing(index)));
    if !holds_for_all {
        return Ok(None);
    } else if all_padded {
        return Ok(Some(format!("Every difference in {name} is in spaces at the ends of its text. If those do not matter, agree to `trim`.").into()));
    } else if all_empty {
        return Ok(Some(format!("Every difference in {name} is NULL against empty text, which a CSV file writes as \"\". If they mean the same, agree to `null_is_empty`.").into()));
    } else if let Some(reading) = types.first() {
        return Ok(Some(
            format!(
                "Every difference in {name} would vanish under type = \"{}\".",
                reading.as_type.name()
            )
            .into(),
        ));
    } else if let Some((side, mark)) = Side::BOTH
        .into_iter()
        .find_map(|side| Some((side, marks[side].first()?)))
    {
        let note = RedactableText::from(format!(
            "Every difference in {name} is NULL against the {side}'s text "
        ))
        .data(name, *mark);
        return Ok(Some(note.words(format!(
            ". If that file marks NULL so, list the mark in {side}_null."
        ))));
    }
    if all_gained != all_lost {
        let what = if all_lost {
            "NULL in the target: values were lost"
        } else {
            "NULL in the source: the target kept an old value, or filled in a default"
        };
        return Ok(Some(
            format!("Every cell of {name} that differs is {what}.").into(),
        ));
    }
    let start = RedactableText::from(format!(
        "In all {all} differences in {name}, the target is "
    ));
    const ZONE: &str =
        ", as when a time zone is applied wrongly; `zone` says how timestamps with none are read.";
    Ok(match offset.filter(|_| one_offset) {
        Some(Offset::Amount(amount)) => Some(
            start
                .data(name, number::minimal(&amount.abs()).to_plain_string())
                .words(if amount.is_positive() {
                    " higher."
                } else {
                    " lower."
                }),
        ),
        Some(Offset::Nanos(nanos)) => Some(
            start
                .data(name, moment::spell_duration(nanos.abs()))
                .words(if nanos > 0 { " later" } else { " earlier" })
                .words(if zones { ZONE } else { "." }),
        ),
        None if zones && diff.differing(index) > 1 => Some(
            start
                .words("off by whole hours or quarters of one")
                .words(ZONE),
        ),
        None => None,
    })
}

fn distance(values: &Sides<Value>, rule: &Rule) -> Option<Offset> {
    let instants = Sides::new(|side| moment::instant(&values[side], rule.sides[side].zone)).both();
    let amounts = || {
        values
            .each_ref()
            .map(Value::decimal)
            .both()
            .map(|numbers| Offset::Amount(numbers.target - numbers.source))
    };
    instants
        .map(|instants| Offset::Nanos(instants.target - instants.source))
        .or_else(amounts)
}
