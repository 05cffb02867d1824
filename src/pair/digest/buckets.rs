//! The digests of one side's buckets: from its server, or made here of a file's rows.

use std::sync::Arc;

use arrow::datatypes::i256;
use bigdecimal::ToPrimitive;
use fixedbitset::FixedBitSet;
use sha2::{Digest, Sha256};

use super::recipes::{Recipes, position};
use super::spelling::write_cell;
use crate::base::{Error, Result, Side, Sides, Spool};
use crate::connect::digests::{BucketBy, Digests, Form, Question, Recipe};
use crate::connect::{Partition, Subset};
use crate::pair::normal::Normalizer;
use crate::plan::{Field, TablePlan};
use crate::rows::{Cell, Decoded, Encoder, Row, RowWriter};

/// A file's encoded rows wait on disk in this many parts, of which one at a time is sorted.
const PARTS: usize = 256;
const PART_BLOCK_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Default, PartialEq)]
struct Bucket {
    rows: u64,
    digest: [u8; 32],
}

pub struct Buckets {
    all: Vec<Bucket>,
    /// Those with a row that has no encoding. They are never taken for equal.
    unsure: FixedBitSet,
    /// For a file: the bucket of each of its rows.
    of_rows: Option<Vec<u32>>,
}

/// Calls `visit` for each row that `write` writes.
fn for_each_row(
    width: usize,
    write: impl FnOnce(&mut RowWriter) -> Result<()>,
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let mut out = RowWriter::new(width, 0, |chunk| {
        chunk.rows().try_for_each(|(_, row)| visit(row))
    });
    write(&mut out)?;
    out.finish().map(drop)
}

fn malformed() -> Error {
    Error::new("the server sent a malformed digest")
}

fn next_number<T: TryFrom<i128>>(row: &mut Row) -> Result<T> {
    match row.next().map(Cell::decode) {
        Some(Decoded::Number { mantissa, scale: 0 }) => {
            mantissa.try_into().map_err(|_| malformed())
        }
        _ => Err(malformed()),
    }
}

fn next_digest(row: &mut Row) -> Result<[u8; 32]> {
    match row.next().map(Cell::decode) {
        Some(Decoded::Binary(bytes)) => bytes.try_into().map_err(|_| malformed()),
        _ => Err(malformed()),
    }
}

/// Reads one row of the answer to [`Question::Buckets`].
pub fn parse_bucket(mut row: Row) -> Result<(usize, u64, [u8; 32])> {
    Ok((
        next_number(&mut row)?,
        next_number(&mut row)?,
        next_digest(&mut row)?,
    ))
}

/// One digest of all that a server's side holds in the columns of `recipe`, and the number of its rows.
pub fn digest_of_side(server: &dyn Digests, recipe: &Recipe) -> Result<([u8; 32], u64)> {
    let mut buckets = Buckets::empty(recipe);
    buckets.ask_for_buckets(server, recipe)?;
    Ok((buckets.digest_of_all(), buckets.rows_in(|_| true)))
}

impl Buckets {
    fn empty(recipe: &Recipe) -> Buckets {
        let count = recipe.scheme.buckets as usize;
        Buckets {
            all: vec![Bucket::default(); count],
            unsure: FixedBitSet::with_capacity(count),
            of_rows: None,
        }
    }

    pub fn of(plan: &TablePlan, side: Side, recipes: &Recipes) -> Result<Buckets> {
        let recipe = &recipes.sides[side];
        let mut buckets = Buckets::empty(recipe);
        let mut fetched = FetchedCells::new(plan, side, recipes)?;
        match plan.inputs[side].digests() {
            Some(server) if recipes.fetched.is_empty() => {
                buckets.ask_for_buckets(server, recipe)?
            }
            Some(server) => {
                let columns = fetched.columns.clone();
                let ask = |out: &mut RowWriter| server.ask(recipe, Question::Rows(&columns), out);
                for_each_row(2 + columns.len(), ask, |mut row| {
                    let (bucket, digest) = (next_number(&mut row)?, next_digest(&mut row)?);
                    buckets.add_row(bucket, fetched.hash(&digest, row))
                })?;
            }
            None => buckets.read_file(plan, side, recipes, fetched)?,
        }
        Ok(buckets)
    }

    fn ask_for_buckets(&mut self, server: &dyn Digests, recipe: &Recipe) -> Result<()> {
        let ask = |out: &mut RowWriter| server.ask(recipe, Question::Buckets, out);
        for_each_row(3, ask, |row| {
            let (number, rows, digest) = parse_bucket(row)?;
            let bucket = self.all.get_mut(number).filter(|bucket| bucket.rows == 0);
            *bucket.ok_or_else(malformed)? = Bucket { rows, digest };
            Ok(())
        })
    }

