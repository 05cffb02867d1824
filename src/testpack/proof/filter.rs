//! The proof for a table's `where`: wherever it is false, so is the agreed one.
//!
//! Both are read as logic over variables, which are columns and whatever else is not understood. A
//! variable is only ever compared with constants, so it behaves alike between any two of them, and
//! a few values stand for all. Ties between variables are ignored, which can only lose a proof.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode};
use indexmap::IndexMap;

use super::column::{ranges, tree};
use super::domain::{Domain, Values};
use super::flow::{Gap, Reasons};
use super::ranges::{COALESCE, Ranges, constant_beside};
use crate::base::Side;
use crate::compare::StagedTable;
use crate::engine::Node;
use crate::value::{Value, number};

/// Bounds the combinations of values, times the size of the conditions.
const MAX_WORK: usize = 5_000_000;
/// Finer than any constant can be.
const OPEN_SCALE: i64 = 40;

const AS_AGREED: &str = "it keeps every row that is promised";
const NEVER_FALSE: &str = "it is false for no row that the columns' types allow";

pub fn prove(table: &StagedTable) -> Result<Reasons, Gap> {
    let mut reasons = Reasons::new();
    for side in Side::BOTH {
        let (Some(filter), promise) = (table.filter(side), table.promise(side)) else {
            continue;
        };
        reasons.insert(if promise.is_some() {
            AS_AGREED
        } else {
            NEVER_FALSE
        });
        if promise.is_some_and(|promise| promise.expression.sql == filter.expression.sql) {
            continue;
        }
        let (filter, promise) = (
            tree(table, filter, side)?,
            promise
                .map(|promise| tree(table, promise, side))
                .transpose()?,
        );
        let ranges = ranges(
            table,
            side,
            promise
                .iter()
                .chain([&filter])
                .flat_map(|tree| &tree.columns),
        );
        if !keeps_promised(&ranges, &filter, promise.as_ref()) {
            return Err(Gap(
                "No rule shows that it keeps every promised row.".to_owned()
            ));
        }
    }
    Ok(reasons)
}

fn keeps_promised(ranges: &Ranges, filter: &Node, promise: Option<&Node>) -> bool {
    let size = promise
        .into_iter()
        .chain([filter])
        .map(|tree| tree.all().len())
        .sum::<usize>();
    let mut reader = Reader {
        ranges,
        variables: IndexMap::new(),
    };
    let filter = reader.formula(filter);
    let promise = promise.map_or(Formula::Constant(Point::truth(true)), |promise| {
        reader.formula(promise)
    });
    let choices: Vec<Vec<Point>> = reader.variables.values().map(Variable::points).collect();
    let work = choices
        .iter()
        .try_fold(size, |work, points| work.checked_mul(points.len()));
    let Some(work) = work.filter(|work| (1..=MAX_WORK).contains(work)) else {
        return false;
    };
    for combination in 0..work / size {
        let (mut rest, mut values) = (combination, Vec::new());
        for points in &choices {
            values.push(&points[rest % points.len()]);
            rest /= points.len();
        }
        let is_false = |formula: &Formula| formula.value(&values) == Point::truth(false);
        if is_false(&filter) && !is_false(&promise) {
            return false;
        }
    }
    true
}

/// A value as far as conditions can tell. Booleans are 0 and 1, and moments are their nanoseconds.
#[derive(Clone, Debug, PartialEq)]
enum Point {
    Null,
    Ordered(BigDecimal),
    Text(String),
    /// Any value that equals no constant, of a type that is not put in order.
    Other,
}

impl Point {
    fn truth(is_true: bool) -> Point {
        Point::Ordered(u8::from(is_true).into())
    }

    fn of(value: &Value) -> Option<Point> {
        Some(match value {
            Value::Null => Point::Null,
            Value::Boolean(truth) => Point::truth(*truth),
            Value::Number(exact) => Point::Ordered(exact.clone()),
            Value::Text(text) => Point::Text(text.clone()),
            moment => Point::Ordered(moment.wall_nanos()?.into()),
        })
    }
}

