import type { Palette } from "../../charts/canvas";
import type { Span } from "../../data/source";
import type { Chain, Slices } from "../../data/types";
import type { Size } from "../../ui/use-size";
import type { Layout, PlacedRow } from "./layout";
import type { Slice } from "./slice";
import { lengthOf } from "./span";

/** All that one frame of the timeline shows. */
export interface Scene extends Size {
  span: Span;
  slices: Slices;
  layout: Layout;
  scrollTop: number;
  palette: Palette;
  query: string;
  selected?: Slice;
  chain?: Chain;
}

export function xOf({ span, width }: Scene, ms: number): number {
  return ((ms - span.begin_ms) / lengthOf(span)) * width;
}

export function timeAt({ span, width }: Scene, x: number): number {
  return span.begin_ms + (x / width) * lengthOf(span);
}

/** A span's sides, kept near the canvas: far outside it, coordinates lose their precision. */
export function sidesOf(scene: Scene, span: Span): [number, number] {
  const left = Math.max(-4, xOf(scene, span.begin_ms));
  return [left, Math.min(scene.width + 4, xOf(scene, span.end_ms))];
}

/** The row as it lies on the canvas. */
export function scrolled({ scrollTop }: Scene, placed: PlacedRow): PlacedRow {
  return placed.pinned ? placed : { ...placed, top: placed.top - scrollTop };
}

export function rowWithId(scene: Scene, id: string): PlacedRow | undefined {
  const placed = scene.layout.rows.find(({ row }) => row.id === id);
  return placed && scrolled(scene, placed);
}

export function rowAt(scene: Scene, y: number): PlacedRow | undefined {
  return scene.layout.rows
    .filter(({ pinned }) => pinned === y < scene.layout.pinnedHeight)
    .map((placed) => scrolled(scene, placed))
    .find(({ top, height }) => top <= y && y < top + height);
}
