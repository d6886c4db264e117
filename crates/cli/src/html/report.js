// Draws the long lists from the ledger. Everything is made with text nodes, and only when it is opened or found.
"use strict";

const { ledger, summaries, chips } = JSON.parse(document.getElementById("data").textContent);
const BATCH = 100;
// The characters that could hide or reorder text, as in npuscope's terminal output.
const STEERING = /[\0-\x08\x0b-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

const printable = (text) => String(text).replace(STEERING, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
const grouped = (number) => number.toLocaleString("en-US");
const pathOf = (id) => (id === null ? "" : ledger.artifacts[id].path);
const nameOf = (id) => pathOf(id).split(/\/|::/).pop();

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) {
    if (child) node.append(child instanceof Node ? child : printable(child));
  }
  return node;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** A line of [class, text] parts that opens on what `content` makes. */
function disclosure(parts, content, open = false) {
  const spans = parts.filter(([, text]) => text).map(([className, text]) => make("span", className, text));
  const node = make("details", "", make("summary", "", spans));
  const fill = () => node.childElementCount === 1 && node.append(make("div", "", content()));
  node.addEventListener("toggle", fill);
  if (open) {
    node.open = true;
    fill();
  }
  return node;
}

/** Labelled values, less the empty ones. */
function card(rows) {
  const row = ([label, value]) => make("tr", "", make("td", "faint", label), make("td", "", value));
  return make("table", "card", rows.filter(([, value]) => value).map(row));
}

/** The first items, and a button for more. */
function batches(items, draw) {
  const list = make("div", "");
  const more = make("button", "");
  const add = () => {
    const drawn = list.childElementCount;
    list.append(...items.slice(drawn, drawn + BATCH).map((item) => draw(item)));
    more.textContent = `Show more (${grouped(items.length - list.childElementCount)} left)`;
    if (list.childElementCount === items.length) more.remove();
  };
  const both = make("div", "", list, more);
  more.addEventListener("click", add);
  add();
  return both;
}

/** A search box. `show` gets a test for text that holds every word, or null while the box is empty. */
function searchBox(hint, show) {
  const box = Object.assign(make("input", ""), { type: "search", placeholder: hint, ariaLabel: hint });
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    show(words.length ? (text) => words.every((word) => text.toLowerCase().includes(word)) : null);
  });
  return box;
}

/** Fills a section with a searchable list, or with `whole` while nothing is searched for. */
function searchable(id, hint, items, textOf, draw, whole = () => batches(items, draw)) {
  const section = document.getElementById(id);
  if (!section) return;
  const [count, list, everything] = [make("span", "faint"), make("div", ""), whole()];
  let texts;
  const show = (test) => {
    if (test) texts ??= items.map(textOf);
    const found = test ? items.filter((_, index) => test(texts[index])) : items;
    count.textContent = `${grouped(found.length)} of ${grouped(items.length)}`;
    list.replaceChildren(test ? batches(found, draw) : everything);
  };
  section.append(searchBox(hint, show), count, list);
  show(null);
}

// Facts, checks and findings

const factsAbout = groupBy(ledger.facts, (fact) => fact.subject);
const factById = new Map(ledger.facts.map((fact) => [fact.id, fact]));

function sourceText(source) {
  if (source.citation) return source.citation;
  return `${grouped(source.length)} bytes at ${source.offset} of ${pathOf(source.artifact)}\nSHA-256 ${source.sha256}`;
}

function drawFact(fact) {
  const brief = fact.value === null ? fact.notes.join(" ") : JSON.stringify(fact.value).slice(0, 200);
  const parts = [["strong", fact.name], ["faint", nameOf(fact.subject)], [`faint ${fact.evidence_class}`, fact.evidence_class], ["", brief]];
  return disclosure(parts, () =>
    card([
      ["about", pathOf(fact.subject)],
      ["evidence", `${fact.evidence_class}; confidence ${fact.confidence}; ${fact.validation_state}`],
      ...fact.sources.map((source) => ["source", sourceText(source)]),
      ...fact.notes.map((note) => ["note", note]),
      ["value", fact.value !== null && make("pre", "", JSON.stringify(fact.value, null, 2))],
    ]),
  );
}

function drawCheck(check) {
  const parts = [[`tag ${check.status}`, check.status], ["strong", check.name], ["faint", nameOf(check.subject)], ["", check.summary]];
  return disclosure(parts, () => [
    card([["about", pathOf(check.subject)], ["seen", check.summary], ["required", check.required ? "yes" : "no"]]),
    batches(check.facts.map((id) => factById.get(id)), drawFact),
  ]);
}

function drawFinding(finding) {
  const { severity, code, subject, message, fix } = finding;
  const parts = [[`tag ${severity}`, severity], ["strong", code], ["faint", nameOf(subject)], ["", message]];
  return disclosure(parts, () => card([["about", pathOf(subject)], ["found", message], ["fix", fix]]));
}

