//! MongoDB Relational Migrator's project file, as far as real files of versions 1.2 and 1.8 show it.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value as Json;

/// Keys that no real file shows. They are refused, since they may change what is migrated.
type Unknown = IndexMap<String, Json>;

#[derive(Deserialize)]
pub struct File {
    pub project: Project,
    #[serde(default)]
    pub schema: Json,
}

#[derive(Deserialize)]
pub struct Project {
    pub content: Content,
}

#[derive(Deserialize)]
pub struct Content {
    #[serde(default)]
    settings: Unknown,
    pub collections: IndexMap<String, Collection>,
    pub mappings: IndexMap<String, Mapping>,
    pub relationships: Relationships,
    /// Version 1.8 names tables here. Version 1.2 writes `database.schema.table` for a table's id.
    #[serde(default)]
    tables: IndexMap<String, Json>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
pub struct Collection {
    pub name: String,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
pub struct Relationships {
    pub mappings: IndexMap<String, Children>,
}

#[derive(Deserialize)]
pub struct Children {
    pub children: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mapping {
    pub settings: Settings,
    pub fields: IndexMap<String, Field>,
    #[serde(default)]
    calculated_fields: Unknown,
    pub collection_id: String,
    table: String,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    #[serde(rename = "type")]
    pub kind: String,
    /// Empty for a document that is merged into its parent.
    #[serde(default)]
    pub embedded_path: String,
    pub foreign_key_name: Option<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
pub struct Field {
    pub source: SourceField,
    pub target: TargetField,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceField {
    pub name: String,
    database_specific_type: Option<String>,
    #[serde(default)]
    pub is_primary_key: bool,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
pub struct TargetField {
    pub name: String,
    pub included: bool,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Field {
    /// The migrator makes it up, as it does an ObjectId for `_id`.
    pub fn is_generated(&self) -> bool {
        self.source.database_specific_type.as_deref() == Some("NONE")
    }
}

#[derive(Clone, PartialEq)]
pub struct TableName {
    pub database: String,
    pub schema: String,
    pub table: String,
}

/// Columns of one table, and the columns of another that they refer to.
pub type Link = Vec<(String, String)>;

pub const NEW: &str = "NEW_DOCUMENT";
pub const ARRAY: &str = "EMBEDDED_DOCUMENT_ARRAY";

impl File {
    pub fn unknown_options(&self) -> Vec<String> {
        let content = &self.project.content;
        let mut found = indexmap::IndexSet::new();
        let mut look = |unknown: &Unknown, harmless: &[&str]| {
            found.extend(
                unknown
                    .keys()
                    .filter(|key| !harmless.contains(&key.as_str()))
                    .map(|key| format!("the option {key}")),
            )
        };
        look(&content.unknown, &["diagrams"]);
        look(
            &content.settings,
            &[
                "viewMode",
                "shouldRecommendSchema",
                "casing",
                "codegen",
                "keyHandling",
                "excludedJsonExportCollections",
            ],
        );
        content
            .collections
            .values()
            .for_each(|collection| look(&collection.unknown, &[]));
        for mapping in content.mappings.values() {
            look(&mapping.unknown, &[]);
            look(&mapping.settings.unknown, &["notes"]);
            for field in mapping.fields.values() {
                // An omitted null and a stored one are both NULL to a table.
                look(&field.target.unknown, &["isNullExcluded"]);
                [&field.unknown, &field.source.unknown]
                    .into_iter()
                    .for_each(|unknown| look(unknown, &[]));
            }
        }
        for mapping in content.mappings.values() {
            found.extend(
                (!mapping.calculated_fields.is_empty()).then(|| "calculatedFields".to_owned()),
            );
            found.extend(
                (![NEW, ARRAY, "EMBEDDED_DOCUMENT"].contains(&mapping.settings.kind.as_str()))
                    .then(|| format!("the mapping type {}", mapping.settings.kind)),
            );
        }
        found.extend(
            content
                .settings
                .get("keyHandling")
                .filter(|handling| *handling != "GENERATED")
                .map(|handling| format!("keyHandling {handling}")),
        );
        found.into_iter().collect()
    }

    pub fn table(&self, mapping: &Mapping) -> TableName {
        let listed = self
            .project
            .content
            .tables
            .get(&mapping.table)
            .map(|table| {
                ["table", "schema", "database"]
                    .map(|part| table["path"][part].as_str().unwrap_or_default())
            });
        let mut parts = mapping.table.rsplitn(3, '.');
        let [table, schema, database] = listed
            .unwrap_or_else(|| std::array::from_fn(|_| parts.next().unwrap_or_default()))
            .map(str::to_owned);
        TableName {
            database,
            schema,
            table,
        }
    }

    /// The foreign keys from one table to another, or only the one named.
    pub fn links(&self, from: &TableName, to: &TableName, name: Option<&str>) -> Vec<Link> {
        let columns = &self.schema["full"]["databases"][&from.database]["schemas"][&from.schema]["tables"]
            [&from.table]["columns"];
        let mut links: IndexMap<&str, Link> = IndexMap::new();
        for (column, key) in columns
            .as_object()
            .into_iter()
            .flatten()
            .map(|(column, about)| (column, &about["foreignKey"]))
        {
            if key["table"] == *to.table
                && (key["schema"] == *to.schema || key["schema"].is_null())
                && name.is_none_or(|name| key["name"] == name)
            {
                links
                    .entry(key["name"].as_str().unwrap_or_default())
                    .or_default()
                    .extend(
                        key["column"]
                            .as_str()
                            .map(|referenced| (column.clone(), referenced.to_owned())),
                    );
            }
        }
        links.into_values().collect()
    }
}
