//! Tracing CASE, `if`, `coalesce` and `nullif`.
//!
//! Two forms are known. A recoding gives constants for a few listed values, and passes all others
//! on. A branching chooses by other columns alone, and each of its branches keeps the subject.

use super::domain::Domain;
use super::flow::{Flow, Gap, Loss, Step};
use super::ranges::{COALESCE, arrives_whole, constant_beside, results, whole_number};
use super::trace::{Tracer, spoken};
use crate::base::Side;
use crate::engine::Node;
use crate::value::{Leeway, Rule, Type, Value};

const IDLE: &str = "the values that it replaces never occur in this type";
const DISTINCT: &str = "each replacement is a value that nothing else gives";
const BRANCHED: &str = "other columns choose the branch, and each branch keeps the value";

/// Pairs are compared with each other, which takes quadratic time.
const MAX_PAIRS: usize = 1000;

/// `CASE WHEN tested = from THEN to … ELSE rest END`. A `from` of NULL stands for `IS NULL`.
struct Recoding<'a> {
    tested: &'a Node,
    pairs: Vec<(Value, Value)>,
    rest: &'a Node,
}

/// The part of an agreement that allows a recoding.
#[derive(Clone, Copy, PartialEq)]
enum Allowed {
    /// By `trim`, `ignore_case` or `null_is_empty`, which mean the same from either side.
    Equal,
    NullIs,
    Map,
}

impl Allowed {
    fn reason(self) -> &'static str {
        match self {
            Allowed::Equal => "it replaces a value only by one that is agreed to be the same",
            Allowed::NullIs => "it gives the source's NULL the agreed default",
            Allowed::Map => "it applies the agreed `map`",
        }
    }
}

