// The first page: what is wrong and how badly, and then every scenario and clause.

/** @type {Verdict[]} */
const WORST_FIRST = ["fail", "error", "inconclusive", "pass", "skipped"];

/** @param {URLSearchParams} place */
function overview(place) {
  const isComparison = report.grid.columns.length > 1;
  const isBad = report.outcome.exit_code === 1 || report.bugs.some((bug) => bug.level === "must");
  const tone = isBad ? "fail" : report.outcome.exit_code === 0 ? "pass" : "inconclusive";
  const objections = report.outcome.objections.map((it) =>
    element("p", { className: "objection" }, element("b", { className: `status ${it.exit_code === 3 ? "inconclusive" : "error"}` }, it.what), ` ${it.text}`));
  const date = report.results.conditions?.date;
  const lists = [scenarioList(place), clauseGrid()];
  return [
    element("h1", { className: `verdict ${tone}` }, report.verdict),
    date && element("p", {}, faint(`Run at ${date}.`)),
    objections, unjudged(),
    isComparison ? bugGrid() : bugList(), diagnosisList(),
    element("div", { className: "sides" }, isComparison ? lists.toReversed() : lists),
  ];
}

function unjudged() {
  const count = scenarios.filter((it) => ["error", "inconclusive"].includes(it.verdict)).length;
  const link = element("a", { href: address({ q: "error inconclusive" }) }, counted(count, "scenario"));
  return count > 0 && element("p", { className: "objection" }, link, " reached no verdict, which counts neither for nor against the client.");
}

function bugList() {
  /** @param {ShownBug} bug */
  const row = (bug) => [
    badge(bug.harm),
    [bug.clients && `${bug.clients.join(" + ")} `, bugLink(bug), bug.status !== "fail" && [" ", badge(bug.status)], bug.avoid && element("div", { className: "faint" }, `To avoid it: ${bug.avoid}`)],
    bug.level.toUpperCase(), counted(bug.scenarios.length, "scenario"),
  ];
  const rows = report.bugs.map(row);
  return rows.length > 0 && element("section", {}, element("h2", {}, "Bugs, worst first"), table("bugs", ["Harm", "The client", "Level", "Seen in"], rows));
}

/** @type {<Row>(rows: Row[], values: (row: Row) => string[]) => Row[]} */
const differingFirst = (rows, values) => rows.toSorted((a, b) => Number(new Set(values(b)).size > 1) - Number(new Set(values(a)).size > 1));

function bugGrid() {
  const { columns, bugs } = report.grid;
  const rows = differingFirst(bugs, (bug) => bug.cells).map((bug) => {
    const owner = report.bugs.find((it) => it.id === bug.id);
    return [badge(bug.harm), owner ? bugLink(owner) : bug.title, bug.level.toUpperCase(), ...bug.cells.map(badge)];
  });
  const heading = element("h2", {}, "Which client has which bug");
  return rows.length > 0 && element("section", {}, heading, table("bugs labelled", ["Harm", "Bug", "Level", ...columns], rows));
}

// What a user's own set-up does to messages, whether or not the scenario expects it.
function diagnosisList() {
  const found = scenarios.flatMap((scenario) => scenario.diagnoses.filter((it) => it.status !== "pass").map((it) => ({ scenario, it })));
  const firsts = found.filter(({ it }, index) => found.findIndex((other) => other.it.id === it.id && other.it.status === it.status) === index);
  const rows = firsts.toSorted((a, b) => Number(b.it.status === "fail") - Number(a.it.status === "fail")).map(({ scenario, it }) =>
    [badge(it.status), [element("b", {}, it.id), `: ${it.cause}`, element("div", { className: "faint" }, `Cure: ${it.cure}`)], scenarioLink(scenario)]);
  const isOpen = report.bugs.length === 0 || firsts.some(({ it }) => it.status === "fail");
  const heading = element("summary", {}, element("h2", {}, `Diagnoses (${rows.length})`));
  return rows.length > 0 && element("details", { open: isOpen }, heading, table("diagnoses", ["Status", "What happened", "First in"], rows));
}

/**
 * Every word must be found. The words that are verdicts name the verdicts to keep.
 * @param {string} query
 * @param {{verdict: Verdict, text: string}} row
 */
function matches(query, { verdict, text }) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {string} word */
  const verdictOf = (word) => WORST_FIRST.find((it) => [it, `${it}s`, `${it}ed`, `${it}ure`, `${it}ures`].includes(word));
  const verdicts = words.map(verdictOf).filter(Boolean);
  return (verdicts.length === 0 || verdicts.includes(verdict)) && words.every((word) => verdictOf(word) || text.includes(word));
}

