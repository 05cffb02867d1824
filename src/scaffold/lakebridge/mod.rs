//! Lakebridge Reconcile's table config, as settings that compare what Lakebridge 0.15 compares.

mod sql;

use bigdecimal::{BigDecimal, Signed, Zero};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Survey;
use super::draft::{ColumnDraft, Draft, TableDraft};
use crate::base::{Error, Result, Side, Sides, TextFile};
use crate::compare::StagedTable;
use crate::config::section::quoted;
use crate::engine::Dialect;
use crate::plan::{ColumnPlan, TablePlan};
use crate::stage::SqlType;
use crate::value::{Kind, Type, number};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u8>,
    tables: Vec<Table>,
    // Only version 1 has these.
    source_schema: Option<String>,
    target_schema: Option<String>,
    #[serde(rename = "source_catalog")]
    _source_catalog: Option<IgnoredAny>,
    #[serde(rename = "target_catalog")]
    _target_catalog: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    source_name: String,
    target_name: String,
    join_columns: Option<Vec<String>>,
    select_columns: Option<Vec<String>>,
    drop_columns: Option<Vec<String>>,
    column_mapping: Option<Vec<Renamed>>,
    transformations: Option<Vec<Transformation>>,
    column_thresholds: Option<Vec<ColumnThreshold>>,
    table_thresholds: Option<Vec<TableThreshold>>,
    filters: Option<Filters>,
    aggregates: Option<IgnoredAny>,
    jdbc_reader_options: Option<IgnoredAny>,
    sampling_options: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Renamed {
    source_name: String,
    target_name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Transformation {
    column_name: String,
    source: Option<String>,
    target: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ColumnThreshold {
    column_name: String,
    lower_bound: String,
    upper_bound: String,
    #[serde(rename = "type")]
    type_name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TableThreshold {
    lower_bound: String,
    upper_bound: String,
    model: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Filters {
    source: Option<String>,
    target: Option<String>,
}

const ABOUT: [&str; 2] = [
    "Imported from Lakebridge. Its comparison is written here as settings, with nothing agreed: run `testpack check` to see what it cannot see.",
    "Lakebridge joins a row's cells into one text and hashes that. Here each cell is compared apart and by value, so text that moves between neighbouring columns is found, and 1.0 equals 1.00.",
];

fn bare(name: &str) -> &str {
    name.trim_matches(['`', '"', '[', ']'])
}

pub fn draft(survey: &Survey, file: &TextFile) -> Result<Draft> {
    let (file, mut draft): (File, _) = (
        super::read(file)?,
        Draft {
            comments: ABOUT.map(String::from).to_vec(),
            ..Draft::default()
        },
    );
    draft.refused.extend(
        file.version
            .filter(|version| !(1..=2).contains(version))
            .map(|version| format!("version {version}")),
    );
    let mut names = Vec::new();
    for table in &file.tables {
        let stored = |side: Side, schema: &Option<String>, name: &str| match schema
            .as_ref()
            .filter(|_| survey.connections[side].has_schemas())
        {
            Some(schema) => format!("{schema}.{}", bare(name)),
            None => bare(name).to_owned(),
        };
        let mut own = TableDraft::between(
            &stored(Side::Source, &file.source_schema, &table.source_name),
            &stored(Side::Target, &file.target_schema, &table.target_name),
        );
        for Renamed {
            source_name,
            target_name,
        } in table.column_mapping.iter().flatten()
        {
            own.column(bare(source_name)).stored.target = Some(bare(target_name).to_owned());
        }
        own.key = Some(
            table
                .join_columns
                .iter()
                .flatten()
                .map(|name| bare(name).to_owned())
                .collect(),
        );
        own.comments.extend(
            (table.jdbc_reader_options.is_some() || table.sampling_options.is_some()).then(|| {
                "Its reader and sampling options change no verdict, and are left out.".to_owned()
            }),
        );
        own.comments.extend(
            table
                .aggregates
                .as_ref()
                .map(|_| "Its aggregates are covered by comparing every row.".to_owned()),
        );
        names.push(draft.add(bare(&table.source_name), own));
    }
    if !names.is_empty() {
        survey.propose_from_data(&mut draft, false)?;
        for (plan, (table, name)) in survey
            .plans(&draft)?
            .iter()
            .zip(file.tables.iter().zip(&names))
        {
            let refused = settings(survey, table, plan, &mut draft.tables[name])?;
            draft
                .refused
                .extend(refused.into_iter().map(|what| format!("{name}: {what}")));
        }
    }
    Ok(draft)
}

/// Adds the table's settings, and gives what cannot be carried over.
fn settings(
    survey: &Survey,
    table: &Table,
    plan: &TablePlan,
    draft: &mut TableDraft,
) -> Result<Vec<String>> {
    let dialect = survey.engine.dialect();
    let stored = |side: Side, name: &str| {
        plan.columns.iter().find(|column| {
            column.fields[side]
                .as_ref()
                .is_some_and(|field| field.column.name.eq_ignore_ascii_case(name))
        })
    };
    let column = |name: &String| {
        stored(Side::Source, bare(name))
            .or(stored(Side::Target, bare(name)))
            .ok_or_else(|| {
                Error::unknown(
                    format!("{} has no column `{name}`", plan.name),
                    name,
                    plan.column_names(),
                )
            })
    };
    let listed = |names: &Option<Vec<String>>| {
        names
            .iter()
            .flatten()
            .map(|name| Ok(column(name)?.name.as_str()))
            .collect::<Result<Vec<_>>>()
    };
    let (selected, dropped, mut refused) = (
        listed(&table.select_columns)?,
        listed(&table.drop_columns)?,
        Vec::new(),
    );
    let mut translated = |side: Side, text: &Option<String>| {
        let (text, own) = (text.as_ref()?, |name: &str| {
            stored(side, name).map(|column| column.name.clone())
        });
        // Lakebridge reads the source's SQL in the source's own dialect, which its config does not name.
        let is_databricks =
            side == Side::Target || survey.connections[side].label().starts_with("sc://");
        let text = if is_databricks {
            Ok(text.clone())
        } else {
            sql::with_databricks_quotes(text, &own)
        };
        let sql = text.and_then(|text| match dialect {
            Dialect::Spark => Ok(sql::renamed(&text, &own)),
            Dialect::DuckDb => sql::translate(&text, &own),
        });
        sql.map_err(|what| refused.push(what)).ok()
    };
    for (side, text) in table.filters.iter().flat_map(|filters| {
        [
            (Side::Source, &filters.source),
            (Side::Target, &filters.target),
        ]
    }) {
        // Lakebridge drops a row for which its filter is NULL, and here only false sets one aside.
        let filter = translated(side, text).map(|sql| quoted(&format!("coalesce({sql}, false)")));
        draft
            .entries
            .extend(filter.map(|filter| (format!("{side}_where"), filter)));
    }
    let mut custom = std::collections::HashMap::new();
    for each in table.transformations.iter().flatten() {
        custom.insert(
            &column(&each.column_name)?.name,
            Sides {
                source: translated(Side::Source, &each.source),
                target: translated(Side::Target, &each.target),
            },
        );
    }
    let thresholds = table
        .column_thresholds
        .iter()
        .flatten()
        .map(|each| Ok((&column(&each.column_name)?.name, each)))
        .collect::<Result<std::collections::HashMap<_, _>>>()?;
    for (index, column) in plan.columns.iter().enumerate() {
        let (name, in_key) = (&column.name, plan.key.contains(&index));
        if !in_key
            && !thresholds.contains_key(name)
            && (dropped.contains(&name.as_str())
                || !selected.is_empty() && !selected.contains(&name.as_str()))
        {
            draft.ignore.push(name.clone());
            continue;
        }
        // Rows are joined on a key's own values, and thresholds take the place of the default too.
        let mut transforms = custom.remove(name).unwrap_or_else(|| {
            Sides::new(|side| {
                default(column, side, dialect).filter(|_| !in_key && !thresholds.contains_key(name))
            })
        });
        if let Some(threshold) = thresholds.get(name) {
            let values = transforms
                .clone()
                .map(|sql| sql.unwrap_or(dialect.quoted(name)));
            match within(threshold, values, dialect, draft.column(name)) {
                Some(own) => transforms = own.map(Some),
                None => refused.push(format!(
                    "the threshold of {name}, from {} to {}",
                    threshold.lower_bound, threshold.upper_bound
                )),
            }
        }
        let keys = if transforms.source == transforms.target {
            vec![("transform".to_owned(), &transforms.source)]
        } else {
            Side::BOTH
                .map(|side| (format!("{side}_transform"), &transforms[side]))
                .to_vec()
        };
        keys.into_iter()
            .filter_map(|(key, sql)| Some((key, quoted(sql.as_ref()?))))
            .for_each(|(key, sql)| _ = draft.column(name).entries.insert(key, sql));
    }
    // Of several, Lakebridge goes by the last.
    if let Some(TableThreshold {
        lower_bound,
        upper_bound,
        model,
    }) = table.table_thresholds.iter().flatten().last()
    {
        let in_percent = lower_bound.contains('%') || upper_bound.contains('%');
        let rows = if in_percent {
            StagedTable::load(survey.engine, plan)?.rows.source.rows
        } else {
            100
        };
        match upper_bound
            .trim_end_matches('%')
            .parse::<u32>()
            .ok()
            .filter(|_| model.eq_ignore_ascii_case("mismatch"))
        {
            Some(upper) => {
                _ = draft.entries.insert(
                    "allow_differences".to_owned(),
                    ((u64::from(upper) * rows + 50) / 100).to_string(),
                )
            }
            None => refused.push(format!("the table threshold {model} up to {upper_bound}")),
        }
        let basis = if in_percent {
            " of today's source rows"
        } else {
            ""
        };
        draft.comments.push(format!("Lakebridge passes from {lower_bound} to {upper_bound}{basis} mismatches. allow_differences keeps the upper bound, and counts missing rows too."));
    }
    Ok(refused)
}

/// Lakebridge trims every cell's text, which can hide something only in text. It sorts and joins arrays.
fn default(column: &ColumnPlan, side: Side, dialect: Dialect) -> Option<String> {
    let (types, name) = (
        column
            .fields
            .each_ref()
            .map(|field| field.as_ref().map(|field| &field.layout.value_type))
            .both()?,
        dialect.quoted(&column.name),
    );
    let trimmed = if dialect == Dialect::Spark {
        format!("trim({name})")
    } else {
        format!("trim({name}, ' ')")
    };
    match types[side] {
        Type::Array(_) if matches!(types[side.other()], Type::Array(_)) => Some(format!(
            "coalesce(array_to_string(list_sort({name}), ','), '')"
        )),
        own if own.kind() != Kind::Text => None,
        _ if types[side.other()].kind() == Kind::Text => {
            Some(format!("coalesce({trimmed}, '_null_recon_')"))
        }
        _ => Some(format!("nullif({trimmed}, '_null_recon_')")),
    }
}

/// Lakebridge passes when source minus target, with NULL as 0, is between the bounds.
fn within(
    threshold: &ColumnThreshold,
    values: Sides<String>,
    dialect: Dialect,
    draft: &mut ColumnDraft,
) -> Option<Sides<String>> {
    let [lower, upper] = [&threshold.lower_bound, &threshold.upper_bound]
        .map(|bound| number::parse(bound.trim().trim_start_matches('+').trim_end_matches('%')));
    let (lower, upper): (BigDecimal, BigDecimal) = lower
        .zip(upper)
        .filter(|(lower, upper)| !lower.is_positive() && !upper.is_negative())?;
    let [middle, half] = [&upper + &lower, upper - lower].map(|sum| number::minimal(&sum.half()));
    let is_time = ["date", "time"]
        .iter()
        .any(|word| threshold.type_name.to_lowercase().contains(word));
    let in_percent =
        !is_time && (threshold.lower_bound.contains('%') || threshold.upper_bound.contains('%'));
    let timestamp = dialect.type_name(SqlType::Timestamp)?;
    let mut sides = values.map(|value| {
        if is_time {
            format!("date_trunc('second', coalesce(cast({value} as {timestamp}), to_timestamp(0)))")
        } else {
            format!("coalesce({value}, 0)")
        }
    });
    if !middle.is_zero() {
        let shift = middle.to_plain_string();
        sides.source += &if is_time {
            format!(" - interval '{shift} seconds'")
        } else {
            format!(" - ({shift})")
        };
        draft.comments.push(format!(
            "The bounds {} and {} are uneven, so the source is moved to their middle.",
            threshold.lower_bound, threshold.upper_bound
        ));
    }
    draft.comments.extend(in_percent.then(|| "Lakebridge takes this percentage of the target's value, and of 1 where that is 0. Here it is of the source's.".to_owned()));
    draft.entries.insert(
        "tolerance".to_owned(),
        quoted(&format!(
            "{}{}",
            half.to_plain_string(),
            if is_time {
                "s"
            } else if in_percent {
                "%"
            } else {
                ""
            }
        )),
    );
    (middle.is_zero() || !in_percent).then_some(sides)
}
