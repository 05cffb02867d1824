//! The HTML report, driven in headless Chromium as an approver would use it.

use std::process::Command;

use serde_json::{Value as Json, json};

use crate::work::Work;

/// What a script that drives the page can call. `page` is the report's window.
const DRIVER: &str = "
    const all = (selector) => [...page.document.querySelectorAll(selector)];
    const controls = () => page.document.forms.filter.elements;
    const status = () => page.document.getElementById('status').textContent;
    const lines = () => all('#list tbody tr');
    const pause = () => new Promise((resume) => setTimeout(resume, 100));
    const fill = (name, words) => {
        const control = controls()[name];
        control.value = control.options ? [...control.options].find((option) => option.text.includes(words)).value : words;
    };
    const choose = (name, words) => {
        fill(name, words);
        controls()[name].dispatchEvent(new Event('input', { bubbles: true }));
        return status();
    };";

fn chromium(work: &Work, arguments: &[&str], page: &str) -> String {
    let browser = std::env::var("CHROMIUM").unwrap_or("chromium".to_owned());
    // The sandbox cannot start as root or in most containers, and the page is our own.
    let output = Command::new(browser)
        .args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
        ])
        .args([
            "--allow-file-access-from-files",
            "--virtual-time-budget=60000",
        ])
        .arg(format!(
            "--user-data-dir={}",
            work.path("profile").display()
        ))
        .args(arguments)
        .arg(work.path(page))
        .output()
        .expect("this test needs `chromium` on PATH, or its path in CHROMIUM");
    String::from_utf8(output.stdout).unwrap()
}

/// Opens `page` in a frame of this `width`, and gives what `script` returns.
fn drive(work: &Work, page: &str, width: u32, script: &str) -> Json {
    let probe = format!(
        "<meta charset='utf-8'><iframe src='{page}' style='width: {width}px; height: 700px; border: 0'></iframe><script>
        onload = async () => {{
            const page = frames[0];
            {DRIVER}
            const result = await (async () => {{ {script} }})().catch(String);
            document.title = encodeURIComponent(JSON.stringify(result));
        }};</script>"
    );
    work.write("probe.html", probe);
    let dom = chromium(work, &["--dump-dom"], "probe.html");
    let title = dom
        .split_once("<title>")
        .and_then(|(_, rest)| rest.split_once("</title>"))
        .expect("the script did not end")
        .0;
    serde_json::from_str(
        &percent_encoding::percent_decode_str(title)
            .decode_utf8()
            .unwrap(),
    )
    .unwrap()
}

/// Two tables in which `rows` cells of `v` differ. The second also has one rare finding of each sort.
fn many_findings(rows: u32) -> Work {
    let work = Work::new();
    let long_key = "k".repeat(300);
    for (side, v, w, last) in [("a", "abc", "x", 1), ("b", "ABC", "", 2)] {
        let common: String = (0..rows).map(|id| format!("{id},{v},x\n")).collect();
        work.write(&format!("{side}/one.csv"), format!("id,v,w\n{common}"));
        work.write(
            &format!("{side}/two.csv"),
            format!("id,v,w\n{common}z,abc,{w}\n{long_key}{last},{last},x\n"),
        );
    }
    work.run(&[
        "--source",
        "a",
        "--target",
        "b",
        "--key",
        "id",
        "--html",
        "page.html",
    ])
    .exits(1);
    work
}

#[test]
fn filters_combine_and_counts_stay_those_of_the_summary() {
    let script = "const seen = [status(), lines().length];
        seen.push(choose('table', 'two'), choose('cause', 'upper case'), choose('key', '1499'), choose('key', '149 '), lines()[0].cells[1].textContent);
        page.dispatchEvent(new Event('beforeprint'));
        page.dispatchEvent(new Event('afterprint'));
        seen.push(status(), lines().length);
        all('button[type=reset]')[0].click();
        await pause();
        seen.push(choose('key', 'k'.repeat(300) + '1'), lines()[0].cells[3].textContent, choose('key', 'k'.repeat(300)), choose('key', 'Z'));
        all('a[data-cause]')[0].click();
        await pause();
        all('#more')[0].click();
        seen.push(status());
        // On going back, a browser fills the controls in and tells the page only that it is shown.
        fill('cause', 'value is lost');
        page.dispatchEvent(new Event('pageshow'));
        await pause();
        return [...seen, status()];";
    let seen = drive(&many_findings(1500), "page.html", 1000, script);
    let expected = json!([
        "3,003 of 3,003 findings match. 100 are shown.",
        100,
        "1,503 of 3,003 findings match. 100 are shown.",
        "1,500 of 3,003 findings match. 100 are shown.",
        "1 of 3,003 findings matches.",
        "1 of 3,003 findings matches.",
        "id=149",
        "1 of 3,003 findings matches.",
        1,
        "1 of 3,003 findings matches.",
        "missing: the target lacks itv=1 w=x",
        "0 of 3,003 findings match. Keys are the source's, if it has the row, and are written as in id=0.",
        "No finding has just that key, but 1 of 3,003 have one like it.",
        "3,000 of 3,003 findings match. 600 are shown.",
        "1 of 3,003 findings matches.",
    ]);
    assert_eq!(seen, expected);
}

