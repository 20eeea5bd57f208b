import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readClientFile } from '../hub/config/client-file.ts';
import { readSettings } from '../hub/config/settings.ts';
import { createWorld, startWorld } from './support/start.ts';

const FILE = `\ufeff{
  // VS Code allows comments
  "mcpServers": {
    "My Files": { "command": "npx", "args": ["-y", "files", "/a b/it's \\"x\\"", "", 7], "env": { "API_KEY": "se#cret $1" } },
    "memory": { "url": "http://127.0.0.1:9/mcp", "headers": { "X-Key": "\${env:MY_KEY}", "X-Other": "\${input:other}" } },
    "kept": { "command": "new" },
    "off": { "command": "x", "disabled": true },
  }
}`;

test("a client's servers become variables that mean the same, and what .env held stays", async () => {
  const world = await createWorld();
  const envFile = join(world.folder, '.env');
  writeFileSync(envFile, '# mine\nMCP_SERVER_KEPT_COMMAND=old');
  writeFileSync(join(world.folder, 'mcp.json'), FILE);
  const { code, stdout, stderr } = await world.cli(['server', 'import', 'mcp.json'], { env: { MY_KEY: 'filled' } });
  expect(code).toBe(0);
  expect(stdout + stderr).not.toMatch(/se#cret|filled/);
  expect(stderr).toMatch(/replace \$\{input:other\}.*called my_memory.*kept: left out.*off: left out/s);
  expect(readFileSync(envFile, 'utf8')).toMatch(/^# mine\nMCP_SERVER_KEPT_COMMAND=old\n/);
  expect(statSync(envFile).mode & 0o777).toBe(0o600);
  expect(readSettings({ environment: world.env, cwd: world.folder }).servers).toMatchObject([
    { name: 'kept', reach: { command: ['old'] } },
    {
      name: 'my_files',
      trust: 'limited',
      reach: { command: ['npx', '-y', 'files', `/a b/it's "x"`, '', '7'], env: { API_KEY: 'se#cret $1' } },
    },
    { name: 'my_memory', reach: { url: 'http://127.0.0.1:9/mcp', headers: { 'x-key': 'filled' } } },
  ]);
});

test("VS Code's forms are read, and a file that is something else is named", () => {
  const servers = { 'a-env-b': { type: 'stdio', command: ' uvx tool --flag' } };
  for (const file of [{ servers }, { mcp: { servers } }]) {
    expect(readClientFile(JSON.stringify(file), {})).toMatchObject([
      { stem: 'AENV_B', values: { COMMAND: 'uvx tool --flag' } },
    ]);
  }
  expect(() => readClientFile('{\n"mcpServers": oops}', {})).toThrow('on line 2');
  expect(() => readClientFile('[]', {})).toThrow('lists no servers');
});

test("Claude Code's servers are found in its projects too, and Codex's TOML is not called broken", () => {
  const projects = {
    '/a': { mcpServers: { one: { command: 'second' }, two: { command: 'x' } } },
    '/b': { mcpServers: { off: { command: 'x' } }, disabledMcpServers: ['off'] },
    '/c': {},
  };
  expect(readClientFile(JSON.stringify({ mcpServers: { one: { command: 'first' } }, projects }), {})).toMatchObject([
    { original: 'one', values: { COMMAND: 'first' } },
    { original: 'one', notes: ['it was only for the project /a'] },
    { original: 'two', values: { COMMAND: 'x' } },
    { original: 'off', notes: ['left out: it is disabled'] },
  ]);
  expect(() => readClientFile('[mcp_servers.a]\ncommand = "x"', {})).toThrow(/TOML.*hubbub server add/);
});

test.for([
  { enabled: false },
  { enabled: 'false' },
  { enabled: 0 },
  { Enabled: 'maybe' },
  { disabled: 'true' },
  { isActive: false },
  { status: 'disabled' },
])('an entry with %j is left out, and that is said', (mark) => {
  const mcpServers = { off: { command: 'x', ...mark }, on: { command: 'x', enabled: true, disabled: null } };
  expect(readClientFile(JSON.stringify({ mcpServers }), {})).toMatchObject([
    { values: expect.not.objectContaining({ COMMAND: 'x' }), notes: ['left out: it is disabled'] },
    { values: { COMMAND: 'x' }, notes: [] },
  ]);
});

test('servers and tools that a list switches off stay off', () => {
  const mcpServers = { a: { command: 'x' }, b: { command: 'x', disabledTools: ['drop'] } };
  for (const list of [{ disabledMcpServers: ['a'] }, { mcp: { excluded: ['a'] } }, { mcp: { allowed: ['b'] } }]) {
    const imported = readClientFile(JSON.stringify({ mcpServers, ...list }), {});
    expect(imported.map(({ values }) => values)).toEqual([{}, { COMMAND: 'x', TOOLS: '*,!drop' }]);
  }
});

test('names of headers and variables arrive as they were written, and what is not carried over is said', async () => {
  const world = await createWorld();
  const servers = {
    docs: { url: '${BASE:-http://127.0.0.1:9}/mcp', headers: { DOCS_API_KEY: 'a', 'X-Key': 'b' } },
    app: { type: 'stdio', command: 'app', args: null, env: { 'app.log-level': 'c' }, sandboxEnabled: true },
  };
  writeFileSync(join(world.folder, 'mcp.json'), JSON.stringify({ mcpServers: {}, servers }));
  expect((await world.cli(['server', 'import', 'mcp.json'])).stderr).toMatch(
    /^app: its "sandboxEnabled" is not carried over\nAdded/,
  );
  expect(readSettings({ environment: world.env, cwd: world.folder }).servers).toMatchObject([
    { name: 'app', reach: { env: { 'app.log-level': 'c' } } },
    { name: 'docs', reach: { url: 'http://127.0.0.1:9/mcp', headers: { docs_api_key: 'a', 'x-key': 'b' } } },
  ]);
});

test.for(['cursor', 'claude-desktop'])("the hub's own entry in the file of %s is left out", async (client) => {
  const world = await startWorld();
  writeFileSync(join(world.folder, 'mcp.json'), (await world.cli(['connect', client])).stdout);
  expect(await world.cli(['server', 'import', 'mcp.json'])).toMatchObject({
    stdout: '',
    stderr: 'hubbub: left out: it is this hub\n',
  });
});

test('a .env that cannot be written is named, and nothing is shown as added', async () => {
  const world = await createWorld();
  mkdirSync(join(world.folder, '.env'));
  writeFileSync(join(world.folder, 'mcp.json'), FILE);
  expect(await world.cli(['server', 'import', 'mcp.json'])).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/\.env cannot be written .*\n$/),
  });
});
