// An engine that can build a runtime's image, and hubs that run their agents on it.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { HarnessName } from '../../hub/config/agents.ts';
import { PrivateEngine } from '../services/docker/engine.ts';
import { adkRequirements } from '../support/adk.ts';
import { cached, run } from '../support/install.ts';
import { ROOT, World } from '../support/world.ts';

const versions = JSON.parse(readFileSync(join(ROOT, 'agent/versions.json'), 'utf8'));
/** What each Dockerfile asks npm or pip for. */
const PACKAGES: Record<string, string[]> = {
  'claude-code': [`@agentclientprotocol/claude-agent-acp@${versions.CLAUDE_ACP_VERSION}`],
  codex: [`@agentclientprotocol/codex-acp@${versions.CODEX_ACP_VERSION}`, `@openai/codex@${versions.CODEX_VERSION}`],
  adk: adkRequirements(),
};

/** A build context that adds to Node's image what the runtime's Dockerfile would download. */
function downloadsOf(runtime: string, packages: string[]) {
  return cached(`${runtime}-packages`, [packages, versions.NODE_IMAGE], async (cwd) => {
    const options = ['--ignore-scripts', '--no-audit', '--prefix', 'tried', '--cache', join(cwd, 'opt/npm-cache')];
    await (runtime === 'adk'
      ? run(
          'python3',
          ['-m', 'pip', 'download', '-qd', 'opt/wheels', '--python-version=3.11', '--only-binary=:all:', ...packages],
          { cwd },
        )
      : run('npm', ['install', ...options, ...packages], { cwd }));
    rmSync(join(cwd, 'tried'), { recursive: true, force: true });
    writeFileSync(join(cwd, 'Dockerfile'), `FROM ${versions.NODE_IMAGE}\nCOPY opt /opt\n`);
  });
}

export class RuntimeEngine extends PrivateEngine {
  /** The settings of a hub whose agents run here. The engine needs no way to the hub, so that can run in the test. */
  readonly settings = { AGENT_SANDBOX: 'docker', DOCKER_HOST: `unix://${this.socket}`, AGENT_STARTUP_TIMEOUT: '3m' };

  /** Starts it, and builds these images as their owner would. */
  async open(...images: (HarnessName | 'base')[]) {
    await this.createNamespace();
    await this.start();
    for (const image of images) {
      const packages = PACKAGES[image];
      if (packages) await this.docker('build', '-t', versions.NODE_IMAGE, await downloadsOf(image, packages));
    }
    const world = await World.create({ env: this.settings });
    try {
      for (const image of images) {
        const { code, stderr } = await world.cli(['image', 'build', image, '--yes']);
        if (code !== 0) throw new Error(stderr);
      }
    } finally {
      await world.close();
    }
  }
}
