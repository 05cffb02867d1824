//! How a mapping's ids, lookups and transforms become the lookups and agreements of a column.

use super::chain::{Chain, Level, field_path};
use super::mapping::{Field, OnMissing, Strategy};
use super::transform::{agreement_term, explicit_steps};
use super::{ID_MAP, Importer};
use crate::engine::literal;
use crate::scaffold::draft::ColumnDraft;
use crate::scaffold::syntax::inline_table;

/// The namespace in which the migrator makes UUIDs of ObjectIds, unless it is told otherwise.
const DEFAULT_NAMESPACE: &str = "1f698f50-5e51-5fee-8985-c4ed74dd9d22";

impl Importer<'_> {
    /// Makes `column` compare the id of the last rows of `chain`, in a table whose own rows are at
    /// `row_level`.
    pub(super) fn map_id(&mut self, chain: &Chain, row_level: usize, column: &mut ColumnDraft) {
        let level = chain.len() - 1;
        let Level { name, rows } = chain[level];
        let field = rows.id_strategy.source_field.as_deref().unwrap_or("_id");
        column.stored.source = Some(field_path(field, level, row_level));
        let strategy = rows.id_strategy.strategy;
        if strategy == Strategy::Passthrough {
            return;
        }
        // The id is a new one, so it has to be traced back to the old.
        if level == 0 && self.has_id_map {
            column.stored.source = Some(field_path("_id", level, row_level));
            look_up_in_id_map(name, column);
        } else if strategy == Strategy::ObjectidToUuid {
            agree_uuid5(column, self.why(chain, "objectid_to_uuid"));
        } else if let Some(old_id) = rows.fields.get(field) {
            let lookup = inline_table([
                ("from", rows.target.as_str()),
                ("match", rows.id_column()),
                ("take", old_id.target.as_str()),
            ]);
            column.set("target_lookup", lookup);
        } else {
            self.refuse(format!(
                "the new ids of {name}, which neither {ID_MAP} nor a column records"
            ));
        }
    }

    /// Carries a field's lookup and transform over to `column`.
    pub(super) fn map_field(&mut self, chain: &Chain, field: &Field, column: &mut ColumnDraft) {
        if let Some(entity) = &field.lookup {
            self.map_lookup(chain, entity, column);
            self.map_on_missing(chain, field, column);
        }
        for step in explicit_steps(field.transform.as_deref()) {
            // No step is carried over beside a lookup.
            if field.lookup.is_none()
                && let Some(term) = agreement_term(step, &field.target)
            {
                let step_name = step.split(':').next().unwrap_or(step);
                column.agree.add(term, self.why(chain, step_name));
            } else {
                self.refuse(format!("the transform {step} of {}", field.target));
            }
        }
    }

    /// Makes `column`, which holds new ids of `entity`, comparable with the documents' old ones.
    fn map_lookup(&mut self, chain: &Chain, entity: &str, column: &mut ColumnDraft) {
        let mapping = self.mapping;
        let rows = mapping.entities.get(entity);
        let is_known =
            rows.is_some() || mapping.external_entities.iter().any(|name| name == entity);
        // The field holds an `_id`, so the entity's strategy helps only if it starts from `_id`.
        let strategy = match rows {
            Some(rows) if rows.id_strategy.source_field.as_deref() == Some("_id") => {
                Some(rows.id_strategy.strategy)
            }
            _ => None,
        };
        match strategy {
            Some(Strategy::Passthrough) => {}
            _ if self.has_id_map && is_known => look_up_in_id_map(entity, column),
            Some(Strategy::ObjectidToUuid) => agree_uuid5(column, self.why(chain, "lookup")),
            _ => self.refuse(format!(
                "the lookup of {entity}, whose ids {ID_MAP} does not record"
            )),
        }
    }

    /// Agrees to what the migrator does when a field refers to a document that is not there.
    pub(super) fn map_on_missing(
        &mut self,
        chain: &Chain,
        field: &Field,
        column: &mut ColumnDraft,
    ) {
        let (term, choice) = match field.on_missing {
            OnMissing::Error => return,
            OnMissing::Null => ("dangling_is_null = true", "on_missing: null"),
            OnMissing::SkipRow => ("dangling_is_dropped = true", "on_missing: skip_row"),
        };
        let mapping = self.mapping;
        if let Some(name) = &field.lookup
            && let Some(entity) = mapping.entities.get(name)
            && let Some(collection) = &entity.source
        {
            let condition = entity
                .filter
                .as_ref()
                .map(|filter| filter.condition(&filter.field));
            let mut references = vec![("from", collection.as_str()), ("match", "_id")];
            if let Some(condition) = &condition {
                references.push(("where", condition.as_str()));
            }
            column.set("references", inline_table(references));
            column.agree.add(term, self.why(chain, choice));
        } else {
            self.refuse(format!(
                "{choice} on {}, whose entity is not in this file",
                field.target
            ));
        }
    }
}

fn agree_uuid5(column: &mut ColumnDraft, why: String) {
    let term = format!("uuid5 = \"{DEFAULT_NAMESPACE}\"");
    column.agree.add(term, why);
}

/// Makes the target's new ids of `entity` be read as the old ids that [`ID_MAP`] has for them.
fn look_up_in_id_map(entity: &str, column: &mut ColumnDraft) {
    let condition = format!("entity = {}", literal(entity));
    let lookup = inline_table([
        ("from", ID_MAP),
        ("match", "target_id"),
        ("take", "source_id"),
        ("where", condition.as_str()),
    ]);
    column.set("target_lookup", lookup);
}
