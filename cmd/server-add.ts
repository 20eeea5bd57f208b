// `hubbub server add`. Secrets are typed in, or piped in a line each, so that none is in the shell's history.
import { existsSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import * as clack from '@clack/prompts';
import { z } from 'zod';
import { joinCommand } from '../hub/config/servers.ts';
import { secretSchema, type Secret } from '../hub/gateway/third-party/adding/recipe.ts';
import { textOf, type Arguments } from '../hub/gateway/upstream.ts';
import { Refusal } from '../hub/runtime/errors.ts';
import { oneLine } from '../hub/runtime/text.ts';
import { withHub } from './hub-client.ts';
import { print, printResult } from './output.ts';

export interface AddOptions {
  command?: string;
  url?: string;
  image?: string;
  registry?: string;
  way?: string;
  network?: boolean;
  env?: string[];
  secret?: string[];
  folder?: string[];
  trust?: string;
  allowReading?: boolean;
  yes?: boolean;
  json?: boolean;
}

const previewSchema = z.object({ version: z.string().optional(), secrets: z.array(secretSchema) });

export function addServer(name: string, words: string[], options: AddOptions): Promise<void> {
  const wish = wishOf(name, words, options);
  return withHub(async (hub) => {
    const preview = await hub.demand('admin_server_add', { ...wish, dry_run: true });
    const { version, secrets } = previewSchema.parse(preview.structuredContent);
    print(textOf(preview), process.stderr);
    if (wish.registry && process.stdin.isTTY && !options.yes && (await clack.confirm({ message: 'Add it?' })) !== true)
      throw new Refusal('Nothing was added.');
    const typed = secrets.length === 0 ? {} : process.stdin.isTTY ? await ask(secrets) : await piped(secrets);
    printResult(await hub.demand('admin_server_add', { ...wish, version, typed }), options);
  });
}

function wishOf(name: string, words: string[], options: AddOptions): Arguments {
  const { command, url, image, registry, way, network, trust } = options;
  const env = (options.env ?? []).map((pair) => {
    const [, variable, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!variable) throw new Refusal('--env takes NAME=value. For a secret, give its name to --secret.');
    return [variable, value];
  });
  const given = { name, command, url, image, registry, way, network, trust, env: Object.fromEntries(env) };
  const wish = { ...given, secrets: options.secret, folders: options.folder, allow_reading: options.allowReading };
  const [first = ''] = words;
  if (words.length === 0) return wish;
  if (command ?? url ?? registry)
    throw new Refusal(`"${first}" is too much. Give a command, a URL or a registry name, but only one.`);
  if (words.length > 1 || image) return { ...wish, command: joinCommand(words) };
  if (/^https?:\/\//i.test(first)) return { ...wish, url: first };
  if (existsSync(first)) return { ...wish, command: joinCommand(words) };
  if (/^@[\w.-]+\/\S+$/.test(first))
    throw new Refusal(`${first} is a package, and no command. Write: hubbub server add ${name} -- npx -y ${first}`);
  return /^[\w-]+(\.[\w-]+)+\/[\w.-]+$/.test(first) ? { ...wish, registry: first } : { ...wish, command: first };
}

async function ask(secrets: Secret[]): Promise<Record<string, string>> {
  const typed: Record<string, string> = {};
  for (const { name, description, required } of secrets) {
    const answer = await clack.password({
      message: oneLine([name, required ? '' : '(optional)', description].join(' '), 300),
      validate: (value) => (required && !value?.trim() ? 'Type it, or leave with Ctrl-C.' : undefined),
    });
    if (typeof answer === 'symbol') throw new Refusal('Nothing was added.');
    typed[name] = answer;
  }
  return typed;
}

async function piped(secrets: Secret[]): Promise<Record<string, string>> {
  const lines = (await text(process.stdin)).trimEnd().split(/\r?\n/);
  if (lines.length > secrets.length)
    throw new Refusal('There are more lines than secrets. Type a secret of several lines into .env.');
  return Object.fromEntries(secrets.map(({ name }, at) => [name, lines[at] ?? '']));
}
