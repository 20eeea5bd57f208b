// Runs one module in a process of its own, for work that may stall or fill the memory: a timeout does not stop a
// parser, and a thread that runs out of memory can end the hub. The module calls `answerParent` of `isolated-child.ts`.
import { deserialize, serialize } from 'node:v8';
import { z } from 'zod';
import { unlessAborted } from './abort.ts';
import { startChild, type Child } from './child.ts';
import { Refusal } from './errors.ts';
import { NODE_OPTIONS } from './package.ts';
import { collectUpTo } from './streams.ts';

/** The rest is for the runtime itself and for buffers. */
const HEAP_SHARE = 2 / 3;
/** The child's watchdog ends it with the first, and V8 at its heap limit with the others. */
const OUT_OF_MEMORY = /SIG(KILL|ABRT|TRAP)/;

export interface IsolatedJob<Output> {
  /** The module's absolute path. */
  module: string;
  /** Anything that `structuredClone` takes. */
  input: unknown;
  output: z.ZodType<Output>;
  /** For the whole process, not the heap alone. The output may take a sixteenth of it. */
  maxMemoryMb: number;
  /** The sentence of the `Refusal` at the memory limit. */
  tooLarge: string;
  /** Without it, only `signal` ends the work. */
  deadline?: { afterMs: number; tooSlow: string };
  signal: AbortSignal;
}

const answerSchema = z.union([
  z.object({ refusal: z.string() }),
  z.object({ error: z.string() }),
  z.object({ output: z.unknown() }),
]);

/** The process has ended when this settles. A `Refusal` of the module's is thrown here too. */
export async function runIsolated<Output>(job: IsolatedJob<Output>): Promise<Output> {
  const { module, maxMemoryMb, deadline } = job;
  job.signal.throwIfAborted();
  const request = serialize(job.input);
  const heap = `--max-old-space-size=${Math.floor(maxMemoryMb * HEAP_SHARE)}`;
  const child = startChild(process.execPath, [heap, ...NODE_OPTIONS, module, String(maxMemoryMb)], { env: {} });
  const late = new AbortController();
  const timer = deadline && setTimeout(() => late.abort(new Refusal(deadline.tooSlow)), deadline.afterMs);
  child.stderr.resume();
  child.stdin.end(request);
  try {
    const answer = await unlessAborted(answerOf(child, job), AbortSignal.any([job.signal, late.signal]));
    if ('refusal' in answer) throw new Refusal(answer.refusal);
    if ('error' in answer) throw new Error(answer.error);
    return job.output.parse(answer.output);
  } finally {
    clearTimeout(timer);
    await child.stop();
  }
}

async function answerOf(
  child: Child,
  { module, maxMemoryMb, tooLarge }: IsolatedJob<unknown>,
): Promise<z.infer<typeof answerSchema>> {
  // The hub has to hold the answer, and is meant to stay far smaller than the child may grow.
  const bytes = await collectUpTo(child.stdout, (maxMemoryMb * 2 ** 20) / 16);
  if (!bytes) return { refusal: tooLarge };
  const ending = await child.exited;
  if (OUT_OF_MEMORY.test(ending)) return { refusal: tooLarge };
  if (ending !== 'exit code 0') return { error: `${module} ended with ${ending}` };
  return answerSchema.parse(deserialize(bytes));
}
