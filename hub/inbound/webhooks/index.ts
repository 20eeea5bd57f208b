// `POST /hooks/<secret>`. A delivery and its task are on the disk before the 202.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { addressesIn, type Addresses } from '../../access/addresses.ts';
import type { Caps } from '../../access/caps.ts';
import { BODY_TOOL, hookPrincipal, type Hook, type Hooks } from '../../access/hooks.ts';
import type { Rights } from '../../access/rights.ts';
import { runnable } from '../../access/runnable.ts';
import { defused, tagged, type Prompts } from '../../config/prompts.ts';
import type { Directory } from '../../directory/directory.ts';
import type { Messenger } from '../../outbound/messenger.ts';
import type { Tasks } from '../../queue/tasks.ts';
import type { Transcript } from '../../queue/transcript.ts';
import { Bodies } from '../../runtime/body.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, type Clock } from '../../runtime/clock.ts';
import { HttpError, sendJson } from '../../runtime/http.ts';
import { excerpt, oneLine } from '../../runtime/text.ts';
import type { Store } from '../../store/store.ts';
import type { RequestBytes } from '../../turns/request-size.ts';
import { payloadText } from './payload.ts';
import { signatureFault, standardHeader, type Header } from './signatures.ts';

const MAX_BODY_BYTES = 2 * 2 ** 20;
/** For all of a group's hooks. It is below the cap on unattended turns, so that schedules still have room. */
const DELIVERIES_AN_HOUR = 60;
const ID_HEADERS = ['x-github-delivery', 'x-gitea-delivery', 'idempotency-key', 'x-gitlab-event-uuid'];
/** Some senders say only here what has happened. */
const EVENT_HEADERS = ['x-github-event', 'x-gitea-event', 'x-gitlab-event', 'x-event-key'];

export interface WebhookDeps {
  store: Store;
  hooks: Hooks;
  tasks: Tasks;
  transcript: Transcript;
  rights: Rights;
  directory: Directory;
  caps: Caps;
  addresses: Addresses;
  messenger: Messenger;
  prompts: Prompts;
  requestBytes: RequestBytes;
  clock: Clock;
}

export class Webhooks {
  readonly #deps: WebhookDeps;
  readonly #bodies = new Bodies(MAX_BODY_BYTES);

  constructor(deps: WebhookDeps) {
    this.#deps = deps;
  }

  async serve(request: IncomingMessage, response: ServerResponse, secret: string): Promise<void> {
    const { hooks, clock } = this.#deps;
    const header: Header = (name) => request.headersDistinct[name]?.[0] || undefined;
    const { id, signature } = this.#hookWith(secret);
    if (request.method !== 'POST') {
      response.setHeader('allow', 'POST');
      throw new HttpError(405, 'Send a POST with JSON, a form or text.');
    }
    if ((header('content-encoding') ?? 'identity') !== 'identity')
      throw new HttpError(415, 'Send the body without compression.');
    const bytes = await this.#bodies.read(request, response, String(id));
    const fault = signatureFault(this.#hookWith(secret), header, bytes, clock.now());
    if (fault) throw new HttpError(403, fault);
    // No signature covers the address.
    const parts = [signature ? '' : restOfAddress(request), await payloadText(bytes, header('content-type'))];
    // GitHub's first delivery, its ping, holds the address that it was sent to.
    const body = parts.filter(Boolean).join('\n').replaceAll(secret, '[secret]');

    // It may have been deleted meanwhile. Nothing waits from here on, so two copies of a delivery cannot both pass.
    const hook = this.#hookWith(secret);
    const deliveryId = standardHeader(header, 'id') ?? ID_HEADERS.map(header).find(Boolean);
    const earlier = hooks.taskOfDelivery(hook, deliveryId);
    if (earlier) return sendJson(response, 202, { task: earlier, repeated: true });
    this.#keepToRate(hook, response);
    const event = EVENT_HEADERS.map(header).find(Boolean);
    sendJson(response, 202, { task: this.#start(hook, { deliveryId, event, body }) });
  }

  #hookWith(secret: string): Hook {
    const hook = this.#deps.hooks.withSecret(secret);
    if (!hook) throw new HttpError(404, 'There is no such hook.');
    return hook;
  }

  #keepToRate(hook: Hook, response: ServerResponse): void {
    const { hooks, caps, clock } = this.#deps;
    const oldest = hooks.nthNewestAt(hook.groupId, DELIVERIES_AN_HOUR, clock.now() - HOUR_MS);
    if (oldest === undefined && !caps.refuseTask(hook.groupId, { unattended: true })) return;
    if (oldest !== undefined)
      this.#tell(
        hook,
        `A group's hooks take ${DELIVERIES_AN_HOUR} deliveries an hour. Have the sender send fewer kinds of events.`,
      );
    const waitMs = oldest === undefined ? MINUTE_MS : oldest + HOUR_MS - clock.now();
    response.setHeader('retry-after', Math.ceil(waitMs / SECOND_MS));
    throw new HttpError(429, 'There are too many deliveries. Send this one again after the time in Retry-After.');
  }

  #start(hook: Hook, { deliveryId, event, body }: { deliveryId?: string; event?: string; body: string }): number {
    const { store, hooks, tasks, transcript, addresses, prompts, requestBytes } = this.#deps;
    const { groupId } = hook;
    const target = runnable(this.#deps, hook);
    if ('obstacle' in target) {
      this.#tell(hook, `${target.obstacle} Mend that, or delete the hook.`);
      throw new HttpError(503, "This hook cannot run now. The hub's owner has been told why.");
    }
    addresses.give(groupId, addressesIn(hook.prompt, { bare: true }), { echo: hook.tainted });
    addresses.give(groupId, addressesIn(body).slice(0, 1000));
    const shown = excerpt(body, requestBytes(groupId), `${BODY_TOOL} has all of it.`);
    const data = tagged('outside-data', { from: 'a webhook', event: event && oneLine(event, 100) }, shown);
    return store.transaction(() => {
      const taskId = tasks.add({
        kind: 'event',
        groupId,
        conversationId: transcript.isolatedConversation(groupId),
        chat: target.chat,
        principal: hookPrincipal(hook),
        source: hookPrincipal(hook),
        model: hook.model,
        unattended: true,
        tainted: true,
        private: hook.private,
        prompt: prompts.render('hook', { name: defused(hook.name), prompt: defused(hook.prompt), data }),
      });
      hooks.addDelivery(hook, { taskId, deliveryId, body });
      return taskId;
    });
  }

  /** Few senders try again, so somebody must hear that deliveries are refused. */
  #tell({ id, name, groupId }: Hook, why: string): void {
    const { messenger, directory } = this.#deps;
    const note = `The hook ${name} of ${directory.groups.nameOf(groupId)} is refusing deliveries. ${why}`;
    messenger.notifyOnce(`hook:${id}`, DAY_MS, directory.ownerChat(), note);
  }
}

/** Some senders say in the path or the query what has happened. */
function restOfAddress({ url = '' }: IncomingMessage): string {
  const [, rest] = /\/hooks\/[^/?]+(?:\/?$|(.+))/.exec(url) ?? [];
  return rest ? `The address went on with: ${rest}` : '';
}
