import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { serve } from '../../test/support/serve.ts';
import { git } from './git.ts';

const environment = { PATH: process.env.PATH };

async function repository() {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), 'hubbub-git-')));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  await git(['init'], { environment, cwd });
  return cwd;
}

test("git runs no hook, and reads neither the user's configuration nor a repository above its folder", async () => {
  const cwd = await repository();
  mkdirSync(join(cwd, '.git/hooks'));
  writeFileSync(join(cwd, '.git/hooks/pre-commit'), '#!/bin/sh\ntouch ran\n', { mode: 0o755 });
  writeFileSync(join(cwd, '.gitconfig'), '[user]\nname = Home\n');
  const config = { 'user.name': 'Given', 'user.email': 'given@example.org' };
  const options = { environment: { ...environment, HOME: cwd, GIT_AUTHOR_NAME: 'Inherited' }, cwd, config };
  await git(['commit', '--allow-empty', '--file=-'], { ...options, input: 'First' });
  expect(String(await git(['log', '--format=%an %s'], options))).toBe('Given First\n');
  expect(String(await git(['config', '--get-all', 'user.name'], options))).toBe('Given\n');
  expect(existsSync(join(cwd, 'ran'))).toBe(false);
  await expect(git(['log'], { environment, cwd: join(cwd, '.git/hooks') })).rejects.toThrow('not a git repository');
});

test('git uses only the protocols that it is allowed', async () => {
  const args = ['ls-remote', await repository()];
  await expect(git(args, { environment, protocols: ['https'] })).rejects.toThrow("transport 'file' not allowed");
  expect(await git(args, { environment, protocols: ['file'] })).toHaveLength(0);
});

test('git asks for no password, and a deadline or an abort ends it', async () => {
  const stopping = new AbortController();
  const server = await serve(({ url }, response) => {
    if (url?.startsWith('/locked')) response.writeHead(401, { 'www-authenticate': 'Basic' }).end();
    if (url?.startsWith('/stopped')) stopping.abort(new Error('Stopped.'));
  });
  onTestFinished(() => server.close().then(() => {}));
  const list = (path: string, more = {}) =>
    git(['ls-remote', server.url + path], { environment, protocols: ['http'], ...more });
  await expect(list('/locked')).rejects.toThrow('terminal prompts disabled');
  await expect(list('/silent', { deadlineMs: 50 })).rejects.toThrow('git ls-remote timed out');
  await expect(list('/stopped', { signal: stopping.signal })).rejects.toThrow('Stopped.');
});

test('a missing git gets a sentence with the mend', async () => {
  await expect(git(['version'], { environment: {} })).rejects.toThrow('apt install git');
});
