//! Renders a page as GitHub-flavoured Markdown.

use super::show::inert;
use super::{Block, Page};

pub fn render(page: &Page) -> String {
    let mut blocks = Vec::new();
    for (index, block) in page.0.iter().enumerate() {
        let heading_marks = if index == 0 { "#" } else { "##" };
        blocks.push(render_block(block, heading_marks));
    }
    blocks.join("\n")
}

fn render_block(block: &Block, heading_marks: &str) -> String {
    match block {
        Block::Heading(verdict, subject) => {
            format!("{heading_marks} {}: {}\n", verdict.name(), escape(subject))
        }
        Block::Title(text) => format!("{heading_marks} {}\n", escape(text)),
        Block::Paragraph(text) => format!("{}\n", escape(text)),
        Block::Facts(facts) => {
            let mut out = String::new();
            for (label, text) in facts {
                out += &format!("- **{}**: {}\n", escape(label.trim()), escape(text));
            }
            out
        }
        Block::Table { header, rows } => {
            let mut out = table_row(header);
            out += &format!("|{}\n", "---|".repeat(header.len()));
            for row in rows {
                out += &table_row(row);
            }
            out
        }
        Block::Code(lines) => code_block(lines),
    }
}

fn table_row(cells: &[String]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| escape(cell)).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// Fences lines of TOML. The fence has more backticks than any line, so that no line can close it.
fn code_block(lines: &[String]) -> String {
    let backticks = lines.iter().map(|line| line.matches('`').count()).max();
    let fence = "`".repeat(3 + backticks.unwrap_or(0));
    let body: String = lines.iter().map(|line| inert(line) + "\n").collect();
    format!("{fence}toml\n{body}{fence}\n")
}

/// Escapes whatever could start markup, a link or a mention.
fn escape(raw: &str) -> String {
    // A colon or a dot is escaped only where it would start a link. Two control characters mark
    // those places, which is safe because `inert` leaves none in the text.
    let marked = inert(raw)
        .replace("://", "\u{0}//")
        .replace("www.", "www\u{1}");
    let escaped: String = marked.chars().map(escape_char).collect();
    // A renderer would show several spaces as one.
    escaped.replace("  ", " &nbsp;")
}

fn escape_char(c: char) -> String {
    match c {
        '\0' => "\\:".to_owned(),
        '\u{1}' => "\\.".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' | '@' => format!("\\{c}"),
        _ => c.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::{code_block, escape};

    #[test]
    fn colons_and_dots_are_escaped_only_in_links() {
        assert_eq!(escape("see: http://www.a.b"), r"see: http\://www\.a.b");
    }

    #[test]
    fn markup_and_repeated_spaces_stay_text() {
        assert_eq!(escape("<b>  *@x"), r"&lt;b&gt; &nbsp;\*\@x");
    }

    #[test]
    fn a_line_of_backticks_cannot_close_its_fence() {
        assert_eq!(code_block(&["```".to_owned()]), "``````toml\n```\n``````\n");
    }
}
