// A warm turn with an instant model, from the message in Telegram to the reply there.
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { createOpencodeClient } from '@opencode-ai/sdk/v2/client';
import { AGENT_NAME, providerId } from '../agent/opencode/config.ts';
import { AnswerTracker } from '../hub/harnesses/opencode/answer.ts';
import { Launcher } from '../hub/harnesses/opencode/launch.ts';
import { ProcessSandbox } from '../hub/sandboxes/process/index.ts';
import { loadSettings } from '../hub/config/settings.ts';
import { createLog } from '../hub/runtime/log.ts';
import { MODEL_KEY } from '../test/fakes/model.ts';
import { greetingBytes } from '../test/support/greeting.ts';
import { until } from '../test/support/until.ts';
import { World } from '../test/support/world.ts';
import { freePort, interleaved, timed, type Row } from './measure.ts';

export async function startInstant(harness: 'opencode' | 'lite', opened: AsyncDisposableStack) {
  const world = opened.adopt(await World.create({ harness, ownProcess: true }), (each) => each.close());
  world.model.script = () => ({ text: 'Hello.' });
  await world.start();
  return world;
}

export async function turnMs({ telegram }: World) {
  // Nobody writes in the millisecond after a reply, while the channel is still confirming the last message.
  await until(() => telegram.pending.length === 0 && telegram.paramsOf('getUpdates').at(-1)?.timeout > 0);
  const replied = Promise.withResolvers<void>();
  telegram.intercept = (method, { text }) => {
    if (method === 'sendMessage') (text === 'Hello.' ? replied.resolve : replied.reject)(text);
  };
  return timed(() => (telegram.write('hello'), replied.promise));
}

/** A second OpenCode with the same contract, tools and prompt as the hub's, and the model's real address. */
async function straightToOpenCode(world: World, opened: AsyncDisposableStack) {
  const [contract, { token }] = ['agent', 'secrets'].map((name) =>
    JSON.parse(readFileSync(join(world.dataDir, `agents/main/${name}.json`), 'utf8')),
  );
  // It has the model's key in place of a token, so its one request for the list of tools needs the token put in.
  const port = await freePort();
  const tools = createServer(({ method, headers }, response) => {
    const options = { method, headers: { ...headers, authorization: `Bearer ${token}` } };
    response.req.pipe(
      request(contract.mcpUrl, options, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
      ).on('error', () => {}),
    );
  }).listen(port, '127.0.0.1');
  opened.defer(() => void tools.close());
  const straight = {
    ...contract,
    mcpUrl: `http://127.0.0.1:${port}`,
    models: [{ ...contract.models[0], url: `${world.model.url}/v1` }],
  };

  const settings = loadSettings({ environment: world.env, cwd: world.folder });
  const sandbox = new ProcessSandbox({ settings, url: world.url });
  const log = createLog(settings.hub.log, settings.secrets, process.stderr);
  const secrets = { token: MODEL_KEY, password: 'x' };
  const running = await new Launcher({ settings, sandbox, log }).launch({
    runtime: 'opencode',
    groupId: 'straight',
    shell: false,
    contract: () => straight,
    secrets,
    signal: new AbortController().signal,
  });
  opened.defer(() => running.stop());

  const client = createOpencodeClient({
    baseUrl: running.url,
    headers: { authorization: `Basic ${btoa('opencode:x')}` },
  });
  const { stream } = await client.event.subscribe({}, { sseMaxRetryAttempts: 1 });
  await stream.next();
  const sessionID = (await client.session.create({ title: 'straight' })).data!.id;
  const prompt = { sessionID, agent: AGENT_NAME, model: { providerID: providerId('local'), modelID: 'test-model' } };
  // What the hub adds to each turn's system prompt follows OpenCode's own part of it.
  const [, system]: string[] = world.model.last.body.messages[0].content.split('</env>\n');
  const parts = [{ type: 'text' as const, text: world.model.last.prompt }];
  return () =>
    timed(async () => {
      const tracker = new AnswerTracker(sessionID);
      await client.session.promptAsync({ ...prompt, system, parts });
      while (tracker.feed((await stream.next()).value!)?.kind !== 'done');
    });
}

export async function warmTurns(): Promise<Row[]> {
  await using opened = new AsyncDisposableStack();
  const [opencode, lite] = [await startInstant('opencode', opened), await startInstant('lite', opened)];
  await turnMs(opencode);
  const straight = await straightToOpenCode(opencode, opened);
  await straight();
  const ms = await interleaved(41, { hub: () => turnMs(opencode), straight, lite: () => turnMs(lite) }, 10);
  return [
    {
      measure: 'warm message to reply',
      against: 'straight to OpenCode',
      hub: ms.hub,
      other: ms.straight,
      unit: 'ms',
      target: { atMost: 1.2 },
    },
    {
      measure: 'warm `lite` turn',
      against: 'a warm OpenCode turn',
      hub: ms.lite,
      other: ms.hub,
      unit: 'ms',
      target: { atMost: 0.33 },
    },
  ];
}

export async function greeting(): Promise<Row[]> {
  const row = async (measure: string, limitKb: number, everything: boolean): Promise<Row> => {
    const world = await World.create({ harness: 'opencode' });
    try {
      return {
        measure,
        against: `${limitKb} kB`,
        hub: (await greetingBytes(world, everything)) / 1000,
        other: limitKb,
        unit: 'kB',
        target: { atMost: 1 },
      };
    } finally {
      await world.close();
    }
  };
  return [
    await row("a greeting's one request to the model", 10, false),
    await row('the same with every built-in on', 14, true),
  ];
}
