//! Rules that make text, or work on it. Those for arrays are here too.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{
    AGREED, BOTH, CASTS, Call, Change, DUCKDB, Effect, Place, REVERSIBLE, Rule, SPARK, UNCHANGED,
    require,
};
use crate::sql::Dialect;
use crate::testpack::proof::domain::{Form, Values};
use crate::testpack::proof::flow::Loss;
use crate::testpack::proof::ranges::is_integer;
use crate::value::{Type, Value};

const TRIMS: &[&str] = &["trim", "ltrim", "rtrim", "btrim"];
const CASES: &[&str] = &["lower", "lcase", "upper", "ucase"];
const ENCODED: &str = "the encoding can be undone";
const HASHED: &str = "no two values are known to have one SHA-2 hash";

pub const RULES: &[Rule] = &[
    Rule {
        names: CASTS,
        dialects: BOTH,
        subject: Place::Only,
        reason: "each value has a text of its own",
        effect: |call| {
            require(call.result().texts().is_some() && has_own_text(call))?;
            // Text equals a whole number or a UUID if it is that value's usual spelling.
            let is_usual = is_integer(call.argument()) || *call.input() == Values::Uuid;
            Some(
                if is_usual && matches!(call.partner, Some(Values::Text(_))) {
                    UNCHANGED
                } else {
                    REVERSIBLE
                },
            )
        },
    },
    Rule {
        names: &["||", "concat", "concat_ws"],
        dialects: BOTH,
        subject: Place::Any,
        reason: "the text that it adds can be taken off again",
        effect: joins,
    },
    Rule {
        names: &["printf", "format"],
        dialects: DUCKDB,
        subject: Place::Second,
        reason: "the format keeps every digit",
        effect: formats,
    },
    Rule {
        names: &[
            "hex",
            "to_hex",
            "bin",
            "base64",
            "to_base64",
            "url_encode",
            "encode",
        ],
        dialects: BOTH,
        subject: Place::Only,
        reason: ENCODED,
        effect: |call| {
            let is_bits = matches!(call.node.name(), "hex" | "to_hex" | "bin")
                && call.argument().value_type == Some(Type::BIGINT);
            (is_bits || is_text_or_bytes(call) && call.node.name() != "bin").then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["cast", "encode"],
        dialects: SPARK,
        subject: Place::First,
        reason: ENCODED,
        effect: |call| {
            let is_utf8 =
                call.node.name() == "cast" || call.text_at(1)?.eq_ignore_ascii_case("utf-8");
            (is_utf8 && call.input().texts().is_some() && call.result() == Values::Binary)
                .then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["to_json"],
        dialects: DUCKDB,
        subject: Place::Only,
        reason: ENCODED,
        effect: |call| is_kept_inside(call).then_some(REVERSIBLE),
    },
    Rule {
        names: &["list_value", "json_array", "json_object"],
        dialects: DUCKDB,
        subject: Place::Any,
        reason: "it only wraps the value",
        effect: |call| {
            // Other elements could have the value cast to their type.
            let is_alone = if call.node.name() == "json_object" {
                call.has_arguments(2) && call.place == 1 && call.text_at(0).is_some()
            } else {
                call.has_arguments(1)
            };
            (is_alone && is_kept_inside(call)).then_some(Effect {
                loss: Loss::Nothing,
                change: Change::FillsNull,
            })
        },
    },
    Rule {
        names: &["cast"],
        dialects: BOTH,
        subject: Place::Only,
        reason: "the cast reads back text that was made of such a value",
        effect: |call| {
            let is_whole = call
                .result()
                .numbers()
                .is_some_and(|numbers| numbers.scale >= Some(0));
            let form = call.input().texts()?.form;
            (matches!(form, Form::Integer | Form::DateDigits) && is_whole
                || form == Form::Uuid && call.result() == Values::Uuid)
                .then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["translate"],
        dialects: DUCKDB,
        subject: Place::First,
        reason: "it only exchanges characters for each other",
        effect: |call| {
            let lists = [call.text_at(1)?, call.text_at(2)?];
            let [from, to] = lists.map(|list| list.chars().collect::<BTreeSet<char>>());
            let has_no_repeats = lists.iter().all(|list| list.chars().count() == from.len());
            (call.input().texts().is_some() && from == to && has_no_repeats).then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["sha256"],
        dialects: DUCKDB,
        subject: Place::Only,
        reason: HASHED,
        effect: |call| is_text_or_bytes(call).then_some(REVERSIBLE),
    },
    Rule {
        names: &["sha2"],
        dialects: SPARK,
        subject: Place::First,
        reason: HASHED,
        // Any other length gives NULL.
        effect: |call| {
            (is_text_or_bytes(call) && [0, 224, 256, 384, 512].contains(&call.number_at(1)?))
                .then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["md5", "sha1"],
        dialects: BOTH,
        subject: Place::Only,
        reason: "two values have one whole MD5 or SHA-1 hash only if both were crafted for it",
        effect: |call| is_text_or_bytes(call).then_some(REVERSIBLE),
    },
    Rule {
        names: &["reverse"],
        dialects: BOTH,
        subject: Place::Only,
        reason: "reversing can be undone",
        effect: |call| call.input().texts().map(|_| REVERSIBLE),
    },
    Rule {
        names: &["repeat"],
        dialects: BOTH,
        subject: Place::First,
        reason: "repeating can be undone",
        effect: |call| {
            (call.input().texts().is_some() && call.number_at(1)? >= 1).then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["replace"],
        dialects: BOTH,
        subject: Place::First,
        reason: "what it replaces never occurs in this type",
        effect: |call| {
            let (texts, from, to) = (call.input().texts()?, call.text_at(1)?, call.text_at(2)?);
            (from == to || from.chars().any(|character| !texts.may_have(character)))
                .then_some(UNCHANGED)
        },
    },
    Rule {
        names: &["replace"],
        dialects: BOTH,
        subject: Place::First,
        reason: "the replacement can be undone",
        effect: replaces,
    },
    Rule {
        names: &["left", "right", "substr", "substring"],
        dialects: BOTH,
        subject: Place::First,
        reason: "no value of this type is long enough to be cut",
        effect: |call| {
            let texts = call.input().texts()?;
            let is_whole = match (call.node.name(), call.node.arguments.len()) {
                ("left" | "right", 2) => texts.is_at_most(call.number_at(1)?),
                ("substr" | "substring", 2) => call.number_at(1)? == 1,
                ("substr" | "substring", 3) => {
                    call.number_at(1)? == 1 && texts.is_at_most(call.number_at(2)?)
                }
                _ => false,
            };
            is_whole.then_some(UNCHANGED)
        },
    },
    Rule {
        names: &["lpad", "rpad"],
        dialects: BOTH,
        subject: Place::First,
        reason: "the padding cuts nothing, and can be taken off again",
        effect: |call| {
            let texts = call.input().texts()?;
            require(texts.is_at_most(call.number_at(1)?))?;
            let padding = (call.node.name(), texts.form, call.text_at(2)?);
            matches!(
                padding,
                ("lpad", Form::Integer, "0" | " ") | ("rpad", Form::Integer | Form::Unpadded, " ")
            )
            .then_some(REVERSIBLE)
        },
    },
    Rule {
        names: TRIMS,
        dialects: BOTH,
        subject: Place::First,
        reason: "no value of this type has what it trims",
        effect: |call| {
            let (texts, trimmed) = (call.input().texts()?, trimmed(call)?);
            let is_padding =
                call.node.name() == "rtrim" && trimmed == " " && texts.form == Form::Unpadded;
            (is_padding || !trimmed.chars().any(|character| texts.may_have(character)))
                .then_some(UNCHANGED)
        },
    },
    Rule {
        names: TRIMS,
        dialects: BOTH,
        subject: Place::First,
        reason: TRIMMED,
        effect: |call| {
            require(call.leeway.trim && call.input().texts().is_some())?;
            trimmed(call)?
                .chars()
                .all(char::is_whitespace)
                .then_some(AGREED)
        },
    },
    Rule {
        names: &["regexp_replace"],
        dialects: BOTH,
        subject: Place::First,
        reason: TRIMMED,
        effect: |call| {
            const ENDS: [&str; 8] = [
                r"^\s+", r"\s+$", r"^\s*", r"\s*$", "^ +", " +$", "^ *", " *$",
            ];
            require(
                call.leeway.trim && call.input().texts().is_some() && call.text_at(2)?.is_empty(),
            )?;
            // Other options would let `^` and `$` match at each line.
            require(call.has_arguments(3) || call.text_at(3)? == "g")?;
            call.text_at(1)?
                .split('|')
                .all(|choice| ENDS.contains(&choice))
                .then_some(AGREED)
        },
    },
    Rule {
        names: CASES,
        dialects: BOTH,
        subject: Place::Only,
        reason: "these texts have each letter in one case only",
        effect: |call| {
            let alphabet = call
                .input()
                .texts()?
                .alphabet
                .as_ref()
                .filter(|alphabet| alphabet.iter().all(char::is_ascii))?;
            let lowers = matches!(call.node.name(), "lower" | "lcase");
            let change = if lowers {
                char::to_ascii_lowercase
            } else {
                char::to_ascii_uppercase
            };
            let changed: BTreeSet<char> = alphabet.iter().map(change).collect();
            if changed == *alphabet {
                Some(UNCHANGED)
            } else {
                (changed.len() == alphabet.len() && call.is_shared).then_some(REVERSIBLE)
            }
        },
    },
    // `upper` is missing because it gives I for both i and the Turkish ı. Spark's `lower` gives two
    // characters for İ.
    Rule {
        names: &["lower", "lcase"],
        dialects: DUCKDB,
        subject: Place::Only,
        reason: "`ignore_case` is agreed",
        effect: |call| {
            (call.leeway.ignore_case && call.input().texts().is_some()).then_some(AGREED)
        },
    },
    Rule {
        names: &[
            "list_sort",
            "array_sort",
            "list_reverse_sort",
            "list_reverse",
            "array_reverse",
        ],
        dialects: DUCKDB,
        subject: Place::Only,
        reason: "it only moves elements, and `unordered` is agreed",
        effect: |call| (call.leeway.unordered && *call.input() == Values::Array).then_some(AGREED),
    },
];

const TRIMMED: &str = "it takes only white space off the ends, and `trim` is agreed";

fn is_text_or_bytes(call: &Call) -> bool {
    matches!(call.input(), Values::Text(_) | Values::Binary)
}

/// Whether the input stays exact inside JSON or a list.
fn is_kept_inside(call: &Call) -> bool {
    matches!(
        call.input(),
        Values::Text(_) | Values::Boolean | Values::Date | Values::Uuid
    ) || call.argument().value_type == Some(Type::BIGINT)
}

/// Whether the engine writes different inputs as different text.
fn has_own_text(call: &Call) -> bool {
    match call.input() {
        Values::Exact(_) | Values::Real | Values::Float | Values::Boolean | Values::Text(_) => true,
        Values::Date | Values::Timestamp(_) | Values::Time(_) | Values::Uuid => true,
        // DuckDB escapes the bytes that are not plain text.
        Values::Binary | Values::Json => call.dialect == Dialect::DuckDb,
        Values::Interval | Values::Array | Values::Nothing | Values::Unknown => false,
    }
}

fn joins(call: &Call) -> Option<Effect> {
    require(
        call.result().texts().is_some() && has_own_text(call) && *call.input() != Values::Json,
    )?;
    let adds_nothing = call.input().texts().is_some()
        && call
            .others()
            .all(|(other, _)| other.constant == Some(Value::text("")));
    let plain = if adds_nothing { UNCHANGED } else { REVERSIBLE };
    let fills_null = Effect {
        loss: Loss::Nothing,
        change: Change::FillsNull,
    };
    let may_be_empty = matches!(call.input(), Values::Binary)
        || call
            .input()
            .texts()
            .is_some_and(|texts| texts.shortest == 0);
    match (call.node.name(), call.dialect) {
        // NULL is left out with its separator, which shows as long as some other part is there.
        ("concat_ws", _) => {
            require(
                call.place > 0
                    && call
                        .others()
                        .all(|(_, other)| other.values != Values::Array),
            )?;
            let (separator, has_part) = (
                call.text_at(0)?,
                call.others().skip(1).any(|(_, other)| !other.nullable),
            );
            if call.is_nullable() {
                (has_part && !separator.is_empty()).then_some(fills_null)
            } else {
                Some(REVERSIBLE)
            }
        }
        // DuckDB's `concat` takes NULL for empty text.
        ("concat", Dialect::DuckDb) if call.is_nullable() && !may_be_empty => Some(fills_null),
        ("concat", Dialect::DuckDb) if call.is_nullable() => {
            let change = if adds_nothing {
                Change::None
            } else {
                Change::FillsNull
            };
            call.leeway.null_is_empty.then_some(Effect {
                loss: Loss::Agreed,
                change,
            })
        }
        ("concat", Dialect::DuckDb) => Some(plain),
        _ => call
            .others()
            .all(|(_, other)| !other.nullable)
            .then_some(plain),
    }
}

fn formats(call: &Call) -> Option<Effect> {
    static ONE_FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\A[^%{}]*(?:%(0?[0-9]{0,2}d|s|\.[0-9]{2}[eg]|\.[0-9]{1,2}f)|(\{\}))[^%{}]*\z")
            .expect("the pattern is a constant, and tests run it")
    });
    let found = ONE_FIELD.captures(call.text_at(0).filter(|_| call.has_arguments(2))?)?;
    let field = found
        .get(if call.node.name() == "printf" { 1 } else { 2 })?
        .as_str();
    let is_whole = match call.input() {
        Values::Text(_) => field == "s" || field == "{}",
        // The number passes through a double, and is then rounded to these places.
        Values::Exact(numbers) if field.ends_with('f') => {
            let places: i64 = field[1..field.len() - 1].parse().ok()?;
            numbers.has_at_most(places) && numbers.digits()? <= 14 && call.is_shared
        }
        Values::Exact(_) => {
            call.argument().value_type == Some(Type::BIGINT)
                && (field.ends_with('d') || field == "{}")
        }
        // Seventeen digits tell all doubles apart.
        Values::Float => {
            field == "{}"
                || field
                    .strip_prefix('.')
                    .is_some_and(|digits| !digits.ends_with('f') && digits[..2] >= *"17")
        }
        _ => false,
    };
    is_whole.then_some(REVERSIBLE)
}

fn replaces(call: &Call) -> Option<Effect> {
    let (texts, from, to) = (call.input().texts()?, call.text_at(1)?, call.text_at(2)?);
    // Where one character is escaped, as `%` by `%%`, its first occurrence in the result shows
    // where an escape stands.
    let escapes = from.chars().count() == 1 && to.contains(from);
    let drops_dashes = texts.form == Form::Uuid && from == "-" && to.is_empty();
    (escapes || drops_dashes).then_some(REVERSIBLE)
}

/// The characters that a call takes off the ends.
fn trimmed<'a>(call: &'a Call) -> Option<&'a str> {
    /// Unicode's space separators.
    const SPACES: &str = " \u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\
        \u{2005}\u{2006}\u{2007}\u{2008}\u{2009}\u{200a}\u{202f}\u{205f}\u{3000}";
    match (call.node.arguments.len(), call.dialect) {
        (1, Dialect::DuckDb) => Some(SPACES),
        (1, Dialect::Spark) => Some(" "),
        // In Spark, only `btrim` takes the text first.
        (2, Dialect::Spark) if call.node.name() != "btrim" => None,
        _ => call.text_at(1),
    }
}
