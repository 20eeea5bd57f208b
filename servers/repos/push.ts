// `repos_push`. The card is written from the mirror's own objects, and its plan names the commit, so whatever happens in
// the checkout afterwards, the host gets what the card showed or nothing.
import { z } from 'zod';
import { labelled } from '../../hub/approvals/cards.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import { refsOf, repoInput, type Branch, type Checkout } from './checkout.ts';
import type { Checkouts } from './checkouts.ts';
import { leftOutOfPush } from './left-out.ts';
import { lines, unlessFailed, type Mirror } from './mirror.ts';

/** A card lists every commit. */
const MAX_COMMITS = 200;
const FILES_SHOWN = 20;

const planSchema = z.object({
  url: z.string(),
  branch: z.string(),
  commit: z.string(),
  hasUpstream: z.boolean(),
  /** Where the host has the branch. Unset for a new one. */
  from: z.string().optional(),
  commits: z.array(z.string()),
  /** Set where a submodule moves. */
  note: z.string().optional(),
});

export function pushTool(checkouts: Checkouts): BuiltinTool {
  return tool({
    name: 'push',
    description: "Push a branch's commits, by default the current branch's. Commit first.",
    input: z.object({ repo: repoInput, branch: z.string().optional() }),
    needs: 'member',
    effect: 'destructive',
    outside: true,
    async assess(input, { groupId }, signal = new AbortController().signal) {
      const checkout = await checkouts.named(groupId, input.repo, signal);
      const { mirror } = checkout;
      const { name, url } = mirror.repo;
      await mirror.update(signal);
      const { branches, fetched } = await refsOf(checkout);
      const { name: branch, commit, hasUpstream } = await chosen(checkout, branches, input.branch);

      await takeIn(checkout, commit, fetched);
      const { from, commits } = await outgoing(mirror, branch, commit);
      const plan = { url, branch, commit, hasUpstream, from, commits } satisfies z.infer<typeof planSchema>;
      if (from && commits.length === 0) return { plan };
      if (from && (await mirror.git(['merge-base', from, commit]).catch(unlessFailed)) !== from)
        throw new Refusal(
          `The host's ${branch} has commits that yours lacks, and a push never forces. Take them in with ${checkout.how.pull}, then push again.`,
        );
      if (commits.length > MAX_COMMITS)
        throw new Refusal(
          `That is ${counted(commits.length, 'commit')}, and one push takes ${MAX_COMMITS}. Squash them, or push in parts.`,
        );
      const note = await leftOutOfPush(mirror, commit);
      const destination = `${name} ${branch}`;
      return {
        subject: destination,
        summary: `Push ${counted(commits.length, 'commit')} to ${from ? '' : 'the new branch '}${branch} of ${name}`,
        details: labelled({ to: url, branch, ...(await contents(mirror, plan)), ...(note && { note }) }),
        effects: [{ kind: 'operates', destination }],
        // It goes out under the owner's token.
        ownerDecides: true,
        plan: { ...plan, note },
      };
    },
    async run(input, { caller, plan, signal }) {
      const checkout = await checkouts.named(caller.groupId, input.repo);
      const { mirror } = checkout;
      const { url, branch, commit, hasUpstream, from, commits, note } = planSchema.parse(plan);
      const data = { repo: mirror.repo.name, branch, commit, commits };
      if (from && commits.length === 0)
        return {
          text: `The host has every commit of ${branch} already. Changes need ${checkout.how.commit} first.`,
          data,
        };
      // `assess` has just updated the mirror, also for a call that was approved long after its card.
      const now = url === mirror.repo.url ? await outgoing(mirror, branch, commit).catch(unlessFailed) : undefined;
      if (!now || now.from !== from || !new Set(now.commits).isSubsetOf(new Set(commits)))
        throw new Refusal(`The repository has changed since the card was shown, so nothing was pushed. Push again.`);
      await mirror.push(commit, branch, signal);
      // The push is made, whatever state the checkout is in. Its next fetch would tell it the same.
      await noteThePush(checkout, branch, commit, hasUpstream).catch(() => {});
      return {
        text: `Pushed ${counted(commits.length, 'commit')} to ${branch} of ${url}. It is at ${commit.slice(0, 7)}.${note ? ` ${note}` : ''}`,
        data,
      };
    },
  });
}

