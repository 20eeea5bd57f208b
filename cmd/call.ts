import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { textOf } from '../hub/gateway/upstream.ts';
import { safeName } from '../hub/queue/files.ts';
import { Refusal } from '../hub/runtime/errors.ts';
import { parseJson } from '../hub/runtime/text.ts';
import { withHub } from './hub-client.ts';
import { print, printResult } from './output.ts';

export async function call(tool: string, written: string | undefined, options: { json?: boolean }): Promise<void> {
  const args = z.record(z.string(), z.unknown()).safeParse(parseJson(written ?? '{}')).data;
  if (!args)
    throw new Refusal(
      `The arguments must be one JSON object, in single quotes: hubbub call ${tool} '{"name": "value"}'`,
    );
  const result = await withHub((hub) => hub.call(tool, args));
  if (result.isError && !options.json) print(textOf(result), process.stderr);
  else printResult(result, options);
  saveFiles(result);
  process.exitCode = result.isError ? 1 : 0;
}

/** A terminal cannot show a file, so each goes into a new temporary folder. */
function saveFiles({ content, structuredContent }: CallToolResult): void {
  const name = z.object({ name: z.string() }).safeParse(structuredContent).data?.name;
  for (const bytes of content.flatMap((block) => bytesIn(block) ?? [])) {
    const path = join(mkdtempSync(join(tmpdir(), 'hubbub-')), safeName(name ?? ''));
    writeFileSync(path, bytes);
    print(`Saved as ${path}`, process.stderr);
  }
}

function bytesIn(block: ContentBlock): Buffer | undefined {
  if (block.type === 'image' || block.type === 'audio') return Buffer.from(block.data, 'base64');
  if (block.type !== 'resource') return undefined;
  return 'blob' in block.resource ? Buffer.from(block.resource.blob, 'base64') : Buffer.from(block.resource.text);
}
