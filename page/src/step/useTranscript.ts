// A window of pages on an output of any size. It opens at the end, and follows that.

import { useEffect, useMemo, useState } from "preact/hooks";
import { poll } from "../hooks";
import { load, problemOf, type Subject } from "../source";
import type { Excerpt, Problem, TranscriptPage } from "../types";

/** While the reader is at the end, earlier pages are dropped once the window is longer than this. */
const WINDOW_BYTES = 1 << 20;
/** While they are not, nothing is dropped, and the window stops growing at this length. */
const MOST_HELD_BYTES = 4 * WINDOW_BYTES;

class TranscriptWindow {
  /** The server's latest answer. */
  latest: Excerpt | null = null;
  /** In order, with no gaps. */
  pages: TranscriptPage[] = [];
  problem: Problem | null = null;
  /** The name of the output that the pages are from. */
  private file = "";

  async loadNewer(subject: Subject, isAtEnd: () => boolean): Promise<void> {
    const from = this.pages.at(-1)?.end;
    const excerpt = await this.fetch({ ...subject, from });
    // Another request may have brought the same page meanwhile.
    if (!excerpt || from !== this.pages.at(-1)?.end) {
      return;
    }
    const file = excerpt.outputs.find((output) => output.name === subject.output) ?? excerpt.outputs[0];
    // Standard output may get its first line after standard error has, and then comes first.
    const isOtherFile = from !== undefined && file?.name !== this.file;
    const isFarBehind = isAtEnd() && (file?.bytes ?? 0) - (excerpt.page?.end ?? 0) > WINDOW_BYTES;
    this.latest = excerpt;
    this.file = file?.name ?? "";
    if (isOtherFile || isFarBehind) {
      // With no pages, the next request is for the last.
      this.pages = [];
    } else if (excerpt.page) {
      this.append(excerpt.page, isAtEnd());
    }
  }

  async loadEarlier(subject: Subject): Promise<void> {
    const page = (await this.fetch({ ...subject, output: this.file, before: this.pages[0]?.start }))?.page;
    if (page && page.end === this.pages[0]?.start) {
      this.pages = [page, ...this.pages];
    }
  }

  private append(next: TranscriptPage, isAtEnd: boolean): void {
    const first = this.pages[0];
    const isEmpty = next.end === next.start;
    if (first && (isEmpty || (!isAtEnd && next.end - first.start > MOST_HELD_BYTES))) {
      return;
    }
    const isKept = (page: TranscriptPage) =>
      page.end > page.start && (!isAtEnd || next.end - page.end < WINDOW_BYTES);
    this.pages = [...this.pages.filter(isKept), next];
  }

  private async fetch(subject: Subject): Promise<Excerpt | undefined> {
    try {
      const answer = await load("transcript", subject);
      this.problem = null;
      return answer?.data;
    } catch (error) {
      this.problem = problemOf(error);
      return undefined;
    }
  }
}

/** With no `subject.output`, it is that of the attempt's first output. */
export function useTranscript(subject: Subject, isAtEnd: { current: boolean }) {
  const [, setLoads] = useState(0);
  const redraw = () => setLoads((loads) => loads + 1);
  const held = useMemo(() => new TranscriptWindow(), [subject.output]);
  useEffect(
    () => poll(() => held.loadNewer(subject, () => isAtEnd.current).then(redraw)),
    [held, subject.has_ended],
  );
  const { latest, pages, problem } = held;
  return { latest, pages, problem, loadEarlier: () => held.loadEarlier(subject).then(redraw) };
}
