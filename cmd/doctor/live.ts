// What a running hub says of itself.
import { z } from 'zod';
import type { Settings } from '../../hub/config/settings.ts';
import { SECOND_MS } from '../../hub/runtime/clock.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { describeError, errorCode } from '../../hub/runtime/errors.ts';
import { formatDuration } from '../../hub/runtime/time.ts';
import { hubUrl, withHub } from '../hub-client.ts';
import { fail, ok, type Finding } from './finding.ts';

const ANSWER_MS = 15 * SECOND_MS;

const health = z.array(
  z.object({ name: z.string(), state: z.enum(['ok', 'starting', 'degraded', 'down']), detail: z.string().optional() }),
);
const overview = z.object({
  uptime_ms: z.number(),
  model: z.string().optional(),
  channels: health,
  agents: health,
  servers: health,
});
export type Live = z.infer<typeof overview>;

interface Answer {
  finding: Finding;
  running: boolean;
  live?: Live;
}

export async function askHub(settings: Settings): Promise<Answer> {
  const answer = await ask(settings);
  if (answer.running || settings.hub.port === 0) return answer;
  // A hub may hold this data folder on another port, and has then left its address there.
  const elsewhere = await ask({ ...settings, hub: { ...settings.hub, port: 0 } });
  if (!elsewhere.live) return answer;
  const text = `${elsewhere.finding.text}, not on port ${settings.hub.port}. Restart it, or set HUB_PORT as it has it.`;
  return { ...elsewhere, finding: fail('hub', text) };
}

async function ask(settings: Settings): Promise<Answer> {
  const url = hubUrl(settings);
  const signal = AbortSignal.timeout(ANSWER_MS);
  const failure = await fetch(`${url}/healthz`, { signal }).then(
    (response) => response.body?.cancel(),
    (error: unknown) => error,
  );
  // With HUB_PORT=0, a stopped hub has no address at all.
  if (url.endsWith(':0') || (failure instanceof Error && errorCode(failure.cause) === 'ECONNREFUSED'))
    return { running: false, finding: ok('hub', 'stopped; "npm start" or "hubbub start" runs it') };
  try {
    const result = await unlessAborted(
      withHub((hub) => hub.demand('status_overview'), settings),
      signal,
    );
    const live = overview.parse(result.structuredContent);
    return { running: true, live, finding: ok('hub', `running at ${url} for ${formatDuration(live.uptime_ms)}`) };
  } catch (error) {
    const why = signal.aborted ? 'no answer' : describeError(error);
    const text = `${url} is taken, but not by a working hub of these settings. Restart what runs there, or change HUB_PORT. (${why})`;
    return { running: true, finding: fail('hub', text) };
  }
}

/** An idle server may have broken since it last ran, so the hub starts it first. */
export function serversAwake(settings: Settings): Promise<Live['servers']> {
  return withHub(async (hub) => {
    await hub.demand('admin_servers', { wake: true });
    return overview.parse((await hub.demand('status_overview')).structuredContent).servers;
  }, settings);
}
