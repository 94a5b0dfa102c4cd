// The work packages, each in its lane.

import { joined, words } from "../format";
import { Empty, StateIcon } from "../parts";
import { linkTo } from "../place";
import { isItemOrRound, shortName, shownState } from "../tasks";
import type { Package } from "../types";
import type { ViewProps } from "./Mission";

const LANES = [
  "genesis",
  "planned",
  "claimed",
  "in_progress",
  "for_review",
  "in_review",
  "approved",
  "done",
  "blocked",
  "canceled",
];
/** The other lanes show only while they hold a package. */
const MAIN_LANES = ["planned", "in_progress", "for_review", "approved", "done"];

export function Board(props: ViewProps) {
  const { packages } = props.run;
  if (packages.length === 0) {
    return (
      <Empty title="This mission has no work packages">
        They show here once a step has written them into its folder.
      </Empty>
    );
  }
  const lanes = LANES.map((lane) => ({ lane, held: packages.filter((each) => each.lane === lane) }));
  return (
    <div class="board">
      {lanes
        .filter(({ lane, held }) => held.length > 0 || MAIN_LANES.includes(lane))
        .map(({ lane, held }) => (
          <section key={lane} class="lane" aria-label={laneName(lane)}>
            <h2>
              {laneName(lane)}
              <span class="count">{held.length}</span>
            </h2>
            {held.map((each) => (
              <Card key={each.id} workPackage={each} {...props} />
            ))}
          </section>
        ))}
    </div>
  );
}

function laneName(lane: string): string {
  return lane === "genesis" ? "Not started" : words(lane);
}

function Card({ workPackage, run, place }: ViewProps & { workPackage: Package }) {
  const { id, title, dependencies, force_count } = workPackage;
  const tasks = run.tasks.filter((task) => isItemOrRound(task) && shortName(task) === id);
  const notes = joined(
    dependencies.length > 0 && `after ${dependencies.join(", ")}`,
    force_count > 0 && "moved by force",
  );
  return (
    <article class="card package">
      <p class="eyebrow">{id}</p>
      {title && <p class="strong">{title}</p>}
      {notes && <p class="muted">{notes}</p>}
      {tasks.map((task) => (
        <a
          key={task.id}
          href={linkTo({ ...place, step: task.id })}
          aria-label={`${task.id}, ${shownState(task, run)}`}
          data-step={task.id}
        >
          <StateIcon state={shownState(task, run)} />
          {task.parent}
        </a>
      ))}
    </article>
  );
}
