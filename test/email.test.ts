import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { compose } from '../hub/channels/email/compose.ts';
import { parseMail } from '../hub/mail/headers.ts';
import { receive } from '../hub/channels/email/reception.ts';
import { Threads } from '../hub/channels/email/threads.ts';
import { ANN, DKIM_RECORD, HUB, sign, signed, unsigned } from './support/mail.ts';

const rules = { ownAddresses: [HUB], objection: () => undefined, resolver: async () => [[DKIM_RECORD]] };
const read = async (source: Buffer | Promise<Buffer>, trustedServer?: string): Promise<any> =>
  receive(await source, Date.now(), { ...rules, trustedServer });
const above = async (header: string, source: Promise<Buffer>) => Buffer.from(`${header}\r\n${String(await source)}`);
const text = 'Yes';
const PASS = 'Authentication-Results: mx.example.net; dmarc=pass header.from=example.org';

test.each<[string, () => Promise<Buffer>]>([
  ['own address', () => signed({ text, from: HUB })],
  ['automatic', () => signed({ text, headers: { 'Auto-Submitted': 'auto-replied' } })],
  ['bounce', () => above('Return-Path: <>', signed({ text }))],
  ['list', () => signed({ text, headers: { 'List-Id': '<news.example.org>' } })],
  ['no DKIM signature', () => above(PASS, unsigned({ text }))],
  ['no DKIM signature of example.org', async () => sign(await unsigned({ text }), 'example.com')],
  ['does not hold', async () => Buffer.from(`${String(await signed({ text }))}and more\r\n`)],
  ['signed To or Cc', () => signed({ text, to: 'bob@example.org' })],
  ['not in a signed To', () => above(`Cc: ${HUB}`, signed({ text, to: 'bob@example.org' }))],
  ['two to headers', () => above(`To: ${HUB}`, signed({ text, to: 'bob@example.org' }))],
  ['two days', () => signed({ text, date: new Date(Date.now() - 3 * 86_400_000) })],
])('a mail is refused, with the reason "%s"', async (reason, source) => {
  expect(await read(source())).toMatchObject({ kind: 'refused', reason: expect.stringContaining(reason) });
});

test('a trusted server is believed only in the topmost report, and not in its comments', async () => {
  const kind = async (header: string) => (await read(above(header, unsigned({ text })), 'mx.example.net')).kind;
  expect(await kind(PASS)).toBe('message');
  expect(await kind(`${PASS.replace('pass', 'fail')}\r\n${PASS}`)).toBe('refused');
  expect(await kind(`${PASS.replace(';', '; spf=none (x;')} )`)).toBe('refused');
});

test('a trusted server does not make a signed mail to somebody else a mail to the hub', async () => {
  const report = `${PASS}; dkim=pass header.d=example.org; spf=pass smtp.mailfrom=eve@example.com`;
  const sentOn = await above(`${report}\r\nCc: ${HUB}`, signed({ text, to: 'bob@example.org' }));
  // A provider's footer breaks the signature after the provider has checked it.
  for (const source of [sentOn, Buffer.from(`${String(sentOn)}Scanned\r\n`)])
    expect(await read(source, 'mx.example.net')).toMatchObject({ kind: 'refused' });
});

test('mail whose To is not signed, as from Outlook, names its mend, and passes when it comes straight from its sender', async () => {
  const headerList = 'From:Date:Subject:Message-ID:Content-Type:MIME-Version';
  const report = `${PASS}; spf=pass smtp.mailfrom=${ANN}`;
  const source = await above(report, sign(await unsigned({ text }), 'example.org', { headerList }));
  expect((await read(source)).reason).toContain('EMAIL_TRUSTED_SERVER');
  expect((await read(source, 'mx.example.net')).kind).toBe('message');
});

test('a mail of many empty lines does not hold up the hub', async () => {
  const { message } = await read(signed({ text: `top${'\n'.repeat(500_000)}bottom` }));
  expect(message.text).toMatch(/^top\s+bottom$/);
});

