// Stretches of time.

import type { Time } from "./types";

/** Both are in milliseconds. */
export interface Span {
  start: number;
  end: number;
}

/** One that has no end yet lasts until `latest`. */
export function spanOf(start: Time, end: Time | null, latest: number): Span {
  return { start: Date.parse(start), end: end ? Date.parse(end) : latest };
}

/** In order, with those made one that overlap or are at most `gap` apart. */
export function merged(spans: Span[], gap = 0): Span[] {
  const all: Span[] = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const last = all.at(-1);
    if (last && span.start <= last.end + gap) {
      last.end = Math.max(last.end, span.end);
    } else {
      all.push({ ...span });
    }
  }
  return all;
}

/** Spans that overlap count once. */
export function lengthOf(spans: Span[]): number {
  return merged(spans).reduce((sum, span) => sum + span.end - span.start, 0);
}
