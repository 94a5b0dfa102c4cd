// The data that the server sends. `pages.rs` and `step_pages.rs` in `cli/ui/` declare the same in Rust.

/** An instant, as RFC 3339 writes it. */
export type Time = string;

export type Urgency = "waits_for_person" | "broken" | "paused" | "running" | "has_proposals" | "at_rest";

export interface MissionRow {
  slug: string;
  key: string | null;
  state: string | null;
  urgency: Urgency;
  needs: string;
  finished_steps: number;
  steps: number;
  packages: string;
  retrospective: string;
  usd: number;
  updated_at: Time | null;
}

export interface ListPage {
  project: string;
  rows: MissionRow[];
  how_to_start: string | null;
}

export interface Problem {
  code: string;
  message: string;
  help: string | null;
  notes: string[];
}

export interface Usage {
  usd: number;
  input_tokens: number;
  output_tokens: number;
  agent_calls: number;
  calls_without_cost: number;
  time_ms: number;
}

export interface Origin {
  file: string;
  line: number;
}

export interface Attempt {
  number: number;
  started_at: Time;
  ended_at: Time | null;
  agent: string | null;
  host: string | null;
  result: string | null;
  cause: string | null;
  refused_by: { decision: string; rule: string; source: Origin } | null;
  usage: { input_tokens: number; output_tokens: number; usd: number | null } | null;
}

export interface AskedQuestion {
  id: string;
  text: string;
  asked_at: Time;
  closed_at: Time | null;
  answer: { by: string; value: string; note: string | null } | null;
}

export type TaskKind = "command" | "agent" | "audit" | "stop" | "retrospective" | "group" | "list" | "loop";

export interface Task {
  id: string;
  title: string;
  kind: TaskKind;
  parent: string | null;
  needs: string[];
  item: string | null;
  state: "pending" | "running" | "waiting" | "done" | "skipped" | "failed";
  usage: Usage;
  holder: {
    agent: string | null;
    host: string;
    since: Time;
    is_handed_out: boolean;
    is_alive: boolean | null;
  } | null;
  progress: { finished: number; total: number } | null;
  started_at: Time | null;
  changed_at: Time | null;
  attempts: Attempt[];
  questions: AskedQuestion[];
}

export interface ChangedFile {
  path: string;
  status: string;
  added: number;
  removed: number;
}

export interface Approval {
  files: ChangedFile[];
  changed_by: string[];
  outputs: { step_id: string; text: string }[];
  final_answers: string[];
}

export interface OpenQuestion {
  kind: "approval" | "term" | "input" | "choice" | "limit";
  decision_id: string;
  asked_at: Time;
  step_id: string;
  question: string;
  details?: string;
  options: string[];
  effects?: Record<string, "approves" | "sends_back" | "ends_run" | "fails" | "waits">;
  wants_note?: string[];
  sense_origins?: { scope: string; confidence: number }[];
  approval: Approval | null;
  suggestion: string | null;
}

export interface Stop {
  is_error: boolean;
  text: string;
  details: string[];
  commands: string[];
  step_id: string | null;
  needs_rerun: boolean;
}

export interface Package {
  id: string;
  lane: string;
  title: string;
  dependencies: string[];
  force_count: number;
}

export interface RunAction {
  at: Time;
  by: string;
  kind: "started" | "resumed" | "accepted_changes" | "canceled";
  note: string | null;
}

export interface RunPage {
  row: MissionRow;
  actor: string;
  details: { started_at: Time; updated_at: Time; ended_at: Time | null } | null;
  mode: string | null;
  usage: Usage;
  is_live: boolean;
  is_over: boolean;
  is_edited: boolean;
  is_canceling: boolean;
  can_resume: boolean;
  stops: Stop[];
  questions: OpenQuestion[];
  tasks: Task[];
  actions: RunAction[];
  packages: Package[];
  worktrees: { step_id: string; path: string; branch: string }[];
  retrospective: {
    status: string;
    record_path: string | null;
    reason: string | null;
    proposals_pending: number;
  };
  problems: Problem[];
  launches: { running: number; problem: Problem | null };
}

export interface Decision {
  decision: string;
  input: unknown;
  /** A decision either chooses a value by one rule, or lists the rules that are broken. */
  value?: unknown;
  rule?: string;
  because?: string | null;
  source?: Origin;
  violations?: { rule: string; because: string | null; source: Origin }[];
  rules: { rule: string; fired: boolean; why: string; source: Origin; source_line: string }[];
}

export interface StepPage {
  sentence: string;
  last_output: string | null;
  decisions: Decision[];
}

export interface ChangesPage {
  diffs: { step_id: string; attempt: number; files: ChangedFile[]; patch: string | null }[];
  why_none: string | null;
}

export type Entry =
  | { kind: "message"; text: string; continues: boolean }
  | { kind: "tool_call"; tool: string; subject: string; input: string }
  | { kind: "tool_result"; outcome: "succeeded" | "failed" | "refused"; text: string }
  | { kind: "error"; text: string }
  | { kind: "output"; text: string };

export interface TranscriptPage {
  start: number;
  end: number;
  entries: Entry[];
}

export interface OutputFile {
  name: string;
  bytes: number;
}

export interface Excerpt {
  /** An exported file leaves out an output whose secrets may not be masked. */
  is_withheld?: boolean;
  is_here: boolean;
  outputs: OutputFile[];
  page: TranscriptPage | null;
}

/** The fields differ between kittyc's records and Spec Kitty's, so most may be absent. */
export interface Finding {
  id?: string;
  note?: string;
  summary?: string;
  category?: string;
  target?: { urn?: string };
}

export interface Proposal {
  id: string;
  kind?: string;
  category?: string;
  rationale?: string;
  summary?: string;
  payload?: { body?: string; artifact_id?: string; scope?: { actions?: string[]; profiles?: string[] } };
  state?: { status: string; decided_by?: { id: string } | null };
}

export interface RetrospectivePage {
  record_path: string;
  record: { helped?: Finding[]; gaps?: Finding[]; not_helpful?: Finding[]; proposals?: Proposal[] };
  evidence: {
    signals?: { id: string; count: number; description?: string; signature?: string }[];
    observations?: { subject: string; note: string }[];
    findings?: { kind: string; title: string }[];
  } | null;
}

export type Action =
  | { kind: "answer"; question: string; asked_at: Time; value: string; note: string | null }
  | { kind: "resume"; rerun: string | null; edit: "accept" | "ignore" | null }
  | { kind: "cancel"; reason: string | null; skips_cleanups: boolean }
  | { kind: "accept_proposal" | "reject_proposal"; id: string; note: string | null };

/** What `kittyc ui --export` puts into the file. */
export interface Exported {
  at: Time;
  description: string;
  has_transcripts: boolean;
  run: RunPage;
  retrospective: RetrospectivePage | null;
  steps: Record<
    string,
    {
      step: StepPage;
      changes: ChangesPage | null;
      attempts: Record<
        string,
        {
          is_here: boolean;
          is_withheld: boolean;
          prompt: string | null;
          outputs: OutputFile[];
          pages: TranscriptPage[];
        }
      >;
    }
  >;
}
