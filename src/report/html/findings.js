// Filters the findings that the page carries, and shows a part of those that match.
"use strict";
(() => {
  const FIRST_SHOWN = 100;
  const MORE_SHOWN = 500;
  const KINDS = {
    value: "differing value",
    missing: "missing: the target lacks it",
    extra: "extra: the source lacks it",
    duplicate: "duplicate key",
    schema: "on one side only",
  };
  const NO_COLUMN = "(whole rows)";

  const byId = (id) => document.getElementById(id);
  // A row is [group, key as shown, key's cells, source, target, remarks].
  const [about, rows] = JSON.parse(byId("data").textContent);
  const form = byId("filter");
  const controls = form.elements;
  const number = (count) => count.toLocaleString("en-US");
  const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
  const sum = (groups, field) => groups.reduce((total, group) => total + group[field], 0);

  // What each list filters by: a group's value, and the words for it.
  const facets = {
    table: (group) => [group.table, about.tables[group.table].name],
    column: (group) => [JSON.stringify(group.column), group.column ?? NO_COLUMN],
    kind: (group) => [group.kind, KINDS[group.kind]],
    cause: (group) => [group.cause, `${group.cause + 1}. ${about.causes[group.cause]}`],
  };
  for (const [name, facet] of Object.entries(facets)) {
    const options = [...new Map(about.groups.map(facet))];
    if (name === "cause") options.sort((one, other) => one[0] - other[0]);
    for (const [value, words] of options) controls[name].add(new Option(words, value));
  }

  function isChosen(group) {
    return Object.entries(facets).every(([name, facet]) => ["", String(facet(group)[0])].includes(controls[name].value));
  }

  // A key is its cells, or `name=cell` for each, with spaces or commas between them.
  function hasKey([group, shown, key], wanted) {
    const names = about.tables[about.groups[group].table].key;
    // A text field drops line breaks from what is pasted into it.
    const cells = key.map((cell) => (cell ?? "NULL").replace(/[\r\n]/g, ""));
    if (cells.length === 0) return false;
    if (shown === wanted && !shown.includes("…")) return true;
    const named = cells.map((cell, place) => `${names[place]}=${cell}`);
    return [" ", ",", ", "].some((between) => cells.join(between) === wanted || named.join(between) === wanted);
  }

  // Text without what people type in several ways: case, padding, zeros after a point, a time's `T`.
  function loosely(text) {
    const plain = text.trim().toLowerCase().replace(/^(\d{4}-\d\d-\d\d)t(.*?)z?$/, "$1 $2");
    return plain.replace(/^(-?\d+\.\d*?)0*$/, "$1").replace(/^(-?\d+)\.$/, "$1").replace(/^0+(?=\d)/, "");
  }

  // Whether each part of what was typed is like some cell of the key.
  function hasSimilarKey([, , key], wanted) {
    const cells = key.map((cell) => loosely(cell ?? "NULL"));
    const isCell = (part) => cells.includes(loosely(part)) || cells.includes(loosely(part.replace(/^[^=]*=/, "")));
    return isCell(wanted) || [",", / +/].some((between) => wanted.trim().split(between).every(isCell));
  }

  const searchable = [];
  function hasWords(row, place, wanted) {
    searchable[place] ??= [row[1], ...row[2], row[3]?.join(""), row[4]?.join(""), row[5]].join("\n").toLowerCase();
    return searchable[place].includes(wanted);
  }

  function addCell(line, label, ...content) {
    const cell = line.insertCell();
    cell.dataset.label = label;
    cell.append(...content);
    return cell;
  }

  function element(tag, className, ...content) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...content);
    return made;
  }

  function addLine(body, [groupNumber, shown, , source, target, remarks]) {
    const group = about.groups[groupNumber];
    const line = body.insertRow();
    const marked = ([before, difference, after]) => element("span", "value", before, element("mark", "", difference), after);
    addCell(line, "Table", about.tables[group.table].name);
    addCell(line, "Row", shown);
    addCell(line, "Column", group.column ?? "");
    if (source) {
      addCell(line, "Source", marked(source));
      addCell(line, "Target", marked(target), element("div", "faint", remarks));
    } else {
      addCell(line, "Finding", element("b", "", KINDS[group.kind]), element("div", "faint", remarks)).colSpan = 2;
    }
    const link = Object.assign(element("a", "", group.cause + 1), { href: `#cause-${group.cause + 1}`, title: about.causes[group.cause] });
    addCell(line, "Cause", link);
  }

  // Why a finding that matches might not be on the page.
  function gaps(groups, isSearch) {
    const reasons = [];
    const unseen = about.total - sum(about.groups, "count");
    const left = sum(groups, "count") - sum(groups, "carried") + unseen;
    if (left > 0 && (isSearch || unseen > 0)) reasons.push(`the page lacks ${counted(left, "finding")}, which the findings file has`);
    if (isSearch && groups.some((group) => about.tables[group.table].redacted)) reasons.push("some keys are redacted");
    if (isSearch && about.unread > 0) reasons.push(`the rows of ${counted(about.unread, "table")} were not compared`);
    return reasons.length ? ` This answer is incomplete: ${reasons.join("; ")}.` : "";
  }

  function describeFilter() {
    const chosen = Object.keys(facets).filter((name) => controls[name].value !== "");
    const parts = chosen.map((name) => `${name}: ${controls[name].selectedOptions[0].text}`);
    for (const name of ["key", "text"]) if (controls[name].value) parts.push(`${name}: ${controls[name].value}`);
    return parts.length ? `Filtered by ${parts.join("; ")}` : "";
  }

  let shownAtMost = FIRST_SHOWN;
  function show() {
    const chosen = about.groups.map(isChosen);
    const groups = about.groups.filter((_, place) => chosen[place]);
    const [key, words] = [controls.key.value, controls.text.value.toLowerCase()];
    const isSearch = key !== "" || words !== "";
    const candidates = rows.filter((row, place) => chosen[row[0]] && (words === "" || hasWords(row, place, words)));
    const exact = candidates.filter((row) => key === "" || hasKey(row, key) || (key !== key.trim() && hasKey(row, key.trim())));
    const lacksKey = key !== "" && exact.length === 0;
    const matches = lacksKey ? candidates.filter((row) => hasSimilarKey(row, key)) : exact;
    const body = document.createElement("tbody");
    for (const row of matches.slice(0, shownAtMost)) addLine(body, row);
    byId("list").tBodies[0].replaceWith(body);

    const count = isSearch ? matches.length : sum(groups, "count");
    let status = `${number(count)} of ${counted(about.total, "finding")} ${count === 1 ? "matches" : "match"}.`;
    if (lacksKey && count > 0) status = `No finding has just that key, but ${number(count)} of ${number(about.total)} have one like it.`;
    const keyed = candidates.find((row) => row[1]);
    if (lacksKey && count === 0 && keyed) status += ` Keys are the source's, if it has the row, and are written as in ${keyed[1]}.`;
    if (body.rows.length < count) status += ` ${number(body.rows.length)} are shown.`;
    if (matches.length < count) status += ` The page carries ${number(matches.length)} of them, and the findings file has all.`;
    const warning = gaps(groups, isSearch);
    byId("status").replaceChildren(status, element("b", "", warning));
    byId("filtered").textContent = describeFilter();
    byId("more").hidden = body.rows.length === matches.length;
  }

  function showFromStart() {
    shownAtMost = FIRST_SHOWN;
    show();
  }

  form.addEventListener("input", showFromStart);
  form.addEventListener("submit", (event) => event.preventDefault());
  // The controls are cleared only after this event.
  form.addEventListener("reset", () => setTimeout(showFromStart));
  byId("more").addEventListener("click", () => {
    shownAtMost += MORE_SHOWN;
    show();
  });
  for (const link of document.querySelectorAll("a[data-cause], a[data-table]")) {
    link.addEventListener("click", () => {
      form.reset();
      const { cause, table } = link.dataset;
      if (cause) controls.cause.value = cause;
      else controls.table.value = about.tables.findIndex(({ name }) => name === table);
      showFromStart();
    });
  }
  // On going back, a browser fills the controls in again, and may do so after the page has loaded.
  addEventListener("pageshow", () => setTimeout(show));
  show();
})();
