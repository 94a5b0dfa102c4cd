// Resuming and canceling a run.

import { useRef, useState } from "preact/hooks";
import { useActing } from "../hooks";
import { ProblemNote } from "../parts";
import { exported } from "../source";
import type { RunPage } from "../types";

export function Controls({ run }: { run: RunPage }) {
  const { send, isBusy, problem } = useActing(run.row.slug);
  if (exported || !run.details || run.is_over) {
    return null;
  }
  const resume = (edit: "accept" | "ignore" | null) => send({ kind: "resume", rerun: null, edit });
  const isStarting = isBusy || run.launches.running > 0;
  return (
    <div class="controls">
      <div class="buttons">
        {run.can_resume && (
          <button
            type="button"
            class="primary"
            disabled={isStarting}
            onClick={() => resume(run.is_edited ? "accept" : null)}
          >
            {run.is_edited ? "Accept the edit and resume" : "Resume"}
          </button>
        )}
        {run.can_resume && run.is_edited && (
          <button type="button" disabled={isStarting} onClick={() => resume("ignore")}>
            Resume without the edit
          </button>
        )}
        <Cancel key={String(run.is_canceling)} run={run} />
      </div>
      <ProblemNote problem={problem} />
    </div>
  );
}

/**
 * Once the run is being canceled, this offers to give up its clean-ups. It is then made anew, which closes a dialog
 * that someone has opened to ask for less.
 */
function Cancel({ run }: { run: RunPage }) {
  const { send, isBusy, problem } = useActing(run.row.slug);
  const dialog = useRef<HTMLDialogElement>(null);
  const [reason, setReason] = useState("");
  const confirm = async () => {
    if (await send({ kind: "cancel", reason: reason.trim() || null, skips_cleanups: run.is_canceling })) {
      dialog.current?.close();
    }
  };
  return (
    <>
      <button type="button" class="danger" onClick={() => dialog.current?.showModal()}>
        {run.is_canceling ? "Skip the clean-ups…" : "Cancel run…"}
      </button>
      <dialog ref={dialog} aria-labelledby="cancel-title">
        <h2 id="cancel-title">Cancel {run.row.slug}?</h2>
        <p>
          {run.is_canceling
            ? "Its clean-up steps are stopped, and those that have not started never run."
            : "Running steps are stopped and the clean-up steps run. The run cannot be resumed afterwards. Work that is not merged stays in its worktree."}
        </p>
        <label>
          Reason (optional)
          <input
            type="text"
            value={reason}
            onInput={(event) => setReason(event.currentTarget.value)}
            onKeyDown={(event) => event.key === "Enter" && confirm()}
          />
        </label>
        <ProblemNote problem={problem} />
        <div class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button type="button" class="primary danger" disabled={isBusy} onClick={confirm}>
            {run.is_canceling ? "Skip the clean-ups" : "Cancel the run"}
          </button>
        </div>
      </dialog>
    </>
  );
}
