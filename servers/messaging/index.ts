import { z } from 'zod';
import { isPerson, OWNER_PRINCIPAL, personPrincipal } from '../../hub/access/caller.ts';
import type { Prompts } from '../../hub/config/prompts.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import type { Message } from '../../hub/queue/transcript.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { markSpeaker } from '../../hub/turns/context.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Catalog } from '../../hub/gateway/catalog.ts';
import { isoInZone } from '../../hub/runtime/time.ts';
import type { Server } from '../server.ts';
import { plan } from './plan.ts';
import { readFile, type ReadFileDeps } from './read-file.ts';
import { roomsContext } from './rooms.ts';
import { react, send, sendFile, type SendingDeps } from './sending.ts';

interface MessagingDeps extends SendingDeps, ReadFileDeps {
  tasks: Tasks;
  catalog: Catalog;
  prompts: Prompts;
  timeZone: string;
}

export function messagingServer(deps: MessagingDeps): Server {
  return {
    name: 'messaging',
    context: [roomsContext(deps)],
    tools: [send(deps), sendFile(deps), readFile(deps), react(deps), history(deps), ask(deps), plan(deps)],
  };
}

function history({ transcript, timeZone }: MessagingDeps): BuiltinTool {
  return tool({
    name: 'history',
    deferred: true,
    description: "Read this group's recent messages, oldest first.",
    input: z.object({
      limit: z.int().min(1).max(200).default(20),
      before: idInput.optional().describe('A message id'),
      containing: z.string().max(1000).optional(),
    }),
    needs: 'member',
    effect: 'reads',
    run({ limit, before, containing }, { caller, turn }) {
      const found = transcript.history(caller.groupId, { limit, beforeId: before, containing });
      // `original` is a mail with all that it quotes.
      const foreign = ({ outside, original, tier }: Message): boolean =>
        outside || original !== undefined || (tier === 'guest' && caller.tier !== 'guest');
      if (found.some(foreign)) turn?.taint();
      const lines = found.map(
        (message) =>
          `#${message.id} ${isoInZone(message.at, timeZone)} ${markSpeaker({ ...message, text: message.original ?? message.text })}`,
      );
      const messages = found.map(({ id, at, chat, role, name, account, text }) => ({
        id,
        at: isoInZone(at, timeZone),
        chat,
        role,
        name,
        account,
        text,
      }));
      return { text: lines.join('\n') || 'No messages.', data: { messages } };
    },
  });
}

function ask({ tasks }: MessagingDeps): BuiltinTool {
  return tool({
    name: 'ask',
    description: 'Ask the person a question and end this turn. You are resumed with the answer.',
    input: z.object({
      question: z.string().trim().min(1).max(3000),
      choices: z.array(z.string().trim().min(1).max(60)).max(10).optional(),
    }),
    needs: 'guest',
    only: 'agents',
    effect: 'reads',
    run({ question, choices }, { caller, turn }) {
      // The chat goes on meanwhile, and its next message would be taken for the answer.
      if (tasks.get(caller.taskId ?? 0)?.backgroundId)
        throw new Refusal(
          'A background task cannot ask. Decide for yourself, and name the open question in your report.',
        );
      if (turn?.steered) throw new Refusal('The person has just written again. Read that first.');
      // In a personal group only its person reads the chat, also when the owner's schedule runs there.
      const person = caller.groupPersonId ? personPrincipal(caller.groupPersonId) : caller.principal;
      const decider = isPerson(caller.principal) ? person : OWNER_PRINCIPAL;
      if (!turn?.park({ decider, text: question, choices }))
        throw new Refusal('Another question comes first. Ask again after it.');
      return { text: 'Asked. This turn ends here.', data: { asked: true } };
    },
  });
}
