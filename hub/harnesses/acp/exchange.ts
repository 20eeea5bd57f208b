// One turn in one copy of a session: the request and its steers, up to one answer, with the agent at rest afterwards.
import { randomBytes } from 'node:crypto';
import { RequestError, type ContentBlock } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { isHubTool, type KnownTools } from '../../models/tools.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { describeError } from '../../runtime/errors.ts';
import type { Prompts } from '../../config/prompts.ts';
import type { Cut } from '../../sessions/turn.ts';
import { modelFailed } from '../agents/failure.ts';
import { cutShort } from '../drafts.ts';
import type { Request, Steer, TurnInput } from '../harness.ts';
import type { AcpAgent } from './agent.ts';
import { Answer, MAX_ANSWER_CHARS } from './answer.ts';
import type { Update } from './connection.ts';

/** How long an agent gets to come to rest. */
const SETTLE_MS = 10_000;
/** A parked turn's calls have their results, which get this long to reach the agent's history. */
const RESULTS_MS = 2000;

const stopped = z.object({ stopReason: z.string() });
const injected = z.object({ outcome: z.literal('injected') });
const detailed = z.union([z.object({ message: z.string() }), z.object({ details: z.string() })]);

type End = { stopReason?: string } | { error: unknown };

export interface ExchangeDeps {
  prompts: Prompts;
  known: KnownTools;
}

export class Exchange {
  /** Whether a prompt has held a file. */
  withFiles = false;
  readonly #deps: ExchangeDeps;
  readonly #agent: AcpAgent;
  readonly #sessionId: string;
  readonly #input: TurnInput;
  readonly #answer: Answer;
  /** Steers that the agent has and no model step has shown, each by the mark that it was sent with. */
  readonly #unread = new Map<string, Steer>();
  /** Steers that the agent did not take. They are its next prompt. */
  readonly #held: Steer[] = [];
  /** How the last prompt ended. Unset while one runs. */
  #end?: End = {};
  /** Why the model's last answer stopped short, and the answer before it. The proxy tells, since agents differ. */
  #cut?: Cut;
  #cutBefore?: Cut;
  /** How many answers in a row the agent had the model continue at the token limit, as Claude Code does. */
  #continued = 0;
  #taken = false;
  #interrupted = false;
  readonly #waiters = new Set<() => void>();

