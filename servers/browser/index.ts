import { z } from 'zod';
import { webAddress } from '../../hub/access/addresses.ts';
import type { Caller } from '../../hub/access/caller.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Arguments } from '../../hub/gateway/upstream.ts';
import type { Files } from '../../hub/queue/files.ts';
import type { Messenger } from '../../hub/outbound/messenger.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { destinationOf } from '../destination.ts';
import { pageInput } from '../paging.ts';
import type { Server } from '../server.ts';
import { Browsing, type BrowsingDeps } from './browsing.ts';
import type { Action } from './effects.ts';

interface Deps extends BrowsingDeps {
  directory: Directory;
  files: Files;
  messenger: Messenger;
}

export function browserServer(deps: Deps): Server {
  const browsing = new Browsing(deps);
  return {
    name: 'browser',
    start() {
      deps.directory.groups.on('deleted', (id) => void browsing.forget(id));
    },
    tools: [...lookingTools(browsing, deps), ...actingTools(browsing), screenshot(browsing, deps)],
    offeredTo: (group) => group.browser && deps.settings.agents.network !== 'none',
    health: () => ({ name: 'browser', state: browsing.problem ? 'down' : 'ok', detail: browsing.problem }),
    close: () => browsing.close(),
  };
}

// A profile holds its group's logins, so no tool is a guest's.
const PAGE_TOOL = { needs: 'member', outside: true } as const;

/** For the tools that need an open page. */
const onPage = (browsing: Browsing) =>
  ({ ...PAGE_TOOL, deferred: true, shownWhile: (caller: Caller) => browsing.isInUse(caller) }) as const;

function lookingTools(browsing: Browsing, { settings }: Deps): BuiltinTool[] {
  return [
    tool({
      ...PAGE_TOOL,
      name: 'open',
      description:
        'Open a URL, or "back", in a browser that keeps logins. You then get tools to click, type and take screenshots.',
      input: z.object({ url: z.string().trim() }),
      effect: 'reads',
      assess: ({ url }, caller) =>
        url === 'back' ? browsing.assessBack(caller) : browsing.assessOpening(caller, webAddress(url)),
      async run(input, context) {
        if (input.url === 'back') return browsing.show(context, (tabs) => tabs.call('navigate_back'));
        const { AddressRule } = await import('../../hub/sandboxes/address-rule.ts');
        const url = webAddress(input.url);
        await new AddressRule(settings.web).admit(url);
        return browsing.open(context, url);
      },
    }),
    tool({
      ...onPage(browsing),
      name: 'read',
      description: 'Show the page again, or switch tab.',
      input: z.object({ page: pageInput, tab: z.int().optional() }),
      effect: 'reads',
      run: ({ page, tab }, context) =>
        browsing.show(context, async (tabs) => tab === undefined || tabs.select(tab), page),
    }),
  ];
}

interface ActingSpec<Input> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  secrets?: string[];
  action: (input: Input) => Action;
  /** Playwright's tool, and its arguments. */
  call: (input: Input) => [string, Arguments];
}

function actingTools(browsing: Browsing): BuiltinTool[] {
  const acting = <Input>({ action, call, ...spec }: ActingSpec<Input>): BuiltinTool =>
    tool({
      ...onPage(browsing),
      ...spec,
      effect: 'changes',
      assess: (input, caller) => browsing.assess(caller, action(input)),
      run: (input, context) => browsing.act(context, action(input), ...call(input)),
    });
  // Models also write a ref as the page shows it.
  const ref = z.string().transform((written) => written.replace(/^\[?ref=(\w+)\]?$/, '$1'));
  return [
    acting({
      name: 'click',
      description: 'Click a ref, such as e5.',
      input: z.object({ ref }),
      action: (on) => ({ verb: 'click', on, writes: false }),
      call: (input) => ['click', { target: input.ref }],
    }),
    acting({
      name: 'type',
      description: 'Fill a field.',
      input: z.object({ ref, text: z.string(), submit: z.boolean().optional() }),
      secrets: ['text'],
      action: (on) => ({ verb: on.submit ? 'fill and submit' : 'fill', on, writes: true }),
      call: ({ ref: target, ...rest }) => ['type', { target, ...rest }],
    }),
    acting({
      name: 'select',
      description: 'Pick from a dropdown.',
      input: z.object({ ref, option: z.string() }),
      action: (on) => ({ verb: 'pick from', on, writes: true }),
      call: (input) => ['select_option', { target: input.ref, values: [input.option] }],
    }),
    acting({
      name: 'press',
      description: 'Press a key, such as Escape.',
      input: z.object({ key: z.string() }),
      action: () => ({ verb: 'press a key in', on: 'focus', writes: true }),
      call: (input) => ['press_key', input],
    }),
    acting({
      name: 'dialog',
      description: "Answer the page's dialog.",
      input: z.object({ accept: z.boolean() }),
      action: ({ accept }) => ({ verb: accept ? 'accept' : 'dismiss', on: 'dialog', writes: false }),
      call: (input) => ['handle_dialog', input],
    }),
  ];
}

function screenshot(browsing: Browsing, { directory, files, messenger }: Deps): BuiltinTool {
  return tool({
    ...onPage(browsing),
    name: 'screenshot',
    description: 'See the page as an image, or send that to the chat.',
    input: z.object({ send: z.boolean().optional() }),
    effect: 'changes',
    assess: () => ({}),
    async run({ send }, context) {
      const { caller } = context;
      const chat = send ? destinationOf(undefined, caller, directory).chat : undefined;
      const { content } = await browsing.use(context, (tabs) => tabs.screenshot());
      const image = content.find((block) => block.type === 'image');
      if (!image) throw new Refusal('The browser took no screenshot. Open a page first.');
      // Some clients show a model only the structured part of a result that has one.
      if (!chat) return { text: 'The page:', content: [image] };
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
