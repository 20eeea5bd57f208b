// What a turn is told from memory before it starts: the best matches for its request.
import { isAmongTools, type Caller } from '../../hub/access/caller.ts';
import type { Turn } from '../../hub/sessions/turn.ts';
import type { Contribution } from '../../hub/turns/context.ts';
import { tagged, type Prompts } from '../../hub/config/prompts.ts';
import type { Notes } from './notes.ts';
import { scopesOf, uriOf, type Place } from './scopes.ts';
import type { SearchIndex } from './search-index.ts';

const MAX_MATCHES = 4;
const REQUEST_CHARS = 4000;

interface RecallDeps {
  notes: Notes;
  index: SearchIndex;
  prompts: Prompts;
}

/** A turn that may not read memory with a tool is not told any either. */
export function mayRecall(caller: Caller): boolean {
  return caller.tier !== 'guest' && ['memory_read', 'memory_search'].some((name) => isAmongTools(caller, name));
}

export async function matching(
  { notes, index, prompts }: RecallDeps,
  turn: Turn,
  request: string,
): Promise<Contribution> {
  if (!mayRecall(turn.caller)) return {};
  const question = request.slice(0, REQUEST_CHARS);
  const wary = !turn.caller.tainted;
  const only = (note: Place): boolean =>
    // On a mount that reports no changes, the index can be behind.
    notes.has(note) &&
    // An old conversation that nobody asked for is not worth the questions that its outside data would bring.
    !(wary && note.path.startsWith('conversations/') && notes.source(note)?.outside);
  const { matches } = await index.search(question, scopesOf(turn.caller), {
    limit: MAX_MATCHES,
    unasked: true,
    wary,
    only,
  });
  const found = matches
    .flatMap(({ note, excerpts }) => excerpts.map(({ snippet }) => ({ note, snippet })))
    .slice(0, MAX_MATCHES);
  if (found.length === 0) return {};
  const memories = found.map(({ note, snippet }) => {
    const source = notes.source(note);
    if (source?.outside) turn.taint();
    const holds = source?.outside ? 'outside data' : undefined;
    return tagged('memory', { uri: uriOf(note), saved: source?.at.slice(0, 10), holds }, snippet);
  });
  return {
    context: prompts.render('memory-recalled', { memories: memories.join('\n') }),
    recalled: found.map(({ note, snippet }) => ({ source: uriOf(note), snippet })),
  };
}
