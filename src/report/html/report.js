// The pages: the overview at `#`, a scenario at `#scenario=INDEX` and a clause at `#clause=ID`.

const embedded = (id) => JSON.parse(document.getElementById(id).textContent);
const { summary, headlines, clauses, grid, results } = embedded("data");
const WORST_FIRST = ["fail", "error", "inconclusive", "pass", "skipped"];
const LOSSES = ["dropped", "skipped", "stranded"];
const MOST_MESSAGES = 1e6;

const status = (word) => element("span", { className: `status ${word}` }, word);
const clauseLink = (id) => element("a", { href: `#clause=${id}` }, id);
const scenarioLink = (index) => element("a", { href: `#scenario=${index}` }, results.scenarios[index].name);
const statusOf = (clause) => (clause.status === "fail" && clause.warning ? "warning" : clause.status);

function table(head, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, row("th", head), rows.map((cells) => row("td", cells)));
}

function overview() {
  const order = [...results.scenarios.keys()];
  const rank = (index) => WORST_FIRST.indexOf(results.scenarios[index].verdict);
  const rows = order.sort((a, b) => rank(a) - rank(b)).map((index) => {
    const { verdict, client, clauses: judged, scenario_ms } = results.scenarios[index];
    const remarks = judged.filter((it) => it.known || statusOf(it) === "warning").map((it) => `${it.known ? "known failure of" : "warning on"} ${it.id}`);
    const why = [headlines[index], ...remarks].filter(Boolean).join(", ");
    return [status(verdict), [scenarioLink(index), client && ` (${client})`], clock(scenario_ms, false), why];
  });
  const scenarios = table(["Verdict", "Scenario", "Length", "Why"], rows);
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter scenarios" });
  filter.oninput = () => [...scenarios.rows].slice(1).forEach((row) => (row.hidden = !row.textContent.includes(filter.value)));
  const cell = (it) => [status(it.status), it.hits > 0 && element("span", { className: "faint" }, ` ${it.hits} hits`)];
  const cells = grid.rows.map((row) => [clauseLink(row.id), row.level.toUpperCase(), ...row.cells.map(cell)]);
  return [
    (results.stale_expectations ?? []).map((text) => element("p", {}, status("error"), ` ${text}`)),
    element("div", { className: "sides" },
      element("section", {}, element("h2", {}, "Scenarios"), filter, scenarios),
      element("section", {}, element("h2", {}, "Clauses"), table(["Clause", "Level", ...grid.columns], cells))),
  ];
}

function clausePage(id) {
  const clause = clauses.find((it) => it.id === id);
  if (!clause) return overview();
  const rows = results.scenarios.flatMap((scenario, index) =>
    scenario.clauses.filter((it) => it.id === id).map((it) => ({ ...it, index, client: scenario.client })));
  rows.sort((a, b) => b.violations.length - a.violations.length);
  const cells = (it) => [status(statusOf(it)), it.level.toUpperCase(), [scenarioLink(it.index), it.client && ` (${it.client})`], it.hits, it.violations[0]?.summary];
  return [
    element("h1", {}, `${id}: ${clause.title}`),
    ["must", "should"].map((level) => clause[level] && element("p", {}, element("b", {}, `${level.toUpperCase()}: `), clause[level])),
    clause.legal.map((text) => element("p", { className: "faint" }, `Legal: ${text}`)),
    table(["Status", "Level", "Scenario", "Hits", "First breach"], rows.map(cells)),
  ];
}

// Every breach and diagnosis of a scenario: failures first, and causes before their effects.
function findings(scenario) {
  const breaches = scenario.clauses.flatMap((clause) => {
    const rule = `${clause.level.toUpperCase()}: ${clauses.find((it) => it.id === clause.id)?.[clause.level] ?? ""}`;
    const shared = { word: statusOf(clause), title: () => clauseLink(clause.id), note: clause.known ? `${rule} Known: ${clause.known}` : rule };
    const doubts = clause.status === "inconclusive" ? [{ summary: clause.doubt, evidence: [] }] : [];
    return [...doubts, ...clause.violations].slice(0, 1).map((it) => ({ ...shared, text: it.summary, evidence: it.evidence, others: clause.violations.slice(1) }));
  });
  const diagnoses = scenario.diagnoses.map((it) => (
    { word: it.status === "pass" ? "note" : it.status, title: () => it.id, text: it.cause, note: `Cure: ${it.cure}`, evidence: it.evidence, others: [] }));
  const proved = (it) => it.evidence.at(-1)?.event ?? 0;
  return [...breaches, ...diagnoses].sort((a, b) => (b.word === "fail") - (a.word === "fail") || proved(a) - proved(b));
}

