// A real git server with a password: `git http-backend`, behind HTTP Basic.
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { serve } from './serve.ts';

export const GIT_TOKEN = 'glpat-token/for:tests';
export const READING_TOKEN = 'glpat-only-reads';
const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };

/** It has `site.git`, whose `main` has a README with a typo, at the tag `v1`. */
export async function startGitHost() {
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-git-host-'));
  const work = join(folder, 'work');
  const run = (...args: string[]) =>
    execFileSync('git', args, { env, cwd: folder, encoding: 'utf8', stdio: 'pipe' }).trim();
  /** Runs git on the server's repository. */
  const git = (...args: string[]) => run('--git-dir=site.git', ...args);
  /** Somebody else's commit on the default branch. */
  const commit = (subject: string, files: Record<string, string>) => {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(work, name)), { recursive: true });
      writeFileSync(join(work, name), content);
    }
    const own = ['--work-tree=work', '-c', 'user.name=Other', '-c', 'user.email=other@example.org'];
    git(...own, 'reset', '-q');
    git(...own, 'add', ...Object.keys(files));
    git(...own, 'commit', '-qm', subject);
  };
  run('init', '-q', '--bare', '--template=', '--initial-branch=main', 'site.git');
  commit('First', { 'README.md': 'Helo, world\n' });
  git('tag', 'v1');

  const state = { isPublic: false, pushRequests: 0 };
  const server = await serve(({ url = '', method, headers }, response, body) => {
    const [path = '', query = ''] = url.split('?');
    const pushes = url.includes('git-receive-pack');
    if (pushes) state.pushRequests++;
    const password = atob(headers.authorization?.slice('Basic '.length) ?? '').replace(/^[^:]*:/, '');
    if (![GIT_TOKEN, READING_TOKEN].includes(password) && (pushes || !state.isPublic))
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    if (pushes && password === READING_TOKEN) return response.writeHead(403).end();
    const cgi = {
      GIT_PROJECT_ROOT: folder,
      GIT_HTTP_EXPORT_ALL: '1',
      REMOTE_USER: 'user',
      PATH_INFO: path,
      QUERY_STRING: query,
      REQUEST_METHOD: method,
      CONTENT_TYPE: headers['content-type'],
      HTTP_CONTENT_ENCODING: headers['content-encoding'],
      HTTP_GIT_PROTOCOL: headers['git-protocol']?.toString(),
    };
    const options = { env: { ...env, ...cgi }, encoding: 'buffer', maxBuffer: 2 ** 30 } as const;
    const backend = execFile('git', ['http-backend'], options, (_, output) => {
      const end = output.indexOf('\r\n\r\n');
      const fields = output.toString('latin1', 0, end).split('\r\n');
      const { Status = '200', ...rest } = Object.fromEntries(fields.map((field) => field.split(': ')));
      response.writeHead(parseInt(Status), rest).end(output.subarray(end + 4));
    });
    return backend.stdin?.on('error', () => {}).end(body);
  });
  onTestFinished(async () => {
    await server.close();
    rmSync(folder, { recursive: true, force: true });
  });
  const subjects = (branch = 'main') => git('log', '--format=%s', branch).split('\n');
  return Object.assign(state, {
    url: `${server.url}/site.git`,
    folder,
    close: server.close,
    run,
    git,
    commit,
    subjects,
  });
}
