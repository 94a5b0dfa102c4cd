// When each attempt ran and what it cost, and what people have done.

import { clock, dollars, duration, joined, moment } from "../format";
import { Empty, StateIcon, toneOf } from "../parts";
import { linkTo } from "../place";
import { type Span, spanOf } from "../spans";
import { hasBody, runTime, shortName, shownState, timeAtWork } from "../tasks";
import type { RunPage, Task } from "../types";
import type { ViewProps } from "./Mission";
import { Scale } from "./scale";

interface Bar extends Span {
  look: string;
  about: string;
}

export function Timeline({ run, place, now }: ViewProps) {
  const tasks = run.tasks.filter((task) => task.started_at);
  if (!run.details || tasks.length === 0) {
    return <Empty title="No step has started yet" />;
  }
  const isWaiting =
    run.is_live || run.questions.length > 0 || tasks.some((task) => task.holder?.is_handed_out);
  const whole = {
    start: Date.parse(run.details.started_at),
    end: isWaiting ? now : Date.parse(run.details.updated_at),
  };
  const scale = new Scale(
    whole,
    tasks.flatMap((task) => attemptBars(task, whole.end)),
  );
  const placed = ({ start, end }: Span) => {
    const left = scale.position(start);
    return { left: `${100 * left}%`, width: `${100 * (scale.position(end) - left)}%` };
  };
  const depths = new Map<string | null, number>();
  for (const task of run.tasks) {
    depths.set(task.id, (depths.get(task.parent) ?? -1) + 1);
  }
  return (
    <>
      <div class="card timeline">
        <div class="line axis">
          <span>Step</span>
          <span class="track">
            <span>{clock(whole.start)}</span>
            <span>{clock(whole.end)}</span>
          </span>
          <span class="figure">Time</span>
          <span class="figure">{run.usage.usd > 0 && "Cost"}</span>
        </div>
        {tasks.map((task) => (
          <a
            key={task.id}
            class={task.id === place.step ? "line selected" : "line"}
            href={linkTo({ ...place, step: task.id })}
            data-step={task.id}
          >
            <span class="name" style={{ paddingLeft: 14 * (depths.get(task.id) ?? 0) }}>
              <StateIcon state={shownState(task, run)} />
              <span>{task.item ?? shortName(task)}</span>
            </span>
            <span class="track">
              {bars(task, whole.end).map((bar) => (
                <span
                  key={`${bar.look} ${bar.start}`}
                  class={`bar ${bar.look}`}
                  style={placed(bar)}
                  title={bar.about}
                />
              ))}
            </span>
            <span class="figure">{timeAtWork(task, run, now)}</span>
            <span class="figure">{dollars(task.usage.usd)}</span>
          </a>
        ))}
        <div class="line total">
          <span>Total</span>
          <span class="muted">
            {joined(
              tasks.some((task) => task.questions.length > 0) && "Striped bars are waits for a person",
              scale.shortenedPauses().length > 0 && "Long pauses are drawn shorter",
            )}
          </span>
          <span class="figure">{duration(runTime(run, now))}</span>
          <span class="figure">{dollars(run.usage.usd)}</span>
        </div>
      </div>
      <People run={run} />
    </>
  );
}

function attemptBars(task: Task, latest: number): Bar[] {
  return task.attempts.map((attempt) => {
    const span = spanOf(attempt.started_at, attempt.ended_at, latest);
    const about = joined(
      `Attempt ${attempt.number}`,
      duration(span.end - span.start),
      dollars(attempt.usage?.usd),
      attempt.cause,
    );
    return {
      ...span,
      look: toneOf(attempt.result === "interrupted" ? "stopped" : (attempt.result ?? "running")),
      about,
    };
  });
}

function bars(task: Task, latest: number): Bar[] {
  if (hasBody(task) && task.started_at) {
    const end = task.state === "running" ? null : task.changed_at;
    return [{ ...spanOf(task.started_at, end, latest), look: "outer", about: task.title }];
  }
  const waits = task.questions.map((question) => {
    const span = spanOf(question.asked_at, question.closed_at, latest);
    return { ...span, look: "striped", about: `Waited ${duration(span.end - span.start)}: ${question.text}` };
  });
  return [...waits, ...attemptBars(task, latest)];
}

const VERBS = {
  started: "started the run",
  resumed: "resumed the run",
  accepted_changes: "accepted an edit of the mission",
  canceled: "canceled the run",
};

function People({ run }: { run: RunPage }) {
  const deeds = run.actions.map(({ at, by, kind, note }) => ({ at, by, note, what: VERBS[kind] }));
  for (const { id, answer, closed_at } of run.tasks.flatMap((task) => task.questions)) {
    if (answer && closed_at) {
      deeds.push({
        at: closed_at,
        by: answer.by,
        note: answer.note,
        what: `answered ${id} with “${answer.value}”`,
      });
    }
  }
  deeds.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  return (
    <section>
      <h2>Who did what</h2>
      <ul class="card rows">
        {deeds.map((deed) => (
          <li key={deed.at} class="deed">
            <span>
              <span class="strong">{deed.by}</span> {deed.what}
              {deed.note && <span class="remark">{deed.note}</span>}
            </span>
            <span class="figure">{moment(deed.at)}</span>
          </li>
        ))}
      </ul>
    </section>
  );
}
