import type { BuiltinServer, BuiltinTool } from '../hub/gateway/builtin.ts';
import type { ContextSource } from '../hub/turns/context.ts';
import type { AreaSource } from './areas.ts';

/** A built-in server, with what it tells a turn before it starts. Building one sets nothing in motion. */
export interface Server extends BuiltinServer {
  context?: ContextSource[];
  areas?: AreaSource;
  /** Tools for the owner alone, which the `admin` server offers. */
  adminTools?(): Promise<BuiltinTool[]>;
  /** Starts its timers and listeners. `close` ends them. */
  start?(): void;
}
