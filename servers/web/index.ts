import pLimit from 'p-limit';
import { z } from 'zod';
import type { Settings } from '../../hub/config/settings.ts';
import { tool, type BuiltinServer, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { pageInput, pageOf } from '../paging.ts';
import { withinTime } from '../time-limit.ts';
import { search } from './search.ts';

interface WebDeps {
  settings: Settings;
  clock: Clock;
}

export function webServer(deps: WebDeps): BuiltinServer {
  const { settings, clock } = deps;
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
      async run({ query }, context) {
        try {
          const limit = { what: 'The search', timeoutMs, clock, signal: context.signal };
          const results = await withinTime(limit, (signal) => search(service, query, signal));
          health = { name: 'web', state: 'ok' };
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

function fetchTool({ settings: { web }, clock }: WebDeps): BuiltinTool {
  // Each page is converted in a worker with a large heap, and guests can ask for pages.
  const converting = pLimit(2);
  async function read(written: string, guest: boolean, signal: AbortSignal) {
    const { AddressRule, webAddress } = await import('../../hub/sandboxes/address-rule.ts');
    const { download } = await import('./download.ts');
    const { toMarkdown } = await import('./markdown.ts');
    const start = webAddress(written);
    try {
      const { url, text, isHtml, truncated } = await download(start, { rule: new AddressRule(web), guest, signal });
      const { title, markdown } = isHtml
        ? await converting(() => toMarkdown(text, url, signal))
        : { title: '', markdown: text };
      return { url, title: oneLine(title, 200), markdown, truncated };
    } catch (error) {
      if (error instanceof Refusal) throw error;
      throw new Refusal(`${start.href} could not be read (${describeError(error)}). Check the address, or try later.`);
    }
  }
  return tool({
    name: 'fetch',
    description: 'Read a web page as Markdown.',
    input: z.object({ url: z.string().trim(), page: pageInput }),
    needs: 'guest',
    effect: 'reads',
    outside: true,
    async run(input, context) {
      const limit = { what: 'The page', timeoutMs: web.timeoutMs, clock, signal: context.signal };
      const guest = context.caller.tier === 'guest';
      const { markdown, ...facts } = await withinTime(limit, (signal) => read(input.url, guest, signal));
      const { text, data } = pageOf(markdown, 'web_fetch', input.page);
      const head = [facts.title, facts.url, facts.truncated && 'It is too large: only its first 5 MiB were read.'];
      const body = text.trim() || 'The page has no text. It may need JavaScript, which only the browser runs.';
      return { text: `${head.filter(Boolean).join('\n')}\n\n${body}`, data: { ...facts, ...data } };
    },
  });
}
