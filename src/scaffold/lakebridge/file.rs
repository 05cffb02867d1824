//! The format of Lakebridge Reconcile's table config.

use serde::Deserialize;
use serde::de::IgnoredAny;

/// A whole table config, of version 1 or 2.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub version: Option<u8>,
    pub tables: Vec<Table>,
    // Only version 1 has the schemas and catalogs.
    pub source_schema: Option<String>,
    pub target_schema: Option<String>,
    #[serde(rename = "source_catalog")]
    _source_catalog: Option<IgnoredAny>,
    #[serde(rename = "target_catalog")]
    _target_catalog: Option<IgnoredAny>,
}

/// How one pair of tables is compared.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub source_name: String,
    pub target_name: String,
    pub join_columns: Option<Vec<String>>,
    pub select_columns: Option<Vec<String>>,
    pub drop_columns: Option<Vec<String>>,
    pub column_mapping: Option<Vec<Renamed>>,
    pub transformations: Option<Vec<Transformation>>,
    pub column_thresholds: Option<Vec<ColumnThreshold>>,
    pub table_thresholds: Option<Vec<TableThreshold>>,
    pub filters: Option<Filters>,
    pub aggregates: Option<IgnoredAny>,
    pub jdbc_reader_options: Option<IgnoredAny>,
    pub sampling_options: Option<IgnoredAny>,
}

/// A column that has another name in the target.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Renamed {
    pub source_name: String,
    pub target_name: String,
}

/// SQL that takes the place of Lakebridge's default transform of one column.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transformation {
    pub column_name: String,
    pub source: Option<String>,
    pub target: Option<String>,
}

/// How far the source's value minus the target's may be from zero. A bound may end with `%`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ColumnThreshold {
    pub column_name: String,
    pub lower_bound: String,
    pub upper_bound: String,
    #[serde(rename = "type")]
    pub type_name: String,
}

/// How many rows may differ. A bound may end with `%`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableThreshold {
    pub lower_bound: String,
    pub upper_bound: String,
    pub model: String,
}

/// SQL conditions that choose the rows to compare.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filters {
    pub source: Option<String>,
    pub target: Option<String>,
}

/// A table's or column's name without the quotes or brackets of any dialect.
pub fn unquoted(name: &str) -> &str {
    name.trim_matches(['`', '"', '[', ']'])
}
