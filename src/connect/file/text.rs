//! A text file's bytes as UTF-8.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::parts::Part;
use crate::base::Result;
use crate::config::FileFormat;

pub const ENCODING_HELP: &str =
    "set `encoding` for this side, such as source_encoding = \"windows-1252\"";

/// Opens the file as UTF-8, converting it if a byte order mark or `encoding` names another
/// encoding. Otherwise its bytes pass through unchecked.
pub fn decoded(part: &Part, format: &FileFormat) -> Result<impl BufRead + use<>> {
    let convert_from = format
        .encoding
        .filter(|encoding| *encoding != encoding_rs::UTF_8);
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(convert_from)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(part.bytes()?);
    Ok(BufReader::with_capacity(1 << 17, decoder))
}

/// Whether [`decoded`] converts the file. If so, it writes U+FFFD for what it cannot convert.
pub fn is_converted(part: &Part, format: &FileFormat) -> Result<bool> {
    let mut start = Vec::new();
    part.bytes()?
        .take(3)
        .read_to_end(&mut start)
        .map_err(|cause| part.unreadable(cause))?;
    let encoding = encoding_rs::Encoding::for_bom(&start)
        .map(|(encoding, _)| encoding)
        .or(format.encoding);
    Ok(encoding.is_some_and(|encoding| encoding != encoding_rs::UTF_8))
}
