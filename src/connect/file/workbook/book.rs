//! An Excel workbook: which of its sheets hold cells, and those cells.

use std::collections::{HashMap, HashSet};
use std::io::{BufReader, Read};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use calamine::{Reader, SheetType, Xlsx};
use regex::bytes::Regex;
use zip::ZipArchive;
use zip::result::ZipResult;

use super::sheet::{self, Conventions, Sheet};
use super::spaces;
use crate::base::{Error, Result};
use crate::connect::file::parts::{Part, guarded};
use crate::connect::storage::SeekableReader;
use crate::value::serial::Epoch;

/// The library holds every part but the sheets in memory, above all the table of all texts.
const MAX_HELD_BYTES: u64 = 1 << 30;

/// The settings of a workbook take some kilobytes.
const MAX_SETTINGS_BYTES: u64 = 16 << 20;

pub(super) type Book = Xlsx<BufReader<SeekableReader>>;

/// The workbooks of a location that have been opened, so that one with many sheets is read once.
#[derive(Default)]
pub struct Workbooks(Mutex<HashMap<String, Result<Arc<Workbook>>>>);

impl Workbooks {
    pub fn open(&self, part: &Part) -> Result<Arc<Workbook>> {
        let mut opened = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let workbook = opened.entry(part.stamp.fingerprint());
        workbook
            .or_insert_with(|| Workbook::open(part).map(Arc::new))
            .clone()
    }
}

pub struct Workbook {
    part: Part,
    /// The sheets that have any cell, hidden or not.
    pub sheet_names: Vec<String>,
    has_placeholders: bool,
    /// One for each name. They are read when the first is needed.
    sheets: OnceLock<Result<Vec<Result<Arc<Sheet>>>>>,
}

impl Workbook {
    fn open(part: &Part) -> Result<Workbook> {
        let mut archive = open_archive(part)?;
        if guarded(part, || held_bytes(&mut archive))? > MAX_HELD_BYTES {
            let cause = "its texts and styles are larger than the limit of 1 GB";
            return Err(part.error(cause).help("save its sheets as CSV"));
        }
        let has_placeholders = guarded(part, || asks_to_be_calculated(&mut archive))?;
        let mut book = open_book(part, part.stamp.open_seekable()?)?;
        let mut sheet_names = Vec::new();
        let mut distinct = HashSet::new();
        for listed in book.sheets_metadata().to_vec() {
            // The library finds a sheet by its name, and so would never read the second.
            if !distinct.insert(listed.name.clone()) {
                return Err(part.error(format!("it has two sheets named `{}`", listed.name)));
            }
            if listed.typ != SheetType::ChartSheet
                && !sheet::is_blank(part, &mut book, &listed.name)
            {
                sheet_names.push(listed.name);
            }
        }
        Ok(Workbook {
            part: part.clone(),
            sheet_names,
            has_placeholders,
            sheets: OnceLock::new(),
        })
    }

    /// The sheet at this position among [`Workbook::sheet_names`].
    pub(super) fn sheet(&self, index: usize) -> Result<Arc<Sheet>> {
        let sheets = self.sheets.get_or_init(|| self.read_sheets());
        sheets.as_ref().map_err(Error::clone)?[index].clone()
    }

    fn read_sheets(&self) -> Result<Vec<Result<Arc<Sheet>>>> {
        let mut archive = open_archive(&self.part)?;
        let padded = guarded(&self.part, || verify_and_find_padded(&mut archive))?;
        let bytes = if padded.is_empty() {
            self.part.stamp.open_seekable()?
        } else {
            let copy = spaces::preserving_copy(&mut archive, &padded);
            let failed = |cause| {
                self.part
                    .error(format!("no scratch copy of it can be made: {cause}"))
            };
            Box::new(copy.map_err(failed)?)
        };
        let mut book = open_book(&self.part, bytes)?;
        let conventions = Conventions {
            epoch: if book.has_1904_epoch() {
                Epoch::From1904
            } else {
                Epoch::From1900
            },
            has_placeholders: self.has_placeholders,
        };
        let mut sheets = Vec::new();
        for name in &self.sheet_names {
            sheets.push(Sheet::read(&self.part, &mut book, name, conventions).map(Arc::new));
        }
        self.part.stamp.check_unchanged()?;
        Ok(sheets)
    }
}

fn open_book(part: &Part, bytes: SeekableReader) -> Result<Book> {
    guarded(part, || Xlsx::new(BufReader::new(bytes)))
}

type Archive = ZipArchive<BufReader<SeekableReader>>;

fn open_archive(part: &Part) -> Result<Archive> {
    let bytes = BufReader::new(part.stamp.open_seekable()?);
    guarded(part, || ZipArchive::new(bytes))
}

/// Verifies every entry's checksum, and gives the positions of those whose texts may lose spaces. One
/// pass does both, since unpacking is most of the cost.
fn verify_and_find_padded(archive: &mut Archive) -> ZipResult<Vec<usize>> {
    let mut padded = Vec::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        if spaces::may_lose_spaces(&mut entry)? {
            padded.push(index);
        }
        // An entry's checksum is checked at its end, and the library stops reading before that.
        std::io::copy(&mut entry, &mut std::io::sink())?;
    }
    Ok(padded)
}

/// The size of the parts that the library holds in memory.
fn held_bytes(archive: &mut Archive) -> ZipResult<u64> {
    let mut bytes: u64 = 0;
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        let name = entry.name_raw().to_ascii_lowercase();
        if name.ends_with(b"sharedstrings.xml") || name.ends_with(b"styles.xml") {
            bytes = bytes.saturating_add(entry.size());
        }
    }
    Ok(bytes)
}

/// Whether its writer says that the results stored for its formulas were never calculated.
fn asks_to_be_calculated(archive: &mut Archive) -> ZipResult<bool> {
    static ASKS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"fullCalcOnLoad=["'](1|true)"#)
            .expect("the pattern is a constant, and tests run it")
    });
    // With its settings in any other place, there is no telling.
    let Some(index) = archive.index_for_name("xl/workbook.xml") else {
        return Ok(true);
    };
    let mut settings = Vec::new();
    archive
        .by_index(index)?
        .take(MAX_SETTINGS_BYTES)
        .read_to_end(&mut settings)?;
    Ok(ASKS.is_match(&settings))
}
