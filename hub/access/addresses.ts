// Web addresses that somebody other than the model has given a group: a person, a schedule, the search service or a
// page. Opening one exactly as it was given carries none of the model's words.
import { hash } from 'node:crypto';
import { DAY_MS, type Clock } from '../runtime/clock.ts';
import { Refusal } from '../runtime/errors.ts';
import { oneLine } from '../runtime/text.ts';
import type { Migration } from '../store/open.ts';
import type { Store } from '../store/store.ts';

/** For each group, the newest are kept. One that is forgotten costs a question. */
const KEPT = { addresses: 50_000, ms: 30 * DAY_MS };

export const addressTables: Migration[] = [
  {
    version: 2,
    sql: `CREATE TABLE given_addresses (
        id INTEGER PRIMARY KEY, group_id TEXT NOT NULL, hash TEXT NOT NULL, echo INTEGER NOT NULL, at INTEGER NOT NULL,
        UNIQUE (group_id, hash)
      ) STRICT;
      CREATE INDEX addresses_of_group ON given_addresses (group_id, id)`,
  },
];

const WITH_SCHEME = /https?:\/\/[^\s<>"`]{1,4000}/gi;
/** As people type one: `example.org/news`. A file's name such as `notes.md` is none. */
const BARE =
  /(?<![\w@/.:=-])(?:[a-z\d-]{1,63}\.){1,6}(?:com|org|net|edu|gov|info|dev|app|blog|news|shop|example|(?!md|js|ts|py|sh|rs)[a-z]{2})(?![\w@-]|\.\w)(?::\d+)?(?:\/[^\s<>"`]{0,4000})?/gi;

/** An http or https address, from one that may lack its scheme. */
export function webAddress(written: string, base?: URL): URL {
  const hasScheme = /^[a-z][a-z\d+.-]*:(?!\d+([/?#]|$))|^\//i.test(written);
  const url = URL.parse(base || hasScheme ? written : `https://${written}`, base?.href);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new Refusal(`"${oneLine(written, 200)}" is not a web address. Only http:// and https:// pages can be opened.`);
}

/** The addresses in a text, without the punctuation and the Markdown around them. */
export function addressesIn(text: string, { bare = false } = {}): URL[] {
  // In `[https://a](https://b)` each is an address of its own.
  const spaced = text.replaceAll('](', '] (');
  const written = [
    ...(spaced.match(WITH_SCHEME) ?? []),
    ...((bare ? spaced.replace(WITH_SCHEME, ' ').match(BARE) : undefined) ?? []).flatMap((each) => [
      `https://${each}`,
      `http://${each}`,
    ]),
  ];
  return written.flatMap((each) => URL.parse(trimmed(each.replace(/\\([()_*[\]])/g, '$1'))) ?? []);
}

/** Up to the first bracket that closes one from before the address, and without a sentence's punctuation. */
function trimmed(address: string): string {
  let depth = 0;
  const closing = address
    .split('')
    .findIndex((char) => (depth += '(['.includes(char) ? 1 : ')]'.includes(char) ? -1 : 0) < 0);
  let end = closing < 0 ? address.length : closing;
  while (/[.,;:!?'*。，）」]/.test(address.charAt(end - 1))) end--;
  return address.slice(0, end);
}

/** What a grant calls a site: its host and port, with or without `www`. */
export function siteOf({ host }: URL): string {
  return host.replace(/^www\.(?=.+\.)/, '');
}

/** The address as its server gets it. */
export function withoutFragment({ href }: URL): URL {
  return new URL(href.replace(/#.*/s, ''));
}

export class Addresses {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  /** `echo` marks addresses on a site that was sent the model's words, which they may repeat. They lead nowhere else. */
  give(groupId: string, urls: URL[], { echo = false } = {}): void {
    if (urls.length === 0) return;
    const hrefs = new Set(urls.slice(0, KEPT.addresses).flatMap((url) => [url.href, withoutFragment(url).href]));
    const sql = `INSERT OR REPLACE INTO given_addresses (group_id, hash, echo, at)
      VALUES (?1, ?2, ?3 AND coalesce((SELECT echo FROM given_addresses WHERE group_id = ?1 AND hash = ?2), 1), ?4)`;
    const oldest = `DELETE FROM given_addresses WHERE group_id = ?1
      AND id <= (SELECT id FROM given_addresses WHERE group_id = ?1 ORDER BY id DESC LIMIT 1 OFFSET ${KEPT.addresses})`;
    this.#store.unflushed(() => {
      for (const href of hrefs) this.#store.run(sql, groupId, digest(href), echo, this.#clock.now());
      this.#store.run(oldest, groupId);
    });
  }

  isGiven(groupId: string, url: URL): boolean {
    return this.#echoOf(groupId, url) !== undefined;
  }

  /** Whether it can hold words of the model's, so that its redirects and links must not be followed to another site. */
  mayHoldOwnWords(groupId: string, url: URL): boolean {
    return this.#echoOf(groupId, url) !== 0;
  }

  #echoOf(groupId: string, { href }: URL): number | undefined {
    const sql = 'SELECT echo FROM given_addresses WHERE group_id = ? AND hash = ? AND at > ?';
    return this.#store.number(sql, groupId, digest(href), this.#clock.now() - KEPT.ms);
  }
}

function digest(href: string): string {
  return hash('sha256', href, 'base64url').slice(0, 22);
}
