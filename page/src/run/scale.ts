// The timeline's axis. A night's wait for an approval would leave no room for the work, so long pauses are shortened.

import { lengthOf, merged, type Span } from "../spans";

/** A shorter gap between two attempts is no pause. */
const SHORTEST_PAUSE_MS = 1000;
/** A pause is drawn no longer than this share of all the time at work. */
const LONGEST_PAUSE = 0.15;

interface Stretch extends Span {
  /** How long it is drawn, in the same unit. */
  length: number;
}

export class Scale {
  private readonly stretches: Stretch[] = [];
  private readonly length: number;

  constructor(whole: Span, atWork: Span[]) {
    const busy = merged(atWork, SHORTEST_PAUSE_MS);
    const longestPause = Math.max(lengthOf(busy) * LONGEST_PAUSE, SHORTEST_PAUSE_MS);
    let reached = whole.start;
    for (const span of [...busy, { start: whole.end, end: whole.end }]) {
      const pause = Math.max(span.start - reached, 0);
      this.stretches.push({ start: reached, end: reached + pause, length: Math.min(pause, longestPause) });
      this.stretches.push({ ...span, length: span.end - span.start });
      reached = span.end;
    }
    this.length = Math.max(
      this.stretches.reduce((sum, stretch) => sum + stretch.length, 0),
      1,
    );
  }

  /** From 0 to 1. */
  position(time: number): number {
    let before = 0;
    for (const { start, end, length } of this.stretches) {
      if (time < end) {
        return (before + (Math.max(time - start, 0) / (end - start || 1)) * length) / this.length;
      }
      before += length;
    }
    return 1;
  }

  shortenedPauses(): Span[] {
    return this.stretches.filter((stretch) => stretch.length < stretch.end - stretch.start);
  }
}
