import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Chain, Slices, Slices_Row } from "../../data/types";
import { type Depths, extentOf, laneTop, layOut, withEarlierRows } from "./layout";
import type { Slice } from "./slice";

interface RowsInput {
  slices?: Slices;
  chain?: Chain;
  selected?: Slice;
  scroller: RefObject<HTMLElement>;
  height: number;
}

/** Lays out the rows, and opens and scrolls to those that the chain or the selection is on. */
export function useRows({ slices, chain, selected, scroller, height }: RowsInput) {
  const [depths, setDepths] = useState<Depths>(new Map());
  const setDepth = (id: string, lanes: number) => setDepths((now) => new Map(now).set(id, lanes));

  const earlier = useRef<Slices_Row[]>([]);
  const rows = useMemo(() => withEarlierRows(slices?.rows ?? [], earlier.current), [slices]);
  earlier.current = rows;

  const linked = useMemo(() => new Set(chain?.links.map((link) => link.row)), [chain]);
  const layout = useMemo(
    () => layOut(rows, depths, linked, height),
    [rows, depths, linked, height],
  );

  const reveal = (top: number, bottom: number) => {
    const element = scroller.current;
    if (!element) return;
    const least = Math.max(element.scrollTop, bottom - height);
    element.scrollTop = Math.min(least, top - layout.pinnedHeight);
  };

  const extent = extentOf(layout, linked);
  useLayoutEffect(() => extent && reveal(...extent), [linked, height, Boolean(extent)]);

  const placed = layout.rows.find(({ row, pinned }) => !pinned && row.id === selected?.row);
  const hidden = placed && selected && selected.lane >= placed.lanes;
  const exists = placed && selected && selected.lane < placed.row.lanes.length;
  useLayoutEffect(() => {
    if (exists && hidden) setDepth(selected.row, Infinity);
  }, [selected, exists]);
  useLayoutEffect(() => {
    if (!exists || hidden) return;
    reveal(laneTop(placed, selected.lane - 1), laneTop(placed, selected.lane + 2));
  }, [selected, exists, hidden, height]);

  return { layout, setDepth };
}
