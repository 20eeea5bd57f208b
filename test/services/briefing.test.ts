// Mail and calendar together, against a real Dovecot and a real Radicale. The model makes the calls that the skill names.
import { expect, onTestFinished, test } from 'vitest';
import { DAY_MS, HOUR_MS } from '../../hub/runtime/clock.ts';
import { calling } from '../fakes/model.ts';
import { vevent } from '../support/ics.ts';
import { debianPackages } from '../support/install.ts';
import { MailServers } from '../support/mail-servers.ts';
import { ANN, unsigned } from '../support/mail.ts';
import { startRadicale } from '../support/radicale.ts';
import { startSite } from '../support/site.ts';
import { startWorld } from '../support/start.ts';

const viaCatalog = (name: string, args: object) => calling('catalog_call', { name, arguments: args });
const STEPS = [
  calling('skills_read', { name: 'morning-briefing' }),
  calling('catalog_search', { query: 'calendar events mail search' }),
  viaCatalog('calendar_events', { from: '2026-03-02', to: '2026-03-03' }),
  viaCatalog('mail_search', { unread: true, since: '3d' }),
  calling('tasks_list'),
  calling('memory_search', { query: '2026-03-02 Monday' }),
];

test('"What needs me today?" asks nothing, and a briefing arrives also while mail or calendar is down', async () => {
  await debianPackages('dovecot-imapd');
  const [mail, radicale] = await Promise.all([MailServers.start(), startRadicale()]);
  onTestFinished(async () => {
    await Promise.all([mail.close(), radicale.close()]);
  });
  const weather = await startSite(() => 'Sunny');
  await radicale.makeCalendar('Home');
  await radicale.put('Home/a.ics', vevent('a', 'SUMMARY:Dentist|DTSTART:20260302T100000Z|DURATION:PT1H'));
  const invoice = await unsigned({ from: 'bob@example.com', to: ANN, subject: 'Invoice', text: 'Due today.' });
  await mail.store(invoice, { at: new Date('2026-03-02T05:00Z') });
  const env = { ...mail.account(), ...radicale.env('OWN', radicale.url), WEB_ALLOWED_HOSTS: '127.0.0.1' };
  const world = await startWorld({ env, startAt: '2026-03-02T06:00Z' });
  const { script } = world.model;
  world.model.script = async (request) => {
    const step = await script(request);
    return 'text' in step ? { text: [2, 3, 6].map((index) => request.results[index]).join('\n') } : step;
  };

  expect(await world.say(['What needs me today?', ...STEPS].join('\n'))).toMatch(/10:00–11:00: Dentist.*Invoice/s);
  const [skill = '', found] = world.model.last.results;
  for (const name of ['calendar_events', 'mail_search', 'mail_read']) {
    expect(skill).toContain(name);
    expect(found).toContain(`"name":"${name}"`);
  }

  const prompt = [...STEPS, calling('web_fetch', { url: `${weather.url}/Berlin?format=4` })].join('\n');
  await world.call('tasks_schedule', { prompt, schedule_type: 'cron', schedule_value: '0 7 * * *' });
  const briefing = async (afterMs: number) => {
    // A send that is still under way would run out of time, and be made again.
    await world.settled();
    world.clock.advance(afterMs);
    return world.hear();
  };
  expect(await briefing(HOUR_MS)).toMatch(/Dentist.*Invoice.*Sunny/s);
  await mail.stopDovecot();
  expect(await briefing(DAY_MS)).toMatch(/Dentist.*ECONNREFUSED.*Sunny.*✗ mail_search/s);
  await mail.startDovecot();
  await radicale.close();
  expect(await briefing(DAY_MS)).toMatch(/calendar "own" could not be read.*Invoice.*Sunny.*✗ calendar_events/s);
  await world.settled();
  expect(world.telegram.texts(42)).toHaveLength(4);
});
