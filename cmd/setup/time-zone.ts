// A server's or a container's clock is often on UTC, and every reminder would then be hours off.
import { localTime } from '../../hub/runtime/time.ts';
import type { Interview, Values } from './interview.ts';

export async function askForTimeZone(interview: Interview): Promise<Values> {
  let zone = interview.settings().hub.timeZone;
  while (!(await interview.confirm(`Is this your time zone? It is ${localTime(Date.now(), zone)}.`))) {
    const written = await interview.askSetting('TZ', { message: 'Your time zone, such as Europe/Berlin' });
    const named = interview.settings({ TZ: written }).hub.timeZone;
    // The system reads TZ too, and only in its own case.
    const { timeZone: spelled } = new Intl.DateTimeFormat('en', { timeZone: named }).resolvedOptions();
    zone = spelled.toLowerCase() === named.toLowerCase() ? spelled : named;
  }
  // Also where it is the machine's, since a container or a service may have another.
  return { TZ: zone };
}