async function chosen({ where, how, mirror }: Checkout, branches: Branch[], name: string | undefined): Promise<Branch> {
  const branch = branches.find((each) => (name ? each.name === name : each.current));
  if (!branch && name)
    throw new Refusal(`${where} has no branch "${oneLine(name, 100)}". Start it with ${how.branch}.`);
  if (!branch)
    throw new Refusal(
      `${where} is on no branch that has a commit. Start one with ${how.branch}, and use ${how.commit}.`,
    );
  const isValid = branch.name.length <= 200 && (await mirror.accepts(branch.name));
  if (!isValid) throw new Refusal(`That branch's name is not one that git takes. Start another with ${how.branch}.`);
  return branch;
}

/** Copies the commit into the mirror, which checks every object and that none is missing. */
async function takeIn(checkout: Checkout, commit: string, fetched: string[]): Promise<void> {
  const { mirror } = checkout;
  const known = await mirror.known([commit, ...fetched]);
  if (known.includes(commit)) return;
  const revisions = [commit, ...known.map((each) => `^${each}`), ''].join('\n');
  const pack = await checkout.git(['pack-objects', '-q', '--revs', '--stdout'], revisions);
  await mirror.git(['index-pack', '--stdin', '--strict'], pack);
}

/** The commits that the branch would gain, oldest first. For a new branch, those that no other has. */
async function outgoing(mirror: Mirror, branch: string, commit: string): Promise<{ from?: string; commits: string[] }> {
  const from = await mirror.tipOf(branch);
  const listed = await mirror.git([
    'rev-list',
    '--topo-order',
    '--reverse',
    commit,
    '--not',
    from ?? '--branches',
    '--',
  ]);
  return { from, commits: lines(listed) };
}

/** Each commit has its own size, since what one adds and the next takes out is sent too. */
async function contents(
  mirror: Mirror,
  { from, commit, commits }: z.infer<typeof planSchema>,
): Promise<Record<string, string>> {
  if (commits.length === 0) return { at: await mirror.git(['log', '-1', '--format=%h %<(100,trunc)%s', commit, '--']) };
  const log = await mirror.git([
    'log',
    '--no-walk=unsorted',
    '--cc',
    '--shortstat',
    '--format=%x00%h%n%<(100,trunc)%s',
    ...commits,
    '--',
  ]);
  const described = log
    .split('\0')
    .slice(1)
    .map((entry) => {
      const [id, subject = '', ...size] = entry.split('\n');
      return `${id} ${oneLine(subject, 100)} (${size.join('').trim() || 'no changes'})`;
    });
  const [boundary] =
    (await mirror.git(['rev-list', '--boundary', commit, '--not', '--branches', '--'])).match(/(?<=^-)\w+/m) ?? [];
  const base = from ?? boundary ?? (await mirror.git(['hash-object', '-t', 'tree', '--stdin']));
  const stat = await mirror.git([
    'diff',
    '--stat=100,80',
    '--stat-graph-width=6',
    `--stat-count=${FILES_SHOWN}`,
    base,
    commit,
    '--',
  ]);
  return { commits: described.join('\n'), diff: stat.replace(/^ /gm, '') || 'none' };
}

async function noteThePush(checkout: Checkout, branch: string, commit: string, hasUpstream: boolean): Promise<void> {
  const upstream = `refs/remotes/origin/${branch}`;
  await checkout.git(['update-ref', upstream, commit]);
  if (!hasUpstream) await checkout.git(['branch', `--set-upstream-to=${upstream}`, '--', branch]);
}
