//! A report's layout, apart from any format. Its text is raw: each format escapes it.

use crate::compare::Verdict;

/// A label and its text, such as `key` and `order_id`.
pub type Fact = (String, String);

pub fn fact(label: &str, text: impl Into<String>) -> Fact {
    (label.to_owned(), text.into())
}

/// One part of a page.
pub enum Block {
    /// A verdict, and what it is the verdict on.
    Heading(Verdict, String),
    /// The heading of a part that has no verdict.
    Title(String),
    Paragraph(String),
    /// Labelled lines.
    Facts(Vec<Fact>),
    Table {
        header: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// Lines to paste, which are never wrapped.
    Code(Vec<String>),
}

impl Block {
    /// A table whose rows are sure to have as many cells as its header.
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

/// The blocks of a report, in order. The first is the heading of the whole.
#[derive(Default)]
pub struct Page(pub Vec<Block>);

/// A table, gate, case or proof, as a CI system lists it.
pub struct Test {
    pub suite: String,
    pub name: String,
    /// The verdict, or `None` for a case that did not apply.
    pub verdict: Option<Verdict>,
    /// The short message that is shown if the test does not pass.
    pub summary: String,
    pub detail: Page,
}
