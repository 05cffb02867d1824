//! Keeps the white space around a cell's text.
//!
//! The library drops it unless the text's own element says `xml:space="preserve"`. Several writers
//! say that elsewhere or not at all, and a padded text would then equal a trimmed one.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::sync::LazyLock;

use quick_xml::events::Event;
use regex::bytes::{Regex, RegexBuilder};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

/// About how much XML is searched at once.
const PIECE_BYTES: u64 = 1 << 16;

/// Whether this entry of a workbook may have a cell's text whose white space would be dropped.
pub fn may_lose_spaces(entry: impl Read) -> io::Result<bool> {
    static HOLDS_CELLS: LazyLock<Regex> =
        LazyLock::new(|| ascii_regex(r"[<:](worksheet|sst)[\s>]"));
    let mut xml = BufReader::new(entry);
    let mut piece = Vec::new();
    xml.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
    if !HOLDS_CELLS.is_match(&piece) {
        return Ok(false);
    }
    loop {
        // A piece runs up to the start of a tag, which the next one repeats, so that no text is cut.
        let has_more = xml.read_until(b'<', &mut piece)? > 0;
        if may_be_padded(&piece) {
            return Ok(true);
        }
        if !has_more {
            return Ok(false);
        }
        piece.drain(..piece.len() - 1);
        xml.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
    }
}

fn may_be_padded(xml: &[u8]) -> bool {
    const PRESERVING: &[u8] = br#"t xml:space="preserve">"#;
    static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r"(?x)
              [<:]t> (\s | &\#)             # It starts with a space, or a character's number.
            | [<:]t> [^<]* (\s | &\#\w+;) < # It ends with one.
            | [<:]t \s [^<>]* >             # It has attributes, which may lack the right one.
            | <!\[CDATA                     # Anything may be in there.
            ",
        )
    });
    SUSPECT
        .find_iter(xml)
        .any(|found| &found.as_bytes()[1..] != PRESERVING)
}

fn ascii_regex(pattern: &str) -> Regex {
    let built = RegexBuilder::new(pattern).unicode(false).build();
    built.expect("the pattern is a constant, and tests run it")
}

/// Copies a workbook to a scratch file, where every text of the entries at `padded` keeps its spaces.
pub fn preserving_copy(
    archive: &mut ZipArchive<impl Read + Seek>,
    padded: &[usize],
) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    let mut copy = ZipWriter::new(BufWriter::new(&mut file));
    let quickly = SimpleFileOptions::default()
        .compression_level(Some(1))
        .large_file(true);
    for index in 0..archive.len() {
        if padded.binary_search(&index).is_err() {
            copy.raw_copy_file(archive.by_index_raw(index)?)?;
            continue;
        }
        let entry = archive.by_index(index)?;
        copy.start_file(String::from_utf8_lossy(entry.name_raw()), quickly)?;
        preserve_spaces(BufReader::new(entry), BufWriter::new(&mut copy))?;
    }
    copy.finish()?.flush()?;
    file.rewind()?;
    Ok(file)
}

fn preserve_spaces(xml: impl BufRead, out: impl Write) -> io::Result<()> {
    let mut reader = quick_xml::Reader::from_reader(xml);
    let mut writer = quick_xml::Writer::new(out);
    let mut buffer = Vec::new();
    loop {
        match reader
            .read_event_into(&mut buffer)
            .map_err(io::Error::other)?
        {
            Event::Eof => return writer.into_inner().flush(),
            Event::Start(mut tag) if tag.local_name().as_ref() == "t" => {
                tag.clear_attributes();
                tag.push_attribute(("xml:space", "preserve"));
                writer.write_event(Event::Start(tag))?;
            }
            other => writer.write_event(other)?,
        }
        buffer.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_padded_text_is_found_wherever_a_piece_ends() {
        let padded = [
            "<t> a</t>",
            "<t>a b\n</t>",
            "<x:t>a&#9;</x:t>",
            "<t>a<![CDATA[b ]]></t>",
            "<t xml:lang='en'>a </t>",
        ];
        for offset in 0..50 {
            let before = "a".repeat(PIECE_BYTES as usize - offset);
            let is_found =
                |text| may_lose_spaces(format!("<sst>{before}{text}<").as_bytes()).unwrap();
            for text in padded {
                assert!(is_found(text), "{text} at {offset}");
            }
            assert!(!is_found(r#"<t>a b</t><t xml:space="preserve"> a</t>"#));
        }
    }

    #[test]
    fn only_the_tag_of_a_text_is_changed() {
        let mut out = Vec::new();
        let xml = "<c t='s'><x:t> &amp;<![CDATA[<t>]]></x:t><t/></c>";
        preserve_spaces(xml.as_bytes(), &mut out).unwrap();
        assert_eq!(
            String::from_utf8(out).unwrap(),
            xml.replace("<x:t>", r#"<x:t xml:space="preserve">"#)
        );
    }
}
