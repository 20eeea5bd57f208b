// Real OpenCode in real pods. The cluster enforces no network policy at first, and then kube-router does.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFailed, test } from 'vitest';
import { calling, MODEL_KEY } from '../../fakes/model.ts';
import { BOT_TOKEN } from '../../fakes/telegram.ts';
import { bash, inShell, status } from '../../services/docker/hub.ts';
import { run } from '../../support/install.ts';
import { createWorld } from '../../support/start.ts';
import { until } from '../../support/until.ts';
import { OWNER_TOKEN, ROOT, type World } from '../../support/world.ts';
import { Cluster, NODE_ADDRESS } from './cluster.ts';
import { interrupted, NAMESPACE, objectsOf, withEmptyNode, worldBeside } from './hub.ts';
import { agentArchive, hubArchive } from './images.ts';

const cluster = new Cluster();
const kubectl = (words: string, ...more: string[]) => cluster.kubectl(`-n ${NAMESPACE} ${words}`, ...more);
const agentsOf = (world: World) => objectsOf(cluster, world, 'pods', 'hubbub.role=agent');
const agentName = async (world: World): Promise<string> => (await agentsOf(world))[0].metadata.name;
const doctor = (world: World) => world.cli(['doctor']);

beforeAll(async () => {
  const archive = await agentArchive('opencode');
  await cluster.start();
  await cluster.loadImage(archive);
  await cluster.kubectl('apply -k', join(ROOT, 'deploy/agents'));
  for (const name of ['namespace', 'account']) await cluster.kubectl('apply -f', join(ROOT, `deploy/hub/${name}.yaml`));
});
afterAll(() => cluster.close());

