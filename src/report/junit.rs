//! Renders tests as JUnit XML, which CI systems can list.

use std::io;

use indexmap::IndexMap;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::show::inert;
use super::{Test, terminal};
use crate::compare::Verdict;

/// Renders the tests by suite, with the suites in the order of their first test.
pub fn render(tests: &[Test]) -> io::Result<String> {
    let mut suites: IndexMap<&str, Vec<&Test>> = IndexMap::new();
    for test in tests {
        suites.entry(&test.suite).or_default().push(test);
    }
    let all: Vec<&Test> = tests.iter().collect();
    let totals = totals(&all);
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer
        .create_element("testsuites")
        .with_attributes(totals.iter().map(|(name, count)| (*name, count.as_str())))
        .write_inner_content(|writer| {
            suites
                .iter()
                .try_for_each(|(name, tests)| write_suite(writer, name, tests))
        })?;
    Ok(String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n")
}

/// The attributes that count tests. HOLD is a failure, and UNDECIDED is an error.
fn totals(tests: &[&Test]) -> [(&'static str, String); 4] {
    let count = |verdict: Option<Verdict>| {
        let matching = tests.iter().filter(|test| test.verdict == verdict);
        matching.count().to_string()
    };
    [
        ("tests", tests.len().to_string()),
        ("failures", count(Some(Verdict::Hold))),
        ("errors", count(Some(Verdict::Undecided))),
        ("skipped", count(None)),
    ]
}

fn write_suite(writer: &mut Writer<Vec<u8>>, name: &str, tests: &[&Test]) -> io::Result<()> {
    let mut attributes = vec![("name", inert(name))];
    attributes.extend(totals(tests));
    writer
        .create_element("testsuite")
        .with_attributes(attributes.iter().map(|(key, value)| (*key, value.as_str())))
        .write_inner_content(|writer| tests.iter().try_for_each(|test| write_case(writer, test)))?;
    Ok(())
}

/// Writes a `testcase`, with the test's detail as the terminal would show it.
fn write_case(writer: &mut Writer<Vec<u8>>, test: &Test) -> io::Result<()> {
    let name = inert(&test.name);
    let suite = inert(&test.suite);
    let summary = inert(&test.summary);
    let detail = terminal::render(&test.detail);
    let element = writer
        .create_element("testcase")
        .with_attributes([("classname", suite.as_str()), ("name", name.as_str())]);
    if test.verdict == Some(Verdict::Pass) && detail.is_empty() {
        element.write_empty()?;
        return Ok(());
    }
    let message = ("message", summary.as_str());
    let (tag, attribute) = match test.verdict {
        Some(Verdict::Pass) => ("system-out", None),
        Some(Verdict::Hold) => ("failure", Some(message)),
        Some(Verdict::Undecided) => ("error", Some(message)),
        None => ("skipped", Some(message)),
    };
    element.write_inner_content(|writer| {
        writer
            .create_element(tag)
            .with_attributes(attribute)
            .write_text_content(BytesText::new(&detail))
            .map(drop)
    })?;
    Ok(())
}
