// What the views say of a task.

import { counted, dollars, duration, joined } from "./format";
import { lengthOf, spanOf } from "./spans";
import type { RunPage, Task } from "./types";

export function hasBody(task: Task): boolean {
  return task.kind === "group" || task.kind === "list" || task.kind === "loop";
}

/** The log's state, except where that would mislead: for work that has begun and is not going on. */
export function shownState(task: Task, run: RunPage): string {
  if (task.state === "running" && !run.is_live) {
    return "interrupted";
  }
  if (task.state !== "pending" || !task.started_at) {
    return task.state;
  }
  if (run.is_over || task.attempts.at(-1)?.result === "interrupted") {
    return "stopped";
  }
  return hasBody(task) ? "started" : "pending";
}

/** Its name within the task around it, such as `edit`, `WP01` or `Round 2`. */
export function shortName(task: Task): string {
  const own = task.id.slice(task.parent?.length ?? 0);
  if (task.parent === null) {
    return own;
  }
  if (own.startsWith("#")) {
    return `Round ${own.slice(1)}`;
  }
  return own.startsWith("[") ? own.slice(1, own.lastIndexOf("]")) : own.slice(1);
}

export function isItemOrRound(task: Task): boolean {
  return task.parent !== null && task.id[task.parent.length] !== "/";
}

/** The log counts an attempt's time when that ends. This is what the attempts at work add to it so far. */
function uncountedTime(tasks: Task[], now: number): number {
  const open = tasks.flatMap(({ holder }) => (holder?.is_alive ? [spanOf(holder.since, null, now)] : []));
  if (open.length === 0) {
    return 0;
  }
  const ended = tasks.flatMap((task) => task.attempts.filter((attempt) => attempt.ended_at));
  const endedSpans = ended.map((attempt) => spanOf(attempt.started_at, attempt.ended_at, now));
  return lengthOf([...endedSpans, ...open]) - lengthOf(endedSpans);
}

function withDescendants(task: Task, run: RunPage): Task[] {
  const children = hasBody(task) ? run.tasks.filter((each) => each.parent === task.id) : [];
  return [task, ...children.flatMap((child) => withDescendants(child, run))];
}

/** In milliseconds. Steps that work side by side count once. */
export function runTime(run: RunPage, now: number): number {
  return run.usage.time_ms + uncountedTime(run.tasks, now);
}

/** Empty if it has not run. */
export function timeAtWork(task: Task, run: RunPage, now: number): string {
  const uncounted = task.state === "running" ? uncountedTime(withDescendants(task, run), now) : 0;
  const total = task.usage.time_ms + uncounted;
  return total > 0 ? duration(total) : "";
}

export function figures(task: Task, run: RunPage, now: number): string {
  const attempts = task.attempts.at(-1)?.number ?? 0;
  return joined(
    task.progress && `${task.progress.finished} of ${task.progress.total}`,
    timeAtWork(task, run, now),
    dollars(task.usage.usd),
    attempts > 1 && counted(attempts, "attempt"),
  );
}
