// OpenCode keeps an instance for each directory, with its own events and its own connection to the hub's tools.
// An instance runs one turn at a time.
import type { Event, OpencodeClient } from '@opencode-ai/sdk/v2/client';
import { MCP_NAME } from '../../../agent/contract.ts';
import { AGENT_NAME, mcpConfig, providerId } from '../../../agent/opencode/config.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { Refusal } from '../../runtime/errors.ts';
import { modelFailed } from '../agents/failure.ts';
import type { Request, Steer, TurnInput } from '../harness.ts';
import { AnswerTracker } from './answer.ts';

export const THROW = { throwOnError: true } as const;
/** How long OpenCode gets to come to rest, or to take up a steer that came as it did. */
const SETTLE_MS = 5000;

/** The process that an instance lives in. */
export interface Host {
  /** Aborts when it can run no further turn. */
  lost: AbortSignal;
  /** Gives it up. */
  fail(cause: string): Promise<void>;
}

interface Prompted extends TurnInput {
  /** The agent is about to use a tool of its own. Unset where it has none. */
  onUse?: () => void;
}

export class Instance {
  readonly #client: OpencodeClient;
  readonly #host: Host;
  /** Unset for the directory that the agent was started in. */
  readonly #directory: string | undefined;
  #closed = false;
  readonly #knownSessions = new Set<string>();
  #listener?: (event: Event) => void;

  constructor(client: OpencodeClient, host: Host, directory: string | undefined) {
    this.#client = client;
    this.#host = host;
    this.#directory = directory;
  }

