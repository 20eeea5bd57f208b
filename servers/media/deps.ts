import type { Addresses } from '../../hub/access/addresses.ts';
import type { Channels } from '../../hub/channels/channel.ts';
import type { Prompts } from '../../hub/config/prompts.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import type { Gateway } from '../../hub/gateway/gateway.ts';
import type { Usage } from '../../hub/models/usage.ts';
import type { Generations } from '../../hub/queue/generations.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import type { Log } from '../../hub/runtime/log.ts';
import type { Sandbox } from '../../hub/sandboxes/sandbox.ts';
import type { Store } from '../../hub/store/store.ts';
import type { AreaSource } from '../areas.ts';
import type { MadeFileDeps } from '../made-file.ts';
import type { Ffmpeg } from './ffmpeg.ts';

export interface MediaDeps extends MadeFileDeps {
  settings: Settings;
  store: Store;
  directory: Directory;
  transcript: Transcript;
  tasks: Tasks;
  generations: Generations;
  usage: Usage;
  addresses: Addresses;
  gateway: Gateway;
  channels: Channels;
  sandbox: Sandbox;
  checkouts(): AreaSource | undefined;
  prompts: Prompts;
  ffmpeg: Ffmpeg;
  clock: Clock;
  log: Log;
}
