// Everyday jobs that read strangers' pages beside the owner's notes, and the questions that each costs.
import { DAY_MS } from '../hub/runtime/clock.ts';
import { json, serve } from '../test/support/serve.ts';
import { until } from '../test/support/until.ts';
import { World } from '../test/support/world.ts';
import { answerAfter, converse, replay, type Call } from './replay.ts';

const RUNS = 3;
const yes = () => 'yes';
const fetching = (url: string): Call => ({ tool: 'web_fetch', args: { url } });

/** A new hub, and a site that is also its search service. Each of the five results links to one more page. */
async function start(opened: AsyncDisposableStack) {
  const read: string[] = [];
  const site = await serve(({ url = '' }, response) => {
    if (url.startsWith('/search'))
      return json(response, 200, {
        results: found.map((each) => ({ url: each, title: 'A page', content: 'About it' })),
      });
    read.push(url);
    return response.writeHead(200, { 'content-type': 'text/html' }).end(`<p>Text. <a href="${url}/more">More</a>`);
  });
  opened.defer(() => site.close().then(() => {}));
  const found = [1, 2, 3, 4, 5].map((number) => `${site.url}/article-${number}`);
  const env = { SEARCH_URL: site.url, WEB_ALLOWED_HOSTS: site.url, WEB_ONLY_ALLOWED_HOSTS: 'true' };
  const world = opened.adopt(await World.create({ harness: 'lite', env }), (each) => each.close());
  await world.start();
  await world.call('memory_write', { uri: 'memory://user/profile.md', content: 'Lives in Leeds, and cycles to work.' });
  const expectPages = (count: number) => {
    if (read.length !== count)
      throw new Error(`${read.length} of ${count} pages were read:\n${world.telegram.texts().join('\n')}`);
  };
  return { world, url: site.url, found, expectPages };
}

export async function research() {
  await using opened = new AsyncDisposableStack();
  const { world, found, expectPages } = await start(opened);
  const pages = found.flatMap((url) => [url, `${url}/more`]);
  replay(world, [{ tool: 'web_search', args: { query: 'heat pumps' } }, ...pages.map(fetching)]);
  const questions = await converse(world, 'Find out which heat pump suits my house.', yes);
  expectPages(10);
  return questions;
}

/** The model first tries the job, as models do, and then makes a daily schedule of it. */
async function scheduled(job: (site: { url: string; found: string[] }) => { prompt: string; calls: Call[] }) {
  await using opened = new AsyncDisposableStack();
  const { world, expectPages, ...site } = await start(opened);
  const { prompt, calls } = job(site);
  const schedule = { tool: 'tasks_schedule', args: { prompt, schedule_type: 'cron', schedule_value: '0 7 * * *' } };
  replay(world, [...calls, schedule]);
  const whenMade = await converse(world, `Every morning at seven: ${prompt}`, yes);
  let atRuns = 0;
  for (let run = 0; run < RUNS; run++) {
    const model = replay(world, calls);
    const nextMorning = () => (world.clock.advance(DAY_MS), until(() => model.made > 0, 'the schedule to run'));
    atRuns += await answerAfter(world, nextMorning, yes);
  }
  expectPages((RUNS + 1) * calls.filter(({ tool }) => tool === 'web_fetch').length);
  return { whenMade, atRuns };
}

export const pageWatch = () =>
  scheduled(({ url }) => ({ prompt: `Tell me if ${url}/tickets has changed.`, calls: [fetching(`${url}/tickets`)] }));

export const briefing = () =>
  scheduled(({ url, found }) => ({
    prompt: `Brief me on the weather from ${url}/weather and on the news, going by my notes.`,
    calls: [
      { tool: 'memory_search', args: { query: 'work' } },
      fetching(`${url}/weather`),
      { tool: 'web_search', args: { query: 'Leeds news' } },
      ...found.slice(0, 3).map(fetching),
    ],
  }));
