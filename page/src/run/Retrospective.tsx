// What a run has taught, and the proposals that wait for a person.

import { useState } from "preact/hooks";
import { counted, joined, words } from "../format";
import { useActing, useFollowed } from "../hooks";
import { Badge, Empty, Loaded, ProblemNote, Prose } from "../parts";
import { exported } from "../source";
import type { Finding, Proposal, RetrospectivePage, RunPage } from "../types";

export function Retrospective({ run }: { run: RunPage }) {
  const { status, reason, record_path } = run.retrospective;
  if (status === "absent" || status === "pending") {
    const advice = `It is a run's last step. \`kittyc retrospect run --mission ${run.row.slug}\` holds one now.`;
    return <Empty title="There is no retrospective yet">{run.details && <Prose text={advice} />}</Empty>;
  }
  if (status !== "completed") {
    return <Empty title={`Retrospective: ${status}`}>{joined(reason, record_path)}</Empty>;
  }
  return <Record mission={run.row.slug} />;
}

function Record({ mission }: { mission: string }) {
  return (
    <Loaded from={useFollowed("retrospective", { mission })}>
      {(page) => <Contents page={page} mission={mission} />}
    </Loaded>
  );
}

function Contents({ page, mission }: { page: RetrospectivePage; mission: string }) {
  const { record, evidence } = page;
  const proposals = record.proposals ?? [];
  const finding = (each: Finding) => ({
    text: each.note ?? each.summary ?? "",
    aside: each.target?.urn ?? each.category,
  });
  const sections = {
    "What went wrong": evidence?.signals?.map((signal) => ({
      text: signal.description ?? signal.signature ?? signal.id,
      aside: counted(signal.count, "time"),
    })),
    "Retries and rejections": evidence?.observations?.map((each) => ({
      text: each.note,
      aside: each.subject,
    })),
    Findings: evidence?.findings?.map((each) => ({ text: each.title, aside: each.kind })),
    Gaps: record.gaps?.map(finding),
    // The evidence says the same in more detail.
    "Not helpful": evidence ? [] : record.not_helpful?.map(finding),
    Helped: record.helped?.map(finding),
  };
  const filled = Object.entries(sections).filter(([, lines]) => lines?.length);
  if (proposals.length === 0 && filled.length === 0) {
    return <Empty title="The retrospective found nothing that went wrong" />;
  }
  return (
    <>
      {proposals.length > 0 && (
        <section>
          <h2>
            Proposals<span class="count">{proposals.length}</span>
          </h2>
          {proposals.map((proposal) => (
            <ProposalCard key={proposal.id} proposal={proposal} mission={mission} />
          ))}
        </section>
      )}
      {filled.map(([title, lines]) => (
        <section key={title}>
          <h2>{title}</h2>
          <ul class="card rows">
            {lines?.map((line, at) => (
              <li key={at} class="deed">
                <span>
                  <Prose text={line.text} />
                </span>
                <span class="muted">{line.aside}</span>
              </li>
            ))}
          </ul>
        </section>
      ))}
    </>
  );
}

function ProposalCard({ proposal, mission }: { proposal: Proposal; mission: string }) {
  const { send, isBusy, problem } = useActing(mission);
  const [note, setNote] = useState("");
  const status = proposal.state?.status ?? "pending";
  const scope = proposal.payload?.scope;
  const readers = [...(scope?.actions ?? []), ...(scope?.profiles ?? [])];
  const decidedBy = proposal.state?.decided_by?.id;
  const decide = (kind: "accept_proposal" | "reject_proposal") =>
    send({ kind, id: proposal.id, note: note.trim() || null });
  return (
    <article class="card proposal">
      <div class="title">
        <h3>{words(proposal.kind ?? proposal.category ?? "proposal")}</h3>
        <Badge state={status} />
        {decidedBy && <span class="muted">by {decidedBy}</span>}
      </div>
      <p>
        <Prose text={proposal.rationale ?? proposal.summary ?? ""} />
      </p>
      {proposal.payload?.body && (
        <p class="muted">
          It adds this to the prompts of {readers.length > 0 ? readers.join(", ") : "every step"}:
        </p>
      )}
      {proposal.payload && (
        <pre class="short">{proposal.payload.body ?? JSON.stringify(proposal.payload, null, 2)}</pre>
      )}
      {status === "accepted" && (
        <p class="muted">
          <Prose text="`kittyc retrospect synthesize --apply` applies what is accepted." />
        </p>
      )}
      {status === "pending" && !exported && (
        <div class="buttons">
          <button type="button" class="primary" disabled={isBusy} onClick={() => decide("accept_proposal")}>
            Accept
          </button>
          <button type="button" class="danger" disabled={isBusy} onClick={() => decide("reject_proposal")}>
            Reject
          </button>
          <input
            type="text"
            aria-label="Why you reject it"
            placeholder="Why you reject it (optional)"
            value={note}
            onInput={(event) => setNote(event.currentTarget.value)}
          />
        </div>
      )}
      <ProblemNote problem={problem} />
    </article>
  );
}