impl Tracer<'_> {
    pub(super) fn trace_choice(&self, node: &Node) -> Result<Flow, Gap> {
        let unknown = || {
            Gap(format!(
                "No rule shows that {} keeps all values apart.",
                spoken(node)
            ))
        };
        let first = &node.arguments[0];
        if COALESCE.contains(&node.name())
            && self.subject.is_in(first)
            && !self.ranges.of(first).nullable
        {
            let mut flow = self.trace_branch(first, node)?;
            flow.reasons.insert("the value is never NULL");
            return Ok(flow);
        }
        let mut conditions = node
            .arguments
            .iter()
            .step_by(2)
            .take(node.arguments.len() / 2);
        if matches!(node.name(), "case" | "if")
            && conditions.all(|condition| !self.subject.is_in(condition))
        {
            return self.trace_branching(node)?.ok_or_else(unknown);
        }
        let recoding = self.recoding(node).ok_or_else(unknown)?;
        let flow = self.trace_branch(recoding.rest, node)?;
        if recoding.tested.sql == recoding.rest.sql {
            self.recode_in_place(flow, &recoding).ok_or_else(unknown)
        } else {
            self.recode_beside(flow, &recoding).ok_or_else(unknown)
        }
    }

    /// The engine casts each branch to the type of the whole.
    fn trace_branch(&self, branch: &Node, whole: &Node) -> Result<Flow, Gap> {
        let flow = self.trace(branch)?;
        if arrives_whole(branch, &self.ranges.of(branch).values, whole) {
            Ok(flow)
        } else {
            Err(Gap(format!(
                "The results of {} have types that may not keep each other's values.",
                spoken(whole)
            )))
        }
    }

    fn trace_branching(&self, node: &Node) -> Result<Option<Flow>, Gap> {
        let (mut all, mut steps) = (Flow::default(), Vec::new());
        for result in results(&node.arguments) {
            if !self.subject.is_in(result) {
                return Ok(None);
            }
            let flow = self.trace_branch(result, node)?;
            if flow.is_mapped || !flow.drift.is_none() {
                return Ok(None);
            }
            all.is_altered |= flow.is_altered;
            all.is_defaulted |= flow.is_defaulted;
            all.moves_null |= flow.moves_null;
            all.reasons.extend(flow.reasons);
            steps.push(flow.steps);
        }
        if steps.iter().all(|own| *own == steps[0]) {
            all.steps = steps.swap_remove(0);
        } else {
            let conditions: Vec<&str> = node
                .arguments
                .chunks_exact(2)
                .map(|pair| pair[0].sql.as_str())
                .collect();
            all.push(Step::Reversible(format!("branch {conditions:?} {steps:?}")));
        }
        all.reasons.insert(BRANCHED);
        Ok(Some(all))
    }

    fn recoding<'a>(&self, node: &'a Node) -> Option<Recoding<'a>> {
        let result = |result: &Node| constant_beside(result, node);
        match (node.name(), &node.arguments[..]) {
            ("nullif", [tested, from]) => Some(Recoding {
                tested,
                pairs: vec![(compared(from, tested)?, Value::Null)],
                rest: tested,
            }),
            (name, [tested, to]) if COALESCE.contains(&name) => Some(Recoding {
                tested,
                pairs: vec![(Value::Null, result(to)?)],
                rest: tested,
            }),
            ("case" | "if", [condition, rest, to]) if condition.name() == "is not null" => {
                Some(Recoding {
                    tested: &condition.arguments[0],
                    pairs: vec![(Value::Null, result(to)?)],
                    rest,
                })
            }
            ("case" | "if", [branches @ .., rest]) => {
                let (mut tested, mut pairs): (Option<&Node>, Vec<(Value, Value)>) =
                    (None, Vec::new());
                for branch in branches.chunks_exact(2) {
                    for (own, from) in tests(&branch[0])? {
                        if tested.get_or_insert(own).sql != own.sql || pairs.len() > MAX_PAIRS {
                            return None;
                        }
                        // The first branch that takes a value wins.
                        if !pairs.iter().any(|(known, _)| is_same(known, &from)) {
                            pairs.push((from, result(&branch[1])?));
                        }
                    }
                }
                Some(Recoding {
                    tested: tested?,
                    pairs,
                    rest,
                })
            }
            _ => None,
        }
    }

    /// A recoding that passes on the very value that it tests.
    fn recode_in_place(&self, mut flow: Flow, recoding: &Recoding) -> Option<Flow> {
        let domain = self.ranges.of(recoding.tested);
        let changes = |(from, to): &&(Value, Value)| domain.may_hold(from) && !is_same(from, to);
        let mut pairs: Vec<(Value, Value)> =
            recoding.pairs.iter().filter(changes).cloned().collect();
        if pairs.is_empty() {
            flow.reasons.insert(IDLE);
            return Some(flow);
        }
        let moves_null = pairs
            .iter()
            .any(|(from, to)| from.is_null() || to.is_null());
        let is_subject = flow.steps.is_empty() && flow.drift.is_none();
        if is_subject && let Some(allowed) = self.agreed_recoding(&flow, &pairs, &domain) {
            flow.lose(Loss::Agreed)?;
            flow.is_mapped |= allowed == Allowed::Map;
            flow.is_defaulted |= allowed == Allowed::NullIs;
            flow.reasons.insert(allowed.reason());
        } else {
            let is_vacated = |to: &Value| pairs.iter().any(|(from, _)| is_same(from, to));
            if !has_distinct_results(&pairs)
                || pairs
                    .iter()
                    .any(|(_, to)| domain.may_hold(to) && !is_vacated(to))
            {
                return None;
            }
            pairs.sort_by_key(|(from, _)| from.to_string());
            flow.push(Step::Reversible(format!("recode {pairs:?}")));
            flow.reasons.insert(DISTINCT);
        }
        flow.moves_null |= moves_null;
        Some(flow)
    }

    /// How the agreement allows all of `pairs`, if it does.
    fn agreed_recoding(
        &self,
        flow: &Flow,
        pairs: &[(Value, Value)],
        domain: &Domain,
    ) -> Option<Allowed> {
        let Leeway {
            trim,
            ignore_case,
            ref null_is,
            ref map,
            ..
        } = *self.leeway;
        let either_way = Rule {
            leeway: self.leeway.among_sources(),
            ..Rule::default()
        };
        if pairs.iter().all(|(from, to)| either_way.same(from, to)) {
            return Some(Allowed::Equal);
        } else if self.side == Side::Target {
            return None;
        }
        let is_default = |(from, to): &(Value, Value)| {
            from.is_null()
                && !flow.moves_null
                && null_is.as_ref().is_some_and(|default| is_same(default, to))
        };
        if pairs.iter().all(is_default) {
            return Some(Allowed::NullIs);
        }
        // Under `trim` or `ignore_case`, the map takes more values than the SQL lists.
        let is_listed = |list: &[(Value, Value)], (from, to): &(Value, Value)| {
            list.iter()
                .find(|(own, _)| is_same(own, from))
                .is_some_and(|(_, own)| is_same(own, to))
        };
        let is_applied = |pair: &(Value, Value)| {
            is_listed(pairs, pair) || is_same(&pair.0, &pair.1) || !domain.may_hold(&pair.0)
        };
        let is_the_map = pairs
            .iter()
            .all(|pair| is_default(pair) || is_listed(map, pair))
            && map.iter().all(is_applied);
        (is_the_map && !flow.is_altered && !trim && !ignore_case && self.leeway.scale.is_none())
            .then_some(Allowed::Map)
    }

    /// A recoding that tests the subject itself, and passes on something made of it.
    fn recode_beside(&self, mut flow: Flow, recoding: &Recoding) -> Option<Flow> {
        if !self.subject.is(recoding.tested) || flow.is_mapped {
            return None;
        }
        let (tested, mut given) = (
            self.ranges.of(recoding.tested),
            self.ranges.of(recoding.rest),
        );
        let mut pairs = recoding.pairs.clone();
        if pairs.iter().any(|(from, _)| from.is_null()) && !flow.moves_null {
            // Only NULL gives NULL there, and NULL does not get there.
            given.nullable = false;
        }
        pairs.retain(|(from, _)| tested.may_hold(from));
        if !has_distinct_results(&pairs) || pairs.iter().any(|(_, to)| given.may_hold(to)) {
            return None;
        }
        if pairs
            .iter()
            .any(|(from, to)| !from.is_null() || !to.is_null())
        {
            flow.push(Step::Reversible(format!("recode beside {pairs:?}")));
            flow.moves_null = true;
        }
        flow.reasons.insert(DISTINCT);
        Some(flow)
    }
}

