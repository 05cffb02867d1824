//! The format of MongoDB Relational Migrator's project file, as far as real files of versions 1.2
//! and 1.8 show it.

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::Value as Json;

/// The type of a mapping that makes a document of each row.
pub const NEW_DOCUMENT: &str = "NEW_DOCUMENT";
/// The type of a mapping that puts rows into an array in their parent.
pub const EMBEDDED_ARRAY: &str = "EMBEDDED_DOCUMENT_ARRAY";
/// The type of a mapping that puts one row into its parent.
const EMBEDDED_DOCUMENT: &str = "EMBEDDED_DOCUMENT";

/// The project's settings that are accepted. `keyHandling` is accepted with only one value.
const KNOWN_SETTINGS: [&str; 6] = [
    "viewMode",
    "shouldRecommendSchema",
    "casing",
    "codegen",
    "keyHandling",
    "excludedJsonExportCollections",
];

/// Keys that have no field here. Those that are not known to be harmless are refused, since they
/// may change what is migrated.
type Unknown = IndexMap<String, Json>;

/// The whole file.
#[derive(Deserialize)]
pub struct File {
    pub project: Project,
    /// The source's catalog, as the migrator saw it.
    #[serde(default)]
    pub schema: Json,
}

/// The project, of which only the content matters here.
#[derive(Deserialize)]
pub struct Project {
    pub content: Content,
}

/// The collections and mappings of a project, each by its id.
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

/// A collection of the target.
#[derive(Deserialize)]
pub struct Collection {
    pub name: String,
    #[serde(flatten)]
    unknown: Unknown,
}

/// How mappings are nested, by the id of the parent mapping.
#[derive(Deserialize)]
pub struct Relationships {
    pub mappings: IndexMap<String, Children>,
}

/// The ids of the mappings that are embedded in one mapping.
#[derive(Deserialize)]
pub struct Children {
    pub children: Vec<String>,
}

/// What becomes of the rows of one table, in one place of a collection.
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

/// Where a mapping puts its rows.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    #[serde(rename = "type")]
    pub kind: String,
    /// The dotted path from the parent. It is empty for a document that is merged into its parent.
    #[serde(default)]
    pub embedded_path: String,
    pub foreign_key_name: Option<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

/// A column, and the field of the documents that it becomes.
#[derive(Deserialize)]
pub struct Field {
    pub source: SourceField,
    pub target: TargetField,
    #[serde(flatten)]
    unknown: Unknown,
}

/// The column of a [`Field`].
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

/// The document's side of a [`Field`].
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
    /// Whether the migrator makes the value up, as it does an ObjectId for `_id`.
    pub fn is_generated(&self) -> bool {
        self.source.database_specific_type.as_deref() == Some("NONE")
    }
}

/// A table of the source, as the project names it.
#[derive(Clone, PartialEq)]
pub struct TableName {
    pub database: String,
    pub schema: String,
    pub table: String,
}

/// A foreign key: each column of one table, with the column of another table that it equals.
pub type Link = Vec<(String, String)>;

impl File {
    /// Everything in the project that cannot be carried over, each named once.
    pub fn unsupported_options(&self) -> Vec<String> {
        let content = &self.project.content;
        let mut found: IndexSet<String> = IndexSet::new();
        add_unknown(&mut found, &content.unknown, &["diagrams"]);
        add_unknown(&mut found, &content.settings, &KNOWN_SETTINGS);
        for collection in content.collections.values() {
            add_unknown(&mut found, &collection.unknown, &[]);
        }
        for mapping in content.mappings.values() {
            add_unknown(&mut found, &mapping.unknown, &[]);
            add_unknown(&mut found, &mapping.settings.unknown, &["notes"]);
            for field in mapping.fields.values() {
                // An omitted null and a stored one are both NULL to a table.
                add_unknown(&mut found, &field.target.unknown, &["isNullExcluded"]);
                add_unknown(&mut found, &field.unknown, &[]);
                add_unknown(&mut found, &field.source.unknown, &[]);
            }
        }
        for mapping in content.mappings.values() {
            if !mapping.calculated_fields.is_empty() {
                found.insert("calculatedFields".to_owned());
            }
            let kind = mapping.settings.kind.as_str();
            if ![NEW_DOCUMENT, EMBEDDED_ARRAY, EMBEDDED_DOCUMENT].contains(&kind) {
                found.insert(format!("the mapping type {kind}"));
            }
        }
        if let Some(handling) = content.settings.get("keyHandling")
            && handling.as_str() != Some("GENERATED")
        {
            found.insert(format!("keyHandling {handling}"));
        }
        found.into_iter().collect()
    }

    /// The table that `mapping` reads.
    pub fn table(&self, mapping: &Mapping) -> TableName {
        if let Some(listed) = self.project.content.tables.get(&mapping.table) {
            let part = |key: &str| listed["path"][key].as_str().unwrap_or_default().to_owned();
            return TableName {
                database: part("database"),
                schema: part("schema"),
                table: part("table"),
            };
        }
        let mut parts = mapping.table.rsplitn(3, '.');
        let table = parts.next().unwrap_or_default().to_owned();
        let schema = parts.next().unwrap_or_default().to_owned();
        let database = parts.next().unwrap_or_default().to_owned();
        TableName {
            database,
            schema,
            table,
        }
    }

    /// The foreign keys that the file records from one table to another. With a `name`, only the
    /// key of that name.
    pub fn links(&self, from: &TableName, to: &TableName, name: Option<&str>) -> Vec<Link> {
        let database = &self.schema["full"]["databases"][&from.database];
        let table = &database["schemas"][&from.schema]["tables"][&from.table];
        let Some(columns) = table["columns"].as_object() else {
            return Vec::new();
        };
        // The file records a key on each of its columns, so those are gathered by the key's name.
        let mut links: IndexMap<&str, Link> = IndexMap::new();
        for (column, description) in columns {
            let key = &description["foreignKey"];
            let is_wanted = key["table"] == *to.table
                && (key["schema"] == *to.schema || key["schema"].is_null())
                && name.is_none_or(|name| key["name"] == name);
            if !is_wanted {
                continue;
            }
            let key_name = key["name"].as_str().unwrap_or_default();
            let link = links.entry(key_name).or_default();
            if let Some(referenced) = key["column"].as_str() {
                link.push((column.clone(), referenced.to_owned()));
            }
        }
        links.into_values().collect()
    }
}

fn add_unknown(found: &mut IndexSet<String>, unknown: &Unknown, harmless: &[&str]) {
    for key in unknown.keys() {
        if !harmless.contains(&key.as_str()) {
            found.insert(format!("the option {key}"));
        }
    }
}
