//! Keeping passwords out of anything that is shown or saved.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::UrlParts;

/// What is shown in place of a secret.
pub const MASK: &str = "***";

/// A parameter holds a secret if its name holds one of these.
const SECRET_NAMES: &str =
    r"password|passwd|pwd|token|secret|authorization|api[-_]?key|authMechanismProperties|\bsig\b";

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(SECRET_NAMES));
/// Matches the password in `scheme://user:password@host`. People leave `@`, `/` and quotes
/// unescaped in passwords, so the match runs to the line's last `@`.
static IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(:/+[^:/\s]*:)[^\n]*@"));
/// Matches the password in `user:password@host`, with no scheme before it.
static IN_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"((?:^|\s)[^:/\s]+:)[^/\s]\S*@"));
/// Matches a secret parameter, such as `password=value`. Only white space is sure to end a value
/// that has no quotes, since `;` and `&` may be part of a password.
static IN_PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"((?:{SECRET_NAMES})\s*=\s*)(?:'[^'\n]*'|"[^"\n]*"|\S*[^\s"'])"#
    ))
});

/// Compiles a pattern that ignores case, and in which `^` matches the start of any line.
fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?im){text}")).expect("the patterns are constants, and tests run them")
}

/// Whether a parameter of this name holds a secret. The name may be percent-encoded.
pub fn is_secret_parameter(name: &str) -> bool {
    SECRET_NAME.is_match(&percent_decode_str(name).decode_utf8_lossy())
}

/// Masks all that could be a password in free text, such as a comment or a driver's message.
///
/// It cannot tell where a password ends, so it masks too much rather than too little. Lines keep
/// their numbers.
pub fn masked(text: &str) -> String {
    let text = IN_URL.replace_all(text, format!("${{1}}{MASK}@"));
    let text = IN_LOGIN.replace_all(&text, format!("${{1}}{MASK}@"));
    IN_PARAMETER
        .replace_all(&text, format!("${{1}}{MASK}"))
        .into_owned()
}

/// Masks exactly what a connection would take for a secret in a `source`, `target` or `engine`.
///
/// `postgres://me@corp:a;b@host/db` gives `postgres://me@corp:***@host/db`.
pub fn masked_location(location: &str) -> String {
    if location.starts_with("sc://") {
        return masked_spark_url(location);
    }
    let Ok(mut url) = UrlParts::split(location) else {
        return masked(location);
    };
    url.password = url.password.map(|_| MASK);
    for (name, value) in &mut url.parameters {
        if is_secret_parameter(name) {
            *value = MASK;
        }
    }
    url.to_string()
}

/// Masks a Spark Connect URL, which separates its parameters with `;`.
fn masked_spark_url(url: &str) -> String {
    let mask_part = |part: &str| match part.split_once('=') {
        Some((name, _)) if is_secret_parameter(name) => format!("{name}={MASK}"),
        _ => masked(part),
    };
    url.split(';').map(mask_part).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::{masked, masked_location};

    #[test]
    fn masks_passwords_however_they_are_written() {
        for text in [
            "postgres://me:hunter2@host/db",
            "postgres://me@corp:hunter2@host/db",
            "postgres://me:a@b/hunter2@host/db",
            "postgres:/me:hunter2@host/db",
            "postgres://host/db?sslpassword=hunter2&x=1",
            "postgres://host/db?password=a;hunter2",
            "jdbc:postgresql://host/db?user=me&password=a'hunter2",
            "sc://host/;token=hunter2;use_ssl=true",
            "me:hunter2@host/db",
            "host=old password = 'x hunter2'",
            "password = \"hunter2\"",
        ] {
            assert!(!masked(text).contains("hunter2"), "{text}");
            assert!(!masked_location(text).contains("hunter2"), "{text}");
        }
        assert_eq!(
            masked("postgres://me@host:5432/db"),
            "postgres://me@host:5432/db"
        );
    }

    #[test]
    fn a_location_keeps_all_but_its_secrets() {
        for (location, expected) in [
            (
                "postgres://me@corp:a b@host:1/db?pass%77ord=a b&user=x@y",
                "postgres://me@corp:***@host:1/db?pass%77ord=***&user=x@y",
            ),
            (
                "sc://host/;token=a;use_ssl=true",
                "sc://host/;token=***;use_ssl=true",
            ),
            ("exports/year=2026", "exports/year=2026"),
        ] {
            assert_eq!(masked_location(location), expected);
        }
    }
}
