// `hubbub setup`, and the first `hubbub start` in a terminal: a few questions, then a running hub and a chat with it.
import { intro, outro } from '@clack/prompts';
import { loadSettings, processSource, type Settings } from '../../hub/config/settings.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { IS_CLONE } from '../../hub/runtime/package.ts';
import { chat } from '../chat.ts';
import { dashboardLink } from '../dashboard.ts';
import { withHub } from '../hub-client.ts';
import type { Hub } from '../hub.ts';
import { print } from '../output.ts';
import { inTerminal, serve } from '../serve.ts';
import { configuredChannels } from '../wiring/channels.ts';
import { askForChannel } from './channel.ts';
import { offerImport } from './import.ts';
import { Interview, type Values } from './interview.ts';
import { askForModel } from './model.ts';
import { PARTS } from './parts.ts';
import { askForSearch } from './search.ts';
import { askForTimeZone } from './time-zone.ts';

const ALIAS_ADVICE = `In a clone, "hubbub" is "node cmd/hubbub.js". To have it by that name, run this in the clone:
alias hubbub='node cmd/hubbub.js'`;

/** An import may have brought one. */
export async function askForFirstChannel(interview: Interview): Promise<Values> {
  const connected = (await configuredChannels(interview.settings())).length > 0;
  if (connected && !(await interview.confirm('A channel is set up. Add or change one?', { suggestion: false })))
    return {};
  return askForChannel(interview);
}

const FIRST_START = [offerImport, askForModel, askForFirstChannel, askForTimeZone, askForSearch];

/** Each step is written as soon as it works, so leaving half way loses nothing. */
export async function askAndSave(interview: Interview, steps = FIRST_START): Promise<void> {
  for (const step of steps) {
    const values = await step(interview);
    if (Object.keys(values).length === 0) continue;
    interview.save(values);
    interview.say('info', `Saved ${Object.keys(values).join(', ')} in ${interview.file}`);
  }
}

export async function setup(part?: string): Promise<void> {
  if (!inTerminal())
    throw new Refusal(
      'Setup asks questions, so it needs a terminal. Without one, copy .env.example to .env and edit it.',
    );
  intro('Hubbub setup');
  const interview = new Interview(processSource(), { input: process.stdin, output: process.stdout });
  const ask = part === undefined ? undefined : await PARTS.get(part)?.();
  await askAndSave(interview, ask && [ask]);
  const settings = loadSettings();
  if (await withHub(async () => true, settings).catch(() => false))
    return outro(
      'A hub is running, and takes these settings at its next start.\n   Stop it with Ctrl-C and start it again; "hubbub service install" restarts a service.',
    );
  if (ask) return outro('Done. Start the hub with "hubbub start", or as a service with "hubbub service install".');
  await serveWithChat(settings, interview);
}

/** The log stays off the screen for as long as the chat is on it. */
async function serveWithChat(settings: Settings, interview: Interview): Promise<void> {
  let stage: 'starting' | 'chat' | 'log' = 'starting';
  const announced: string[] = [];
  const output = { isTTY: true, write: (line: string) => stage === 'log' && process.stdout.write(line) };
  const announce = (text: string): void => {
    if (stage === 'starting') announced.push(text);
    else print(text);
  };
  const welcome = async (hub: Hub): Promise<void> => {
    for (const warning of settings.warnings) interview.say('warn', warning);
    interview.say('info', `Sandbox: ${hub.sandbox.health().detail}`);
    for (const text of announced) interview.say('success', text);
    const link = await dashboardLink(settings);
    interview.say('info', `Dashboard: ${link}\nThe link works once; "hubbub dashboard" makes another.`);
    if (IS_CLONE) interview.say('info', ALIAS_ADVICE);
    outro('The hub is running. Ctrl-C leaves the chat, and a second Ctrl-C stops the hub.');
    stage = 'chat';
    if (settings.models.model) await chat(settings);
  };
  await serve(settings, { output, announce }, async (hub) => {
    await welcome(hub).catch((error: unknown) => print(describeError(error), process.stderr));
    stage = 'log';
    print('\nThe hub keeps running, with its log below. Ctrl-C stops it.');
  });
}
