// The notes and skills of OpenClaw's agent.
import { existsSync, globSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Home, Note } from './home.ts';
import type { Config } from './openclaw-config.ts';
import { namesIn, readNote, skillsIn } from './source.ts';

const ROLES = new Map<string, Note['role']>([
  ['USER.md', 'profile'],
  ['MEMORY.md', 'memory'],
]);
/** These become the persona and a schedule, or were only for the first start. */
const READ_ELSEWHERE = ['SOUL.md', 'IDENTITY.md', 'HEARTBEAT.md', 'BOOTSTRAP.md'];
/** Sections of the stock AGENTS.md that are about OpenClaw's files and tools, and would mislead an agent here. */
const MECHANICS = /^## \P{L}*(First Run|Session Startup|Every Session|Memory$|Heartbeats - |Automations - )/mu;

/** Without the emoji or the remark that often follows it: in a room, people would have to type those too. */
const NAME = /^[-* ]*Name[:* ]+((?:[\p{L}\d][\p{L}\p{M}\d.'’-]* )*[\p{L}\d][\p{L}\p{M}\d.'’-]*)/imu;

export function workspaceOf(config: Config): string {
  return config.path(config.agent.workspace ?? 'workspace');
}

export function addWorkspace(home: Home, config: Config): void {
  const workspace = workspaceOf(config);
  if (!existsSync(workspace)) home.left.push(`The workspace: ${workspace} does not exist on this machine.`);
  const [soul, identity] = ['SOUL.md', 'IDENTITY.md'].map((file) => readNote(home, workspace, file));
  const persona = [identity, soul].filter(Boolean).join('\n\n');
  if (persona) home.notes.push({ from: 'SOUL.md', role: 'persona', text: persona });
  const name = NAME.exec(identity ?? '')?.[1] ?? config.agent.identity?.name;
  if (name && name !== config.agent.id) home.settings.push({ label: 'The name', values: { ASSISTANT_NAME: name } });

  const files = globSync(['*.md', 'memory/**/*.md'], { cwd: workspace }).toSorted();
  for (const from of files.filter((file) => !READ_ELSEWHERE.includes(file))) {
    const text = readNote(home, workspace, from);
    if (!text) continue;
    if (from === 'AGENTS.md') addRules(home, text);
    else home.notes.push({ from, text, role: ROLES.get(from) });
  }
  const others = [
    ...namesIn(workspace).filter((each) => !/\.md$|^(memory|skills)$/.test(each)),
    ...namesIn(join(workspace, 'memory')).flatMap((each) => (/\.(?!md$)\w+$/.test(each) ? `memory/${each}` : [])),
  ];
  if (others.length > 0)
    home.left.push(
      `In the workspace, ${others.join(', ')}: not notes. WORKSPACE_AREA_OLD=${workspace} opens them to the agent.`,
    );
  addSkills(home, config, workspace);
}

function addRules(home: Home, text: string): void {
  const stock = /^# AGENTS\.md - Your Workspace/m.test(text);
  const rules = text
    .split(/^(?=## )/m)
    .filter((section) => !stock || !MECHANICS.test(section))
    .join('')
    .trim();
  if (rules === text) return void home.notes.push({ from: 'AGENTS.md', role: 'rules', text });
  home.notes.push({ from: 'AGENTS.md', text }, { from: 'rules of AGENTS.md', role: 'rules', text: rules });
}

function addSkills(home: Home, config: Config, workspace: string): void {
  const { folder, agent, data } = config;
  const roots = [
    join(workspace, 'skills'),
    join(workspace, '.agents', 'skills'),
    join(dirname(folder), '.agents', 'skills'),
    join(folder, 'skills'),
    join(folder, 'agents', agent.id, 'agent', 'workshop-skills'),
    ...data.skills.load.extraDirs.map((root) => config.path(root)),
  ];
  for (const skill of skillsIn(home, roots)) {
    const { enabled = true, apiKey, env } = data.skills.entries[basename(skill)] ?? {};
    if (enabled) home.skills.push(skill);
    else home.left.push(`The skill ${basename(skill)}: it is disabled.`);
    if (enabled && (apiKey || env))
      home.left.push(`The variables of the skill ${basename(skill)}: a shell gets only those in AGENT_FORWARD_ENV.`);
  }
}