// Files

const members = groupBy(ledger.artifacts, (artifact) => artifact.parent);
/** How many files of NPU content each artifact is or holds. */
const contentIn = ledger.artifacts.map((artifact) => Number(artifact.id in summaries));
for (const { id, parent } of [...ledger.artifacts].reverse()) {
  if (parent !== null) contentIn[parent] += contentIn[id];
}
const contentNote = (count) => count > 0 && `${grouped(count)} with NPU content`;

/** With no name it is a search result, which says where the file lies. */
function drawFile(artifact, name, open = false) {
  const { id, path, kind, size, sha256, link } = artifact;
  const about = link ? `-> ${link}` : kind + (sha256 ? `, ${grouped(size)} bytes` : "");
  const note = summaries[id] ?? contentNote(contentIn[id]);
  const parts = [["", name ?? nameOf(id)], ["faint", about], ["content", note], ["faint", !name && path]];
  const inside = (member) => ({ member, rest: member.path.slice(path.length).replace(/^(::|\/)/, "") });
  const content = () => [
    card([["path", path], ["SHA-256", sha256]]),
    batches(factsAbout.get(id) ?? [], drawFact),
    drawFolder((members.get(id) ?? []).map(inside)),
  ];
  return disclosure(parts, content, open);
}

/** Members by the first component of the rest of their path: NPU content first, and folders before files. */
function drawFolder(entries) {
  const groups = groupBy(entries, ({ rest }) => rest.slice(0, rest.indexOf("/") + 1));
  const files = (groups.get("") ?? []).map(({ member, rest }) => ({
    content: contentIn[member.id],
    draw: () => drawFile(member, rest),
  }));
  groups.delete("");
  const folders = [...groups].map(([name, held]) => {
    const content = held.reduce((sum, { member }) => sum + contentIn[member.id], 0);
    const parts = [["strong", name], ["faint", grouped(held.length)], ["content", contentNote(content)]];
    const below = () => drawFolder(held.map(({ member, rest }) => ({ member, rest: rest.slice(name.length) })));
    return { content, draw: () => disclosure(parts, below) };
  });
  const items = [...folders, ...files].sort((a, b) => Math.sign(b.content) - Math.sign(a.content));
  return batches(items, (item) => item.draw());
}

// Chips

function drawChips(section) {
  const scroller = make("div", "scroller");
  let [test, differencesOnly] = [null, true];
  const draw = () => {
    const columns = chips.columns.filter((column) => column.shown);
    const table = make("table", "", make("tr", "", make("th", ""), columns.map(({ title }) => make("th", "", title))));
    chips.fields.forEach((field, row) => {
      const values = columns.map((column) => column.values[row] ?? "-");
      const isAlike = columns.length > 1 && values.every((value) => value === values[0]);
      if (test ? !test(field) : differencesOnly && isAlike) return;
      const cells = values.map((value) => make("td", value === values[0] ? "" : "differs", value));
      table.append(make("tr", "", make("td", "faint", field), cells));
    });
    scroller.replaceChildren(table);
  };
  const tick = (text, checked, change) => {
    const box = Object.assign(make("input", ""), { type: "checkbox", checked });
    box.addEventListener("change", () => {
      change(box.checked);
      draw();
    });
    return make("label", "", box, text);
  };
  const search = searchBox("Search the fields", (found) => {
    test = found;
    draw();
  });
  const choices = chips.columns.map((column) => tick(column.title, column.shown, (shown) => (column.shown = shown)));
  section.append(search, tick("differences only", true, (on) => (differencesOnly = on)), make("div", "", choices), scroller);
  draw();
}

const withPath = (item) => `${pathOf(item.subject)} ${JSON.stringify(item)}`;
const fileText = ({ id, path, kind, sha256 }) => `${path} ${kind} ${sha256 ?? ""} ${summaries[id] ?? ""}`;
const inputs = members.get(null) ?? [];
const tree = () => batches(inputs, (input) => drawFile(input, input.path, inputs.length <= 2));

if (chips) drawChips(document.getElementById("chips"));
searchable("files", "Search by name, kind, content or SHA-256", ledger.artifacts, fileText, drawFile, tree);
searchable("checks", "Search the checks", ledger.checks, withPath, drawCheck);
searchable("findings", "Search the findings", ledger.findings, withPath, drawFinding);
// Every ELF file has a header, and a package has hundreds of those.
const isRoutine = (fact) => Number(fact.name === "elf.header");
const facts = [...ledger.facts].sort((a, b) => isRoutine(a) - isRoutine(b));
searchable("facts", "Search by name, value, file or evidence", facts, withPath, drawFact);
