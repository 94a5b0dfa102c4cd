// What a run has stopped at, other than a question.

import { capitalized } from "../format";
import { useActing } from "../hooks";
import { ProblemNote, Prose } from "../parts";
import { linkTo, type Place } from "../place";
import { exported } from "../source";
import type { RunPage, Stop } from "../types";

export function Stops({ run, place }: { run: RunPage; place: Place }) {
  // Between a click on Resume and the first step, the run looks paused for a moment.
  const isStarting = run.launches.running > 0 && !run.is_live;
  return (
    <>
      <ProblemNote problem={run.launches.problem} />
      {!isStarting &&
        run.stops.map((stop) => <StopNote key={stop.text} stop={stop} run={run} place={place} />)}
      {run.worktrees.length > 0 && (run.is_over || run.stops.some((stop) => stop.is_error)) && (
        <details class="note quiet">
          <summary>Worktrees that are not merged ({run.worktrees.length})</summary>
          {run.worktrees.map((worktree) => (
            <p key={worktree.path}>
              <code>{worktree.step_id}</code> is in <code>{worktree.path}</code>, on the branch{" "}
              <code>{worktree.branch}</code>
            </p>
          ))}
        </details>
      )}
    </>
  );
}

function StopNote({ stop, run, place }: { stop: Stop; run: RunPage; place: Place }) {
  const { send, isBusy, problem } = useActing(run.row.slug);
  const rerun = () => send({ kind: "resume", rerun: stop.step_id, edit: run.is_edited ? "accept" : null });
  return (
    <div class={`note ${stop.is_error ? "bad" : "quiet"}`}>
      <p class={stop.details.length > 0 ? "strong" : ""}>
        <Prose text={capitalized(stop.text)} />
      </p>
      {stop.details.map((line) => (
        <p key={line}>
          <Prose text={capitalized(line)} />
        </p>
      ))}
      {stop.commands.map((command) => (
        <pre key={command}>{command}</pre>
      ))}
      {stop.step_id && (
        <div class="buttons">
          <a href={linkTo({ ...place, step: stop.step_id })}>Open the step</a>
          {stop.needs_rerun && !exported && !run.is_live && (
            <button type="button" disabled={isBusy} onClick={rerun}>
              {run.is_edited ? "Accept the edit and start it again" : "Start it again"}
            </button>
          )}
        </div>
      )}
      <ProblemNote problem={problem} />
    </div>
  );
}
