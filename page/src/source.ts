// Where the data comes from: the server, or the exported file itself.

import type {
  Action,
  ChangesPage,
  Excerpt,
  Exported,
  ListPage,
  Problem,
  RetrospectivePage,
  RunPage,
  StepPage,
} from "./types";

export interface Answers {
  missions: ListPage;
  run: RunPage;
  step: StepPage;
  diff: ChangesPage;
  prompt: { text: string | null };
  transcript: Excerpt;
  retrospective: RetrospectivePage;
}

export interface Subject {
  mission?: string;
  step?: string;
  attempt?: number;
  output?: string;
  from?: number;
  before?: number;
  has_ended?: boolean;
  seen?: string;
}

export interface Answer<T> {
  data: T;
  revision: string;
}

/** The server has understood the request, and says why it cannot be met. */
export class Refusal extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message);
  }
}

export const OFFLINE: Problem = {
  code: "OFFLINE",
  message: "The page has lost its connection to `kittyc ui`",
  help: "if that has ended, start it again and open the address that it prints; runs go on without it",
  notes: [],
};

export function problemOf(error: unknown): Problem {
  return error instanceof Refusal ? error.problem : OFFLINE;
}

const embedded = document.getElementById("exported")?.textContent;

/** Null if the page comes from a server. */
export const exported: Exported | null = embedded ? JSON.parse(embedded) : null;

/** Null if the revision that has been `seen` is still current. */
export async function load<K extends keyof Answers>(
  what: K,
  subject: Subject,
): Promise<Answer<Answers[K]> | null> {
  if (exported) {
    return { data: findInFile(exported, what, subject), revision: "" };
  }
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(subject)) {
    if (value !== undefined) {
      query.set(name, String(value));
    }
  }
  const response = await accepted(await fetch(`api/${what}?${query}`));
  if (response.status === 204) {
    return null;
  }
  return { data: await response.json(), revision: response.headers.get("revision") ?? "" };
}

export async function act(mission: string, action: Action): Promise<void> {
  const body = JSON.stringify({ mission, action });
  await accepted(
    await fetch("api/action", { method: "POST", headers: { "content-type": "application/json" }, body }),
  );
}

async function accepted(response: Response): Promise<Response> {
  if (response.ok) {
    return response;
  }
  if (response.headers.get("content-type") === "application/json") {
    throw new Refusal(await response.json());
  }
  const message = (await response.text()).trim() || response.statusText;
  throw new Refusal({ code: `HTTP ${response.status}`, message, help: null, notes: [] });
}

function findInFile<K extends keyof Answers>(file: Exported, what: K, subject: Subject): Answers[K] {
  const step = file.steps[subject.step ?? ""];
  const attempt = step?.attempts[subject.attempt ?? 0];
  const position = attempt?.outputs.findIndex((output) => output.name === subject.output) ?? -1;
  const held: { [Each in keyof Answers]: Answers[Each] | null | undefined } = {
    missions: null,
    run: file.run,
    step: step?.step,
    diff: step?.changes,
    prompt: attempt && { text: attempt.prompt },
    transcript: attempt && { ...attempt, page: attempt.pages[Math.max(position, 0)] ?? null },
    retrospective: file.retrospective,
  };
  const data = held[what];
  if (!data) {
    throw new Refusal({
      code: "NOT_EXPORTED",
      message: "This file does not hold that",
      help: null,
      notes: [],
    });
  }
  return data;
}
