// A scenario's page: what was lost, the command, the worst finding, and the timeline.

const LOSSES = new Set(["dropped", "skipped", "stranded"]);
const HARMS = ["loses", "strands", "reorders", "repeats", "other"];
const GRAVEST_FIRST = ["fail", "inconclusive", "known", "expected", "warning", "note"];
const RANGES_SHOWN = 12;

/** @param {Numbers} messages `3`, `"0..40"` or a list of those. Gives pairs of a first id and the id after the last. */
const ranges = (messages) => [messages].flat().map((it) => String(it).split("..").map(Number)).map(([first, end = first + 1]) => [first, end]);

/** @param {Fate} fate */
function listed({ messages }) {
  const all = ranges(messages).map(([first, end]) => (end > first + 1 ? `${first}-${end - 1}` : first));
  return all.slice(0, RANGES_SHOWN).join(", ") + (all.length > RANGES_SHOWN ? ", ..." : "");
}

/** @param {Fate} fate */
const owner = ({ consumer, group }) => (consumer ? `${consumer} of group ${group}` : `group ${group}`);

/** @param {Fate[]} fates */
function lossesOf(fates) {
  return fates.filter((it) => LOSSES.has(it.fate)).map((fate) => {
    const spans = ranges(fate.messages);
    /** @param {number} message */
    const has = (message) => spans.some(([first, end]) => first <= message && message < end);
    return { fate, has };
  });
}

/**
 * @param {Fate[]} fates
 * @returns {LossFinder}
 */
function lossFinder(fates) {
  const losses = lossesOf(fates);
  return (lane, message) =>
    losses.find(({ fate, has }) => fate.group === lane.group && (fate.consumer ?? lane.consumer) === lane.consumer && has(message))?.fate.fate;
}

/**
 * Failures come first, and of those the worst harm, a message that was really lost, and the cause before its effects.
 * @param {Scenario} scenario
 */
function findingsOf(scenario) {
  const losses = lossesOf(scenario.fates);
  /** @param {number[]} messages */
  const spared = (messages) => Number(!messages.some((message) => losses.some((it) => it.has(message))));
  /** @type {Map<string, Finding>} Several clauses can report the very same breach. */
  const findings = new Map();
  /** @param {Finding} finding */
  const add = (finding) => {
    finding.rank.unshift(GRAVEST_FIRST.indexOf(finding.word));
    const twin = findings.get(finding.word + finding.text);
    if (!twin) findings.set(finding.word + finding.text, finding);
    else if (!twin.ids.includes(finding.ids[0])) twin.ids.push(...finding.ids);
  };
  for (const clause of scenario.clauses) {
    const rule = `${clause.level.toUpperCase()}: ${report.clauses.find((it) => it.id === clause.id)?.[clause.level] ?? ""}`;
    const shared = { word: statusOf(clause), note: clause.known ? `${rule} Known: ${clause.known}` : rule };
    if (clause.status === "inconclusive") add({ ...shared, ids: [clause.id], text: clause.doubt ?? "", evidence: [], rank: [0, 0, 0] });
    for (const { summary, evidence, harm, messages, root, variant } of clause.violations) {
      const isEffect = !root.endsWith(`.${variant}`);
      const depth = root === `${clause.id}.${variant}` ? 0 : 1 + Number(isEffect);
      add({ ...shared, ids: [clause.id], text: summary, evidence, rank: [HARMS.indexOf(harm), spared(messages), depth] });
    }
  }
  for (const { id, status, harmful, cause, cure, messages, evidence } of scenario.diagnoses) {
    const word = status === "pass" ? "note" : status;
    add({ word, ids: [id], text: cause, note: `Cure: ${cure}`, evidence, rank: [harmful ? 0 : HARMS.length, spared(messages), 0] });
  }
  return [...findings.values()].toSorted((a, b) => a.rank.map((it, index) => it - b.rank[index]).find(Boolean) ?? 0);
}

/**
 * @param {Finding} finding
 * @param {Timeline | null} timeline
 */
function findingBox({ word, ids, text, note, evidence }, timeline) {
  const choose = () => {
    for (const other of document.querySelectorAll(".chosen")) other.classList.remove("chosen");
    box.classList.add("chosen");
    timeline?.highlight(evidence);
  };
  const events = evidence.map((it) => {
    /** @param {Event} event */
    const onclick = (event) => {
      event.stopPropagation();
      choose();
      timeline?.visit(it.at_ms);
      timeline?.root.scrollIntoView({ block: "nearest" });
    };
    return element("li", {}, element("button", { onclick }, element("span", { className: "time" }, clock(it.at_ms)), it.text));
  });
  const names = ids.map((id, index) => [index > 0 && ", ", report.clauses.some((it) => it.id === id) ? clauseLink(id) : id]);
  const box = element("div", { className: "finding", onclick: choose },
    element("p", {}, badge(word), " ", element("b", {}, names), `: ${text}`), element("ol", {}, events), element("p", { className: "faint" }, note));
  return box;
}

/** @param {Scenario} scenario */
function whyNoTimeline({ history, clauses }) {
  if (history) return `There is no timeline, because ${history} could not be read when this page was written.`;
  if (clauses.every((it) => it.hits === 0)) return "There is no timeline, because this scenario did not run to a result.";
  return "There is no timeline, because its history was not kept: an exploration keeps only so many. The command above makes one.";
}

/**
 * @param {Scenario} scenario
 * @param {Lanes | null} data
 * @param {Timeline | null} timeline
 */
function scenarioPage(scenario, data, timeline) {
  const { name, client, verdict, fates, repeat } = scenario;
  const [first, ...others] = findingsOf(scenario).map((it) => findingBox(it, timeline));
  first?.click();
  const lost = lossesOf(fates).map(({ fate }) =>
    element("p", { className: "loss" }, element("b", {}, `${counted(fate.count, "message")} ${fate.fate}`), ` for ${owner(fate)} (${fate.count === 1 ? "number" : "numbers"} ${listed(fate)})`));
  const bugs = report.bugs.filter((bug) => bug.client === client && bug.scenarios.includes(name));
  const fateRows = fates.map((it) => [it.fate, it.count, listed(it), owner(it), it.deliveries, it.track_4, it.track_5]);
  const clauseRows = scenario.clauses.map((it) => [clauseLink(it.id), it.level.toUpperCase(), badge(statusOf(it)), counted(it.hits, "hit")]);
  return [
    element("h1", {}, badge(verdict), ` ${name}`, client && faint(` ${client}`)),
    lost, bugs.map((bug) => element("p", {}, badge(bug.status), ` ${bug.clients?.join(" + ") ?? "The client"} `, bugLink(bug), ".")),
    scenario.reasons?.map((it) => element("pre", {}, badge(it.verdict), ` ${it.text}`)),
    scenario.members && element("p", {}, Object.entries(scenario.members).map((it) => it.join(" runs ")).join(", ")),
    scenario.departures?.map((it) => element("p", { className: "faint" }, `Note: ${it}`)),
    repeat && copyable(repeat),
    first, timeline?.root ?? element("p", { className: "faint" }, whyNoTimeline(scenario)), others,
    fates.length > 0 && [element("h2", {}, "Messages"), table("labelled", ["Fate", "Count", "Messages", "For", "Deliveries", "Track (4.x)", "Track (5.x)"], fateRows)],
    data && [element("h2", {}, "Scenario"), element("pre", {}, data.scenario)],
    clauseRows.length > 0 && [element("h2", {}, "Clauses"), table("clauses", ["Clause", "Level", "Status", "Hits"], clauseRows)],
  ];
}
