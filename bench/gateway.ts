// `echo` of server-everything through the hub, with auth, policy and journal. Over stdio it is compared with two plain
// bridges, and over Streamable HTTP with that server alone.
import { join } from 'node:path';
import { inParallel, openSession } from '../test/support/bare-client.ts';
import { cached, run } from '../test/support/install.ts';
import { ON_LOOPBACK, referencePrograms } from '../test/support/reference-servers.ts';
import { until } from '../test/support/until.ts';
import { World } from '../test/support/world.ts';
import { freePort, interleaved, median, startServer, timed, type Row } from './measure.ts';

const PEERS = ['supergateway@4.0.0', 'mcp-proxy@6.7.19'];
/** Every contender keeps getting faster for its first 14,000 calls, while V8 compiles it. */
const TOGETHER = { calls: 2000, rounds: 11, warmUp: 7 };
const ALONE = { calls: 100, rounds: 61, warmUp: 10 };

export async function gateway(): Promise<Row[]> {
  await using opened = new AsyncDisposableStack();
  const peers = await cached('gateways', PEERS, (prefix) =>
    run('npm', ['install', '--prefix', prefix, '--ignore-scripts', ...PEERS]),
  );
  const server = (await referencePrograms())('server-everything');
  const command = `"${process.execPath}" "${server}"`;
  const peer = async (name: string, args: string[]) => {
    const port = await freePort();
    const program = ['--import', ON_LOOPBACK, join(peers, 'node_modules/.bin', name)];
    opened.use(await startServer([...program, '--port', `${port}`, ...args], `http://127.0.0.1:${port}`));
    return openSession(`http://127.0.0.1:${port}/mcp`);
  };
  const httpPort = await freePort();
  const httpUrl = `http://127.0.0.1:${httpPort}/mcp`;
  opened.use(
    await startServer(['--import', ON_LOOPBACK, server, 'streamableHttp'], httpUrl, { env: { PORT: `${httpPort}` } }),
  );
  const world = await World.create({
    harness: 'opencode',
    ownProcess: true,
    env: { MCP_SERVER_EVERYTHING_COMMAND: command, MCP_SERVER_HTTP_URL: httpUrl },
  });
  opened.defer(() => world.close());
  await world.start();
  const tools = ['everything_echo', 'http_echo'];
  for (const tool of tools) await until(async () => !(await world.call(tool, { message: 'up?' })).isError);
  const { token } = (await world.call('admin_token_create', { name: 'bench', tools })).data;
  const overStdio = {
    hub: await openSession(`${world.url}/mcp/everything`, token),
    supergateway: await peer('supergateway', [
      '--stdio',
      command,
      '--outputTransport',
      'streamableHttp',
      '--stateful',
      '--logLevel',
      'none',
    ]),
    'mcp-proxy': await peer('mcp-proxy', ['--host', '127.0.0.1', '--', process.execPath, server]),
  };
  const overHttp = { hub: await openSession(`${world.url}/mcp/http`, token), alone: await openSession(httpUrl) };
  for (const session of [overStdio, overHttp].flatMap(Object.values)) opened.defer(() => session.close());

  const compare = (
    sessions: Record<string, typeof overHttp.hub>,
    { rounds, warmUp }: typeof ALONE,
    round: (echo: () => Promise<void>) => Promise<number>,
  ) => {
    const contenders = Object.entries(sessions).map(([name, session]) => [
      name,
      () => round(() => session.call('echo', { message: 'hello' })),
    ]);
    return interleaved<string>(rounds, Object.fromEntries(contenders), warmUp);
  };
  const callsASecond = async (echo: () => Promise<void>) =>
    (1000 * TOGETHER.calls) / (await timed(() => inParallel(TOGETHER.calls, 16, echo)));
  const { hub: rate, ...rates } = await compare(overStdio, TOGETHER, callsASecond);
  const { hub: latency, ...latencies } = await compare(overStdio, ALONE, async (echo) => {
    const each: number[] = [];
    await inParallel(ALONE.calls, 1, async () => each.push(await timed(echo)));
    return median(each);
  });
  const httpRates = await compare(overHttp, TOGETHER, callsASecond);
  const [quickest, most] = Object.entries(rates).toSorted((a, b) => b[1] - a[1])[0]!;
  const [promptest, least] = Object.entries(latencies).toSorted((a, b) => a[1] - b[1])[0]!;
  return [
    {
      measure: '`tools/call` to a Streamable HTTP server, 16 in flight',
      against: 'that server alone',
      hub: httpRates.hub!,
      other: httpRates.alone!,
      unit: 'calls/s',
      target: { atLeast: 0.6 },
    },
    {
      measure: '`tools/call` to a stdio server, 16 in flight',
      against: quickest,
      hub: rate!,
      other: most,
      unit: 'calls/s',
      target: { atLeast: 1.5 },
    },
    {
      measure: '`tools/call` to a stdio server, median of one in flight',
      against: promptest,
      hub: latency!,
      other: least,
      unit: 'ms',
      target: { atMost: 1 },
    },
  ];
}
