// The `hubbub` command's subcommands. Each is a file of its own, loaded only when it is run.
import { setDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';
import { Argument, Command } from 'commander';
import { SHIPPED_IMAGES, type ShippedImage } from '../hub/config/images.ts';
import { Refusal } from '../hub/runtime/errors.ts';
import { VERSION } from '../hub/runtime/package.ts';
import type { BackupOptions } from './backup/backup.ts';
import type { ImportOptions } from './import/index.ts';
import { PROGRAMS } from './import/programs.ts';
import { print } from './output.ts';
import type { AddOptions } from './server-add.ts';
import { PARTS } from './setup/parts.ts';
import type { TokenOptions } from './token.ts';
import type { UpgradeOptions } from './upgrade/index.ts';

const program = new Command('hubbub')
  .description('A self-hosted personal-agent hub. Settings come from the environment, then from .env in this folder.')
  .version(VERSION)
  .addHelpText('after', '\nExample:\n  hubbub ask "Remind me in an hour to stretch"')
  .showHelpAfterError('Add --help to see how it is used.');

function command(parent: Command, usage: string, description: string, example: string): Command {
  return parent.command(usage).description(description).addHelpText('after', `\nExample:\n  ${example}`);
}

command(program, 'start', 'run the hub', 'hubbub start').action(async () => (await import('./start.ts')).start());

command(
  program,
  'ask <text...>',
  'send one message as the owner and print the reply; "-" reads standard input',
  'hubbub ask "What is scheduled?"',
).action(async (words: string[]) => (await import('./ask.ts')).ask(words));

command(program, 'chat', 'talk to your agent in this terminal', 'hubbub chat').action(async () =>
  (await import('./chat.ts')).chat(),
);

command(program, 'call <tool> [json]', 'call one tool as the owner', `hubbub call memory_search '{"query": "car"}'`)
  .option('--json', 'print the structured result')
  .action(async (tool: string, json: string | undefined, options: { json?: boolean }) =>
    (await import('./call.ts')).call(tool, json, options),
  );

command(
  program,
  'shell <group> [command...]',
  "open a shell in a group's workspace, or run one command there",
  'hubbub shell main -- ls -l',
)
  .option('--allow <sites>', 'let this shell reach these hosts, apart by commas')
  .option('--trust', 'when it ends, vouch for the workspace and the home folder as free of outside data')
  .action(async (group: string, words: string[], options: { allow?: string; trust?: boolean }) =>
    (await import('./shell.ts')).shell(group, words, options),
  );

const image = command(program, 'image', "the agents' images", 'hubbub image build claude-code');
command(image, 'build', "build a runtime's image with Docker, or the base that they share", 'hubbub image build codex')
  .addArgument(new Argument('<runtime>').choices(SHIPPED_IMAGES))
  .option('--tag <name>', 'the name to give it, such as one in your registry')
  .option('--yes', "accept the runtime's terms, which are printed")
  .action(async (runtime: ShippedImage, options: { tag?: string; yes?: boolean }) =>
    (await import('./image.ts')).buildImage(runtime, options),
  );

command(program, 'setup', 'choose a model, a channel and search, write .env, and start the hub', 'hubbub setup')
  .addArgument(new Argument('[part]', 'set up this part alone').choices([...PARTS.keys()]))
  .action(async (part?: string) => (await import('./setup/index.ts')).setup(part));

const importing = command(program, 'import', 'move in from another agent', 'hubbub import openclaw --secrets');
for (const old of PROGRAMS) {
  const description = `carry over the persona, notes, skills, jobs, servers, model, channels and people of ${old.title}`;
  command(importing, `${old.name} [folder]`, description, `hubbub import ${old.name} --dry-run`)
    .option('--dry-run', 'show the plan, and change nothing')
    .option('--secrets', 'also copy keys and tokens')
    .option('--owner <accounts>', 'your own accounts, such as tg:42, where the old home does not tell')
    .option('--yes', 'do not ask')
    .action(async (folder: string | undefined, options: ImportOptions) =>
      (await import('./import/index.ts')).importHome(old, folder, options),
    );
}
command(importing, 'resume', 'start the imported schedules that ran before', 'hubbub import resume').action(async () =>
  (await import('./import/resume.ts')).resume(),
);

command(program, 'doctor', 'check all that the hub depends on, and say how to mend it', 'hubbub doctor')
  .option('--json', 'print JSON')
  .action(async (options: { json?: boolean }) => (await import('./doctor/index.ts')).doctor(options));

command(
  program,
  'backup [file]',
  'save the data and the workspaces in one archive, while the hub runs or not; with no file, among the daily backups',
  'hubbub backup ~/hubbub.tar.gz',
)
  .option('--no-workspaces', "leave out the groups' workspaces")
  .action(async (file: string | undefined, options: BackupOptions) =>
    print(
      file === undefined
        ? await (await import('./backup/rotate.ts')).dailyBackup(options)
        : await (await import('./backup/backup.ts')).backup(file, options),
    ),
  );

command(
  program,
  'restore <file>',
  'unpack a backup into an empty data folder',
  'DATA_DIR=~/restored hubbub restore ~/hubbub.tar.gz',
)
  .option('--no-workspaces', "leave out the groups' workspaces")
  .action(async (file: string, options: BackupOptions) =>
    print(await (await import('./backup/restore.ts')).restore(file, options)),
  );

const service = command(program, 'service', 'have systemd or launchd run the hub', 'hubbub service install');
command(service, 'install', "start this folder's hub as a service, or restart it", 'hubbub service install').action(
  async () => (await import('./service/index.ts')).installService(),
);
command(service, 'status', 'say whether the service runs and answers', 'hubbub service status').action(async () =>
  (await import('./service/index.ts')).serviceStatus(),
);
command(service, 'uninstall', 'stop and remove the service, and keep the data', 'hubbub service uninstall').action(
  async () => (await import('./service/index.ts')).uninstallService(),
);

command(program, 'upgrade', 'back up, upgrade and restart; go back if the new version fails', 'hubbub upgrade')
  .argument(
    '[version]',
    "a clone's branch, tag or commit (default: its branch's newest); a package's tarball, folder or git URL",
  )
  .option('--yes', 'do not ask')
  .option('--from <commit>', 'you have pulled already, and this commit ran before')
  .option('--no-doctor', 'do not compare what doctor finds before and after')
  .action(async (version: string | undefined, options: UpgradeOptions) =>
    (await import('./upgrade/index.ts')).upgrade(version, options),
  );

function withTokenOptions(parent: Command): Command {
  return parent
    .option('--group <group>', 'the group whose memory, schedules and chats it uses (default: main)')
    .option('--ask', 'send each changing call to your chat for approval')
    .option('--expires <duration>', 'how long it lasts, such as 30d (default: until it is revoked)');
}

const token = command(program, 'token', 'tokens for outside MCP clients', 'hubbub token list');
withTokenOptions(
  command(
    token,
    'create <name>',
    'make a token and print it, once',
    `hubbub token create editor --tools 'memory_*,tasks_list'`,
  ),
)
  .requiredOption('--tools <globs>', 'the tools that it may use, apart by commas; a glob that starts with ! excludes')
  .option('--read-only', 'of those tools, only the ones that read')
  .action(async (name: string, options: TokenOptions) => (await import('./token.ts')).createToken(name, options));
command(token, 'list', 'list the tokens', 'hubbub token list --json')
  .option('--json', 'print JSON')
  .action(async (options: { json?: boolean }) => (await import('./token.ts')).listTokens(options));
command(token, 'revoke <name>', 'end a token and its open streams', 'hubbub token revoke editor').action(
  async (name: string) => (await import('./token.ts')).revokeToken(name),
);

withTokenOptions(
  command(
    program,
    'connect <client>',
    'make a token, and print the configuration for claude-code, claude-desktop, cursor, vscode, codex or opencode; or the steps for claude.ai or chatgpt',
    'hubbub connect cursor',
  ),
)
  .option('--tools <globs>', 'the tools that it may use (default: "*,!groups_*")')
  .action(async (client: string, options: Partial<TokenOptions>) =>
    (await import('./connect.ts')).connect(client, options),
  );

command(
  program,
  'mcp',
  'serve the hub on standard input and output, with the token in HUB_TOKEN',
  'HUB_TOKEN=hub_… hubbub mcp',
)
  .option('--url <url>', "the hub's MCP endpoint (default: this machine's, from the settings)")
  .action(async (options: { url?: string }) => (await import('./mcp.ts')).mcp(options));

command(program, 'dashboard', 'print a link that signs in to the dashboard once', 'hubbub dashboard').action(async () =>
  (await import('./dashboard.ts')).dashboard(),
);

command(program, 'trace [task]', 'tell one turn step by step; with no task, list the newest', 'hubbub trace 12')
  .option('--json', 'print it whole, as JSON')
  .action(async (task: string | undefined, options: { json?: boolean }) =>
    (await import('./trace.ts')).trace(task, options),
  );

const server = command(program, 'server', 'third-party MCP servers', 'hubbub server list');
command(server, 'list', 'list the servers with their state and tools', 'hubbub server list --json')
  .option('--json', 'print JSON')
  .action(async (options: { json?: boolean }) => (await import('./server.ts')).listServers(options));
const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
command(
  server,
  'add <name> [what...]',
  'add a server by its command (after --), its URL or its name in the registry, and start it',
  'hubbub server add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes',
)
  .option('--command <line>', 'its command line, as one text')
  .option('--url <url>', 'the address of a hosted server')
  .option('--image <image>', 'a container image')
  .option('--network', 'give that container a network')
  .option('--registry <name>', 'its name in the MCP registry')
  .option('--way <way>', 'npm, pypi, remote or oci, where the registry has several')
  .option('--env <NAME=value>', 'a variable, or what the registry asks for', repeated)
  .option('--secret <NAME>', 'a variable or a header whose value it asks for, or reads from standard input', repeated)
  .option('--folder <folder>', 'a folder that it may read and write', repeated)
  .option('--trust <level>', 'trusted, limited (default) or untrusted')
  .option('--allow-reading', 'its read-only tools need no approval')
  .option('--yes', 'do not ask')
  .option('--json', 'print JSON')
  .showHelpAfterError("Put -- before a server's command that has options. Add --help to see how it is used.")
  .action(async (name: string, words: string[], options: AddOptions) =>
    (await import('./server-add.ts')).addServer(name, words, options),
  );
command(server, 'remove <name>', 'stop a server, and take it out of .env', 'hubbub server remove files')
  .option('--json', 'print JSON')
  .action(async (name: string, options: { json?: boolean }) =>
    (await import('./server.ts')).removeServer(name, options),
  );
command(server, 'accept <name>', "show a server's changed tools, and accept them", 'hubbub server accept files')
  .option('--yes', 'do not ask')
  .option('--json', 'print JSON')
  .action(async (name: string, options: { json?: boolean; yes?: boolean }) =>
    (await import('./server.ts')).acceptServer(name, options),
  );
command(server, 'login <name>', 'log in to a hosted server with OAuth', 'hubbub server login tracker')
  .option('--port <port>', 'the port on 127.0.0.1 to which the browser comes back (default: any free one)')
  .action(async (name: string, options: { port?: string }) =>
    (await import('./server-login.ts')).logInToServer(name, options),
  );
command(
  server,
  'import <file>',
  "add the servers of a client's JSON file to .env",
  'hubbub server import ~/.cursor/mcp.json',
)
  .option('--print', 'print the variables, secrets included, and write nothing')
  .action(async (file: string, options: { print?: boolean }) =>
    (await import('./server-import.ts')).importServers(file, options),
  );
command(server, 'reload', 'apply a changed .env to the servers', 'hubbub server reload')
  .option('--json', 'print JSON')
  .action(async (options: { json?: boolean }) => (await import('./server.ts')).reloadServers(options));

// Node drops an address that takes 250 ms to connect. Far from Telegram and without IPv6, that leaves none.
setDefaultAutoSelectFamilyAttemptTimeout(1000);
// A reader that has had enough, such as `head`, is no failure.
process.stdout.on('error', () => {});
try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  print(error.message, process.stderr);
  process.exitCode = 1;
}