/** @param {URLSearchParams} place */
function scenarioList(place) {
  const rows = scenarios.map((scenario, index) => {
    const own = report.bugs.filter((bug) => bug.client === scenario.client && bug.scenarios.includes(scenario.name));
    const breached = scenario.clauses.filter((it) => it.violations.length > 0).map((it) => it.id);
    const words = [scenario.name, scenario.client, report.remarks[index], scenario.proves, breached, own.map((bug) => [bug.id, bug.title])];
    const cells = [badge(scenario.verdict), [scenarioLink(scenario), scenario.client && faint(` ${scenario.client}`)], clock(scenario.scenario_ms, false), report.remarks[index]];
    return { verdict: scenario.verdict, text: words.flat(2).join(" ").toLowerCase(), cells };
  }).toSorted((a, b) => WORST_FIRST.indexOf(a.verdict) - WORST_FIRST.indexOf(b.verdict));
  const list = table("scenarios", ["Verdict", "Scenario", "Length", "Why"], rows.map((it) => it.cells));
  const query = element("input", { type: "search", value: place.get("q") ?? "", placeholder: "A word, a clause or a verdict", ariaLabel: "Filter scenarios" });
  const onlyFailures = element("input", { type: "checkbox", checked: place.has("failures") });
  const count = element("span", { className: "faint", role: "status" });
  const apply = () => {
    const shown = rows.map((row) => matches(query.value, row) && (!onlyFailures.checked || row.verdict === "fail"));
    [...list.tBodies[0].rows].forEach((row, index) => (row.hidden = !shown[index]));
    count.textContent = `${shown.filter(Boolean).length} of ${rows.length}`;
  };
  const filter = element("div", { className: "controls" }, query, element("label", {}, onlyFailures, " Only failures"), count);
  filter.oninput = () => {
    apply();
    history.replaceState(history.state, "", address({ q: query.value, failures: onlyFailures.checked ? "1" : "" }));
  };
  apply();
  return element("section", { id: "scenarios" }, element("h2", {}, "Scenarios"), filter, list);
}

function clauseGrid() {
  const { columns, rows } = report.grid;
  /** @param {Grid["rows"][0]} row */
  const fails = (row) => Number(row.cells.some((it) => it.status === "fail"));
  const ordered = differingFirst(rows.toSorted((a, b) => fails(b) - fails(a)), (row) => row.cells.map((it) => it.status));
  const cells = ordered.map((row) =>
    [clauseLink(row.id), row.level.toUpperCase(), ...row.cells.map((it) => [badge(it.status), it.hits > 0 && faint(` ${counted(it.hits, "hit")}`)])]);
  const className = columns.length > 1 ? "clauses labelled" : "clauses";
  return element("section", { id: "clauses" }, element("h2", {}, "Clauses"), table(className, ["Clause", "Level", ...columns], cells));
}

/** @param {ShownBug} bug */
function bugPage(bug) {
  /** @param {string} name */
  const link = (name) => scenarioLink({ name, client: bug.client });
  const [smallest, ...others] = bug.scenarios;
  /** @type {(label: string, content: Content) => Content} */
  const line = (label, content) => content && element("p", {}, element("b", {}, `${label}: `), content);
  return [
    element("h1", {}, badge(bug.harm), ` ${bug.clients?.join(" + ") ?? bug.client ?? report.results.client} ${bug.title}`),
    element("p", {}, faint(bug.id)),
    element("p", {}, "In ", link(smallest), `, ${bug.summary}`),
    bug.repeat && copyable(bug.repeat),
    line("To avoid it", bug.avoid), line("Known", bug.known),
    line("Clauses", bug.clauses.map((id) => [clauseLink(id), " "])),
    others.length > 0 && element("details", {}, element("summary", {}, `Also in ${counted(others.length, "scenario")}`),
      element("ul", {}, others.map((name) => element("li", {}, link(name))))),
    element("h2", {}, "A report for its maintainers"), copyable(bug.upstream),
  ];
}

/** @param {Clause} clause */
function clausePage({ id, title, must, should, legal }) {
  const judged = scenarios.flatMap((scenario) => scenario.clauses.filter((it) => it.id === id).map((it) => ({ scenario, it })));
  const rows = judged.toSorted((a, b) => b.it.violations.length - a.it.violations.length).map(({ scenario, it }) =>
    [badge(statusOf(it)), [scenarioLink(scenario), scenario.client && faint(` ${scenario.client}`)], it.level.toUpperCase(), it.hits, it.violations[0]?.summary]);
  return [
    element("h1", {}, `${id}: ${title}`),
    [["MUST", must], ["SHOULD", should]].map(([level, rule]) => rule && element("p", {}, element("b", {}, `${level}: `), rule)),
    legal.map((text) => element("p", { className: "faint" }, `Legal: ${text}`)),
    table("", ["Status", "Scenario", "Level", "Hits", "First breach"], rows),
  ];
}
