// Finds what a call names, and puts it into a folder for ffmpeg. Nothing is opened that the caller could not open otherwise.
import { statSync } from 'node:fs';
import { symlink, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Caller } from '../../hub/access/caller.ts';
import type { ToolContext } from '../../hub/gateway/builtin.ts';
import { safeName } from '../../hub/queue/files.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { AddressRule } from '../../hub/sandboxes/address-rule.ts';
import { Areas } from '../areas.ts';
import { siteToStayOn } from '../web-address.ts';
import { addressIn, type ConvertInput } from './arguments.ts';
import type { MediaDeps } from './deps.ts';
import { download } from './download.ts';
import type { Source } from './encode.ts';

/** A container's file passes through the hub's memory. */
const MAX_WORKSPACE_BYTES = 200 * 2 ** 20;

export async function fetchSource(
  deps: MediaDeps,
  input: ConvertInput,
  { caller, turn, signal, folder }: Pick<ToolContext, 'caller' | 'turn' | 'signal'> & { folder: string },
): Promise<Source> {
  const { settings, addresses, sandbox } = deps;
  const written = input.source ?? '';
  const url = addressIn(written);
  if (url) {
    requireTool(deps, caller, 'web_fetch', 'An address');
    const stayOn = siteToStayOn(url, caller, addresses);
    turn?.label({ outside: true });
    const options = { rule: new AddressRule(settings.web), guest: caller.tier === 'guest', stayOn, signal };
    return download(url, input, folder, options);
  }
  turn?.taint();
  const path = join(folder, 'source');
  const found = (name: string): Source => ({ name: safeName(name), tracks: [{ path, fromSeconds: 0 }] });
  const areas = areasOf(deps);
  const [first, ...rest] = written
    .replace(/^\.?\//, '')
    .toLowerCase()
    .split('/');
  if (rest.length > 0 && areas.of(caller.groupId).some(({ name }) => name === first)) {
    requireTool(deps, caller, 'workspace_read', "An area's file");
    await areas.ready(written, caller.groupId, signal);
    const place = areas.locate(written, caller.groupId, 'read');
    if (!isFile(place.path)) throw new Refusal(`${place.label} is not a file. workspace_list shows what there is.`);
    await symlink(place.path, path);
  } else if (written.includes('/') && sandbox.workspaces) {
    requireTool(deps, caller, 'messaging_send_file', "A file in the agent's workspace");
    await writeFile(path, await sandbox.workspaces.read(caller.groupId, written, MAX_WORKSPACE_BYTES));
  } else {
    const attached = attachment(deps, written, caller);
    await symlink(attached.path, path);
    return found(attached.name);
  }
  return found(basename(written));
}

/** A file that was sent in the caller's group. Without a name, the last that a person sent in its conversation. */
function attachment(deps: MediaDeps, written: string, caller: Caller): { name: string; path: string } {
  const { transcript, tasks, files, sandbox } = deps;
  if (caller.via !== 'agent') requireTool(deps, caller, 'messaging_history', "A chat's file");
  const recent = transcript.recentFiles(tasks.get(caller.taskId ?? 0)?.conversationId ?? 0);
  const playable = recent.filter(({ mime }) => /^(video|audio|image)\//.test(mime));
  const named = written.includes('/') ? undefined : transcript.findFile(caller.groupId, written);
  const file = written ? named : playable[0];
  if (!file) {
    const areas = areasOf(deps)
      .of(caller.groupId)
      .map(({ name }) => `${name}/`);
    const others = [
      ...new Set(playable.map(({ name }) => name)),
      areas.length > 0 && `a path under ${areas.join(' or ')}`,
      sandbox.workspaces && 'a workspace path such as ./clip.mp4',
      'a web address',
    ];
    const what = written ? `file called "${oneLine(written, 100)}"` : 'video, audio or image';
    throw new Refusal(`This chat has no ${what}. Ask for the file, or give ${others.filter(Boolean).join(', or ')}.`);
  }
  if (!file.path) throw new Refusal(`${file.name} was not fetched. Ask the person to reply to its message.`);
  const path = files.absolute(file.path);
  if (!isFile(path)) throw new Refusal(`${file.name} is no longer stored. Ask for it to be sent again.`);
  return { name: file.name, path };
}

function requireTool({ gateway }: MediaDeps, caller: Caller, tool: string, what: string): void {
  if (gateway.visible(caller).some(({ name }) => name === tool)) return;
  throw new Refusal(`${what} is opened only for those who have ${tool}. The owner can change that.`);
}

const areasOf = (deps: MediaDeps): Areas => new Areas(deps.settings, deps.directory.groups, deps.checkouts());

const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
