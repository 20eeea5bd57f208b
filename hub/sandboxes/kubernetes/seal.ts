// A cluster can drop the end of the output of a program that has ended, and still report success. So a command whose
// output must be whole ends it with a seal and its exit code, and then waits for the hub to hang up.
import { randomBytes } from 'node:crypto';

const CODE_DIGITS = 3;
const SCRIPT = `"$@"; end=$0$(printf %03d $?); printf %s "$end"; printf %s "$end" >&2; exec sleep infinity`;

/** It starts with a byte that text does not have, so a line that is typed at or printed is never held back. */
export function newSeal(): string {
  return `\u0001${randomBytes(16).toString('hex')}`;
}

export function sealed(command: string[], seal: string): string[] {
  return ['bash', '--norc', '-c', SCRIPT, seal, ...command];
}

/** Takes the seal off one output. */
export class Unsealer {
  /** Set once the output is whole. */
  exitCode?: number;
  readonly #seal: Buffer;
  #held = Buffer.alloc(0);

  constructor(seal: string) {
    this.#seal = Buffer.from(seal);
  }

  /** Returns the bytes that cannot be part of the seal. */
  take(bytes: Buffer): Buffer {
    if (this.exitCode !== undefined) return Buffer.alloc(0);
    const [seal, all] = [this.#seal, Buffer.concat([this.#held, bytes])];
    let start = all.indexOf(seal);
    if (start < 0) {
      start = all.lastIndexOf(seal.subarray(0, 1));
      if (start < 0 || !all.subarray(start).equals(seal.subarray(0, all.length - start))) start = all.length;
    }
    this.#held = all.subarray(start);
    const code = this.#held.subarray(seal.length, seal.length + CODE_DIGITS);
    if (code.length === CODE_DIGITS) this.exitCode = Number(String(code));
    return all.subarray(0, start);
  }
}
