//! The test on one quantity that best tells the struck rows from the spared ones.
//!
//! A test is scored by how unlikely it is that chance would sort the rows so well, less what it takes
//! to write the test down. Random damage then scores below zero, however many tests are tried.

use bigdecimal::BigDecimal;

/// A test names no more than this many values, or ranges.
const MAX_VALUES: usize = 5;
const MAX_RANGES: usize = 3;

/// A test has to pass this share of the struck rows.
pub const MIN_SHARE_PASSED: f64 = 0.75;

/// What one row has of some quantity, such as its region, or the year of its date.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Flag(bool),
    Number(BigDecimal),
    /// Nanoseconds from 1970.
    Moment(i128),
    Text(String),
}

/// How many rows have a cause, and how many might have had it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rows {
    pub struck: usize,
    pub spared: usize,
}

impl Rows {
    pub fn count(rows: impl Iterator<Item = bool>) -> Rows {
        rows.map(|is_struck| Rows {
            struck: usize::from(is_struck),
            spared: usize::from(!is_struck),
        })
        .sum()
    }

    /// Their shares of the struck rows of `all`, and of its spared ones.
    pub fn shares_of(self, all: Rows) -> (f64, f64) {
        (
            self.struck as f64 / all.struck.max(1) as f64,
            self.spared as f64 / all.spared.max(1) as f64,
        )
    }

    /// Minus the logarithm of the chance that a test which passes this many of `all`, and is blind to
    /// the cause, passes just so many struck ones.
    pub fn surprise(self, all: Rows) -> f64 {
        let passed = self.struck + self.spared;
        let failed = all.struck + all.spared - passed;
        ln_choose(passed + failed, all.struck)
            - ln_choose(passed, self.struck)
            - ln_choose(failed, all.struck - self.struck)
    }
}

impl std::iter::Sum for Rows {
    fn sum<I: Iterator<Item = Rows>>(parts: I) -> Rows {
        parts.fold(Rows::default(), |sum, part| Rows {
            struck: sum.struck + part.struck,
            spared: sum.spared + part.spared,
        })
    }
}

fn ln_choose(all: usize, some: usize) -> f64 {
    ln_factorial(all) - ln_factorial(some) - ln_factorial(all - some)
}

/// By Stirling's series, which is off by less than 0.003.
fn ln_factorial(number: usize) -> f64 {
    let n = number as f64;
    if number < 2 {
        0.0
    } else {
        n * n.ln() - n + (std::f64::consts::TAU * n).ln() / 2.0 + 1.0 / (12.0 * n)
    }
}

/// The least and greatest key of a range. It is `None` where no row lies beyond.
pub type Range = (Option<Key>, Option<Key>);

