// Every log line passes through here, which is why no secret can reach the output.
import { styleText } from 'node:util';
import { pino, type Logger } from 'pino';
import { printable, shorten } from './text.ts';

export type Category = 'input' | 'thinking' | 'action' | 'output' | 'llm' | 'system';
export type Level = 'debug' | 'info' | 'warn' | 'error';
type Fields = Record<string, string | number | boolean | undefined>;

export interface LogSettings {
  level: Level | 'trace' | 'fatal' | 'silent';
  format: 'text' | 'json';
  /** How many characters of a field are shown. 0 keeps what people and models wrote out of the log. */
  contentLimit: number;
}

export interface LogOutput {
  write(line: string): unknown;
  isTTY?: boolean;
}

/** Hides the tokens, secret addresses and signing keys that the hub makes, which are known by their shape. */
export const hideIssued = (text: string): string => text.replace(/\bhub_[\w-]{43}|\bwhsec_[\w+/=]{16,}/g, '[secret]');

/** The values that must never be shown. Whoever makes or reads a credential adds it. */
export class Secrets {
  readonly #values = new Set<string>();

  add(value: string): void {
    // Hiding a placeholder key such as "none" would garble ordinary words.
    if (value.length >= 6) this.#values.add(value);
  }

  hide(text: string): string {
    let hidden = hideIssued(text).replace(/(?<=:\/\/[^\s/:@]{0,99}:)[^\s/@]+(?=@)/g, '[secret]');
    for (const value of this.#values) hidden = hidden.replaceAll(value, '[secret]');
    return hidden;
  }
}

export type Log = Record<Level, (category: Category, message: string, fields?: Fields) => void> & {
  /** A log whose every line carries these fields, such as a task's id. */
  with(fields: Fields, options?: { withoutContent: boolean }): Log;
};

/** The field named `content` holds people's and models' words, and obeys the content limit. */
export function createLog(settings: LogSettings, secrets: Secrets, output: LogOutput): Log {
  const write = (line: string): unknown => output.write(settings.format === 'json' ? line : readable(line, output));
  const options = {
    level: settings.level,
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level: string) => ({ level }) },
  };
  const clean = ([name, value]: [string, Fields[string]]): [string, Fields[string]] => {
    if (typeof value !== 'string') return [name, value];
    if (name !== 'content') return [name, secrets.hide(value)];
    return [name, settings.contentLimit > 0 ? shorten(secrets.hide(value), settings.contentLimit) : undefined];
  };
  const wrap = (logger: Logger, withoutContent = false): Log => {
    const at =
      (level: Level): Log[Level] =>
      (category, message, fields = {}) => {
        if (!logger.isLevelEnabled(level)) return;
        const shown = withoutContent ? { ...fields, content: undefined } : fields;
        logger[level]({ category, ...Object.fromEntries(Object.entries(shown).map(clean)) }, secrets.hide(message));
      };
    const child: Log['with'] = (fields, more) => wrap(logger.child(fields), more?.withoutContent ?? withoutContent);
    return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error'), with: child };
  };
  return wrap(pino(options, { write }));
}

function readable(json: string, output: LogOutput): string {
  const { time, level, category, msg, ...fields }: Record<string, string> = JSON.parse(json);
  const paint = (style: 'dim' | 'red' | 'yellow', text: string): string =>
    output.isTTY ? styleText(style, text) : text;
  const details = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  const mark = level === 'error' ? paint('red', 'error: ') : level === 'warn' ? paint('yellow', 'warning: ') : '';
  const head = `${new Date(time ?? '').toTimeString().slice(0, 8)} ${(category ?? '').padEnd(8)}`;
  const message = printable(msg ?? '').replaceAll('\n', '\n    ');
  return `${paint('dim', head)} ${mark}${message}${paint('dim', printable(details.join('')))}\n`;
}
