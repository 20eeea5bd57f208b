// Third-party servers from chat: an agent proposes one, and the owner decides each time.
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { labelled } from '../../hub/approvals/cards.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { tool, type BuiltinServer, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Catalog } from '../../hub/gateway/catalog.ts';
import type { ServerChanges } from '../../hub/gateway/third-party/adding/index.ts';
import {
  linesOf,
  notesOn,
  proposalSchema,
  propose,
  wishSchema,
} from '../../hub/gateway/third-party/adding/proposal.ts';
import { isNamedLikeSecret, steersLaunch, waysOf } from '../../hub/gateway/third-party/adding/recipe.ts';
import { searchRegistry } from '../../hub/gateway/third-party/adding/registry.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';

const MAX_FOUND = 10;
/** With `CONFINE=true` it is refused where it cannot be confined, also if somebody trusts it later. */
const NEVER_TRUSTED = { TRUST: 'limited', CONFINE: 'true' };

interface ServersDeps {
  settings: Settings;
  catalog: Catalog;
  serverChanges: ServerChanges;
}

export function serversServer(deps: ServersDeps): BuiltinServer {
  return { name: 'servers', deferred: true, tools: [find(deps), add(deps), remove(deps)] };
}

function find({ settings }: ServersDeps): BuiltinTool {
  return tool({
    name: 'find',
    description:
      'Search the public registry of MCP servers by name, such as "github". Prefer the one that the service itself publishes.',
    input: z.object({ query: z.string().trim().min(1).max(200) }),
    needs: 'member',
    effect: 'reads',
    outside: true,
    public: true,
    async run({ query }, { signal }) {
      const found = await searchRegistry(settings.web.mcpRegistryUrl, query, signal);
      const servers = found.slice(0, MAX_FOUND).map((entry) => {
        const { name, version, description, status } = entry;
        return { name, version, description, status, ways: waysOf(entry) };
      });
      const lines = servers.map(({ name, version, description, status, ways }) => {
        const facts = [
          version,
          ways.join(', ') || 'cannot be added from here',
          ...(status === 'active' ? [] : [status]),
        ];
        return oneLine(`${name} (${facts.join('; ')}): ${description}`, 600);
      });
      if (found.length > MAX_FOUND) lines.push('There are more. Search for more of the name.');
      return {
        text: lines.join('\n') || 'No server has that in its name. Try one word, such as the product.',
        data: { servers },
      };
    },
  });
}

function add({ settings, catalog, serverChanges }: ServersDeps): BuiltinTool {
  return tool({
    name: 'add',
    description:
      'Propose a third-party MCP server to the owner. Never ask for a key or a token: the hub sends the owner a page for those.',
    input: wishSchema,
    needs: 'admin',
    proposable: true,
    effect: 'changes',
    outside: true,
    async assess(wish, caller, signal, call) {
      refuseUnasked(caller);
      const { name, env = {} } = wish;
      const builtin = catalog.ownerOf(`${name}_`);
      if (builtin?.trust === 'builtin')
        throw new Refusal(`"${builtin.name}" is a built-in server. Pick a name that starts otherwise.`);
      const secret = Object.keys(env).find(isNamedLikeSecret);
      if (secret)
        throw new Refusal(`A secret must not pass through a model. Name ${secret} in "secrets", without its value.`);
      const steering = Object.keys(env).find(steersLaunch);
      if (steering)
        throw new Refusal(
          `${steering} can change what runs and what it reads. Leave it out: the owner can set it in .env.`,
        );
      // A refusal may quote the entry.
      if (wish.registry) call?.turn?.taint();
      const proposal = call?.plan
        ? proposalSchema.parse(call.plan)
        : await propose(wish, NEVER_TRUSTED, settings, signal);
      serverChanges.checkAdding(proposal);
      const later = proposal.secrets.length > 0 ? ['After your yes I send you a page for its secrets.'] : [];
      return {
        effects: [{ kind: 'installs' }],
        summary: `Add the server ${name}, with limited trust`,
        details: [labelled({ variables: linesOf(proposal).join('\n') }), ...notesOn(proposal, settings), ...later].join(
          '\n',
        ),
        target: name,
        subject: name,
        plan: proposal,
      };
    },
    async run({ name }, { plan, caller }) {
      const proposal = proposalSchema.parse(plan);
      if (proposal.secrets.length === 0)
        return { text: await serverChanges.add(proposal), data: { name, added: true } };
      serverChanges.askForSecrets(proposal, caller);
      const text = `The hub has sent the owner a page for the secrets of ${name}. The server starts once they are typed in there.`;
      return { text, data: { name, added: false } };
    },
  });
}

function remove({ serverChanges }: ServersDeps): BuiltinTool {
  return tool({
    name: 'remove',
    description: 'Remove a third-party MCP server, if the owner agrees.',
    input: z.object({ name: z.string().trim().toLowerCase() }),
    needs: 'admin',
    effect: 'destructive',
    assess({ name }, caller) {
      refuseUnasked(caller);
      serverChanges.checkRemoving(name);
      const summary = `Remove the server ${name}, with its secrets, login and grants`;
      return { effects: [{ kind: 'installs' }], summary, target: name, subject: name };
    },
    run: async ({ name }) => ({ text: await serverChanges.remove(name), data: { name } }),
  });
}

/** A client's calls get no card, and a token for `*` must not be a way to run programs on this machine. */
function refuseUnasked({ via, operator, ask }: Caller): void {
  if (via !== 'agent' && !operator && !ask)
    throw new Refusal(
      'The owner decides on each server. Use a token made with --ask, or "hubbub server add" and "remove".',
    );
}
