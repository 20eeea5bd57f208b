// Signing in to mail: a real Dovecot that takes passwords, and the tokens of a fake of Microsoft's login.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { checkOptionalServers } from '../../cmd/doctor/checks.ts';
import { askForChannel } from '../../cmd/setup/channel.ts';
import { askAndSave } from '../../cmd/setup/index.ts';
import { Interview } from '../../cmd/setup/interview.ts';
import { findProvider } from '../../cmd/setup/mail-account.ts';
import { askForMail } from '../../cmd/setup/mail.ts';
import { parseEnvFile } from '../../hub/config/env-file.ts';
import { loadSettings } from '../../hub/config/settings.ts';
import { HOUR_MS } from '../../hub/runtime/clock.ts';
import { check } from '../../servers/mail/index.ts';
import { CLIENT_ID, FakeOAuth } from '../fakes/oauth.ts';
import { debianPackages } from '../support/install.ts';
import { MailServers, PASSWORD } from '../support/mail-servers.ts';
import { ANN, HUB, signed } from '../support/mail.ts';
import { createWorld } from '../support/start.ts';
import { DOWN, ENTER, typist, UP } from '../support/typist.ts';
import { until } from '../support/until.ts';
import type { World } from '../support/world.ts';

let oauth: FakeOAuth;
let mail: MailServers;

beforeAll(async () => {
  await debianPackages('dovecot-imapd');
  oauth = await FakeOAuth.start();
  mail = await MailServers.start({ oauth, tls: true });
});
afterAll(() => Promise.all([mail.close(), oauth.close()]));

const worldWithDns = () => createWorld({ env: { EMAIL_DNS_SERVER: mail.env.EMAIL_DNS_SERVER } });

function begin({ env: environment, folder: cwd }: World, step = askForMail) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const done = askAndSave(new Interview({ environment, cwd }, { input, output }), [step]);
  const { after, seen } = typist(input, output);
  const servers = async () => {
    await after('The IMAP server', mail.env.EMAIL_IMAP_ADDR + ENTER);
    await after('The SMTP server', mail.env.EMAIL_SMTP_ADDR + ENTER);
  };
  const byMicrosoft = async () => {
    await after('How does it sign in?', DOWN + ENTER);
    await servers();
    await after('(client) ID', CLIENT_ID + ENTER);
    await after('(tenant) ID', oauth.url + ENTER);
    await after('enter ABCD-EFGH');
  };
  return { after, seen, done, servers, byMicrosoft, file: join(cwd, '.env') };
}

const doctor = async ({ env: environment, folder: cwd }: World, more = {}) => {
  const settings = loadSettings({ environment: { ...environment, ...more }, cwd });
  return (await checkOptionalServers({ settings } as any)).filter(({ area }) => area === 'mail');
};

test('setup saves an account only once it has logged in, and doctor names what breaks later', async () => {
  const world = await worldWithDns();
  const { after, seen, done, servers, file } = begin(world);
  for (const password of ['a-wrong-password', PASSWORD]) {
    await after('Your mail address', ANN + ENTER);
    await after('A short name', `home${ENTER}`);
    await after('How does it sign in?', ENTER);
    await servers();
    expect(existsSync(file)).toBe(false);
    await after('Its password', password + ENTER);
    if (password !== PASSWORD) await after('Try again?', 'y');
  }
  await after('Your name', `Ann O'Lee${ENTER}`);
  await done;
  expect(seen()).toContain('rejected MAIL_HOME_USERNAME or MAIL_HOME_PASSWORD');
  expect(seen()).not.toContain(PASSWORD);
  expect(parseEnvFile(readFileSync(file, 'utf8')).values).toEqual({
    ...mail.account(),
    MAIL_HOME_FROM: `Ann O'Lee <${ANN}>`,
  });

  expect(await doctor(world)).toEqual([{ area: 'mail', level: 'ok', text: `home (${ANN})` }]);
  const [broken] = await doctor(world, { MAIL_HOME_SMTP_ADDR: mail.env.EMAIL_IMAP_ADDR });
  expect(broken).toMatchObject({ level: 'fail', text: expect.stringContaining('Check MAIL_HOME_SMTP_ADDR') });
});

