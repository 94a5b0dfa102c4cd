// The decisions that policy has made for a step, each with its rule and where that is written.

import { capitalized } from "../format";
import { Empty, Prose } from "../parts";
import type { Decision, Origin } from "../types";

export function Decisions({ decisions }: { decisions: Decision[] }) {
  if (decisions.length === 0) {
    return <Empty title="No policy has been asked about this step" />;
  }
  return (
    <>
      {decisions.map((decision, at) => (
        <DecisionCard key={at} decision={decision} />
      ))}
    </>
  );
}

function outcome({ value, violations }: Decision): string {
  if (violations) {
    return violations.length > 0 ? "broken" : "holds";
  }
  return typeof value === "string" ? value : JSON.stringify(value);
}

function placeOf(source: Origin): string {
  return `${source.file}:${source.line}`;
}

function DecisionCard({ decision }: { decision: Decision }) {
  const { rule, source, because } = decision;
  const deciding = decision.violations ?? (rule && source ? [{ rule, source, because }] : []);
  const result = outcome(decision);
  const lineOf = (name: string) => decision.rules.find((each) => each.rule === name)?.source_line;
  return (
    <article class="card entry-card">
      <div class="title">
        <h3>
          <code>{decision.decision}</code>
        </h3>
        <span class={`outcome ${result === "block" || result === "broken" ? "bad" : ""}`}>{result}</span>
      </div>
      {deciding.map((each, at) => (
        <div key={at}>
          <p>
            By the rule <code>{each.rule}</code> <span class="muted">{placeOf(each.source)}</span>
          </p>
          {each.because && (
            <p class="remark">
              <Prose text={capitalized(each.because)} />
            </p>
          )}
          {lineOf(each.rule) && <pre>{lineOf(each.rule)}</pre>}
        </div>
      ))}
      <details>
        <summary>Rule by rule</summary>
        {decision.rules.length === 0 && (
          <p class="muted">It has no rules, or the policy has changed since.</p>
        )}
        {decision.rules.map((each, at) => (
          <p key={at}>
            <code>{each.rule}</code> <span class="muted">{placeOf(each.source)}</span>
            <br />
            <Prose text={each.why} />
          </p>
        ))}
      </details>
      <details>
        <summary>What it was given</summary>
        <pre>{JSON.stringify(decision.input, null, 2)}</pre>
      </details>
    </article>
  );
}
