//! Translating the Java date patterns of Databricks SQL for DuckDB's `strftime` and `strptime`.

/// Each run of letters that can be translated, and its translation.
#[rustfmt::skip]
const FIELDS: [(&str, &str); 19] = [
    ("yyyy", "%Y"), ("yy", "%y"),
    ("MMMM", "%B"), ("MMM", "%b"), ("MM", "%m"), ("M", "%-m"),
    ("dd", "%d"), ("d", "%-d"),
    ("HH", "%H"), ("H", "%-H"), ("hh", "%I"), ("h", "%-I"),
    ("mm", "%M"), ("ss", "%S"),
    ("SSS", "%g"), ("SSSSSS", "%f"), ("SSSSSSSSS", "%n"),
    ("a", "%p"), ("EEE", "%a"),
];

/// Translates a pattern such as `yyyy-MM-dd` into `%Y-%m-%d`. The error names an unknown field.
pub fn to_strftime(pattern: &str) -> Result<String, String> {
    let mut translated = String::new();
    for (index, part) in pattern.split('\'').enumerate() {
        // Every second part is between single quotes, where letters stand for themselves.
        let is_quoted = index % 2 == 1;
        for run in part
            .as_bytes()
            .chunk_by(|one, other| in_same_run(*one, *other))
        {
            let run = String::from_utf8_lossy(run);
            if is_quoted || !run.starts_with(|c: char| c.is_ascii_alphabetic()) {
                translated += &run.replace('%', "%%");
                continue;
            }
            let Some(&(_, field)) = FIELDS.iter().find(|(java, _)| *java == run) else {
                return Err(format!("the date pattern {run}"));
            };
            translated += field;
        }
    }
    Ok(translated)
}

/// A run repeats one ASCII character. Other bytes stay together, so that no character is split.
fn in_same_run(one: u8, other: u8) -> bool {
    one == other || (!one.is_ascii() && !other.is_ascii())
}

#[cfg(test)]
mod tests {
    use super::to_strftime;

    #[test]
    fn fields_are_translated_and_other_text_is_kept() {
        assert_eq!(to_strftime("yyyy-MM-dd'T'HH").unwrap(), "%Y-%m-%dT%H");
        assert_eq!(to_strftime("M月%").unwrap(), "%-m月%%");
        assert_eq!(to_strftime("yyy").unwrap_err(), "the date pattern yyy");
    }
}
