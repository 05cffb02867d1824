//! Chooses how each side encodes its rows, so that equal bytes mean values that are the same.

use chrono_tz::Tz;

use crate::base::{Error, Result, Side, Sides};
use crate::connect::LARGE_OBJECT;
use crate::connect::digests::{BucketBy, Encoded, Form, Recipe, Scheme};
use crate::pair::normal::Normalizer;
use crate::pair::rules::{ColumnUse, forms_tell_apart};
use crate::plan::{ColumnPlan, Field, TablePlan};
use crate::value::{Kind, Type};

/// A digest costs as many bytes as half a usual row. If one row in a thousand differs, buckets of
/// this size bring 3% of the rows.
const ROWS_PER_BUCKET: u64 = 32;
/// Each takes 40 bytes of memory on each side. Past this, buckets grow.
const MAX_BUCKETS: u64 = 1 << 20;
/// A table this small is digested only when that is forced, and then each row has a bucket.
const MAX_TINY_ROWS: u64 = 1000;

/// A scheme with a new salt, for a table of about this many rows.
pub fn scheme_for(rows: u64) -> Result<Scheme> {
    let mut salt = [0; 16];
    getrandom::fill(&mut salt)
        .map_err(|cause| Error::new(format!("no salt could be made: {cause}")))?;
    let run = if rows <= MAX_TINY_ROWS {
        1
    } else {
        ROWS_PER_BUCKET
    };
    // With a prime number of buckets, keys that go up in any step still spread over them all.
    let mut buckets = (rows / run).clamp(2, MAX_BUCKETS) as u32;
    while (2..=buckets.isqrt()).any(|divisor| buckets.is_multiple_of(divisor)) {
        buckets += 1;
    }
    Ok(Scheme {
        salt,
        buckets,
        run: run as u32,
    })
}

/// How both sides of a table are digested.
pub struct Recipes {
    pub sides: Sides<Recipe>,
    /// The plan's columns that are encoded, in the order of each recipe's cells.
    pub encoded: Vec<usize>,
    /// Those that have no form on both sides. Their cells are fetched from every row.
    pub fetched: Vec<usize>,
    /// Those of `encoded` that decide the bucket.
    pub bucketing: Vec<usize>,
}

impl Recipes {
    pub fn new(plan: &TablePlan, uses: &[ColumnUse], scheme: Scheme) -> Result<Recipes> {
        let (mut encoded, mut fetched) = (Vec::new(), Vec::new());
        for index in by_stored_name(plan, Side::Source) {
            let column = &plan.columns[index];
            // What is not promised is compared only to be counted, and may differ in every row.
            if uses[index] == ColumnUse::Unused || !(column.is_promised() || column.settings.any())
            {
                continue;
            }
            match form_of(plan, column) {
                Some(form) => encoded.push((index, form)),
                None => fetched.push(index),
            }
        }
        let mut bucketing = Vec::new();
        for &(index, _) in &encoded {
            if plan.key.is_empty() || plan.key.contains(&index) {
                let form = bucket_form(plan, &plan.columns[index]);
                bucketing.extend(form.map(|form| (index, form)));
            }
        }
        // Rows with no key are equal or not as wholes, so any of their cells will do.
        if bucketing.is_empty() && plan.key.is_empty() {
            bucketing.clone_from(&encoded);
        }
        let by_integer = match bucketing[..] {
            [(only, _)] if plan.columns[only].fields.iter().flatten().all(is_integer) => Some(only),
            _ => None,
        };
        let sides = Sides::try_new(|side| {
            Result::Ok(Recipe {
                scheme,
                bucket_by: match by_integer {
                    Some(index) => BucketBy::Integer(position(plan, side, index)?),
                    None => BucketBy::Hash(in_table(plan, side, &bucketing)?),
                },
                cells: in_table(plan, side, &encoded)?,
            })
        })?;
        Ok(Recipes {
            sides,
            encoded: encoded.iter().map(|(index, _)| *index).collect(),
            fetched,
            bucketing: bucketing.iter().map(|(index, _)| *index).collect(),
        })
    }

    /// Whether much less would travel than all rows. With a column that is fetched, a digest of each
    /// row travels too.
    pub fn saves_bytes(&self) -> bool {
        self.fetched.is_empty() || self.encoded.len() >= 3 + self.fetched.len()
    }
}

/// The recipe by which a server digests all that is read of one side, whatever the other side is.
///
/// Evidence keeps such digests, so what this gives for a table must never change.
pub fn whole_side_recipe(plan: &TablePlan, side: Side, scheme: Scheme) -> Result<Recipe> {
    let columns = by_stored_name(plan, side);
    let native = |&index: &usize| (index, Form::Native);
    let key = columns
        .iter()
        .filter(|index| plan.key.is_empty() || plan.key.contains(index));
    let key: Vec<_> = key.map(native).collect();
    let bucket_by = match key[..] {
        [(only, _)]
            if plan.columns[only].fields[side]
                .as_ref()
                .is_some_and(is_integer) =>
        {
            BucketBy::Integer(position(plan, side, only)?)
        }
        _ => BucketBy::Hash(in_table(plan, side, &key)?),
    };
    Ok(Recipe {
        scheme,
        bucket_by,
        cells: in_table(plan, side, &Vec::from_iter(columns.iter().map(native)))?,
    })
}

