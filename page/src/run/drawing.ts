// Where things are in the graph, in pixels.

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

export const GAP = 12;
