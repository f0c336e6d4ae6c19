// What `mod.rs` and `timeline.rs` embed in the page, as far as the scripts read it.

type Harm = "loses" | "strands" | "reorders" | "repeats" | "other";
type Level = "must" | "should";
type Verdict = "fail" | "error" | "inconclusive" | "pass" | "skipped";
type Content = Node | string | number | false | null | undefined | Content[];

interface Report {
  summary: string;
  verdict: string;
  outcome: { exit_code: number; objections: { exit_code: number; what: string; text: string }[] };
  /** Why each scenario has its verdict. */
  remarks: string[];
  bugs: ShownBug[];
  clauses: Clause[];
  grid: Grid;
  results: { client: string; scenarios: Scenario[]; explored?: object; conditions?: { date: string } };
}

interface ShownBug {
  id: string;
  title: string;
  harm: Harm;
  level: Level;
  status: "fail" | "known" | "warning";
  client?: string;
  clients?: string[];
  clauses: string[];
  scenarios: string[];
  summary: string;
  repeat: string;
  avoid: string | null;
  known?: string;
  /** The report for the client's maintainers. */
  upstream: string;
}

interface Clause { id: string; title: string; must: string | null; should: string | null; legal: string[] }

interface Grid {
  columns: string[];
  bugs: { id: string; title: string; harm: Harm; level: Level; cells: ("yes" | "no" | "untested")[] }[];
  rows: { id: string; level: Level; cells: { status: string; hits: number }[] }[];
}

interface Scenario {
  name: string;
  client?: string;
  verdict: Verdict;
  reasons?: { verdict: Verdict; text: string }[];
  departures?: string[];
  members?: Record<string, string>;
  history: string | null;
  scenario_ms: number;
  repeat: string;
  proves: string[];
  clauses: JudgedClause[];
  diagnoses: { id: string; status: string; harmful: boolean; cause: string; cure: string; messages: number[]; evidence: Evidence[] }[];
  fates: Fate[];
}

interface JudgedClause {
  id: string;
  level: Level;
  status: string;
  hits: number;
  warning?: boolean;
  doubt?: string;
  known?: string;
  violations: { summary: string; harm: Harm; root: string; variant: string; messages: number[]; evidence: Evidence[] }[];
}

interface Evidence { event: number; at_ms: number; text: string }

type Numbers = number | string | (number | string)[];

interface Fate {
  fate: string;
  count: number;
  messages: Numbers;
  group: string;
  consumer?: string;
  deliveries: number;
  track_4: string;
  track_5: string;
}

/** A breach, a doubt or a diagnosis, as a scenario's page shows it. */
interface Finding {
  word: string;
  /** Of the clauses that report it, or of the diagnosis. */
  ids: string[];
  text: string;
  note: string;
  evidence: Evidence[];
  /** Lower comes first. */
  rank: number[];
}

interface Lanes { end: number; scenario: string; lanes: Lane[] }

interface Lane {
  consumer: string | null;
  group: string | null;
  queue: { topic: string; id: number; broker: string } | null;
  records: Stored[];
  calls: Bar[];
  pulls: Position[];
  commits: Position[];
  marks: Mark[];
}

interface Stored { at: number; offset: number; message: number }
interface Position { at: number; offset: number; event: number }
interface Mark { at: number; kind: MarkKind; offset: number | null; event: number; text: string }
type MarkKind = "send_back" | "sweep" | "rebalance" | "fault" | "dead_letter" | "step";

interface Bar {
  at: number;
  until: number;
  offset: number;
  message: number | null;
  retries: number;
  succeeded: boolean | null;
  events: [number, number];
}

/** A place on a canvas that has a tooltip. */
interface Target { x: number; until?: number; y: number; text: () => string }

/** A canvas with what it shows. The time axis has no lane. */
interface Strip { canvas: HTMLCanvasElement; lane: Lane | null; targets: Target[] }

/** Names the fate of a message that was lost to a lane's consumer. */
type LossFinder = (lane: Lane, message: number) => string | undefined;
