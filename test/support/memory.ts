import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Place } from '../fakes/telegram.ts';
import { until } from './until.ts';
import type { World } from './world.ts';

export const CAR = 'memory://user/notes/car.md';
export const FORWARDED = { extra: { forward_origin: { type: 'hidden_user', sender_user_name: 'Sender', date: 1 } } };

export const fileOf = (world: World, path: string) => join(world.dataDir, 'memory', path);

export function byHand(world: World, path: string, content: string) {
  mkdirSync(dirname(fileOf(world, path)), { recursive: true });
  writeFileSync(fileOf(world, path), content);
}

/** The URIs that a search gives. */
export async function found(world: World, query: string): Promise<string[]> {
  return (await world.call('memory_search', { query })).data.results.map(({ uri }: { uri: string }) => uri);
}

/** Resolves when every note has its vectors. */
export function embedded(world: World, timeoutMs?: number) {
  const done = async () => (await world.call('memory_search', { query: 'anything' })).data.waiting === 0;
  return until(done, 'the notes to be embedded', timeoutMs);
}

/** Ends the conversation, and resolves when it is saved. */
export async function closeConversation(world: World, place: Place = {}) {
  await world.say('/new', place);
  await until(() => world.hub.transcript.unsaved().every(({ closedAt }) => closedAt === undefined));
}
