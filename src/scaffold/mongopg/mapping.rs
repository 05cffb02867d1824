//! The format of mongopg-migrate 0.2's `mapping.yaml`.

use indexmap::IndexMap;
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use crate::engine::literal;
use crate::scaffold::syntax::identifier;

/// The whole file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    pub entities: IndexMap<String, Rows>,
    #[serde(default)]
    pub external_entities: Vec<String>,
    #[serde(default)]
    pub external_databases: IndexMap<String, String>,
    #[serde(default)]
    pub excluded_collections: Vec<String>,
}

/// What fills one table: an entity, which has a `source`, or an exploded array, which has a
/// `parent_fk`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rows {
    pub source: Option<String>,
    pub parent_fk: Option<Link>,
    pub target: String,
    pub id_strategy: Ids,
    #[serde(default, deserialize_with = "fields")]
    pub fields: IndexMap<String, Field>,
    #[serde(default)]
    pub explode: IndexMap<String, Rows>,
    #[serde(default)]
    pub junction: IndexMap<String, Junction>,
    #[serde(default)]
    pub unpivot: IndexMap<String, Unpivot>,
    #[serde(default, deserialize_with = "unmapped")]
    pub unmapped: Unmapped,
    pub filter: Option<Filter>,
    /// This sets only the order of loading, which changes no data.
    #[serde(rename = "depends_on")]
    _depends_on: Option<IgnoredAny>,
}

/// Where the ids of a table come from.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ids {
    #[serde(rename = "type")]
    pub strategy: Strategy,
    pub source_field: Option<String>,
    pub target_field: Option<String>,
}

/// How an id is made. All but `Passthrough` make a new one.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    ObjectidToUuid,
    IntSequence,
    Passthrough,
    UuidGenerate,
    Serial,
}

/// What becomes of one field of a document.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub target: String,
    pub transform: Option<String>,
    /// The entity whose `_id` the field holds, and whose new id the column gets.
    pub lookup: Option<String>,
    #[serde(default, deserialize_with = "on_missing")]
    pub on_missing: OnMissing,
}

/// What the migrator does when a lookup finds nothing.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnMissing {
    #[default]
    Error,
    Null,
    SkipRow,
}

/// A foreign key column that the migrator fills.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub target_field: String,
    #[serde(rename = "references")]
    _references: IgnoredAny,
    pub lookup: Option<String>,
}

/// An array of references, which becomes a table of parent and child ids.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Junction {
    pub target: String,
    pub parent_fk: Link,
    pub child_fk: Link,
    #[serde(default)]
    pub on_missing: OnMissing,
}

/// Several fields, each of which becomes a row with a code and a value.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unpivot {
    pub target: String,
    pub parent_fk: Link,
    pub code_column: String,
    pub value_column: String,
    pub items: Vec<Item>,
    pub skip_null: Option<bool>,
}

/// One field of an [`Unpivot`].
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Item {
    pub source_field: String,
    pub code: String,
    pub transform: Option<String>,
}

/// The fields that get no column of their own: they are dropped, or go into one JSON column.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Unmapped {
    pub drop: Vec<String>,
    pub jsonb: Vec<String>,
    pub jsonb_column: Option<String>,
}

/// Only the documents whose `field` has this value are migrated.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub field: String,
    pub equals: Json,
}

impl Rows {
    /// The table's column for its own id.
    pub fn id_column(&self) -> &str {
        self.id_strategy.target_field.as_deref().unwrap_or("id")
    }
}

impl Filter {
    /// The filter as SQL, in which the filtered field is called `column`.
    ///
    /// The migrator leaves out a document that lacks the field. In a config only false sets a row
    /// aside, so NULL is turned into false.
    pub fn condition(&self, column: &str) -> String {
        let value = match &self.equals {
            Json::String(text) => literal(text),
            other => other.to_string(),
        };
        format!("coalesce({} = {value}, false)", identifier(column))
    }
}

/// Reads `fields`, in which each is either just its column's name or a whole [`Field`].
fn fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<String, Field>, D::Error> {
    let written = Option::<IndexMap<String, Json>>::deserialize(deserializer)?;
    let mut fields = IndexMap::new();
    for (name, value) in written.unwrap_or_default() {
        let field = match value {
            Json::String(target) => Field {
                target,
                ..Field::default()
            },
            other => Field::deserialize(other).map_err(D::Error::custom)?,
        };
        fields.insert(name, field);
    }
    Ok(fields)
}

/// Reads `on_missing`. To YAML a bare `null` is no value, but the migrator takes it as the word.
fn on_missing<'de, D: Deserializer<'de>>(deserializer: D) -> Result<OnMissing, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(OnMissing::Null))
}

/// Reads `unmapped`, which may be an empty list when there is nothing in it.
fn unmapped<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Unmapped, D::Error> {
    match Json::deserialize(deserializer)? {
        Json::Array(items) if items.is_empty() => Ok(Unmapped::default()),
        other => Unmapped::deserialize(other).map_err(D::Error::custom),
    }
}
