// The agent asks what is off, so that no prompt has to list it.
import { z } from 'zod';
import type { Directory } from '../../hub/directory/directory.ts';
import type { Group } from '../../hub/directory/groups.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Speech } from '../../hub/inbound/speech.ts';

export interface OffFeature {
  name: string;
  turnOn: string;
}

export interface OffDeps {
  directory: Directory;
  speech: Speech;
  offFeatures: (group: Group) => OffFeature[];
}

const VOICE: OffFeature = { name: 'voice notes', turnOn: 'start the service in stt/, or set STT_URL' };
const WHERE = "The owner runs a command on the hub's machine, or puts a setting in .env, and then restarts the hub.";

export function offTool({ directory, speech, offFeatures }: OffDeps): BuiltinTool {
  return tool({
    name: 'off',
    description: 'Lacking a tool, as for mail or search? This says how to turn it on.',
    input: z.object({}),
    needs: 'member',
    effect: 'reads',
    async run(_, { caller, signal }) {
      const off = offFeatures(directory.groups.named(caller.groupId));
      if (!(await speech.isThere(signal))) off.push(VOICE);
      const lines = off.map(({ name, turnOn }) => `${name} is off: ${turnOn}`);
      return {
        text: [...lines, 'Any other service: add its MCP server, with `MCP_SERVER_<NAME>_URL`.', WHERE].join('\n'),
        data: { off: off.map(({ name, turnOn }) => ({ name, turn_on: turnOn })) },
      };
    },
  });
}
