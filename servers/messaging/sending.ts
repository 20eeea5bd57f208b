// The tools that put something into a chat: a text, a file, a reaction.
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { withoutForgedChanges } from '../../hub/access/journal.ts';
import { withoutReasoning } from '../../hub/harnesses/reasoning.ts';
import type { Sandbox } from '../../hub/sandboxes/sandbox.ts';
import type { Channels, Outgoing } from '../../hub/channels/channel.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import { safeName, typeOf, type Files } from '../../hub/queue/files.ts';
import type { Messenger } from '../../hub/outbound/messenger.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import { platformOf } from '../../hub/runtime/address.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { destinationOf, needsAdmin, type Destination } from '../destination.ts';
import { FILE_LIMIT, MAX_FILE_BYTES } from '../../hub/runtime/files.ts';

const MAX_TEXT_CHARS = 100_000;

export interface SendingDeps {
  directory: Directory;
  messenger: Messenger;
  transcript: Transcript;
  files: Files;
  sandbox: Sandbox;
  channels: Channels;
}

/** A message to the turn's own chat shows itself, so it is left out of the change list. */
function assessSend(destination: Destination, caller: Caller, directory: Directory): Assessment {
  const { chat, groupId, foreign, relay } = destination;
  return {
    admin: needsAdmin(destination),
    effects: foreign ? [{ kind: 'sends', destination: groupId }] : [],
    summary: `Send this to ${directory.groups.nameOf(groupId)}${relay ? `, from ${caller.name}` : ` (${chat})`}`,
    subject: chat === caller.chat ? undefined : `to ${nameOf(destination, directory)}`,
  };
}

/** Another person's address is not a member's to know. */
const idOf = ({ chat, groupId, relay }: Destination): string => (relay ? groupId : chat);
const nameOf = (destination: Destination, { groups }: Directory): string => groups.nameOf(idOf(destination));

function post(messenger: Messenger, { chat, relay }: Destination, message: Outgoing, { name, taskId }: Caller): number {
  return relay ? messenger.relay(chat, name, message, { taskId }) : messenger.send(chat, message, { taskId });
}

export function send({ directory, messenger }: SendingDeps): BuiltinTool {
  return tool({
    name: 'send',
    description: "Send a message now. An agent's final answer is sent without this.",
    input: z.object({
      text: z.string().max(MAX_TEXT_CHARS),
      to: z.string().optional().describe('Chat, group or person. Default: here'),
    }),
    needs: 'guest',
    effect: 'changes',
    public: true,
    assess: ({ to }, caller) => assessSend(destinationOf(to, caller, directory, { relays: true }), caller, directory),
    run({ text: written, to }, { caller }) {
      const destination = destinationOf(to, caller, directory, { relays: true });
      const chat = nameOf(destination, directory);
      const text = withoutForgedChanges(withoutReasoning(written));
      if (!text) throw new Refusal('The text is empty. Write what is to be sent.');
      const id = post(messenger, destination, { text }, caller);
      return { text: `Sent to ${chat}.`, data: { id, to: idOf(destination) } };
    },
  });
}

const fileInput = z.object({
  path: z.string().optional(),
  content: z.string().optional(),
  base64: z.string().optional(),
  name: z.string().optional(),
  caption: z.string().max(MAX_TEXT_CHARS).optional(),
  to: z.string().optional(),
});

export function sendFile({ directory, messenger, files, sandbox }: SendingDeps): BuiltinTool {
  return tool({
    name: 'send_file',
    description: 'Send a file: a workspace path, or a name with text content or base64.',
    input: fileInput,
    needs: 'member',
    effect: 'changes',
    assess: ({ to }, caller) => assessSend(destinationOf(to, caller, directory, { relays: true }), caller, directory),
    async run(input, { caller }) {
      const destination = destinationOf(input.to, caller, directory, { relays: true });
      const chat = nameOf(destination, directory);
      const bytes = await bytesOf(input, caller.groupId, sandbox);
      if (bytes.length === 0) throw new Refusal('The file is empty, and chats take no empty file.');
      if (bytes.length > MAX_FILE_BYTES) throw new Refusal(`The file is too large: the limit is ${FILE_LIMIT}.`);
      const name = safeName(input.name || (input.path ?? ''));
      const file = { name, mime: await typeOf(name), path: files.save(bytes) };
      const text = withoutForgedChanges(withoutReasoning(input.caption ?? '')) || undefined;
      const id = post(messenger, destination, { text, file }, caller);
      return {
        text: `Sent ${name} to ${chat}.`,
        data: { id, to: idOf(destination), name, type: file.mime, bytes: bytes.length },
      };
    },
  });
}

async function bytesOf(
  input: z.infer<typeof fileInput>,
  groupId: string,
  { workspaces: files }: Sandbox,
): Promise<Uint8Array> {
  const { path, content, base64, name } = input;
  if ([path, content, base64].filter(Boolean).length !== 1)
    throw new Refusal('Give exactly one of path, content and base64, and not an empty one.');
  if (path) {
    if (!files) throw new Refusal('Agents have no workspace on this hub. Give a name with content or base64.');
    return files.read(groupId, path, MAX_FILE_BYTES);
  }
  if (!name) throw new Refusal('Give the file a name with its extension, such as report.csv.');
  if (content) return Buffer.from(content);
  const encoded = (base64 ?? '').replace(/^data:[^,]*,|\s/g, '');
  if (/[^\w+/=-]/.test(encoded)) throw new Refusal('That is not base64. Give plain text as content.');
  return Buffer.from(encoded, 'base64');
}

export function react({ transcript, channels }: SendingDeps): BuiltinTool {
  return tool({
    name: 'react',
    deferred: true,
    description: "React with an emoji to the person's message, or to one from history.",
    input: z.object({ emoji: z.string().trim(), message: idInput.optional() }),
    needs: 'guest',
    effect: 'changes',
    assess: () => ({}),
    async run({ emoji, message: id }, { caller: { groupId, taskId } }) {
      if (!/^(\p{RGI_Emoji}|\p{Extended_Pictographic})$/v.test(emoji)) throw new Refusal('Give one emoji, such as 👍.');
      const candidates =
        id === undefined && taskId !== undefined
          ? transcript.ofTask(taskId)
          : transcript.history(groupId, { limit: 50, beforeId: id && id + 1 });
      const message = candidates.findLast((each) => each.platformId && (id === undefined || each.id === id));
      if (!message?.platformId)
        throw new Refusal("There is no such message from a person. messaging_history shows this group's messages.");
      const channel = channels.get(platformOf(message.chat));
      if (!channel?.react) throw new Refusal(`${message.chat} has no reactions. Answer in words.`);
      await channel.react(message.chat, message.platformId, emoji);
      return { text: `Reacted with ${emoji}.`, data: { message: message.id, emoji } };
    },
  });
}
