import type { Profile } from "../data/source";
import { currentPlace, hrefOfPage, numberIn, type Place } from "./place";

/** The first rank needs no naming, unless the URL names another. */
function ofRank({ view }: Profile, rank: number): Place {
  const named = numberIn(currentPlace().rank) ?? view.all_ranks[0] ?? rank;
  return rank === named ? {} : { rank: String(rank), fix: "" };
}

/** To a step on the timeline. A saved file has only two, and no link to the others. */
export function hrefOfStep(
  profile: Profile,
  step: { rank: number; number: number },
  why?: string,
): string | undefined {
  const { source, view } = profile;
  const kept = [view.typical_step, view.slowest_step].some(
    (moment) => moment?.rank === step.rank && moment.number === step.number,
  );
  if (source.saved && !kept) return undefined;
  return hrefOfPage("timeline", { ...ofRank(profile, step.rank), step: String(step.number), why });
}

export function follow(href: string | undefined): void {
  if (href) location.hash = href;
}
