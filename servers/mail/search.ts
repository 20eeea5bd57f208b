// The server searches. Of its matches, only the newest few are described, so a mailbox's size costs a list of numbers.
import type { ImapFlow, SearchObject } from 'imapflow';
import { z } from 'zod';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { SHORT_HTML_CHARS } from '../../hub/mail/body.ts';
import { DAY_MS, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import { localDay, parseDuration } from '../../hub/runtime/time.ts';
import { readMoment } from '../../hub/schedules/recurrence.ts';
import type { Account, Accounts } from './accounts.ts';
import { examine, folderNamed, listFolders, uidsMatching, type Folder } from './folders.ts';
import { fetchWords } from './parts.ts';
import { parseQuery } from './query.ts';
import { arrivalOf, dataOf, fetchStored, headline, identityOf, type MailData, type StoredMail } from './stored.ts';

/** The times of arrival are fetched for so many matches at once. */
const DATED = 500;
const PREVIEW = { chars: 200, plainBytes: 2000, htmlBytes: SHORT_HTML_CHARS };

interface SearchDeps {
  accounts: Accounts;
  clock: Clock;
  timeZone: string;
}

interface Search {
  criteria: SearchObject;
  /** Unset for all the mail that the owner keeps. */
  folder?: string;
  sinceMs?: number;
  beforeMs?: number;
  nowMs: number;
  limit: number;
}

interface Match {
  uid: number;
  /** When it arrived. */
  ms: number;
}

interface Found {
  hits: { mail: StoredMail; preview: string }[];
  total: number;
}

export function search({ accounts, clock, timeZone }: SearchDeps): BuiltinTool {
  return tool({
    name: 'search',
    description: 'List mail, newest first: the inbox or, with words to find, all folders but Drafts, Trash and Junk.',
    input: z.object({
      query: z.string().max(500).optional().describe('Words, "a phrase", -word, OR, from:, to:, subject:, is:flagged'),
      unread: z.boolean().optional().describe('true: only unread'),
      since: z.string().max(50).optional().describe('A date, a time, or an age such as 2d'),
      before: z.string().max(50).optional(),
      folder: z.string().max(500).optional(),
      account: z.string().optional().describe('Default: all'),
      limit: z.int().min(1).max(100).default(20),
    }),
    needs: 'member',
    effect: 'reads',
    outside: true,
    async run({ query = '', unread, since, before, folder, account, limit }, { caller, signal }) {
      const nowMs = clock.now();
      const { criteria, hasWords } = parseQuery(unread ? `is:unread ${query}` : query);
      const [sinceMs, beforeMs] = [since, before].map((time) => (time ? timeOf(time, nowMs, timeZone) : undefined));
      const wanted = { criteria, folder: folder || (hasWords ? undefined : 'INBOX'), sinceMs, beforeMs, nowMs, limit };
      const searched = account ? [accounts.pick(caller, account)] : accounts.of(caller);
      const failures: string[] = [];
      const tries = searched.map((each) =>
        each
          .imap(signal, (client) => searchAccount(client, each, wanted))
          .catch((error: unknown) => {
            failures.push(`The account ${each.name} was not searched. ${describeError(error)}`);
            return [];
          }),
      );
      const found = (await Promise.all(tries)).flat();
      if (found.length === 0) throw new Refusal(failures.join('\n'));
      const mails = found
        .flatMap(({ hits }) => hits)
        .toSorted((a, b) => b.mail.arrivedMs - a.mail.arrivedMs || b.mail.id.uid - a.mail.id.uid)
        .slice(0, limit)
        .map(({ mail, preview }) => ({ ...dataOf(mail, timeZone), preview }));
      const total = found.reduce((sum, each) => sum + each.total, 0);
      const places = `${wanted.folder ?? 'the folders'} of ${searched.map(({ name, address }) => `${name} (${address})`).join(', ')}`;
      const more = total > mails.length ? ` These are the newest ${mails.length}; "before" gives older ones.` : '';
      const head = [
        `${total > DATED ? 'About ' : ''}${counted(total, 'mail')} found in ${places}.${more}`,
        ...failures,
      ];
      return { text: [head.join('\n'), ...mails.map(entryOf)].join('\n\n'), data: { mails, total, failures } };
    },
  });
}

function timeOf(written: string, nowMs: number, timeZone: string): number {
  const age = parseDuration(written.replace(/ ago$/i, ''));
  if ('ms' in age && !/^\d+$/.test(written)) return nowMs - age.ms;
  const daysBack = ['today', 'yesterday'].indexOf(written.toLowerCase());
  const text = daysBack < 0 ? written.trim() : localDay(nowMs - daysBack * DAY_MS, timeZone);
  try {
    return Date.parse(readMoment(text.includes(':') ? text : `${text} 00:00`, timeZone, nowMs));
  } catch {
    throw new Refusal(`"${written}" is not a time. Write it like 2027-03-01, 2027-03-01 09:00, today or 2d.`);
  }
}

const latestFirst = (a: Match, b: Match): number => b.ms - a.ms || b.uid - a.uid;

function foldersToSearch(folders: Folder[], name: string | undefined): Folder[] {
  if (name) return [folderNamed(folders, name)].filter((folder) => folders.includes(folder));
  // Where one folder shows all mail, the inbox still goes first: only by its id there can a mail be moved out of it.
  const few = folders.some(({ role }) => role === 'All');
  return folders.filter(({ role, discarded }) =>
    few ? role === 'Inbox' || role === 'All' : !discarded && role !== 'Drafts',
  );
}

async function searchAccount(client: ImapFlow, { name: account }: Account, wanted: Search): Promise<Found> {
  const folders = foldersToSearch(await listFolders(client), wanted.folder);
  const matches: (Match & { folder: string })[] = [];
  let total = 0;
  for (const { path: folder, role } of folders) {
    await examine(client, folder);
    const { newest, count } = await newestMatches(client, wanted);
    total = role === 'All' ? count : total + count;
    matches.push(...newest.map((match) => ({ ...match, folder })));
  }
  const overlap = folders.length > 1 && folders.some(({ role }) => role === 'All');
  const newest = overlap ? matches : matches.toSorted(latestFirst).slice(0, wanted.limit);
  const hits: Found['hits'] = [];
  for (const [folder, found] of Map.groupBy(newest, (match) => match.folder)) {
    const place = { account, folder, validity: await examine(client, folder) };
    const known = new Set(overlap ? hits.map(({ mail }) => identityOf(mail)) : []);
    const stored = await fetchStored(
      client,
      place,
      found.map(({ uid }) => uid),
    );
    const own = stored.filter((mail) => !known.has(identityOf(mail)));
    const starts = own.map(({ id, texts }) => ({ uid: id.uid, texts: texts.slice(0, 1) }));
    const words = await fetchWords(
      client,
      starts,
      ({ mime }) => PREVIEW[mime === 'text/html' ? 'htmlBytes' : 'plainBytes'],
    );
    for (const mail of own) hits.push({ mail, preview: previewOf(words.get(mail.id.uid) ?? '') });
  }
  return { hits, total };
}

/** Newsletters start with links, and with blank characters that keep the rest out of a preview. */
function previewOf(words: string): string {
  return oneLine(words.replace(/\[https?:\S*|(?<=^|\s)\p{Default_Ignorable_Code_Point}+/gu, ''), PREVIEW.chars);
}

/** IMAP compares whole days in a zone of the server's choice. So it is asked for a day more, and the times decide here. */
async function newestMatches(client: ImapFlow, wanted: Search): Promise<{ newest: Match[]; count: number }> {
  const { criteria, sinceMs, beforeMs, limit } = wanted;
  const matches = await uidsMatching(client, {
    ...criteria,
    ...(sinceMs !== undefined && { since: new Date(sinceMs - DAY_MS) }),
    ...(beforeMs !== undefined && { before: new Date(beforeMs + DAY_MS) }),
  });
  const dated: Match[] = [];
  let count = matches.length;
  for await (const uids of youngestFirst(client, matches, beforeMs ?? wanted.nowMs)) {
    for (const row of await client.fetchAll(uids, { uid: true, internalDate: true }, { uid: true })) {
      const ms = arrivalOf(row);
      if (ms >= (sinceMs ?? -Infinity) && ms < (beforeMs ?? Infinity)) dated.push({ uid: row.uid, ms });
      else if (row.internalDate) count--;
    }
    if (dated.length >= limit) break;
  }
  return { newest: dated.toSorted(latestFirst).slice(0, limit), count };
}

/** The matches in batches. A UID tells when a mail came into its folder, which after an import says little of its age. */
async function* youngestFirst(client: ImapFlow, matches: number[], endMs: number): AsyncGenerator<number[]> {
  let rest = new Set(matches);
  for (let days = 2; rest.size > 0; days *= 2) {
    const startMs = endMs - days * DAY_MS;
    const young =
      rest.size > DATED && startMs > 0
        ? rest.intersection(new Set(await uidsMatching(client, { since: new Date(startMs) })))
        : rest;
    rest = rest.difference(young);
    const uids = [...young].toSorted((a, b) => a - b);
    while (uids.length > 0) yield uids.splice(-DATED);
  }
}

function entryOf(mail: MailData & { preview: string }): string {
  const { from, to, subject, attachments, preview } = mail;
  const files = oneLine(attachments.map(({ name }) => name).join(', '), 200);
  const lines = [`From: ${oneLine(from, 300)} | To: ${oneLine(to.join(', '), 100)}`, `Subject: ${subject}`];
  return [headline(mail), ...lines, files && `Attachments: ${files}`, preview && `> ${preview}`]
    .filter(Boolean)
    .join('\n');
}
