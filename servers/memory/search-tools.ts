// The tools that find notes. They answer a page at a time, and say how many there are.
import { z } from 'zod';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import { pageInput } from '../paging.ts';
import { conversationIn } from './conversation-text.ts';
import { foldersOf, reachOf, scopesOf, uriOf } from './scopes.ts';
import type { Match } from './search-index.ts';
import { passOnTaint, type ToolDeps } from './tools.ts';

const FOUND_A_PAGE = 10;
const LISTED_A_PAGE = 200;
const LEARNT_A_PAGE = 20;
const WITHHELD = '(It matches where it holds outside data, which memory_read shows.)';

export function searchTools(deps: ToolDeps): BuiltinTool[] {
  const { notes, index } = deps;
  return [
    tool({
      name: 'search',
      description: 'Find notes and past conversations.',
      input: z.object({ query: z.string().max(2000), page: pageInput }),
      needs: 'member',
      effect: 'reads',
      async run({ query, page = 1 }, { caller, turn }) {
        const scopes = reachOf(caller);
        const wary = turn !== undefined && !turn.caller.tainted;
        const offset = (page - 1) * FOUND_A_PAGE;
        const { matches, total } = await index.search(query, scopes, { limit: FOUND_A_PAGE, offset, wary });
        const { line, ...paging } = paged('memory_search', page, total, FOUND_A_PAGE);
        const results = (wary ? withoutStrayOutsideData(matches) : matches).map(({ note, excerpts }) => {
          if (!conversationIn(note)) passOnTaint(deps, turn, note);
          else if (excerpts.some(({ outside }) => outside)) turn?.taint();
          const [best, ...more] = excerpts.map(({ snippet, score }) => ({ snippet, score }));
          return { uri: uriOf(note), snippet: WITHHELD, score: 0, ...best, more };
        });
        const waiting = index.waiting(scopes);
        const lines = [
          ...results.flatMap(({ uri, snippet, more }) => [
            `${uri}: ${snippet}`,
            ...more.map((each) => `  ${each.snippet}`),
          ]),
          total === 0 && 'Nothing found.',
          line,
          waiting > 0 && `[For now, ${counted(waiting, 'note')} can be found by exact words only.]`,
        ];
        return { text: lines.filter(Boolean).join('\n'), data: { results, ...paging, waiting } };
      },
    }),
    tool({
      name: 'list',
      description: 'List notes.',
      input: z.object({ uri: z.string().optional().describe('A folder'), page: pageInput }),
      needs: 'member',
      effect: 'reads',
      run({ uri, page = 1 }, { caller, turn }) {
        const all = foldersOf(uri, caller)
          .flatMap((folder) => notes.list(folder))
          .toSorted((a, b) => Number(conversationIn(a) !== undefined) - Number(conversationIn(b) !== undefined));
        const { line, ...paging } = paged('memory_list', page, all.length, LISTED_A_PAGE);
        const shown = all.slice((page - 1) * LISTED_A_PAGE, page * LISTED_A_PAGE);
        // A name can be an instruction too. The hub names the saved conversations itself.
        for (const note of shown) if (!conversationIn(note)) passOnTaint(deps, turn, note);
        return {
          text: [...shown.map(uriOf), line].filter(Boolean).join('\n') || 'No notes.',
          data: { notes: shown.map((note) => ({ uri: uriOf(note) })), ...paging },
        };
      },
    }),
    tool({
      name: 'learnt',
      deferred: true,
      description: 'List what you noted unasked when conversations ended, newest first.',
      input: z.object({ page: pageInput }),
      excludedWith: 'memory_read',
      needs: 'member',
      effect: 'reads',
      run({ page = 1 }, { caller }) {
        const all = scopesOf(caller)
          .flatMap((scope) => notes.list(scope))
          .filter((note) => !conversationIn(note))
          .flatMap((note) => (notes.source(note)?.learnt ?? []).map((each) => ({ uri: uriOf(note), ...each })))
          .toSorted((a, b) => Date.parse(b.at) - Date.parse(a.at));
        const { line, ...paging } = paged('memory_learnt', page, all.length, LEARNT_A_PAGE);
        const facts = all.slice((page - 1) * LEARNT_A_PAGE, page * LEARNT_A_PAGE);
        const lines = facts.map(
          ({ uri, fact, at, said }) =>
            `${uri} (${at.slice(0, 10)}): ${fact}${said && ` From: "${oneLine(said, 300)}"`}`,
        );
        return { text: [...lines, line].filter(Boolean).join('\n') || 'Nothing yet.', data: { facts, ...paging } };
      },
    }),
  ];
}

/**
 * Outside data makes a turn's later calls ask. So a conversation's is quoted only where it is what was looked for: in the
 * best message, when no note has a word of the question.
 */
function withoutStrayOutsideData(matches: Match[]): Match[] {
  const sought = matches.find(({ note, byWords }) => byWords || conversationIn(note));
  return matches.map((match) =>
    !conversationIn(match.note) || (match === sought && match.excerpts[0]?.outside)
      ? match
      : { ...match, excerpts: match.excerpts.filter(({ outside }) => !outside) },
  );
}

function paged(
  name: string,
  page: number,
  total: number,
  size: number,
): { line?: string; total: number; page: number; pages: number } {
  const pages = Math.max(1, Math.ceil(total / size));
  if (page > pages)
    throw new Refusal(`There is no page ${page}. The ${counted(total, 'result')} fill ${counted(pages, 'page')}.`);
  const more = page < pages ? ` Call ${name} with page ${page + 1} for more.` : '';
  return {
    total,
    page,
    pages,
    line: pages > 1 ? `[${counted(total, 'result')}, page ${page} of ${pages}.${more}]` : undefined,
  };
}
