import { z } from 'zod';
import { webAddress } from '../../hub/access/addresses.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { tool, type BuiltinTool, type ToolContext } from '../../hub/gateway/builtin.ts';
import type { Files } from '../../hub/queue/files.ts';
import type { Messenger } from '../../hub/outbound/messenger.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { destinationOf } from '../destination.ts';
import { pageInput, pageOf } from '../paging.ts';
import type { Server } from '../server.ts';
import { GroupBrowser, type BrowserDeps } from './group-browser.ts';
import type { Session } from './session.ts';

interface Deps extends BrowserDeps {
  directory: Directory;
  files: Files;
  messenger: Messenger;
}

type Use = <T>(context: ToolContext, work: (session: Session) => Promise<T>) => Promise<T>;

export function browserServer(deps: Deps): Server {
  const browsers = new Map<string, GroupBrowser>();
  const use: Use = ({ caller: { groupId }, signal }, work) => {
    const browser = browsers.get(groupId) ?? new GroupBrowser(groupId, deps);
    browsers.set(groupId, browser);
    return browser.use(work, signal);
  };
  return {
    name: 'browser',
    start() {
      deps.directory.groups.on('deleted', (id) => {
        const closing = browsers.get(id)?.close();
        void closing?.then(() => browsers.delete(id));
      });
    },
    tools: [...lookingTools(use, deps), ...actingTools(use), screenshot(use, deps)],
    offeredTo: (group) => group.browser && deps.settings.agents.network !== 'none',
    health() {
      const detail = [...browsers.values()].find(({ problem }) => problem)?.problem;
      return { name: 'browser', state: detail ? 'down' : 'ok', detail };
    },
    async close() {
      await Promise.all([...browsers.values()].map((browser) => browser.close()));
    },
  };
}

// A profile holds its group's logins, so no tool is a guest's.
const PAGE_TOOL = { needs: 'member', outside: true } as const;

/** Makes one of Playwright's calls and shows the page after it, which saves the model a call. */
function show(use: Use, context: ToolContext, ...call: Parameters<Session['call']>) {
  return use(context, async (session) => {
    await session.call(...call);
    return pageOf(await session.snapshot(), 'browser_read');
  });
}

function lookingTools(use: Use, { settings }: Deps): BuiltinTool[] {
  return [
    tool({
      ...PAGE_TOOL,
      name: 'open',
      description: 'Open a URL, or "back", in a browser that keeps logins. Shows the page with refs.',
      input: z.object({ url: z.string().trim() }),
      effect: 'reads',
      async run(input, context) {
        if (input.url === 'back') return show(use, context, 'navigate_back');
        const { AddressRule } = await import('../../hub/sandboxes/address-rule.ts');
        const url = webAddress(input.url);
        await new AddressRule(settings.web).admit(url);
        return show(use, context, 'navigate', { url: url.href });
      },
    }),
    tool({
      ...PAGE_TOOL,
      name: 'read',
      description: 'Show the page again, or switch tab.',
      input: z.object({ page: pageInput, tab: z.int().optional() }),
      effect: 'reads',
      run: ({ page, tab }, context) =>
        use(context, async (session) => {
          if (tab !== undefined) await session.call('tabs', { action: 'select', index: tab });
          return pageOf(await session.snapshot(), 'browser_read', page);
        }),
    }),
  ];
}

function actingTools(use: Use): BuiltinTool[] {
  const acting = { ...PAGE_TOOL, effect: 'changes' } as const;
  // Models also write a ref as the page shows it.
  const ref = z.string().transform((written) => written.replace(/^\[?ref=(\w+)\]?$/, '$1'));
  return [
    tool({
      ...acting,
      name: 'click',
      description: 'Click a ref, such as e5.',
      input: z.object({ ref }),
      run: (input, context) => show(use, context, 'click', { target: input.ref }),
    }),
    tool({
      ...acting,
      name: 'type',
      description: 'Fill a field.',
      input: z.object({ ref, text: z.string(), submit: z.boolean().optional() }),
      secrets: ['text'],
      run: ({ ref: target, ...rest }, context) => show(use, context, 'type', { target, ...rest }),
    }),
    tool({
      ...acting,
      name: 'select',
      description: 'Pick from a dropdown.',
      input: z.object({ ref, option: z.string() }),
      run: (input, context) => show(use, context, 'select_option', { target: input.ref, values: [input.option] }),
    }),
    tool({
      ...acting,
      name: 'press',
      description: 'Press a key, such as Escape.',
      input: z.object({ key: z.string() }),
      run: (input, context) => show(use, context, 'press_key', input),
    }),
    tool({
      ...acting,
      name: 'dialog',
      description: "Answer the page's dialog.",
      input: z.object({ accept: z.boolean() }),
      run: (input, context) => show(use, context, 'handle_dialog', input),
    }),
  ];
}

function screenshot(use: Use, { directory, files, messenger }: Deps): BuiltinTool {
  return tool({
    ...PAGE_TOOL,
    name: 'screenshot',
    description: 'See the page as an image, or send that to the chat.',
    input: z.object({ send: z.boolean().optional() }),
    effect: 'changes',
    assess: () => ({}),
    async run({ send }, context) {
      const { caller } = context;
      const chat = send ? destinationOf(undefined, caller, directory).chat : undefined;
      const { content } = await use(context, (session) => session.call('take_screenshot', { type: 'jpeg' }));
      const image = content.find((block) => block.type === 'image');
      if (!image) throw new Refusal('The browser took no screenshot. Open a page first.');
      if (!chat) return { text: 'The page:', data: { mime: image.mimeType }, content: [image] };
      const file = {
        path: files.save(Buffer.from(image.data, 'base64')),
        name: 'screenshot.jpg',
        mime: image.mimeType,
      };
      const id = messenger.send(chat, { file }, { taskId: caller.taskId });
      return { text: `Sent the screenshot to ${chat}.`, data: { id, to: chat } };
    },
  });
}
