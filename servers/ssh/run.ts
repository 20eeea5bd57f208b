// Runs one command on a host, over a connection of its own. The command does not outlive that connection.
import type { SshHost } from '../../hub/config/ssh.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { SECOND_MS, systemClock, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { formatDuration } from '../../hub/runtime/time.ts';
import { connect } from './connect.ts';
import { Output } from './output.ts';

const KEPT_BYTES = { stdout: 30_000, stderr: 8000 };
const MAX_OUTPUT_MB = 64;
/** How long output may be silent after the command has ended. What it left running can hold the channel open for ever. */
const LINGER_MS = 2 * SECOND_MS;

// sshd leaves a command running when its client goes, and passes no signal to root's. So a watcher beside the command
// waits for its input to close, which happens even if the hub is killed, and then ends the command's whole session.
const WATCHED = [
  'exec 3<&0',
  '(trap "" TERM; read _ <&3; for s in TERM KILL; do pkill -$s -s $$; kill -$s -$$; sleep 2; done) >/dev/null 2>&1 & w=$!',
  '"${SHELL:-sh}" -c "$1" </dev/null 3<&-',
  's=$?',
  'exec 2>/dev/null',
  'kill -KILL $w',
  'exit $s',
].join('; ');

/** One word for sh, fish and csh alike, any of which may be the account's shell. */
const quoted = (text: string): string => `'${text.replace(/['\\!]/g, "'\\$&'")}'`;

export type Ending = { kind: 'exited'; status: number } | { kind: 'cut-off'; why: string };

export interface Ran {
  ending: Ending;
  stdout: string;
  stderr: string;
}

export async function runCommand(host: SshHost, command: string, clock: Clock, signal: AbortSignal): Promise<Ran> {
  const client = await connect(host, signal);
  const [stdout, stderr] = [new Output(KEPT_BYTES.stdout), new Output(KEPT_BYTES.stderr)];
  const ended = Promise.withResolvers<Ending>();
  const cutOff = (why: string): void => ended.resolve({ kind: 'cut-off', why });
  const cancelDeadline = clock.at(clock.now() + host.timeoutMs, () =>
    cutOff(
      `It was ended after ${formatDuration(host.timeoutMs)} (${host.variable}_TIMEOUT). Start long work with nohup.`,
    ),
  );
  let lingering: NodeJS.Timeout | undefined;
  let ending: Ending = { kind: 'cut-off', why: 'The connection broke, so its outcome is unknown.' };
  const finish = (): void => ended.resolve(ending);
  const keep = (output: Output) => (chunk: Buffer) => {
    output.add(chunk);
    lingering?.refresh();
    if (stdout.bytes + stderr.bytes > MAX_OUTPUT_MB * 2 ** 20)
      cutOff(`It was ended after ${MAX_OUTPUT_MB} MB of output. Narrow it, or send its output to a file.`);
  };
  client.on('close', finish);
  client.exec(`exec sh -c ${quoted(WATCHED)} hubbub ${quoted(command)}`, (error, channel) => {
    if (error) return ended.reject(new Refusal(`${host.name} does not run commands (${describeError(error)}).`));
    channel.on('data', keep(stdout)).stderr.on('data', keep(stderr));
    channel.on('exit', (status: number | null, signalName?: string) => {
      ending = status === null ? { kind: 'cut-off', why: `${signalName} ended it.` } : { kind: 'exited', status };
      lingering = setTimeout(finish, LINGER_MS);
    });
    channel.on('close', finish);
  });
  try {
    return { ending: await unlessAborted(ended.promise, signal), stdout: stdout.text, stderr: stderr.text };
  } finally {
    cancelDeadline();
    clearTimeout(lingering);
    client.destroy();
  }
}

/** Throws a `Refusal` unless the hub can log in and run a command. */
export async function tryHost(host: SshHost): Promise<void> {
  const trial = { ...host, timeoutMs: 20 * SECOND_MS };
  const { stdout, stderr } = await runCommand(trial, 'echo hubbub-$$', systemClock, new AbortController().signal);
  if (/^hubbub-\d+$/m.test(stdout)) return;
  const said = oneLine(stdout + stderr, 200) || 'no answer';
  throw new Refusal(
    `${host.name} took the login, but ran no command (${said}). ${host.user} needs a Unix shell there.`,
  );
}
