//! What pairing does with each column of a table, and whether it can serve the table at all.

use std::hash::{BuildHasher, Hasher};

use chrono_tz::Tz;
use foldhash::quality::FixedState;

use super::normal::Normalizer;
use crate::base::{Side, Sides};
use crate::plan::{ColumnPlan, Field, TablePlan};
use crate::rows::{Cell, Encoder, Row};
use crate::value::{Kind, Kinds, Value};

/// The kinds in which each value has one normal form. JSON, for one, can be written in many ways.
const EXACT_KINDS: Kinds = Kinds::of(&[
    Kind::Number,
    Kind::Boolean,
    Kind::Text,
    Kind::Uuid,
    Kind::ObjectId,
    Kind::Binary,
    Kind::Date,
    Kind::Local,
    Kind::Instant,
]);

/// What the comparison needs of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnUse {
    /// Its cells, wherever the two sides' are not identical.
    Compared,
    /// Its cells in every row, since SQL or a lookup reads them, or since identical ones may be
    /// wrong.
    Watched,
    Unused,
}

/// Tells whether a source's cell and a target's are the same, where that is certain.
pub(super) struct CellTest {
    normalizers: Sides<Normalizer>,
    read_alike: bool,
}

impl CellTest {
    fn new(column: &ColumnPlan) -> Option<CellTest> {
        let normalizers = Normalizer::new(both_fields(column)?, &column.rule);
        Some(CellTest {
            read_alike: Normalizer::read_alike(&normalizers),
            normalizers,
        })
    }

    #[inline]
    pub fn are_same(&self, cells: Sides<Cell>, scratch: &mut Sides<Encoder>) -> bool {
        if self.read_alike && cells.source == cells.target {
            return true;
        }
        let source = self
            .normalizers
            .source
            .normal(cells.source, &mut scratch.source);
        let target = self
            .normalizers
            .target
            .normal(cells.target, &mut scratch.target);
        source.is_same_as(target)
    }
}

pub(super) struct ColumnRule {
    pub is_on: Sides<bool>,
    /// Whether a pair that goes to the engine has this cell even if it is identical.
    pub is_always_kept: bool,
    /// `None` if it makes no difference whether the cells are the same.
    pub test: Option<CellTest>,
}

struct KeyColumn {
    /// How many cells lie between this column and the key column before it.
    gaps: Sides<usize>,
    test: CellTest,
    /// Whether its normal forms can say that two keys differ, and not just that they are the same.
    tells_apart: bool,
}

/// Two hashes of a row's key.
#[derive(Clone, Copy)]
pub(super) struct KeyHashes {
    /// The same for rows that pairing would pair.
    pub exact: u64,
    /// The same for rows that the engine might pair, provided that [`KeyFamilies::are_uniform`].
    pub group: u64,
}

/// For each key column: the families of normal forms that were seen in it.
pub(super) struct KeyFamilies(Vec<u32>);

impl KeyFamilies {
    /// If not, two keys with different hashes could still be the same, as 5 and "5" can.
    pub fn are_uniform(&self) -> bool {
        self.0.iter().all(|families| families.count_ones() <= 1)
    }
}

/// Whether the engine has to see identical pairs too. A `where` may set any pair aside or make it
/// extra, even if it names no column.
pub(super) fn keeps_every_pair(plan: &TablePlan, uses: &[ColumnUse]) -> bool {
    let has_filter = plan.limits_rows() || plan.settings.filters.iter().any(Option::is_some);
    has_filter || uses.contains(&ColumnUse::Watched)
}

pub struct PairingRules {
    /// One for each column of the plan.
    pub(super) columns: Vec<ColumnRule>,
    keys: Vec<KeyColumn>,
    /// Whether two rows with the same bytes are identical in every column.
    pub(super) bytes_decide: bool,
    /// Whether every pair goes to the engine, for the sake of a `where` or a watched column.
    pub(super) keeps_every_pair: bool,
    keys_may_repeat: bool,
    /// As [`TablePlan::needs_distinct_keys`].
    pub(super) needs_distinct_keys: bool,
}

