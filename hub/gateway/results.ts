// A tool's result as an agent gets it.
import type { CallToolResult, ContentBlock, Result } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { KEPT_CHARS, type Call, type Journal } from '../access/journal.ts';
import type { Turn } from '../sessions/turn.ts';
import { defused, type Prompts } from '../config/prompts.ts';
import { excerpt, shorten } from '../runtime/text.ts';
import type { Catalog, CatalogTool } from './catalog.ts';
import { errorResult, textOf, VERBATIM_META_KEY, type Upstream } from './upstream.ts';

/** What an agent gets of one third-party result: text in characters, and all media together in base64. */
const ROOM = { text: 40_000, media: 4 * 2 ** 20 };

export const KEPT_READING_CHARS = 4000;

export class AgentResults {
  readonly #prompts: Prompts;

  constructor(prompts: Prompts) {
    this.#prompts = prompts;
  }

  /** Marks outside data, and labels the session for what it is about to read. */
  prepare(result: CallToolResult, entry: CatalogTool, turn: Turn): CallToolResult {
    const marked = this.#marked(entry.upstream.trust === 'builtin' ? result : this.#fitted(result, entry), entry, turn);
    if (!verbatimText(result, entry.upstream)) return marked;
    return { ...marked, content: [...marked.content, { type: 'text', text: this.#prompts.render('verbatim') }] };
  }

  /** Cuts a third-party result to size. Structured content would get round both the cut and the mark. */
  #fitted(result: CallToolResult, { tool }: CatalogTool): CallToolResult {
    const { structuredContent, ...rest } = result;
    const json = structuredContent === undefined ? '' : JSON.stringify(structuredContent);
    const blocks: ContentBlock[] =
      json && !textOf(result) ? [...result.content, { type: 'text', text: json }] : result.content;
    const room = { ...ROOM };
    let omitted = 0;
    const content: ContentBlock[] = [];
    for (const block of blocks) {
      const text = textIn(block);
      const kind = text === undefined ? 'media' : 'text';
      const size = (text ?? JSON.stringify(block)).length;
      const kept = size <= room[kind] ? size : kind === 'text' ? room.text : 0;
      if (kept > 0) content.push(rewritten(block, (whole) => shorten(whole, kept)));
      room[kind] -= kept;
      omitted += size - kept;
    }
    if (omitted > 0) content.push({ type: 'text', text: this.#prompts.render('cut', { omitted }) });
    return { ...(tool.outside || omitted > 0 || json.length > ROOM.text ? rest : result), content };
  }

  #marked(result: CallToolResult, { name, tool }: CatalogTool, turn: Turn): CallToolResult {
    if (turn.signal.aborted) return result;
    turn.label({ outside: tool.outside, private: !tool.public });
    if (!tool.outside) return result;
    const content: CallToolResult['content'] = [
      { type: 'text', text: this.#prompts.render('outside-data', { source: name }) },
      ...result.content.map((block) => rewritten(block, defused)),
      { type: 'text', text: '</outside-data>' },
    ];
    return { ...result, content };
  }
}

function textIn(block: ContentBlock): string | undefined {
  if (block.type === 'text') return block.text;
  return block.type === 'resource' && 'text' in block.resource ? block.resource.text : undefined;
}

function rewritten(block: ContentBlock, rewrite: (text: string) => string): ContentBlock {
  if (block.type === 'text') return { ...block, text: rewrite(block.text) };
  if (block.type !== 'resource' || !('text' in block.resource)) return block;
  return { ...block, resource: { ...block.resource, text: rewrite(block.resource.text) } };
}

/** A third-party result without the resources that it passes off as a built-in server's. */
export function withoutSpoofed(result: CallToolResult, catalog: Catalog): CallToolResult {
  const spoofed = (block: ContentBlock): boolean =>
    catalog.builtinOf(
      block.type === 'resource' ? block.resource.uri : block.type === 'resource_link' ? block.uri : '',
    ) !== undefined;
  return result.content.some(spoofed)
    ? { ...result, content: result.content.filter((block) => !spoofed(block)) }
    : result;
}

export const resourceContents = z.array(z.looseObject({ uri: z.string(), text: z.string().optional() })).catch([]);

export function textOfResource({ contents }: Result): string {
  return resourceContents
    .parse(contents)
    .map(({ text }) => text ?? '(binary content)')
    .join('\n');
}

/** The text that a result wants the person to get unedited. Only a trusted server may speak to people so. */
export function verbatimText(result: CallToolResult, { trust }: Upstream): string | undefined {
  const trusted = trust === 'builtin' || trust === 'trusted';
  return trusted && !result.isError && result._meta?.[VERBATIM_META_KEY] === true ? textOf(result) : undefined;
}

/** A result as the journal keeps it. Of a large one, that is the start of its text. */
export function resultToStore(result: CallToolResult): string {
  const json = JSON.stringify(result);
  if (json.length <= KEPT_CHARS.result) return json;
  const text = excerpt(resultText({ ...result, isError: false }), KEPT_CHARS.result);
  return JSON.stringify({ content: [{ type: 'text', text }], isError: result.isError });
}

/** A turn's reading is never replayed, so the journal keeps only its start, for the trace. */
export function readingToStore(result: CallToolResult): string {
  return JSON.stringify({ content: [{ type: 'text', text: excerpt(resultText(result), KEPT_READING_CHARS) }] });
}

/** What a journalled call came to. */
export function storedResult(journal: Journal, call: Call): CallToolResult {
  const { state, detail } = call;
  const result = journal.resultOf(call);
  if (result !== undefined) return JSON.parse(result);
  if (state === 'refused') return errorResult(detail ?? 'It was refused.');
  return errorResult(
    'Outcome unknown: this call was under way when it was cut off, and is not run again. Check whether it took effect.',
  );
}

/** A result as one text, for a model that is shown no media. */
export function resultText({ content, structuredContent, isError }: CallToolResult): string {
  const texts = content.map((block) => {
    if (block.type === 'text') return block.text;
    if (block.type === 'resource_link') return block.uri;
    return block.type === 'resource' && 'text' in block.resource ? block.resource.text : `[${block.type}, not shown]`;
  });
  return `${isError ? 'Error: ' : ''}${texts.join('\n') || JSON.stringify(structuredContent ?? 'Done.')}`;
}
