//! A report's layout, apart from any format. Its text is raw: each format escapes it.

use crate::compare::Verdict;

pub enum Block {
    /// A verdict, and what it is the verdict on.
    Heading(Verdict, String),
    Paragraph(String),
    /// Labelled lines.
    Facts(Vec<(String, String)>),
    Table {
        header: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// Lines to paste, which are never wrapped.
    Code(Vec<String>),
}

impl Block {
    pub fn table<const N: usize>(
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Block {
        Block::Table {
            header: header.map(String::from).to_vec(),
            rows: rows.into_iter().map(Vec::from).collect(),
        }
    }
}

/// The first block is the heading of the whole.
#[derive(Default)]
pub struct Page(pub Vec<Block>);

pub struct Test {
    pub suite: String,
    pub name: String,
    /// `None` for one that did not apply.
    pub verdict: Option<Verdict>,
    pub summary: String,
    pub detail: Page,
}
