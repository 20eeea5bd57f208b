// What of a note goes into the index. A passage is what a search finds and quotes; each of its pieces gets a vector.
import { splitIntoPages } from '../paging.ts';
import { conversationIn, entriesOf, HUB } from './conversation-text.ts';
import type { Source } from './notes.ts';
import type { Place } from './scopes.ts';
import { passages } from './words.ts';

/** A vector stands for about one thought. */
const PIECE_CHARS = 400;
/** Before a list item, a table's row or a heading, and after an empty line. */
const BLOCK_START = /(?<=\n)(?=[-*+•|#] |#|\d+[.)] )|(?<=\n\r?\n)/;
const MIN_PIECE_CHARS = 24;

export interface Passage {
  text: string;
  outside: boolean;
}

export interface Indexed {
  /** Words that count for every passage. */
  name: string;
  /** It is a conversation, and its passages are messages. */
  said: boolean;
  passages: Passage[];
}

/** Of a conversation, what the hub itself wrote is left out: approval cards, lists of changes, notices. */
export function toIndex(note: Place, content: string, source: Source | undefined): Indexed {
  const outside = source?.outside ?? false;
  const day = conversationIn(note)?.day;
  if (!day) {
    const name = note.path.replace(/^notes\/|\.md$/g, '');
    return { name, said: false, passages: passages(content).map((text) => ({ text, outside })) };
  }
  const messages = entriesOf(content).filter(({ speaker, text }) => speaker !== HUB && text);
  return {
    name: `${day} ${new Date(day).toLocaleDateString('en', { dateStyle: 'long', timeZone: 'UTC' })}`,
    said: true,
    passages: messages.flatMap((message) =>
      passages(message.text).map((text) => ({
        text: message.speaker ? `${message.speaker}: ${text}` : text,
        outside: source?.marksMessages ? message.outside : outside,
      })),
    ),
  };
}

/** In a note, each item of a list is a piece of its own, and a heading or a scrap stays with what follows it. */
export function piecesOf({ name, said }: Indexed, { text }: Passage): string[] {
  const blocks: string[] = [];
  for (const block of said ? [text] : text.split(BLOCK_START)) {
    const last = blocks.at(-1);
    const leadsIn = last !== undefined && (last.length < MIN_PIECE_CHARS || /^#.*\s*$/.test(last));
    blocks.push(leadsIn ? `${blocks.pop()}${block}` : block);
  }
  return blocks
    .flatMap((block) => splitIntoPages(block, PIECE_CHARS))
    .filter((piece) => /[\p{L}\p{N}]/u.test(piece))
    .map((piece) => (said ? piece.trim() : `${name.replace(/[-_/]+/g, ' ')}: ${piece.trim()}`));
}