/// The plan's columns that `side` has, sorted by their names there.
fn by_stored_name(plan: &TablePlan, side: Side) -> Vec<usize> {
    let name = |index: usize| Some(&plan.columns[index].fields[side].as_ref()?.column.name);
    let mut columns =
        Vec::from_iter((0..plan.columns.len()).filter(|&index| name(index).is_some()));
    columns.sort_by_key(|&index| name(index));
    columns
}

fn is_integer(field: &Field) -> bool {
    matches!(field.layout.value_type, Type::Integer { .. })
        && (field.layout.reading.is_none() || field.column.value_type == Type::Untyped)
}

/// The position in the table of `side` of the plan's column `index`.
pub fn position(plan: &TablePlan, side: Side, index: usize) -> Result<usize> {
    let field = plan.columns[index].fields[side].as_ref();
    let position = field.and_then(|field| field.origin.pick());
    position.ok_or_else(|| Error::bug("a column was digested that its table lacks"))
}

fn in_table(plan: &TablePlan, side: Side, columns: &[(usize, Form)]) -> Result<Vec<Encoded>> {
    let mut cells = Vec::new();
    for &(index, form) in columns {
        cells.push((position(plan, side, index)?, form));
    }
    Ok(cells)
}

/// Whether the rows of each key would share a bucket. If not, a repeat would be called `extra`.
pub fn keeps_keys_together(plan: &TablePlan) -> bool {
    let mut key = plan.key.iter().map(|&index| &plan.columns[index]);
    plan.key.is_empty() || key.any(|column| bucket_form(plan, column).is_some())
}

/// The form in which two cells of `column` are alike whenever its rule calls them the same.
fn bucket_form(plan: &TablePlan, column: &ColumnPlan) -> Option<Form> {
    if !forms_tell_apart(column) || !column.is_promised() {
        return None;
    }
    let form = form_of(plan, column)?;
    // The native bytes of such a number tell 1.0 from 1.00.
    let mut fields = column.fields.iter().flatten();
    if form == Form::Native && fields.any(|field| field.column.value_type == Type::Decimal(None)) {
        return portable_form(plan, column);
    }
    Some(form)
}

/// The form in which two cells of `column` are alike only if its rule calls them the same.
fn form_of(plan: &TablePlan, column: &ColumnPlan) -> Option<Form> {
    let fields = column.fields.each_ref().map(Option::as_ref).both()?;
    let servers = plan.inputs.each_ref().map(|input| input.digests());
    let native_types =
        Sides::new(|side| Some(servers[side]?.native_type(fields[side].origin.pick()?)));
    if let Some(types) = native_types.both()
        && types.source == types.target
        && Normalizer::read_alike(&Normalizer::new(fields, &column.rule))
        && !differ_in_scale(fields)
    {
        return Some(Form::Native);
    }
    portable_form(plan, column)
}

/// As [`form_of`], among the forms that every kind of side can make.
fn portable_form(plan: &TablePlan, column: &ColumnPlan) -> Option<Form> {
    let fields = column.fields.each_ref().map(Option::as_ref).both()?;
    let servers = plan.inputs.each_ref().map(|input| input.digests());
    for side in Side::BOTH {
        // A server knows nothing of a `type` or `format`. A large object's cell may be its number.
        let field = fields[side];
        let is_plain = field.layout.reading.is_none() && field.column.declared != LARGE_OBJECT;
        if servers[side].is_some_and(|server| !is_plain || !server.has_portable_forms()) {
            return None;
        }
    }
    let in_utc = column.rule.sides.iter().all(|side| side.zone == Tz::UTC);
    let forms = fields.map(|field| match field.layout.value_type.kind() {
        Kind::Number | Kind::Boolean => Some(Form::Number),
        Kind::Text | Kind::Uuid => Some(Form::Text),
        Kind::Binary => Some(Form::Bytes),
        Kind::Date if in_utc => Some(Form::Date),
        Kind::Local | Kind::Instant if in_utc => Some(Form::Timestamp),
        Kind::Time => Some(Form::Time),
        _ => None,
    });
    forms.source.filter(|_| forms.source == forms.target)
}

/// Whether equal numbers would have other trailing zeros on the two sides, and so other native bytes.
fn differ_in_scale(fields: Sides<&Field>) -> bool {
    let scales = fields.map(|field| match field.column.value_type {
        Type::Decimal(digits) => digits.map(|digits| digits.scale),
        _ => None,
    });
    scales.source != scales.target
}

#[cfg(test)]
mod tests {
    use super::scheme_for;

    #[test]
    fn each_scheme_has_its_own_salt_and_a_prime_number_of_buckets() {
        let [one, other] = [0, 1_500_000].map(|rows| scheme_for(rows).unwrap());
        assert_ne!(one.salt, other.salt);
        assert_eq!((one.buckets, other.buckets), (2, 46_877));
    }
}
