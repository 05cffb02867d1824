//! mongopg-migrate 0.2's `mapping.yaml`.

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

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

/// An entity, which has a `source`, or an exploded array, which has a `parent_fk`.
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
    /// Only an order of loading.
    #[serde(rename = "depends_on")]
    _depends_on: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ids {
    #[serde(rename = "type")]
    pub strategy: Strategy,
    pub source_field: Option<String>,
    pub target_field: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    ObjectidToUuid,
    IntSequence,
    Passthrough,
    UuidGenerate,
    Serial,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub target: String,
    pub transform: Option<String>,
    pub lookup: Option<String>,
    #[serde(default, deserialize_with = "on_missing")]
    pub on_missing: OnMissing,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnMissing {
    #[default]
    Error,
    Null,
    SkipRow,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub target_field: String,
    #[serde(rename = "references")]
    _references: IgnoredAny,
    pub lookup: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Junction {
    pub target: String,
    pub parent_fk: Link,
    pub child_fk: Link,
    #[serde(default)]
    pub on_missing: OnMissing,
}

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Item {
    pub source_field: String,
    pub code: String,
    pub transform: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Unmapped {
    pub drop: Vec<String>,
    pub jsonb: Vec<String>,
    pub jsonb_column: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub field: String,
    pub equals: Json,
}

/// A field is its target's name, or a table.
fn fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<String, Field>, D::Error> {
    let field = |(name, written): (String, Json)| match written {
        Json::String(target) => Ok((
            name,
            Field {
                target,
                ..Field::default()
            },
        )),
        other => Field::deserialize(other)
            .map(|field| (name, field))
            .map_err(serde::de::Error::custom),
    };
    Option::<IndexMap<String, Json>>::deserialize(deserializer)?
        .unwrap_or_default()
        .into_iter()
        .map(field)
        .collect()
}

/// YAML reads a bare `null` as no value, and the migrator takes that as the word.
fn on_missing<'de, D: Deserializer<'de>>(deserializer: D) -> Result<OnMissing, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(OnMissing::Null))
}

/// An empty list stands for nothing.
fn unmapped<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Unmapped, D::Error> {
    match Json::deserialize(deserializer)? {
        Json::Array(items) if items.is_empty() => Ok(Unmapped::default()),
        other => Unmapped::deserialize(other).map_err(serde::de::Error::custom),
    }
}

/// The steps of a `transform`, which a `|` separates unless it is inside an enum's JSON.
pub fn steps(transform: &str) -> Vec<&str> {
    let (mut steps, mut rest) = (Vec::new(), transform.trim());
    while !rest.is_empty() {
        let json = rest
            .strip_prefix("enum:")
            .map(|json| serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>());
        let inside = json
            .and_then(|mut json| json.next().map(|_| "enum:".len() + json.byte_offset()))
            .unwrap_or(0);
        let (step, after) = rest.split_at(
            rest[inside..]
                .find('|')
                .map_or(rest.len(), |place| inside + place),
        );
        steps.extend(Some(step.trim()).filter(|step| !step.is_empty()));
        rest = after.strip_prefix('|').unwrap_or(after).trim_start();
    }
    steps
}
