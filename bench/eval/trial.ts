// One case on one harness, in a new hub that has the configured model and nothing else of the owner's.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { withHub } from '../../cmd/hub-client.ts';
import { startHub } from '../../cmd/hub.ts';
import type { HarnessName } from '../../hub/config/agents.ts';
import { loadSettings, type Settings } from '../../hub/config/settings.ts';
import { MovableClock } from '../../test/support/clock.ts';
import { until } from '../../test/support/until.ts';
import { NOW, type Case } from './cases.ts';

/** Nothing here reaches beyond the hub. */
const TOOLS = ['messaging_*', 'tasks_*', 'memory_*', 'status_*', 'groups_*', 'house_*'];

export const resultLine = z.object({
  model: z.string(),
  harness: z.string(),
  id: z.string(),
  kind: z.string(),
  passed: z.boolean(),
  state: z.string(),
  seconds: z.number(),
  modelCalls: z.number(),
  inputTokens: z.number(),
  calls: z.array(z.string()),
  answer: z.string(),
});
export type Result = z.infer<typeof resultLine>;

/** `folder` is emptied. With the same one each time, the prompt starts alike and the model's server can cache it. */
export async function runCase(each: Case, harness: HarnessName, configured: Settings, folder: string): Promise<Result> {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const settings = settingsFor(harness, configured, folder);
  const hub = await startHub(settings, { output: { write: () => {} }, clock: new MovableClock(NOW) });
  try {
    await until(() => hub.catalog.find('house_weather'), 'the house server to connect');
    return await withHub(async (owner) => {
      await owner.demand('groups_update', { group: 'main', tools: TOOLS });
      for (const [tool, args] of each.given ?? []) await owner.demand(tool, args);
      if (each.before) await owner.demand('admin_say', { text: each.before });
      const said = await owner.demand('admin_say', { text: each.say });
      const { task: taskId } = z.object({ task: z.number() }).parse(said.structuredContent);
      const { state, result: answer = '' } = hub.tasks.get(taskId)!;
      const calls = hub.journal.ofTask(taskId);
      const schedules = hub.schedules.list({ limit: 100 });
      const modelCalls = hub.usage.ofTask(taskId);
      return {
        model: configured.models.model ?? '',
        harness,
        id: each.id,
        kind: each.kind,
        passed: state === 'done' && each.passes({ answer, calls, schedules }),
        state,
        seconds: Math.round(modelCalls.reduce((sum, { durationMs }) => sum + durationMs, 0) / 1000),
        modelCalls: modelCalls.length,
        inputTokens: modelCalls[0]?.inputTokens ?? 0,
        calls: calls.map((call) => `${call.tool} ${call.args} ${call.state}`),
        answer,
      };
    }, settings);
  } finally {
    await hub.stop();
  }
}

function settingsFor(harness: HarnessName, configured: Settings, folder: string): Settings {
  const environment = {
    PATH: configured.hub.searchPath,
    DATA_DIR: folder,
    HUB_PORT: '0',
    TZ: 'UTC',
    EMBEDDING_MODEL: 'off',
    MEMORY_LEARN: 'false',
    BACKUP_KEEP: '0',
    AGENT_HARNESS: harness,
    AGENT_SANDBOX: 'process',
    AGENT_MAX_STEPS: '6',
    AGENT_TIMEOUT: String(configured.agents.turnTimeoutMs),
    AGENT_STARTUP_TIMEOUT: String(configured.agents.startupTimeoutMs),
    OPENCODE_PATH: configured.agents.opencodePath,
    MCP_SERVER_HOUSE_COMMAND: `"${process.execPath}" "${join(import.meta.dirname, 'house-server.ts')}"`,
    MCP_SERVER_HOUSE_ALLOW: '*',
  };
  const models = { ...configured.models, fallback: undefined };
  return { ...loadSettings({ environment, cwd: folder }), models, secrets: configured.secrets };
}