  /** Resolves once events flow and the hub's tools are connected, with `own` in place of the agent's token. */
  async connect(signal: AbortSignal, own?: { mcpUrl: string; token: string }): Promise<void> {
    const options = { ...THROW, signal };
    const connected = Promise.withResolvers<void>();
    this.#listener = (event) => (event.type === 'server.connected' ? connected.resolve() : undefined);
    void this.#follow();
    await unlessAborted(connected.promise, signal);
    const { data } = await (own
      ? this.#client.mcp.add({ name: MCP_NAME, config: mcpConfig(own.mcpUrl, own.token) }, options)
      : this.#client.mcp.status({}, options));
    const status = data[MCP_NAME];
    if (status?.status !== 'connected')
      throw new Error(`The agent cannot reach the hub's tools: ${JSON.stringify(status)}`);
  }

  /** A session runs in the directory that it was made in, whichever is asked, so one from elsewhere is of no use. */
  async hasSession(sessionID: string, signal: AbortSignal): Promise<boolean> {
    if (this.#knownSessions.has(sessionID)) return true;
    const { data } = await this.#client.session.get({ sessionID }, { signal });
    const here = data !== undefined && data.directory === (this.#directory ?? data.directory);
    if (here) this.#knownSessions.add(sessionID);
    return here;
  }

  async createSession(title: string, signal: AbortSignal): Promise<string> {
    const { data } = await this.#client.session.create({ title }, { ...THROW, signal });
    this.#knownSessions.add(data.id);
    return data.id;
  }

  /** Runs a request and its steers to one answer. `onTaken` is called once the session holds the request. */
  async prompt(sessionID: string, request: Request, input: Prompted, onTaken: () => void): Promise<string> {
    const { turn, model, steers } = input;
    const signal = AbortSignal.any([turn.signal, this.#host.lost]);
    const tracker = new AnswerTracker(sessionID);
    const unread: Steer[] = [];
    let changed = Promise.withResolvers<void>();
    let taken = false;
    const until = async (holds: () => boolean, limit: AbortSignal): Promise<void> => {
      while (!holds()) await unlessAborted((changed = Promise.withResolvers()).promise, limit);
    };
    let arrived = true;
    steers.onArrival(() => {
      arrived = true;
      changed.resolve();
    });
    this.#listener = (event) => {
      if (isUse(event)) input.onUse?.();
      if (event.type === 'permission.asked') void this.#permit(event.properties.id);
      const progress = tracker.feed(event);
      if (tracker.busy && !taken) onTaken();
      taken ||= tracker.busy;
      if (progress?.kind === 'draft') return input.onDraft(progress.text);
      if (progress?.kind === 'thought') turn.log.debug('thinking', 'The model reasoned', { content: progress.text });
      // A step that begins after the turn has ended gets no further than the model proxy.
      if (progress?.kind === 'steered' && !turn.signal.aborted)
        for (const steer of unread.splice(0, progress.count)) steer.read();
      changed.resolve();
    };
    try {
      await unlessAborted(this.#send(sessionID, request, input), signal);
      for (;;) {
        await until(() => (arrived && taken) || tracker.end !== undefined, signal);
        if (tracker.end?.kind === 'failed') throw modelFailed(model, tracker.end.reason);
        if (arrived) {
          arrived = false;
          const steer = await unlessAborted(steers.next(), signal);
          if (!steer) continue;
          unread.push(steer);
          tracker.expect(steer.prompt);
          await unlessAborted(this.#send(sessionID, steer, input), signal);
        } else if (tracker.end) {
          const { text } = tracker.end;
          if (unread.length === 0) return text;
          // A steer that came as the run ended starts another. If it does not, it gets a turn of its own.
          const limit = AbortSignal.any([signal, AbortSignal.timeout(SETTLE_MS)]);
          await until(() => !tracker.end, limit).catch(() => signal.throwIfAborted());
          if (tracker.end) return text;
        }
      }
    } catch (error) {
      if (!turn.signal.aborted && !(error instanceof Refusal))
        await this.#host.fail('OpenCode did not take the prompt');
      throw this.#host.lost.reason ?? error;
    } finally {
      if (!tracker.end || tracker.busy || unread.length > 0)
        await this.#bringToRest(sessionID, tracker, unread.length, until);
      this.#listener = undefined;
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#client.instance.dispose({}, { signal: this.#host.lost }).catch(() => {});
  }

  /** A request that is gone has been aborted with its turn. */
  async #permit(requestID: string): Promise<void> {
    await this.#client.permission.reply({ requestID, reply: 'once' }, { signal: this.#host.lost }).catch(() => {});
  }

  /** A prompt that lacks `agent` or `system` would run the next step without them, so a steer repeats both. */
  #send(sessionID: string, { prompt, files }: Request, { model, system }: TurnInput): Promise<unknown> {
    const attached = files.map(({ name, mime, bytes }) => {
      const url = `data:${mime};base64,${Buffer.from(bytes).toString('base64')}`;
      return { type: 'file' as const, filename: name, mime, url };
    });
    const request = {
      sessionID,
      agent: AGENT_NAME,
      model: { providerID: providerId(model.provider.name), modelID: model.id },
      system: system || undefined,
      parts: [{ type: 'text' as const, text: prompt }, ...attached],
    };
    return this.#client.session.promptAsync(request, { ...THROW, signal: this.#host.lost });
  }

  /**
   * An agent that does not come to rest is given up, so that nothing of this turn can act in the next. Steers that no
   * step has read leave its history, since the hub puts them to the next turn.
   */
  async #bringToRest(
    sessionID: string,
    tracker: AnswerTracker,
    unread: number,
    until: (holds: () => boolean, limit: AbortSignal) => Promise<void>,
  ): Promise<void> {
    const signal = AbortSignal.any([AbortSignal.timeout(SETTLE_MS), this.#host.lost]);
    const options = { ...THROW, signal };
    try {
      // An abort while OpenCode first loads its model would fail every later prompt too.
      await until(() => (tracker.begun || tracker.end !== undefined) && tracker.steerIds.every(Boolean), signal);
      await this.#client.session.abort({ sessionID }, options);
      await until(() => !tracker.busy, signal);
      for (const messageID of tracker.steerIds.slice(tracker.steerIds.length - unread))
        await this.#client.session.deleteMessage({ sessionID, messageID }, options);
    } catch {
      await this.#host.fail('OpenCode did not come to rest after a turn');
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
    if (!this.#closed) await this.#host.fail('the connection to OpenCode broke');
  }
}

/**
 * OpenCode asks before it runs a tool of its own. It does not for a command that runs no program, such as a bare
 * redirection, so the call itself counts too.
 */
function isUse(event: Event): boolean {
  if (event.type === 'permission.asked') return true;
  const part = event.type === 'message.part.updated' ? event.properties.part : undefined;
  return part?.type === 'tool' && part.tool !== 'invalid' && !part.tool.startsWith(`${MCP_NAME}_`);
}
