// A model's answer as it passes through the proxy, one event at a time.
import type { Readable } from 'node:stream';

/** Gives `read` the data of each event, or the whole of an answer that is not streamed. */
export function watchEvents(answer: Readable, streamed: boolean, read: (json: string) => void): void {
  let pending: Buffer[] = [];
  const flush = (): void => {
    const text = Buffer.concat(pending).toString();
    for (const json of streamed ? text.split('\n') : [text]) read(json.replace(/^data:/, ''));
  };
  answer.once('end', flush).on('data', (chunk: Buffer) => {
    const lineEnd = streamed ? chunk.lastIndexOf('\n') + 1 : 0;
    if (lineEnd === 0) return void pending.push(chunk);
    pending.push(chunk.subarray(0, lineEnd));
    flush();
    pending = [chunk.subarray(lineEnd)];
  });
}
