// Commands on the owner's machines. The hub holds the key, and a command asks unless its host's `_ALLOW` has it.
import { z } from 'zod';
import type { Settings } from '../../hub/config/settings.ts';
import type { SshHost } from '../../hub/config/ssh.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { tool, type BuiltinServer } from '../../hub/gateway/builtin.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { matchesCommand } from '../../hub/runtime/simple-command.ts';
import { shorten } from '../../hub/runtime/text.ts';
import { checkEach, Machines, operating, refuseIfMoved } from '../machines.ts';
import { addressOf } from './connect.ts';
import { runCommand, tryHost } from './run.ts';

interface SshDeps {
  settings: Settings;
  directory: Directory;
  clock: Clock;
}

const input = z.object({
  command: z
    .string()
    .trim()
    .min(1)
    .refine((command) => Buffer.byteLength(command) <= 20_000, 'is over 20,000 bytes')
    .refine((command) => !command.includes('\0'), 'holds a NUL character'),
  host: z.string().optional(),
});

const placeOf = (host: SshHost): string => `${host.name} (${addressOf(host)})`;

/** A model that knows what runs unasked prefers it. */
function listed({ name, allow }: SshHost): string {
  return allow.length > 0 ? `${name} (unasked: ${shorten(allow.join(', '), 200)})` : name;
}

export function server({ settings, directory, clock }: SshDeps): BuiltinServer {
  const hosts = new Machines('host', settings.sshHosts, directory.groups);
  const run = tool({
    name: 'run',
    description: 'Run a shell command on a host, by default the first.',
    addendum: (caller) => `Hosts: ${hosts.of(caller).map(listed).join('; ')}.`,
    destinationNamed: (written, caller) => hosts.destinationNamed(written, caller),
    input,
    needs: 'member',
    effect: 'destructive',
    outside: true,
    assess({ command, host: name }, caller) {
      const host = hosts.pick(name, caller);
      const allowed = host.allow.some((pattern) => matchesCommand(command, pattern));
      return {
        ...(allowed ? {} : operating(host, command)),
        summary: `Run a command on ${placeOf(host)}`,
        subject: `${host.name}: ${command}`,
        plan: placeOf(host),
      };
    },
    async run({ command, host: name }, { caller, plan, signal }) {
      const host = hosts.pick(name, caller);
      refuseIfMoved(plan, placeOf(host));
      const { ending, stdout, stderr } = await runCommand(host, command, clock, signal);
      const told = (head: string): string =>
        [head, stdout.trimEnd(), stderr && `stderr:\n${stderr.trimEnd()}`].filter(Boolean).join('\n');
      if (ending.kind === 'cut-off')
        throw new Refusal(told(`The command on ${host.name} did not finish. ${ending.why}`));
      return {
        text: told(`Exit status ${ending.status} on ${host.name}.`),
        data: { host: host.name, exitStatus: ending.status, stdout, stderr },
      };
    },
  });
  return { name: 'ssh', tools: [run], offeredTo: (group) => hosts.offeredTo(group) };
}

export function check({ sshHosts }: Settings): Promise<Health[]> {
  return checkEach(sshHosts, tryHost);
}
