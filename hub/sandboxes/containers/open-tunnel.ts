import { TUNNEL_PROGRAM } from '../../../agent/contract.ts';
import { Refusal } from '../../runtime/errors.ts';
import { Tunnel, type Services } from '../tunnel.ts';
import type { Container } from './driver.ts';

/** Runs the image's end of a tunnel, and serves it. */
export async function openTunnel(container: Container, services: Services): Promise<Tunnel> {
  const { stdin, stdout, stderr } = await container.exec(['node', '--no-warnings', TUNNEL_PROGRAM]);
  stderr.resume();
  return Tunnel.open(stdout, stdin, services).catch(() => {
    throw new Refusal(
      `The agent's image cannot run ${TUNNEL_PROGRAM}. Build it again on this version's agent image: see docs/containers.md.`,
    );
  });
}