impl PairingRules {
    /// `key` are the columns by which the engine pairs rows, and `uses` has an entry for each
    /// column. `None` if pairing cannot know which rows belong together, or could drop nothing.
    pub fn new(plan: &TablePlan, key: &[usize], uses: &[ColumnUse]) -> Option<PairingRules> {
        let mut is_key = vec![false; plan.columns.len()];
        key.iter().for_each(|&index| is_key[index] = true);
        let mut columns = Vec::new();
        let mut keys = Vec::new();
        let mut gaps = Sides::<usize>::default();
        for ((column, usage), is_key) in plan.columns.iter().zip(uses).zip(is_key) {
            let is_on = column.fields.each_ref().map(Option::is_some);
            if is_key {
                if is_paired_by_result(column) {
                    return None;
                }
                let gaps = std::mem::take(&mut gaps);
                keys.push(KeyColumn {
                    gaps,
                    test: CellTest::new(column)?,
                    tells_apart: forms_tell_apart(column),
                });
            } else {
                gaps = Sides::new(|side| gaps[side] + usize::from(is_on[side]));
            }
            let is_tested = !is_key && *usage == ColumnUse::Compared;
            columns.push(ColumnRule {
                is_on,
                is_always_kept: is_key || *usage == ColumnUse::Watched,
                test: if is_tested {
                    Some(CellTest::new(column)?)
                } else {
                    None
                },
            });
        }
        let keeps_every_pair = keeps_every_pair(plan, uses);
        let drops_nothing = keeps_every_pair && columns.iter().all(|column| column.is_always_kept);
        // With no column that tells keys apart, one differing row would bring all others back.
        if drops_nothing || !keys.iter().any(|key| key.tells_apart) {
            return None;
        }
        let tests = columns.iter().filter_map(|column| column.test.as_ref());
        let mut tests = tests.chain(keys.iter().map(|key| &key.test));
        let bytes_decide =
            plan.columns.iter().all(ColumnPlan::is_paired) && tests.all(|test| test.read_alike);
        let is_enforced = Side::BOTH.into_iter().all(|side| enforces(plan, side, key));
        let keys_may_repeat = !is_enforced || keys.iter().any(|key| !key.tells_apart);
        Some(PairingRules {
            columns,
            keys,
            bytes_decide,
            keeps_every_pair,
            keys_may_repeat,
            needs_distinct_keys: plan.needs_distinct_keys(),
        })
    }

    /// If so, each side needs a [`super::Replay`], to bring back the dropped rows of such a key.
    pub fn keys_may_repeat(&self) -> bool {
        self.keys_may_repeat
    }

    /// The columns in which two rows may differ. `None` unless they certainly have the same key.
    pub fn differing_columns(&self, rows: Sides<&[Value]>) -> Option<Vec<usize>> {
        let encoded = rows.map(|cells| {
            let mut encoder = Encoder::default();
            cells.iter().for_each(|cell| encoder.value(cell));
            encoder
        });
        let rows = encoded.each_ref().map(Encoder::row);
        let mut scratch = Sides::default();
        if !self.have_same_key(rows, &mut scratch) {
            return None;
        }
        let mut differs = vec![false; self.columns.len()];
        self.find_differences(rows, &mut differs, &mut scratch);
        Some((0..differs.len()).filter(|&index| differs[index]).collect())
    }

    /// Sets `differs` for each compared column, and says whether it is true for any.
    #[inline]
    pub(super) fn find_differences(
        &self,
        mut rows: Sides<Row>,
        differs: &mut [bool],
        scratch: &mut Sides<Encoder>,
    ) -> bool {
        let mut any_differs = false;
        for (column, differs) in self.columns.iter().zip(differs) {
            let source = if column.is_on.source {
                rows.source.next()
            } else {
                None
            };
            let target = if column.is_on.target {
                rows.target.next()
            } else {
                None
            };
            if let Some(test) = &column.test {
                let cells = Sides { source, target }.both();
                *differs = !cells.is_some_and(|cells| test.are_same(cells, scratch));
                any_differs |= *differs;
            }
        }
        any_differs
    }

    /// Whether the engine would pair these two rows. It may say no where the engine would.
    #[inline]
    pub(super) fn have_same_key(&self, mut rows: Sides<Row>, scratch: &mut Sides<Encoder>) -> bool {
        self.keys.iter().all(|key| {
            let cells = Sides {
                source: rows.source.nth(key.gaps.source),
                target: rows.target.nth(key.gaps.target),
            };
            cells
                .both()
                .is_some_and(|cells| key.test.are_same(cells, scratch))
        })
    }

