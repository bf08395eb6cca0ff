// The types of a Snaffle hook: an ES module in `hooks/` that exports any of `contract`, `skills`, `realize` and
// `regulate`. In JavaScript, write: /** @type {import("./hooks").Realize} */

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/** One object for each file and episode. Change it in place: it is all that outlives a call. */
export type State = { [key: string]: any };

export interface Result {
  tool: string;
  args: any;
  text: string;
  /** The text parsed, if it is JSON. */
  json: any;
  failed: boolean;
  empty: boolean;
}

/** The same variables that a rule's expressions see. */
export interface Context {
  /** The first and the newest user message. */
  task: string | null;
  user: string | null;
  user_turns: number;
  model: string;
  agent: string;
  system: string;
  step: number;
  steps_left: number | null;
  /** For each tool, how many of its calls have succeeded. */
  called: { [tool: string]: number };
  /** Every call that has run, oldest first. */
  calls: Result[];
  /** The model's last words before the newest user message. */
  said: string | null;
  vars: { [name: string]: any };
  records: { [id: string]: any };
  /** The call in question; null for a reply in words. */
  tool: string | null;
  args: any;
  /** The text of the reply in question. */
  text: string | null;
  /** The newest tool result. */
  result: Result | null;
  fires: number;
}

export interface Opening extends Context {
  tools: { name: string; description: string; parameters: Json }[];
}

type Nothing = void | null | undefined | false;

/** Before the first turn: text to add to the system text, the first user message, or tools' descriptions. */
export type Contract = (context: Opening, state: State) => { system?: string; task?: string; tools?: { [name: string]: string } } | Nothing;

/** At each user turn: text to add to it. */
export type Skills = (context: Opening, state: State) => string | Nothing;

/** For each call, and for a reply that has none: refuse it, let it run with a warning, or change its arguments.
 * If it throws or runs away, that call is refused. */
export type Realize = (context: Context, state: State) => { veto: string } | { warn: string } | { args: { [name: string]: Json } } | Nothing;

/** After each result: add a note, show other text, end the episode, or (with the `force` grant) make a call. */
export type Regulate = (context: Context & { result: Result }, state: State) =>
  { note: string } | { replace: string } | { stop: string } | { force: { tool: string; args: Json } } | Nothing;
