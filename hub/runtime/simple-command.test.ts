import { expect, test } from 'vitest';
import { matchesCommand } from './simple-command.ts';

test.for([
  ['df *', ['df', 'df -h', ' df  -h /volume1/* ', 'df "/my disk"'], ['dfx', 'sudo df', './df', '']],
  ['df*', ['df', 'df -h /'], ['df=1 rm x', 'dfx -h']],
  ['uptime', ['uptime', "'uptime'"], ['uptime -p', 'Uptime']],
  ['docker ps *', ['docker ps', "docker ps --format '{{.Names}}'"], ['docker pause x', 'docker ps {a,b}']],
  ['systemctl restart app*', ['systemctl restart app', 'systemctl restart app2'], ['systemctl restart app sshd']],
  ['rm tmp*', ['rm tmp.1'], ['rm tmp -rf /']],
  ['systemctl restart app-*', ['systemctl restart app-web'], ['systemctl restart app-web sshd']],
  [
    'docker logs * --tail 50',
    ['docker logs web --tail 50'],
    ['docker logs -Hx --tail 50', 'docker logs a b --tail 50'],
  ],
  [
    'cat /var/log/*',
    ['cat /var/log/nginx/error.log', 'cat /var/log/*'],
    ['cat /var/log/x /etc/x', 'cat /var/log/../x', "cat /var/log/.'.'/x", 'cat /var/log/.?/x'],
  ],
] as const)('the pattern "%s" covers what it names, and no more', ([pattern, covered, others]) => {
  expect([...covered, ...others].filter((command) => matchesCommand(command, pattern))).toEqual(covered);
});

test('no pattern matches across a second command, a substitution, a redirection or a line break', () => {
  const tails = ['; id', '| id', '&& id', '& id', '$(id)', '`id`', '$X', '> x', '< x', '<(id)', '\nid', '\rid', '(id)'];
  const commands = tails.flatMap((tail) => [`df ${tail}`, `df -h${tail}`, `df \\' ${tail} \\'`, `df ' ${tail}`]);
  commands.push('df "$(id)"', 'df "`id`"', "df #'\nid #'");
  for (const pattern of ['df *', 'df*', '*'])
    expect(commands.filter((command) => matchesCommand(command, pattern))).toEqual([]);
});
