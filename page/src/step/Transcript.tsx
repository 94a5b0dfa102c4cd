// What an attempt has printed. For an agent, that is its messages, its tool calls and their results.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { bytes } from "../format";
import { Empty, ProblemNote } from "../parts";
import { exported, OFFLINE, type Subject } from "../source";
import type { Entry, Excerpt, TranscriptPage } from "../types";
import { useTranscript } from "./useTranscript";

export function NotHere() {
  return (
    <Empty title="Its files are not in this checkout">
      The attempt ran somewhere else, or its files have been pruned.
    </Empty>
  );
}

interface Props {
  subject: Subject;
  hasEnded: boolean;
  /** The reader is reading this, so no later attempt should take its place. */
  onScrollUp: () => void;
}

export function Transcript({ subject, hasEnded, onScrollUp }: Props) {
  const [chosen, setChosen] = useState<string>();
  const scroller = useRef<HTMLElement>(null);
  const isAtEnd = useRef(true);
  const { latest, pages, problem, loadEarlier } = useTranscript(
    { ...subject, output: chosen, has_ended: hasEnded },
    isAtEnd,
  );
  const outputs = latest?.outputs ?? [];
  const start = pages[0]?.start ?? 0;

  // New lines are followed only by a reader who is at the end. Earlier ones leave the view where it is.
  const drawn = useRef({ start, height: 0 });
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) {
      return;
    }
    if (isAtEnd.current) {
      element.scrollTop = element.scrollHeight;
    } else if (start < drawn.current.start) {
      element.scrollTop += element.scrollHeight - drawn.current.height;
    }
    drawn.current = { start, height: element.scrollHeight };
  });
  const noteScroll = ({ scrollHeight, scrollTop, clientHeight }: HTMLElement) => {
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < 8;
    if (!isAtEnd.current) {
      onScrollUp();
    }
  };
  const choose = (name: string) => {
    isAtEnd.current = true;
    setChosen(name);
  };
  const showEarlier = () => {
    isAtEnd.current = false;
    void loadEarlier();
  };
  const current = chosen ?? outputs[0]?.name;
  return (
    <>
      {outputs.some((output) => output.name !== "step.stdout") && (
        <div class="choices">
          {outputs.map((output) => (
            <button
              key={output.name}
              type="button"
              aria-pressed={output.name === current}
              onClick={() => choose(output.name)}
            >
              {output.name} <span class="muted">{bytes(output.bytes)}</span>
            </button>
          ))}
        </div>
      )}
      <section
        class="panel-body transcript"
        ref={scroller}
        aria-label="Transcript"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard must be able to scroll it.
        tabIndex={0}
        onScroll={(event) => noteScroll(event.currentTarget)}
      >
        {problem !== OFFLINE && <ProblemNote problem={problem} />}
        {latest && outputs.length === 0 && <NoOutput excerpt={latest} hasEnded={hasEnded} />}
        {start > 0 && exported && <p class="muted">The first {bytes(start)} are not in this file.</p>}
        {start > 0 && !exported && (
          <button type="button" onClick={showEarlier}>
            Show earlier output <span class="muted">{bytes(start)}</span>
          </button>
        )}
        <Entries pages={pages} />
      </section>
    </>
  );
}

function NoOutput({ excerpt, hasEnded }: { excerpt: Excerpt; hasEnded: boolean }) {
  if (!excerpt.is_here) {
    return <NotHere />;
  }
  if (excerpt.is_withheld) {
    return (
      <Empty title="This file leaves it out">
        The attempt had not come to its end, so its secrets may not be masked.
      </Empty>
    );
  }
  return <Empty title={hasEnded ? "It has printed nothing" : "It has printed nothing yet"} />;
}

function Entries({ pages }: { pages: TranscriptPage[] }) {
  const entries = useMemo(
    () => inOneList(pages).map(({ key, entry }) => <EntryView key={key} entry={entry} />),
    [pages],
  );
  return <>{entries}</>;
}

/** The pieces of a message, or of a line, become one entry. A key stays the same when pages are added at either end. */
function inOneList(pages: TranscriptPage[]): { key: string; entry: Entry }[] {
  const all: { key: string; entry: Entry }[] = [];
  for (const page of pages) {
    page.entries.forEach((entry, at) => {
      const last = all.at(-1);
      if (entry.kind === "message" && entry.continues && last?.entry.kind === "message") {
        last.entry = { ...last.entry, text: last.entry.text + entry.text };
      } else if (
        entry.kind === "output" &&
        last?.entry.kind === "output" &&
        !last.entry.text.endsWith("\n")
      ) {
        last.entry = { ...last.entry, text: last.entry.text + entry.text };
      } else {
        all.push({ key: `${page.start} ${at}`, entry });
      }
    });
  }
  return all;
}

function EntryView({ entry }: { entry: Entry }) {
  switch (entry.kind) {
    case "message":
      return <p class="message">{entry.text}</p>;
    case "output":
      return <pre class="output">{entry.text}</pre>;
    case "error":
      return <p class="note bad">{entry.text}</p>;
    case "tool_call":
      return (
        <details class="call">
          <summary>
            <span class="strong">{entry.tool}</span> {entry.subject}
          </summary>
          <pre>{entry.input}</pre>
        </details>
      );
    case "tool_result":
      if (entry.outcome === "succeeded") {
        return entry.text.trim() ? <pre class="result">{entry.text}</pre> : null;
      }
      return (
        <pre class="result bad">
          <span class="strong">{entry.outcome}:</span> {entry.text}
        </pre>
      );
  }
}
