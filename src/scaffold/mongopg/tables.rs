//! A section for each table that a mapping fills: from an entity, an exploded array, a junction or
//! an unpivot.

use std::collections::BTreeSet;

use super::Importer;
use super::chain::{Chain, Level, each_path, field_path};
use super::mapping::{Field, Junction, Link, OnMissing, Unpivot};
use super::transform::explicit_steps;
use crate::base::{Error, Result, Side};
use crate::config::section::quoted;
use crate::connect::Content;
use crate::connect::documents::{Path, Route, spell_name};
use crate::scaffold::draft::TableDraft;
use crate::scaffold::syntax::inline_table;

impl Importer<'_> {
    /// Adds the section for the last rows of `chain`, and then those for all that is inside them.
    pub(super) fn add_rows(&mut self, chain: &Chain) -> Result<()> {
        let level = chain.len() - 1;
        let Level { name, rows } = chain[level];
        let mut table = if level == 0 {
            self.new_table(chain, &rows.target, 0)?
        } else if let Some(link) = &rows.parent_fk {
            self.new_child_table(&chain[..level], &rows.target, link, &each_path(chain, None))?
        } else {
            return Err(Error::new(format!("{name} has no parent_fk")));
        };
        // The migrator leaves the id of an element with no children to the column's default.
        if level == 0 || !rows.explode.is_empty() {
            self.map_id(chain, level, table.column(rows.id_column()));
            table.key = Some(vec![rows.id_column().to_owned()]);
        }
        for (source, field) in &rows.fields {
            let column = table.column(&field.target);
            column.stored.source = Some(field_path(source, level, level));
            self.map_field(chain, field, column);
        }
        if let Some(jsonb) = &rows.unmapped.jsonb_column {
            for source in &rows.unmapped.jsonb {
                let column = table.new_column(&format!("{jsonb}_{source}"));
                column.stored.source = Some(field_path(source, level, level));
                column.stored.target =
                    Some(format!("{}.{}", spell_name(jsonb), spell_name(source)));
            }
        }
        self.agree_dropped_fields(chain, &mut table);
        self.draft.add(&rows.target, table);

        for (field, junction) in &rows.junction {
            self.add_junction(chain, field, junction)?;
        }
        for (name, unpivot) in &rows.unpivot {
            self.add_unpivot(chain, name, unpivot)?;
        }
        for (name, rows) in &rows.explode {
            let mut deeper = chain.to_vec();
            deeper.push(Level { name, rows });
            self.add_rows(&deeper)?;
        }
        Ok(())
    }

    /// Adds the section for an array of references, `field`, which became a table of pairs.
    fn add_junction(&mut self, chain: &Chain, field: &str, junction: &Junction) -> Result<()> {
        let each = each_path(chain, Some(field));
        let mut table =
            self.new_child_table(chain, &junction.target, &junction.parent_fk, &each)?;
        let element = Field {
            target: junction.child_fk.target_field.clone(),
            transform: None,
            lookup: junction.child_fk.lookup.clone(),
            on_missing: junction.on_missing,
        };
        let column = table.column(&element.target);
        column.stored.source = Some("@".to_owned());
        self.map_field(chain, &element, column);
        self.draft.add(&junction.target, table);
        Ok(())
    }

    /// Adds the section for several fields that each became a row with a code and a value.
    fn add_unpivot(&mut self, chain: &Chain, name: &str, unpivot: &Unpivot) -> Result<()> {
        let mut table = self.new_child_table(chain, &unpivot.target, &unpivot.parent_fk, "")?;
        table.set("source_unpivot", source_unpivot(unpivot));
        table.column(&unpivot.code_column).stored.source = Some("name".to_owned());
        table.column(&unpivot.value_column).stored.source = Some("value".to_owned());
        table.key = Some(vec![
            unpivot.parent_fk.target_field.clone(),
            unpivot.code_column.clone(),
        ]);
        // All values share one column, and so one agreement.
        let mut transforms: BTreeSet<String> = unpivot
            .items
            .iter()
            .map(|item| explicit_steps(item.transform.as_deref()).join("|"))
            .collect();
        if transforms.len() == 1 {
            let value = Field {
                target: unpivot.value_column.clone(),
                transform: transforms.pop_first(),
                ..Field::default()
            };
            self.map_field(chain, &value, table.column(&unpivot.value_column));
        } else {
            self.refuse(format!(
                "the unpivot {name}, whose items have different transforms"
            ));
        }
        self.draft.add(&unpivot.target, table);
        Ok(())
    }

    /// Starts a section whose rows are at `row_level`.
    ///
    /// It agrees to whatever makes the migrator leave out a whole document or element above those
    /// rows, because the rows go with it.
    fn new_table(&mut self, chain: &Chain, target: &str, row_level: usize) -> Result<TableDraft> {
        let entity = chain[0];
        let Some(collection) = &entity.rows.source else {
            return Err(Error::new(format!(
                "the entity {} has no source",
                entity.name
            )));
        };
        if !self.targets.insert(target.to_owned()) {
            self.refuse(format!("several mappings into the one table {target}"));
        }
        let mut table = TableDraft {
            ignores_additions: true,
            key: Some(Vec::new()),
            ..TableDraft::between(collection, target)
        };
        if let Some(filter) = &entity.rows.filter {
            // The filtered field gets a column only so that the `where` can name it.
            let name = format!("filter_{}", filter.field.replace('.', "_"));
            let why = self.why(&chain[..1], "filter");
            let column = table.column(&name);
            column.stored.source = Some(field_path(&filter.field, 0, row_level));
            column.agree.add("unchecked = true", &why);
            let term = format!("where = {}", quoted(&filter.condition(&name)));
            table.agree.add(term, why);
        }
        for (level, parent) in chain.iter().enumerate().take(row_level) {
            let parent_chain = &chain[..=level];
            for (source, field) in &parent.rows.fields {
                if field.on_missing != OnMissing::SkipRow {
                    continue;
                }
                let column = table.column(&format!("parent_{}", field.target));
                column.stored.source = Some(field_path(source, level, row_level));
                let why = self.why(parent_chain, "on_missing: skip_row");
                column.agree.add("unchecked = true", why);
                self.map_on_missing(parent_chain, field, column);
            }
        }
        Ok(table)
    }

    /// Starts a section whose rows belong to the last rows of `parents`, with the column that
    /// `link` ties them by. `each` is empty if the rows are not the elements of an array.
    fn new_child_table(
        &mut self,
        parents: &Chain,
        target: &str,
        link: &Link,
        each: &str,
    ) -> Result<TableDraft> {
        let row_level = parents.len();
        let mut table = self.new_table(parents, target, row_level)?;
        if !each.is_empty() {
            table.set("source_each", quoted(each));
        }
        self.map_id(parents, row_level, table.column(&link.target_field));
        Ok(table)
    }

    /// Agrees that the fields which the mapping gives up are not compared.
    fn agree_dropped_fields(&self, chain: &Chain, table: &mut TableDraft) {
        let level = chain.len() - 1;
        let listed = &chain[level].rows.unmapped.drop;
        let mut dropped = listed.clone();
        // The documents' own ids are given up too, where the table's ids come from another field.
        let compares_id = table
            .columns
            .values()
            .any(|column| column.stored.source.as_deref() == Some("_id"));
        if level == 0 && !compares_id {
            dropped.push("_id".to_owned());
        }
        for source in &dropped {
            // A dropped field that no document has needs no agreement.
            if !self.field_exists(chain, source) {
                continue;
            }
            let choice = if listed.contains(source) {
                "drop"
            } else {
                "id_strategy"
            };
            let column = table.new_column(&format!("dropped_{source}"));
            column.stored.source = Some(field_path(source, level, level));
            column
                .agree
                .add("unchecked = true", self.why(chain, choice));
        }
    }

    /// Whether any of the last rows of `chain` has `field`. A collection that cannot be read gives
    /// false here, and planning reports it later.
    fn field_exists(&self, chain: &Chain, field: &str) -> bool {
        if let Some(name) = &chain[0].rows.source
            && let Ok(Some(table)) = self.survey.find(Side::Source, name)
            && let Content::Documents(collection) = &table.content
            && let Ok(route) = route_to_field(chain, field)
            && let Ok(documents) = collection.documents()
        {
            return documents.shape.at(&route).is_some();
        }
        false
    }
}

/// The route from a document to `field` of the last rows of `chain`.
fn route_to_field(chain: &Chain, field: &str) -> Result<Route> {
    let each = if chain.len() == 1 {
        Route::default()
    } else {
        Route::parse_each(&each_path(chain, None))?
    };
    let path = Path::parse(&field_path(field, 0, 0), &each)?;
    Ok(path.route(&each))
}

/// The value of `source_unpivot`, as TOML.
fn source_unpivot(unpivot: &Unpivot) -> String {
    let paths: Vec<String> = unpivot
        .items
        .iter()
        .map(|item| field_path(&item.source_field, 0, 0))
        .collect();
    let codes = unpivot.items.iter().map(|item| item.code.as_str());
    let fields = inline_table(codes.zip(paths.iter().map(String::as_str)));
    if unpivot.skip_null == Some(false) {
        format!("{{ fields = {fields}, nulls = true }}")
    } else {
        format!("{{ fields = {fields} }}")
    }
}
