// Operations. No agent sees this server, and no token's glob matches it.
import type { BuiltinServer } from '../../hub/gateway/builtin.ts';
import type { Server } from '../server.ts';
import { conversationTools, type ConversationDeps } from './conversation.ts';
import { grantTools, type GrantDeps } from './grants.ts';
import type { OperatorDeps } from './operator-tools.ts';

export function adminServer(deps: ConversationDeps & GrantDeps & OperatorDeps, others: Server[]): BuiltinServer {
  return {
    name: 'admin',
    tools: [...conversationTools(deps), ...grantTools(deps)],
    async operatorTools() {
      const { operatorTools } = await import('./operator-tools.ts');
      const ofOthers = await Promise.all(others.map(async (server) => (await server.adminTools?.()) ?? []));
      return [...operatorTools(deps), ...ofOthers.flat()];
    },
  };
}
