//! A page as GitHub-flavoured Markdown.

use super::show::inert;
use super::{Block, Page};

/// Escapes whatever could start markup, a link or a mention.
fn text(raw: &str) -> String {
    let raw = inert(raw)
        .replace("://", "\u{0}//")
        .replace("www.", "www\u{1}");
    let escape = |c: char| match c {
        '\0' => "\\:".to_owned(),
        '\u{1}' => "\\.".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' | '@' => format!("\\{c}"),
        _ => c.to_string(),
    };
    // A renderer would show several spaces as one.
    raw.chars()
        .map(escape)
        .collect::<String>()
        .replace("  ", " &nbsp;")
}

fn row(cells: &[String]) -> String {
    format!(
        "| {} |\n",
        cells
            .iter()
            .map(|cell| text(cell))
            .collect::<Vec<_>>()
            .join(" | ")
    )
}

pub fn render(page: &Page) -> String {
    let block = |(index, block): (usize, &Block)| match block {
        Block::Heading(verdict, subject) => {
            format!(
                "{} {}: {}\n",
                if index == 0 { "#" } else { "##" },
                verdict.name(),
                text(subject)
            )
        }
        Block::Paragraph(words) => format!("{}\n", text(words)),
        Block::Facts(facts) => facts
            .iter()
            .map(|(label, words)| format!("- **{}**: {}\n", text(label.trim()), text(words)))
            .collect(),
        Block::Table { header, rows } => format!(
            "{}|{}\n{}",
            row(header),
            "---|".repeat(header.len()),
            rows.iter().map(|cells| row(cells)).collect::<String>()
        ),
        Block::Code(lines) => {
            let fence = "`".repeat(
                3 + lines
                    .iter()
                    .map(|line| line.matches('`').count())
                    .max()
                    .unwrap_or(0),
            );
            format!(
                "{fence}toml\n{}{fence}\n",
                lines
                    .iter()
                    .map(|line| inert(line) + "\n")
                    .collect::<String>()
            )
        }
    };
    page.0
        .iter()
        .enumerate()
        .map(block)
        .collect::<Vec<_>>()
        .join("\n")
}
