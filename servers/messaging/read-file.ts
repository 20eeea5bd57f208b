import { z } from 'zod';
import type { DocumentReader } from '../../hub/documents/reader.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Files } from '../../hub/queue/files.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { filePageChars } from '../../hub/turns/attached-files.ts';
import type { RequestBytes } from '../../hub/turns/request-size.ts';
import { pageInput, pageOf } from '../paging.ts';

export interface ReadFileDeps {
  transcript: Transcript;
  files: Files;
  documents: DocumentReader;
  requestBytes: RequestBytes;
}

export function readFile({ transcript, files, documents, requestBytes }: ReadFileDeps): BuiltinTool {
  return tool({
    name: 'read_file',
    description: 'Read the text of an attachment that someone sent in this group, by its name.',
    input: z.object({ file: z.string().trim(), page: pageInput }),
    needs: 'member',
    effect: 'reads',
    outside: true,
    deferred: true,
    async run({ file, page }, { caller: { groupId }, signal }) {
      const found = transcript.findFile(groupId, file);
      if (!found)
        throw new Refusal(`Nobody sent a file "${oneLine(file, 100)}" here. messaging_history shows the names.`);
      const bytes = found.path && (await files.read(found.path).catch(() => undefined));
      if (!bytes) throw new Refusal(`The hub does not have ${found.name}. Ask the sender to send it again.`);
      const text = await documents.text(bytes, found.name, signal);
      return pageOf(text, 'messaging_read_file', page, filePageChars(requestBytes, groupId));
    },
  });
}
