// test/services/ holds OpenCode to the same rules, in both sandboxes; it takes seconds to start for each.
import { sessionRules } from './support/session-rules.ts';
import { startWorld } from './support/start.ts';
import { turnRules } from './support/turn-rules.ts';

turnRules('lite');
sessionRules((env, ownProcess) => startWorld({ harness: 'lite', env, ownProcess }));
