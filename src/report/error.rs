//! Renders an error for the terminal, with the line of the config or pack that it is about.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::show::inert;
use crate::base::{Error, Place, secrets};

/// A line of more bytes than this is named by its number, and not quoted.
const MAX_QUOTED_BYTES: usize = 1000;

/// Renders `error` with its place and its help.
///
/// With `redact`, no line of a file is quoted, since a pack's lines hold data.
pub fn render_error(error: &Error, redact: bool) -> String {
    let cause = inert(&secrets::masked(&error.cause.to_string()));
    let mut group = Group::with_title(Level::ERROR.primary_title(&cause));
    if let Some(place) = &error.place {
        let (line, span) = first_line(place);
        let path = inert(&place.file.name);
        if redact || may_hold_secret(line) || !is_printable(line) {
            group = group.element(Origin::path(path).line(place.line()));
        } else {
            let snippet = Snippet::source(line)
                .line_start(place.line())
                .path(path)
                .annotation(AnnotationKind::Primary.span(span));
            group = group.element(snippet);
        }
    }
    let help = error
        .help
        .as_ref()
        .map(|help| Level::HELP.message(inert(&help.to_string())));
    Renderer::plain()
        .term_width(100)
        .render(&[group.elements(help)])
        + "\n"
}

/// The line on which `place` starts, and the bytes of that line that it covers.
fn first_line(place: &Place) -> (&str, Range<usize>) {
    let text = &place.file.text;
    let offset = text.floor_char_boundary(place.span.start);
    let line_offset = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[line_offset..].lines().next().unwrap_or_default();
    let start = (offset - line_offset).min(line.len());
    let end = line.floor_char_boundary(place.span.end.saturating_sub(line_offset));
    (line, start..end.max(start))
}

/// Whether a line holds a secret, or anything that looks like a URL or a login.
///
/// The test is wide because a line that is not valid TOML may hold a password that no mask would
/// recognise.
fn may_hold_secret(line: &str) -> bool {
    line.contains("://")
        || (line.contains('@') && line.contains([':', '/']))
        || secrets::masked(line) != line
}

/// Whether a line is short enough to quote, and has no invisible character other than a tab.
fn is_printable(line: &str) -> bool {
    let without_tabs = line.replace('\t', " ");
    line.len() <= MAX_QUOTED_BYTES && inert(&without_tabs) == without_tabs
}

#[cfg(test)]
mod tests {
    use super::{first_line, is_printable};
    use crate::base::{Place, TextFile};

    #[test]
    fn a_span_of_several_lines_is_cut_at_the_end_of_the_first() {
        let place = Place {
            file: TextFile::new("config", "a = 1\nb = [\n2]\n"),
            span: 10..14,
        };
        assert_eq!(first_line(&place), ("b = [", 4..5));
    }

    #[test]
    fn a_tab_is_printable_but_an_escape_sequence_is_not() {
        assert!(is_printable("a\t= 1"));
        assert!(!is_printable("a = \u{1b}[2J"));
    }
}