enum Formula {
    Constant(Point),
    Variable(usize),
    Not(Box<Formula>),
    All(Vec<Formula>),
    Any(Vec<Formula>),
    IsNull(Box<Formula>),
    /// The value, or this where it is NULL.
    Coalesce(Box<Formula>, Point),
    /// Whether the value stands to the constant in one of these ways. Different texts count as
    /// `Less`.
    Compare(Box<Formula>, &'static [Ordering], Point),
}

impl Formula {
    fn value(&self, variables: &[&Point]) -> Point {
        match self {
            Formula::Constant(point) => point.clone(),
            Formula::Variable(number) => variables[*number].clone(),
            Formula::Not(inner) => match inner.value(variables) {
                Point::Null => Point::Null,
                truth => Point::truth(truth == Point::truth(false)),
            },
            Formula::All(parts) | Formula::Any(parts) => {
                let decisive = matches!(self, Formula::Any(_));
                let values: Vec<Point> = parts.iter().map(|part| part.value(variables)).collect();
                if values.contains(&Point::truth(decisive)) {
                    Point::truth(decisive)
                } else if values.contains(&Point::Null) {
                    Point::Null
                } else {
                    Point::truth(!decisive)
                }
            }
            Formula::IsNull(inner) => Point::truth(inner.value(variables) == Point::Null),
            Formula::Coalesce(inner, default) => match inner.value(variables) {
                Point::Null => default.clone(),
                value => value,
            },
            Formula::Compare(inner, wanted, constant) => match (inner.value(variables), constant) {
                (Point::Null, _) | (_, Point::Null) => Point::Null,
                (Point::Ordered(own), Point::Ordered(constant)) => {
                    Point::truth(wanted.contains(&own.cmp(constant)))
                }
                (own, _) => Point::truth(wanted.contains(if own == *constant {
                    &Ordering::Equal
                } else {
                    &Ordering::Less
                })),
            },
        }
    }

    /// The variable whose value this passes on, if it does.
    fn variable(&self) -> Option<usize> {
        match self {
            Formula::Variable(number) => Some(*number),
            Formula::Coalesce(inner, _) => inner.variable(),
            _ => None,
        }
    }
}

struct Variable {
    domain: Domain,
    /// What it is compared with.
    constants: Vec<Point>,
}

impl Variable {
    /// A value of each stretch that its constants cut its domain into.
    fn points(&self) -> Vec<Point> {
        let mut points = Vec::from_iter(self.domain.nullable.then_some(Point::Null));
        let values = &self.domain.values;
        let step = match (values, values.tick()) {
            (Values::Boolean, _) => {
                return [points, vec![Point::truth(false), Point::truth(true)]].concat();
            }
            (Values::Exact(numbers), _) => number::scaled(1, numbers.scale.unwrap_or(OPEN_SCALE)),
            (_, Some(tick)) => tick.into(),
            _ => return [points, vec![Point::Other], self.constants.clone()].concat(),
        };
        let mut near: Vec<BigDecimal> = match values.numbers() {
            Some(numbers) => vec![numbers.least.clone(), numbers.most.clone()],
            None => vec![0.into()],
        };
        for constant in &self.constants {
            if let Point::Ordered(constant) = constant {
                let below = (constant / &step).with_scale_round(0, RoundingMode::Floor) * &step;
                near.extend([&below - &step, &below + &step, below]);
            }
        }
        near.retain(|point| {
            values
                .numbers()
                .is_none_or(|numbers| (&numbers.least..=&numbers.most).contains(&point))
        });
        near.sort();
        near.dedup();
        points.extend(near.into_iter().map(Point::Ordered));
        points
    }
}

struct Reader<'a> {
    ranges: &'a Ranges,
    /// By their SQL.
    variables: IndexMap<String, Variable>,
}

