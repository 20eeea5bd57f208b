// What a turn gets of the files in its request: images and PDFs for the model, text in the prompt, and all of them in
// the workspace where there is one.
import { stripVTControlCharacters } from 'node:util';
import { decodeText } from '../config/env-file.ts';
import { tagged, type Prompts } from '../config/prompts.ts';
import type { Files } from '../queue/files.ts';
import type { Message } from '../queue/transcript.ts';
import { describeError } from '../runtime/errors.ts';
import { shorten } from '../runtime/text.ts';
import type { TurnContext } from '../harnesses/harness.ts';
import type { ShellMarks } from '../sandboxes/marks.ts';
import type { Sandbox } from '../sandboxes/sandbox.ts';
import type { Turn } from '../sessions/turn.ts';

/** For all files of one request together. Providers refuse a request of much over 30 MB, and base64 adds a third. */
const BUDGET = { textChars: 60_000, mediaBytes: 20 * 2 ** 20 };
const MEDIA = /^(image\/(jpeg|png|gif|webp)|application\/pdf)$/;

interface FileDeps {
  files: Files;
  sandbox: Sandbox;
  shellMarks: ShellMarks;
  prompts: Prompts;
}

export type AttachedFiles = (
  turn: Turn,
  messages: Message[],
  options: { toWorkspace: boolean },
) => Promise<{ files?: TurnContext['files']; context?: string }>;

export function attachedFiles({ files, sandbox, shellMarks, prompts }: FileDeps): AttachedFiles {
  return async (turn, messages, { toWorkspace }) => {
    const stored = messages.flatMap(({ taskId, files: own = [] }) =>
      own.flatMap(({ path, name, mime }) => (path ? { taskId, path, name, mime } : [])),
    );
    if (stored.length === 0) return {};
    turn.taint();
    if (toWorkspace && sandbox.files) shellMarks.set(turn.caller.groupId);
    const warn =
      (name: string) =>
      (error: unknown): undefined => {
        turn.log.warn('input', `The file ${name} is not at hand: ${describeError(error)}`);
      };
    const left = { ...BUDGET };
    const media: TurnContext['files'] = [];
    const described: string[] = [];
    for (const [index, { taskId, path, name, mime }] of stored.entries()) {
      const bytes = await files.read(path).catch(warn(name));
      const place = `inbox/${taskId}-${index + 1}-${name}`;
      const written = bytes && toWorkspace ? sandbox.files?.write(turn.caller.groupId, place, bytes) : undefined;
      const inWorkspace = await written?.then(() => place, warn(name));
      const text = bytes && !MEDIA.test(mime) ? asText(bytes) : undefined;
      let shown = 'not shown';
      let body = '';
      if (bytes?.length && MEDIA.test(mime) && bytes.length <= left.mediaBytes) {
        left.mediaBytes -= bytes.length;
        media.push({ name, mime, bytes });
        shown = 'attached';
      } else if (text !== undefined && left.textChars > 0) {
        body = shorten(text, left.textChars);
        left.textChars -= body.length;
        shown = body === text ? 'whole' : `the first ${body.length} of ${text.length} characters`;
      }
      described.push(tagged('file', { name, type: mime, path: inWorkspace, content: shown }, body));
    }
    return { files: media, context: prompts.render('files', { files: described.join('\n') }) };
  };
}

/** Senders' programs name the types of text files in many ways, so the content decides. */
function asText(bytes: Uint8Array): string | undefined {
  const text = decodeText(bytes);
  return /(?!\s)\p{Cc}/u.test(stripVTControlCharacters(text.slice(0, 8000))) ? undefined : text;
}
