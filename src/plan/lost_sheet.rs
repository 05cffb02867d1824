//! A workbook with one sheet is its table, whatever a section calls it. That must not let it stand in
//! for a second sheet, which was lost.

use crate::base::{Result, Side, names};
use crate::config::Config;
use crate::connect::Connection;

/// Whether `name` is that of a sheet which a workbook lacks. That shows if the workbook has only one
/// left, and another section names it. In a target it also shows if another section asks for any other
/// name: several tables may be made of one source, but one copy of a row answers for no second row.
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