#[derive(Clone, Debug, PartialEq)]
pub enum Keys {
    Among(Vec<Key>),
    AllBut(Vec<Key>),
    Within(Vec<Range>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub keys: Keys,
    pub passes_null: bool,
}

impl Test {
    pub fn passes(&self, key: Option<&Key>) -> bool {
        let Some(key) = key else {
            return self.passes_null;
        };
        match &self.keys {
            Keys::Among(keys) => keys.contains(key),
            Keys::AllBut(keys) => !keys.contains(key),
            Keys::Within(ranges) => ranges.iter().any(|(least, greatest)| {
                least.as_ref().is_none_or(|least| least <= key)
                    && greatest.as_ref().is_none_or(|greatest| key <= greatest)
            }),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Split {
    pub test: Test,
    /// What it takes to write the test down, in the units of [`Rows::surprise`].
    pub cost: f64,
    pub score: f64,
}

/// Which tests make sense for a quantity.
#[derive(Clone, Copy)]
pub struct Forms {
    pub values: bool,
    pub ranges: bool,
}

/// The rows of each key, in the order of the keys.
struct Histogram<'a> {
    buckets: Vec<(&'a Key, Rows)>,
    null: Rows,
    all: Rows,
}

/// `points` has each row's key, and whether it is struck.
pub fn best_split(points: &[(Option<Key>, bool)], forms: Forms) -> Option<Split> {
    let histogram = Histogram::new(points);
    let mut splits = histogram.by_values(forms.values);
    if forms.ranges {
        splits.extend(histogram.by_ranges());
    }
    // Of two that score the same, the first is the plainer.
    splits.into_iter().reduce(|best, other| {
        if other.score > best.score {
            other
        } else {
            best
        }
    })
}

impl<'a> Histogram<'a> {
    fn new(points: &'a [(Option<Key>, bool)]) -> Histogram<'a> {
        let mut keyed: Vec<(&Key, bool)> = points
            .iter()
            .filter_map(|(key, is_struck)| Some((key.as_ref()?, *is_struck)))
            .collect();
        keyed.sort_unstable();
        let bucket = |same: &[(&'a Key, bool)]| {
            (
                same[0].0,
                Rows::count(same.iter().map(|(_, is_struck)| *is_struck)),
            )
        };
        Histogram {
            buckets: keyed
                .chunk_by(|one, other| one.0 == other.0)
                .map(bucket)
                .collect(),
            null: Rows::count(
                points
                    .iter()
                    .filter(|(key, _)| key.is_none())
                    .map(|(_, is_struck)| *is_struck),
            ),
            all: Rows::count(points.iter().map(|(_, is_struck)| *is_struck)),
        }
    }

    /// How much more of the struck rows than of the spared ones `rows` has.
    fn lean(&self, rows: Rows) -> f64 {
        let (struck, spared) = rows.shares_of(self.all);
        struck - spared
    }

    /// `passed` are the rows that `keys` passes, and `written` is how many keys it names.
    fn split(&self, keys: Keys, passed: Rows, written: usize) -> Option<Split> {
        let passes_null = self.lean(self.null) > 0.0;
        let passed: Rows = [
            passed,
            if passes_null {
                self.null
            } else {
                Rows::default()
            },
        ]
        .into_iter()
        .sum();
        if passed.shares_of(self.all).0 < MIN_SHARE_PASSED || self.lean(passed) <= 0.0 {
            return None;
        }
        let cost = written as f64 * (self.buckets.len() as f64 + 1.0).ln();
        Some(Split {
            test: Test { keys, passes_null },
            cost,
            score: passed.surprise(self.all) - cost,
        })
    }

    /// The tests for a few keys, and for all but a few. Without `names_keys`, only those for NULL.
    fn by_values(&self, names_keys: bool) -> Vec<Split> {
        let mut by_lean = if names_keys {
            self.buckets.clone()
        } else {
            Vec::new()
        };
        by_lean.sort_by(|one, other| self.lean(other.1).total_cmp(&self.lean(one.1)));
        let rows_of =
            |buckets: &[(&Key, Rows)]| buckets.iter().map(|(_, rows)| *rows).sum::<Rows>();
        let keys_of = |buckets: &[(&Key, Rows)]| {
            let mut keys: Vec<Key> = buckets.iter().map(|(key, _)| (*key).clone()).collect();
            keys.sort();
            keys
        };
        let filled = rows_of(&self.buckets);
        let mut splits = Vec::new();
        for count in 0..=MAX_VALUES.min(by_lean.len()) {
            let (first, last) = (&by_lean[..count], &by_lean[by_lean.len() - count..]);
            splits.extend(self.split(Keys::Among(keys_of(first)), rows_of(first), count));
            let left_out = rows_of(last);
            let rest = Rows {
                struck: filled.struck - left_out.struck,
                spared: filled.spared - left_out.spared,
            };
            splits.extend(self.split(Keys::AllBut(keys_of(last)), rest, count));
        }
        splits
    }

    /// The tests for one range, and for that range with its widest gaps cut out.
    fn by_ranges(&self) -> Vec<Split> {
        let struck: Vec<usize> = (0..self.buckets.len())
            .filter(|place| self.buckets[*place].1.struck > 0)
            .collect();
        let (Some(&first), Some(&last)) = (struck.first(), struck.last()) else {
            return Vec::new();
        };
        let mut splits = Vec::new();
        for (start, end) in [(first, last), self.densest_run()] {
            let inside: Vec<usize> = struck
                .iter()
                .copied()
                .filter(|place| (start..=end).contains(place))
                .collect();
            let mut gaps: Vec<(usize, usize)> = inside
                .windows(2)
                .map(|pair| (pair[0], pair[1]))
                .filter(|(before, after)| after - before > 1)
                .collect();
            gaps.sort_by_cached_key(|(before, after)| {
                std::cmp::Reverse(self.rows_between(before + 1, after - 1).spared)
            });
            for count in 0..MAX_RANGES.min(gaps.len() + 1) {
                let mut ends: Vec<usize> = gaps[..count]
                    .iter()
                    .flat_map(|(before, after)| [*before, *after])
                    .collect();
                ends.extend([start, end]);
                ends.sort_unstable();
                splits.extend(self.of_ranges(ends.as_chunks().0));
            }
        }
        splits
    }

    fn rows_between(&self, first: usize, last: usize) -> Rows {
        self.buckets[first..=last]
            .iter()
            .map(|(_, rows)| *rows)
            .sum()
    }

    /// Each of `runs` is the positions of its first and last buckets.
    fn of_ranges(&self, runs: &[[usize; 2]]) -> Option<Split> {
        let key = |place: usize| self.buckets[place].0.clone();
        let range = |&[first, last]: &[usize; 2]| {
            (
                (first > 0).then(|| key(first)),
                (last + 1 < self.buckets.len()).then(|| key(last)),
            )
        };
        let ranges: Vec<Range> = runs.iter().map(range).collect();
        let written = ranges
            .iter()
            .map(|(least, greatest)| {
                if least == greatest {
                    1
                } else {
                    least.iter().chain(greatest).count()
                }
            })
            .sum();
        if ranges.contains(&(None, None)) {
            return None;
        }
        self.split(
            Keys::Within(ranges),
            runs.iter()
                .map(|[first, last]| self.rows_between(*first, *last))
                .sum(),
            written,
        )
    }

    /// The first and last buckets of the run in which struck rows gather, without any strays.
    fn densest_run(&self) -> (usize, usize) {
        let (mut best, mut best_weight) = ((0, 0), f64::MIN);
        let (mut start, mut weight) = (0, 0.0);
        for (place, (_, rows)) in self.buckets.iter().enumerate() {
            if weight <= 0.0 {
                (start, weight) = (place, 0.0);
            }
            let (struck, spared) = rows.shares_of(self.all);
            weight += struck - spared / 2.0;
            if weight > best_weight {
                (best, best_weight) = ((start, place), weight);
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(number: i64) -> Key {
        Key::Number(number.into())
    }

    fn split(
        key: impl Fn(i64) -> Option<i64>,
        mut is_struck: impl FnMut(i64) -> bool,
    ) -> Option<Split> {
        let points: Vec<_> = (0..3000)
            .map(|row| (key(row).map(number), is_struck(row)))
            .collect();
        best_split(
            &points,
            Forms {
                values: true,
                ranges: true,
            },
        )
    }

    #[test]
    fn a_few_values_are_named_and_so_are_the_few_that_are_spared() {
        let keys =
            |is_struck: fn(i64) -> bool| split(|row| Some(row % 9), is_struck).unwrap().test.keys;
        assert_eq!(keys(|row| row % 9 == 4), Keys::Among(vec![number(4)]));
        assert_eq!(keys(|row| row % 9 != 4), Keys::AllBut(vec![number(4)]));
    }

    #[test]
    fn null_is_told_from_values() {
        let test = split(|row| (row % 5 > 0).then_some(row), |row| row % 5 == 0)
            .unwrap()
            .test;
        assert_eq!(
            test,
            Test {
                keys: Keys::Among(Vec::new()),
                passes_null: true
            }
        );
    }

    #[test]
    fn ranges_leave_out_strays_and_gaps() {
        let keys = |is_struck: fn(i64) -> bool| split(Some, is_struck).unwrap().test.keys;
        let range = |least: i64, greatest: i64| (Some(number(least)), Some(number(greatest)));
        assert_eq!(
            keys(|row| (1000..1500).contains(&row) || row % 701 == 5),
            Keys::Within(vec![range(1000, 1499)])
        );
        assert_eq!(
            keys(|row| (100..300).contains(&row) || row >= 2900),
            Keys::Within(vec![range(100, 299), (Some(number(2900)), None)])
        );
    }

    #[test]
    fn random_damage_scores_low_whatever_its_share() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..300 {
            let (one_in, keys) = ([2, 20, 500][round % 3], [3, 50, 3000][round / 3 % 3]);
            let score = split(|row| Some(row % keys), |_| random.u32(..one_in) == 0)
                .map_or(0.0, |split| split.score);
            assert!(score < 9.0, "{score} for one in {one_in}, with {keys} keys");
        }
    }
}
