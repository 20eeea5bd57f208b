import { expect, test } from 'vitest';
import { readSettings } from './settings.ts';

function read(variables: Record<string, string>) {
  const environment = Object.fromEntries(
    Object.entries(variables).map(([name, value]) => [`MCP_SERVER_${name}`, value]),
  );
  return readSettings({ environment: { DATA_DIR: '/nowhere', ...environment }, cwd: '/nowhere' });
}

test.for([
  [`run "two words" 'it''s' a\\ b ""`, ['run', 'two words', 'its', 'a b', '']],
  [`run --json='{"a": 1}' "say \\"hi\\"" "c:\\dir"`, ['run', '--json={"a": 1}', 'say "hi"', 'c:\\dir']],
  ['./run $HOME *.md ; ls', ['/nowhere/run', '$HOME', '*.md', ';', 'ls']],
] as const)('a command is split as a shell splits it, and nothing in it is run: %s', ([line, command]) => {
  expect(read({ A_COMMAND: line }).servers[0]?.reach).toMatchObject({ command });
});

test.for([
  ['/a,/b c ; d', ['/a', '/b c', '/nowhere/d']],
  ['/a /b:/c ./d', ['/a', '/b', '/c', '/nowhere/d']],
  [`"/a, b" '/c d' /My\\ Notes/`, ['/a, b', '/c d', '/My Notes']],
] as const)('folders are read as people list them: %s', ([line, folders]) => {
  expect(read({ A_COMMAND: 'run', A_FOLDERS: line }).servers[0]?.reach).toMatchObject({ folders });
});

test('a variable is split at its first _ENV_ or _HEADER_, and its value is a secret', () => {
  const { servers, secrets, warnings } = read({
    A_COMMAND: 'run',
    A_ENV_DB_URL: 'db-secret',
    A_ENV_X_HEADER_Y: '1',
    MY_API_URL: 'https://example.org/mcp/',
    MY_API_HEADER_X_API_KEY: 'key-secret',
    MY_API_TRUSTED: 'true',
  });
  expect(servers).toMatchObject([
    { name: 'a', trust: 'limited', reach: { env: { DB_URL: 'db-secret', X_HEADER_Y: '1' } } },
    {
      name: 'my_api',
      trust: 'trusted',
      reach: { url: 'https://example.org/mcp/', headers: { 'x-api-key': 'key-secret' } },
    },
  ]);
  expect(secrets.hide('db-secret key-secret')).toBe('[secret] [secret]');
  expect(warnings).toEqual([]);
});

test.for<[Record<string, string>, string]>([
  [{ A_COMMAND: 'run "open' }, 'A quote is never closed'],
  [{ A_COMMAND: 'API_KEY=abc run' }, 'Set MCP_SERVER_A_ENV_API_KEY'],
  [{ A_COMMAND: '{"command": "run"}' }, 'hubbub server import'],
  [{ A_TRUST: 'trusted' }, 'Set one of MCP_SERVER_A_COMMAND'],
  [{ A_COMMAND: 'run', A_URL: 'https://example.org' }, 'not both'],
  [{ A_COMMAND: 'run', A_TRUST: 'untrusted' }, 'only in a container'],
  [{ A_COMMAND: 'run', A_TRUST: 'fully' }, 'MCP_SERVER_A_TRUST: "fully" is not known'],
  [{ A_COMMAND: 'run', A_TRUST: 'limited', A_TRUSTED: 'true' }, 'disagree'],
  [{ A_URL: 'example.org' }, 'MCP_SERVER_A_URL: Write a web address'],
  [{ MEMORY_COMMAND: 'run' }, '"memory" is reserved'],
  [{ MESSAGING_SEND_COMMAND: 'run' }, '"messaging" is reserved'],
])('a wrong server is unusable with its cause, and is no problem of the hub: %j', ([variables, cause]) => {
  const { servers, problems } = read(variables);
  expect(servers[0]?.reach).toEqual({ kind: 'unusable', problem: expect.stringContaining(cause) });
  expect(problems).toEqual([]);
});

test.for([
  ['abc', 'Bearer abc'],
  ['bearer abc', 'Bearer abc'],
  ['Basic abc', 'Basic abc'],
])('the token "%s" is sent as "%s"', ([token = '', authorization]) => {
  const { servers } = read({ A_URL: 'https://example.org', A_BEARER_TOKEN: token });
  expect(servers[0]?.reach).toMatchObject({ headers: { authorization } });
});

test('a misspelt variable is pointed out', () => {
  expect(read({ FILES_COMAND: 'run' }).warnings).toEqual([
    expect.stringContaining('Did you mean MCP_SERVER_FILES_COMMAND?'),
  ]);
});
