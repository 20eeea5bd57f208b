// What each event looked like when a caller last read it. A change that was decided on an older look is refused.
import { hash } from 'node:crypto';
import type { Caller } from '../../hub/access/caller.ts';
import type { CalendarEvent } from './event.ts';

const MAX_REMEMBERED = 20_000;

const keyOf = ({ principal, groupId }: Caller, id: string): string => `${principal} ${groupId} ${id}`;
const lookOf = ({ title, fromMs, toMs, location, notesDigest, repeat, attendees }: CalendarEvent): string =>
  hash('sha1', JSON.stringify([title, fromMs, toMs, location, notesDigest, repeat, attendees]));

export class Seen {
  readonly #looks = new Map<string, string>();

  note(caller: Caller, id: string, event: CalendarEvent): void {
    this.#looks.delete(keyOf(caller, id));
    this.#looks.set(keyOf(caller, id), lookOf(event));
    const [oldest = ''] = this.#looks.keys();
    if (this.#looks.size > MAX_REMEMBERED) this.#looks.delete(oldest);
  }

  hasChanged(caller: Caller, id: string, event: CalendarEvent): boolean {
    const look = this.#looks.get(keyOf(caller, id));
    return look !== undefined && look !== lookOf(event);
  }

  /** After the caller's own change to an event, or to all instances of a series. */
  forget(caller: Caller, id: string): void {
    const own = keyOf(caller, id);
    for (const key of this.#looks.keys()) if (key === own || key.startsWith(`${own}/`)) this.#looks.delete(key);
  }
}
