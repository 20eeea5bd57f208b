// Ways of hosted services that Radicale does not have. `fetch` is replaced, so nothing leaves the process.
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../hub/runtime/clock.ts';
import { Secrets } from '../../hub/runtime/log.ts';
import { Account } from './account.ts';

const resource = (href: string, properties: string) =>
  `<d:response><d:href>${href}</d:href><d:propstat><d:prop>${properties}</d:prop><d:status>HTTP/1.1 200 OK</d:status></d:propstat>
  <d:propstat><d:prop><c:calendar-home-set/><d:displayname/></d:prop><d:status>HTTP/1.1 404 Not Found</d:status></d:propstat></d:response>`;
const link = (name: string, ...hrefs: string[]) =>
  `<${name}>${hrefs.map((href) => `<href xmlns="DAV:">${href}</href>`).join('')}</${name}>`;
const calendar = (name: string, privilege: string) =>
  resource(
    `/1/calendars/${name}/`,
    `<d:displayname>${name} &amp; co</d:displayname><d:resourcetype><d:collection/><c:calendar/></d:resourcetype>
    <d:current-user-privilege-set><d:privilege><d:${privilege}/></d:privilege></d:current-user-privilege-set>`,
  );

/** Each page is a redirect's target or resources. Gives the hosts that got the login. */
function start(pages: Record<string, string>) {
  const loggedIn = new Set<string>();
  vi.stubGlobal('fetch', async (url: URL, { method, headers }: { method: string; headers: Record<string, string> }) => {
    const page = method === 'PROPFIND' ? pages[url.href] : undefined;
    if (headers.authorization) loggedIn.add(url.host);
    const body = `<d:multistatus xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav">${page}</d:multistatus>`;
    const response = page?.startsWith('http')
      ? Response.redirect(page, 301)
      : new Response(body, { status: !headers.authorization ? 401 : page ? 207 : 405 });
    return Object.defineProperty(response, 'url', { value: url.href });
  });
  onTestFinished(() => void vi.unstubAllGlobals());
  const login = { username: 'ann', password: 'password' };
  const settings = { name: 'own', variable: 'CALENDAR_OWN', groups: [], url: 'https://dav.example.org/', login };
  const account = new Account(settings, { dataDir: '', secrets: new Secrets(), clock: systemClock });
  return { loggedIn, calendars: () => account.calendars(new AbortController().signal) };
}

test('calendars are found by the well-known address, on another host of the same site', async () => {
  const { calendars } = start({
    'https://dav.example.org/.well-known/caldav': 'https://dav.example.org/dav/',
    'https://dav.example.org/dav/': resource('/dav/', link('d:current-user-principal', '/1/principal/')),
    'https://dav.example.org/1/principal/': resource(
      '/1/principal/',
      link('c:calendar-home-set', 'https://p7.example.org:443/1/calendars/') +
        link('c:calendar-user-address-set', '/1/principal/', 'mailto:Ann@example.org') +
        link('c:schedule-outbox-URL', '/1/outbox/'),
    ),
    'https://p7.example.org/1/calendars/':
      resource('/1/calendars/', '') + calendar('a', 'write') + calendar('b', 'read'),
  });
  expect(await calendars()).toMatchObject([
    { name: 'own/a & co', url: 'https://p7.example.org/1/calendars/a/', writable: true, invites: true },
    { name: 'own/b & co', writable: false, addresses: ['ann@example.org', '/1/principal/'] },
  ]);
});

test.each([
  ['https://dav.example.net/', 'was not given the login'],
  ['http://dav.example.org/', 'without HTTPS'],
])('the login does not follow a redirect to %s', async (target, why) => {
  const { calendars, loggedIn } = start({ 'https://dav.example.org/': target });
  await expect(calendars()).rejects.toThrow(why);
  expect([...loggedIn]).toEqual(['dav.example.org']);
});
