import { formatInstant } from "../../base/format";
import { roundInterval, ticks } from "../../base/numbers";
import { drawChain, drawExtent } from "./draw-chain";
import { drawRow, drawText } from "./draw-slices";
import { HEADING_HEIGHT, laneTop, type PlacedRow, RULER_HEIGHT } from "./layout";
import { rowWithId, type Scene, scrolled, sidesOf, xOf } from "./scene";
import { lengthOf } from "./span";

type Context = CanvasRenderingContext2D;

const TICK_SPACING = 110;

function rulerOf({ span, width }: Scene) {
  const interval = roundInterval((lengthOf(span) * TICK_SPACING) / width);
  return { interval, times: ticks(span.begin_ms, span.end_ms, interval) };
}

function drawBackdrop(context: Context, scene: Scene, bottom: number): void {
  context.fillStyle = scene.palette.colour("track");
  for (const ms of rulerOf(scene).times) {
    context.fillRect(Math.round(xOf(scene, ms)), 0, 1, bottom);
  }
  if (scene.chain?.category) drawExtent(context, scene, scene.chain, bottom);
}

function drawRuler(context: Context, scene: Scene): void {
  const { interval, times } = rulerOf(scene);
  context.fillStyle = scene.palette.colour("faint");
  for (const ms of times.filter((time) => time >= 0)) {
    context.fillText(formatInstant(ms, interval), xOf(scene, ms) + 5, RULER_HEIGHT / 2 + 1);
  }
}

function drawRows(context: Context, scene: Scene, rows: PlacedRow[]): void {
  for (const placed of rows) {
    const { top, height, leads, pinned } = placed;
    if (top + height < 0 || top - HEADING_HEIGHT > scene.height) continue;
    context.fillStyle = `${scene.palette.colour("frame")}20`;
    if (leads) context.fillRect(0, top - HEADING_HEIGHT, scene.width, HEADING_HEIGHT);
    context.fillStyle = scene.palette.colour("line");
    if (!pinned) context.fillRect(0, top + height - 1, scene.width, 1);
    drawRow(context, scene, placed);
  }
}

function drawHoles(context: Context, scene: Scene): void {
  const { palette, layout, height } = scene;
  for (const hole of scene.slices.holes) {
    const [left, right] = sidesOf(scene, hole);
    if (right <= left) continue;
    context.fillStyle = `${palette.colour("frame")}40`;
    context.fillRect(left, 0, right - left, height);
    context.fillStyle = palette.colour("muted");
    const textLeft = Math.max(0, left) + 8;
    drawText(context, hole.reason, textLeft, layout.pinnedHeight + 13, right - textLeft - 8);
  }
}

function drawSelection(context: Context, scene: Scene, pinned: boolean): void {
  const { selected } = scene;
  const placed = selected && rowWithId(scene, selected.row);
  if (!selected || placed?.pinned !== pinned || selected.lane >= placed.lanes) return;
  const [left, right] = sidesOf(scene, selected);
  if (right < left) return;
  context.strokeStyle = scene.palette.colour("ink");
  context.lineWidth = 2;
  context.strokeRect(left, laneTop(placed, selected.lane), right - left, placed.laneHeight - 1);
}

export function drawScene(context: Context, scene: Scene): void {
  const { layout, palette, width, height } = scene;
  const rows = layout.rows.map((placed) => scrolled(scene, placed));
  context.font = palette.font;
  context.textBaseline = "middle";

  drawBackdrop(context, scene, height);
  drawRows(
    context,
    scene,
    rows.filter((row) => !row.pinned),
  );
  drawHoles(context, scene);
  drawSelection(context, scene, false);

  context.clearRect(0, 0, width, layout.pinnedHeight);
  drawBackdrop(context, scene, layout.pinnedHeight);
  drawRuler(context, scene);
  drawRows(
    context,
    scene,
    rows.filter((row) => row.pinned),
  );
  drawSelection(context, scene, true);
  context.fillStyle = palette.colour("edge");
  context.fillRect(0, layout.pinnedHeight - 1, width, 1);

  if (scene.chain?.category) drawChain(context, scene, scene.chain);
}
