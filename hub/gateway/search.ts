// An agent is not shown deferred tools, nor third-party ones past a budget. It finds them with one tool and calls them
// through another.
import type { CallToolResult, Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { defused } from '../config/prompts.ts';
import { excerpt, parseJson, shorten } from '../runtime/text.ts';
import { unknownArguments } from './builtin.ts';
import type { KnownTools } from '../models/tools.ts';
import type { Catalog, CatalogTool } from './catalog.ts';
import { errorResult, isDeferredFor, type Arguments } from './upstream.ts';

export const SEARCH_TOOL = 'catalog_search';
export const CALL_TOOL = 'catalog_call';

const BUDGET = { tools: 40, chars: 16_000 };
const FOUND = { tools: 12, chars: 16_000, descriptionChars: 8000 };

export function isOverBudget(tools: Tool[]): boolean {
  const told = tools.map(({ name, description, inputSchema }) => [name, description, inputSchema]);
  return tools.length > BUDGET.tools || JSON.stringify(told).length > BUDGET.chars;
}

export function standIns(deferred: CatalogTool[], thirdParty: CatalogTool[]): Tool[] {
  const list = (tools: CatalogTool[], detail: (all: CatalogTool[]) => string | number): string[] =>
    [...Map.groupBy(tools, ({ upstream }) => upstream.name)].map(([name, all]) => `${name} (${detail(all)})`);
  const servers = [
    ...list(deferred, (all) => all.map(({ tool }) => tool.definition.name).join(' ')),
    ...list(thirdParty, (all) => all.length),
  ];
  return [
    {
      name: SEARCH_TOOL,
      description: `Find more tools by keyword or server: ${shorten(servers.join(', '), 1000)}.`,
      inputSchema: { type: 'object', properties: { query: { type: 'string' } }, required: ['query'] },
      annotations: { readOnlyHint: true },
    },
    {
      name: CALL_TOOL,
      description: `Call a tool that ${SEARCH_TOOL} found.`,
      inputSchema: {
        type: 'object',
        properties: { name: { type: 'string' }, arguments: { type: 'object', additionalProperties: true } },
        required: ['name'],
      },
    },
  ];
}

const wrapped = z.object({
  name: z.string(),
  // Some models write an object of unknown shape as a string.
  arguments: z.preprocess(
    (value) => (typeof value === 'string' ? parseJson(value) : (value ?? {})),
    z.record(z.string(), z.unknown()),
  ),
});

/** The call inside a call of `CALL_TOOL`, or what is wrong with it. */
export function unwrap(args: Arguments): { tool: string; args: Arguments } | string {
  const unknown = unknownArguments(args, Object.keys(wrapped.shape));
  if (unknown) return unknown;
  const { data } = wrapped.safeParse({ arguments: {}, ...args });
  return data
    ? { tool: data.name, args: data.arguments }
    : 'Give the tool\'s "name", and its "arguments" as an object.';
}

function wordsOf(text: string): string[] {
  const words =
    text
      .replace(/(?<=\p{Ll})(?=\p{Lu})/gu, ' ')
      .toLowerCase()
      .match(/\p{L}+|\p{N}+/gu) ?? [];
  return words.map((word) => word.replace(/(?<=...)(ing|ed|es|e|s)$/, ''));
}

/** A rare word counts for more than a common one, and a word in a name for more than one in a description. */
export function search(tools: CatalogTool[], args: Arguments): CallToolResult {
  const unknown = unknownArguments(args, ['query']);
  if (unknown) return errorResult(unknown);
  const { query } = args;
  if (typeof query !== 'string' || !query.trim()) return errorResult('Give a "query" of a few keywords.');
  const scored = tools.map(({ name, tool: { definition } }) => ({
    found: {
      name,
      description: excerpt(definition.description ?? '', FOUND.descriptionChars),
      inputSchema: definition.inputSchema,
    },
    inName: new Set(wordsOf(`${name} ${definition.name} ${definition.title ?? ''}`)),
    inText: new Set(wordsOf(definition.description ?? '')),
    score: [name, definition.name].includes(query.trim()) ? 1000 : 0,
  }));
  for (const word of new Set(wordsOf(query.slice(0, 1000)))) {
    const having = scored.filter(({ inName, inText }) => inName.has(word) || inText.has(word));
    for (const each of having)
      each.score += Math.log(1 + scored.length / having.length) * (each.inName.has(word) ? 3 : 1);
  }
  const ranked = scored.filter(({ score }) => score > 0).toSorted((a, b) => b.score - a.score);
  const lines: string[] = [];
  for (const { found } of ranked.slice(0, FOUND.tools)) {
    const line = JSON.stringify(found);
    if (lines.length > 0 && lines.join('').length + line.length > FOUND.chars) break;
    lines.push(shorten(line, 2 * FOUND.chars));
  }
  const head =
    lines.length > 0
      ? `${lines.length} of ${ranked.length} matches. Call one with ${CALL_TOOL}.`
      : "No tool matches. Try other words, or a server's name.";
  const names = ranked.slice(0, lines.length).map(({ found }) => found.name);
  return {
    content: [{ type: 'text', text: defused([head, ...lines].join('\n')) }],
    structuredContent: { tools: names },
  };
}

/** The catalog's tools and the two that stand in for some of them. */
export function knownTools(catalog: Catalog): KnownTools {
  return {
    has: (name) => name === SEARCH_TOOL || name === CALL_TOOL || catalog.find(name) !== undefined,
    isDeferred: (name, caller) => {
      const tool = catalog.find(name)?.tool;
      return tool !== undefined && isDeferredFor(tool, caller);
    },
  };
}
