// The other mails of a thread, found by the ids that their headers name.
import type { ImapFlow, SearchObject } from 'imapflow';
import { withoutQuote } from '../../hub/mail/trimming.ts';
import { examine, listFolders, uidsMatching } from './folders.ts';
import { fetchWords } from './parts.ts';
import { fetchStored, identityOf, type StoredMail } from './stored.ts';

export const MAX_THREAD_MAILS = 30;
const TEXT_BYTES = 100_000;

export interface Thread {
  /** Oldest first, each without the mails that it quotes. */
  others: { mail: StoredMail; text: string }[];
  /** There are older ones. */
  cut: boolean;
}

/** Looks in the mail's own folder, the inbox, Sent, Drafts and the archive. */
export async function threadOf(client: ImapFlow, mail: StoredMail): Promise<Thread> {
  const [root] = mail.chain;
  if (!root) return { others: [], cut: false };
  const or: SearchObject[] = [
    ...[...new Set([root, ...mail.chain.slice(-MAX_THREAD_MAILS)])].map((id) => ({ header: { 'message-id': id } })),
    { header: { references: root } },
    { header: { 'in-reply-to': mail.chain.at(-1) ?? root } },
  ];
  const folders = (await listFolders(client)).filter(
    ({ path, role, discarded }) => path === mail.id.folder || (role && !discarded),
  );
  const seen = new Set([identityOf(mail)]);
  const others: Thread['others'] = [];
  let cut = false;
  for (const { path: folder } of folders.toSorted((a, b) => Number(a.role === 'All') - Number(b.role === 'All'))) {
    const validity = await examine(client, folder);
    const uids = await uidsMatching(client, { or });
    cut ||= uids.length > MAX_THREAD_MAILS + 1;
    const found = await fetchStored(client, { ...mail.id, folder, validity }, uids.slice(-MAX_THREAD_MAILS - 1));
    const fresh = found.filter((each) => !seen.has(identityOf(each)));
    const wanted = fresh.map(({ id, texts }) => ({ uid: id.uid, texts }));
    const words = await fetchWords(client, wanted, () => TEXT_BYTES);
    for (const each of fresh) {
      seen.add(identityOf(each));
      const whole = words.get(each.id.uid) ?? '';
      // What a first mail quotes is a forward, and is nowhere else in the thread.
      const own = each.chain.length > 1 ? withoutQuote(whole, each.envelope.from?.[0]?.name ?? '') : whole;
      others.push({ mail: each, text: own || whole });
    }
  }
  others.sort((a, b) => a.mail.arrivedMs - b.mail.arrivedMs);
  return { others: others.slice(-MAX_THREAD_MAILS), cut: cut || others.length > MAX_THREAD_MAILS };
}
