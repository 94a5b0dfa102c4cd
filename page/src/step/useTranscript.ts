// A window of pages on an output of any size. It opens at the end, and follows that.

import { useEffect, useRef, useState } from "preact/hooks";
import { poll } from "../hooks";
import { load, problemOf, type Subject } from "../source";
import type { OutputFile, Problem, TranscriptPage } from "../types";

/** While the reader is at the end, earlier pages are dropped once the window is longer than this. */
const WINDOW_BYTES = 1 << 20;

export interface TranscriptWindow {
  isLoaded: boolean;
  isHere: boolean;
  outputs: OutputFile[];
  /** In order, with no gaps. */
  pages: TranscriptPage[];
  problem: Problem | null;
}

const NOTHING: TranscriptWindow = { isLoaded: false, isHere: true, outputs: [], pages: [], problem: null };

/** With no `subject.output`, it is that of the attempt's first output. */
export function useTranscript(subject: Subject, isAtEnd: () => boolean) {
  const [shown, setShown] = useState(NOTHING);
  const latest = useRef({ subject, isAtEnd, shown, file: "" });
  latest.current = { ...latest.current, subject, isAtEnd };
  const show = useRef((change: Partial<TranscriptWindow>) => {
    latest.current.shown = { ...latest.current.shown, ...change };
    setShown(latest.current.shown);
  }).current;

  const chosen = subject.output;
  useEffect(() => {
    show({ pages: [] });
    return poll(async (isWanted) => {
      const from = latest.current.shown.pages.at(-1)?.end;
      try {
        const answer = await load("transcript", { ...latest.current.subject, output: chosen, from });
        if (!answer || !isWanted()) {
          return;
        }
        const { is_here: isHere, outputs, page } = answer.data;
        const file = outputs.find((output) => output.name === chosen) ?? outputs[0];
        // Standard output may get its first line after standard error has, and then comes first.
        const isOtherFile = from !== undefined && file?.name !== latest.current.file;
        const isFarBehind = (file?.bytes ?? 0) - (page?.end ?? 0) > WINDOW_BYTES && latest.current.isAtEnd();
        latest.current.file = file?.name ?? "";
        const pages =
          isOtherFile || isFarBehind
            ? []
            : extended(latest.current.shown.pages, page, latest.current.isAtEnd());
        show({ isLoaded: true, isHere, outputs, pages, problem: null });
      } catch (error) {
        show({ problem: problemOf(error) });
      }
    });
  }, [chosen, show]);

  const loadEarlier = async () => {
    const before = latest.current.shown.pages[0]?.start;
    try {
      const page = (await load("transcript", { ...subject, output: latest.current.file, before }))?.data.page;
      const { pages } = latest.current.shown;
      if (page && page.end === pages[0]?.start) {
        show({ pages: [page, ...pages] });
      }
    } catch (error) {
      show({ problem: problemOf(error) });
    }
  };
  return { ...shown, loadEarlier };
}

function extended(pages: TranscriptPage[], next: TranscriptPage | null, isAtEnd: boolean): TranscriptPage[] {
  if (!next || (pages.length > 0 && next.end === next.start)) {
    return pages;
  }
  const start = pages[0]?.start ?? next.start;
  // A reader who has scrolled up keeps what they are reading, and the rest waits until they come back.
  if (!isAtEnd && next.end - start > 4 * WINDOW_BYTES) {
    return pages;
  }
  const kept = pages.filter(
    (page) => page.end > page.start && (!isAtEnd || next.end - page.end < WINDOW_BYTES),
  );
  return [...kept, next];
}
