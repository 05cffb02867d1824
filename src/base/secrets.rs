//! Keeping passwords out of anything that is shown or saved.

use std::sync::LazyLock;

use regex::Regex;

const MASK: &str = "***";

/// People leave `@`, `/` and quotes unescaped in passwords, so the mask runs to the line's last `@`.
static IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(:/+[^:/@\s]*:)[^\n]*@"));
static IN_PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)((?:password|passwd|pwd|token|secret|authMechanismProperties)\s*=\s*)(?:'[^'\n]*'|"[^"\n]*"$|[^&;"'\s]+)"#,
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?m){text}")).expect("the patterns are constants, and tests run them")
}

/// `text` with the passwords of its URLs and connection parameters masked. Lines keep their numbers.
pub fn masked(text: &str) -> String {
    let text = IN_URL.replace_all(text, format!("${{1}}{MASK}@"));
    IN_PARAMETER.replace_all(&text, format!("${{1}}{MASK}")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::masked;

    #[test]
    fn masks_passwords_however_they_are_written() {
        for text in [
            "postgres://me:hunter2@host/db",
            "postgres://me:a@b/hunter2@host/db",
            "postgres:/me:hunter2@host/db",
            "postgres://host/db?sslpassword=hunter2&x=1",
            "host=old password = 'x hunter2'",
            "password = \"hunter2\"",
        ] {
            assert!(!masked(text).contains("hunter2"), "{text}");
        }
        assert_eq!(masked("postgres://me@host:5432/db"), "postgres://me@host:5432/db");
    }
}
