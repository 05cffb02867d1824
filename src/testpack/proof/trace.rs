//! Following the subject from the inside of an expression to its result, one call at a time.

use std::collections::BTreeSet;

use super::domain::Values;
use super::flow::{Flow, Gap, Linear, Step};
use super::ranges::{COALESCE, Ranges, is_exact_arithmetic, is_integer, whole_number};
use super::rules::{self, Call, Change};
use crate::base::Side;
use crate::engine::{Node, Operation};
use crate::value::{Leeway, Scale, Type};

/// The value that the agreement speaks of on one side.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Column(usize),
    /// The result of a `convert`, wherever the same SQL stands.
    Converted(&'a Node),
}

impl Subject<'_> {
    pub fn is(&self, node: &Node) -> bool {
        match self {
            Subject::Column(index) => node.operation == Operation::Column(*index),
            Subject::Converted(convert) => node.sql == convert.sql,
        }
    }

    pub fn is_in(&self, node: &Node) -> bool {
        self.is(node) || node.arguments.iter().any(|argument| self.is_in(argument))
    }

    /// The columns that `node` reads apart from the subject.
    pub fn context(&self, node: &Node) -> BTreeSet<usize> {
        match &node.arguments[..] {
            _ if self.is(node) => BTreeSet::new(),
            [] => node.columns.clone(),
            arguments => arguments
                .iter()
                .flat_map(|argument| self.context(argument))
                .collect(),
        }
    }
}

/// A trace takes every column of the [`Subject::context`] to have one value on both sides. Its
/// caller shows that.
pub struct Tracer<'a> {
    pub subject: Subject<'a>,
    pub side: Side,
    pub ranges: Ranges,
    pub leeway: &'a Leeway,
    /// These three are as in [`Call`].
    pub days_are_utc: bool,
    pub partner: &'a Values,
    pub is_shared: bool,
}

impl Tracer<'_> {
    pub fn trace(&self, node: &Node) -> Result<Flow, Gap> {
        if self.subject.is(node) {
            return Ok(Flow::default());
        }
        let holders: Vec<usize> = (0..node.arguments.len())
            .filter(|&place| self.subject.is_in(&node.arguments[place]))
            .collect();
        match (node.name(), &holders[..]) {
            (_, []) => Err(Gap(
                "No rule can follow the column's value through this SQL.".to_owned(),
            )),
            ("case" | "if" | "nullif", _) => self.trace_choice(node),
            (name, _) if COALESCE.contains(&name) => self.trace_choice(node),
            (_, &[place]) => self.trace_call(node, place),
            ("+", [0, 1])
                if let Some((date, weights)) = date_number(node)
                    && self.ranges.of(date).values == Values::Date =>
            {
                let mut flow = self.trace(date)?;
                flow.push(Step::Reversible(format!("date number {weights:?}")));
                flow.reasons
                    .insert("the year, the month and the day each have digits of their own");
                Ok(flow)
            }
            ("+" | "-", [0, 1]) => self.trace_sum(node),
            ("||", [0, 1])
                if node.arguments[0].sql == node.arguments[1].sql
                    && node.arguments[0].value_type == Some(Type::TEXT) =>
            {
                let mut flow = self.trace(&node.arguments[0])?;
                flow.push(Step::Reversible("doubled".to_owned()));
                flow.reasons.insert("doubling text can be undone");
                Ok(flow)
            }
            _ => Err(reads_it_twice(node)),
        }
    }

    fn trace_call(&self, node: &Node, place: usize) -> Result<Flow, Gap> {
        let mut flow = self.trace(&node.arguments[place])?;
        let call = Call {
            node,
            dialect: self.ranges.dialect,
            place,
            domains: node
                .arguments
                .iter()
                .map(|argument| self.ranges.of(argument))
                .collect(),
            leeway: self.leeway_after(&flow),
            days_are_utc: self.days_are_utc,
            partner: flow.steps.is_empty().then_some(self.partner),
            is_shared: self.is_shared,
        };
        let no_rule = || {
            let values = call.domains[place].values.name();
            Gap(format!(
                "No rule shows that {} keeps all these {values} apart.",
                spoken(node)
            ))
        };
        let (rule, effect) = rules::all()
            .find_map(|rule| Some((rule, rule.apply(&call)?)))
            .ok_or_else(no_rule)?;
        flow.lose(effect.loss).ok_or_else(no_rule)?;
        let is_concat = matches!(node.name(), "concat" | "concat_ws");
        flow.moves_null |= call.domains[place].nullable
            && (is_concat || matches!(effect.change, Change::FillsNull));
        match effect.change {
            Change::None => {}
            Change::Linear(linear) => flow.push(Step::Linear(linear)),
            Change::Reversible => flow.push(Step::Reversible(signature(&call))),
            Change::FillsNull => {
                flow.push(Step::Reversible(format!("{} with NULL", signature(&call))))
            }
        }
        flow.reasons.insert(rule.reason);
        Ok(flow)
    }

    /// As in `v + v * 0.2`.
    fn trace_sum(&self, node: &Node) -> Result<Flow, Gap> {
        let (mut flow, right) = (
            self.trace(&node.arguments[0])?,
            self.trace(&node.arguments[1])?,
        );
        let domains: Vec<_> = node
            .arguments
            .iter()
            .map(|argument| self.ranges.of(argument))
            .collect();
        let is_exact = is_exact_arithmetic(node, &domains) && !flow.is_altered && !right.is_altered;
        let (Some(one), Some(other), true) = (flow.linear(), right.linear(), is_exact) else {
            return Err(reads_it_twice(node));
        };
        let sign = if node.name() == "+" { 1 } else { -1 };
        let sum = Linear {
            times: one.times + other.times * sign,
            plus: one.plus + other.plus * sign,
        };
        if sum.times == 0 {
            return Err(reads_it_twice(node));
        }
        flow.steps.clear();
        flow.push(Step::Linear(sum));
        flow.reasons.extend(
            right
                .reasons
                .into_iter()
                .chain(["its terms add up to a multiple of the value"]),
        );
        Ok(flow)
    }

    /// What the agreement lets a value lose once it has taken the steps of `flow`.
    pub fn leeway_after(&self, flow: &Flow) -> Leeway {
        if flow.steps.is_empty() {
            return self.leeway.clone();
        }
        // Rounding `v * 100` to whole numbers is rounding `v` to two digits.
        match flow.linear().and_then(|linear| linear.shift()) {
            Some(shift) => Leeway {
                scale: self.leeway.scale.map(|scale| Scale {
                    digits: scale.digits - shift,
                    ..scale
                }),
                within: self.leeway.within.clone(),
                ..Leeway::default()
            },
            None => Leeway::default(),
        }
    }
}

