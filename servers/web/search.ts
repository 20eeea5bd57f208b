// The owner names the search service, so the address rule does not apply to it.
import { z } from 'zod';
import type { RestSearch, WebSettings } from '../../hub/config/web.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { readAnswer } from '../../hub/runtime/fetched.ts';
import { oneLine, parseJson, shorten } from '../../hub/runtime/text.ts';

const MAX_RESULTS = 8;
/** Brave refuses a longer one. */
const BRAVE_QUERY = { words: 50, chars: 400 };

type Service = NonNullable<WebSettings['search']>;
export interface Found {
  title: string;
  url: string;
  snippet: string;
}

const results = z.array(
  z.object({
    url: z.string().nullish(),
    title: z.string().nullish(),
    content: z.string().nullish(),
    description: z.string().nullish(),
  }),
);
type Hit = z.infer<typeof results>[number];

/** `silent` are the engines behind SearXNG that failed, each with its reason. */
const ANSWERS = {
  searxng: z
    .object({ results, unresponsive_engines: z.array(z.array(z.string())).catch([]) })
    .transform((answer) => ({ found: answer.results, silent: answer.unresponsive_engines })),
  brave: z
    .object({ web: z.object({ results }).nullish() })
    .transform(({ web }) => ({ found: web?.results ?? [], silent: [] })),
};

function requestFor(service: RestSearch, query: string): { name: string; url: string; headers: object; mend: string } {
  if (service.kind === 'searxng') {
    // "!!" has SearXNG answer with a redirect to another site, which no address rule would check.
    const q = query.replace(/!{2,}/g, '') || '!';
    return {
      name: 'SearXNG',
      url: `${service.url}/search?${new URLSearchParams({ q, format: 'json' }).toString()}`,
      headers: {},
      mend: 'Check SEARCH_URL, and that its settings.yml lists json under search.formats and has server.limiter off.',
    };
  }
  const q = shorten(query.split(/\s+/, BRAVE_QUERY.words).join(' '), BRAVE_QUERY.chars);
  return {
    name: 'Brave Search',
    url: `${service.url}/res/v1/web/search?${new URLSearchParams({ q, text_decorations: 'false' }).toString()}`,
    headers: { 'x-subscription-token': service.key },
    mend: 'Check BRAVE_API_KEY and its quota.',
  };
}

async function searchRest(service: RestSearch, query: string, signal: AbortSignal): Promise<Hit[]> {
  const { name, url, headers, mend } = requestFor(service, query);
  const response = await fetch(url, { headers: { accept: 'application/json', ...headers }, signal }).catch(
    (error: unknown) => {
      throw new Refusal(`${name} cannot be reached (${describeError(error)}). ${mend}`);
    },
  );
  const answer = ANSWERS[service.kind].safeParse(parseJson(await readAnswer(response))).data;
  if (!response.ok || !answer) throw new Refusal(`${name} gave no results (status ${response.status}). ${mend}`);
  if (answer.found.length === 0 && answer.silent.length > 0) {
    const engines = oneLine(answer.silent.map((engine) => engine.join(': ')).join(', '), 300);
    throw new Refusal(`${name} found nothing, and some of its engines did not answer (${engines}). Try again later.`);
  }
  return answer.found;
}

export async function search(service: Service, query: string, signal: AbortSignal): Promise<Found[]> {
  const hits: Hit[] =
    service.kind === 'searxng' || service.kind === 'brave'
      ? await searchRest(service, query, signal)
      : await (await import('./keyless-search.ts')).searchKeyless(service, query, MAX_RESULTS, signal);
  return hits
    .flatMap(({ url: link, title, content, description }) =>
      link ? { title: oneLine(title ?? '', 200), url: link, snippet: oneLine(content ?? description ?? '', 400) } : [],
    )
    .slice(0, MAX_RESULTS);
}

/** Makes one search, without a running hub. */
export async function checkSearch({ search: service, timeoutMs }: WebSettings): Promise<Health> {
  if (!service) return { name: 'web', state: 'ok', detail: 'no search (run "hubbub setup search" to give agents one)' };
  try {
    await search(service, 'weather', AbortSignal.timeout(timeoutMs));
    return { name: 'web', state: 'ok', detail: 'Search answers.' };
  } catch (error) {
    return { name: 'web', state: 'degraded', detail: describeError(error) };
  }
}
