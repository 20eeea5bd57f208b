// Writes to a .env file without disturbing what is in it.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { describeError, Refusal } from '../runtime/errors.ts';
import { writeAtomically } from '../runtime/files.ts';
import { decodeText, parseEnvFile } from './env-file.ts';

/** A line that reads back as exactly this value. Single quotes also keep Compose from expanding a `$`. */
export function envLine(name: string, value: string): string {
  if (/^[\w@%+:,./=-]*$/.test(value)) return `${name}=${value}`;
  if (!/['\n\r]/.test(value)) return `${name}='${value}'`;
  return `${name}="${value.replace(/["\\]/g, '\\$&').replace(/\r?\n|\r/g, '\\n')}"`;
}

/** The text with these values set: in place where a variable has one line of its own, and otherwise at the end. */
export function withValues(text: string, values: Record<string, string>): string {
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  let edited = text;
  for (const [name, value] of Object.entries(values)) {
    const wanted = JSON.stringify({ ...parseEnvFile(edited).values, [name]: value });
    const ownLine = new RegExp(String.raw`^[ \t]*(?:export[ \t]+)?${RegExp.escape(name)}[ \t]*=[^\r\n]*`, 'm');
    const inPlace = edited.replace(ownLine, () => envLine(name, value));
    const fits = ownLine.test(edited) && JSON.stringify(parseEnvFile(inPlace).values) === wanted;
    const whole = fits && parseEnvFile(inPlace).problems.length <= parseEnvFile(edited).problems.length;
    edited = whole
      ? inPlace
      : `${edited}${edited === '' || /[\r\n]$/.test(edited) ? '' : newline}${envLine(name, value)}${newline}`;
  }
  return edited;
}

/** The text without the variables that `isGone` picks, each with all its lines. */
export function withoutValues(text: string, isGone: (name: string) => boolean): string {
  let [kept, setting] = ['', ''];
  for (const line of text.split(/(?<=\n|\r(?!\n))/)) {
    setting += line;
    const { values, problems } = parseEnvFile(setting);
    // A quote is still open.
    if (problems.length > 0) continue;
    if (!Object.keys(values).some(isGone)) kept += setting;
    setting = '';
  }
  return kept + setting;
}

export function setInEnvFile(path: string, values: Record<string, string>): void {
  editEnvFile(path, (text) => withValues(text, values));
}

export function removeFromEnvFile(path: string, isGone: (name: string) => boolean): void {
  editEnvFile(path, (text) => withoutValues(text, isGone));
}

/** The file is then private to the user. A link to it stays a link. */
function editEnvFile(path: string, edit: (text: string) => string): void {
  try {
    const [target, text] = existsSync(path) ? [realpathSync(path), decodeText(readFileSync(path))] : [path, ''];
    writeAtomically(target, edit(text));
  } catch (error) {
    throw new Refusal(`${path} cannot be written (${describeError(error)}). Run this in a folder of yours.`);
  }
}
