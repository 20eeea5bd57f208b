// One CALENDAR_<NAME>: what its address turns out to be, its calendars, and their objects.
import { hash } from 'node:crypto';
import { unescape } from 'node:querystring';
import type { CalendarAccountSettings } from '../../hub/config/calendar.ts';
import { DAY_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { LoginDeps } from '../../hub/runtime/oauth/login.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import type { Download } from './jobs.ts';
import { parseMultistatus, type Resource } from './multistatus.ts';
import { Requests } from './requests.ts';
import { compact, type Range } from './times.ts';

const MAX_MIB = { events: 64, object: 4, properties: 1 };
const XML = { 'content-type': 'application/xml; charset=utf-8' };
const NAMESPACES = 'xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav"';
const OF_CALENDARS = [
  'd:displayname',
  'd:resourcetype',
  'd:current-user-privilege-set',
  'c:supported-calendar-component-set',
];
const OF_PRINCIPALS = ['c:calendar-home-set', 'c:calendar-user-address-set', 'c:schedule-outbox-URL'];

export const CHANGED_ELSEWHERE =
  'That event has been changed elsewhere in the meantime, so nothing was done. Look again with calendar_events.';

export interface Calendar {
  /** What ids start with. It outlasts a new name. */
  key: string;
  /** The account's name, and the calendar's own where the address is not of one calendar. */
  name: string;
  url: string;
  feed: boolean;
  writable: boolean;
  /** The owner's addresses there, the main one first. */
  addresses: string[];
  /** Whether its server delivers invitations. */
  invites: boolean;
}

/** Where an account's calendars are listed. That does not change, so it is looked up once. */
interface Layout extends Pick<Calendar, 'addresses' | 'invites'> {
  kind: 'feed' | 'calendar' | 'homes';
  urls: string[];
}

export class Account {
  readonly settings: CalendarAccountSettings;
  readonly #requests: Requests;
  #layout?: Layout;

  constructor(settings: CalendarAccountSettings, deps: LoginDeps) {
    this.settings = settings;
    this.#requests = new Requests(settings, deps);
  }

  async calendars(signal: AbortSignal): Promise<Calendar[]> {
    const { kind, urls, ...owner } = this.#layout ?? (await this.#discover(signal));
    const { name, url } = this.settings;
    if (kind === 'feed') return [{ key: name, name, url, feed: true, writable: false, ...owner }];
    const depth = kind === 'homes' ? '1' : '0';
    this.#layout = undefined;
    const listed = await Promise.all(urls.map((each) => this.#properties(each, OF_CALENDARS, depth, signal)));
    this.#layout = { kind, urls, ...owner };
    return listed
      .flat()
      .filter(holdsEvents)
      .map((each) => {
        const path = unescape(new URL(each.href).pathname).replace(/\/$/, '');
        const own = oneLine(each.displayname || path.slice(path.lastIndexOf('/') + 1), 60);
        const privileges = each['current-user-privilege-set']?.privilege.flat();
        return {
          key: kind === 'homes' ? `${name}.${hash('sha256', path).slice(0, 6)}` : name,
          name: kind === 'homes' ? `${name}/${own}` : name,
          url: each.href.replace(/\/?$/, '/'),
          feed: false,
          writable: privileges?.some((privilege) => /^(all|write|write-content|bind)$/.test(privilege)) ?? true,
          ...owner,
        };
      });
  }

  /** At least the events in the range. A server places whole days and floating times in a zone of its own. */
  async download({ url, feed }: Calendar, { fromMs, toMs }: Range, signal: AbortSignal): Promise<Download> {
    const range = `<c:time-range start="${compact(fromMs - 2 * DAY_MS)}Z" end="${compact(toMs + 2 * DAY_MS)}Z"/>`;
    const filter = `<c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT">${range}</c:comp-filter></c:comp-filter>`;
    const body = `<c:calendar-query ${NAMESPACES}><d:prop><d:getetag/><c:calendar-data/></d:prop><c:filter>${filter}</c:filter></c:calendar-query>`;
    const request = feed ? { method: 'GET' } : { method: 'REPORT', headers: { ...XML, depth: '1' }, body };
    const response = await this.#requests.send(url, { ...request, signal });
    return { kind: feed ? 'feed' : 'report', body: await this.#requests.body(response, MAX_MIB.events) };
  }

  async read(calendar: Calendar, object: string, signal: AbortSignal): Promise<{ text: string; etag: string }> {
    // A proxy that compresses an answer changes its ETag.
    const headers = { 'accept-encoding': 'identity' };
    const response = await this.#requests.send(objectUrl(calendar, object), { method: 'GET', headers, signal });
    if (response.status === 404 || response.status === 410) {
      await response.body?.cancel();
      throw new Refusal('That event is no longer there. Look again with calendar_events.');
    }
    const text = new TextDecoder().decode(await this.#requests.body(response, MAX_MIB.object));
    const etag = response.headers.get('etag')?.replace(/^W\//, '');
    if (!etag)
      throw new Refusal('Its server gives no ETag, so a change made elsewhere could be lost. Use a calendar app.');
    return { text, etag };
  }

  /** Stores the text, or without one deletes the object, if it is still as `etag` says. A new object has none. */
  async write(
    calendar: Calendar,
    change: { object: string; text?: string; etag?: string },
    signal: AbortSignal,
  ): Promise<void> {
    const { object, text, etag } = change;
    // A new object's name is random. Google takes no If-None-Match.
    const headers = {
      ...(etag && { 'if-match': etag }),
      ...(text && { 'content-type': 'text/calendar; charset=utf-8' }),
    };
    const request = { method: text === undefined ? 'DELETE' : 'PUT', headers, body: text, signal };
    const response = await this.#requests.send(objectUrl(calendar, object), request);
    const stale = response.status === 412 || (etag !== undefined && response.status === 404);
    if (!response.ok && !stale) throw await this.#requests.failure(response);
    await response.body?.cancel();
    if (stale) throw new Refusal(CHANGED_ELSEWHERE);
  }

  async #discover(signal: AbortSignal): Promise<Layout> {
    const { url, login, variable } = this.settings;
    const ownAddress = login?.username.includes('@') ? [login.username.toLowerCase()] : [];
    const feed: Layout = { kind: 'feed', urls: [], addresses: ownAddress, invites: false };
    const { pathname, search } = new URL(url);
    if (search || (!login && pathname.endsWith('.ics'))) return feed;

    const names = [...OF_CALENDARS, 'd:current-user-principal', ...OF_PRINCIPALS];
    let answer = await this.#propfind(url, names, '0', signal);
    if (answer.status !== 207) {
      const refusal = await this.#requests.failure(answer);
      // Some CalDAV servers also give a calendar as one file, and must not stay read-only after one bad moment.
      const passing = [401, 429, 500, 502, 503, 504].includes(answer.status);
      if (await this.#isFeed(signal)) return passing ? feed : (this.#layout = feed);
      if (passing) throw refusal;
      const neither = new Refusal(
        `Its address gives neither CalDAV nor an ICS file (${answer.status}). Check ${variable}_URL.`,
      );
      // A wrong path may have been meant as one calendar, and must not open the whole account.
      if (pathname !== '/') throw neither;
      answer = await this.#propfind(new URL('/.well-known/caldav', url).href, names, '0', signal);
      if (answer.status !== 207) {
        const failure = await this.#requests.failure(answer);
        throw answer.status === 401 ? failure : neither;
      }
    }
    const [given] = await this.#resources(answer);
    const [principalUrl] = given?.['current-user-principal']?.href ?? [];
    if (given && !given.resourcetype?.some((type) => /^(collection|principal)$/.test(type)) && pathname !== '/')
      if (await this.#isFeed(signal)) return (this.#layout = feed);
    const [principal] = principalUrl
      ? await this.#properties(new URL(principalUrl, answer.url).href, OF_PRINCIPALS, '0', signal)
      : [given];
    const known =
      principal?.['calendar-user-address-set']?.href.map((each) => each.toLowerCase().replace(/^mailto:/, '')) ?? [];
    const mail = known.filter((each) => /^[^/]+@[^/]+$/.test(each));
    const owner = {
      addresses: [...new Set([...ownAddress.filter((each) => mail.includes(each)), ...mail, ...ownAddress, ...known])],
      invites: principal?.['schedule-outbox-URL'] !== undefined,
    };
    if (given?.resourcetype?.includes('calendar')) return { kind: 'calendar', urls: [answer.url], ...owner };
    const home = given?.['calendar-home-set'] ? given : principal;
    const urls = home?.['calendar-home-set']?.href.map((each) => new URL(each, home.href).href);
    return { kind: 'homes', urls: urls ?? [answer.url], ...owner };
  }

  async #isFeed(signal: AbortSignal): Promise<boolean> {
    const response = await this.#requests.send(this.settings.url, { method: 'GET', signal });
    let start = '';
    for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      start += text;
      if (start.length > 100) break;
    }
    return response.ok && /^\s*BEGIN:VCALENDAR/i.test(start);
  }

  #propfind(url: string, names: string[], depth: string, signal: AbortSignal): Promise<Response> {
    const body = `<d:propfind ${NAMESPACES}><d:prop>${names.map((name) => `<${name}/>`).join('')}</d:prop></d:propfind>`;
    return this.#requests.send(url, { method: 'PROPFIND', headers: { ...XML, depth }, body, signal });
  }

  async #properties(url: string, names: string[], depth: string, signal: AbortSignal): Promise<Resource[]> {
    return this.#resources(await this.#propfind(url, names, depth, signal));
  }

  async #resources(response: Response): Promise<Resource[]> {
    const resources = parseMultistatus(await this.#requests.body(response, MAX_MIB.properties));
    return resources.map((each) => ({ ...each, href: new URL(each.href, response.url).href }));
  }
}

function holdsEvents({ resourcetype, 'supported-calendar-component-set': kinds }: Resource): boolean {
  return (
    resourcetype?.includes('calendar') === true && (kinds?.comp.some((kind) => kind['@_name'] === 'VEVENT') ?? true)
  );
}

/** The model writes the object's name, which must not lead out of its calendar. */
function objectUrl({ url }: Calendar, object: string): string {
  const steps = unescape(object).split(/[/\\]/);
  if (/[/\\?#\s]/.test(object) || steps.some((step) => /^\.*$/.test(step)))
    throw new Refusal('That is no id of an event. Take one from calendar_events.');
  return url + object;
}
