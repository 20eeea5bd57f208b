import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { EmailChannel } from '../../hub/channels/email/index.ts';
import { readSettings } from '../../hub/config/settings.ts';
import { systemClock } from '../../hub/runtime/clock.ts';
import { calling } from '../fakes/model.ts';
import { channelContract } from '../support/channel-contract.ts';
import { debianPackages } from '../support/install.ts';
import { MailServers } from '../support/mail-servers.ts';
import { ANN, signed, unsigned } from '../support/mail.ts';
import { until } from '../support/until.ts';
import { World } from '../support/world.ts';

beforeAll(() => debianPackages('dovecot-imapd'));

const settingsOf = (environment: Record<string, string>) => readSettings({ environment, cwd: '/' });
function channelFor(env: Record<string, string>, changes = {}) {
  const { email, hub, secrets } = settingsOf(env);
  return new EmailChannel({ ...email!, ...changes }, { dataDir: hub.dataDir, secrets, clock: systemClock });
}

channelContract('email', async () => {
  const mail = await MailServers.start();
  return {
    channel: () => channelFor(mail.env),
    account: `email:${ANN}`,
    chat: `email:${ANN}`,
    write: async (text, file) => {
      const attachments = file && [{ filename: file.name, contentType: file.mime, content: Buffer.from(file.bytes) }];
      await mail.deliver(await signed({ text, attachments }));
    },
    received: () =>
      mail.sent.map(({ text = '', attachments: [file] }) => ({
        text,
        file: file && { name: file.filename!, bytes: file.content },
      })),
    goAway: () => mail.stopDovecot(),
    comeBack: () => mail.startDovecot(),
    close: () => mail.close(),
  };
});

interface Preparation {
  idle?: boolean;
  rewrite?: (imapAnswer: string) => string;
  before?: (mail: MailServers) => Promise<void>;
}

async function setUp(env: Record<string, string> = {}, { idle, rewrite, before }: Preparation = {}) {
  const mail = await MailServers.start({ idle });
  const relay = rewrite && { EMAIL_IMAP_ADDR: await mail.imapWith(rewrite) };
  const world = await World.create({
    env: { ...mail.env, ...relay, OWNER: `tg:42,email:${ANN}`, EMAIL_POLL_INTERVAL: '1h', ...env },
  });
  onTestFinished(() => world.close().then(() => mail.close()));
  await before?.(mail);
  await world.start();
  await until(
    () => world.output.includes('Email is connected'),
    () => world.output,
  );
  return { mail, world };
}

test('a talk begun on Telegram goes on in one mail thread, with a file, across a restart of Dovecot', async () => {
  const { mail, world } = await setUp();
  await world.say('My boat is called Tern');
  const attachments = [{ filename: 'log.txt', content: 'wind from the west' }];
  const first = { subject: 'Törn', messageId: '<1@example.org>', replyTo: 'eve@example.com' };
  await mail.deliver(await signed({ ...first, text: 'SAY **Aye**', attachments }));
  const reply = await mail.next();
  expect(reply).toMatchObject({ subject: 'Re: Törn', inReplyTo: first.messageId, recipients: [ANN] });
  expect(reply.html).toContain('<strong>Aye</strong>');
  expect(reply.headers.get('auto-submitted')).toBe('auto-replied');
  expect(world.model.last.everything).toContain('My boat is called Tern');
  expect(world.model.last.everything).toContain('wind from the west');

  await mail.stopDovecot();
  await mail.startDovecot();
  const references = [first.messageId, reply.messageId!];
  const second = { subject: 'Re: Törn', messageId: '<2@example.org>', inReplyTo: reply.messageId, references };
  await mail.deliver(await signed({ ...second, text: 'SAY Again\n\nOn Monday, Hubbub wrote:\n> Aye' }));
  expect(await mail.next()).toMatchObject({ subject: 'Re: Törn', references: [...references, second.messageId] });
});

test('a "Yes" above a quote and a signature approves, and only as a reply to the question', async () => {
  const { mail, world } = await setUp();
  const uri = 'memory://user/notes/car.md';
  await world.call('memory_write', { uri, content: 'blue' });
  await mail.deliver(await signed({ text: calling('memory_delete', { uri }) }));
  const question = await mail.next();
  await mail.deliver(await signed({ subject: 'Lunch', text: 'Yes' }));
  expect((await mail.next()).text).toContain('Which one do you mean');
  const text = 'Yes\n\n-- \nAnn Lee\n\nOn Monday, Hubbub wrote:\n> Approval #1';
  await mail.deliver(await signed({ text, inReplyTo: question.messageId }));
  expect((await mail.next()).text).toContain(`Deleted ${uri}`);
});

