//! Turning one Lakebridge table's filters, column lists, transformations and thresholds into
//! settings.

use std::collections::{HashMap, HashSet};

use super::file::{ColumnThreshold, Filters, Table, TableThreshold, unquoted};
use super::sql;
use super::threshold::add_tolerance;
use crate::base::{Error, Result, Side, Sides};
use crate::compare::SideRows;
use crate::config::section::quoted;
use crate::plan::{ColumnPlan, TablePlan};
use crate::scaffold::draft::TableDraft;
use crate::scaffold::survey::Survey;
use crate::sql::Dialect;
use crate::value::{Kind, Type};

/// The SQL that a column goes through on each side, if any.
type Transforms = Sides<Option<String>>;

/// Adds the settings of `table` to `draft`, and returns what cannot be carried over.
pub fn import(
    survey: &Survey,
    table: &Table,
    plan: &TablePlan,
    draft: &mut TableDraft,
) -> Result<Vec<String>> {
    let mut importer = Importer {
        survey,
        plan,
        columns: Sides::new(|side| columns_by_stored_name(plan, side)),
        refused: Vec::new(),
    };
    if let Some(filters) = &table.filters {
        importer.add_filters(filters, draft);
    }
    importer.add_columns(table, draft)?;
    // Of several table thresholds, Lakebridge goes by the last.
    if let Some([.., threshold]) = table.table_thresholds.as_deref() {
        importer.add_table_threshold(threshold, draft)?;
    }
    Ok(importer.refused)
}

/// The state of one table's import.
struct Importer<'a> {
    survey: &'a Survey<'a>,
    plan: &'a TablePlan,
    /// The config's name for each column, by its name on that side in ASCII lower case.
    columns: Sides<HashMap<String, &'a str>>,
    refused: Vec<String>,
}

/// Builds one side of `Importer::columns`. Of names that differ only in case, the first wins.
fn columns_by_stored_name(plan: &TablePlan, side: Side) -> HashMap<String, &str> {
    let mut columns = HashMap::new();
    for column in &plan.columns {
        if let Some(field) = &column.fields[side] {
            let stored = field.column.name.to_ascii_lowercase();
            columns.entry(stored).or_insert(column.name.as_str());
        }
    }
    columns
}

