// Memory URIs, and the folder that each means for a caller. No URI can name another person's folder, nor the folder of
// a group other than the caller's own and its rooms.
import type { Caller } from '../../hub/access/caller.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { segmentsOf } from '../../hub/runtime/files.ts';

export type Scope = 'user' | 'group' | 'shared' | `rooms/${string}`;

export interface Place {
  scope: Scope;
  /** The scope's folder, relative to the memory folder. */
  folder: string;
  /** The path inside it; empty for the scope itself. */
  path: string;
}

export const LESSONS = 'lessons.md';
export const PINNED = ['persona.md', 'profile.md', LESSONS];
/** How much of a pinned note enters a prompt, where the model's context allows. */
export const PINNED_CHARS = 8000;
/** What file systems take. */
const MAX_NAME_BYTES = 255;
const MAX_PATH_BYTES = 800;

export function groupPlace(groupId: string, path: string): Place {
  return { scope: 'group', folder: `groups/${groupId}`, path };
}

/** Whether the note is in every prompt. Some file systems ignore case, and to them "ß" is "ss". */
export function isPinned({ path }: Place): boolean {
  return PINNED.includes(path.toLowerCase().toUpperCase().toLowerCase());
}

/** Whether a URI can name a file or folder of this name. Any other is neither listed nor searched. */
export function isNameable(name: string): boolean {
  return !/^\.|[\\\p{Cc}]|%2[ef]|%5c/iu.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES;
}

/** The note that a file is, given relative to the memory folder. */
export function noteAt(file: string): Place | undefined {
  const [, folder, path] = /^((?:users|groups)\/[^/]+|shared)\/(.+\.md)$/s.exec(file) ?? [];
  if (!folder || !path) return undefined;
  return { scope: folder === 'shared' ? 'shared' : folder.startsWith('users/') ? 'user' : 'group', folder, path };
}

/** The caller's own scopes, which a turn is told of unasked. */
export function scopesOf({ groupPersonId, groupId, tier }: Caller): Place[] {
  if (tier === 'guest') return [];
  const own: Place[] = groupPersonId ? [{ scope: 'user', folder: `users/${groupPersonId}`, path: '' }] : [];
  return [...own, groupPlace(groupId, ''), { scope: 'shared', folder: 'shared', path: '' }];
}

/** The notes of the caller's rooms. Others write them, so they enter a private turn only when it looks for them. */
function roomScopesOf({ rooms = [] }: Caller): Place[] {
  return rooms.map((id) => ({ ...groupPlace(id, ''), scope: `rooms/${id}` }));
}

/** All the scopes that a caller may read. */
export function reachOf(caller: Caller): Place[] {
  return [...scopesOf(caller), ...roomScopesOf(caller)];
}

/** The folders that a listing covers: the one that `uri` names, all rooms, or all there are. */
export function foldersOf(uri: string | undefined, caller: Caller): Place[] {
  if (!uri || uri === 'memory://') return reachOf(caller);
  return /^memory:\/\/rooms\/?$/.test(uri) ? roomScopesOf(caller) : [placeOf(uri, caller)];
}

/** The id of the room, if the note is reached from outside it. */
export function roomOf({ scope }: Place): string | undefined {
  return /^rooms\/(.+)/.exec(scope)?.[1];
}

export function placeOf(uri: string, caller: Caller): Place {
  const [, scope, path = ''] = /^memory:\/\/(user|group|shared|rooms\/[^/]+)(?:\/(.*))?$/s.exec(uri.trim()) ?? [];
  if (!scope) throw new Refusal('A memory URI starts with memory://user/, memory://group/ or memory://shared/.');
  const reach = reachOf(caller);
  const place = reach.find((each) => each.scope === scope.toLowerCase());
  if (!place) {
    const joining = scope.startsWith('rooms/')
      ? " A room's notes open to a person in private once they have written in it."
      : '';
    throw new Refusal(`memory://${scope}/ cannot be reached from here. Use ${reach.map(uriOf).join(', ')}.${joining}`);
  }
  return { ...place, path: checked(segmentsOf(path.toWellFormed().normalize('NFC')).filter(Boolean).join('/')) };
}

/** Like `placeOf`, for a URI that has to name a note. Notes are Markdown files. */
export function noteOf(uri: string, caller: Caller): Place {
  const place = placeOf(uri, caller);
  if (!place.path || uri.trim().endsWith('/'))
    throw new Refusal(`That is a folder. Name a note, such as memory://${place.scope}/notes/car.md.`);
  return place.path.endsWith('.md') ? place : { ...place, path: checked(`${place.path}.md`) };
}

function checked(path: string): string {
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES && path.split('/').every(isNameable)) return path;
  throw new Refusal(
    `No part of a memory path may start with a dot, hold a backslash, an escape or a control character, or pass ${MAX_NAME_BYTES} bytes, nor the whole ${MAX_PATH_BYTES}. Use names like notes/car.md.`,
  );
}

export function uriOf({ scope, path }: Place): string {
  return `memory://${scope}/${path}`;
}
