// A first start in a pseudo-terminal, from the first question to a reply in the terminal and on the phone.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { askForChannel } from '../../cmd/setup/channel.ts';
import { Interview } from '../../cmd/setup/interview.ts';
import { MODEL_KEY, NEVER } from '../fakes/model.ts';
import { BOT_TOKEN } from '../fakes/telegram.ts';
import { debianPackages } from '../support/install.ts';
import { MailServers } from '../support/mail-servers.ts';
import { createWorld } from '../support/start.ts';
import { CTRL_C, CTRL_D, ENTER, typist, UP } from '../support/typist.ts';
import { until } from '../support/until.ts';
import { ROOT } from '../support/world.ts';

async function firstStart(harness: 'lite' | 'opencode') {
  await debianPackages('bsdutils');
  const unset = { AI_PROVIDER_URL: '', AI_MODEL: '', AI_API_KEY: '', TELEGRAM_BOT_TOKEN: '', OWNER: '', HUB_TOKEN: '' };
  const world = await createWorld({ harness, env: { ...unset, AGENT_HARNESS: harness === 'lite' ? harness : '' } });
  world.env.TMPDIR = world.folder;
  const env = { ...world.env, TERM: 'xterm', NODE: process.execPath, HUBBUB: join(ROOT, 'cmd/hubbub.js') };
  const command = 'stty cols 120 rows 40; exec "$NODE" "$HUBBUB" start';
  const terminal = spawn('script', ['-qefc', command, '/dev/null'], { cwd: world.folder, env });
  const exited = once(terminal, 'exit');
  onTestFinished(async () => {
    terminal.kill();
    await exited;
  });
  const { after, seen } = typist(terminal.stdin, terminal.stdout);

  await after('Where does your model run?', UP + UP + ENTER);
  await after('Its address', world.model.url + ENTER);
  await after('Paste the API key', MODEL_KEY + ENTER);
  return { world, terminal, exited, after, seen };
}

test('Ctrl-C while a model is tried ends setup with a sentence and a failure, and leaves nothing behind', async () => {
  const { world, terminal, exited, after } = await firstStart('lite');
  world.model.script = () => NEVER;
  await after('Which model?', ENTER);
  await until(() => world.model.requests.length > 0);
  terminal.stdin.write(CTRL_C);
  await after('Setup was left');
  expect(await exited).toEqual([130, null]);
  expect(readdirSync(world.folder).filter((name) => /^hubbub-trial|^\.env$/.test(name))).toEqual([]);
});

test('a model that calls no tools on OpenCode is tried on lite', async () => {
  const { world, after } = await firstStart('opencode');
  world.model.script = ({ body }) =>
    body.tools ? { status: 400, error: 'test-model does not support tools' } : { text: 'ready' };
  await after('Which model?', ENTER);
  await after('with the lite harness?', 'y');
  await after('from your phone?');
  expect(readFileSync(join(world.folder, '.env'), 'utf8')).toContain('AGENT_HARNESS=lite');
});

test('a first start asks, pairs and chats with no log on the screen, and the hub outlives the chat', async () => {
  const { world, terminal, exited, after, seen } = await firstStart('opencode');
  world.model.ollamaContext = 32_768;
  await after('Which model?', ENTER);
  await after('AI_CONTEXT_TOKENS');
  expect(world.model.last.tools).toContain('hub_tasks_list');
  expect(world.model.last.results).toHaveLength(1);
  await after('from your phone?', ENTER);
  await after('Paste the token', BOT_TOKEN + ENTER);
  await after('Is this your time zone?', ENTER);
  await after('search the web?', UP + ENTER);
  await after('Write a message', `Hello${ENTER}`);
  await after('You said: Hello');
  expect(seen()).toMatch(/Dashboard: http:\S+#code=/);
  expect(await world.say(/\/pair \w+/.exec(seen())![0])).toContain('you are the owner');
  expect(seen()).not.toMatch(/\d\d:\d\d:\d\d (system|input|llm)/);

  terminal.stdin.write(CTRL_D);
  await after('keeps running');
  expect(await world.say('From the phone')).toContain('From the phone');
  await after('From the phone', CTRL_C);
  expect(await exited).toEqual([0, null]);
});

test("a mailbox is logged in to, and the owner's address joins their other accounts", async () => {
  await debianPackages('dovecot-imapd');
  const mail = await MailServers.start();
  onTestFinished(async () => {
    await mail.close();
  });
  const { folder: cwd, dataDir } = await createWorld();
  const [input, output] = [new PassThrough(), new PassThrough()];
  const { after } = typist(input, output);
  const values = askForChannel(
    new Interview(
      { environment: { OWNER: 'tg:42', DATA_DIR: dataDir, EMAIL_DNS_SERVER: mail.env.EMAIL_DNS_SERVER }, cwd },
      { input, output },
    ),
  );
  const { EMAIL_USERNAME, EMAIL_PASSWORD, EMAIL_IMAP_ADDR, EMAIL_SMTP_ADDR } = mail.env;
  await after('from your phone?', UP + UP + ENTER);
  await after("The hub's address", EMAIL_USERNAME + ENTER);
  await after('How does it sign in?', ENTER);
  await after('The IMAP server', EMAIL_IMAP_ADDR + ENTER);
  await after('The SMTP server', EMAIL_SMTP_ADDR + ENTER);
  await after('Its password', EMAIL_PASSWORD + ENTER);
  await after('Your own address', `ann@example.org${ENTER}`);
  await after('Email works');
  const OWNER = 'tg:42,email:ann@example.org';
  expect(await values).toEqual({ EMAIL_USERNAME, EMAIL_PASSWORD, EMAIL_IMAP_ADDR, EMAIL_SMTP_ADDR, OWNER });
});