function findingBox({ word, title, text, note, evidence, others }, timeline) {
  const events = (proof) => element("ol", {}, proof.map((it) => {
    const onclick = (event) => {
      event.stopPropagation();
      choose(proof);
      timeline?.show(it.at_ms - 1000, it.at_ms + 1000);
    };
    return element("li", { onclick }, element("span", { className: "time" }, clock(it.at_ms)), it.text);
  }));
  const choose = (proof) => {
    for (const other of document.querySelectorAll(".chosen")) other.classList.remove("chosen");
    box.classList.add("chosen");
    timeline?.highlight(proof);
  };
  const more = others.length > 0 && element("details", {}, element("summary", {}, "Further breaches"),
    others.map((it) => [element("p", {}, it.summary), events(it.evidence)]));
  const box = element("div", { className: "finding", onclick: () => choose(evidence) },
    element("p", {}, status(word), " ", element("b", {}, title()), `: ${text}`), events(evidence), element("p", { className: "faint" }, note), more);
  return box;
}

// `3`, `"0..40"` or a list of those, as pairs of a first id and the id after the last.
function ranges(messages) {
  return [messages].flat().map((it) => String(it).split("..").map(Number)).map(([first, end = first + 1]) => [first, end]);
}

function lossFinder(fates) {
  const ids = (messages) => new Set(ranges(messages).flatMap(([first, end]) => series(first, end - 1, 1, MOST_MESSAGES)));
  const losses = fates.filter((it) => LOSSES.includes(it.fate)).map((it) => ({ ...it, ids: ids(it.messages) }));
  return (lane, message) =>
    losses.find((it) => it.group === lane.group && (it.consumer ?? lane.consumer) === lane.consumer && it.ids.has(message))?.fate;
}

function fateTable(fates) {
  const ids = (messages) => ranges(messages).map(([first, end]) => (end > first + 1 ? `${first}-${end - 1}` : first));
  const row = (it) => [it.fate, it.count, ids(it.messages).slice(0, 12).join(", ") + (ids(it.messages).length > 12 ? ", ..." : ""),
    it.consumer ? `${it.consumer} of ${it.group}` : it.group, it.deliveries, it.track_4, it.track_5];
  return table(["Fate", "Count", "Messages", "For", "Deliveries", "Track (4.x)", "Track (5.x)"], fates.map(row));
}

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (char) => char.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

function scenarioPage(scenario, data, timeline) {
  const boxes = findings(scenario).map((it) => findingBox(it, timeline));
  boxes[0]?.click();
  const judged = scenario.clauses.map((it) => [clauseLink(it.id), it.level.toUpperCase(), status(statusOf(it)), it.hits]);
  return [
    element("h1", {}, status(scenario.verdict), ` ${scenario.name}`, scenario.client && ` (${scenario.client})`),
    (scenario.reasons ?? []).map((it) => element("pre", {}, status(it.verdict), ` ${it.text}`)),
    (scenario.departures ?? []).map((it) => element("pre", {}, `note: ${it}`)),
    boxes[0], timeline?.root, boxes.slice(1),
    scenario.repeat && element("pre", {}, scenario.repeat),
    scenario.fates.length > 0 && [element("h2", {}, "Messages"), fateTable(scenario.fates)],
    data && [element("h2", {}, "Scenario"), element("pre", {}, data.scenario)],
    judged.length > 0 && [element("h2", {}, "Clauses"), table(["Clause", "Level", "Status", "Hits"], judged)],
  ];
}

let latestVisit = 0;
let openTimeline = null;

async function route() {
  const visit = ++latestVisit;
  const place = new URLSearchParams(location.hash.slice(1));
  const only = results.scenarios.length === 1 && !location.href.includes("#") ? "0" : null;
  const index = Number.parseInt(place.get("scenario") ?? only, 10);
  const scenario = results.scenarios[index];
  const packed = scenario && embedded(`timeline-${index}`);
  const data = packed && (await unpack(packed));
  // The reader has gone on while the timeline was unpacked.
  if (visit !== latestVisit) return;
  openTimeline?.close();
  openTimeline = data ? new Timeline(data, lossFinder(scenario.fates)) : null;
  const page = scenario ? scenarioPage(scenario, data, openTimeline) : clausePage(place.get("clause"));
  document.querySelector("main").replaceWith(element("main", {}, page));
  scrollTo(0, 0);
}

document.getElementById("summary").textContent = summary;
addEventListener("hashchange", route);
route();
