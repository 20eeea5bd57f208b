// Chromium's sandbox does not work for root, so a hub that is root starts Chromium as a user who owns nothing else.
import { mkdtempSync, rmdirSync } from 'node:fs';

/** Debian reserves this id and gives it to nobody, so no other program can look into the browser. */
const USER = 65533;
// The data folder is closed to that user, so the profile is mounted outside it, where only this process sees it.
const LEAVE_ROOT = `chown -hR ${USER}:${USER} "$1" && mount --bind "$1" "$2" && cd "$2" && shift 2 &&
  exec setpriv --reuid ${USER} --regid ${USER} --clear-groups "$@"`;

export interface RunAs {
  /** Goes before the command. */
  prefix: string[];
  /** Where the command finds the profile. */
  profile: string;
}

export function asUnprivileged(profile: string, opened: AsyncDisposableStack): RunAs {
  const mounted = opened.adopt(mkdtempSync('/tmp/hubbub-profile-'), (folder) => rmdirSync(folder));
  return { prefix: ['unshare', '--mount', '/bin/sh', '-c', LEAVE_ROOT, 'sh', profile, mounted], profile: mounted };
}
