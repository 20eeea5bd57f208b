// A real Radicale on loopback, and another calendar app that uses it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vcalendar } from './ics.ts';
import { pythonEnvironment } from './install.ts';
import { freePort } from './serve.ts';
import { until } from './until.ts';

export const CALDAV_LOGIN = { username: 'ann@example.org', password: 'calendar-pässword' };

export type Radicale = Awaited<ReturnType<typeof startRadicale>>;

export async function startRadicale() {
  const python = join(await pythonEnvironment('radicale', ['radicale==3.9.4']), 'python');
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-radicale-'));
  const { username, password } = CALDAV_LOGIN;
  writeFileSync(join(folder, 'users'), `${username}:${password}\n`);
  const url = `http://127.0.0.1:${await freePort()}`;
  const config = [
    `[server]\nhosts = ${new URL(url).host}`,
    `[auth]\ntype = htpasswd\nhtpasswd_filename = ${folder}/users\nhtpasswd_encryption = plain\ndelay = 0`,
    `[storage]\nfilesystem_folder = ${folder}/data`,
  ];
  writeFileSync(join(folder, 'config'), config.join('\n'));
  const child = spawn(python, ['-m', 'radicale', '--config', join(folder, 'config')]);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += String(chunk)));
  const exited = once(child, 'exit');
  const listening = () => {
    if (child.exitCode !== null) throw new Error(`Radicale did not start:\n${output}`);
    return output.includes('Radicale server ready');
  };
  await until(listening, () => `Radicale to listen:\n${output}`);
  const home = `${url}/${username}`;
  const authorization = `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  const request = async (method: string, path: string, body?: string) => {
    const response = await fetch(`${home}/${path}`, { method, body, headers: { authorization } });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status}\n${output.slice(-1000)}`);
    return response.text();
  };
  return {
    url,
    home,
    authorization,
    /** The settings of an account called `name`. */
    env: (name: string, address: string) => ({
      [`CALENDAR_${name}_URL`]: address,
      [`CALENDAR_${name}_USERNAME`]: username,
      [`CALENDAR_${name}_PASSWORD`]: password,
    }),
    makeCalendar: (path: string, kind = 'VEVENT') => {
      const kinds = `<c:supported-calendar-component-set><c:comp name="${kind}"/></c:supported-calendar-component-set>`;
      const set = `<set><prop><displayname>${path}</displayname>${kinds}</prop></set>`;
      return request(
        'MKCALENDAR',
        `${path}/`,
        `<c:mkcalendar xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav">${set}</c:mkcalendar>`,
      );
    },
    put: (path: string, ...events: string[]) => request('PUT', path, vcalendar(...events)),
    /** An object's text or a whole calendar's, unfolded. */
    get: async (path: string) => (await request('GET', path)).replace(/\r\n /g, ''),
    async close() {
      child.kill('SIGKILL');
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