#[test]
fn past_its_limit_it_keeps_every_cause_and_a_search_says_what_it_lacks() {
    let script = "return [choose('key', '9999'), choose('key', ''), choose('cause', 'value is lost'), choose('key', 'z')];";
    let seen = drive(&many_findings(51_000), "page.html", 1000, script);
    let expected = json!([
        "0 of 102,003 findings match. Keys are the source's, if it has the row, and are written as in id=0. This answer is incomplete: the page lacks 2,004 findings, which the findings file has.",
        "102,003 of 102,003 findings match. 100 are shown. The page carries 99,999 of them, and the findings file has all.",
        "1 of 102,003 findings matches.",
        "1 of 102,003 findings matches.",
    ]);
    assert_eq!(seen, expected);
}

/// An audit that holds, of a table whose names and values are hostile and long.
fn hostile_audit() -> Work {
    let (long, tag) = (
        "w".repeat(200),
        "</script><img src=x onerror=document.write(1)>",
    );
    let work = Work::table(
        &format!("id,<i>v,{long},n\n1,10.0049,{long},a \n2,a,x,a\n3,b,x,a\n4,Paris,x,a\n"),
        &format!("id,<i>v,{long},n\n1,10.0009,{long}y,a\n2,{tag},x,a\n4,P\u{430}ris,x,a\n"),
        &format!("columns.n.agree = {{ trim = true, why = '{long}' }}"),
    );
    work.call(&["reconcile", "audit", "--out", "evidence"])
        .exits(1)
        .says("Blocked by: records, values.");
    work
}

#[test]
fn it_marks_differences_names_look_alikes_and_runs_no_data() {
    let work = hostile_audit();
    let script = "choose('column', '<i>v');
        return [[...lines()[0].querySelectorAll('mark')].map((mark) => mark.textContent), lines()[2].textContent.includes('CYRILLIC SMALL LETTER A'),
                all('img').length, all('i').filter((each) => each.textContent.startsWith('v')).length];";
    assert_eq!(
        drive(&work, "evidence/report.html", 1000, script),
        json!([["4", "0"], true, 0, 0])
    );
    let page = work.read("evidence/report.html");
    assert!(!page.contains("http://") && !page.contains("https://"));
}

#[test]
fn nothing_overlaps_or_sticks_out_on_a_phone() {
    let script = "all('details').forEach((details) => (details.open = true));
        const spills = (each) => !each.closest('.band') && each.clientWidth > 0 && each.scrollWidth > each.clientWidth + 1;
        return all('html, body *:not(select, input, option)').filter(spills).map((each) => each.outerHTML.slice(0, 80));";
    assert_eq!(
        drive(&hostile_audit(), "evidence/report.html", 375, script),
        json!([])
    );
}

#[test]
fn the_signing_page_of_a_hold_is_no_approval() {
    let page = hostile_audit().read("evidence/report.html");
    let signing = page
        .split_once("<h2 id=\"sign\">")
        .unwrap()
        .1
        .split_once("<h2>")
        .unwrap()
        .0;
    for words in [
        "HOLD",
        "Blocked by: records, values",
        "<dd>a</dd>",
        "<dd>b</dd>",
        "trim = true",
        "1 cell",
        "sha256sum SHA256SUMS",
        "no approval",
    ] {
        assert!(signing.contains(words), "{words} is not in {signing}");
    }
    assert!(!signing.contains("Approved by"));
}

#[test]
fn passing_grids_are_left_out_of_print() {
    let work = Work::new();
    for name in (0..12).flat_map(|table| [format!("a/t{table}.csv"), format!("b/t{table}.csv")]) {
        work.write(&name, "id,v,w\n1,a,b\n2,c,d\n");
    }
    work.config("a", "b", "")
        .call(&["reconcile", "audit", "--out", "evidence"])
        .exits(0);
    chromium(
        &work,
        &[&format!(
            "--print-to-pdf={}",
            work.path("report.pdf").display()
        )],
        "evidence/report.html",
    );
    let pdf =
        String::from_utf8_lossy(&std::fs::read(work.path("report.pdf")).unwrap()).into_owned();
    let pages = pdf.matches("/Type /Page\n").count();
    assert!((2..=4).contains(&pages), "{pages} pages");
}
