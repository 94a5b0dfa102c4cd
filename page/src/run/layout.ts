// Places a run's tasks as nested boxes. The tasks in each box are laid out by themselves, from the inside out.

import { type Box, type Drawing, GAP } from "./drawing";
import { inRanks, type Link } from "./ranks";

/** All that the layout depends on, so that a change of state moves nothing. */
export interface Shape {
  id: string;
  parent: string | null;
  needs: string[];
}

const STEP = { width: 220, height: 50 };
const TILE = { width: 150, height: 30 };
export const HEADER_HEIGHT = 54;
export const PADDING = 12;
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
    return own && !isTiled ? inRanks(boxes, [...own.values()], width) : { ...inRows(boxes, width), isTiled };
  };
  return drawInside(null, maxWidth);
}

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
