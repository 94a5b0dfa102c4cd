// The small pieces that every view uses.

import type { ComponentChildren } from "preact";
import { capitalized, words } from "./format";
import type { Followed } from "./hooks";
import { OFFLINE } from "./source";
import type { Problem } from "./types";

type Tone = "good" | "bad" | "busy" | "waiting" | "quiet";

const CHECK = "M5 8.2l2.1 2.1L11 6";
const CROSS = "M5.7 5.7l4.6 4.6m0-4.6l-4.6 4.6";
const PAUSE = "M6.4 5.6v4.8m3.2-4.8v4.8";
const DASH = "M5.3 8h5.4";
const SQUARE = "M6.3 6.3h3.4v3.4H6.3z";

/** Each state has a shape as well as a colour. */
const LOOKS: Record<string, { tone: Tone; mark?: string }> = {
  done: { tone: "good", mark: CHECK },
  completed: { tone: "good", mark: CHECK },
  success: { tone: "good", mark: CHECK },
  accepted: { tone: "good", mark: CHECK },
  applied: { tone: "good", mark: CHECK },
  failed: { tone: "bad", mark: CROSS },
  check_failed: { tone: "bad", mark: CROSS },
  timed_out: { tone: "bad", mark: CROSS },
  killed: { tone: "bad", mark: CROSS },
  output_too_large: { tone: "bad", mark: CROSS },
  rejected: { tone: "bad", mark: CROSS },
  crashed: { tone: "bad", mark: CROSS },
  damaged: { tone: "bad", mark: CROSS },
  running: { tone: "busy" },
  started: { tone: "busy", mark: DASH },
  waiting: { tone: "waiting", mark: PAUSE },
  paused: { tone: "waiting", mark: PAUSE },
  canceling: { tone: "waiting", mark: SQUARE },
  interrupted: { tone: "waiting", mark: SQUARE },
  stopped: { tone: "quiet", mark: SQUARE },
  canceled: { tone: "quiet", mark: SQUARE },
  skipped: { tone: "quiet", mark: DASH },
};

export function toneOf(state: string): Tone {
  return LOOKS[state]?.tone ?? "quiet";
}

export function StateIcon({ state }: { state: string }) {
  const mark = LOOKS[state]?.mark;
  return (
    <svg
      class={`icon ${toneOf(state)} ${state === "running" ? "spinning" : ""}`}
      viewBox="0 0 16 16"
      aria-hidden="true"
    >
      <circle cx="8" cy="8" r="6.6" />
      {mark && <path d={mark} />}
    </svg>
  );
}

export function Badge({ state }: { state: string }) {
  return (
    <span class={`badge ${toneOf(state)}`}>
      <StateIcon state={state} />
      {words(state)}
    </span>
  );
}

/** A sentence of kittyc's, in which names stand between backticks. */
export function Prose({ text }: { text: string }) {
  const parts = text.split(/`([^`\n]+)`/);
  return <>{parts.map((part, at) => (at % 2 === 1 ? <code key={at}>{part}</code> : part))}</>;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <p class="empty-title">{title}</p>
      {children && <p>{children}</p>}
    </div>
  );
}

export function ProblemNote({ problem }: { problem: Problem | null }) {
  if (!problem) {
    return null;
  }
  return (
    <div class="note bad" role="alert">
      <p class="strong">
        <Prose text={capitalized(problem.message)} />
      </p>
      {[...problem.notes, problem.help ?? ""].filter(Boolean).map((line) => (
        <p key={line}>
          <Prose text={capitalized(line)} />
        </p>
      ))}
    </div>
  );
}

/** Shows a part's data once it is there. A lost connection is told of once, at the top of the page. */
export function Loaded<T>({
  from,
  children,
}: {
  from: Followed<T>;
  children: (data: T) => ComponentChildren;
}) {
  if (from.data) {
    return <>{children(from.data)}</>;
  }
  if (from.problem && from.problem !== OFFLINE) {
    return <ProblemNote problem={from.problem} />;
  }
  return <p class="loading">Loading…</p>;
}

export interface Tab {
  name: string;
  link: string;
  count?: number;
}

export function Tabs({ label, tabs, current }: { label: string; tabs: Tab[]; current: string }) {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <a key={tab.name} href={tab.link} aria-current={tab.name === current ? "page" : undefined}>
          {words(tab.name)}
          {tab.count ? <span class="count">{tab.count}</span> : null}
        </a>
      ))}
    </nav>
  );
}
