// A timing as a person would say it.
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.ts';
import { counted } from '../runtime/text.ts';
import { parseDuration } from '../runtime/time.ts';
import { withUnevenStepsListed } from './cron-fields.ts';
import { describeTiming, type Timing } from './recurrence.ts';

/** For a line that gives a single run's time beside it. */
export async function briefTiming(timing: Timing): Promise<string> {
  if (timing.type !== 'cron') return describeTiming(timing);
  const words = await timingInWords(timing);
  return words.charAt(0).toLowerCase() + words.slice(1);
}

/** Without its zone. */
export async function timingInWords(timing: Timing): Promise<string> {
  const { type, value, timeZone } = timing;
  if (type === 'once') {
    const style = { dateStyle: 'full', timeStyle: 'short', timeZone } as const;
    return `Once, on ${new Date(value).toLocaleString('en-GB', style)}`;
  }
  if (type === 'interval') {
    const every = parseDuration(value);
    return `Every ${'ms' in every ? lengthInWords(every.ms) : value}`;
  }
  const { default: cronstrue } = await import('cronstrue');
  try {
    // With both a day of the month and a weekday, a schedule runs on either.
    const options = { use24HourTimeFormat: true, logicalAndDayFields: false };
    const words = cronstrue.toString(withUnevenStepsListed(value), options);
    return /^At [\d:]+$/.test(words) ? `${words}, every day` : words;
  } catch {
    // The scheduler reads a few forms that have no wording.
    return describeTiming(timing);
  }
}

function lengthInWords(ms: number): string {
  const amounts = {
    day: Math.floor(ms / DAY_MS),
    hour: Math.floor((ms % DAY_MS) / HOUR_MS),
    minute: Math.floor((ms % HOUR_MS) / MINUTE_MS),
    second: (ms % MINUTE_MS) / SECOND_MS,
  };
  const parts = Object.entries(amounts).flatMap(([unit, amount]) => (amount > 0 ? counted(amount, unit) : []));
  return parts.join(' and ').replace(/^1 (?=\w+$)/, '');
}
