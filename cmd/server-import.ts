import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readClientFile } from '../hub/config/client-file.ts';
import { envLine, setInEnvFile } from '../hub/config/env-edit.ts';
import { decodeText } from '../hub/config/env-file.ts';
import { reservedWordOf, serverVariable } from '../hub/config/servers.ts';
import { readSettings } from '../hub/config/settings.ts';
import { describeError, Refusal } from '../hub/runtime/errors.ts';
import { endpointUrl } from './hub-client.ts';
import { print } from './output.ts';

/** Adds a client's servers to .env, or with `print` only shows their variables. A server that is there already stays. */
export function importServers(file: string, options: { print?: boolean }): void {
  const settings = readSettings();
  if (settings.compose && !options.print)
    throw new Refusal('Under Compose the hub cannot write to .env. Add --print, and put the lines there yourself.');
  const taken = new Set(options.print ? [] : settings.servers.map(({ name }) => name));
  const variables: Record<string, string> = {};
  const shown: string[] = [];
  for (const { original, stem, values, notes } of readClientFile(readText(file), settings.source.environment)) {
    const tell = (note: string): void => print(`${original}: ${note}`, process.stderr);
    const name = (reservedWordOf(stem.toLowerCase()) ? `MY_${stem}` : stem).toLowerCase();
    const reach = values.URL ?? values.COMMAND;
    if (reach === undefined) notes.forEach(tell);
    else if (reach.endsWith(endpointUrl(settings))) tell('left out: it is this hub');
    else if (taken.has(name)) tell(`left out: a server is already called ${name}`);
    else {
      taken.add(name);
      notes.forEach(tell);
      if (name !== original.toLowerCase()) tell(`it is called ${name} here`);
      for (const [suffix, value] of Object.entries(values)) {
        const variable = serverVariable(name, suffix);
        variables[variable] = value;
        shown.push(envLine(variable, options.print || !/^(ENV|HEADER)_/.test(suffix) ? value : '...'));
      }
    }
  }
  if (shown.length === 0) return;
  if (!options.print) setInEnvFile(join(settings.source.cwd, '.env'), variables);
  print(shown.join('\n'));
  if (!options.print) print('Added to .env, with limited trust. "hubbub server reload" connects them.', process.stderr);
}

function readText(file: string): string {
  try {
    return decodeText(readFileSync(file));
  } catch (error) {
    throw new Refusal(`${file} cannot be read (${describeError(error)}). Name the client's JSON file.`);
  }
}
