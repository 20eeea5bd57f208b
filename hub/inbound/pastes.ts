// An app sends a long paste as several messages, and nothing marks them as one. Pure.
import type { Inbound, InboundMessage } from '../channels/channel.ts';
import { SECOND_MS } from '../runtime/clock.ts';
import { parseCommand } from './commands.ts';

/** How long a message that may have been cut waits for its next piece. */
export const PIECE_WAIT_MS = 1500;
/** Pieces are sent at most this far apart, by the platform's clock. */
const PIECE_GAP_MS = 5 * SECOND_MS;

/** `pieces` are the texts that it was put together from. */
export type Paste = InboundMessage & { pieces?: string[] };

export function mayBeCut(event: Inbound): event is InboundMessage & { cutWith: string } {
  return event.kind === 'message' && event.cutWith !== undefined && !event.edited;
}

/** What a later event is to the last piece so far: its sequel, a sign that none will come, or neither. */
export function relationTo(last: InboundMessage, next: Inbound): 'sequel' | 'end' | 'none' {
  if (next.kind !== 'message' || next.edited) return 'none';
  if ((next.sentAtMs ?? 0) - (last.sentAtMs ?? 0) > PIECE_GAP_MS) return 'end';
  if (next.account !== last.account || next.chat !== last.chat) return 'none';
  const alike = Boolean(next.forwarded) === Boolean(last.forwarded) && !next.attachments?.length;
  // The piece before it is cut at a gap, so a short one that starts with a slash is meant as a command.
  return alike && (mayBeCut(next) || !parseCommand(next.text)) ? 'sequel' : 'end';
}

export function pasted(first: InboundMessage, sequels: InboundMessage[]): Paste {
  const all = [first, ...sequels];
  return {
    ...first,
    text: all.map(({ text }, index) => (all[index - 1]?.cutWith ?? '') + text).join(''),
    addressed: all.some(({ addressed }) => addressed),
    pieces: all.map(({ text }) => text),
  };
}
