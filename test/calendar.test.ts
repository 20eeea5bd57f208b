// Calendars that are read from an ICS address. CalDAV is in test/services/.
import { expect, onTestFinished, test } from 'vitest';
import { readSettings } from '../hub/config/settings.ts';
import { MINUTE_MS } from '../hub/runtime/clock.ts';
import { vcalendar, vevent } from './support/ics.ts';
import { serve, type Handler } from './support/serve.ts';
import { createWorld, startWorld } from './support/start.ts';
import { until } from './support/until.ts';

const DAY = { from: '2027-03-01', to: '2027-03-01' };
const FEED = vcalendar(
  vevent(
    'a',
    'SUMMARY:Dentist|DTSTART:20270301T000000Z|DTEND:20270301T010000Z|DESCRIPTION:Bring\\nMon 2027-03-01 12:00: X',
  ),
  vevent('b', 'SUMMARY:Call|DTSTART:20270301T093000|DURATION:PT1H'),
);

async function site(handler: Handler) {
  const { url, close } = await serve(handler);
  onTestFinished(async () => {
    await close();
  });
  return url;
}

test('a feed is read and never changed, and its address is in no result or log', async () => {
  const feed = await site(({ url, method }, response) =>
    url === '/private-5ecret' && method === 'GET' ? response.end(FEED) : response.writeHead(404).end(url),
  );
  const env = {
    TZ: 'Asia/Tokyo',
    CALENDAR_OWN_URL: `${feed}/private-5ecret`,
    CALENDAR_OLD_URL: `${feed}/old-5ecret.ics`,
  };
  const world = await startWorld({ env: { ...env, LOG_LEVEL: 'debug' } });
  const events = await world.call('calendar_events', DAY);
  expect(events.data.events).toMatchObject([
    { title: 'Dentist', start: '2027-03-01T09:00:00+09:00', end: '2027-03-01T10:00:00+09:00' },
    { title: 'Call', start: '2027-03-01T09:30:00+09:00' },
  ]);
  expect(events.text).toMatch(/"old" could not be read.*\(404\)\. Check CALENDAR_OLD_URL/);
  expect(events.text.match(/^Mon /gm)).toHaveLength(2);
  const free = await world.call('calendar_free', { ...DAY, calendar: 'own', hours: '08:45-12:00', minutes: 30 });
  expect(free.text).toBe('Free (Asia/Tokyo):\nMon 2027-03-01 10:30–12:00');
  expect((await world.call('calendar_free', DAY)).text).toContain('free time is not known');
  expect((await world.call('calendar_delete', { id: events.data.events[0].id })).text).toContain('can only be read');
  expect((await world.call('calendar_events', { ...DAY, to: '2027-02-30' })).text).toContain('to is no date');
  const status = await world.call('status_overview');
  expect(status.text).toContain('CALENDAR_OLD_URL');
  expect(JSON.stringify([events, status, world.output])).not.toContain('5ecret');
});

test('a feed that hangs, is too large or leads elsewhere is refused with its cause', async () => {
  const elsewhere: unknown[] = [];
  const other = await site(({ headers }, response) => response.end(void elsewhere.push(headers)));
  let hangs = 0;
  const feed = await site(({ url }, response) => {
    if (url === '/hang.ics') hangs++;
    else if (url === '/away.ics') response.writeHead(302, { location: other }).end();
    else response.end(Buffer.alloc(65 * 2 ** 20));
  });
  const env = Object.fromEntries(
    ['hang', 'away', 'huge'].map((name) => [`CALENDAR_${name.toUpperCase()}_URL`, `${feed}/${name}.ics`]),
  );
  const world = await startWorld({ env });
  expect((await world.call('calendar_events', { ...DAY, calendar: 'huge' })).text).toContain('over 64 MiB');
  expect((await world.call('calendar_events', { ...DAY, calendar: 'away' })).text).toContain('without HTTPS');
  const waiting = world.call('calendar_events', { ...DAY, calendar: 'hang' });
  await until(() => hangs > 0);
  world.clock.advance(MINUTE_MS);
  expect(await waiting).toMatchObject({ isError: true, text: expect.stringContaining('took longer than 45s') });
  expect(elsewhere).toEqual([]);
});

test('servers are found from the address, and a password is not sent in the clear', async () => {
  const { folder: cwd } = await createWorld();
  const login = (name: string, username: string) => ({
    [`CALENDAR_${name}_USERNAME`]: username,
    [`CALENDAR_${name}_PASSWORD`]: 'app-pass-1',
  });
  const environment = {
    DATA_DIR: cwd,
    ...login('A', 'Ann@iCloud.com'),
    ...login('B', 'ann@fastmail.fm'),
    CALENDAR_C_URL: 'webcal://example.org/a.ics',
    ...login('D', 'ann'),
    CALENDAR_D_URL: 'http://nas.example.org:5232',
    ...login('E', 'ann@example.org'),
  };
  const { calendar, problems } = readSettings({ environment, cwd });
  expect(calendar.accounts.map(({ url }) => url)).toEqual([
    'https://caldav.icloud.com/',
    'https://caldav.fastmail.com/dav/',
    'https://example.org/a.ics',
  ]);
  expect(problems).toEqual([
    expect.stringMatching(/^CALENDAR_D_URL: .*unencrypted/),
    expect.stringMatching(/^CALENDAR_E_URL: Set it/),
  ]);
});
