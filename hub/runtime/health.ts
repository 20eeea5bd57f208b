/** How one part of the hub is doing. Anything but `ok` says why in `detail`, with the mend where there is one. */
export interface Health {
  name: string;
  state: 'ok' | 'starting' | 'degraded' | 'down';
  detail?: string;
  /** No setting asks for it, so `doctor` only warns. */
  optional?: boolean;
}
