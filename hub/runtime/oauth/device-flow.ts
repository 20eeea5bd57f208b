// Signing in with a code that the person types in on any device (RFC 8628), so the hub's machine needs no browser.
import { z } from 'zod';
import { SECOND_MS, sleep, type Clock } from '../clock.ts';
import { Refusal } from '../errors.ts';
import { OAuthRefusal, postForm, requestTokens, type OAuthClient, type Tokens } from './tokens.ts';

const deviceAnswer = z.object({
  device_code: z.string(),
  user_code: z.string(),
  verification_uri: z.string(),
  expires_in: z.coerce.number(),
  interval: z.coerce.number().catch(5),
});

export interface DeviceLogin {
  /** Where the person types `code`. */
  page: string;
  code: string;
  /** Resolves once they have said yes. */
  finish(): Promise<Tokens>;
}

export async function beginDeviceLogin(
  client: OAuthClient,
  { deviceUrl, scope }: { deviceUrl: string; scope: string },
  clock: Clock,
): Promise<DeviceLogin> {
  const device = await postForm(deviceUrl, { client_id: client.id, scope }, deviceAnswer);
  const endsAt = clock.now() + device.expires_in * SECOND_MS;
  const grant = { grant_type: 'urn:ietf:params:oauth:grant-type:device_code', device_code: device.device_code };
  const finish = async (): Promise<Tokens> => {
    for (let waitMs = device.interval * SECOND_MS; clock.now() < endsAt;) {
      await sleep(clock, waitMs);
      try {
        return await requestTokens(client, grant);
      } catch (error) {
        if (!(error instanceof OAuthRefusal) || error.code === 'slow_down') waitMs += 5 * SECOND_MS;
        else if (error.code !== 'authorization_pending') throw error;
      }
    }
    throw new Refusal('Nobody signed in before the code ran out.');
  };
  return { page: device.verification_uri, code: device.user_code, finish };
}
