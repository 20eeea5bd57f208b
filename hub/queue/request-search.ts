// Finds requests. A request is a task together with those that went on from its questions.
import { setImmediate as nextRound } from 'node:timers/promises';
import { z } from 'zod';
import type { Store } from '../store/store.ts';
import type { Task } from './tasks.ts';
import { inAnyCase } from './transcript.ts';

/** The hub does other work after so many tasks are read. */
const TASKS_A_ROUND = 200;

export interface RequestFilter {
  limit: number;
  before?: number;
  groupId?: string;
  kind?: Task['kind'];
  /** Of its last task. */
  state?: Task['state'];
  /** Its last task is one of these. */
  endsWith?: number[];
  fromMs?: number;
  toMs?: number;
  /** A part of what was asked or answered, looked for in these groups only. */
  text?: { containing: string; groupIds: string[] };
}

/** The ids of the requests' first tasks, newest first. It reads on until it has enough, or there are no more. */
export async function findRequests(store: Store, filter: RequestFilter, signal: AbortSignal): Promise<number[]> {
  const roundEnd = `SELECT id FROM tasks WHERE id < ? ORDER BY id DESC LIMIT 1 OFFSET ${TASKS_A_ROUND - 1}`;
  const found: number[] = [];
  for (let before = filter.before ?? Number.MAX_SAFE_INTEGER; ; await nextRound(undefined, { signal })) {
    const oldest = store.number(roundEnd, before) ?? 0;
    found.push(...findFrom(store, oldest, { ...filter, before, limit: filter.limit - found.length }));
    if (oldest === 0 || found.length === filter.limit) return found;
    before = oldest;
  }
}

function findFrom(store: Store, oldestId: number, filter: RequestFilter): number[] {
  const { limit, before, groupId, kind, state, endsWith, fromMs, toMs, text } = filter;
  const sql = `SELECT first.id FROM tasks first
    JOIN tasks last ON last.id = coalesce((SELECT max(id) FROM tasks WHERE origin_id = first.id), first.id)
    WHERE first.id < ?1 AND first.id >= ?11
      AND first.state != 'joined' AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = first.origin_id)
      AND (?2 IS NULL OR first.group_id = ?2) AND (?3 IS NULL OR first.kind = ?3) AND (?4 IS NULL OR last.state = ?4)
      AND (?5 IS NULL OR last.id IN (SELECT value FROM json_each(?5)))
      AND (?6 IS NULL OR first.created_at >= ?6) AND (?7 IS NULL OR first.created_at < ?7)
      AND (?8 IS NULL OR first.group_id IN (SELECT value FROM json_each(?9)) AND (first.prompt GLOB ?8 OR EXISTS (
        SELECT 1 FROM tasks part WHERE (part.id = first.id OR part.origin_id = first.id)
          AND (part.result GLOB ?8 OR EXISTS (SELECT 1 FROM messages WHERE task_id = part.id AND text GLOB ?8))
      )))
    ORDER BY first.id DESC LIMIT ?10`;
  const words = [text && inAnyCase(text.containing), JSON.stringify(text?.groupIds)];
  const values = [before, groupId, kind, state, JSON.stringify(endsWith), fromMs, toMs, ...words, limit, oldestId];
  return store.all(z.object({ id: z.number() }), sql, ...values).map(({ id }) => id);
}
