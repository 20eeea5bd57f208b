// What needs no cluster. test/runtimes/kubernetes/ has the rest.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { SHIPPED_IMAGES } from '../../config/images.ts';
import { readKubernetes } from '../../config/kubernetes.ts';
import { Reader } from '../../config/reader.ts';
import { PACKAGE_ROOT } from '../../runtime/package.ts';
import { entrypointOf } from './entrypoint.ts';
import { slug } from './manifests.ts';
import { gapIn, policiesSchema } from './policies.ts';
import { newSeal, Unsealer } from './seal.ts';

test('sealed output is given whole however it is split, and has no exit code until all of it has come', async () => {
  const seal = newSeal();
  const piece = fc.oneof(
    fc.string(),
    fc.nat(20).map((length) => seal.slice(0, length)),
  );
  const property = fc.property(fc.array(piece), fc.integer({ min: 1, max: 50 }), (pieces, size) => {
    const all = Buffer.from(`${pieces.join('')}${seal}007`);
    const unsealer = new Unsealer(seal);
    let output = '';
    for (let at = 0; at < all.length; at += size) {
      expect(unsealer.exitCode).toBeUndefined();
      output += String(unsealer.take(all.subarray(at, at + size)));
    }
    expect([output, unsealer.exitCode]).toEqual([pieces.join(''), 7]);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
  expect(String(new Unsealer(seal).take(Buffer.from('Continue? ')))).toBe('Continue? ');
});

test('groups whose ids look alike get names of their own, which a cluster takes', () => {
  const slugs = ['club', 'Club', 'cl_ub', 'cl-ub', 'cl--ub', 'club-', '家族', 'x'.repeat(70), 'x'.repeat(71)].map(slug);
  expect(new Set(slugs).size).toBe(slugs.length);
  for (const each of slugs) expect(each).toMatch(/^[a-z\d][a-z\d-]{0,30}[a-z\d]$/);
  expect(slug(slug('Club'))).not.toBe(slug('Club'));
});

test('policies close the pods only if one closes all both ways, and none that may cover them allows anything', () => {
  const gap = (...specs: object[]) =>
    gapIn(policiesSchema.parse({ items: specs.map((spec, index) => ({ metadata: { name: `p${index}` }, spec })) }));
  const closed = { podSelector: {}, policyTypes: ['Ingress', 'Egress'] };
  const allowing = (podSelector: object) => ({ podSelector, policyTypes: ['Egress'], egress: [{}] });
  expect(gap(closed, allowing({ matchLabels: { app: 'other' } }))).toBeUndefined();
  for (const specs of [
    [],
    [{ ...closed, policyTypes: ['Ingress'] }],
    [{ ...closed, podSelector: { matchLabels: { 'hubbub.group': 'a' } } }],
  ])
    expect(gap(...specs)).toContain('no NetworkPolicy');
  for (const selector of [{}, { matchLabels: { 'hubbub.role': 'agent' } }, { matchExpressions: [{}] }])
    expect(gap(closed, allowing(selector))).toContain('p1 allows');
});

test('every shipped runtime has an entry point that a pod can be given', () => {
  const runtimes = SHIPPED_IMAGES.filter((image) => image !== 'base');
  const shipped = runtimes.filter((runtime) => existsSync(join(PACKAGE_ROOT, 'agent', runtime)));
  expect(shipped).toContain('opencode');
  for (const runtime of shipped) expect(entrypointOf(runtime).join(' ')).toMatch(/\S/);
});

test("an image of the owner's own is started by its program, or says that it lacks one", () => {
  const [shell = '', ...args] = entrypointOf('acp');
  const start = (program: string) => spawnSync(shell, args.with(-1, program), { input: 'Hello', encoding: 'utf8' });
  expect(args.at(-1)).toBe('/opt/hubbub/start');
  expect(start('/bin/cat').stdout).toBe('Hello');
  expect(start('/none/start').stderr).toContain('must start its agent from the program /none/start');
});

test("KUBECONFIG goes before the hub's own pod, and kubectl gets none of the hub's secrets", () => {
  const environment = { KUBERNETES_SERVICE_HOST: '10.0.0.1', AWS_PROFILE: 'work', AI_API_KEY: 'key' };
  const read = (more: object) => {
    const reader = new Reader({ ...environment, ...more }, '/hub');
    reader.secret('AI_API_KEY');
    return readKubernetes(reader, { ...environment, ...more });
  };
  expect(read({}).ownCluster).toEqual({ host: '10.0.0.1', port: 443 });
  const { ownCluster, kubectlEnv } = read({ KUBECONFIG: 'a:/b' });
  expect(ownCluster).toBeUndefined();
  expect(kubectlEnv).toEqual({ KUBERNETES_SERVICE_HOST: '10.0.0.1', AWS_PROFILE: 'work', KUBECONFIG: '/hub/a:/b' });
});
