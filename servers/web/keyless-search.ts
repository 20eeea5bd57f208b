// The search services that need no key. Each is a public MCP server with one tool for it.
import { Client, SdkHttpError, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { KEYLESS_SEARCH, type KeylessSearch } from '../../hub/config/web.ts';
import { boundedFetch } from '../../hub/gateway/third-party/bounds.ts';
import { textOf } from '../../hub/gateway/upstream.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { VERSION } from '../../hub/runtime/package.ts';
import { oneLine, parseJson, shorten } from '../../hub/runtime/text.ts';

const MEND = 'Try again later, or choose another service with "hubbub setup search".';

interface Hit {
  url?: string;
  title?: string | null;
  content?: string;
}

interface Dialect {
  call(query: string, count: number): { name: string; arguments: Record<string, unknown> };
  /** `undefined` if the text is no list of results. */
  hits(text: string): Hit[] | undefined;
}

const parallelAnswer = z.object({
  results: z.array(z.object({ url: z.string(), title: z.string().nullish(), excerpts: z.array(z.string()).nullish() })),
});

const DIALECTS: Record<KeylessSearch['kind'], Dialect> = {
  parallel: {
    call: (query) => ({
      name: 'web_search',
      // A session of its own, so that the id ties no two searches together.
      arguments: { objective: shorten(query, 5000), search_queries: [shorten(query, 200)], session_id: randomUUID() },
    }),
    hits: (text) =>
      parallelAnswer
        .safeParse(parseJson(text))
        .data?.results.map(({ url, title, excerpts }) => ({ url, title, content: excerpts?.join(' ') })),
  },
  exa: {
    call: (query, numResults) => ({ name: 'web_search_exa', arguments: { query, numResults } }),
    hits(text) {
      if (/^No search results/i.test(text)) return [];
      const hits = text.split(/\n+---\n+(?=Title:)/).flatMap((block) => {
        const [, title, url] = /^Title: ?(.*)\n(?:\w[\w ]*:.*\n)*?URL: (\S+)/.exec(block.trimStart()) ?? [];
        return url ? { title, url, content: /^(?:Highlights|Text):(.*)/ms.exec(block)?.[1] } : [];
      });
      return hits.length > 0 ? hits : undefined;
    },
  },
};

export async function searchKeyless(
  { kind, url }: KeylessSearch,
  query: string,
  count: number,
  signal: AbortSignal,
): Promise<Hit[]> {
  const [{ name }, dialect] = [KEYLESS_SEARCH[kind], DIALECTS[kind]];
  const usedUp = new Refusal(`${name}'s free searches are used up for now. ${MEND}`);
  const client = new Client({ name: 'hubbub', version: VERSION }, { versionNegotiation: { mode: 'legacy' } });
  const transport = new StreamableHTTPClientTransport(new URL(url), { fetch: boundedFetch });
  try {
    await unlessAborted(client.connect(transport, { signal }), signal);
    const result = await client.callTool(dialect.call(query, count), { signal });
    const text = textOf(result);
    const hits = result.isError ? undefined : dialect.hits(text);
    if (hits) return hits;
    // Exa can say so in a result that is not marked as an error.
    throw /rate.?limit/i.test(text) ? usedUp : new Refusal(`${name} gave no results (${oneLine(text, 200)}). ${MEND}`);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (error instanceof SdkHttpError && error.status === 429) throw usedUp;
    throw new Refusal(`${name} cannot be reached (${oneLine(describeError(error), 200)}). ${MEND}`);
  } finally {
    await transport.close();
  }
}
