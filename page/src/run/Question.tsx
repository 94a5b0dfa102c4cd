// An open question, and the form that answers it.

import { useId, useState } from "preact/hooks";
import { counted, words } from "../format";
import { useActing } from "../hooks";
import { ProblemNote, Prose } from "../parts";
import { linkTo, type Place } from "../place";
import { exported } from "../source";
import { FileList } from "../step/Changes";
import type { Action, Approval, OpenQuestion, RunPage } from "../types";

const KIND_NAMES = {
  approval: "Approval",
  term: "Unclear term",
  input: "Question",
  choice: "Question",
  limit: "Limit reached",
};

/** What an answer about a term starts with, if it holds for one mission only. */
const MISSION_PREFIX = "here:";

interface FormProps {
  question: OpenQuestion;
  isBusy: boolean;
  answer: (value: string, note?: string) => void;
}

export function Question({ question, run, place }: { question: OpenQuestion; run: RunPage; place: Place }) {
  const { send, isBusy, problem } = useActing(run.row.slug);
  const [wantsResume, setWantsResume] = useState(true);
  const titleId = useId();
  // A live run finds the answer by itself, and an edit is for a person to accept with its own button.
  const canResume = !run.is_live && !run.is_edited;
  const answer = (value: string, note = "") => {
    const actions: Action[] = [
      {
        kind: "answer",
        question: question.decision_id,
        asked_at: question.asked_at,
        value,
        note: note.trim() || null,
      },
    ];
    if (canResume && wantsResume) {
      actions.push({ kind: "resume", rerun: null, edit: null });
    }
    void send(...actions);
  };
  const Form = question.kind === "term" ? TermForm : question.options.length > 0 ? ChoiceForm : ValueForm;
  return (
    <section class="question" aria-labelledby={titleId}>
      <p class="eyebrow">{KIND_NAMES[question.kind]}</p>
      <h2 id={titleId}>
        <Prose text={question.question} />
      </h2>
      {question.details && (
        <p class="lines">
          <Prose text={question.details} />
        </p>
      )}
      {question.approval && <Subject approval={question.approval} place={place} />}
      {!exported && (
        <>
          <Form question={question} isBusy={isBusy} answer={answer} />
          <ProblemNote problem={problem} />
          <div class="fine-print">
            {canResume && (
              <label class="option">
                <input type="checkbox" checked={wantsResume} onChange={() => setWantsResume(!wantsResume)} />
                Resume the run afterwards
              </label>
            )}
            <span>Recorded as {run.actor}</span>
          </div>
        </>
      )}
    </section>
  );
}

/** What is being approved. */
function Subject({ approval, place }: { approval: Approval; place: Place }) {
  return (
    <>
      {approval.files.length > 0 && (
        <div class="subject">
          <h3>{counted(approval.files.length, "changed file")}</h3>
          <FileList files={approval.files} />
          <p class="links">
            Read the changes of
            {approval.changed_by.map((step) => (
              <a key={step} href={linkTo({ ...place, step, tab: "changes" })}>
                {step}
              </a>
            ))}
          </p>
        </div>
      )}
      {approval.outputs.length > 0 && (
        <div class="subject outputs">
          {approval.outputs.map((output) => (
            <details key={output.step_id} open={approval.outputs.length <= 2}>
              <summary>
                <span class="strong">{output.step_id} said</span>
              </summary>
              <pre class="short">{output.text}</pre>
            </details>
          ))}
        </div>
      )}
    </>
  );
}

function ChoiceForm({ question, isBusy, answer }: FormProps) {
  const [note, setNote] = useState("");
  /** An answer that ends the run must be confirmed, and a double click does not do that. */
  const [unconfirmed, setUnconfirmed] = useState<string | null>(null);
  const finalAnswers = question.approval?.final_answers ?? [];
  const sendsBack = question.options.filter((option) => question.effects?.[option] === "sends_back");
  const label = (option: string) => (question.kind === "input" ? option : words(option));
  const choose = (option: string) => {
    if (finalAnswers.includes(option) && unconfirmed !== option) {
      setUnconfirmed(option);
    } else {
      answer(option, note);
    }
  };
  const look = (option: string) => {
    if (option === unconfirmed) {
      return "primary danger";
    }
    if (question.effects?.[option] === "approves") {
      return "primary";
    }
    return question.kind === "approval" && question.wants_note?.includes(option) ? "danger" : "";
  };
  return (
    <>
      {question.kind !== "input" && (
        <label>
          Note
          <textarea rows={2} value={note} onInput={(event) => setNote(event.currentTarget.value)} />
        </label>
      )}
      <div class="buttons">
        {question.options.map((option) => (
          <button
            key={option}
            type="button"
            class={look(option)}
            disabled={isBusy}
            onClick={(event) => event.detail < 2 && choose(option)}
          >
            {option === unconfirmed ? `Yes, ${option} and end the run` : label(option)}
          </button>
        ))}
        {finalAnswers.length > 0 && (
          <span class="warning">{finalAnswers.map(label).join(" or ")} ends the run for good.</span>
        )}
        {sendsBack.length > 0 && (
          <span class="muted">{sendsBack.map(label).join(" or ")} sends the work back, with your note.</span>
        )}
      </div>
    </>
  );
}

function ValueForm({ question, isBusy, answer }: FormProps) {
  const [value, setValue] = useState(question.suggestion ?? "");
  const isLimit = question.kind === "limit";
  const submit = (event: Event) => {
    event.preventDefault();
    answer(value);
  };
  return (
    <form onSubmit={submit}>
      {isLimit ? (
        <label class="narrow">
          New limit
          <input
            type="text"
            required
            value={value}
            onInput={(event) => setValue(event.currentTarget.value)}
          />
        </label>
      ) : (
        <label>
          Answer
          <textarea
            rows={2}
            required
            value={value}
            onInput={(event) => setValue(event.currentTarget.value)}
          />
        </label>
      )}
      <div class="buttons">
        <button type="submit" class="primary" disabled={isBusy}>
          {isLimit ? "Raise the limit" : "Send the answer"}
        </button>
      </div>
    </form>
  );
}

function TermForm({ question, isBusy, answer }: FormProps) {
  /** The number of a sense. Null stands for a definition of one's own. */
  const [sense, setSense] = useState<number | null>(null);
  const [definition, setDefinition] = useState("");
  const [isForMission, setForMission] = useState(false);
  const value = sense === null ? definition.trim() : String(sense);
  const submit = (event: Event) => {
    event.preventDefault();
    answer(isForMission ? MISSION_PREFIX + value : value);
  };
  const define = (text: string) => {
    setDefinition(text);
    setSense(null);
  };
  return (
    <form onSubmit={submit}>
      {question.options.map((option, at) => (
        <label key={option} class="option">
          <input type="radio" name="sense" checked={sense === at + 1} onChange={() => setSense(at + 1)} />
          {option}
          <span class="muted">{question.sense_origins?.[at]?.scope}</span>
        </label>
      ))}
      <label>
        {question.options.length > 0 ? "Or a definition of your own" : "Its definition"}
        <input type="text" value={definition} onInput={(event) => define(event.currentTarget.value)} />
      </label>
      <div class="buttons">
        <button type="submit" class="primary" disabled={isBusy || !value}>
          Settle the term
        </button>
        <label class="option">
          <input type="checkbox" checked={isForMission} onChange={() => setForMission(!isForMission)} />
          For this mission only
        </label>
      </div>
    </form>
  );
}
