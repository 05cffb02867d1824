//! The report of `testpack kinds`.

use serde::Serialize;

use super::{Block, Page, Report, Test};
use crate::testpack::kinds::catalogue;

#[derive(Serialize)]
struct Listed {
    name: &'static str,
    family: &'static str,
    variant: bool,
    arises: &'static str,
}

#[derive(Serialize)]
pub struct Catalogue {
    format: u32,
    kinds: Vec<Listed>,
}

impl Default for Catalogue {
    fn default() -> Self {
        let mut kinds: Vec<_> = catalogue().collect();
        kinds.sort_by_key(|kind| kind.family as u8);
        let listed = |kind: &crate::testpack::kinds::Kind| Listed {
            name: kind.name,
            family: kind.family.name(),
            variant: kind.variant,
            arises: kind.arises,
        };
        Catalogue {
            format: 1,
            kinds: kinds.into_iter().map(listed).collect(),
        }
    }
}

impl Report for Catalogue {
    fn page(&self) -> Page {
        let section = |variant: bool, words: &str| {
            let kinds: Vec<&Listed> = self
                .kinds
                .iter()
                .filter(|kind| kind.variant == variant)
                .collect();
            let rows = kinds
                .iter()
                .map(|kind| [kind.name, kind.family, kind.arises].map(String::from));
            [
                Block::Paragraph(format!("{} {words}", kinds.len())),
                Block::table(["kind", "for", "how it arises"], rows),
            ]
        };
        Page(
            [
                section(false, "kinds of error:"),
                section(true, "kinds of correct variant and edge:"),
            ]
            .into_iter()
            .flatten()
            .collect(),
        )
    }

    fn tests(&self) -> Vec<Test> {
        Vec::new()
    }
}
