// The protocol on an agent's stdio. Nothing that the agent prints is trusted: each line is bounded and checked before
// the SDK sees it, and so is all that it prints from one turn's start to the next.
import { client, type AnyMessage, type ClientContext } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { parseBody } from '../../runtime/body.ts';
import { describeError } from '../../runtime/errors.ts';
import { readLines } from '../../runtime/lines.ts';
import { shorten } from '../../runtime/text.ts';
import type { Stdio } from '../../sandboxes/sandbox.ts';

/** An update may repeat an image that a tool has returned. */
const MAX_LINE_MIB = 32;
const MAX_OUTPUT_MIB = 256;
/** Each is answered, whether or not the agent reads its input. */
const MAX_REQUESTS = 10_000;
const MAX_NOISE_CHARS = 4000;

const id = z.union([z.number(), z.string().max(200)]);
const jsonrpc = z.literal('2.0');
const failure = z.object({ code: z.int(), message: z.string(), data: z.unknown().optional() });
const message = z.union([
  z.object({ jsonrpc, id: id.optional(), method: z.string().max(200), params: z.unknown().optional() }),
  z.object({ jsonrpc, id, error: failure }),
  z.object({ jsonrpc, id, result: z.unknown() }),
]);

const update = z.object({
  sessionUpdate: z.string(),
  messageId: z.string().nullish(),
  toolCallId: z.string().max(200).optional(),
  status: z.string().nullish(),
  content: z.object({ text: z.string() }).optional().catch(undefined),
});
export type Update = z.infer<typeof update>;
const notification = z.object({ sessionId: z.string(), update });

const permission = z.object({
  toolCall: z.object({ name: z.string().nullish(), title: z.string().nullish() }),
  options: z.array(z.object({ optionId: z.string().max(200), kind: z.string() })),
});

export interface Listener {
  onUpdate(sessionId: string, update: Update): void;
  /** Whether the agent may use the tool of this name. */
  permits(tool: string): boolean;
}

interface Owner {
  /** For a line that is not of the protocol. */
  onNoise(line: string): void;
  onExcess(cause: string): void;
}

export class Connection {
  readonly agent: ClientContext;
  /** Set while a turn runs. */
  listener?: Listener;
  readonly #owner: Owner;
  readonly #close: (error: unknown) => void;
  /** The hub's requests that have no answer yet. */
  readonly #asked = new Set<unknown>();
  #printed = { bytes: 0, requests: 0 };
  #closed = false;

  constructor({ stdin, stdout }: Stdio, owner: Owner) {
    this.#owner = owner;
    stdin.on('error', () => {});
    const writable = new WritableStream<AnyMessage>({
      write: (sent) => {
        if ('method' in sent && 'id' in sent) this.#asked.add(sent.id);
        stdin.write(`${JSON.stringify(sent)}\n`);
      },
    });
    const readable = new ReadableStream<AnyMessage>({
      start: (controller) =>
        readLines(stdout, MAX_LINE_MIB * 2 ** 20, (line, whole) => {
          if (this.#closed) return;
          if (!whole) return owner.onExcess(`it printed a line of over ${MAX_LINE_MIB} MiB`);
          try {
            const read = this.#read(line);
            if (read && !this.#closed) controller.enqueue(read);
          } catch (error) {
            owner.onExcess(`it printed what the hub cannot take (${describeError(error)})`);
          }
        }),
    });
    stdout.on('data', (chunk: string) => {
      this.#printed.bytes += chunk.length;
      if (this.#printed.bytes > MAX_OUTPUT_MIB * 2 ** 20) owner.onExcess(`it printed over ${MAX_OUTPUT_MIB} MiB`);
    });
    const connection = client({ name: 'hubbub' })
      .onRequest('session/request_permission', permission, ({ params }) => ({ outcome: this.#decide(params) }))
      .connect({ readable, writable });
    this.agent = connection.agent;
    this.#close = (error) => connection.close(error);
  }

  /** A turn begins. */
  renewBudget(): void {
    this.#printed = { bytes: 0, requests: 0 };
  }

  /** Requests that wait for an answer fail with `error`. */
  close(error: unknown): void {
    this.#closed = true;
    this.#close(error);
  }

  /** What of the line is for the SDK. Updates are taken here, so that none can come after the answer that follows it. */
  #read(line: string): AnyMessage | undefined {
    const read = line.trimStart().startsWith('{') ? message.safeParse(parseBody(Buffer.from(line))).data : undefined;
    if (!read) {
      this.#owner.onNoise(shorten(line, MAX_NOISE_CHARS));
      return undefined;
    }
    if (!('method' in read)) return this.#asked.delete(read.id) ? read : undefined;
    if (read.id !== undefined) {
      if (++this.#printed.requests > MAX_REQUESTS) throw new Error(`over ${MAX_REQUESTS} requests`);
      return { ...read, id: read.id };
    }
    const told = read.method === 'session/update' ? notification.safeParse(read.params).data : undefined;
    if (told) this.listener?.onUpdate(told.sessionId, told.update);
    return undefined;
  }

  /** Never "always", which the agent would keep. */
  #decide({ toolCall, options }: z.infer<typeof permission>): object {
    const wanted = this.listener?.permits(toolCall.name ?? toolCall.title ?? '') ? 'allow_once' : 'reject_once';
    const option = options.find(({ kind }) => kind === wanted);
    return option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' };
  }
}