    /// Whether two rows that are stored alike need no further look.
    pub(super) fn drops_same_bytes(&self) -> bool {
        self.bytes_decide && !self.keeps_every_pair
    }

    /// The positions of the key's cells in a row of `side`.
    pub(super) fn key_fields(&self, side: Side) -> impl Iterator<Item = usize> {
        let mut next = 0;
        self.keys.iter().map(move |key| {
            next += key.gaps[side] + 1;
            next - 1
        })
    }

    pub(super) fn no_families(&self) -> KeyFamilies {
        KeyFamilies(vec![0; self.keys.len()])
    }

    /// Also notes in `families` what this key is made of.
    #[inline]
    pub(super) fn hash_key(
        &self,
        side: Side,
        mut row: Row,
        families: &mut KeyFamilies,
        scratch: &mut Encoder,
    ) -> KeyHashes {
        let cells = self.keys.iter().map(|key| {
            row.nth(key.gaps[side])
                .expect("a row has a cell for each column")
        });
        self.hash_key_cells(side, cells, families, scratch)
    }

    /// As [`PairingRules::hash_key`], given only the `cells` of [`PairingRules::key_fields`].
    #[inline]
    pub(super) fn hash_key_cells<'c>(
        &self,
        side: Side,
        cells: impl Iterator<Item = Cell<'c>>,
        families: &mut KeyFamilies,
        scratch: &mut Encoder,
    ) -> KeyHashes {
        let mut group = FixedState::default().build_hasher();
        let mut others = None;
        for ((key, families), cell) in self.keys.iter().zip(&mut families.0).zip(cells) {
            let normal = key.test.normalizers[side].normal(cell, scratch);
            if key.tells_apart {
                *families |= normal.family();
                normal.add_to(&mut group);
            } else {
                normal.add_to(others.get_or_insert_with(|| FixedState::default().build_hasher()));
            }
        }
        let group = group.finish();
        KeyHashes {
            exact: others.map_or(group, |others| group.rotate_left(1) ^ others.finish()),
            group,
        }
    }
}

fn both_fields(column: &ColumnPlan) -> Option<Sides<&Field>> {
    column.fields.each_ref().map(Option::as_ref).both()
}

/// Whether the engine pairs rows by something that it makes of this key column's cells.
pub(super) fn is_paired_by_result(column: &ColumnPlan) -> bool {
    let leeway = &column.rule.leeway;
    column.settings.any()
        || column.convert().is_some()
        || column.has_lookup()
        || column.dangling_is_null()
        || !leeway.map.is_empty()
        || leeway.null_is.is_some()
}

/// Whether the usual cells of a column are the same only if their normal forms are.
pub(super) fn forms_tell_apart(column: &ColumnPlan) -> bool {
    let Some(fields) = both_fields(column) else {
        return false;
    };
    let has_exact_forms = |field: &&Field| EXACT_KINDS.has(field.layout.value_type.kind());
    // When clocks go back, one local time is the same as two instants.
    let in_utc = column.rule.sides.iter().all(|side| side.zone == Tz::UTC);
    column.rule.leeway.is_none() && in_utc && fields.iter().all(has_exact_forms)
}

/// Whether the server of `side` guarantees that no two of its rows share the columns `key`.
fn enforces(plan: &TablePlan, side: Side, key: &[usize]) -> bool {
    let input = &plan.inputs[side];
    // Text that is read as a type may spell one value twice.
    let is_stored_key = |name: &String| {
        key.iter()
            .filter_map(|&index| both_fields(&plan.columns[index]))
            .any(|fields| {
                let kinds = fields.map(|field| field.column.value_type.kind());
                fields[side].column.name == *name
                    && fields[side].layout.reading.is_none()
                    && (kinds[side] != Kind::Text || kinds[side.other()] == Kind::Text)
            })
    };
    let primary_key = &input.table.primary_key;
    input.table.enforces_primary_key
        && input.nested.is_none()
        && !primary_key.is_empty()
        && primary_key.iter().all(is_stored_key)
}
