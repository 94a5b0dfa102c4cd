// One step, beside the run.

import { useEffect, useRef, useState } from "preact/hooks";
import { ago, joined, tokens, words } from "../format";
import { useFollowed } from "../hooks";
import { Badge, Empty, Loaded, Prose, Tabs } from "../parts";
import { linkTo } from "../place";
import type { ViewProps } from "../run/Mission";
import { exported } from "../source";
import { figures, shortName, shownState } from "../tasks";
import type { Attempt, Task } from "../types";
import { Attempts } from "./Attempts";
import { Changes } from "./Changes";
import { Decisions } from "./Decisions";
import { NotHere, Transcript } from "./Transcript";

export function StepPanel({ task, run, place, now }: ViewProps & { task: Task }) {
  const mission = run.row.slug;
  const step = useFollowed("step", { mission, step: task.id });
  const closeLink = linkTo({ ...place, step: undefined, tab: undefined });
  const panel = usePanelFocus(task.id, closeLink);

  const doesWork = task.kind === "command" || task.kind === "agent";
  const names = doesWork
    ? ["transcript", "prompt", "changes", "attempts", "decisions"]
    : ["attempts", "decisions"];
  const firstTab = doesWork && exported?.has_transcripts === false ? "changes" : names[0];
  const tab = names.find((name) => name === place.tab) ?? firstTab ?? "";
  const counts: Record<string, number | undefined> = {
    attempts: task.attempts.length,
    decisions: step.data?.decisions.length,
  };
  const tabs = names.map((name) => ({ name, count: counts[name], link: linkTo({ ...place, tab: name }) }));
  return (
    <aside class="panel" ref={panel} tabIndex={-1} aria-label={`The step ${task.id}`}>
      <header>
        <div class="title">
          <h2>{task.title}</h2>
          <Badge state={shownState(task, run)} />
          <a class="close" href={closeLink} aria-label="Close the step">
            ✕
          </a>
        </div>
        <p class="muted">
          {joined(
            task.id,
            task.item !== shortName(task) && task.item,
            words(task.kind),
            figures(task, run, now),
            tokens(task.usage),
          )}
        </p>
        <p class="sentence">
          <Prose text={task.holder ? aboutHolder(task.holder, now) : (step.data?.sentence ?? "")} />
        </p>
        <Tabs label="Views of the step" tabs={tabs} current={tab} />
      </header>
      {(tab === "transcript" || tab === "prompt") && (
        <AttemptFiles tab={tab} mission={mission} task={task} isLive={run.is_live} />
      )}
      {tab === "changes" && (
        <div class="panel-body">
          <Changes mission={mission} step={task.id} />
        </div>
      )}
      {tab === "attempts" && (
        <div class="panel-body">
          <Attempts task={task} lastOutput={step.data?.last_output ?? null} place={place} now={now} />
        </div>
      )}
      {tab === "decisions" && (
        <div class="panel-body">
          <Loaded from={step}>{(page) => <Decisions decisions={page.decisions} />}</Loaded>
        </div>
      )}
    </aside>
  );
}

/** The panel takes the keyboard when it opens. Escape closes it, and gives the keyboard back to the step's link. */
function usePanelFocus(step: string, closeLink: string) {
  const panel = useRef<HTMLElement>(null);
  useEffect(() => {
    panel.current?.focus({ preventScroll: true });
    const link = () => document.querySelector<HTMLElement>(`[data-step="${CSS.escape(step)}"]`);
    return () => {
      requestAnimationFrame(() => {
        if (document.activeElement === document.body) {
          link()?.focus({ preventScroll: true });
        }
      });
    };
  }, [step]);
  useEffect(() => {
    const closeOnEscape = (event: KeyboardEvent) => {
      if (event.key === "Escape" && !document.querySelector("dialog[open]")) {
        location.hash = closeLink;
      }
    };
    addEventListener("keydown", closeOnEscape);
    return () => removeEventListener("keydown", closeOnEscape);
  }, [closeLink]);
  return panel;
}

function aboutHolder(holder: NonNullable<Task["holder"]>, now: number): string {
  if (holder.is_handed_out) {
    return `It was handed out ${ago(holder.since, now)}, and waits for ${holder.agent ? `\`${holder.agent}\`` : "an agent"}.`;
  }
  const started = `${holder.agent ? `\`${holder.agent}\`` : "It"} started on \`${holder.host}\` ${ago(holder.since, now)}`;
  if (holder.is_alive === null) {
    return `${started}, in another checkout.`;
  }
  return `${started}, and ${holder.is_alive ? "its process is alive" : "has no process now"}.`;
}

interface FilesProps {
  tab: "transcript" | "prompt";
  mission: string;
  task: Task;
  isLive: boolean;
}

/** The prompt or the transcript of the attempt that the reader has chosen, or else of the latest. */
function AttemptFiles({ tab, mission, task, isLive }: FilesProps) {
  const [chosen, setChosen] = useState<number | null>(null);
  // An attempt that did not count shares its number and its files with the next.
  const started = new Map<number, Attempt>(
    task.attempts.filter((each) => each.host).map((each) => [each.number, each]),
  );
  const attempt = started.get(chosen ?? 0) ?? [...started.values()].at(-1);
  if (exported?.has_transcripts === false) {
    return (
      <Empty title="This file leaves out prompts and transcripts">
        <Prose text="`kittyc ui --export FILE --transcripts` puts them in." />
      </Empty>
    );
  }
  if (!attempt) {
    return (
      <Empty
        title={task.state === "skipped" ? "This step was skipped" : "Nothing has been started for this step"}
      />
    );
  }
  const subject = { mission, step: task.id, attempt: attempt.number };
  return (
    <>
      {started.size > 1 && (
        <div class="choices">
          {[...started.keys()].map((number) => (
            <button
              key={number}
              type="button"
              aria-pressed={number === attempt.number}
              onClick={() => setChosen(number)}
            >
              Attempt {number}
            </button>
          ))}
        </div>
      )}
      {tab === "prompt" ? (
        <Prompt subject={subject} />
      ) : (
        <Transcript
          key={attempt.started_at}
          subject={subject}
          hasEnded={attempt.ended_at !== null || !isLive}
          onScrollUp={() => setChosen(attempt.number)}
        />
      )}
    </>
  );
}

function Prompt({ subject }: { subject: { mission: string; step: string; attempt: number } }) {
  return (
    <div class="panel-body">
      <Loaded from={useFollowed("prompt", subject)}>
        {({ text }) => (text === null ? <NotHere /> : <pre>{text}</pre>)}
      </Loaded>
    </div>
  );
}
