//! Sequences, the columns that they number, and where each stands.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::relation::Relation;
use super::server::Server;
use super::session::{Session, get};
use crate::base::Result;
use crate::connect::{Position, Sequence};

/// A standby learns of a sequence only at every 32nd number, and shows that one ahead of time.
const LOGGED_AHEAD: i128 = 32;

/// Lists every sequence, with the numeric columns of `relations` that it serves.
pub fn list(session: &Session, relations: &[Relation]) -> Result<Vec<Sequence>> {
    // A column may own a sequence, as `serial` and identity columns do. It may also draw from one
    // in its own default, or in that of its domain.
    const SEQUENCES: &str = "
        WITH ties (sequence, relation, number, owns) AS (
            SELECT objid, refobjid, refobjsubid, true FROM pg_catalog.pg_depend
            WHERE classid = 'pg_catalog.pg_class'::pg_catalog.regclass AND refclassid = classid \
                AND deptype IN ('a', 'i')
            UNION ALL
            SELECT d.refobjid, f.adrelid, f.adnum, false
            FROM pg_catalog.pg_attrdef f JOIN pg_catalog.pg_depend d ON d.objid = f.oid
            WHERE d.classid = 'pg_catalog.pg_attrdef'::pg_catalog.regclass
                AND d.refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass
            UNION ALL
            SELECT d.refobjid, a.attrelid, a.attnum, false
            FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_depend d ON d.objid = a.atttypid
            WHERE d.classid = 'pg_catalog.pg_type'::pg_catalog.regclass AND NOT a.atthasdef
                AND d.refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass)
        SELECT c.oid::pg_catalog.regclass::text, c.relname::text, a.attrelid, a.attname::text, \
            t.typcategory = 'N',
            coalesce(bool_or(bool_or(owns)) OVER own AND bool_and(t.typcategory = 'N') \
                OVER own, false)
        FROM pg_catalog.pg_class c LEFT JOIN (
            ties JOIN pg_catalog.pg_attribute a ON a.attrelid = relation AND a.attnum = number
                 JOIN pg_catalog.pg_type t ON t.oid = a.atttypid) ON sequence = c.oid
        WHERE c.relkind = 'S' AND c.relpersistence <> 't'
        GROUP BY c.oid, c.relname, a.attrelid, a.attname, t.typcategory
        WINDOW own AS (PARTITION BY c.oid) ORDER BY 1, 3, 4";
    let relations_by_oid: HashMap<u32, &Relation> = relations
        .iter()
        .map(|relation| (relation.oid, relation))
        .collect();
    let mut sequences: IndexMap<String, Sequence> = IndexMap::new();
    for row in session.query(SEQUENCES, &[])? {
        let name: String = get(&row, 0)?;
        let bare: String = get(&row, 1)?;
        // These two are NULL for a sequence that serves no column.
        let table_oid: Option<u32> = get(&row, 2)?;
        let holds_numbers: Option<bool> = get(&row, 4)?;
        let is_private: bool = get(&row, 5)?;
        let sequence = sequences.entry(name.clone()).or_insert(Sequence {
            name,
            bare,
            columns: Vec::new(),
            is_private,
        });
        if holds_numbers == Some(true)
            && let Some(oid) = table_oid
            && let Some(table) = relations_by_oid.get(&oid)
        {
            sequence.columns.push((table.qualified(), get(&row, 3)?));
        }
    }
    Ok(sequences.into_values().collect())
}

/// Asks what a sequence gives next. Returns `None` if the user may not read it.
pub fn position(server: &Server, sequence: &Sequence) -> Result<Option<Position>> {
    const READABLE: &str = "
        SELECT c.oid, pg_catalog.pg_is_in_recovery() FROM pg_catalog.pg_class c
        WHERE c.relkind = 'S' AND c.oid::pg_catalog.regclass::text = $1 \
            AND pg_catalog.has_schema_privilege(c.relnamespace, 'USAGE')
            AND pg_catalog.has_table_privilege(c.oid, 'SELECT')";
    let session = &server.session;
    let Some(readable) = session.query(READABLE, &[&sequence.name])?.pop() else {
        return Ok(None);
    };
    // Before PostgreSQL 10, a sequence held its own definition.
    let definition = if server.version_number < 100_000 {
        "increment_by, cache_value, start_value".to_owned()
    } else {
        let oid: u32 = get(&readable, 0)?;
        let field =
            |name| format!("(SELECT {name} FROM pg_catalog.pg_sequence WHERE seqrelid = {oid})");
        ["seqincrement", "seqcache", "seqstart"]
            .map(field)
            .join(", ")
    };
    let state = session.totals(
        &format!("last_value, is_called, {definition}"),
        &sequence.name,
    )?;
    let step = i128::from(get::<i64>(&state, 2)?);
    let cache = i128::from(get::<i64>(&state, 3)?);
    let start = i128::from(get::<i64>(&state, 4)?);
    let is_standby: bool = get(&readable, 1)?;
    let last = i128::from(get::<i64>(&state, 0)?);
    let is_called: bool = get(&state, 1)?;
    let next = if is_called { last + step } else { last };
    let mut position = Position::exactly(next, step, next != start);
    if is_standby && is_called {
        position.earliest = next - (LOGGED_AHEAD + cache) * step;
        position.remedy = "A standby shows a sequence ahead of where it is: audit the primary.";
    }
    Ok(Some(position))
}
