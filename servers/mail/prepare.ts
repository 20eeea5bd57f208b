// From a call's arguments to a mail: a new one, an answer, a forward, or a draft as it is stored.
import type { ParsedMail } from 'mailparser';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { bodyOf } from '../../hub/mail/body.ts';
import { addressesIn, parseMail } from '../../hub/mail/headers.ts';
import { safeName, typeOf } from '../../hub/queue/files.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import type { Sandbox } from '../../hub/sandboxes/sandbox.ts';
import type { Account, Accounts } from './accounts.ts';
import { folderFor, listFolders } from './folders.ts';
import { mailIdInput, parseId, type MailId } from './ids.ts';
import type { OutgoingMail } from './outgoing.ts';
import { addressesOf, answering, checked, parseAddresses } from './recipients.ts';
import { describePeople, download, findStored, type StoredMail } from './stored.ts';
import { MAX_FILE_BYTES } from '../../hub/runtime/files.ts';

/** What Gmail and Outlook take. */
const MAX_FILES_MB = 25;

const listInput = z
  .preprocess((given) => (typeof given === 'string' ? [given] : given), z.array(z.string().max(5000)).max(100))
  .optional();

export const mailInput = z.object({
  text: z.string().max(100_000).optional().describe('Plain text'),
  to: listInput,
  cc: listInput,
  bcc: listInput,
  subject: z.string().max(500).optional(),
  in_reply_to: mailIdInput.optional().describe("A mail's id. It gives to and subject"),
  reply_all: z.boolean().optional(),
  forward: mailIdInput.optional().describe("A mail's id"),
  attach: listInput.describe('Workspace paths'),
  account: z.string().optional(),
});
type MailInput = z.infer<typeof mailInput>;

export interface PrepareDeps {
  accounts: Accounts;
  sandbox: Sandbox;
}

export interface Prepared {
  account: Account;
  mail: OutgoingMail;
  /** The stored mail that it comes from. */
  origin?: { kind: 'reply' | 'forward' | 'draft'; id: MailId };
  /** Of an answer: the people on the mail that it answers, and the subject that a mail app would give it. */
  expected?: { people: string[]; subject: string };
  /** What the person who approves it might overlook. */
  warning?: string;
  /** What its HTML says, which need not be what its text says. */
  htmlText?: string;
}

export async function prepare(
  { accounts, sandbox }: PrepareDeps,
  input: MailInput,
  caller: Caller,
  signal: AbortSignal | undefined,
): Promise<Prepared> {
  const { text = '', in_reply_to: answered, forward, reply_all: toAll = false } = input;
  if (answered && forward) throw new Refusal('Give in_reply_to or forward, not both.');
  if (toAll && !answered) throw new Refusal('reply_all needs in_reply_to.');
  const written = answered || forward;
  const id = written ? parseId(written) : undefined;
  const account = accounts.pick(caller, input.account || id?.account);
  if (id && account.name !== id.account)
    throw new Refusal(`That mail is in the account ${id.account}, and goes on from there. Leave out "account".`);
  const { stored, whole } = id ? await fetchOriginal(account, id, Boolean(forward), signal) : {};
  const replied = answered ? stored : undefined;
  const usual = replied ? answering(replied.envelope, account.address, toAll) : { to: [], cc: [] };
  const named = parseAddresses(input.to);
  const mail: OutgoingMail = {
    from: account.settings.from,
    ...checked({
      to: named.length > 0 ? named : usual.to,
      cc: [...usual.cc, ...parseAddresses(input.cc)],
      bcc: parseAddresses(input.bcc),
    }),
    subject: oneLine(input.subject || (stored ? subjectAfter(stored, forward ? 'Fwd' : 'Re') : ''), 500),
    text: stored && whole ? `${text}\n\n${await asForward(stored, whole)}` : text,
    files: [...(whole ? filesOf(whole) : []), ...(await workspaceFiles(sandbox, caller, input.attach))],
    references: replied?.chain ?? [],
  };
  if (!mail.text.trim() && mail.files.length === 0) throw new Refusal('The mail is empty. Write its text.');
  if (!mail.subject) throw new Refusal('Give the mail a subject.');
  if (mail.files.reduce((sum, { content }) => sum + content.length, 0) > MAX_FILES_MB * 2 ** 20)
    throw new Refusal(`Its files are over ${MAX_FILES_MB} MB together. Send fewer.`);
  const origin = id && ({ kind: forward ? 'forward' : 'reply', id } as const);
  const warning = replied && named.length === 0 ? replyToWarning(replied) : undefined;
  return { account, mail, origin, warning, expected: replied && expectedOf(replied) };
}

