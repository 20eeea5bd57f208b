// The references say what the code does. After a change to a tool, `npm test -- references -u` rewrites docs/tools.md.
import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parseEnvFile } from '../hub/config/env-file.ts';
import { readSettings } from '../hub/config/settings.ts';
import { createWorld } from './support/start.ts';
import { ROOT } from './support/world.ts';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');

test('.env.example and the settings reference name every setting, and no other', async () => {
  const { folder: cwd } = await createWorld();
  const example = parseEnvFile(read('.env.example').replace(/^# (?=[A-Z_]+=)/gm, ''));
  expect(example.problems).toEqual([]);
  const general = (name: string) => name.replace(/^(?!BRAVE)[A-Z]+_BASE_URL$/, '<PROVIDER>_BASE_URL');
  const variables = (environment = {}) =>
    new Set([...readSettings({ environment: { ...environment, DATA_DIR: cwd }, cwd }).variables].map(general));
  const shown = new Set(Object.keys(example.values).map(general));
  const documented = new Set(
    read('docs/settings.md')
      .match(/^\| `.*?\|/gm)
      ?.join()
      .match(/(?<=`)[A-Z<][\w<>]+(?=`)/g),
  );

  expect([...variables().difference(shown)]).toEqual(['DATA_PATH']);
  expect([...variables().difference(documented)]).toEqual([]);
  const filled = Object.fromEntries(Object.entries(example.values).map(([name, value]) => [name, value || 'x']));
  expect([...shown.difference(variables(filled))]).toEqual([]);
  expect([...documented.difference(variables())].filter((name) => !name.includes('<'))).toEqual([]);
});

const WHO = { guest: 'anyone', member: 'member', admin: 'admin', person: 'chat command', operator: 'owner' };

test('the tool reference lists every built-in tool as the code defines it', async () => {
  const world = await createWorld({ env: { SEARCH_URL: 'http://127.0.0.1:9' } });
  Object.assign(world.env, { TTS_URL: world.model.url, SDCPP_URL: world.model.url });
  world.env.REPO_SITE_URL = world.model.url;
  world.env.WORKSPACE_AREA_DOCS = join(ROOT, 'docs');
  Object.assign(world.env, { MAIL_A_USERNAME: 'a@example.org', MAIL_A_PASSWORD: 'x', MAIL_A_IMAP_ADDR: '127.0.0.1:9' });
  world.env.SQL_SHOP_URL = world.env.SQL_SHOP_WRITE_URL = 'sqlite:///shop.db';
  world.env.SSH_HOST_NAS = 'ann@127.0.0.1:9';
  world.env.CALENDAR_HOME_URL = 'http://127.0.0.1:9';
  await world.start();
  await world.hub.catalog.loadOperatorTools();
  const sections = [...Map.groupBy(world.hub.catalog.tools(), ({ upstream }) => upstream.name)].map(
    ([server, tools]) => {
      const rows = tools.map(({ name, tool: { definition, needs, only } }) => {
        const { properties = {}, required = [] } = definition.inputSchema;
        const args = Object.keys(properties).map((key) => `\`${key}${required.includes(key) ? '' : '?'}\``);
        const description = definition.description?.replaceAll('|', '\\|').replace(/\s+/g, ' ');
        return `| \`${name}\` | ${args.join(', ')} | ${WHO[needs]}${only ? ` (${only})` : ''} | ${description} |`;
      });
      return [`## ${server}`, '', '| tool | arguments | needs | |', '| --- | --- | --- | --- |', ...rows].join('\n');
    },
  );
  const [introduction] = read('docs/tools.md').split('\n## ');
  await expect(`${introduction}\n${sections.join('\n\n')}\n`).toMatchFileSnapshot('../docs/tools.md');
});

test('every link between the docs leads to a page, and to a heading that it has', () => {
  const broken = globSync('{*.md,docs/*.md,*/README.md}', { cwd: ROOT }).flatMap((page) =>
    [...read(page).matchAll(/\]\((?!\w+:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(ROOT, target))) return [page + link];
      const anchors = anchor
        ? read(target)
            .match(/^#+ .*/gm)!
            .map((line) =>
              line
                .toLowerCase()
                .replace(/^#+ |[^\w -]/g, '')
                .replaceAll(' ', '-'),
            )
        : [''];
      return anchors.includes(anchor!) ? [] : [page + link];
    }),
  );
  expect(broken).toEqual([]);
});

test('the README links to every page, and a page that a message names exists', () => {
  const pages = globSync('docs/*.md', { cwd: ROOT });
  expect(pages.filter((page) => !read('README.md').includes(`(${page}`))).toEqual([]);
  const sources = globSync('{cmd,hub,servers}/**/*.ts', { cwd: ROOT }).filter((path) => !path.endsWith('.test.ts'));
  const named = sources.flatMap((path) => read(path).match(/(?<![\w/"])docs\/[\w-]+\.md/g) ?? []);
  expect(named.filter((page) => !pages.includes(page))).toEqual([]);
});

test("every command's help describes it, with an example", async () => {
  const world = await createWorld();
  const visit = async (path: string[]): Promise<string[]> => {
    const { stdout } = await world.cli([...path, '--help']);
    expect(stdout).toMatch(/^Usage: hubbub.*\n\n\S.*\nExample:\n .*hubbub/s);
    const below =
      stdout
        .split('Commands:')[1]
        ?.split('Example:')[0]
        ?.match(/(?<=^ {2})(?!help)[a-z]+/gm) ?? [];
    return [path.join(' '), ...(await Promise.all(below.map((name) => visit([...path, name])))).flat()];
  };
  const fixed =
    'start,ask,chat,call,token create,token list,token revoke,server list,server accept,server login,server import,server reload';
  expect(await visit([])).toEqual(
    expect.arrayContaining(`${fixed},connect,mcp,setup,doctor,trace,backup,restore,shell`.split(',')),
  );
});
