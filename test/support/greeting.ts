import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { World } from './world.ts';

/** Starts the world, says hello, and resolves with the size of the one request that the model got. */
export async function greetingBytes(world: World, withEveryBuiltin: boolean) {
  const folder = join(world.folder, 'documents');
  mkdirSync(folder);
  if (withEveryBuiltin) Object.assign(world.env, everyBuiltin(world.model.url, folder));
  await world.start();
  await world.say('hello');
  if (world.model.requests.length > 1) throw new Error('A greeting took more than one request.');
  return world.model.last.bytes;
}

/** Settings that turn every built-in server and tool on. A greeting uses none of their addresses, so one will do for all. */
function everyBuiltin(url: string, folder: string): Record<string, string> {
  const { host } = new URL(url);
  return {
    MAIL_WORK_USERNAME: 'me@example.org',
    MAIL_WORK_PASSWORD: 'password',
    MAIL_WORK_IMAP_ADDR: host,
    MAIL_WORK_SMTP_ADDR: host,
    CALENDAR_WORK_URL: url,
    SSH_HOST_BOX: `me@${host}`,
    SSH_HOST_BOX_PASSWORD: 'password',
    SQL_SHOP_URL: `postgres://me@${host}/shop`,
    SQL_SHOP_WRITE_URL: `postgres://me@${host}/shop`,
    REPO_SITE_URL: `${url}/site.git`,
    TTS_URL: url,
    SDCPP_URL: url,
    SEARCH_URL: url,
    WORKSPACE_AREA_DOCS: folder,
  };
}
