import { z } from 'zod';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { counted } from '../../hub/runtime/text.ts';
import { pageInput, pageOf } from '../paging.ts';
import { repoInput, type Checkout } from './checkout.ts';
import type { Checkouts } from './checkouts.ts';
import { HubCheckout } from './hub-checkout.ts';
import { lines } from './mirror.ts';

export function statusTool(checkouts: Checkouts): BuiltinTool {
  const describe = async (checkout: Checkout, signal: AbortSignal): Promise<string> => {
    const state = await checkouts.forCall(checkout, signal);
    if (state.kind === 'failed') return state.failure;
    const { name, url } = checkout.mirror.repo;
    const said = [
      `${name} (${url}) is in ${checkout.where}`,
      state.mismatch,
      checkouts.noteOn(checkout),
      ...(await position(checkout)),
    ];
    if (checkout instanceof HubCheckout) {
      const changes = await checkout.changes();
      said.push(`${counted(changes.length, 'changed file')} not committed.`, ...changes, await checkout.diff());
    }
    return said.filter(Boolean).join('\n');
  };
  return tool({
    name: 'status',
    description: "Each repository's branch, last commits and changes.",
    input: z.object({ repo: repoInput, page: pageInput }),
    needs: 'member',
    effect: 'reads',
    outside: true,
    async run({ repo, page }, { caller: { groupId }, signal }) {
      const shown = repo ? [await checkouts.named(groupId, repo, signal)] : checkouts.of(groupId);
      return pageOf(
        (await Promise.all(shown.map((each) => describe(each, signal)))).join('\n\n'),
        'repos_status',
        page,
      );
    },
  });
}

async function position(checkout: Checkout): Promise<string[]> {
  const format =
    '--format=%(HEAD)%(refname:lstrip=2)%(if)%(upstream)%(then), following %(upstream:short) %(upstream:track)%(end)';
  const [branches, commits] = await Promise.all([
    checkout.git(['for-each-ref', format, 'refs/heads']),
    checkout.git(['rev-list', '-5', '--oneline', '--ignore-missing', 'HEAD', '--']),
  ]);
  const branch = lines(branches).find((line) => line.startsWith('*'));
  if (commits.length === 0) return ['It has no commit yet.'];
  return [branch ? `On the branch ${branch.slice(1).trim()}` : 'Detached, on no branch', ...lines(commits)];
}
