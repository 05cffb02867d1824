//! The tree of an expression in Spark's dialect.
//!
//! Spark does not hand out its own, so another parser makes it. Wherever the two could read an expression
//! differently, the node is opaque.

use sqlparser::ast::{
    BinaryOperator, CastKind, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, InTarget,
    UnaryOperator, Value,
};
use sqlparser::dialect::SparkSqlDialect;
use sqlparser::parser::{Parser, ParserOptions};
use sqlparser::tokenizer::Token;

use super::parse;
use crate::base::{Error, Result};
use crate::engine::ScopeColumn;
use crate::engine::tree::{MAX_NODES, Node, Operation, too_large};

const MAX_DEPTH: usize = 64;
/// The parser nests a chain such as `1 + 1 + …` with no limit, and its tree is dropped by recursion.
const MAX_BYTES: usize = 10_000;

/// It has no types or constants yet.
pub fn tree(text: &str, scope: &[ScopeColumn], own: Option<usize>) -> Result<Node> {
    let unread = || Error::new("the SQL cannot be taken apart");
    if text.len() > MAX_BYTES {
        return Err(too_large());
    } else if text.contains("\\'") || text.contains("\\\"") {
        // This parser would end a string at an escaped quote.
        return Err(unread());
    }
    let parser =
        Parser::new(&SparkSqlDialect {}).with_options(ParserOptions::new().with_unescape(false));
    let mut parser = parser.try_with_sql(text).map_err(|_| unread())?;
    let expression = parser.parse_expr().map_err(|_| unread())?;
    if parser.peek_token().token != Token::EOF {
        return Err(unread());
    }
    Builder {
        scope,
        own,
        nodes: 0,
    }
    .node(&expression, 0)
}

struct Builder<'a> {
    scope: &'a [ScopeColumn<'a>],
    own: Option<usize>,
    nodes: usize,
}

impl Builder<'_> {
    fn node(&mut self, expression: &Expr, depth: usize) -> Result<Node> {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(too_large());
        } else if let Expr::Nested(inner) = expression {
            return self.node(inner, depth + 1);
        }
        let parsed = parse(&expression.to_string(), self.scope, self.own)?;
        let (operation, arguments) = match (expression, &parsed.columns[..]) {
            (_, []) => (Operation::Opaque, Vec::new()),
            (Expr::Identifier(_), &[index]) => (Operation::Column(index), Vec::new()),
            _ => call(expression).map_or((Operation::Opaque, Vec::new()), |(name, list)| {
                (Operation::Call(name), list)
            }),
        };
        let arguments = arguments
            .iter()
            .map(|argument| self.node(argument, depth + 1))
            .collect::<Result<_>>()?;
        Ok(Node::new(
            operation,
            arguments,
            parsed.columns.into_iter().collect(),
            parsed.sql,
        ))
    }
}

/// How tightly an expression holds together, among the forms on whose order both parsers agree.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Unsure,
    Or,
    And,
    Not,
    Comparison,
    Concatenation,
    Sum,
    Product,
    Whole,
}

fn binding(expression: &Expr) -> Binding {
    use BinaryOperator::*;
    match expression {
        Expr::BinaryOp { op, .. } => match op {
            Or => Binding::Or,
            And => Binding::And,
            Eq | NotEq | Lt | LtEq | Gt | GtEq | Spaceship => Binding::Comparison,
            StringConcat => Binding::Concatenation,
            Plus | Minus => Binding::Sum,
            Multiply | Divide | Modulo => Binding::Product,
            _ => Binding::Unsure,
        },
        Expr::UnaryOp {
            op: UnaryOperator::Not,
            ..
        } => Binding::Not,
        Expr::UnaryOp {
            op: UnaryOperator::Minus | UnaryOperator::Plus,
            ..
        } => Binding::Product,
        Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::In { .. } | Expr::Between { .. } => {
            Binding::Comparison
        }
        Expr::Like { .. } | Expr::ILike { .. } | Expr::RLike { .. } => Binding::Comparison,
        Expr::Identifier(_) | Expr::Value(_) | Expr::TypedString(_) | Expr::Interval(_) => {
            Binding::Whole
        }
        Expr::Nested(_) | Expr::Function(_) | Expr::Cast { .. } | Expr::Case { .. } => {
            Binding::Whole
        }
        Expr::Substring { .. } | Expr::Trim { .. } | Expr::Floor { .. } | Expr::Ceil { .. } => {
            Binding::Whole
        }
        _ => Binding::Unsure,
    }
}

/// The name and arguments of a plain call or operator.
fn call(expression: &Expr) -> Option<(String, Vec<Expr>)> {
    let own = binding(expression);
    let (name, arguments) = if own == Binding::Whole {
        enclosed(expression)?
    } else {
        operator(expression)?
    };
    let is_clear = |operand: &Expr| match own {
        Binding::Whole => true,
        Binding::Unsure => binding(operand) == Binding::Whole,
        Binding::Comparison => binding(operand) > own,
        _ => binding(operand) >= own,
    };
    arguments.iter().all(is_clear).then_some((name, arguments))
}