impl Reader<'_> {
    fn formula(&mut self, node: &Node) -> Formula {
        if let Some(known) = self.known_formula(node) {
            return known;
        }
        let entry = self.variables.entry(node.sql.clone());
        let number = entry.index();
        entry.or_insert_with(|| Variable {
            domain: self.ranges.of(node),
            constants: Vec::new(),
        });
        Formula::Variable(number)
    }

    fn known_formula(&mut self, node: &Node) -> Option<Formula> {
        use Ordering::{Equal, Greater, Less};
        let is_logic = node.arguments.iter().all(|argument| {
            self.ranges.of(argument).values == Values::Boolean
                || argument.constant == Some(Value::Null)
        });
        let not = |inner: Formula| Formula::Not(Box::new(inner));
        Some(match (node.name(), &node.arguments[..]) {
            _ if let Some(constant) = &node.constant => Formula::Constant(Point::of(constant)?),
            ("and", parts) if is_logic => {
                Formula::All(parts.iter().map(|part| self.formula(part)).collect())
            }
            ("or", parts) if is_logic => {
                Formula::Any(parts.iter().map(|part| self.formula(part)).collect())
            }
            ("not", [inner]) if is_logic => not(self.formula(inner)),
            ("cast", [inner]) if is_logic && node.value_type == inner.value_type => {
                self.formula(inner)
            }
            ("is null", [inner]) => Formula::IsNull(Box::new(self.formula(inner))),
            ("is not null", [inner]) => not(Formula::IsNull(Box::new(self.formula(inner)))),
            (name, [inner, default])
                if COALESCE.contains(&name) && node.value_type == inner.value_type =>
            {
                let default = Point::of(&constant_beside(default, node)?)?;
                Formula::Coalesce(Box::new(self.formula(inner)), default)
            }
            ("=", [left, right]) if left.sql == right.sql => Formula::Any(vec![
                not(Formula::IsNull(Box::new(self.formula(left)))),
                Formula::Constant(Point::Null),
            ]),
            ("=", [left, right]) => self.compare(left, &[Equal], right)?,
            ("<>", [left, right]) => self.compare(left, &[Less, Greater], right)?,
            ("<", [left, right]) => self
                .order(left, &[Less], right)
                .or_else(|| self.order(right, &[Greater], left))?,
            (">", [left, right]) => self
                .order(left, &[Greater], right)
                .or_else(|| self.order(right, &[Less], left))?,
            ("<=", [left, right]) => not(self
                .order(left, &[Greater], right)
                .or_else(|| self.order(right, &[Less], left))?),
            (">=", [left, right]) => not(self
                .order(left, &[Less], right)
                .or_else(|| self.order(right, &[Greater], left))?),
            ("between", [inner, low, high]) => not(Formula::Any(vec![
                self.order(inner, &[Less], low)?,
                self.order(inner, &[Greater], high)?,
            ])),
            (name @ ("in" | "not in"), [inner, listed @ ..]) => {
                let any = Formula::Any(
                    listed
                        .iter()
                        .map(|each| self.compare(inner, &[Equal], each))
                        .collect::<Option<_>>()?,
                );
                if name == "in" { any } else { not(any) }
            }
            (name @ ("is distinct from" | "is not distinct from"), [left, right])
                if right.constant != Some(Value::Null) =>
            {
                let same = Formula::Coalesce(
                    Box::new(self.compare(left, &[Equal], right)?),
                    Point::truth(false),
                );
                if name == "is distinct from" {
                    not(same)
                } else {
                    same
                }
            }
            _ => return None,
        })
    }

    /// The order of texts depends on the engine, so only their equality is read.
    fn order(
        &mut self,
        value: &Node,
        wanted: &'static [Ordering],
        constant: &Node,
    ) -> Option<Formula> {
        match self.ranges.of(value).values {
            Values::Text(_) => None,
            _ => self.compare(value, wanted, constant),
        }
    }

    fn compare(
        &mut self,
        value: &Node,
        wanted: &'static [Ordering],
        constant: &Node,
    ) -> Option<Formula> {
        let constant = Point::of(&constant_beside(constant, value)?)?;
        let inner = self.formula(value);
        if let Some(number) = inner.variable().filter(|_| constant != Point::Null) {
            self.variables[number].constants.push(constant.clone());
        }
        Some(Formula::Compare(Box::new(inner), wanted, constant))
    }
}
