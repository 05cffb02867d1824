//! A config from mongopg-migrate's mapping. Its explicit choices become agreements. Its casts do not, so what they lose shows.

mod mapping;

use serde_json::Value as Json;

use super::Survey;
use super::draft::{ColumnDraft, Draft, TableDraft, identifier, inline, list};
use crate::base::{Error, Result, Side, TextFile};
use crate::config::section::quoted;
use crate::connect::Content;
use crate::connect::documents::{Path, Route, spell_name};
use crate::engine::literal;
use mapping::{Field, Link, Mapping, OnMissing, Rows, Strategy, steps};

const ID_MAP: &str = "_mongopg.id_map";
/// The migrator's default namespace.
const NAMESPACE: &str = "1f698f50-5e51-5fee-8985-c4ed74dd9d22";

struct Importer<'a> {
    survey: &'a Survey<'a>,
    mapping: &'a Mapping,
    /// The mapping file's name, for each `why`.
    file: String,
    has_id_map: bool,
    draft: Draft,
}

/// An entity, and the exploded arrays down to some rows: each with its field.
type Chain<'a> = [(&'a str, &'a Rows)];

pub fn draft(survey: &Survey, file: &TextFile) -> Result<Draft> {
    let mapping: Mapping = super::read(file)?;
    let name = std::path::Path::new(&file.name)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let mut importer = Importer {
        survey,
        mapping: &mapping,
        has_id_map: survey.find(Side::Target, ID_MAP)?.is_some(),
        file: name,
        draft: Draft::default(),
    };
    let draft = &mut importer.draft;
    draft.comments.push(format!("Imported from mongopg-migrate's {}. Its casts and truncations are not agreed, so whatever they lose is a finding.", importer.file));
    draft.refused.extend(
        mapping
            .external_databases
            .keys()
            .map(|entity| format!("external_databases, for {entity}")),
    );
    if !mapping.excluded_collections.is_empty() {
        draft.lines.push(format!(
            "unchecked = {{ tables = {}, why = {} }}",
            list(&mapping.excluded_collections),
            quoted(&format!("{}: excluded_collections", importer.file))
        ));
    }
    for (name, entity) in &mapping.entities {
        importer.rows(&[(name, entity)])?;
    }
    importer
        .draft
        .lines
        .push("every_source_table = true".to_owned());
    Ok(importer.draft)
}

/// `field` of the element at `level` of `chain`, as a path from an element at `from`.
fn path(field: &str, level: usize, from: usize) -> String {
    let field = field
        .split('.')
        .map(spell_name)
        .collect::<Vec<_>>()
        .join(".");
    match from - level {
        0 => field,
        _ if level == 0 => format!("$.{field}"),
        up => "^.".repeat(up) + &field,
    }
}

fn each(chain: &Chain, last: Option<&str>) -> String {
    chain[1..]
        .iter()
        .map(|(field, _)| *field)
        .chain(last)
        .map(|field| spell_name(field) + "[]")
        .collect::<Vec<_>>()
        .join(".")
}

/// The migrator leaves out a document that lacks the field, and only false sets a row aside.
fn condition(name: &str, equals: &Json) -> String {
    format!(
        "coalesce({} = {}, false)",
        identifier(name),
        equals.as_str().map_or(equals.to_string(), literal)
    )
}

