// What a turn gets of the files in its request: images for the model, documents and text in the prompt, and all of
// them in the workspace where there is one. Whatever is left out is said, with the way to get it.
import type { Caller } from '../access/caller.ts';
import { tagged, type Prompts } from '../config/prompts.ts';
import type { Settings } from '../config/settings.ts';
import type { Groups } from '../directory/groups.ts';
import { LOCKED } from '../documents/limits.ts';
import { MODEL_IMAGE, PICTURE_PAGE } from '../documents/pictures.ts';
import type { DocumentReader } from '../documents/reader.ts';
import { CALL_TOOL } from '../gateway/search.ts';
import type { Files } from '../queue/files.ts';
import { fileIdOf, type Message } from '../queue/transcript.ts';
import { describeError } from '../runtime/errors.ts';
import { PAGE_CHARS, shorten } from '../runtime/text.ts';
import type { TurnContext } from '../harnesses/harness.ts';
import type { ShellMarks } from '../sandboxes/marks.ts';
import type { Sandbox } from '../sandboxes/sandbox.ts';
import type { Turn } from '../sessions/turn.ts';
import type { RequestBytes } from './request-size.ts';

/** For all files of one request together. Providers refuse a request of much over 30 MB, and base64 adds a third. */
const BUDGET = { textChars: 60_000, mediaBytes: 20 * 2 ** 20 };
/** Such files often share a name, so a tool needs their id. */
const PLAYS = /^(video|audio|image)\//;
/** These providers see a PDF's charts and layout. For a short one, that is worth reading it twice. */
const SEES_PDFS = { model: /^(anthropic|openai|gemini)\//, upToChars: 20_000 };

interface FileDeps {
  settings: Settings;
  groups: Groups;
  files: Files;
  documents: DocumentReader;
  requestBytes: RequestBytes;
  sandbox: Sandbox;
  shellMarks: ShellMarks;
  prompts: Prompts;
}

export type AttachedFiles = (
  turn: Turn,
  messages: Message[],
  options: { toWorkspace: boolean },
) => Promise<{ files?: TurnContext['files']; context?: string }>;

/** A file's text, or why it has none. */
interface Reading {
  text?: string;
  problem?: string;
}

/** A page of a file has to fit a small model's context too. */
export function filePageChars(requestBytes: RequestBytes, groupId: string): number {
  return Math.min(PAGE_CHARS, Math.floor(requestBytes(groupId)));
}

export function attachedFiles(deps: FileDeps): AttachedFiles {
  const { files, documents, requestBytes, sandbox, shellMarks, prompts } = deps;
  return async (turn, messages, { toWorkspace }) => {
    const stored = messages.flatMap((message) =>
      (message.files ?? []).flatMap(({ path, name, mime }, at) =>
        path ? { taskId: message.taskId, id: fileIdOf(message, at), path, name, mime } : [],
      ),
    );
    if (stored.length === 0) return {};
    const { groupId } = turn.caller;
    turn.taint();
    if (toWorkspace && sandbox.workspaces) shellMarks.set(groupId);
    const warn =
      (name: string) =>
      (error: unknown): undefined => {
        turn.log.warn('input', 'A file is not at hand', { content: `${name}: ${describeError(error)}` });
      };
    const read = (bytes: Uint8Array, name: string): Promise<Reading> =>
      documents.text(bytes, name, turn.signal).then(
        (text) => ({ text }),
        (error: unknown) => ({ problem: describeError(error) }),
      );
    const left = { ...BUDGET, textChars: Math.min(BUDGET.textChars, Math.floor(requestBytes(groupId))) };
    const media: TurnContext['files'] = [];
    const described: string[] = [];
    for (const [index, { taskId, id, path, name, mime }] of stored.entries()) {
      const bytes = await files.read(path).catch(warn(name));
      const place = `inbox/${taskId}-${index + 1}-${name}`;
      const written = bytes && toWorkspace ? sandbox.workspaces?.write(groupId, place, bytes) : undefined;
      const inWorkspace = await written?.then(() => place, warn(name));
      const { text, problem }: Reading = bytes && !MODEL_IMAGE.test(mime) ? await read(bytes, name) : {};
      const wanted = mime === 'application/pdf' ? showsMore(deps, groupId, { text, problem }) : MODEL_IMAGE.test(mime);
      const shown: string[] = [];
      if (wanted && bytes?.length && bytes.length <= left.mediaBytes) {
        left.mediaBytes -= bytes.length;
        media.push({ name, mime, bytes });
        shown.push('attached');
      }
      const body = text && left.textChars > 0 ? shorten(text, left.textChars) : '';
      left.textChars -= body.length;
      const isCut = text !== undefined && body !== text;
      if (text !== undefined) shown.push(isCut ? `the first ${body.length} of ${text.length} characters` : 'whole');
      const content = shown.join(', and as text: ') || 'not shown';
      const rest = isCut ? wayToRest(deps, turn.caller, id, body.length) : undefined;
      described.push(
        tagged(
          'file',
          { name, type: mime, path: inWorkspace, content, rest, problem, id: PLAYS.test(mime) ? id : undefined },
          body,
        ),
      );
    }
    return { files: media, context: prompts.render('files', { files: described.join('\n') }) };
  };
}

/** Whether the model may get more from a PDF itself than from its text. */
function showsMore({ settings, groups }: FileDeps, groupId: string, { text, problem }: Reading): boolean {
  if (text === undefined) return !problem?.endsWith(LOCKED);
  const model = groups.get(groupId)?.model ?? settings.models.model ?? '';
  return text.includes(PICTURE_PAGE) || (SEES_PDFS.model.test(model) && text.length <= SEES_PDFS.upToChars);
}

function wayToRest({ requestBytes }: FileDeps, caller: Caller, id: string, shownChars: number): string | undefined {
  if (caller.tier === 'guest') return undefined;
  // No page is longer than this, so that one begins before the cut. The last character shown is the ellipsis.
  const page = Math.floor(Math.max(0, shownChars - 1) / filePageChars(requestBytes, caller.groupId)) + 1;
  return `${CALL_TOOL} messaging_read_file with file ${id} and page ${page}`;
}