impl<'a> Importer<'a> {
    /// The config's name for the column that `side` calls `name`, in any letter case.
    fn column_on(&self, side: Side, name: &str) -> Option<&'a str> {
        self.columns[side].get(&name.to_ascii_lowercase()).copied()
    }

    /// The config's name for a column that Lakebridge's file names. The source is searched first.
    fn column(&self, name: &str) -> Result<&'a str> {
        for side in Side::BOTH {
            if let Some(column) = self.column_on(side, unquoted(name)) {
                return Ok(column);
            }
        }
        Err(Error::unknown(
            format!("{} has no column `{name}`", self.plan.name),
            name,
            self.plan.column_names(),
        ))
    }

    fn column_set(&self, names: Option<&[String]>) -> Result<HashSet<&'a str>> {
        let names = names.unwrap_or_default();
        names.iter().map(|name| self.column(name)).collect()
    }

    /// Translates one side's SQL, if it has any. What cannot be translated is recorded as refused.
    fn translate(&mut self, side: Side, text: Option<&str>) -> Option<String> {
        match self.for_engine(side, text?) {
            Ok(sql) => Some(sql),
            Err(what) => {
                self.refused.push(what);
                None
            }
        }
    }

    fn for_engine(&self, side: Side, text: &str) -> sql::Translated {
        let column = |name: &str| self.column_on(side, name).map(String::from);
        // Lakebridge reads the source's SQL in the source's own dialect, which its config does
        // not name.
        let is_databricks =
            side == Side::Target || self.survey.connections[side].label().starts_with("sc://");
        let text = if is_databricks {
            text.to_owned()
        } else {
            sql::with_databricks_quotes(text, &column)?
        };
        match self.survey.engine.dialect() {
            Dialect::Spark => Ok(sql::renamed(&text, &column)),
            Dialect::DuckDb => sql::translate(&text, &column),
        }
    }

    fn add_filters(&mut self, filters: &Filters, draft: &mut TableDraft) {
        let texts = Sides {
            source: filters.source.as_deref(),
            target: filters.target.as_deref(),
        };
        for side in Side::BOTH {
            if let Some(sql) = self.translate(side, texts[side]) {
                // Lakebridge drops a row whose filter is NULL. Here only false sets a row aside.
                let filter = format!("coalesce({sql}, false)");
                draft.set(&format!("{side}_where"), quoted(&filter));
            }
        }
    }

    /// Ignores the columns that Lakebridge leaves out, and gives the rest their transforms and
    /// tolerances.
    fn add_columns(&mut self, table: &Table, draft: &mut TableDraft) -> Result<()> {
        let plan = self.plan;
        let dialect = self.survey.engine.dialect();
        let selected = self.column_set(table.select_columns.as_deref())?;
        let dropped = self.column_set(table.drop_columns.as_deref())?;
        let mut custom = self.custom_transforms(table)?;
        let mut thresholds: HashMap<&str, &ColumnThreshold> = HashMap::new();
        for threshold in table.column_thresholds.iter().flatten() {
            thresholds.insert(self.column(&threshold.column_name)?, threshold);
        }

        for (index, column) in plan.columns.iter().enumerate() {
            let name = column.name.as_str();
            let threshold = thresholds.get(name).copied();
            // Lakebridge hashes the columns that are not in the key and have no threshold. Only
            // those can be left out, and only those get its default transform: rows are joined on
            // a key's own values, and a threshold takes the place of the default.
            let is_hashed = !plan.key.contains(&index) && threshold.is_none();
            let is_selected = selected.is_empty() || selected.contains(name);
            if is_hashed && (dropped.contains(name) || !is_selected) {
                draft.ignore.push(name.to_owned());
                continue;
            }
            let mut transforms = match custom.remove(name) {
                Some(transforms) => transforms,
                None if is_hashed => Sides::new(|side| default_transform(column, side, dialect)),
                None => Transforms::default(),
            };
            if let Some(threshold) = threshold {
                let values = transforms
                    .clone()
                    .map(|sql| sql.unwrap_or_else(|| dialect.quoted(name)));
                match add_tolerance(threshold, values, dialect, draft.column(name)) {
                    Some(compared) => transforms = compared.map(Some),
                    None => self.refused.push(format!(
                        "the threshold of {name}, from {} to {}",
                        threshold.lower_bound, threshold.upper_bound
                    )),
                }
            }
            set_transforms(draft, name, &transforms);
        }
        Ok(())
    }

    /// The table's own transformations, translated, by the config's name for their column.
    fn custom_transforms(&mut self, table: &Table) -> Result<HashMap<&'a str, Transforms>> {
        let mut custom = HashMap::new();
        for transformation in table.transformations.iter().flatten() {
            let name = self.column(&transformation.column_name)?;
            let source = self.translate(Side::Source, transformation.source.as_deref());
            let target = self.translate(Side::Target, transformation.target.as_deref());
            custom.insert(name, Sides { source, target });
        }
        Ok(custom)
    }

    /// Writes the threshold's upper bound as `allow_differences`. A percentage becomes a number
    /// of rows, from the source's present count.
    fn add_table_threshold(
        &mut self,
        threshold: &TableThreshold,
        draft: &mut TableDraft,
    ) -> Result<()> {
        let TableThreshold {
            lower_bound,
            upper_bound,
            model,
        } = threshold;
        let in_percent = lower_bound.contains('%') || upper_bound.contains('%');
        let source_rows = if in_percent {
            Some(
                SideRows::read(self.survey.engine, self.plan, Side::Source)?
                    .totals
                    .rows,
            )
        } else {
            None
        };
        if let Ok(upper) = upper_bound.trim_end_matches('%').parse::<u32>()
            && model.eq_ignore_ascii_case("mismatch")
        {
            let allowed = match source_rows {
                // Adding 50 rounds to the nearest row.
                Some(rows) => (u64::from(upper) * rows + 50) / 100,
                None => u64::from(upper),
            };
            draft.set("allow_differences", allowed.to_string());
        } else {
            let what = format!("the table threshold {model} up to {upper_bound}");
            self.refused.push(what);
        }
        let basis = if in_percent {
            " of today's source rows"
        } else {
            ""
        };
        draft.comments.push(format!(
            "Lakebridge passes from {lower_bound} to {upper_bound}{basis} mismatches. \
             allow_differences keeps the upper bound, and counts missing rows too."
        ));
        Ok(())
    }
}

/// Writes one `transform` if both sides have the same, and otherwise one for each side.
fn set_transforms(draft: &mut TableDraft, column: &str, transforms: &Transforms) {
    if transforms.source == transforms.target {
        if let Some(sql) = &transforms.source {
            draft.column(column).set("transform", quoted(sql));
        }
        return;
    }
    for side in Side::BOTH {
        if let Some(sql) = &transforms[side] {
            let key = format!("{side}_transform");
            draft.column(column).set(&key, quoted(sql));
        }
    }
}

/// What Lakebridge does to a column that has no transformation of its own.
///
/// It trims the text of every cell and writes `_null_recon_` for NULL, which can hide a difference
/// only in a text column. It also sorts and joins the elements of an array.
fn default_transform(column: &ColumnPlan, side: Side, dialect: Dialect) -> Option<String> {
    let this_type = &column.fields[side].as_ref()?.layout.value_type;
    let other_type = &column.fields[side.other()].as_ref()?.layout.value_type;
    let name = dialect.quoted(&column.name);
    if matches!((this_type, other_type), (Type::Array(_), Type::Array(_))) {
        return Some(format!(
            "coalesce(array_to_string(list_sort({name}), ','), '')"
        ));
    }
    if this_type.kind() != Kind::Text {
        return None;
    }
    let trimmed = match dialect {
        Dialect::Spark => format!("trim({name})"),
        Dialect::DuckDb => format!("trim({name}, ' ')"),
    };
    if other_type.kind() == Kind::Text {
        Some(format!("coalesce({trimmed}, '_null_recon_')"))
    } else {
        // The other side cannot hold the marker, so this side turns the marker into NULL.
        Some(format!("nullif({trimmed}, '_null_recon_')"))
    }
}
