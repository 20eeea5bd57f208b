// One real turn with a tool call, for setup and doctor. It runs in a hub of its own, which has the owner's model,
// harness and sandbox, and none of their channels, servers or data.
import { existsSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import type { HarnessName } from '../hub/config/agents.ts';
import { readSettings, type Settings } from '../hub/config/settings.ts';
import { textOf } from '../hub/gateway/upstream.ts';
import { assumedContextTokens } from '../hub/harnesses/context-size.ts';
import { NO_TOOLS } from '../hub/models/failures.ts';
import { ollamaContextTokens } from '../hub/models/listing.ts';
import { describeError } from '../hub/runtime/errors.ts';
import { counted } from '../hub/runtime/text.ts';
import { withHub, type HubClient } from './hub-client.ts';
import { startHub, type Hub } from './hub.ts';

/** The instructions, the tools, a little history and an answer take this much. */
const LEAST_CONTEXT_TOKENS = 8192;
const MOST_STEPS = 10;
const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

export interface Trial {
  /** As `provider/model`. */
  model: string;
  harness: HarnessName;
}

export type Verdict =
  /** `contextTokens` is the server's, where that is less than the settings say. */
  { kind: 'calls' | 'no-tools'; contextTokens?: number } | { kind: 'failed'; reason: string };

export async function tryTurn(settings: Settings, trial: Trial): Promise<Verdict> {
  const opened = new AsyncDisposableStack();
  const interrupted = new AbortController();
  const interrupt = (signal: NodeJS.Signals): void => interrupted.abort(signal);
  for (const signal of SIGNALS) process.once(signal, interrupt);
  try {
    const folder = mkdtempSync(join(tmpdir(), 'hubbub-trial-'));
    opened.defer(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
    // What has been downloaded once is not downloaded again.
    const cache = join(settings.hub.dataDir, 'cache');
    if (existsSync(cache)) symlinkSync(cache, join(folder, 'cache'));
    const hub = await startHub(await trialSettings(settings, trial, folder), { output: { write: () => {} } });
    opened.defer(async () => {
      await hub.stop();
      await hub.sandbox.discard?.();
    });
    const verdict = await withHub((client) => converse(hub, client, interrupted.signal), hub.settings);
    return verdict.kind === 'failed' ? verdict : await withContext(verdict, hub, trial);
  } catch (error) {
    return { kind: 'failed', reason: settings.secrets.hide(describeError(error)) };
  } finally {
    await opened.disposeAsync();
    for (const signal of SIGNALS) process.off(signal, interrupt);
    // With nothing left behind, the signal does what it would have done.
    if (interrupted.signal.aborted) process.kill(process.pid, interrupted.signal.reason);
  }
}

async function trialSettings(settings: Settings, { model, harness }: Trial, folder: string): Promise<Settings> {
  const { hub, models, agents, containers, speech, secrets } = settings;
  const bare = readSettings({
    environment: { DATA_DIR: folder, EMBEDDING_MODEL: 'off', MEMORY_LEARN: 'false' },
    cwd: folder,
  });

  return {
    ...bare,
    hub: {
      ...hub,
      dataDir: folder,
      host: bare.hub.host,
      port: 0,
      token: undefined,
      publicUrl: undefined,
      backupsKept: 0,
    },
    models: {
      ...models,
      model,
      fallback: undefined,
      dailyTokenBudget: undefined,
      dailyBudget: undefined,
      monthlyBudget: undefined,
    },
    agents: {
      ...agents,
      harness,
      maxSteps: MOST_STEPS,
      sandbox: harness === 'lite' ? 'process' : agents.sandbox,
    },
    containers: harness === 'lite' ? containers : { ...containers, runtime: harness },
    speech,
    secrets,
  };
}

const said = z.object({ task: z.number(), state: z.string() });

/** A model that only talks is asked a second time, since any may do so once. */
async function converse(hub: Hub, client: HubClient, signal: AbortSignal, tries = 2): Promise<Verdict> {
  const result = await client.demand('admin_say', { text: hub.prompts.render('model-check') }, { signal });
  const { task, state } = said.parse(result.structuredContent);
  const reason = hub.settings.secrets.hide(textOf(result)).replace(/ If it happens again, send \/new\./, '');
  const called = hub.journal.ofTask(task).some((call) => call.state === 'ok');
  // A very small model goes on calling tools, which shows all the same that it can.
  if (called && (state !== 'failed' || reason.includes('AGENT_MAX_STEPS'))) return { kind: 'calls' };
  if (state !== 'failed') return tries > 1 ? converse(hub, client, signal, tries - 1) : { kind: 'no-tools' };
  return NO_TOOLS.test(reason) && hub.settings.agents.harness !== 'lite'
    ? { kind: 'no-tools' }
    : { kind: 'failed', reason };
}

async function withContext(
  verdict: Extract<Verdict, { kind: 'calls' | 'no-tools' }>,
  hub: Hub,
  trial: Trial,
): Promise<Verdict> {
  const model = hub.models.find(trial.model);
  const { provider, id } = model;
  const assumed = hub.settings.models.contextTokens ?? assumedContextTokens(trial.harness, model);
  const contextTokens = await ollamaContextTokens(provider, id);
  if (!contextTokens || contextTokens >= assumed) return verdict;
  if (contextTokens >= LEAST_CONTEXT_TOKENS) return { ...verdict, contextTokens };
  return {
    kind: 'failed',
    reason: `Ollama gives ${id} a context of ${counted(contextTokens, 'token')}, and silently cuts what does not fit. The hub needs ${LEAST_CONTEXT_TOKENS} or more: start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or set the context length in its app.`,
  };
}
