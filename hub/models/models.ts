// A turn's way to its model: counted against budgets, tried again briefly, and ended with a sentence on failure.
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { hookIdOf, type Hooks } from '../access/hooks.ts';
import type { Turn } from '../sessions/turn.ts';
import type { HarnessName } from '../config/agents.ts';
import { unfitModel } from '../config/harnesses.ts';
import { findModel, type ModelSettings, type Provider } from '../config/models.ts';
import type { Group, Groups } from '../directory/groups.ts';
import { sleep, type Clock } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import { readBody } from '../runtime/body.ts';
import { HttpError } from '../runtime/http.ts';
import type { Secrets } from '../runtime/log.ts';
import { OAuthLogin } from '../runtime/oauth/login.ts';
import { oneLine } from '../runtime/text.ts';
import { hasMoneyBudget, unpricedNotice, type Budgets } from './budgets.ts';
import { afterPlanFailure, forPlan, planLimit, planRefusal } from './chatgpt.ts';
import { withShorterAnswer } from './cures.ts';
import { afterFailure, type Failure } from './failures.ts';
import { isListed, listModels, showModels, type ModelList } from './listing.ts';
import { Meter, NO_TOKENS, type Metered } from './meter.ts';
import { costOf, priceOf, type Price } from './prices.ts';
import { requestProvider } from './provider.ts';
import type { Usage } from './usage.ts';

export interface Model {
  /** `provider/model` */
  name: string;
  /** What the provider calls it. */
  id: string;
  provider: Provider;
}

export interface ModelRequest {
  model: Model;
  path: string;
  body: Buffer | string;
  headers?: IncomingHttpHeaders;
  /** Aborts when the one who asked has gone. */
  signal?: AbortSignal;
  /** Picks out failures that the one who asked can cure, whatever their status. They are passed on at once. */
  curable?: (failure: Failure) => boolean;
}

/** The caller must read `response` to its end or destroy it. A refusal is one that the harness may be able to cure. */
export type ModelAnswer = { kind: 'response'; response: IncomingMessage } | ({ kind: 'refusal' } & Failure);

/** Whom a call is for, and the schedule, hook or memory that makes it for them. */
interface Use {
  principal: string;
  source?: string;
}

interface ModelDeps {
  settings: ModelSettings;
  /** Of groups that name none. */
  harness: HarnessName;
  groups: Groups;
  usage: Usage;
  budgets: Budgets;
  hooks: Hooks;
  secrets: Secrets;
  clock: Clock;
}

const NO_MODEL =
  'No model is set yet. Put MODEL=anthropic/claude-sonnet-5-5 and ANTHROPIC_API_KEY=… in .env (or, for a local ' +
  'server such as Ollama, AI_PROVIDER_URL and AI_MODEL), then restart the hub.';
const MAX_ANSWER_MIB = 32;

export class Models {
  readonly #deps: ModelDeps;
  readonly #prices = new Map<string, Promise<Price | undefined>>();

  readonly #login?: OAuthLogin;

  constructor(deps: ModelDeps) {
    this.#deps = deps;
    const { plan } = deps.settings.chatgpt;
    this.#login = plan && new OAuthLogin(plan.login, { ...deps, dataDir: plan.dataDir });
  }

