// One mission: its figures, what it waits for, one of four views, and the step that is open.

import { counted, dollars, duration, joined, moment, tokens, words } from "../format";
import { useFollowed, useNow, useTitle } from "../hooks";
import { Badge, Empty, ProblemNote, Prose, Tabs } from "../parts";
import { linkTo, type Place } from "../place";
import { StepPanel } from "../step/StepPanel";
import { hasBody, runTime } from "../tasks";
import type { RunPage } from "../types";
import { Board } from "./Board";
import { Controls } from "./Controls";
import { Graph } from "./Graph";
import { Question } from "./Question";
import { Retrospective } from "./Retrospective";
import { Stops } from "./Stops";
import { Timeline } from "./Timeline";

export interface ViewProps {
  run: RunPage;
  place: Place;
  now: number;
}

export function Mission({ place }: { place: Place }) {
  const { data: run, problem } = useFollowed("run", { mission: place.mission });
  const now = useNow(run?.is_live ?? false);
  useTitle(`${run?.questions.length ? `(${run.questions.length}) ` : ""}${place.mission}`);
  if (!run) {
    return (
      <main class="list">
        <h1>{place.mission}</h1>
        {problem ? <ProblemNote problem={problem} /> : <p class="loading">Loading…</p>}
      </main>
    );
  }
  const view = place.view ?? (run.details ? "graph" : "board");
  const task = run.tasks.find((each) => each.id === place.step);
  const tab = (name: string, count?: number) => ({ name, count, link: linkTo({ ...place, view: name }) });
  const tabs = [
    tab("graph"),
    tab("timeline"),
    tab("board", run.packages.length),
    tab("retrospective", run.retrospective.proposals_pending),
  ];
  return (
    <div class={task ? "mission has-panel" : "mission"}>
      <main>
        <div class="pinned">
          <ProblemNote problem={problem} />
        </div>
        <Heading run={run} now={now} />
        {run.problems.map((each) => (
          <ProblemNote key={each.message} problem={each} />
        ))}
        {place.step && !task && <p class="note quiet">This run has no step “{place.step}”.</p>}
        <Stops run={run} place={place} />
        {run.questions.map((question) => (
          <Question
            key={`${question.decision_id} ${question.asked_at}`}
            question={question}
            run={run}
            place={place}
          />
        ))}
        <AtWork run={run} place={place} />
        <Tabs label="Views of the mission" tabs={tabs} current={view} />
        <View name={view} run={run} place={place} now={now} />
      </main>
      {task && <StepPanel key={task.id} task={task} run={run} place={place} now={now} />}
    </div>
  );
}

function Heading({ run, now }: { run: RunPage; now: number }) {
  const time = runTime(run, now);
  const { row, usage, details } = run;
  return (
    <div class="heading">
      <div>
        <div class="title">
          <h1 tabIndex={-1}>{row.slug}</h1>
          <span role="status">
            <Badge state={run.is_canceling ? "canceling" : (row.state ?? "no_run")} />
          </span>
        </div>
        {details && (
          <p class="muted">
            {joined(row.key, run.mode && words(run.mode), `Started ${moment(details.started_at)}`)}
            <br />
            {joined(
              `${row.finished_steps} of ${counted(row.steps, "step")}`,
              time > 0 && `${duration(time)} of work`,
              usage.agent_calls > 0 && counted(usage.agent_calls, "agent call"),
              tokens(usage),
              dollars(usage.usd),
              usage.calls_without_cost > 0 &&
                `no cost known for ${counted(usage.calls_without_cost, "call")}`,
            )}
          </p>
        )}
      </div>
      <Controls run={run} />
    </div>
  );
}

/** In a long run, the steps at work may be far down the graph. */
function AtWork({ run, place }: { run: RunPage; place: Place }) {
  const running = run.tasks.filter((task) => task.state === "running" && !hasBody(task));
  if (!run.is_live) {
    return null;
  }
  return (
    <p class="links at-work">
      {running.length > 0 ? "At work:" : "No step is at work"}
      {running.map((task) => (
        <a key={task.id} href={linkTo({ ...place, step: task.id })}>
          {task.id}
        </a>
      ))}
    </p>
  );
}

function View({ name, ...props }: ViewProps & { name: string }) {
  if (name === "board") {
    return <Board {...props} />;
  }
  if (name === "retrospective") {
    return <Retrospective run={props.run} />;
  }
  if (props.run.tasks.length === 0) {
    return (
      <Empty title="There is no run to show">
        {props.run.problems.length === 0 && (
          <Prose text={`\`kittyc run KEY --mission ${props.run.row.slug}\` starts one.`} />
        )}
      </Empty>
    );
  }
  return name === "timeline" ? <Timeline {...props} /> : <Graph {...props} />;
}
