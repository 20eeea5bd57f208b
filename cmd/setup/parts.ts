// What `hubbub setup PART` can set up by itself. A part asks, tries the answers for real, and returns what to save.
import type { Interview, Values } from './interview.ts';

type Ask = (interview: Interview) => Promise<Values>;

export const PARTS = new Map<string, () => Promise<Ask>>([
  ['model', async () => (await import('./model.ts')).askForModel],
  ['chatgpt', async () => (await import('./chatgpt.ts')).askForChatGpt],
  ['channel', async () => (await import('./channel.ts')).askForChannel],
  ['mail', async () => (await import('./mail.ts')).askForMail],
  ['host', async () => (await import('./host.ts')).askForHost],
  ['timezone', async () => (await import('./time-zone.ts')).askForTimeZone],
  ['search', async () => (await import('./search.ts')).askForSearch],
  ['calendar', async () => (await import('./calendar.ts')).askForCalendar],
]);
