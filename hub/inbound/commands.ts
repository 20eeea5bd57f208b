// Chat commands. Code answers them at once, through the gateway and with the sender's own rights.
import { OWNER_PRINCIPAL, type Caller } from '../access/caller.ts';
import type { Rights } from '../access/rights.ts';
import type { InboundMessage } from '../channels/channel.ts';
import { MAIN_GROUP } from '../directory/groups.ts';
import type { Gateway } from '../gateway/gateway.ts';
import { textOf, type Arguments } from '../gateway/upstream.ts';
import { splitThread } from '../runtime/address.ts';
import { verdictOf } from '../approvals/answer-matching.ts';

export const COMMANDS = [
  { name: 'new', description: 'Start a new conversation' },
  { name: 'stop', description: 'Stop what I am doing, or a background task with /stop 12' },
  { name: 'status', description: 'How the hub is doing' },
  { name: 'tasks', description: 'What is scheduled or running in the background' },
  { name: 'grants', description: 'What I may do without asking' },
  { name: 'withdraw', description: 'Make me ask again, with /withdraw 3' },
  { name: 'usage', description: 'Cost and tokens, also for more days with /usage 30' },
  { name: 'model', description: 'Show the model, or change it with /model provider/model' },
  { name: 'chatid', description: "This chat's address and your account" },
  { name: 'pair', description: 'Link this account with /pair CODE' },
  { name: 'help', description: 'These commands' },
] as const;

/** Commands that are one tool call with no arguments. */
const TOOLS = new Map([
  ['new', 'admin_new'],
  ['stop', 'admin_stop'],
  ['status', 'status_overview'],
  ['tasks', 'tasks_list'],
  ['usage', 'status_usage'],
  ['grants', 'admin_grants'],
]);

/** These do not depend on what was sent before them, so they go ahead of a download. */
const URGENT = new Set(['stop', 'status', 'tasks', 'usage', 'grants', 'withdraw', 'chatid', 'help']);

export const isUrgent = ({ name }: Command): boolean => URGENT.has(name);

/** Whether it stops all that its sender has asked for in this chat. */
export const stopsAll = ({ name, argument }: Command): boolean => name === 'stop' && !/^#?\d+$/.test(argument);

export interface Command {
  name: string;
  argument: string;
}

/** A path such as /etc/hosts is no command, and neither is /yes. */
export function parseCommand(text: string): Command | undefined {
  const [, name, argument = ''] = /^\/([a-z][a-z0-9_]{0,31})(?:\s+(.*))?$/is.exec(text.trim()) ?? [];
  return name && !verdictOf(`/${name}`) ? { name: name.toLowerCase(), argument } : undefined;
}

/** What came with `/new`, as the first message of the new conversation. */
export function firstMessage({ name, argument }: Command, message: InboundMessage): InboundMessage | undefined {
  const hasMore = argument !== '' || Boolean(message.attachments?.length);
  return name === 'new' && hasMore ? { ...message, text: argument, addressed: true } : undefined;
}

interface CommandDeps {
  gateway: Gateway;
  rights: Rights;
}

export class Commands {
  readonly #deps: CommandDeps;

  constructor(deps: CommandDeps) {
    this.#deps = deps;
  }

  /** The answer, or `undefined` if the text is not for the hub. Without a `caller` the sender has no group here. */
  async run(
    { name, argument }: Command,
    message: InboundMessage,
    caller: Caller | undefined,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { gateway, rights } = this.#deps;
    const { chat, account } = message;
    const call = async (as: Caller, tool: string, args: Arguments = {}): Promise<string> =>
      textOf(await gateway.call({ caller: as, tool, args, signal }));
    // What the owner types in person, outside email, manages the hub from wherever they type it.
    const isOwner = rights.principalOf(account) === OWNER_PRINCIPAL && !caller?.byEmail;
    const owner = isOwner
      ? rights.caller({ via: 'command', principal: OWNER_PRINCIPAL, groupId: MAIN_GROUP })
      : undefined;

    if (name === 'chatid') return `Chat: ${chat}\nYour account: ${account}`;
    if (name === 'register' && owner && !message.private) {
      return call(owner, 'groups_register', { chat: splitThread(chat).base, name: argument || 'room' });
    }
    if (name === 'connect' && owner) {
      const code = argument.replace(/\syes\W*$/i, '');
      return call(owner, 'admin_sign_in', { code, yes: code !== argument });
    }
    if (!caller) return undefined;
    if (name === 'connect') return 'Only the owner lets a client in, and never by email.';
    if (name === 'stop' && !stopsAll({ name, argument })) return call(caller, 'tasks_stop', { id: argument });
    if (name === 'withdraw') return call(caller, 'admin_withdraw', { grant: argument });
    const tool = TOOLS.get(name);
    const [, days] = name === 'usage' ? (/^(\d+) ?(d|days?)?$/i.exec(argument) ?? []) : [];
    if (tool && days) return call(caller, tool, { days: Number(days) });
    if (tool) {
      const unread = `What follows /${name} was not read. If it is for me, send it as a message of its own.`;
      return [await call(caller, tool), ...(argument && name !== 'new' ? [unread] : [])].join('\n\n');
    }
    if (name === 'model')
      return argument
        ? call(owner ?? caller, 'groups_update', { group: caller.groupId, model: argument })
        : call(caller, 'admin_model');
    const list = COMMANDS.map((command) => `/${command.name} - ${command.description}`).join('\n');
    if (name === 'help' || name === 'start')
      return `Write to me in your own words. These commands work at any time:\n${list}`;
    // In a room it may be meant for another bot.
    if (!message.private && !message.addressed) return undefined;
    return name === 'register'
      ? 'The owner sends /register NAME in the room that is to be registered.'
      : `/${name} is not a command. /help lists them.`;
  }
}