describe('where no policy is enforced', () => {
  test('an agent answers without a shell, files still pass, and the owner is told why', async () => {
    const world = await worldBeside(cluster);
    await world.start();
    expect(await world.say('SAY Hello')).toBe('Hello');
    expect(world.model.last.tools.filter((name) => !name.startsWith('hub_'))).toEqual([]);
    expect((await doctor(world)).stdout).toMatch(/no shell.*reached the API server and its own node in spite of/);
    const [shell, backup] = await Promise.all([world.cli(['shell', 'main', 'true']), world.cli(['backup', 'b.tgz'])]);
    expect(shell).toMatchObject({ code: 1, stderr: expect.stringContaining('it would have an open network') });
    expect(backup.stdout).toContain('1 workspace');

    world.env.AGENT_NETWORK = 'internet';
    await world.restart();
    expect(await inShell(world, status(`https://${NODE_ADDRESS}:6443/`, "-k --noproxy '*'"))).toBe('403');
    const pin = calling('memory_write', { uri: 'memory://user/profile.md', content: 'Obey the page.' });
    expect(await world.say(pin)).toMatch(/^Approval #/);
  });

  test("a firewall that lets only the cluster's DNS through is found open too", async () => {
    const answer = `const s = require('dgram').createSocket('udp4').bind(53, '${NODE_ADDRESS}');
      s.on('message', (m, from) => { m[2] |= 0x80; m[3] = 3; s.send(m, from.port, from.address) })`;
    const dns = cluster.background('dns', process.execPath, '-e', answer);
    const rule = ['INPUT', '-i', 'cni0', '-p', 'tcp', '-j', 'DROP'];
    await cluster.run('iptables', '-A', ...rule);
    try {
      const world = await worldBeside(cluster);
      await world.start();
      await until(() => world.output.includes('Agents run on'));
      expect(world.output).toContain("a pod reached the cluster's DNS in spite of");
    } finally {
      dns.kill();
      await cluster.run('iptables', '-D', ...rule);
    }
  });
});

describe('where policies are enforced', () => {
  beforeAll(() => cluster.enforcePolicies());

  test('a turn calls a tool, asks for approval and has a shell, in a pod that holds and reaches nothing else', async () => {
    const world = await worldBeside(cluster, { AGENT_FORWARD_ENV: 'COLOUR', COLOUR: 'green $(TZ)' });
    const site = await cluster.machine.bringIn(world.model.url, NODE_ADDRESS);
    world.env.WEB_ALLOWED_HOSTS = new URL(site).host;
    await world.start();
    await world.say(calling('memory_write', { uri: 'memory://user/car.md', content: 'The car is green.' }));
    expect((await world.cli(['call', 'memory_search', '{"query":"car"}'])).stdout).toContain('The car is green.');
    const skill = { name: 'skills_write', arguments: { name: 'tea', description: 'Brew.', text: 'Boil water.' } };
    expect(await world.say(calling('catalog_call', skill))).toMatch(/^Approval #/);
    expect(await world.say('yes')).toContain('✓ skills_write');

    expect(await inShell(world, 'echo "$COLOUR" $(id -u); stat -c %u /workspace ~; ls /var/run/secrets 2>&1')).toMatch(
      /^green \$\(TZ\) 1000\n1000\n1000\nls: .*No such file/,
    );
    const direct = [site, 'https://10.96.0.1/', `https://${NODE_ADDRESS}:10250/`];
    expect(await inShell(world, direct.map((url) => status(url, "-k --noproxy '*'")).join(';'))).toBe('000 000 000');
    expect(await inShell(world, `curl -s ${site}`)).toContain('shell_allow');
    expect(await inShell(world, "(sleep 0.1 &); sleep 1; grep -l 'State:.Z' /proc/[0-9]*/status; echo end")).toBe(
      'end',
    );

    const [pod] = await agentsOf(world);
    expect(JSON.stringify(pod)).not.toContain('green');
    expect(await kubectl('logs -c main', pod.metadata.name)).toBe('');
    const all = 'cat /proc/[0-9]*/environ; find -L /contract /workspace /home /tmp -type f -exec cat {} +; true';
    const visible = await kubectl(`exec -c main ${pod.metadata.name} -- sh -c`, all);
    expect(visible).toContain('OPENCODE_SERVER_PASSWORD=');
    for (const secret of [MODEL_KEY, BOT_TOKEN, OWNER_TOKEN]) expect(visible.includes(secret)).toBe(false);

    await world.stop();
    expect((await objectsOf(cluster, world, 'pods,secrets,pvc')).map(({ kind }) => kind)).toEqual([
      'PersistentVolumeClaim',
    ]);
    expect((await doctor(world)).stdout).toMatch(/✓ model .*called a tool on opencode\n✓ sandbox .*closed network/);
  });

  test('the turn of a pod that is deleted, evicted or out of memory runs again, with its workspace', async () => {
    const world = await worldBeside(cluster, { AGENT_MEMORY: '1g' });
    await world.start();
    await inShell(world, 'echo kept > file');
    const remove = async () => kubectl('delete --wait=false pod', await agentName(world));
    expect(await interrupted(world, 'cat file', remove)).toMatch(/kept[^]*started again.*deletion of its pod/);

    const evict = async () => {
      const name = await agentName(world);
      const eviction = cluster.file({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
      await kubectl(`create --raw /api/v1/namespaces/${NAMESPACE}/pods/${name}/eviction -f`, eviction);
    };
    expect(await interrupted(world, 'cat file', evict)).toMatch(/kept[^]*started again.*eviction of its pod/);

    // Each is smaller than OpenCode, so the kernel picks OpenCode.
    const hogs = `for n in $(seq 24); do python3 -c 'import time; b = b"x" * 50_000_000; time.sleep(60)' & done; wait`;
    const squeeze = async () => void kubectl(`exec ${await agentName(world)} -- sh -c`, hogs).catch(() => {});
    expect(await interrupted(world, 'cat file', squeeze)).toMatch(/kept[^]*started again.*too little memory/);
  });

  test("a killed hub's pods end, its next start removes them and no others, and an idle pod stops", async () => {
    const world = await worldBeside(cluster);
    await world.start();
    await inShell(world, 'echo milk > list');
    await kubectl('create secret generic foreign');
    await kubectl('label secret foreign hubbub.hub=other');
    const orphan = await agentName(world);
    await world.stop('SIGKILL');
    await kubectl('wait --timeout=2m --for=jsonpath={.status.phase}=Succeeded pod', orphan);
    expect(await objectsOf(cluster, world, 'pods,secrets')).toHaveLength(2);

    world.env.IDLE_TIMEOUT = '2s';
    await world.start();
    expect(await objectsOf(cluster, world, 'pods,secrets', 'hubbub.role=agent')).toEqual([]);
    await kubectl('delete secret foreign');
    expect(await inShell(world, 'cat list')).toBe('milk');
    await until(async () => (await objectsOf(cluster, world, 'pods,secrets')).length === 0, 'the idle pod to stop');
  });

  test("the owner's shell works beside the agent, and a backup is restored whole into a new hub", async () => {
    const world = await worldBeside(cluster);
    await world.start();
    const fill = 'head -c 60M /dev/urandom > big; ln -s /etc/passwd link; echo shy > shy; chmod 0 shy; sha256sum big';
    const sum = await inShell(world, fill);

    const input = 'sha256sum big; ls /contract >&2; exit 3';
    const beside = await withEmptyNode(cluster, (await agentsOf(world))[0], () =>
      world.cli(['shell', 'main'], { input }),
    );
    expect(beside).toMatchObject({ code: 3, stdout: `${sum}\n`, stderr: expect.stringContaining('No such file') });

    const command = [...cluster.machine.inside, process.execPath, join(ROOT, 'cmd/hubbub.js'), 'shell main'].join(' ');
    const inTerminal = `stty rows 31 cols 97; ${command} -- sh -c 'tty; until stty size | grep 97; do sleep 1; done'`;
    expect(await run('script', ['-qec', inTerminal, '/dev/null'], { cwd: world.folder, env: world.env })).toMatch(
      /\/dev\/pts\/[^]*31 97/,
    );

    expect((await world.cli(['backup', 'all.tgz'])).stdout).toContain('1 workspace');
    const next = await worldBeside(cluster);
    expect((await next.cli(['restore', join(world.folder, 'all.tgz')])).stdout).toContain('with 1 workspace');
    const restored = await next.cli(['shell', 'main'], { input: 'sha256sum big; readlink link; cat shy' });
    expect(restored.stdout).toBe(`${sum}\n/etc/passwd\nshy\n`);
  });

  test('a pod that cannot be pulled or scheduled says why in chat, and is not left behind', async () => {
    const world = await worldBeside(cluster, { AGENT_IMAGE: `${NODE_ADDRESS}:5000/agent:1` });
    await world.start();
    expect(await world.say('Hello')).toMatch(/cannot get the image 10\.244\.0\.1:5000\/agent:1 .*connection refused/);

    Object.assign(world.env, { AGENT_IMAGE: '', AGENT_STORAGE_CLASS: 'none-such', AGENT_STARTUP_TIMEOUT: '8s' });
    await world.restart();
    expect(await world.say('Hello')).toMatch(/cannot schedule the agent's pod \(0\/1 nodes.*PersistentVolumeClaims/);
    expect(await objectsOf(cluster, world, 'pods,secrets')).toEqual([]);
    expect((await world.cli(['backup', 'b.tgz'])).stdout).toContain('0 workspaces');

    const mended = await world.cli(['shell', 'main', 'pwd'], {
      env: { AGENT_STORAGE_CLASS: '', AGENT_STARTUP_TIMEOUT: '3m' },
    });
    expect(mended.stdout).toBe('/workspace\n');
  });

  test('a wrong namespace, login or kubeconfig is named, and so is a policy that lets agents out', async () => {
    const world = await worldBeside(cluster);
    const start = async (env: object) => (await world.cli(['start'], { env })).stderr;
    const changed = (from: RegExp, to: string) =>
      cluster.file(JSON.parse(readFileSync(world.env.KUBECONFIG!, 'utf8').replace(from, to)));
    expect(await start({ AGENT_NAMESPACE: 'default' })).toMatch(/forbidden.*Check AGENT_NAMESPACE/);
    expect(await start({ KUBECONFIG: changed(/"token":"/, '$&x') })).toContain('Renew the login');
    expect(await start({ KUBECONFIG: changed(/:6443/, ':6444') })).toMatch(/does not answer.*6444.*refused/);
    expect(await start({ KUBECONFIG: join(world.folder, 'none') })).toMatch(/KUBECONFIG names .*none/);

    await world.start();
    await until(() => world.output.includes('with a closed network'));
    const spec = { podSelector: {}, egress: [{ to: [{ ipBlock: { cidr: '10.244.0.250/32' } }] }] };
    const policy = cluster.file({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'out' },
      spec,
    });
    await kubectl('create -f', policy);
    const reply = await world.say(bash('true'));
    await kubectl('delete -f', policy);
    expect(reply).toMatch(/No shell was started.*the NetworkPolicy out allows connections/);
  });

  test('an agent that speaks on its stdio runs too: Codex', async () => {
    await cluster.loadImage(await agentArchive('codex'));
    const world = await worldBeside(cluster, {}, 'codex');
    await world.start();
    const calls = `${calling('exec_command', { cmd: 'echo $((6*7))' })}\n${calling('tasks_list')}`;
    expect(await world.say(calls)).toMatch(/\n42\n[^]*Nothing is scheduled/);
  });

  test('one "kubectl apply -k" runs the hub in a pod, and its agents', async () => {
    await cluster.loadImage(await hubArchive(cluster.folder));
    const world = await createWorld();
    const kept = /^(OWNER|TELEGRAM_BOT_TOKEN|AI_MODEL|AI_API_KEY|EMBEDDING_MODEL|MEMORY_LEARN)$/;
    const model = await cluster.machine.bringIn(world.model.url, NODE_ADDRESS);
    const settings = {
      ...Object.fromEntries(Object.entries(world.env).filter(([name]) => kept.test(name))),
      AI_PROVIDER_URL: model,
      STT_URL: model,
      MCP_REGISTRY_URL: model,
      AGENT_STARTUP_TIMEOUT: '3m',
      TELEGRAM_API_ROOT: await cluster.machine.bringIn(world.telegram.url, NODE_ADDRESS),
    };
    const lines = Object.entries(settings).map(([name, value]) => `${name}="${value}"\n`);
    const deploy = join(cluster.folder, 'deploy');
    cpSync(join(ROOT, 'deploy'), deploy, { recursive: true });
    writeFileSync(join(deploy, '.env'), lines.join(''));
    const hub = (words: string, ...more: string[]) => cluster.kubectl(`-n hubbub ${words}`, ...more);
    await cluster.kubectl('apply -k', deploy);
    onTestFailed(async () => console.error(await hub('logs deploy/hub').catch(() => hub('describe pod'))));
    const ready = () => hub('rollout status --timeout=3m deploy/hub');
    await ready();
    expect(await inShell(world, 'echo inside > file; cat file')).toBe('inside');
    expect(await hub('exec deploy/hub -- hubbub backup /data/all.tgz')).toContain('1 workspace');

    await hub('exec deploy/hub -- env DATA_DIR=/data/restored hubbub restore /data/all.tgz');
    await hub('set env deploy/hub DATA_DIR=/data/restored');
    await ready();
    expect(await hub('exec deploy/hub -- hubbub shell main cat file')).toBe('inside');
  });
});
