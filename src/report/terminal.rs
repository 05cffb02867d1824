//! Renders a page as plain text in 80 columns.

use comfy_table::{ContentArrangement, Table, presets};
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::page::Fact;
use super::show::inert;
use super::{Block, Page};

const WIDTH: usize = 80;

pub fn render(page: &Page) -> String {
    let mut out = String::new();
    for (index, block) in page.0.iter().enumerate() {
        if index > 0 && !belong_together(&page.0[index - 1], block) {
            out.push('\n');
        }
        match block {
            Block::Heading(verdict, text) => {
                let prefix = format!("{}  ", verdict.name());
                out += &wrapped(text, &prefix, &" ".repeat(prefix.len()));
            }
            Block::Title(text) => out += &wrapped(text, "", "  "),
            Block::Paragraph(text) => out += &wrapped(text, "  ", "  "),
            Block::Facts(facts) => write_facts(facts, &mut out),
            Block::Table { header, rows } => write_table(header, rows, &mut out),
            Block::Code(lines) => {
                for line in lines {
                    out += &format!("      {}\n", inert(line));
                }
            }
        }
    }
    out
}

/// Whether `next` follows `previous` with no blank line between them.
fn belong_together(previous: &Block, next: &Block) -> bool {
    matches!(
        (previous, next),
        (Block::Heading(..) | Block::Title(_), Block::Facts(_))
            | (Block::Facts(_) | Block::Paragraph(_), Block::Code(_))
            | (Block::Code(_), Block::Facts(_))
    )
}

/// Wraps `text` at its spaces. `prefix` starts the first line, and `indent` starts the others.
fn wrapped(text: &str, prefix: &str, indent: &str) -> String {
    let options = Options::new(WIDTH)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .initial_indent(prefix)
        .subsequent_indent(indent);
    textwrap::fill(&inert(text), options) + "\n"
}

/// Writes the labels in one column, and their texts in another.
fn write_facts(facts: &[Fact], out: &mut String) {
    let widest = facts
        .iter()
        .map(|(label, _)| label.width())
        .max()
        .unwrap_or(0);
    let indent = " ".repeat(widest + 4);
    for (label, text) in facts {
        *out += &wrapped(text, &format!("  {label:widest$}  "), &indent);
    }
}

fn write_table(header: &[String], rows: &[Vec<String>], out: &mut String) {
    let mut table = Table::new();
    // One column is kept for the space that indents each line.
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH as u16 - 1);
    table
        .set_header(header)
        .add_rows(rows.iter().map(|row| row.iter().map(|cell| inert(cell))));
    for line in table.lines() {
        *out += &format!(" {}\n", line.trim_end());
    }
}
