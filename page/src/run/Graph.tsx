// A run as a graph, with each group, list and loop as a box around its tasks.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { joined } from "../format";
import { StateIcon, toneOf } from "../parts";
import { linkTo } from "../place";
import { figures, isItemOrRound, shortName, shownState } from "../tasks";
import type { Task } from "../types";
import type { Box, Drawing, Point } from "./drawing";
import { draw, HEADER_HEIGHT, PADDING } from "./layout";
import type { ViewProps } from "./Mission";

const MARGIN = 16;
/** A graph that is too wide even so is scrolled. */
const SMALLEST_ZOOM = 0.7;

interface Shared extends ViewProps {
  tasks: Map<string, Task>;
}

export function Graph(props: ViewProps) {
  const frame = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(frame.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    if (frame.current) {
      observer.observe(frame.current);
    }
    measure();
    return () => observer.disconnect();
  }, []);
  const shapes = JSON.stringify(props.run.tasks.map(({ id, parent, needs }) => ({ id, parent, needs })));
  const drawing = useMemo(
    () => (width > 0 ? draw(JSON.parse(shapes), width - 2 * MARGIN) : null),
    [shapes, width],
  );
  const tasks = new Map(props.run.tasks.map((task) => [task.id, task]));
  return (
    <div class="card graph" ref={frame}>
      {drawing?.isTiled && (
        <p class="muted">These are too many steps for a graph, so they are shown as tiles, in order.</p>
      )}
      {drawing && (
        <div style={{ zoom: Math.max(Math.min((width - 2 * MARGIN) / drawing.width, 1), SMALLEST_ZOOM) }}>
          <Canvas drawing={drawing} shared={{ ...props, tasks }} />
        </div>
      )}
    </div>
  );
}

function Canvas({ drawing, shared }: { drawing: Drawing; shared: Shared }) {
  const { width, height } = drawing;
  return (
    <div class="canvas" style={{ width, height }}>
      {drawing.edges.length > 0 && (
        <svg width={width} height={height} aria-hidden="true">
          <path class="edges" d={drawing.edges.map(curve).join("")} />
        </svg>
      )}
      {drawing.boxes.map((box) => (
        <Node key={box.id} box={box} isTile={drawing.isTiled && !box.inside} shared={shared} />
      ))}
    </div>
  );
}

/** It leaves and meets each point upright, and ends in an arrowhead. */
function curve(points: Point[]): string {
  const stretches = points.map((to, at) => {
    const from = points[at - 1];
    if (!from) {
      return `M${to.x} ${to.y}`;
    }
    const middle = (from.y + to.y) / 2;
    return `C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y}`;
  });
  return `${stretches.join("")}m-3.5-5l3.5 4.5l3.5-4.5`;
}

function Node({ box, isTile, shared }: { box: Box; isTile: boolean; shared: Shared }) {
  const { run, place, now } = shared;
  const task = shared.tasks.get(box.id);
  if (!task) {
    return null;
  }
  const state = shownState(task, run);
  const name = shortName(task);
  const packageTitle = run.packages.find((each) => each.id === name)?.title;
  const heading = isTile || isItemOrRound(task) ? joined(task.item ?? name, packageTitle) : task.title;
  const look = [
    "node",
    toneOf(state),
    state,
    box.inside && "box",
    isTile && "tile",
    task.id === place.step && "selected",
  ];
  return (
    <div
      class={look.filter(Boolean).join(" ")}
      style={{ left: box.x, top: box.y, width: box.width, height: box.height }}
    >
      <a
        href={linkTo({ ...place, step: task.id })}
        aria-label={`${task.id}: ${task.title}, ${state}`}
        title={`${task.id}: ${task.title}`}
        data-step={task.id}
      >
        <StateIcon state={state} />
        <span class="label">
          <span class="strong">{heading}</span>
          {!isTile && (
            <span class="muted">
              {joined(!isItemOrRound(task) && name, figures(task, run, now)) || state}
            </span>
          )}
        </span>
      </a>
      {box.inside && (
        <div class="inside" style={{ left: PADDING - 1, top: HEADER_HEIGHT }}>
          <Canvas drawing={box.inside} shared={shared} />
        </div>
      )}
    </div>
  );
}
