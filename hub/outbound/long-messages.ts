// Nobody reads hundreds of chat messages, and a platform takes minutes to let them through. Pure.
import type { Outgoing } from '../channels/channel.ts';
import { shorten } from '../runtime/text.ts';

/** About ten messages on Telegram. */
const MAX_CHARS = 40_000;
const SHOWN_CHARS = 800;

type Store = (content: string) => string;

/** The message itself, or several in which a very long text or note is a file. `store` gives a content's path. */
export function withLongPartsAsFiles(message: Outgoing, store: Store): Outgoing[] {
  const { text = '', note = '', ...rest } = message;
  if (text.length <= MAX_CHARS && note.length <= MAX_CHARS) return [message];
  const asFile = (content: string, name: string, mime: string): Outgoing => ({
    note: `This has ${content.length.toLocaleString('en')} characters, so the whole of it is in ${name}.`,
    file: { path: store(content), name, mime },
  });
  const words = text.length > MAX_CHARS && {
    text: shorten(text, SHOWN_CHARS),
    ...asFile(text, 'answer.md', 'text/markdown'),
  };
  if (note.length <= MAX_CHARS) return [words || { text }, { note, ...rest }];
  // A note ends with the list of changes.
  return [
    words || { text },
    asFile(note, 'details.txt', 'text/plain'),
    { note: `…${note.slice(-SHOWN_CHARS).toWellFormed()}`, ...rest },
  ];
}