fn operator(expression: &Expr) -> Option<(String, Vec<Expr>)> {
    let with_not = |name: &str, negated: bool| {
        if negated {
            format!("not {name}")
        } else {
            name.to_owned()
        }
    };
    let (name, operands): (String, Vec<&Expr>) = match expression {
        Expr::BinaryOp {
            left,
            op: BinaryOperator::Spaceship,
            right,
        } => ("is not distinct from".into(), vec![left, right]),
        Expr::BinaryOp { left, op, right } => (op.to_string(), vec![left, right]),
        Expr::UnaryOp { op, expr } => (op.to_string(), vec![expr]),
        Expr::IsNull(operand) => ("is null".into(), vec![operand]),
        Expr::IsNotNull(operand) => ("is not null".into(), vec![operand]),
        Expr::Between {
            expr,
            negated: false,
            low,
            high,
        } => ("between".into(), vec![expr, low, high]),
        Expr::In {
            expr,
            target: InTarget::List(list),
            negated,
            ..
        } => (
            with_not("in", *negated),
            [&**expr].into_iter().chain(list).collect(),
        ),
        Expr::Like {
            expr,
            pattern,
            negated,
            ..
        } => (with_not("like", *negated), vec![expr, pattern]),
        Expr::ILike {
            expr,
            pattern,
            negated,
            ..
        } => (with_not("ilike", *negated), vec![expr, pattern]),
        Expr::RLike {
            expr,
            pattern,
            negated,
            ..
        } => (with_not("rlike", *negated), vec![expr, pattern]),
        _ => return None,
    };
    Some((name.to_lowercase(), operands.into_iter().cloned().collect()))
}

/// A form whose arguments stand between brackets or keywords.
fn enclosed(expression: &Expr) -> Option<(String, Vec<Expr>)> {
    let (name, arguments): (&str, Vec<&Expr>) = match expression {
        Expr::Function(function) => {
            let FunctionArguments::List(list) = &function.args else {
                return None;
            };
            let plain = |argument: &FunctionArg| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Lambda(_))) => None,
                FunctionArg::Unnamed(FunctionArgExpr::Expr(inner)) => Some(inner.clone()),
                _ => None,
            };
            return Some((
                function.name.to_string().to_lowercase(),
                list.args.iter().map(plain).collect::<Option<_>>()?,
            ));
        }
        Expr::Case {
            operand,
            conditions,
            else_result,
            ..
        } => {
            let bracketed = |inner: &Expr| Box::new(Expr::Nested(Box::new(inner.clone())));
            let mut arguments = Vec::new();
            for branch in conditions {
                arguments.push(match operand {
                    Some(operand) => Expr::BinaryOp {
                        left: bracketed(operand),
                        op: BinaryOperator::Eq,
                        right: bracketed(&branch.condition),
                    },
                    None => branch.condition.clone(),
                });
                arguments.push(branch.result.clone());
            }
            arguments.push(
                else_result
                    .as_deref()
                    .cloned()
                    .unwrap_or(Expr::value(Value::Null)),
            );
            return Some(("case".to_owned(), arguments));
        }
        Expr::Cast {
            kind: CastKind::Cast | CastKind::DoubleColon,
            expr,
            ..
        } => ("cast", vec![expr]),
        Expr::Cast { expr, .. } => ("try_cast", vec![expr]),
        Expr::Trim {
            expr,
            trim_what: None,
            trim_characters: None,
            ..
        } => ("trim", vec![expr]),
        Expr::Substring {
            expr,
            substring_from: Some(from),
            substring_for,
            ..
        } => (
            "substring",
            [&**expr, from]
                .into_iter()
                .chain(substring_for.as_deref())
                .collect(),
        ),
        _ => return None,
    };
    Some((name.to_owned(), arguments.into_iter().cloned().collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(node: &Node) -> String {
        match &node.operation {
            Operation::Column(index) => format!("a{index}"),
            Operation::Opaque => "?".to_owned(),
            Operation::Call(name) => {
                format!(
                    "{name}({})",
                    node.arguments
                        .iter()
                        .map(outline)
                        .collect::<Vec<_>>()
                        .join(" ")
                )
            }
        }
    }

    #[test]
    fn what_the_parsers_could_group_differently_is_opaque() {
        let scope = ["v", "w"].map(|name| ScopeColumn { name, layout: None });
        let read = |sql: &str| outline(&tree(sql, &scope, None).unwrap());
        assert_eq!(
            read("(v + 1) * 2 > `w` and not w is null"),
            "and(>(*(+(a0 ?) ?) a1) not(is null(a1)))"
        );
        assert_eq!(read("case v when 1 then w end"), "case(=(a0 ?) a1 ?)");
        assert_eq!(read("v || w * 2"), "?");
        assert_eq!(read("v ^ w + 1"), "?");
        assert_eq!(read("transform(array(v), x -> x)"), "?");
        assert!(tree(r"v || '\'' || w", &scope, None).is_err());
    }
}