    /// Adds the salted hash of a row to its bucket's digest, so that the order of rows does not matter.
    /// With XOR, a row that is repeated would cancel itself. `None` is a row with no encoding.
    fn add_row(&mut self, number: usize, hash: Option<[u8; 32]>) -> Result<()> {
        let bucket = self.all.get_mut(number).ok_or_else(malformed)?;
        bucket.rows += 1;
        match hash {
            Some(hash) => {
                let [sum, more] = [bucket.digest, hash].map(i256::from_le_bytes);
                bucket.digest = sum.wrapping_add(more).to_le_bytes();
            }
            None => self.unsure.insert(number),
        }
        Ok(())
    }

    /// Does to a file's rows what a server would do to its own.
    fn read_file(
        &mut self,
        plan: &TablePlan,
        side: Side,
        recipes: &Recipes,
        mut fetched: FetchedCells,
    ) -> Result<()> {
        let mut encoder = FileEncoder::new(plan, side, recipes);
        let salt = recipes.sides[side].scheme.salt;
        let columns = recipes.encoded.iter().chain(&recipes.fetched);
        let fields = columns.filter_map(|&index| plan.columns[index].fields[side].as_ref());
        let origins: Vec<_> = fields.map(|field| field.origin.clone()).collect();
        let mut parts =
            Vec::from_iter((0..PARTS).map(|_| Spool::with_block_bytes(PART_BLOCK_BYTES)));
        let mut of_rows = Vec::new();
        let scan = |out: &mut RowWriter| plan.inputs[side].scan(&origins, Partition::WHOLE, out);
        for_each_row(origins.len(), scan, |mut row| {
            let (bucket, encoded) = encoder.encode(&mut row);
            of_rows.push(bucket);
            match encoded {
                Some(encoded) if recipes.fetched.is_empty() => {
                    parts[bucket as usize % PARTS].push(|out| {
                        out.extend(bucket.to_be_bytes());
                        out.extend((encoded.len() as u64).to_le_bytes());
                        out.extend_from_slice(encoded);
                    })
                }
                Some(encoded) => {
                    let digest = Sha256::new_with_prefix(salt)
                        .chain_update(encoded)
                        .finalize();
                    self.add_row(bucket as usize, fetched.hash(&digest.into(), row))
                }
                None => self.add_row(bucket as usize, None),
            }
        })?;
        self.of_rows = Some(of_rows);
        parts
            .into_iter()
            .try_for_each(|part| self.add_part(&salt, part))
    }

    /// Digests the buckets whose rows are in `part`.
    fn add_part(&mut self, salt: &[u8], mut part: Spool) -> Result<()> {
        part.flush()?;
        let blocks = part.blocks().collect::<Result<Vec<_>>>()?;
        let mut rows: Vec<(u32, &[u8])> = Vec::new();
        for block in &blocks {
            let mut unread = &block[..];
            while let Some((bucket, rest)) = unread.split_first_chunk()
                && let Some((length, rest)) = rest.split_first_chunk()
            {
                let encoded;
                (encoded, unread) = rest.split_at(u64::from_le_bytes(*length) as usize);
                rows.push((u32::from_be_bytes(*bucket), encoded));
            }
        }
        rows.sort_unstable();
        for of_bucket in rows.chunk_by(|one, other| one.0 == other.0) {
            let mut hash = Sha256::new_with_prefix(salt);
            for (_, encoded) in of_bucket {
                hash.update(encoded);
            }
            let bucket = &mut self.all[of_bucket[0].0 as usize];
            bucket.rows += of_bucket.len() as u64;
            bucket.digest = hash.finalize().into();
        }
        Ok(())
    }

    /// The buckets that are not shown to be equal.
    pub fn differing(sides: Sides<&Buckets>) -> FixedBitSet {
        let mut differing = &sides.source.unsure | &sides.target.unsure;
        for (number, (source, target)) in sides.source.all.iter().zip(&sides.target.all).enumerate()
        {
            if source != target {
                differing.insert(number);
            }
        }
        differing
    }

    pub fn has_rows(&self, bucket: usize) -> bool {
        self.all[bucket].rows > 0
    }

    pub fn rows_in(&self, is_counted: impl Fn(usize) -> bool) -> u64 {
        let buckets = self.all.iter().enumerate();
        let counted = buckets.filter(|(number, _)| is_counted(*number));
        counted.fold(0, |sum, (_, bucket)| sum.saturating_add(bucket.rows))
    }