  /** Refuses a name whose provider this hub has no key for. */
  find(name: string): Model {
    const found = findModel(name, this.#deps.settings.providers);
    if ('problem' in found) throw new Refusal(found.problem);
    return found;
  }

  list(provider: Provider): Promise<ModelList> {
    return this.#withKey(provider).then(listModels, (error: unknown) => ({
      kind: 'unreachable',
      why: describeError(error),
    }));
  }

  async #withKey(provider: Provider): Promise<Provider> {
    return provider.plan ? { ...provider, key: await this.#login?.accessToken() } : provider;
  }

  /** Refuses a model that its provider does not list. Resolves with a warning if there is no list to look in. */
  async check(name: string): Promise<string | undefined> {
    const { provider, id } = this.find(name);
    const list = await this.list(provider);
    if (list.kind !== 'listed' || list.models.length === 0) {
      const why = 'why' in list ? ` (${this.#deps.secrets.hide(list.why)})` : '';
      return `The name is unchecked, since ${provider.name} gave no list of its models${why}.`;
    }
    if (isListed(id, list.models)) return undefined;
    throw new Refusal(
      `The provider ${provider.name} has no model called ${oneLine(id, 100)}. It has ${showModels(provider, list.models, id)}.`,
    );
  }

  /** The group's model or a task's `own`, then the fallback if there is one for its harness. Refuses when there is none. */
  of(group: Group, own?: string): [Model, ...Model[]] {
    const fallback = this.#fallbackOf(group);
    const name = own ?? group.model ?? this.#deps.settings.model;
    if (!name) throw new Refusal(NO_MODEL);
    return fallback && fallback !== name ? [this.find(name), this.find(fallback)] : [this.find(name)];
  }

  #fallbackOf(group: Group | undefined): string | undefined {
    return this.lacksFallback(group ?? {}) ? undefined : this.#deps.settings.fallback;
  }

  /** Whether the hub has a fallback that the group's harness cannot speak to. */
  lacksFallback(group: Pick<Group, 'harness'>): boolean {
    const { fallback } = this.#deps.settings;
    return fallback !== undefined && this.unfit(group, fallback) !== undefined;
  }

  /** Why the group's harness cannot speak to the model, by default the group's own. `undefined` if it can. */
  unfit(group: Pick<Group, 'harness' | 'model'>, name = group.model ?? this.#deps.settings.model): string | undefined {
    const [model] = this.usable(name ? [name] : []);
    return model && unfitModel(group.harness ?? this.#deps.harness, model);
  }

  /** Like `of`, without a model that may not serve this use. */
  permitted(group: Group, use: Use, own?: string): [Model, ...Model[]] {
    const all = this.of(group, own);
    const unfit = this.unfit(group, own);
    if (unfit) throw new Refusal(unfit);
    const [first, ...rest] = all.filter((model) => !this.barred(model, use));
    if (!first) throw new Refusal(this.barred(all[0], use));
    return [first, ...rest];
  }

  /** Why the model may not serve this use, or `undefined` if it may. */
  barred({ provider: { plan } }: Model, { principal, source }: Use): string | undefined {
    return plan && planRefusal(plan, this.#deps.hooks.get(hookIdOf(principal) ?? 0)?.principal ?? principal, source);
  }

  /** Those of `names` that the hub still has a key for. */
  usable(names: string[]): Model[] {
    return names.map((name) => findModel(name, this.#deps.settings.providers)).filter((found) => 'id' in found);
  }

  price(model: Model): Promise<Price | undefined> {
    const price = this.#prices.get(model.name) ?? priceOf(model);
    this.#prices.set(model.name, price);
    return price;
  }

  /** Refuses a model whose calls a budget in dollars could not count. */
  async checkPriced(group: Group, models: Model[]): Promise<void> {
    const unpriced = await this.#unpriced(group, models);
    if (unpriced) throw new Refusal(unpriced);
  }

  async #unpriced(group: Group | undefined, models: Model[]): Promise<string | undefined> {
    if (!hasMoneyBudget(this.#deps.settings) && !hasMoneyBudget(group ?? {})) return undefined;
    for (const model of models) if (!(await this.price(model))) return unpricedNotice(model);
    return undefined;
  }

  /** Throws once the turn is over. The status is 402 because a harness would try 429 and 5xx again, for minutes. */
  async request(turn: Turn, request: ModelRequest): Promise<ModelAnswer> {
    const { clock, secrets, groups, budgets } = this.#deps;
    let { body } = request;
    const group = groups.get(turn.caller.groupId);
    const hasFallback = ![undefined, request.model.name].includes(this.#fallbackOf(group));
    const { plan } = request.model.provider;
    const barred = this.barred(request.model, { principal: turn.caller.principal, source: turn.source });
    const over = barred ?? budgets.refusal(group) ?? (await this.#unpriced(group, [request.model]));
    if (over) turn.end({ kind: 'failed', reason: over });
    const signals = request.signal ? [turn.signal, request.signal] : [turn.signal];
    const wanted = (): boolean => !signals.some(({ aborted }) => aborted);
    const allowed = turn.spend('model');
    for (let tries = 1; allowed && wanted(); tries++) {
      const answer = await this.#attempt(turn, group, { ...request, body }, signals);
      if (answer.kind === 'response') return answer;
      if (!wanted()) break;
      const failure = { ...answer, body: secrets.hide(answer.body) };
      // The token that was turned down is renewed for the next try.
      if (plan && failure.status === 401 && tries === 1) continue;
      const next = (plan && afterPlanFailure(failure)) ?? afterFailure(failure, tries, request.model, hasFallback);
      turn.log.warn('llm', `${request.model.name} failed`, { status: failure.status, content: failure.body });
      const shorter = body === request.body && withShorterAnswer(body, failure);
      if (shorter) {
        [body, tries] = [shorter, 0];
        continue;
      }
      if (next.kind === 'pass-on' || request.curable?.(failure)) return failure;
      if (next.kind === 'retry') await sleep(clock, next.afterMs, AbortSignal.any(signals));
      else turn.end(next);
    }
    throw new HttpError(402, turn.ending && 'reason' in turn.ending ? turn.ending.reason : 'The turn has ended.');
  }

  async #attempt(
    turn: Turn,
    group: Group | undefined,
    request: ModelRequest,
    signals: AbortSignal[],
  ): Promise<ModelAnswer> {
    const { clock, usage, budgets } = this.#deps;
    const { groupId, taskId } = turn.caller;
    const at = clock.now();
    const record = (status: number, counts: Metered, cost: number | undefined): void => {
      const { inputTokens, cachedTokens, outputTokens } = counts;
      const durationMs = clock.now() - at;
      try {
        const call = { at, groupId, taskId, model: request.model.name, status, durationMs };
        usage.record({ ...call, inputTokens, cachedTokens, outputTokens, cost }, turn.source);
        budgets.warn(group);
      } catch (error) {
        // The answer is paid for, and is not thrown away. A turn's own limit on calls bounds what goes uncounted.
        turn.log.error('llm', `Usage cannot be recorded: ${describeError(error)}`);
      }
      turn.log.info('llm', request.model.name, {
        status,
        in: inputTokens,
        out: outputTokens,
        ms: durationMs,
      });
    };
    let failure: Failure;
    try {
      const provider = await this.#withKey(request.model.provider);
      const price = await this.price(request.model);
      const sent = provider.plan ? forPlan(request.body) : request.body;
      const response = await requestProvider(provider, { ...request, body: sent, signals });
      const { statusCode: status = 0, headers } = response;
      if (provider.plan && status === 401) this.#login?.reject(provider.key ?? '');
      // A plan's stream comes without a type.
      if (provider.plan) headers['content-type'] ??= 'text/event-stream';
      const type = headers['content-type'] ?? '';
      if (status === 200 && !type.includes('text/html')) {
        const meter = new Meter(type.includes('event-stream'));
        // Paused first, so that listening here does not start the flow before the caller is ready.
        response.pause().on('data', (chunk: Buffer) => {
          const limit = provider.plan && planLimit(chunk.toString());
          if (limit) turn.end(limit);
          if (meter.feed(chunk) <= MAX_ANSWER_MIB * 2 ** 20) return;
          const reason = `The model's answer had not ended after ${MAX_ANSWER_MIB} MiB. Ask again, or use another model.`;
          turn.end({ kind: 'failed', reason });
        });
        response.once('close', () => {
          const counts = meter.finish(Buffer.byteLength(request.body));
          record(status, counts, costOf(counts, provider, price));
        });
        return { kind: 'response', response };
      }
      const body = await readBody(response, 2 ** 20).then(String, (error: unknown) => {
        response.destroy();
        return error instanceof HttpError ? 'its answer is over 1 MiB' : Promise.reject(error);
      });
      failure = { status, body, retryAfter: headers['retry-after'] };
    } catch (error) {
      // The login has ended.
      if (error instanceof Refusal && request.model.provider.plan) turn.end({ kind: 'failed', reason: error.message });
      failure = { status: 0, body: describeError(error) };
    }
    record(failure.status, NO_TOKENS, 0);
    return { kind: 'refusal', ...failure };
  }
}
