// The data that the Rust files beside this folder put in the page. Only the fields that the page reads are here.

interface Index {
  runs: StoredRun[];
  episodes: StoredRow[];
  block_size: number;
  evolutions: Evolution[];
  comparisons: { cells: Cell[] }[];
  canaries: Canary[];
  /** Harnesses' names, by version. */
  names: Record<string, string>;
  /** For a million tokens if `is_priced`, and otherwise relative to an input token. */
  prices: Usage;
  is_priced: boolean;
}

/** `input` includes the tokens that were read from or written to a cache. */
interface Usage {
  input: number;
  output: number;
  cache_read: number;
  cache_write: number;
}

// Episodes: episodes.rs

interface StoredRun {
  env: string;
  split: string;
  model: string;
  harness: string;
  fingerprint: string;
}

interface Run extends StoredRun {
  place: number;
  episodes: Episode[];
}

interface StoredRow {
  id: number;
  run: number;
  task: string;
  request: string;
  reward: number | null;
  wrong_write: boolean;
  error: string | null;
  started: number;
  usage: Usage;
  helper_tokens: number;
  rules: string[];
  blames: Blame[];
}

interface Episode extends Omit<StoredRow, "run"> {
  run: Run;
  place: number;
  outcome: "solved" | "failed" | "unscored" | "error";
}

type Cause = "action" | "contract" | "trajectory" | "reasoning";

interface Blame {
  cause: Cause;
  kind: string;
  conversation: number;
  step: number;
  other_steps?: number[];
  detail: string;
  remedy: string;
}

interface Content {
  conversations: TranscriptEvent[][];
  ending: string | Record<string, string> | null;
  feedback: string;
  expected: Call[] | null;
  has_gap: boolean;
}

// Transcripts: `Event` in the core crate

interface Call {
  name: string;
  arguments: { parsed?: unknown; malformed?: string };
  written?: string;
}

interface Reply {
  text: string;
  reasoning?: string;
  calls: Call[];
}

interface Tool {
  name: string;
  description: string;
  parameters: unknown;
}

type Message = { role: "user"; text: string } | ({ role: "assistant" } & Reply) | { role: "tool"; content: string };

type Fate = "passed" | "vetoed" | "withdrawn" | { repaired: Reply } | { divided: { handed: Reply | null } };

interface Intervention {
  rule: string;
  layer: string;
  effect: string;
  before: string;
  after: string;
  applied: boolean;
  withheld?: string;
}

type TranscriptEvent =
  | { event: "start" | "contract"; agent?: string; system: string; tools: Tool[] }
  | { event: "tools"; tools: Tool[] }
  | { event: "counted" }
  | { event: "received"; message: Message; shown?: string }
  | { event: "generated"; reply: Reply; fate: Fate }
  | { event: "issued" | "relayed"; reply: Reply }
  | { event: "hidden" | "withheld"; message: Message }
  | { event: "compacted"; start: number; end: number; digest: Message[] }
  | { event: "consulted"; reply: Reply | null }
  | ({ event: "intervention" } & Intervention)
  | { event: "stop"; reason: { message?: string } };

// Rules: rules.rs

interface Rules {
  definitions: Definition[];
  firings: Firing[];
}

interface Definition {
  rule: string;
  file: string;
  inherited_from: string | null;
  text: string;
  about: string | null;
  harnesses: string[];
}

interface Firing extends Intervention {
  episode: number;
  event: number;
}

// Verdicts: verdicts.rs

interface Side {
  episodes: number;
  successes: number;
  reward: number;
  wrong_writes: number;
  crashes: number;
  input_tokens: number;
  output_tokens: number;
  cost: number | null;
}

interface Paired {
  tasks: number;
  before: Side;
  after: Side;
  won: string[];
  lost: string[];
  harm_weight: number;
  errors: number;
}

interface Trial {
  title: string;
  layer: string | null;
  parent: string;
  version: string | null;
  kept: boolean;
  reason: string;
  paired: Paired | null;
  diff: string | null;
}

type Interval = [low: number, high: number];

interface Result {
  verdict: "certified" | "not_proven";
  harness_version: string;
  test: { tasks: number; points: number; interval: Interval; paired: Paired };
  certificate: { doubt: string | null; objective: "success" | "cost"; more_tasks: number | null; paired: Paired };
  /** Null for `certify`, which makes no search. */
  audit: object | null;
}

interface Evolution {
  env: string;
  /** The environment's fingerprint. */
  tasks: string;
  model: string;
  baseline: string;
  trials: Trial[];
  results: Result[];
}

interface Arm extends Side {
  name: string;
  version: string;
  /** Comparisons that an earlier release stored have only the cell's. */
  env?: string;
  model?: string;
}

interface Cell extends Paired {
  role: "harness" | "without_layer" | "without_rule" | "same_twice" | "retrying" | "idle";
  env: string;
  model: string;
  before: Arm;
  after: Arm;
  points: number;
  interval: Interval;
  score_points: number;
  p_corrected: number;
  significant: boolean;
  failures?: string[];
}

// Canaries: canaries.rs

interface CanaryArm {
  version: string;
  sessions: number;
  tally: { rewarded: number; successes: number; wrong_writes: number; reward: number; score: number };
}

interface Canary {
  id: number;
  state: "running" | "promoted" | "rolled_back";
  reason: string | null;
  live: CanaryArm;
  candidate: CanaryArm;
  evidence: number;
  evidence_to_promote: number;
  harm_weight: number;
  started: number;
  decided: number | null;
  sessions: { is_candidate: boolean; is_scored: boolean; episodes: number[] }[];
}

// The page's own

/** What may be put in an element. A string is always text, and never markup. */
type Child = Node | string | number | null | undefined | false | Child[];

type Tone = "gain" | "loss" | "soft";

type Query = Record<string, string | number | null | undefined>;
