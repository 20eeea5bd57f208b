// The other mails of a thread: those that the ids in their headers tie to a mail.
import type { ImapFlow, SearchObject } from 'imapflow';
import { withoutQuote } from '../../hub/mail/trimming.ts';
import { DAY_MS } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import { examine, listFolders, uidsMatching } from './folders.ts';
import { fetchWords } from './parts.ts';
import { fetchStored, identityOf, type StoredMail } from './stored.ts';

const MAX_MAILS = 30;
/** From each search in each folder. */
const MAX_CANDIDATES = 60;
const TEXT_BYTES = 100_000;

export interface Thread {
  /** Oldest first, each without the mails that it quotes. */
  others: { mail: StoredMail; text: string }[];
  /** What is missing from it. */
  gap?: string;
}

/** A thread that cannot be found does not keep its mail from being read. */
export async function threadOf(client: ImapFlow, mail: StoredMail): Promise<Thread> {
  try {
    const all = tiedTo(mail, await candidatesFor(client, mail)).toSorted(byArrival);
    const others: Thread['others'] = [];
    for (const [folder, mails] of Map.groupBy(all.slice(-MAX_MAILS), ({ id }) => id.folder)) {
      await examine(client, folder);
      const wanted = mails.map(({ id, texts }) => ({ uid: id.uid, texts }));
      const words = await fetchWords(client, wanted, () => TEXT_BYTES);
      others.push(...mails.map((each) => ({ mail: each, text: ownWords(each, words.get(each.id.uid) ?? '') })));
    }
    const gap =
      all.length > MAX_MAILS ? `The thread is longer: these are its newest ${MAX_MAILS} other mails.` : undefined;
    return { others: others.toSorted((a, b) => byArrival(a.mail, b.mail)), gap };
  } catch (error) {
    return { others: [], gap: `The rest of its thread could not be fetched: ${describeError(error)}.` };
  }
}

const byArrival = (a: StoredMail, b: StoredMail): number => a.arrivedMs - b.arrivedMs;

/** Looks in the mail's own folder, the inbox, Sent, Drafts and the archive. */
async function candidatesFor(client: ImapFlow, mail: StoredMail): Promise<StoredMail[]> {
  const [root] = mail.chain;
  if (!root) return [];
  const byId: SearchObject[] = [
    ...mail.chain.map((id) => ({ header: { 'message-id': id } })),
    { header: { references: root } },
    { header: { 'in-reply-to': mail.chain.at(-1) ?? root } },
  ];
  // Gmail and Outlook do not search References, so later mails are also looked for by the subject's plain start.
  const subject = /[\w ,.'-]{3,60}/.exec(mail.envelope.subject?.replace(/^(\w{2,3}:\s*)+/, '') ?? '')?.[0].trim();
  const since = new Date(mail.arrivedMs - DAY_MS);
  const folders = (await listFolders(client)).filter(
    ({ path, role, discarded }) => path === mail.id.folder || (role && !discarded),
  );
  const found = new Map([[identityOf(mail), mail]]);
  for (const { path: folder } of folders.toSorted((a, b) => Number(a.role === 'All') - Number(b.role === 'All'))) {
    const place = { ...mail.id, folder, validity: await examine(client, folder) };
    const named = (await uidsMatching(client, { or: byId })).slice(-MAX_CANDIDATES);
    const alike = subject ? (await uidsMatching(client, { subject, since })).slice(0, MAX_CANDIDATES) : [];
    for (const each of await fetchStored(client, place, [...new Set([...named, ...alike])]))
      if (!found.has(identityOf(each))) found.set(identityOf(each), each);
  }
  return [...found.values()].slice(1);
}

/** The candidates that share an id with the mail, or with another that does. */
function tiedTo(mail: StoredMail, candidates: StoredMail[]): StoredMail[] {
  const tied = [mail];
  const rest = new Set(candidates);
  for (const { chain } of tied) {
    const ids = new Set(chain);
    for (const each of rest) if (each.chain.some((id) => ids.has(id)) && rest.delete(each)) tied.push(each);
  }
  return tied.slice(1);
}

/** What a first mail quotes is a forward, and is nowhere else in the thread. */
function ownWords({ chain, envelope }: StoredMail, whole: string): string {
  return (chain.length > 1 && withoutQuote(whole, envelope.from?.[0]?.name ?? '')) || whole;
}