test('an In-Reply-To that is not signed refers to no question', async () => {
  const { message } = await read(above('In-Reply-To: <question@example.net>', signed({ text })));
  expect(message).toMatchObject({ text, replyTo: undefined });
});

test.each([
  'Yes\n\nOn Mon, 1 June 2026 at 10:00, Hubbub <\nhub@example.net> wrote:\n\n> Approve?\n\n-- \nAnn',
  'Yes\n\nBest regards,\nAnn Lee\nHarbour office\n\n________________\nFrom: Hubbub\nSent: Monday\n\nApprove?',
  'Yes\n\nSent from my iPhone\n\n> On 1 June, Hubbub wrote:\n> Approve?',
  'Yes\n\nAnn Lee\nHarbour office\n+00 123\n\nOn Monday, Hubbub wrote:\n> Approve?',
  'Am 1. Juni schrieb Hubbub:\n> Approve?\n\nYes',
])('quotes and signatures are trimmed, and the original is kept: %j', async (body) => {
  const { message } = await read(signed({ text: body, inReplyTo: '<a@example.net>' }));
  expect(message).toMatchObject({ text, original: body });
});

test.each(['> Which day?\nMonday\n> Where?\nHome', 'Buy:\n--\nmilk\neggs'])('nothing is cut from %j', async (body) => {
  expect((await read(signed({ text: body, inReplyTo: '<a@example.net>' }))).message.text).toBe(body);
});

test('HTML-only mail in another character set reads correctly, with its encoded name and subject', async () => {
  const head = `From: =?iso-8859-1?Q?J=F6rg?= <ANN@Example.ORG>\r\nTo: ${HUB}\r\nDate: ${new Date().toUTCString()}`;
  const rest =
    'Subject: =?iso-8859-1?Q?Gr=FC=DFe?=\r\nContent-Type: text/html; charset=iso-8859-1\r\n\r\n<p>Café</p>\r\n';
  const { message } = await read(sign(Buffer.from(`${head}\r\n${rest}`, 'latin1')));
  expect(message).toMatchObject({ account: `email:${ANN}`, name: 'Jörg', text: 'Subject: Grüße\n\nCafé' });
});

test('a forward is read whole and is outside data, inline or attached', async () => {
  const attachments = [
    { contentType: 'message/rfc822', filename: 'a.eml', content: await unsigned({ text: 'Pay up' }) },
  ];
  const inline = 'Look\n\n---------- Forwarded message ---------\nFrom: Bob\nDate: Monday\n\nPay up';
  for (const mail of [
    { text: inline, inReplyTo: '<a@example.org>' },
    { text: 'Look', attachments },
  ]) {
    const { message } = await read(signed(mail));
    expect(message).toMatchObject({ forwarded: true, text: expect.stringMatching(/^Look.*Pay up$/s) });
  }
});

test("nobody's text can add a header", async () => {
  const injected = 'Hi\r\nBcc: eve@example.com';
  const thread = { id: 'a', subject: injected, references: [] };
  const heading = { from: { address: HUB }, to: ANN, messageId: '<a@b>', date: new Date(), resent: false, thread };
  const file = { path: import.meta.filename, name: injected, mime: `text/plain${injected}` };
  expect(String(await compose({ text: 'x', file }, heading))).not.toMatch(/^Bcc:/m);
  expect((await parseMail(await compose({ note: injected }, { ...heading, thread: undefined }))).subject).toBe('Hi');
});

test('a thread is capped at twenty mails a day, and its sender is told once', () => {
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-threads-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const admit = (key: number, atMs = 0) =>
    new Threads(folder).admit(ANN, String(key), { id: 'a', subject: '', references: [] }, atMs);
  const outcomes = Array.from({ length: 22 }, (_, key) => admit(key));
  expect(outcomes.slice(19)).toEqual(['taken', 'first-over-cap', 'over-cap']);
  expect(admit(99, 86_400_001)).toBe('taken');
});
