import { clamp } from "../../base/numbers";
import type { Chain } from "../../data/types";
import type { Point } from "../../ui/tooltip";
import { RULER_HEIGHT } from "./layout";
import { rowWithId, type Scene, sidesOf } from "./scene";

type Context = CanvasRenderingContext2D;

const RADIUS = 9;
const STAGGER = 44;

interface Marker extends Point {
  number: number;
}

/** Outlines each link on its row, and returns where its number goes. */
function drawLinks(context: Context, scene: Scene, chain: Chain): Marker[] {
  const markers: Marker[] = [];
  for (const [index, link] of chain.links.entries()) {
    const placed = rowWithId(scene, link.row);
    const [left, right] = sidesOf(scene, link);
    if (!placed || right < left) continue;
    const top = Math.max(placed.top + 1, placed.pinned ? 0 : scene.layout.pinnedHeight);
    const bottom = placed.top + placed.height - 2;
    if (bottom <= top) continue;
    context.beginPath();
    context.roundRect(left, top, Math.max(2, right - left), bottom - top, 3);
    context.stroke();

    const x = clamp((left + right) / 2, RADIUS + 2, scene.width - RADIUS - 2);
    const marker = { number: index + 1, x, y: (top + bottom) / 2 };
    const near = (other: Point) => Math.hypot(other.x - marker.x, other.y - marker.y) < STAGGER - 1;
    const away = x < scene.width / 2 + 3 * STAGGER ? STAGGER : -STAGGER;
    while (markers.some(near)) marker.x += away;
    markers.push(marker);
  }
  return markers;
}

function drawArrow(context: Context, from: Point, to: Point, halo: string): void {
  const length = Math.hypot(to.x - from.x, to.y - from.y) - RADIUS - 2;
  context.save();
  context.translate(from.x, from.y);
  context.rotate(Math.atan2(to.y - from.y, to.x - from.x));
  const arrow = new Path2D(`M0 -.8H${length - 7}V-4L${length} 0L${length - 7} 4V.8H0Z`);
  context.strokeStyle = halo;
  context.lineWidth = 2.5;
  context.stroke(arrow);
  context.fill(arrow);
  context.restore();
}

export function drawChain(context: Context, scene: Scene, chain: Chain): void {
  const ink = scene.palette.colour("ink");
  const surface = scene.palette.colour("surface");
  context.save();

  const [left, right] = sidesOf(scene, chain);
  if (right >= left) {
    context.fillStyle = `${scene.palette.category(chain.category)}24`;
    context.fillRect(left, RULER_HEIGHT, Math.max(1, right - left), scene.height);
    context.fillStyle = scene.palette.category(chain.category);
    for (const x of [left, right]) context.fillRect(Math.round(x), RULER_HEIGHT, 1, scene.height);
  }

  context.fillStyle = ink;
  context.strokeStyle = ink;
  context.lineWidth = 1.5;
  const markers = drawLinks(context, scene, chain);
  for (const [i, marker] of markers.entries()) {
    const next = markers[i + 1];
    if (next) drawArrow(context, marker, next, surface);
  }

  context.font = `600 ${scene.palette.font}`;
  context.textAlign = "center";
  context.strokeStyle = surface;
  for (const { number, x, y } of markers) {
    context.beginPath();
    context.arc(x, y, RADIUS, 0, 2 * Math.PI);
    context.fillStyle = ink;
    context.fill();
    context.stroke();
    context.fillStyle = surface;
    context.fillText(String(number), x, y + 0.5);
  }
  context.restore();
}
