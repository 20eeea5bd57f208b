// The page on which the owner lets a client in. Until the browser is known to be theirs, it says nothing of the hub.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { errors, type Provider } from 'oidc-provider';
import { z } from 'zod';
import { OWNER_PRINCIPAL } from '../access/caller.ts';
import { belowAdmin, type Rights } from '../access/rights.ts';
import { OWNER_BEARER } from '../access/tokens.ts';
import { readJson, Sessions, type SessionDeps } from '../dashboard/sessions.ts';
import type { Groups } from '../directory/groups.ts';
import { OWNER_ID } from '../directory/people.ts';
import type { Gateway } from '../gateway/gateway.ts';
import { textOf } from '../gateway/upstream.ts';
import { HttpError, sendJson } from '../runtime/http.ts';
import { oneLine } from '../runtime/text.ts';
import { SCOPES, serverOf } from './provider.ts';
import type { Records } from './records.ts';
import type { Applicant, SignIn, SignIns } from './sign-ins.ts';

const MAX_ANSWER_BYTES = 2 ** 20;

const asked = z.object({
  client_id: z.string(),
  redirect_uri: z.string(),
  resource: z.union([z.string().transform((one) => [one]), z.array(z.string())]),
});
const answer = z.object({
  allow: z.object({ group: z.string(), tools: z.array(z.string()), ask: z.boolean() }).optional(),
});
const allowed = z.object({ id: z.number() });

export interface ConsentDeps extends SessionDeps {
  signIns: SignIns;
  groups: Groups;
  rights: Rights;
  gateway: Gateway;
}

interface Visit {
  signIn: SignIn;
  client: Applicant;
  resources: string[];
  byOwner: boolean;
}

export class Consent {
  readonly #provider: Provider;
  readonly #records: Records;
  readonly #deps: ConsentDeps;
  readonly #sessions: Sessions;

  constructor(provider: Provider, records: Records, deps: ConsentDeps) {
    this.#provider = provider;
    this.#records = records;
    this.#deps = deps;
    this.#sessions = new Sessions(deps);
  }

  async describe(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { signIn, client, resources, byOwner } = await this.#visit(request, response);
    sendJson(response, 200, { client, code: signIn.code, groups: byOwner ? this.#offer(resources) : undefined });
  }

  /** Answers with where the browser goes next. */
  async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.#sessions.checkOrigin(request);
    const { allow } = await readJson(request, answer, MAX_ANSWER_BYTES, '{"allow": {"group", "tools", "ask"}} or {}');
    const visit = await this.#visit(request, response);
    const result = allow
      ? { login: { accountId: OWNER_ID, remember: false }, consent: { grantId: await this.#grant(visit, allow) } }
      : { error: 'access_denied', error_description: 'The owner said no.' };
    sendJson(response, 200, { next: await this.#provider.interactionResult(request, response, result) });
  }

  /** The sign-in that this browser began, which its cookie names. */
  async #visit(request: IncomingMessage, response: ServerResponse): Promise<Visit> {
    const interaction = await this.#provider.interactionDetails(request, response).catch((error: unknown) => {
      if (!(error instanceof errors.SessionNotFound)) throw error;
    });
    const signIn = interaction && this.#deps.signIns.get(interaction.uid);
    if (!interaction || !signIn || signIn.answered)
      throw new HttpError(410, 'This sign-in is over, or began in another browser. Start again in the app.');
    const { client_id: id, redirect_uri: redirect, resource: resources } = asked.parse(interaction.params);
    const client = (signIn.client ??= await this.#applicant(id, redirect));
    return { signIn, client, resources, byOwner: signIn.confirmed || this.#sessions.isSignedIn(request) };
  }

  async #applicant(id: string, redirect: string): Promise<Applicant> {
    const claimed = (await this.#provider.Client.find(id).catch(() => undefined))?.clientName ?? '';
    // It becomes a token's name and stands in the owner's chat, so it keeps no markup.
    const name = oneLine(claimed.replace(/[^\p{L}\p{N}.-]+/gu, ' '), 50) || 'client';
    return { id, name, publisher: URL.parse(id)?.host, redirect };
  }

  /** The tools that a grant could have in each group. */
  #offer(resources: string[]) {
    const { groups, rights, gateway } = this.#deps;
    const servers = resources.map((resource) => serverOf(resource, this.#provider.issuer));
    return groups.list().map(({ id }) => {
      const owner = rights.caller({ via: 'client', principal: OWNER_PRINCIPAL, groupId: id });
      const visible = owner
        ? gateway.visible({ ...owner, tier: belowAdmin(owner.tier), admin: false, operator: false })
        : [];
      const tools = visible
        .filter(({ upstream }) => servers.includes('') || servers.includes(upstream.name))
        .map(({ name, upstream, tool }) => ({
          name,
          server: upstream.name,
          changes: tool.changes,
          description: oneLine(tool.definition.description ?? '', 200),
        }));
      return { id, tools };
    });
  }

  async #grant(visit: Visit, allow: NonNullable<z.infer<typeof answer>['allow']>): Promise<string> {
    const { gateway, rights } = this.#deps;
    const { signIn, client, resources, byOwner } = visit;
    const caller = rights.ofBearer(OWNER_BEARER);
    if (!byOwner || !caller)
      throw new HttpError(
        403,
        `Only the owner can allow this. Send /connect ${signIn.code} in your chat with the hub.`,
      );
    const offered = this.#offer(resources).find(({ id }) => id === allow.group)?.tools ?? [];
    const lacking = allow.tools.find((tool) => !offered.some(({ name }) => name === tool));
    if (lacking !== undefined)
      throw new HttpError(400, `${oneLine(lacking, 100)} is not on offer in that group. Load the page again.`);
    const result = await gateway.call({ caller, tool: 'admin_sign_in_allow', args: { code: signIn.code, ...allow } });
    if (result.isError) throw new HttpError(400, textOf(result));

    this.#records.keepClient(client.id);
    const grant = new this.#provider.Grant({ accountId: OWNER_ID, clientId: client.id });
    grant.jti = String(allowed.parse(result.structuredContent).id);
    grant.addOIDCScope(SCOPES.join(' '));
    for (const resource of resources) grant.addResourceScope(resource, SCOPES.join(' '));
    return grant.save();
  }
}
