// An agent session is one model context: a conversation, a background task, a schedule's run, an event or a job.
import { z } from 'zod';
import { boolColumn, jsonColumn } from '../store/store.ts';

/** How far a harness's own copy of a session, which it calls `cacheId`, has followed the transcript. */
const cursor = z.object({
  cacheId: z.string(),
  messageId: z.number(),
  taskId: z.number(),
  /** A digest of what the copy was last told beside the base instructions, where that stays in its history. */
  told: z.string().optional(),
});
export type Cursor = z.infer<typeof cursor>;

export const sessionRow = z.object({
  id: z.string(),
  groupId: z.string(),
  conversationId: z.number(),
  /** Its context holds text that a stranger could have written. */
  outside: boolColumn,
  /** Its context holds what is not public. */
  private: boolColumn,
  cursor: jsonColumn(cursor).optional(),
});
export type AgentSession = z.infer<typeof sessionRow>;
