import { chmodSync, existsSync, mkdirSync, readdirSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import type { Effect } from '../../hub/access/flow.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Groups } from '../../hub/directory/groups.ts';
import type { DocumentReader } from '../../hub/documents/reader.ts';
import { tool, type BuiltinServer, type BuiltinTool, type ToolOutput } from '../../hub/gateway/builtin.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { writeAtomically } from '../../hub/runtime/files.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { counted } from '../../hub/runtime/text.ts';
import { pageInput, pageOf } from '../paging.ts';
import { readSmallFile, readTextFile, replacedOnce } from '../text-file.ts';
import { Areas, missingFolder, type AreaSource, type Place } from '../areas.ts';
import { isDocumentFile, readDocumentFile } from './document-file.ts';
import { searchFiles } from './search.ts';

const MAX_ENTRIES = 300;
/** The ways to write no path at all. */
const TOP = /^\.?\/?$/;

interface WorkspaceDeps {
  settings: Settings;
  groups: Groups;
  documents: DocumentReader;
}

export function workspaceServer({ settings, groups, documents }: WorkspaceDeps, checkouts?: AreaSource): BuiltinServer {
  const areas = new Areas(settings, groups, checkouts);
  const { maxFileBytes } = settings.workspace;
  const tools = [...readingTools(areas, maxFileBytes, documents), ...writingTools(areas, maxFileBytes), remove(areas)];
  const onceReady = (each: BuiltinTool): BuiltinTool => ({
    ...each,
    async assess(args, caller, signal) {
      if (typeof args.path === 'string') await areas.ready(args.path, caller.groupId, signal);
      return each.assess(args, caller, signal);
    },
  });
  return {
    name: 'workspace',
    tools: checkouts ? tools.map(onceReady) : tools,
    offeredTo: (group) => areas.of(group.id).length > 0,
    health: () => checkWorkspace(settings),
  };
}

export function checkWorkspace({ workspace }: Settings): Health {
  const detail = workspace.areas.flatMap((area) => missingFolder(area) ?? []).join(' ') || undefined;
  return { name: 'workspace', state: detail ? 'degraded' : 'ok', detail };
}

function readingTools(areas: Areas, maxBytes: number, documents: DocumentReader): BuiltinTool[] {
  return [
    tool({
      name: 'list',
      description: "List a folder of the owner's files. Without a path, the areas.",
      input: z.object({ path: z.string().optional() }),
      needs: 'member',
      effect: 'reads',
      outside: true,
      run({ path = '' }, { caller }) {
        if (!TOP.test(path)) return listFolder(areas.locate(path, caller.groupId, 'read'));
        const own = areas.of(caller.groupId);
        const lines = own.map(({ name, description, readOnly }) =>
          [`${name}/`, readOnly && '(read-only)', description].filter(Boolean).join(' '),
        );
        const listed = own.map(({ name, description, readOnly }) => ({ name, description, read_only: readOnly }));
        return { text: lines.join('\n'), data: { areas: listed } };
      },
    }),
    tool({
      name: 'read',
      description: 'Read a text, PDF or Office file: area/folder/file.',
      input: z.object({ path: z.string(), page: pageInput }),
      needs: 'member',
      effect: 'reads',
      outside: true,
      async run(input, { caller, signal }) {
        const { path, label } = areas.locate(input.path, caller.groupId, 'read');
        const bytes = isDocumentFile(path) ? await readDocumentFile(path, label) : readSmallFile(path, label, maxBytes);
        const text = bytes.length > 0 ? await documents.text(bytes, label, signal) : '';
        return pageOf(text, 'workspace_read', input.page);
      },
    }),
    tool({
      name: 'search',
      description: 'Find text in files and their names.',
      input: z.object({ query: z.string().min(1), path: z.string().optional() }),
      needs: 'member',
      effect: 'reads',
      outside: true,
      async run({ query, path = '' }, { caller: { groupId }, signal }) {
        const paths = TOP.test(path)
          ? areas.of(groupId).flatMap((area) => (missingFolder(area) ? [] : area.name))
          : [path];
        const places = paths.map((each) => existing(areas.locate(each, groupId, 'read')));
        const data = await searchFiles(places, query, { maxBytes, signal });
        const lines = data.matches.map((match) => [match.path, match.line, match.text].filter(Boolean).join(':'));
        if (!data.complete) lines.push('The search stopped early. Narrow it with a path or more words.');
        if (lines.length === 0) lines.push('Nothing was found.');
        if (data.documents > 0)
          lines.push(
            `${counted(data.documents, 'PDF or Office file')}: only the names were searched. workspace_read opens one.`,
          );
        return { text: lines.join('\n'), data };
      },
    }),
  ];
}

function existing(place: Place): Place {
  if (!existsSync(place.path)) throw new Refusal(`${place.label} does not exist. workspace_list shows what does.`);
  return place;
}

function listFolder(place: Place): ToolOutput {
  if (!statSync(existing(place).path).isDirectory()) throw new Refusal(`${place.label} is a file. Use workspace_read.`);
  const all = readdirSync(place.path, { withFileTypes: true }).filter(
    (entry) => (entry.isFile() || entry.isDirectory()) && !place.isOffLimits(join(place.path, entry.name)),
  );
  const entries = all
    .slice(0, MAX_ENTRIES)
    .map((entry) => `${place.label}/${entry.name}${entry.isDirectory() ? '/' : ''}`);
  const more = all.length > MAX_ENTRIES ? [`and ${all.length - MAX_ENTRIES} more. workspace_search finds names.`] : [];
  return { text: [...entries, ...more].join('\n') || 'It is empty.', data: { entries, total: all.length } };
}

function writingTools(areas: Areas, maxBytes: number): BuiltinTool[] {
  /** A write that has been checked, so that nobody is asked about one that cannot succeed. */
  function plan(written: string, groupId: string, contentOf: (place: Place) => string) {
    const place = areas.locate(written, groupId, 'write');
    const { path, label } = place;
    const before = statSync(path, { throwIfNoEntry: false });
    if (before && !before.isFile()) throw new Refusal(`${label} is not a file. Name a file in it.`);
    const content = contentOf(place);
    const bytes = Buffer.byteLength(content);
    if (bytes > maxBytes)
      throw new Refusal(`${label} would be over the size limit of ${counted(maxBytes, 'byte')}. Write less.`);
    const save = (): ToolOutput => {
      mkdirSync(dirname(path), { recursive: true });
      writeAtomically(path, content, (before?.mode ?? 0o666) & 0o777);
      // The umask may have taken away a right that the file had, such as its group's to write.
      if (before) chmodSync(path, before.mode & 0o777);
      return { text: `Wrote ${label}.`, data: { path: label, bytes } };
    };
    return { assessment: before ? destroying('Overwrite', place) : { subject: label }, save };
  }
  const edit = (input: { path: string; old_text: string; new_text: string }, groupId: string) =>
    plan(input.path, groupId, ({ path, label }) =>
      replacedOnce(readTextFile(path, label, maxBytes), input.old_text, input.new_text, label),
    );
  return [
    tool({
      name: 'write',
      description: 'Create or replace a text file.',
      input: z.object({ path: z.string(), content: z.string() }),
      needs: 'member',
      effect: 'destructive',
      assess: ({ path, content }, { groupId }) => plan(path, groupId, () => content).assessment,
      run: ({ path, content }, { caller }) => plan(path, caller.groupId, () => content).save(),
    }),
    tool({
      name: 'edit',
      description: 'Replace one passage of a file.',
      input: z.object({ path: z.string(), old_text: z.string().min(1), new_text: z.string() }),
      needs: 'member',
      effect: 'destructive',
      assess: (input, { groupId }) => edit(input, groupId).assessment,
      run: (input, { caller }) => edit(input, caller.groupId).save(),
    }),
  ];
}

/** A grant is for the whole area. */
function destroying(verb: string, { label, isCheckout }: Place): Assessment {
  if (isCheckout) return { subject: label };
  const effects: Effect[] = [{ kind: 'destroys', destination: label.replace(/\/.*/s, '/') }];
  return { subject: label, target: label, summary: `${verb} ${label}`, effects };
}

function remove(areas: Areas): BuiltinTool {
  const find = (written: string, groupId: string): Place => {
    const place = existing(areas.locate(written, groupId, 'write'));
    if (!place.label.includes('/')) throw new Refusal('An area itself cannot be deleted.');
    if (statSync(place.path).isDirectory() && readdirSync(place.path).length > 0)
      throw new Refusal(`${place.label} is a folder with files in it. Delete those first.`);
    return place;
  };
  return tool({
    name: 'delete',
    deferred: true,
    description: 'Delete a file or an empty folder.',
    input: z.object({ path: z.string() }),
    needs: 'member',
    effect: 'destructive',
    assess: ({ path }, { groupId }) => destroying('Delete', find(path, groupId)),
    run(input, { caller }) {
      const { path, label } = find(input.path, caller.groupId);
      (statSync(path).isDirectory() ? rmdirSync : rmSync)(path);
      return { text: `Deleted ${label}.`, data: { path: label } };
    },
  });
}
