// A recurrence rule, followed in wall time. That is what keeps a meeting at nine when the clocks change.
import { RRuleTemporal } from 'rrule-temporal';
import { compact } from '../times.ts';

/** Enough for a daily rule that counts its way through fifty years. */
export const MAX_STEPS = 20_000;

export class TooOften extends Error {}

export function partOf(rule: string, name: string): string | undefined {
  return new RegExp(`(?:^|;)${name}=([^;]*)`, 'i').exec(rule)?.[1];
}

export function without(rule: string, ...names: string[]): string {
  const kept = rule.toUpperCase().split(';');
  return kept.filter((part) => part && !names.some((name) => part.startsWith(`${name}=`))).join(';');
}

/** The wall times that a rule gives between two others, both included. Its UNTIL, being an instant, is the caller's to apply. */
export function follow(rule: string, startMs: number, [fromMs, toMs]: [number, number], steps = MAX_STEPS): number[] {
  if (toMs < Math.max(fromMs, startMs)) return [];
  try {
    // Some programs write COUNT=-1 or 0 for a rule that does not count.
    const unused = Number(partOf(rule, 'COUNT')) > 0 ? ['UNTIL'] : ['UNTIL', 'COUNT'];
    const rruleString = `DTSTART:${compact(startMs)}Z\nRRULE:${without(rule, ...unused)}`;
    return new RRuleTemporal({ rruleString, maxIterations: steps, maxCandidateEvaluations: steps })
      .between(new Date(fromMs), new Date(toMs), true)
      .map(({ epochMilliseconds }) => epochMilliseconds);
  } catch (error) {
    throw error instanceof Error && error.message.startsWith('Maximum') ? new TooOften() : error;
  }
}
