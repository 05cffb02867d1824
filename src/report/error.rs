//! An error for the terminal, with the line of the config that it is about.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::show::inert;
use crate::base::{Error, secrets};

/// With `bare`, no line of a file is shown, since a pack's lines hold data.
pub fn render_error(error: &Error, bare: bool) -> String {
    let cause = inert(&secrets::masked(&error.cause.to_string()));
    let mut group = Group::with_title(Level::ERROR.primary_title(&cause));
    if let Some(place) = &error.place {
        let (text, start) = (
            &place.file.text,
            place.file.text.floor_char_boundary(place.span.start),
        );
        let from = text[..start].rfind('\n').map_or(0, |end| end + 1);
        let line = text[from..].lines().next().unwrap_or_default();
        let span = (start - from).min(line.len())
            ..line.floor_char_boundary(place.span.end.saturating_sub(from));
        // A line that is not valid TOML may hold a password that no mask would recognise.
        let private = bare
            || line.contains("://")
            || line.contains('@') && line.contains([':', '/'])
            || secrets::masked(line) != line;
        group = match private
            || inert(&line.replace('\t', " ")) != line.replace('\t', " ")
            || line.len() > 1000
        {
            true => group.element(Origin::path(inert(&place.file.name)).line(place.line())),
            false => {
                let span = span.start..span.end.max(span.start);
                group.element(
                    Snippet::source(line)
                        .line_start(place.line())
                        .path(inert(&place.file.name))
                        .annotation(AnnotationKind::Primary.span(span)),
                )
            }
        };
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
