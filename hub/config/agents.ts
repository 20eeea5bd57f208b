import { HOUR_MS, MINUTE_MS } from '../runtime/clock.ts';
import type { Reader } from './reader.ts';
import { count, durationMs, oneOf, pathFrom } from './values.ts';

export const HARNESSES = ['opencode', 'lite', 'claude-code', 'codex', 'adk', 'acp'] as const;
export type HarnessName = (typeof HARNESSES)[number];

export interface AgentSettings {
  harness: HarnessName;
  sandbox: 'auto' | 'docker' | 'kubernetes' | 'process';
  network: 'ask' | 'internet' | 'none';
  turnTimeoutMs: number;
  backgroundTimeoutMs: number;
  startupTimeoutMs: number;
  idleTimeoutMs: number;
  maxAgents: number;
  /** For each group. */
  maxBackgroundTasks: number;
  /** The most model calls in one turn. */
  maxSteps: number;
  /** An OpenCode binary to use in place of the pinned one. */
  opencodePath?: string;
}

export function readAgents(read: Reader): AgentSettings {
  return {
    harness: read.get('AGENT_HARNESS', oneOf(...HARNESSES)) ?? 'opencode',
    sandbox: read.get('AGENT_SANDBOX', oneOf('auto', 'docker', 'kubernetes', 'process')) ?? 'auto',
    network: read.get('AGENT_NETWORK', oneOf('ask', 'internet', 'none')) ?? 'ask',
    turnTimeoutMs: read.get('AGENT_TIMEOUT', durationMs) ?? 15 * MINUTE_MS,
    backgroundTimeoutMs: read.get('BACKGROUND_TIMEOUT', durationMs) ?? HOUR_MS,
    startupTimeoutMs: read.get('AGENT_STARTUP_TIMEOUT', durationMs) ?? MINUTE_MS,
    idleTimeoutMs: read.get('IDLE_TIMEOUT', durationMs) ?? 15 * MINUTE_MS,
    maxAgents: read.get('MAX_AGENTS', count(1, 1000)) ?? 4,
    maxBackgroundTasks: read.get('MAX_BACKGROUND_TASKS', count(1, 100)) ?? 3,
    maxSteps: read.get('AGENT_MAX_STEPS', count(1, 10_000)) ?? 50,
    opencodePath: read.get('OPENCODE_PATH', pathFrom(read.cwd)),
  };
}
