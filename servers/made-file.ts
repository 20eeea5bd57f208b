// How a file that a tool has made reaches whoever asked for it. Its bytes never enter a model's context.
import type { ContentBlock } from '@modelcontextprotocol/server';
import type { Caller } from '../hub/access/caller.ts';
import type { OutgoingFile } from '../hub/channels/channel.ts';
import type { ToolOutput } from '../hub/gateway/builtin.ts';
import type { Messenger } from '../hub/outbound/messenger.ts';
import { safeName, type Files } from '../hub/queue/files.ts';
import { Refusal } from '../hub/runtime/errors.ts';
import { FILE_LIMIT, MAX_FILE_BYTES } from '../hub/runtime/files.ts';

export interface MadeFile extends Omit<OutgoingFile, 'path'> {
  bytes: Uint8Array;
}

export interface MadeFileDeps {
  files: Files;
  messenger: Messenger;
}

/** Sends the file to the chat that the call came from. An outside client has none, and gets it in the result. */
export function handOver(
  { files, messenger }: MadeFileDeps,
  { chat, taskId }: Pick<Caller, 'chat' | 'taskId'>,
  { bytes, ...shown }: MadeFile,
): ToolOutput {
  const file = { ...shown, name: safeName(shown.name) };
  if (bytes.length > MAX_FILE_BYTES)
    throw new Refusal(`${file.name} would be too large: the limit is ${FILE_LIMIT}. Ask for less.`);
  const data = { name: file.name, type: file.mime, bytes: bytes.length };
  if (chat === undefined) return { text: `Made ${file.name}.`, data, content: [blockOf({ ...file, bytes })] };
  messenger.send(chat, { file: { ...file, path: files.save(bytes) } }, { taskId });
  return { text: `Sent ${file.name} to the chat.`, data: { ...data, to: chat } };
}

function blockOf({ name, mime: mimeType, bytes }: MadeFile): ContentBlock {
  const data = Buffer.from(bytes).toString('base64');
  if (mimeType.startsWith('image/')) return { type: 'image', mimeType, data };
  if (mimeType.startsWith('audio/')) return { type: 'audio', mimeType, data };
  const uri = `attachment:${encodeURIComponent(name)}`;
  const content = mimeType.startsWith('text/') ? { text: Buffer.from(bytes).toString() } : { blob: data };
  return { type: 'resource', resource: { uri, mimeType, ...content } };
}
