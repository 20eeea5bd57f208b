// Whether the namespace's network policies close the agents' pods, on paper. agent/probe.ts tries whether they are enforced.
import { z } from 'zod';

const rules = z.array(z.unknown()).default([]);
export const policiesSchema = z.object({
  items: z.array(
    z.object({
      metadata: z.object({ name: z.string() }),
      spec: z.object({
        podSelector: z
          .object({ matchLabels: z.record(z.string(), z.string()).default({}), matchExpressions: rules })
          .prefault({}),
        policyTypes: z.array(z.string()),
        ingress: rules,
        egress: rules,
      }),
    }),
  ),
});

/** Policies add up, so one that allows anything opens the pods, to addresses that no probe would think of. */
export function gapIn({ items }: z.infer<typeof policiesSchema>): string | undefined {
  const closed = new Set<string>();
  for (const { metadata, spec } of items) {
    const labels = Object.keys(spec.podSelector.matchLabels);
    if (labels.some((label) => !label.startsWith('hubbub.'))) continue;
    if (spec.ingress.length + spec.egress.length > 0) return `the NetworkPolicy ${metadata.name} allows connections`;
    if (labels.length + spec.podSelector.matchExpressions.length === 0)
      for (const direction of spec.policyTypes) closed.add(direction);
  }
  return closed.has('Ingress') && closed.has('Egress')
    ? undefined
    : 'no NetworkPolicy closes all pods of the namespace';
}
