// What the commands need of systemd and of launchd. A user has one service, which belongs to one folder.

export interface Definition {
  command: string[];
  /** The folder with .env. */
  folder: string;
  environment: Record<string, string>;
}

export interface ServiceState {
  folder: string;
  /** It runs, or is being started again. */
  active: boolean;
  pid?: number;
  /** Its process has failed since it was last started by hand. */
  crashed: boolean;
}

export interface Manager {
  name: string;
  /** The unit or the property list. */
  file: string;
  logCommand: string;
  render(definition: Definition): string;
  /** Makes the written file start by itself. Resolves with a sentence on when it does. */
  enable(): Promise<string>;
  /** Removes the file of a stopped service. */
  remove(): Promise<void>;
  start(): Promise<void>;
  stop(): Promise<void>;
  /** Unset if none is installed. */
  state(): Promise<ServiceState | undefined>;
  lastLines(): Promise<string>;
}

export const LOG_LINES = 15;
/** The first words of a comment in every file that `service install` writes. */
export const MARK = 'Written by "hubbub service install"';
