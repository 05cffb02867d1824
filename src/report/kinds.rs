//! The report of `testpack kinds`.

use serde::Serialize;

use super::{Block, Page, Report, Test};
use crate::kinds::catalogue;

/// A kind of case, as the report lists it.
#[derive(Serialize)]
struct ListedKind {
    name: &'static str,
    family: &'static str,
    /// Whether it is a correct variant or an edge of the agreement, and not an error.
    variant: bool,
    /// How it arises in a migration.
    arises: &'static str,
}

/// Every kind of case that can be generated, in order of family.
#[derive(Serialize)]
pub struct Catalogue {
    /// The version of the JSON output.
    format: u32,
    kinds: Vec<ListedKind>,
}

impl Default for Catalogue {
    fn default() -> Self {
        let mut kinds: Vec<_> = catalogue().collect();
        kinds.sort_by_key(|kind| kind.family as u8);
        let listed = kinds.into_iter().map(|kind| ListedKind {
            name: kind.name,
            family: kind.family.name(),
            variant: kind.variant,
            arises: kind.arises,
        });
        Catalogue {
            format: 1,
            kinds: listed.collect(),
        }
    }
}

impl Report for Catalogue {
    fn page(&self) -> Page {
        let (variants, errors): (Vec<_>, Vec<_>) = self.kinds.iter().partition(|kind| kind.variant);
        Page(vec![
            Block::Paragraph(format!("{} kinds of error:", errors.len())),
            kind_table(&errors),
            Block::Paragraph(format!(
                "{} kinds of correct variant and edge:",
                variants.len()
            )),
            kind_table(&variants),
        ])
    }

    fn tests(&self) -> Vec<Test> {
        Vec::new()
    }
}

fn kind_table(kinds: &[&ListedKind]) -> Block {
    let rows = kinds
        .iter()
        .map(|kind| [kind.name, kind.family, kind.arises].map(String::from));
    Block::table(["kind", "for", "how it arises"], rows)
}
