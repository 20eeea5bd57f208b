import { counted } from '../../hub/runtime/text.ts';

/** Keeps the start and the end of a stream, since a command says at its end how it went. */
export class Output {
  bytes = 0;
  readonly #halfBytes: number;
  #start = Buffer.alloc(0);
  #end = Buffer.alloc(0);

  constructor(maxBytes: number) {
    this.#halfBytes = maxBytes / 2;
  }

  add(chunk: Buffer): void {
    this.bytes += chunk.length;
    const room = this.#halfBytes - this.#start.length;
    if (room > 0) this.#start = Buffer.concat([this.#start, chunk.subarray(0, room)]);
    this.#end = Buffer.concat([this.#end, chunk.subarray(room)]).subarray(-this.#halfBytes);
  }

  get text(): string {
    const missing = this.bytes - this.#start.length - this.#end.length;
    const gap = `\n[The hub cut this: ${counted(missing, 'byte')} not shown. Narrow the command.]\n`;
    return Buffer.concat([this.#start, Buffer.from(missing > 0 ? gap : ''), this.#end]).toString();
  }
}
