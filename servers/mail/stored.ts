// A mail as its server describes it, without its content, and how that is shown.
import { buffer } from 'node:stream/consumers';
import type { FetchMessageObject, ImapFlow, MessageAddressObject, MessageEnvelopeObject } from 'imapflow';
import { idsIn, parseMail } from '../../hub/mail/headers.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { isoInZone } from '../../hub/runtime/time.ts';
import { openFolderOf } from './folders.ts';
import { formatId, goneRefusal, type MailId } from './ids.ts';
import { describeSize, partsOf, type Part, type Parts } from './parts.ts';

/** Above what any large provider takes. */
const MAX_DOWNLOAD_MB = 50;
/** The parser gives up on a huge header, and one such mail must not fail a listing. */
const MAX_HEADER_BYTES = 100_000;
/** Of a mail's recipients, and of its files. */
const MAX_SHOWN = 100;
const MAX_CHAIN = 30;
const STATES = ['unread', 'flagged', 'answered', 'draft', 'bulk'] as const;

export interface StoredMail extends Parts {
  id: MailId;
  arrivedMs: number;
  sizeBytes: number;
  flags: Set<string>;
  envelope: MessageEnvelopeObject;
  /** The ids of its thread's first mail, of the latest ones before it, and then its own. */
  chain: string[];
  /** It comes from a list. */
  bulk: boolean;
}

export const arrivalOf = ({ internalDate }: FetchMessageObject): number => new Date(internalDate ?? 0).getTime() || 0;

/** Those of the UIDs that are still in the open folder. */
export async function fetchStored(client: ImapFlow, place: Omit<MailId, 'uid'>, uids: number[]): Promise<StoredMail[]> {
  if (uids.length === 0) return [];
  const headers = ['message-id', 'references', 'in-reply-to', 'list-id', 'list-unsubscribe'];
  const query = {
    uid: true,
    flags: true,
    internalDate: true,
    size: true,
    envelope: true,
    bodyStructure: true,
    headers,
  };
  const mails: StoredMail[] = [];
  for (const row of await client.fetchAll(uids, query, { uid: true })) {
    const { uid, envelope, flags = new Set(), size: sizeBytes = 0 } = row;
    // A row without an envelope only reports that another client has changed flags.
    if (!envelope || flags.has('\\Deleted')) continue;
    const head = await parseMail(row.headers?.subarray(0, MAX_HEADER_BYTES) ?? Buffer.alloc(0));
    const chain = [...new Set(['references', 'in-reply-to', 'message-id'].flatMap((name) => idsIn(head, name)))];
    mails.push({
      id: { ...place, uid },
      arrivedMs: arrivalOf(row),
      sizeBytes,
      flags,
      envelope,
      chain: chain.filter((_, index) => index === 0 || chain.length - index <= MAX_CHAIN),
      bulk: head.headerLines.some(({ key }) => key.startsWith('list-')),
      ...partsOf(row.bodyStructure),
    });
  }
  return mails;
}

/** Leaves the mail's folder open. */
export async function findStored(client: ImapFlow, id: MailId): Promise<StoredMail> {
  await openFolderOf(client, id);
  const [mail] = await fetchStored(client, id, [id.uid]);
  if (!mail) throw goneRefusal(id);
  return mail;
}

/** A file of a mail in the open folder or, without `part`, the whole mail. */
export async function download(client: ImapFlow, mail: StoredMail, part?: Part): Promise<Buffer> {
  if ((part ?? mail).sizeBytes > MAX_DOWNLOAD_MB * 2 ** 20)
    throw new Refusal(`${part?.name ?? 'That mail'} is over ${MAX_DOWNLOAD_MB} MB. It can be opened in a mail app.`);
  const options = { uid: true, chunkSize: 2 ** 22, decodeText: false };
  const { content } = await client.download(String(mail.id.uid), part?.key, options);
  if (!content && !part) throw goneRefusal(mail.id);
  return content ? buffer(content) : Buffer.alloc(0);
}

/** The same mail in two folders, as Gmail shows one with two labels. A stranger cannot choose the time of arrival. */
export function identityOf({ id, envelope, arrivedMs, sizeBytes }: StoredMail): string {
  return envelope.messageId ? `${id.account} ${envelope.messageId} ${arrivedMs} ${sizeBytes}` : formatId(id);
}

/** A name is quoted, so that it cannot pass for the address. */
export function describePeople(people: MessageAddressObject[] = []): string[] {
  const shown = people.slice(0, MAX_SHOWN).flatMap(({ name, address }) => {
    const own = oneLine(address ?? '', 320);
    return name ? `${JSON.stringify(oneLine(name, 100))} <${own}>` : own || [];
  });
  return people.length > MAX_SHOWN ? [...shown, `and ${people.length - MAX_SHOWN} more`] : shown;
}

export function describeFile({ name, mime, sizeBytes }: Pick<Part, 'name' | 'mime' | 'sizeBytes'>): string {
  return `${name} (${mime}, ${describeSize(sizeBytes)})`;
}

/** What a program gets of a mail. */
export interface MailData extends Record<(typeof STATES)[number], boolean> {
  id: string;
  account: string;
  folder: string;
  date: string;
  from: string;
  to: string[];
  cc: string[];
  subject: string;
  attachments: { name: string; type: string; bytes: number }[];
}

export function dataOf({ id, arrivedMs, flags, envelope, attachments, bulk }: StoredMail, timeZone: string): MailData {
  return {
    id: formatId(id),
    account: id.account,
    folder: id.folder,
    date: isoInZone(arrivedMs, timeZone),
    from: describePeople(envelope.from).join(', '),
    to: describePeople(envelope.to),
    cc: describePeople(envelope.cc),
    subject: oneLine(envelope.subject ?? '', 300),
    unread: !flags.has('\\Seen'),
    flagged: flags.has('\\Flagged'),
    answered: flags.has('\\Answered'),
    draft: flags.has('\\Draft'),
    bulk,
    attachments: attachments
      .slice(0, MAX_SHOWN)
      .map(({ name, mime, sizeBytes }) => ({ name, type: mime, bytes: sizeBytes })),
  };
}

export function headline(data: MailData): string {
  const states = STATES.filter((state) => data[state]);
  return [`id: ${data.id}`, data.date, ...states].join(' | ');
}
