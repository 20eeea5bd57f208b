import { expect, onTestFinished, test } from 'vitest';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../hub/runtime/clock.ts';
import { calling, obey } from './fakes/model.ts';
import { awayFromMidnight } from './support/clock.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import { OWNER_TOKEN, type World } from './support/world.ts';

type Fields = Record<string, string>;
const CAR = 'memory://user/notes/car.md';
const ROOM = { INITIAL_GROUP_JID: 'tg:-100', INITIAL_GROUP_FOLDER: 'family' };

const post = (world: World, path: string, body: object, headers: Fields = {}) =>
  fetch(`${world.url}/api/${path}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', connection: 'close', ...headers },
    body: JSON.stringify(body),
  });
const status = async (world: World, headers: Fields) =>
  (await post(world, 'call', { tool: 'status_overview' }, headers)).status;
const codeOf = async (world: World) => new URL((await world.call('admin_login_link')).text).hash.replace('#code=', '');
const tokenFor = async (world: World, name: string, fields: object): Promise<string> =>
  (await world.call('admin_token_create', { name, ...fields })).data.token;
const scrape = (world: World, token: string) =>
  fetch(`${world.url}/metrics`, { headers: { authorization: `Bearer ${token}` } });

async function signIn(world: World) {
  const response = await post(world, 'login', { token: OWNER_TOKEN });
  const { csrf } = (await response.json()) as { csrf: string };
  return { cookie: response.headers.get('set-cookie')!.split(';')[0]!, 'x-csrf-token': csrf };
}

async function listen(world: World, headers: Fields) {
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const response = await fetch(`${world.url}/api/events`, { headers, signal: stopping.signal });
  const heard = { events: [] as string[], ended: false };
  const read = async () => {
    for await (const text of response.body!.pipeThrough(new TextDecoderStream()))
      heard.events.push(...[...text.matchAll(/event: (\w+)/g)].map(([, event]) => event!));
    heard.ended = true;
  };
  read().catch(() => {});
  await until(() => heard.events.shift());
  return heard;
}

test('the page and its files need no sign-in, and come with a policy that allows nothing inline or from outside', async () => {
  const world = await startWorld();
  const page = await fetch(world.url);
  const policy = page.headers.get('content-security-policy');
  expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(policy).not.toMatch(/unsafe|\*|http|data:/);
  const files = [...(await page.text()).matchAll(/(?:src|href)="([^"]+)"/g)].map(([, file]) => file);
  expect(files).toContain('assets/main.js');
  for (const file of files) {
    const { status: first, headers } = await fetch(`${world.url}/${file}`);
    const again = await fetch(`${world.url}/${file}`, { headers: { 'if-none-match': headers.get('etag')! } });
    expect([first, again.status]).toEqual([200, 304]);
  }
  for (const file of ['..%2findex.ts', 'types.d.ts', 'views'])
    expect((await fetch(`${world.url}/assets/${file}`)).status).toBe(404);
});

test("only the owner's token signs in, and the cookie is HttpOnly, SameSite and not the token", async () => {
  const world = await startWorld({ env: { HUB_PUBLIC_URL: 'https://hub.example.org' } });
  const others = [
    '',
    'wrong',
    await tokenFor(world, 'all', { tools: ['*'] }),
    world.hub.tokens.issueForAgent('main').token,
  ];
  for (const token of others) {
    const refused = await post(world, 'login', { token });
    expect([refused.status, refused.headers.get('set-cookie')]).toEqual([401, null]);
  }
  expect((await post(world, 'login', { token: 7 })).status).toBe(400);
  const cookie = async (headers = {}) =>
    (await post(world, 'login', { token: OWNER_TOKEN }, headers)).headers.get('set-cookie');
  expect(await cookie()).toMatch(/; HttpOnly; SameSite=Strict$/);
  expect(await cookie()).not.toContain(OWNER_TOKEN);
  expect(await cookie({ origin: 'https://hub.example.org' })).toMatch(/; Secure$/);
  expect((await world.call('admin_login_link')).text).toMatch(/^https:\/\/hub.example.org\/#code=/);
});

test('a link works once, and not after ten minutes', async () => {
  const world = await startWorld();
  const { stdout } = await world.cli(['dashboard']);
  const [base, code] = stdout.trim().split('/#code=');
  expect(base).toBe(world.url);
  expect((await post(world, 'login', { code })).status).toBe(200);
  expect((await post(world, 'login', { code })).status).toBe(401);
  const late = await codeOf(world);
  world.clock.advance(10 * MINUTE_MS);
  expect(await (await post(world, 'login', { code: late })).text()).toContain('hubbub dashboard');
});

test("a call needs the cookie, that session's CSRF token, JSON and the hub's own origin", async () => {
  const world = await startWorld();
  const [session, other] = [await signIn(world), await signIn(world)];
  expect(await status(world, { ...session, origin: world.url })).toBe(200);
  expect(await status(world, { 'x-csrf-token': session['x-csrf-token'] })).toBe(401);
  expect(await status(world, { cookie: session.cookie })).toBe(403);
  expect(await status(world, { ...other, cookie: session.cookie })).toBe(403);
  expect(await status(world, { ...session, 'content-type': 'text/plain' })).toBe(415);
  for (const origin of ['https://example.org', world.telegram.url, 'null'])
    expect(await status(world, { ...session, origin })).toBe(403);
  expect((await fetch(`${world.url}/api/events`, { headers: { cookie: session.cookie } })).status).toBe(403);
  for (const path of ['/mcp', '/metrics'])
    expect((await fetch(world.url + path, { headers: session })).status).toBe(401);
});

test("a session outlives a restart, and ends with signing out, a new owner's token or thirty days", async () => {
  const world = await startWorld();
  const [first, second] = [await signIn(world), await signIn(world)];
  world.env.HUB_PORT = new URL(world.url).port;
  await world.restart();
  const heard = await listen(world, first);
  await post(world, 'logout', {}, first);
  expect([await status(world, first), await status(world, second)]).toEqual([401, 200]);
  world.clock.advance(30 * DAY_MS);
  expect(await status(world, second)).toBe(401);
  await until(() => heard.ended);
  const third = await signIn(world);
  world.env.HUB_TOKEN = 'another-owner-token';
  await world.restart();
  expect(await status(world, third)).toBe(401);
});

test("the page's changes are audited and announced, and its routine readings are neither", async () => {
  const world = await startWorld();
  await until(() => world.hub.health().channels.every(({ state }) => state === 'ok'));
  const session = await signIn(world);
  const heard = await listen(world, session);
  const call = (tool: string, args = {}) => post(world, 'call', { tool, args }, session);
  await call('admin_queue');
  await call('admin_story', { task: 9 });
  await call('memory_search', { query: 'car' });
  world.clock.advance(MINUTE_MS);
  expect(await until(() => heard.events[0])).toBe('pulse');
  await call('memory_write', { uri: CAR, content: 'Blue' });
  await until(() => heard.events.includes('changed'));
  const { calls } = (await world.call('admin_audit')).data;
  expect(calls).toMatchObject([{ tool: 'memory_write', by: 'person:owner', state: 'ok' }, { tool: 'memory_search' }]);
});

test("a message's files are bounded and stay out of the audit log, and only main's are given out", async () => {
  const world = await startWorld({ env: { ...ROOM, ...awayFromMidnight() } });
  const session = await signIn(world);
  const say = async (...sizes: number[]) => {
    const files = sizes.map((bytes) => ({ name: 'a.txt', base64: Buffer.alloc(bytes, 'a').toString('base64') }));
    return (await post(world, 'message', { tool: 'admin_say', args: { files } }, session)).json();
  };
  expect(await say(30)).toMatchObject({ text: 'You said: [file: a.txt]' });
  expect(await say(20 * 2 ** 20, 1)).toMatchObject({ isError: true, text: expect.stringContaining('may hold 20 MB') });
  expect(await say()).toMatchObject({ isError: true });
  expect((await post(world, 'message', { tool: 'admin_queue' }, session)).status).toBe(400);
  expect((await post(world, 'message', { tool: 'admin_say', args: { text: 'hi' } })).status).toBe(401);
  expect(JSON.stringify(await world.call('admin_audit'))).not.toContain('YWFh');
  expect((await world.call('admin_activity', { days: 1 })).data.days[0].groups).toMatchObject([{ tool_calls: 1 }]);

  await world.call('messaging_send_file', { name: 'b.txt', content: 'b', to: 'family' });
  expect(world.hub.transcript.findFile('family', 'm3f1')?.name).toBe('b.txt');
  expect((await world.call('admin_file', { id: 'm3f1' })).isError).toBe(true);
  expect((await world.call('admin_file', { id: 'm1f1' })).data.base64).toBe('YWFh'.repeat(10));
});

test('metrics need a token that may use status_overview, and cover what that token may see', async () => {
  const world = await startWorld({ env: ROOM });
  await world.say(calling('memory_list'));
  await world.settled();
  expect((await fetch(`${world.url}/metrics?token=${OWNER_TOKEN}`)).status).toBe(401);
  expect((await scrape(world, world.hub.tokens.issueForAgent('main').token)).status).toBe(401);
  const text = await (await scrape(world, await tokenFor(world, 'scraper', { tools: ['status_overview'] }))).text();
  const input = world.hub.usage.ofTask(1).reduce((sum, call) => sum + call.inputTokens, 0);
  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      'hubbub_healthy{kind="channels",name="telegram"} 1',
      'hubbub_tasks_total{group="main",state="done"} 1',
      'hubbub_task_duration_seconds_bucket{group="main",le="+Inf"} 1',
      'hubbub_model_calls_total{group="main"} 2',
      `hubbub_model_tokens_total{group="main",kind="input"} ${input}`,
      'hubbub_tool_calls_total{group="main"} 2',
    ]),
  );
  expect((await scrape(world, await tokenFor(world, 'notes', { tools: ['memory_*'] }))).status).toBe(403);
  const ofRoom = await scrape(world, await tokenFor(world, 'room', { tools: ['status_*'], group: 'family' }));
  expect(ofRoom.status).toBe(200);
  expect(await ofRoom.text()).not.toContain('main');
});

test('a trace tells the message, memories, model calls, tool calls and reply in order, as harmless text', async () => {
  const world = await startWorld();
  await world.call('memory_write', { uri: CAR, content: 'The car is blue.' });
  await world.call('memory_write', { uri: 'memory://user/profile.md', content: 'Likes tea.' });
  await world.say(`Which colour is the car? \u001b[2J\n${calling('memory_read', { uri: CAR })}\nSAY Blue`);
  await world.settled();
  const { stdout } = await world.cli(['trace', '1']);
  const [heading, ...lines] = stdout.trim().split('\n');
  expect(heading).toContain('Task 1: message in main, by person:owner in tg:42');
  expect(lines.map((line) => line.replace(/^ *\+\S+ +/, '').replace(/ +/g, ' '))).toEqual([
    expect.stringMatching(/^message .*Which colour/),
    'memory memory://user/profile.md: pinned',
    `memory ${CAR}: The car is blue.`,
    expect.stringMatching(/^model \S*test-model: [1-9]\d* tokens in/),
    expect.stringMatching(/^tool memory_read .*car.md"}: ok/),
    expect.stringMatching(/^model /),
    'reply to tg:42, sent: Blue',
    expect.stringMatching(/^done after \d.*, 2 model calls, 1 tool call, [1-9][\d,]* tokens$/),
  ]);
  expect(stdout).not.toContain('\u001b');
  expect(await world.cli(['trace', '7'])).toMatchObject({ code: 1, stderr: expect.stringContaining('no task 7') });
});

test('a trace follows an approval into the next task, and says why a task failed', async () => {
  const world = await startWorld();
  await world.call('memory_write', { uri: CAR, content: 'Blue' });
  await world.say(calling('memory_delete', { uri: CAR }));
  world.model.script = () => ({ text: 'Gone' });
  await world.say('yes');
  const trace = async (task: number) => (await world.call('admin_trace', { task })).text;
  expect(await trace(1)).toContain('#1 memory_delete: yes (person:owner), continued in task 2');
  expect(await trace(2)).toMatch(/asked in task 1\n.*memory_delete .*: ok/);
  world.model.script = () => ({ status: 401, error: 'Bad key' });
  await world.say('hello');
  expect(await trace(3)).toMatch(/failed with 401.*\nfailed after/s);
  world.model.script = obey;
  const { turns, next } = (await world.call('admin_turns', { limit: 2 })).data;
  expect(turns).toMatchObject([{ request: 'hello' }, { request: 'After the answer to #1' }]);
  expect((await world.call('admin_turns', { before: next })).data.turns).toMatchObject([{ id: 1 }]);
});

test("an agent's question is traced as a question, and not as a call that failed", async () => {
  const world = await startWorld();
  await world.say(calling('messaging_ask', { question: 'Which day?' }));
  await expect
    .poll(async () => (await world.call('admin_trace', { task: 1 })).text)
    .toMatch(/messaging_ask .*: ok .*\n.*question +#1 Which day\?: open/);
});

test("activity is cut at the hub's own midnight, and outlives the calls", async () => {
  const world = await startWorld({ env: { TZ: 'Asia/Kathmandu' }, startAt: '2027-03-01T18:10:00Z' });
  await world.say(calling('memory_list'));
  world.clock.advance(HOUR_MS / 6);
  await world.call('memory_list');
  await world.call('memory_list');
  world.hub.store.run('DELETE FROM calls');
  const { days } = (await world.call('admin_activity', { days: 3 })).data;
  expect(days).toMatchObject([
    { day: '2027-02-28', groups: [] },
    { day: '2027-03-01', groups: [{ group: 'main', tool_calls: 1 }] },
    { day: '2027-03-02', groups: [{ group: 'main', tool_calls: 2, tokens: 0 }] },
  ]);
  expect(days[1].groups[0].tokens).toBeGreaterThan(0);
});
