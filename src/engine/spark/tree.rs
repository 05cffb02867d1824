//! Builds the tree of an expression in Spark's dialect.
//!
//! Spark does not hand out its own tree, so the `sqlparser` crate makes one. Wherever the two
//! parsers could read an expression differently, the node is opaque.

use sqlparser::ast::{
    BinaryOperator, CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    InTarget, UnaryOperator, Value,
};
use sqlparser::dialect::SparkSqlDialect;
use sqlparser::parser::{Parser, ParserOptions};
use sqlparser::tokenizer::Token;

use super::expression::parse;
use crate::base::{Error, Result};
use crate::engine::ScopeColumn;
use crate::engine::tree::{MAX_NODES, Node, Operation, too_large};

const MAX_DEPTH: usize = 64;
/// The longest text that is parsed. The parser nests a chain such as `1 + 1 + …` with no limit, and
/// its tree is dropped by recursion, so a longer one could overflow the stack.
const MAX_BYTES: usize = 10_000;

/// Takes an expression apart. The nodes have no types or constants yet.
///
/// The arguments are as for [`parse`].
pub fn tree(text: &str, scope: &[ScopeColumn], value_column: Option<usize>) -> Result<Node> {
    if text.len() > MAX_BYTES {
        return Err(too_large());
    }
    let Some(expression) = parse_syntax(text) else {
        return Err(Error::new("the SQL cannot be taken apart"));
    };
    let mut builder = Builder {
        scope,
        value_column,
        node_count: 0,
    };
    builder.node(&expression, 0)
}

/// Parses the whole of `text` as one expression, if `sqlparser` can.
fn parse_syntax(text: &str) -> Option<Expr> {
    // This parser would end a string at an escaped quote.
    if text.contains("\\'") || text.contains("\\\"") {
        return None;
    }
    let parser =
        Parser::new(&SparkSqlDialect {}).with_options(ParserOptions::new().with_unescape(false));
    let mut parser = parser.try_with_sql(text).ok()?;
    let expression = parser.parse_expr().ok()?;
    if parser.peek_token().token != Token::EOF {
        return None;
    }
    Some(expression)
}

/// Turns the parser's expressions into nodes, within the limits on their depth and number.
struct Builder<'a> {
    scope: &'a [ScopeColumn<'a>],
    value_column: Option<usize>,
    node_count: usize,
}

impl Builder<'_> {
    fn node(&mut self, expression: &Expr, depth: usize) -> Result<Node> {
        self.node_count += 1;
        if depth > MAX_DEPTH || self.node_count > MAX_NODES {
            return Err(too_large());
        }
        if let Expr::Nested(inner) = expression {
            return self.node(inner, depth + 1);
        }
        let parsed = parse(&expression.to_string(), self.scope, self.value_column)?;
        let (operation, arguments) = match (expression, &parsed.columns[..]) {
            (_, []) => (Operation::Opaque, Vec::new()),
            (Expr::Identifier(_), &[index]) => (Operation::Column(index), Vec::new()),
            _ => match as_call(expression) {
                Some((name, arguments)) => (Operation::Call(name), arguments),
                None => (Operation::Opaque, Vec::new()),
            },
        };
        let arguments = arguments
            .iter()
            .map(|argument| self.node(argument, depth + 1))
            .collect::<Result<_>>()?;
        let columns = parsed.columns.into_iter().collect();
        Ok(Node::new(operation, arguments, columns, parsed.sql))
    }
}

/// How tightly an expression holds together, from the loosest to the tightest. It ranks only the
/// forms on whose order both parsers agree.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    /// A form that the parsers may rank differently, such as `a ^ b`.
    Unsure,
    Or,
    And,
    Not,
    Comparison,
    Concatenation,
    Sum,
    Product,
    /// A form that no operator beside it can split, such as a name, a call or `CASE … END`.
    Whole,
}

