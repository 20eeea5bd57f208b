// One running OpenCode server, as the harness talks to it.
import { createOpencodeClient, type Event, type OpencodeClient } from '@opencode-ai/sdk/v2/client';
import { AGENT_NAME, MCP_NAME, providerId } from '../../../agent/opencode-config.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { Refusal } from '../../runtime/errors.ts';
import { oneLine } from '../../runtime/text.ts';
import type { TurnInput } from '../harness.ts';
import type { RunningAgent } from '../../sandboxes/sandbox.ts';
import { AnswerTracker } from './answer.ts';

const THROW = { throwOnError: true } as const;
/** How long OpenCode gets to come to rest after an abort, and its sandbox to say why it ended. */
const SETTLE_MS = 3000;

export class OpenCodeAgent {
  /** Resolves with the cause once the agent can run no further turn. */
  readonly gone: Promise<string>;
  readonly #running: RunningAgent;
  readonly #client: OpencodeClient;
  readonly #lost = new AbortController();
  readonly #knownSessions = new Set<string>();
  #listener?: (event: Event) => void;

  constructor(running: RunningAgent, password: string) {
    this.#running = running;
    const authorization = `Basic ${Buffer.from(`opencode:${password}`).toString('base64')}`;
    this.#client = createOpencodeClient({ baseUrl: running.url, headers: { authorization } });
    this.gone = new Promise((resolve) =>
      this.#lost.signal.addEventListener('abort', () => resolve(this.#lost.signal.reason.message)),
    );
    void running.exited.then((why) => this.#lose(why));
  }

  /** Resolves once events flow and the hub's tools are connected. */
  async connect(signal: AbortSignal): Promise<void> {
    const either = AbortSignal.any([signal, this.#lost.signal]);
    const connected = Promise.withResolvers<void>();
    this.#listener = (event) => (event.type === 'server.connected' ? connected.resolve() : undefined);
    void this.#follow();
    await unlessAborted(connected.promise, either);
    const { data } = await this.#client.mcp.status({}, { ...THROW, signal: either });
    const status = data[MCP_NAME];
    if (status?.status !== 'connected')
      throw new Error(`The agent cannot reach the hub's tools: ${JSON.stringify(status)}`);
  }

  async hasSession(sessionID: string, signal: AbortSignal): Promise<boolean> {
    if (this.#knownSessions.has(sessionID)) return true;
    const { data } = await this.#client.session.get({ sessionID }, { signal });
    if (data) this.#knownSessions.add(sessionID);
    return data !== undefined;
  }

  async createSession(title: string, signal: AbortSignal): Promise<string> {
    const { data } = await this.#client.session.create({ title }, { ...THROW, signal });
    this.#knownSessions.add(data.id);
    return data.id;
  }

  /** Runs a prompt to its answer. `onTaken` is called once the session holds the prompt. */
  async prompt(sessionID: string, text: string, input: TurnInput, onTaken: () => void): Promise<string> {
    const { turn, model, system } = input;
    const tracker = new AnswerTracker(sessionID);
    const finished = Promise.withResolvers<{ text: string } | { reason: string }>();
    let taken = false;
    this.#listener = (event) => {
      const progress = tracker.feed(event);
      if (tracker.busy && !taken) onTaken();
      taken ||= tracker.busy;
      if (progress?.kind === 'draft') input.onDraft(progress.text);
      else if (progress?.kind === 'thought')
        turn.log.debug('thinking', 'The model reasoned', { content: progress.text });
      else if (progress) finished.resolve(progress);
    };
    const request = {
      sessionID,
      agent: AGENT_NAME,
      model: { providerID: providerId(model.provider.name), modelID: model.id },
      system: system || undefined,
      parts: [
        { type: 'text' as const, text },
        ...input.files.map(({ name, mime, bytes }) => {
          const url = `data:${mime};base64,${Buffer.from(bytes).toString('base64')}`;
          return { type: 'file' as const, filename: name, mime, url };
        }),
      ],
    };
    const sent = this.#client.session.promptAsync(request, { ...THROW, signal: this.#lost.signal });
    try {
      const end = await unlessAborted(
        sent.then(() => finished.promise),
        AbortSignal.any([turn.signal, this.#lost.signal]),
      );
      if ('text' in end) return end.text;
      throw new Refusal(
        `The model ${model.name} could not answer (${oneLine(end.reason, 300)}). If it happens again, send /new.`,
      );
    } catch (error) {
      if (turn.signal.aborted) await this.#abort(sessionID, finished.promise);
      else if (!(error instanceof Refusal)) await this.#loseSoon('OpenCode did not take the prompt');
      throw this.#lost.signal.reason ?? error;
    } finally {
      this.#listener = undefined;
    }
  }

  async stop(): Promise<void> {
    this.#lose('the agent was stopped');
    await this.#running.stop();
  }

  /** An agent that does not come to rest is given up, so that nothing of this turn can act in the next. */
  async #abort(sessionID: string, finished: Promise<unknown>): Promise<void> {
    const signal = AbortSignal.any([AbortSignal.timeout(SETTLE_MS), this.#lost.signal]);
    try {
      await this.#client.session.abort({ sessionID }, { ...THROW, signal });
      await unlessAborted(finished, signal);
    } catch {
      await this.stop();
    }
  }

  async #follow(): Promise<void> {
    try {
      // A stream that was reconnected would have lost events, so a broken one ends the agent.
      const { stream } = await this.#client.event.subscribe({}, { sseMaxRetryAttempts: 1 });
      for await (const event of stream) this.#listener?.(event);
    } catch {
      // The same as a stream that ends.
    }
    await this.#loseSoon('the connection to OpenCode broke');
  }

  /** The sandbox usually knows a better cause, a moment later. */
  async #loseSoon(cause: string): Promise<void> {
    this.#lose(await unlessAborted(this.#running.exited, AbortSignal.timeout(SETTLE_MS)).catch(() => cause));
  }

  #lose(cause: string): void {
    this.#lost.abort(new Error(cause));
  }
}
