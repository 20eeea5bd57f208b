// The terminal as setup uses it: questions, and answers that are tried as settings before they are written.
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import * as clack from '@clack/prompts';
import { setInEnvFile } from '../../hub/config/env-edit.ts';
import { readSettings, type Settings, type Source } from '../../hub/config/settings.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine, printable } from '../../hub/runtime/text.ts';

const LEFT = 'Setup was left. Run "hubbub setup" or "npm start" to go on.';

export type Values = Record<string, string>;

export interface Terminal {
  input: Readable;
  output: Writable;
}

export interface Question {
  message: string;
  secret?: boolean;
  /** What an empty answer stands for. Without it, one is refused. */
  suggestion?: string;
}

export class Interview {
  readonly #source: Source;
  readonly #terminal: Terminal;

  constructor(source: Source, terminal: Terminal) {
    this.#source = source;
    this.#terminal = terminal;
  }

  get file(): string {
    return join(this.#source.cwd, '.env');
  }

  /** The settings as they would be with these values. */
  settings(values: Values = {}): Settings {
    const unset = Object.keys(values).filter((name) => !values[name]);
    return readSettings({ ...this.#source, environment: { ...this.#source.environment, ...values } }, unset);
  }

  /** Asks for a setting until the answer has a form that the hub would take. */
  askSetting(variable: string, question: Question): Promise<string> {
    return this.ask(question, (answer) =>
      this.settings({ [variable]: answer })
        .problems.find((problem) => problem.startsWith(`${variable}: `))
        ?.slice(variable.length + 2),
    );
  }

  async ask(
    { message, secret, suggestion }: Question,
    fault?: (answer: string) => string | undefined,
  ): Promise<string> {
    const meant = (typed = ''): string => typed.trim() || (suggestion ?? '');
    const validate = (typed?: string): string | undefined =>
      meant(typed) ? fault?.(meant(typed)) : 'Write an answer, or leave with Ctrl-C.';
    const common = { ...this.#terminal, message, validate };
    const asked = secret
      ? clack.password({ ...common, clearOnError: true })
      : clack.text({ ...common, placeholder: suggestion, defaultValue: suggestion });
    return meant(answered(await asked));
  }

  /** Resolves with the key of the chosen label. A long list can be searched. */
  async choose(message: string, labels: Iterable<readonly [string, string]>): Promise<string> {
    const options = [...labels].map(([value, label]) => ({ value, label: oneLine(label, 100) }));
    const common = { ...this.#terminal, message, options, maxItems: 12 };
    if (options.length <= common.maxItems) return answered(await clack.select(common));
    const validate = (chosen: unknown): string | undefined => (chosen ? undefined : 'Nothing matches that.');
    return answered(await clack.autocomplete({ ...common, validate }));
  }

  async confirm(message: string, { suggestion = true } = {}): Promise<boolean> {
    return answered(await clack.confirm({ ...this.#terminal, message, initialValue: suggestion }));
  }

  /** It shows no spinner, since the library's takes the keyboard and answers Ctrl-C by exiting with 0 at once. */
  async during<T>(message: string, work: Promise<T>): Promise<T> {
    const leave = (): void => {
      this.say('error', LEFT);
      // Work that has something to clear away listens too, and raises the signal again itself.
      if (process.listenerCount('SIGINT') === 0) process.kill(process.pid, 'SIGINT');
    };
    process.prependOnceListener('SIGINT', leave);
    clack.log.step(`${printable(message)}…`, this.#terminal);
    try {
      return await work;
    } finally {
      process.off('SIGINT', leave);
    }
  }

  say(kind: 'info' | 'success' | 'warn' | 'error', text: string): void {
    clack.log[kind](printable(text), this.#terminal);
  }

  save(values: Values): void {
    setInEnvFile(this.file, values);
    for (const [name, value] of Object.entries(values)) {
      const outer = this.#source.environment[name]?.trim();
      if (outer && outer !== value)
        this.say('warn', `${name} is also set in the environment, which wins. Unset it there.`);
    }
  }
}

function answered<T>(answer: T | typeof clack.CANCEL_SYMBOL): T {
  if (answer === clack.CANCEL_SYMBOL) throw new Refusal(LEFT);
  return answer;
}