test('old mail is not answered at the first start or after UIDVALIDITY changes, and new mail is', async () => {
  const before = async (mail: MailServers) => mail.deliver(await signed({ text: 'SAY old' }));
  const { mail, world } = await setUp({}, { before });
  await mail.deliver(await signed({ text: 'SAY one' }));
  expect((await mail.next()).text?.trim()).toBe('one');
  await world.stop();
  const date = new Date(Date.now() + 2000);
  await mail.deliver(await signed({ text: 'SAY two', date }), date);
  await mail.stopDovecot();
  mail.renumber();
  await mail.startDovecot();
  await world.start();
  await mail.next();
  await world.settled();
  expect(mail.sent.map(({ text }) => text?.trim())).toEqual(['one', 'two']);
});

test.each<[string, (answer: string) => string]>([
  ['names no UIDNEXT', (answer) => answer.replace(/^\* OK \[UIDNEXT.*\r\n/m, '')],
  [
    'reports flags in the middle of a fetch',
    (answer) =>
      answer.replace(/^\* (\d+) FETCH \(.*BODY\[/gm, (row, at) => `* ${at} FETCH (UID ${at} FLAGS ())\r\n${row}`),
  ],
])('new mail is answered, and old mail is not, on a server that %s', async (_, rewrite) => {
  const before = async (mail: MailServers) => mail.deliver(await signed({ text: 'SAY old' }));
  const { mail, world } = await setUp({}, { rewrite, before });
  await mail.deliver(await signed({ text: 'SAY new' }));
  expect((await mail.next()).text?.trim()).toBe('new');
  expect(world.output).not.toContain('was refused');
});

test("a reply waits out Gmail's daily limit, although its code says never", async () => {
  const { mail, world } = await setUp();
  mail.refusal = '5.4.5 Daily user sending limit exceeded.';
  await mail.deliver(await signed({ text: 'SAY later' }));
  await until(() => world.output.includes('sending limit'));
  expect(world.output).toContain('is held up');
  mail.refusal = undefined;
  world.clock.advance(3_600_000);
  expect((await mail.next()).text?.trim()).toBe('later');
});

test('EMAIL_ALLOWED makes a member and bounds both directions, and a refusal shows in status', async () => {
  const { mail, world } = await setUp({ EMAIL_ALLOWED: 'Bob@example.org', EMAIL_POLL_INTERVAL: '1s' }, { idle: false });
  await mail.deliver(await signed({ text: 'SAY owner' }));
  await mail.deliver(await unsigned({ from: 'bob@example.org', text: 'SAY forged' }));
  await mail.deliver(await signed({ from: 'BOB@Example.org', text: 'SAY member' }));
  expect((await mail.next()).text?.trim()).toBe('member');
  expect(world.hub.directory.people.withAccount('email:bob@example.org')?.tier).toBe('member');
  const { text } = await world.call('status_overview');
  expect(text).toContain(`${ANN} is not in EMAIL_ALLOWED`);
  expect(text).toContain('no DKIM signature of example.org');
  await world.call('messaging_send', { text: 'hello', to: `email:${ANN}` });
  await until(() => world.output.includes('No mail is sent there'));
  expect(mail.sent).toHaveLength(1);
});

test('a mail whose key cannot be looked up waits, and is answered when DNS is back', async () => {
  const { mail, world } = await setUp({ EMAIL_POLL_INTERVAL: '1s' });
  mail.dnsFails = true;
  await mail.deliver(await signed({ text: 'SAY patient' }));
  await until(() => world.output.includes('could not be looked up'));
  mail.dnsFails = false;
  expect((await mail.next()).text?.trim()).toBe('patient');
});

test('the check names a wrong password, a missing mailbox and a server without TLS', async () => {
  const mail = await MailServers.start();
  onTestFinished(() => mail.close());
  const { signal } = new AbortController();
  const check = (env = {}) => channelFor({ ...mail.env, ...env }).check(signal);
  expect((await check()).state).toBe('ok');
  expect((await check({ EMAIL_MAILBOX: 'Nowhere' })).detail).toContain('Mend EMAIL_MAILBOX');
  const remote = channelFor(mail.env, { imap: { ...settingsOf(mail.env).email!.imap, loopback: false } });
  expect((await remote.check(signal)).detail).toContain('EMAIL_ALLOW_PLAINTEXT');
  expect((await check({ EMAIL_PASSWORD: 'wrong' })).detail).toMatch(
    /IMAP.*EMAIL_PASSWORD \(Authentication failed.*sent.*EMAIL_PASSWORD/,
  );
});
