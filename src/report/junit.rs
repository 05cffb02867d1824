//! Tests as JUnit XML.

use indexmap::IndexMap;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::show::inert;
use super::{Test, terminal};
use crate::compare::Verdict;

fn totals<'a>(tests: impl Iterator<Item = &'a Test> + Clone) -> [(&'static str, String); 4] {
    let count = |verdict: Option<Verdict>| {
        tests
            .clone()
            .filter(|test| test.verdict == verdict)
            .count()
            .to_string()
    };
    [
        ("tests", tests.clone().count().to_string()),
        ("failures", count(Some(Verdict::Hold))),
        ("errors", count(Some(Verdict::Undecided))),
        ("skipped", count(None)),
    ]
}

pub fn render(tests: &[Test]) -> std::io::Result<String> {
    let mut suites: IndexMap<&str, Vec<&Test>> = IndexMap::new();
    tests
        .iter()
        .for_each(|test| suites.entry(&test.suite).or_default().push(test));
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let all = totals(tests.iter());
    writer
        .create_element("testsuites")
        .with_attributes(all.iter().map(|(name, count)| (*name, count.as_str())))
        .write_inner_content(|writer| {
            suites.iter().try_for_each(|(name, tests)| {
                let (name, own) = (inert(name), totals(tests.iter().copied()));
                let attributes = [("name", name.as_str())]
                    .into_iter()
                    .chain(own.iter().map(|(name, count)| (*name, count.as_str())));
                writer
                    .create_element("testsuite")
                    .with_attributes(attributes)
                    .write_inner_content(|writer| {
                        tests.iter().try_for_each(|test| case(writer, test))
                    })
                    .map(drop)
            })
        })?;
    Ok(String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n")
}

fn case(writer: &mut Writer<Vec<u8>>, test: &Test) -> std::io::Result<()> {
    let (name, suite, summary, detail) = (
        inert(&test.name),
        inert(&test.suite),
        inert(&test.summary),
        terminal::render(&test.detail),
    );
    let element = writer
        .create_element("testcase")
        .with_attributes([("classname", suite.as_str()), ("name", name.as_str())]);
    let inner = match test.verdict {
        Some(Verdict::Pass) if detail.is_empty() => return element.write_empty().map(drop),
        Some(Verdict::Pass) => "system-out",
        Some(Verdict::Hold) => "failure",
        Some(Verdict::Undecided) => "error",
        None => "skipped",
    };
    let message = (inner != "system-out").then_some(("message", summary.as_str()));
    element
        .write_inner_content(|writer| {
            writer
                .create_element(inner)
                .with_attributes(message)
                .write_text_content(BytesText::new(&detail))
                .map(drop)
        })
        .map(drop)
}
