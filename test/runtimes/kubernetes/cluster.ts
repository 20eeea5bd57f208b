// A real Kubernetes with real pods, which changes nothing of the machine and has no route out of its own network.
import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, openSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { engineFiles } from '../../services/docker/downloads.ts';
import { PrivateEngine } from '../../services/docker/engine.ts';
import { run } from '../../support/install.ts';
import { until } from '../../support/until.ts';
import { kubernetesPrograms, kubeRouter, nodeFiles } from './downloads.ts';

export const NODE_ADDRESS = '10.244.0.1';

export class Cluster {
  /** Only its network namespace is used. */
  readonly machine = new PrivateEngine();
  readonly folder = this.machine.folder;
  env: Record<string, string> = {};
  #cgroups: string[] = [];
  #children: ChildProcess[] = [];

  async start() {
    await this.machine.createNamespace();
    const [programs, engine, node] = await Promise.all([kubernetesPrograms(), engineFiles(), nodeFiles()]);
    const libraries = `usr/lib/${(await run('uname', ['-m'])).trim()}-linux-gnu`;
    for (const name of ['iptables-save', 'iptables-restore'])
      symlinkSync(join(engine, 'usr/sbin/xtables-nft-multi'), join(this.folder, name));
    const token = randomUUID();
    this.env = {
      PATH: `${this.folder}:${programs}:${engine}/usr/sbin:${engine}/usr/bin:${node}/usr/sbin:${process.env.PATH}:/usr/sbin`,
      LD_LIBRARY_PATH: `${engine}/${libraries}:${node}/${libraries}`,
      XTABLES_LIBDIR: join(engine, libraries, 'xtables'),
      HOME: this.folder,
      KUBECONFIG: this.#kubeconfig('admin', token),
      ADMIN_TOKEN: token,
      NODE_FILES: node,
    };
    this.#cgroups = makeCgroups(this.machine.namespace);
    const enter = this.#cgroups.map((path) => `echo $$ >${path}/cgroup.procs`).join('; ');
    const unshare = 'unshare --mount --pid --cgroup --fork --kill-child --mount-proc';
    const script = join(import.meta.dirname, 'node.sh');
    const child = this.background('node', 'sh', '-ec', `${enter}; exec ${unshare} bash "$0"`, script);
    const ready = () => {
      if (child.exitCode !== null) throw new Error(readFileSync(join(this.folder, 'node.log'), 'utf8').slice(-3000));
      return existsSync(join(this.folder, 'ready'));
    };
    await until(ready, 'the cluster', 600_000);
  }

  /** Runs a command on the cluster's machine. */
  async run(...command: string[]) {
    return (await run('nsenter', [this.machine.inside[1]!, ...command], { env: this.env, cwd: this.folder })).trim();
  }

  /** Starts one there, which ends with the cluster at the latest. */
  background(name: string, ...command: string[]) {
    const log = openSync(join(this.folder, `${name}.log`), 'w');
    const child = spawn('nsenter', [this.machine.inside[1]!, 'setpriv', '--pdeathsig=KILL', ...command], {
      env: this.env,
      cwd: this.folder,
      stdio: ['ignore', log, log],
    });
    this.#children.push(child);
    return child;
  }

  /** As the cluster's administrator. */
  kubectl(words: string, ...more: string[]) {
    return this.run('kubectl', ...words.split(' '), ...more);
  }

  /** The path of a file that holds `content`, for `kubectl -f`. */
  file(content: object) {
    const path = join(this.folder, `${randomUUID()}.json`);
    writeFileSync(path, JSON.stringify(content));
    return path;
  }

  /** A kubeconfig with the rights of a service account, and no others. */
  async kubeconfigOf(namespace: string, account: string) {
    return this.#kubeconfig(account, await this.kubectl(`create token ${account} -n ${namespace}`));
  }

  /** Loads what `docker save` wrote. */
  async loadImage(archive: string) {
    await this.run('ctr', '-a', 'containerd.sock', '-n', 'k8s.io', 'images', 'import', archive);
  }

  /** Until this is called, network policies are stored and nothing more. */
  async enforcePolicies() {
    const only = ['--run-firewall=true', '--run-router=false', '--run-service-proxy=false', '--enable-cni=false'];
    const where = [`--kubeconfig=${this.env.KUBECONFIG}`, '--hostname-override=node'];
    this.background('kube-router', await kubeRouter(), ...only, ...where, '--service-cluster-ip-range=10.96.0.0/24');
    await until(async () => (await this.run('iptables', '-S')).includes('explicitly ACCEPT'), 'kube-router');
  }

  async close() {
    const running = this.#children.filter((child) => child.exitCode === null && child.signalCode === null);
    for (const child of running) child.kill('SIGKILL');
    await Promise.all(running.map((child) => once(child, 'exit')));
    // A cgroup can go once the last process in it has.
    const remove = () => run('find', [...this.#cgroups, '-depth', '-type', 'd', '-delete']).catch(() => {});
    await until(async () => {
      if (this.#cgroups.length > 0) await remove();
      this.#cgroups = this.#cgroups.filter((path) => existsSync(path));
      return this.#cgroups.length === 0;
    });
    await this.machine.close();
  }

  #kubeconfig(name: string, token: string) {
    const cluster = {
      server: `https://${NODE_ADDRESS}:6443`,
      'certificate-authority': join(this.folder, 'certs/apiserver.crt'),
    };
    return this.file({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': name,
      clusters: [{ name, cluster }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    });
  }
}

/** One below this process's own in each hierarchy, so that pods stay under its limits and leave no cgroup behind. */
function makeCgroups(name: string) {
  if (!existsSync('/sys/fs/cgroup/memory')) throw new Error('The test cluster needs a machine with cgroup v1.');
  const lines = readFileSync('/proc/self/cgroup', 'utf8').trim().split('\n');
  return lines.map((line) => {
    const [, controller, own = ''] = line.split(':');
    const parent = join('/sys/fs/cgroup', controller?.replace('name=', '') || 'unified', own);
    mkdirSync(join(parent, name));
    for (const file of controller === 'cpuset' ? ['cpuset.cpus', 'cpuset.mems'] : [])
      writeFileSync(join(parent, name, file), readFileSync(join(parent, file)));
    return join(parent, name);
  });
}
