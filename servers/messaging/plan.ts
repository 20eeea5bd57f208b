import { z } from 'zod';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Catalog } from '../../hub/gateway/catalog.ts';
import { withoutPrefix } from '../../hub/models/tools.ts';

const step = z.preprocess(
  (written) => (typeof written === 'string' ? { text: written } : written),
  z.object({ text: z.string(), tool: z.string().optional(), done: z.boolean().optional() }),
);

export function plan({ catalog }: { catalog: Catalog }): BuiltinTool {
  // An agent may show its model each tool with a prefix, and have tools of its own that the hub never sees.
  const known = (name = ''): string | undefined => (catalog.find(name) ?? catalog.find(withoutPrefix(name)))?.name;
  return tool({
    name: 'plan',
    description: 'Show a checklist before work of 3+ steps. A step is ticked when its tool succeeds.',
    input: z.object({ steps: z.array(step).min(1).max(20) }),
    needs: 'guest',
    only: 'agents',
    effect: 'reads',
    public: true,
    run({ steps }, { turn }) {
      turn?.checklist.state(steps.map((each) => ({ ...each, tool: known(each.tool) })));
      return { text: 'Noted. Now do the steps.', data: { steps: steps.length } };
    },
  });
}