  constructor(deps: ExchangeDeps, agent: AcpAgent, sessionId: string, input: TurnInput) {
    this.#deps = deps;
    this.#agent = agent;
    this.#sessionId = sessionId;
    this.#input = input;
    this.#answer = new Answer({
      onDraft: input.onDraft,
      onThought: (content) => input.turn.log.debug('thinking', 'The model reasoned', { content }),
    });
  }

  /** Whether the copy is at rest with the request in it, and with no steer that the hub will put to the next turn. */
  get isSound(): boolean {
    return this.#taken && this.#unread.size === 0 && !this.#agent.lost.aborted;
  }

  async run(request: Request): Promise<string> {
    const { turn } = this.#input;
    const { connection, lost } = this.#agent;
    const signal = AbortSignal.any([turn.signal, lost]);
    signal.throwIfAborted();
    connection.listener = {
      onUpdate: (sessionId, update) => sessionId === this.#sessionId && this.#onUpdate(update),
      permits: (tool) => !signal.aborted && (isHubTool(this.#deps.known, tool) || this.#useShell()),
    };
    turn.watcher = {
      onRequest: (body) => this.#onModelRequest(body),
      onOwnTool: () => this.#useShell(),
      onCut: (cut) => (this.#cut = cut),
    };
    try {
      this.#prompt([request]);
      return this.#textOf(await this.#follow(signal));
    } finally {
      await this.#bringToRest();
      connection.listener = undefined;
    }
  }

  /** Passes steers on, until a prompt has ended and none is left. */
  async #follow(signal: AbortSignal): Promise<End> {
    const { steers } = this.#input;
    let arrived = true;
    steers.onArrival(() => {
      arrived = true;
      this.#wake();
    });
    for (;;) {
      await this.#until(() => (arrived && this.#taken) || this.#end !== undefined, signal);
      const end = this.#end;
      if (end && 'error' in end && !this.#interrupted && !this.#cut) return end;
      if (arrived) {
        arrived = false;
        const steer = await unlessAborted(steers.next(), signal);
        if (steer) await unlessAborted(this.#steer(steer), signal);
      } else if (end) {
        const held = this.#held.splice(0);
        const next = [...this.#afterBreak(), ...held];
        if (next.length === 0) return end;
        this.#prompt(next);
        for (const steer of held) steer.read();
      }
    }
  }

  /** An answer that broke off is asked for once more. That is in the same copy, which knows what has been done. */
  #afterBreak(): Request[] {
    if (this.#cut !== 'provider' || this.#cutBefore === 'provider') return [];
    // In case the agent fails before it has reached the model again.
    this.#cutBefore = this.#cut;
    this.#input.turn.log.warn('llm', `The answer of ${this.#input.model.name} broke off. Asking again.`);
    return [{ prompt: this.#deps.prompts.render('broken-off'), files: [] }];
  }

  #prompt(requests: Request[]): void {
    const end = (how: End): void => {
      this.#end = how;
      this.#taken ||= 'stopReason' in how && how.stopReason !== 'cancelled';
      this.#wake();
    };
    this.#end = undefined;
    this.#interrupted = false;
    this.#answer.startAnew();
    const prompt = requests.flatMap((request) => this.#blocksOf(request));
    this.#agent.request('session/prompt', { sessionId: this.#sessionId, prompt }).then(
      (result) => end({ stopReason: stopped.safeParse(result).data?.stopReason }),
      (error: unknown) => end({ error }),
    );
  }

  async #steer(steer: Steer): Promise<void> {
    if (this.#agent.can.has('steer') && !this.#end && this.#held.length === 0) {
      const mark = randomBytes(6).toString('hex');
      const prompt = this.#blocksOf({ ...steer, prompt: `<hub>${mark}</hub>\n${steer.prompt}` });
      // Without `idleBehavior`, one that comes too late would start a turn that nobody waits for.
      const params = { sessionId: this.#sessionId, prompt, _meta: { steering: { idleBehavior: 'promptRequired' } } };
      this.#unread.set(mark, steer);
      const outcome = await this.#agent.request('_session/steering', params).catch(() => undefined);
      if (injected.safeParse(outcome).success || !this.#unread.delete(mark)) return;
    }
    this.#held.push(steer);
  }

  async #onModelRequest(body: string): Promise<void> {
    this.#taken = true;
    this.#continued = this.#cut === 'limit' ? this.#continued + 1 : 0;
    [this.#cutBefore, this.#cut] = [this.#cut, undefined];
    for (const [mark, steer] of this.#unread) {
      if (!body.includes(mark)) continue;
      this.#unread.delete(mark);
      this.#continued = 0;
      this.#answer.steered();
      steer.read();
    }
    this.#wake();
    if (this.#held.length === 0 || this.#end || this.#interrupted) return;
    // Between two steps, a prompt can give way to the next at no cost.
    this.#interrupted = true;
    this.#cancel();
    await this.#until(() => Boolean(this.#end) || !this.#interrupted, AbortSignal.timeout(SETTLE_MS)).catch(() => {});
  }

  #onUpdate(update: Update): void {
    this.#answer.feed(update);
    if (this.#answer.text.length > MAX_ANSWER_CHARS)
      this.#agent.fail(`its answer had not ended after ${MAX_ANSWER_CHARS} characters`);
    if (update.toolCallId !== undefined) this.#wake();
  }

  /** Returns whether the agent has one. */
  #useShell(): boolean {
    if (this.#agent.shell) this.#agent.exposure.use(this.#input.turn);
    return this.#agent.shell;
  }

  #textOf(end: End): string {
    const { model } = this.#input;
    const text = this.#answer.joined(this.#continued);
    // Without a text, the agent's error may have the provider's words.
    if (this.#cut && (text || this.#cut === 'limit' || !('error' in end))) return cutShort(text, this.#cut);
    if ('error' in end) throw end.error instanceof RequestError ? modelFailed(model, wordsOf(end.error)) : end.error;
    if (end.stopReason === 'end_turn') return text;
    if (!text) throw modelFailed(model, `its agent stopped with ${end.stopReason ?? 'no reason'}`);
    return cutShort(text, end.stopReason === 'max_tokens' ? 'limit' : 'provider');
  }

  /** An agent that does not come to rest is given up, so that nothing of this turn can act in the next. */
  async #bringToRest(): Promise<void> {
    const ended = (): boolean => this.#end !== undefined;
    if (this.#input.turn.ending?.kind === 'parked')
      await this.#until(() => ended() || this.#answer.calls.size === 0, AbortSignal.timeout(RESULTS_MS)).catch(
        () => {},
      );
    if (ended() && this.#unread.size === 0) return;
    // It might yet take up that steer by itself.
    if (this.#unread.size > 0 && !this.#agent.can.has('close')) return this.#agent.fail('it left a steer unread');
    this.#cancel();
    await this.#until(ended, AbortSignal.timeout(SETTLE_MS)).catch(() =>
      this.#agent.fail('it did not come to rest after a turn'),
    );
  }

  #cancel(): void {
    this.#agent.connection.agent.notify('session/cancel', { sessionId: this.#sessionId }).catch(() => {});
  }

  /** A file that the agent cannot take is named to the model, which can say so. */
  #blocksOf({ prompt, files }: Request): ContentBlock[] {
    const { can } = this.#agent;
    this.withFiles ||= files.length > 0;
    const blocks = files.map(({ name, mime: mimeType, bytes }): ContentBlock => {
      const data = Buffer.from(bytes).toString('base64');
      const isImage = mimeType.startsWith('image/');
      if (isImage && can.has('image')) return { type: 'image', mimeType, data };
      if (isImage || !can.has('embeddedContext'))
        return { type: 'text', text: this.#deps.prompts.render('lite-no-files') };
      return { type: 'resource', resource: { uri: `attachment:${encodeURIComponent(name)}`, mimeType, blob: data } };
    });
    return [{ type: 'text', text: prompt }, ...blocks];
  }

  async #until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    while (!holds()) await unlessAborted(new Promise<void>((resolve) => this.#waiters.add(resolve)), signal);
  }

  #wake(): void {
    for (const resolve of this.#waiters) resolve();
    this.#waiters.clear();
  }
}

/** "Internal error" is often all that the message says. */
export function wordsOf(error: unknown): string {
  const details = error instanceof RequestError ? detailed.safeParse(error.data).data : undefined;
  return details ? Object.values(details).join() : describeError(error);
}
