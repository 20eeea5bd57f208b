// The notes that are in every prompt. One that does not fit is never cut silently: the model and a person are told.
import { tagged, type Prompts } from '../../hub/config/prompts.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { assumedContextTokens } from '../../hub/harnesses/context-size.ts';
import type { Models } from '../../hub/models/models.ts';
import type { Messenger } from '../../hub/outbound/messenger.ts';
import { DAY_MS } from '../../hub/runtime/clock.ts';
import { counted, excerpt } from '../../hub/runtime/text.ts';
import type { Turn } from '../../hub/sessions/turn.ts';
import type { Contribution } from '../../hub/turns/context.ts';
import type { Notes } from './notes.ts';
import { mayRecall } from './recall.ts';
import { PINNED, PINNED_CHARS, scopesOf, uriOf, type Place } from './scopes.ts';

/** Together they get about a fifth of the model's context, at three bytes a token. */
const BYTES_A_CONTEXT_TOKEN = 0.6;
const QUIET_MS = 30 * DAY_MS;

export interface PinnedDeps {
  notes: Notes;
  settings: Settings;
  directory: Directory;
  models: Models;
  messenger: Messenger;
  prompts: Prompts;
}

export function pinned(deps: PinnedDeps, turn: Turn): Contribution {
  const { caller } = turn;
  const { notes, settings, directory, models, prompts } = deps;
  if (!mayRecall(caller)) return {};
  const found = scopesOf(caller)
    .flatMap((scope) => PINNED.map((path) => ({ ...scope, path })))
    .filter((note) => notes.has(note));
  if (found.length === 0) return {};
  if (found.some((note) => notes.source(note)?.unseen)) turn.taint();

  const group = directory.groups.named(caller.groupId);
  const contextTokens =
    settings.models.contextTokens ??
    assumedContextTokens(group.harness ?? settings.agents.harness, models.of(group)[0]);
  const texts = found.map((note) => notes.read(note).trim());
  const sizes = texts.map((text) => Buffer.byteLength(text.slice(0, PINNED_CHARS)));
  const maxBytes = evenShare(sizes, contextTokens * BYTES_A_CONTEXT_TOKEN);
  const memories = found.map((note, at) => {
    const text = texts[at] ?? '';
    const chars = Math.min(PINNED_CHARS, charsWithin(text, maxBytes));
    if (chars < text.length) tellOfCut(deps, note, group.personId && group.id, chars);
    return tagged('memory', { uri: uriOf(note) }, excerpt(text, chars, 'memory_read gives the whole note.'));
  });
  return {
    system: prompts.render('memory-pinned', { memories: memories.join('\n') }),
    recalled: found.map((note) => ({ source: uriOf(note) })),
  };
}

/** The most that any one may take for all to fit into `room`. What the small ones leave goes to the large. */
function evenShare(sizes: number[], room: number): number {
  let left = room;
  for (const [at, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - at));
    if (size > share) return share;
    left -= size;
  }
  return Math.floor(room);
}

function charsWithin(text: string, maxBytes: number): number {
  return new TextEncoder().encodeInto(text, new Uint8Array(maxBytes)).read;
}

/** A person hears of their own notes, and the owner of a room's and the shared ones. */
function tellOfCut(
  { directory, messenger }: PinnedDeps,
  note: Place,
  personalGroup: string | undefined,
  chars: number,
): void {
  const own = personalGroup && note.scope !== 'shared';
  const chat = own ? directory.homeOf(personalGroup) : directory.ownerChat();
  const file = `${note.folder}/${note.path}`;
  const limit = chars < PINNED_CHARS ? "The model's context (AI_CONTEXT_TOKENS) has room for" : 'A prompt takes';
  const text = `The pinned note ${own ? uriOf(note) : `memory/${file}`} is too long. ${limit} its first ${counted(chars, 'character')}, and I see the rest only when I look it up. Move what matters less to other notes.`;
  if (chat) messenger.notifyOnce(`pinned:${file}`, QUIET_MS, chat, text);
}