/** A draft is built anew from what its card shows, so no header of it reaches anyone unseen. */
export async function prepareDraft(
  { accounts }: PrepareDeps,
  written: string,
  caller: Caller,
  signal: AbortSignal | undefined,
): Promise<Prepared> {
  const id = parseId(written);
  const account = accounts.pick(caller, id.account);
  const { stored, whole } = await account.imap(signal, async (client) => {
    if (folderFor(await listFolders(client), 'Drafts').path !== id.folder)
      throw new Refusal('That mail is not in Drafts. To pass it on, give it as "forward".');
    const found = await findStored(client, id);
    return { stored: found, whole: await parseMail(await download(client, found)) };
  });
  const [sender] = whole.from?.value ?? [];
  const mail: OutgoingMail = {
    from: sender?.address ? { name: sender.name, address: sender.address } : account.settings.from,
    ...checked({ to: addressesIn(whole.to), cc: addressesIn(whole.cc), bcc: addressesIn(whole.bcc) }),
    subject: oneLine(whole.subject ?? '', 500),
    text: await bodyOf(whole),
    html: whole.html || undefined,
    files: filesOf(whole, { inHtml: true }),
    references: stored.chain.filter((each) => each !== whole.messageId),
  };
  return { account, mail, origin: { kind: 'draft', id }, htmlText: await bodyOf({ html: whole.html }) };
}

function fetchOriginal(
  account: Account,
  id: MailId,
  withContent: boolean,
  signal: AbortSignal | undefined,
): Promise<{ stored: StoredMail; whole?: ParsedMail }> {
  return account.imap(signal, async (client) => {
    const stored = await findStored(client, id);
    return { stored, whole: withContent ? await parseMail(await download(client, stored)) : undefined };
  });
}

function expectedOf(answered: StoredMail): Prepared['expected'] {
  const { from, to, cc } = answered.envelope;
  return {
    people: [from, to, cc].flatMap((people) => addressesOf(people)),
    subject: oneLine(subjectAfter(answered, 'Re'), 500),
  };
}

function replyToWarning({ envelope }: StoredMail): string | undefined {
  const senders = addressesOf(envelope.from);
  return addressesOf(envelope.replyTo).every((address) => senders.includes(address))
    ? undefined
    : `The mail came from ${senders.join(', ')}, and asks for answers at another address.`;
}

function subjectAfter({ envelope }: StoredMail, prefix: 'Re' | 'Fwd'): string {
  const subject = envelope.subject ?? '';
  return subject.toLowerCase().startsWith(`${prefix.toLowerCase()}:`) ? subject : `${prefix}: ${subject}`;
}

async function asForward({ envelope, arrivedMs }: StoredMail, whole: ParsedMail): Promise<string> {
  return [
    '---------- Forwarded message ----------',
    `From: ${describePeople(envelope.from).join(', ')}`,
    `Date: ${new Date(arrivedMs).toUTCString()}`,
    `Subject: ${oneLine(envelope.subject ?? '', 500)}`,
    `To: ${describePeople(envelope.to).join(', ')}`,
    '',
    await bodyOf(whole),
  ].join('\n');
}

function filesOf({ attachments }: ParsedMail, { inHtml = false } = {}): OutgoingMail['files'] {
  return attachments.map(({ filename, contentType: mime, content, related, cid }) => ({
    name: oneLine(filename ?? (mime === 'message/rfc822' ? 'mail.eml' : 'attachment'), 200),
    mime,
    content,
    cid: inHtml && related ? cid : undefined,
  }));
}

async function workspaceFiles(
  { workspaces: files }: Sandbox,
  { groupId }: Caller,
  paths: string[] = [],
): Promise<OutgoingMail['files']> {
  const read: OutgoingMail['files'] = [];
  let room = MAX_FILES_MB * 2 ** 20;
  for (const path of paths) {
    if (!files) throw new Refusal('Agents have no workspace on this hub, so nothing can be attached from one.');
    // Enough is read for the refusal.
    if (room < 0) break;
    const name = safeName(path);
    const content = Buffer.from(await files.read(groupId, path, MAX_FILE_BYTES));
    read.push({ name, mime: await typeOf(name), content });
    room -= content.length;
  }
  return read;
}