    /// Evidence keeps this, so what is hashed must never change.
    pub fn digest_of_all(&self) -> [u8; 32] {
        let mut hash = Sha256::new();
        for bucket in &self.all {
            hash.update(bucket.rows.to_le_bytes());
            hash.update(bucket.digest);
        }
        hash.finalize().into()
    }

    /// What reads the rows of the `chosen` buckets.
    pub fn subset(&self, recipe: &Recipe, chosen: &Arc<FixedBitSet>) -> Subset {
        if self.rows_in(|bucket| chosen[bucket]) == 0 {
            return Subset::Nothing;
        }
        let Some(of_rows) = &self.of_rows else {
            return Subset::Buckets(Arc::new(recipe.clone()), chosen.clone());
        };
        let mut rows = FixedBitSet::with_capacity(of_rows.len());
        for (row, &bucket) in of_rows.iter().enumerate() {
            rows.set(row, chosen[bucket as usize]);
        }
        Subset::Rows(Arc::new(rows))
    }
}

/// Hashes the cells that have no form, by the normal forms that pairing goes by.
struct FetchedCells {
    /// Their positions in the table.
    columns: Vec<usize>,
    normalizers: Vec<Normalizer>,
    scratch: Encoder,
    bytes: Vec<u8>,
}

impl FetchedCells {
    fn new(plan: &TablePlan, side: Side, recipes: &Recipes) -> Result<FetchedCells> {
        let (mut columns, mut normalizers) = (Vec::new(), Vec::new());
        for &index in &recipes.fetched {
            let column = &plan.columns[index];
            let fields = column.fields.each_ref().map(Option::as_ref).both();
            let fields =
                fields.ok_or_else(|| Error::bug("a column with no partner was digested"))?;
            let Sides { source, target } = Normalizer::new(fields, &column.rule);
            normalizers.push(if side == Side::Source { source } else { target });
            columns.push(position(plan, side, index)?);
        }
        Ok(FetchedCells {
            columns,
            normalizers,
            scratch: Encoder::default(),
            bytes: Vec::new(),
        })
    }

    /// The hash of a whole row, from the salted `digest` of its other cells and from these `cells`.
    fn hash(&mut self, digest: &[u8; 32], cells: Row) -> Option<[u8; 32]> {
        self.bytes.clear();
        for (normalizer, cell) in self.normalizers.iter().zip(cells) {
            normalizer
                .normal(cell, &mut self.scratch)
                .write(&mut self.bytes)?;
        }
        Some(
            Sha256::new_with_prefix(digest)
                .chain_update(&self.bytes)
                .finalize()
                .into(),
        )
    }
}

/// Encodes a file's rows, and finds their buckets.
struct FileEncoder<'a> {
    recipe: &'a Recipe,
    /// For each encoded cell: its field, its form, and whether it decides the bucket.
    cells: Vec<(&'a Field, Form, bool)>,
    row: Vec<u8>,
    key: Vec<u8>,
}

impl<'a> FileEncoder<'a> {
    fn new(plan: &'a TablePlan, side: Side, recipes: &'a Recipes) -> FileEncoder<'a> {
        let recipe = &recipes.sides[side];
        let mut cells = Vec::new();
        for (index, (_, form)) in recipes.encoded.iter().zip(&recipe.cells) {
            let field = plan.columns[*index].fields[side].as_ref();
            cells.extend(field.map(|field| (field, *form, recipes.bucketing.contains(index))));
        }
        FileEncoder {
            recipe,
            cells,
            row: Vec::new(),
            key: Vec::new(),
        }
    }

    /// Takes the encoded cells from the start of `row`. Returns its bucket, and its encoding if it has
    /// one.
    fn encode(&mut self, row: &mut Row) -> (u32, Option<&[u8]>) {
        self.row.clear();
        self.key.clear();
        let mut is_whole = true;
        for (&(field, form, is_key), cell) in self.cells.iter().zip(row) {
            let start = self.row.len();
            is_whole &= write_cell(cell, &field.layout, form, &mut self.row).is_some();
            if is_key {
                self.key.extend_from_slice(&self.row[start..]);
            }
        }
        (self.bucket(), is_whole.then_some(&self.row))
    }

    fn bucket(&self) -> u32 {
        let scheme = self.recipe.scheme;
        if let BucketBy::Hash(_) = self.recipe.bucket_by {
            let hash = Sha256::digest(&self.key);
            return (u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) >> 4)
                % scheme.buckets;
        }
        let digits = str::from_utf8(&self.key)
            .unwrap_or_default()
            .trim_end_matches(';');
        let integer = digits.parse::<i128>().unwrap_or(0);
        let bucket = integer / i128::from(scheme.run) % i128::from(scheme.buckets);
        bucket.abs().to_u32().unwrap_or(0)
    }
}
