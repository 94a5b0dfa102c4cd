// A step's attempts and the questions that it has asked.

import { dollars, duration, joined, moment, tokens } from "../format";
import { Badge, Empty, Prose } from "../parts";
import { linkTo, type Place } from "../place";
import type { AskedQuestion, Attempt, Task } from "../types";

interface Props {
  task: Task;
  /** What it said last, if it has failed. */
  lastOutput: string | null;
  place: Place;
  now: number;
}

export function Attempts({ task, lastOutput, place, now }: Props) {
  return (
    <>
      {task.attempts.length + task.questions.length === 0 && <Empty title="It has made no attempt" />}
      {task.questions.map((question) => (
        <Asked key={question.asked_at} question={question} />
      ))}
      {task.attempts.map((attempt) => (
        <AttemptCard key={attempt.started_at} attempt={attempt} now={now} />
      ))}
      {lastOutput && (
        <section>
          <h3>Its last output</h3>
          <pre>{lastOutput}</pre>
        </section>
      )}
      {task.needs.length > 0 && (
        <p class="links">
          It comes after
          {task.needs.map((step) => (
            <a key={step} href={linkTo({ ...place, step })}>
              {step}
            </a>
          ))}
        </p>
      )}
    </>
  );
}

function AttemptCard({ attempt, now }: { attempt: Attempt; now: number }) {
  const { usage, refused_by: refusal } = attempt;
  const end = attempt.ended_at ? Date.parse(attempt.ended_at) : now;
  return (
    <article class="card entry-card">
      <div class="title">
        <h3>Attempt {attempt.number}</h3>
        <Badge state={attempt.result ?? "open"} />
      </div>
      <p class="muted">
        {joined(
          moment(attempt.started_at),
          duration(end - Date.parse(attempt.started_at)),
          attempt.agent,
          tokens(usage),
          dollars(usage?.usd),
        )}
      </p>
      {attempt.cause && (
        <p>
          <Prose text={`It ${attempt.cause}`} />
        </p>
      )}
      {refusal && (
        <p class="muted">
          <Prose
            text={`By the rule \`${refusal.rule}\` of \`${refusal.decision}\`, at ${refusal.source.file}:${refusal.source.line}`}
          />
        </p>
      )}
    </article>
  );
}

function Asked({ question }: { question: AskedQuestion }) {
  const { answer, closed_at: closedAt } = question;
  return (
    <article class="card entry-card">
      <h3>
        <Prose text={question.text} />
      </h3>
      {answer && closedAt ? (
        <p>
          <span class="strong">{answer.by}</span> answered <code>{answer.value}</code>{" "}
          <span class="muted">{moment(closedAt)}</span>
          {answer.note && <span class="remark">{answer.note}</span>}
        </p>
      ) : (
        <p class="muted">
          {closedAt ? "It was withdrawn." : `It has been open since ${moment(question.asked_at)}.`}
        </p>
      )}
    </article>
  );
}
