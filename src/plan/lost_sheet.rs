//! A workbook with one sheet is its table, whatever a section calls it. That must not let it stand in
//! for a second sheet, which was lost.

use crate::base::{Result, Side, names};
use crate::config::Config;
use crate::connect::Connection;

/// Whether `name` asks a workbook of one sheet for a second sheet, which it lacks.
///
/// That is so if `name` is neither the sheet's nor the file's, and another section names the sheet. In
/// a target, a section with any other name is enough: a source may be split into several tables, but a
/// target's one sheet must not count as the copy of two.
pub(super) fn names_lost_sheet(
    config: &Config,
    connection: &dyn Connection,
    side: Side,
    name: &str,
) -> Result<bool> {
    if !connection.is_one_table() {
        return Ok(false);
    }
    let tables = connection.tables()?;
    let [only] = &tables[..] else {
        return Ok(false);
    };
    let Some(sheet) = only.only_sheet.as_deref() else {
        return Ok(false);
    };
    let is_sheet = |name: &str| names::find(name, [sheet]).is_some();
    let is_own = is_sheet(name) || only.spellings().contains(&name);
    let is_rival = |other: &str| is_sheet(other) || (side == Side::Target && other != name);
    let mut sections = config.tables.iter();
    Ok(!is_own && sections.any(|section| is_rival(section.stored_name(side))))
}
