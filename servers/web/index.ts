import { unescape } from 'node:querystring';
import pLimit from 'p-limit';
import { z } from 'zod';
import { addressesIn, siteOf, webAddress, withoutFragment, type Addresses } from '../../hub/access/addresses.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { DocumentReader } from '../../hub/documents/reader.ts';
import { tool, type BuiltinServer, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { pageInput, pageOf } from '../paging.ts';
import { withinTime } from '../time-limit.ts';
import { effectOfOpening, siteToStayOn } from '../web-address.ts';
import type { RequestOptions } from '../web-request.ts';
import { search } from './search.ts';

interface WebDeps {
  settings: Settings;
  addresses: Addresses;
  documents: DocumentReader;
  clock: Clock;
}

export function webServer(deps: WebDeps): BuiltinServer {
  const { settings, addresses, clock } = deps;
  const { search: service, timeoutMs } = settings.web;
  let health: Health = { name: 'web', state: 'ok' };
  const searchTool =
    service &&
    tool({
      name: 'search',
      description: 'Search the web.',
      input: z.object({ query: z.string().trim().min(1) }),
      needs: 'guest',
      effect: 'reads',
      outside: true,
      public: true,
      async run({ query }, context) {
        try {
          const limit = { what: 'The search', timeoutMs, clock, signal: context.signal };
          const results = await withinTime(limit, (signal) => search(service, query, signal));
          health = { name: 'web', state: 'ok' };
          // Some engines answer a query that holds an address with that very address.

          const found = results.flatMap(({ url }) => URL.parse(url) ?? []).filter((url) => !spells(query, url));
          if (context.caller.via === 'agent') addresses.give(context.caller.groupId, found);
          const text = results.map(({ title, url, snippet }) => `${title}\n${url}\n${snippet}`).join('\n\n');
          return { text: text || 'Nothing was found. Try other words.', data: { results } };
        } catch (error) {
          if (!context.signal.aborted) health = { name: 'web', state: 'degraded', detail: describeError(error) };
          throw error;
        }
      },
    });
  return {
    name: 'web',
    tools: searchTool ? [fetchTool(deps), searchTool] : [fetchTool(deps)],
    offeredTo: () => settings.agents.network !== 'none',
    health: () => health,
  };
}

/** Whether the query holds the address's site and all the words of its path and parameters. */
function spells(query: string, url: URL): boolean {
  const words =
    unescape(`${siteOf(url)}${url.pathname}${url.search}`)
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  const written = unescape(query).toLowerCase();
  return written.includes(url.hostname.replace(/^www\./, '')) && words.every((word) => written.includes(word));
}

function fetchTool({ settings: { web }, addresses, documents, clock }: WebDeps): BuiltinTool {
  // Each page is converted in a worker with a large heap, and guests can ask for pages.
  const converting = pLimit(2);
  const whenRoom = pLimit(2);
  async function read(start: URL, limits: Pick<RequestOptions, 'guest' | 'stayOn' | 'signal'>) {
    const { AddressRule } = await import('../../hub/sandboxes/address-rule.ts');
    const { download } = await import('./download.ts');
    const { toMarkdown } = await import('./markdown.ts');
    const { signal } = limits;
    try {
      const rule = new AddressRule(web);
      const got = await download(start, { rule, whenRoom, ...limits });
      // A link to a document is often all that keeps it from the public.
      if ('document' in got) return { ...got, title: '', truncated: false, isPrivate: true };
      const { url, text, isHtml, truncated } = got;
      const { title, markdown } = isHtml
        ? await converting(() => toMarkdown(text, url, signal))
        : { title: '', markdown: text };
      return { url, title: oneLine(title, 200), markdown, truncated, isPrivate: rule.admittedPrivate };
    } catch (error) {
      if (error instanceof Refusal) throw error;
      throw new Refusal(`${start.href} could not be read (${describeError(error)}). Check the address, or try later.`);
    }
  }
  return tool({
    name: 'fetch',
    description: 'Read a web page, PDF or Office file.',
    input: z.object({ url: z.string().trim(), page: pageInput }),
    needs: 'guest',
    effect: 'reads',
    outside: true,
    public: true,
    assess(input, caller) {
      const url = withoutFragment(webAddress(input.url));
      const effect = effectOfOpening(url, caller, addresses);
      return { summary: `Open a page on ${url.host}`, target: url.href, effects: [effect] };
    },
    async run(input, context) {
      const { caller } = context;
      const start = withoutFragment(webAddress(input.url));
      const stayOn = siteToStayOn(start, caller, addresses);
      const limit = { what: 'The page', timeoutMs: web.timeoutMs, clock, signal: context.signal };
      const guest = caller.tier === 'guest';
      const got = await withinTime(limit, (signal) => read(start, { guest, stayOn, signal }));
      const facts = { url: got.url, title: got.title, truncated: got.truncated };
      context.turn?.label({ private: got.isPrivate });
      const markdown = 'document' in got ? await documents.text(got.document, got.url, context.signal) : got.markdown;
      const { text, data } = pageOf(markdown, 'web_fetch', input.page);
      const links = [start, ...addressesIn(`${facts.url} ${text}`)].filter((url) => !stayOn || siteOf(url) === stayOn);
      if (caller.via === 'agent') addresses.give(caller.groupId, links, { echo: stayOn !== undefined });
      const head = [facts.title, facts.url, facts.truncated && 'It is too large: only its first 5 MiB were read.'];
      const body = text.trim() || 'The page has no text. It may need JavaScript, which only the browser runs.';
      return { text: `${head.filter(Boolean).join('\n')}\n\n${body}`, data: { ...facts, ...data } };
    },
  });
}
