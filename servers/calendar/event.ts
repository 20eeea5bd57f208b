import type { Range } from './times.ts';

/** One occurrence. For a whole day, the range runs between midnights in the hub's zone. */
export interface CalendarEvent extends Range {
  /** The name of what holds it on the server. */
  object: string;
  /** Which one of a series it is: its first start, however it has been moved since. */
  instance?: string;
  title: string;
  wholeDay: boolean;
  busy: boolean;
  location?: string;
  notes?: string;
  /** Of all of the notes, where a listing has only their start. */
  notesDigest?: string;
  /** The series' RRULE. */
  repeat?: string;
  organizer?: string;
  attendees: string[];
  /** The owner's answer to an invitation, such as `needs-action` or `declined`. */
  answer?: string;
}

/** An event that is left out, or may be shown at a wrong time. */
export interface Doubt {
  title: string;
  why: string;
}
