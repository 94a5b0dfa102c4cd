import { useState } from "preact/hooks";
import { ago, counted, dollars, joined } from "./format";
import { useFollowed, useNow, useTitle } from "./hooks";
import { Badge, Empty, ProblemNote, Prose } from "./parts";
import { linkTo } from "./place";
import type { MissionRow, Urgency } from "./types";

/** In the order in which the server sends the rows. */
const SECTIONS: [Urgency, string][] = [
  ["waits_for_person", "Waiting for a person"],
  ["broken", "Failed or crashed"],
  ["paused", "Paused"],
  ["running", "Running"],
  ["has_proposals", "Proposals to decide"],
  ["at_rest", "Nothing to do"],
];

export function MissionList() {
  const { data, problem } = useFollowed("missions", {});
  const [filter, setFilter] = useState("");
  const now = useNow(false);
  const waiting = data?.rows.filter((row) => row.urgency === "waits_for_person").length ?? 0;
  useTitle(`${waiting ? `(${waiting}) ` : ""}Missions`);
  const wanted = filter.trim().toLowerCase();
  const rows =
    data?.rows.filter((row) => joined(row.slug, row.key, row.state).toLowerCase().includes(wanted)) ?? [];
  return (
    <main class="list">
      <ProblemNote problem={problem} />
      <div class="heading">
        <div>
          <h1>Missions</h1>
          <p class="muted">
            {data ? `${counted(data.rows.length, "mission")} in ${data.project}` : "Loading…"}
          </p>
        </div>
        {!data?.how_to_start && (
          <input
            type="search"
            aria-label="Filter the missions"
            placeholder="Filter by name or state"
            value={filter}
            onInput={(event) => setFilter(event.currentTarget.value)}
          />
        )}
      </div>
      {data?.how_to_start && (
        <Empty title="No mission has run here yet">
          <Prose text={`${data.how_to_start}. It then shows here by itself.`} />
        </Empty>
      )}
      {wanted && rows.length === 0 && <Empty title="No mission matches that" />}
      {SECTIONS.map(([urgency, title]) => (
        <Section key={urgency} title={title} rows={rows.filter((row) => row.urgency === urgency)} now={now} />
      ))}
    </main>
  );
}

function Section({ title, rows, now }: { title: string; rows: MissionRow[]; now: number }) {
  if (rows.length === 0) {
    return null;
  }
  return (
    <section>
      <h2>
        {title}
        <span class="count">{rows.length}</span>
      </h2>
      <ul class="card rows">
        {rows.map((row) => (
          <li key={row.slug}>
            <Row row={row} now={now} />
          </li>
        ))}
      </ul>
    </section>
  );
}

function Row({ row, now }: { row: MissionRow; now: number }) {
  return (
    <a class="mission-row" href={linkTo({ mission: row.slug })}>
      <span>
        <Badge state={row.state ?? "no_run"} />
      </span>
      <span class="about">
        <span class="strong">{row.slug}</span>
        <span class="muted">
          <Prose text={joined(row.key, row.needs && `needs ${row.needs}`, row.packages)} />
        </span>
      </span>
      <span class="steps muted">
        {row.steps > 0 && (
          <>
            <progress value={row.finished_steps} max={row.steps} aria-label="Finished steps" />
            {row.finished_steps}/{row.steps}
          </>
        )}
      </span>
      <span class="figure">{dollars(row.usd)}</span>
      <span class="figure">{row.updated_at && ago(row.updated_at, now)}</span>
    </a>
  );
}