fn precedence(expression: &Expr) -> Precedence {
    use BinaryOperator::*;
    match expression {
        Expr::BinaryOp { op, .. } => match op {
            Or => Precedence::Or,
            And => Precedence::And,
            Eq | NotEq | Lt | LtEq | Gt | GtEq | Spaceship => Precedence::Comparison,
            StringConcat => Precedence::Concatenation,
            Plus | Minus => Precedence::Sum,
            Multiply | Divide | Modulo => Precedence::Product,
            _ => Precedence::Unsure,
        },
        Expr::UnaryOp {
            op: UnaryOperator::Not,
            ..
        } => Precedence::Not,
        Expr::UnaryOp {
            op: UnaryOperator::Minus | UnaryOperator::Plus,
            ..
        } => Precedence::Product,
        Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::In { .. } | Expr::Between { .. } => {
            Precedence::Comparison
        }
        Expr::Like { .. } | Expr::ILike { .. } | Expr::RLike { .. } => Precedence::Comparison,
        Expr::Identifier(_) | Expr::Value(_) | Expr::TypedString(_) | Expr::Interval(_) => {
            Precedence::Whole
        }
        Expr::Nested(_) | Expr::Function(_) | Expr::Cast { .. } | Expr::Case { .. } => {
            Precedence::Whole
        }
        Expr::Substring { .. } | Expr::Trim { .. } | Expr::Floor { .. } | Expr::Ceil { .. } => {
            Precedence::Whole
        }
        _ => Precedence::Unsure,
    }
}

/// The name and arguments of `expression`, if it is a plain call or operator that Spark is sure to
/// group in the same way.
fn as_call(expression: &Expr) -> Option<(String, Vec<Expr>)> {
    let outer = precedence(expression);
    if outer == Precedence::Whole {
        return as_enclosed(expression);
    }
    let (name, operands) = as_operator(expression)?;
    for operand in &operands {
        let inner = precedence(operand);
        let is_unambiguous = match outer {
            Precedence::Unsure => inner == Precedence::Whole,
            // The parsers may group a chain of comparisons differently.
            Precedence::Comparison => inner > outer,
            _ => inner >= outer,
        };
        if !is_unambiguous {
            return None;
        }
    }
    Some((name, operands))
}

/// The name and operands of an operator, such as `a + b` or `a NOT LIKE b`.
fn as_operator(expression: &Expr) -> Option<(String, Vec<Expr>)> {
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

fn with_not(name: &str, negated: bool) -> String {
    if negated {
        format!("not {name}")
    } else {
        name.to_owned()
    }
}

/// The name and arguments of a form whose arguments stand between brackets or keywords.
fn as_enclosed(expression: &Expr) -> Option<(String, Vec<Expr>)> {
    let (name, arguments): (&str, Vec<&Expr>) = match expression {
        Expr::Function(function) => return as_function_call(function),
        Expr::Case {
            operand,
            conditions,
            else_result,
            ..
        } => {
            let bracketed = |inner: &Expr| Box::new(Expr::Nested(Box::new(inner.clone())));
            let mut arguments = Vec::new();
            for branch in conditions {
                let condition = match operand {
                    // `CASE x WHEN 1` means `CASE WHEN (x) = (1)`.
                    Some(operand) => Expr::BinaryOp {
                        left: bracketed(operand),
                        op: BinaryOperator::Eq,
                        right: bracketed(&branch.condition),
                    },
                    None => branch.condition.clone(),
                };
                arguments.push(condition);
                arguments.push(branch.result.clone());
            }
            let otherwise = else_result.as_deref().cloned();
            arguments.push(otherwise.unwrap_or(Expr::value(Value::Null)));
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

/// The name and arguments of a function's call, unless an argument is named, `*` or a lambda.
fn as_function_call(function: &Function) -> Option<(String, Vec<Expr>)> {
    let FunctionArguments::List(list) = &function.args else {
        return None;
    };
    let mut arguments = Vec::new();
    for argument in &list.args {
        match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Lambda(_))) => return None,
            FunctionArg::Unnamed(FunctionArgExpr::Expr(inner)) => arguments.push(inner.clone()),
            _ => return None,
        }
    }
    Some((function.name.to_string().to_lowercase(), arguments))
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
