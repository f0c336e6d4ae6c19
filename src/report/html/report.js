// Shows the page that the address names: `#scenario=NAME`, `#bug=ID`, `#clause=ID`, or else the overview.

/** @param {string} packed */
async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @type {Map<number, number>} How far each entry of the browser's history was scrolled. */
const scrolled = new Map();
let shownEntry = 0;
let latestVisit = 0;
/** @type {Timeline | null} */
let openTimeline = null;

/** @param {URLSearchParams} place */
function scenarioAt(place) {
  const name = place.get("scenario");
  if (name === null) return scenarios.length === 1 && !location.href.includes("#") ? 0 : -1;
  const client = place.get("client");
  const named = scenarios.findIndex((it) => it.name === name && (client === null || it.client === client));
  return named < 0 && /^\d+$/.test(name) ? Number(name) : named;
}

/** @param {URLSearchParams} place */
function otherPage(place) {
  const bug = report.bugs.find((it) => it.id === place.get("bug") && (it.client ?? null) === place.get("client"));
  const clause = report.clauses.find((it) => it.id === place.get("clause"));
  const missing = place.get("scenario") ?? place.get("bug") ?? place.get("clause");
  if (bug) return bugPage(bug);
  if (clause) return clausePage(clause);
  return [missing !== null && element("p", { className: "objection" }, `This report has no ${missing}.`), overview(place)];
}

async function route() {
  const visit = ++latestVisit;
  scrolled.set(shownEntry, scrollY);
  if (history.state === null) history.replaceState(Math.random(), "");
  const place = new URLSearchParams(location.hash.slice(1));
  const index = scenarioAt(place);
  const scenario = scenarios[index];
  const packed = scenario && embedded(`timeline-${index}`);
  /** @type {Lanes | null} */
  const data = packed ? await unpack(packed) : null;
  // The reader has gone on while the timeline was unpacked.
  if (visit !== latestVisit) return;
  openTimeline?.close();
  openTimeline = data && new Timeline(data, lossFinder(scenario.fates));
  const main = element("main", {}, scenario ? scenarioPage(scenario, data, openTimeline) : otherPage(place));
  document.querySelector("main")?.replaceWith(main);
  document.title = `hotfire: ${main.querySelector("h1")?.textContent}`;
  shownEntry = history.state;
  const list = place.has("q") || place.has("failures") ? document.getElementById("scenarios") : null;
  scrollTo(0, scrolled.get(shownEntry) ?? list?.offsetTop ?? 0);
}

document.getElementById("summary")?.append(report.summary);
history.scrollRestoration = "manual";
addEventListener("hashchange", route);
void route();
