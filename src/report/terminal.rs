//! A page in 80 columns.

use comfy_table::{ContentArrangement, Table, presets};
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::show::inert;
use super::{Block, Page};

const WIDTH: usize = 80;

fn wrapped(text: &str, first: &str, rest: &str) -> String {
    let options = Options::new(WIDTH)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(
        &inert(text),
        options.initial_indent(first).subsequent_indent(rest),
    ) + "\n"
}

pub fn render(page: &Page) -> String {
    let mut out = String::new();
    for (index, block) in page.0.iter().enumerate() {
        let joins_last = index == 0
            || matches!(
                (&page.0[index - 1], block),
                (Block::Heading(..), Block::Facts(_))
                    | (Block::Facts(_) | Block::Paragraph(_), Block::Code(_))
                    | (Block::Code(_), Block::Facts(_))
            );
        out += if joins_last { "" } else { "\n" };
        match block {
            Block::Heading(verdict, text) => {
                out += &wrapped(
                    text,
                    &format!("{}  ", verdict.name()),
                    &" ".repeat(verdict.name().len() + 2),
                )
            }
            Block::Paragraph(text) => out += &wrapped(text, "  ", "  "),
            Block::Facts(facts) => {
                let widest = facts
                    .iter()
                    .map(|(label, _)| label.width())
                    .max()
                    .unwrap_or(0);
                facts.iter().for_each(|(label, text)| {
                    out += &wrapped(
                        text,
                        &format!("  {label:widest$}  "),
                        &" ".repeat(widest + 4),
                    )
                });
            }
            Block::Table { header, rows } => table(header, rows, &mut out),
            Block::Code(lines) => lines
                .iter()
                .for_each(|line| out += &format!("      {}\n", inert(line))),
        }
    }
    out
}

fn table(header: &[String], rows: &[Vec<String>], out: &mut String) {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH as u16 - 1);
    table
        .set_header(header)
        .add_rows(rows.iter().map(|row| row.iter().map(|cell| inert(cell))));
    table
        .lines()
        .for_each(|line| *out += &format!(" {}\n", line.trim_end()));
}
