//! Sequences, the columns that they number, and where each stands.

use indexmap::IndexMap;

use super::relation::Relation;
use super::session::{Session, get};
use crate::base::Result;
use crate::connect::{Position, Sequence};

/// A standby learns of a sequence only at every 32nd number, and shows that one ahead of time.
const LOGGED_AHEAD: i128 = 32;

pub fn list(session: &Session, relations: &[Relation]) -> Result<Vec<Sequence>> {
    // A column may own a sequence, as `serial` and identity columns do, or draw from one in its default or its domain's.
    const SEQUENCES: &str = "
        WITH ties (sequence, relation, number, owns) AS (
            SELECT objid, refobjid, refobjsubid, true FROM pg_catalog.pg_depend
            WHERE classid = 'pg_catalog.pg_class'::pg_catalog.regclass AND refclassid = classid AND deptype IN ('a', 'i')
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
        SELECT c.oid::pg_catalog.regclass::text, c.relname::text, a.attrelid, a.attname::text, t.typcategory = 'N',
            coalesce(bool_or(bool_or(owns)) OVER own AND bool_and(t.typcategory = 'N') OVER own, false)
        FROM pg_catalog.pg_class c LEFT JOIN (
            ties JOIN pg_catalog.pg_attribute a ON a.attrelid = relation AND a.attnum = number
                 JOIN pg_catalog.pg_type t ON t.oid = a.atttypid) ON sequence = c.oid
        WHERE c.relkind = 'S' AND c.relpersistence <> 't'
        GROUP BY c.oid, c.relname, a.attrelid, a.attname, t.typcategory
        WINDOW own AS (PARTITION BY c.oid) ORDER BY 1, 3, 4";
    let mut sequences: IndexMap<String, Sequence> = IndexMap::new();
    for row in session.query(SEQUENCES, &[])? {
        let (name, bare, table): (String, String, Option<u32>) =
            (get(&row, 0)?, get(&row, 1)?, get(&row, 2)?);
        let (holds_numbers, is_private): (Option<bool>, bool) = (get(&row, 4)?, get(&row, 5)?);
        let sequence = sequences.entry(name.clone()).or_insert(Sequence {
            name,
            bare,
            columns: Vec::new(),
            is_private,
        });
        if holds_numbers == Some(true)
            && let Some(table) = relations
                .iter()
                .find(|relation| Some(relation.oid) == table)
        {
            sequence.columns.push((table.qualified(), get(&row, 3)?));
        }
    }
    Ok(sequences.into_values().collect())
}

pub fn position(session: &Session, sequence: &Sequence) -> Result<Option<Position>> {
    const ABOUT: &str = "
        SELECT seqincrement, seqcache, seqstart, pg_catalog.pg_is_in_recovery()
        FROM pg_catalog.pg_sequence JOIN pg_catalog.pg_class c ON c.oid = seqrelid
        WHERE seqrelid::pg_catalog.regclass::text = $1 AND pg_catalog.has_schema_privilege(c.relnamespace, 'USAGE')
            AND pg_catalog.has_table_privilege(seqrelid, 'SELECT')";
    let Some(about) = session.query(ABOUT, &[&sequence.name])?.pop() else {
        return Ok(None);
    };
    let state = session.totals("last_value, is_called", &sequence.name)?;
    let number = |row, index| get::<i64>(row, index).map(i128::from);
    let (step, cache, start, last) = (
        number(&about, 0)?,
        number(&about, 1)?,
        number(&about, 2)?,
        number(&state, 0)?,
    );
    let (is_standby, is_called): (bool, bool) = (get(&about, 3)?, get(&state, 1)?);
    let next = if is_called { last + step } else { last };
    let mut position = Position::exactly(next, step, next != start);
    if is_standby && is_called {
        position.earliest = next - (LOGGED_AHEAD + cache) * step;
        position.remedy = "A standby shows a sequence ahead of where it is: audit the primary.";
    }
    Ok(Some(position))
}
