// The child's side of `runIsolated`.
import { Console } from 'node:console';
import { buffer } from 'node:stream/consumers';
import { deserialize, serialize } from 'node:v8';
import { Worker } from 'node:worker_threads';
import { describeError, Refusal } from './errors.ts';

// V8's limit covers neither buffers nor native code. A thread can watch them while the main one is busy.
const WATCHDOG = `
  const { workerData: maxBytes } = require('node:worker_threads');
  setInterval(() => process.memoryUsage.rss() > maxBytes && process.kill(process.pid, 'SIGKILL'), 20);`;

/** Hands the parent's input to `work`, sends back what it returns or throws, and ends the process. */
export async function answerParent(work: (input: unknown) => unknown): Promise<void> {
  new Worker(WATCHDOG, { eval: true, execArgv: [], workerData: Number(process.argv[2]) * 2 ** 20 }).unref();
  // What a library prints must not mix with the answer.
  globalThis.console = new Console(process.stderr);
  let answer: Buffer;
  try {
    answer = serialize({ output: await work(deserialize(await buffer(process.stdin))) });
  } catch (error) {
    answer = serialize(error instanceof Refusal ? { refusal: error.message } : { error: describeError(error) });
  }
  process.stdout.write(answer, () => process.exit(0));
}
