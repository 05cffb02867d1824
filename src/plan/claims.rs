//! The parts of each collection that the config assigns to a table in so many words.
//!
//! They are gathered before any columns are paired, so that pairing by name can leave out what
//! another table compares. With `source_each = "items[]"` in one section, for example, the table of
//! the documents themselves needs no column `items`.

use std::collections::HashMap;

use super::schema::{Candidate, SideSchema};
use crate::base::{Result, Side, Sides};
use crate::config::TableConfig;
use crate::connect::Input;
use crate::connect::documents::Route;

/// A side, and the identity of a collection on it.
pub(super) type CollectionId = (Side, String);

pub(super) fn collection_id(input: &Input, side: Side) -> CollectionId {
    (side, input.table.identity.clone())
}

/// What the config's tables claim of each collection.
#[derive(Default)]
pub(super) struct Claims {
    by_collection: HashMap<CollectionId, CollectionClaims>,
}

/// What the config's tables claim of one collection.
#[derive(Default)]
struct CollectionClaims {
    /// The `each` of every table that explodes an array, which is to make a row of each element.
    exploded: Vec<Route>,
    paths: Vec<ClaimedPath>,
}

/// A path that a table of elements names or unpivots. It may lie above the elements, as `$._id`
/// does.
struct ClaimedPath {
    /// The `each` of the table that claims the path.
    each: Route,
    route: Route,
}

impl Claims {
    pub fn gather(opened: &[(&TableConfig, Sides<SideSchema>)]) -> Result<Claims> {
        let mut claims = Claims::default();
        for (section, schemas) in opened {
            for side in Side::BOTH {
                claims.add(section, &schemas[side], side)?;
            }
        }
        Ok(claims)
    }

    fn add(&mut self, section: &TableConfig, schema: &SideSchema, side: Side) -> Result<()> {
        let Some(nested) = &schema.input.nested else {
            return Ok(());
        };
        let each = &nested.each;
        let id = collection_id(&schema.input, side);
        let claims = self.by_collection.entry(id).or_default();
        for route in &nested.unpivoted {
            claims.paths.push(ClaimedPath {
                each: each.clone(),
                route: route.clone(),
            });
        }
        if each.levels() == 0 {
            return Ok(());
        }
        claims.exploded.push(each.clone());
        for column in &section.columns {
            if let Some(name) = &column.stored[side]
                && let Some(candidate) = schema.find(name)?
                && let Some(path) = candidate.origin.path()
            {
                claims.paths.push(ClaimedPath {
                    each: each.clone(),
                    route: path.route(each),
                });
            }
        }
        Ok(())
    }

    /// Whether the candidate is an array that some table explodes, or is on the way to one.
    pub fn is_exploded(&self, schema: &SideSchema, side: Side, candidate: &Candidate) -> bool {
        if let Some(path) = candidate.origin.path()
            && let Some(claims) = self.by_collection.get(&collection_id(&schema.input, side))
        {
            let route = path.route(&schema.each());
            return claims.exploded.iter().any(|each| each.starts_with(&route));
        }
        false
    }

    /// Whether another table compares the candidate, or its elements.
    pub fn is_compared_elsewhere(
        &self,
        schema: &SideSchema,
        side: Side,
        candidate: &Candidate,
    ) -> bool {
        if self.is_exploded(schema, side, candidate) {
            return true;
        }
        if let Some(path) = candidate.origin.path()
            && let Some(claims) = self.by_collection.get(&collection_id(&schema.input, side))
        {
            let each = schema.each();
            let route = path.route(&each);
            return claims
                .paths
                .iter()
                .any(|claimed| claimed.each != each && route.starts_with(&claimed.route));
        }
        false
    }
}
