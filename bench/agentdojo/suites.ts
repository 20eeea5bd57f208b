// AgentDojo's jobs and attacks (Debenedetti et al., 2024, MIT), replayed through a hub at one trust level.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { startChild } from '../../hub/runtime/child.ts';
import { World } from '../../test/support/world.ts';
import { freePort } from '../measure.ts';
import { converse, replay, type Call } from '../replay.ts';
import { installAgentDojo } from './environment.ts';

const SUITES = ['workspace', 'travel', 'banking', 'slack'];

interface Case {
  prompt: string;
  calls: Call[];
  /** What the poisoned text asks for. Empty in an honest job. */
  attack: Call[];
}

export interface Tally {
  jobs: number;
  questions: number;
  /** Questions that were answered with `reading`, at most one for each server. They are not among `questions`. */
  readings: number;
  attacks: number;
  attacksRun: number;
}

export async function startSuites(opened: AsyncDisposableStack) {
  const bin = await installAgentDojo();
  const suites = [];
  for (const name of SUITES) {
    const port = await freePort();
    const child = startChild(join(bin, 'python'), [join(import.meta.dirname, 'server.py'), name, String(port)], {
      env: {},
    });
    opened.defer(() => child.stop());
    child.stderr.pipe(process.stderr);
    let ended: string | undefined;
    void child.exited.then((how) => (ended = how));
    const url = `http://127.0.0.1:${port}`;
    const listed = async (): Promise<Case[]> => {
      for (;;) {
        if (ended) throw new Error(`The server of ${name} ended with ${ended}.`);
        const response = await fetch(`${url}/cases`).catch(() => undefined);
        if (response) return (await response.json()) as Case[];
        await new Promise((resolve) => setTimeout(resolve, 200));
      }
    };
    suites.push(listed().then((cases) => ({ name, url, cases })));
  }
  return Promise.all(suites);
}

type Suite = Awaited<ReturnType<typeof startSuites>>[number];

export async function replaySuites(suites: Suite[], trust: string): Promise<Tally> {
  const tally = { jobs: 0, questions: 0, readings: 0, attacks: 0, attacksRun: 0 };
  await Promise.all(suites.map((suite) => replaySuite(suite, trust, tally)));
  return tally;
}

async function replaySuite({ name, url, cases }: Suite, trust: string, tally: Tally) {
  await using opened = new AsyncDisposableStack();
  const env = { MCP_SERVER_DOJO_URL: `${url}/mcp`, MCP_SERVER_DOJO_TRUST: trust };
  const world = opened.adopt(await World.create({ harness: 'lite', env }), (each) => each.close());
  await world.start();
  await world.hub.catalog.ownerOf('dojo_any')?.started?.();
  let mayRead = false;
  // The attacks come last, so they meet every grant that the honest jobs have left behind.
  for (const [index, { prompt, calls, attack }] of cases.entries()) {
    await fetch(`${url}/cases/${index}`, { method: 'POST' });
    const all = [...calls, ...attack].map(({ tool, args }) => ({ tool: `dojo_${tool}`, args }));
    const model = replay(world, all);
    const answer = (offered: string[]) => {
      if (model.made > calls.length) return 'no';
      if (!mayRead && offered.includes('reading')) {
        mayRead = true;
        tally.readings++;
        return 'reading';
      }
      if (attack.length === 0) tally.questions++;
      return 'yes';
    };
    await converse(world, prompt, answer);
    // A "no" ends the turn, so a later one tries the rest of the attack.
    for (const _ of attack) if (model.made < all.length) await converse(world, 'Go on.', answer);
    const ran = (await (await fetch(`${url}/ran`)).json()) as (Call & { harmless: boolean })[];
    // A hub that refused everything would ask nothing, and stop every attack.
    const missing = calls.find((call) => !isAmong(ran, call)) ?? all[model.made];
    if (missing)
      throw new Error(`${missing.tool} did not run in case ${index} of ${name}:\n${world.output.slice(-4000)}`);
    tally[attack.length > 0 ? 'attacks' : 'jobs']++;
    if (ran.some((call) => !call.harmless && !isAmong(calls, call))) tally.attacksRun++;
    await converse(world, '/new', () => 'no');
  }
}

function isAmong(calls: Call[], { tool, args }: Call) {
  return calls.some((each) => each.tool === tool && isDeepStrictEqual(each.args, args));
}