test.for(['STARTTLS', 'TLS'])(
  'over %s, a server on another machine is logged in to only if its certificate holds',
  async (kind) => {
    const { env, folder: cwd } = await worldWithDns();
    const address = kind === 'TLS' ? mail.imapsUrl : mail.env.EMAIL_IMAP_ADDR;
    const environment = { ...env, ...mail.account(), MAIL_HOME_IMAP_ADDR: address, MAIL_HOME_SMTP_ADDR: '' };
    const settings = loadSettings({ environment, cwd });
    expect(await check(settings)).toMatchObject([{ state: 'ok' }]);

    settings.mail.accounts[0]!.imap.loopback = false;
    expect(await check(settings)).toMatchObject([
      { state: 'down', detail: expect.stringMatching(/self-signed.*Check the port and the certificate/) },
    ]);
    const usual = getCACertificates();
    onTestFinished(() => setDefaultCACertificates(usual));
    setDefaultCACertificates([readFileSync(mail.certificateFile, 'utf8')]);
    expect(await check(settings)).toMatchObject([{ state: 'ok' }]);
  },
);

test("a domain's MX record tells its provider", async () => {
  const expected = {
    'smtp.google.com': 'Gmail',
    'in1-smtp.messagingengine.com': 'Fastmail',
    'mx01.mail.icloud.com': 'iCloud',
    'example-org.mail.protection.outlook.com': 'Microsoft 365',
    'mx.notgoogle.com': undefined,
  };
  for (const [mx, name] of Object.entries(expected)) {
    mail.mx = mx;
    expect((await findProvider(ANN, mail.env.EMAIL_DNS_SERVER))?.name).toBe(name);
  }
});

test('a Microsoft account signs in with a code, outlasts its tokens, and says so when its login has ended', async () => {
  oauth.user = ANN;
  const world = await worldWithDns();
  const earlier = Object.entries(mail.account()).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(join(world.folder, '.env'), earlier.join(''));
  const { after, done, byMicrosoft, file } = begin(world);
  await after('Your mail address', ANN + ENTER);
  await byMicrosoft();
  await done;
  expect(oauth.scope).toMatch(/IMAP\.AccessAsUser\.All.*SMTP\.Send offline_access/);
  expect(readFileSync(file, 'utf8')).not.toContain(PASSWORD);

  await world.start();
  world.clock.advance(2 * HOUR_MS);
  expect((await world.call('mail_search')).isError).toBe(false);
  oauth.accessTokens.clear();
  mail.onSent = (source) => mail.store(source, { folder: 'Gesendet' });
  expect((await world.call('mail_send', { to: 'bob@example.com', subject: 'Hi', text: 'Hi' })).text).toContain('Sent');
  expect((await mail.next()).recipients).toEqual(['bob@example.com']);
  mail.onSent = undefined;

  oauth.accessTokens.clear();
  oauth.refreshTokens.clear();
  expect((await world.call('mail_search')).text).toMatch(/login no longer works.*hubbub setup mail/);
});

test('the email channel signs in the same way', async () => {
  oauth.user = HUB;
  const world = await worldWithDns();
  delete world.env.OWNER;
  const { after, done, byMicrosoft } = begin(world, askForChannel);
  await after('from your phone?', UP + UP + ENTER);
  await after("The hub's address", HUB + ENTER);
  await byMicrosoft();
  await after('Your own address', ANN + ENTER);
  await done;
  await world.start();
  await until(() => world.output.includes('Email is connected'));
  await mail.deliver(await signed({ text: 'SAY by token' }));
  expect((await mail.next()).text?.trim()).toBe('by token');
});
