import { DAY_MS } from '../../hub/runtime/clock.ts';
import { dayOf, instantOf, wallOf, type Range, type Zone } from './times.ts';

/** The parts of the range that lie within these hours of each day. Hours that end before they start run past midnight. */
export function eachDay(range: Range, [startMs, endMs]: [number, number], zone: Zone): Range[] {
  const parts: Range[] = [];
  for (let day = dayOf(wallOf(range.fromMs, zone)) - DAY_MS; day <= wallOf(range.toMs, zone); day += DAY_MS) {
    parts.push({
      fromMs: Math.max(range.fromMs, instantOf(day + startMs, zone)),
      toMs: Math.min(range.toMs, instantOf(day + endMs + (endMs > startMs ? 0 : DAY_MS), zone)),
    });
  }
  return parts.filter(({ fromMs, toMs }) => fromMs < toMs);
}

/** What is left of `open` beside `busy`. Both are in the order of their starts. */
export function gaps(open: Range[], busy: Range[]): Range[] {
  const left: Range[] = [];
  const waiting = busy.filter(({ fromMs, toMs }) => fromMs < toMs).toReversed();
  let freeFromMs = -Infinity;
  for (const { fromMs, toMs } of open) {
    freeFromMs = Math.max(freeFromMs, fromMs);
    for (let next = waiting.at(-1); next && next.fromMs < toMs; next = waiting.at(-1)) {
      if (next.fromMs > freeFromMs) left.push({ fromMs: freeFromMs, toMs: next.fromMs });
      freeFromMs = Math.max(freeFromMs, next.toMs);
      waiting.pop();
    }
    if (freeFromMs < toMs) left.push({ fromMs: freeFromMs, toMs });
  }
  return left;
}