/// What a condition tests, and each value for which it is true.
fn tests(condition: &Node) -> Option<Vec<(&Node, Value)>> {
    match (condition.name(), &condition.arguments[..]) {
        ("is null", [tested]) => Some(vec![(tested, Value::Null)]),
        ("=", [length, zero])
            if matches!(length.name(), "length" | "len")
                && length.arguments[0].value_type == Some(Type::TEXT) =>
        {
            (whole_number(zero)? == 0).then(|| vec![(&length.arguments[0], Value::text(""))])
        }
        ("=" | "in", [tested, listed @ ..]) => listed
            .iter()
            .map(|from| Some((tested, compared(from, tested)?)))
            .collect(),
        ("or", choices) => Some(
            choices
                .iter()
                .map(tests)
                .collect::<Option<Vec<_>>>()?
                .concat(),
        ),
        _ => None,
    }
}

/// The one value of `tested` for which `tested = constant` is true.
fn compared(constant: &Node, tested: &Node) -> Option<Value> {
    constant_beside(constant, tested).filter(|value| !value.is_null())
}

/// Both are constants of one sort, or NULL.
fn is_same(one: &Value, other: &Value) -> bool {
    one.kind() == other.kind() && Rule::default().same(one, other)
}

fn has_distinct_results(pairs: &[(Value, Value)]) -> bool {
    pairs.iter().enumerate().all(|(place, (_, to))| {
        !pairs[..place]
            .iter()
            .any(|(_, earlier)| is_same(earlier, to))
    })
}
