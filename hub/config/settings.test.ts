import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { parseEnvFile } from './env-file.ts';
import { readSettings } from './settings.ts';

function read(file: string | Buffer, environment: Record<string, string> = {}, auth?: object) {
  const cwd = mkdtempSync(join(tmpdir(), 'hubbub-settings-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, '.env'), file);
  mkdirSync(join(cwd, 'opencode'));
  if (auth) writeFileSync(join(cwd, 'opencode/auth.json'), JSON.stringify(auth));
  return readSettings({ cwd, environment: { DATA_DIR: cwd, ...environment } });
}

const CLEAN = 'HUB_PORT=8000\nASSISTANT_NAME=Zoë Bot\nINITIAL_GROUP_JID=tg:-1\nINITIAL_GROUP_IS_MAIN=true\n';

test.for([
  ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
  ['a BOM', `\ufeff${CLEAN}`],
  ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
  ['a Windows code page', Buffer.from(CLEAN, 'latin1')],
  ['double quotes', CLEAN.replace(/=(.*)/g, '="$1"')],
  ['single quotes and comments', CLEAN.replace(/=(.*)/g, "='$1' # why")],
  ['curly quotes', CLEAN.replace(/=(.*)/g, '=“$1”')],
  ['export and spaces', CLEAN.replace(/(\w+)=(.*)/g, '  export $1 = $2  ')],
  ['trailing comments', CLEAN.replaceAll('\n', ' # why\n\n# more\n')],
  ['True', CLEAN.replace('true', 'True')],
  ['yes', CLEAN.replace('true', 'YES')],
  ['1', CLEAN.replace('true', '1')],
] as const)('a .env with %s reads like a clean one', ([, file]) => {
  const { hub, people, problems, warnings } = read(file);
  expect([hub.port, hub.assistantName, people.initialGroup?.isAdmin, problems, warnings]).toEqual([
    8000,
    'Zoë Bot',
    true,
    [],
    [],
  ]);
});

test('a value keeps its #, $ and inner quotes', () => {
  const { values } = parseEnvFile('A=pa#ss$word\nB="/my tools/x" --stdio\nC="a\\"b\\nc"\nD=\'one\ntwo\'\nE= # unset');
  expect(values).toEqual({ A: 'pa#ss$word', B: '"/my tools/x" --stdio', C: 'a"b\nc', D: 'one\ntwo', E: '' });
});

test('any text is read without a crash, and any quoted value comes back whole', async () => {
  const property = fc.property(fc.string({ unit: fc.constantFrom(...'aB=#"\'\\ \n$é'.split('')) }), (text) => {
    parseEnvFile(text);
    expect(parseEnvFile(`A=${JSON.stringify(text)}\nB=1`)).toEqual({ values: { A: text, B: '1' }, problems: [] });
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('the environment goes before the file, and an empty value is unset', () => {
  const { hub } = read('HUB_PORT=1\nASSISTANT_NAME=File\nHUB_HOST=', { HUB_PORT: '2', ASSISTANT_NAME: '' });
  expect([hub.port, hub.assistantName, hub.host]).toEqual([2, 'File', '127.0.0.1']);
});

test('all problems are reported together, each with its variable and the mend, and no secret', () => {
  const file =
    'sk-pasted-key\nHUB_PORT=99999\nTZ=Mars/Base\nOWNER=42\nIDENTITY_A=tg:1\nIDENTITY_B=telegram:1\nMODEL=openai/gpt\nIDLE_TIMEOUT=30';
  expect(read(file).problems).toEqual([
    expect.stringMatching(/^\.env line 1 is not a setting\. Write NAME=value[^k]*make it a comment\.$/),
    expect.stringMatching(/^HUB_PORT: .* 0 to 65535/),
    expect.stringMatching(/^TZ: .*Europe\/Berlin/),
    expect.stringMatching(/^OWNER: .*tg:42/),
    expect.stringMatching(/^IDENTITY_B: tg:1 is also in IDENTITY_A/),
    expect.stringMatching(/^MODEL: .*Set OPENAI_API_KEY/),
    expect.stringMatching(/^IDLE_TIMEOUT: .*ambiguous.*30s/),
  ]);
});

test("a misspelt variable of ours gets a suggestion, and other programs' variables do not", () => {
  const { warnings } = read('TELEGRAM_TOKEN=x\nhub_port=1', {
    ANTROPIC_API_KEY: 'x',
    HOME: '/',
    TERM: 'x',
    MODULE: 'x',
    DB_PORT: '1',
  });
  expect(warnings.map((line) => line.replace(/ is not.*mean/, ' →')).toSorted()).toEqual([
    'ANTROPIC_API_KEY → ANTHROPIC_API_KEY?',
    'TELEGRAM_TOKEN → TELEGRAM_BOT_TOKEN?',
    'hub_port → HUB_PORT?',
  ]);
});

test.for([
  'http://127.0.0.1:1',
  'http://127.0.0.1:1/',
  'http://127.0.0.1:1/v1/',
  'http://127.0.0.1:1/v1/chat/completions',
])('AI_PROVIDER_URL=%s is one server', (url) => {
  const { models } = read(`AI_PROVIDER_URL=${url}\nAI_MODEL=org/small:3b`);
  expect([models.providers.get('local')?.baseUrl, models.model]).toEqual([
    'http://127.0.0.1:1/v1',
    'local/org/small:3b',
  ]);
});

test("an api key in OpenCode's auth.json is used, and an oauth login there is explained", () => {
  const auth = { google: { type: 'api', key: 'stored-key' }, anthropic: { type: 'oauth', access: 'x' } };
  const { models, secrets } = read('MODEL=gemini/flash', {}, auth);
  expect([models.providers.get('gemini')?.key, secrets.hide('stored-key')]).toEqual(['stored-key', '[secret]']);
  expect(read('MODEL=anthropic/claude', {}, auth).problems).toEqual([
    expect.stringMatching(/oauth login for anthropic.*Set ANTHROPIC_API_KEY/),
  ]);
});

test.for(['https://hub.example.org/mcp', 'HTTPS://Hub.Example.org:443/', 'https://hub.example.org/#/overview'])(
  'HUB_PUBLIC_URL=%s is the address of the hub',
  (address) => expect(read('', { HUB_PUBLIC_URL: address }).hub.publicUrl).toBe('https://hub.example.org'),
);
