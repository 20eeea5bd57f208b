// What a shell's `git fetch` talks to. It is answered from the mirror by `upload-pack`, which can only read, so no
// request of a shell's reaches the repository's host or its token.
import { pipeline } from 'node:stream/promises';
import { gunzipSync } from 'node:zlib';
import pLimit from 'p-limit';
import type { Repo } from '../../hub/config/repos.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { isAmong, type Groups } from '../../hub/directory/groups.ts';
import { readBody } from '../../hub/runtime/body.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { OwnSite } from '../../hub/sandboxes/gate.ts';
import { Mirror } from './mirror.ts';

/** It exists only in the shell's proxy. */
const HOST = 'repos.hubbub.internal';
const MAX_REQUEST_BYTES = 10 * 2 ** 20;
const AT_ONCE = 4;

export const originOf = ({ name }: Repo): string => `http://${HOST}/${name}.git`;

export const mirrorsOf = (settings: Settings): Mirror[] => settings.repos.map((repo) => new Mirror(settings, repo));

export function fetchingSite(mirrors: Mirror[], groups: Groups): OwnSite {
  const inTurn = pLimit(AT_ONCE);
  const answer: OwnSite['answer'] = async (groupId, request, response) => {
    const [, name, step] = /^http:\/\/[^/]+\/(\w+)\.git\/(.*)/.exec(request.url ?? '') ?? [];
    const mirror = mirrors.find(({ repo }) => repo.name === name && isAmong(groups.named(groupId), repo.groups));
    if (!mirror) throw new Refusal('This group has no such repository. repos_status lists its own.');
    const listing = request.method === 'GET' && step === 'info/refs?service=git-upload-pack';
    if (!listing && !(request.method === 'POST' && step === 'git-upload-pack'))
      throw new Refusal('Git can only fetch from here. To push, commit and then call the tool repos_push.');

    const gone = new AbortController();
    response.once('close', () => gone.abort());
    if (listing) await mirror.update(gone.signal);
    await inTurn(async () => {
      if (gone.signal.aborted) return;
      const sent = listing ? undefined : await readBody(request, MAX_REQUEST_BYTES);
      const zipped = sent && request.headers['content-encoding'] === 'gzip';
      const body = zipped ? gunzipSync(sent, { maxOutputLength: MAX_REQUEST_BYTES }) : sent;
      const { output, done } = mirror.uploadPack(body, gone.signal);
      response.writeHead(200, {
        'content-type': `application/x-git-upload-pack-${listing ? 'advertisement' : 'result'}`,
      });
      if (listing) response.write('001e# service=git-upload-pack\n0000');
      await Promise.all([pipeline(output, response, { end: false }), done]);
      response.end();
    });
  };
  return { host: HOST, answer };
}
