// The owner's two steps in a client's sign-in: saying that the browser is theirs, and letting the client in.
import { z } from 'zod';
import type { Tokens } from '../../hub/access/tokens.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Applicant, SignIn, SignIns } from '../../hub/oauth/sign-ins.ts';
import type { Messenger } from '../../hub/outbound/messenger.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import type { Store } from '../../hub/store/store.ts';

export interface SignInDeps {
  signIns: SignIns;
  store: Store;
  tokens: Tokens;
  directory: Directory;
  messenger: Messenger;
}

function introduce({ name, redirect }: Applicant): string {
  const { protocol, host } = new URL(redirect);
  return `"${name}", which returns to ${oneLine(/^https?:$/.test(protocol) ? host : protocol, 260)}`;
}

export function signInTools({ signIns, store, tokens, directory, messenger }: SignInDeps): BuiltinTool[] {
  const waiting = (code: string): [SignIn, Applicant] => {
    const found = signIns.withCode(code);
    if (found?.client && !found.answered) return [found, found.client];
    throw new Refusal('No sign-in is waiting with that code. Send /connect and the code that the sign-in page shows.');
  };
  return [
    tool({
      name: 'sign_in',
      description:
        'Say which client waits with a code. With yes, let the browser that shows the code choose its tools.',
      input: z.object({ code: z.string().max(100), yes: z.boolean().default(false) }),
      needs: 'operator',
      effect: 'changes',
      run({ code, yes }) {
        const [signIn, client] = waiting(code);
        signIn.confirmed ||= yes;
        const text = signIn.confirmed
          ? 'Confirmed. Go back to the page, and choose what it may use.'
          : `A client that calls itself ${introduce(client)}, wants to use this hub. Whoever has that page open will choose its tools. ` +
            `If somebody sent you this code, stop here. If the page is in front of you, send: /connect ${signIn.code} yes`;
        return { text, data: { client, confirmed: signIn.confirmed } };
      },
    }),
    tool({
      name: 'sign_in_allow',
      description: "Make the named token of a client that is signing in. The consent page's button calls this.",
      input: z.object({
        code: z.string().max(100),
        tools: z.array(z.string().max(100)).min(1, 'tick at least one').max(10_000),
        group: z.string(),
        ask: z.boolean(),
      }),
      needs: 'operator',
      effect: 'changes',
      run({ code, tools, group, ask }) {
        const [signIn, client] = waiting(code);
        const taken = new Set(tokens.list().map((token) => token.name));
        let name = client.name;
        for (let number = 2; taken.has(name); number++) name = `${client.name}-${number}`;
        const { id: groupId, name: groupName } = directory.groups.named(group);
        const text = `${introduce(client)}, has signed in, with ${counted(tools.length, 'tool')} in ${groupName}. To cut it off, revoke the token "${name}" on the dashboard or with hubbub token revoke.`;
        store.transaction(() => {
          // The token's own secret is never shown. The client gets short-lived ones in its place.
          tokens.create({ name, tools, groupId, ask, client: client.id });
          messenger.send(directory.ownerChat(), { note: text });
        });
        signIn.answered = true;
        return { text, data: { name, id: tokens.list().find((token) => token.name === name)?.id } };
      },
    }),
  ];
}
