// Fetches what a client publishes: its description and its keys. A stranger picks the address.
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import type { Settings } from '../config/settings.ts';
import { readBody } from '../runtime/body.ts';
import { MINUTE_MS, SECOND_MS, type Clock } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import { VERSION } from '../runtime/package.ts';
import { oneLine } from '../runtime/text.ts';
import { AddressRule } from '../sandboxes/address-rule.ts';

export const MAX_DOCUMENT_BYTES = 2 ** 16;
/** For clients that hold no grant. */
const FETCHES_A_MINUTE = 30;
const TIMEOUT_MS = 5 * SECOND_MS;

export interface DocumentDeps {
  settings: Settings;
  clock: Clock;
  log: Log;
}

export class ClientDocuments {
  readonly #deps: DocumentDeps;
  readonly #rule: AddressRule;
  #fetchedAt: number[] = [];

  constructor(deps: DocumentDeps) {
    this.#deps = deps;
    this.#rule = new AddressRule(deps.settings.web);
  }

  /** Why it failed goes to the log alone: it would tell a stranger about the hub's network. */
  async fetch(url: URL, { granted }: { granted: boolean }): Promise<Response> {
    const { clock, log } = this.#deps;
    if (!granted) {
      this.#fetchedAt = this.#fetchedAt.filter((at) => at > clock.now() - MINUTE_MS);
      if (this.#fetchedAt.length >= FETCHES_A_MINUTE) throw new Refusal('Too many clients are signing in.');
      this.#fetchedAt.push(clock.now());
    }
    try {
      return await this.#get(url);
    } catch (error) {
      log.warn('system', oneLine(`A client's document at ${url.host} was not read: ${describeError(error)}`, 500));
      throw error;
    }
  }

  async #get(url: URL): Promise<Response> {
    const lookup = await this.#rule.admit(url);
    const headers = { accept: 'application/json', 'user-agent': `Hubbub/${VERSION}` };
    const request = get(url, { lookup, headers, agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) });
    try {
      const [response]: IncomingMessage[] = await once(
        request.on('error', () => {}),
        'response',
      );
      if (response?.statusCode !== 200) throw new Refusal(`It answered with status ${response?.statusCode}.`);
      const body = await readBody(response, MAX_DOCUMENT_BYTES);
      return new Response(body.toString(), { headers: { 'cache-control': response.headers['cache-control'] ?? '' } });
    } finally {
      request.destroy();
    }
  }
}
