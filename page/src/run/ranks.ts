// Lays out boxes that wait for each other, from the top down. dagre orders each rank so that few edges cross.

import { graphlib, layout } from "@dagrejs/dagre";
import { type Box, type Drawing, GAP, type Point } from "./drawing";

export type Link = [from: string, to: string];

const RANK_GAP = 26;

/** The centre of a box, or the place where an edge passes through a rank. */
interface Slot extends Point {
  width: number;
  height: number;
}

interface Arrangement {
  width: number;
  height: number;
  /** One for each box, by its id. */
  centres: Map<string, Slot>;
  /** For each link, in the same order. */
  passages: Slot[][];
}

export function inRanks(boxes: Box[], allLinks: Link[], maxWidth: number): Drawing {
  const links = withoutShortcuts(allLinks);
  const { width, height, centres, passages } = arrange(boxes, links, ranksOf(boxes, links, maxWidth));
  const slots = [...new Set([...centres.values(), ...passages.flat()])];
  const fittedWidth = width > maxWidth ? pushTogether(slots) : width;

  // An edge goes straight down through a rank, and moves sideways only between two, where there is no box.
  const halfOfRank = (slot: Slot) =>
    Math.max(...slots.filter(({ y }) => y === slot.y).map((each) => each.height / 2));
  const below = (slot: Slot, distance: number): Point => ({ x: slot.x, y: slot.y + distance });
  const edges = links.map(([from, to], at) => {
    const [start, end] = [centres.get(from), centres.get(to)];
    if (!start || !end) {
      return [];
    }
    return [
      below(start, start.height / 2),
      below(start, halfOfRank(start)),
      ...(passages[at] ?? []).flatMap((slot) => [
        below(slot, -halfOfRank(slot)),
        below(slot, halfOfRank(slot)),
      ]),
      below(end, -halfOfRank(end)),
      below(end, -end.height / 2),
    ];
  });
  const placed = boxes.map((box) => {
    const { x, y } = centres.get(box.id) ?? box;
    return { ...box, x: x - box.width / 2, y: y - box.height / 2 };
  });
  return { width: fittedWidth, height, boxes: placed, edges, isTiled: false };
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

/** Each box gets the first rank that is after those it waits for and has room for it. They come in their order. */
function ranksOf(boxes: Box[], links: Link[], maxWidth: number): Map<string, number> {
  const ranks = new Map<string, number>();
  const usedWidths: number[] = [];
  for (const box of boxes) {
    const before = links.filter(([, to]) => to === box.id).map(([from]) => ranks.get(from) ?? 0);
    let rank = Math.max(0, ...before) + 1;
    while (usedWidths[rank] && (usedWidths[rank] ?? 0) + box.width > maxWidth) {
      rank += 1;
    }
    usedWidths[rank] = (usedWidths[rank] ?? 0) + box.width + 2 * GAP;
    ranks.set(box.id, rank);
  }
  return ranks;
}

function arrange(boxes: Box[], links: Link[], ranks: Map<string, number>): Arrangement {
  const graph = new graphlib.Graph();
  graph.setGraph({ rankdir: "TB", nodesep: 2 * GAP, ranksep: RANK_GAP, edgesep: GAP });
  // dagre keeps its nodes in plain objects, where an id such as `constructor` would not be safe.
  const name = (id: string) => `n${boxes.findIndex((box) => box.id === id)}`;
  const rank = (id: string) => ranks.get(id) ?? 0;
  for (const { id, width, height } of boxes) {
    graph.setNode(name(id), { width, height });
  }
  // It takes a rank only as a least distance, so an unseen node above holds the boxes that wait for nothing.
  graph.setNode("top", { width: 0, height: 0 });
  for (const { id } of boxes.filter((box) => links.every(([, to]) => to !== box.id))) {
    graph.setEdge("top", name(id), { minlen: rank(id) });
  }
  for (const [from, to] of links) {
    graph.setEdge(name(from), name(to), { minlen: rank(to) - rank(from) });
  }
  layout(graph);

  // The unseen node's rank is cut off again.
  const slotAt = ({ x, y }: Point, width = 0, height = 0): Slot => ({ x, y: y - RANK_GAP, width, height });
  const centres = new Map(
    boxes.map((box) => [box.id, slotAt(graph.node(name(box.id)), box.width, box.height)]),
  );
  const rankCentres = new Set([...centres.values()].map((centre) => centre.y));
  // Edges to the same box pass through a rank together.
  const shared = new Map<string, Slot>();
  const passages = links.map(([from, to]) => {
    const bends: Point[] = graph.edge(name(from), name(to)).points.slice(1, -1);
    const passing = bends.map((bend) => slotAt(bend)).filter((slot) => rankCentres.has(slot.y));
    return passing.map((slot) => {
      const key = `${slot.y} ${to}`;
      const passage = shared.get(key) ?? slot;
      shared.set(key, passage);
      return passage;
    });
  });
  return { width: graph.graph().width, height: graph.graph().height - RANK_GAP, centres, passages };
}

/** Centres each rank with no room to spare, in the order that dagre has found. Returns the width of the widest. */
function pushTogether(slots: Slot[]): number {
  const heights = [...new Set(slots.map((slot) => slot.y))];
  const ranks = heights.map((y) => slots.filter((slot) => slot.y === y).sort((a, b) => a.x - b.x));
  const widthOf = (rank: Slot[]) => rank.reduce((sum, slot) => sum + slot.width + GAP, -GAP);
  const widest = Math.max(...ranks.map(widthOf));
  for (const rank of ranks) {
    let left = (widest - widthOf(rank)) / 2;
    for (const slot of rank) {
      slot.x = left + slot.width / 2;
      left += slot.width + GAP;
    }
  }
  return widest;
}