impl Importer<'_> {
    fn why(&self, chain: &Chain, choice: &str) -> String {
        format!(
            "{}, {}: {choice}",
            self.file,
            chain
                .iter()
                .map(|(name, _)| *name)
                .collect::<Vec<_>>()
                .join(".")
        )
    }

    /// A table whose rows are at `level`, with what makes the migrator leave out a whole document or element above them.
    fn table(&mut self, chain: &Chain, target: &str, level: usize) -> Result<TableDraft> {
        let collection = chain[0]
            .1
            .source
            .as_ref()
            .ok_or_else(|| Error::new(format!("the entity {} has no source", chain[0].0)))?;
        if self
            .draft
            .tables
            .values()
            .any(|table| table.stored.target.as_deref() == Some(target))
        {
            self.draft
                .refused
                .push(format!("several mappings into the one table {target}"));
        }
        let mut table = TableDraft {
            ignores_additions: true,
            key: Some(Vec::new()),
            ..TableDraft::between(collection, target)
        };
        if let Some(filter) = &chain[0].1.filter {
            let (name, why) = (
                format!("filter_{}", filter.field.replace('.', "_")),
                self.why(&chain[..1], "filter"),
            );
            table.column(&name).stored.source = Some(path(&filter.field, 0, level));
            table.column(&name).agree.add("unchecked = true", &why);
            table.agree.add(
                format!("where = {}", quoted(&condition(&name, &filter.equals))),
                why,
            );
        }
        for (above, (_, rows)) in chain.iter().enumerate().take(level) {
            for (source, field) in rows
                .fields
                .iter()
                .filter(|(_, field)| field.on_missing == OnMissing::SkipRow)
            {
                let column = table.column(&format!("parent_{}", field.target));
                column.stored.source = Some(path(source, above, level));
                column.agree.add(
                    "unchecked = true",
                    self.why(&chain[..=above], "on_missing: skip_row"),
                );
                self.on_missing(&chain[..=above], field, column);
            }
        }
        Ok(table)
    }

    /// Makes `column` hold the id of the last rows of `chain`, from an element at `from`.
    fn id(&mut self, chain: &Chain, from: usize, column: &mut ColumnDraft) {
        let (level, (name, rows)) = (chain.len() - 1, chain[chain.len() - 1]);
        let field = rows.id_strategy.source_field.as_deref().unwrap_or("_id");
        column.stored.source = Some(path(field, level, from));
        match rows.id_strategy.strategy {
            Strategy::Passthrough => {}
            _ if level == 0 && self.has_id_map => {
                column.stored.source = Some(path("_id", level, from));
                through_id_map(name, column);
            }
            Strategy::ObjectidToUuid => column.agree.add(
                format!("uuid5 = \"{NAMESPACE}\""),
                self.why(chain, "objectid_to_uuid"),
            ),
            _ => match rows.fields.get(field) {
                Some(kept) => {
                    _ = column.entries.insert(
                        "target_lookup".to_owned(),
                        inline([
                            ("from", rows.target.as_str()),
                            ("match", id_column(rows)),
                            ("take", kept.target.as_str()),
                        ]),
                    )
                }
                None => self.draft.refused.push(format!(
                    "the new ids of {name}, which neither {ID_MAP} nor a column records"
                )),
            },
        }
    }

    fn child(
        &mut self,
        parents: &Chain,
        target: &str,
        link: &Link,
        each: String,
    ) -> Result<TableDraft> {
        let mut table = self.table(parents, target, parents.len())?;
        table
            .entries
            .extend((!each.is_empty()).then(|| ("source_each".to_owned(), quoted(&each))));
        self.id(parents, parents.len(), table.column(&link.target_field));
        Ok(table)
    }

    fn rows(&mut self, chain: &Chain) -> Result<()> {
        let (level, (name, rows)) = (chain.len() - 1, chain[chain.len() - 1]);
        let mut table = match &rows.parent_fk {
            Some(link) if level > 0 => {
                self.child(&chain[..level], &rows.target, link, each(chain, None))?
            }
            _ if level > 0 => return Err(Error::new(format!("{name} has no parent_fk"))),
            _ => self.table(chain, &rows.target, 0)?,
        };
        // The migrator leaves the id of an element with no children to the column's default.
        if level == 0 || !rows.explode.is_empty() {
            self.id(chain, level, table.column(id_column(rows)));
            table.key = Some(vec![id_column(rows).to_owned()]);
        }
        for (source, field) in &rows.fields {
            table.column(&field.target).stored.source = Some(path(source, level, level));
            self.field(chain, field, table.column(&field.target));
        }
        for (source, jsonb) in rows
            .unmapped
            .jsonb
            .iter()
            .zip(rows.unmapped.jsonb_column.iter().cycle())
        {
            let column = table.column(&table.free_name(&format!("{jsonb}_{source}")));
            (column.stored.source, column.stored.target) = (
                Some(path(source, level, level)),
                Some(format!("{}.{}", spell_name(jsonb), spell_name(source))),
            );
        }
        // The documents' own ids are given up too where the table's come from another field.
        let given_up = (level == 0
            && !table
                .columns
                .values()
                .any(|column| column.stored.source.as_deref() == Some("_id")))
        .then(|| "_id".to_owned());
        for source in rows
            .unmapped
            .drop
            .iter()
            .chain(&given_up)
            .filter(|source| self.exists(chain, source))
        {
            let column = table.column(&table.free_name(&format!("dropped_{source}")));
            column.stored.source = Some(path(source, level, level));
            column.agree.add(
                "unchecked = true",
                self.why(
                    chain,
                    if rows.unmapped.drop.contains(source) {
                        "drop"
                    } else {
                        "id_strategy"
                    },
                ),
            );
        }
        self.draft.add(&rows.target, table);
        self.junctions_and_unpivots(chain)?;
        rows.explode
            .iter()
            .try_for_each(|(field, child)| self.rows(&[chain, &[(field.as_str(), child)]].concat()))
    }

    fn junctions_and_unpivots(&mut self, chain: &Chain) -> Result<()> {
        let rows = chain[chain.len() - 1].1;
        for (source, junction) in &rows.junction {
            let mut table = self.child(
                chain,
                &junction.target,
                &junction.parent_fk,
                each(chain, Some(source)),
            )?;
            let Link {
                target_field,
                lookup,
                ..
            } = &junction.child_fk;
            table.column(target_field).stored.source = Some("@".to_owned());
            self.field(
                chain,
                &Field {
                    target: target_field.clone(),
                    transform: None,
                    lookup: lookup.clone(),
                    on_missing: junction.on_missing,
                },
                table.column(target_field),
            );
            self.draft.add(&junction.target, table);
        }
        for (name, unpivot) in &rows.unpivot {
            let mut table =
                self.child(chain, &unpivot.target, &unpivot.parent_fk, String::new())?;
            let paths: Vec<String> = unpivot
                .items
                .iter()
                .map(|item| path(&item.source_field, 0, 0))
                .collect();
            let fields = inline(
                unpivot
                    .items
                    .iter()
                    .zip(&paths)
                    .map(|(item, path)| (item.code.as_str(), path.as_str())),
            );
            table.entries.insert(
                "source_unpivot".to_owned(),
                format!(
                    "{{ fields = {fields}{} }}",
                    if unpivot.skip_null == Some(false) {
                        ", nulls = true"
                    } else {
                        ""
                    }
                ),
            );
            table.column(&unpivot.code_column).stored.source = Some("name".to_owned());
            table.column(&unpivot.value_column).stored.source = Some("value".to_owned());
            table.key = Some(vec![
                unpivot.parent_fk.target_field.clone(),
                unpivot.code_column.clone(),
            ]);
            let chosen = |item: &mapping::Item| {
                steps(item.transform.as_deref().unwrap_or_default())
                    .into_iter()
                    .filter(|step| !is_cast(step))
                    .collect::<Vec<_>>()
                    .join("|")
            };
            match &Vec::from_iter(std::collections::BTreeSet::from_iter(
                unpivot.items.iter().map(chosen),
            ))[..]
            {
                [shared] => self.field(
                    chain,
                    &Field {
                        target: unpivot.value_column.clone(),
                        transform: Some(shared.clone()),
                        ..Field::default()
                    },
                    table.column(&unpivot.value_column),
                ),
                _ => self.draft.refused.push(format!(
                    "the unpivot {name}, whose items have different transforms"
                )),
            }
            self.draft.add(&unpivot.target, table);
        }
        Ok(())
    }

    fn field(&mut self, chain: &Chain, field: &Field, column: &mut ColumnDraft) {
        if let Some(entity) = &field.lookup {
            match self
                .mapping
                .entities
                .get(entity)
                .map(|rows| &rows.id_strategy)
                .filter(|ids| ids.source_field.as_deref() == Some("_id"))
                .map(|ids| ids.strategy)
            {
                Some(Strategy::Passthrough) => {}
                _ if self.has_id_map
                    && (self.mapping.entities.contains_key(entity)
                        || self.mapping.external_entities.contains(entity)) =>
                {
                    through_id_map(entity, column)
                }
                Some(Strategy::ObjectidToUuid) => column.agree.add(
                    format!("uuid5 = \"{NAMESPACE}\""),
                    self.why(chain, "lookup"),
                ),
                _ => self.draft.refused.push(format!(
                    "the lookup of {entity}, whose ids {ID_MAP} does not record"
                )),
            }
            self.on_missing(chain, field, column);
        }
        for step in steps(field.transform.as_deref().unwrap_or_default())
            .into_iter()
            .filter(|step| !is_cast(step))
        {
            let term = match step.split_once(':').unwrap_or((step, "")) {
                _ if field.lookup.is_some() => None,
                ("default", default) => Some(format!("null_is = {}", quoted(default))),
                ("trim", "") => Some("trim = true".to_owned()),
                ("split", mark) => Some(format!(
                    "convert = {}",
                    quoted(&format!(
                        "string_split({}, {})",
                        identifier(&field.target),
                        literal(mark)
                    ))
                )),
                ("enum", json) => enum_map(json).map(|map| format!("map = {map}")),
                _ => None,
            };
            match term {
                Some(term) => column.agree.add(
                    term,
                    self.why(chain, step.split(':').next().unwrap_or(step)),
                ),
                None => self
                    .draft
                    .refused
                    .push(format!("the transform {step} of {}", field.target)),
            }
        }
    }

    fn on_missing(&mut self, chain: &Chain, field: &Field, column: &mut ColumnDraft) {
        let (term, word) = match field.on_missing {
            OnMissing::Error => return,
            OnMissing::Null => ("dangling_is_null = true", "on_missing: null"),
            OnMissing::SkipRow => ("dangling_is_dropped = true", "on_missing: skip_row"),
        };
        let entity = field
            .lookup
            .as_ref()
            .and_then(|entity| self.mapping.entities.get(entity));
        let Some((entity, from)) =
            entity.and_then(|entity| Some((entity, entity.source.as_ref()?)))
        else {
            return self.draft.refused.push(format!(
                "{word} on {}, whose entity is not in this file",
                field.target
            ));
        };
        let filter = entity
            .filter
            .as_ref()
            .map(|filter| condition(&filter.field, &filter.equals));
        column.entries.insert(
            "references".to_owned(),
            inline(
                [("from", from.as_str()), ("match", "_id")]
                    .into_iter()
                    .chain(filter.as_deref().map(|filter| ("where", filter))),
            ),
        );
        column.agree.add(term, self.why(chain, word));
    }

    /// A dropped field that no document has needs no agreement. If the collection cannot be read, planning says so.
    fn exists(&self, chain: &Chain, field: &str) -> bool {
        let found = || {
            let table = self
                .survey
                .find(Side::Source, chain[0].1.source.as_ref()?)
                .ok()??;
            let Content::Documents(collection) = &table.content else {
                return None;
            };
            let each = if chain.len() == 1 {
                Route::default()
            } else {
                Route::parse_each(&each(chain, None)).ok()?
            };
            collection
                .documents()
                .ok()?
                .shape
                .at(&Path::parse(&path(field, 0, 0), &each).ok()?.route(&each))
                .map(drop)
        };
        found().is_some()
    }
}

