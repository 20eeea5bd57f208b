// What a private engine is made of, and what stands in for the base image that it cannot pull.
import { copyFileSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { OPENCODE_VERSION, PACKAGE_ROOT } from '../../../hub/runtime/package.ts';
import { cached, condaEnvironment, debianPackages, run } from '../../support/install.ts';

const ENGINE = ['docker.io', 'containerd', 'runc', 'tini', 'iptables', 'libip4tc2', 'libip6tc2'];
const LIBRARIES = 'libdevmapper1.02.1 libnftnl11 libnetfilter-conntrack3 libnfnetlink0 libxtables12 libseccomp2';
/** All that the two Dockerfiles ask apt for, but ffmpeg. */
const BASE = ['ca-certificates', 'curl', 'git', 'python3', 'python3-venv', 'ripgrep', 'tzdata'];
/** ffmpeg would double the image, so apt is only told that it is there. */
const NO_FFMPEG = 'Package: ffmpeg\\nStatus: install ok installed\\nVersion: 0\\nArchitecture: all\\n';

export function machinePackages() {
  return debianPackages('iproute2', 'mmdebstrap', ...LIBRARIES.split(' '));
}

/** Debian's engine, unpacked and not installed, so that no service starts and no firewall rule is made. */
export function engineFiles() {
  return cached('docker-engine', ENGINE, async (folder) => {
    await run('apt-get', ['download', '-q', ...ENGINE], { cwd: folder });
    for (const name of readdirSync(folder)) {
      await run('dpkg', ['-x', name, '.'], { cwd: folder });
      rmSync(join(folder, name));
    }
    for (const name of ['iptables', 'ip6tables']) symlinkSync('xtables-nft-multi', join(folder, 'usr/sbin', name));
  });
}

export async function composeProgram() {
  return join(await condaEnvironment('docker-compose', ['docker-compose']), 'docker-compose');
}

/** Arguments of `tar` that pack what node:24-bookworm-slim has, and all that the Dockerfiles would download into it. */
export async function baseImageParts() {
  const [debian, node, packages] = await Promise.all([
    debianRoot(),
    condaEnvironment('node', ['nodejs=24']),
    packageCaches(),
  ]);
  const nodeParts = [
    '--transform=s,^env,opt/node,S',
    '--exclude=env/include',
    '--exclude=*.a',
    '-C',
    dirname(dirname(node)),
    'env',
  ];
  return ['-C', debian, '.', '-C', packages, 'opt/npm-cache', 'opt/wheels', ...nodeParts];
}

export const BASE_ENVIRONMENT = [
  'PATH=/usr/local/sbin:/usr/local/bin:/opt/node/bin:/usr/sbin:/usr/bin:/sbin:/bin',
  'OPENSSL_CONF=/dev/null',
  'npm_config_offline=true',
  'npm_config_cache=/opt/npm-cache',
  'PIP_NO_INDEX=1',
  'PIP_FIND_LINKS=/opt/wheels',
];

async function debianRoot() {
  const folder = await cached('docker-debian', [BASE, NO_FFMPEG], (cwd) =>
    run(
      'mmdebstrap',
      [
        '--variant=apt',
        `--include=${BASE.join(',')}`,
        '--customize-hook=chroot "$1" useradd --uid 1000 --create-home node',
        '--customize-hook=rm -rf "$1"/etc/apt/sources.list "$1"/usr/share/doc "$1"/usr/share/locale "$1"/usr/share/man',
        `--customize-hook=printf '${NO_FFMPEG}' >> "$1"/var/lib/dpkg/status`,
        'bookworm',
        'root',
        'deb http://deb.debian.org/debian bookworm main',
      ],
      { cwd },
    ),
  );
  return join(folder, 'root');
}

/** It follows the lockfile and the version of uv in the Dockerfile. */
function packageCaches() {
  const read = (name: string) => readFileSync(join(PACKAGE_ROOT, name), 'utf8');
  const uv = /uv==[\d.]+/.exec(read('Dockerfile'))![0];
  return cached('docker-packages', [read('package-lock.json'), uv], async (folder) => {
    const npm = (...args: string[]) =>
      run('npm', [...args, '--ignore-scripts', '--no-audit', '--cache', join(folder, 'opt/npm-cache')], {
        cwd: folder,
      });
    for (const name of ['package.json', 'package-lock.json'])
      copyFileSync(join(PACKAGE_ROOT, name), join(folder, name));
    await Promise.all([
      npm('ci', '--omit=dev'),
      run('python3', ['-m', 'pip', 'download', '-qd', 'opt/wheels', uv], { cwd: folder }),
    ]);
    await npm('install', '--prefix', 'agent', `opencode-linux-${process.arch}@${OPENCODE_VERSION}`);
    for (const name of ['node_modules', 'agent']) rmSync(join(folder, name), { recursive: true });
  });
}
