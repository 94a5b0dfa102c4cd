// Places a run's tasks as nested boxes. The tasks in each box are laid out by themselves, from the inside out.

import { graphlib, layout } from "@dagrejs/dagre";

/** All that the layout depends on, so that a change of state moves nothing. */
export interface Shape {
  id: string;
  parent: string | null;
  needs: string[];
}

export interface Point {
  x: number;
  y: number;
}

/** Its place is that of its top left corner, within the box around it. */
export interface Box extends Point {
  id: string;
  width: number;
  height: number;
  inside: Drawing | null;
}

export interface Drawing {
  width: number;
  height: number;
  boxes: Box[];
  edges: Point[][];
  /** There are so many tasks that they are small tiles in their order, with no edges. */
  isTiled: boolean;
}

const STEP = { width: 220, height: 50 };
const TILE = { width: 150, height: 30 };
export const HEADER_HEIGHT = 54;
export const PADDING = 12;
const GAP = 12;
/** A graph of more tasks than this is too large to read, and slow to lay out. */
const MOST_LINKED = 60;

export function draw(shapes: Shape[], maxWidth: number): Drawing {
  const children = new Map<string | null, Shape[]>();
  for (const shape of shapes) {
    const siblings = children.get(shape.parent) ?? [];
    siblings.push(shape);
    children.set(shape.parent, siblings);
  }
  const links = linksBetweenSiblings(shapes);

  const drawInside = (parent: string | null, width: number): Drawing => {
    const siblings = children.get(parent) ?? [];
    const isTiled = siblings.length > MOST_LINKED;
    const boxes = siblings.map(({ id }): Box => {
      if (!children.has(id)) {
        return { id, x: 0, y: 0, ...(isTiled ? TILE : STEP), inside: null };
      }
      const inside = drawInside(id, width - 2 * PADDING);
      return {
        id,
        x: 0,
        y: 0,
        width: inside.width + 2 * PADDING,
        height: inside.height + HEADER_HEIGHT + PADDING,
        inside,
      };
    });
    const own = links.get(parent);
    return own && !isTiled
      ? inRanks(boxes, withoutShortcuts([...own.values()]))
      : { ...inRows(boxes, width), isTiled };
  };
  return drawInside(null, maxWidth);
}

type Link = [from: string, to: string];

/** By the task that holds them. A need that crosses boxes becomes a link between those boxes. */
function linksBetweenSiblings(shapes: Shape[]): Map<string | null, Map<string, Link>> {
  const positions = new Map(shapes.map((shape, at) => [shape.id, at]));
  const parents = new Map(shapes.map((shape) => [shape.id, shape.parent]));
  const pathTo = (id: string): string[] => {
    const parent = parents.get(id);
    return parent ? [...pathTo(parent), id] : [id];
  };
  const links = new Map<string | null, Map<string, Link>>();
  for (const shape of shapes) {
    for (const need of shape.needs) {
      const [fromPath, toPath] = [pathTo(need), pathTo(shape.id)];
      const depth = fromPath.findIndex((id, at) => id !== toPath[at]);
      const [from, to] = [fromPath[depth], toPath[depth]];
      // One package may wait for the review of another, and that would draw a cycle.
      if (!from || !to || (positions.get(from) ?? Infinity) > (positions.get(to) ?? 0)) {
        continue;
      }
      const parent = toPath[depth - 1] ?? null;
      const own = links.get(parent) ?? new Map<string, Link>();
      links.set(parent, own.set(JSON.stringify([from, to]), [from, to]));
    }
  }
  return links;
}

/** A link says nothing new if a longer way leads to the same task. */
function withoutShortcuts(links: Link[]): Link[] {
  const reachable = new Map<string, Set<string>>();
  const successors = (id: string) => links.filter(([from]) => from === id).map(([, to]) => to);
  const after = (id: string): Set<string> => {
    const known = reachable.get(id) ?? new Set(successors(id).flatMap((next) => [next, ...after(next)]));
    reachable.set(id, known);
    return known;
  };
  return links.filter(([from, to]) => !successors(from).some((next) => after(next).has(to)));
}

function inRanks(boxes: Box[], links: Link[]): Drawing {
  const graph = new graphlib.Graph();
  graph.setGraph({ rankdir: "TB", nodesep: 2 * GAP, ranksep: 26, edgesep: GAP });
  // dagre keeps its nodes in plain objects, where an id such as `constructor` would not be safe.
  const names = new Map(boxes.map((box, at) => [box.id, `n${at}`]));
  const name = (id: string) => names.get(id) ?? "";
  for (const { id, width, height } of boxes) {
    graph.setNode(name(id), { width, height });
  }
  for (const [from, to] of links) {
    graph.setEdge(name(from), name(to), {});
  }
  layout(graph);
  const edge = ([from, to]: Link): Point[] => {
    const [start, end] = [graph.node(name(from)), graph.node(name(to))];
    const bends: Point[] = graph.edge(name(from), name(to)).points.slice(1, -1);
    const [first, last] = [
      { x: start.x, y: start.y + start.height / 2 },
      { x: end.x, y: end.y - end.height / 2 },
    ];
    // An edge between neighbouring ranks needs no bend.
    return bends.length > 1 ? [first, ...bends.slice(1, -1), last] : [first, last];
  };
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    boxes: boxes.map((box) => {
      const centre = graph.node(name(box.id));
      return { ...box, x: centre.x - box.width / 2, y: centre.y - box.height / 2 };
    }),
    edges: links.map(edge),
    isTiled: false,
  };
}

function inRows(boxes: Box[], maxWidth: number): Omit<Drawing, "isTiled"> {
  const placed: Box[] = [];
  const next = { x: 0, y: 0 };
  let [width, height] = [0, 0];
  for (const box of boxes) {
    if (next.x > 0 && next.x + box.width > maxWidth) {
      next.x = 0;
      next.y = height + GAP;
    }
    placed.push({ ...box, ...next });
    width = Math.max(width, next.x + box.width);
    height = Math.max(height, next.y + box.height);
    next.x += box.width + GAP;
  }
  return { width, height, boxes: placed, edges: [] };
}