/// The date of a sum such as `year(v) * 10000 + month(v) * 100 + day(v)`, and the weights of those
/// three parts, if no two days have one sum.
fn date_number(sum: &Node) -> Option<(&Node, [i64; 3])> {
    let (mut waiting, mut date, mut weights) = (vec![sum], None::<&Node>, [0; 3]);
    while let Some(term) = waiting.pop() {
        let (part, weight) = match (term.name(), &term.arguments[..]) {
            _ if !is_integer(term) => return None,
            ("+", [left, right]) => {
                waiting.extend([left, right]);
                continue;
            }
            ("*", [part, weight] | [weight, part]) if let Some(weight) = whole_number(weight) => {
                (part, weight)
            }
            _ => (term, 1),
        };
        let ([own], Some(place)) = (
            &part.arguments[..],
            ["year", "month", "day"]
                .iter()
                .position(|name| *name == part.name()),
        ) else {
            return None;
        };
        if date.get_or_insert(own).sql != own.sql {
            return None;
        }
        weights[place] += weight;
    }
    let [year, month, day] = weights;
    (day >= 1 && month >= 31 * day && year >= 12 * month).then_some((date?, weights))
}

/// Two calls with the same signature do the same to a value.
fn signature(call: &Call) -> String {
    let mut parts = vec![call.node.name().to_owned()];
    for (place, (argument, domain)) in call.node.arguments.iter().zip(&call.domains).enumerate() {
        parts.push(match (&argument.constant, place == call.place) {
            // The width of an integer shows in its bits.
            (_, true)
                if domain.values.numbers().is_some()
                    && matches!(call.node.name(), "~" | "xor" | "^") =>
            {
                format!("{:?}", argument.value_type)
            }
            (_, true) => domain.values.name().to_owned(),
            (Some(constant), _) => format!("{constant:?} {:?}", argument.value_type),
            (None, _) => argument.sql.clone(),
        });
    }
    parts.push(
        Values::of_type(call.node.value_type.as_ref())
            .name()
            .to_owned(),
    );
    format!("{parts:?}")
}

fn reads_it_twice(node: &Node) -> Gap {
    Gap(format!(
        "No rule covers {} with the column's value in more than one place.",
        spoken(node)
    ))
}

/// A node's function or operator, as a sentence calls it.
pub fn spoken(node: &Node) -> String {
    match node.name() {
        "cast" | "try_cast" => "this cast".to_owned(),
        "case" => "this CASE".to_owned(),
        name if name
            .chars()
            .all(|character| character.is_alphanumeric() || character == '_') =>
        {
            format!("{name}()")
        }
        operator => format!("`{operator}`"),
    }
}
