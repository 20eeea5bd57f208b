// What people call the groups, callers and chats that other tools give by id.
import { z } from 'zod';
import { OWNER_PRINCIPAL } from '../../hub/access/caller.ts';
import { deletedGroups, describePrincipal, principalNames } from '../../hub/access/names.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { OWNER_ID } from '../../hub/directory/people.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { LOCAL_CHAT, platformOf } from '../../hub/runtime/address.ts';
import type { Store } from '../../hub/store/store.ts';

export interface NameDeps {
  directory: Directory;
  store: Store;
}

const PLATFORMS = { tg: 'Telegram', mx: 'Matrix', email: 'email', dc: 'Discord', local: 'dashboard or terminal' };
const platformName = (chat: string): string => PLATFORMS[platformOf(chat) ?? 'local'];

export function namesTool({ directory: { groups, people }, store }: NameDeps): BuiltinTool {
  return tool({
    name: 'names',
    description: 'The names of groups, callers and chats, by their ids.',
    input: z.object({}),
    needs: 'operator',
    effect: 'reads',
    run() {
      const [everyone, all] = [people.list(), groups.list()];
      const personal = new Map(
        everyone.filter(({ id }) => id !== OWNER_ID).map(({ groupId, name }) => [groupId, name]),
      );
      const data = {
        groups: Object.fromEntries(all.map(({ id, name }) => [id, personal.get(id) ?? name])),
        deleted_groups: Object.fromEntries(deletedGroups(store).map(({ id, name }) => [id, `${name} (deleted)`])),
        callers: Object.fromEntries([
          ...principalNames(store).map((each) => [each.id, describePrincipal(each)]),
          [OWNER_PRINCIPAL, 'you'],
        ]),
        chats: Object.fromEntries([
          ...everyone.flatMap(({ id, name }) =>
            people.chatsOf(id).map((chat) => [chat, platformName(chat) + (id === OWNER_ID ? '' : ` (${name})`)]),
          ),
          ...all.flatMap(({ chat, name }) => (chat ? [[chat, `${platformName(chat)} (${name})`]] : [])),
          [LOCAL_CHAT, PLATFORMS.local],
        ]),
      };
      const lines = Object.values(data).flatMap((names) => Object.entries(names).map((pair) => pair.join(': ')));
      return { text: lines.join('\n'), data };
    },
  });
}