fn id_column(rows: &Rows) -> &str {
    rows.id_strategy.target_field.as_deref().unwrap_or("id")
}

fn through_id_map(entity: &str, column: &mut ColumnDraft) {
    let filter = format!("entity = {}", literal(entity));
    column.entries.insert(
        "target_lookup".to_owned(),
        inline([
            ("from", ID_MAP),
            ("match", "target_id"),
            ("take", "source_id"),
            ("where", &filter),
        ]),
    );
}

fn is_cast(step: &str) -> bool {
    [
        "cast_timestamptz",
        "cast_int",
        "cast_float",
        "cast_text",
        "cast_bool",
    ]
    .contains(&step)
        || step.starts_with("truncate:")
        || step.starts_with("json_extract:")
}

/// `None` if it has a `*`, which would agree to losing values that nobody has listed, or maps to null.
fn enum_map(json: &str) -> Option<String> {
    let map: indexmap::IndexMap<String, Json> = serde_json::from_str(json).ok()?;
    let entry = |(from, to): (String, Json)| {
        (from != "*" && !to.is_null())
            .then(|| (from, to.as_str().map_or(to.to_string(), str::to_owned)))
    };
    let entries: Vec<(String, String)> = map.into_iter().map(entry).collect::<Option<_>>()?;
    Some(inline(
        entries
            .iter()
            .map(|(from, to)| (from.as_str(), to.as_str())),
    ))
}
