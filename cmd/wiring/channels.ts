import type { Channel } from '../../hub/channels/channel.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { systemClock } from '../../hub/runtime/clock.ts';

/** The channels that the settings switch on. One that is not configured is never imported. */
export async function configuredChannels(settings: Settings): Promise<Channel[]> {
  const loginDeps = { dataDir: settings.hub.dataDir, secrets: settings.secrets, clock: systemClock };
  const channels = [
    settings.telegram && new (await import('../../hub/channels/telegram/index.ts')).TelegramChannel(settings.telegram),
    settings.matrix && new (await import('../../hub/channels/matrix/index.ts')).MatrixChannel(settings.matrix),
    settings.email && new (await import('../../hub/channels/email/index.ts')).EmailChannel(settings.email, loginDeps),
    settings.discord && new (await import('../../hub/channels/discord/index.ts')).DiscordChannel(settings.discord),
  ];
  return channels.filter((channel) => channel !== undefined);
}
